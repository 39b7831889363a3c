"""Compare the vectorized array primitives with plain Python references."""

from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from column_strategies import (
    COLUMN_TYPES,
    INTEGERS,
    MAX_INT64,
    ROWS,
    STRINGS,
    generate_columns,
    generate_tables,
)
from scenefold.core import arrays

STRING_LISTS = st.lists(STRINGS, max_size=12)


def to_array(values):
    return np.array(values, np.int64)


def get_null_last_key(row):
    return [(value is None, value) for value in row]


def compute_dense_ranks(values):
    return [len({other for other in values if other < value}) for value in values]


def compute_row_ranks(rows):
    return compute_dense_ranks([tuple(get_null_last_key(row)) for row in rows])


@given(st.data(), STRING_LISTS)
def test_encoded_column_preserves_order_and_decodes(data, values):
    encoded = arrays.encode_column(data.draw(generate_columns(values, pa.string())))
    assert compute_dense_ranks(encoded.codes.tolist()) == compute_row_ranks(zip(values))
    assert encoded.decode(encoded.codes).to_pylist() == values
    dictionary_array = encoded.to_dictionary_array(encoded.codes)
    dictionary_array.validate(full=True)
    assert dictionary_array.to_pylist() == values
    assert dictionary_array.null_count == values.count(None)


@given(st.data(), STRING_LISTS)
def test_map_distinct_calls_function_once_per_value(data, values):
    arguments = []

    def get_length(text):
        arguments.append(text)
        return len(text)

    lengths = arrays.map_distinct(
        data.draw(generate_columns(values, pa.string())), get_length, pa.int8()
    )
    assert lengths == pa.array([None if text is None else len(text) for text in values], pa.int8())
    assert len(arguments) == len(set(arguments))


@given(st.data(), STRING_LISTS)
def test_evaluate_on_distinct_is_false_for_null_result(data, values):
    column = data.draw(generate_columns(values, pa.string()))
    mask = arrays.evaluate_on_distinct(column, lambda texts: pc.starts_with(texts, "a"))
    assert mask.tolist() == [text is not None and text.startswith("a") for text in values]


@given(st.data(), STRING_LISTS, STRING_LISTS)
def test_is_in_equals_list_membership(data, values, members):
    mask = arrays.is_in(
        data.draw(generate_columns(values, pa.string())),
        data.draw(generate_columns(members, pa.string())),
    )
    assert mask.tolist() == [value in members for value in values]


@given(st.data(), st.lists(INTEGERS), st.integers(-1, 1))
def test_to_int_array_replaces_nulls_without_losing_precision(data, values, null_value):
    integers = arrays.to_int_array(data.draw(generate_columns(values, pa.int64())), null_value)
    assert integers.dtype == np.int64
    assert integers.tolist() == [null_value if value is None else value for value in values]


def test_to_int_array_rejects_nulls_without_null_value():
    with pytest.raises(ValueError, match="null_value"):
        arrays.to_int_array(pa.array([1, None]))


@given(st.lists(st.lists(st.none() | st.booleans()), max_size=3))
def test_to_bool_array_replaces_nulls_with_false(chunks):
    mask = arrays.to_bool_array(pa.chunked_array(chunks, pa.bool_()))
    assert mask.dtype == np.bool_
    assert mask.tolist() == [bool(value) for chunk in chunks for value in chunk]


@given(st.integers(0, 8).flatmap(lambda length: st.permutations(range(length))))
def test_invert_permutation_equals_list_index(permutation):
    expected = [permutation.index(index) for index in range(len(permutation))]
    assert arrays.invert_permutation(to_array(permutation)).tolist() == expected


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 2**31, 2**32, 2**62, MAX_INT64])] * 4)),
    st.integers(1, 4),
)
@example([(2**32, 0), (0, 2**32), (2**32, 2**32)], 2)
@example([(0, MAX_INT64), (0, 0)], 2)
def test_combined_keys_sort_like_tuples_beyond_int64_range(rows, key_count):
    keys = [to_array([row[index] for row in rows]) for index in range(key_count)]
    combined = arrays.combine_keys(*keys)
    expected_ranks = compute_dense_ranks([row[:key_count] for row in rows])
    assert compute_dense_ranks(combined.tolist()) == expected_ranks
    assert (combined >= 0).all()
    assert list(zip(*keys, strict=True)) == [row[:key_count] for row in rows]


@given(st.data(), ROWS)
def test_sort_keys_and_groups_follow_tuple_order(data, rows):
    table, ranks = data.draw(generate_tables(rows)), compute_row_ranks(rows)
    sort_keys = arrays.compute_sort_keys(table, table.column_names)
    assert compute_dense_ranks(sort_keys.tolist()) == ranks
    first_row_indices, group_ids = arrays.group_rows(table, table.column_names)
    assert group_ids.tolist() == ranks
    assert first_row_indices.tolist() == [ranks.index(rank) for rank in sorted(set(ranks))]


@given(st.data(), ROWS, st.integers(1, 3))
def test_sort_rows_is_stable_with_nulls_last(data, rows, key_count):
    table = arrays.sort_rows(data.draw(generate_tables(rows)), list(COLUMN_TYPES)[:key_count])
    expected = sorted(rows, key=lambda row: get_null_last_key(row[:key_count]))
    assert [tuple(row.values()) for row in table.to_pylist()] == expected


@given(st.lists(st.integers(0, 2)))
def test_group_starts_ids_and_indices_equal_groupby(keys):
    groups = [list(group) for _, group in groupby(keys)]
    expected_indices = [index for group in groups for index in range(len(group))]
    expected_ids = [group_id for group_id, group in enumerate(groups) for _ in group]
    is_group_start = arrays.mark_group_starts(to_array(keys))
    assert is_group_start.tolist() == [index == 0 for index in expected_indices]
    assert arrays.get_group_ids(is_group_start).tolist() == expected_ids
    assert arrays.get_index_in_group(is_group_start).tolist() == expected_indices


@given(st.lists(st.tuples(st.integers(-5, 2**62), st.integers(0, 4))))
def test_concatenate_ranges_equals_python_ranges(ranges):
    starts, lengths = to_array(ranges).reshape(-1, 2).T
    expected = [value for start, length in ranges for value in range(start, start + length)]
    assert arrays.concatenate_ranges(starts, lengths).tolist() == expected


def test_set_columns_replaces_in_position_and_appends():
    table = arrays.set_columns(pa.table({"a": [1], "b": [2]}), c=np.array([3]), a=pa.array(["x"]))
    assert table == pa.table({"a": ["x"], "b": [2], "c": [3]})


def test_null_is_encoded_when_dictionary_uses_every_int8_index():
    dictionary = [f"{value:03}" for value in range(128)]
    column = pa.DictionaryArray.from_arrays(pa.array([127, None, 0], pa.int8()), dictionary)
    assert arrays.encode_column(column).codes.tolist() == [127, 128, 0]
