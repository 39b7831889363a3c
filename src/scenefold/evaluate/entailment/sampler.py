"""Sample pairs so that no sentence, video or phenomenon dominates or predicts the label."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import ceil
from random import Random
from typing import NamedTuple, TypeVar

import pyarrow as pa

from scenefold.evaluate.entailment.candidates import Candidate
from scenefold.evaluate.entailment.patterns import Pattern
from scenefold.evaluate.sentences.actions import Action

MAX_PAIRS_PER_SENTENCE = 20
MAX_MEAN_PAIRS_PER_VIDEO = 50
"""The limit on the mean. A single video may have twice the mean."""

MAX_LABEL_IMBALANCE = 3
"""The maximum difference between a video's true and false pair counts within one pattern."""
_VIDEO_SAMPLE_SIZE = 32
_OVERSAMPLING_FACTOR = 1.2

Item = TypeVar("Item")


class ContrastPair(NamedTuple):
    """A sentence with the indices of one video of which it is true and one of which it is false."""

    pattern: Pattern
    action_indices: tuple[int, ...]
    true_video: int
    false_video: int


def sample_contrast_pairs(
    candidates: Mapping[Pattern, pa.Table],
    actions: Sequence[Action],
    video_count: int,
    max_pairs: int,
    rng: Random,
) -> list[ContrastPair]:
    """Sample contrast pairs from `candidates`, round-robin over phenomena and their patterns.

    The result may exceed `max_pairs / 2` by `_OVERSAMPLING_FACTOR`, because the adversarial filter
    later drops some.
    """
    sampler = _Sampler(rng, actions, max_pairs_per_video=2 * ceil(max_pairs / video_count))
    iterators_by_phenomenon = defaultdict(list)
    for pattern, table in candidates.items():
        sampled_indices = rng.sample(range(len(table)), min(len(table), max_pairs))
        rows = table.take(pa.array(sampled_indices, pa.int64())).to_pylist()
        contrast_pairs = sampler.iter_pattern_pairs(pattern, [Candidate(**row) for row in rows])
        iterators_by_phenomenon[pattern.phenomenon].append(contrast_pairs)
    contrast_pairs = _interleave_round_robin(
        map(_interleave_round_robin, iterators_by_phenomenon.values())
    )
    return list(islice(contrast_pairs, ceil(_OVERSAMPLING_FACTOR * max_pairs / 2)))


class _Sampler:
    """A sampler that tracks the usage of each video and sentence to keep the test set balanced."""

    def __init__(self, rng: Random, actions: Sequence[Action], max_pairs_per_video: int) -> None:
        self._actions = actions
        self._videos_by_term: dict[str, set[int]] = defaultdict(set)
        """For each predicate or object name, the videos that have a sentence with it."""
        self._rng, self._max_pairs_per_video = rng, max_pairs_per_video
        self._video_pair_counts: Counter[int] = Counter()
        self._sentence_pair_counts: Counter[tuple[Pattern, tuple[int, ...]]] = Counter()
        self._label_counts: Counter[tuple[Pattern, int, bool]] = Counter()
        self._used_videos_by_question: dict[Hashable, set[int]] = defaultdict(set)

    def iter_pattern_pairs(
        self, pattern: Pattern, candidates: list[Candidate]
    ) -> Iterator[ContrastPair]:
        """Iterate over the contrast pairs of `pattern`, round-robin over `candidates`."""
        return _interleave_round_robin(
            self._iter_candidate_pairs(pattern, candidate) for candidate in candidates
        )

    def _iter_candidate_pairs(
        self, pattern: Pattern, candidate: Candidate
    ) -> Iterator[ContrastPair]:
        """Yield contrast pairs for `candidate` until it reaches its limit or runs out of videos."""
        action_indices = tuple(candidate.actions)
        used_videos = self._used_videos_by_question[_get_question_key(pattern, action_indices)]
        term_video_sets = [
            self._videos_by_term[term]
            for index in action_indices
            for term in self._actions[index]
            if isinstance(term, str)
        ]
        while self._sentence_pair_counts[pattern, action_indices] < MAX_PAIRS_PER_SENTENCE:
            videos_by_label = {
                True: [video for video in candidate.true_videos if video not in used_videos],
                False: [video for video in candidate.false_videos if video not in used_videos],
            }
            selected_videos = self._select_video_pair(videos_by_label, pattern, term_video_sets)
            if selected_videos is None:
                return
            true_video, false_video = selected_videos
            for term_videos in term_video_sets:
                term_videos.update(selected_videos)
            used_videos |= {true_video, false_video}
            self._sentence_pair_counts[pattern, action_indices] += 2
            self._video_pair_counts.update([true_video, false_video])
            self._label_counts.update([(pattern, true_video, True), (pattern, false_video, False)])
            yield ContrastPair(pattern, action_indices, true_video, false_video)

    def _select_video_pair(
        self,
        videos_by_label: dict[bool, list[int]],
        pattern: Pattern,
        term_video_sets: list[set[int]],
    ) -> tuple[int, int] | None:
        """Return a true and a false video from `videos_by_label`, or None if either is lacking.

        `term_video_sets` has, for each term of the sentence, the videos with other sentences that
        use it. If only one of the two videos had such sentences, they would leak the label.
        """
        label = len(videos_by_label[True]) <= len(videos_by_label[False])
        video = self._select_video(videos_by_label[label], pattern, label)
        if video is None:
            return None
        alternatives = videos_by_label[not label]
        if pattern.scope == "any_video":  # In the other scopes, both videos have the same actions.
            for term_videos in term_video_sets:
                has_term = video in term_videos
                similar = [other for other in alternatives if (other in term_videos) == has_term]
                alternatives = similar or alternatives
        other_video = self._select_video(alternatives, pattern, not label)
        if other_video is None:
            return None
        return (video, other_video) if label else (other_video, video)

    def _select_video(self, videos: list[int], pattern: Pattern, label: bool) -> int | None:
        """Return the video with the smallest surplus of `label` in `pattern`, or None.

        Only a random sample of the `videos` that are below their limits is compared.
        """

        def get_usage(video: int) -> tuple[int, int]:
            label_count, opposite_count = (
                self._label_counts[pattern, video, value] for value in (label, not label)
            )
            return label_count - opposite_count, self._video_pair_counts[video]

        available = [
            video for video in videos if self._video_pair_counts[video] < self._max_pairs_per_video
        ]
        sampled = self._rng.sample(available, min(len(available), _VIDEO_SAMPLE_SIZE))
        video = min(sampled, key=get_usage, default=None)
        if video is None or pattern.is_scarce or get_usage(video)[0] < MAX_LABEL_IMBALANCE:
            return video
        return None


def _get_question_key(pattern: Pattern, action_indices: tuple[int, ...]) -> Hashable:
    """Return a key shared by sentences so alike that a video is paired with only one of them.

    These are all the sentences about one action or one attempt, or else a sentence and its
    negation, whose patterns have the same two conditions.
    """
    if len(action_indices) == 1 or pattern.scope == "attempt":
        return action_indices[0]
    return frozenset([pattern.true_condition, pattern.false_condition]), action_indices


def _interleave_round_robin(iterators: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """Yield one item from each of `iterators` per round, until all are exhausted."""
    while iterators:
        active_iterators = []
        for iterator in iterators:
            for item in islice(iterator, 1):
                active_iterators.append(iterator)
                yield item
        iterators = active_iterators
