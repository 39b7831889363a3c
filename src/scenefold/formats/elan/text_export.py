"""Read ELAN's tab-delimited export, which has one line per annotation or one column per tier.

The line layout has no header. Its cells are the tier, optionally the participant, the times, the
text, and optionally the file. Each time appears once per format selected in the export dialog.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, product
from typing import NamedTuple

from scenefold.core.encoding import decode_text
from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.settings.reading import ReadingSettings, ToolSettings
from scenefold.formats.elan.reader import PERSON_TIER
from scenefold.formats.elan.repeated_values import quarantine_repeated_values
from scenefold.formats.media_names import get_path_stem, is_audio_file
from scenefold.formats.region_join import join_regions_by_span
from scenefold.formats.regions import (
    Region,
    RegionTime,
    VideoRegions,
    check_tool_row_count,
    convert_regions_to_sheets,
    get_role,
    is_person_name,
)
from scenefold.formats.sheet import Rows, Sheet
from scenefold.formats.spreadsheets.delimited import read_grid
from scenefold.formats.tool_tables import format_cell, parse_seconds

_TIME_FORMATS = {
    "hh:mm:ss.ms": re.compile(r"\d\d:\d\d:\d\d[.,]\d{3}"),
    "ss.msec": re.compile(r"\d+[.,]\d+"),
    "msec": re.compile(r"\d+"),
    "frames": re.compile(r"\d\d:\d\d:\d\d[:;]\d\d"),
}
"""ELAN's time formats, in the order in which it writes them."""
# The text before the dash is in the language of ELAN's user interface.
_TIME_HEADER = re.compile(r"(?i)(.+) - (hh:mm:ss\.ms|ss\.msec|msec|PAL.*|NTSC.*)")
_END_HEADER = re.compile(r"(?i)end|eind|fin|fim|slut|終了|结束|конец|оконч")
_DURATION_HEADER = re.compile(r"(?i)dur|duur|dauer")
_MEDIA_LINE = re.compile(r"#(.+?) -- offset: (-?\d+).*")
_ANNOTATION_ID = re.compile(r" \[a\d+\]$")
_QUOTED_CELL = re.compile(r'(?<=\t)"(?:[^"\t]|"")*+"(?![^\t\r\n])')
_THOUSANDS = re.compile(r"\d{1,3}(?:[,.'\s]\d{3})+")
_NO_TIMES_MESSAGE = (
    "it is ELAN's text export, without usable times. Export it again with begin and end times as "
    "ss.msec, or submit the .eaf file."
)
_MIXED_LAYOUT_MESSAGE = (
    "Its time format differs from the first line's, so its columns are ambiguous. "
    "Submit each export as a separate file."
)
_AMBIGUOUS_END_MESSAGE = (
    "The export has two times and no header, so the second may be the end or the duration. Export "
    "it again with begin time, end time and duration, or submit the .eaf file."
)
_MSEC_EXPORT_MESSAGE = (
    "it looks like ELAN's text export with two times in msec, so the second may be the end or the "
    "duration. Export it again with Begin Time, End Time and Duration, or submit the .eaf file."
)
_LINE_SAMPLE_SIZE = 200
_MAX_WORKBOOK_HEADER_ROWS = 10


class _Line(NamedTuple):
    number: int
    video_id: str | None
    cells: list[str]


class _TimeColumns(NamedTuple):
    """The column indices of a line's start and end times, and their format."""

    start_index: int
    end_index: int
    time_format: str

    def parse_span(self, cells: Sequence[str]) -> tuple[RegionTime, RegionTime]:
        return self.parse_cell(cells, self.start_index), self.parse_cell(cells, self.end_index)

    def parse_cell(self, cells: Sequence[str], index: int) -> RegionTime:
        cell = cells[index] if index < len(cells) else ""
        if self.time_format != "msec":
            return parse_seconds(cell)
        time = parse_seconds(re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell) else cell)
        return time / MS_PER_SECOND if isinstance(time, float) else time


class _LineLayout(NamedTuple):
    """The columns of an export with one line per annotation."""

    time_columns: _TimeColumns
    text_index: int
    may_be_duration: bool
    """Whether the column that is read as the end could be the duration instead."""


def read_elan_text(content: bytes, settings: ReadingSettings) -> list[Sheet] | None:
    """Read delimited `content` as an ELAN export, or return None if it is not one."""
    return _read_export(_read_text_grid(content, settings), settings)


def read_elan_workbook(rows: Rows, settings: ReadingSettings) -> list[Sheet] | None:
    """Read worksheet `rows` as an ELAN export with one column per tier, or else return None."""
    header_cells = (
        cell for row in rows[:_MAX_WORKBOOK_HEADER_ROWS] for cell in row if type(cell) is str
    )
    if sum(" - " in cell and bool(_TIME_HEADER.fullmatch(cell)) for cell in header_cells) < 2:
        return None
    return _read_export((list(map(format_cell, row)) for row in rows), settings)


def _read_export(grid: Iterable[list[str]], settings: ReadingSettings) -> list[Sheet] | None:
    """Detect the layout of `grid` and convert it to sheets. Return None if neither layout fits."""
    remaining_lines = _iter_data_lines(grid)
    if not (sample := list(islice(remaining_lines, _LINE_SAMPLE_SIZE))):
        return None
    lines = chain(sample, remaining_lines)
    if header := next((line for line in sample if len(_find_time_headers(line.cells)) > 1), None):
        if _is_custom_table(header.cells, settings):
            return None
        body_lines = (line for line in lines if line.number > header.number)
        id_region_pairs = _read_column_layout(header.cells, body_lines, settings.tools)
    elif layout := _infer_line_layout(sample):
        id_region_pairs = _read_line_layout(lines, layout, settings.tools)
    else:
        return None
    # The export omits parent references, so annotations can only be joined by their span.
    regions_by_video: dict[str | None, list[Region]] = defaultdict(list)
    for row_count, (video_id, region) in enumerate(id_region_pairs, 1):
        check_tool_row_count(row_count)
        regions_by_video[video_id].append(region)
    file_warnings = (
        quarantine_repeated_values(list(regions_by_video.values()), settings.tools)
        if header
        else []
    )
    video_regions = (
        VideoRegions(video_id, join_regions_by_span(regions, settings.tools))
        for video_id, regions in regions_by_video.items()
    )
    return convert_regions_to_sheets(video_regions, settings, file_warnings)


def _read_text_grid(content: bytes, settings: ReadingSettings) -> Iterable[list[str]]:
    """Split `content` into rows.

    ELAN does not quote tab-delimited cells, so a cell may start with a quotation mark. A
    spreadsheet program quotes a cell that has a line break.
    """
    text = decode_text(content, settings.encoding)
    if "\t" not in text[: 1 << 12]:
        return read_grid(content, len, settings.encoding)
    text = _QUOTED_CELL.sub(lambda cell: " ".join(cell[0].splitlines()), text)
    rows = (line.rstrip("\n").split("\t") for line in io.StringIO(text, newline=None))
    return (list(map(_unquote_cell, row)) for row in rows) if '"' in text else rows


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell


def _iter_data_lines(grid: Iterable[list[str]]) -> Iterator[_Line]:
    """Yield the data rows of `grid`, each with its video id.

    A row with a single cell names the .eaf file or the media of the rows below it.
    """
    video_id = current_file = None
    media_matches: list[re.Match[str]] = []
    for number, row in enumerate(grid, 1):
        cells = [cell.strip() for cell in row]
        only_cell = cells[0] if cells and not any(cells[1:]) else ""
        if media_match := _MEDIA_LINE.fullmatch(only_cell):
            media_matches.append(media_match)
        elif only_cell.lower().endswith(".eaf"):
            video_id, media_matches = get_path_stem(only_cell.removeprefix("#")), []
        elif any(cells):
            line_file = next(
                (cell for cell in cells[:-3:-1] if cell.lower().endswith(".eaf")), current_file
            )
            if media_matches:
                video_id, media_matches = _get_linked_video_id(media_matches), []
            elif line_file and line_file != current_file and (current_file or not video_id):
                video_id = get_path_stem(line_file)
            current_file = line_file
            yield _Line(number, video_id, cells)


def _get_linked_video_id(media_matches: list[re.Match[str]]) -> str:
    path, offset = next(
        (line for line in media_matches if not is_audio_file(line[1])), media_matches[0]
    ).groups()
    if offset != "0":
        raise DataError(
            "its video has an offset, and it does not state whether its times include the offset. "
            "Submit the .eaf file."
        )
    return get_path_stem(path)


def _find_time_headers(header: list[str]) -> dict[int, tuple[str, str]]:
    """Map the index of each time column in `header` to its name and time format."""
    matches = enumerate(map(_TIME_HEADER.fullmatch, header))
    return {index: (match[1], match[2].lower()) for index, match in matches if match}


def _is_custom_table(header: list[str], settings: ReadingSettings) -> bool:
    """Return whether `header` has no person tier, and it or `settings` indicates a custom table."""
    is_configured = header[0] in settings.columns.get("start_time", ())
    has_custom_layout = 0 not in _find_time_headers(header) or "tier" in map(str.lower, header)
    person_tiers = (
        PERSON_TIER.fullmatch(name) or name in settings.tools.subjects for name in header
    )
    return (is_configured or has_custom_layout) and not any(person_tiers)


def _read_column_layout(
    header: list[str], lines: Iterable[_Line], settings: ToolSettings
) -> Iterator[tuple[str | None, Region]]:
    """Yield (video id, region) for each non-empty tier cell of an export with a column per tier."""
    time_headers = _find_time_headers(header)
    time_columns = _select_time_columns(time_headers)
    tiers = {index: name for index, name in enumerate(header) if index not in time_headers}
    video_column_index = next(
        (index for index, name in tiers.items() if name.lower() in ("video", "video_id")), None
    )
    for number, video_id, cells in lines:
        if cells == header:  # Concatenated exports repeat the header.
            continue
        if video_column_index is not None and video_column_index < len(cells):
            video_id = cells[video_column_index]
        span = time_columns.parse_span(cells)
        texts = [
            (tiers.get(index, ""), text)
            for index, text in enumerate(cells)
            if text
            and index != video_column_index
            and index not in time_headers
            and not text.lower().endswith(".eaf")
        ]
        for tier, text in texts or [("", "")]:
            yield video_id, _build_region(number, span, tier, text, settings)


def _select_time_columns(time_headers: dict[int, tuple[str, str]]) -> _TimeColumns:
    """Choose the start and end columns from `time_headers`, or raise `DataError`.

    If the header's language is not recognised, three names are taken as start, end and duration.
    """
    supported_columns = {
        column: index for index, column in time_headers.items() if column[1] in _TIME_FORMATS
    }
    names = list(dict.fromkeys(name for name, _ in supported_columns))
    end_names = list(filter(_END_HEADER.search, names)) or (names[1:2] if len(names) == 3 else [])
    start_names = [
        name for name in names if name not in end_names and not _DURATION_HEADER.search(name)
    ]
    for time_format in _TIME_FORMATS if start_names and end_names else ():
        start_key, end_key = (start_names[0], time_format), (end_names[0], time_format)
        if start_key in supported_columns and end_key in supported_columns:
            return _TimeColumns(
                supported_columns[start_key], supported_columns[end_key], time_format
            )
    raise DataError(_NO_TIMES_MESSAGE)


def _read_line_layout(
    lines: Iterable[_Line], layout: _LineLayout, settings: ToolSettings
) -> Iterator[tuple[str | None, Region]]:
    """Yield (video id, region) for each line of an export with one line per annotation."""
    time_columns, text_index, may_be_duration = layout
    for number, video_id, cells in lines:
        tier, participant = [*cells[: time_columns.start_index], "", ""][:2]
        text = cells[text_index] if text_index < len(cells) else ""
        region = _build_region(number, time_columns.parse_span(cells), tier, text, settings)
        if may_be_duration and region.start:
            region = region._replace(quarantine_reason=_AMBIGUOUS_END_MESSAGE)
        if isinstance(region.start, float) and (":" in cells[time_columns.start_index]) != (
            ":" in time_columns.time_format
        ):
            region = region._replace(quarantine_reason=_MIXED_LAYOUT_MESSAGE)
        is_action = region.texts[0][0] == "predicate"
        if participant and is_action and not is_person_name(region.source, settings):
            region = region._replace(source=participant)
        yield video_id, region


def _build_region(
    number: int, span: tuple[RegionTime, RegionTime], tier: str, text: str, settings: ToolSettings
) -> Region:
    """Build the region for `text` on `tier`. A tier named like a kit's uses the action notation."""
    role = get_role(tier, settings)
    person = None if role or tier in settings.subjects else PERSON_TIER.fullmatch(tier)
    texts = [(role or "predicate", _ANNOTATION_ID.sub("", text))]
    return Region(number, *span, person[1] if person else tier, texts, is_from_kit=bool(person))


def _infer_line_layout(lines: list[_Line]) -> _LineLayout | None:
    """Return the layout of `lines`, or None if they are not an export with a line per annotation.

    One or two name cells are followed by two or three times, each in the same formats. A custom
    table without a header looks similar, so integer milliseconds, or further cells after the text,
    are accepted only if there is other evidence that ELAN wrote the file.
    """
    for name_count, format_count, time_count in product((1, 2), (4, 3, 2, 1), (3, 2)):
        text_index = name_count + format_count * time_count
        cell_formats = [_detect_time_format(cell) for cell in lines[0].cells[name_count:text_index]]
        ordered_formats = [
            time_format for time_format in _TIME_FORMATS if time_format in cell_formats
        ]
        if len(ordered_formats) != format_count or cell_formats != ordered_formats * time_count:
            continue
        time_columns = _TimeColumns(name_count, name_count + format_count, ordered_formats[0])
        if time_count == 3 and format_count == 1 and not _has_duration_column(lines, time_columns):
            continue
        is_certainly_elan = (
            lines[0].video_id
            or format_count > 1
            or time_count == 3
            or ":" in time_columns.time_format
        )
        if not is_certainly_elan and _is_msec_export(lines, time_columns):
            raise DataError(_MSEC_EXPORT_MESSAGE)
        if not is_certainly_elan and (
            time_columns.time_format == "msec" or len(lines[0].cells) > text_index + 1
        ):
            return None
        if time_columns.time_format == "frames" or any(
            _is_reversed_span(time_columns.parse_span(line.cells)) for line in lines
        ):
            raise DataError(_NO_TIMES_MESSAGE)
        may_be_duration = time_count == 2 and not _has_duration_overlap(lines, time_columns)
        return _LineLayout(time_columns, text_index, may_be_duration)
    return None


def _is_msec_export(lines: list[_Line], time_columns: _TimeColumns) -> bool:
    """Return whether `lines` have integer times after ELAN's empty participant cell."""
    is_participant_empty = not any(cell for line in lines for cell in line.cells[1:2])
    return time_columns.time_format == "msec" and is_participant_empty


def _detect_time_format(cell: str) -> str | None:
    return next((name for name, pattern in _TIME_FORMATS.items() if pattern.fullmatch(cell)), None)


def _has_duration_column(lines: list[_Line], time_columns: _TimeColumns) -> bool:
    """Return whether the cell after the end time is a duration and not a numeric annotation."""

    def has_consistent_duration(cells: list[str]) -> bool:
        match [
            time_columns.parse_cell(cells, time_columns.start_index + offset) for offset in range(3)
        ]:
            case [float(start), float(end), float(duration)]:
                return abs(end - start - duration) < 0.002
        return False

    return ":" in time_columns.time_format or 2 * sum(
        has_consistent_duration(line.cells) for line in lines
    ) >= len(lines)


def _has_duration_overlap(lines: list[_Line], time_columns: _TimeColumns) -> bool:
    """Return whether annotations of one tier overlap if the second time is read as a duration.

    ELAN forbids such an overlap, so it proves that the second time is the end.
    """
    for previous, line in pairwise(sorted(lines, key=lambda line: line.cells[0])):
        if (previous.video_id, previous.cells[0]) == (line.video_id, line.cells[0]):
            match *time_columns.parse_span(previous.cells), *time_columns.parse_span(line.cells):
                case float(start), float(second_time), float(next_start), _:
                    if start < next_start < round(start + second_time, 3):
                        return True
    return False


def _is_reversed_span(span: tuple[RegionTime, RegionTime]) -> bool:
    """Return whether `span` ends before it starts. ELAN forbids that, so its end is a duration."""
    start, end = span
    return isinstance(start, float) and isinstance(end, float) and end < start
