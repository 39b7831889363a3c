"""Hash a table's values. Unlike a hash of Parquet bytes, this is stable across pyarrow versions."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.release.manifest import TableEntry


class ContentHash:
    """An incremental hash of a table that does not depend on how its rows are chunked.

    Each column has two hashers: one for its layout (string lengths or null mask), one for values.
    """

    def __init__(self, schema: pa.Schema) -> None:
        self._column_hashers = {
            field.name: (hashlib.sha256(), hashlib.sha256()) for field in schema
        }
        self._row_count = 0

    def update(self, table: pa.Table) -> pa.Table:
        """Add the rows of `table` to the hash, and return `table` unchanged."""
        for name, (layout_hasher, value_hasher) in self._column_hashers.items():
            for chunk in filter(len, table[name].chunks):
                if pa.types.is_string(chunk.type):
                    layout_hasher.update(pc.binary_length(chunk).fill_null(-1).to_numpy())
                    offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :]
                    value_hasher.update(chunk.buffers()[2][offsets[0] : offsets[len(chunk)]])
                else:
                    layout_hasher.update(chunk.is_null().to_numpy(zero_copy_only=False))
                    value_hasher.update(chunk.drop_null().to_numpy(zero_copy_only=False))
        self._row_count += len(table)
        return table

    def to_table_entry(self) -> TableEntry:
        """Return the row count and content hash of all rows added so far."""
        column_digests = (
            name.encode() + layout_hasher.digest() + value_hasher.digest()
            for name, (layout_hasher, value_hasher) in self._column_hashers.items()
        )
        return TableEntry(
            rows=self._row_count,
            content_sha256=hashlib.sha256(b"".join(column_digests)).hexdigest(),
        )
