"""Steps that build the campaign's vocabulary and propose additions to it."""

from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.triplets import ROLES
from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.decisions.table import deserialize_decisions
from scenefold.stages.queue import items
from scenefold.stages.vocabulary import builder, cooccurrence, proposals, term_counts
from scenefold.stages.vocabulary.vocabulary import Vocabulary

_TERM_SCHEMA = pa.schema({"role": pa.string(), "word": pa.string()})


@step(Phase.VALIDATE, outputs=[Table.SHARD_TERM_COUNTS])
def count_terms(validated_rows: Annotated[pa.Table, Table.VALIDATED_ROWS]) -> Outputs:
    """Count the valid rows of each predicate and object in one shard."""
    return {Table.SHARD_TERM_COUNTS: term_counts.count_valid_terms(validated_rows)}


@step(Phase.WORDS, outputs=[Table.SPELLINGS, Table.FULL_VOCABULARY])
def build_vocabulary(
    shard_term_counts: Annotated[pa.Table, Table.SHARD_TERM_COUNTS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
) -> Outputs:
    """Total the term counts and build the vocabulary, which may include unpublished terms."""
    counts = term_counts.sum_term_counts(shard_term_counts)
    vocabulary = builder.build_vocabulary(deserialize_decisions(active_decisions), counts)
    return {Table.SPELLINGS: counts, Table.FULL_VOCABULARY: vocabulary.to_table()}


@step(Phase.MERGE, outputs=[Table.SHARD_WORDINGS, Table.WORD_PAIRS, Table.SHARD_HABITS])
def count_cooccurrences(
    labels: Annotated[pa.Table, Table.LABELS], provenance: Annotated[pa.Table, Table.PROVENANCE]
) -> Outputs:
    """Count how one shard's terms occur together, as the evidence for synonym proposals."""
    # `provenance` is in label order and covers every label, so its runs are the labels.
    run_ends = pc.run_end_encode(provenance["label_id"].combine_chunks()).run_ends
    label_indices = np.repeat(np.arange(len(labels)), np.diff(run_ends, prepend=0))
    columns = {name: labels[name].take(label_indices) for name in ("video_id", "subject")}
    rows = set_columns(convert_to_milliseconds(provenance), **columns)
    wordings, word_pairs, habits = cooccurrence.count_cooccurrences(rows)
    return {
        Table.SHARD_WORDINGS: wordings,
        Table.WORD_PAIRS: word_pairs,
        Table.SHARD_HABITS: habits,
    }


@step(Phase.COLLECT, outputs=[Table.WORDINGS, Table.HABITS])
def sum_cooccurrences(
    shard_wordings: Annotated[pa.Table, Table.SHARD_WORDINGS],
    shard_habits: Annotated[pa.Table, Table.SHARD_HABITS],
) -> Outputs:
    """Sum the shards' counts per predicate and object, and per annotator and object."""
    return {
        Table.WORDINGS: cooccurrence.sum_by_key(shard_wordings, ROLES, ["rows", "log_length"]),
        Table.HABITS: cooccurrence.sum_by_key(shard_habits, ["annotator", "object"], ["rows"]),
    }


@step(Phase.COLLECT, outputs=[Table.VOCABULARY, Table.INVALID_TERMS])
def build_release_vocabulary(
    full_vocabulary: Annotated[pa.Table, Table.FULL_VOCABULARY],
    wordings: Annotated[pa.Table, Table.WORDINGS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
) -> Outputs:
    """Restrict the vocabulary to published terms, and list the hypernyms that fail a rule."""
    vocabulary = Vocabulary.from_table(full_vocabulary)
    decisions = deserialize_decisions(active_decisions)
    invalid = sorted(builder.find_invalid_hypernyms(vocabulary, wordings, custom_rules, validator))
    records = [{"role": role, "word": term} for role, term in invalid]
    return {
        Table.VOCABULARY: builder.build_release_vocabulary(
            vocabulary, wordings, decisions, invalid
        ),
        Table.INVALID_TERMS: pa.Table.from_pylist(records, _TERM_SCHEMA),
    }


@step(Phase.COLLECT, outputs=[Table.VOCABULARY_QUEUE_ITEMS])
def propose_synonyms(
    wordings: Annotated[pa.Table, Table.WORDINGS],
    word_pairs: Annotated[pa.Table, Table.WORD_PAIRS],
    habits: Annotated[pa.Table, Table.HABITS],
    full_vocabulary: Annotated[pa.Table, Table.FULL_VOCABULARY],
    spellings: Annotated[pa.Table, Table.SPELLINGS],
    invalid_terms: Annotated[pa.Table, Table.INVALID_TERMS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
) -> Outputs:
    """Build the queue items for stale vocabulary decisions and for probable synonyms."""
    cooccurrences = cooccurrence.CooccurrenceTables(wordings, word_pairs, habits)
    lines = proposals.format_queue_proposals(cooccurrences, Vocabulary.from_table(full_vocabulary))
    stale_decisions = builder.find_stale_vocabulary_decisions(
        deserialize_decisions(active_decisions),
        spellings,
        {(row["role"], row["word"]) for row in invalid_terms.to_pylist()},
    )
    queue_items = [items.build_stale_items(stale_decisions), items.build_vocabulary_items(lines)]
    return {Table.VOCABULARY_QUEUE_ITEMS: pa.concat_tables(queue_items)}
