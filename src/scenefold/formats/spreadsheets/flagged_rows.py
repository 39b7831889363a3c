"""Quarantine or warn about rows, based on a workbook's cell flags and auto-converted values."""

from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from typing import NamedTuple

from scenefold.formats.sheet import Sheet
from scenefold.formats.spreadsheets.cell_flags import CellFlag, SheetFormatting
from scenefold.formats.spreadsheets.headers import TIME_FIELDS
from scenefold.formats.time_parser import convert_to_timedelta, format_minutes_seconds

_TEXT_FIELDS = ("predicate", "object")
_STRIKETHROUGH_MESSAGE = "The row is struck through, in whole or in part."
_UNCALCULATED_MESSAGE = (
    "The row has a formula whose result was not saved. Open the file in a spreadsheet, and save "
    "it as xlsx."
)
_HIDDEN_ROW_MESSAGE = "The row is hidden in the spreadsheet, but is still used."
_MIXED_CLOCK_FORMAT_MESSAGE = (
    "The sheet has times like 0:15 and like 0:00:15, and this row's time is ambiguous. "
    "Type it in seconds, as in 15s."
)
_EXACT_INTEGER_LIMIT = 1e15
"""Spreadsheets keep 15 significant digits."""


class _FlaggedCell(NamedTuple):
    field: str
    row_index: int
    """The index into the columns of `Sheet.cells`."""
    value: object
    flags: CellFlag


def apply_cell_flags(
    sheet: Sheet, column_indices: Mapping[str, int], formatting: SheetFormatting | None
) -> Sheet:
    """Return `sheet` with the quarantine reasons and row warnings that its cells imply.

    `column_indices` maps each field to its worksheet column, so that other columns are ignored.
    """
    quarantine_reasons = dict(sheet.quarantine_reasons) | {
        row_number: _format_conversion_message(field, cell)
        for field in _TEXT_FIELDS
        if set(map(type, sheet.cells.get(field, ()))) - {str}
        for row_number, cell in zip(sheet.row_numbers, sheet.cells[field], strict=True)
        if _is_auto_converted(cell)
    }
    if formatting is None:
        return (
            replace(sheet, quarantine_reasons=quarantine_reasons) if quarantine_reasons else sheet
        )
    row_indices = {row_number - 1: index for index, row_number in enumerate(sheet.row_numbers)}
    flagged_cells = [
        _FlaggedCell(field, row_indices[row], sheet.cells[field][row_indices[row]], flags)
        for (row, column), flags in formatting.cell_flags.items()
        if row in row_indices
        for field, index in column_indices.items()
        if index == column and field != "score"
    ]
    quarantine_reasons |= {
        sheet.row_numbers[index]: _MIXED_CLOCK_FORMAT_MESSAGE
        for index in _find_minority_clock_rows(flagged_cells)
    }
    quarantine_reasons |= {
        sheet.row_numbers[cell.row_index]: reason
        for cell in flagged_cells
        if (reason := _get_quarantine_reason(cell))
    }
    cells = _convert_minutes_seconds_cells(sheet, flagged_cells)
    return replace(
        sheet,
        cells=cells,
        quarantine_reasons=quarantine_reasons,
        row_warnings=_build_hidden_row_warnings(sheet, formatting),
    )


def apply_row_flags(sheets: list[Sheet], formatting: SheetFormatting | None) -> list[Sheet]:
    """Return the `sheets` of a tool's export with rows quarantined for a flag in any column.

    Only the tool's reader knows which columns are used, so every column counts.
    """
    if formatting is None:
        return sheets
    reasons = {
        row + 1: _STRIKETHROUGH_MESSAGE
        if CellFlag.STRIKETHROUGH in flags
        else _UNCALCULATED_MESSAGE
        for (row, _), flags in formatting.cell_flags.items()
        if flags & (CellFlag.STRIKETHROUGH | CellFlag.UNCALCULATED)
    }
    return [
        replace(
            sheet,
            quarantine_reasons={
                **sheet.quarantine_reasons,
                **{
                    row_number: reasons[row_number]
                    for row_number in sheet.row_numbers
                    if row_number in reasons
                },
            },
            row_warnings={**_build_hidden_row_warnings(sheet, formatting), **sheet.row_warnings},
        )
        for sheet in sheets
    ]


def _build_hidden_row_warnings(sheet: Sheet, formatting: SheetFormatting) -> dict[int, str]:
    row_numbers = sorted(sheet.row_numbers)
    row_warnings: dict[int, str] = {}
    for row_range in formatting.hidden_rows:
        start_index = bisect(row_numbers, row_range.start)
        end_index = bisect(row_numbers, row_range.stop)
        row_warnings |= dict.fromkeys(row_numbers[start_index:end_index], _HIDDEN_ROW_MESSAGE)
    return row_warnings


def _get_quarantine_reason(cell: _FlaggedCell) -> str | None:
    """Return the reason to quarantine the row of `cell`, or None if there is none."""
    if CellFlag.UNCALCULATED in cell.flags:
        return _UNCALCULATED_MESSAGE
    if CellFlag.STRIKETHROUGH in cell.flags and cell.value != "":
        return _STRIKETHROUGH_MESSAGE
    if CellFlag.AUTO_CONVERTED in cell.flags and not isinstance(cell.value, str):
        # A start of 0 is the same in any format, and formulas often give it.
        is_time = (
            cell.field in TIME_FIELDS and isinstance(cell.value, int | float) and cell.value != 0
        )
        if is_time or cell.field in _TEXT_FIELDS:
            return _format_conversion_message(cell.field.replace("_", " "), cell.value)
    return None


def _is_auto_converted(cell: object) -> bool:
    """Return whether a spreadsheet probably converted typed text to the value `cell`.

    An integer is not counted: it may be a code or a player's number, and it preserves the text.
    """
    if isinstance(cell, float):
        return not cell.is_integer() or cell >= _EXACT_INTEGER_LIMIT
    return isinstance(cell, bool | date | time | timedelta)


def _format_conversion_message(field: str, cell: object) -> str:
    return (
        f"The spreadsheet converted the {field} to the value {cell}. "
        "Format the cell as text, and type it again."
    )


def _select_clock_cells(
    flagged_cells: list[_FlaggedCell], clock_flags: CellFlag
) -> list[tuple[_FlaggedCell, timedelta]]:
    """Return the time cells that have any of `clock_flags`, each with its value as a duration."""
    return [
        (cell, convert_to_timedelta(cell.value))
        for cell in flagged_cells
        if cell.flags & clock_flags
        and cell.field in TIME_FIELDS
        and isinstance(cell.value, time | timedelta)
    ]


def _find_minority_clock_rows(flagged_cells: list[_FlaggedCell]) -> list[int]:
    """Return the row indices of whole-minute times whose clock format is not the majority's.

    Ingestion resolves 0:15:00 once for the whole sheet, which is not valid for these cells.
    """
    clock_flags = CellFlag.TWO_PART_CLOCK | CellFlag.THREE_PART_CLOCK
    clock_cells = _select_clock_cells(flagged_cells, clock_flags)
    format_counts = Counter(cell.flags & clock_flags for cell, _ in clock_cells)
    return [
        cell.row_index
        for cell, duration in clock_cells
        if duration
        and not duration % timedelta(minutes=1)
        and 2 * format_counts[cell.flags & clock_flags] <= len(clock_cells)
    ]


def _convert_minutes_seconds_cells(
    sheet: Sheet, flagged_cells: list[_FlaggedCell]
) -> Mapping[str, Sequence[object]]:
    """Return the cells of `sheet`, with times typed like 1:00.0 converted to unambiguous text.

    If most times have that format and are whole minutes, nothing is converted: the format may have
    been applied before they were typed as 0:01.
    """
    clock_cells = _select_clock_cells(flagged_cells, CellFlag.MINUTES_SECONDS)
    is_majority = len(clock_cells) > len(sheet.row_numbers)
    whole_minute_count = sum(not duration % timedelta(minutes=1) for _, duration in clock_cells)
    if is_majority and 2 * whole_minute_count > len(clock_cells):
        return sheet.cells
    cells = {field: list(column) for field, column in sheet.cells.items()}
    for cell, duration in clock_cells:
        cells[cell.field][cell.row_index] = format_minutes_seconds(duration)
    return cells
