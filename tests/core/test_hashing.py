"""Pin the row hashes, from which published label ids derive, and compare them with a reference."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh64_intdigest

from column_strategies import ROWS, generate_tables
from scenefold.core.hashing import format_hex, hash_rows

MODULUS = 2**64


def compute_reference_hash(row):
    """Fold each value of `row` into the state with XOR and one round of SplitMix64."""
    state = 0
    for value in row:
        bits = xxh64_intdigest(value.encode()) if isinstance(value, str) else value
        state ^= (-1 if bits is None else bits) % MODULUS
        state = (state + 0x9E3779B97F4A7C15) % MODULUS
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % MODULUS
        state = (state ^ state >> 27) * 0x94D049BB133111EB % MODULUS
        state ^= state >> 31
    return state


def test_hashes_equal_pinned_values():
    table = pa.table(
        {
            "predicate": ["walk", "歩く", "", None],
            "start_ms": [0, 1500, 2**63 - 1, None],
            "object": [None, "d2", "cup", None],
        }
    )
    expected = ["1614208f76c53ec9", "f50b7a89acce5f7a", "a0b339ef889f5c7e", "595b17f487c0e71b"]
    assert format_hex(hash_rows(table, table.column_names)).to_pylist() == expected


@given(st.data(), ROWS)
def test_hashes_equal_reference_in_every_layout(data, rows):
    table = data.draw(generate_tables(rows))
    assert hash_rows(table, table.column_names).tolist() == list(map(compute_reference_hash, rows))
    assert hash_rows(table, ["object", "predicate"]).tolist() == [
        compute_reference_hash(row[::-2]) for row in rows
    ]


@pytest.mark.parametrize("integer_type", [pa.int8(), pa.int32(), pa.int64()])
def test_hashes_do_not_depend_on_integer_width(integer_type):
    values = [-128, 0, 127, None]
    hashes = hash_rows(pa.table({"value": pa.array(values, integer_type)}), ["value"])
    assert hashes.tolist() == [compute_reference_hash([value]) for value in values]


@given(st.lists(st.integers(0, MODULUS - 1)))
def test_format_hex_pads_to_sixteen_digits(hashes):
    expected = pa.array([f"{value:016x}" for value in hashes], pa.string())
    assert format_hex(np.array(hashes, np.uint64)) == expected
