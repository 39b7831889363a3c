"""Estimate each video's memory cost. Facts and agreement scale with overlaps, not with rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import (
    IntArray,
    combine_keys,
    compute_sort_keys,
    encode_column,
    to_bool_array,
    to_int_array,
)
from scenefold.core.errors import DataError
from scenefold.core.intervals import pad_instants
from scenefold.core.triplets import ROLES, TRIPLET
from scenefold.stages.merge.group_statistics import count_distinct
from scenefold.stages.merge.overlaps import merge_intervals

MAX_OVERLAPS_PER_VIDEO = 3_000_000
"""The limit on pairs of overlapping rows, reached by about 2,400 simultaneous rows."""
MAX_ANNOTATORS_PER_VIDEO = 1000
PAIRS_PER_COST_UNIT = 12
"""The number of compared pairs of labels or annotators that use about the memory of one row."""
FACTS_PER_COST_UNIT = 24

COST_INPUT_COLUMNS = ("video_id", "annotator", "start_ms", "end_ms", *TRIPLET)

_TIME_LIMIT_MS = 1 << 32


def estimate_video_costs(rows: pa.Table) -> IntArray:
    """Return each video's cost in row equivalents, sorted by video id.

    `rows` has `COST_INPUT_COLUMNS`. Raises `DataError` if a video exceeds `MAX_OVERLAPS_PER_VIDEO`
    or `MAX_ANNOTATORS_PER_VIDEO`.
    """
    video_ids, annotators = encode_column(rows["video_id"]), encode_column(rows["annotator"])
    row_counts = np.bincount(video_ids.codes)
    annotator_counts = count_distinct(video_ids.codes, annotators.codes)

    has_span = to_bool_array(rows["start_ms"].is_valid()) & to_bool_array(rows["end_ms"].is_valid())
    # Pad instants as the agreement stage does.
    start_ms, end_ms = pad_instants(
        *(to_int_array(rows[name], null_value=0)[has_span] for name in ("start_ms", "end_ms"))
    )
    start_ms = start_ms.clip(0, _TIME_LIMIT_MS - 2)
    spans = _Spans(
        video_ids.codes[has_span],
        start_ms,
        end_ms.clip(start_ms + 1, _TIME_LIMIT_MS - 1),
        len(row_counts),
    )

    for counts, limit, description in (
        (
            _count_overlapping_pairs(spans, spans.video_codes),
            MAX_OVERLAPS_PER_VIDEO,
            "pairs of rows that overlap in time",
        ),
        (annotator_counts, MAX_ANNOTATORS_PER_VIDEO, "annotators"),
    ):
        if counts.max(initial=0) > limit:
            raise DataError(
                f"Video {video_ids.values[int(counts.argmax())].as_py()} has {counts.max():,} "
                f"{description}, and the limit is {limit:,}. Check that all of these rows belong "
                "to the video, or split it into shorter videos."
            )
    action_key = combine_keys(spans.video_codes, compute_sort_keys(rows, ROLES)[has_span])
    label_pair_counts = _count_overlapping_pairs(
        spans, np.unique(action_key, return_inverse=True)[1]
    )
    fact_counts = _estimate_fact_counts(
        spans, combine_keys(action_key, encode_column(rows["subject"]).codes[has_span])
    )
    pair_counts = label_pair_counts + annotator_counts * (annotator_counts - 1) // 2
    costs: IntArray = np.maximum(
        row_counts, pair_counts // PAIRS_PER_COST_UNIT + fact_counts // FACTS_PER_COST_UNIT
    )
    return costs


class _Spans(NamedTuple):
    video_codes: IntArray
    start_ms: IntArray
    end_ms: IntArray
    video_count: int

    def sum_by_video(self, video_codes: IntArray, values: IntArray) -> IntArray:
        return np.bincount(video_codes, values, self.video_count).astype(np.int64)


def _count_overlapping_pairs(spans: _Spans, group_ids: IntArray) -> IntArray:
    """Count, per video, the overlapping span pairs within each group.

    `group_ids` must be numbered in video order.
    """
    starts, ends = (
        np.sort(group_ids * _TIME_LIMIT_MS + times) for times in (spans.start_ms, spans.end_ms)
    )
    active_counts = np.arange(len(starts)) - np.searchsorted(ends, starts, side="right")
    return spans.sum_by_video(np.sort(spans.video_codes), active_counts)


def _estimate_fact_counts(spans: _Spans, triplet_key: IntArray) -> IntArray:
    """Sum, per video, the number of triplets that hold at each time when one starts or ends."""
    first_indices, *chain_times = merge_intervals(triplet_key, spans.start_ms, spans.end_ms)
    video_offsets = spans.video_codes[first_indices] * _TIME_LIMIT_MS
    starts, ends = (np.sort(video_offsets + times) for times in chain_times)
    boundaries = np.union1d(starts, ends)
    started_counts, ended_counts = (
        np.searchsorted(times, boundaries, side="right") for times in (starts, ends)
    )
    return spans.sum_by_video(boundaries // _TIME_LIMIT_MS, started_counts - ended_counts)
