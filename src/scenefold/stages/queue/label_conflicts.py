"""Find the labels that merging cannot resolve, and score each with an uncertainty from 0 to 1."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    combine_keys,
    encode_column,
    mark_group_starts,
    set_columns,
    sort_rows,
    to_bool_array,
    to_int_array,
)
from scenefold.core.intervals import pad_instants, to_half_open_ticks
from scenefold.core.joins import aggregate_groups, has_match, mark_duplicates
from scenefold.core.settings.quality import ReviewSettings
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import round_to_milliseconds
from scenefold.stages.merge.overlaps import measure_overlaps

MAX_NEIGHBORS = 8
"""The number of labels on each side that are compared for wording conflicts; bounds the cost."""


class LabelConflicts(NamedTuple):
    """The conflicts of one queue `kind`, as parallel arrays."""

    kind: str
    uncertainty: FloatArray
    label_index: IntArray
    other_label_index: IntArray
    """The label that may describe the same event; equal to `label_index` if there is none."""


class _LabelSources(NamedTuple):
    """For each label, the annotators and decisions of its source rows."""

    has_one_annotator: BoolArray
    annotator_code: IntArray
    """Identifies the label's annotator where `has_one_annotator`."""
    is_resolved: BoolArray
    """Whether decisions resolved all of the label's rows."""
    first_decision_index: IntArray
    """The oldest of these decisions where `is_resolved`."""


def find_label_conflicts(
    labels: pa.Table,
    events: pa.Table,
    video_annotator_counts: IntArray,
    settings: ReviewSettings,
) -> list[LabelConflicts]:
    """Return the conflicts among `labels`, as one `LabelConflicts` per queue kind.

    `events` has the source rows, with `label` and `resolving_decision_index`.
    `video_annotator_counts` has, for each label, the number of annotators of its video.
    """
    start_ticks, end_ticks = to_half_open_ticks(
        to_int_array(events["start_ms"]), to_int_array(events["end_ms"])
    )
    events = set_columns(
        events.select(["label", "resolving_decision_index"]),
        annotator_code=encode_column(events["annotator"]).codes,
        is_resolved=events["resolving_decision_index"].is_valid(),
        is_instant=pc.equal(events["start_ms"], events["end_ms"]),
        start_tick=start_ticks,
        end_tick=end_ticks,
    )
    # Every label has an event, so the sorted aggregates are aligned with `labels`.
    aggregates = aggregate_groups(
        events,
        ["label"],
        annotator_code=("annotator_code", "min"),
        is_resolved=("is_resolved", "all"),
        is_instant=("is_instant", "all"),
        first_decision_index=("resolving_decision_index", "min"),
        min_start=("start_tick", "min"),
        max_start=("start_tick", "max"),
        min_end=("end_tick", "min"),
        max_end=("end_tick", "max"),
    )
    aggregates = sort_rows(aggregates, ["label"])
    sources = _LabelSources(
        to_int_array(labels["support"]) == 1,
        to_int_array(aggregates["annotator_code"]),
        to_bool_array(aggregates["is_resolved"]),
        to_int_array(aggregates["first_decision_index"], null_value=0),
    )
    codes = {name: encode_column(labels[name]).codes for name in ("video_id", *TRIPLET)}
    start_ms, end_ms = to_int_array(labels["start_ms"]), to_int_array(labels["end_ms"])
    event_key = combine_keys(*codes.values())
    adjacent_conflicts = list(
        _find_adjacent_labels(event_key, start_ms, end_ms, events, sources, settings)
    )
    similar_pairs = _find_similar_pairs(codes, *pad_instants(start_ms, end_ms), sources)
    left, right, similarity = _select_wording_conflicts(similar_pairs, events, sources)

    is_unresolved = _is_either_label_unresolved(sources, left, right)
    is_lone = sources.has_one_annotator & (video_annotator_counts > 1) & ~sources.is_resolved
    is_lone[left] = is_lone[right] = False
    for conflicts in adjacent_conflicts:
        is_lone[conflicts.label_index] = is_lone[conflicts.other_label_index] = False
    lone_indices = np.flatnonzero(is_lone)
    return [
        *adjacent_conflicts,
        *_find_inconsistent_merges(aggregates, ~sources.is_resolved, settings),
        LabelConflicts(
            "other_words",
            0.4 + 0.3 * similarity[is_unresolved],
            left[is_unresolved],
            right[is_unresolved],
        ),
        LabelConflicts(
            "lone", 0.4 * (1 - 1 / video_annotator_counts[lone_indices]), lone_indices, lone_indices
        ),
    ]


def _find_inconsistent_merges(
    aggregates: pa.Table, is_unresolved: BoolArray, settings: ReviewSettings
) -> Iterator[LabelConflicts]:
    """Yield the labels whose rows have no common overlap (`chain`) or differ much (`far_apart`)."""
    min_start, max_start, min_end, max_end = (
        to_int_array(aggregates[name]) for name in ("min_start", "max_start", "min_end", "max_end")
    )
    extent = max_end - min_start
    # Instants merge without overlapping.
    is_chain = (max_start >= min_end) & ~to_bool_array(aggregates["is_instant"])
    spread = np.maximum(max_start - min_start, max_end - min_end)
    is_far_apart = spread // 2 > round_to_milliseconds(settings.far_apart_seconds)
    for kind, mask, uncertainty in (
        ("chain", is_chain, 0.7 + 0.2 * (max_start - min_end) / extent),
        ("far_apart", is_far_apart & ~is_chain, 0.3 + 0.4 * spread / extent),
    ):
        indices = np.flatnonzero(mask & is_unresolved)
        yield LabelConflicts(kind, uncertainty[indices], indices, indices)


def _find_adjacent_labels(
    event_key: IntArray,
    start_ms: IntArray,
    end_ms: IntArray,
    events: pa.Table,
    sources: _LabelSources,
    settings: ReviewSettings,
) -> Iterator[LabelConflicts]:
    """Yield label pairs of one triplet that overlap (`overlap`) or nearly touch (`near_miss`).

    Labels of one triplet overlap only as the result of a decision.
    """
    order = np.argsort(event_key, kind="stable")
    start_ticks, end_ticks = to_half_open_ticks(start_ms, end_ms)
    # Compare each label with the preceding label of its triplet that ends latest.
    is_group_start = mark_group_starts(event_key[order])
    offset_ends = end_ticks[order] + np.cumsum(is_group_start) * (end_ticks.max(initial=0) + 1)
    latest_end_indices = np.where(
        offset_ends == np.maximum.accumulate(offset_ends), np.arange(len(order)), 0
    )
    successor_indices = np.flatnonzero(~is_group_start)
    left = order[np.maximum.accumulate(latest_end_indices)[successor_indices - 1]]
    right = order[successor_indices]

    gap_ms, overlaps = start_ms[right] - end_ms[left], start_ticks[right] < end_ticks[left]
    is_unresolved = _is_either_label_unresolved(sources, left, right)
    has_same_decision = ~is_unresolved & (
        sources.first_decision_index[left] == sources.first_decision_index[right]
    )
    has_different_annotators = (
        sources.has_one_annotator[left]
        & sources.has_one_annotator[right]
        & (sources.annotator_code[left] != sources.annotator_code[right])
    )
    is_small_gap = gap_ms <= round_to_milliseconds(settings.near_miss_seconds)
    # The tolerance or a decision can split the annotators of one instant among two labels.
    is_instant = start_ms == end_ms
    instant_pairs = np.flatnonzero(is_small_gap & is_instant[left] & is_instant[right])
    has_different_annotators[instant_pairs] = ~_has_common_annotator(
        left[instant_pairs], right[instant_pairs], events
    )
    is_near = (gap_ms == 0) | (has_different_annotators & is_small_gap)
    for kind, mask, uncertainty in (
        ("overlap", overlaps & ~has_same_decision, np.full(len(gap_ms), 0.92)),
        (
            "near_miss",
            is_near & ~overlaps & is_unresolved,
            np.where(has_different_annotators, 0.6, 0.4),
        ),
    ):
        yield LabelConflicts(kind, uncertainty[mask], left[mask], right[mask])


def _has_common_annotator(left: IntArray, right: IntArray, events: pa.Table) -> BoolArray:
    """Return whether an annotator has `events` in both labels of each pair. `right` is distinct."""
    sources = events.select(["label", "annotator_code"])
    # A join on several keys hashes all of its right table, and few labels are in a pair.
    sources = sources.filter(np.isin(to_int_array(sources["label"]), [left, right]))
    pairs = pa.table({"label": right, "left": left})
    right_sources = sources.join(pairs, "label", join_type="inner", use_threads=False)
    keys = set_columns(right_sources, label=right_sources["left"])
    is_shared = has_match(keys, sources, ["label", "annotator_code"])
    return np.isin(right, to_int_array(right_sources["label"])[is_shared])


def _find_similar_pairs(
    codes: dict[str, IntArray], start_ms: IntArray, end_ms: IntArray, sources: _LabelSources
) -> pa.Table:
    """Return the pairs of labels with the same subject, similar spans and different terms.

    The columns are `label`, `other_label` and `similarity` (weighted IoU). Each pair occurs in both
    directions. A label is compared only with its `MAX_NEIGHBORS` neighbours in time on each side.
    """
    subject_key = combine_keys(codes["video_id"], codes["subject"])
    action_key = combine_keys(codes["predicate"], codes["object"])
    midpoint_order = np.argsort(combine_keys(subject_key, start_ms + end_ms), kind="stable")
    candidates = []
    # Labels with the same predicate or object need an IoU of 0.5; all others need 0.8.
    searches = (codes["predicate"], 0.5, 1.0), (codes["object"], 0.5, 1.0), (None, 0.8, 0.5)
    for shared_codes, min_iou, weight in searches:
        order = (
            midpoint_order[sources.has_one_annotator[midpoint_order]]
            if shared_codes is None
            else midpoint_order
        )
        group_key = subject_key if shared_codes is None else combine_keys(subject_key, shared_codes)
        order = order[np.argsort(group_key[order], kind="stable")]
        group_key, indices = group_key[order], np.arange(len(order))
        for step in range(1, MAX_NEIGHBORS + 1):
            indices = indices[indices + step < len(order)]
            indices = indices[group_key[indices] == group_key[indices + step]]
            first_labels, second_labels = order[indices], order[indices + step]
            iou = np.divide(*measure_overlaps(start_ms, end_ms, first_labels, second_labels))
            is_match = (iou >= min_iou) & (action_key[first_labels] != action_key[second_labels])
            first_labels = first_labels[is_match]
            second_labels = second_labels[is_match]
            similarity = weight * iou[is_match]
            candidates += [
                (first_labels, second_labels, similarity),
                (second_labels, first_labels, similarity),
            ]
    left, right, similarity = (np.concatenate(arrays) for arrays in zip(*candidates, strict=True))
    return pa.table({"label": left, "other_label": right, "similarity": similarity})


def _select_wording_conflicts(
    pairs: pa.Table, events: pa.Table, sources: _LabelSources
) -> tuple[IntArray, IntArray, FloatArray]:
    """Pair each single-annotator label with the most similar label of other annotators.

    `pairs` is the result of `_find_similar_pairs`. Returns the lower and the higher label index and
    the similarity of each distinct pair.
    """
    pairs = pairs.filter(sources.has_one_annotator[to_int_array(pairs["label"])])
    support_keys = pa.table(
        {
            "label": pairs["other_label"],
            "annotator_code": sources.annotator_code[to_int_array(pairs["label"])],
        }
    )
    pairs = pairs.filter(~has_match(support_keys, events, ["label", "annotator_code"]))
    pairs = pairs.sort_by(
        [("label", "ascending"), ("similarity", "descending"), ("other_label", "ascending")]
    )
    pairs = pairs.filter(~mark_duplicates(pairs, ["label"]))
    pairs = set_columns(
        pairs,
        left=pc.min_element_wise(pairs["label"], pairs["other_label"]),
        right=pc.max_element_wise(pairs["label"], pairs["other_label"]),
    )
    pairs = sort_rows(pairs.filter(~mark_duplicates(pairs, ["left", "right"])), ["left", "right"])
    return to_int_array(pairs["left"]), to_int_array(pairs["right"]), pairs["similarity"].to_numpy()


def _is_either_label_unresolved(
    sources: _LabelSources, left: IntArray, right: IntArray
) -> BoolArray:
    return ~(sources.is_resolved[left] & sources.is_resolved[right])
