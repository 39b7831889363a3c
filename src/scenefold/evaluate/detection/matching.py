"""Compute average precision at temporal IoU as ActivityNet does, vectorized over classes."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    FloatArray,
    IntArray,
    concatenate_ranges,
    get_index_in_group,
    mark_group_starts,
    to_bool_array,
)

IOU_THRESHOLDS = (0.3, 0.5, 0.7)
_IOU_TOLERANCE = 1e-9
"""Compensates for floating-point error: 2.1 s / 3 s may be slightly below 0.7."""


class Spans(NamedTuple):
    """The time spans of labels, or of predictions by descending score.

    Two spans can match only if they have the same `group`.
    """

    group: IntArray
    start: FloatArray
    end: FloatArray

    def take_rows(self, indices: IntArray) -> Self:
        """Return the spans at `indices`."""
        return self._replace(
            group=self.group[indices], start=self.start[indices], end=self.end[indices]
        )


class Overlaps(NamedTuple):
    """Parallel arrays of overlapping (prediction, label) pairs and their IoU."""

    prediction_index: IntArray
    label_index: IntArray
    iou: FloatArray


def find_overlaps(predictions: Spans, labels: Spans) -> Overlaps:
    """Return the (prediction, label) pairs whose IoU reaches the lowest threshold.

    Each prediction is compared only with the labels that start close enough to reach it.
    """
    last_second = int(labels.start.max(initial=0)) + 1

    def compute_sort_keys(group: IntArray, seconds: FloatArray) -> IntArray:
        """Return integer keys that sort by `group` and then by `seconds`, rounded down."""
        return group * (last_second + 1) + np.clip(seconds, 0, last_second).astype(np.int64)

    label_order = np.argsort(compute_sort_keys(labels.group, labels.start))
    label_start_keys = compute_sort_keys(labels.group, labels.start)[label_order]
    candidate_indices = np.flatnonzero(
        to_bool_array(pc.is_in(predictions.group, pa.array(labels.group)))
    )
    group, start, end = predictions.take_rows(candidate_indices)
    max_label_duration = (end - start) / (min(IOU_THRESHOLDS) - _IOU_TOLERANCE)
    range_starts = np.searchsorted(
        label_start_keys, compute_sort_keys(group, end - max_label_duration), "left"
    )
    range_lengths = (
        np.searchsorted(label_start_keys, compute_sort_keys(group, end), "right") - range_starts
    )
    prediction_indices, label_indices = (
        np.repeat(candidate_indices, range_lengths),
        label_order[concatenate_ranges(range_starts, range_lengths)],
    )

    predicted_spans, label_spans = (
        predictions.take_rows(prediction_indices),
        labels.take_rows(label_indices),
    )
    intersection = np.minimum(predicted_spans.end, label_spans.end) - np.maximum(
        predicted_spans.start, label_spans.start
    )
    iou = intersection / (
        np.maximum(predicted_spans.end, label_spans.end)
        - np.minimum(predicted_spans.start, label_spans.start)
    )
    meets_threshold = iou >= min(IOU_THRESHOLDS) - _IOU_TOLERANCE
    return Overlaps(
        prediction_indices[meets_threshold], label_indices[meets_threshold], iou[meets_threshold]
    )


def find_true_positives(overlaps: Overlaps) -> list[IntArray]:
    """Return the indices of the true positive predictions, one array per IoU threshold.

    In descending score order, each prediction is matched to the unmatched label with the highest
    IoU. A tie goes to the later label.
    """
    indices_per_threshold = (
        np.flatnonzero(overlaps.iou >= threshold - _IOU_TOLERANCE) for threshold in IOU_THRESHOLDS
    )
    return [
        _match_greedily(
            overlaps.prediction_index[indices], overlaps.label_index[indices], overlaps.iou[indices]
        )
        for indices in indices_per_threshold
    ]


def _match_greedily(
    prediction_indices: IntArray, label_indices: IntArray, iou: FloatArray
) -> IntArray:
    """Match the overlapping pairs greedily, and return the sorted matched prediction indices."""
    # A label matches its first prediction, unless one of its predictions also overlaps another
    # label. Only those few contested labels are matched sequentially.
    label_count, no_prediction = label_indices.max(initial=0) + 1, np.iinfo(np.int64).max
    first_prediction, is_contested = (
        np.full(label_count, no_prediction),
        np.zeros(label_count, np.bool_),
    )
    np.minimum.at(first_prediction, label_indices, prediction_indices)
    is_contested[label_indices[np.bincount(prediction_indices)[prediction_indices] > 1]] = True

    pair_indices = np.flatnonzero(is_contested[label_indices])
    pair_indices = pair_indices[
        np.lexsort(
            (-label_indices[pair_indices], -iou[pair_indices], prediction_indices[pair_indices])
        )
    ]
    prediction_by_label: dict[int, int] = {}
    last_matched = None
    for prediction_index, label_index in zip(
        prediction_indices[pair_indices].tolist(), label_indices[pair_indices].tolist(), strict=True
    ):
        if prediction_index != last_matched and label_index not in prediction_by_label:
            prediction_by_label[label_index] = last_matched = prediction_index
    contested_matches = np.array(list(prediction_by_label.values()), np.int64)
    return np.sort(
        np.concatenate(
            [
                first_prediction[~is_contested & (first_prediction != no_prediction)],
                contested_matches,
            ]
        )
    )


def compute_average_precisions(
    predicted_classes: IntArray, true_positives: list[IntArray], label_counts: IntArray
) -> FloatArray:
    """Return the average precision with one row per class and one column per IoU threshold.

    `predicted_classes` is in descending score order, `true_positives` has one array of indices into
    it per threshold, and `label_counts` has the number of labels per class.
    """
    prediction_count = len(predicted_classes)
    sorted_keys = np.sort(predicted_classes * prediction_count + np.arange(prediction_count))
    columns = []
    for indices in true_positives:
        indices = indices[np.argsort(predicted_classes[indices], kind="stable")]
        classes = predicted_classes[indices]
        positions, class_starts = (
            np.searchsorted(sorted_keys, classes * prediction_count + offset)
            for offset in (indices, 0)
        )
        precision = (get_index_in_group(mark_group_starts(classes)) + 1) / (
            positions - class_starts + 1
        )
        # Interpolate each precision to the maximum at any later rank in its class. Subtracting
        # the class index lets one cumulative maximum handle all classes.
        interpolated_precision = np.maximum.accumulate((precision - classes)[::-1])[::-1] + classes
        columns.append(
            np.bincount(classes, interpolated_precision, len(label_counts)) / label_counts
        )
    return np.stack(columns, axis=1)
