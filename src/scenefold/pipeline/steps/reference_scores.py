"""The step that scores the annotators against the references."""

from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.joins import has_match
from scenefold.core.schemas import get_schema
from scenefold.core.triplets import ROLES
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.agreement.match_counts import find_empty_annotations
from scenefold.stages.quality.comparison import summarize_trials
from scenefold.stages.quality.examples import list_example_candidates
from scenefold.stages.references import scores
from scenefold.stages.references.catalog_comparison import compare_with_catalog
from scenefold.stages.references.scored_rows import combine_rows
from scenefold.stages.vocabulary.vocabulary import Vocabulary


@step(
    Phase.COLLECT,
    outputs=[
        Table.REFERENCE_SCORES,
        Table.REFERENCE_COVERAGE,
        Table.REFERENCE_PAIRS,
        Table.REFERENCE_EXAMPLES,
    ],
)
def score_against_references(
    reference_rows: Annotated[pa.Table, Table.REFERENCE_ROWS],
    classes: Annotated[pa.Table, Table.REFERENCE_CLASSES],
    scored_rows: Annotated[pa.Table, Table.SCORED_ROWS],
    labels: Annotated[PartitionedTable, Table.LABELS],
    videos: Annotated[PartitionedTable, Table.VIDEOS],
    durations: Annotated[pa.Table, Table.DURATIONS],
    full_vocabulary: Annotated[PartitionedTable, Table.FULL_VOCABULARY],
) -> Outputs:
    """Score the annotators against each reference, and compute the coverage of the catalog.

    The pair sums and example candidates are those against `references/`, not the catalog.
    """
    rows = convert_to_milliseconds(reference_rows).rename_columns({"reference": "annotator"})
    is_used, has_class = pc.field("status") == "used", pc.field("class").is_valid()
    vocabulary = Vocabulary.from_table(full_vocabulary.read_all()) if rows else Vocabulary()
    expert_rows = combine_rows(
        rows.filter(is_used & ~has_class),
        find_empty_annotations(rows.filter(~has_class), durations),
    )
    trials = scores.compare_with_references(scored_rows, expert_rows, durations, vocabulary)
    score_tables = [scores.score_annotators(trials)]
    coverage = get_schema(Table.REFERENCE_COVERAGE).arrow.empty_table()
    if actions := rows.filter(is_used & has_class):
        published_labels = pa.concat_tables(
            convert_to_milliseconds(partition.filter(has_match(partition, actions, ["video_id"])))
            for partition in labels.select("video_id", "start_time", "end_time", *ROLES)
        )
        published_videos = videos.select("video_id").read_all()
        catalog_scores, coverage = compare_with_catalog(
            actions, classes, scored_rows, published_labels, published_videos, durations, vocabulary
        )
        score_tables.append(catalog_scores)
    return {
        Table.REFERENCE_SCORES: pa.concat_tables(score_tables),
        Table.REFERENCE_COVERAGE: coverage,
        Table.REFERENCE_PAIRS: summarize_trials(trials).pairs,
        Table.REFERENCE_EXAMPLES: list_example_candidates(trials),
    }
