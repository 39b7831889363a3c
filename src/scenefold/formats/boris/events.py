"""Parse the table of a BORIS export into events, timed relative to their observation."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, permutations, takewhile
from typing import NamedTuple

from scenefold.core.errors import DataError
from scenefold.core.text import normalize_text
from scenefold.formats.media_names import get_path_stem
from scenefold.formats.regions import RegionTime, check_tool_row_count
from scenefold.formats.sheet import Rows
from scenefold.formats.spreadsheets.delimited import MAX_HEADER_ROWS
from scenefold.formats.tool_tables import format_cell, parse_seconds

Record = Mapping[str, str]
"""A row's cells, keyed by `normalize_column_name`."""

MEDIA_COLUMNS = ("mediafilename", "mediafilepath", "mediafile")
NULL_MEDIA_VALUES = {"", "NA", "LIVE", "Not found"}
FRAME_COLUMNS = ("imageindexstart", "imageindex")
FRAME_RATE_COLUMNS = ("fpsframes", "fps")
INTERVAL_COLUMNS = ("totalduration", "observationduration", "codingduration")
"""The length of the time interval that was exported."""

_RETAINED_COLUMNS = {
    *("observationid", "source", "mediadurations", "totallength", "timeoffsets", *MEDIA_COLUMNS),
    *("subject", "behavior", "object", "behaviortype", "status", "time", "starts", "stops"),
    *FRAME_COLUMNS,
    *INTERVAL_COLUMNS,
    *FRAME_RATE_COLUMNS,
}
_MAX_MODIFIERS = 99
_BORIS_SPECIFIC_COLUMNS = {"observationid", "behaviortype", "behavioralcategory", "mediafilepath"}
_LEGACY_COLUMN_KEYS = {
    "modifiers": "modifier1",
    "totalmedialength": "totallength",
    "mediatotallength": "totallength",
}
_UNPAIRED_MESSAGE = (
    "This {} has no {}. Pair the observation's state events in BORIS, and export it again."
)


class Event(NamedTuple):
    """A point or state event, timed in seconds from the start of its observation."""

    row_number: int
    """The 1-based number of the row on which the event starts."""
    record: Record
    start: RegionTime
    end: RegionTime
    quarantine_reason: str | None = None


def get_media_stem(record: Record) -> str | None:
    """Return the stem of the media file that `record` names, if it names one."""
    for key in MEDIA_COLUMNS:
        if record.get(key, "") not in NULL_MEDIA_VALUES:
            return get_path_stem(record[key])
    return None


def normalize_column_name(name: object) -> str:
    """Return a key for header `name` that ignores case, punctuation and the BORIS version.

    `Modifier #1`, and version 7's `Modifier 1` and `Modifiers`, all give "modifier1".
    """
    key = re.sub(r"[\W_]", "", str(name).casefold())
    return _LEGACY_COLUMN_KEYS.get(key, key)


def is_modifier_column(key: str) -> bool:
    """Return whether the normalised column `key` is a modifier set."""
    return re.fullmatch(r"modifier\d\d?", key) is not None


def find_header_index(rows: Rows) -> int | None:
    """Return the index of the BORIS header in `rows`, or None if there is none.

    A BORIS-specific column is required, so that a custom table with similar headers is not matched.
    """
    for index, row in enumerate(rows[:MAX_HEADER_ROWS]):
        if any(type(cell) is str and "behavior" in cell.lower() for cell in row):
            keys = set(map(normalize_column_name, row))
            has_event_columns = "time" in keys and keys & {"status", "behaviortype"}
            has_time_columns = has_event_columns or keys >= {"starts", "stops"}
            if (
                has_time_columns
                and keys >= {"subject", "behavior"}
                and keys & _BORIS_SPECIFIC_COLUMNS
            ):
                return index
    return None


def read_events(rows: Rows, header_index: int, extra_columns: Collection[str] = ()) -> list[Event]:
    """Parse the rows below `header_index` into events, pairing START and STOP rows.

    Each record keeps `_RETAINED_COLUMNS`, the modifiers and `extra_columns`.
    """
    check_tool_row_count((len(rows) - header_index) // 2)  # A state takes two rows.
    header = [normalize_column_name(name) for name in rows[header_index]]
    # For duplicate names the last column wins: user-defined variables precede BORIS's columns.
    column_indices = {
        key: index
        for index, key in enumerate(header)
        if key in _RETAINED_COLUMNS or key in extra_columns or is_modifier_column(key)
    }
    records = dict(_iter_records(rows, header_index, column_indices))
    if "starts" in header:
        return [
            _parse_aggregated_event(row_number, record) for row_number, record in records.items()
        ]
    return _pair_state_events(
        records,
        ["observationid", "subject", "behavior", *filter(is_modifier_column, column_indices)],
    )


def _parse_aggregated_event(row_number: int, record: Record) -> Event:
    """Parse one row of an aggregated export. A point event's stop equals its start, or is NA."""
    is_point = record.get("behaviortype", "").upper() == "POINT" and record["stops"] in ("", "NA")
    stop = record["starts" if is_point else "stops"]
    return Event(row_number, record, parse_seconds(record["starts"]), parse_seconds(stop))


def _iter_records(
    rows: Rows, header_index: int, column_indices: dict[str, int]
) -> Iterator[tuple[int, Record]]:
    """Yield the row number and record of each non-empty row below the header."""
    preamble = _parse_preamble(rows[:header_index])
    for row_number, row in enumerate(rows[header_index + 1 :], header_index + 2):
        cells = {
            key: format_cell(row[index]) if index < len(row) else ""
            for key, index in column_indices.items()
        }
        # Concatenated exports repeat the header.
        if any(cells.values()) and row != rows[header_index]:
            if "Observation id" in row or ("Subject" in row and "Behavior" in row):
                raise DataError(
                    f"another export begins in row {row_number}. Submit each as a separate file."
                )
            record = preamble | cells
            if "|" in record.get("modifier1", ""):  # Version 7 aggregates all sets in one cell.
                modifier_sets = enumerate(record["modifier1"].split("|", _MAX_MODIFIERS - 1), 1)
                record |= {f"modifier{set_number}": values for set_number, values in modifier_sets}
            yield row_number, record


def _parse_preamble(rows: Rows) -> dict[str, str]:
    """Parse the metadata `rows` above a version 7 tabular export, using current column keys."""
    values_by_key: dict[str, list[str]] = {}
    for row in takewhile(lambda row: "independent variables" not in row, rows):
        # Accept the name and value in either order, as a spreadsheet user may have moved columns.
        for name, value in permutations(islice(filter(None, map(format_cell, row)), 2), 2):
            values_by_key.setdefault(normalize_column_name(name), []).append(value)
    current_keys = {
        "observationid": "observationid",
        "timeoffsets": "timeoffsets",
        "player1": "source",
    }
    return {
        current_keys[key]: ";".join(values)
        for key, values in values_by_key.items()
        if key in current_keys
    }


def _pair_state_events(records: Mapping[int, Record], key_columns: list[str]) -> list[Event]:
    """Convert the `records` of a tabular export to events, quarantining unpaired rows.

    A STOP closes the open START that has the same values in `key_columns`.
    """
    events, open_events = [], dict[tuple[str, ...], Event]()
    timed_records = []
    for row_number, record in records.items():
        if isinstance(time := parse_seconds(record["time"]), float):
            timed_records.append((time, row_number, record))
        else:
            events.append(Event(row_number, record, time, time))
    for time, row_number, record in sorted(timed_records):
        status = normalize_text(record.get("behaviortype") or record.get("status", "")).upper()
        state_key = tuple(normalize_text(record.get(key, "")) for key in key_columns)
        if status == "POINT":
            events.append(Event(row_number, record, time, time))
        elif status == "START":
            if state_key in open_events:
                events.append(open_events[state_key])
            open_events[state_key] = Event(
                row_number, record, time, time, _UNPAIRED_MESSAGE.format("START", "STOP")
            )
        elif status == "STOP" and state_key in open_events:
            events.append(open_events.pop(state_key)._replace(end=time, quarantine_reason=None))
        elif status == "STOP":
            events.append(
                Event(row_number, record, time, time, _UNPAIRED_MESSAGE.format("STOP", "START"))
            )
        else:
            reason = f"Its type “{status[:40]}” is not START, STOP or POINT. Export it again."
            events.append(Event(row_number, record, time, time, reason))
    return sorted([*events, *open_events.values()], key=lambda event: event.row_number)
