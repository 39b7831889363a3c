"""Build rows of the `queue` table, which lists every item that awaits review."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    sort_rows,
    to_int_array,
)
from scenefold.core.intervals import to_seconds
from scenefold.core.joins import left_join
from scenefold.core.schemas import get_schema
from scenefold.core.settings.quality import ReviewSettings
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import Decision, KeepPeople, Watched
from scenefold.stages.queue.label_conflicts import LabelConflicts, find_label_conflicts

_UNCERTAINTY_BY_KIND = {"stale": 1.0, "quarantined": 0.98, "words": 0.96, "swap": 0.94}
"""These kinds rank above every label conflict, because resolving one changes many labels."""


def build_video_items(
    labels: pa.Table,
    events: pa.Table,
    quarantined_rows: pa.Table,
    video_counts: pa.Table,
    decisions: Sequence[Decision],
    stale_ids: set[str],
    settings: ReviewSettings,
) -> pa.Table:
    """Return the queue items for the given videos' data, sorted by video and start time.

    Items cover stale decisions, quarantined rows, suspected swaps and label conflicts. `events` has
    the source rows of `labels`, and `video_counts` is `MatchCounts.videos`.
    """
    label_videos = left_join(
        labels.select(["video_id"]), video_counts.select(["video_id", "annotators"]), ["video_id"]
    )
    # A video has no counts if a reviewer added all of its labels.
    annotator_counts = to_int_array(label_videos["annotators"], null_value=0)
    all_conflicts = find_label_conflicts(labels, events, annotator_counts, settings)
    items = pa.concat_tables(
        [
            build_stale_items(decision for decision in decisions if decision.id in stale_ids),
            _build_quarantine_items(quarantined_rows),
            _build_swap_items(
                video_counts,
                labels,
                events,
                [decision for decision in decisions if decision.id not in stale_ids],
            ),
            *(_build_conflict_items(labels, conflicts) for conflicts in all_conflicts),
        ]
    )
    return sort_rows(items, ["video_id", "start_time"])


def build_stale_items(decisions: Iterable[Decision]) -> pa.Table:
    """Return one `stale` queue item for each of `decisions`."""
    decision_list = list(decisions)
    video_ids = pa.array([decision.video_id for decision in decision_list], pa.string())
    return _build_items(
        "stale",
        pa.array([decision.id for decision in decision_list], pa.string()),
        video_id=video_ids,
    )


def build_vocabulary_items(descriptions: pa.Array) -> pa.Table:
    """Return one `words` queue item for each of `descriptions`."""
    return _build_items("words", descriptions)


def sort_by_uncertainty(items: pa.Table) -> pa.Table:
    """Sort the queue `items` by descending `doubt` (rounded to 0.01), keeping the order of ties."""
    certainty_percent = np.rint(100 * (1 - items["doubt"].to_numpy())).astype(np.uint8)
    return items.take(np.argsort(certainty_percent, kind="stable"))


def format_row_locations(rows: pa.Table) -> pa.Array:
    """Return the source location of each of `rows`, such as "submissions/A/V1.csv, row 3"."""
    row_texts = pc.binary_join_element_wise("row ", rows["row"].cast(pa.string()), "")
    return pc.binary_join_element_wise(
        rows["file"], rows["sheet"], row_texts, ", ", null_handling="skip"
    )


def _build_quarantine_items(rows: pa.Table) -> pa.Table:
    # Sort, because the position of a row that a fix moved to another video depends on sharding.
    rows = sort_rows(rows, ["file", "sheet", "row"])
    times = rows["start_ms"], rows["end_ms"]
    return _build_items(
        "quarantined",
        format_row_locations(rows),
        video_id=rows["video_id"],
        start_time=to_seconds(pc.min_element_wise(*times)),
        end_time=to_seconds(pc.max_element_wise(*times)),
    )


def _build_swap_items(
    video_counts: pa.Table,
    labels: pa.Table,
    events: pa.Table,
    applied_decisions: Sequence[Decision],
) -> pa.Table:
    """Return one `swap` item per video with a suspected swap that no decision has resolved.

    A `keep_people` decision resolves it, as does `watched` if the video has no unresolved row.
    """
    resolved_videos = {
        decision.video_id for decision in applied_decisions if isinstance(decision, KeepPeople)
    }
    if watched_videos := {
        decision.video_id for decision in applied_decisions if isinstance(decision, Watched)
    }:
        unresolved_videos = labels["video_id"].take(
            events.filter(pc.field("resolving_decision_index").is_null())["label"]
        )
        resolved_videos |= watched_videos - set(unresolved_videos.unique().to_pylist())
    swaps = video_counts.filter(
        pc.field("suspected_swap").is_valid()
        & ~pc.field("video_id").isin(pa.array(resolved_videos, pa.string()))
    )
    renumbering = {name: pc.binary_join(swaps[name], " ") for name in ("people", "becomes")}
    return _build_items("swap", swaps["suspected_swap"], video_id=swaps["video_id"], **renumbering)


def _build_conflict_items(labels: pa.Table, conflicts: LabelConflicts) -> pa.Table:
    left_labels = labels.take(conflicts.label_index)
    right_labels = labels.take(conflicts.other_label_index)
    terms = (left_labels[name].cast(pa.string()) for name in TRIPLET)
    return _build_items(
        conflicts.kind,
        pc.binary_join_element_wise(*terms, " ", null_handling="skip"),
        doubt=conflicts.uncertainty.round(2),
        video_id=left_labels["video_id"],
        start_time=to_seconds(
            pc.min_element_wise(left_labels["start_ms"], right_labels["start_ms"])
        ),
        end_time=to_seconds(pc.max_element_wise(left_labels["end_ms"], right_labels["end_ms"])),
        label_id=left_labels["label_id"],
        other_label_id=pc.if_else(
            conflicts.label_index == conflicts.other_label_index, None, right_labels["label_id"]
        ),
    )


def _build_items(kind: str, descriptions: pa.Array, **columns: Any) -> pa.Table:
    """Return one queue item of `kind` per description. Columns not in `columns` get defaults."""
    schema, item_count = get_schema("queue"), len(descriptions)
    null_columns = {field.name: pa.nulls(item_count, field.type) for field in schema.arrow}
    default_columns = {
        "kind": pa.repeat(kind, item_count),
        "doubt": np.full(item_count, _UNCERTAINTY_BY_KIND.get(kind, 0.0)),
    }
    return schema.conform_table(
        pa.table(null_columns | default_columns | {"about": descriptions} | columns)
    )
