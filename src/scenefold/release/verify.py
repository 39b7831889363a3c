"""Verify that a release matches its manifest and that its tables are consistent."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.arrays import set_columns
from scenefold.core.intervals import convert_to_milliseconds, convert_to_seconds
from scenefold.core.joins import has_match, left_join
from scenefold.release.content_hash import ContentHash
from scenefold.release.manifest import MANIFEST_FILE, Manifest
from scenefold.release.migration import add_missing_columns
from scenefold.release.reader import Release
from scenefold.release.slices import find_slice_boundaries, read_slices
from scenefold.release.split_files import SplitFileChecker
from scenefold.release.versions import VERSION_PATTERN
from scenefold.stages.audit.tables import audit_table_constraints, audit_tables
from scenefold.stages.merge import compute_label_ids
from scenefold.stages.model import build_models
from scenefold.stages.validate.findings import concat_findings
from scenefold.stages.validate.validator import Validator

MAX_MESSAGES_PER_RULE = 5


def verify_release(release: Release) -> Iterator[str]:
    """Yield an error message for each problem in `release`, and nothing if it is valid."""
    yield from release.find_integrity_errors()
    with suppress(PermissionError):  # Unexpected files are harmless if they cannot be listed.
        for name in release.location.list_names():
            if name not in release.manifest.file_names and not name.startswith("."):
                yield f"{name} is not part of the release."
    directory_name = Path(str(release.location)).name
    if re.fullmatch(VERSION_PATTERN, directory_name) and directory_name != release.version:
        yield f"The directory is named {directory_name}, but contains version {release.version}."

    if schema_errors := list(filter(None, map(release.find_schema_error, release.schemas))):
        yield from schema_errors
        yield "Row checks were skipped because of these schema errors."
        return
    try:
        yield from _check_tables(release)
    except (OSError, pa.ArrowException) as error:
        yield f"The tables cannot be checked further: {error}"


def _check_tables(release: Release) -> Iterator[str]:
    """Yield the errors in the tables of `release`: in the audit, derived data and manifest."""
    schemas = release.schemas
    hashes = {name: ContentHash(schema.arrow) for name, schema in schemas.items()}
    paths = {
        name: release.location.fetch_file(schema.file_name) for name, schema in schemas.items()
    }
    boundaries, streams = find_slice_boundaries(paths["labels"], paths["facts"]), {}
    for name, schema in schemas.items():
        if schema.is_per_video:
            streams[name] = map(hashes[name].update, read_slices(paths[name], boundaries))
        else:
            table = hashes[name].update(pq.ParquetFile(paths[name]).read())
            yield from _format_findings(
                audit_table_constraints({name: table}, schemas, Validator())
            )
    split_checker = SplitFileChecker(release)
    for first_video_id, *table_slices in zip([None, *boundaries], *streams.values(), strict=True):
        tables = dict(zip(streams, table_slices, strict=True))
        split_checker.add_slice(tables)
        findings = audit_tables(tables, Validator(), release.manifest.format)
        for message in _format_findings(findings if len(findings) else _check_derived_data(tables)):
            is_slice_relative = first_video_id and message.startswith("Row ")
            yield (
                f"Counting from video {first_video_id}: {message}" if is_slice_relative else message
            )
    yield from _check_manifest(release.manifest, hashes)
    yield from split_checker.find_errors()


def _check_manifest(manifest: Manifest, hashes: Mapping[str, ContentHash]) -> Iterator[str]:
    """Yield an error for each table whose row count or content hash differs from `manifest`."""
    for name, content_hash in hashes.items():
        actual, expected = content_hash.to_table_entry(), manifest.tables.get(name)
        if expected is None:
            yield f"{MANIFEST_FILE} does not list the table {name}."
            continue
        listed_counts = {expected.rows, getattr(manifest.counts, name, expected.rows)}
        if mismatches := listed_counts - {actual.rows}:
            yield (
                f"{name}.parquet has {actual.rows:,} rows, "
                f"but {MANIFEST_FILE} lists {mismatches.pop():,}."
            )
        elif actual != expected:
            yield f"The values in {name}.parquet do not match the content hash in {MANIFEST_FILE}."


def _check_derived_data(tables: Mapping[str, pa.Table]) -> pa.Table:
    """Recompute label ids and models from the labels in `tables`; return mismatches as findings."""
    labels, videos = (convert_to_milliseconds(tables[name]) for name in ("labels", "videos"))
    id_checks = set_columns(
        labels.select(["video_id", "label_id"]),
        is_id_valid=pc.equal(labels["label_id"], compute_label_ids(labels)),
    )
    findings = [Validator().run_suite("verify_labels", id_checks)]
    models = build_models(add_missing_columns(labels, "labels"), videos)
    for name, model in models._asdict().items():
        stored_schema = tables[name].schema
        expected = convert_to_seconds(model).select(stored_schema.names).cast(stored_schema)
        if not expected.equals(tables[name]):
            findings.append(
                Validator().run_suite(
                    "verify_models", _count_mismatched_rows(name, tables[name], expected, videos)
                )
            )
    return concat_findings(findings)


def _count_mismatched_rows(
    table_name: str, actual: pa.Table, expected: pa.Table, videos: pa.Table
) -> pa.Table:
    """Count, per video, the rows only in `actual` (extra) and only in `expected` (missing)."""

    def count_unmatched_rows(table: pa.Table, reference: pa.Table) -> pa.ChunkedArray:
        unmatched_rows = table.filter(~has_match(table, reference, table.column_names))
        row_counts = unmatched_rows.group_by("video_id").aggregate([([], "count_all")])
        return left_join(videos, row_counts, ["video_id"])["count_all"].fill_null(0)

    extra_counts = count_unmatched_rows(actual, expected)
    missing_counts = count_unmatched_rows(expected, actual)
    return pa.table(
        {
            "video_id": videos["video_id"],
            "table": pa.repeat(table_name, len(videos)),
            "extra": extra_counts,
            "missing": missing_counts,
            "mismatched": pc.add(extra_counts, missing_counts),
        }
    )


def _format_findings(findings: pa.Table) -> Iterator[str]:
    """Yield up to `MAX_MESSAGES_PER_RULE` messages per rule, and the count of omitted ones."""
    for rule in findings["rule"].unique().to_pylist():
        messages = findings["message"].filter(pc.equal(findings["rule"], rule))
        yield from messages[:MAX_MESSAGES_PER_RULE].to_pylist()
        if len(messages) > MAX_MESSAGES_PER_RULE:
            yield f"Rule {rule} fails {len(messages) - MAX_MESSAGES_PER_RULE:,} more times."
