"""Propose `same` and `kind` relations between terms. Only a reviewer's decision applies one.

Inflections are detected first, and each term is pooled with its inflections. The features of each
candidate pair are then combined into a probability, and each term gets its most probable targets.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, to_bool_array, to_int_array
from scenefold.core.triplets import ROLES, is_person
from scenefold.stages.vocabulary import similarity_features, usage_features
from scenefold.stages.vocabulary.cooccurrence import CooccurrenceTables
from scenefold.stages.vocabulary.lexicon import Lexicon
from scenefold.stages.vocabulary.morphology import are_antonyms
from scenefold.stages.vocabulary.scoring import HIGH_PROBABILITY, ScoredCandidates, score_candidates
from scenefold.stages.vocabulary.similarity_features import EmbeddingFunction, PairFeature
from scenefold.stages.vocabulary.vocabulary import (
    ContradictionError,
    Vocabulary,
    VocabularyEntry,
    normalize_key,
)

INFLECTION_REASON = "an inflection of the target"
"""The `why` of a proposal whose term is only an inflection of its target."""
NEAR_CERTAIN_PROBABILITY = 0.9
_MAX_QUEUED_PROPOSALS = 20
_MAX_QUEUE_TERM_COUNT = 500
"""The queue lists only the proposals with the most rows, so a build can skip rarer terms."""
_ROW_WEIGHT_BY_RELATION = {"same": 1.0, "kind": 0.4}
"""The rows of a `kind` proposal have less weight, because they remain separate labels."""


class Proposal(NamedTuple):
    """A proposed vocabulary entry, with the number of `rows` of `word`, and the reasons (`why`)."""

    role: str
    word: str
    relation: str
    target: str
    rows: int
    why: str
    likelihood: float


_NUMERIC_COLUMN_TYPES = {"rows": pa.int64(), "likelihood": pa.float64()}
_PROPOSAL_SCHEMA = pa.schema(
    (name, _NUMERIC_COLUMN_TYPES.get(name, pa.string())) for name in Proposal._fields
)


def propose_relations(
    cooccurrences: CooccurrenceTables,
    vocabulary: Vocabulary,
    embed: EmbeddingFunction | None = None,
) -> pa.Table:
    """Return a table of proposals for undecided pairs, by descending expected number of rows.

    If `embed` is given, the similarity of its embeddings is an additional feature.
    """
    return _build_table(_rank_proposals(cooccurrences, vocabulary, embed))


def sort_near_certain_first(proposals: pa.Table) -> pa.Table:
    """Move the near-certain `same` proposals to the start, and otherwise keep the order.

    Likely `kind` proposals stay in place: there are hundreds, and they merge no labels.
    """
    is_near_certain = (pc.field("relation") == "same") & (
        pc.field("likelihood") >= NEAR_CERTAIN_PROBABILITY
    )
    return pa.concat_tables([proposals.filter(is_near_certain), proposals.filter(~is_near_certain)])


def format_proposal_keys(proposals: pa.Table) -> pa.Array:
    """Return the text that identifies each of `proposals`, such as "object: mug → cup"."""
    pairs = pc.binary_join_element_wise(proposals["word"], proposals["target"], " → ")
    return pc.binary_join_element_wise(proposals["role"], pairs, ": ").combine_chunks()


def format_queue_proposals(cooccurrences: CooccurrenceTables, vocabulary: Vocabulary) -> pa.Array:
    """Return the key of each proposal that the review queue lists."""
    return format_proposal_keys(propose_queue_relations(cooccurrences, vocabulary))


def propose_queue_relations(cooccurrences: CooccurrenceTables, vocabulary: Vocabulary) -> pa.Table:
    """Return the top `same` proposals with a high probability, among the most frequent terms."""
    proposals = _rank_proposals(
        cooccurrences,
        vocabulary,
        max_term_count=_MAX_QUEUE_TERM_COUNT,
        min_probability=HIGH_PROBABILITY,
    )
    synonym_proposals = (proposal for proposal in proposals if proposal.relation == "same")
    return _build_table(islice(synonym_proposals, _MAX_QUEUED_PROPOSALS))


def count_rows_by_term(wordings: pa.Table, role: str) -> Counter[str]:
    """Return the row count of each term in the column `role` of `wordings`, except person ids."""
    counts = wordings.group_by(role).aggregate([("rows", "sum")]).drop_null().sort_by(role)
    if role == "object":
        counts = counts.filter(~is_person(counts[role]))
    return Counter(dict(zip(*counts.to_pydict().values(), strict=True)))


def _build_table(proposals: Iterable[Proposal]) -> pa.Table:
    return pa.Table.from_pylist([proposal._asdict() for proposal in proposals], _PROPOSAL_SCHEMA)


def _rank_proposals(
    cooccurrences: CooccurrenceTables,
    vocabulary: Vocabulary,
    embed: EmbeddingFunction | None = None,
    max_term_count: int | None = None,
    min_probability: float = 0,
) -> Iterator[Proposal]:
    """Yield mutually consistent proposals of at least `min_probability`, most useful first.

    Only the `max_term_count` most frequent terms of each role are considered.
    """
    proposals: list[Proposal] = []
    pooled_lexicons = {}
    for role in ROLES:
        counts = dict(count_rows_by_term(cooccurrences.wordings, role).most_common(max_term_count))
        get_canonical_term = partial(vocabulary.name, role)
        inflections = list(
            _propose_inflections(Lexicon.from_counts(role, counts, get_canonical_term), vocabulary)
        )
        proposals += inflections
        pooled_lexicons[role] = Lexicon.from_counts(
            role, counts, _compose_with_inflections(get_canonical_term, inflections)
        )
    for role, other_role in (ROLES, ROLES[::-1]):
        lexicon = pooled_lexicons[role]
        if len(lexicon.canonical_terms) > 1:
            candidates = _generate_candidates(
                lexicon, pooled_lexicons[other_role], cooccurrences, embed
            )
            proposals += _select_best_proposals(lexicon, candidates, vocabulary, min_probability)
    return _drop_contradictory_proposals(_sort_by_expected_utility(proposals), vocabulary)


def _compose_with_inflections(
    get_canonical_term: Callable[[str], str], inflections: list[Proposal]
) -> Callable[[str], str]:
    """Wrap `get_canonical_term` so that it also applies the proposed `inflections`."""
    targets = {proposal.word: proposal.target for proposal in inflections}
    return lambda term: targets.get(get_canonical_term(term), get_canonical_term(term))


def _propose_inflections(lexicon: Lexicon, vocabulary: Vocabulary) -> Iterator[Proposal]:
    """Propose inflected terms as synonyms of their base form, else of its most frequent form."""
    if len(lexicon.canonical_terms) < 2:
        return
    role, canonical_terms = lexicon.role, lexicon.canonical_terms
    group_by_base_form: dict[str, int] = {}
    for only_base_forms in (True, False):
        for group_index, terms in enumerate(lexicon.member_terms):
            for term, morphology in zip(terms, lexicon.morphologies[group_index], strict=True):
                if morphology.base_form == normalize_key(term) or not only_base_forms:
                    group_by_base_form.setdefault(morphology.base_form, group_index)
    is_undecided = _build_undecided_pair_filter(role, vocabulary)
    for group_index, term in enumerate(canonical_terms):
        target = canonical_terms[group_by_base_form[lexicon.morphologies[group_index][0].base_form]]
        if target != term and is_undecided(term, target):
            row_count = int(lexicon.row_counts[group_index])
            yield Proposal(role, term, "same", target, row_count, INFLECTION_REASON, 1.0)


def _generate_candidates(
    lexicon: Lexicon,
    context_lexicon: Lexicon,
    cooccurrences: CooccurrenceTables,
    embed: EmbeddingFunction | None,
) -> ScoredCandidates:
    """Extract all features of the groups in `lexicon`, and score the candidate pairs.

    `context_lexicon` is the lexicon of the other role.
    """
    wordings, pairs, annotator_object_counts = cooccurrences
    role, other_role = lexicon.role, context_lexicon.role
    left_index, right_index = (
        lexicon.lookup_group_indices(pairs[role]),
        lexicon.lookup_group_indices(pairs[f"other_{role}"]),
    )
    are_distinct_groups = (left_index >= 0) & (right_index >= 0) & (left_index != right_index)
    pairs, left_index, right_index = (
        pairs.filter(are_distinct_groups),
        left_index[are_distinct_groups],
        right_index[are_distinct_groups],
    )
    has_same_context = _are_equivalent_terms(
        context_lexicon, pairs[other_role], pairs[f"other_{other_role}"]
    )
    has_context = to_bool_array(pairs[other_role].is_valid())
    features: list[PairFeature] = [
        *similarity_features.extract_morphology_features(lexicon),
        *similarity_features.extract_typo_features(lexicon),
    ]
    for feature_name, column, mask in (
        ("co-occurrence", "together", has_same_context & has_context),
        ("bare co-occurrence", "together", has_same_context & ~has_context),
        ("before", "in_turn", has_same_context & (left_index > right_index)),
        ("after", "in_turn", has_same_context & (left_index < right_index)),
    ):
        features.append(
            similarity_features.sum_pair_counts(
                feature_name, left_index[mask], right_index[mask], to_int_array(pairs[column])[mask]
            )
        )

    context_counts = (
        lexicon.lookup_group_indices(wordings[role]),
        context_lexicon.lookup_group_indices(wordings[other_role]),
        to_int_array(wordings["rows"]),
    )
    vectors = {
        f"{other_role}s": similarity_features.build_context_vectors(
            len(lexicon.canonical_terms), *context_counts
        )
    }
    if embed:
        vectors["model"] = similarity_features.build_embedding_vectors(embed, lexicon)
    if role == "predicate":
        scorers = {"mean duration": usage_features.build_duration_scorer(lexicon, wordings)}
    else:
        scorer = usage_features.build_annotator_preference_scorer(lexicon, annotator_object_counts)
        scorers = {"disjoint annotators": scorer}
    return score_candidates(lexicon, features, vectors, scorers)


def _are_equivalent_terms(
    lexicon: Lexicon, left_terms: pa.ChunkedArray, right_terms: pa.ChunkedArray
) -> BoolArray:
    """Return a mask of the rows where both columns have the same group or person, or null."""
    group_indices = lexicon.lookup_group_indices(left_terms)
    is_equal = to_bool_array(pc.equal(left_terms.fill_null(""), right_terms.fill_null("")))
    is_same_group: BoolArray = (group_indices >= 0) & (
        group_indices == lexicon.lookup_group_indices(right_terms)
    )
    return is_equal | is_same_group


def _select_best_proposals(
    lexicon: Lexicon, candidates: ScoredCandidates, vocabulary: Vocabulary, min_probability: float
) -> Iterator[Proposal]:
    """Yield each term's most probable `same` and `kind` proposals, as mutual fallbacks."""
    is_undecided = _build_undecided_pair_filter(lexicon.role, vocabulary)
    proposed: set[tuple[int, str]] = set()
    for pair_index, source_index, target_index, probability in candidates.iter_by_probability(
        min_probability
    ):
        if (source_index, "same") in proposed and (source_index, "kind") in proposed:
            continue
        source_group, target_group = (
            lexicon.morphologies[source_index],
            lexicon.morphologies[target_index],
        )
        term, target = lexicon.canonical_terms[source_index], lexicon.canonical_terms[target_index]
        if (
            source_group[0].modifiers != target_group[0].modifiers
            or are_antonyms(source_group, target_group)
            or not is_undecided(term, target)
        ):
            continue
        relation, reasons = candidates.explain_pair(pair_index)
        if (source_index, relation) not in proposed:
            proposed.add((source_index, relation))
            row_count = int(lexicon.row_counts[source_index])
            yield Proposal(lexicon.role, term, relation, target, row_count, reasons, probability)


def _build_undecided_pair_filter(role: str, vocabulary: Vocabulary) -> Callable[[str, str], bool]:
    """Return a predicate that is true for two canonical terms whose relation is not yet decided."""
    get_hypernyms, different_pairs = (
        cache(partial(vocabulary.kinds, role)),
        vocabulary.get_different_pairs(role),
    )
    return lambda left, right: (
        not (
            {left, right} in different_pairs
            or right in get_hypernyms(left)
            or left in get_hypernyms(right)
        )
    )


def _sort_by_expected_utility(proposals: list[Proposal]) -> list[Proposal]:
    """Sort `proposals` by descending row count, weighted by probability and relation.

    A `kind` proposal is discounted, because it is useful only if the `same` proposal is wrong.
    """
    synonym_probabilities = {
        (proposal.role, proposal.word): proposal.likelihood
        for proposal in proposals
        if proposal.relation == "same"
    }

    def compute_utility(proposal: Proposal) -> float:
        probability_needed = (
            1 - synonym_probabilities.get((proposal.role, proposal.word), 0)
            if proposal.relation == "kind"
            else 1
        )
        return (
            proposal.rows
            * _ROW_WEIGHT_BY_RELATION[proposal.relation]
            * proposal.likelihood
            * probability_needed
        )

    return sorted(
        proposals, key=lambda proposal: (-compute_utility(proposal), proposal.role, proposal.word)
    )


def _drop_contradictory_proposals(
    proposals: Iterable[Proposal], vocabulary: Vocabulary
) -> Iterator[Proposal]:
    """Yield the `proposals` that contradict no earlier one, so that all can be accepted."""
    trial_vocabulary = Vocabulary.from_table(vocabulary.to_table())
    for proposal in proposals:
        entry = VocabularyEntry(*proposal[:4])
        if not trial_vocabulary.would_relate_different_terms(entry):
            with suppress(ContradictionError):
                trial_vocabulary.add_entry(entry)
                yield proposal
