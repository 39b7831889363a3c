"""Read and write WebVTT subtitles, in which each cue is a label such as `d1: hold pillow`.

A cue's text does not show where the predicate ends, so exported files end with a NOTE block that
records each predicate and object.
"""

import json
import re
from collections.abc import Iterator, Mapping
from html import escape, unescape
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from scenefold.core.encoding import decode_text
from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings, Role, ToolSettings
from scenefold.formats.notation import Action, format_action, format_phrase
from scenefold.formats.regions import (
    Region,
    RegionTime,
    VideoRegions,
    check_tool_row_count,
    convert_regions_to_sheets,
    is_person_name,
)
from scenefold.formats.sheet import Sheet

INSTANT_DISPLAY_MS = 1000

_MAX_LINES_PER_CUE = 5
"""A generous estimate, used to reject an oversized file before it is decoded."""
_INSTANT_SUFFIX = " (instant)"
_NOTE_PREFIX = "NOTE scenefold "
_NON_CUE_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_TIMESTAMP = re.compile(r"(?:(\d{1,6}):)?([0-5]?\d):([0-5]\d)(?:[.,](\d{1,3}))?")
_SHORT_FRACTION = re.compile(r"(?<=\d:)\d\d[.,]\d\d?(?!\d)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]([^<>]*)>")
_BEFORE_VOICE = re.compile(r"(?=<v[.\s])")
_DASH = re.compile(r"^[-–—](?: |$)")
_LEADING_NAME = re.compile(r"[\[(]?([^\s:\])]{1,40})[\s:\])]+(.+)")
_TAG = re.compile(r"</?[A-Za-z0-9][^<>]*>")
_SPEAKER = re.compile(r"([^:：]{1,40})(?::(?!\d)|：)(.*)")
_LABEL_ID = re.compile(r".+-[0-9a-f]{16}")
_NO_TIMING_MESSAGE = (
    "This text has no timing line. Remove the empty line before it, or add the times."
)
_SHORT_FRACTION_MESSAGE = (
    "WebVTT requires three digits of milliseconds, so “{}” is ambiguous: VIA 3 writes 4.099 s as "
    "04.99. Write all three digits, or submit VIA's project JSON."
)
_AMBIGUOUS_PREDICATE_MESSAGE = (
    "It is ambiguous where the predicate of this exported cue ends. Put a colon after it, as in "
    "“d1: hold: cup” or “d1: stand up:”."
)


class _Note(BaseModel):
    video_id: str
    actions: dict[str, tuple[str, str | None]]
    """Each cue's predicate and object, by the cue's id."""


def write_vtt(video_id: str, labels: pa.Table) -> bytes:
    """Serialise `labels` (label_id, start_ms, end_ms and the triplet) as WebVTT for `video_id`."""
    rows = labels.to_pylist()
    actions = {
        _collapse_whitespace(row["label_id"]): (row["predicate"], row["object"]) for row in rows
    }
    note = json.dumps({"video_id": video_id, "actions": actions}, ensure_ascii=False)
    note = note.replace(">", "\\u003e")  # A NOTE must not contain `-->`.
    return "\n".join(["WEBVTT\n", *map(_format_cue, rows), f"{_NOTE_PREFIX}{note}\n"]).encode()


def _format_cue(label: dict[str, Any]) -> str:
    start, end = label["start_ms"], label["end_ms"]
    text = f"{label['subject']}: {format_phrase(label['predicate'], label['object'])}"
    if start == end:  # A cue of length zero is never shown.
        end, text = start + INSTANT_DISPLAY_MS, text + _INSTANT_SUFFIX
    cue_id, text = (
        escape(_collapse_whitespace(line), quote=False) for line in (label["label_id"], text)
    )
    return f"{cue_id}\n{_format_timestamp(start)} --> {_format_timestamp(end)}\n{text}\n"


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _format_timestamp(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def read_vtt(content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Parse the WebVTT file `content` into one sheet, or raise `DataError`."""
    check_tool_row_count(max(content.count(b"\n"), content.count(b"\r")) // _MAX_LINES_PER_CUE)
    text = decode_text(content, settings.encoding).strip()
    if not text.startswith("WEBVTT"):
        raise DataError("it does not begin with WEBVTT. Save it as WebVTT again.")
    lines = [line.strip() for line in re.split(r"\r\n|\r|\n", text)]
    note = _read_note(lines)
    regions = (
        region
        for number, cue in enumerate(_iter_cues(lines), 1)
        for region in _parse_cue(number, cue, note.actions if note else None, settings.tools)
    )
    return convert_regions_to_sheets(
        [VideoRegions(note.video_id if note else None, regions)], settings
    )


def _read_note(lines: list[str]) -> _Note | None:
    """Parse the `NOTE scenefold` block in `lines`, or return None if there is none."""
    notes = [
        line.removeprefix(_NOTE_PREFIX) for line in lines if line.startswith(_NOTE_PREFIX + "{")
    ]
    if len(notes) > 1:
        raise DataError("it concatenates the exports of several videos. Submit one file per video.")
    try:
        return _Note.model_validate_json(notes[0]) if notes else None
    except ValidationError as error:
        raise DataError(
            "its last NOTE is corrupt. Export it again, or remove that NOTE."
        ) from error


def _iter_cues(lines: list[str]) -> Iterator[list[str]]:
    """Yield the lines of each cue block. As in browsers, a second `-->` line starts a new block."""
    block: list[str] = []
    for line in [*lines, ""]:
        is_comment = bool(block and _NON_CUE_BLOCK.match(block[0])) and not _find_timing_lines(
            block
        )
        may_be_id = (
            len(block) == 1 and not _find_timing_lines(block) and not block[0].startswith("WEBVTT")
        )
        if not line or ("-->" in line and not may_be_id):
            if block and not is_comment:
                yield block
            block = []
        if line:
            block.append(line)


def _find_timing_lines(block: list[str]) -> list[int]:
    """Return the indices of the lines with `-->` among the first two lines of `block`."""
    return [index for index, line in enumerate(block[:2]) if "-->" in line]


def _parse_cue(
    number: int,
    cue: list[str],
    actions: Mapping[str, tuple[str, str | None]] | None,
    settings: ToolSettings,
) -> Iterator[Region]:
    """Yield one region per speaker in `cue`. `actions` is None unless scenefold wrote the file."""
    if not (timing_indices := _find_timing_lines(cue)):
        texts: list[tuple[Role, str]] = [("predicate", " ".join(cue))]
        yield Region(number, None, None, "", texts, quarantine_reason=_NO_TIMING_MESSAGE)
        return
    cue_id = unescape(cue[0]) if timing_indices[0] else ""
    start_text, _, end_text = cue[timing_indices[0]].partition("-->")
    start, end = _parse_timestamp(start_text), _parse_timestamp(end_text)
    short_fraction = _SHORT_FRACTION.search(cue[timing_indices[0]])
    reason = _SHORT_FRACTION_MESSAGE.format(short_fraction[0]) if short_fraction else None
    has_label_id = bool(_LABEL_ID.fullmatch(cue_id))
    for subject, text in _split_by_speaker(cue[timing_indices[0] + 1 :], settings) or [("", "")]:
        region = Region(
            number, start, end, subject, [("predicate", text)], quarantine_reason=reason
        )
        if has_label_id or actions is not None:
            region = _restore_exported_action(
                region, text, (actions or {}).get(cue_id), has_label_id
            )
        yield region


def _restore_exported_action(
    region: Region, text: str, recorded_action: tuple[str, str | None] | None, has_label_id: bool
) -> Region:
    """Restore the `recorded_action` of an exported cue, or parse `text` if it has been edited."""
    exported_text = _collapse_whitespace(format_phrase(*recorded_action)) if recorded_action else ""
    if text != exported_text and text.endswith(_INSTANT_SUFFIX):
        region, text = region._replace(end=region.start), text.removesuffix(_INSTANT_SUFFIX)
    if recorded_action and text == exported_text:
        text = format_action(Action(*recorded_action))
    elif has_label_id and " " in text and not {":", "："} & set(text):
        region = region._replace(quarantine_reason=_AMBIGUOUS_PREDICATE_MESSAGE)
    return region._replace(texts=[("predicate", text)], is_from_kit=True)


def _split_by_speaker(lines: list[str], settings: ToolSettings) -> list[tuple[str, str]]:
    """Return the (subject, text) pairs in `lines`. A line without a speaker continues the last."""
    utterances: list[tuple[str, list[str]]] = []
    for line in (part for full_line in lines for part in _BEFORE_VOICE.split(full_line)):
        text = _DASH.sub("", _collapse_whitespace(unescape(_TAG.sub("", line))))
        if voice := _VOICE.match(line):
            utterances.append((unescape(voice[1]).strip(), [text]))
        elif speaker := _match_speaker(text, settings):
            utterances.append((speaker[1].strip(), [speaker[2]]))
        elif utterances:
            utterances[-1][1].append(text)
        elif text:
            utterances.append(("", [text]))
    return [(subject, _collapse_whitespace(" ".join(parts))) for subject, parts in utterances]


def _match_speaker(text: str, settings: ToolSettings) -> re.Match[str] | None:
    """Match the speaker and the remaining text: `name: text`, `[d2] text` or `d2 text`.

    The forms without a colon require a person id or a configured subject.
    """
    colon_match = _SPEAKER.fullmatch(text)
    if colon_match and (not settings.notation or is_person_name(colon_match[1].strip(), settings)):
        return colon_match  # In action notation, "hold: cup" has no speaker.
    leading_match = _LEADING_NAME.fullmatch(text)
    return leading_match if leading_match and is_person_name(leading_match[1], settings) else None


def _parse_timestamp(text: str) -> RegionTime:
    """Parse the first token of `text` as seconds, ignoring cue settings such as `align:start`."""
    timestamp = next(iter(text.split()), None)
    if not (match := _TIMESTAMP.fullmatch(timestamp or "")):
        return timestamp
    hours, minutes, seconds, fraction = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
