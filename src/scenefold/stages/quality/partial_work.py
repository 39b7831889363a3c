"""Detect annotations that cover only part of their video."""

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import BoolArray, FloatArray, IntArray, to_int_array
from scenefold.stages.quality.trials import Trials

MAX_P_VALUE = 0.01
MIN_UNCOVERED_SHARE = 0.15
"""Missed labels must start this far, as a share of the duration, outside the covered part."""


def find_partial_annotations(trials: Trials) -> pa.Table:
    """Return the annotations whose annotator stopped early or started late.

    An annotator stopped early if, for at least half of their partners, so many of the labels that
    they missed start after their own last label starts that chance does not explain it (Fisher's
    exact test). Starting late is symmetric. The columns are video_id, annotator, the covered part
    (start_ms and end_ms), and missed_labels: the most labels that one partner has outside it.
    """
    annotations = trials.annotations
    labels, duration_ms = annotations.labels, annotations.duration_ms[annotations.video_ids.codes]
    # `labels.start_ms` pads instants, which would put a last instant outside the covered part.
    label_start_ms = to_int_array(annotations.rows["start_ms"])[labels.row_index]
    first_start, last_start = duration_ms.copy(), np.zeros_like(duration_ms)
    np.minimum.at(first_start, labels.annotation_id, label_start_ms)
    np.maximum.at(last_start, labels.annotation_id, label_start_ms)

    tested = trials.tested_annotation[trials.pair_index]
    start_ms = label_start_ms[trials.partner_label]
    min_distance_ms = MIN_UNCOVERED_SHARE * duration_ms[tested]
    missed_before, missed_after = (
        _count_significant_misses(trials, distance_ms > 0, distance_ms >= min_distance_ms)
        for distance_ms in (first_start[tested] - start_ms, start_ms - last_start[tested])
    )
    has_labels = first_start <= last_start
    ids = np.flatnonzero(has_labels & (missed_before + missed_after > 0))
    return pa.table(
        {
            **annotations.get_keys(ids),
            "start_ms": np.where(missed_before, first_start, 0)[ids],
            "end_ms": np.where(missed_after, last_start, duration_ms)[ids],
            "missed_labels": (missed_before + missed_after)[ids],
        }
    )


def _count_significant_misses(trials: Trials, is_outside: BoolArray, is_far: BoolArray) -> IntArray:
    """Return each annotation's number of misses that are `is_outside`; 0 if chance explains it."""
    is_missed = ~trials.is_found
    outside_count = trials.sum_by_pair(is_missed & is_outside)
    p_values = _compute_run_probability(
        trials.sum_by_pair(), trials.sum_by_pair(is_missed), outside_count
    )
    is_significant = (p_values < MAX_P_VALUE) & (trials.sum_by_pair(is_missed & is_far) > 0)
    annotation_count = len(trials.annotations.annotators.codes)
    partner_counts, vote_counts = (
        np.bincount(trials.tested_annotation, weights, annotation_count)
        for weights in (None, is_significant)
    )
    missed_counts = np.zeros(annotation_count, np.int64)
    np.maximum.at(missed_counts, trials.tested_annotation, outside_count * is_significant)
    return np.where(2 * vote_counts >= partner_counts, missed_counts, 0)


def _compute_run_probability(
    trial_count: IntArray, miss_count: IntArray, run_length: IntArray
) -> FloatArray:
    """Return the probability that `run_length` given trials are misses, if misses are random."""
    log_factorial = np.cumsum(np.log(np.arange(trial_count.max(initial=0) + 1).clip(1)))
    log_misses, log_trials = (
        log_factorial[count] - log_factorial[count - run_length]
        for count in (miss_count, trial_count)
    )
    probability: FloatArray = np.exp(log_misses - log_trials)
    return probability
