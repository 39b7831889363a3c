"""Convert numeric times from their declared unit, and detect sheets that use a different one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, Column, IntArray, to_bool_array
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.time_parser import MINUTE_MS, TimeFormat
from scenefold.stages.ingest.time_arrays import NO_DURATION, count_in_group, mark_rows_with_any

_NUMERIC_FORMATS = (
    *(TimeFormat.NUMBER, TimeFormat.DECIMAL_COMMA, TimeFormat.COMMA_GROUP, TimeFormat.POINT_GROUP),
    TimeFormat.DAY_FRACTION,
)
_MIN_ACTION_MS = 100
_MIN_UNUSUAL_FRACTIONS = 8
_MAX_MINUTES_OVERSHOOT_RATIO = 1.1


class ConvertedTimes(NamedTuple):
    """Times and flags, each of shape (2, row_count): start times, then end times."""

    milliseconds: IntArray
    is_converted: BoolArray
    """Whether the time was in a unit other than seconds."""
    has_no_unit: BoolArray
    """Whether the time is a number for which neither a header nor a setting states a unit."""
    is_frame_rate_missing: BoolArray
    is_in_minutes: BoolArray
    """Whether the time is a number under a header such as `start (min)`."""
    may_be_minutes: BoolArray
    is_invalid_as_minutes: BoolArray
    is_integer_ambiguous: BoolArray
    """Whether only `reading.time_unit` says m.ss, and no time in the sheet has decimals."""
    is_too_short: BoolArray


def convert_time_units(
    raw_rows: pa.Table,
    literal_ms: IntArray,
    time_format: IntArray,
    sheet_ids: IntArray,
    duration_ms: IntArray,
    settings: ReadingSettings,
) -> ConvertedTimes:
    """Convert numeric times from their unit, and flag those whose unit is ambiguous or wrong.

    `literal_ms` has every number read as seconds. A unit in the column header overrides
    `settings.time_unit`.
    """
    is_number = np.isin(time_format, _NUMERIC_FORMATS) & to_bool_array(
        pc.equal(raw_rows["time_unit"], "written")
    )
    unit: Column = pc.coalesce(raw_rows["number_unit"], pa.scalar(settings.time_unit, pa.string()))
    is_milliseconds, is_frames, is_minutes, is_dotted = (
        is_number & to_bool_array(pc.equal(unit, name))
        for name in ("ms", "frames", "minutes", "m.ss")
    )
    dotted_ms, is_valid_as_minutes = _convert_dotted_minutes(literal_ms)
    is_invalid = is_dotted & ~is_valid_as_minutes
    time_ms = np.where(is_dotted, dotted_ms, literal_ms)
    time_ms = np.where(is_milliseconds, (literal_ms + 500) // MS_PER_SECOND, time_ms)
    if settings.fps:
        time_ms = np.where(is_frames, (literal_ms / settings.fps + 0.5).astype(np.int64), time_ms)
    has_configured_unit = (is_milliseconds | is_frames) & to_bool_array(
        raw_rows["number_unit"].is_null()
    )
    has_no_unit = is_number & to_bool_array(unit.is_null())
    is_integer_ambiguous = (
        is_dotted & (literal_ms > 0) & to_bool_array(raw_rows["number_unit"].is_null())
    )
    if is_integer_ambiguous.any():
        has_decimals = is_dotted & _match_raw_times(raw_rows, "[.,．，]")
        is_integer_ambiguous &= count_in_group(sheet_ids, has_decimals) == 0
    return ConvertedTimes(
        milliseconds=time_ms,
        is_converted=is_milliseconds | is_frames | is_dotted,
        has_no_unit=has_no_unit,
        is_frame_rate_missing=(time_format == TimeFormat.TIMECODE)
        | (is_frames & (settings.fps is None)),
        is_in_minutes=is_minutes,
        may_be_minutes=_may_be_minutes(raw_rows, sheet_ids, has_no_unit, literal_ms, duration_ms),
        # One invalid row is a typo. With more, the whole sheet is in another unit.
        is_invalid_as_minutes=is_invalid
        | (is_dotted & (count_in_group(sheet_ids, mark_rows_with_any(is_invalid)) > 1)),
        is_integer_ambiguous=is_integer_ambiguous,
        is_too_short=_is_too_short(
            sheet_ids, has_configured_unit, literal_ms, time_ms, duration_ms
        ),
    )


def _match_raw_times(raw_rows: pa.Table, pattern: str) -> BoolArray:
    """Return which written start and end times of `raw_rows` contain the regex `pattern`."""
    texts = (raw_rows[f"written_{side}_time"] for side in ("start", "end"))
    return np.stack([to_bool_array(pc.match_substring_regex(column, pattern)) for column in texts])


def _convert_dotted_minutes(literal_ms: IntArray) -> tuple[IntArray, BoolArray]:
    """Return the numbers in `literal_ms` read as m.ss, and which of them are valid as such.

    1.3 equals 1.30, because a spreadsheet drops the trailing zero. 1.75 and 1.305 are invalid.
    """
    minutes = literal_ms // MS_PER_SECOND
    fraction = literal_ms - minutes * MS_PER_SECOND
    return minutes * MINUTE_MS + fraction * 100, (fraction % 10 == 0) & (fraction < 600)


def _may_be_minutes(
    raw_rows: pa.Table,
    sheet_ids: IntArray,
    is_number: BoolArray,
    time_ms: IntArray,
    duration_ms: IntArray,
) -> BoolArray:
    """Return which numbers may be minutes and seconds, such as 1.30 for 1:30.

    Read as seconds, such a sheet ends within the first sixtieth of its video.
    """
    minutes_reading_ms, is_valid_as_minutes = _convert_dotted_minutes(time_ms)
    has_duration = duration_ms != NO_DURATION
    is_valid_as_minutes &= ~has_duration | (
        minutes_reading_ms <= _MAX_MINUTES_OVERSHOOT_RATIO * duration_ms
    )
    is_number = is_number & (count_in_group(sheet_ids, is_number & ~is_valid_as_minutes) == 0)
    if not is_number.any():
        return np.zeros(is_number.shape, np.bool_)
    integer_part, fraction = np.divmod(time_ms, MS_PER_SECOND)
    # Halves and quarters are typical of seconds, but are then written as 1.5, not 1.50.
    unusual_fraction_count = count_in_group(
        sheet_ids, is_number & ((fraction % 250 != 0) | _match_raw_times(raw_rows, r"[.,][1-5]0$"))
    )
    has_two_decimals = (
        count_in_group(sheet_ids, is_number & _match_raw_times(raw_rows, r"[.,]\d\d$")) > 0
    )
    has_length = is_number[1] & (time_ms[1] > time_ms[0])
    is_mostly_short = 2 * count_in_group(
        sheet_ids, has_length & (time_ms[1] - time_ms[0] < MS_PER_SECOND)
    ) > count_in_group(sheet_ids, has_length)
    reaches_first_quarter = (
        count_in_group(sheet_ids, is_number & (4 * minutes_reading_ms > duration_ms)) > 0
    )
    reaches_one_minute = count_in_group(sheet_ids, is_number & (integer_part > 0)) > 0
    indicators = [
        unusual_fraction_count >= _MIN_UNUSUAL_FRACTIONS,
        (unusual_fraction_count > 0)
        & reaches_first_quarter
        & (has_two_decimals | (is_mostly_short & reaches_one_minute)),
        # A single short label, such as 0.1 to 0.3, is not enough evidence.
        (unusual_fraction_count > 2) & is_mostly_short & (has_two_decimals | reaches_first_quarter),
    ]
    is_zero_padded = (
        count_in_group(sheet_ids, is_number & _match_raw_times(raw_rows, r"^0\d[.,]\d\d$")) > 0
    )
    is_ambiguous: BoolArray = is_number & (
        is_zero_padded | (has_duration & np.logical_or.reduce(indicators))
    )
    return is_ambiguous


def _is_too_short(
    sheet_ids: IntArray,
    is_number: BoolArray,
    literal_ms: IntArray,
    time_ms: IntArray,
    duration_ms: IntArray,
) -> BoolArray:
    """Return which numbers are probably seconds, although `reading.time_unit` is another unit.

    That is so if the sheet's times fit the video as seconds, and most of its spans are shorter than
    `_MIN_ACTION_MS` in the configured unit.
    """
    if not is_number.any():
        return is_number
    has_length = is_number[1] & (literal_ms[1] > literal_ms[0])
    is_short = has_length & (time_ms[1] - time_ms[0] < _MIN_ACTION_MS)
    fits_as_seconds = (
        count_in_group(sheet_ids, is_number & (literal_ms > duration_ms + MS_PER_SECOND)) == 0
    )
    is_ambiguous: BoolArray = (
        is_number
        & fits_as_seconds
        & (2 * count_in_group(sheet_ids, is_short) > count_in_group(sheet_ids, has_length))
    )
    return is_ambiguous
