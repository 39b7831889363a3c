"""Extract the features that indicate that two synonym groups are related.

Groups are identified by their index in a `Lexicon`, so a lower index is a more frequent group.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from scenefold.core.arrays import BoolArray, IntArray, to_int_array
from scenefold.stages.vocabulary.lexicon import Lexicon

FloatArray = NDArray[np.floating]
EmbeddingFunction = Callable[[list[str]], FloatArray]
"""Returns a unit vector for each text."""

_MAX_TARGET_COUNT = 600
"""Each term is compared with only this many most frequent terms, which keeps the cost linear."""
_CONTEXT_DIMENSIONS = 256
_NEIGHBOR_COUNT = 5
_BLOCK_SIZE = 4096
_MEAN_PSEUDOCOUNT = 20
"""Shrinks the mean embedding towards zero: with this many terms, the mean is halved."""
_EMBEDDING_TEMPLATES = {"predicate": "to {} it", "object": "{}"}
"""Without a verb context, a model embeds "place" or "slice" as a noun."""
_TYPO_CANDIDATE_PATTERN = re.compile(r"[ァ-ー]{3,}|[^\d\u3041-\u9fff]{5,200}")
"""Matches katakana loanwords and longer alphabetic terms. A different digit is not a typo."""


class PairFeature(NamedTuple):
    """One feature's `strength` for pairs of groups, given as parallel arrays of lexicon indices."""

    name: str
    source_index: IntArray
    target_index: IntArray
    strength: FloatArray


def extract_morphology_features(lexicon: Lexicon) -> Iterator[PairFeature]:
    """Yield features for groups that share a match key or are constituents of each other."""
    pairs_by_feature: dict[str, set[tuple[int, int]]] = defaultdict(set)
    groups_by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
    for source_index, morphologies in enumerate(lexicon.morphologies):
        for key in {key for morphology in morphologies for key in morphology.match_keys}:
            for target_index in groups_by_key[key][:_NEIGHBOR_COUNT]:
                pairs_by_feature[
                    _refine_feature_name(
                        key[0],
                        lexicon.canonical_terms[source_index],
                        lexicon.canonical_terms[target_index],
                    )
                ].add((source_index, target_index))
            groups_by_key[key].append(source_index)
    for source_index, (morphology, *_) in enumerate(lexicon.morphologies):
        for feature_name, constituent in morphology.constituents:
            for target_index in groups_by_key.get(("spelling", constituent), [])[:1]:
                if target_index < source_index or (
                    target_index > source_index and feature_name == "head"
                ):
                    pairs_by_feature[feature_name].add((source_index, target_index))
                elif (
                    target_index > source_index and feature_name == "opening"
                ):  # 携帯 abbreviates 携帯電話.
                    pairs_by_feature[feature_name].add((target_index, source_index))
    for feature_name, pairs in pairs_by_feature.items():
        source_indices, target_indices = np.array(list(pairs)).T
        yield PairFeature(feature_name, source_indices, target_indices, np.ones(len(pairs)))


def _refine_feature_name(feature_name: str, source_term: str, target_term: str) -> str:
    """Return "homophone" for a "reading" match with conflicting kanji, else `feature_name`."""
    if feature_name == "reading":
        from scenefold.stages.vocabulary.japanese_morphology import have_conflicting_kanji

        return "homophone" if have_conflicting_kanji(source_term, target_term) else feature_name
    return feature_name


def have_common_token(
    lexicon: Lexicon, source_index: IntArray, target_index: IntArray
) -> BoolArray:
    """Return, for each pair of groups, whether their canonical terms share a token."""
    return _have_common_element(
        [set(term.casefold().split()) for term in lexicon.canonical_terms],
        source_index,
        target_index,
    )


def have_common_head(lexicon: Lexicon, source_index: IntArray, target_index: IntArray) -> BoolArray:
    """Return, for each pair of groups, whether one is the other's head or both have the same head.

    For example, "put", "put on" and "put in" all have the head "put".
    """
    heads = [
        {
            text
            for feature_name, text in (*morphology.match_keys, *morphology.constituents)
            if feature_name in ("spelling", "head")
        }
        for morphology, *_ in lexicon.morphologies
    ]
    return _have_common_element(heads, source_index, target_index)


def _have_common_element(
    sets: list[set[str]], source_index: IntArray, target_index: IntArray
) -> BoolArray:
    pairs = zip(source_index.tolist(), target_index.tolist(), strict=True)
    return np.array([not sets[left].isdisjoint(sets[right]) for left, right in pairs], np.bool_)


def extract_typo_features(lexicon: Lexicon) -> Iterator[PairFeature]:
    """Yield features for terms at edit distance 1 from a more frequent term."""
    is_candidate = [
        bool(_TYPO_CANDIDATE_PATTERN.fullmatch(term)) for term in lexicon.canonical_terms
    ]
    candidate_indices = np.flatnonzero(is_candidate)
    terms = [lexicon.canonical_terms[index].casefold() for index in candidate_indices]
    distances = cdist(
        terms, terms[:_MAX_TARGET_COUNT], scorer=OSA.distance, score_cutoff=1, dtype=np.uint8
    )
    source_index, target_index = (candidate_indices[side] for side in np.nonzero(distances == 1))
    source_index, target_index = (
        source_index[target_index < source_index],
        target_index[target_index < source_index],
    )
    is_out_of_vocabulary = np.array(
        [lexicon.morphologies[index][0].is_out_of_vocabulary for index in source_index], np.bool_
    )
    for feature_name, mask in (
        ("misspelling", is_out_of_vocabulary),
        ("typo", ~is_out_of_vocabulary),
    ):
        yield PairFeature(feature_name, source_index[mask], target_index[mask], np.ones(mask.sum()))


def sum_pair_counts(
    feature_name: str, left_index: IntArray, right_index: IntArray, counts: IntArray
) -> PairFeature:
    """Return a feature whose strength is the sum of `counts` for each unordered pair of groups."""
    pairs = pa.table(
        {
            "source": np.maximum(left_index, right_index),
            "target": np.minimum(left_index, right_index),
            "count": counts,
        }
    )
    source_index, target_index, total_counts = map(
        to_int_array, pairs.group_by(["source", "target"]).aggregate([("count", "sum")])
    )
    return PairFeature(feature_name, source_index, target_index, total_counts.astype(float))


def build_context_vectors(
    group_count: int, group_index: IntArray, context_index: IntArray, row_counts: IntArray
) -> FloatArray:
    """Return, for each group, a TF-IDF vector over the co-occurring groups of the other role.

    Group `group_index[i]` occurs with `context_index[i]` in `row_counts[i]` rows. Vectors are
    normalized before truncation to `_CONTEXT_DIMENSIONS`, so rare contexts only add to the norm.
    """
    cooccurrences = pa.table(
        {"group": group_index, "context": context_index + 1, "rows": row_counts}
    ).filter(group_index >= 0)
    group_index, context_index, row_counts = map(
        to_int_array, cooccurrences.group_by(["group", "context"]).aggregate([("rows", "sum")])
    )
    weight = np.sqrt(row_counts) * np.log1p(group_count / np.bincount(context_index)[context_index])
    weight /= np.sqrt(np.bincount(group_index, weight**2))[group_index]
    vectors = np.zeros((group_count, _CONTEXT_DIMENSIONS), np.float32)
    is_frequent_context = (context_index > 0) & (context_index < _CONTEXT_DIMENSIONS)
    vectors[group_index[is_frequent_context], context_index[is_frequent_context]] = weight[
        is_frequent_context
    ]
    return vectors


def build_embedding_vectors(embed: EmbeddingFunction, lexicon: Lexicon) -> FloatArray:
    """Return a mean-centered unit embedding of each canonical term of `lexicon`.

    Centering removes what all terms have in common, such as belonging to a kitchen. A term that the
    model cannot embed keeps a zero vector.
    """
    vectors = embed(
        [_EMBEDDING_TEMPLATES[lexicon.role].format(term) for term in lexicon.canonical_terms]
    )
    has_embedding = vectors.any(axis=1)
    vectors[has_embedding] -= vectors.sum(axis=0) / (has_embedding.sum() + _MEAN_PSEUDOCOUNT)
    vectors[has_embedding] /= np.linalg.norm(vectors[has_embedding], axis=1, keepdims=True)
    return vectors


def find_nearest_neighbors(vectors: FloatArray) -> tuple[IntArray, IntArray]:
    """Pair each group with up to `_NEIGHBOR_COUNT` more frequent groups with the closest `vectors`.

    Returns the source and target indices of the pairs.
    """
    source_blocks, target_blocks = [], []
    for block_start in range(0, len(vectors), _BLOCK_SIZE):
        source_index = np.arange(block_start, min(block_start + _BLOCK_SIZE, len(vectors)))
        similarity = vectors[source_index] @ vectors[:_MAX_TARGET_COUNT].T
        similarity[source_index[:, None] <= np.arange(similarity.shape[1])] = 0
        for _ in range(_NEIGHBOR_COUNT):
            target_index = similarity.argmax(axis=1)
            is_similar = similarity[source_index - block_start, target_index] > 0
            similarity[source_index - block_start, target_index] = 0
            source_blocks.append(source_index[is_similar])
            target_blocks.append(target_index[is_similar])
    return np.concatenate(source_blocks), np.concatenate(target_blocks)


def compute_cosine_similarity(
    vectors: FloatArray, source_index: IntArray, target_index: IntArray
) -> FloatArray:
    """Return, for each pair of groups, the dot product of their normalized `vectors`."""
    blocks = (
        slice(block_start, block_start + _BLOCK_SIZE)
        for block_start in range(0, len(source_index) + 1, _BLOCK_SIZE)
    )
    return np.concatenate(
        [np.vecdot(vectors[source_index[block]], vectors[target_index[block]]) for block in blocks]
    )
