"""Search tracks. A track is one annotation's labels with one triplet, sorted and disjoint."""

import numpy as np

from scenefold.core.arrays import BoolArray, IntArray, mark_group_starts
from scenefold.stages.agreement.labels import AnnotatorLabels


class TrackIndex:
    """The tracks of `labels`. In each method, the arguments have one element per query."""

    def __init__(self, labels: AnnotatorLabels, annotation_count: int) -> None:
        self._labels, self._annotation_count = labels, annotation_count
        label_counts = np.bincount(labels.track_id)
        self._last_label = np.cumsum(label_counts) - 1
        self._first_label = self._last_label - label_counts + 1
        self._doubled_midpoints = labels.start_ms + labels.end_ms

    def find_tracks(
        self, label_indices: IntArray, annotation_ids: IntArray
    ) -> tuple[IntArray, BoolArray]:
        """Return the id of each annotation's track with the label's triplet, and whether it exists.

        The id is valid but arbitrary if the track does not exist.
        """
        triplet_keys = self._labels.triplet_id * self._annotation_count
        track_keys = (triplet_keys + self._labels.annotation_id)[self._first_label]
        query_keys = triplet_keys[label_indices] + annotation_ids
        track_ids = np.searchsorted(track_keys, query_keys).clip(None, len(track_keys) - 1)
        return track_ids, track_keys[track_ids] == query_keys

    def has_overlap(self, track_ids: IntArray, label_indices: IntArray) -> BoolArray:
        """Return whether a label of each track overlaps the label of `label_indices`."""
        starts, ends = self._labels.start_ms, self._labels.end_ms
        query_starts, query_ends = starts[label_indices], ends[label_indices]
        candidates = self._find_next_labels(track_ids, ends, query_starts)
        return (starts[candidates] < query_ends) & (ends[candidates] > query_starts)

    def find_nearest_labels(self, track_ids: IntArray, label_indices: IntArray) -> IntArray:
        """Return each track's label whose midpoint is nearest to that of `label_indices`."""
        midpoints = self._doubled_midpoints
        query_midpoints = midpoints[label_indices]
        later = self._find_next_labels(track_ids, midpoints, query_midpoints)
        earlier = np.maximum(later - 1, self._first_label[track_ids])
        is_later_nearer = midpoints[later] - query_midpoints < query_midpoints - midpoints[earlier]
        return np.where(is_later_nearer, later, earlier)

    def mark_isolated_labels(self, max_gap_ms: int) -> BoolArray:
        """Return the mask of all labels with no other label of their track within `max_gap_ms`."""
        labels = self._labels
        gap_ms = labels.start_ms - np.roll(labels.end_ms, 1)
        has_close_predecessor = ~mark_group_starts(labels.track_id) & (gap_ms <= max_gap_ms)
        return ~has_close_predecessor & ~np.roll(has_close_predecessor, -1)

    def _find_next_labels(
        self, track_ids: IntArray, times: IntArray, query_times: IntArray
    ) -> IntArray:
        """Return each track's first label with `times` after `query_times`, or else its last."""
        # Offsetting each track past the previous one lets one binary search cover all tracks.
        stride = times.max(initial=0) + 1
        keys, query_keys = self._labels.track_id * stride + times, track_ids * stride + query_times
        next_labels = np.searchsorted(keys, query_keys, side="right")
        return np.asarray(np.minimum(next_labels, self._last_label[track_ids]))
