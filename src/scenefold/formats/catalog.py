"""Parse the video catalog from a CSV, workbook, BORIS export, ActivityNet JSON or Charades.zip."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import time, timedelta
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    map_distinct,
    set_columns,
    to_bool_array,
)
from scenefold.core.errors import DataError
from scenefold.core.files import VIDEO_SUFFIXES, get_file_name
from scenefold.core.intervals import MS_PER_SECOND, to_milliseconds
from scenefold.core.joins import mark_duplicates
from scenefold.core.text import normalize_text
from scenefold.formats.activitynet import extract_videos
from scenefold.formats.boris import reader as boris
from scenefold.formats.json_parser import parse_json
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from scenefold.formats.spreadsheets.delimited import (
    MAX_HEADER_ROWS,
    WORKBOOK_MAGIC_BYTES,
    read_grid,
)
from scenefold.formats.spreadsheets.workbooks import read_worksheets
from scenefold.formats.time_parser import convert_to_timedelta, format_clock_time
from scenefold.formats.tool_tables import format_cell

MAX_CATALOG_BYTES = 1 << 30
MAX_LENGTH_SECONDS = 30 * 24 * 3600

CATALOG_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "descriptions": pa.string(),
        "duration_ms": pa.int64(),
        "split": pa.string(),
        "group": pa.string(),
        "archive_part": pa.string(),
    }
)
"""Missing values are null. `archive_part` is "train" or "test" for Charades.zip."""

_CHARADES_COLUMNS = {"id", "descriptions", "length"}
_DURATION_STEMS = ("duration", "video_duration", "length", "video_length")
"""In order of preference: if both are present, `length` is often a frame count."""
_MILLISECOND_HEADERS = [
    f"{name}_{unit}" for name in _DURATION_STEMS for unit in ("ms", "msec", "milliseconds")
]
_SECOND_HEADERS = [
    f"{name}{unit}"
    for name in _DURATION_STEMS
    for unit in ("", "_s", "_sec", "_secs", "_second", "_seconds", "_in_seconds")
]
# The accepted headers for each field. If several are present, the first in the list is used.
_HEADERS_BY_FIELD = {
    "id": ["video_id", "videoid", "video", "video_name", "clip_id", "clip", "vid", "動画",
           "filename", "file_name", "file", "video_file", "video_path", "path", "id",
           "recording_id", "recording", "recording_name", "clip_name", "video_uid", "youtube_id",
           "media_id", "media_file", "media", "movie_id", "movie"],
    "descriptions": ["descriptions"],
    "length": [*_SECOND_HEADERS, "seconds", "長さ", *_MILLISECOND_HEADERS],
    "split": ["split", "subset", "partition"],
}  # fmt: skip
_AMBIGUOUS_ID_HEADERS = {"video", "video_name", "clip", "動画"}
"""These may contain titles or URLs, so an `id` column is preferred unless it is all integers."""
_KNOWN_HEADERS = frozenset(chain(*_HEADERS_BY_FIELD.values()))
_NULL_PATTERN = r"(?i)^\s*(na|#?n/a|nan|null)?\s*$"
"""Matches an empty cell, and the null markers of R, pandas and spreadsheets."""
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]\d:))?(\d+):([0-5]\d(?:\.\d+)?)")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")


class _RawCatalog(NamedTuple):
    """A catalog's header and rows, as unparsed text."""

    header: list[str]
    rows: Iterator[tuple[int, Sequence[str]]]
    """Pairs of a 1-based row number and the row's cells."""


def parse_catalog(name: str, content: bytes, part: str, group_by: str | None = None) -> pa.Table:
    """Parse `content` into a `CATALOG_SCHEMA` table in file order, or raise `DataError`.

    The suffix of `name` selects the format, and `part` selects the CSV files in Charades.zip. The
    `group` column is copied from the column named `group_by`.
    """
    catalog = pa.concat_tables(
        _parse_raw_catalog(raw_catalog, group_by, archive_part)
        for archive_part, raw_catalog in _read_raw_catalogs(name, content, part).items()
    )
    if not len(catalog):
        raise DataError("it lists no video. Add a row for each below the header.")
    _raise_on_invalid_row(catalog, mark_duplicates(catalog, ["video_id"]), "repeats an earlier id")
    return catalog.select(CATALOG_SCHEMA.names)


def parse_actions_column(name: str, content: bytes, part: str) -> pa.Table:
    """Return `video_id`, `archive_part`, `row` and the text of `actions` for each catalog row.

    Raises `DataError` if the catalog has no `actions` column.
    """
    tables = []
    for raw_catalog in _read_raw_catalogs(name, content, part).values():
        if "actions" not in map(_normalize_header, raw_catalog.header):
            raise DataError("the catalog has no `actions` column.")
        tables.append(_select_columns(raw_catalog, {"actions": "actions"}))
    cells, catalog = pa.concat_tables(tables), parse_catalog(name, content, part)
    return set_columns(cells, video_id=catalog["video_id"], archive_part=catalog["archive_part"])


def is_tool_export(name: str, content: bytes) -> bool:
    """Return whether the catalog is an ActivityNet or BORIS file, which also contains labels."""
    if name.lower().endswith(".zip"):
        return False
    if name.lower().endswith(".json"):
        return True
    is_workbook = content.startswith(WORKBOOK_MAGIC_BYTES)
    tables = _convert_workbook_to_csv(content).values() if is_workbook else [content]
    return any(boris.read_video_durations(table) is not None for table in tables)


def check_catalog_size(byte_count: int) -> None:
    """Raise `DataError` if `byte_count` exceeds `MAX_CATALOG_BYTES`."""
    if byte_count > MAX_CATALOG_BYTES:
        raise DataError(f"it is over {MAX_CATALOG_BYTES >> 20} MiB. Split the campaign.")


def _read_raw_catalogs(name: str, content: bytes, part: str) -> dict[str | None, _RawCatalog]:
    """Return the tables in `content`, keyed by their part of Charades.zip, or else by None."""
    if name.lower().endswith(".zip"):
        members = _extract_charades_csvs(content, part)
        return {member_part: _read_csv_catalog(member) for member_part, member in members.items()}
    if content.startswith(WORKBOOK_MAGIC_BYTES):
        return {None: _read_workbook_catalog(content)}
    is_json = name.lower().endswith(".json")
    return {None: _read_activitynet_catalog(content) if is_json else _read_csv_catalog(content)}


def _extract_charades_csvs(content: bytes, part: str) -> dict[str, bytes]:
    """Return the CSV content of `part` ("train", "test" or "all") in Charades.zip, by part name."""
    contents = {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
            for part_name in ("train", "test") if part == "all" else (part,):
                name = f"Charades_v1_{part_name}.csv"
                if name not in members:
                    raise DataError(
                        f"it contains no {name}. Use the official Charades.zip, or a CSV."
                    )
                check_catalog_size(members[name].file_size)
                contents[part_name] = archive.read(members[name].filename)
    # zipfile raises RuntimeError for encryption, and for unsupported methods such as Deflate64.
    except (zipfile.BadZipFile, RuntimeError, zlib.error, lzma.LZMAError, EOFError, OSError,
            ValueError) as error:  # fmt: skip
        raise DataError(
            f"it cannot be extracted ({error}). Download it again, or extract it and use the CSV."
        ) from error
    return contents


def _convert_workbook_to_csv(content: bytes) -> dict[str, bytes]:
    """Return each worksheet of `content` as UTF-8 CSV, by name."""

    def format_value(cell: object) -> str:
        if isinstance(cell, time | timedelta):
            return format_clock_time(convert_to_timedelta(cell))
        return format_cell(cell)

    tables = {}
    for name, worksheet in read_worksheets(content).items():
        text = io.StringIO()
        csv.writer(text).writerows(map(format_value, row) for row in worksheet.grid)
        tables[name] = text.getvalue().encode()
    return tables


def _read_workbook_catalog(content: bytes) -> _RawCatalog:
    """Read all sheets of a BORIS export, or else the only sheet that has a column of ids."""
    tables = _convert_workbook_to_csv(content)
    if exports := list(filter(None, map(boris.read_video_durations, tables.values()))):
        return _build_boris_catalog(dict(entry for export in exports for entry in export.items()))
    catalogs = {name: _read_csv_catalog(table) for name, table in tables.items()}
    if not catalogs:
        raise DataError("it is empty.")
    names = [
        name
        for name, catalog in catalogs.items()
        if set(map(_normalize_header, catalog.header)) & set(_HEADERS_BY_FIELD["id"])
    ]
    if len(names) > 1:
        raise DataError(
            f"its sheets {names[0]!r} and {names[1]!r} both have a column of ids. Put all videos "
            "in one sheet, and save that as CSV."
        )
    return catalogs[next(iter(names or catalogs))]


def _build_boris_catalog(durations: Mapping[str, float | None]) -> _RawCatalog:
    rows = ([video_id, _format_scalar(duration)] for video_id, duration in durations.items())
    return _RawCatalog(["id", "length"], enumerate(rows, 1))


def _read_csv_catalog(content: bytes) -> _RawCatalog:
    if (durations := boris.read_video_durations(content)) is not None:
        return _build_boris_catalog(durations)
    rows = enumerate(read_grid(content, _count_known_headers), 1)
    first_rows = list(islice(rows, MAX_HEADER_ROWS))
    if not first_rows:
        raise DataError("it is empty.")
    header_row_number, header = max(first_rows, key=lambda entry: _count_known_headers(entry[1]))
    nonempty_rows = (
        entry
        for entry in chain(first_rows[header_row_number:], rows)
        if any(map(str.strip, entry[1]))
    )
    return _RawCatalog(header, nonempty_rows)


def _read_activitynet_catalog(content: bytes) -> _RawCatalog:
    """Read one row per video from an object keyed by id, at the top level or in `database`."""
    if len(content) > MAX_FILE_BYTES:
        raise DataError(FILE_TOO_LARGE_MESSAGE)
    if (videos := extract_videos(parse_json(content))) is None:
        raise DataError(
            'it is JSON, but not ActivityNet\'s {"<video id>": {"duration": 30.5}}. Use a CSV.'
        )
    # The key is the video id, so id-like fields inside the video's object are ignored.
    keys = dict.fromkeys(key for video in videos.values() for key in video)
    fields = [key for key in keys if _normalize_header(key) not in _HEADERS_BY_FIELD["id"]]
    if len(fields) * len(videos) > len(content):
        raise DataError("its videos have too few keys in common. Use a CSV.")
    rows = (
        [video_id, *(_format_scalar(video.get(key)) for key in fields)]
        for video_id, video in videos.items()
    )
    return _RawCatalog(["video_id", *fields], enumerate(rows, 1))


def _format_scalar(value: object) -> str:
    """Return `value` as text if it is a string or a number, otherwise an empty string."""
    return str(value) if isinstance(value, str | int | float) else ""


def _find_columns(header: list[str], group_by: str | None) -> dict[str, str]:
    """Map each catalog field that `header` provides to the normalised name of its column."""
    names, header_text = list(map(_normalize_header, header)), ", ".join(filter(None, header))[:300]
    columns = {
        field: next(name for name in candidates if name in names)
        for field, candidates in _HEADERS_BY_FIELD.items()
        if set(candidates) & set(names)
    }
    if set(names) >= _CHARADES_COLUMNS:
        columns |= {"id": "id", "length": "length"}
    elif "id" in names and columns["id"] in _AMBIGUOUS_ID_HEADERS:
        columns["preferred_id"] = "id"
    if "id" not in columns:
        raise DataError(
            f"its header ({header_text}) has no column of ids. Name that column video_id."
        )
    if group_by is not None:
        if _normalize_header(group_by) not in names:
            raise DataError(
                f"its header ({header_text}) has no {group_by}. Correct `splits.group_by`."
            )
        columns["group"] = _normalize_header(group_by)
    if duplicate_names := [name for name in columns.values() if names.count(name) > 1]:
        raise DataError(f"its header has two columns named {duplicate_names[0]}. Rename one.")
    return columns


def _select_columns(raw_catalog: _RawCatalog, columns: Mapping[str, str]) -> pa.Table:
    """Return a table with the row number in `row`, and a string column for each of `columns`."""
    names = list(map(_normalize_header, raw_catalog.header))
    column_indices = [names.index(name) for name in columns.values()]
    row_numbers, rows = [], []
    for row_number, row in raw_catalog.rows:
        if len(row) != len(names):
            raise DataError(
                f"row {row_number} has {len(row)} cells under a header of {len(names)}, so its "
                "columns are shifted. Put quotes around text that contains the delimiter."
            )
        row_numbers.append(row_number)
        rows.append([row[index] for index in column_indices])
    texts = {
        field: pa.array([row[index] for row in rows], pa.string())
        for index, field in enumerate(columns)
    }
    return pa.table({"row": pa.array(row_numbers, pa.int64()), **texts})


def _parse_raw_catalog(
    raw_catalog: _RawCatalog, group_by: str | None, part: str | None
) -> pa.Table:
    """Parse and validate `raw_catalog`, returning the `CATALOG_SCHEMA` columns and `row`."""
    columns = _find_columns(raw_catalog.header, group_by)
    cells = _select_columns(raw_catalog, columns)
    null_column = pa.nulls(len(cells), pa.string())
    ids, descriptions, durations, splits, groups = (
        cells[field] if field in columns else null_column
        for field in ("id", "descriptions", "length", "split", "group")
    )
    if "preferred_id" in columns and not _match_regex(cells["preferred_id"], r"^\s*\d+\s*$").all():
        ids = cells["preferred_id"]
    is_charades = set(map(_normalize_header, raw_catalog.header)) >= _CHARADES_COLUMNS
    durations, splits = (
        pc.if_else(_match_regex(column, _NULL_PATTERN), None, column)
        for column in (durations, splits)
    )
    units_per_second = MS_PER_SECOND if columns.get("length") in _MILLISECOND_HEADERS else 1
    seconds = map_distinct(
        durations, lambda text: _parse_duration(text, units_per_second), pa.float64()
    )
    catalog = set_columns(
        cells.select(["row"]),
        video_id=map_distinct(ids, normalize_text if is_charades else _parse_video_id, pa.string()),
        descriptions=pc.utf8_normalize(descriptions, "NFKC"),
        duration_ms=to_milliseconds(seconds),
        split=map_distinct(splits, _normalize_split_or_group, pa.string()),
        group=map_distinct(groups, _normalize_split_or_group, pa.string()),
        archive_part=pa.repeat(pa.scalar(part, pa.string()), len(cells)),
    )
    _raise_on_invalid_row(catalog, to_bool_array(pc.equal(catalog["video_id"], "")), "has no id")
    is_numeric_id = _match_regex(catalog["video_id"], r"^\d([.,]\d+)?[Ee]\+\d+$")
    _raise_on_invalid_row(
        catalog, is_numeric_id, "has an id that a spreadsheet converted to a number"
    )
    is_total_row = _match_regex(catalog["video_id"], r"(?i)^(total|sum|合計)$") & ~_match_regex(
        descriptions, "."
    )
    _raise_on_invalid_row(catalog, is_total_row, "is a total, not a video")
    _check_durations(catalog, durations)
    return catalog


def _check_durations(catalog: pa.Table, durations: Column) -> None:
    """Raise `DataError` if the text of any of `durations` is unparseable or ambiguous."""
    is_unparseable = to_bool_array(catalog["duration_ms"].is_null()) & to_bool_array(
        durations.is_valid()
    )
    _raise_on_invalid_row(
        catalog, is_unparseable, "has no `length` such as 30.5 or 1:30, or is shifted"
    )
    # A spreadsheet parses 1:30 as an hour and a half, and saves it as 1:30:00.
    is_whole_minutes = _match_regex(durations, r":\d\d:00\s*$")
    if not _match_regex(durations, r":\d\d:([1-5]|0[1-9]|00[.,])").any():
        _raise_on_invalid_row(
            catalog, is_whole_minutes, "has a `length` that may mean m:ss and should be in seconds"
        )
    # It also saves 1:30:05.2 as 30:05.2.
    may_lack_hours = _match_regex(durations, r"^\s*\d\d:\d\d[.,]\d\s*$")
    _raise_on_invalid_row(
        catalog, may_lack_hours, "has a `length` that may lack its hours and should be in seconds"
    )
    # If any value clearly has a decimal comma, a point may be a thousands separator instead.
    has_comma_group, has_point_group = (
        _match_regex(durations, rf"^ *[1-9]\d?\d?[{separator}]\d{{3}} *$") for separator in ",."
    )
    is_ambiguous = (
        has_point_group
        if (_match_regex(durations, ",") & ~has_comma_group).any()
        else has_comma_group
    )
    _raise_on_invalid_row(
        catalog, is_ambiguous, "has a `length` whose separator may be for decimals or thousands"
    )


def _match_regex(column: Column, pattern: str) -> BoolArray:
    return to_bool_array(pc.match_substring_regex(column, pattern))


def _normalize_header(cell: str) -> str:
    """Convert a header `cell` to snake case: "Duration (s)" becomes "duration_s"."""
    return _NON_ALPHANUMERIC.sub("_", normalize_text(cell).casefold()).strip("_")


def _count_known_headers(row: list[str]) -> int:
    return len(_KNOWN_HEADERS.intersection(map(_normalize_header, row)))


def _normalize_split_or_group(cell: str) -> str | None:
    return normalize_text(cell).lower() or None


def _parse_video_id(cell: str) -> str:
    """Return `cell` normalised, or its stem if it is the path of a video file."""
    text = normalize_text(cell)
    path = PurePosixPath(get_file_name(text))
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else text


def _parse_duration(text: str, units_per_second: int) -> float | None:
    """Parse `text` as seconds, or return None if it is invalid or out of range."""
    text = normalize_text(text).replace(",", ".")
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(float, clock.groups("0"))
        seconds += 60 * (minutes + 60 * hours)
    else:
        try:
            seconds = float(text) / units_per_second
        except ValueError:
            return None
    return seconds if 1 / MS_PER_SECOND <= seconds <= MAX_LENGTH_SECONDS else None


def _raise_on_invalid_row(catalog: pa.Table, is_invalid: BoolArray, problem: str) -> None:
    """Raise `DataError` with `problem` for the first `catalog` row where `is_invalid` is true."""
    if is_invalid.any():
        first_row = catalog.slice(int(is_invalid.argmax()), 1).to_pylist()[0]
        raise DataError(
            f"row {first_row['row']} ({first_row['video_id']!r}) {problem}. Correct that row."
        )
