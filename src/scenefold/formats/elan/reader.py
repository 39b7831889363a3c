"""Read an ELAN .eaf file: identify its video, resolve its time slots and convert its tiers."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.settings.reading import ReadingSettings, ToolSettings
from scenefold.core.triplets import TRIPLET
from scenefold.formats.elan.writer import MEDIA_PROPERTY, TIER_TYPE, VIDEO_PROPERTY
from scenefold.formats.limits import MAX_XML_DEPTH
from scenefold.formats.media_names import get_media_file_name, get_path_stem, is_audio_file
from scenefold.formats.region_join import join_regions_by_span
from scenefold.formats.regions import (
    GENERIC_TIER_NAME,
    Region,
    VideoRegions,
    check_tool_row_count,
    convert_regions_to_sheets,
    get_role,
    is_person_name,
)
from scenefold.formats.sheet import Sheet

MAX_BYTES = 64 << 20
MAX_ELEMENTS = 1_000_000
PERSON_TIER = re.compile(r"(?i)(d ?\d+)(?:[ #._(-]+(?:\d+|cp)\)?)*")
"""A kit's tiers are `d1` and `d1 #2`; ELAN names a tier's copy `d1-cp`."""

_UNITS_PER_SECOND = {"milliseconds": 1000, "PAL-frames": 25, "NTSC-frames": 30_000 / 1001}
_RESAVE_REMEDY = "Open it in ELAN and save it again."

_Span = tuple[float | None, float | None]


class _Annotation(NamedTuple):
    number: int
    tier: str
    element: Element


def read_eaf(content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Parse the .eaf file `content` into one sheet, or raise `DataError`."""
    document = _parse_xml(content)
    if document.tag != "ANNOTATION_DOCUMENT":
        raise DataError("it is XML, but not an ELAN document. Convert it, or move it elsewhere.")
    video_id, origin_ms, alias_offsets_ms = _identify_video(document)
    regions = _build_regions(
        document, _compute_slot_times(document, origin_ms / MS_PER_SECOND), settings.tools
    )
    video_regions = VideoRegions(
        video_id, join_regions_by_span(regions, settings.tools), alias_offsets_ms=alias_offsets_ms
    )
    return convert_regions_to_sheets([video_regions], settings)


def _parse_xml(content: bytes) -> Element:
    """Parse `content` with expat directly, so that parsing stops as soon as a limit is exceeded."""
    if len(content) > MAX_BYTES:
        raise DataError(f"it is over {MAX_BYTES >> 20} MiB. Split its tiers between files.")
    builder, depth, element_count = TreeBuilder(), 0, 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, element_count
        depth, element_count = depth + 1, element_count + 1
        if depth > MAX_XML_DEPTH:
            raise DataError(f"it is nested over {MAX_XML_DEPTH} deep. {_RESAVE_REMEDY}")
        if element_count > MAX_ELEMENTS:
            raise DataError(f"it has over {MAX_ELEMENTS:,} elements. Split it by tier.")
        builder.start(tag, attributes)

    def end_element(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def reject_doctype(*_: object) -> NoReturn:
        raise DataError(f"it has a DOCTYPE, which could declare XML entities. {_RESAVE_REMEDY}")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, reject_doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise DataError(f"it is not valid XML ({error}). {_RESAVE_REMEDY}") from error
    return builder.close()


def _identify_video(document: Element) -> tuple[str | None, int, dict[str, int]]:
    """Return the video id, its time origin in ms, and the relative offsets of other linked videos.

    A kit's file keeps its assigned video, unless the annotator linked a different one instead.
    """
    properties = {entry.get("NAME"): entry.text for entry in document.iterfind("HEADER/PROPERTY")}
    linked_media = [
        (url, _parse_int_attribute(media, "TIME_ORIGIN") or 0, media.get("MIME_TYPE", ""))
        for media in document.iterfind("HEADER/MEDIA_DESCRIPTOR")
        if (url := media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL"))
    ]
    origins = [entry[:2] for entry in linked_media if not is_audio_file(entry[0], entry[2])]
    origins = origins or [entry[:2] for entry in linked_media]
    for url, origin in origins:
        if get_media_file_name(url) == get_media_file_name(properties.get(MEDIA_PROPERTY) or ""):
            return properties.get(VIDEO_PROPERTY), origin, {}
    if not origins:
        return properties.get(VIDEO_PROPERTY), 0, {}
    # ELAN writes paths verbatim, but other programs that write .eaf files may percent-encode them.
    names = [
        (get_path_stem(name), origin) for url, origin in origins for name in (unquote(url), url)
    ]
    (video_id, origin), *aliases = names
    return (
        video_id,
        origin,
        {name: alias_origin - origin for name, alias_origin in aliases if name != video_id},
    )


def _compute_slot_times(document: Element, origin_s: float) -> dict[str | None, float | None]:
    """Map each time slot id to seconds from the start of the video.

    Unaligned slots are interpolated evenly between their aligned neighbours, as ELAN displays them.
    """
    header = document.find("HEADER")
    unit = "milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")
    if unit not in _UNITS_PER_SECOND:
        raise DataError(f"its time unit “{unit}” is not an ELAN unit. {_RESAVE_REMEDY}")
    slot_times: dict[str | None, float | None] = {}
    for slot in document.iterfind("TIME_ORDER/TIME_SLOT"):
        value = _parse_int_attribute(slot, "TIME_VALUE")
        time = None if value is None else origin_s + value / _UNITS_PER_SECOND[unit]
        slot_times[slot.get("TIME_SLOT_ID")] = time
    for tier in document.iterfind("TIER") if None in slot_times.values() else ():
        next_slot_ids = dict(map(_get_slot_ids, tier.iter("ALIGNABLE_ANNOTATION")))
        aligned_slots = [
            (slot_id, start)
            for slot_id in next_slot_ids
            if (start := slot_times.get(slot_id)) is not None
        ]
        for first_slot_id, start in aligned_slots:
            slot_chain = [next_slot_ids[first_slot_id]]
            while slot_times.get(slot_chain[-1]) is None and slot_chain[-1] in next_slot_ids:
                slot_chain.append(next_slot_ids.pop(slot_chain[-1]))
            if (end := slot_times.get(slot_chain[-1])) is not None:
                for step, slot_id in enumerate(slot_chain[:-1], 1):
                    slot_times[slot_id] = start + (end - start) * step / len(slot_chain)
    return slot_times


def _get_slot_ids(annotation: Element) -> tuple[str | None, str | None]:
    return annotation.get("TIME_SLOT_REF1"), annotation.get("TIME_SLOT_REF2")


def _parse_int_attribute(element: Element, attribute: str) -> int | None:
    text = element.get(attribute)
    if text is not None and not re.fullmatch(r"\s*-?[0-9]{1,15}\s*", text):
        raise DataError(f"a {attribute} is “{text[:40]}”, not an integer. {_RESAVE_REMEDY}")
    return None if text is None else int(text)


def _build_regions(
    document: Element, slot_times: dict[str | None, float | None], settings: ToolSettings
) -> list[Region]:
    """Return one region per annotation. A referring annotation with a role joins its parent."""
    types = {
        linguistic_type.get("LINGUISTIC_TYPE_ID")
        for linguistic_type in document.iterfind("LINGUISTIC_TYPE")
    }
    is_from_kit = TIER_TYPE in types
    tier_elements = [
        (tier.get("TIER_ID", ""), element)
        for tier in document.iterfind("TIER")
        for element in tier.iterfind("ANNOTATION/*")
    ]
    annotations = [_Annotation(number, *entry) for number, entry in enumerate(tier_elements, 1)]
    children_by_parent: dict[str | None, dict[str, list[_Annotation]]] = {}
    for annotation in annotations:
        if parent := annotation.element.get("ANNOTATION_REF"):
            children_by_parent.setdefault(parent, {}).setdefault(annotation.tier, []).append(
                annotation
            )
    subjects_by_tier = {
        tier.get("TIER_ID", ""): _get_tier_subject(tier, is_from_kit, settings)
        for tier in document.iterfind("TIER")
    }
    regions: dict[int, Region] = {}
    copied_text_count = 0

    def visit_annotation(
        annotation: _Annotation, span: _Span, region: Region | None, depth: int
    ) -> None:
        nonlocal copied_text_count
        number, tier, element = annotation
        if depth > MAX_XML_DEPTH:
            raise DataError(f"its tiers are nested over {MAX_XML_DEPTH} deep. Flatten them.")
        role = get_role(tier, settings)
        if region is None or role in (None, "label"):
            region = Region(
                number, *span, subjects_by_tier[tier], [], is_from_kit and role != "ignore"
            )
            regions[number] = region
        elif role == "predicate" and span != (region.start, region.end):
            inherited_texts = [entry for entry in region.texts if entry[0] != "predicate"]
            copied_text_count += len(region.texts)  # Grows as objects times subdivisions.
            check_tool_row_count(copied_text_count // len(TRIPLET))
            if inherited_texts == region.texts:
                regions.pop(region.number, None)  # The parent has no predicate.
            region = regions[number] = Region(
                number, *span, region.source, inherited_texts, is_from_kit
            )
        region.texts.append((role or "predicate", element.findtext("ANNOTATION_VALUE", "")))
        children_by_tier = children_by_parent.pop(element.get("ANNOTATION_ID"), {})
        # Visit predicates last, so that each subdivision inherits the subject and object.
        for name in sorted(
            children_by_tier, key=lambda name: get_role(name, settings) == "predicate"
        ):
            for child, child_span in _subdivide_span(children_by_tier[name], span):
                visit_annotation(child, child_span, region, depth + 1)

    for annotation in annotations:
        if not annotation.element.get("ANNOTATION_REF"):
            start_slot_id, end_slot_id = _get_slot_ids(annotation.element)
            visit_annotation(
                annotation, (slot_times.get(start_slot_id), slot_times.get(end_slot_id)), None, 1
            )
    if children_by_parent:
        parent_id = next(iter(children_by_parent))
        raise DataError(
            f"an annotation refers to “{parent_id}”, which has no time. {_RESAVE_REMEDY}"
        )
    return [regions[number] for number in sorted(regions)]


def _get_tier_subject(tier: Element, is_from_kit: bool, settings: ToolSettings) -> str:
    """Return the default subject of `tier`: its name, or its participant if the name is generic."""
    name, participant = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "").strip()
    if is_from_kit and name not in settings.subjects and (person := PERSON_TIER.fullmatch(name)):
        return person[1]
    role = get_role(name, settings)
    is_action_tier = role == "predicate" or (role is None and GENERIC_TIER_NAME.fullmatch(name))
    if participant and is_action_tier and not is_person_name(name, settings):
        return participant
    return name


def _subdivide_span(
    siblings: list[_Annotation], span: _Span
) -> Iterator[tuple[_Annotation, _Span]]:
    """Divide the parent's `span` equally among `siblings`, in PREVIOUS_ANNOTATION order."""
    siblings_by_previous = {
        sibling.element.get("PREVIOUS_ANNOTATION"): sibling for sibling in siblings
    }
    (start, end), previous = span, None
    for index in range(len(siblings)):
        if (sibling := siblings_by_previous.pop(previous, None)) is None:
            raise DataError(
                f"annotation {siblings[0].number} has an ambiguous order. {_RESAVE_REMEDY}"
            )
        previous = sibling.element.get("ANNOTATION_ID")
        if start is None or end is None or len(siblings) == 1:
            yield sibling, span
        else:
            step = (end - start) / len(siblings)
            yield sibling, (start + index * step, start + (index + 1) * step)
