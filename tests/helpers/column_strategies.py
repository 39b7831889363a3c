"""Hypothesis strategies that store the same values in each of Arrow's memory layouts."""

from itertools import pairwise

import pyarrow as pa
from hypothesis import strategies as st

MAX_INT64 = 2**63 - 1
STRINGS = st.sampled_from([None, "", "a", "B", "ab", "é", "歩く", "😀"])
INTEGERS = st.sampled_from([None, -MAX_INT64 - 1, -1, 0, 1, 2, 2**53 + 1, MAX_INT64 - 1, MAX_INT64])


@st.composite
def generate_partitions(draw, values):
    """Draw consecutive slices of `values`, some possibly empty. No values may give no slices."""
    if not len(values) and draw(st.booleans()):
        return []
    boundaries = sorted(draw(st.lists(st.integers(0, len(values)), max_size=3)))
    return [values[start:end] for start, end in pairwise([0, *boundaries, len(values)])]


@st.composite
def generate_columns(draw, values, value_type):
    """Draw an array or chunked array of `values`, with a non-zero buffer offset.

    A string column may be dictionary-encoded, with a separate dictionary for each chunk. Such a
    dictionary may have an unused value, as it does after filtering.
    """
    is_string = value_type == pa.string()
    is_dictionary = is_string and draw(st.booleans())

    def build_array(chunk_values):
        padding = draw(STRINGS if is_string else INTEGERS)
        array = pa.array([padding, *chunk_values], value_type)
        return (array.dictionary_encode() if is_dictionary else array)[1:]

    if draw(st.booleans()):
        return build_array(values)
    column_type = pa.dictionary(pa.int32(), value_type) if is_dictionary else value_type
    return pa.chunked_array(map(build_array, draw(generate_partitions(values))), column_type)


ROWS = st.lists(st.tuples(STRINGS, INTEGERS, STRINGS), max_size=12)
COLUMN_TYPES = {"predicate": pa.string(), "start_ms": pa.int64(), "object": pa.string()}


@st.composite
def generate_tables(draw, rows):
    """Draw a table of `rows`, which are tuples in the order of `COLUMN_TYPES`."""
    return pa.table(
        {
            name: draw(generate_columns([row[index] for row in rows], value_type))
            for index, (name, value_type) in enumerate(COLUMN_TYPES.items())
        }
    )
