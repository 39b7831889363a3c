"""Classify cells and rows by their values, independently of any header."""

from collections.abc import Sequence
from datetime import date, time, timedelta

from scenefold.core.text import normalize_text, parse_person_id
from scenefold.formats.sheet import Rows
from scenefold.formats.time_parser import parse_time, split_range


def is_time_cell(cell: object) -> bool:
    """Return whether `cell` is a number, a date or time value, or text that parses as a time."""
    if isinstance(cell, str):
        return parse_time(cell) is not None
    return isinstance(cell, int | float | date | time | timedelta)


def is_person_cell(cell: object) -> bool:
    """Return whether `cell` is a person id such as d1."""
    return parse_person_id(normalize_text(str(cell))) is not None


def is_label_row(row: Sequence[object]) -> bool:
    """Return whether `row` resembles a label.

    It needs three or more values, including two times or a range, or one time and a person id.
    """
    if row.count("") > len(row) - 3:
        return False
    texts = [cell for cell in row if cell != "" and not is_time_cell(cell)]
    time_count = len(row) - row.count("") - len(texts)
    time_count += 2 * any(split_range(str(cell)) for cell in texts)
    return bool(texts) and time_count >= (1 if any(map(is_person_cell, texts)) else 2)


def get_column(rows: Rows, index: int) -> list[object]:
    """Return column `index` of `rows`, with "" for rows that are too short."""
    try:
        return [row[index] for row in rows]
    except IndexError:
        return [row[index] if index < len(row) else "" for row in rows]
