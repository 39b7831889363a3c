"""Row content hashes that are stable across machines and versions.

Label ids are derived from these hashes and are cited, so the algorithm must not change.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh64_intdigest

from scenefold.core.arrays import Column, map_distinct, to_int_array

HashArray = NDArray[np.uint64]

_NULL_SENTINEL = -1


def hash_rows(table: pa.Table, column_names: Sequence[str]) -> HashArray:
    """Return a 64-bit hash of each row of `table` over its integer and string `column_names`."""
    state = np.zeros(len(table), np.uint64)
    for name in column_names:
        state ^= _to_uint64(table[name])
        _mix_splitmix64(state)
    return state


def format_hex(hashes: HashArray) -> pa.Array:
    """Format each of `hashes` as a string of 16 hexadecimal digits."""
    digits = pa.py_buffer(hashes.astype(">u8").tobytes().hex().encode())
    return pa.Array.from_buffers(pa.binary(16), len(hashes), [None, digits]).cast(pa.string())


def _to_uint64(column: Column) -> HashArray:
    """Return 64 bits per row: an integer's bit pattern, or a string's XXH64 hash."""
    if not pa.types.is_integer(column.type):
        hashed = map_distinct(column, lambda text: xxh64_intdigest(text.encode()), pa.uint64())
        column = hashed.view(pa.int64())
    return to_int_array(column, null_value=_NULL_SENTINEL).view(np.uint64)


def _mix_splitmix64(state: HashArray) -> None:
    """Apply one round of SplitMix64 to `state`, in place."""
    state += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
