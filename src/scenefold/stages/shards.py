"""Split a campaign into shards: consecutive ranges of video ids.

Every later stage works within one video, so concatenating the shards' tables gives the same
result for any number of shards.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, encode_column, to_int_array
from scenefold.core.hashing import hash_rows
from scenefold.core.partitioning import find_split_points
from scenefold.stages.merge.cost_estimate import estimate_video_costs

DEFAULT_SHARD_ROWS = 200_000
MAX_SPARSE_ROWS, MAX_SPARSE_ANNOTATORS = 100, 12
"""The cost of a video within both limits is its row count, which is at most four times too low."""


class Shard(NamedTuple):
    """The video ids from `first` up to, and excluding, `stop`."""

    first: str
    stop: str | None
    """None for the last shard, which also contains the rows without a video id."""

    def contains(self, video_ids: Column) -> Column:
        """Return whether each of `video_ids` is in this shard."""
        is_inside = pc.greater_equal(video_ids, self.first)
        if self.stop is not None:
            is_inside = pc.and_(is_inside, pc.less(video_ids, self.stop))
        return is_inside.fill_null(self.stop is None)

    def overlaps_video_range(self, video_range: tuple[str, str] | None) -> bool:
        """Return whether a table with that smallest and largest video id may have rows here."""
        if self.stop is None:
            return True
        return (
            video_range is not None and video_range[0] < self.stop and video_range[1] >= self.first
        )


def compute_shards(
    row_totals: pa.Table, read_rows: Callable[[pc.Expression], pa.Table], max_cost: int
) -> pa.Table:
    """Return a table of `Shard` rows, each costing at most `max_cost` unless it has one video.

    `row_totals` has the number of `rows` per video and annotator. `read_rows` returns the parsed
    rows that pass a filter, and is called only for dense videos.
    """
    row_totals = row_totals.filter(pc.field("video_id").is_valid())
    video_codes, video_ids = encode_column(row_totals["video_id"])
    costs = np.bincount(video_codes, to_int_array(row_totals["rows"])).astype(np.int64)
    is_dense = (costs > MAX_SPARSE_ROWS) | (np.bincount(video_codes) > MAX_SPARSE_ANNOTATORS)
    if is_dense.any():
        dense_rows = read_rows(pc.field("video_id").isin(video_ids.filter(is_dense)))
        costs[is_dense] = estimate_video_costs(dense_rows)
    hashes = hash_rows(pa.table({"video_id": video_ids}), ["video_id"])
    split_points = find_split_points(costs.tolist(), hashes.tolist(), max_cost)
    ids = [video_ids[index].as_py() for index in split_points]
    return pa.table({"first": ["", *ids], "stop": pa.array([*ids, None], pa.string())})
