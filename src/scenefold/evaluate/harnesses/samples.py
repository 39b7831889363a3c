"""Read the answers in the samples that lm-evaluation-harness or lmms-eval logged."""

import codecs
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scenefold.core.errors import DataError, UsageError
from scenefold.evaluate.harnesses.task_files import TASK_PREFIX
from scenefold.evaluate.harnesses.task_functions import parse_response
from scenefold.evaluate.row_errors import MAX_DISPLAYED_ERRORS, raise_row_errors

# lm-evaluation-harness writes samples_TASK_TIME.jsonl, and lmms-eval TIME_samples_TASK.jsonl.
_TASK_IN_FILE_NAME_PATTERN = re.compile(rf"samples_{TASK_PREFIX}.*?(?=(_[\dT.-]{{19,}})?\.jsonl$)")
_SNIFFED_BYTE_COUNT = 1024
_LOG_REMEDY = "Run a task of this test set with --log_samples and --output_path."


class _Pair(msgspec.Struct, gc=False):
    pair_id: str
    label: bool


class _Sample(msgspec.Struct, gc=False):
    """The fields of a logged sample that scoring needs."""

    filtered_resps: str | list[str | tuple[float, Any]]
    """A response, a list of responses, or a (log-likelihood, is greedy) tuple per choice."""
    doc: _Pair | None = None
    target: str = ""
    """The pair as JSON, for lmms-eval, which logs no `doc`."""


# The harnesses log numbers as strings, which only a non-strict decoder converts.
_SAMPLE_DECODER = msgspec.json.Decoder(_Sample, strict=False)
_PAIR_DECODER = msgspec.json.Decoder(_Pair)


def is_harness_output(path: Path) -> bool:
    """Return whether `path` is a directory or holds JSON, as opposed to a CSV of answers."""
    if path.is_dir() or path.suffix == ".jsonl":
        return True
    if not path.is_file():  # Reading the start of a pipe would consume it.
        return False
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTE_COUNT).removeprefix(codecs.BOM_UTF8)
    return re.match(rb'\s*\{\s*"', start) is not None


def read_logged_answers(path: Path, labels: Mapping[str, bool]) -> dict[str, bool | None]:
    """Map each logged pair id to its answer, or to None if its response is unparseable.

    `path` is a samples file, or a directory with the samples files of one run. `labels` maps the
    test set's pair ids to their labels. Raises `DataError` for a corrupt line, a duplicate pair, or
    a pair that `labels` lacks or contradicts.
    """
    answers: dict[str, bool | None] = {}
    locations: dict[str, tuple[Path, int]] = {}
    for samples_path in _find_samples_files(path) if path.is_dir() else [path]:
        errors, sample_count = [], 0
        for line_number, line in _iter_lines(samples_path):
            try:
                pair, answer = _parse_sample(line)
            except (ValueError, RecursionError) as error:
                errors.append(
                    f"line {line_number}: invalid sample ({error}). "
                    "Delete the line, or run the harness again."
                )
                continue
            sample_count += 1
            if labels.get(pair.pair_id) != pair.label:
                errors.append(
                    f"line {line_number}: the test set has no pair {pair.pair_id!r} with the label "
                    f"{str(pair.label).lower()}. Pass the test set that the harness ran."
                )
            elif pair.pair_id in locations:
                first_path, first_line_number = locations[pair.pair_id]
                errors.append(
                    f"line {line_number}: {pair.pair_id} duplicates line {first_line_number} of "
                    f"{first_path.name}. Pass a single samples file, of one task and one run."
                )
            else:
                answers[pair.pair_id] = answer
                locations[pair.pair_id] = samples_path, line_number
        if not sample_count:
            raise DataError(
                f"{samples_path} has no valid sample of a scenefold task. {_LOG_REMEDY} "
                "Then pass that directory, or the .jsonl file in it."
            )
        raise_row_errors(samples_path, errors)
    return answers


def _find_samples_files(directory: Path) -> list[Path]:
    """Return the samples files of scenefold tasks under `directory`, which must be of one run.

    The paths of one run differ only in the task's name.
    """
    paths = sorted(filter(Path.is_file, directory.rglob(f"*samples_{TASK_PREFIX}*.jsonl")))
    runs = {(path.parent, _TASK_IN_FILE_NAME_PATTERN.sub("", path.name)) for path in paths}
    if not runs:
        raise DataError(f"{directory} has no samples file of a scenefold task. {_LOG_REMEDY}")
    if len(runs) > 1:
        listing = "".join(f"\n  {path}" for path in paths[-MAX_DISPLAYED_ERRORS:])
        raise UsageError(
            f"{directory} has the samples of {len(runs)} runs. Pass one file, such as:{listing}"
        )
    return paths


def _iter_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the number and content of each non-blank line of the file at `path`."""
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            if not line.isspace():
                yield line_number, line.removeprefix(codecs.BOM_UTF8)


def _parse_sample(line: bytes) -> tuple[_Pair, bool | None]:
    """Return the pair and the answer in the JSON `line`, or raise `ValueError`."""
    sample = _SAMPLE_DECODER.decode(line)
    pair = sample.doc or _PAIR_DECODER.decode(sample.target)
    match sample.filtered_resps:
        case str(response) | [str(response), *_]:
            return pair, parse_response(response)
        case [(false_log_likelihood, _), (true_log_likelihood, _)]:
            # As in the harness, argmax decides a tie or a NaN.
            return pair, bool(np.array([false_log_likelihood, true_log_likelihood]).argmax())
    raise ValueError("`filtered_resps` has neither a response nor two log-likelihoods")
