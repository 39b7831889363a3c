"""Compute the agreement tables (F1, offsets, Krippendorff's alpha) from summed match counts."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import FloatArray, set_columns
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.stages.agreement.match_counts import IOU_THRESHOLDS, MatchCounts

_COUNT_COLUMNS = [
    "compared",
    *(f"matched_{threshold}" for threshold in IOU_THRESHOLDS),
    *("start_offsets", "end_offsets", "rated_ms", "positive_ms", "disagreement"),
]
_NO_COMPARISON_REASON = "There is no second annotator to compare with, or no label to compare."
_NO_MATCH_REASON = "No labels match, so there are no offsets."
_NO_VARIATION_REASON = (
    "Every triplet holds throughout for every annotator, so expected disagreement is 0."
)


def build_agreement_tables(match_counts: MatchCounts) -> dict[str, pa.Table]:
    """Return the video, pair, annotator and campaign `agreement_*` tables, by table name."""
    pair_counts = _sum_by_keys(match_counts.pairs, "annotator", "other")
    counts_by_side = [
        set_columns(pair_counts.select(_COUNT_COLUMNS), annotator=pair_counts[name])
        for name in ("annotator", "other")
    ]
    annotator_counts = pa.concat_tables(
        [match_counts.annotators, *counts_by_side], promote_options="default"
    )
    shared_videos = match_counts.videos.filter(pc.field("annotators") > 1)
    # NumPy sums one whole array, so the rounding does not depend on the shards.
    campaign_counts = {name: [shared_videos[name].to_numpy().sum()] for name in _COUNT_COLUMNS}
    tables = {
        "agreement_videos": match_counts.videos,
        "agreement_pairs": pair_counts,
        "agreement_annotators": _sum_by_keys(annotator_counts, "annotator"),
        "agreement_campaign": pa.table({"shared_videos": [len(shared_videos)], **campaign_counts}),
    }
    return {name: _add_metrics(table) for name, table in tables.items()}


def sum_pair_counts(shard_tables: Iterable[pa.Table]) -> pa.Table:
    """Sum the counts in `shard_tables` by annotator pair.

    Every shard may list every pair, so only one shard's table is loaded at a time.
    """
    return reduce(
        lambda *tables: _sum_by_keys(pa.concat_tables(tables), "annotator", "other"), shard_tables
    )


def compute_overall_f1(video_counts: pa.Table) -> float | None:
    """Return the F1 of matched labels at IoU 0.5 over `video_counts`; None if none are compared."""
    matched_count, compared_count = (
        int(video_counts[name].to_numpy().sum()) for name in ("matched_50", "compared")
    )
    return 2 * matched_count / compared_count if compared_count else None


def _sum_by_keys(table: pa.Table, *keys: str) -> pa.Table:
    value_columns = [name for name in table.column_names if name not in keys]
    sum_options = pc.ScalarAggregateOptions(min_count=0)
    sums = table.group_by(keys).aggregate([(name, "sum", sum_options) for name in value_columns])
    return sums.rename_columns([*keys, *value_columns]).sort_by(
        [(key, "ascending") for key in keys]
    )


def _add_metrics(table: pa.Table) -> pa.Table:
    """Add the F1 scores, mean offsets and alpha to `table`; `undefined` explains any null."""
    counts = {name: table[name].to_numpy().astype(np.float64) for name in _COUNT_COLUMNS}
    compared_count, matched_count = counts["compared"], counts[f"matched_{IOU_THRESHOLDS[0]}"]
    total_ms, positive_ms = counts["rated_ms"], counts["positive_ms"]
    # Alpha is 1 − observed / expected disagreement. This is its form for binary values.
    expected_disagreement = np.where(compared_count > 0, positive_ms * (total_ms - positive_ms), 0)
    masks_by_reason = {
        _NO_COMPARISON_REASON: compared_count == 0,
        f"{_NO_MATCH_REASON} {_NO_VARIATION_REASON}": (matched_count == 0)
        & (expected_disagreement == 0),
        _NO_MATCH_REASON: matched_count == 0,
        _NO_VARIATION_REASON: expected_disagreement == 0,
    }
    return set_columns(
        table,
        **{
            f"f1_{threshold}": _divide_or_null(2 * counts[f"matched_{threshold}"], compared_count)
            for threshold in IOU_THRESHOLDS
        },
        start_offset=_divide_or_null(counts["start_offsets"], matched_count * MS_PER_SECOND),
        end_offset=_divide_or_null(counts["end_offsets"], matched_count * MS_PER_SECOND),
        alpha=_divide_or_null(
            expected_disagreement - (total_ms - 1) * counts["disagreement"], expected_disagreement
        ),
        undefined=pc.case_when(pc.make_struct(*masks_by_reason.values()), *masks_by_reason),
    )


def _divide_or_null(numerator: FloatArray, denominator: FloatArray) -> pa.Array:
    return pa.array(numerator / np.where(denominator == 0, 1, denominator), mask=denominator == 0)
