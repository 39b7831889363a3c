"""Store each step's output tables, and reuse those of the previous build.

When a run finishes, its `steps/` directory becomes `build/cache/`. An entry is reused only if its
key and checksums match, so the cache may be corrupted or deleted at any time.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError
from xxhash import xxh3_128_hexdigest

from scenefold.core.fingerprints import hash_file
from scenefold.pipeline.serialization import decode_dictionaries, deserialize_table, serialize_table

_METADATA_FILE = "metadata.json"


class CacheMetadata(BaseModel):
    key: str | None
    """The hash of the code and the step's inputs, or None if the step cannot be cached."""
    checksums: dict[str, str] = {}
    row_counts: dict[str, int] = {}
    video_ranges: dict[str, tuple[str, str]] = {}
    """The smallest and largest video id of each table that shards read, unless it has none."""
    validation_results: str = "[]"
    """The step's `RuleResult`s. They stay JSON text, because most readers do not need them."""
    metadata_checksum: str = ""
    """The hash of the other fields. A corrupt video range would make a shard skip its rows."""

    def compute_checksum(self) -> str:
        """Return the `metadata_checksum` of the other fields' present values."""
        return xxh3_128_hexdigest(self.model_dump_json(exclude={"metadata_checksum"}).encode())


@dataclass(frozen=True)
class CacheEntry:
    """The output tables of one step for one partition."""

    directory: Path
    previous_directory: Path
    """The same entry in the previous build."""

    def read_metadata(self) -> CacheMetadata:
        """Return the key, checksums and row counts of the entry in this run."""
        return CacheMetadata.model_validate_json((self.directory / _METADATA_FILE).read_bytes())

    def read_bytes(self, table_name: str) -> bytes:
        """Return the serialized table `table_name`."""
        return (self.directory / f"{table_name}.arrow").read_bytes()

    def write(
        self,
        key: str | None,
        tables: Mapping[str, pa.Table],
        sharded_names: Collection[str] = (),
        validation_results: str = "[]",
    ) -> None:
        """Replace the entry with `tables`. Those in `sharded_names` will be read by shard."""
        self._clear()
        metadata = CacheMetadata(key=key, validation_results=validation_results)
        for name, table in tables.items():
            content = serialize_table(table, small_batches=name in sharded_names)
            (self.directory / f"{name}.arrow").write_bytes(content)
            metadata.checksums[name] = xxh3_128_hexdigest(content)
            metadata.row_counts[name] = len(table)
            if name in sharded_names and table["video_id"].null_count < len(table):
                bounds = pc.min_max(table["video_id"]).as_py()
                metadata.video_ranges[name] = (bounds["min"], bounds["max"])
        metadata.metadata_checksum = metadata.compute_checksum()
        (self.directory / _METADATA_FILE).write_text(metadata.model_dump_json(), "utf-8")

    def restore(self, key: str | None) -> bool:
        """Reuse the previous build's entry if it has `key`, and return whether it was reused."""
        try:
            content = (self.previous_directory / _METADATA_FILE).read_bytes()
            metadata = CacheMetadata.model_validate_json(content)
            if key is None or metadata.key != key:
                return False
            if metadata.metadata_checksum != metadata.compute_checksum():
                return False
            self._clear()
            for name, checksum in metadata.checksums.items():
                # Link before verifying, because a concurrent build may replace the cache.
                path = self.directory / f"{name}.arrow"
                os.link(self.previous_directory / path.name, path)
                if hash_file(path) != checksum:
                    return False
            (self.directory / _METADATA_FILE).write_bytes(content)
        except (OSError, ValidationError):
            return False
        return True

    def _clear(self) -> None:
        """Empty the directory. Overwriting a hard link in it would corrupt the cache."""
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True)


@dataclass(frozen=True)
class PartitionedTable(Sequence[pa.Table]):
    """The partitions of a stored table, each read only when it is accessed."""

    name: str
    entries: list[CacheEntry]
    columns: tuple[str, ...] = ()

    @cached_property
    def metadata(self) -> list[CacheMetadata]:
        """The metadata of each partition. All of them must have been written."""
        return [entry.read_metadata() for entry in self.entries]

    def select(self, *columns: str) -> Self:
        """Return a view that reads only `columns`."""
        return replace(self, columns=columns)

    def iter_encoded(self) -> Iterator[pa.Table]:
        """Yield each partition without decoding its dictionaries, which is faster."""
        return (deserialize_table(e.read_bytes(self.name), self.columns) for e in self.entries)

    def count_rows(self) -> int:
        """Return the number of rows in all partitions, without reading them."""
        return sum(metadata.row_counts[self.name] for metadata in self.metadata)

    def read_all(self) -> pa.Table:
        """Return the concatenated partitions."""
        return pa.concat_tables(self)

    def __getitem__(self, partition: Any) -> pa.Table:
        content = self.entries[partition].read_bytes(self.name)
        return decode_dictionaries(deserialize_table(content, self.columns))

    def __len__(self) -> int:
        return len(self.entries)
