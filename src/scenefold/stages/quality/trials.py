"""Test whether an annotator has each label of their partners. Each such test is a trial.

Unlike agreement, a trial tolerates a few seconds of offset, so that a late annotator does not
appear to miss actions.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import BoolArray, IntArray, concatenate_ranges, is_in
from scenefold.stages.agreement.labels import Annotations, list_pairs_within_groups
from scenefold.stages.merge.overlaps import measure_overlaps
from scenefold.stages.quality.tracks import TrackIndex

TOLERANCE_MS = 5000
"""The largest gap between two labels of one action, and the largest difference in their lengths."""
EDGE_MARGIN_MS = 1000
"""A boundary this near to an end of the video may have been clipped, so it shows no offset."""
MAX_DEVIATION_MS = 3000
"""An offset this far from the mean of its pair of annotations is taken to be a mismatch."""
MAX_PARTNER_DISTANCE = 3
"""An annotation is compared with at most this many before it and after it, in name order."""


@dataclass(frozen=True)
class Trials:
    """One trial for each ordered pair of annotations and each label of the pair's partner."""

    annotations: Annotations
    tested_annotation: IntArray
    """For each pair, the id of the annotation that is searched."""
    partner_annotation: IntArray
    """For each pair, the id of the annotation whose labels are searched for."""
    pair_index: IntArray
    """For each trial, its pair. This and the following arrays are sorted by pair."""
    partner_label: IntArray
    tested_label: IntArray
    """The tested annotation's nearest label with the same triplet. Arbitrary unless `is_found`."""
    is_overlapped: BoolArray
    """Whether a label with the same triplet overlaps `partner_label`."""
    is_found: BoolArray
    """Whether `is_overlapped`, or both labels are each other's nearest, within the tolerance."""
    is_aligned: BoolArray
    """Whether both labels are each other's nearest, have similar lengths, and have no other label
    of their triplet within the tolerance."""

    def sum_by_pair(self, values: IntArray | BoolArray | None = None) -> IntArray:
        """Return the sum of the trials' `values` for each pair, or else its number of trials."""
        sums = np.bincount(self.pair_index, values, len(self.tested_annotation))
        return sums.astype(np.int64)

    @cached_property
    def boundary_offsets(self) -> list[tuple[IntArray, BoolArray]]:
        """For starts and for ends, each trial's offset in ms and whether it is usable."""
        labels, video_codes = self.annotations.labels, self.annotations.video_ids.codes
        duration_ms = self.annotations.duration_ms[video_codes]
        last_end_ms = np.zeros_like(duration_ms)
        np.maximum.at(last_end_ms, labels.annotation_id, labels.end_ms)
        # If one annotator stops early, their last labels are truncated, as at the video's end.
        last_ends = last_end_ms[self.tested_annotation], last_end_ms[self.partner_annotation]
        is_truncated = np.abs(last_ends[0] - last_ends[1]) > TOLERANCE_MS
        stop_ms = np.where(
            is_truncated, np.minimum(*last_ends), duration_ms[self.tested_annotation]
        )
        max_time_ms = (stop_ms - EDGE_MARGIN_MS)[self.pair_index]
        offsets = []
        for times in (labels.start_ms, labels.end_ms):
            tested_ms, partner_ms = times[self.tested_label], times[self.partner_label]
            is_usable = (
                self.is_aligned
                & (np.minimum(tested_ms, partner_ms) > EDGE_MARGIN_MS)
                & (np.maximum(tested_ms, partner_ms) < max_time_ms)
            )
            offset_ms = tested_ms - partner_ms
            mean_ms = self.sum_by_pair(offset_ms * is_usable) // self.sum_by_pair(is_usable).clip(1)
            is_outlier = np.abs(offset_ms - mean_ms[self.pair_index]) > MAX_DEVIATION_MS
            offsets.append((offset_ms, is_usable & ~is_outlier))
        return offsets


def run_trials(annotations: Annotations, references: Collection[str] = ()) -> Trials:
    """Search each of `annotations` for the labels of the others in its video.

    If `references` names some of the annotators, only compare those with the other annotators.
    """
    left, right = _list_annotation_pairs(annotations, references)
    tested, partner = np.concatenate([left, right]), np.concatenate([right, left])
    pair_index, partner_label = _list_labels(annotations, partner)

    labels = annotations.labels
    tracks = TrackIndex(labels, len(annotations.annotators.codes))
    tested_track, has_track = tracks.find_tracks(partner_label, tested[pair_index])
    is_overlapped = has_track & tracks.has_overlap(tested_track, partner_label)
    tested_label = tracks.find_nearest_labels(tested_track, partner_label)
    reverse_label = tracks.find_nearest_labels(labels.track_id[partner_label], tested_label)
    intersection_ms, _ = measure_overlaps(
        labels.start_ms, labels.end_ms, tested_label, partner_label
    )
    is_mutual = has_track & (reverse_label == partner_label) & (-intersection_ms <= TOLERANCE_MS)

    length_ms = labels.end_ms - labels.start_ms
    has_similar_length = np.abs(length_ms[tested_label] - length_ms[partner_label]) <= TOLERANCE_MS
    is_isolated = tracks.mark_isolated_labels(TOLERANCE_MS)
    is_unambiguous = is_isolated[tested_label] & is_isolated[partner_label]
    return Trials(
        annotations,
        tested,
        partner,
        pair_index,
        partner_label,
        tested_label,
        is_overlapped,
        is_found=is_overlapped | is_mutual,
        is_aligned=is_mutual & is_unambiguous & has_similar_length,
    )


def _list_annotation_pairs(
    annotations: Annotations, references: Collection[str]
) -> tuple[IntArray, IntArray]:
    if not references:
        return list_pairs_within_groups(annotations.video_ids.codes, MAX_PARTNER_DISTANCE)
    left, right = list_pairs_within_groups(annotations.video_ids.codes)
    annotators = annotations.annotators
    is_reference = is_in(annotators.values, pa.array(list(references)))[annotators.codes]
    is_mixed = is_reference[left] != is_reference[right]
    return left[is_mixed], right[is_mixed]


def _list_labels(annotations: Annotations, annotation_ids: IntArray) -> tuple[IntArray, IntArray]:
    """Return, for each label of each of `annotation_ids`, the index of that id and of the label."""
    annotation_by_label = annotations.labels.annotation_id
    label_counts = np.bincount(annotation_by_label, minlength=len(annotations.annotators.codes))
    group_starts = np.cumsum(label_counts) - label_counts
    counts = label_counts[annotation_ids]
    labels_by_annotation = np.argsort(annotation_by_label, kind="stable")
    label_indices = labels_by_annotation[concatenate_ranges(group_starts[annotation_ids], counts)]
    return np.repeat(np.arange(len(counts)), counts), label_indices
