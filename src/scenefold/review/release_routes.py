"""Stage a release for preview on the review page, and publish exactly that release on request."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter

from scenefold.core.arrays import set_columns
from scenefold.core.joins import left_join
from scenefold.core.summary import Summary
from scenefold.core.text import format_count
from scenefold.pipeline import local
from scenefold.release.change_summary import format_change_summary
from scenefold.release.diff import Changes, TablePathResolver, compare_releases
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import open_release
from scenefold.release.versions import ChangeCounts
from scenefold.review.error_handlers import StaleViewError
from scenefold.review.merged_labels import find_merge_targets
from scenefold.review.models import BuildResult, LabelValues, PublishBody, ReleaseChange

MAX_DISPLAYED_CHANGES = 500


def create_router(workspace_root: Path) -> APIRouter:
    """Create the routes that stage and publish a release of the workspace at `workspace_root`."""
    router = APIRouter()

    @router.post("/api/build")
    def stage_release() -> BuildResult:
        return _describe_build(workspace_root, local.stage_release(workspace_root))

    @router.post("/api/publish")
    def publish_staged_release(body: PublishBody) -> BuildResult:
        if not Path(body.release).is_dir():
            raise StaleViewError(
                "A later build has superseded this staged release. Nothing was published."
            )
        summary = local.publish_staged_release(workspace_root, body.release)
        return _describe_build(workspace_root, summary)

    return router


def _describe_build(workspace_root: Path, summary: Summary) -> BuildResult:
    """Return `summary` with its changes in words and, unless it is published, the first of them."""
    changes: list[ReleaseChange] = []
    counts = Counter({kind.replace(" ", "_"): count for kind, count in summary.changes.items()})
    merged_count = 0
    if summary.outcome in ("staged", "awaiting") and summary.previous and summary.release:
        get_latest_path = partial(fetch_current_file, open_release(workspace_root))
        get_staged_path = open_release(summary.release).path
        for change_slice in compare_releases(get_latest_path, get_staged_path):
            labels = _mark_merged_labels(change_slice.labels, get_latest_path, get_staged_path)
            merged_count += len(labels.filter(pc.field("change") == "merged"))
            slice_changes = _iter_changes(change_slice._replace(labels=labels))
            changes += islice(slice_changes, MAX_DISPLAYED_CHANGES + 1 - len(changes))
            if len(changes) > MAX_DISPLAYED_CHANGES and not counts["removed"]:
                break
    return BuildResult(
        **dict(summary),
        change_summary=_summarize_changes(counts - Counter(removed=merged_count), merged_count),
        listed_changes=changes[:MAX_DISPLAYED_CHANGES],
        has_unlisted_changes=len(changes) > MAX_DISPLAYED_CHANGES,
    )


def _mark_merged_labels(
    labels: pa.Table, get_old_path: TablePathResolver, get_new_path: TablePathResolver
) -> pa.Table:
    """Return `Changes.labels` with each removal that is a merge as `merged`, with its new label."""
    is_removed = pc.equal(labels["change"], "removed")
    if not (video_ids := labels["video_id"].filter(is_removed).unique()):
        return labels
    targets = find_merge_targets(get_old_path, get_new_path, video_ids)
    merges = left_join(labels, targets, ["old_label_id"])
    is_merged = pc.and_(is_removed, merges["new_label_id"].is_valid())
    merges = set_columns(merges, change=pa.repeat("merged", len(labels)))
    return pa.table(
        {name: pc.if_else(is_merged, merges[name], labels[name]) for name in labels.column_names}
    )


def _summarize_changes(counts: Counter[str], merged_count: int) -> str:
    """Format `merged_count` and the other `counts`, as in "1 label merged, 2 labels added"."""
    summary = format_change_summary(ChangeCounts(**counts))
    if not merged_count:
        return summary
    merge_summary = f"{format_count(merged_count, 'label')} merged"
    return f"{merge_summary}, {summary}" if counts else merge_summary


def _iter_changes(changes: Changes) -> Iterator[ReleaseChange]:
    """Yield the added or removed videos that have no labels, and then the changed labels."""
    videos = changes.videos.filter(~pc.field("video_id").isin(changes.labels["video_id"].unique()))
    for change, column in (("video added", "old_duration"), ("video removed", "new_duration")):
        for video_id in videos.filter(pc.field(column).is_null())["video_id"].to_pylist():
            yield ReleaseChange(video_id=video_id, change=change, old=None, new=None)
    for label in changes.labels[: MAX_DISPLAYED_CHANGES + 1].to_pylist():
        yield ReleaseChange(
            video_id=label["video_id"],
            change=label["change"].replace("_", " "),
            old=_extract_label_values(label, "old"),
            new=_extract_label_values(label, "new"),
        )


def _extract_label_values(change: dict[str, Any], side: str) -> LabelValues | None:
    """Return the label on the `side` "old" or "new" of a row of `Changes.labels`, if it has one."""
    if change[f"{side}_label_id"] is None:
        return None
    return LabelValues(**{field: change[f"{side}_{field}"] for field in LabelValues.model_fields})
