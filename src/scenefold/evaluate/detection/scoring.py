"""Compute the mean average precision (mAP) of predictions against a release."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    FloatArray,
    IntArray,
    mark_group_starts,
    set_columns,
    to_int_array,
)
from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND, pad_instants, to_milliseconds
from scenefold.core.preview import Preview, Previewable
from scenefold.core.settings.reading import ReadingSettings
from scenefold.evaluate.detection.classes import ActionClasses
from scenefold.evaluate.detection.matching import (
    IOU_THRESHOLDS,
    compute_average_precisions,
    find_true_positives,
)
from scenefold.evaluate.detection.reader import load_prediction_file, load_prediction_table
from scenefold.logic.lexicon import Lexicon
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release
from scenefold.release.split_filter import filter_by_split, load_videos_with_split

MAX_DISPLAYED_CLASSES = 5
IOU_KEYS = tuple(map(str, IOU_THRESHOLDS))


@dataclass(frozen=True, repr=False)
class DetectionScores(Previewable):
    """A detector's mAP and per-class results, with the label and prediction counts."""

    map: dict[str, float]
    """The mean of the classes' average precisions, by temporal IoU: "0.3", "0.5" and "0.7"."""
    classes: pa.Table
    """Columns predicate, object, labels, predictions and average precision by IoU; best first."""
    labels: int
    predictions: int
    on_other_videos: int
    """The number of predictions ignored because their video is not in the release or split."""
    of_other_classes: int
    """The number of predictions ignored because no label has their predicate and object."""

    def record(self) -> dict[str, Any]:
        """Return the scores in the format of `scenefold score --json`."""
        classes = self.classes.to_pylist()
        return vars(self) | {
            "classes": classes,
            "best": classes[:MAX_DISPLAYED_CLASSES],
            "worst": sorted(classes, key=_get_worst_class_sort_key)[:MAX_DISPLAYED_CLASSES],
        }

    def _build_preview(self) -> Preview:
        from scenefold.evaluate.formatting import build_detection_preview  # It imports this module.

        return build_detection_preview(self)


def score_detections(
    release: Release,
    source: Path | pa.Table,
    settings: ReadingSettings,
    split: str | None,
    match_people: bool,
) -> DetectionScores:
    """Score the predictions in `source` against the consensus labels of `release`.

    Only the videos of `split` are scored (all if None). With `match_people`, person ids are
    remapped first, and a prediction must have the label's subject.
    """
    all_videos = load_videos_with_split(release)
    videos = filter_by_split(all_videos, split)
    if isinstance(source, Path):
        all_predictions = load_prediction_file(source, all_videos, settings)
    else:
        all_predictions = load_prediction_table(source, all_videos)
    predictions = _restrict_to_videos(all_predictions, videos)
    if not len(predictions):
        raise DataError(
            f"No prediction is for a scored video, such as {videos['video_id'][0]}. "
            f"The first prediction is for {all_predictions['video_id'][0]}."
        )
    labels = read_current_table(release, "labels")
    labels = _restrict_to_videos(labels.filter(labels["consensus"]), videos)
    if not len(labels):
        raise DataError(f"Release {release.version} has no consensus label to score against.")
    lexicon = Lexicon.from_release(release)
    classes = ActionClasses(labels, lexicon)
    predictions = classes.split_class_names(predictions)
    predictions = predictions.take(_argsort_descending(predictions["score"].to_numpy()))
    if match_people:
        # Lazy import, because SciPy is slow to import.
        from scenefold.evaluate.detection.person_matching import remap_person_ids

        predictions = remap_person_ids(predictions, labels, lexicon)

    prediction_members, label_members, overlaps = classes.find_member_overlaps(
        predictions, labels, ["video_index", "subject"] if match_people else ["video_index"]
    )
    label_counts, prediction_counts = (
        np.bincount(members.class_index, minlength=len(classes.class_terms))
        for members in (label_members, prediction_members)
    )
    precisions = compute_average_precisions(
        prediction_members.class_index, find_true_positives(overlaps), label_counts
    ).round(12)
    predicates, objects = zip(*classes.class_terms, strict=True)
    class_table = pa.table(
        {
            "predicate": predicates,
            "object": pa.array(objects, pa.string()),
            "labels": label_counts,
            "predictions": prediction_counts,
            **dict(zip(IOU_KEYS, precisions.T, strict=True)),
        }
    )
    return DetectionScores(
        map=dict(zip(IOU_KEYS, precisions.mean(axis=0).tolist(), strict=True)),
        classes=class_table.take(np.lexsort((-label_counts, -precisions.mean(axis=1)))),
        labels=len(labels),
        predictions=len(all_predictions),
        on_other_videos=len(all_predictions) - len(predictions),
        of_other_classes=len(predictions)
        - int(mark_group_starts(prediction_members.row_index).sum()),
    )


def _argsort_descending(scores: FloatArray) -> IntArray:
    """Return the indices that stably sort `scores` in descending order.

    These two unstable sorts are several times faster than NumPy's stable argsort.
    """
    ranks = np.unique(-scores, return_inverse=True)[1]
    return np.sort(ranks * len(scores) + np.arange(len(scores))) % len(scores)


def _restrict_to_videos(rows: pa.Table, videos: pa.Table) -> pa.Table:
    """Filter `rows` to `videos`, add the column `video_index`, and pad instants into spans."""
    rows = set_columns(rows, video_index=pc.index_in(rows["video_id"], videos["video_id"]))
    if rows["video_index"].null_count:
        rows = rows.filter(rows["video_index"].is_valid())
    start, end = (rows[name].to_numpy().copy() for name in ("start_time", "end_time"))
    duration = videos["duration"].take(rows["video_index"]).to_numpy()
    is_instant = (start == end) & (start >= 0) & (start <= duration)
    instant_ms = to_int_array(to_milliseconds(pa.array(start[is_instant])))
    padded_start_ms, padded_end_ms = pad_instants(instant_ms, instant_ms)
    start[is_instant] = padded_start_ms / MS_PER_SECOND
    end[is_instant] = np.minimum(padded_end_ms / MS_PER_SECOND, duration[is_instant])
    return set_columns(rows, start_time=start, end_time=end)


def _get_worst_class_sort_key(row: dict[str, Any]) -> tuple[float, int]:
    return sum(row[iou] for iou in IOU_KEYS), -row["labels"]
