"""The CSV word list, which exports vocabulary proposals and imports vocabulary decisions."""

import csv
import io
from collections.abc import Iterator

import pyarrow as pa

from scenefold.core.errors import DataError
from scenefold.formats.spreadsheets.named_rows import read_named_rows
from scenefold.formats.spreadsheets.writer import escape_cell_text

COLUMNS = ("role", "word", "relation", "target")
_OUTPUT_COLUMNS = (*COLUMNS, "rows", "why", "likelihood")
_CHOICES = {"role": ("predicate", "object"), "relation": ("same", "kind", "different")}


def serialize_word_list(proposals: pa.Table) -> bytes:
    """Serialise `proposals` as UTF-8 CSV, escaping terms that a spreadsheet would convert."""
    file = io.StringIO()
    writer = csv.DictWriter(file, _OUTPUT_COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in proposals.to_pylist():
        writer.writerow(row | {name: escape_cell_text(row[name]) for name in ("word", "target")})
    return file.getvalue().encode()


def read_word_list(content: bytes, encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the 1-based row number and the validated cells, by column, of each row in `content`."""
    for row_number, row in read_named_rows(content, COLUMNS, encoding):
        yield row_number, _validate_row(row_number, row)


def _validate_row(row_number: int, row: dict[str, str]) -> dict[str, str]:
    """Return `row` with its role and relation in lower case, or raise `DataError` if invalid."""
    for name, choices in _CHOICES.items():
        if row[name].lower() not in choices:
            raise DataError(
                f'row {row_number} has the {name} "{row[name]}". Use one of: {", ".join(choices)}.'
            )
    return row | {name: row[name].lower() for name in _CHOICES}
