"""Estimate the probability that two terms are related, with a logistic model of their features.

The weights are log odds. They are round numbers, fitted to half of the speakers of
EPIC-KITCHENS-100 and to the paper's data. `python -m benchmarks words` evaluates them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenefold.core.arrays import BoolArray, IntArray
from scenefold.stages.vocabulary.lexicon import Lexicon
from scenefold.stages.vocabulary.similarity_features import (
    FloatArray,
    PairFeature,
    compute_cosine_similarity,
    find_nearest_neighbors,
    have_common_head,
    have_common_token,
)
from scenefold.stages.vocabulary.usage_features import PairScorer


class FeatureWeight(NamedTuple):
    """A feature's coefficient, and the `reason` that a proposal displays for it."""

    log_odds: float
    """The log odds that the feature adds at strength 1."""
    reason: str
    relation: str | None = None
    """The relation that the feature implies, or None if it only indicates relatedness."""


_COOCCURRENCE_REASON = "annotated for the same subject at the same time"
_FEATURE_WEIGHTS = {
    "spelling": FeatureWeight(6, "another spelling", "same"),
    "preposition": FeatureWeight(6, "only the form of a preposition differs", "same"),
    "phrasing": FeatureWeight(5, "a paraphrase of the same action and phase", "same"),
    "reading": FeatureWeight(5.5, "the same reading", "same"),
    "synonym": FeatureWeight(4.5, "synonyms in the dictionary", "same"),
    "ambiguous inflection": FeatureWeight(4, "possibly an inflection of the target"),
    "head": FeatureWeight(5, "the target is its head word", "kind"),
    "compound": FeatureWeight(3.5, "a compound that ends in the target", "kind"),
    "verb": FeatureWeight(1.5, "the target is its verb", "kind"),
    "opening": FeatureWeight(2.5, "one is a prefix of the other"),
    "part": FeatureWeight(1.5, "it contains the target"),
    "misspelling": FeatureWeight(4.5, "one letter apart, and not in the dictionary"),
    "typo": FeatureWeight(2, "one letter apart"),
    "kanji": FeatureWeight(1, "written with the same kanji"),
    "particle": FeatureWeight(2, "only a particle differs"),
    "beginning": FeatureWeight(1, "a common prefix"),
    "homophone": FeatureWeight(2, "the same reading, with different kanji"),
    "co-occurrence": FeatureWeight(4, _COOCCURRENCE_REASON),
    "bare co-occurrence": FeatureWeight(5, _COOCCURRENCE_REASON),
    "objects": FeatureWeight(8, "used with the same objects"),
    "predicates": FeatureWeight(2.5, "used with the same predicates"),
    "alternation": FeatureWeight(-3, "they alternate, like antonyms"),
    "disjoint annotators": FeatureWeight(3, "annotators use one or the other"),
    "mean duration": FeatureWeight(1.5, "similar durations"),
    "model": FeatureWeight(10, "similar embeddings in the model"),
}
_COOCCURRENCE_FEATURES = ("co-occurrence", "bare co-occurrence")
_SEQUENCE_FEATURES = ("before", "after")
_PRIOR_LOG_ODDS = {"predicate": -4.5, "object": -5.0}
_LOG_FREQUENCY_WEIGHT = -0.2
"""The coefficient of a term's log row count: a frequent term is less often a synonym of another."""
_MIN_REASON_LOG_ODDS = 1.0
"""The minimum contribution for which a feature is listed as an additional reason."""
HIGH_PROBABILITY = 0.5
"""The minimum probability for the review queue. Other proposals are listed only on request."""
_MIN_PROBABILITY, _LOW_PROBABILITY = 0.02, 0.15
_MIN_ROWS_FOR_LOW_PROBABILITY = 8
"""A low-probability pair supported only by vectors is kept only if its term has this many rows."""

_ROW_PSEUDOCOUNT, _CONTEXT_PSEUDOCOUNT = 3, 4
"""Usage features have half their weight for a term with this many rows or contexts."""
_FREQUENT_SEQUENCE_RATIO, _SEQUENCE_DISCOUNT = 0.1, 0.4
"""Two terms that are consecutive in this fraction of rows are steps of a task, like "take" and
"wash". The similarity of their contexts is then reduced by the discount."""
_NO_SEQUENCE_PSEUDOCOUNT = 300
"""The row count at which never being consecutive gives half its bonus to context similarity."""


class SimilarityBaseline(NamedTuple):
    """The embedding similarity expected of unrelated terms, by what they have in common."""

    same_domain: float
    common_token: float
    common_head: float
    log_frequency_weight: float
    """The coefficient of the log row count: a domain's most frequent objects are all similar."""
    min_strength: float
    """The lower bound of the strength. A small model misses many regional synonyms of objects, so
    for objects its similarity counts only as positive evidence."""


_SIMILARITY_BASELINES = {
    "predicate": SimilarityBaseline(
        same_domain=0.1, common_token=0.1, common_head=0.4, log_frequency_weight=0, min_strength=-1
    ),
    "object": SimilarityBaseline(
        same_domain=0.2,
        common_token=0.2,
        common_head=0.25,
        log_frequency_weight=0.03,
        min_strength=0,
    ),
}


@dataclass
class ScoredCandidates:
    """Parallel arrays of candidate pairs, with their probability and per-feature log odds."""

    source_index: IntArray
    target_index: IntArray
    probability: FloatArray
    log_odds_by_feature: dict[str, FloatArray]

    def iter_by_probability(self, min_probability: float) -> Iterator[tuple[int, int, int, float]]:
        """Iterate over the pairs of at least `min_probability`, most probable first.

        Each item is the pair's index, its source and target group indices, and its probability.
        """
        order = np.argsort(-self.probability, kind="stable")
        order = order[self.probability[order] >= max(min_probability, _MIN_PROBABILITY)]
        columns = (
            column[order].tolist()
            for column in (self.source_index, self.target_index, self.probability)
        )
        return zip(order.tolist(), *columns, strict=True)

    def explain_pair(self, pair_index: int) -> tuple[str, str]:
        """Return the relation of the pair at `pair_index`, and its reasons, strongest first."""
        log_odds = {
            feature_name: values[pair_index]
            for feature_name, values in self.log_odds_by_feature.items()
        }
        strongest, *weaker = sorted(
            log_odds, key=lambda feature_name: (-log_odds[feature_name], feature_name)
        )
        weights = [
            _FEATURE_WEIGHTS[feature_name]
            for feature_name in (
                strongest,
                *(name for name in weaker if log_odds[name] >= _MIN_REASON_LOG_ODDS),
            )
        ]
        relation = (
            "kind" if {weight.relation for weight in weights} - {None} == {"kind"} else "same"
        )
        reasons = (weight.reason for weight in weights if weight.relation in (None, relation))
        return relation, "; ".join(dict.fromkeys(reasons))


def score_candidates(
    lexicon: Lexicon,
    features: Sequence[PairFeature],
    vectors_by_feature: Mapping[str, FloatArray],
    usage_scorers: Mapping[str, PairScorer],
) -> ScoredCandidates:
    """Score the pairs of groups that occur in `features` or are nearest neighbors.

    Neighbors are searched in each of `vectors_by_feature`. `usage_scorers` contribute to the
    scores, but add no pairs.
    """
    group_count = len(lexicon.canonical_terms)
    index_pairs = [(feature.source_index, feature.target_index) for feature in features] + list(
        map(find_nearest_neighbors, vectors_by_feature.values())
    )
    pair_keys = np.unique(
        np.concatenate(
            [
                source_index * group_count + target_index
                for source_index, target_index in index_pairs
            ]
        )
    )
    source_index, target_index = np.divmod(pair_keys, group_count)
    row_counts = lexicon.row_counts[source_index]

    strengths: dict[str, FloatArray] = {}
    for feature in features:
        strength = strengths[feature.name] = np.zeros(len(pair_keys), np.float32)
        strength[
            np.searchsorted(pair_keys, feature.source_index * group_count + feature.target_index)
        ] = feature.strength

    def has_any_feature(feature_names: Iterable[str]) -> BoolArray:
        mask = np.zeros(len(pair_keys), np.bool_)
        for feature_name in strengths.keys() & feature_names:
            mask |= strengths[feature_name] > 0
        return mask

    sequence_rates = [
        strengths.pop(sequence_feature) / (row_counts + _ROW_PSEUDOCOUNT) / _FREQUENT_SEQUENCE_RATIO
        for sequence_feature in _SEQUENCE_FEATURES
    ]
    sequence_strength = _apply_signed_sqrt(np.add(*sequence_rates), max_magnitude=1)
    has_pair_feature = has_any_feature(strengths)
    has_text_feature = has_any_feature(strengths.keys() - _COOCCURRENCE_FEATURES)
    for feature_name in _COOCCURRENCE_FEATURES:
        strengths[feature_name] = _apply_signed_sqrt(
            strengths[feature_name] / (row_counts + _ROW_PSEUDOCOUNT), max_magnitude=3
        )
    # Ignore usage for textual matches: one annotator may write "spoon", "wooden spoon" or a typo.
    for feature_name, score_pairs in usage_scorers.items():
        strengths[feature_name] = np.where(
            has_text_feature,
            0,
            score_pairs(source_index, target_index) * row_counts / (row_counts + _ROW_PSEUDOCOUNT),
        )
    # The steps of a task mostly occur in one order, whereas antonyms often occur in both.
    strengths["alternation"] = np.where(
        has_text_feature, 0, (np.minimum(*sequence_rates) - 1).clip(0, 1)
    )
    has_common_token = have_common_token(lexicon, source_index, target_index)
    for feature_name, vectors in vectors_by_feature.items():
        similarity = compute_cosine_similarity(vectors, source_index, target_index)
        if feature_name == "model":
            has_common_head = have_common_head(lexicon, source_index, target_index)
            has_common_head |= has_any_feature(["part"])
            strengths[feature_name] = _compute_embedding_strength(
                lexicon.role, similarity, row_counts, has_common_head, has_common_token
            )
        else:
            context_counts = np.count_nonzero(vectors, axis=1)
            min_context_count = np.minimum(
                context_counts[source_index], context_counts[target_index]
            )
            no_sequence_bonus = np.where(
                has_common_token,
                0,
                (1 - sequence_strength) * row_counts / (row_counts + _NO_SEQUENCE_PSEUDOCOUNT),
            )
            reliability = 1 - _SEQUENCE_DISCOUNT * sequence_strength + no_sequence_bonus
            strengths[feature_name] = (
                similarity
                * reliability
                * min_context_count
                / (min_context_count + _CONTEXT_PSEUDOCOUNT)
            )

    log_odds_by_feature = {
        feature_name: _FEATURE_WEIGHTS[feature_name].log_odds * strength
        for feature_name, strength in strengths.items()
    }
    odds = np.exp(
        _PRIOR_LOG_ODDS[lexicon.role]
        + _LOG_FREQUENCY_WEIGHT * np.log(row_counts)
        + sum(log_odds_by_feature.values())
    )
    # If a term is a hyponym of its head, exclude the reverse pair.
    odds[
        np.isin(target_index * group_count + source_index, pair_keys[has_any_feature(["head"])])
    ] = 0
    probability = (odds / (1 + odds)).round(4)
    min_probability = np.where(
        has_pair_feature | (row_counts >= _MIN_ROWS_FOR_LOW_PROBABILITY),
        _MIN_PROBABILITY,
        _LOW_PROBABILITY,
    )
    return ScoredCandidates(
        source_index,
        target_index,
        np.where(probability >= min_probability, probability, 0),
        log_odds_by_feature,
    )


def _compute_embedding_strength(
    role: str,
    similarity: FloatArray,
    row_counts: IntArray,
    has_common_head: BoolArray,
    has_common_token: BoolArray,
) -> FloatArray:
    """Return how far the embedding `similarity` of each pair exceeds that of unrelated terms."""
    baseline = _SIMILARITY_BASELINES[role]
    excess_similarity = similarity - baseline.same_domain
    strength = np.select(
        [similarity == 0, has_common_head, has_common_token],
        [0, excess_similarity - baseline.common_head, excess_similarity - baseline.common_token],
        np.maximum(
            excess_similarity
            - baseline.log_frequency_weight * np.log(row_counts / _ROW_PSEUDOCOUNT),
            baseline.min_strength,
        ),
    )
    return np.asarray(strength)


def _apply_signed_sqrt(values: FloatArray, max_magnitude: float) -> FloatArray:
    """Clip `values` to `max_magnitude` and take the signed root, so the first cases weigh most."""
    return np.asarray(np.sign(values) * np.sqrt(np.minimum(np.abs(values), max_magnitude)))
