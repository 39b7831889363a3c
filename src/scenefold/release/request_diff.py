"""The diff of an approval request, which marks the changes that a rejected request also had.

Each request's changes are stored in `kept/` as keys made of label ids, which contain no label text.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.files import write_atomically
from scenefold.core.schemas import get_schema
from scenefold.core.text import format_count
from scenefold.release import store
from scenefold.release.diff import Changes, compare_releases
from scenefold.release.diff_report import format_change_blocks
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import ApprovalLog, read_approvals


def open_previous_release(workspace: Workspace, release: Release) -> Release | None:
    """Open the release that `release` succeeds, unless it is the first."""
    version = release.manifest.previous
    return Release.from_location(store.open_release_store(workspace) / version) if version else None


def compare_with_previous(previous: Release | None, release: Release) -> Iterator[Changes]:
    """Yield the changes from `previous`, or else from an empty release, to `release`."""
    with TemporaryDirectory(prefix="scenefold-") as directory:
        get_old_path = (
            partial(fetch_current_file, previous)
            if previous
            else partial(_write_empty_table, Path(directory))
        )
        yield from compare_releases(get_old_path, partial(fetch_current_file, release))


class RequestDiff:
    """The changes from the previous release, or from an empty one, to a staged release."""

    def __init__(self, workspace: Workspace, staged_release: Release) -> None:
        self._workspace, self._staged_release = workspace, staged_release
        self._keys_directory = workspace.root / "kept/requests"
        self.previous_release = open_previous_release(workspace, staged_release)

    def save_change_keys(self, approvals: ApprovalLog) -> None:
        """Store this request's changes, and delete those of requests that were never rejected."""
        path = self._get_keys_path(self._staged_release.manifest.content_hash)
        if not path.exists():
            keys = [_compute_change_keys(changes.labels) for changes in self._iter_all_changes()]
            buffer = pa.BufferOutputStream()
            pq.write_table(_concat_keys(keys), buffer, compression="zstd")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, buffer.getvalue().to_pybytes())
        entries = [*approvals.get_unresolved_entries(), *approvals.get_upheld_rejections()]
        needed_paths = {path, *(self._get_keys_path(entry.release.content) for entry in entries)}
        for unneeded_path in set(self._keys_directory.glob("*.parquet")) - needed_paths:
            unneeded_path.unlink()

    def iter_sections(self) -> Iterator[tuple[str, Iterator[str]]]:
        """Yield the title and lines of each section. Changes rejected before are marked "!"."""
        rejected_count = sum(
            len(changes.labels) for changes in self._iter_changes(is_rejected=True)
        )
        if rejected_count:
            lines = (re.sub("^ ", "!", line) for line in self._format_lines(is_rejected=True))
            yield f"Rejected before: {format_count(rejected_count, 'change')}", lines
        yield "Other changes" if rejected_count else "Diff", self._format_lines(is_rejected=False)

    def _format_lines(self, is_rejected: bool) -> Iterator[str]:
        for block in format_change_blocks(self._iter_changes(is_rejected)):
            yield from block.rstrip("\n").split("\n")

    def _iter_changes(self, is_rejected: bool) -> Iterator[Changes]:
        """Yield the label changes that were rejected before, or else all other changes."""
        rejected_keys = self._read_rejected_keys()
        if is_rejected and not len(rejected_keys):
            return
        for videos, labels, relations in self._iter_all_changes():
            mask = pc.is_in(_compute_change_keys(labels), rejected_keys)
            rejected_labels, other_labels = labels.filter(mask), labels.filter(pc.invert(mask))
            has_rejected, has_other = (
                pc.field("video_id").isin(table["video_id"].unique())
                for table in (rejected_labels, other_labels)
            )
            if is_rejected:
                yield Changes(videos.filter(has_rejected), rejected_labels, relations[:0])
            else:
                yield Changes(videos.filter(has_other | ~has_rejected), other_labels, relations)

    def _iter_all_changes(self) -> Iterator[Changes]:
        return compare_with_previous(self.previous_release, self._staged_release)

    def _read_rejected_keys(self) -> pa.ChunkedArray:
        rejections = read_approvals(self._workspace).get_upheld_rejections()
        paths = {self._get_keys_path(entry.release.content) for entry in rejections}
        keys = [pq.ParquetFile(path).read()["key"] for path in paths if path.exists()]
        return _concat_keys(keys)["key"]

    def _get_keys_path(self, content_hash: str) -> Path:
        return self._keys_directory / f"{content_hash}.parquet"


def _compute_change_keys(labels: pa.Table) -> pa.ChunkedArray:
    """Identify each of `Changes.labels` by its effect: the label that it publishes or removes.

    A label that was rejected as an addition is thus also recognised if it returns as an edit.
    """
    is_edit = pc.is_in(labels["change"], pa.array(["retimed", "reworded"]))
    label_ids = pc.coalesce(labels["new_label_id"], labels["old_label_id"])
    return pc.binary_join_element_wise(
        pc.if_else(is_edit, "added", labels["change"]), label_ids, ":"
    )


def _concat_keys(keys: list[pa.ChunkedArray]) -> pa.Table:
    chunks = [chunk for array in keys for chunk in array.chunks]
    return pa.table({"key": pa.chunked_array(chunks, pa.string())})


def _write_empty_table(directory: Path, table_name: str) -> Path:
    path = directory / table_name
    if not path.exists():
        pq.write_table(get_schema(table_name).arrow.empty_table(), path)
    return path
