"""Decide which of an annotator's estimated errors need action."""

from enum import StrEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, FloatArray, set_columns, sort_rows
from scenefold.core.joins import aggregate_groups, left_join

MIN_RELATIVE_RECALL = 0.85
"""Relative to the upper quartile of the annotators' recall."""
MIN_ABSOLUTE_RECALL = 0.25
"""Applies if only one annotator's recall is measured, so that there is no quartile."""
MAX_UNSUPPORTED = 0.1
MAX_OFFSET_SECONDS = 0.5
MAX_RELATIVE_SPREAD = 1.5
"""Relative to the median annotator's spread."""
NEGLIGIBLE_SPREAD_SECONDS = 0.5
MAX_PARTIAL_SHARE = 0.1
"""Of the annotator's shared videos."""


class Diagnosis(StrEnum):
    """What an annotator should change. The values are stored in `annotator_quality`."""

    MISSES_ACTIONS = auto()
    UNSUPPORTED_LABELS = auto()
    TIME_OFFSET = auto()
    UNATTRIBUTED_OFFSET = auto()
    """Half of the annotators differ from the other half, and either half could be right."""
    IMPRECISE_BOUNDARIES = auto()
    PARTIAL_WORK = auto()


def diagnose_annotators(
    annotators: pa.Table, estimates: pa.Table, partial_annotations: pa.Table
) -> pa.Table:
    """Return `annotators` with their `estimates`, `partial_videos` and `diagnoses`.

    `annotators` has annotator, videos, shared_videos and labels. An estimate leads to a diagnosis
    only if its whole interval is past the threshold.
    """
    partial_counts = aggregate_groups(
        partial_annotations,
        ["annotator"],
        partial_videos=("video_id", "count"),
        uncovered_labels=("missed_labels", "sum"),
    )
    table = left_join(sort_rows(annotators, ["annotator"]), estimates, ["annotator"])
    table = left_join(table, partial_counts, ["annotator"])
    table = set_columns(
        table, **{name: table[name].fill_null(0) for name in ("partial_videos", "uncovered_labels")}
    )
    masks = _evaluate_rules(
        {name: table[name].cast(pa.float64()).to_numpy() for name in table.column_names[1:]}
    )
    diagnoses = [
        [diagnosis for diagnosis, applies in zip(masks, row, strict=True) if applies]
        for row in zip(*masks.values(), strict=True)
    ]
    return set_columns(table, diagnoses=pa.array(diagnoses, pa.list_(pa.string())))


def _evaluate_rules(columns: dict[str, FloatArray]) -> dict[Diagnosis, BoolArray]:
    """Return the mask of annotators for each diagnosis. A comparison with NaN is false."""
    is_partial = columns["partial_videos"] > MAX_PARTIAL_SHARE * columns["shared_videos"]
    # Stopping early is a diagnosis of its own, so it does not count as missing actions too.
    uncovered_share = columns["uncovered_labels"] / columns["labels"].clip(1)
    recall_where_covered = columns["recall_high"] + columns["recall"] * uncovered_share
    min_recall = MIN_RELATIVE_RECALL * _get_quantile(columns["recall"], 0.75, "higher")
    if np.isfinite(columns["recall"]).sum() == 1:
        min_recall = MIN_ABSOLUTE_RECALL
    max_spread = max(
        MAX_RELATIVE_SPREAD * _get_quantile(columns["boundary_spread"], 0.5, "lower"),
        NEGLIGIBLE_SPREAD_SECONDS,
    )
    min_offset = np.maximum(columns["time_offset_low"], -columns["time_offset_high"])
    is_offset = min_offset > MAX_OFFSET_SECONDS
    return {
        Diagnosis.MISSES_ACTIONS: recall_where_covered < min_recall,
        Diagnosis.UNSUPPORTED_LABELS: columns["unsupported_low"] > MAX_UNSUPPORTED,
        Diagnosis.TIME_OFFSET: is_offset,
        Diagnosis.UNATTRIBUTED_OFFSET: ~is_offset
        & (min_offset + columns["offset_ambiguity"] > 2 * MAX_OFFSET_SECONDS),
        Diagnosis.IMPRECISE_BOUNDARIES: columns["boundary_spread_low"] > max_spread,
        Diagnosis.PARTIAL_WORK: is_partial,
    }


def _get_quantile(values: FloatArray, quantile: float, interpolation: str) -> float:
    (result,) = pc.quantile(values, quantile, interpolation=interpolation).to_pylist()
    return np.nan if result is None else float(result)
