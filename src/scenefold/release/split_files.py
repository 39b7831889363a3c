"""Write and check `<table>-<split>.parquet`, the files that hold one split of a table each.

`datasets` assigns whole files to splits, and its `filters` apply to all splits of a config. A
whole-table file is sorted by video, so its row groups mix the splits and cannot be copied either.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.arrays import map_distinct
from scenefold.core.parquet import compact_dictionaries, open_table_writer
from scenefold.core.schemas import TableSchema
from scenefold.core.split_names import sanitize_split_names
from scenefold.release.content_hash import ContentHash
from scenefold.release.manifest import MANIFEST_FILE, SplitEntry
from scenefold.release.reader import Release
from scenefold.release.slices import get_video_ids


class SplitAssignment:
    """The split of each video in `videos`, a table with the columns `video_id` and `split`."""

    def __init__(self, videos: pa.Table) -> None:
        self.splits: list[str] = sorted(videos["split"].drop_null().unique().to_pylist())
        indices = pc.index_in(videos["split"], pa.array(self.splits, pa.string()))
        self._index_by_video = dict(
            zip(videos["video_id"].to_pylist(), indices.to_pylist(), strict=True)
        )

    def partition_rows(self, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        """Yield each split that has any of `rows`, with those rows in their order."""
        indices = map_distinct(get_video_ids(rows), self._index_by_video.get, pa.int32())
        for index in indices.unique().drop_null():
            yield self.splits[index.as_py()], rows.filter(pc.equal(indices, index))


def needs_split_files(schema: TableSchema, split_count: int) -> bool:
    """Return whether a table has a file per split. Otherwise every split uses the whole table."""
    return schema.is_per_video and split_count > 1


def build_file_suffixes(splits: Iterable[str]) -> dict[str, str]:
    """Map each of `splits` to the part of its file names that follows `<table>-`.

    Suffixes are ASCII, because archives and file systems re-encode or normalize other names.
    """
    return {
        split: name if re.fullmatch(r"[a-z0-9_.]+", name) else f"split-{number}"
        for number, (split, name) in enumerate(sanitize_split_names(splits).items(), 1)
    }


def format_split_file_name(table_name: str, suffix: str) -> str:
    """Return the name of the file of `table_name` for the split with the file suffix `suffix`."""
    return f"{table_name}-{suffix}.parquet"


class SplitFileWriter(ExitStack):
    """Distributes a table's row groups to its splits' files, which are closed on exit."""

    def __init__(self, directory: Path, schema: TableSchema, assignment: SplitAssignment) -> None:
        super().__init__()
        self._directory, self._schema, self._assignment = directory, schema, assignment
        self._suffixes = build_file_suffixes(assignment.splits)
        self._writers: dict[str, pq.ParquetWriter] = {}
        self.file_names: dict[str, str] = {}
        """The file of each split that has rows."""

    def write_row_group(self, row_group: pa.Table) -> None:
        """Append the rows of the dictionary-encoded `row_group` to their splits' files."""
        if not needs_split_files(self._schema, len(self._suffixes)):
            self.file_names = dict.fromkeys(self._suffixes, self._schema.file_name)
            return
        for split, rows in self._assignment.partition_rows(row_group):
            if split not in self._writers:
                name = format_split_file_name(self._schema.name, self._suffixes[split])
                writer = open_table_writer(self._directory / name, self._schema)
                self.file_names[split], self._writers[split] = name, self.enter_context(writer)
            self._writers[split].write_table(compact_dictionaries(rows))


def describe_splits(files_by_table: Mapping[str, Mapping[str, str]]) -> dict[str, SplitEntry]:
    """Return the manifest's entry for each split, given each table's file names by split."""
    return {
        split: SplitEntry(
            name=name,
            files={
                table: files[split] for table, files in files_by_table.items() if split in files
            },
        )
        for split, name in sanitize_split_names(files_by_table["videos"]).items()
    }


class SplitFileChecker:
    """Checks that each split's files in `release` have exactly its rows of the whole tables."""

    def __init__(self, release: Release) -> None:
        self._release = release
        self._expected_hashes: dict[str, dict[str, ContentHash]] = defaultdict(dict)

    def add_slice(self, tables: Mapping[str, pa.Table]) -> None:
        """Hash the next slice of the per-video `tables`, by split."""
        if not self._release.manifest.splits:  # Formats 1 and 2 have no split files.
            return
        assignment = SplitAssignment(tables["videos"])
        for name, table in tables.items():
            for split, rows in assignment.partition_rows(table):
                hashes = self._expected_hashes[name]
                hashes.setdefault(split, ContentHash(table.schema)).update(rows)

    def find_errors(self) -> Iterator[str]:
        """Yield a message for each split file that is unlisted or differs from the added slices."""
        manifest = self._release.manifest
        for name, schema in self._release.schemas.items():
            if not schema.is_per_video:
                continue
            expected_hashes = self._expected_hashes[name]
            file_names = manifest.get_split_files(name)
            for split in sorted(expected_hashes.keys() | file_names.keys()):
                expected = expected_hashes.get(split, ContentHash(schema.arrow))
                if file_names.get(split) not in manifest.files:
                    yield f"{MANIFEST_FILE} lists no file of {name} for the split {split!r}."
                elif not self._has_content(file_names[split], schema, expected):
                    yield (
                        f"{file_names[split]} differs from the rows of {schema.file_name} "
                        f"whose videos are in the split {split!r}."
                    )

    def _has_content(self, file_name: str, schema: TableSchema, expected: ContentHash) -> bool:
        file = pq.ParquetFile(self._release.location.fetch_file(file_name), pre_buffer=False)
        if not file.schema_arrow.equals(schema.arrow):
            return False
        actual = ContentHash(schema.arrow)
        for batch in file.iter_batches():
            actual.update(pa.table(batch))
        return actual.to_table_entry() == expected.to_table_entry()
