"""Drop the pairs whose labels leak through the other sentences about their video.

If a video has the sentence "someone sits and later walks", then someone sits in it, and a system
that reads all sentences can infer that without the video.
"""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import FloatArray, IntArray, encode_column
from scenefold.evaluate.entailment.patterns import PATTERNS
from scenefold.evaluate.entailment.sampler import ContrastPair
from scenefold.evaluate.sentences.actions import Action

_NO_TOPIC = -1
_MAX_UNFILTERED_COUNT = 20
"""A pattern with at most this many contrast pairs is too small to learn from, and is kept."""


def filter_label_leakage(
    contrast_pairs: Sequence[ContrastPair], actions: Sequence[Action], max_count: int
) -> list[ContrastPair]:
    """Return up to `max_count` of `contrast_pairs` whose labels other sentences do not predict.

    A linear model is fitted to distinguish each true video from its false video, and the most
    predictable pairs are dropped. That changes the features of the remaining pairs, so the process
    repeats until the model is no better than chance. The pairs of scarce patterns are kept.
    """
    pattern_indices = np.array([PATTERNS.index(pair.pattern) for pair in contrast_pairs], np.int64)
    video_indices = np.array(
        [(pair.true_video, pair.false_video) for pair in contrast_pairs], np.int64
    )
    topic_arrays = list(_encode_topics(contrast_pairs, actions))
    kept_indices = np.arange(len(contrast_pairs))
    while len(kept_indices):
        features = np.hstack(
            [
                _compute_leakage_features(
                    video_indices[kept_indices],
                    topic_ids[kept_indices],
                    pattern_indices[kept_indices],
                )
                for topic_ids in topic_arrays
            ]
        )
        drop_indices = np.zeros(0, np.int64)
        for pattern_index, pattern in enumerate(PATTERNS):
            if not pattern.is_scarce:
                indices = np.flatnonzero(pattern_indices[kept_indices] == pattern_index)
                predictable_indices = indices[_select_predictable_rows(features[indices])]
                drop_indices = np.append(drop_indices, predictable_indices)
        if not len(drop_indices) and len(kept_indices) <= max_count:
            break
        kept_indices = (
            np.delete(kept_indices, drop_indices) if len(drop_indices) else kept_indices[:max_count]
        )
    return [contrast_pairs[index] for index in kept_indices.tolist()]


def _encode_topics(
    contrast_pairs: Sequence[ContrastPair], actions: Sequence[Action]
) -> Iterator[IntArray]:
    """Yield one array of ids per topic type that two sentences can share.

    The types are action, set of actions, predicate, object, and a constant (sharing only the
    video). Each array has a row per contrast pair. The types action, predicate and object have a
    column for each of its two actions.
    """
    action_indices = np.array(
        [(*pair.action_indices, _NO_TOPIC)[:2] for pair in contrast_pairs], np.int64
    ).reshape(-1, 2)
    yield action_indices
    yield np.unique(np.sort(action_indices), axis=0, return_inverse=True)[1].reshape(-1, 1)
    has_action = action_indices != _NO_TOPIC
    predicates = [action.predicate for action in actions]
    object_names = [action.object if isinstance(action.object, str) else None for action in actions]
    for terms in (pa.array(predicates, pa.string()), pa.array(object_names, pa.string())):
        term_codes = np.where(terms.is_valid(), encode_column(terms).codes, _NO_TOPIC)
        topic_ids = np.full_like(action_indices, _NO_TOPIC)
        topic_ids[has_action] = term_codes[action_indices[has_action]]
        yield topic_ids
    yield np.zeros((len(contrast_pairs), 1), np.int64)


def _compute_leakage_features(
    video_indices: IntArray, topic_ids: IntArray, pattern_indices: IntArray
) -> FloatArray:
    """Return, per contrast pair, its topics' mention features in its true minus its false video.

    Mentions are counted per pattern, because each pattern leaks different information.
    """
    mention_keys = video_indices[:, :, None] * (topic_ids.max() + 2) + topic_ids[:, None, :] + 1
    distinct_keys, key_indices = np.unique(mention_keys, return_inverse=True)
    mention_counts = np.zeros((len(distinct_keys), len(PATTERNS)))
    np.add.at(mention_counts, (key_indices, pattern_indices[:, None, None]), 1)
    other_mention_counts = (
        mention_counts[key_indices] - np.eye(len(PATTERNS))[pattern_indices, None, None]
    )
    other_mention_counts *= (topic_ids != _NO_TOPIC)[:, None, :, None]
    is_mentioned = other_mention_counts.any(axis=-1, keepdims=True)
    video_features = np.concatenate(
        [np.log1p(other_mention_counts), is_mentioned.astype(float)], axis=-1
    )
    difference: FloatArray = video_features[:, 0] - video_features[:, 1]
    return difference.reshape(len(video_indices), -1)


def _select_predictable_rows(features: FloatArray) -> IntArray:
    """Fit a ridge regression to `features`, and return the indices of the best-predicted rows.

    The result is empty if the fit is no better than that expected for random labels.
    """
    if len(features) <= _MAX_UNFILTERED_COUNT:
        return np.zeros(0, np.int64)
    gram_matrix = features.T @ features
    regularized_inverse = np.linalg.inv(gram_matrix + np.eye(len(gram_matrix)))
    # Round, so that floating-point differences between machines do not change the selection.
    fitted_values = (features @ (regularized_inverse @ features.sum(axis=0))).round(6)
    excess_over_chance = fitted_values.sum() - np.trace(regularized_inverse @ gram_matrix).round(6)
    # Drop a quarter of the excess per iteration, because that changes other patterns' features.
    return np.argsort(-fitted_values, kind="stable")[: max(ceil(excess_over_chance / 4), 0)]
