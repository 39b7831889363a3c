"""Normalize a sheet's annotator column, and quarantine the rows that do not name one person."""

import re
from dataclasses import replace

from scenefold.core.text import get_name_key, normalize_text
from scenefold.formats.sheet import Sheet
from scenefold.formats.tool_tables import format_cell

_PLACEHOLDER_KEY = re.compile(
    r"\W+|#\D+|na|none|null|unknown|tb[acd]|ditto|same(asabove)?|both|all|同上|不明|なし|全員|ー+"
)
_NOT_ONE_NAME = re.compile(r"[?&+,;/|、・\r\n]|\s(?i:and|or|und|et)\s|^(nan|NaN)$")
_BLANK_MESSAGE = (
    "The annotator is empty, and the sheet has several annotators. Fill in the annotator."
)
_INVALID_NAME_MESSAGE = (
    "The annotator “{}” is a placeholder or several names. Write one person's name, with no "
    "comma, slash or question mark."
)


def normalize_annotators(sheet: Sheet) -> Sheet:
    """Return `sheet` with one spelling per annotator, and "" in each row that names no one.

    A placeholder or a list of names is quarantined. A blank cell takes the sheet's name if that is
    the column's only value, and is quarantined if the column has any other value.
    """
    cells = list(map(format_cell, sheet.cells["annotator"]))
    texts = {cell: normalize_text(cell) for cell in set(cells)}
    keys = {cell: get_name_key(text) for cell, text in texts.items()}
    reasons = {
        cell: _INVALID_NAME_MESSAGE.format(text[:40])
        for cell, text in texts.items()
        if _PLACEHOLDER_KEY.fullmatch(keys[cell]) or _NOT_ONE_NAME.search(text)
    }
    valid_cells = (cell for cell in texts if keys[cell] and cell not in reasons)
    names_by_key = {keys[cell]: texts[cell] for cell in sorted(valid_cells, key=texts.__getitem__)}
    if reasons or len(names_by_key) > 1:
        reasons |= {cell: _BLANK_MESSAGE for cell, key in keys.items() if not key}
    default_name = next(iter(names_by_key.values()), "")
    names = [
        "" if cell in reasons else names_by_key.get(keys[cell], default_name) for cell in cells
    ]
    rows = zip(sheet.row_numbers, cells, strict=True)
    return replace(
        sheet,
        cells={**sheet.cells, "annotator": names},
        quarantine_reasons={row: reasons[cell] for row, cell in rows if cell in reasons},
    )
