"""Flag the labels that a reviewer confirmed or that enough of their video's annotators support."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import IntArray, set_columns, to_bool_array, to_int_array
from scenefold.core.joins import aggregate_groups, has_match, left_join

MIN_CONSENSUS_SUPPORT = 2


def add_consensus(
    labels: pa.Table,
    events: pa.Table,
    annotator_video_pairs: pa.Table,
    partial_annotations: pa.Table | None = None,
) -> pa.Table:
    """Return `labels` with the boolean columns `consensus` and `reviewed`.

    A label has consensus if a decision resolved one of its rows, if its video has one annotator,
    or if at least `MIN_CONSENSUS_SUPPORT` and at least half of the video's annotators support it.
    It is reviewed if decisions resolved all of its rows.

    `events` has the labels' source rows, with `label`, `annotator` and `resolving_decision_index`.
    `annotator_video_pairs` has the video_id and annotator of every submitted row, including rows
    that a reviewer rejected. An annotator in `partial_annotations` does not count for a label that
    starts outside the part that they covered, unless they support it.
    """
    label_indices, is_decided = (
        to_int_array(events["label"]),
        to_bool_array(events["resolving_decision_index"].is_valid()),
    )
    row_counts, decided_counts = (
        np.bincount(indices, minlength=len(labels))
        for indices in (label_indices, label_indices[is_decided])
    )

    videos = aggregate_groups(
        aggregate_groups(annotator_video_pairs, ["video_id", "annotator"]),
        ["video_id"],
        annotator_count=("video_id", "count"),
    )
    label_videos = left_join(labels.select(["video_id"]), videos, ["video_id"])
    annotator_count = to_int_array(label_videos["annotator_count"], null_value=0)
    if partial_annotations:
        absent_count = _count_absent_annotators(labels, events, partial_annotations)
        annotator_count = annotator_count - absent_count
    support = to_int_array(labels["support"])
    has_quorum = (annotator_count == 1) | (
        (support >= MIN_CONSENSUS_SUPPORT) & (2 * support >= annotator_count)
    )
    return set_columns(
        labels, consensus=has_quorum | (decided_counts > 0), reviewed=decided_counts == row_counts
    )


def _count_absent_annotators(
    labels: pa.Table, events: pa.Table, partial_annotations: pa.Table
) -> IntArray:
    """Count, per label, the `partial_annotations` that exclude its start and do not support it."""
    starts = pa.table(
        {
            "video_id": labels["video_id"].cast(pa.string()),
            "label": np.arange(len(labels)),
            "time_ms": labels["start_ms"],
        }
    )
    time_ms = pc.field("time_ms")
    absences = starts.join(
        partial_annotations, "video_id", join_type="inner", use_threads=False
    ).filter((time_ms < pc.field("start_ms")) | (time_ms > pc.field("end_ms")))
    absences = absences.filter(~has_match(absences, events, ["label", "annotator"]))
    return np.bincount(to_int_array(absences["label"]), minlength=len(labels))
