"""Match header cells to fields, and detect the time unit that they state."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ColumnName, ReadingSettings
from scenefold.core.text import normalize_text
from scenefold.formats.sheet import NumberUnit

TIME_FIELDS = ("start_time", "end_time")
SINGLE_TIME = "time"
"""The field of a column of instants or ranges, which is read as both the start and the end."""

_FIELDS_WITH_UNIT = (*TIME_FIELDS, SINGLE_TIME)
_SYNONYMS = {
    "video_id": "video, video name, clip, clip id, 動画, 動画ID, 動画名, ビデオ, ビデオID",
    "start_time": "start, begin, begin time, onset, from, 開始, 開始時間, 開始時刻, 開始秒",
    "end_time": "end, stop, stop time, finish, offset, to, 終了, 終了時間, 終了時刻, 終了秒",
    "subject": "actor, agent, person, who, 主語, 主体, 動作主, 人物",
    "predicate": "action, verb, 述語, 動作, 動詞, 行動, 行為",
    "object": "target, 目的語, 対象, 対象物",
    "annotator": "coder, observer, rater",
    "score": "confidence, probability, スコア",
}
_ANNOTATOR_NOUNS = (
    "annotator, coder, observer, rater, labeler, labeller, アノテーター, アノテータ, コーダー, "
    "注釈者, 評定者, 評価者, 観察者, 記入者"
)
_NAME_SUFFIXES = ", s, id, name, initials, no, number, 名, 番号"
_FALLBACK_SYNONYMS = {
    "video_id": "video file, video path, video file name, file name, media file, media file name",
    "start_time": "start timestamp, time start, t start, start timecode, onset time, frame start, "
    "first frame",
    "end_time": "end timestamp, stop timestamp, time end, t end, end timecode, offset time, "
    "frame end, last frame",
    "predicate": "label, behavior, behaviour, activity, action label",
    "object": "noun, recipient, receiver, objects, obj, thing",
    "annotator": ",".join(
        [
            *map(" ".join, product(_ANNOTATOR_NOUNS.split(","), _NAME_SUFFIXES.split(","))),
            "annotated by, coded by, rated by, observed by, labeled by, labelled by, scored by",
        ]
    ),
}
_GENERIC_HEADERS = {
    SINGLE_TIME: "time, timestamp, timecode, range, time range, span, time span, interval, 時刻",
    "predicate": "event",
    "annotator": "worker, worker id, user, user id, user name, 作業者, 担当者",
}
_PARENTHETICAL = re.compile(r"[(\[【]([^()\[\]【】]*)[)\]】]")
_UNIT_SUFFIX = re.compile(
    r"(in)?(s|secs?|seconds?|秒|分秒|(h+)?m+s+(ms|f+)?|minsec|(ss)?msecs?|millis(ec|econds?)?|ミリ秒"
    r"|frames?(no|number|index|idx)?|フレーム(番号)?)?"
)
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")
# The first matching pattern wins: `ss.msec` is seconds, and under `mm.ss` 1.30 is not 1.3 s.
_UNIT_PATTERNS: dict[NumberUnit, str] = {
    "m.ss": r"(m|min|分)[.,](s|秒)",
    "minutes": r"mm?ss|\bmin(s|utes?)?\W*$|分\W*$",
    "ms": r"(?:(?<![a-z])(?<!s[.:])(?<!sec[.:])|(?<=start|begin)|(?<=time|stop)|(?<=end|set))"
    r"(ms|msecs?|millis(ec|econds?)?)\b|ミリ秒",
    "frames": r"frames?(no|number|index|idx)?\b|\sf$|フレーム",
    "s": r"\b(ss?|secs?|seconds?)\b|秒",
}
_UNSUPPORTED_UNIT = re.compile(
    r"%|\b(percent|pct|[uμnc]s|[uμn]sec|(micro|nano|centi)sec\w*|samples|ticks|h|hours)\W*$"
    r"|(?<![:\w])mm?:ss:\w"  # It looks like h:mm:ss.
)
_MAX_HEADER_LENGTH = 200
COMMENT_HEADER = re.compile(r"(.*\W)?(notes?|comments?|remarks?|memo|備考|メモ|コメント)")


class MatchPriority(IntEnum):
    """The source of a header name. A lower value takes precedence."""

    CUSTOM = 0
    """Configured in `reading.columns`."""
    CANONICAL = 1
    SYNONYM = 2
    FALLBACK = 3
    GENERIC = 4


STANDARD_PRIORITIES = (MatchPriority.CANONICAL, MatchPriority.SYNONYM)


class HeaderMatch(NamedTuple):
    """The field that one header cell names and, for a time, its unit."""

    priority: MatchPriority
    field: str
    unit: NumberUnit | None = None

    @property
    def rank(self) -> tuple[bool, MatchPriority, bool]:
        """The sort key among headers for one field. Frames rank last, as they need a frame rate."""
        return self.unit == "frames", self.priority, self.unit == "ms"


class ColumnLayout(NamedTuple):
    """A parsed header row: each field's column index, the time unit, and the unused headers."""

    column_indices: dict[str, int]
    unit: NumberUnit | None
    unused_headers: tuple[str, ...]


class HeaderMatcher:
    """Matches headers to fields, ignoring case and punctuation: `Start Time` is `start_time`."""

    def __init__(self, custom_headers: Mapping[ColumnName, Iterable[str]]) -> None:
        built_in_headers = {
            MatchPriority.GENERIC: _GENERIC_HEADERS,
            MatchPriority.FALLBACK: _FALLBACK_SYNONYMS,
            MatchPriority.SYNONYM: _SYNONYMS,
            MatchPriority.CANONICAL: {field: field for field in _SYNONYMS},
        }
        start_keys, end_keys = (
            set(map(normalize_header, custom_headers.get(field, ())))
            for field in ("start_time", "end_time")
        )
        header_lists: list[tuple[MatchPriority, str, Iterable[str]]] = [
            *(
                (priority, field, names.split(","))
                for priority, names_by_field in built_in_headers.items()
                for field, names in names_by_field.items()
                if field != "annotator" or custom_headers.get("annotator") != ()
            ),
            *((MatchPriority.CUSTOM, field, names) for field, names in custom_headers.items()),
            (MatchPriority.CUSTOM, SINGLE_TIME, start_keys & end_keys),
        ]
        self._matches_by_key = {
            normalize_header(name): HeaderMatch(priority, field)
            for priority, field, names in header_lists
            for name in names
            if normalize_header(name)
        }
        # Most files of a campaign have the same header and the same few subjects.
        self.match_header = lru_cache(1 << 12)(self._match_header)
        self.parse_layout = lru_cache(1 << 8)(self._parse_layout)

    def find_fields(self, row: Iterable[object]) -> set[str]:
        """Return the fields that the cells of `row` name."""
        return {
            match.field for cell in row if type(cell) is str and (match := self.match_header(cell))
        }

    def _match_header(self, cell: str) -> HeaderMatch | None:
        """Return the field and unit that `cell` names, or None. Cached as `match_header`."""
        if len(cell) > _MAX_HEADER_LENGTH:
            return None
        text = normalize_text(cell)
        match = self._matches_by_key.get(normalize_header(text)) or self._match_with_suffix(text)
        if match is None or match.field not in _FIELDS_WITH_UNIT:
            return match
        units = (
            unit
            for unit, pattern in _UNIT_PATTERNS.items()
            if re.search(pattern, split_header_words(text))
        )
        return match._replace(unit=next(units, None))

    def _match_with_suffix(self, text: str) -> HeaderMatch | None:
        """Match a header with a suffix: `object (if any)`, `start (s)`, `start_frame`."""
        name = normalize_header(_PARENTHETICAL.sub("", text))
        parenthetical = normalize_header("".join(_PARENTHETICAL.findall(text)))
        if (match := self._matches_by_key.get(name)) and match.field not in _FIELDS_WITH_UNIT:
            return match
        for key, match in self._matches_by_key.items():
            is_time = match.field in _FIELDS_WITH_UNIT and name.startswith(key)
            if is_time and _UNIT_SUFFIX.fullmatch(name[len(key) :] + parenthetical):
                return match
        return None

    def _parse_layout(self, header: tuple[str, ...]) -> ColumnLayout:
        """Choose the best column of `header` for each field. Cached as `parse_layout`.

        Raises `DataError` for duplicate fields, and for mixed or unsupported time units.
        """
        matches = {
            index: match for index, cell in enumerate(header) if (match := self.match_header(cell))
        }
        field_counts = Counter(
            match.field for match in matches.values() if match.priority in STANDARD_PRIORITIES
        )
        if all(field_counts[field] > 1 for field in (*TIME_FIELDS, "subject", "predicate")):
            raise DataError("it has tables side by side. Move each to a separate sheet or file.")
        column_indices: dict[str, int] = {}
        for index, match in sorted(matches.items(), key=lambda entry: entry[1].rank):
            best_index = column_indices.setdefault(match.field, index)
            if (
                best_index != index
                and matches[best_index].rank == match.rank
                and match.field != "score"
                and (match.priority != MatchPriority.GENERIC or match.field != SINGLE_TIME)
            ):
                raise DataError(
                    f"the header names {match.field} twice, as {header[best_index]!r} and "
                    f"{header[index]!r}. Rename one, or choose one in reading.columns."
                )
        single_index = column_indices.pop(SINGLE_TIME, None)
        if "end_time" not in column_indices:
            candidates = [
                i for i in matches if i in (single_index, column_indices.get("start_time"))
            ]
            for index in sorted(candidates, key=lambda index: matches[index].rank)[:1]:
                column_indices |= dict.fromkeys(TIME_FIELDS, index)
        time_indices = [column_indices[field] for field in TIME_FIELDS if field in column_indices]
        if unsupported_header := next(
            filter(has_unsupported_unit, (header[index] for index in time_indices)), None
        ):
            raise DataError(format_unsupported_unit_error(unsupported_header))
        units = {matches[index].unit for index in time_indices} - {None}
        if len(units) > 1:
            start, end = (header[index] for index in time_indices)
            raise DataError(f"{start!r} and {end!r} are in different units. Use one unit.")
        used_indices = {index for field, index in column_indices.items() if field != "score"}
        unused_headers = (
            cell.strip() for index, cell in enumerate(header) if index not in used_indices
        )
        return ColumnLayout(
            column_indices, units.pop() if units else None, tuple(filter(None, unused_headers))
        )


@lru_cache(1 << 10)
def is_misspelt_object(header: str) -> bool:
    """Return whether `header` is a near miss of `object`, whose values would be lost silently."""
    name = normalize_header(header)
    return len(name) <= len("object") + 2 and SequenceMatcher(None, name, "object").ratio() >= 0.8


def has_unsupported_unit(header: str) -> bool:
    """Return whether the time column's `header` states an unsupported unit, such as `start (%)`."""
    return _UNSUPPORTED_UNIT.search(split_header_words(header)) is not None


def format_unsupported_unit_error(header: str) -> str:
    """Return the error message for a `header` that states an unsupported time unit."""
    return f"{header!r} has an unsupported unit. Write times in seconds, ms or frames."


def split_header_words(header: str) -> str:
    """Convert `header` to lower case, with spaces at snake-case and camel-case boundaries."""
    return _WORD_BREAK.sub(" ", normalize_text(header)).lower()


def is_unit_cell(cell: object) -> bool:
    """Return whether `cell` contains only a time unit, such as `[ms]`."""
    return type(cell) is str and _is_unit_text(cell[:_MAX_HEADER_LENGTH])


@lru_cache(1 << 10)
def _is_unit_text(text: str) -> bool:
    return bool((name := normalize_header(text)) and _UNIT_SUFFIX.fullmatch(name))


def get_header_matcher(settings: ReadingSettings) -> HeaderMatcher:
    """Return the cached matcher for the built-in headers and those in `settings.columns`."""
    return _create_header_matcher(tuple(settings.columns.items()))


@lru_cache(8)
def _create_header_matcher(
    custom_headers: tuple[tuple[ColumnName, tuple[str, ...]], ...],
) -> HeaderMatcher:
    return HeaderMatcher(dict(custom_headers))


def normalize_header(text: str) -> str:
    """Return the case-folded alphanumeric characters of `text`."""
    return "".join(filter(str.isalnum, normalize_text(text).casefold()))
