"""Compare the annotators' rows and the published labels with the catalog's actions."""

import pyarrow as pa

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.core.joins import aggregate_groups, has_match, mark_duplicates
from scenefold.stages.references.class_matching import classify_labels, find_matches
from scenefold.stages.references.coverage import compute_coverage
from scenefold.stages.references.scored_rows import ROW_SCHEMA, combine_rows
from scenefold.stages.references.scores import compare_with_references, score_annotators
from scenefold.stages.vocabulary.vocabulary import Vocabulary


def compare_with_catalog(
    actions: pa.Table,
    classes: pa.Table,
    rows: pa.Table,
    published_labels: pa.Table,
    published_videos: pa.Table,
    durations: pa.Table,
    vocabulary: Vocabulary,
) -> tuple[pa.Table, pa.Table]:
    """Return the `reference_scores` and `reference_coverage` tables for the valid `actions`.

    Those of the annotators' `rows` that belong to none of `classes` are ignored.
    """
    actions = set_columns(actions, action_index=pa.arange(0, len(actions)))
    rows = rows.filter(has_match(rows, actions, ["video_id"]))
    annotations = aggregate_groups(rows, ["annotator", "video_id"])
    annotator_labels = classify_labels(rows, classes, vocabulary)
    coverage = compute_coverage(
        actions.drop_columns("annotator"),
        classify_labels(published_labels, classes, vocabulary),
        published_videos,
        annotator_labels,
        annotations,
    )
    class_rows = combine_rows(_convert_to_class_rows(annotator_labels, actions), annotations)
    trials = compare_with_references(
        class_rows, _replace_triplet_with_class(actions), durations, Vocabulary()
    )
    return score_annotators(trials), coverage


def _convert_to_class_rows(labels: pa.Table, actions: pa.Table) -> pa.Table:
    """Return the classified `labels` as rows of one person, with the class as the predicate.

    A label in several classes keeps those that match one of `actions`, or else only the first.
    """
    matches = find_matches(labels, actions)
    labels = sort_rows(labels, ["label_index", "class"])
    is_first_unmatched = ~has_match(labels, matches, ["label_index"]) & ~mark_duplicates(
        labels, ["label_index"]
    )
    is_matched = has_match(labels, matches, ["label_index", "class"])
    return _replace_triplet_with_class(labels.filter(is_matched | is_first_unmatched))


def _replace_triplet_with_class(rows: pa.Table) -> pa.Table:
    """Return `rows` in `ROW_SCHEMA`, with the triplet ⟨d1, class, null⟩."""
    subjects, objects = pa.repeat("d1", len(rows)), pa.nulls(len(rows), pa.string())
    rows = set_columns(rows, subject=subjects, predicate=rows["class"], object=objects)
    return rows.select(ROW_SCHEMA.names)
