"""Resolve a step's inputs to fingerprints, for the cache key, and to loaders.

Annotated[pa.Table, Table.X]             all of X or, if both steps have the same partitioning,
                                         the step's own partition
Annotated[pa.Table, ShardRows(Table.X)]  the rows of X for the shard's videos
Annotated[PartitionedTable, Table.X]     all of X, read one partition at a time
Annotated[Tables, (Table.X, Table.Y)]    a dict of `PartitionedTable`
Annotated[T, Resource(...)]              any other value; see `resources.py`
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
from xxhash import xxh3_128

from scenefold.core.arrays import sort_rows
from scenefold.core.fingerprints import hash_json
from scenefold.pipeline.cache import CacheEntry, PartitionedTable
from scenefold.pipeline.resources import StepContext, get_shard
from scenefold.pipeline.serialization import decode_dictionaries, deserialize_matching_rows
from scenefold.pipeline.step import Input, Resource, ShardRows
from scenefold.pipeline.steps import STEP_GRAPH
from scenefold.pipeline.tables import Table
from scenefold.stages.shards import Shard


class ResolvedInput(NamedTuple):
    fingerprint: object
    """JSON data that changes with the value, or None if the step must not be cached."""
    load: Callable[[], object]
    row_count: int = 0


def resolve_input(parameter: Input, context: StepContext) -> ResolvedInput:
    """Return the fingerprint and the loader of `parameter` for the partition in `context`."""
    match source := parameter.source:
        case Resource(load, get_fingerprint):
            fingerprint = get_fingerprint and [get_fingerprint(context)]
            return ResolvedInput(fingerprint, partial(load, context))
        case ShardRows():
            return _resolve_shard_rows(source, context)
        case Table():
            table = context.run.open_table(source)
            if parameter.type is PartitionedTable:
                return _resolve_tables([table], lambda: table)
            if STEP_GRAPH.producers[source].phase.partitioning is context.phase.partitioning:
                table = PartitionedTable(source, [table.entries[context.partition]])
            return _resolve_tables([table], table.read_all)
    tables = {name: context.run.open_table(name) for name in parameter.tables}
    return _resolve_tables(list(tables.values()), lambda: tables)


def _resolve_tables(
    tables: Sequence[PartitionedTable], load: Callable[[], object]
) -> ResolvedInput:
    partitions = [(table.name, metadata) for table in tables for metadata in table.metadata]
    checksums = [metadata.checksums[name] for name, metadata in partitions]
    row_count = sum(metadata.row_counts[name] for name, metadata in partitions)
    return ResolvedInput(checksums, load, row_count)


def _resolve_shard_rows(source: ShardRows, context: StepContext) -> ResolvedInput:
    """Hash only the shard's rows, so that editing one file invalidates only its videos' shards."""
    shard = get_shard(context)
    table = _select_partitions(context.run.open_table(source.table), shard)

    @cache
    def read_rows(entry: CacheEntry) -> pa.Table:
        content = entry.read_bytes(table.name)
        return decode_dictionaries(deserialize_matching_rows(content, "video_id", shard.contains))

    def load_rows() -> pa.Table:
        rows = pa.concat_tables(map(read_rows, table.entries)).combine_chunks()
        read_rows.cache_clear()
        return sort_rows(rows, source.sort_by)

    records = _load_shard_hashes(table, read_rows, context)
    row_count = sum(record["row_count"] for record in records)
    hashes = [record["hash"] for record in records if record["row_count"]]
    return ResolvedInput(hashes, load_rows, row_count)


def _select_partitions(table: PartitionedTable, shard: Shard) -> PartitionedTable:
    """Return the partitions that may have rows of `shard`, or the first one, for its schema."""
    entries = [
        entry
        for entry, metadata in zip(table.entries, table.metadata, strict=True)
        if shard.overlaps_video_range(metadata.video_ranges.get(table.name))
    ]
    return PartitionedTable(table.name, entries or table.entries[:1])


def _load_shard_hashes(
    table: PartitionedTable, read_rows: Callable[[CacheEntry], pa.Table], context: StepContext
) -> list[dict[str, Any]]:
    """Hash the shard's rows in each partition of `table`, reading only partitions that changed."""
    entry = context.run.get_cache_entry(f"hash_{table.name}", context.partition)
    key = hash_json(context.run.plan.code_hash, get_shard(context))
    cached = PartitionedTable("hashes", [entry])[0].to_pylist() if entry.restore(key) else []
    cached_by_checksum = {record["checksum"]: record for record in cached}
    records = []
    for source, metadata in zip(table.entries, table.metadata, strict=True):
        checksum = metadata.checksums[table.name]
        records.append(cached_by_checksum.get(checksum) or _hash_rows(read_rows(source), checksum))
    entry.write(key, {"hashes": pa.Table.from_pylist(records)})
    return records


def _hash_rows(rows: pa.Table, source_checksum: str) -> dict[str, Any]:
    hasher = xxh3_128(str(rows.schema).encode())
    for batch in rows.to_batches():
        hasher.update(batch.serialize())
    return {"checksum": source_checksum, "hash": hasher.hexdigest(), "row_count": len(rows)}
