"""Describe the last row of a text file that has no final line break, and so may be truncated."""

from collections.abc import Sequence
from dataclasses import replace

from scenefold.core.errors import DataError
from scenefold.formats.sheet import Sheet, UnterminatedRow
from scenefold.formats.spreadsheets.delimited import read_grid

_BLOCK_BYTES = 512
"""Programs copy files in blocks whose size is a multiple of this."""
_TEXT_FIELDS = ("object", "predicate", "subject", "video_id")


def mark_unterminated_row(sheets: list[Sheet], content: bytes, file_size: int) -> list[Sheet]:
    """Return `sheets` with `unterminated_row` set if the UTF-8 `content` ends within a label row.

    `file_size` is the file's size in bytes, before decoding.
    """
    if content.rstrip(b" ").endswith((b"\n", b"\r")) or not sheets:
        return sheets
    try:
        grid = list(read_grid(content, lambda row: 0))
    except DataError:  # A format that does not quote its cells, such as WebVTT.
        return sheets
    widths = [
        len(grid[row_number - 1])
        for sheet in sheets
        for row_number in sheet.row_numbers
        if 0 < row_number < len(grid)
    ]
    evidence = None
    if len(grid[-1]) < min(widths, default=0):
        evidence = "the row has fewer cells than every other row"
    elif file_size % _BLOCK_BYTES == 0:
        evidence = f"the file's size is a multiple of {_BLOCK_BYTES} bytes"

    def mark_sheet(sheet: Sheet) -> Sheet:
        if len(grid) not in sheet.row_numbers:
            return sheet
        is_cell_closed = content.endswith(b'"')
        field = None if is_cell_closed else _find_field(sheet, len(grid), grid[-1])
        return replace(sheet, unterminated_row=UnterminatedRow(len(grid), field, evidence))

    return list(map(mark_sheet, sheets))


def _find_field(sheet: Sheet, row_number: int, cells: Sequence[str]) -> str | None:
    """Return the text field that row `row_number` of `sheet` takes from the last of its `cells`."""
    index = sheet.row_numbers.index(row_number)
    for field in _TEXT_FIELDS:
        if (
            field in sheet.cells
            and str(sheet.cells[field][index] or "").strip() == cells[-1].strip()
        ):
            return field
    return None
