"""Read HumanActions JSON, which maps `<video id>.xlsx` to rows whose `action` is the predicate."""

import re
from typing import Any

from scenefold.core.errors import DataError
from scenefold.formats.sheet import FIELDS, Sheet, TimeUnit

_JSON_KEY_BY_FIELD = {field: field for field in FIELDS} | {"predicate": "action"}
_EXTENSION = re.compile(r"\.(xlsx?|ods|csv)$", re.IGNORECASE)


def is_human_actions(document: Any) -> bool:
    """Return whether `document` has the HumanActions layout: an object whose values are lists."""
    return isinstance(document, dict) and all(isinstance(rows, list) for rows in document.values())


def read_human_actions(document: dict[str, list[Any]]) -> list[Sheet]:
    """Convert the HumanActions JSON `document` (the paper's dataset) to one sheet per video.

    Rows are numbered consecutively across the sheets.
    """
    records = [record for rows in document.values() for record in rows]
    for row_number, record in enumerate(records, 1):
        if not isinstance(record, dict) or not set(_JSON_KEY_BY_FIELD.values()) & set(record):
            raise DataError(
                f"row {row_number} is not an object with the keys "
                f"{', '.join(_JSON_KEY_BY_FIELD.values())}."
            )
        if any(isinstance(record.get(key), list | dict) for key in _JSON_KEY_BY_FIELD.values()):
            raise DataError(
                f"row {row_number} has a nested value. Use a number or string for each key."
            )
    for key in _JSON_KEY_BY_FIELD.values():
        if records and not any(key in record for record in records):
            raise DataError(f"no row has the key {key!r}. Check its spelling.")
    time_unit = _detect_time_unit(records)
    sheets, row_count = [], 0
    for file_name, rows in document.items():
        cells = {field: [row.get(key) for row in rows] for field, key in _JSON_KEY_BY_FIELD.items()}
        row_numbers = range(row_count + 1, row_count + len(rows) + 1)
        sheets.append(Sheet(_EXTENSION.sub("", file_name), row_numbers, cells, time_unit))
        row_count += len(rows)
    return sheets


def _detect_time_unit(records: list[dict[str, Any]]) -> TimeUnit:
    """Return "sixtieths" if most times in `records` are whole minutes, or one second less.

    That holds for the published file, but not for a corrected copy. The result only flags the
    ambiguity: ingestion resolves it from each video's duration, as for any sheet.
    """
    times = [record.get(field) for record in records for field in ("start_time", "end_time")]
    nonzero_times = [time for time in times if isinstance(time, int | float) and time]
    whole_minute_count = sum(time % 60 in (0, 59) for time in nonzero_times)
    return "sixtieths" if 2 * whole_minute_count > len(nonzero_times) else "written"
