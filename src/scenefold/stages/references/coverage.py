"""Compute the share of a catalog's actions that the labels cover."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.joins import aggregate_groups, has_match, left_join
from scenefold.core.schemas import get_schema
from scenefold.stages.references.class_matching import find_matches


def compute_coverage(
    actions: pa.Table,
    labels: pa.Table,
    labelled_videos: pa.Table,
    annotator_labels: pa.Table,
    annotations: pa.Table,
) -> pa.Table:
    """Return the `reference_coverage` table for the catalog's `actions`.

    `labels` and `annotator_labels` are results of `classify_labels`. Only the actions in
    `labelled_videos` count, and for an annotator only those in their videos, which `annotations`
    lists by `annotator` and `video_id`.
    """
    annotator_actions = actions.join(annotations, "video_id", join_type="inner", use_threads=False)
    annotator_actions = _mark_covered(annotator_actions, annotator_labels, actions, ["annotator"])
    actions = actions.filter(has_match(actions, labelled_videos, ["video_id"]))
    actions = _mark_covered(actions, labels, actions, [])
    actions, labels = (
        set_columns(table, campaign=pa.nulls(len(table), pa.string()))
        for table in (actions, labels)
    )
    tables = [
        _count_coverage("campaign", "campaign", actions, labels),
        _count_coverage("class", "class", actions, labels),
        _count_coverage("video", "video_id", actions, labels),
        _count_coverage("annotator", "annotator", annotator_actions, annotator_labels),
    ]
    return pa.concat_tables(map(get_schema("reference_coverage").conform_table, tables))


def _mark_covered(
    targets: pa.Table, labels: pa.Table, actions: pa.Table, keys: list[str]
) -> pa.Table:
    """Add `is_covered` to `targets`: whether a label with the same `keys` matches that action."""
    matches = find_matches(labels, actions)
    return set_columns(targets, is_covered=has_match(targets, matches, [*keys, "action_index"]))


def _count_coverage(scope: str, key: str, actions: pa.Table, labels: pa.Table) -> pa.Table:
    """Count `actions` and `labels` per value of the column `key`, the most missed first."""
    totals = aggregate_groups(
        actions,
        [key],
        actions=("action_index", "count"),
        covered=("is_covered", "sum"),
    )
    label_counts = aggregate_groups(labels, [key], labels=("label_index", "count_distinct"))
    terms = actions.select(["class", "predicate", "object"])
    class_ids = totals[key] if scope == "class" else pa.nulls(len(totals), pa.string())
    totals = left_join(set_columns(totals, **{"class": class_ids}), terms, ["class"])
    covered = totals["covered"].cast(pa.int64())
    return set_columns(
        totals,
        scope=pa.repeat(scope, len(totals)),
        name=totals[key],
        missed=pc.subtract(totals["actions"], covered),
        coverage=pc.divide(covered.cast(pa.float64()), totals["actions"]),
        labels=left_join(totals, label_counts, [key])["labels"].fill_null(0),
    ).sort_by([("missed", "descending"), ("name", "ascending")])
