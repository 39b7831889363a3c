"""Assemble the next release from its Parquet files, and choose its version."""

import shutil
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pydantic import JsonValue

from scenefold.core.joins import aggregate_groups, left_join
from scenefold.core.settings.release import DatasetMetadata
from scenefold.core.summary import Counts
from scenefold.release import versions, writer
from scenefold.release.decision_digests import write_digests
from scenefold.release.diff import find_changed_components
from scenefold.release.manifest import (
    AnnotatorEntry,
    InputEntry,
    Manifest,
    ShiftEntry,
    SplitEntry,
    TableEntry,
)
from scenefold.release.reader import Release
from scenefold.stages.decisions.decision import Decision, apply_undos
from scenefold.stages.decisions.redaction import RedactionMatcher


class ReleaseContent(NamedTuple):
    """The fields of a `Manifest` that do not depend on the previous release."""

    about: DatasetMetadata
    counts: Counts
    annotators: Mapping[str, AnnotatorEntry]
    shifts: Sequence[ShiftEntry]
    tables: dict[str, TableEntry]
    splits: Mapping[str, SplitEntry]
    inputs: Mapping[str, InputEntry]
    settings: Mapping[str, JsonValue]


def describe_annotators(
    annotator_quality: pa.Table, pseudonyms: pa.Table
) -> dict[str, AnnotatorEntry]:
    """Return the manifest's entries for `annotator_quality`, by pseudonym and in their order."""
    rows = left_join(annotator_quality, pseudonyms, ["annotator"], require_match=True)
    return {
        row["pseudonym"]: AnnotatorEntry.model_validate(row)
        for row in rows.sort_by("pseudonym").to_pylist()
    }


def describe_shifts(shifts: pa.Table, pseudonyms: pa.Table) -> list[ShiftEntry]:
    """Return the manifest's entries for the `shifts` table: one per pseudonym and amount."""
    rows = left_join(shifts, pseudonyms, ["annotator"], require_match=True)
    totals = aggregate_groups(
        rows, ["pseudonym", "seconds"], videos=("video_id", "count"), rows=("rows", "sum")
    ).sort_by([("pseudonym", "ascending"), ("seconds", "ascending")])
    return [ShiftEntry(annotator=row.pop("pseudonym"), **row) for row in totals.to_pylist()]


def assemble_release(
    directory: Path,
    table_paths: Mapping[str, Path],
    content: ReleaseContent,
    decision_log: Sequence[Decision],
    latest: Release | None,
) -> tuple[Manifest, list[str]]:
    """Replace `directory` with the release that follows `latest`.

    `table_paths` has each whole table's file, whose directory also contains its splits' files.
    Returns its manifest, and notes on it for the build's summary.
    """
    shutil.rmtree(directory, ignore_errors=True)  # A retried task starts afresh.
    directory.mkdir()
    split_paths = {
        table_paths[table_name].with_name(file_name)
        for split in content.splits.values()
        for table_name, file_name in split.files.items()
    }
    for path in split_paths.union(table_paths.values()):
        shutil.copy(path, directory)
    write_digests(directory, decision_log)
    counts, notes = content.counts, []
    changes = versions.ChangeCounts(added=counts.labels, videos_added=counts.videos)
    next_version = versions.FIRST_VERSION
    if latest:
        components = find_changed_components(latest.manifest, content.tables, content.about)
        redactions = RedactionMatcher(apply_undos(decision_log))
        changes = writer.write_changes(directory, latest, redactions)
        level = versions.get_change_level(changes, components)
        next_version = versions.bump_version(latest.version, level)
        if level == "patch":
            difference = ", ".join(components)
            notes.append(f"{next_version} differs from {latest.version} only in: {difference}.")
    manifest = Manifest(
        version=next_version,
        previous=latest.version if latest else None,
        date=datetime.now(UTC).date(),
        changes=changes,
        files={},
        scenefold_version=version("scenefold"),
        pyarrow_version=version("pyarrow"),
        **content._asdict(),
    )
    writer.finalize_release(directory, manifest)
    if missing_keys := ", ".join(content.about.missing_citation_keys):
        notes.append(f"Before you share the release, set {missing_keys} under [release].")
    return manifest, notes
