"""Load the last build's tables into memory for fast per-video lookups."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from scenefold.core.errors import UsageError
from scenefold.core.fingerprints import hash_file
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.schemas import get_schema
from scenefold.core.summary import SUMMARY_FILE, Summary
from scenefold.core.triplets import ROLES, TRIPLET
from scenefold.review.history import strip_row_suffix
from scenefold.review.row_locations import LOCATION_COLUMNS, add_item_locations
from scenefold.stages.decisions.row_lineage import restore_validated_rows
from scenefold.stages.vocabulary.cooccurrence import CooccurrenceTables
from scenefold.stages.vocabulary.vocabulary import Term
from scenefold.workspace import Workspace
from scenefold.workspace.submissions import list_submissions
from scenefold.workspace.videos.inventory import find_video_files

REDACTION_RULE = "removed-text"

VideoId = str | None
"""A video id. None selects the rows that have no video id."""


class BuildSnapshot:
    """An in-memory copy of the tables in `build/`, with the large ones still Parquet-encoded.

    No file stays open, so a later build can replace the files, even on Windows, without affecting
    the snapshot.
    """

    def __init__(self, workspace: Workspace) -> None:
        """Load the last build of `workspace`; raise UsageError if it is missing or incomplete."""
        self._workspace = workspace
        try:
            with workspace.lock("finish"):
                self.build_timestamp = get_build_timestamp(workspace)
                self.summary = Summary.model_validate_json(
                    _get_summary_path(workspace).read_bytes()
                )
                queue, lengths, self.decisions, self.term_counts, submissions = map(
                    self.read_table, ("queue", "lengths", "decisions", "spellings", "files")
                )
                self.new_rows = self.read_table("new_rows")
                self.cooccurrences = CooccurrenceTables(
                    *map(self.read_table, CooccurrenceTables._fields)
                )
                self._rows, self._findings = (
                    ds.ParquetFileFormat().make_fragment(self._read_table_bytes(table_name))
                    for table_name in ("rows", "findings")
                )
        except (OSError, ValueError) as error:
            raise UsageError(
                "There is no complete build to review. "
                f"Run `scenefold build {workspace.root}` first."
            ) from error
        is_quarantined = pc.field("status") == "quarantined"
        self.queue = add_item_locations(
            queue, self._rows.to_table(columns=LOCATION_COLUMNS, filter=is_quarantined)
        )
        stale_findings = self._findings.to_table(
            columns=["value", "rule"],
            filter=pc.field("rule").isin(["correction-stale", "decision-stale"]),
        )
        self.is_blocking_by_stale_id: dict[str, bool] = {}
        """Whether each decision that was stale in the build blocked it."""
        for id, rule in zip(*stale_findings.to_pydict().values(), strict=True):
            self.is_blocking_by_stale_id.setdefault(strip_row_suffix(id), False)
            self.is_blocking_by_stale_id[strip_row_suffix(id)] |= rule == "correction-stale"
        self._submission_hashes = submissions.select(["file", "sha256"])
        self._config_fingerprint = _compute_config_fingerprint(workspace)
        self.video_paths = find_video_files(workspace)
        self.videos = convert_to_milliseconds(lengths)
        self.get_rows = lru_cache(maxsize=16)(self._read_rows)

    def read_table(self, table_name: str) -> pa.Table:
        """Read the table `table_name` from `build/` on disk, bypassing the snapshot."""
        return pq.ParquetFile(self._read_table_bytes(table_name)).read()

    def describe_changed_inputs(self) -> str:
        """Return a noun phrase for the build inputs that have changed, or "" if none has."""
        hashes = {(file.name, file.sha256) for file in list_submissions(self._workspace.root)}
        if hashes != set(zip(*self._submission_hashes.to_pydict().values(), strict=True)):
            return "Submissions"
        fingerprint = _compute_config_fingerprint(Workspace.open(self._workspace.root))
        return "" if fingerprint == self._config_fingerprint else "The settings, catalog or rules"

    def get_row_errors(self, video_id: VideoId) -> pa.Table:
        """Return the build's row-level findings of severity `error` for `video_id`.

        Those of redactions are omitted, because these may have been undone since.
        """
        is_error = build_isin_filter("video_id", [video_id]) & (pc.field("severity") == "error")
        is_error &= pc.field("row").is_valid() & (pc.field("rule") != REDACTION_RULE)
        return self._findings.to_table(filter=is_error)

    def read_valid_triplets(self) -> pa.Table:
        """Return the `video_id` and triplet of each valid submitted row, before any decision."""
        columns = {column: pc.field(f"read_{column}") for column in ("video_id", *TRIPLET)}
        is_valid = (pc.field("read_status") == "published") & ~pc.field("added")
        return self._rows.to_table(columns=columns, filter=is_valid)

    def find_videos_with_terms(self, terms: Collection[Term]) -> set[VideoId]:
        """Return the ids of the videos whose parsed rows use any of `terms`."""
        if not terms:
            return set()
        rows = self._rows.to_table(columns=["video_id"], filter=_build_term_filter(terms))
        return set(rows["video_id"].unique().to_pylist())

    def read_changed_rows(self, terms: Collection[Term]) -> pa.Table:
        """Return the rows that have a decision or one of `terms`, as they were validated."""
        row_filter = pc.field("decision").is_valid() | _build_term_filter(terms)
        return restore_validated_rows(self._rows.to_table(filter=row_filter))

    def _read_table_bytes(self, table_name: str) -> pa.BufferReader:
        path = self._workspace.build / get_schema(table_name).file_name
        return pa.BufferReader(path.read_bytes())

    def _read_rows(self, video_ids: frozenset[VideoId]) -> pa.Table:
        """Return the rows submitted for `video_ids`, as validated and before any decision."""
        # Only a filter on `video_id` can skip row groups, but a fix may have changed that column.
        decisions = self.decisions.filter(build_isin_filter("video_id", video_ids))
        destination_ids = decisions["to_video"].drop_null().to_pylist()
        row_filter = build_isin_filter("video_id", {*video_ids, *destination_ids})
        row_filter &= build_isin_filter("read_video_id", video_ids)
        return restore_validated_rows(self._rows.to_table(filter=row_filter))


def build_isin_filter(column: str, values: Collection[str | None]) -> pc.Expression:
    """Return a filter for the rows whose `column` is in `values`. None matches null."""
    return pc.field(column).isin(pa.array(values, pa.string()))


def _build_term_filter(terms: Collection[Term]) -> pc.Expression:
    predicate_filter, object_filter = (
        build_isin_filter(f"read_{role}", [text for term_role, text in terms if term_role == role])
        for role in ROLES
    )
    return predicate_filter | object_filter


def get_build_timestamp(workspace: Workspace) -> int | None:
    """Return the mtime of the build summary in nanoseconds, or None if there is no summary.

    It changes with every build that does any work.
    """
    path = _get_summary_path(workspace)
    return path.stat().st_mtime_ns if path.exists() else None


def _compute_config_fingerprint(workspace: Workspace) -> list[object]:
    """Return a value that changes whenever the settings, catalog or custom rules change."""
    paths = [workspace.catalog, *sorted(workspace.expectations.glob("*.json"))]
    return [workspace.settings, *(hash_file(path) for path in paths if path)]


def _get_summary_path(workspace: Workspace) -> Path:
    return workspace.build / SUMMARY_FILE
