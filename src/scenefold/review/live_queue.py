"""Keep the review queue current between builds."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import encode_column, to_bool_array
from scenefold.review.build_snapshot import VideoId, build_isin_filter
from scenefold.review.models import QueueItem, RowLocation

_SORT_KEYS = [("doubt", "descending"), ("video_id", "ascending"), ("start_time", "ascending")]
_MAX_REFRESHED_ITEMS = 2000
"""Every request sorts the refreshed items, so more than this are merged into the sorted ones."""


class LiveQueue:
    """The last build's queue, in which the items of individual videos can be replaced."""

    def __init__(self, queue: pa.Table) -> None:
        self._reset(queue)

    def _reset(self, queue: pa.Table) -> None:
        self._sorted_items, self._refreshed_items = queue, queue[:0]
        self._sorted_kinds = encode_column(queue["kind"])
        self._is_current = np.ones(len(queue), np.bool_)

    def replace_items(self, video_ids: Collection[VideoId], items: pa.Table) -> None:
        """Replace all items of `video_ids` with `items`."""
        is_replaced = pc.is_in(self._sorted_items["video_id"], pa.array(video_ids, pa.string()))
        self._is_current &= ~to_bool_array(is_replaced)
        unaffected_items = self._refreshed_items.filter(~build_isin_filter("video_id", video_ids))
        self._refreshed_items = pa.concat_tables([unaffected_items, items]).combine_chunks()
        if len(self._refreshed_items) > _MAX_REFRESHED_ITEMS:
            self._reset(self.get_top_items(None, None))

    def get_top_items(self, limit: int | None, kind: str | None) -> pa.Table:
        """Return the first `limit` items, or all, in queue order; only those of `kind` if given."""
        is_selected, refreshed_items = self._is_current, self._refreshed_items
        if kind:
            is_kind_by_code = to_bool_array(pc.equal(self._sorted_kinds.values, kind))
            is_selected = is_selected & is_kind_by_code[self._sorted_kinds.codes]
            refreshed_items = refreshed_items.filter(pc.field("kind") == kind)
        sorted_items = self._sorted_items.take(np.flatnonzero(is_selected)[:limit])
        return pa.concat_tables([sorted_items, refreshed_items]).sort_by(_SORT_KEYS)[:limit]

    def count_by_kind(self) -> Counter[str]:
        """Return the number of items of each kind."""
        counts_by_code = np.bincount(self._sorted_kinds.codes[self._is_current]).tolist()
        kinds = self._sorted_kinds.values.to_pylist()
        sorted_counts = Counter(dict(zip(kinds, counts_by_code, strict=False)))
        return sorted_counts + Counter(self._refreshed_items["kind"].to_pylist())


def convert_items(items: pa.Table) -> list[QueueItem]:
    """Convert `items`, which have the columns of `add_item_locations`, to response models."""
    return [
        QueueItem.model_validate(
            item
            | {field: (item[field] or "").split() for field in ("people", "becomes")}
            | {"location": item["file"] and RowLocation.model_validate(item)}
        )
        for item in items.to_pylist()
    ]
