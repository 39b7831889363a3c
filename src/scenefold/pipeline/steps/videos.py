"""Steps that rank and select videos, measure their durations and check their splits."""

from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows, to_int_array
from scenefold.core.errors import DataError
from scenefold.core.hashing import hash_rows
from scenefold.core.intervals import convert_to_seconds, to_seconds
from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release
from scenefold.stages import select
from scenefold.stages.validate.findings import concat_findings

VIDEOS_PER_BATCH = 250
MAX_VIDEO_BATCHES = 64
"""Each batch lists the video directory again."""

_PROBE_SCHEMA = pa.schema(
    {"video_id": pa.string(), "has_file": pa.bool_(), "measured_ms": pa.int64()}
    | {"error_message": pa.string(), "timed_out": pa.bool_()}
)


@step(Phase.RANK, outputs=[Table.CATALOG, Table.RANKED_VIDEOS])
def rank_videos(
    full_catalog: resources.FullCatalog,
    select_settings: resources.SelectSettings,
    splits_settings: resources.SplitsSettings,
) -> Outputs:
    """List every video's id and duration, and rank the videos that qualify for selection."""
    videos = select.assign_splits(full_catalog, splits_settings)
    return {
        Table.CATALOG: full_catalog.select(["video_id", "duration_ms"]),
        Table.RANKED_VIDEOS: select.rank_videos(videos, select_settings),
    }


@step(Phase.SELECT, outputs=[Table.SELECTED_VIDEOS, Table.SELECTION, Table.VIDEO_BATCHES])
def select_videos(
    ranked_videos: Annotated[pa.Table, Table.RANKED_VIDEOS],
    row_totals: Annotated[pa.Table, Table.ROW_TOTALS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    selection_limit: resources.SelectionLimit,
    videos_settings: resources.VideosSettings,
) -> Outputs:
    """Apply `selection_limit`, keeping every video that has rows, and list the batches to probe."""
    chunks = [*row_totals["video_id"].chunks, *active_decisions["to_video"].chunks]
    videos = select.apply_limit(
        ranked_videos, selection_limit, pa.chunked_array(chunks, pa.string())
    )
    file_count = len(videos) if videos_settings.folder else 0
    batch_count = min(1 << (file_count // VIDEOS_PER_BATCH).bit_length(), MAX_VIDEO_BATCHES)
    return {
        Table.SELECTED_VIDEOS: videos,
        Table.SELECTION: convert_to_seconds(videos),
        Table.VIDEO_BATCHES: pa.table({"batch": pa.arange(0, batch_count)}),
    }


@step(Phase.PROBE, outputs=[Table.PROBE_RESULTS])
def probe_videos(
    selected_videos: Annotated[pa.Table, Table.SELECTED_VIDEOS],
    video_library: resources.VideoFiles,
    videos_settings: resources.VideosSettings,
    partition: resources.Partition,
    partition_count: resources.PartitionCount,
) -> Outputs:
    """Measure the files of one batch of the selected videos, if `videos.folder` is set."""
    if videos_settings.folder is None:
        return {Table.PROBE_RESULTS: _PROBE_SCHEMA.empty_table()}
    is_in_batch = hash_rows(selected_videos, ["video_id"]) % partition_count == partition
    video_ids = selected_videos["video_id"].filter(is_in_batch).to_pylist()
    results = video_library.probe(video_ids)
    records = [
        {"video_id": video_id, "has_file": video_id in results, "timed_out": False}
        | (results[video_id]._asdict() if video_id in results else {})
        for video_id in video_ids
    ]
    return {Table.PROBE_RESULTS: pa.Table.from_pylist(records, _PROBE_SCHEMA)}


@step(Phase.SPLIT, outputs=[Table.DURATIONS, Table.LENGTHS, Table.DURATION_FINDINGS])
def resolve_durations(
    catalog: Annotated[pa.Table, Table.CATALOG],
    selected_videos: Annotated[pa.Table, Table.SELECTED_VIDEOS],
    probe_results: Annotated[pa.Table, Table.PROBE_RESULTS],
    select_settings: resources.SelectSettings,
    validator: resources.RuleValidator,
) -> Outputs:
    """List each selected video's split and its measured, or else catalog, duration."""
    durations = sort_rows(
        selected_videos.select(["video_id", "duration_ms", "split"]), ["video_id"]
    )
    unmeasured_videos = select.find_videos_without_duration(catalog, select_settings)
    findings = concat_findings([])
    if len(probe_results) or len(unmeasured_videos):
        videos = probe_results.join(durations, "video_id").sort_by("video_id")
        duration_ms = pc.coalesce(videos["measured_ms"], videos["duration_ms"])
        durations = set_columns(durations, duration_ms=duration_ms)
        videos = pa.concat_tables([videos, unmeasured_videos], promote_options="default")
        difference_ms = pc.abs(pc.subtract(videos["measured_ms"], videos["duration_ms"]))
        metrics = {
            "measured_s": to_seconds(videos["measured_ms"]),
            "catalog_s": to_seconds(videos["duration_ms"]),
            "difference_s": to_seconds(to_int_array(difference_ms, null_value=0)),
        }
        findings = validator.run_suite("video_files", set_columns(videos, **metrics))
    return {
        Table.DURATIONS: durations,
        Table.LENGTHS: convert_to_seconds(durations),
        Table.DURATION_FINDINGS: findings,
    }


@step(Phase.SPLIT, outputs=[Table.SPLIT_FINDINGS])
def check_published_splits(
    durations: Annotated[pa.Table, Table.DURATIONS],
    release_history: resources.Releases,
    splits_settings: resources.SplitsSettings,
    validator: resources.RuleValidator,
) -> Outputs:
    """Report a blocking error for each published video whose split would change."""
    latest, findings = release_history.open_latest(), concat_findings([])
    if latest and latest.version != splits_settings.redraw_after:
        videos = _read_published_splits(latest)
        if videos is not None:
            videos = videos.join(durations, "video_id", join_type="inner").sort_by("video_id")
            videos = set_columns(videos, version=pa.repeat(latest.version, len(videos)))
            findings = validator.run_suite("splits", videos)
    return {Table.SPLIT_FINDINGS: findings}


def _read_published_splits(release: Release) -> pa.Table | None:
    """Return video_id and published_split, or None if `release` never divided its videos."""
    try:
        videos = read_current_table(release, "videos", ["video_id", "split"]).drop_null()
    except DataError:  # Staging reports a corrupt release, with the remedy.
        return None
    settings = release.manifest.settings.get("splits")
    has_shares = isinstance(settings, dict) and settings.get("shares")
    if not has_shares and set(videos["split"].unique().to_pylist()) <= {select.DEFAULT_SPLIT}:
        return None
    return videos.rename_columns({"split": "published_split"})
