"""Parse and aggregate time arrays of shape (2, row_count): start times, then end times."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    to_bool_array,
    to_int_array,
)
from scenefold.formats.time_parser import ParsedTime, TimeFormat, parse_time

NO_DURATION = -1
NO_TIME = -1
"""The sentinel that replaces the `TimeFormat` of a missing or unparsable time."""

# The fast path excludes possible thousands separators (1.250) and day fractions (0.0069).
_UNAMBIGUOUS_NUMBER = r"^(?P<whole>\d{1,8})(?:\.(?P<fraction>\d{1,2}|\d{4,20}))?$"
_SMALL_FRACTION = r"^0\.0"


def parse_literal_times(
    raw_rows: pa.Table, allows_negative: BoolArray, fps: float | None
) -> tuple[IntArray, IntArray]:
    """Return the times of `raw_rows` in milliseconds, with no unit inference, and their formats.

    Numbers are read as seconds. The format is a `TimeFormat`, or `NO_TIME` for a time that is
    missing, unparsable, or negative in a row where `allows_negative` is false.
    """
    starts, ends = raw_rows["written_start_time"], raw_rows["written_end_time"]
    texts = pa.chunked_array([*starts.chunks, *ends.chunks], pa.string())
    encoded = texts.combine_chunks().dictionary_encode(null_encoding="encode")
    literal_ms, time_format = _parse_time_texts(encoded.dictionary.fill_null(""), fps)
    indices = to_int_array(encoded.indices).reshape(2, -1)
    literal_ms, time_format = literal_ms[indices], time_format[indices]
    return literal_ms, np.where((literal_ms < 0) & ~allows_negative, NO_TIME, time_format)


def count_in_group(group_ids: IntArray, mask: BoolArray) -> IntArray:
    """Return, for each row, the number of true elements of `mask` in the row's group.

    `mask` has shape (row_count,) or (2, row_count).
    """
    return np.bincount(group_ids[mask.nonzero()[-1]], minlength=group_ids.max(initial=0) + 1)[
        group_ids
    ]


def mark_rows_with_any(mask: BoolArray) -> BoolArray:
    """Return, for each row, whether `mask` is true for its start or its end."""
    row_mask: BoolArray = mask[0] | mask[1]
    return row_mask


def _parse_time_texts(texts: pa.Array, fps: float | None) -> tuple[IntArray, IntArray]:
    """Apply `parse_time` to `texts`, vectorized for simple numbers, which may all be distinct."""
    parts = pc.extract_regex(texts, _UNAMBIGUOUS_NUMBER)
    is_simple_number = to_bool_array(parts.is_valid()) & ~to_bool_array(
        pc.match_substring_regex(texts, _SMALL_FRACTION)
    )
    integer_part, fraction = parts.filter(is_simple_number).flatten()
    ten_thousandths = pc.utf8_slice_codeunits(pc.utf8_rpad(fraction, 4, "0"), 0, 4)
    times = np.full((len(texts), 2), TimeFormat.NUMBER, np.int64)
    times[is_simple_number, 0] = (
        1000 * to_int_array(integer_part.cast("int64"))
        + (to_int_array(ten_thousandths.cast("int64")) + 5) // 10
    )
    other_times = map(
        partial(_parse_signed_time, fps=fps), texts.filter(~is_simple_number).to_pylist()
    )
    times[~is_simple_number] = np.array(
        [time or (0, NO_TIME) for time in other_times], np.int64
    ).reshape(-1, 2)
    return times[:, 0], times[:, 1]


def _parse_signed_time(text: str, fps: float | None) -> ParsedTime | None:
    time = parse_time(text.removeprefix("-"), fps)
    if time and text.startswith("-"):
        return time._replace(milliseconds=-time.milliseconds)
    return time
