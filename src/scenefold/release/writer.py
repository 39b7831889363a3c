"""Write a release's tables, change log, documents and manifest into a directory."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from scenefold.core.arrays import set_columns
from scenefold.core.parquet import iter_row_groups, open_table_writer
from scenefold.core.schemas import TableSchema, get_schema
from scenefold.release.card import CHANGES_FILE, render_dataset_card
from scenefold.release.citation import render_citation_file
from scenefold.release.content_hash import ContentHash
from scenefold.release.croissant import render_croissant_file
from scenefold.release.diff import Changes, compare_releases, count_changes
from scenefold.release.manifest import (
    CHECKSUMS_FILE,
    MANIFEST_FILE,
    Manifest,
    TableEntry,
    compute_file_sha256,
    format_checksums,
)
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.release.split_files import SplitAssignment, SplitFileWriter
from scenefold.release.statistics import render_card_statistics
from scenefold.release.versions import ChangeCounts
from scenefold.stages.decisions.redaction import RedactionMatcher


class WrittenTable(BaseModel):
    """The manifest entry of a table that was written, and its file name for each split."""

    entry: TableEntry
    split_files: dict[str, str]


def write_release_table(
    directory: Path,
    schema: TableSchema,
    partitions: Iterable[pa.Table],
    assignment: SplitAssignment,
) -> WrittenTable:
    """Write `partitions` to `directory` in one pass, as a whole table and as its splits' files."""
    content_hash = ContentHash(schema.arrow)
    with (
        open_table_writer(directory / schema.file_name, schema) as table_writer,
        SplitFileWriter(directory, schema, assignment) as split_writer,
    ):
        for row_group in iter_row_groups(partitions, schema):
            content_hash.update(schema.conform_table(row_group))
            table_writer.write_table(row_group)
            split_writer.write_row_group(row_group)
    return WrittenTable(entry=content_hash.to_table_entry(), split_files=split_writer.file_names)


def write_changes(
    directory: Path, previous_release: Release, redactions: RedactionMatcher
) -> ChangeCounts:
    """Write `changes.jsonl` for the tables in `directory`, and return the change counts.

    The file contains no label text, and no video id that `redactions` matches.
    """

    def append_to_log(change_slices: Iterator[Changes]) -> Iterator[Changes]:
        for change_slice in change_slices:
            if len(change_slice.labels):
                with (directory / CHANGES_FILE).open("ab") as file:
                    file.write(_serialize_changes(change_slice.labels, redactions))
            yield change_slice

    return count_changes(
        append_to_log(
            compare_releases(
                partial(fetch_current_file, previous_release),
                lambda table_name: directory / get_schema(table_name).file_name,
            )
        )
    )


def _serialize_changes(label_changes: pa.Table, redactions: RedactionMatcher) -> bytes:
    """Serialize `label_changes` as JSON lines, keeping `old_label_id` only for retimed labels.

    A label id hashes the triplet, so it could confirm a guess at redacted text. A removed or
    reworded label is therefore identified only by its row index in the previous release.
    """
    has_same_triplet = pc.equal(label_changes["change"], "retimed")
    video_ids = label_changes["video_id"]
    records = set_columns(
        label_changes.select(["video_id", "change", "old_row", "old_label_id", "new_label_id"]),
        video_id=pc.if_else(redactions.search_columns([video_ids]).is_null(), video_ids, None),
        old_label_id=pc.if_else(has_same_triplet, label_changes["old_label_id"], None),
    ).to_pandas(types_mapper=pd.ArrowDtype)
    text: str = records.to_json(orient="records", lines=True, force_ascii=False)
    return text.encode()


def finalize_release(directory: Path, manifest: Manifest) -> None:
    """Write the dataset card, citation, Croissant file, checksums and manifest to `directory`.

    Sets `manifest.files` to the SHA-256 of each file. The manifest is written last.
    """
    manifest.files = {path.name: compute_file_sha256(path) for path in sorted(directory.iterdir())}
    documents = {
        "README.md": render_dataset_card(manifest, render_card_statistics(directory)),
        "CITATION.cff": render_citation_file(manifest),
        "croissant.json": render_croissant_file(manifest),
    }
    for name, text in documents.items():
        (directory / name).write_bytes(text.encode())
        manifest.files[name] = compute_file_sha256(directory / name)
    (directory / CHECKSUMS_FILE).write_bytes(format_checksums(manifest.files, manifest.to_bytes()))
    (directory / MANIFEST_FILE).write_bytes(manifest.to_bytes())
