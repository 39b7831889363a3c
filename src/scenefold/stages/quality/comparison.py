"""Sum the trials into small tables. No row depends on how videos are divided into shards."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import FloatArray, IntArray, encode_column, set_columns
from scenefold.core.joins import aggregate_groups
from scenefold.stages.quality.trials import Trials

FOLD_COUNT = 10
"""The number of subsets of the trials, of which the jackknife leaves out one at a time."""
WINDOW_LENGTH_MS = 5000
"""A trial's `window` is the number of such periods before it starts, modulo `FOLD_COUNT`."""


class Comparison(NamedTuple):
    """The sums from which annotators' errors and the labels' completeness are estimated."""

    annotations: pa.Table
    """video_id, annotator and the number of `labels`."""
    pairs: pa.Table
    """For each video_id, tested annotator, partner and window: the number of `trials`, of which
    `found` and `overlapped`; the number of usable `boundaries`, with their `offset_sum` and
    `squared_offset_sum` in ms; and the `discordance` of the `repeated_trials`."""
    predicates: pa.Table
    """For each predicate and number of `annotators` of a video: labels, trials and overlapped."""


def summarize_trials(trials: Trials) -> Comparison:
    """Sum `trials` by annotation, by pair and window, and by predicate."""
    annotations = trials.annotations
    annotation_ids = np.arange(len(annotations.annotators.codes))
    label_counts = np.bincount(annotations.labels.annotation_id, minlength=len(annotation_ids))
    return Comparison(
        pa.table({**annotations.get_keys(annotation_ids), "labels": label_counts}),
        _sum_by_pair_and_window(trials),
        _sum_by_predicate(trials),
    )


def _sum_by_pair_and_window(trials: Trials) -> pa.Table:
    annotations, labels = trials.annotations, trials.annotations.labels
    window = labels.start_ms[trials.partner_label] // WINDOW_LENGTH_MS % FOLD_COUNT
    keys = trials.pair_index * FOLD_COUNT + window
    distinct_keys = np.flatnonzero(np.bincount(keys))

    (start_offset, has_start), (end_offset, has_end) = trials.boundary_offsets
    start_offset, end_offset = start_offset * has_start, end_offset * has_end
    is_repeated, discordance = _compute_discordance(trials)
    values_by_column = {
        "trials": np.ones(len(keys)),
        "found": trials.is_found,
        "overlapped": trials.is_overlapped,
        "boundaries": has_start.astype(np.int64) + has_end,
        "offset_sum": start_offset + end_offset,
        "squared_offset_sum": start_offset**2 + end_offset**2,
        "repeated_trials": is_repeated,
        "discordance": discordance,
    }
    pair_index = distinct_keys // FOLD_COUNT
    return pa.table(
        {
            **annotations.get_keys(trials.tested_annotation[pair_index]),
            "partner": annotations.get_keys(trials.partner_annotation[pair_index])["annotator"],
            "window": distinct_keys % FOLD_COUNT,
            **{
                name: np.bincount(keys, values)[distinct_keys].astype(np.float64)
                for name, values in values_by_column.items()
            },
        }
    )


def _compute_discordance(trials: Trials) -> tuple[IntArray, FloatArray]:
    """Measure how much the trials of one triplet of one partner's annotation differ.

    Returns whether each trial has other such trials and, if it is overlapped, the share of those
    that are not. That share is low if an action that one annotator misses is missed by all.
    """
    track_ids = trials.annotations.labels.track_id[trials.partner_label]
    other_count = np.bincount(track_ids)[track_ids] - 1
    miss_count = np.bincount(track_ids, ~trials.is_overlapped)[track_ids]
    return other_count.clip(0, 1), trials.is_overlapped * miss_count / other_count.clip(1)


def _sum_by_predicate(trials: Trials) -> pa.Table:
    rows, labels, video_ids, *_ = trials.annotations
    predicates = encode_column(rows["predicate"])
    label_count = len(labels.row_index)
    label_table = pa.table(
        {
            "predicate": predicates.codes[labels.row_index],
            "annotators": np.bincount(video_ids.codes)[video_ids.codes][labels.annotation_id],
            "trials": np.bincount(trials.partner_label, minlength=label_count),
            "overlapped": np.bincount(
                trials.partner_label[trials.is_overlapped], minlength=label_count
            ),
        }
    )
    sums = aggregate_groups(
        label_table,
        ["predicate", "annotators"],
        labels=("trials", "count"),
        trials=("trials", "sum"),
        overlapped=("overlapped", "sum"),
    )
    return set_columns(sums, predicate=predicates.values.take(sums["predicate"]))
