"""Steps that produce the dashboard and `figures.json`, whether or not the gate passed.

They import `report` lazily, because every worker process imports this module.
"""

import os
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.database import open_database
from scenefold.core.rules import get_builtin_rules_by_id
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import OutputFile, Table
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.decisions.table import deserialize_decisions
from scenefold.workspace.videos.inventory import get_file_fingerprint


@step(Phase.STAGE, outputs=[Table.DASHBOARD_DATA, Table.FRAME_TIMES])
def compute_dashboard_data(
    summary: resources.CurrentSummary,
    parquet_files: Annotated[pa.Table, Table.PARQUET_FILES],
    lost_rows: Annotated[PartitionedTable, Table.LOST_ROWS],
    release_tables: resources.ReleaseTables,
    custom_rules: resources.CustomRules,
    analysis_settings: resources.AnalysisSettings,
    video_library: resources.VideoFiles,
) -> Outputs:
    """Query the tables for the dashboard's data, as one JSON cell, and for its frames' times."""
    from scenefold.report import dashboard, timelines
    from scenefold.report.metrics import compute_table_metrics

    with open_database() as database:
        for file in parquet_files.to_pylist():
            if file["table"] not in release_tables:
                database.register_table(file["table"], Path(os.fsdecode(file["path"])))
        # Read from the shards, because a refused build writes no release tables.
        videos = release_tables[Table.VIDEOS].select("video_id", "duration")
        database.register_table("videos", videos.read_all())
        database.register_table("vocabulary", release_tables[Table.VOCABULARY].read_all())
        lost_rows = lost_rows.select("annotator", "video_id", "is_invalid")
        database.register_table("lost_rows", lost_rows.read_all())
        database.register_table("labels", _stream_label_terms(release_tables[Table.LABELS]))

        rules = get_builtin_rules_by_id() | {rule.rule: rule for rule in custom_rules}
        metrics = compute_table_metrics(database, summary.counts, rules, analysis_settings)
        video_ids = timelines.select_timeline_videos(database, metrics, dashboard.MAX_VIDEOS)
        for name, columns in timelines.TIMELINE_COLUMNS.items():
            partitions = release_tables[name].select(*columns).iter_encoded()
            rows = (timelines.extract_timeline_rows(name, rows, video_ids) for rows in partitions)
            database.register_table(f"timeline_{name}", pa.concat_tables(rows))
        video_timelines = timelines.build_timelines(database, video_ids)
        data = dashboard.collect_dashboard_data(database, metrics, video_timelines)
    paths = video_library.paths_by_id
    frame_times = [
        {"video_id": video_id, "times": times, "file": get_file_fingerprint(paths[video_id])}
        for video_id, times in data.frame_times.items()
        if video_id in paths
    ][: analysis_settings.videos_with_frames]
    return {
        Table.DASHBOARD_DATA: pa.table({"json": [data.model_dump_json().encode()]}),
        Table.FRAME_TIMES: pa.Table.from_pylist(frame_times),
    }


@step(Phase.STAGE, outputs=[Table.FRAMES])
def extract_frames(
    frame_times: Annotated[pa.Table, Table.FRAME_TIMES],
    frame_extractor: resources.FrameExtractor,
) -> Outputs:
    """Extract a JPEG at each of `frame_times`, which also has each video file's fingerprint."""
    times = {row["video_id"]: row["times"] for row in frame_times.to_pylist()}
    jpegs = frame_extractor.extract_frames(times)
    return {Table.FRAMES: pa.table({"video_id": list(jpegs), "jpegs": list(jpegs.values())})}


@step(Phase.REPORT, outputs=[OutputFile.METRICS, OutputFile.DASHBOARD])
def render_report(
    summary: resources.CurrentSummary,
    dashboard_data: Annotated[pa.Table, Table.DASHBOARD_DATA],
    frames: Annotated[pa.Table, Table.FRAMES],
    pseudonyms: Annotated[pa.Table, Table.PSEUDONYMS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    release_history: resources.Releases,
    release_settings: resources.ReleaseSettings,
    gate_settings: resources.GateSettings,
    targets: resources.TargetSettings,
    annotators_per_video: resources.AnnotatorsPerVideo,
    input_hash: resources.InputHash,
    workspace_name: resources.WorkspaceName,
) -> Outputs:
    """Render the dashboard and `figures.json` for the outcome in `summary`."""
    from scenefold.report import dashboard
    from scenefold.report.campaign_status import assess_campaign
    from scenefold.report.metrics import create_build_metrics
    from scenefold.report.release_changes import serialize_release_changes

    data = dashboard.DashboardData.model_validate_json(dashboard_data["json"][0].as_py())
    manifests = release_history.read_manifests()
    names = {row["pseudonym"]: row["annotator"] for row in pseudonyms.to_pylist()}
    metrics = create_build_metrics(
        data.metrics, summary, manifests, gate_settings, names, annotators_per_video, input_hash
    )
    # The page may be read on another machine, so its commands have no absolute path.
    status = assess_campaign(metrics, targets, ".")
    jpegs = {
        row["video_id"]: dict(zip(data.frame_times[row["video_id"]], row["jpegs"], strict=False))
        for row in frames.to_pylist()
    }
    redactions = deserialize_decisions(active_decisions.filter(pc.field("kind") == "redact"))
    changes = serialize_release_changes(
        release_history.location, manifests, RedactionMatcher(redactions)
    )
    return {
        OutputFile.METRICS: metrics.model_dump_json(indent=2),
        OutputFile.DASHBOARD: dashboard.render_dashboard(
            workspace_name,
            metrics,
            status,
            data,
            jpegs,
            changes,
            release_settings.store or "releases",
        ),
    }


def _stream_label_terms(labels: PartitionedTable) -> pa.RecordBatchReader:
    """Stream the terms of `labels` as dictionaries, which DuckDB groups faster than strings."""
    columns = ["predicate", "object", "predicate_class"]
    schema = pa.schema((name, pa.dictionary(pa.int32(), pa.string())) for name in columns)
    partitions = (p.select(columns).cast(schema) for p in labels.select(*columns).iter_encoded())
    batches = (batch for partition in partitions for batch in partition.to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)
