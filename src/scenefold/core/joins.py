"""Joins and group-bys of Arrow tables on named columns. A join keeps the left rows and their order.

Key columns may be dictionary-encoded. Null keys match each other, as in pandas and unlike in SQL.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    combine_keys,
    compute_sort_keys,
    factorize,
    get_index_in_group,
    mark_group_starts,
    set_columns,
    to_bool_array,
    to_int_array,
)

Aggregation = tuple[str, str]
"""A column name and an Arrow aggregate function, such as `("end_ms", "max")`."""

_MAX_HASHED_SIZE_RATIO = 2


def left_join(
    left: pa.Table, right: pa.Table, keys: Sequence[str], *, require_match: bool = False
) -> pa.Table:
    """Return `left` with the other columns of the first row of `right` that has equal `keys`.

    These columns replace columns of `left` of the same name. They are null where no row matches;
    with `require_match`, that raises `KeyError`.
    """
    right_indices = _find_first_matches(left, right, keys)
    if require_match and right_indices.null_count:
        unmatched_keys = left.select(keys).filter(right_indices.is_null())
        raise KeyError(f"No row of the right table matches {unmatched_keys[:1].to_pylist()[0]}.")
    matches = right.drop_columns(list(keys)).take(right_indices)
    return set_columns(left, **dict(zip(matches.column_names, matches.columns, strict=True)))


def has_match(left: pa.Table, right: pa.Table, keys: Sequence[str]) -> BoolArray:
    """Return the mask of rows of `left` whose `keys` occur in `right` (a semi-join)."""
    return to_bool_array(_find_first_matches(left, right, keys).is_valid())


def has_unique_match(left: pa.Table, right: pa.Table, keys: Sequence[str]) -> BoolArray:
    """Return `has_match`, but with each row of `right` matching at most one row of `left`.

    This is SQL's `INTERSECT ALL`. Among rows of `left` with equal `keys`, the first ones match.
    """
    left_codes, right_codes = _encode_key_tuples(left, right, keys)
    order = np.argsort(left_codes, kind="stable")
    left_codes, right_codes = left_codes[order], np.sort(right_codes)
    first, stop = (np.searchsorted(right_codes, left_codes, side) for side in ("left", "right"))
    is_matched = np.empty(len(left), np.bool_)
    is_matched[order] = get_index_in_group(mark_group_starts(left_codes)) < stop - first
    return is_matched


def mark_duplicates(table: pa.Table, keys: Sequence[str]) -> BoolArray:
    """Return the mask of rows of `table` whose `keys` equal those of an earlier row."""
    if len(keys) == 1:  # For a column of ids, hashing is faster than sorting.
        return to_int_array(_find_first_matches(table, table, keys)) < np.arange(len(table))
    is_duplicate = np.ones(len(table), np.bool_)
    is_duplicate[np.unique(compute_sort_keys(table, keys), return_index=True)[1]] = False
    return is_duplicate


def aggregate_groups(table: pa.Table, keys: Sequence[str], **aggregations: Aggregation) -> pa.Table:
    """Return each distinct `keys` of `table` with the named `aggregations`, in no defined order."""
    names = {*keys, *(name for name, _ in aggregations.values())}
    groups = table.select(list(names)).unify_dictionaries().group_by(list(keys), use_threads=False)
    return groups.aggregate(list(aggregations.values())).rename_columns([*keys, *aggregations])


def add_group_aggregates(
    table: pa.Table, keys: Sequence[str], **aggregations: Aggregation
) -> pa.Table:
    """Return `table` with the named `aggregations` over each row's group of equal `keys`."""
    return left_join(table, aggregate_groups(table, keys, **aggregations), keys)


def _find_first_matches(left: pa.Table, right: pa.Table, keys: Sequence[str]) -> Column:
    """Return, for each row of `left`, the index of its first match in `right`, or null."""
    if len(keys) == 1:
        return _index_in(left[keys[0]], right[keys[0]])
    # `Table.join` is slower, and does not match null keys.
    left_codes, right_codes = _encode_key_tuples(left, right, keys)
    return pc.index_in(left_codes, pa.array(right_codes))


def _encode_key_tuples(
    left: pa.Table, right: pa.Table, keys: Sequence[str]
) -> tuple[IntArray, IntArray]:
    """Return one integer per row of `left` and of `right`, equal where their `keys` match."""
    codes = combine_keys(*(_encode_key(left[key], right[key]) for key in keys))
    return codes[: len(left)], codes[len(left) :]


def _encode_key(left: Column, right: Column) -> IntArray:
    """Return a code per value of `left` and then of `right`, equal where the two sides match."""
    right_codes, values = factorize(right)
    left_codes = to_int_array(_index_in(left, values), null_value=len(values))
    return np.concatenate([left_codes, right_codes])


def _index_in(column: Column, value_set: Column) -> Column:
    """Return `pyarrow.compute.index_in(column, value_set)`, for dictionary-encoded columns too."""
    if pa.types.is_dictionary(value_set.type):
        value_set = value_set.cast(value_set.type.value_type)
    if pa.types.is_dictionary(column.type):  # Look up each distinct value once.
        codes, values = factorize(column)
        return _index_in(values, value_set).take(codes)
    if len(value_set) > _MAX_HASHED_SIZE_RATIO * len(column):  # Hash the smaller side.
        candidates = pa.array(
            np.flatnonzero(to_bool_array(pc.is_in(value_set, column))), pa.int32()
        )
        return candidates.take(pc.index_in(column, value_set.take(candidates)))
    return pc.index_in(column, value_set)
