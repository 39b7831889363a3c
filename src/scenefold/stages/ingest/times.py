"""Parse times to milliseconds, resolving ambiguous formats from the other times in the sheet.

Time arrays have shape (2, row_count): start times, then end times.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    encode_column,
    map_distinct,
    mark_group_starts,
    to_bool_array,
)
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.settings.reading import ClockTimes, ReadingSettings
from scenefold.formats.time_parser import DAY_MS, MINUTE_MS, TimeFormat, is_video_end
from scenefold.stages.ingest.time_arrays import (
    NO_DURATION,
    NO_TIME,
    count_in_group,
    mark_rows_with_any,
    parse_literal_times,
)
from scenefold.stages.ingest.units import convert_time_units

MAX_OVERSHOOT_RATIO = 1.5
"""A time above this multiple of the video's duration is a unit error, not an overshoot."""

_MIN_WHOLE_MINUTE_TIMES = 20
_MIN_DURATION_FOR_FRAMES_MS = 2 * MINUTE_MS
"""Frame numbers that fit a shorter video as seconds would cover only its first few seconds."""


class ParsedTimes(NamedTuple):
    """Parsed times and their repair flags. Field names are columns that the row rules test.

    A time is null if it is missing, unparsable or ambiguous.
    """

    start_ms: Column
    end_ms: Column
    time_scaled: BoolArray
    is_time_truncated: BoolArray
    has_day_offset: BoolArray
    start_clipped: BoolArray
    is_sheet_out_of_range: BoolArray
    """Whether the sheet covers several videos and most of its rows end far past their video."""
    ends_with_video: BoolArray
    """Whether the end time is a word such as `end`. `end_ms` is then null until validation, so
    that the row's key in a decision does not depend on the video's duration."""
    may_be_frames: Column
    """Whether the video is long, and the sheet's times are all integers with no stated unit. Null
    if the row does not fit a known video, which makes its length meaningless."""
    time_error: Column
    """The id of the rule that reports why the row's time was not accepted, or null."""


class _ResolvedClockTimes(NamedTuple):
    milliseconds: IntArray
    is_scaled: BoolArray
    is_truncated: BoolArray
    has_day_offset: BoolArray
    is_unit_ambiguous: BoolArray
    is_minute_ambiguous: BoolArray


def parse_times(
    raw_rows: pa.Table,
    sheet_ids: IntArray,
    duration_ms: IntArray,
    offset_ms: IntArray,
    settings: ReadingSettings,
) -> ParsedTimes:
    """Parse the start and end times of `raw_rows`.

    For each row, `sheet_ids` identifies its sheet, `duration_ms` is its video's duration or
    `NO_DURATION`, and `offset_ms` is added to its times.
    """
    is_manual = to_bool_array(pc.not_equal(raw_rows["time_unit"], "seconds"))
    literal_ms, time_format = parse_literal_times(raw_rows, ~is_manual, settings.fps)
    converted = convert_time_units(
        raw_rows, literal_ms, time_format, sheet_ids, duration_ms, settings
    )
    clock_times = _resolve_clock_times(
        raw_rows, converted.milliseconds, time_format, sheet_ids, duration_ms, settings.clock_times
    )
    time_ms = clock_times.milliseconds + offset_ms
    is_in_seconds = is_manual & ~converted.is_converted
    is_missing = np.stack(
        [to_bool_array(raw_rows[f"written_{side}_time"].is_null()) for side in ("start", "end")]
    )
    is_invalid_end = (time_format[1] == NO_TIME) & ~is_missing[1]
    invalid_ends = pc.if_else(is_invalid_end, raw_rows["written_end_time"], None)
    ends_with_video = to_bool_array(map_distinct(invalid_ends, is_video_end, pa.bool_()))
    is_minus_one = literal_ms == -MS_PER_SECOND
    masks_by_rule = {
        "action-absent": is_minus_one & is_minus_one[::-1],
        "span-missing": is_missing & is_missing[::-1] & ~is_manual,
        "time-rate-missing": converted.is_frame_rate_missing,
        "time-unit-open": clock_times.is_unit_ambiguous,
        "time-minute-open": clock_times.is_minute_ambiguous,
        "time-in-minutes": converted.is_in_minutes,
        "time-point-open": converted.may_be_minutes,
        "time-not-minutes": converted.is_invalid_as_minutes,
        "time-integers-ambiguous": converted.is_integer_ambiguous,
        "time-frames-ambiguous": time_format == TimeFormat.FRAMES_OR_MILLISECONDS,
        "times-too-brief": converted.is_too_short,
        "time-thousands-open": is_manual
        & _may_have_thousands_separator(
            sheet_ids, time_format, time_ms, duration_ms, is_in_seconds
        ),
        "time-day-fraction": is_in_seconds & _may_be_day_fraction(sheet_ids, time_format, time_ms),
        "start-before-video": (time_format != NO_TIME) & (time_ms < -MS_PER_SECOND),
    }
    is_unparsed = np.logical_or.reduce([time_format == NO_TIME, *masks_by_rule.values()])
    first_rule_index = np.select(
        list(map(mark_rows_with_any, masks_by_rule.values())),
        range(len(masks_by_rule)),
        len(masks_by_rule),
    )
    is_unitless_integer = converted.has_no_unit & (literal_ms % MS_PER_SECOND == 0)
    return ParsedTimes(
        start_ms=pa.array(time_ms[0].clip(0), mask=is_unparsed[0]),
        end_ms=pa.array(time_ms[1].clip(0), mask=is_unparsed[1]),
        time_scaled=mark_rows_with_any(clock_times.is_scaled),
        is_time_truncated=mark_rows_with_any(clock_times.is_truncated),
        has_day_offset=mark_rows_with_any(clock_times.has_day_offset),
        start_clipped=mark_rows_with_any(~is_unparsed & (time_ms < 0)),
        is_sheet_out_of_range=_is_sheet_out_of_range(
            sheet_ids, time_ms[1], ~is_unparsed[1], duration_ms
        ),
        ends_with_video=ends_with_video,
        may_be_frames=pa.array(
            (count_in_group(sheet_ids, ~is_unparsed & ~is_unitless_integer) == 0)
            & (duration_ms >= _MIN_DURATION_FOR_FRAMES_MS),
            mask=time_ms[1] > MAX_OVERSHOOT_RATIO * duration_ms,
        ),
        time_error=pa.array([*masks_by_rule, None]).take(first_rule_index),
    )


def _resolve_clock_times(
    raw_rows: pa.Table,
    literal_ms: IntArray,
    time_format: IntArray,
    sheet_ids: IntArray,
    duration_ms: IntArray,
    default_format: ClockTimes | None,
) -> _ResolvedClockTimes:
    """Undo a spreadsheet's conversion of a typed m:ss to h:mm:ss (0:10 is stored as 0:10:00).

    `default_format` applies only to sheets whose format cannot be inferred. Also removes a
    spurious day offset, and flags ambiguous times.
    """
    is_manual = to_bool_array(pc.not_equal(raw_rows["time_unit"], "seconds"))
    is_exported_clock = to_bool_array(pc.equal(raw_rows["time_unit"], "sixtieths")) & (
        time_format == TimeFormat.NUMBER
    )
    is_clock = is_exported_clock | (is_manual & (time_format == TimeFormat.CLOCK))
    has_day_offset = _has_day_offset(sheet_ids, is_clock, literal_ms, duration_ms)
    time_ms = np.where(has_day_offset, literal_ms - DAY_MS, literal_ms)
    is_truncated = is_exported_clock & (time_ms % MINUTE_MS == MINUTE_MS - MS_PER_SECOND)
    rounded_ms = np.where(is_truncated, time_ms + MS_PER_SECOND, time_ms)
    is_whole_minute = is_clock & (rounded_ms > 0) & (rounded_ms % MINUTE_MS == 0)
    has_seconds = is_clock & ~is_whole_minute & (time_ms > 0) & (time_ms % MS_PER_SECOND == 0)

    is_mm_ss, is_hh_mm_ss = _infer_clock_format(
        sheet_ids, is_whole_minute, has_seconds, rounded_ms, duration_ms
    )
    if is_truncated.any():
        file_codes = encode_column(raw_rows["file"]).codes
        is_mm_ss |= (duration_ms == NO_DURATION) & _is_truncated_export(
            file_codes, is_truncated, is_whole_minute, has_seconds
        )
    is_undecided = ~(is_mm_ss | is_hh_mm_ss)
    is_scaled = is_whole_minute & (is_mm_ss | (is_undecided & (default_format == "m:ss")))
    is_unit_ambiguous = is_whole_minute & is_undecided & (default_format is None)
    has_decimals = (
        count_in_group(sheet_ids, is_clock & ~is_exported_clock & ~is_whole_minute & (time_ms > 0))
        > 0
    )
    is_minute_ambiguous = (
        is_scaled & is_mm_ss & has_decimals & _fits_unscaled(time_ms, is_scaled, duration_ms)
    )
    is_minute_ambiguous[1] |= (
        is_whole_minute[1] & is_hh_mm_ss & _would_be_clipped(time_ms, duration_ms)
    )
    is_scaled &= ~is_minute_ambiguous
    time_ms = np.where(is_scaled, rounded_ms // 60, time_ms)
    return _ResolvedClockTimes(
        time_ms,
        is_scaled,
        is_truncated & is_scaled,
        has_day_offset,
        is_unit_ambiguous,
        is_minute_ambiguous,
    )


def _is_sheet_out_of_range(
    sheet_ids: IntArray, end_ms: IntArray, is_parsed: BoolArray, duration_ms: IntArray
) -> BoolArray:
    """Return whether each row's sheet covers several videos and mostly ends far past them.

    This is computed here because the rules see only one video's rows and measured duration.
    """
    is_comparable = is_parsed & (duration_ms != NO_DURATION)
    is_out_of_range = is_comparable & (end_ms > MAX_OVERSHOOT_RATIO * duration_ms)
    has_multiple_videos = (
        count_in_group(sheet_ids, mark_group_starts(duration_ms) & ~mark_group_starts(sheet_ids))
        > 0
    )
    is_mostly_out_of_range: BoolArray = has_multiple_videos & (
        2 * count_in_group(sheet_ids, is_out_of_range) > count_in_group(sheet_ids, is_comparable)
    )
    return is_mostly_out_of_range


def _has_day_offset(
    sheet_ids: IntArray, is_clock: BoolArray, time_ms: IntArray, duration_ms: IntArray
) -> BoolArray:
    """Return which clock times have 24 hours added by a spreadsheet.

    24:02:00 may also be a typed 24:02, but not in a video shorter than 12 minutes. If the duration
    is unknown, an offset is assumed only if every clock time in the sheet has one.
    """
    is_on_second_day = is_clock & (time_ms >= DAY_MS) & (time_ms < 2 * DAY_MS)
    is_all_on_second_day = count_in_group(sheet_ids, is_clock & ~is_on_second_day) == 0
    has_offset: BoolArray = is_on_second_day & np.where(
        duration_ms == NO_DURATION, is_all_on_second_day, duration_ms < 12 * MINUTE_MS
    )
    return has_offset


def _infer_clock_format(
    sheet_ids: IntArray,
    is_whole_minute: BoolArray,
    has_seconds: BoolArray,
    time_ms: IntArray,
    duration_ms: IntArray,
) -> tuple[BoolArray, BoolArray]:
    """Return, for each row, whether its sheet uses m:ss and whether it uses h:mm:ss.

    Both are false if the evidence is inconclusive. A typed m:ss is always stored as a whole number
    of minutes (`is_whole_minute`), while a time such as 0:00:10 (`has_seconds`) can only have been
    typed as h:mm:ss. The majority decides, so that one typo does not change the result.
    """
    has_duration = duration_ms != NO_DURATION
    # The ratio prevents an end that only overshoots the video from counting as 60 times too large.
    fits_video = is_whole_minute & has_duration & (time_ms <= MAX_OVERSHOOT_RATIO * duration_ms)
    fits_only_scaled = (
        is_whole_minute
        & has_duration
        & ~fits_video
        & (time_ms // 60 <= duration_ms + MS_PER_SECOND)
    )
    whole_minute_count, with_seconds_count, fitting_count, scaled_count = (
        count_in_group(sheet_ids, mask)
        for mask in (is_whole_minute, has_seconds, fits_video, fits_only_scaled)
    )
    is_mm_ss = (scaled_count > fitting_count) & (scaled_count > with_seconds_count)
    is_hh_mm_ss = (with_seconds_count >= scaled_count) & (
        2 * with_seconds_count >= whole_minute_count
    )
    has_no_fitting_format = has_duration & (fitting_count + scaled_count == 0)
    return is_mm_ss, is_hh_mm_ss | has_no_fitting_format


def _fits_unscaled(time_ms: IntArray, is_scaled: BoolArray, duration_ms: IntArray) -> BoolArray:
    """Return which times, left unscaled, fit the video and keep their row's start before its end.

    A spreadsheet reads 1:00.0 as one minute, and so stores the same value as for a typed 0:01.
    """
    fits_video: BoolArray = time_ms <= duration_ms + MS_PER_SECOND
    min_ms = np.where(is_scaled, time_ms // 60, time_ms)
    max_ms = np.where(fits_video, time_ms, min_ms)
    is_ordered: BoolArray = np.stack([time_ms[0] <= max_ms[1], min_ms[0] <= time_ms[1]])
    return fits_video & is_ordered


def _would_be_clipped(time_ms: IntArray, duration_ms: IntArray) -> BoolArray:
    """Return which end times overshoot the video as h:mm:ss, but follow their start as m:ss."""
    start_ms, end_ms = time_ms
    overshoots = (end_ms > duration_ms + MS_PER_SECOND) & (
        end_ms <= MAX_OVERSHOOT_RATIO * duration_ms
    )
    is_ambiguous: BoolArray = overshoots & (end_ms // 60 >= start_ms)
    return is_ambiguous


def _is_truncated_export(
    file_codes: IntArray,
    is_truncated: BoolArray,
    is_whole_minute: BoolArray,
    has_seconds: BoolArray,
) -> BoolArray:
    """Return whether each row's file has only whole-minute times, and a truncated start time.

    That pattern identifies an export of typed m:ss times, even if the duration is unknown.
    """
    has_only_whole_minutes = (
        count_in_group(file_codes, is_whole_minute) >= _MIN_WHOLE_MINUTE_TIMES
    ) & (count_in_group(file_codes, has_seconds) == 0)
    is_export: BoolArray = has_only_whole_minutes & (
        count_in_group(file_codes, is_truncated[0]) > 0
    )
    return is_export


def _may_have_thousands_separator(
    sheet_ids: IntArray,
    time_format: IntArray,
    time_ms: IntArray,
    duration_ms: IntArray,
    is_in_seconds: BoolArray,
) -> BoolArray:
    """Return which times may have a thousands separator, and would then still fit the video.

    1.250 is ambiguous if the sheet uses decimal commas, and 1,250 otherwise. Milliseconds and
    frames rarely have decimals, so in those units both are ambiguous.
    """
    fits_video = (duration_ms == NO_DURATION) | (time_ms * 1000 <= duration_ms + MS_PER_SECOND)
    has_comma_group = time_format == TimeFormat.COMMA_GROUP
    has_point_group = time_format == TimeFormat.POINT_GROUP
    is_decimal_comma = (time_format == TimeFormat.DECIMAL_COMMA) | (has_comma_group & ~fits_video)
    # Require over a tenth of the digit-grouped times, so that one typo does not decide the format.
    uses_decimal_commas = (
        count_in_group(sheet_ids, is_decimal_comma)
        > count_in_group(sheet_ids, fits_video & (has_comma_group | has_point_group)) // 10
    )
    is_ambiguous: BoolArray = fits_video & np.where(
        is_in_seconds,
        np.where(uses_decimal_commas, has_point_group, has_comma_group),
        has_comma_group | has_point_group,
    )
    return is_ambiguous


def _may_be_day_fraction(
    sheet_ids: IntArray, time_format: IntArray, time_ms: IntArray
) -> BoolArray:
    """Return which times may be fractions of a day instead of seconds.

    No action ends at 0.0069444 s. In a sheet with such an end time, every number between 0 and 1
    is ambiguous.
    """
    has_day_fraction = count_in_group(sheet_ids, time_format[1] == TimeFormat.DAY_FRACTION) > 0
    is_number = (time_format != TimeFormat.UNAMBIGUOUS) & (time_format != TimeFormat.CLOCK)
    is_ambiguous: BoolArray = (
        has_day_fraction & is_number & (time_ms > 0) & (time_ms < MS_PER_SECOND)
    )
    return is_ambiguous
