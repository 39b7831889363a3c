"""Read the file of `scenefold judge --file`."""

from pathlib import Path

from scenefold.evaluate.csv_columns import read_csv_columns
from scenefold.evaluate.row_errors import raise_row_errors


def read_sentence_file(path: Path) -> list[tuple[str, str]]:
    """Return the (video id, sentence) pair in each row of the CSV file at `path`.

    Raises `DataError` for a row with extra cells, because its sentence may be cut at a comma.
    """
    rows = read_csv_columns(path, ("video_id", "sentence"))
    errors = [
        f"row {row.number}: it has more cells than the header. Put a sentence that contains the "
        "delimiter in double quotation marks."
        for row in rows
        if row.has_extra_cells
    ]
    raise_row_errors(path, errors, outcome="Nothing was judged.")
    return [(row.cells[0], row.cells[1]) for row in rows]
