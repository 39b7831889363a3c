"""Read a translation table, which maps the words of sentences to the terms of labels."""

import os
from importlib.resources import as_file, files
from pathlib import Path
from typing import NamedTuple

from scenefold.core.errors import UsageError
from scenefold.core.text import normalize_text
from scenefold.evaluate.csv_columns import read_csv_columns
from scenefold.evaluate.limits import BUILTIN_TABLE
from scenefold.evaluate.row_errors import raise_row_errors

_MAX_CELL_LENGTH = 200


class Translation(NamedTuple):
    """A sentence's `word` is true of a label with `term`."""

    word: str
    term: str


def read_translations(source: str | os.PathLike[str]) -> list[Translation]:
    """Read the CSV file at `source`, or the built-in table if `source` is `BUILTIN_TABLE`."""
    if source == BUILTIN_TABLE:
        with as_file(files(__package__) / f"{BUILTIN_TABLE}.csv") as path:
            return read_translations(path)
    if not Path(source).exists():
        raise UsageError(
            f"The translation table {source} does not exist. "
            f"Pass a CSV file with the columns word and term, or {BUILTIN_TABLE}."
        )
    translations, errors = [], []
    for row in read_csv_columns(Path(source), Translation._fields):
        translations.append(Translation(*map(normalize_text, row.cells)))
        is_valid = all(0 < len(cell) <= _MAX_CELL_LENGTH for cell in translations[-1])
        if row.has_extra_cells or not is_valid:
            errors.append(
                f"row {row.number}: expected one word and one term, of up to {_MAX_CELL_LENGTH} "
                "characters each. Give each further term its own row."
            )
    raise_row_errors(Path(source), errors, outcome="Nothing was judged.")
    return translations
