"""Merge overlapping rows, and nearby instants, with the same video and triplet into one label."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    encode_column,
    get_group_ids,
    invert_permutation,
    mark_group_starts,
    set_columns,
    to_bool_array,
    to_int_array,
)
from scenefold.core.hashing import format_hex, hash_rows
from scenefold.core.intervals import to_half_open_ticks
from scenefold.core.triplets import TRIPLET
from scenefold.stages.merge.chains import split_chains
from scenefold.stages.merge.group_statistics import compute_group_medians, count_distinct
from scenefold.stages.merge.instants import align_instants
from scenefold.stages.merge.overlaps import find_chains

MIN_ANNOTATORS_TO_VOTE = 3
"""A group with at least this many annotators gets their median span instead of the union."""


class MergeResult(NamedTuple):
    """The merged labels, and the mapping from input rows to labels."""

    labels: pa.Table
    """label_id, video_id, start_ms, end_ms, the triplet and support, sorted by video and time."""
    label_index_by_row: IntArray
    """For each input row, the index of its label in `labels`."""


def merge_duplicates(rows: pa.Table, *extra_keys: IntArray) -> MergeResult:
    """Merge the overlapping `rows` that have the same video and triplet into labels.

    `rows` has annotator, video_id, start_ms, end_ms and the triplet. Rows that differ in any of
    `extra_keys` are never merged. Instants are first moved by `align_instants`.
    """
    encoded = {name: encode_column(rows[name]) for name in ("video_id", *TRIPLET)}
    event_key = combine_keys(*(column.codes for column in encoded.values()), *extra_keys)
    start_ms, end_ms = (to_int_array(rows[name]).copy() for name in ("start_ms", "end_ms"))
    annotator_codes = encode_column(rows["annotator"]).codes
    instant_rows = np.flatnonzero(start_ms == end_ms)
    start_ms[instant_rows] = end_ms[instant_rows] = align_instants(
        event_key[instant_rows], annotator_codes[instant_rows], start_ms[instant_rows]
    )

    order, is_group_start = find_chains(event_key, *to_half_open_ticks(start_ms, end_ms))
    start_ms, end_ms, annotator_codes = start_ms[order], end_ms[order], annotator_codes[order]
    # Split first where fewer than two annotators overlap, then where fewer than half do.
    for get_quorum in (_get_pair_quorum, _get_half_quorum):
        permutation, is_group_start, start_ms, end_ms = _split_groups(
            is_group_start, annotator_codes, start_ms, end_ms, get_quorum
        )
        order, annotator_codes = order[permutation], annotator_codes[permutation]
    group_ids, start_indices = get_group_ids(is_group_start), np.flatnonzero(is_group_start)

    support = count_distinct(group_ids, annotator_codes)
    label_start, label_end = start_ms[start_indices], np.maximum.reduceat(end_ms, start_indices)
    is_voted_group = support >= MIN_ANNOTATORS_TO_VOTE
    is_voting_row = is_voted_group[group_ids]
    label_start[is_voted_group], label_end[is_voted_group] = _compute_median_spans(
        group_ids[is_voting_row],
        annotator_codes[is_voting_row],
        start_ms[is_voting_row],
        end_ms[is_voting_row],
        support[is_voted_group],
    )

    # Groups are sorted by triplet, so group ids break ties between equal spans.
    video_codes = encoded["video_id"].codes[order[start_indices]]
    time_order = np.argsort(
        combine_keys(video_codes, label_start, label_end, np.arange(len(start_indices)))
    )
    representative_rows = order[start_indices[time_order]]
    content = pa.table(
        {
            "video_id": encoded["video_id"].to_dictionary_array(video_codes[time_order]),
            "start_ms": label_start[time_order],
            "end_ms": label_end[time_order],
            **{
                name: encoded[name].to_dictionary_array(encoded[name].codes[representative_rows])
                for name in TRIPLET
            },
        }
    )
    labels = content.add_column(0, "label_id", compute_label_ids(content))
    labels = labels.append_column("support", pa.array(support[time_order], pa.int32()))
    return MergeResult(labels, invert_permutation(time_order)[group_ids][invert_permutation(order)])


def merge_reviewed_rows(rows: pa.Table) -> MergeResult:
    """Merge `rows` like `merge_duplicates`, but preserve the span of every `pinned` row.

    A pinned row merges only with a label that has exactly the same span.
    """
    is_unpinned = ~to_bool_array(rows["pinned"])
    if is_unpinned.all():
        return merge_duplicates(rows)
    labels, label_indices = merge_duplicates(rows.filter(is_unpinned))
    spans = {name: to_int_array(rows[name]).copy() for name in ("start_ms", "end_ms")}
    for name, times in spans.items():
        times[is_unpinned] = to_int_array(labels[name])[label_indices]
    return merge_duplicates(set_columns(rows, **spans), *spans.values())


def compute_label_ids(labels: pa.Table) -> pa.Array:
    """Return `<video_id>-<hash of span and triplet>` for each row of `labels`.

    The prefix limits hash collisions to labels of the same video.
    """
    hex_hashes = format_hex(hash_rows(labels, ["start_ms", "end_ms", *TRIPLET]))
    return pc.binary_join_element_wise(labels["video_id"].cast(pa.string()), hex_hashes, "-")


def _split_groups(
    is_group_start: BoolArray,
    annotator_codes: IntArray,
    start_ms: IntArray,
    end_ms: IntArray,
    get_quorum: Callable[[IntArray], IntArray],
) -> tuple[IntArray, BoolArray, IntArray, IntArray]:
    """Apply `split_chains` to the groups with at least `MIN_ANNOTATORS_TO_VOTE` annotators.

    `get_quorum` maps each group's annotator count to its quorum. Returns a row permutation, and
    the updated `is_group_start`, `start_ms` and `end_ms` in that order.
    """
    group_ids, order = get_group_ids(is_group_start), np.arange(len(is_group_start))
    support = count_distinct(group_ids, annotator_codes)
    row_indices = np.flatnonzero(support[group_ids] >= MIN_ANNOTATORS_TO_VOTE)
    if not len(row_indices):
        return order, is_group_start, start_ms, end_ms
    ticks = to_half_open_ticks(start_ms[row_indices], end_ms[row_indices])
    segment_ids, start_ticks, end_ticks = split_chains(
        group_ids[row_indices], annotator_codes[row_indices], *ticks, get_quorum(support)
    )
    new_start_ms, new_end_ms = start_ticks // 2, end_ticks // 2
    subset_order, is_new_group_start = find_chains(
        combine_keys(group_ids[row_indices], segment_ids),
        *to_half_open_ticks(new_start_ms, new_end_ms),
    )
    is_group_start, start_ms, end_ms = is_group_start.copy(), start_ms.copy(), end_ms.copy()
    order[row_indices], is_group_start[row_indices] = row_indices[subset_order], is_new_group_start
    start_ms[row_indices] = new_start_ms[subset_order]
    end_ms[row_indices] = new_end_ms[subset_order]
    return order, is_group_start, start_ms, end_ms


def _get_pair_quorum(support: IntArray) -> IntArray:
    return np.full_like(support, 2)


def _get_half_quorum(support: IntArray) -> IntArray:
    return (support + 1) // 2


def _compute_median_spans(
    group_ids: IntArray,
    annotator_codes: IntArray,
    start_ms: IntArray,
    end_ms: IntArray,
    voter_counts: IntArray,
) -> tuple[IntArray, IntArray]:
    """Return each group's median start and end, over each annotator's first start and last end."""
    voter_key = combine_keys(group_ids, annotator_codes)
    order = np.argsort(voter_key)
    start_indices = np.flatnonzero(mark_group_starts(voter_key[order]))
    first_start = np.minimum.reduceat(start_ms[order], start_indices)
    last_end = np.maximum.reduceat(end_ms[order], start_indices)
    voter_groups = group_ids[order[start_indices]]
    return (
        compute_group_medians(first_start, voter_groups, voter_counts),
        compute_group_medians(last_end, voter_groups, voter_counts),
    )
