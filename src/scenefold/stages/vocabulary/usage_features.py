"""Score pairs of terms by usage: which annotators use them, and how long their spans are."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import IntArray, encode_column, to_int_array
from scenefold.stages.vocabulary.cooccurrence import LOG_SCALE
from scenefold.stages.vocabulary.lexicon import Lexicon
from scenefold.stages.vocabulary.similarity_features import FloatArray, compute_cosine_similarity

PairScorer = Callable[[IntArray, IntArray], FloatArray]
"""Returns a strength for each pair of group indices. It is negative if they seem unrelated."""

_ANNOTATOR_BUCKET_COUNT = 256
"""Annotators are bucketed modulo this count, so that memory is linear in the number of terms."""
_SMOOTHING, _MAX_STRENGTH = 0.1, 0.6
"""With few annotators, two terms can have disjoint users by chance, so the strength is bounded."""
_DURATION_PSEUDOCOUNT = 2
_TYPICAL_LOG_DURATION_DIFFERENCE = 0.25
"""The typical difference between the mean log durations of two synonymous predicates."""


def build_annotator_preference_scorer(
    lexicon: Lexicon, annotator_object_counts: pa.Table
) -> PairScorer:
    """Return a scorer of how much less often than by chance the same annotators use both objects.

    An annotator tends to use one term per object, so two terms that are used by the same annotators
    usually denote different objects.
    """
    group_index = lexicon.lookup_group_indices(annotator_object_counts["object"])
    annotator_object_counts, group_index = (
        annotator_object_counts.filter(group_index >= 0),
        group_index[group_index >= 0],
    )
    annotator_bucket = (
        encode_column(annotator_object_counts["annotator"]).codes % _ANNOTATOR_BUCKET_COUNT
    )
    row_counts = np.zeros(
        (len(lexicon.canonical_terms), annotator_bucket.max(initial=0) + 1), np.float32
    )
    np.add.at(
        row_counts, (group_index, annotator_bucket), to_int_array(annotator_object_counts["rows"])
    )
    annotator_vectors = np.sqrt(row_counts / row_counts.sum(axis=1, keepdims=True))
    similarity_to_overall = annotator_vectors @ np.sqrt(row_counts.sum(axis=0) / row_counts.sum())

    def score_pairs(source_index: IntArray, target_index: IntArray) -> FloatArray:
        expected_similarity, observed_similarity = (
            similarity_to_overall[source_index] * similarity_to_overall[target_index],
            compute_cosine_similarity(annotator_vectors, source_index, target_index),
        )
        ratio = (expected_similarity + _SMOOTHING) / (observed_similarity + _SMOOTHING)
        return np.asarray(np.log(ratio).clip(-_MAX_STRENGTH, _MAX_STRENGTH))

    return score_pairs


def build_duration_scorer(lexicon: Lexicon, wordings: pa.Table) -> PairScorer:
    """Return a scorer of how similar the mean log durations of two predicates are.

    The mean of a predicate with few rows is shrunk towards the overall mean.
    """
    log_duration_sums = to_int_array(wordings["log_length"]) / LOG_SCALE
    group_index = lexicon.lookup_group_indices(wordings["predicate"])
    group_sums = np.bincount(group_index[group_index >= 0], log_duration_sums[group_index >= 0])
    overall_mean = group_sums.sum() / lexicon.row_counts.sum()
    smoothed_means = (group_sums + _DURATION_PSEUDOCOUNT * overall_mean) / (
        lexicon.row_counts + _DURATION_PSEUDOCOUNT
    )
    return lambda source_index, target_index: (
        _TYPICAL_LOG_DURATION_DIFFERENCE
        - np.abs(smoothed_means[source_index] - smoothed_means[target_index])
    )
