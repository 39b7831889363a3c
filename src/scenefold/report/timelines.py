"""Select the videos that get a dashboard timeline, and collect their labels, scenes and facts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    combine_keys,
    compute_sort_keys,
    encode_column,
    get_index_in_group,
    is_in,
    mark_group_starts,
    set_columns,
    to_int_array,
)
from scenefold.core.database import Database
from scenefold.core.triplets import TRIPLET
from scenefold.report.metrics import TableMetrics
from scenefold.report.size_budget import build_truncation_sql

TIMELINE_COLUMNS = {
    "labels": ("video_id", "start_time", "end_time", *TRIPLET, "support", "consensus"),
    "scenes": ("video_id", "scene", "start_time", "end_time"),
    "entities": ("video_id", "entity", "name"),
    "facts": ("video_id", "scene", *TRIPLET),
}
"""The tables and columns that timelines need. Others, such as `label_id`, are slow to read."""
MAX_LABELS_PER_TIMELINE = 5_000
"""A video's timeline is truncated after this many labels."""
MAX_LABELS = 50_000
"""The limit for all timelines together, counted before merging. More would not fit the page."""
MAX_FRAMES_PER_VIDEO = 6

_PRIORITY_SQL = "rank, error_count DESC, finding_count DESC, video_id"


def select_timeline_videos(database: Database, metrics: TableMetrics, max_count: int) -> list[str]:
    """Return up to `max_count` video ids: lowest agreement first, then by errors and warnings."""
    return database.fetch_values(
        f"""SELECT video_id FROM (
            SELECT video_id, least(coalesce(labels, 0), {MAX_LABELS_PER_TIMELINE}) AS label_count,
                list_position(?::VARCHAR[], video_id) AS rank, error_count, finding_count
            FROM videos LEFT JOIN completeness_videos USING (video_id) LEFT JOIN (
                SELECT video_id, count_if(severity = 'error') AS error_count,
                    count(*) AS finding_count
                FROM findings WHERE severity <> 'info' GROUP BY ALL
            ) USING (video_id) ORDER BY {_PRIORITY_SQL} LIMIT ?
        ) QUALIFY sum(label_count) OVER (ORDER BY {_PRIORITY_SQL}) <= {MAX_LABELS}
        ORDER BY {_PRIORITY_SQL}""",
        [video["video_id"] for video in metrics.agreement.worst_videos],
        max_count,
    )


def serialize_other_videos(database: Database, timeline_video_ids: Sequence[str]) -> list[str]:
    """Return a JSON array [video id, has labels] for each selected video without a timeline."""
    return database.fetch_values(
        """SELECT json_array(video_id, videos.video_id IS NOT NULL)
        FROM selection FULL JOIN videos USING (video_id)
        WHERE video_id NOT IN (SELECT unnest(?::VARCHAR[])) ORDER BY video_id""",
        timeline_video_ids,
    )


def extract_timeline_rows(
    table_name: str, partition: pa.Table, video_ids: Sequence[str]
) -> pa.Table:
    """Return the rows of `partition` that the timelines of `video_ids` can need.

    `partition` has the `TIMELINE_COLUMNS` of `table_name`. Labels gain the per-video columns
    `label_index` and `label_count`, and facts are merged by `_merge_consecutive_facts`.
    """
    partition = partition.take(
        np.flatnonzero(is_in(partition["video_id"], pa.array(video_ids, pa.string())))
    )
    if "scene" in partition.column_names:
        # Each label adds at most two scene boundaries.
        partition = partition.filter(pc.field("scene") <= 2 * MAX_LABELS_PER_TIMELINE + 1)
    if table_name == "facts":
        partition = _merge_consecutive_facts(partition)
    partition = _decode_text(partition)
    if table_name != "labels":
        return partition
    video_codes = encode_column(partition["video_id"]).codes
    label_indices = get_index_in_group(mark_group_starts(video_codes))
    labels = set_columns(
        partition, label_index=label_indices, label_count=np.bincount(video_codes)[video_codes]
    )
    return labels.filter(label_indices <= MAX_LABELS_PER_TIMELINE)


def _merge_consecutive_facts(facts: pa.Table) -> pa.Table:
    """Return one row per fact and run of consecutive scenes, from `scene` to `last_scene`.

    The size of `facts` is quadratic in the number of overlapping labels; the result's is linear.
    """
    fact_keys = compute_sort_keys(facts, ["video_id", *TRIPLET])
    scene_numbers = to_int_array(facts["scene"])
    order = np.argsort(combine_keys(fact_keys, scene_numbers))
    fact_keys, scene_numbers = fact_keys[order], scene_numbers[order]
    is_run_start = mark_group_starts(fact_keys) | (scene_numbers != np.roll(scene_numbers, 1) + 1)
    is_run_end = np.roll(is_run_start, -1)
    return set_columns(facts.take(order[is_run_start]), last_scene=scene_numbers[is_run_end])


def _decode_text(table: pa.Table) -> pa.Table:
    """Cast the dictionary-encoded columns of `table` to strings, so partitions have one schema."""
    fields = (
        f.with_type(pa.string()) if pa.types.is_dictionary(f.type) else f for f in table.schema
    )
    return table.cast(pa.schema(fields))


def build_timelines(database: Database, video_ids: Sequence[str]) -> pa.Table:
    """Return a table of video_id, timeline_json and scene_midpoints, in the order of `video_ids`.

    `database` must contain the result of `extract_timeline_rows` for each of `TIMELINE_COLUMNS`,
    registered as `timeline_<table name>`.
    """
    predicate_sql, object_sql = build_truncation_sql("predicate"), build_truncation_sql("object")
    return database.fetch_table(
        f"""WITH label_lists AS (
            SELECT video_id, any_value(label_count) AS label_count,
                min(start_time) FILTER (label_index = {MAX_LABELS_PER_TIMELINE}) AS cutoff_time,
                list(json_array(start_time, end_time, subject, {predicate_sql}, {object_sql},
                    support, consensus) ORDER BY label_index)
                    FILTER (label_index < {MAX_LABELS_PER_TIMELINE}) AS labels
            FROM timeline_labels GROUP BY ALL
        ), scene_lists AS (
            SELECT video_id,
                list({{'start': start_time, 'end': end_time}} ORDER BY scene) AS scenes
            FROM timeline_scenes LEFT JOIN label_lists USING (video_id)
            WHERE cutoff_time IS NULL OR start_time < cutoff_time OR scene = 1 GROUP BY ALL
        ), facts AS (
            SELECT video_id, list_sort(list(
                json_array(subject, {predicate_sql}, {object_sql}, scene, last_scene))) AS facts
            FROM (
                SELECT f.* REPLACE (coalesce(name, object) AS object) FROM timeline_facts f
                LEFT JOIN timeline_entities e ON e.video_id = f.video_id AND entity = object
                QUALIFY row_number() OVER (
                    PARTITION BY f.video_id ORDER BY scene, subject, predicate, f.object
                ) <= {MAX_LABELS_PER_TIMELINE}
            ) GROUP BY ALL
        )
        SELECT video_id, to_json({{'id': video_id, 'duration': duration,
                'label_count': coalesce(label_count, 0), 'labels': coalesce(labels, []),
                'scene_ends': [s.end FOR s IN scenes], 'facts': coalesce(facts, [])
            }}) AS timeline_json,
            [(s.start + s.end) / 2 FOR s IN scenes IF s.end > s.start] AS scene_midpoints
        FROM scene_lists JOIN videos USING (video_id)
        LEFT JOIN label_lists USING (video_id) LEFT JOIN facts USING (video_id)
        ORDER BY list_position(?::VARCHAR[], video_id)""",
        video_ids,
    )


def select_frame_times(scene_midpoints: Sequence[float]) -> list[float]:
    """Return up to `MAX_FRAMES_PER_VIDEO` evenly spaced elements of `scene_midpoints`."""
    frame_count = min(len(scene_midpoints), MAX_FRAMES_PER_VIDEO)
    return [
        scene_midpoints[(2 * index + 1) * len(scene_midpoints) // (2 * frame_count)]
        for index in range(frame_count)
    ]
