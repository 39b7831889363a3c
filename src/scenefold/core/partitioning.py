"""Divide a sorted sequence into ranges of bounded cost, whose boundaries survive small edits."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate

_SPLIT_WINDOW = (0.4, 0.6)


def find_split_points(costs: Iterable[float], hashes: Sequence[int], max_cost: float) -> list[int]:
    """Return the indices that start the ranges after the first, given each item's cost and hash.

    Ranges are bisected until each costs at most `max_cost` or has one item. A range is split at the
    item with the smallest hash in its middle fifth. Unlike the median, that item rarely changes
    when items are edited, added or removed, so the other ranges stay the same.
    """
    cumulative_costs = list(accumulate(costs, initial=0.0))

    def split_range(start: int, stop: int) -> list[int]:
        cost = cumulative_costs[stop] - cumulative_costs[start]
        if cost <= max_cost or stop - start < 2:
            return []
        low, high = (
            bisect_left(
                cumulative_costs, cumulative_costs[start] + cost * share, start + 1, stop - 1
            )
            for share in _SPLIT_WINDOW
        )
        middle = min(range(low, high + 1), key=hashes.__getitem__)
        return [*split_range(start, middle), middle, *split_range(middle, stop)]

    return split_range(0, len(hashes))
