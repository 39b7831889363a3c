"""Time units and interval operations.

Times are integer milliseconds internally and float seconds in published tables. Overlap is
computed in half-millisecond ticks: a span is [2s, 2e) and an instant is [2t, 2t + 1), so that one
half-open overlap test handles both.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, Column, IntArray, get_group_ids, mark_group_starts

MS_PER_SECOND = 1000
INSTANT_TOLERANCE_MS = MS_PER_SECOND
"""Two instants that are less than this apart may be one event, in merging and in agreement."""

_PUBLISHED_TIME_COLUMNS = {
    "start_ms": "start_time",
    "end_ms": "end_time",
    "duration_ms": "duration",
}


def to_seconds(milliseconds: Column | IntArray) -> Column:
    """Convert `milliseconds` to float seconds."""
    return pc.divide(pc.cast(milliseconds, pa.float64(), safe=False), float(MS_PER_SECOND))


def to_milliseconds(seconds: Column) -> Column:
    """Convert `seconds` to integer milliseconds, rounding half up."""
    scaled = pc.multiply(seconds, float(MS_PER_SECOND))
    return pc.round(scaled, round_mode="half_up").cast(pa.int64())


def convert_to_seconds(table: pa.Table) -> pa.Table:
    """Convert the time columns of `table` to seconds, under their published names."""
    return _convert_time_columns(table, _PUBLISHED_TIME_COLUMNS, to_seconds)


def convert_to_milliseconds(table: pa.Table) -> pa.Table:
    """Convert the time columns of a published `table` to milliseconds, under their `_ms` names."""
    return _convert_time_columns(
        table,
        {published: internal for internal, published in _PUBLISHED_TIME_COLUMNS.items()},
        to_milliseconds,
    )


def _convert_time_columns(
    table: pa.Table, new_names: dict[str, str], convert_unit: Callable[[Column], Column]
) -> pa.Table:
    for index, name in enumerate(table.column_names):
        if name in new_names:
            table = table.set_column(index, new_names[name], convert_unit(table[index]))
    return table


def to_half_open_ticks(start_ms: IntArray, end_ms: IntArray) -> tuple[IntArray, IntArray]:
    """Return the start and end ticks of each interval. An instant is one tick long."""
    return 2 * start_ms, 2 * end_ms + (start_ms == end_ms)


def pad_instants(start_ms: IntArray, end_ms: IntArray) -> tuple[IntArray, IntArray]:
    """Pad each instant to `INSTANT_TOLERANCE_MS`, centred and clamped at 0. Spans are unchanged."""
    padding_ms = (start_ms == end_ms) * (INSTANT_TOLERANCE_MS // 2)
    return np.maximum(start_ms - padding_ms, 0), end_ms + padding_ms


def mark_chain_starts(
    group_keys: IntArray, starts: IntArray, ends: IntArray, *, merge_adjacent: bool = False
) -> BoolArray:
    """Return a mask that is true at the first interval of each chain of overlapping intervals.

    Rows must be sorted by `group_keys`, then by `starts`. With `merge_adjacent`, an interval that
    starts exactly where a chain ends also belongs to that chain.
    """
    is_chain_start = mark_group_starts(group_keys)
    # Offsetting each group past the previous one lets one running maximum cover all groups.
    group_offset = get_group_ids(is_chain_start) * (ends.max(initial=0) + 2)
    running_max_end = np.maximum.accumulate(ends + group_offset)
    is_chain_start[1:] = (starts + group_offset)[1:] >= running_max_end[:-1] + merge_adjacent
    return is_chain_start
