"""Writes a partitioned table to Parquet, with bytes that do not depend on the partitioning."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from scenefold.core.schemas import DICTIONARY_STRING, TableSchema

ROW_GROUP_ROWS = 1 << 17


def iter_row_groups(partitions: Iterable[pa.Table], schema: TableSchema) -> Iterator[pa.Table]:
    """Dictionary-encode `partitions` and re-slice them into groups of `ROW_GROUP_ROWS` rows."""
    encoded_schema = schema.dictionary_encoded
    pending = encoded_schema.empty_table()
    for partition in partitions:
        for offset in range(0, len(partition), ROW_GROUP_ROWS):
            chunk = (
                partition.slice(offset, ROW_GROUP_ROWS)
                .select(encoded_schema.names)
                .cast(encoded_schema)
            )
            pending = pa.concat_tables([pending, chunk])
            if len(pending) >= ROW_GROUP_ROWS:
                yield compact_dictionaries(pending.slice(0, ROW_GROUP_ROWS))
                pending = pending.slice(ROW_GROUP_ROWS)
    if len(pending):
        yield compact_dictionaries(pending)


def compact_dictionaries(row_group: pa.Table) -> pa.Table:
    """Reduce each dictionary of `row_group` to the values in use, in order of first occurrence.

    The Parquet writer stores a dictionary verbatim, so its content affects the output bytes.
    """

    def compact_dictionary(column: pa.Array) -> pa.Array:
        if column.type != DICTIONARY_STRING:
            return column
        used_codes = column.indices.dictionary_encode()
        values = column.dictionary.take(used_codes.dictionary)
        return pa.DictionaryArray.from_arrays(used_codes.indices, values, safe=False)

    return pa.table(
        [compact_dictionary(column.combine_chunks()) for column in row_group.columns],
        schema=row_group.schema,
    )


def open_table_writer(path: Path, schema: TableSchema) -> pq.ParquetWriter:
    """Open `path` for dictionary-encoded row groups of `schema`, as `iter_row_groups` yields."""
    return pq.ParquetWriter(
        path,
        schema.dictionary_encoded,
        store_schema=False,  # Otherwise readers would return strings as dictionary arrays.
        write_batch_size=ROW_GROUP_ROWS,
        compression="zstd",
        # Tables are sorted by video, so only `video_id` statistics let readers skip row groups.
        write_statistics=["video_id"],
        use_dictionary=[name for name in schema.columns if name != "label_id"],
    )


def write_table(directory: Path, schema: TableSchema, partitions: Iterable[pa.Table]) -> None:
    """Write `partitions` to the Parquet file of `schema` in `directory`."""
    with open_table_writer(directory / schema.file_name, schema) as writer:
        for row_group in iter_row_groups(partitions, schema):
            writer.write_table(row_group)
