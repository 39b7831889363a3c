"""Detect annotators who numbered a video's people differently from its other annotators."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    mark_group_starts,
)
from scenefold.core.joins import has_match
from scenefold.stages.agreement.labels import AnnotatorLabels, Overlaps

MIN_IOU_PERCENT = 50

_PERSON_LIST_TYPE = pa.list_(pa.string())


class Renumberings(NamedTuple):
    """The best person mapping of each annotation pair: one entry per person, sorted by pair."""

    pair_index: IntArray
    left_person: IntArray
    right_person: IntArray
    match_gain: IntArray
    """For every annotation pair, the number of additional label matches under its mapping."""


class SuspectedSwaps(NamedTuple):
    """For each video, the annotation most likely to be misnumbered, and the proposed fix."""

    annotation_id: pa.Array
    """The annotation that conflicts with the most others, or null if there is no conflict."""
    people: pa.Array
    """The person ids to renumber in that annotation."""
    becomes: pa.Array
    """The new id for each of `people`."""


def find_best_renumberings(
    labels: AnnotatorLabels, overlaps: Overlaps, pair_count: int, min_gain: int
) -> Renumberings:
    """Find, for each annotation pair, the one-to-one person mapping that has the most votes.

    Each overlap with an IoU of at least `MIN_IOU_PERCENT` votes for mapping its left label's people
    to its right label's. Pairs with fewer than `min_gain` mismatched overlaps are skipped.
    """
    is_close = overlaps.iou >= MIN_IOU_PERCENT
    left = overlaps.left_label[is_close]
    right = overlaps.right_label[is_close]
    pair_index = overlaps.pair_index[is_close]
    has_same_people = labels.people_key[left] == labels.people_key[right]
    # A mismatch is no evidence if both labels also match exactly, as when all people wave.
    is_explained = _has_exact_match(has_same_people, pair_index, left) & _has_exact_match(
        has_same_people, pair_index, right
    )
    unexplained_counts = np.bincount(
        pair_index[~has_same_people][~is_explained], minlength=pair_count
    )
    is_candidate = unexplained_counts[pair_index] >= min_gain
    left = left[is_candidate]
    right = right[is_candidate]
    pair_index = pair_index[is_candidate]
    has_same_people = has_same_people[is_candidate]

    person_object_indices = np.flatnonzero(labels.object_person[left] > 0)
    overlap_indices = np.concatenate([np.arange(len(pair_index)), person_object_indices])
    left_person, right_person = (
        np.concatenate(
            [
                labels.subject[label_indices],
                labels.object_person[label_indices[person_object_indices]],
            ]
        )
        for label_indices in (left, right)
    )
    is_winning = _mark_winning_votes(pair_index[overlap_indices], left_person, right_person)
    matches_after_mapping = (
        np.bincount(overlap_indices[~is_winning], minlength=len(pair_index)) == 0
    )
    match_gain = np.bincount(pair_index[matches_after_mapping], minlength=pair_count) - np.bincount(
        pair_index[has_same_people], minlength=pair_count
    )
    winning_indices = np.flatnonzero(is_winning)
    winning_indices = winning_indices[
        np.unique(
            combine_keys(pair_index[overlap_indices], left_person)[winning_indices],
            return_index=True,
        )[1]
    ]
    return Renumberings(
        pair_index[overlap_indices[winning_indices]],
        left_person[winning_indices],
        right_person[winning_indices],
        match_gain,
    )


def find_suspected_swaps(
    labels: AnnotatorLabels,
    renumberings: Renumberings,
    left_annotations: IntArray,
    right_annotations: IntArray,
    video_by_annotation: IntArray,
    min_gain: int,
) -> SuspectedSwaps:
    """Return, for each video, the annotation in the most pairs that gain at least `min_gain`.

    Ties go to an annotation whose people are not numbered in order of appearance.
    `left_annotations` and `right_annotations` are the annotation ids of each pair.
    """
    conflicting_pairs = np.flatnonzero(renumberings.match_gain >= min_gain)
    annotation_ids = np.concatenate(
        [left_annotations[conflicting_pairs], right_annotations[conflicting_pairs]]
    )
    pair_indices = np.tile(conflicting_pairs, 2)
    conflict_counts = np.bincount(annotation_ids, minlength=len(video_by_annotation))
    order = np.lexsort(
        (
            _is_numbered_out_of_order(labels, conflict_counts > 0),
            conflict_counts,
            video_by_annotation,
        )
    )
    top_annotations = order[np.roll(mark_group_starts(video_by_annotation), -1)]
    is_suspected = conflict_counts[top_annotations] > 0
    suspected_ids = pa.array(top_annotations, mask=~is_suspected)

    # Renumber each suspected annotation with the mapping of its highest-gain pair.
    gain_order = np.lexsort((-renumberings.match_gain[pair_indices], annotation_ids))
    best_pair_by_annotation = np.zeros(len(video_by_annotation), np.int64)
    best_indices = gain_order[mark_group_starts(annotation_ids[gain_order])]
    best_pair_by_annotation[annotation_ids[best_indices]] = pair_indices[best_indices]
    people: list[list[str] | None] = [None] * len(suspected_ids)
    becomes = people.copy()
    for video_index in np.flatnonzero(is_suspected).tolist():
        pair_index = best_pair_by_annotation[top_annotations[video_index]]
        entries = slice(*np.searchsorted(renumberings.pair_index, [pair_index, pair_index + 1]))
        sides = [
            renumberings.left_person[entries].tolist(),
            renumberings.right_person[entries].tolist(),
        ]
        old_numbers, new_numbers = (
            sides
            if left_annotations[pair_index] == top_annotations[video_index]
            else reversed(sides)
        )
        permutation = _complete_permutation(dict(zip(old_numbers, new_numbers, strict=True)))
        people[video_index], becomes[video_index] = (
            [f"d{number}" for number in numbers] for numbers in (permutation, permutation.values())
        )
    return SuspectedSwaps(
        suspected_ids, pa.array(people, _PERSON_LIST_TYPE), pa.array(becomes, _PERSON_LIST_TYPE)
    )


def _has_exact_match(
    has_same_people: BoolArray, pair_index: IntArray, label_indices: IntArray
) -> BoolArray:
    """Return, for each overlap with different people, whether its label also matches exactly.

    An exact match is an overlap in the same annotation pair for which `has_same_people` is true.
    """
    overlaps = pa.table({"key": combine_keys(pair_index, label_indices)})
    return has_match(overlaps.filter(~has_same_people), overlaps.filter(has_same_people), ["key"])


def _mark_winning_votes(
    pair_index: IntArray, left_person: IntArray, right_person: IntArray
) -> BoolArray:
    """Return which votes agree with the maximum-weight matching of their pair's people."""
    if not len(pair_index):
        return np.zeros(0, np.bool_)
    from scipy.sparse import coo_array, csgraph

    left_nodes, right_nodes = (
        np.unique(combine_keys(pair_index, people), return_inverse=True)[1]
        for people in (left_person, right_person)
    )
    _, edge_indices, vote_counts = np.unique(
        combine_keys(left_nodes, right_nodes), return_index=True, return_counts=True
    )
    # Ties favor the identity mapping. A dummy node per person allows them to stay unmatched.
    weights = (
        1 + vote_counts + np.where(left_person[edge_indices] == right_person[edge_indices], 0.01, 0)
    )
    dummy_nodes = np.arange(left_nodes.max() + 1)
    rows = np.append(left_nodes[edge_indices], dummy_nodes)
    columns = np.append(right_nodes[edge_indices], right_nodes.max() + 1 + dummy_nodes)
    coordinates = rows.astype(np.int32), columns.astype(np.int32)  # Older SciPy requires int32.
    graph = coo_array((np.append(weights, np.ones(len(dummy_nodes))), coordinates)).tocsr()
    matching = csgraph.min_weight_full_bipartite_matching(graph, maximize=True)[1]
    is_winning: BoolArray = matching[left_nodes] == right_nodes
    return is_winning


def _is_numbered_out_of_order(labels: AnnotatorLabels, annotation_mask: BoolArray) -> BoolArray:
    """Return which annotations in `annotation_mask` introduce a person before a lower number."""
    label_indices = np.flatnonzero(annotation_mask[labels.annotation_id])
    person_object_indices = label_indices[labels.object_person[label_indices] > 0]
    person_numbers = np.concatenate(
        [labels.subject[label_indices], labels.object_person[person_object_indices]]
    )
    label_indices = np.concatenate([label_indices, person_object_indices])
    annotation_ids, start_ms = labels.annotation_id[label_indices], labels.start_ms[label_indices]
    order = np.lexsort((start_ms, person_numbers, annotation_ids))
    first_mentions = order[mark_group_starts(combine_keys(annotation_ids, person_numbers)[order])]
    is_early = ~mark_group_starts(annotation_ids[first_mentions]) & (
        start_ms[first_mentions] < np.roll(start_ms[first_mentions], 1)
    )
    return np.bincount(annotation_ids[first_mentions][is_early], minlength=len(annotation_mask)) > 0


def _complete_permutation(mapping: dict[int, int]) -> dict[int, int]:
    """Extend `mapping` to a permutation by giving displaced people the unused numbers.

    Fixed points are omitted from the result.
    """
    displaced_numbers = set(mapping.values()) - set(mapping)
    unused_numbers = set(mapping) - set(mapping.values())
    mapping |= zip(sorted(displaced_numbers), sorted(unused_numbers), strict=True)
    return {old: new for old, new in sorted(mapping.items()) if old != new}
