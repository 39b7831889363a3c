"""Compare the time conversions and interval operations with plain Python references."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenefold.core import intervals

MILLISECONDS = st.lists(st.none() | st.integers(0, 10**12))
INTERVALS = st.tuples(st.integers(0, 8), st.integers(0, 8)).map(sorted)


def to_columns(rows, column_count):
    return np.array(rows, np.int64).reshape(-1, column_count).T


def are_overlapping(left, right):
    """Return whether two intervals share a time. A span excludes its end; an instant is a point."""

    def contains_time(interval, time):
        return interval[0] <= time < interval[1] or interval[0] == time == interval[1]

    return any(contains_time(left, time) and contains_time(right, time) for time in left + right)


@given(st.lists(MILLISECONDS, max_size=3))
def test_milliseconds_round_trip_through_seconds(chunks):
    column = pa.chunked_array(chunks, pa.int64())
    seconds = intervals.to_seconds(column)
    assert seconds.to_pylist() == [value and value / 1000 for value in column.to_pylist()]
    assert intervals.to_milliseconds(seconds) == column


def test_to_seconds_accepts_numpy_array():
    assert intervals.to_seconds(np.array([0, 1500])).to_pylist() == [0, 1.5]


@pytest.mark.parametrize(
    ("seconds", "expected"), [(0.0004, 0), (0.0625, 63), (0.1875, 188), (-0.0625, -62)]
)
def test_to_milliseconds_rounds_half_up(seconds, expected):
    assert intervals.to_milliseconds(pa.array([seconds])).to_pylist() == [expected]


def test_table_conversion_renames_only_time_columns():
    internal = pa.table({"end_ms": [2500], "rows": [7], "start_ms": [1], "duration_ms": [9000]})
    published = pa.table({"end_time": [2.5], "rows": [7], "start_time": [0.001], "duration": [9.0]})
    assert intervals.convert_to_seconds(internal) == published
    assert intervals.convert_to_milliseconds(published) == internal


@given(st.lists(INTERVALS, max_size=8))
def test_ticks_overlap_exactly_if_intervals_share_a_time(rows):
    starts, ends = intervals.to_half_open_ticks(*to_columns(rows, 2))
    overlap_matrix = (starts[:, None] < ends) & (starts < ends[:, None])
    expected = [[are_overlapping(left, right) for right in rows] for left in rows]
    assert overlap_matrix.tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 2))))
def test_pad_instants_leaves_spans_unchanged(starts_and_lengths):
    rows = [(start, start + length) for start, length in starts_and_lengths]
    expected = [
        (max(start - 500, 0), end + 500) if start == end else (start, end) for start, end in rows
    ]
    assert list(zip(*intervals.pad_instants(*to_columns(rows, 2)), strict=True)) == expected


@pytest.mark.parametrize("merge_adjacent", [False, True])
@given(st.lists(st.tuples(st.sampled_from([0, 1, 2**62]), INTERVALS), max_size=10))
def test_chain_starts_where_no_earlier_interval_of_group_overlaps(merge_adjacent, keyed_intervals):
    rows = sorted(((key, *interval) for key, interval in keyed_intervals), key=lambda row: row[:2])
    expected = [
        not any(
            earlier_key == key
            and (earlier_end > start or (merge_adjacent and earlier_end == start))
            for earlier_key, _, earlier_end in rows[:index]
        )
        for index, (key, start, _) in enumerate(rows)
    ]
    mask = intervals.mark_chain_starts(*to_columns(rows, 3), merge_adjacent=merge_adjacent)
    assert mask.tolist() == expected
