"""Build each annotator's labels, and find their overlaps with other annotators' labels.

An instant is padded to one second, and one annotator's overlapping rows of a triplet are merged.
A label then overlaps few labels of any other annotator, so only overlapping pairs are enumerated.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import (
    EncodedColumn,
    IntArray,
    combine_keys,
    concatenate_ranges,
    encode_column,
    get_group_ids,
    mark_group_starts,
    to_int_array,
)
from scenefold.core.intervals import pad_instants
from scenefold.core.joins import left_join
from scenefold.core.triplets import parse_person_numbers
from scenefold.stages.merge.overlaps import measure_overlaps, merge_intervals


class AnnotatorLabels(NamedTuple):
    """Parallel arrays of labels, sorted by `event_id`, `people_key`, `annotation_id` and time."""

    annotation_id: IntArray
    """Identifies one annotator's labels for one video. Numbered by video, then by annotator."""
    event_id: IntArray
    """Identifies the video, predicate and non-person object, ignoring which people take part."""
    triplet_id: IntArray
    """Identifies the video and the triplet."""
    track_id: IntArray
    """Identifies the annotation and the triplet. The labels of a track do not overlap."""
    subject: IntArray
    """The subject's person number."""
    object_person: IntArray
    """The object's person number, or 0 if the object is not a person."""
    people_key: IntArray
    """`subject` and `object_person` combined into one key."""
    start_ms: IntArray
    end_ms: IntArray
    row_index: IntArray
    """The index of the label's first source row."""


class Annotations(NamedTuple):
    """The annotations of some videos. An annotation is one annotator's labels for one video."""

    rows: pa.Table
    labels: AnnotatorLabels
    video_ids: EncodedColumn
    """The video of each annotation."""
    annotators: EncodedColumn
    """The annotator of each annotation."""
    duration_ms: IntArray
    """The duration of each of `video_ids.values`."""

    def get_keys(self, annotation_ids: IntArray) -> dict[str, pa.Array]:
        """Return the columns video_id and annotator of `annotation_ids`."""
        return {
            "video_id": self.video_ids.decode(self.video_ids.codes[annotation_ids]),
            "annotator": self.annotators.decode(self.annotators.codes[annotation_ids]),
        }


class Overlaps(NamedTuple):
    """Overlapping label pairs of one event by different annotators, sorted by event and time."""

    left_label: IntArray
    """The index of the label with the lower annotation id."""
    right_label: IntArray
    pair_index: IntArray
    """The index of the annotation pair, as listed by `list_pairs_within_groups` per video."""
    intersection_ms: IntArray
    iou: IntArray
    """Intersection over union in percent, rounded down."""


def index_annotations(
    rows: pa.Table, videos: pa.Table, empty_annotations: pa.Table | None = None
) -> Annotations:
    """Number the annotations of `rows` by video and annotator, and build their labels.

    `rows` has annotator, video_id, start_ms, end_ms and the triplet, and `videos` has their
    duration_ms. The pairs in `empty_annotations` are annotations too, with no labels.
    """
    keys = rows.select(["video_id", "annotator"])
    if empty_annotations:
        keys = pa.concat_tables([keys, empty_annotations.cast(keys.schema)])
    video_ids, annotators = encode_column(keys["video_id"]), encode_column(keys["annotator"])
    videos = left_join(
        pa.table({"video_id": video_ids.values}), videos, ["video_id"], require_match=True
    )
    duration_ms = to_int_array(videos["duration_ms"])
    _, first_rows, annotation_ids = np.unique(
        combine_keys(video_ids.codes, annotators.codes), return_index=True, return_inverse=True
    )
    video_codes = video_ids.codes[: len(rows)]
    return Annotations(
        rows,
        _build_labels(rows, video_codes, annotation_ids[: len(rows)], duration_ms[video_codes]),
        video_ids._replace(codes=video_ids.codes[first_rows]),
        annotators._replace(codes=annotators.codes[first_rows]),
        duration_ms,
    )


def _build_labels(
    rows: pa.Table, video_codes: IntArray, annotation_ids: IntArray, duration_ms: IntArray
) -> AnnotatorLabels:
    """Merge each annotation's overlapping `rows` of a triplet into labels, clipped to the video.

    `video_codes`, `annotation_ids` and `duration_ms` have one element per row.
    """
    subject = parse_person_numbers(rows["subject"])
    object_person = parse_person_numbers(rows["object"])
    object_codes = np.where(object_person > 0, 0, encode_column(rows["object"]).codes + 1)
    event_key = combine_keys(video_codes, encode_column(rows["predicate"]).codes, object_codes)
    people_key = combine_keys(subject, object_person)
    start_ms, end_ms = pad_instants(to_int_array(rows["start_ms"]), to_int_array(rows["end_ms"]))
    triplet_key = combine_keys(event_key, people_key)
    track_key = combine_keys(triplet_key, annotation_ids)
    row_indices, start_ms, end_ms = merge_intervals(
        track_key, start_ms, np.minimum(end_ms, duration_ms)
    )
    event_ids, triplet_ids, track_ids = (
        get_group_ids(mark_group_starts(key[row_indices]))
        for key in (event_key, triplet_key, track_key)
    )
    return AnnotatorLabels(
        annotation_ids[row_indices],
        event_ids,
        triplet_ids,
        track_ids,
        subject[row_indices],
        object_person[row_indices],
        people_key[row_indices],
        start_ms,
        end_ms,
        row_indices,
    )


def find_overlaps(labels: AnnotatorLabels, first_pair_index: IntArray) -> Overlaps:
    """Return every pair of `labels` of one event, from different annotations, that overlap.

    `first_pair_index` has, for each annotation, the index of its pair with the next annotation.
    """
    event_offset = labels.event_id * (labels.end_ms.max(initial=0) + 1)
    order = np.argsort(event_offset + labels.start_ms, kind="stable")
    indices = np.arange(len(order))
    stop_indices = np.searchsorted(
        (event_offset + labels.start_ms)[order], (event_offset + labels.end_ms)[order]
    )
    overlap_counts = np.maximum(stop_indices - indices - 1, 0)
    left = np.repeat(order, overlap_counts)
    right = order[concatenate_ranges(indices + 1, overlap_counts)]
    id_difference = labels.annotation_id[right] - labels.annotation_id[left]
    left, right = (
        np.where(id_difference > 0, left, right)[id_difference != 0],
        np.where(id_difference > 0, right, left)[id_difference != 0],
    )

    intersection_ms, union_ms = measure_overlaps(labels.start_ms, labels.end_ms, left, right)
    pair_index = get_pair_index(
        first_pair_index, labels.annotation_id[left], labels.annotation_id[right]
    )
    return Overlaps(left, right, pair_index, intersection_ms, 100 * intersection_ms // union_ms)


def get_pair_index(
    first_pair_index: IntArray, lower_ids: IntArray, higher_ids: IntArray
) -> IntArray:
    """Return the pair index of each pair of annotation ids in `lower_ids` and `higher_ids`."""
    return first_pair_index[lower_ids] + higher_ids - lower_ids - 1


def list_pairs_within_groups(
    group_ids: IntArray, max_distance: int | None = None
) -> tuple[IntArray, IntArray]:
    """Return the arrays (i, j) of all index pairs i < j with equal values in sorted `group_ids`.

    With `max_distance`, only the pairs with j - i <= `max_distance` are listed.
    """
    indices = np.arange(len(group_ids))
    successor_counts = np.searchsorted(group_ids, group_ids, side="right") - indices - 1
    successor_counts = successor_counts.clip(0, max_distance)
    return np.repeat(indices, successor_counts), concatenate_ranges(indices + 1, successor_counts)
