"""Parse and format single time values, in the formats that annotators and spreadsheets use."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from enum import IntEnum
from typing import NamedTuple

from scenefold.core.text import normalize_text

MINUTE_MS = 60_000
DAY_MS = 24 * 60 * MINUTE_MS


class TimeFormat(IntEnum):
    """The syntax of a time, which determines its alternative interpretations."""

    UNAMBIGUOUS = 0
    """0:10, 10s and 1分5秒 have one interpretation."""
    NUMBER = 1
    CLOCK = 2
    """0:10:00 may be a spreadsheet's conversion of a typed 0:10."""
    DECIMAL_COMMA = 3
    COMMA_GROUP = 4
    """1,250 may mean 1250."""
    POINT_GROUP = 5
    """1.250 may mean 1250 in locales with a decimal comma."""
    DAY_FRACTION = 6
    """0.0069444 may be a clock cell that lost its format."""
    TIMECODE = 7
    """00:00:02:05 cannot be converted without a frame rate."""
    FRAMES_OR_MILLISECONDS = 8
    """00:00:02:105 may end in a frame number if the frame rate is over 100."""


class ParsedTime(NamedTuple):
    """The literal value of a time, and the format in which it was written."""

    milliseconds: int
    time_format: TimeFormat


_MAX_TEXT_LENGTH = 64
_MAX_SECONDS = 10**9
_AMOUNT = r"\d+(?:[.,]\d+)?"
_NUMBER = re.compile(r"\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?", re.ASCII)
_SINGLE_DIGIT_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(
    r"[1-9]\d{0,2}(?:([.,])\d{3}(?!\1)[.,]\d+|([ '])\d{3}(?:[.,]\d+)?)", re.ASCII
)
_DAY_FRACTION = re.compile(r"0?[.,]0\d{2,}[1-9]\d*|[\d.,]{4,}e-0?[2-5]")
_MINUTES = re.compile(r"(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_UNITS = re.compile(
    rf"""(?:pt)?
    (?:({_AMOUNT})\ ?(?:h|hrs?|hours?|時間)\ ?)?
    (?:({_AMOUNT})\ ?(?:m|mins?|minutes?|分)\ ?)?
    (?:({_AMOUNT})\ ?(?:s|secs?|seconds?|秒)\.?)?""",
    re.ASCII | re.VERBOSE,
)
_MILLISECONDS = re.compile(r"(\d+(?:\.\d+)?) ?(?:ms|msec|ミリ秒)", re.ASCII)
_PRIMES = re.compile(r"(\d+)['′’] ?([0-5]\d(?:[.,]\d+)?)(?:\"|”|['′’]{2})?", re.ASCII)
_MILLISECOND_CLOCK = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d):(\d{3})", re.ASCII)
_TIMECODE = re.compile(r"(\d\d?)[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d\d\d?)", re.ASCII)
# The dates are spreadsheet epochs. A value with any other date is not a time in a video.
_CLOCK = re.compile(
    r"""(?:(?P<day_0>1899[-/]12[-/]3[01]|1900[-/]0?1[-/]0?0|1904[-/]0?1[-/]0?1|12/3[01]/1899)[\ t]
          |(?P<day_1>1900[-/]0?1[-/]0?1|1904[-/]0?1[-/]0?2|0?1[/.]0?1[/.]1900)[\ t])?
    (?P<hours>\d+):(?P<minutes>[0-5]?\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?
    (?:\ ?(?P<meridiem>[ap])\.?m\.?)?""",
    re.ASCII | re.VERBOSE,
)
_VIDEO_END = re.compile(
    r"(?:(?:to|till|until) )?(?:the |video )?end(?: of (?:the )?(?:video|clip))?"
    r"|ende|fin|(?:最後|終わり)(?:まで)?"
)
_RANGE = re.compile(
    r"[(\[]?(?:from )?(.+?) ?(?:-{1,2}>?|[‐-―−ー~〜∼→]|to|から) ?(.+?)(?:まで)?[)\]]?"
)
_AMOUNT_WITH_UNIT = re.compile(rf"{_AMOUNT}( ?[^\W\d]+\.?)")
_MAX_TWO_DIGIT_FPS = 100


def parse_time(raw_text: str, fps: float | None = None) -> ParsedTime | None:
    """Parse `raw_text` literally, or return None if it is not a time. Only timecodes need `fps`."""
    text = _normalize_time_text(raw_text)
    for pattern, convert_match in _TIME_SYNTAXES:
        if match := pattern.fullmatch(text):
            return convert_match(match, fps)
    return None


def is_video_end(raw_text: str) -> bool:
    """Return whether `raw_text` is a word for the end of the video, such as `end`."""
    return _VIDEO_END.fullmatch(_normalize_time_text(raw_text)) is not None


def split_range(raw_text: str) -> tuple[str, str] | None:
    """Return the start and end of a range such as `0:05-0:12`, or None if `raw_text` is not one."""
    if not (match := _RANGE.fullmatch(_normalize_time_text(raw_text))):
        return None
    start, end = match.groups()
    if _NUMBER.fullmatch(start) and (unit := _AMOUNT_WITH_UNIT.fullmatch(end)):
        start += unit[1]  # In 5-12 min, the unit applies to both times.
    return (start, end) if parse_time(start) and (parse_time(end) or is_video_end(end)) else None


def has_mixed_notation(start: str, end: str) -> bool:
    """Return whether only one time of a range is a bare number: 1-1:30 starts at 1 s or 1:00.

    0 and a word for the end of the video mean the same in every notation.
    """
    times = [text for text in (start, end) if text.strip("0.,") and not is_video_end(text)]
    return len({bool(_NUMBER.fullmatch(text)) for text in times}) > 1


def convert_to_timedelta(cell: time | timedelta) -> timedelta:
    """Convert a workbook's clock `cell` to the time elapsed since 0:00."""
    return cell if isinstance(cell, timedelta) else datetime.combine(date.min, cell) - datetime.min


def format_clock_time(duration: timedelta) -> str:
    """Format `duration` as h:mm:ss with optional decimals, such as 0:01:02.5."""
    minutes, _, seconds = format_minutes_seconds(abs(duration)).partition(":")
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{int(minutes) // 60}:{int(minutes) % 60:02}:{seconds}"


def format_minutes_seconds(duration: timedelta) -> str:
    """Format `duration` as m:ss with optional decimals, such as 1:02.5."""
    minutes, milliseconds = divmod(round(duration / timedelta(milliseconds=1)), MINUTE_MS)
    return f"{minutes}:{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".")


def _normalize_time_text(raw_text: str) -> str:
    """Return `raw_text` normalized and in lower case, or "" if it is too long to be a time."""
    return normalize_text(raw_text).lower() if len(raw_text) <= _MAX_TEXT_LENGTH else ""


def _parse_number(text: str) -> ParsedTime | None:
    return _build_time(_classify_number(text), seconds=text)


def _parse_units(match: re.Match[str]) -> ParsedTime | None:
    """Convert a `_UNITS` match to a time, or return None if it has no component."""
    if not any(match.groups()):
        return None
    if _classify_number(match[3] or "") == TimeFormat.COMMA_GROUP:
        return _build_time(TimeFormat.COMMA_GROUP, *match.groups())
    # PT24H02M00S is how an ods file stores a clock cell.
    is_clock = match[0].startswith("pt")
    return _build_time(TimeFormat.CLOCK if is_clock else TimeFormat.UNAMBIGUOUS, *match.groups())


def _parse_millisecond_clock(match: re.Match[str], fps: float | None) -> ParsedTime | None:
    """Convert a `_MILLISECOND_CLOCK` match, as written by Datavyu, to a time."""
    may_be_frames = fps and fps > _MAX_TWO_DIGIT_FPS and 0 < int(match[4]) < fps
    time_format = TimeFormat.FRAMES_OR_MILLISECONDS if may_be_frames else TimeFormat.UNAMBIGUOUS
    return _build_time(time_format, match[1], match[2], f"{match[3]}.{match[4]}")


def _parse_timecode(match: re.Match[str], fps: float | None) -> ParsedTime | None:
    """Convert a `_TIMECODE` match to a time, or return None if its frame number is out of range.

    A timecode second has an integer number of frames, even at 29.97 fps.
    """
    if not fps:
        return ParsedTime(0, TimeFormat.TIMECODE)
    hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
    minutes, nominal_fps = 60 * hours + minutes, round(fps)
    if frames >= nominal_fps:
        return None
    frame_count = (60 * minutes + seconds) * nominal_fps + frames
    if match[4] == ";" and nominal_fps in (30, 60):
        # Drop-frame: 2 frame numbers per 30 fps are skipped each minute, except every tenth.
        frame_count -= nominal_fps // 15 * (minutes - minutes // 10)
        fps = nominal_fps * 1000 / 1001
    return _build_time(TimeFormat.UNAMBIGUOUS, seconds=repr(frame_count / fps))


def _classify_number(text: str) -> TimeFormat:
    if _DAY_FRACTION.fullmatch(text):
        return TimeFormat.DAY_FRACTION
    if _SINGLE_DIGIT_GROUP.fullmatch(text):
        return TimeFormat.COMMA_GROUP if "," in text else TimeFormat.POINT_GROUP
    return TimeFormat.DECIMAL_COMMA if "," in text else TimeFormat.NUMBER


def _parse_clock_time(match: re.Match[str]) -> ParsedTime | None:
    """Convert a `_CLOCK` match to a time, or return None if it is not a valid clock time."""
    hours = int(match["hours"])
    if not any(match.group("day_0", "day_1", "seconds", "meridiem")) or (
        match["meridiem"] and hours > 12
    ):
        return None
    if match["meridiem"]:
        hours = hours % 12 + (12 if match["meridiem"] == "p" else 0)
    if match["day_1"]:
        hours += 24
    return _build_time(TimeFormat.CLOCK, str(hours), match["minutes"], match["seconds"])


def _build_time(
    time_format: TimeFormat,
    hours: str | None = None,
    minutes: str | None = None,
    seconds: str | None = None,
) -> ParsedTime | None:
    """Sum the components, rounding to milliseconds. Return None from `_MAX_SECONDS` upward."""
    parts = ((hours, 3600), (minutes, 60), (seconds, 1))
    total_seconds = sum(
        (Decimal(part.replace(",", ".")) * unit_seconds for part, unit_seconds in parts if part),
        Decimal(),
    )
    if total_seconds >= _MAX_SECONDS:
        return None
    return ParsedTime(int((total_seconds * 1000).to_integral_value(ROUND_HALF_UP)), time_format)


_Converter = Callable[[re.Match[str], float | None], ParsedTime | None]
_TIME_SYNTAXES: tuple[tuple[re.Pattern[str], _Converter], ...] = (
    (_THOUSANDS, lambda match, _: _parse_number(match[0].replace(match[1] or match[2], ""))),
    (_NUMBER, lambda match, _: _parse_number(match[0])),
    (_MINUTES, lambda match, _: _build_time(TimeFormat.UNAMBIGUOUS, None, *match.groups())),
    (_CLOCK, lambda match, _: _parse_clock_time(match)),
    (_UNITS, lambda match, _: _parse_units(match)),
    (_MILLISECONDS, lambda match, _: _build_time(TimeFormat.UNAMBIGUOUS, seconds=f"{match[1]}e-3")),
    (_PRIMES, lambda match, _: _build_time(TimeFormat.UNAMBIGUOUS, None, *match.groups())),
    (_MILLISECOND_CLOCK, _parse_millisecond_clock),
    (_TIMECODE, _parse_timecode),
)
"""Each syntax of a time, and its converter, which takes the match and `fps`. The first applies."""
