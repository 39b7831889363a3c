"""Serialize tables as compressed, dictionary-encoded Arrow IPC: a quarter of the plain size."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import Column, to_bool_array

RECORD_BATCH_ROWS = 1 << 12

_ORIGINAL_SCHEMA_KEY = b"original schema"
_SAMPLE_ROWS = 1 << 10


def serialize_table(table: pa.Table, small_batches: bool = False) -> pa.Buffer:
    """Return bytes that depend on the values of `table`, and not on its chunking.

    `small_batches` writes many record batches, so that `deserialize_matching_rows` can skip most.
    """
    metadata = {_ORIGINAL_SCHEMA_KEY: table.schema.serialize().to_pybytes()}
    columns = list(map(_encode_repetitive_text, table.columns))
    encoded = pa.table(columns, table.column_names, metadata=metadata)
    # LZ4 is faster, but cannot compress ids, which are mostly hexadecimal.
    codec = "zstd" if pa.string() in encoded.schema.types else "lz4"
    options = pa.ipc.IpcWriteOptions(compression=codec, use_threads=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, encoded.schema, options=options) as writer:
        writer.write_table(encoded, RECORD_BATCH_ROWS if small_batches else None)
    return sink.getvalue()


def deserialize_table(content: bytes, columns: Sequence[str] = ()) -> pa.Table:
    """Return `columns` (by default all) of a serialized table, still dictionary-encoded."""
    return _open_reader(content, columns).read_all().combine_chunks()


def deserialize_matching_rows(
    content: bytes, column: str, predicate: Callable[[Column], Column]
) -> pa.Table:
    """Return the rows whose text `column` passes `predicate`, reading only their batches."""
    values = _open_reader(content, [column]).read_all()[column]
    is_match = to_bool_array(predicate(values.cast(pa.string())))
    batch_of_row = np.repeat(
        np.arange(values.num_chunks), np.fromiter(map(len, values.chunks), int)
    )
    is_batch_needed = np.bincount(batch_of_row[is_match], minlength=values.num_chunks) > 0
    reader = _open_reader(content, ())
    batches = map(reader.get_batch, np.flatnonzero(is_batch_needed).tolist())
    rows = pa.Table.from_batches(batches, reader.schema).combine_chunks()
    # `take` copies. A slice would keep the bytes of neighbouring rows, and so change the hash.
    return rows.take(np.flatnonzero(is_match[is_batch_needed[batch_of_row]]))


def decode_dictionaries(table: pa.Table) -> pa.Table:
    """Cast a deserialized table to the types that it had before `serialize_table`."""
    schema = pa.ipc.read_schema(pa.py_buffer(table.schema.metadata[_ORIGINAL_SCHEMA_KEY]))
    return table.cast(pa.schema(map(schema.field, table.column_names)))


def _encode_repetitive_text(column: pa.ChunkedArray) -> pa.Array:
    """Return `column` as one array, dictionary-encoded unless its first values mostly differ."""
    if column.type == pa.string() and 2 * len(column[:_SAMPLE_ROWS].unique()) <= _SAMPLE_ROWS:
        column = column.dictionary_encode()
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(array.type):
        return array
    index_type = pa.from_numpy_dtype(np.min_scalar_type(-len(array.dictionary) - 1))
    indices = array.indices.cast(index_type, safe=False)
    return pa.DictionaryArray.from_arrays(indices, array.dictionary, safe=False)


def _open_reader(content: bytes, columns: Sequence[str]) -> pa.ipc.RecordBatchFileReader:
    names = pa.ipc.open_file(content).schema.names
    indices = [names.index(name) for name in columns]  # An empty list selects every column.
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=indices)
    return pa.ipc.open_file(content, options=options)
