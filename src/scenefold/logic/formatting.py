"""Format the answers to formulas for a terminal or a notebook."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len, set_cell_size

from scenefold.core.preview import Preview
from scenefold.core.text import format_count
from scenefold.logic.answer import Answer
from scenefold.logic.parser import quote_word
from scenefold.logic.translate import format_time_span

_PREVIEW_BINDING_COUNT = 10
_PREVIEW_VIDEOS_PER_VERDICT = 5


def format_answer(answer: Answer) -> Iterator[str]:
    """Yield a line per video with its verdict and examples, or per binding, then a summary."""
    records = answer.records()
    padded_ids = pad_column([record["video_id"] for record in records])
    for video_id, record in zip(padded_ids, records, strict=True):
        if "bindings" in record:
            for binding in record["bindings"]:
                assignments = (_format_assignment(*assignment) for assignment in binding.items())
                yield f"{video_id}  {', '.join(assignments)}"
            continue
        verdict = _format_verdict(record["holds"])
        yield f"{video_id}  {verdict}  {_format_examples(record)}".rstrip()
    yield f"\nHolds in {_format_video_count(answer)}{_format_binding_count(answer)}."


def build_answer_preview(answer: Answer) -> Preview:
    """Tabulate the first bindings of `answer`, or else its first videos of each verdict."""
    summary = (
        f"holds in {_format_video_count(answer)}{_format_binding_count(answer)}: {answer.formula}"
    )
    if answer.bindings is not None:
        rows = [
            [binding.pop("video_id"), *map(_format_value, binding.values())]
            for binding in answer.bindings[:_PREVIEW_BINDING_COUNT].to_pylist()
        ]
        return Preview(summary, answer.bindings.column_names, rows, len(answer.bindings))
    verdicts = pa.concat_tables(
        answer.verdicts.filter(pc.equal(answer.verdicts["holds"], holds))[
            :_PREVIEW_VIDEOS_PER_VERDICT
        ]
        for holds in (True, False)
    )
    examples = answer.examples.filter(pc.is_in(answer.examples["video_id"], verdicts["video_id"]))
    rows = [
        [record["video_id"], _format_verdict(record["holds"]).strip(), _format_examples(record)]
        for record in replace(answer, verdicts=verdicts, examples=examples).records()
    ]
    header = ["video_id", "holds", *(["example"] if len(examples) else [])]
    return Preview(summary, header, rows, len(answer.verdicts))


def format_verdict_table(answers: Mapping[int, Answer]) -> Iterator[str]:
    """Yield a table with one row per video and one column per formula, then a summary per formula.

    `answers` is keyed by each formula's line number in its file, which is the column header.
    """
    video_ids = next(iter(answers.values())).verdicts["video_id"].to_pylist()
    columns = [pad_column(["video", *video_ids])] + [
        [f"{line_number:<5}", *map(_format_verdict, answer.verdicts["holds"].to_pylist())]
        for line_number, answer in answers.items()
    ]
    yield from ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    yield ""
    for line_number, answer in answers.items():
        yield f"Line {line_number} holds in {_format_video_count(answer)}: {answer.formula}"


def _format_examples(record: Mapping[str, Any]) -> str:
    """Format the witnesses or counter-examples of `record`, an item of `Answer.records()`."""
    examples = record["witnesses"] + record["counterexamples"]
    prefix = "counter-example: " if record["counterexamples"] else ""
    return prefix + ", ".join(
        _format_assignment(example["variable"], example) for example in examples
    )


def _format_assignment(variable: str, value: Mapping[str, Any]) -> str:
    return f"{variable} = {_format_value(value)}"


def _format_value(value: Mapping[str, Any]) -> str:
    if "start_time" in value:
        time_span = format_time_span(value["start_time"], value["end_time"])
        return f"{value['value']} ({time_span})"
    name_suffix = f" ({quote_word(value['name'])})" if value.get("name") else ""
    return f"{value['value']}{name_suffix}"


def _format_verdict(holds: bool) -> str:
    return "true " if holds else "false"


def _format_video_count(answer: Answer) -> str:
    return f"{len(answer.videos):,} of {len(answer.verdicts):,} videos"


def _format_binding_count(answer: Answer) -> str:
    if answer.bindings is None:
        return ""
    return f", with {format_count(len(answer.bindings), 'binding')}"


def pad_column(cells: list[str]) -> list[str]:
    """Pad `cells` to equal display width, escaping those that are not printable."""
    cells = [cell if cell.isprintable() else repr(cell) for cell in cells]
    width = max(map(cell_len, cells), default=0)
    return [set_cell_size(cell, width) for cell in cells]
