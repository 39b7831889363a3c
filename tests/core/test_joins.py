"""The joins and group-bys, compared with a nested-loop reference."""

import random

import pyarrow as pa
import pytest

from scenefold.core.joins import (
    add_group_aggregates,
    aggregate_groups,
    has_match,
    left_join,
    mark_duplicates,
)

KEY_VALUES = {
    "text": (pa.string(), ["a", "b", "", "nan", None]),
    "number": (pa.int64(), [-1, 0, 2**62, 2**62 + 1, None]),
    "flag": (pa.bool_(), [True, False, None]),
}
KEY_LISTS = [["text"], ["number"], ["flag"], ["text", "number", "flag"]]


def generate_keys(generator, keys):
    """Return a table of random `keys`, in two chunks that may be dictionary-encoded."""
    chunk_sizes = generator.choices([0, 1, 8], k=2)
    columns = {}
    for key in keys:
        value_type, values = KEY_VALUES[key]
        values = generator.sample(values, generator.randint(1, len(values)))
        chunks = [pa.array(generator.choices(values, k=size), value_type) for size in chunk_sizes]
        if generator.random() < 0.5:
            chunks = [chunk.dictionary_encode() for chunk in chunks]
        columns[key] = pa.chunked_array(chunks)
    return pa.table(columns)


@pytest.mark.parametrize("keys", KEY_LISTS)
def test_joins_equal_nested_loop_reference(keys):
    generator = random.Random(0)
    for _ in range(100):
        left, right = generate_keys(generator, keys), generate_keys(generator, keys)
        right_rows = right.to_pylist()
        expected = [
            row | {"value": right_rows.index(row) if row in right_rows else None}
            for row in left.to_pylist()
        ]
        right = right.append_column("value", pa.array(range(len(right)), pa.int16()))

        joined = left_join(left, right, keys)

        assert joined.to_pylist() == expected
        assert joined.schema == left.schema.append(right.field("value"))
        assert has_match(left, right, keys).tolist() == [
            row["value"] is not None for row in expected
        ]


def test_left_join_replaces_left_column_of_same_name():
    left = pa.table({"value": ["old", "old"], "id": pa.array([2, 1], pa.int32())})
    right = pa.table({"id": [1], "value": ["new"]})
    assert left_join(left, right, ["id"]).to_pydict() == {"value": [None, "new"], "id": [2, 1]}


def test_left_join_reports_unmatched_key_if_match_is_required():
    left, right = pa.table({"id": ["V1", "V2"]}), pa.table({"id": ["V1"], "value": [7]})
    assert left_join(left[:1], right, ["id"], require_match=True).equals(right)
    with pytest.raises(KeyError, match="V2"):
        left_join(left, right, ["id"], require_match=True)


@pytest.mark.parametrize("keys", KEY_LISTS)
def test_group_operations_equal_nested_loop_reference(keys):
    generator = random.Random(0)
    aggregations = {"first_index": ("index", "min"), "row_count": ("index", "count")}
    for _ in range(100):
        table = generate_keys(generator, keys)
        rows = table.to_pylist()
        table = table.append_column("index", pa.array(range(len(table)), pa.int64()))
        expected = [
            row | {"index": index, "first_index": rows.index(row), "row_count": rows.count(row)}
            for index, row in enumerate(rows)
        ]
        is_duplicate = [row["first_index"] < row["index"] for row in expected]

        assert add_group_aggregates(table, keys, **aggregations).to_pylist() == expected
        assert mark_duplicates(table, keys).tolist() == is_duplicate
        assert len(aggregate_groups(table, keys)) == is_duplicate.count(False)
