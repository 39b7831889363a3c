"""Implement `scenefold score` for test set answers and for a detector's predictions."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from scenefold.core.errors import UsageError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.evaluate.answers import AnswerScores, score_answers
from scenefold.evaluate.detection.columnar_reader import DEFAULT_SUBJECT
from scenefold.evaluate.detection.scoring import DetectionScores, score_detections
from scenefold.evaluate.pairs_file import PAIRS_FILE
from scenefold.release.reader import Release, open_release

if TYPE_CHECKING:
    import pandas as pd

_MAX_FPS = 1e6


def score(
    truth: Release | str | os.PathLike[str],
    results: "str | os.PathLike[str] | pa.Table | pd.DataFrame",
    *,
    split: str | None = None,
    people: bool = False,
    fps: float | None = None,
) -> AnswerScores | DetectionScores:
    """Score `results` against `truth`, on the videos of `split` (all videos if None).

    If `truth` is a test set directory, `results` is a CSV of answers, or the samples file or output
    directory of lm-evaluation-harness or lmms-eval. If it is a release, `results` is a file of
    predictions, or a table with the columns video_id, start_time, end_time, subject, predicate,
    object and score. With `people`, a prediction must also match the label's person. `fps` is the
    frame rate of a file whose times are frame numbers.
    """
    if fps is not None and not 0 < fps <= _MAX_FPS:
        raise UsageError(f"Invalid --fps {fps}: expected frames per second, such as 25.")
    source = Path(results) if isinstance(results, str | os.PathLike) else pa.table(results)
    if not isinstance(truth, Release) and Path(truth, PAIRS_FILE).is_file():
        if people or fps:
            raise UsageError(
                f"{truth} is a test set. --people and --fps apply only to predictions."
            )
        if not isinstance(source, Path):
            raise UsageError(
                "For a test set, `results` must be the path of a CSV file of answers, "
                "or of a harness's samples."
            )
        return score_answers(Path(truth), source, split)
    if isinstance(source, Path) and source.is_dir():
        raise UsageError(
            f"{source} is a directory. Pass a file of predictions, or score a harness's output "
            f"against the test set's directory, which contains {PAIRS_FILE}."
        )
    if fps and not isinstance(source, Path):
        raise UsageError("`fps` does not apply to a table. Divide its times by the frame rate.")
    release = open_release(truth)
    settings = ReadingSettings(subject=DEFAULT_SUBJECT, time_unit="frames" if fps else "s", fps=fps)
    return score_detections(release, source, settings, split, people)
