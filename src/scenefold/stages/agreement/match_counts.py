"""Count label matches between annotators. Counts are integers, so shards sum exactly."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    mark_group_starts,
)
from scenefold.core.joins import has_match
from scenefold.core.triplets import NOTHING_HAPPENS
from scenefold.stages.agreement.labels import (
    Annotations,
    AnnotatorLabels,
    Overlaps,
    find_overlaps,
    get_pair_index,
    list_pairs_within_groups,
)
from scenefold.stages.agreement.renumbering import find_best_renumberings, find_suspected_swaps

IOU_THRESHOLDS = (30, 50, 70)
"""Temporal IoU, in percent."""


class MatchCounts(NamedTuple):
    """Agreement counts per video, per annotator pair and per annotator.

    `videos` and `pairs` have `compared`, `matched_*` and the offset sums. For alpha they also have,
    in milliseconds, the total rated time (`rated_ms`), the time rated as true (`positive_ms`)
    and the `disagreement`.
    """

    videos: pa.Table
    pairs: pa.Table
    annotators: pa.Table
    """Has only the columns annotator, videos, shared_videos and labels."""


def find_empty_annotations(rows: pa.Table, videos: pa.Table) -> pa.Table:
    """Return video_id and annotator of the "nothing happens" `rows` whose video is in `videos`."""
    empty_annotations = rows.select(["video_id", "annotator"]).filter(
        pc.equal(rows["predicate"], NOTHING_HAPPENS)
    )
    return empty_annotations.filter(has_match(empty_annotations, videos, ["video_id"]))


def count_matches(annotations: Annotations, swap_margin: int) -> MatchCounts:
    """Compare the `annotations` within each video, and detect swapped person ids.

    A swap is suspected if renumbering gains at least `swap_margin` matches.
    """
    _, labels, video_ids, annotators, duration_ms = annotations
    video_by_annotation, annotator_by_annotation = video_ids.codes, annotators.codes
    left_annotations, right_annotations = list_pairs_within_groups(video_by_annotation)
    first_pair_index = np.searchsorted(left_annotations, np.arange(len(video_by_annotation)))
    overlaps = find_overlaps(labels, first_pair_index)
    counts = _count_pair_matches(
        labels, overlaps, left_annotations, right_annotations, first_pair_index
    )
    counts["rated_ms"] = (
        2 * counts.pop("triplets") * duration_ms[video_by_annotation[left_annotations]]
    )
    renumberings = find_best_renumberings(labels, overlaps, len(left_annotations), swap_margin)
    suspected_ids, people, becomes = find_suspected_swaps(
        labels, renumberings, left_annotations, right_annotations, video_by_annotation, swap_margin
    )

    annotator_counts = np.bincount(video_by_annotation, minlength=len(duration_ms))
    label_counts = {
        "labels": np.ones_like(labels.annotation_id),
        "positive_ms": labels.end_ms - labels.start_ms,
    }
    video_counts = _sum_counts_by_group(
        video_by_annotation[left_annotations], len(annotator_counts), counts
    )
    video_by_label = video_by_annotation[labels.annotation_id]
    triplet_counts = np.bincount(
        video_by_label[mark_group_starts(labels.triplet_id)],
        minlength=len(annotator_counts),
    )
    video_table = {
        "video_id": video_ids.values,
        "annotators": annotator_counts,
        "suspected_swap": annotators.decode(annotator_by_annotation).take(suspected_ids),
        "people": people,
        "becomes": becomes,
        **video_counts,
        **_sum_counts_by_group(video_by_label, len(annotator_counts), label_counts),
        "rated_ms": annotator_counts * triplet_counts * duration_ms,
        "disagreement": video_counts["disagreement"] / np.maximum(annotator_counts - 1, 1),
    }

    annotator_count = len(annotators.values)
    annotator_pair_keys, annotator_pair_ids = np.unique(
        annotator_by_annotation[left_annotations] * annotator_count
        + annotator_by_annotation[right_annotations],
        return_inverse=True,
    )
    swap_counts = (renumberings.match_gain >= swap_margin).astype(np.int64)
    counts |= {"videos": np.ones_like(left_annotations), "suspected_swaps": swap_counts}
    pair_table = {
        "annotator": annotators.decode(annotator_pair_keys // annotator_count),
        "other": annotators.decode(annotator_pair_keys % annotator_count),
        **_sum_counts_by_group(annotator_pair_ids, len(annotator_pair_keys), counts),
    }
    annotator_table = {
        "annotator": annotators.values,
        "videos": np.bincount(annotator_by_annotation, minlength=annotator_count),
        "shared_videos": np.bincount(
            annotator_by_annotation[annotator_counts[video_by_annotation] > 1],
            minlength=annotator_count,
        ),
        "labels": np.bincount(
            annotator_by_annotation[labels.annotation_id], minlength=annotator_count
        ),
    }
    return MatchCounts(pa.table(video_table), pa.table(pair_table), pa.table(annotator_table))


def _count_pair_matches(
    labels: AnnotatorLabels,
    overlaps: Overlaps,
    left_annotations: IntArray,
    right_annotations: IntArray,
    first_pair_index: IntArray,
) -> dict[str, IntArray]:
    """Return the agreement counts by column name, with one element per annotation pair."""

    def sum_by_pair(pair_index: IntArray, values: IntArray | int = 1) -> IntArray:
        return _sum_by_group(pair_index, len(left_annotations), values)

    def sum_both_annotations(annotation_ids: IntArray, values: IntArray | int = 1) -> IntArray:
        annotation_sums = _sum_by_group(annotation_ids, len(first_pair_index), values)
        return annotation_sums[left_annotations] + annotation_sums[right_annotations]

    has_same_people = (
        labels.people_key[overlaps.left_label] == labels.people_key[overlaps.right_label]
    )
    left, right, pair_index, intersection_ms, iou = (field[has_same_people] for field in overlaps)
    is_track_start = mark_group_starts(labels.track_id)
    track_annotations = labels.annotation_id[is_track_start]
    left_tracks, right_tracks = list_pairs_within_groups(labels.triplet_id[is_track_start])
    positive_ms = sum_both_annotations(labels.annotation_id, labels.end_ms - labels.start_ms)
    counts = {
        "compared": sum_both_annotations(labels.annotation_id),
        "triplets": sum_both_annotations(track_annotations)
        - sum_by_pair(
            get_pair_index(
                first_pair_index, track_annotations[left_tracks], track_annotations[right_tracks]
            )
        ),
        "positive_ms": positive_ms,
        "disagreement": positive_ms - 2 * sum_by_pair(pair_index, intersection_ms),
    }
    candidate_indices = np.flatnonzero(iou >= IOU_THRESHOLDS[0])
    candidate_indices = candidate_indices[
        np.argsort(
            combine_keys(pair_index[candidate_indices], labels.people_key[left[candidate_indices]]),
            kind="stable",
        )
    ]
    left = left[candidate_indices]
    right = right[candidate_indices]
    pair_index = pair_index[candidate_indices]
    iou = iou[candidate_indices]
    for threshold in reversed(IOU_THRESHOLDS):
        is_matched = iou >= threshold
        is_matched[is_matched] = _match_one_to_one(
            pair_index[is_matched], left[is_matched], right[is_matched]
        )
        counts[f"matched_{threshold}"] = sum_by_pair(pair_index[is_matched])
    left, right, pair_index = left[is_matched], right[is_matched], pair_index[is_matched]
    for name, times in (("start_offsets", labels.start_ms), ("end_offsets", labels.end_ms)):
        counts[name] = sum_by_pair(pair_index, np.abs(times[left] - times[right]))
    return counts


def _match_one_to_one(pair_index: IntArray, left: IntArray, right: IntArray) -> BoolArray:
    """Return a mask of the edges (`left`, `right`) in a maximum one-to-one matching per pair.

    Edges never cross in time, so greedily selecting the earliest is optimal.
    """
    is_selected = np.ones(len(pair_index), np.bool_)
    conflicting_edges = np.flatnonzero(
        ~mark_group_starts(pair_index) & ~(mark_group_starts(left) & mark_group_starts(right))
    )
    last_selected = 0
    for edge in conflicting_edges.tolist():
        last_selected = edge - 1 if is_selected[edge - 1] else last_selected
        is_selected[edge] = (
            left[edge] != left[last_selected] and right[edge] != right[last_selected]
        )
    return is_selected


def _sum_by_group(group_ids: IntArray, group_count: int, values: IntArray | int) -> IntArray:
    sums = np.zeros(group_count, np.int64)
    np.add.at(sums, group_ids, values)
    return sums


def _sum_counts_by_group(
    group_ids: IntArray, group_count: int, counts: Mapping[str, IntArray]
) -> dict[str, IntArray]:
    return {name: _sum_by_group(group_ids, group_count, values) for name, values in counts.items()}
