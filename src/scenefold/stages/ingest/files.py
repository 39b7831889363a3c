"""Build the `files` table, which has one row of metadata per submitted file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import encode_column, group_rows, map_distinct, to_bool_array
from scenefold.core.errors import DataError
from scenefold.core.schemas import get_schema
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.text import normalize_text, parse_person_id, parse_subject
from scenefold.formats.sheet import Sheet
from scenefold.stages.ingest.triplets import build_subject_mapper

_MAX_LISTED_ITEMS = 50
_MAX_NAME_LENGTH = 100


class ParsedFile(NamedTuple):
    """A submitted file's sheets or, in `problem`, the reason why it could not be read."""

    name: str
    annotator: str | None
    sha256: str
    sheets: Sequence[Sheet]
    problem: str | None = None


def build_files_table(
    files: Sequence[ParsedFile], raw_rows: pa.Table, settings: ReadingSettings
) -> pa.Table:
    """Return the `files` table for `files`. `raw_rows` has the rows of all their sheets."""
    names_by_file = _find_unmapped_subject_names(raw_rows, settings)
    records = [
        {
            "file": file.name,
            "annotator": file.annotator,
            "sha256": file.sha256,
            "rows": sum(len(sheet.row_numbers) for sheet in file.sheets),
            "problem": file.problem,
            "subject_names": _join_distinct(names_by_file[file.name], "\n")
            if file.name in names_by_file
            else None,
            **_collect_remarks(file.sheets),
        }
        for file in files
    ]
    return pa.Table.from_pylist(records, get_schema("files").arrow)


def check_not_predictions(sheets: Iterable[Sheet]) -> None:
    """Raise `DataError` if a sheet looks like detector output, which must not enter a release."""
    for sheet in sheets:
        scores = sheet.cells.get("score")
        # An annotator's confidence column, under another header, is also read as `score`.
        is_annotator_confidence = sheet.unused_columns and "score" not in map(
            str.lower, sheet.unused_columns
        )
        if scores and not is_annotator_confidence and all(map(_is_number, scores)):
            raise DataError(
                "it has a score for every label, as a detector's predictions do. Score them with "
                "`scenefold score`, or rename the column if annotators filled it in."
            )


def _is_number(cell: object) -> bool:
    try:
        float(str(cell).replace(",", "."))
    except ValueError:
        return False
    return True


def _collect_remarks(sheets: Sequence[Sheet]) -> dict[str, str | None]:
    """Return the `remarks`, `unused_columns` and `absent_columns` values for a file's `sheets`."""
    sheets_with_unused_columns = [sheet for sheet in sheets if sheet.unused_columns]
    if not sheets_with_unused_columns and not any(sheet.file_warnings for sheet in sheets):
        return {}
    absent_columns = (
        field
        for sheet in sheets_with_unused_columns
        for field in ("subject", "object")
        if field not in sheet.cells
    )
    unused_columns = (
        repr(name[:_MAX_NAME_LENGTH])
        for sheet in sheets_with_unused_columns
        for name in sheet.unused_columns
    )
    return {
        "remarks": _join_distinct(
            (remark for sheet in sheets for remark in sheet.file_warnings), " "
        ),
        "unused_columns": _join_distinct(unused_columns, ", "),
        "absent_columns": _join_distinct(absent_columns, " or "),
    }


def _join_distinct(texts: Iterable[str], separator: str) -> str | None:
    """Join the first `_MAX_LISTED_ITEMS` distinct `texts`, or return None if there are none."""
    return separator.join(list(dict.fromkeys(texts))[:_MAX_LISTED_ITEMS]) or None


def _find_unmapped_subject_names(
    raw_rows: pa.Table, settings: ReadingSettings
) -> dict[str, list[str]]:
    """Map each file to its subject names that have no person id in `settings`.

    Only files in which more rows use such names than person ids are included.
    """
    map_subject = build_subject_mapper(settings)

    def get_unmapped_name(cell: str) -> str | None:
        name = parse_subject(cell)
        is_name = name and name.isprintable() and len(name) <= _MAX_NAME_LENGTH
        return name if name and is_name and not parse_person_id(map_subject(name) or "") else None

    subjects = raw_rows["written_subject"]
    names = map_distinct(subjects, get_unmapped_name, pa.string())
    if names.null_count == len(names):
        return {}
    person_ids = map_distinct(
        subjects, lambda cell: parse_person_id(normalize_text(cell)), pa.string()
    )
    file_codes, is_name = encode_column(raw_rows["file"]).codes, to_bool_array(names.is_valid())
    uses_names = np.bincount(file_codes, is_name) > np.bincount(
        file_codes, to_bool_array(person_ids.is_valid())
    )
    rows = pa.table({"file": raw_rows["file"], "name": names}).filter(
        is_name & uses_names[file_codes]
    )
    names_by_file = defaultdict(list)
    for row in rows.take(np.sort(group_rows(rows, ["file", "name"])[0])).to_pylist():
        names_by_file[row["file"]].append(row["name"])
    return names_by_file
