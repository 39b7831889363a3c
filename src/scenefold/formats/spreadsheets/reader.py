"""Read workbooks and delimited text: locate the header in a grid, and extract the label rows."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.known_layouts import reject_known_layout
from scenefold.formats.sheet import FIELDS, Rows, Sheet
from scenefold.formats.spreadsheets.annotator_cells import normalize_annotators
from scenefold.formats.spreadsheets.cells import get_column, is_label_row, is_time_cell
from scenefold.formats.spreadsheets.column_suggestions import NO_HEADER_MESSAGE
from scenefold.formats.spreadsheets.delimited import (
    WORKBOOK_MAGIC_BYTES,
    read_grid,
)
from scenefold.formats.spreadsheets.flagged_rows import apply_cell_flags, apply_row_flags
from scenefold.formats.spreadsheets.header_search import (
    create_header_error,
    find_header_index,
    format_grid_prefix,
    has_ranges,
    has_required_fields,
    parse_layout,
)
from scenefold.formats.spreadsheets.headers import (
    STANDARD_PRIORITIES,
    TIME_FIELDS,
    HeaderMatcher,
    get_header_matcher,
    is_unit_cell,
)
from scenefold.formats.spreadsheets.workbooks import Worksheets

ToolExportReader = Callable[[Rows, ReadingSettings], list[Sheet] | None]
"""Reads a grid that an annotation tool exported, and returns None for any other grid."""

_REQUIRED_FIELDS = frozenset([*TIME_FIELDS, "predicate"])
_INSTRUCTIONS_SHEET_NAME = re.compile(
    r"instructions?|read ?me|guide(lines?)?|help|how to.*|examples?"
    r"|説明書?|記入例|記入方法|手順|使い方",
    re.IGNORECASE,
)
_MAX_EXAMPLE_ROWS = 5
_ROW_INSIDE_QUOTES = re.compile(r"[\r\n]([^\r\n]*[,;|\t])? *[dDｄＤ] ?\d+ *[,;|\t]")
_INSTANTS_WARNING = "There is no end column, so each row is read as an instant."
_SUMMARY_WARNING = "Skipped as summaries, because they have no end or subject column: {}."
_SECOND_HEADER_MESSAGE = (
    "is a second header. Move each table to a separate sheet or file, or make one table with a "
    "video_id column."
)


def read_delimited(content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Parse the delimited text `content` into one sheet, or raise `DataError`."""
    matcher = get_header_matcher(settings)
    if content.startswith(WORKBOOK_MAGIC_BYTES):
        raise DataError("it is a workbook under another extension. Rename it to .xlsx or .xls.")
    # Labels repeat, so interning the strings saves much memory for a large file.
    grid = read_grid(content, lambda row: len(matcher.find_fields(row)), settings.encoding)
    rows = [tuple(map(sys.intern, row)) for row in grid]
    if not rows:
        raise DataError("it is empty. Submit it again, or remove it.")
    header_index = find_header_index(rows, matcher, settings)
    if header_index is None:
        raise create_header_error(rows, None, matcher, settings)
    _check_row_widths(rows, header_index)
    if b'"' in content:
        _check_quotes(rows)
    return [_build_sheet(None, rows, header_index, matcher)]


def parse_worksheets(
    worksheets: Worksheets, settings: ReadingSettings, tool_export_reader: ToolExportReader
) -> list[Sheet]:
    """Return a sheet for each of a workbook's `worksheets` that has labels, or raise `DataError`.

    `tool_export_reader` is tried first on each worksheet that lacks a standard header.
    """
    matcher, sheets = get_header_matcher(settings), []
    names = [name for name in worksheets if name not in settings.skip_sheets]
    # If every sheet looks like instructions, read them all: the rows are labels, not examples.
    data_names = [name for name in names if not _is_instructions_sheet(name, worksheets[name].grid)]
    for name in data_names or names:
        grid, formatting = worksheets[name]
        try:
            tool_sheets = None
            if not _has_standard_header(grid, matcher):
                reject_known_layout("text", format_grid_prefix(grid))
                tool_sheets = tool_export_reader(grid, settings)
            if tool_sheets is not None:
                named_sheets = [
                    replace(sheet, name=sheet.name or name) if names[1:] else sheet
                    for sheet in tool_sheets
                ]
                sheets += apply_row_flags(named_sheets, formatting)
            elif (header_index := find_header_index(grid, matcher, settings)) is not None:
                column_indices = parse_layout(grid[header_index], matcher).column_indices
                sheets.append(
                    apply_cell_flags(
                        _build_sheet(name, grid, header_index, matcher), column_indices, formatting
                    )
                )
            elif any(map(is_label_row, grid)):
                cause = create_header_error(grid, None, matcher, settings)
                raise DataError(f"it appears to contain labels, but {cause}")
        except DataError as error:
            skip_hint = " (list it in reading.skip_sheets if it has no labels)" if names[1:] else ""
            raise DataError(f"in sheet {name!r}{skip_hint}, {error}") from error
    if not sheets:
        if len(names) == 1:
            raise create_header_error(worksheets[names[0]].grid, None, matcher, settings)
        raise DataError(NO_HEADER_MESSAGE)
    label_sheets = [sheet for sheet in sheets if not _is_summary_sheet(sheet)]
    if label_sheets and (summary_names := [s.name for s in sheets if _is_summary_sheet(s)]):
        warning = _SUMMARY_WARNING.format(", ".join(map(repr, summary_names)))
        first_sheet = label_sheets[0]
        label_sheets[0] = replace(first_sheet, file_warnings=[*first_sheet.file_warnings, warning])
    return label_sheets or sheets


def _has_standard_header(rows: Rows, matcher: HeaderMatcher) -> bool:
    """Return whether the first of `rows` has only standard headers, which no tool's export does."""
    matches = [matcher.match_header(str(cell)) for cell in rows[0]]
    is_standard = all(match and match.priority in STANDARD_PRIORITIES for match in matches)
    return is_standard and len(matches) >= len(_REQUIRED_FIELDS)


def _is_instructions_sheet(name: str, rows: Rows) -> bool:
    """Return whether `name` suggests instructions and `rows` has at most a few example labels."""
    name_match = _INSTRUCTIONS_SHEET_NAME.fullmatch(name.strip())
    return bool(name_match) and sum(map(is_label_row, rows)) <= _MAX_EXAMPLE_ROWS


def _is_summary_sheet(sheet: Sheet) -> bool:
    """Return whether `sheet` has only a predicate and one time, like a table of total durations."""
    return _INSTANTS_WARNING in sheet.file_warnings and sheet.cells.keys() == _REQUIRED_FIELDS


def _check_row_widths(rows: Sequence[Sequence[str]], header_index: int) -> None:
    """Raise `DataError` if a row is wider than the header, probably from an unquoted delimiter.

    Rows that are narrower than the header are valid.
    """
    width, body = len(rows[header_index]), rows[header_index + 1 :]
    widths = set(map(len, body)) - {0}
    if max(widths, default=0) <= width:
        return
    has_trailing_delimiters = len(widths) == 1 and sum(map(any, body)) > 1
    # Otherwise an extra empty cell may be the last column's, shifted by an unquoted delimiter.
    first_empty_index = width if has_trailing_delimiters else width - 1
    for row_number, row in enumerate(body, header_index + 2):
        if len(row) > width and "".join(row[first_empty_index:]).strip():
            raise DataError(
                f"row {row_number} has {len(row)} cells under a header of {width}. Put quotes "
                "around text that contains the delimiter, and give every column a header."
            )


def _check_quotes(rows: Sequence[Sequence[str]]) -> None:
    """Raise `DataError` if a quoted multi-line cell appears to contain other label rows."""
    for row_number, row in enumerate(rows, 1):
        text = " ".join(row)
        if ("\n" in text or "\r" in text) and _ROW_INSIDE_QUOTES.search(text):
            raise DataError(
                f"row {row_number} opens a quotation that includes the rows below it. "
                "Remove the stray quotation marks."
            )


def _build_sheet(name: str | None, rows: Rows, header_index: int, matcher: HeaderMatcher) -> Sheet:
    """Build a sheet from the rows below `header_index`, without empty rows or repeated headers."""
    header = rows[header_index]
    column_indices, unit, unused_headers = parse_layout(header, matcher)
    for row_number, row in enumerate(rows[:header_index], 1):
        if all(map(is_time_cell, _get_time_cells(row, column_indices))) and is_label_row(row):
            raise DataError(f"row {row_number} is a label above the header. Move the header up.")
    if header_index + 1 < len(rows) and all(
        map(is_unit_cell, _get_time_cells(rows[header_index + 1], column_indices))
    ):
        header_index += 1  # A row of units continues the header.
        units = _get_time_cells(rows[header_index], column_indices)
        unit = parse_layout([f"start ({units[0]})", f"end ({units[1]})"], matcher).unit or unit
    body = rows[header_index + 1 :]
    row_numbers: Sequence[int] = range(header_index + 2, len(rows) + 1)
    cells = {field: get_column(body, index) for field, index in column_indices.items()}

    # Any column reveals an empty row or a repeated header; subjects have the fewest values.
    key_column = cells.get("subject", cells["predicate"])
    values = set(map(str, key_column))
    if any(map(matcher.match_header, values)) or not all(map(str.strip, values)):
        labels = zip(*(cells[field] for field in FIELDS if field in cells), strict=True)
        should_keep = [bool("".join(map(str, label)).strip()) for label in labels]
        for index, value in enumerate(key_column):
            if matcher.match_header(str(value)) and has_required_fields(
                matcher.find_fields(body[index])
            ):
                # Concatenated files repeat the header, which is valid if rows have a video id.
                has_same_layout = parse_layout(body[index], matcher)[:2] == (column_indices, unit)
                if not has_same_layout or (index > 0 and "video_id" not in column_indices):
                    raise DataError(f"row {row_numbers[index]} {_SECOND_HEADER_MESSAGE}")
                should_keep[index] = False
        row_numbers = list(compress(row_numbers, should_keep))
        cells = {field: list(compress(column, should_keep)) for field, column in cells.items()}
    if "object" not in column_indices:
        unused_headers += _find_unnamed_columns(header, body)
    sheet = Sheet(name, row_numbers, cells, number_unit=unit, unused_columns=unused_headers)
    has_single_time = column_indices["start_time"] == column_indices["end_time"]
    if has_single_time and not has_ranges(cells["start_time"]):
        sheet = replace(sheet, file_warnings=[_INSTANTS_WARNING])
    return normalize_annotators(sheet) if "annotator" in cells else sheet


def _get_time_cells(row: Sequence[object], column_indices: dict[str, int]) -> list[object]:
    return [
        row[column_indices[field]] if column_indices[field] < len(row) else ""
        for field in TIME_FIELDS
    ]


def _find_unnamed_columns(header: Sequence[object], body: Rows) -> tuple[str, ...]:
    """Return "column N" for each column that has values in `body` but a blank `header` cell."""
    blank_indices = (index for index, cell in enumerate(header) if not str(cell).strip())
    return tuple(f"column {index + 1}" for index in blank_indices if any(get_column(body, index)))
