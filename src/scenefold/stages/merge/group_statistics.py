"""Aggregate integer arrays by consecutive, zero-based group ids."""

import numpy as np

from scenefold.core.arrays import IntArray, combine_keys, mark_group_starts


def count_distinct(group_ids: IntArray, values: IntArray) -> IntArray:
    """Count the distinct `values` per group. `values` are codes, as from `encode_column`."""
    value_range = values.max(initial=0) + 1
    keys = np.sort(group_ids * value_range + values)
    return np.bincount(keys[mark_group_starts(keys)] // value_range)


def compute_group_medians(values: IntArray, group_ids: IntArray, group_sizes: IntArray) -> IntArray:
    """Return the median of `values` for each group, rounded half up."""
    sorted_values = values[np.argsort(combine_keys(group_ids, values))]
    start_indices = np.cumsum(group_sizes) - group_sizes
    return (
        sorted_values[start_indices + (group_sizes - 1) // 2]
        + sorted_values[start_indices + group_sizes // 2]
        + 1
    ) // 2
