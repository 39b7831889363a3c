"""Compare annotators with references, and score each annotator against each reference."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.core.joins import aggregate_groups, has_match, left_join
from scenefold.core.schemas import get_schema
from scenefold.core.triplets import ROLES
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.quality.annotators import estimate_annotator_errors
from scenefold.stages.quality.comparison import summarize_trials
from scenefold.stages.quality.trials import Trials, run_trials
from scenefold.stages.references.scored_rows import ANNOTATION_KEY
from scenefold.stages.references.validation import (
    REFERENCE_PREFIX,
    add_reference_prefix,
    list_reference_names,
)
from scenefold.stages.vocabulary.vocabulary import Term, Vocabulary


def compare_with_references(
    rows: pa.Table, reference_rows: pa.Table, videos: pa.Table, vocabulary: Vocabulary
) -> Trials:
    """Run the trials between the annotators' `rows` and `reference_rows`, in shared videos.

    Both have `ROW_SCHEMA`. The references' names get `REFERENCE_PREFIX`, and their spellings are
    added to `vocabulary`.
    """
    reference_rows = add_reference_prefix(reference_rows)
    rows = rows.filter(has_match(rows, reference_rows, ["video_id"]))
    combined = pa.concat_tables([rows, reference_rows])
    # The vocabulary knows only the annotators' spellings, which also stay the preferred ones.
    spelling_ranks = Counter[Term](
        (role, term)
        for table in (rows, combined)
        for role in ROLES
        for term in table[role].drop_null().unique().to_pylist()
    )
    vocabulary.select_spellings_by_frequency(spelling_ranks)
    is_label = pc.field("predicate").is_valid()
    annotations = index_annotations(
        vocabulary.canonicalize_rows(combined.filter(is_label)),
        videos,
        combined.filter(~is_label).select(ANNOTATION_KEY),
    )
    return run_trials(annotations, list_reference_names(reference_rows))


def score_annotators(trials: Trials) -> pa.Table:
    """Return the `reference_scores` table for the result of `compare_with_references`."""
    schema, annotations = get_schema("reference_scores"), trials.annotations
    if not len(trials.tested_annotation):
        return schema.arrow.empty_table()
    key = ["annotator", "reference"]
    annotation_pairs = set_columns(
        pa.table(annotations.get_keys(trials.tested_annotation)),
        reference=annotations.get_keys(trials.partner_annotation)["annotator"],
        reference_labels=trials.sum_by_pair(),
        found=trials.sum_by_pair(trials.is_found),
    )
    scores = aggregate_groups(
        annotation_pairs.filter(pc.starts_with(pc.field("reference"), REFERENCE_PREFIX)),
        key,
        videos=("video_id", "count"),
        reference_labels=("reference_labels", "sum"),
        found=("found", "sum"),
    )

    # Give each pair its own two nodes, so that no score depends on another annotator.
    pairs = summarize_trials(trials).pairs
    pairs = set_columns(
        pairs,
        annotator=_join_names(pairs["annotator"], pairs["partner"]),
        partner=_join_names(pairs["partner"], pairs["annotator"]),
    )
    reference_nodes = _join_names(scores["reference"], scores["annotator"])
    estimates = estimate_annotator_errors(pairs, reference_nodes.to_pylist())
    scores = set_columns(scores, node=_join_names(scores["annotator"], scores["reference"]))
    scores = left_join(scores, estimates.rename_columns({"annotator": "node"}), ["node"])
    names = pc.utf8_slice_codeunits(scores["reference"], len(REFERENCE_PREFIX))
    return sort_rows(schema.conform_table(set_columns(scores, reference=names)), key[::-1])


def _join_names(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(first, second, "\0")
