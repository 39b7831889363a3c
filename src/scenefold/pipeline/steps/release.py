"""Steps that stage a release and publish it. Days may pass between the two."""

import os
from pathlib import Path
from typing import Annotated

import pyarrow as pa

from scenefold.core.errors import InterruptedBuildError
from scenefold.core.schemas import get_group_schemas
from scenefold.core.summary import Summary
from scenefold.pipeline import resources
from scenefold.pipeline.failures import PublishMarker
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import OutputFile, Table
from scenefold.release.approval import check_approval
from scenefold.release.diff import find_changed_components
from scenefold.release.input_metadata import describe_inputs
from scenefold.release.manifest import MANIFEST_FILE
from scenefold.release.reader import Release
from scenefold.release.split_files import describe_splits
from scenefold.release.staging import (
    ReleaseContent,
    assemble_release,
    describe_annotators,
    describe_shifts,
)
from scenefold.release.storage import LocalDirectory
from scenefold.release.writer import WrittenTable


@step(Phase.STAGE, outputs=[OutputFile.SUMMARY])
def prepare_release(
    summary: resources.CurrentSummary,
    parquet_files: Annotated[pa.Table, Table.PARQUET_FILES],
    files: Annotated[pa.Table, Table.FILES],
    annotator_quality: Annotated[pa.Table, Table.ANNOTATOR_QUALITY],
    shifts: Annotated[pa.Table, Table.SHIFTS],
    pseudonyms: Annotated[pa.Table, Table.PSEUDONYMS],
    release_history: resources.Releases,
    publish_marker: resources.RunPublishMarker,
    decision_log: resources.DecisionLog,
    release_settings: resources.ReleaseSettings,
    public_settings: resources.PublicSettings,
    catalog_path: resources.CatalogPath,
    input_directory: resources.InputDirectory,
    staging_directory: resources.StagingDirectory,
) -> Outputs:
    """If the gate passed and the data changed, assemble the next version in `staging_directory`."""
    if summary.outcome != "staged":
        return {OutputFile.SUMMARY: summary.to_json()}
    latest, blocking_error = release_history.recover_and_verify()
    if blocking_error:
        summary.outcome, summary.reasons = "refused", [blocking_error]
        return {OutputFile.SUMMARY: summary.to_json()}

    records = {row["table"]: row for row in parquet_files.to_pylist()}
    about = release_settings.about
    written_tables = {
        name: WrittenTable.model_validate_json(records[name]["release_table"])
        for name in get_group_schemas("release")
    }
    tables = {name: table.entry for name, table in written_tables.items()}
    if latest and not find_changed_components(latest.manifest, tables, about):
        return {
            OutputFile.SUMMARY: _reuse_latest_release(summary, latest, publish_marker).to_json()
        }
    if latest and latest.version != summary.previous:  # The gate compared with an older release.
        raise InterruptedBuildError(
            f"Another build has published {latest.version}. Run `scenefold build` again."
        )

    inputs = describe_inputs(catalog_path, files, input_directory, summary.counts)
    annotators = describe_annotators(annotator_quality, pseudonyms)
    shift_entries = describe_shifts(shifts, pseudonyms)
    splits = describe_splits({name: table.split_files for name, table in written_tables.items()})
    content = ReleaseContent(
        about, summary.counts, annotators, shift_entries, tables, splits, inputs, public_settings
    )
    table_paths = {name: Path(os.fsdecode(records[name]["path"])) for name in tables}
    manifest, notes = assemble_release(
        staging_directory, table_paths, content, decision_log, latest
    )
    if reuse_error := release_history.find_reuse_error(manifest):
        summary.outcome, summary.reasons = "refused", [reuse_error]
        return {OutputFile.SUMMARY: summary.to_json()}
    summary.version, summary.changes = manifest.version, manifest.changes.to_display_counts()
    summary.notes += [note for note in notes if note not in summary.notes]
    return {OutputFile.SUMMARY: summary.to_json()}


@step(Phase.PUBLISH, outputs=[OutputFile.SUMMARY])
def publish_release(
    summary: resources.CurrentSummary,
    staging_directory: resources.StagingDirectory,
    release_history: resources.Releases,
    publish_marker: resources.RunPublishMarker,
    edit_approvals: resources.EditApprovals,
    decision_log: resources.DecisionLog,
    lock_unchanged_log: resources.LockUnchangedLog,
) -> Outputs:
    """Publish exactly the staged release, unless the approval log forbids it. Idempotent.

    Raises `DecisionsChangedError` if the active decisions are no longer those of `decision_log`.
    """
    if summary.outcome not in ("staged", "awaiting"):
        return {OutputFile.SUMMARY: summary.to_json()}
    location = LocalDirectory(staging_directory)
    release = Release.from_location(location) if location.read_file(MANIFEST_FILE) else None
    if release is None or release.find_integrity_errors():
        raise InterruptedBuildError(
            f"The staged release in {location} has no manifest or failed its checksum check. "
            "Run `scenefold build` again."
        )
    with edit_approvals() as approvals:
        if blocked_summary := check_approval(summary, release.manifest, approvals):
            return {OutputFile.SUMMARY: blocked_summary.to_json()}
        publish_marker.write(release.manifest)
        release_history.publish(release, lock_unchanged_log(decision_log))
    summary.outcome, summary.reasons, summary.request = "published", [], None
    summary.release = str(release_history.location / release.version)
    return {OutputFile.SUMMARY: summary.to_json()}


def _reuse_latest_release(
    summary: Summary, latest: Release, publish_marker: PublishMarker
) -> Summary:
    """Point `summary` at `latest`, as newly published if its own build failed to report it."""
    summary.outcome, summary.version = "unchanged", latest.version
    summary.release = str(latest.location)
    if publish_marker.is_unreported(latest.manifest):
        summary.outcome, summary.previous = "published", latest.manifest.previous
        summary.changes = latest.manifest.changes.to_display_counts()
        summary.notes.append(
            f"An earlier build published {latest.version}, but failed to report on it."
        )
    return summary
