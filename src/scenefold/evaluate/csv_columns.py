"""Read the named columns of a small CSV file that a user wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from scenefold.core.errors import DataError
from scenefold.core.text import normalize_text
from scenefold.formats.spreadsheets.delimited import MAX_HEADER_ROWS, read_grid


class CsvRow(NamedTuple):
    number: int
    """The row's number in a spreadsheet."""
    cells: tuple[str, ...]
    """The requested cells, as written."""
    has_extra_cells: bool
    """Whether the row has text beyond the header, as an unquoted delimiter causes."""


def read_csv_columns(path: Path, column_names: Sequence[str]) -> list[CsvRow]:
    """Return the cells of `column_names` in each non-empty row below the header of `path`.

    The delimiter, the encoding and the header row are detected. Raises `DataError` if the file
    cannot be read or lacks a column.
    """
    required_names = set(column_names)
    try:
        grid = read_grid(path.read_bytes(), lambda row: len(required_names & {*_get_names(row)}))
        rows = [(number, row) for number, row in enumerate(grid, 1) if "".join(row).strip()]
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}") from error
    for header_index, (_, row) in enumerate(rows[:MAX_HEADER_ROWS]):
        if required_names <= set(header := _get_names(row)):
            indices = list(map(header.index, column_names))
            width = max(index for index, name in enumerate(header, 1) if name)
            return [
                CsvRow(
                    number,
                    tuple(row[index] if index < len(row) else "" for index in indices),
                    bool("".join(row[width:]).strip()),
                )
                for number, row in rows[header_index + 1 :]
            ]
    raise DataError(f"{path} must be a CSV with the headers {' and '.join(column_names)}.")


def _get_names(row: list[str]) -> list[str]:
    return ["_".join(normalize_text(cell).lower().split()) for cell in row]
