"""Read the project file and the two CSV exports of VIA 3, the VGG Image Annotator."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from scenefold.core.encoding import decode_text
from scenefold.core.errors import DataError
from scenefold.core.files import get_file_name
from scenefold.core.settings.reading import ReadingSettings, ToolSettings
from scenefold.formats.media_names import get_path_stem
from scenefold.formats.region_join import join_same_span_regions
from scenefold.formats.regions import (
    Region,
    RegionTime,
    VideoRegions,
    check_tool_row_count,
    convert_regions_to_sheets,
    format_validation_error,
    get_role,
)
from scenefold.formats.sheet import Sheet
from scenefold.formats.spreadsheets.delimited import read_grid
from scenefold.formats.tool_tables import parse_seconds

_COERCE_NUMBERS = ConfigDict(coerce_numbers_to_str=True)
_TEXT_TYPE, _CHECKBOX_TYPE = 1, 2
_UNLABELLED = "_DEFAULT"
"""The value of segments on the default timeline, which VIA creates before any is named."""
_HEADER = re.compile(r'(?im)^"?(?:# *CSV_HEADER *= *)?(?="?metadata_id\b)')
_ATTRIBUTES_COMMENT = re.compile(r"(?m)^# ATTRIBUTE = (\{.*\})")
_OPTION_IDS = re.compile(r"[0-9,]+")
_OPTION_ID_MESSAGE = (
    "“{}” is an option id, and this export lacks the option's text. Submit the project's JSON."
)


@dataclass(frozen=True, config=_COERCE_NUMBERS)
class _Attribute:
    aname: str
    type: int = _TEXT_TYPE
    options: dict[str, str] = Field(default={})


@dataclass(frozen=True, config=_COERCE_NUMBERS)
class _File:
    fname: str = ""
    src: str = ""


@dataclass(frozen=True, config=_COERCE_NUMBERS)
class _View:
    fid_list: list[str]


@dataclass(frozen=True, slots=True, config=_COERCE_NUMBERS)
class _Metadata:
    vid: str
    z: Annotated[list[FiniteFloat], Field(fail_fast=True)]
    xy: list[Any]
    av: dict[str, str]


@dataclass(frozen=True)
class _Project:
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]
    metadata: dict[str, _Metadata]


class _Entry(NamedTuple):
    """One VIA metadata entry, from the project file or a CSV export."""

    number: int
    video_ids: tuple[str, ...]
    times: Sequence[RegionTime]
    """Two times for a segment, one for a frame, and none for a box or the whole file."""
    values: Mapping[str, str]


_PROJECT_ADAPTER = TypeAdapter(_Project)
_ATTRIBUTES_ADAPTER = TypeAdapter(dict[str, _Attribute])
_STRING_LIST_ADAPTER = TypeAdapter(list[str], config=_COERCE_NUMBERS)
_STRING_DICT_ADAPTER = TypeAdapter(dict[str, str], config=_COERCE_NUMBERS)


def is_via_project(document: Any) -> bool:
    """Return whether `document` has the top-level keys of a VIA 3 project."""
    return isinstance(document, dict) and {"attribute", "file", "view", "metadata"} <= set(document)


def read_via_project(document: dict[str, Any], settings: ReadingSettings) -> list[Sheet]:
    """Convert the VIA project `document` to one sheet per view, or raise `DataError`."""
    try:
        project = _PROJECT_ADAPTER.validate_python(document)
        video_ids_by_file = {
            file_id: get_path_stem(file.fname or get_file_name(file.src))
            for file_id, file in project.file.items()
        }
        video_ids_by_view = {
            view_id: tuple(video_ids_by_file[file_id] for file_id in view.fid_list)
            for view_id, view in project.view.items()
        }
        entries = [
            _Entry(number, video_ids_by_view[entry.vid], () if entry.xy else entry.z, entry.av)
            for number, entry in enumerate(project.metadata.values(), 1)
        ]
    except ValidationError as error:
        raise DataError(
            f"it is not a valid VIA project ({format_validation_error(error)}). Save it again."
        ) from error
    except KeyError as error:
        raise DataError(f"it refers to a missing file or view, {error}. Save it again.") from error
    return _build_sheets(entries, project.attribute, settings)


def read_via_csv(content: bytes, settings: ReadingSettings) -> list[Sheet] | None:
    """Read `content` as a VIA CSV export, or return None if it is not one.

    The comment lines above the header are not valid CSV, so they are parsed separately.
    """
    text = re.sub(r"\r\n?", "\n", decode_text(content, settings.encoding))
    if (header := _HEADER.search(text)) is None:
        return None
    preamble, table = text[: header.start()], text[header.end() :]
    quote = '"' if header[0].startswith('"') else ""
    grid = read_grid((quote + table).encode(), len, "utf-8")
    columns = [name.strip().lower() for name in next(grid)]
    if not {"file_list", "metadata"} <= set(columns):
        return None
    row_number, entries = len(preamble.splitlines()), []
    try:
        attributes_match = _ATTRIBUTES_COMMENT.search(preamble)
        attributes = (
            _ATTRIBUTES_ADAPTER.validate_json(attributes_match[1]) if attributes_match else None
        )
        for row_number, row in enumerate(grid, len(preamble.splitlines()) + 2):
            if any(cell.strip() for cell in row):
                entries.append(_parse_csv_entry(row_number, dict(zip(columns, row, strict=False))))
                check_tool_row_count(len(entries))
    except ValidationError as error:
        raise DataError(
            f"row {row_number} is not a valid VIA row ({format_validation_error(error)}). "
            "Submit the project's JSON."
        ) from error
    if attributes is None and "temporal_coordinates" in columns:
        raise DataError("it lacks VIA's list of attributes. Submit the project's JSON.")
    return _build_sheets(entries, attributes, settings)


def _parse_csv_entry(row_number: int, cells: dict[str, str]) -> _Entry:
    if "temporal_coordinates" in cells:
        is_box = cells.get("spatial_coordinates", "").strip("[] ")
        times = [] if is_box else _STRING_LIST_ADAPTER.validate_json(cells["temporal_coordinates"])
    else:
        times = [cells.get(f"temporal_segment_{edge}", "").strip() for edge in ("start", "end")]
        times = times if times[1] else times[:1]
    values = _STRING_DICT_ADAPTER.validate_json(cells.get("metadata", ""))
    return _Entry(
        row_number,
        _parse_video_ids(cells.get("file_list", "")),
        list(map(parse_seconds, times)),
        values,
    )


@lru_cache(1 << 10)
def _parse_video_ids(file_list: str) -> tuple[str, ...]:
    names = _STRING_LIST_ADAPTER.validate_json(file_list)
    return tuple(get_path_stem(get_file_name(name)) for name in names)


def _build_sheets(
    entries: Iterable[_Entry],
    attributes: Mapping[str, _Attribute] | None,
    settings: ReadingSettings,
) -> list[Sheet]:
    regions_by_view: dict[tuple[str, ...], list[Region]] = defaultdict(list)
    region_count = 0
    for entry in entries:
        regions = _build_regions(entry, attributes, settings.tools)
        check_tool_row_count(region_count := region_count + len(regions))
        regions_by_view[entry.video_ids] += regions
    video_regions = (
        VideoRegions(
            video_ids[0] if video_ids else None,
            regions,
            alias_offsets_ms=dict.fromkeys(video_ids[1:], 0),
        )
        for video_ids, regions in regions_by_view.items()
    )
    return convert_regions_to_sheets(video_regions, settings)


def _build_regions(
    entry: _Entry, attributes: Mapping[str, _Attribute] | None, settings: ToolSettings
) -> Sequence[Region]:
    """Convert `entry` to regions, treating each attribute like an ELAN tier.

    If `attributes` is None, the entry's values are keyed by attribute name instead of id.
    """
    start, end = (entry.times[0], entry.times[-1]) if entry.times else (None, None)
    named_values = list(
        entry.values.items() if attributes is None else _resolve_attribute_values(entry, attributes)
    )
    score = next((text for name, text in named_values if name.casefold() == "score"), None)
    regions, quarantine_reason = [], None
    for name, text in named_values:
        role = get_role(name, settings) or "predicate"
        if name.casefold() == "score" or text.strip() in ("", _UNLABELLED):
            continue
        if attributes is None and role in ("predicate", "object") and _OPTION_IDS.fullmatch(text):
            quarantine_reason = _OPTION_ID_MESSAGE.format(text[:40])
        regions.append(Region(entry.number, start, end, name, [(role, text)], score=score))
    if not regions:
        return [Region(entry.number, start, end, "", [])]
    used_regions = [region for region in regions if get_role(region.source, settings) != "ignore"]
    joined = join_same_span_regions(used_regions, settings)
    return (
        [region._replace(quarantine_reason=quarantine_reason) for region in joined]
        if quarantine_reason
        else joined
    )


def _resolve_attribute_values(
    entry: _Entry, attributes: Mapping[str, _Attribute]
) -> Iterator[tuple[str, str]]:
    """Yield (attribute name, text) for each value of `entry`.

    VIA stores a selected option as its id, and checked options as comma-separated ids.
    """
    for attribute_id, value in entry.values.items():
        if (attribute := attributes.get(attribute_id)) is None:
            raise DataError(f"annotation {entry.number} has a missing attribute. Save it again.")
        check_tool_row_count(value.count(","))
        options = {} if attribute.type == _TEXT_TYPE else attribute.options
        for option_id in value.split(",") if attribute.type == _CHECKBOX_TYPE else [value]:
            yield attribute.aname, options.get(option_id, option_id)
