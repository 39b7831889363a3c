"""Build a campaign's vocabulary from its decisions and term counts.

Builds, the command line and the review server all use these functions.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product

import pyarrow as pa

from scenefold.core.rules import Rule
from scenefold.core.triplets import ROLES
from scenefold.stages.decisions.decision import (
    Add,
    Decision,
    KindOf,
    Same,
    Spell,
    SpellingDecision,
    TermPairDecision,
    TripletOverride,
    VocabularyDecision,
)
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.validate.validator import Validator
from scenefold.stages.vocabulary.term_counts import convert_to_counter
from scenefold.stages.vocabulary.term_validation import find_invalid_terms
from scenefold.stages.vocabulary.vocabulary import Term, Vocabulary, normalize_key


def build_vocabulary(decisions: Sequence[Decision], term_counts: pa.Table) -> Vocabulary:
    """Build the vocabulary from the active `decisions` and the `term_counts` of submitted rows."""
    vocabulary = apply_vocabulary_decisions(decisions)
    vocabulary.select_spellings_by_frequency(_count_spellings(decisions, term_counts))
    return vocabulary


def apply_vocabulary_decisions(decisions: Sequence[Decision]) -> Vocabulary:
    """Build the vocabulary from the active `decisions` alone.

    A decision whose canonical term or hypernym is redacted is skipped.
    """
    matcher = RedactionMatcher(decisions)
    skipped_decisions = {
        decision.id: f'"{target}" is redacted'
        for decision in decisions
        if (target := _get_target(decision)) and matcher.search(target)
    }
    vocabulary = Vocabulary.from_decisions(d for d in decisions if d.id not in skipped_decisions)
    vocabulary.skipped_decisions |= skipped_decisions
    return vocabulary


def find_stale_vocabulary_decisions(
    decisions: Sequence[Decision], term_counts: pa.Table, invalid_terms: Collection[Term]
) -> list[Decision]:
    """Return the vocabulary decisions among `decisions` that have no effect.

    These are the decisions that the vocabulary skips, the spelling decisions on terms that no row
    uses, and the `kind` decisions whose target is in `invalid_terms`, which no release includes.
    """
    if not any(isinstance(decision, VocabularyDecision) for decision in decisions):
        return []
    vocabulary = build_vocabulary(decisions, term_counts)
    known_terms = set(_count_spellings(decisions, term_counts))
    stale_ids = set(vocabulary.skipped_decisions)
    for decision in decisions:
        if isinstance(decision, SpellingDecision):
            new_spelling = decision.spelling if isinstance(decision, Spell) else None
            if not any(
                (decision.field, term) in known_terms
                for term in decision.words
                if term != new_spelling
            ):
                stale_ids.add(decision.id)
            elif new_spelling:
                known_terms.add((decision.field, new_spelling))
        elif isinstance(decision, TermPairDecision):
            known_terms |= {(decision.role, decision.word), (decision.role, decision.target)}
            target = decision.role, vocabulary.name(decision.role, decision.target)
            if isinstance(decision, KindOf) and target in invalid_terms:
                stale_ids.add(decision.id)
    return [decision for decision in decisions if decision.id in stale_ids]


def find_invalid_hypernyms(
    vocabulary: Vocabulary, wordings: pa.Table, custom_rules: Sequence[Rule], validator: Validator
) -> set[Term]:
    """Return the hypernyms in `vocabulary` that fail a built-in rule or one of `custom_rules`.

    Terms in `wordings` are not checked, because their rows have already passed validation.
    """
    hypernyms = {
        (entry.role, entry.target)
        for entry in vocabulary.iter_entries()
        if entry.relation == "kind"
    }
    return set(find_invalid_terms(hypernyms - _collect_terms(wordings), custom_rules, validator))


def build_release_vocabulary(
    vocabulary: Vocabulary,
    wordings: pa.Table,
    decisions: Sequence[Decision],
    invalid_terms: Collection[Term],
) -> pa.Table:
    """Return the release's vocabulary table for the published terms in `wordings`.

    It omits `invalid_terms`, and the terms that `decisions` redact.
    """
    matcher = RedactionMatcher(decisions)
    redacted_terms = [
        (entry.role, entry.target)
        for entry in vocabulary.iter_entries()
        if matcher.search(entry.target)
    ]
    return vocabulary.to_release_table(_collect_terms(wordings), [*redacted_terms, *invalid_terms])


def _collect_terms(rows: pa.Table) -> set[Term]:
    return {(role, term) for role in ROLES for term in rows[role].unique().to_pylist() if term}


def _get_target(decision: Decision) -> str | None:
    """Return the term that `decision` can publish although no row uses it, if there is one."""
    if isinstance(decision, Same | KindOf):
        return decision.target
    return decision.spelling if isinstance(decision, Spell) else None


def _count_spellings(decisions: Sequence[Decision], term_counts: pa.Table) -> Counter[Term]:
    return convert_to_counter(term_counts) + count_entered_spellings(decisions)


def count_entered_spellings(decisions: Sequence[Decision]) -> Counter[Term]:
    """Count the uses of each term in the triplets of `decisions`.

    Where a reviewer changes only a term's case or spacing, the new spelling counts twice, so that
    it outweighs the one that it replaces.
    """
    counts: Counter[Term] = Counter()
    for decision in (d for d in decisions if isinstance(d, Add | TripletOverride)):
        rows = decision.rows if isinstance(decision, TripletOverride) else [None]
        for role, row in product(ROLES, rows):
            if term := getattr(decision.triplet, role):
                old_term = getattr(row, role, None) or ""
                counts[role, term] += 2 if normalize_key(old_term) == normalize_key(term) else 1
    return counts
