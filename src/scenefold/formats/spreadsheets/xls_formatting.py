"""Read the cell flags and hidden rows of an xls file."""

import io
from typing import Any

from scenefold.formats.spreadsheets.cell_flags import (
    CellFlag,
    SheetFormatting,
    classify_number_format,
    keep_significant_flags,
)

_TEXT_CELL_TYPE = 1
_RECALC_ID_RECORD = bytes.fromhex("c1010800c1010000")
"""The start of the record that identifies the program that last calculated the formulas."""


def read_xls_formatting(content: bytes) -> dict[str, SheetFormatting]:
    """Return the formatting of each sheet in `content`, by name. Raise `ValueError` if corrupt."""
    import xlrd  # A lazy import, because few campaigns have such a file.

    options = {"formatting_info": True, "ragged_rows": True}
    try:
        return _extract_formatting(
            xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), **options),
            is_calculated=_RECALC_ID_RECORD in content,
        )
    except Exception as error:  # xlrd reports corruption with assertions and custom classes.
        raise ValueError(str(error)) from error


def _extract_formatting(book: Any, is_calculated: bool) -> dict[str, SheetFormatting]:
    font_flags = [
        CellFlag.STRIKETHROUGH if font.struck_out else CellFlag.NONE for font in book.font_list
    ]
    style_flags = keep_significant_flags(
        [
            CellFlag.NONE
            if style.is_style  # A named style, such as Percent, which no cell uses directly.
            else font_flags[style.font_index]
            | classify_number_format(book.format_map[style.format_key].format_str or "")
            for style in book.xf_list
        ]
    )
    formatting_by_sheet = {}
    for sheet in book.sheets():
        cell_flags = {
            (row, column): flags
            for row in range(sheet.nrows)
            for column in range(sheet.row_len(row))
            if (flags := style_flags[sheet.cell_xf_index(row, column)])
        }
        for cell, runs in sheet.rich_text_runlist_map.items():
            if any(font_flags[font] for _, font in runs):
                cell_flags[cell] = CellFlag.STRIKETHROUGH
        if not is_calculated:
            # xlrd reports a formula without a result as empty text, unlike a blank cell.
            cell_flags |= {
                (row, column): CellFlag.UNCALCULATED
                for row in range(sheet.nrows)
                for column, cell in enumerate(sheet.row(row))
                if (cell.ctype, cell.value) == (_TEXT_CELL_TYPE, "")
            }
        hidden_rows = [
            range(row, row + 1) for row, row_info in sheet.rowinfo_map.items() if row_info.hidden
        ]
        formatting_by_sheet[sheet.name] = SheetFormatting(cell_flags, hidden_rows)
    return formatting_by_sheet
