"""Split ranges that are written in one cell, and quarantine the ambiguous ones."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import get_group_ids, map_distinct, set_columns, to_bool_array
from scenefold.formats.time_parser import has_mixed_notation, parse_time, split_range
from scenefold.stages.ingest.time_arrays import count_in_group

_NON_TIME_CHARACTER = r"[^0-9.,:]"
_RANGE_TYPE = pa.struct({"start": pa.string(), "end": pa.string(), "reason": pa.string()})
_MIXED_NOTATION_MESSAGE = (
    "The times of the range “{}” are in different notations, so the unit of the bare number is "
    "ambiguous. Write both alike, as in 1:00-1:30."
)
_SINGLE_TIME_MESSAGE = (
    "“{0}” is a single time in a column of ranges. Add its end, or write an instant as {0}-{0}."
)


def split_time_ranges(raw_rows: pa.Table) -> pa.Table:
    """Return `raw_rows` with each range, such as 0:05-0:12, split into a start and an end time.

    A start time is split if the end time is empty, or is the same text because the sheet has one
    column for both. A range in mixed notation, or a single time in a column of ranges, gets a
    `quarantine_reason`.
    """
    starts, ends = raw_rows["written_start_time"], raw_rows["written_end_time"]
    is_same_text = pc.equal(starts, ends)
    texts = pc.if_else(is_same_text.fill_null(True), starts, None)
    may_be_range = to_bool_array(pc.match_substring_regex(texts, _NON_TIME_CHARACTER))
    if not may_be_range.any():
        return raw_rows
    ranges = map_distinct(pc.if_else(may_be_range, texts, None), _parse_range, _RANGE_TYPE)
    range_starts, range_ends, range_reasons = ranges.flatten()
    sheet_ids = get_group_ids(to_bool_array(raw_rows["is_sheet_start"]))
    is_range = to_bool_array(ranges.is_valid()) & to_bool_array(is_same_text)
    single_times = pc.if_else(~is_range & (count_in_group(sheet_ids, is_range) > 0), starts, None)
    single_time_reasons = map_distinct(
        pc.if_else(is_same_text, single_times, None), _format_single_time_reason, pa.string()
    )
    return set_columns(
        raw_rows,
        written_start_time=pc.coalesce(range_starts, starts),
        written_end_time=pc.coalesce(range_ends, ends),
        quarantine_reason=pc.coalesce(
            raw_rows["quarantine_reason"], range_reasons, single_time_reasons
        ),
    )


def _parse_range(text: str) -> tuple[str | None, str | None, str | None] | None:
    """Return the start, end and quarantine reason of the range `text`, or None if it is not one."""
    if not (times := split_range(text)):
        return None
    if has_mixed_notation(*times):
        return None, None, _MIXED_NOTATION_MESSAGE.format(text)
    return *times, None


def _format_single_time_reason(text: str) -> str | None:
    return _SINGLE_TIME_MESSAGE.format(text.strip()) if parse_time(text) else None
