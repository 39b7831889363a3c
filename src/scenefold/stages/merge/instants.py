"""Match different annotators' instants of one event, and move each match to its median."""

from dataclasses import dataclass

import numpy as np

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    concatenate_ranges,
    get_group_ids,
    mark_group_starts,
)
from scenefold.core.intervals import INSTANT_TOLERANCE_MS
from scenefold.stages.merge.group_statistics import compute_group_medians, count_distinct


def align_instants(event_key: IntArray, annotator_codes: IntArray, time_ms: IntArray) -> IntArray:
    """Return, for each instant at `time_ms`, the median time of its cluster.

    A cluster has one `event_key`, at most one time per annotator, and a range of less than
    `INSTANT_TOLERANCE_MS`. The clusters of one event get distinct times.
    """
    # Offset each event into its own time range. A point is a distinct time of an event.
    event_stride = time_ms.max(initial=0) + INSTANT_TOLERANCE_MS
    offset_ms = np.unique(event_key, return_inverse=True)[1] * event_stride
    point_ms, point_by_row = np.unique(offset_ms + time_ms, return_inverse=True)
    # An annotator's repeated rows at one point are one vote.
    vote_rows = np.unique(combine_keys(point_by_row, annotator_codes), return_index=True)[1]
    vote_points = point_by_row[vote_rows]
    cluster_by_point = _cluster_points(point_ms, vote_points, annotator_codes[vote_rows])

    vote_clusters = cluster_by_point[vote_points]
    median_ms = compute_group_medians(
        point_ms[vote_points], vote_clusters, np.bincount(vote_clusters)
    )
    cluster_ms = _separate_equal_times(median_ms)
    aligned_ms: IntArray = cluster_ms[cluster_by_point[point_by_row]] - offset_ms
    return aligned_ms


def _cluster_points(
    point_ms: IntArray, vote_points: IntArray, vote_annotators: IntArray
) -> IntArray:
    """Return the cluster id of each of the sorted `point_ms`, numbered by first point.

    A run is a chain of points within the tolerance. Most runs are one cluster, or have one
    annotator, and only the others need the sequential matching.
    """
    is_run_start = np.diff(point_ms, prepend=-INSTANT_TOLERANCE_MS) >= INSTANT_TOLERANCE_MS
    run_ids, run_starts = get_group_ids(is_run_start), np.flatnonzero(is_run_start)
    annotator_counts = count_distinct(run_ids[vote_points], vote_annotators)
    is_one_cluster = (annotator_counts == np.bincount(run_ids[vote_points])) & (
        np.maximum.reduceat(point_ms, run_starts) - point_ms[run_starts] < INSTANT_TOLERANCE_MS
    )
    cluster_start_ms = np.where(is_one_cluster[run_ids], point_ms[run_starts][run_ids], point_ms)

    is_ambiguous = (~is_one_cluster & (annotator_counts > 1))[run_ids]
    clusters: dict[int, _Cluster] = {}
    votes = np.column_stack([vote_points, point_ms[vote_points], vote_annotators])
    for point, time_ms, annotator in votes[is_ambiguous[vote_points]].tolist():
        cluster = clusters.setdefault(point, _Cluster([point], set(), time_ms, time_ms))
        cluster.annotators.add(annotator)
    annotator_by_point = vote_annotators[mark_group_starts(vote_points)]
    _merge_clusters(clusters, *_list_nearby_pairs(point_ms, annotator_by_point, is_ambiguous))
    cluster_start_ms[is_ambiguous] = [cluster.start_ms for cluster in clusters.values()]
    return np.unique(cluster_start_ms, return_inverse=True)[1]


def _list_nearby_pairs(
    point_ms: IntArray, annotator_by_point: IntArray, is_included: BoolArray
) -> tuple[IntArray, IntArray]:
    """Return the pairs of points within the tolerance, nearest first and then earliest first.

    Points are distinct milliseconds, so the tolerance bounds the number of pairs per point.
    """
    points = np.flatnonzero(is_included)
    pair_counts = np.searchsorted(point_ms, point_ms[points] + INSTANT_TOLERANCE_MS) - points - 1
    left, right = np.repeat(points, pair_counts), concatenate_ranges(points + 1, pair_counts)
    is_candidate = annotator_by_point[left] != annotator_by_point[right]
    left, right = left[is_candidate], right[is_candidate]
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort((point_ms[right] - point_ms[left]).astype(np.uint16), kind="stable")
    return left[order], right[order]


@dataclass(slots=True)
class _Cluster:
    points: list[int]
    annotators: set[int]
    start_ms: int
    end_ms: int


def _merge_clusters(clusters: dict[int, _Cluster], left: IntArray, right: IntArray) -> None:
    """Merge the `clusters` of each pair of points in order, if the result is a valid cluster."""
    for left_point, right_point in zip(left.data, right.data, strict=True):
        cluster, other = clusters[left_point], clusters[right_point]
        if cluster is other or not cluster.annotators.isdisjoint(other.annotators):
            continue
        start_ms, end_ms = min(cluster.start_ms, other.start_ms), max(cluster.end_ms, other.end_ms)
        if end_ms - start_ms < INSTANT_TOLERANCE_MS:
            cluster.points += other.points
            cluster.annotators |= other.annotators
            cluster.start_ms, cluster.end_ms = start_ms, end_ms
            clusters.update(dict.fromkeys(other.points, cluster))


def _separate_equal_times(time_ms: IntArray) -> IntArray:
    """Delay each of `time_ms` by the fewest milliseconds that make all of them distinct.

    Nested clusters can have equal medians, which would be one label. No result is later than the
    event's last point, because every cluster ends at a different point.
    """
    order, ranks = np.argsort(time_ms, kind="stable"), np.arange(len(time_ms))
    distinct_ms = np.empty_like(time_ms)
    distinct_ms[order] = np.maximum.accumulate(time_ms[order] - ranks) + ranks
    return distinct_ms
