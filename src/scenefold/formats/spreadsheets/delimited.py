"""Split delimited text into rows of cells, detecting the delimiter."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice

from scenefold.core.encoding import decode_text
from scenefold.core.errors import DataError
from scenefold.formats.limits import MAX_TEXT_CELLS, check_row_count

MAX_HEADER_ROWS = 100
"""The number of rows that are searched for a header."""
WORKBOOK_MAGIC_BYTES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""The first bytes of an xlsx or ods file (ZIP), and of an xls file (OLE2)."""

_DELIMITERS = ",\t;|，"
_SAMPLE_CHARACTERS = 1 << 16


def read_grid(
    content: bytes, count_known_headers: Callable[[list[str]], int], encoding: str | None = None
) -> Iterator[list[str]]:
    """Yield every row of `content`, even if empty, so that row numbers match a spreadsheet's.

    The delimiter is the one that maximises `count_known_headers` for some row. Data rows are not
    reliable evidence, as they may contain more decimal commas than delimiters.
    """
    check_row_count(max(content.count(b"\n"), content.count(b"\r")) - 1)
    # A StringIO would take four bytes for every character.
    text = io.TextIOWrapper(
        io.BytesIO(decode_text(content, encoding).encode()), "utf-8", newline=""
    )
    sample = text.read(_SAMPLE_CHARACTERS)
    candidates = [candidate for candidate in _DELIMITERS if candidate in sample] or [","]
    if len(candidates) > 1:
        candidates.sort(
            key=lambda candidate: _score_delimiter(sample, candidate, count_known_headers),
            reverse=True,
        )
    delimiter = candidates[0]
    if content.count(delimiter.encode()) > MAX_TEXT_CELLS:
        raise DataError(f"it has over {MAX_TEXT_CELLS:,} cells. Split it into smaller files.")
    text.seek(0)
    row_count = 0
    try:
        for row in csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield row
            row_count += 1
    except csv.Error as error:
        problem = "a stray quotation mark"
        if "field limit" in str(error):
            problem += f", or a cell of over {csv.field_size_limit():,} characters"
        raise DataError(f"row {row_count + 1} has {problem}. Correct that row.") from error


def _score_delimiter(
    sample: str, delimiter: str, count_known_headers: Callable[[list[str]], int]
) -> tuple[int, int]:
    """Return the maximum header count of any row and, to break ties, the number of rows split."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(reader, MAX_HEADER_ROWS))
    return max(map(count_known_headers, rows)), sum(len(row) > 2 for row in rows)
