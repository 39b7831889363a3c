"""Vectorised operations on Arrow columns and NumPy arrays.

Strings are processed as integer codes that preserve their sort order. A group is a run of equal
keys in a sorted array. The dictionary of a dictionary-encoded column must have distinct, non-null
values, as `dictionary_encode` produces.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
Column: TypeAlias = pa.Array | pa.ChunkedArray


class EncodedColumn(NamedTuple):
    """A column as integer `codes` that index its sorted distinct `values`.

    Null counts as a value and sorts last.
    """

    codes: IntArray
    values: pa.Array

    def decode(self, codes: IntArray) -> pa.Array:
        """Return the value for each of `codes`."""
        return self.values.take(codes)

    def to_dictionary_array(self, codes: IntArray) -> pa.Array:
        """Return the values for `codes` as a dictionary array.

        The result is much smaller than that of `decode`, and faster to encode again.
        """
        null_count = self.values.null_count
        non_null_count = len(self.values) - null_count
        return pa.DictionaryArray.from_arrays(
            codes.astype(np.int32),
            self.values[:non_null_count],
            mask=codes == non_null_count if null_count else None,
            safe=False,
        )


def factorize(column: Column) -> tuple[NDArray[np.int32], pa.Array]:
    """Return each row's index into the column's distinct values, and those values (null last)."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    values = column.dictionary
    if column.null_count == 0:
        return column.indices.to_numpy(), values
    # Narrower indices may be unable to represent the additional index of null.
    indices = column.indices.cast(pa.int32()).fill_null(len(values)).to_numpy()
    return indices, pa.concat_arrays([values, pa.nulls(1, values.type)])


def encode_column(column: Column) -> EncodedColumn:
    """Encode `column` as integer codes that preserve its sort order."""
    indices, values = factorize(column)
    order = to_int_array(pc.sort_indices(values))
    return EncodedColumn(invert_permutation(order)[indices], values.take(order))


def map_distinct(
    column: Column, function: Callable[[Any], Any], result_type: pa.DataType
) -> pa.Array:
    """Apply `function` to every row of `column`, calling it once per distinct non-null value.

    Nulls stay null.
    """
    indices, values = factorize(column)
    results = [None if value is None else function(value) for value in values.to_pylist()]
    return pa.array(results, result_type).take(indices)


def evaluate_on_distinct(column: Column, predicate: Callable[[Column], Column]) -> BoolArray:
    """Return the mask of rows that satisfy `predicate`, evaluating it on distinct values only."""
    indices, values = factorize(column)
    return to_bool_array(predicate(values))[indices]


def is_in(column: Column, value_set: Column) -> BoolArray:
    """Return the mask of rows whose value is in `value_set`.

    Unlike `pyarrow.compute.is_in`, this is also fast on a dictionary-encoded column.
    """
    if pa.types.is_dictionary(value_set.type):
        value_set = value_set.cast(value_set.type.value_type)
    return evaluate_on_distinct(column, lambda values: pc.is_in(values, value_set))


def to_int_array(column: Column, null_value: int | None = None) -> IntArray:
    """Convert `column` to an int64 array, replacing nulls with `null_value`.

    Raises `ValueError` if `column` has nulls and `null_value` is None.
    """
    if null_value is not None:
        column = column.fill_null(null_value)
    elif column.null_count:
        raise ValueError(f"column has {column.null_count} nulls, so null_value is required.")
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.int64)


def to_bool_array(column: Column) -> BoolArray:
    """Convert `column` to a boolean array, replacing nulls with False."""
    return np.asarray(column.fill_null(False).to_numpy(zero_copy_only=False))


def invert_permutation(permutation: IntArray) -> IntArray:
    """Return the inverse of `permutation`: the index of each element of `a` in `a[permutation]`."""
    inverse = np.empty(len(permutation), np.int64)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def combine_keys(*keys: IntArray) -> IntArray:
    """Combine non-negative `keys` into one integer per row that sorts like the tuple of keys."""
    combined, combined_range = keys[0], int(keys[0].max(initial=0)) + 1
    for key in keys[1:]:
        key_range = int(key.max(initial=0)) + 1
        if combined_range * key_range >= 2**63:
            combined, combined_range = np.unique(combined, return_inverse=True)[1], len(combined)
        if combined_range * key_range >= 2**63:
            key, key_range = np.unique(key, return_inverse=True)[1], len(key)
        combined, combined_range = combined * np.int64(key_range), combined_range * key_range
        combined += key
    return combined


def compute_sort_keys(table: pa.Table, column_names: Sequence[str]) -> IntArray:
    """Return one integer per row of `table` that sorts like the columns `column_names`."""
    return combine_keys(*(_to_ordinals(table[name]) for name in column_names))


def _to_ordinals(column: Column) -> IntArray:
    """Return non-negative integers that sort like `column`, encoding it only if necessary."""
    if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
        integers = to_int_array(column)
        if integers.min() >= 0:
            return integers
    return encode_column(column).codes


def group_rows(table: pa.Table, column_names: Sequence[str]) -> tuple[IntArray, IntArray]:
    """Group `table` by `column_names`; return each group's first row index and each row's group id.

    Groups are numbered in the sort order of their keys.
    """
    _, first_row_indices, group_ids = np.unique(
        compute_sort_keys(table, column_names), return_index=True, return_inverse=True
    )
    return first_row_indices, group_ids


def sort_rows(table: pa.Table, column_names: Sequence[str]) -> pa.Table:
    """Sort `table` by `column_names`, stably.

    This is several times faster than Arrow's sort on low-cardinality strings.
    """
    keys = compute_sort_keys(table, column_names)
    if (keys[:-1] <= keys[1:]).all():
        return table.combine_chunks()
    return table.take(np.argsort(keys, kind="stable"))


def mark_group_starts(keys: IntArray) -> BoolArray:
    """Return a mask that is true at the first row of each run of equal `keys`."""
    is_group_start = np.ones(len(keys), np.bool_)
    is_group_start[1:] = keys[1:] != keys[:-1]
    return is_group_start


def get_group_ids(is_group_start: BoolArray) -> IntArray:
    """Return each row's zero-based group id, given the mask of rows that start a group."""
    return np.cumsum(is_group_start, dtype=np.int64) - 1


def get_index_in_group(is_group_start: BoolArray) -> IntArray:
    """Return each row's zero-based index in its group, given the mask of rows that start one."""
    row_indices = np.arange(len(is_group_start))
    return row_indices - np.maximum.accumulate(np.where(is_group_start, row_indices, 0))


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Concatenate the integer ranges [start, start + length) for `starts` and `lengths`."""
    offsets: IntArray = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


def set_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Return a copy of `table` with `columns` added or replaced by name."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
