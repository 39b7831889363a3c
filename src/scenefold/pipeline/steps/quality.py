"""Steps that diagnose the annotators and estimate the labels' completeness."""

from typing import Annotated

import pyarrow as pa

from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.quality.annotators import drop_small_references, estimate_annotator_errors
from scenefold.stages.quality.comparison import Comparison
from scenefold.stages.quality.completeness import estimate_completeness
from scenefold.stages.quality.diagnosis import diagnose_annotators
from scenefold.stages.quality.examples import select_examples
from scenefold.stages.references.validation import list_reference_names


@step(Phase.COLLECT, outputs=[Table.ANNOTATOR_QUALITY, Table.ANNOTATOR_EXAMPLES])
def assess_annotators(
    agreement: Annotated[pa.Table, Table.AGREEMENT_ANNOTATORS],
    pair_trials: Annotated[pa.Table, Table.PAIR_TRIALS],
    partial_annotations: Annotated[pa.Table, Table.PARTIAL_ANNOTATIONS],
    example_candidates: Annotated[pa.Table, Table.EXAMPLE_CANDIDATES],
    reference_pairs: Annotated[pa.Table, Table.REFERENCE_PAIRS],
    reference_examples: Annotated[pa.Table, Table.REFERENCE_EXAMPLES],
) -> Outputs:
    """Estimate each annotator's errors from partners and references, and diagnose them."""
    references = list_reference_names(reference_pairs)
    pairs = pa.concat_tables([pair_trials, drop_small_references(reference_pairs, references)])
    candidates = pa.concat_tables([example_candidates, reference_examples])
    quality = diagnose_annotators(
        agreement.select(["annotator", "videos", "shared_videos", "labels"]),
        estimate_annotator_errors(pairs, references),
        partial_annotations,
    )
    return {
        Table.ANNOTATOR_QUALITY: quality,
        Table.ANNOTATOR_EXAMPLES: select_examples(candidates, quality),
    }


@step(
    Phase.COLLECT,
    outputs=[Table.COMPLETENESS_VIDEOS, Table.COMPLETENESS_PREDICATES, Table.COMPLETENESS_CAMPAIGN],
)
def assess_completeness(
    annotation_sizes: Annotated[pa.Table, Table.ANNOTATION_SIZES],
    pair_trials: Annotated[pa.Table, Table.PAIR_TRIALS],
    predicate_trials: Annotated[pa.Table, Table.PREDICATE_TRIALS],
) -> Outputs:
    """Estimate completeness for each video, for each frequent predicate and for the campaign."""
    tables = estimate_completeness(Comparison(annotation_sizes, pair_trials, predicate_trials))
    return {Table(f"completeness_{name}"): table for name, table in tables._asdict().items()}
