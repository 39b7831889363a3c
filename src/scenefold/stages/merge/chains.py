"""Split overlap chains, so that one annotator's long span does not merge separate events.

Times are in half-open ticks, and rows are sorted by group.
"""

from typing import NamedTuple

import numpy as np

from scenefold.core.arrays import IntArray, combine_keys, mark_group_starts
from scenefold.stages.merge.overlaps import find_chains


class SegmentedRows(NamedTuple):
    """Each row's segment and its span, which may have been trimmed."""

    segment_ids: IntArray
    """Rows of one group that are in different segments are not duplicates."""
    start_ticks: IntArray
    end_ticks: IntArray


def split_chains(
    group_ids: IntArray,
    annotator_codes: IntArray,
    start_ticks: IntArray,
    end_ticks: IntArray,
    quorum: IntArray,
) -> SegmentedRows:
    """Split each group into segments, midway between its quorum intervals.

    A quorum interval is covered by at least `quorum[group_id]` annotators. Each row is assigned to
    the segment that contains its midpoint. A row that crosses a split point is trimmed to that
    segment's quorum interval or, if it does not overlap that interval, to the segment.
    """
    # Offset each group into its own tick range. An even offset preserves the encoding of instants.
    ticks_per_group = end_ticks.max(initial=0) // 2 * 2 + 2
    group_offset = group_ids * ticks_per_group
    start_ticks, end_ticks = start_ticks + group_offset, end_ticks + group_offset
    quorum_starts, quorum_ends = _find_quorum_intervals(
        combine_keys(group_ids, annotator_codes), start_ticks, end_ticks, quorum, ticks_per_group
    )
    if not len(quorum_starts):
        return SegmentedRows(
            np.zeros_like(group_ids), start_ticks - group_offset, end_ticks - group_offset
        )

    quorum_group = quorum_starts // ticks_per_group
    gap_midpoints = (np.roll(quorum_ends, 1) + quorum_starts) // 4 * 2
    segment_starts = np.where(
        mark_group_starts(quorum_group), quorum_group * ticks_per_group, gap_midpoints
    )
    segment_starts = np.maximum(
        segment_starts, np.where(mark_group_starts(quorum_group), 0, np.roll(quorum_ends, 1))
    )
    segment_ends = np.minimum(
        np.append(segment_starts[1:], end_ticks.max()), (quorum_group + 1) * ticks_per_group
    )
    segment_ids = np.maximum(
        np.searchsorted(segment_starts, (start_ticks + end_ticks - 1) // 2, side="right") - 1, 0
    )
    has_quorum = quorum_group[segment_ids] == group_ids

    is_trimmed = has_quorum & (
        (start_ticks < segment_starts[segment_ids]) | (end_ticks > segment_ends[segment_ids])
    )
    overlaps_quorum = (start_ticks < quorum_ends[segment_ids]) & (
        end_ticks > quorum_starts[segment_ids]
    )
    min_ticks = np.where(overlaps_quorum, quorum_starts[segment_ids], segment_starts[segment_ids])
    max_ticks = np.where(overlaps_quorum, quorum_ends[segment_ids], segment_ends[segment_ids])
    return SegmentedRows(
        np.where(has_quorum, segment_ids, 0),
        np.where(is_trimmed, np.maximum(start_ticks, min_ticks), start_ticks) - group_offset,
        np.where(is_trimmed, np.minimum(end_ticks, max_ticks), end_ticks) - group_offset,
    )


def _find_quorum_intervals(
    track_key: IntArray,
    start_ticks: IntArray,
    end_ticks: IntArray,
    quorum: IntArray,
    ticks_per_group: int,
) -> tuple[IntArray, IntArray]:
    """Return the start and end ticks of the intervals that at least `quorum` annotators cover.

    `track_key` identifies a group and annotator; overlapping rows of one track count once.
    """
    chains = find_chains(track_key, start_ticks % ticks_per_group, end_ticks % ticks_per_group)
    _, chain_starts, chain_ends = chains.compute_unions(start_ticks, end_ticks)
    # Ends sort before equal starts, so that adjacent events yield separate intervals.
    ticks = np.concatenate([chain_ends, chain_starts])
    time_order = np.argsort(ticks, kind="stable")
    ticks = ticks[time_order]
    coverage = np.cumsum(np.repeat([-1, 1], len(chain_starts))[time_order])
    has_quorum = coverage >= quorum[ticks // ticks_per_group]
    had_quorum = np.roll(has_quorum, 1)
    return ticks[has_quorum & ~had_quorum], ticks[had_quorum & ~has_quorum]
