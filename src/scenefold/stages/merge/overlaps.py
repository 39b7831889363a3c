"""Merge and measure half-open intervals that are given as parallel arrays."""

from typing import NamedTuple

import numpy as np

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    get_group_ids,
    invert_permutation,
)
from scenefold.core.intervals import mark_chain_starts


class Chains(NamedTuple):
    """Intervals that are grouped into chains. Each one overlaps an earlier one of its chain."""

    order: IntArray
    """The indices of the intervals, sorted by key and start."""
    is_chain_start: BoolArray
    """For each of `order`, whether it is the first interval of its chain."""

    def get_chain_ids(self) -> IntArray:
        """Return the chain id of each interval, in the original order."""
        return get_group_ids(self.is_chain_start)[invert_permutation(self.order)]

    def compute_unions(
        self, starts: IntArray, ends: IntArray
    ) -> tuple[IntArray, IntArray, IntArray]:
        """Return the index of each chain's first interval, and the chain's start and end."""
        boundaries = np.flatnonzero(self.is_chain_start)
        first_indices = self.order[boundaries]
        chain_ends = np.maximum.reduceat(ends[self.order], boundaries)
        return first_indices, starts[first_indices], chain_ends


def find_chains(
    keys: IntArray, starts: IntArray, ends: IntArray, *, merge_adjacent: bool = False
) -> Chains:
    """Group the overlapping intervals with equal `keys`, as `mark_chain_starts` does if sorted."""
    order = np.argsort(combine_keys(keys, starts))
    is_chain_start = mark_chain_starts(
        keys[order], starts[order], ends[order], merge_adjacent=merge_adjacent
    )
    return Chains(order, is_chain_start)


def merge_intervals(
    keys: IntArray, starts: IntArray, ends: IntArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Merge the overlapping intervals with equal `keys`. See `Chains.compute_unions`."""
    return find_chains(keys, starts, ends).compute_unions(starts, ends)


def measure_overlaps(
    starts: IntArray, ends: IntArray, left: IntArray, right: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the lengths of the intersection and of the union of the intervals `left` and `right`.

    `left` and `right` index `starts` and `ends`. A gap gives a negative intersection.
    """
    pair_starts, pair_ends = (starts[left], starts[right]), (ends[left], ends[right])
    return (
        np.minimum(*pair_ends) - np.maximum(*pair_starts),
        np.maximum(*pair_ends) - np.minimum(*pair_starts),
    )
