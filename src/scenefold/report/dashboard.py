"""Render the dashboard as one self-contained HTML file."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from functools import cache, partial

import pyarrow as pa
from pydantic import BaseModel

from scenefold.core.database import Database
from scenefold.core.settings.quality import TargetSettings
from scenefold.release.statistics import format_key_metrics
from scenefold.release.versions import LABEL_CHANGE_KINDS
from scenefold.report.campaign_status import CampaignStatus
from scenefold.report.failing_rows import COLUMNS, select_failing_rows, serialize_failing_rows
from scenefold.report.fix_lists import serialize_fix_lists
from scenefold.report.metrics import BuildMetrics, TableMetrics
from scenefold.report.models import DIAGNOSIS_TITLES, QUALITY_METRICS
from scenefold.report.size_budget import CompressedList, compress_prefix, compress_within_budget
from scenefold.report.status import read_static_file, render_template
from scenefold.report.timelines import select_frame_times, serialize_other_videos
from scenefold.report.vega import load_timeline_spec, load_vega_bundle

MAX_FINDINGS = 100_000
MAX_VIDEOS = 250
MAX_TABLE_ROWS = 100
MAX_ANNOTATORS = 250
MAX_TREND_RELEASES = 20
"""The number of releases over which each annotator's estimates are plotted."""

# Together with Vega's 0.9 MB and the tables, these limits keep the page under 5 MB.
MAX_FINDINGS_BYTES = 2_200_000
MAX_FIX_LISTS_BYTES = 800_000
"""The part of `MAX_FINDINGS_BYTES` that the lists of fixes may use."""
BYTES_PER_ANNOTATOR = 3_000
"""The part of `MAX_FINDINGS_BYTES` that each annotator's table rows and trends take."""
MAX_TIMELINES_BYTES = 600_000
"""The timelines also get the part of `MAX_FINDINGS_BYTES` that is unused."""
MAX_OTHER_VIDEOS_BYTES = 150_000
MAX_CHANGES_BYTES = 50_000
MAX_FRAMES_BYTES = 800_000

_SCRIPT_NAMES = (
    "common", "url-state", "terms", "charts", "trends", "downloads", "findings", "fixes", "video",
    "zoom", "changes", "main",
)  # fmt: skip

Frames = Mapping[str, Mapping[float, bytes]]
"""JPEG images by video id and time in seconds."""


class DashboardData(BaseModel):
    """All data that the dashboard derives from the build's tables."""

    metrics: TableMetrics
    findings: CompressedList
    fix_lists: CompressedList
    timelines: CompressedList
    other_videos: CompressedList
    """The selected videos that have no timeline, so that a link to one can say why."""
    lists_all_videos: bool
    frame_times: dict[str, list[float]]
    """The times to extract frames at, for each video with a timeline, in review priority order."""


def collect_dashboard_data(
    database: Database, metrics: TableMetrics, timelines: pa.Table
) -> DashboardData:
    """Collect the findings, fixes and `timelines` that fit the size limits."""
    timeline_columns = timelines.to_pydict()
    get_failing_rows = cache(partial(select_failing_rows, database, metrics.rules))
    annotators = metrics.annotators[:MAX_ANNOTATORS]
    serialized_fix_lists = serialize_fix_lists(database, get_failing_rows(MAX_FINDINGS), annotators)
    fix_lists = compress_prefix(serialized_fix_lists, MAX_FIX_LISTS_BYTES)
    free_bytes = MAX_FINDINGS_BYTES - len(fix_lists.data) - BYTES_PER_ANNOTATOR * len(annotators)
    findings = compress_within_budget(
        lambda max_count: serialize_failing_rows(database, get_failing_rows(max_count)),
        MAX_FINDINGS,
        free_bytes,
    )
    compressed_timelines = compress_prefix(
        timeline_columns["timeline_json"], MAX_TIMELINES_BYTES + free_bytes - len(findings.data)
    )
    video_ids = timeline_columns["video_id"][: compressed_timelines.item_count]
    serialized_other_videos = serialize_other_videos(database, video_ids)
    other_videos = compress_prefix(serialized_other_videos, MAX_OTHER_VIDEOS_BYTES)
    return DashboardData(
        metrics=metrics,
        findings=findings,
        fix_lists=fix_lists,
        timelines=compressed_timelines,
        other_videos=other_videos,
        lists_all_videos=other_videos.item_count == len(serialized_other_videos),
        frame_times=dict(
            zip(
                video_ids,
                map(select_frame_times, timeline_columns["scene_midpoints"]),
                strict=False,
            )
        ),
    )


def render_dashboard(
    workspace_name: str,
    metrics: BuildMetrics,
    status: CampaignStatus,
    dashboard_data: DashboardData,
    frames: Frames,
    changes: Sequence[str],
    release_store: str,
) -> str:
    """Return the dashboard's HTML, with its data and all scripts embedded.

    `changes` are the latest release's, from `serialize_release_changes`. `release_store` is the
    directory or URL of the releases, as a command in the workspace names it.
    """
    compared_releases = [
        f"{release_store.rstrip('/')}/{version}"
        for release in metrics.releases[-1:]
        for version in (release.previous, release.version)
    ]
    page_data = {
        "workspace_name": workspace_name,
        "columns": COLUMNS,
        "lists_all_videos": dashboard_data.lists_all_videos,
        "annotator_trends": _collect_annotator_trends(metrics),
        "frames": _encode_frames_within_budget(frames),
        "timeline_spec": load_timeline_spec(),
    }
    context = {
        "workspace_name": workspace_name,
        "status": status,
        "default_agreement_target": TargetSettings().agreement,
        "quality_metrics": QUALITY_METRICS,
        "diagnosis_titles": DIAGNOSIS_TITLES,
        "max_annotators": MAX_ANNOTATORS,
        "format_key_metrics": format_key_metrics,
        "max_table_rows": MAX_TABLE_ROWS,
        "findings": dashboard_data.findings,
        "fix_lists": dashboard_data.fix_lists,
        "timelines": dashboard_data.timelines,
        "other_videos": dashboard_data.other_videos,
        "changes": compress_prefix(changes, MAX_CHANGES_BYTES),
        "label_change_kinds": set(LABEL_CHANGE_KINDS),
        "diff_command": shlex.join(["scenefold", "diff", *compared_releases]),
        "page_data": page_data,
        "script": "\n".join(read_static_file(f"{script_name}.js") for script_name in _SCRIPT_NAMES),
        "vega_bundle": load_vega_bundle(),
    }
    return render_template("dashboard.html", dict(metrics) | context)


def _collect_annotator_trends(metrics: BuildMetrics) -> dict[str, object] | None:
    """Return `AnnotatorTrends` (see types.d.ts), or None unless two releases have estimates."""
    releases = [
        release
        for release in metrics.releases
        if any(entry.recall is not None for entry in release.annotators.values())
    ][-MAX_TREND_RELEASES:]
    if len(releases) < 2:
        return None

    def list_values(name: str, metric: str) -> list[float | None]:
        return [getattr(release.annotators.get(name), metric, None) for release in releases]

    series = [
        (name, {metric: list_values(name, metric) for metric in QUALITY_METRICS})
        for name in (entry.annotator for entry in metrics.annotators[:MAX_ANNOTATORS])
        if any(name in release.annotators for release in releases)
    ]
    return {"versions": [release.version for release in releases], "series": series}


def _encode_frames_within_budget(frames: Frames) -> list[tuple[str, list[tuple[float, str]]]]:
    """Base64-encode `frames` video by video, dropping the videos past `MAX_FRAMES_BYTES`."""
    encoded_frames, total_bytes = [], 0
    for video_id, jpegs_by_time in frames.items():
        encoded = [(time, base64.b64encode(jpeg).decode()) for time, jpeg in jpegs_by_time.items()]
        total_bytes += sum(len(jpeg_base64) for _, jpeg_base64 in encoded)
        if encoded and total_bytes <= MAX_FRAMES_BYTES:
            encoded_frames.append((video_id, encoded))
    return encoded_frames
