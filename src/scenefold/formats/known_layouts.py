"""Recognise the layouts of other tools and datasets, and either read them or name the remedy."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings, format_settings_section
from scenefold.formats.regions import finalize_sheets, format_validation_error
from scenefold.formats.sheet import Sheet

_Source = Literal["name", "text", "unreadable", "json"]
"""What a signature is matched against: the file's name, the start of its text, the same but only
if the file cannot be read otherwise, or the sorted keys of a JSON document's first entry."""
_Label = tuple[int, str, float, float, str]
"""The row number, video id, start and end in seconds, and predicate."""

_NUMBER = r"-?\d{1,12}(?:\.\d+)?"
_STA_LINE = rf"[ \t]*([^\s,;]+)[ \t]+({_NUMBER})[ \t]+({_NUMBER})[ \t]*##(.*)"
_SPANS_ADAPTER = TypeAdapter(list[tuple[FiniteFloat, FiniteFloat]])
_SENTENCES_ADAPTER = TypeAdapter(list[str])
_ACTIONS_ADAPTER = TypeAdapter(list[tuple[int | str, FiniteFloat, FiniteFloat]])
_TARGET_TABLE = "a CSV with the columns video_id, start, end, subject and action"


def _parse_sta_lines(text: str) -> Iterator[_Label]:
    for row_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if match := re.fullmatch(_STA_LINE, line):
            yield row_number, match[1], float(match[2]), float(match[3]), match[4]
        elif line.strip():
            raise ValueError(f"row {row_number} is not like `V1 2.5 8.0##a person waves.`")


def _extract_captions(video: dict[str, Any]) -> list[tuple[float, float, str]]:
    spans = _SPANS_ADAPTER.validate_python(video.get("timestamps"))
    sentences = _SENTENCES_ADAPTER.validate_python(video.get("sentences"))
    if len(spans) != len(sentences):
        raise ValueError(f"{len(spans)} timestamps, but {len(sentences)} sentences")
    return [(*span, sentence) for span, sentence in zip(spans, sentences, strict=True)]


def _extract_actions(video: dict[str, Any]) -> list[tuple[float, float, str]]:
    actions = _ACTIONS_ADAPTER.validate_python(video.get("actions"))
    return [(start, end, str(action_class)) for action_class, start, end in actions]


def _create_json_parser(
    extract_spans: Callable[[dict[str, Any]], list[tuple[float, float, str]]],
) -> Callable[[dict[str, Any]], Iterator[_Label]]:
    """Return a parser that applies `extract_spans` to each entry of a map from video id."""

    def parse_videos(document: dict[str, Any]) -> Iterator[_Label]:
        row_count = 0
        for video_id, video in document.items():
            try:
                spans = extract_spans(video if isinstance(video, dict) else {})
            except ValueError as error:
                cause = (
                    format_validation_error(error) if isinstance(error, ValidationError) else error
                )
                raise ValueError(f"the entry of {video_id[:60]} is invalid ({cause})") from error
            for span in spans:
                row_count += 1
                yield row_count, video_id, *span

    return parse_videos


class _Layout(NamedTuple):
    name: str
    source: _Source
    signature: str
    handler: str | Callable[[Any], Iterator[_Label]]
    """The remedy if the layout is not read, or else its parser, which raises `ValueError`."""


_OBSERVER_NAME = "a Noldus Observer event log"
_OBSERVER_REMEDY = (
    "A state's start and stop are separate rows in it. Delete the State stop rows, add a column "
    "`end` with Time_Relative_sf + Duration_sf, and rename Time_Relative_sf to `start` and "
    "Observation to `video_id`"
)
_LAYOUTS = (
    _Layout(
        "a BORIS project",
        "name",
        r"\.boris(\.gz)?$",
        "In BORIS, choose Observations > Export events > Aggregated events, and submit that CSV",
    ),
    _Layout(
        "a Datavyu file",
        "name",
        r"\.opf$",
        "In Datavyu, export it as CSV, and submit that. `scenefold read` shows the settings that "
        "its columns need",
    ),
    _Layout(
        "a SubRip file",
        "name",
        r"\.srt$",
        "Convert it to WebVTT, as `ffmpeg -i V1.srt V1.vtt` does",
    ),
    _Layout(
        "a Praat TextGrid", "name", r"\.textgrid$", "Import it into ELAN, and submit the .eaf file"
    ),
    _Layout(
        "Label Studio's CSV export",
        "text",
        r'\A(?=.*annotation_id)(?=.*annotator)(?s:.*?)\[\{"+\w+"+ *:',
        "Export the project as JSON instead",
    ),
    _Layout(_OBSERVER_NAME, "text", r"\bEvent_Type\b(?s:.*?)State stop", _OBSERVER_REMEDY),
    _Layout(_OBSERVER_NAME, "unreadable", r"Time_Relative_.*Event_Type", _OBSERVER_REMEDY),
    _Layout(
        "AVA's CSV",
        "unreadable",
        r'\A\s*[^,;\t\n]+[,;\t][ "]*\d+"?(?:[,;\t][ "]*[01](?:[.,]\d+)?"?){4}[,;\t][ "]*\d+\b',
        "It has a box per person and second, and no spans. Join the consecutive seconds of each "
        f"person and action, and submit {_TARGET_TABLE}",
    ),
    _Layout(
        "CVAT's XML",
        "unreadable",
        r"<annotations>\s*<version>",
        f"It has shapes per frame. Submit {_TARGET_TABLE}, with a row for each visible part of a "
        "track. For frame numbers, name the columns start_frame and end_frame, and set reading.fps",
    ),
    _Layout(
        "Charades' CSV",
        "unreadable",
        r'\A\W*id\b.*\bactions\b(?s:.*?)[,;\t][ "]*c\d{3} [\d.]+ [\d.]+',
        "Each `actions` cell lists several spans. To use it as the catalog, pass it to `scenefold "
        f"init --catalog`. To submit its actions, write a row for each in {_TARGET_TABLE}",
    ),
    _Layout("Charades-STA's layout", "text", f"(?m)^{_STA_LINE}", _parse_sta_lines),
    _Layout(
        "ActivityNet Captions' layout",
        "json",
        r"\bsentences\b.*\btimestamps\b",
        _create_json_parser(_extract_captions),
    ),
    _Layout("MultiTHUMOS' layout", "json", r"\bactions\b", _create_json_parser(_extract_actions)),
)
_SIGNATURES = [(layout, re.compile(layout.signature)) for layout in _LAYOUTS]


def _find_layout(source: _Source, text: str) -> _Layout | None:
    """Return the layout whose signature for `source` matches `text`, if it is one that is read."""
    for layout, signature in _SIGNATURES:
        if layout.source == source and signature.search(text):
            if isinstance(layout.handler, str):
                raise DataError(f"it is {layout.name}. {layout.handler}.")
            return layout
    return None


def reject_known_layout(source: _Source, text: str) -> None:
    """Raise `DataError` with a name and a remedy if `text` identifies a layout that is not read."""
    _find_layout(source, text)


def read_known_text(prefix: str, content: bytes, settings: ReadingSettings) -> list[Sheet] | None:
    """Read the UTF-8 `content`, which starts with `prefix`. Return None if it is unknown."""
    layout = _find_layout("text", prefix)
    return (
        _read_layout(layout, content.decode("utf-8-sig", "replace"), settings) if layout else None
    )


def read_known_json(document: Any, settings: ReadingSettings) -> list[Sheet] | None:
    """Read the JSON `document`, or return None for an unknown layout."""
    entry = next(iter(document.values()), None) if isinstance(document, dict) else None
    layout = isinstance(entry, dict) and _find_layout("json", " ".join(sorted(entry))[:1000])
    return _read_layout(layout, document, settings) if layout else None


def _read_layout(layout: _Layout, document: Any, settings: ReadingSettings) -> list[Sheet]:
    assert callable(layout.handler)
    try:
        labels = list(layout.handler(document))
    except ValueError as error:
        raise DataError(f"it has {layout.name}, but {error}. Correct or delete it.") from error
    if not settings.subject:
        raise DataError(
            f"it has {layout.name}, which has no subjects. To attribute every action to one "
            "person, add these lines to scenefold.toml:\n\n"
            f"{format_settings_section('reading', {'subject': 'd1'})}\n\n"
        )
    row_numbers, *columns = ([label[index] for label in labels] for index in range(5))
    cells = dict(zip(("video_id", "start_time", "end_time", "predicate"), columns, strict=True))
    return finalize_sheets([Sheet(None, row_numbers, cells, "seconds")])  # type: ignore[arg-type]
