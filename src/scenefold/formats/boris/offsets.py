"""Determine the time offset of a BORIS observation, and the events that it makes unreliable."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from scenefold.formats.boris.events import (
    FRAME_COLUMNS,
    FRAME_RATE_COLUMNS,
    INTERVAL_COLUMNS,
    Event,
    Record,
    get_media_stem,
)
from scenefold.formats.regions import format_truncated_list
from scenefold.formats.tool_tables import parse_seconds

_EVENT_SAMPLE_SIZE = 100
_MIN_TIMESTAMP = 10**8
"""Seconds. A larger time is a Unix timestamp, not a position in a video."""
_UNDECLARED_OFFSET_MESSAGE = (
    "The observation's times differ by {:+.1f} s from its frame numbers, suggesting an offset the "
    "export does not state. Export it again with BORIS 9 or later."
)
_CREATION_DATE_MESSAGE = (
    "The observation's times include its media's creation date, which the export does not state. "
    "Put that date, in seconds since 1970, in the column “Time offset (s)”, with one observation "
    "per media file."
)
_INVALID_OFFSET_MESSAGE = "The time offset “{}” is not a number of seconds. Correct it."
_INTERVAL_REMEDY = "Export it again with the time interval “Observed events”."
_CLIPPED_MESSAGE = (
    "BORIS cut this state off at the limit of the time interval “Media file(s) duration”, which "
    f"ignores the observation's time offset. {_INTERVAL_REMEDY}"
)


def resolve_offset(events: list[Event], video_ids: Sequence[str]) -> tuple[float, list[Event]]:
    """Return one observation's offset in seconds, and its `events` with the unreliable quarantined.

    `video_ids` are the first player's videos, or empty if the export does not list them.
    """
    # Every row repeats the offset, so one that lacks it has lost it in an edit.
    record = next((event for event in events if event.record.get("timeoffsets")), events[0]).record
    offset = _parse_number(record, ["timeoffsets"]) or 0.0
    starts = (event.start for event in events if isinstance(event.start, float))
    if next(starts, offset) - offset >= _MIN_TIMESTAMP:
        # BORIS adds each file's creation date, in whole seconds, and exports it nowhere.
        estimate = _estimate_offset(events) if len(video_ids) == 1 else None
        if estimate is None:
            return offset, _quarantine_events(events, _CREATION_DATE_MESSAGE)
        return offset + round(estimate - offset), events
    if isinstance(text := parse_seconds(record.get("timeoffsets", "")), str) and text != "NA":
        return offset, _quarantine_events(events, _INVALID_OFFSET_MESSAGE.format(text[:40]))
    if video_ids and "timeoffsets" not in record:
        estimate = _estimate_offset(
            [event for event in events if get_media_stem(event.record) == video_ids[0]]
        )
        if estimate and abs(estimate) > 1:
            return offset, _quarantine_events(events, _UNDECLARED_OFFSET_MESSAGE.format(estimate))
    return offset, _quarantine_clipped_states(events, offset) if offset else events


def iter_interval_warnings(events: Iterable[Event]) -> Iterator[str]:
    """Yield a warning if the exported time interval of an observation omits part of its videos."""
    records = {event.record.get("observationid"): event.record for event in events}
    if names := [name for name, record in records.items() if _has_shifted_interval(record)]:
        yield (
            f"Events may be missing from {format_truncated_list(names)}: the time interval “Media "
            f"file(s) duration” ignores the time offset. {_INTERVAL_REMEDY}"
        )


def _quarantine_clipped_states(events: list[Event], offset: float) -> list[Event]:
    """Quarantine the states that reach a limit of the interval from 0 to the media's duration.

    An aggregated export clips such a state, and a tabular one omits its START or STOP.
    """
    record = events[0].record
    limit: float | None = _get_media_duration(record) if offset > 0 else 0.0
    times = [time for event in events for time in (event.start, event.end) if type(time) is float]
    if limit != (max if offset > 0 else min)(times, default=None):
        limit = None  # No event reaches the limit, or one beyond it shows that it did not apply.
    is_shifted = _has_shifted_interval(record)
    return [
        event._replace(quarantine_reason=_CLIPPED_MESSAGE)
        if (limit is not None and event.start != event.end and limit in (event.start, event.end))
        or (is_shifted and event.quarantine_reason)
        else event
        for event in events
    ]


def _has_shifted_interval(record: Record) -> bool:
    """Return whether the observation has an offset and was exported for its media's duration."""
    duration = _get_media_duration(record)
    has_offset = bool(_parse_number(record, ["timeoffsets"]))
    return has_offset and bool(duration) and _parse_number(record, INTERVAL_COLUMNS) == duration


def _get_media_duration(record: Record) -> float:
    """Return the total duration of the longest player's files in seconds, or 0 if it is unknown."""
    players = (record.get("mediadurations") or record.get("totallength", "")).split("|")
    durations = (map(parse_seconds, player.split(";")) for player in players)
    totals = (sum(value for value in values if isinstance(value, float)) for values in durations)
    return round(max(totals), 3)


def _estimate_offset(events: list[Event]) -> float | None:
    """Return the median seconds by which the times of `events` exceed their frames' times."""
    offsets = [
        event.start - frame / frame_rate
        for event in events[:_EVENT_SAMPLE_SIZE]
        if isinstance(event.start, float)
        and (frame := _parse_number(event.record, FRAME_COLUMNS))
        and (frame_rate := _parse_number(event.record, FRAME_RATE_COLUMNS))
    ]
    return median(offsets) if offsets else None


def _parse_number(record: Record, keys: Sequence[str]) -> float | None:
    """Parse the first value in the first non-empty column of `keys`, or return None."""
    cell = next(filter(None, map(record.get, keys)), "")
    number = parse_seconds(cell.partition("|")[0].partition(";")[0])
    return number if isinstance(number, float) else None


def _quarantine_events(events: list[Event], reason: str) -> list[Event]:
    return [event._replace(quarantine_reason=reason) for event in events]
