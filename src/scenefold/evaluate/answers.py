"""Score a system's answers to an entailment test set."""

from dataclasses import asdict, dataclass
from math import sqrt
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, IntArray, encode_column, to_bool_array
from scenefold.core.errors import UsageError
from scenefold.core.preview import Preview, Previewable
from scenefold.core.text import normalize_text
from scenefold.evaluate.csv_columns import read_csv_columns
from scenefold.evaluate.entailment.patterns import PHENOMENA
from scenefold.evaluate.harnesses.samples import is_harness_output, read_logged_answers
from scenefold.evaluate.pairs_file import read_pairs
from scenefold.evaluate.row_errors import raise_row_errors
from scenefold.release.split_filter import filter_by_split

BOOTSTRAP_SAMPLE_COUNT = 2_000

_REQUIRED_COLUMNS = ("pair_id", "answer")
_ANSWER_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "はい"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "いいえ"], False),
}


@dataclass(frozen=True)
class Accuracy:
    """The accuracy on a set of pairs, with its confidence interval."""

    accuracy: float
    interval: tuple[float, float]
    """The 95% confidence interval, from a bootstrap over videos. It contains Wilson's interval."""
    pairs: int
    missing: int
    """The number of pairs without a usable answer, which count as incorrect."""


@dataclass(frozen=True, repr=False)
class AnswerScores(Previewable, Accuracy):
    """The overall accuracy on a test set, and the accuracy per phenomenon."""

    phenomena: dict[str, Accuracy]
    unlogged: int = 0
    """The number of pairs that a harness did not run, which are excluded from the scores."""

    def record(self) -> dict[str, Any]:
        """Return the scores in the format of `scenefold score --json`."""
        return asdict(self)

    def _build_preview(self) -> Preview:
        from scenefold.evaluate.formatting import build_accuracy_preview  # It imports this module.

        return build_accuracy_preview(self)


def score_answers(test_set_directory: Path, answers_path: Path, split: str | None) -> AnswerScores:
    """Score the answers at `answers_path` against the pairs of `split` (all pairs if None).

    A CSV is scored on all those pairs. A harness's samples are scored only on the pairs that they
    contain, as in the harness.
    """
    all_pairs = read_pairs(test_set_directory)
    labels = dict(zip(*all_pairs.select(["pair_id", "label"]).to_pydict().values(), strict=True))
    pairs = split_pairs = filter_by_split(all_pairs, split)
    if is_harness_output(answers_path):
        answers = read_logged_answers(answers_path, labels)
        pairs = split_pairs.filter(pc.is_in(split_pairs["pair_id"], pa.array(list(answers))))
        if not len(pairs):
            raise UsageError(f"{answers_path} has no sample of split {split!r}. Omit --split.")
    else:
        answers = _read_answers(answers_path, set(labels))
    predicted_labels = pa.array(map(answers.get, pairs["pair_id"].to_pylist()), pa.bool_())
    is_answered = to_bool_array(predicted_labels.is_valid())
    is_correct = is_answered & (to_bool_array(predicted_labels) == to_bool_array(pairs["label"]))
    video_codes, pair_phenomena = (
        encode_column(pairs["video_id"]).codes,
        np.array(pairs["phenomenon"].to_pylist()),
    )
    masks = {
        name: pair_phenomena == name
        for name in dict.fromkeys([*PHENOMENA, *pair_phenomena.tolist()])
    }
    accuracies = {
        name: _compute_accuracy(video_codes[mask], is_correct[mask], is_answered[mask])
        for name, mask in masks.items()
        if mask.any()
    }
    return AnswerScores(
        **vars(_compute_accuracy(video_codes, is_correct, is_answered)),
        phenomena=accuracies,
        unlogged=len(split_pairs) - len(pairs),
    )


def _compute_accuracy(
    video_codes: IntArray, is_correct: BoolArray, is_answered: BoolArray
) -> Accuracy:
    """Compute the accuracy of `is_correct` with a bootstrap confidence interval.

    Videos are resampled instead of pairs, because the answers about one video are correlated.
    Resampling finds no variance if all videos score alike, so the interval is widened to contain
    the one for independent pairs.
    """
    video_codes = np.unique(video_codes, return_inverse=True)[1]
    pair_counts, correct_counts = np.bincount(video_codes), np.bincount(video_codes, is_correct)
    rng = np.random.default_rng(0)
    samples = (
        rng.integers(len(pair_counts), size=len(pair_counts)) for _ in range(BOOTSTRAP_SAMPLE_COUNT)
    )
    sample_accuracies = [
        correct_counts[sample].sum() / pair_counts[sample].sum() for sample in samples
    ]
    accuracy, pair_count = float(is_correct.mean()), len(is_correct)
    bounds = [
        *np.quantile(sample_accuracies, [0.025, 0.975]).tolist(),
        *_compute_wilson_interval(accuracy, pair_count),
    ]
    return Accuracy(accuracy, (min(bounds), max(bounds)), pair_count, int((~is_answered).sum()))


def _compute_wilson_interval(accuracy: float, pair_count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval. Importing `scipy.stats` for it would be slow."""
    weight = NormalDist().inv_cdf(0.975) ** 2 / pair_count
    center = (accuracy + weight / 2) / (1 + weight)
    radius = sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4) / (1 + weight)
    return max(center - radius, 0.0), min(center + radius, 1.0)


def _read_answers(answers_path: Path, valid_pair_ids: set[str]) -> dict[str, bool | None]:
    """Map each pair id in the CSV at `answers_path` to its answer, or to None if that is empty.

    Raises `DataError` for an invalid answer, a duplicate id or an id outside `valid_pair_ids`.
    """
    answers: dict[str, bool | None] = {}
    first_row_by_pair_id: dict[str, int] = {}
    errors = []
    for row_number, cells, _ in read_csv_columns(answers_path, _REQUIRED_COLUMNS):
        pair_id, answer = (normalize_text(cell).lower() for cell in cells)
        if pair_id not in valid_pair_ids:
            errors.append(
                f"row {row_number}: the test set has no pair {pair_id!r}. "
                "Check that the answers are for this test set."
            )
        elif first_row_by_pair_id.setdefault(pair_id, row_number) != row_number:
            errors.append(
                f"row {row_number}: {pair_id} duplicates row {first_row_by_pair_id[pair_id]}. "
                "Delete one of the rows."
            )
        elif answer and answer not in _ANSWER_VALUES:
            errors.append(f"row {row_number}: {answer!r} is not a valid answer. Use true or false.")
        answers[pair_id] = _ANSWER_VALUES.get(answer)
    raise_row_errors(answers_path, errors)
    return answers
