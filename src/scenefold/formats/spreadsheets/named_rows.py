"""Read a CSV file that has a fixed set of required columns."""

from collections.abc import Iterator, Sequence

from scenefold.core.errors import DataError
from scenefold.core.text import normalize_text
from scenefold.formats.spreadsheets.delimited import (
    MAX_HEADER_ROWS,
    WORKBOOK_MAGIC_BYTES,
    read_grid,
)

_MAX_CELL_LENGTH = 10_000


def read_named_rows(
    content: bytes, columns: Sequence[str], encoding: str | None, optional_column: str | None = None
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the 1-based row number and the normalised cells, by column, of each non-empty row.

    Raises `DataError` if the header lacks one of `columns`, or if a cell is corrupt or, except in
    `optional_column`, empty.
    """

    def count_known_headers(cells: list[str]) -> int:
        return len({normalize_text(cell).lower() for cell in cells}.intersection(columns))

    if content.startswith(WORKBOOK_MAGIC_BYTES):
        raise DataError("it is a workbook. Save it as CSV.")
    rows = enumerate(read_grid(content, count_known_headers, encoding), 1)
    header: list[str] = []
    for row_number, cells in rows:
        if count_known_headers(cells) == len(columns) or row_number > MAX_HEADER_ROWS:
            header = [normalize_text(cell).lower() for cell in cells]
            break
    if not set(columns) <= set(header):
        raise DataError(f"no row has the headers {', '.join(columns)}. Add them as row 1.")
    if duplicate_columns := [name for name in columns if header.count(name) > 1]:
        raise DataError(f"two columns are named {duplicate_columns[0]}. Remove one.")
    for row_number, cells in rows:
        row = dict.fromkeys(columns, "") | dict(
            zip(header, map(normalize_text, cells), strict=False)
        )
        if any(row[name] for name in columns) and count_known_headers(cells) < len(columns):
            for name in columns:
                if row[name] or name != optional_column:
                    _check_cell(row_number, name, row[name])
            yield row_number, row


def _check_cell(row_number: int, column: str, cell: str) -> None:
    if not cell:
        raise DataError(f"row {row_number} has no {column}. Fill it in, or delete the row.")
    if len(cell) > _MAX_CELL_LENGTH:
        raise DataError(f"row {row_number} has a {column} of over {_MAX_CELL_LENGTH:,} characters.")
    if "\ufffd" in cell:
        raise DataError(
            f"row {row_number} has undecodable characters in its {column}. "
            "Save the file as CSV UTF-8."
        )
