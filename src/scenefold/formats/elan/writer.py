"""Write ELAN files (EAF 3.0) in the kit's conventions, which `reader` parses losslessly.

Each person has tiers `d1`, `d1 #2`, …, because ELAN allows no overlap within a tier. It allows no
zero-length annotation either, so an instant is a short annotation whose text starts with `!`.
"""

import heapq
import mimetypes
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from scenefold.core.triplets import TRIPLET
from scenefold.formats.notation import Action, format_action

TIER_TYPE = "scenefold action"
"""A file that declares this tier type follows the kit's conventions."""
VIDEO_PROPERTY = "scenefold video_id"
MEDIA_PROPERTY = "scenefold media"
INSTANT_MS = 40

# Templates, because building and writing a tree of elements takes several times as long.
# The date is required. It is fixed, so that the same labels give the same bytes.
_DOCUMENT_START = """\
<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="1970-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0" \
xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" \
xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
"""
_MEDIA_TEMPLATE = "        <MEDIA_DESCRIPTOR MEDIA_URL={} MIME_TYPE={} RELATIVE_MEDIA_URL={} />\n"
_PROPERTY_TEMPLATE = '        <PROPERTY NAME="{}">{}</PROPERTY>\n'
_SLOT_TEMPLATE = '        <TIME_SLOT TIME_SLOT_ID="ts{}" TIME_VALUE="{}" />\n'
_TIER_TEMPLATE = f'    <TIER LINGUISTIC_TYPE_REF="{TIER_TYPE}" TIER_ID={{}}>\n{{}}    </TIER>\n'
_ANNOTATION_TEMPLATE = """\
        <ANNOTATION>
            <ALIGNABLE_ANNOTATION ANNOTATION_ID="a{}" TIME_SLOT_REF1="ts{}" TIME_SLOT_REF2="ts{}">
                <ANNOTATION_VALUE>{}</ANNOTATION_VALUE>
            </ALIGNABLE_ANNOTATION>
        </ANNOTATION>
"""
_DOCUMENT_END = f"""\
    <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="{TIER_TYPE}" TIME_ALIGNABLE="true" />
</ANNOTATION_DOCUMENT>
"""


class Annotation(NamedTuple):
    """One time-aligned annotation on a tier."""

    start_ms: int
    end_ms: int
    text: str


def write_eaf(video_id: str, labels: pa.Table, media: str | None = None) -> bytes:
    """Serialise `labels` (start_ms, end_ms and the triplet) as an .eaf file for `video_id`.

    `media` is the video's URL or file name.
    """
    annotations_by_person: dict[str, list[Annotation]] = {}
    columns = (labels[name].to_pylist() for name in ("start_ms", "end_ms", *TRIPLET))
    for start, end, subject, predicate, object_name in zip(*columns, strict=True):
        text = format_action(Action(predicate, object_name, is_instant=start == end))
        annotation = Annotation(start, start + INSTANT_MS if start == end else end, text)
        annotations_by_person.setdefault(subject, []).append(annotation)
    tiers = {
        format_tier_name(person, number): tier
        for person in sorted(annotations_by_person, key=lambda person: (len(person), person))
        for number, tier in enumerate(_partition_into_tiers(annotations_by_person[person]), 1)
    }
    return write_tiers(video_id, tiers or {"d1": []}, media)


def format_file_url(path: PurePath) -> str:
    """Format `path` as a `file:` URL without percent-encoding, which ELAN does not decode."""
    text = path.as_posix()
    return f"file:{text}" if text.startswith("//") else f"file:///{text.lstrip('/')}"


def format_tier_name(person: str, number: int) -> str:
    """Return the name of tier `number` (1-based) of `person`: `d1`, `d1 #2`, …"""
    return person if number == 1 else f"{person} #{number}"


def write_tiers(video_id: str, tiers: Mapping[str, list[Annotation]], media: str | None) -> bytes:
    """Serialise `tiers` (annotations by tier name) as an .eaf file linked to `media`."""
    # Annotations of independent tiers share no slot, and slots are in chronological order.
    times = [time for tier in tiers.values() for start, end, _ in tier for time in (start, end)]
    sorted_indices = sorted(range(len(times)), key=times.__getitem__)
    slot_ids = {index: slot for slot, index in enumerate(sorted_indices, 1)}

    parts = [_DOCUMENT_START, *_render_header(video_id, media, len(times) // 2)]
    parts.append("    </HEADER>\n    <TIME_ORDER>\n")
    parts += [_SLOT_TEMPLATE.format(slot, times[index]) for index, slot in slot_ids.items()]
    parts.append("    </TIME_ORDER>\n")
    annotation_count = 0
    for name, tier in tiers.items():
        annotations = (
            _ANNOTATION_TEMPLATE.format(
                index + 1, slot_ids[2 * index], slot_ids[2 * index + 1], escape(annotation.text)
            )
            for index, annotation in enumerate(tier, annotation_count)
        )
        parts.append(_TIER_TEMPLATE.format(quoteattr(name), "".join(annotations)))
        annotation_count += len(tier)
    return "".join([*parts, _DOCUMENT_END]).encode()


def _render_header(video_id: str, media: str | None, annotation_count: int) -> Iterator[str]:
    if media:
        # ELAN tries the URL, then the relative one: a copy of the video beside the file.
        name = media.rpartition("/")[2]
        mime_type = mimetypes.guess_type(name)[0] or "video/*"
        yield _MEDIA_TEMPLATE.format(*map(quoteattr, (media, mime_type, f"./{name}")))
        yield _PROPERTY_TEMPLATE.format(MEDIA_PROPERTY, escape(name))
    yield _PROPERTY_TEMPLATE.format(VIDEO_PROPERTY, escape(video_id))
    yield _PROPERTY_TEMPLATE.format("lastUsedAnnotationId", annotation_count)


def _partition_into_tiers(annotations: Iterable[Annotation]) -> list[list[Annotation]]:
    """Partition `annotations` into the minimum number of tiers that have no overlaps."""
    tiers: list[list[Annotation]] = []
    end_heap: list[tuple[int, int]] = []
    for annotation in sorted(annotations):
        if end_heap and end_heap[0][0] <= annotation.start_ms:
            tier_index = heapq.heappop(end_heap)[1]
        else:
            tier_index = len(tiers)
            tiers.append([])
        tiers[tier_index].append(annotation)
        heapq.heappush(end_heap, (annotation.end_ms, tier_index))
    return tiers
