"""Find, for each sentence, the videos of which it is certainly true or certainly false.

A mention is a label that may match an action. It is certain if it is a consensus label that
matches without any pending proposal. Each condition is tested on the certain mentions or on all
mentions, whichever is less favourable to it. An action has rows only for the videos in which it is
reliably labelled.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

import pyarrow as pa

from scenefold.core.arrays import IntArray
from scenefold.core.database import Database, open_database
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.triplets import PERSON_ID_PATTERN
from scenefold.evaluate.entailment.action_matcher import ActionMatcher
from scenefold.evaluate.entailment.patterns import Pattern, Scope
from scenefold.evaluate.entailment.phrases import ActionPhrase
from scenefold.logic.lexicon import PERSON
from scenefold.stages.merge import MIN_ANNOTATORS_TO_VOTE

MARGIN_MS = 2 * MS_PER_SECOND
"""Two boundaries further apart than this keep their order if each moves by one second."""
MAX_TIMED_ACTIONS = 100
"""The number of a video's actions that sentences about repetition or about two actions use.

It bounds the pairs of actions and the mentions: an objectless label may match hundreds of actions.
"""

_BUCKET_MS = 10 * MS_PER_SECOND
"""Mentions are joined on time buckets of this length. It affects only the speed."""
_CHRONOLOGICAL_WINDOW = "PARTITION BY action, video_index, person ORDER BY start_ms, label_index"
_PRECEDING_ROWS_WINDOW = f"{_CHRONOLOGICAL_WINDOW} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"

_MATCH_CONDITION = "l.predicate = m.predicate AND l.object IS NOT DISTINCT FROM m.object"
_IS_CERTAIN = "is_exact AND consensus AND subject IS DISTINCT FROM l.object"

_TABLE_QUERIES = {
    "matches": "FROM action_matches SEMI JOIN reliable_actions USING (action)",
    "exact_mentions": f"""
        SELECT action, video_index, label_index, end_ms - start_ms AS duration_ms,
            {_IS_CERTAIN} AS is_certain
        FROM labels l JOIN matches m ON {_MATCH_CONDITION} WHERE is_exact""",
    "video_people": f"""
        WITH participants AS (
            SELECT video_index, unnest([subject, object]) AS person, consensus FROM labels)
        SELECT video_index, list(DISTINCT person) AS possible_people,
            list(DISTINCT person) FILTER (consensus AND person NOT IN (FROM person_names))
                AS certain_people
        FROM participants
        WHERE regexp_full_match(person, '{PERSON_ID_PATTERN}') OR person IN (FROM person_names)
        GROUP BY video_index""",
    "occurrences": f"""
        WITH label_counts AS (
            SELECT video_index, subject, predicate, object, bool_or(consensus) AS consensus,
                count(*) AS label_count
            FROM labels GROUP BY ALL),
        mention_counts AS (
            SELECT action, video_index, subject, bool_or({_IS_CERTAIN}) AS is_certain,
                sum(label_count) AS mention_count
            FROM label_counts l JOIN matches m ON {_MATCH_CONDITION} GROUP BY ALL),
        summaries AS (
            SELECT action, video_index, list(subject) FILTER (is_certain) AS certain_subjects,
                list(subject) AS possible_subjects, max(mention_count) = 1 AS is_single
            FROM mention_counts GROUP BY action, video_index)
        SELECT actions.*, video_index, coalesce(certain_subjects, []) AS certain_subjects,
            coalesce(possible_subjects, []) AS possible_subjects, is_single
        FROM actions JOIN reliable_actions USING (action) JOIN videos USING (annotators)
        LEFT JOIN summaries USING (action, video_index)""",
    # The scopes that use this table need each action in a true and in a false video.
    "certain_occurrences": """
        FROM occurrences WHERE kind = 'simple' AND len(certain_subjects) > 0
        QUALIFY count(*) OVER (PARTITION BY action) > 1""",
    # All videos prefer the same actions, so that a pair of actions recurs in several videos.
    "timed_occurrences": f"""
        FROM certain_occurrences QUALIFY
        row_number() OVER (PARTITION BY video_index ORDER BY priority) <= {MAX_TIMED_ACTIONS}""",
    # If a proposal merged two overlapping mentions, the annotators' median could narrow them.
    "mentions": f"""
        WITH timed_matches AS (
            SELECT video_index, contributor_count, matches.*
            FROM timed_occurrences JOIN matches USING (action) JOIN videos USING (video_index)),
        matched_labels AS (
            SELECT action, label_index, l.video_index, subject AS person, start_ms, end_ms,
                contributor_count, {_IS_CERTAIN} AS is_certain
            FROM labels l JOIN timed_matches m
            ON l.video_index = m.video_index AND {_MATCH_CONDITION})
        SELECT *, contributor_count >= {MIN_ANNOTATORS_TO_VOTE} AND (
            start_ms <= max(end_ms) OVER ({_PRECEDING_ROWS_WINDOW})
            OR lead(start_ms) OVER ({_CHRONOLOGICAL_WINDOW}) <= end_ms
        ) IS TRUE AS may_narrow
        FROM matched_labels""",
    # An episode is a run of mentions that are close enough to be one event.
    "episodes": f"""
        WITH gaps AS (
            SELECT *, start_ms - max(end_ms) OVER ({_PRECEDING_ROWS_WINDOW}) AS gap FROM mentions),
        numbered AS (
            SELECT *, count(*) FILTER (gap > {MARGIN_MS}) OVER ({_CHRONOLOGICAL_WINDOW})
                AS episode
            FROM gaps)
        SELECT action, video_index, person, bool_or(is_certain) AS is_certain,
            min(start_ms) AS start_ms, max(end_ms) AS end_ms,
            max(if(may_narrow, end_ms, start_ms)) AS last_start
        FROM numbered GROUP BY action, video_index, person, episode""",
    "person_actions": """
        SELECT action, video_index, person, bool_or(is_certain) AS is_certain,
            count(*) FILTER (episodes.is_certain) AS certain_episode_count,
            min(start_ms) AS first_start, max(last_start) AS last_start,
            min(end_ms) AS first_end, max(end_ms) AS last_end,
            min(end_ms) FILTER (episodes.is_certain) AS first_certain_end,
            max(start_ms) FILTER (episodes.is_certain) AS last_certain_start
        FROM episodes GROUP BY action, video_index, person""",
    "repetitions": """
        SELECT action, video_index, max(certain_episode_count) > 1 AS is_repeated
        FROM person_actions GROUP BY action, video_index""",
    # Two actions that one label may both match, such as "holds a cup" and "holds something".
    "related_actions": """
        WITH timed_matches AS (FROM matches SEMI JOIN timed_occurrences USING (action))
        SELECT DISTINCT a.action AS a, b.action AS b FROM timed_matches a JOIN timed_matches b
        ON a.predicate = b.predicate AND a.object IS NOT DISTINCT FROM b.object
        WHERE a.is_exact OR b.is_exact""",
    "orderings": f"""
        SELECT a.action AS a, b.action AS b, video_index,
            bool_or(a.first_certain_end + {MARGIN_MS} < b.last_certain_start) AS is_a_before_b,
            bool_or(a.is_certain AND b.is_certain) AS has_common_subject,
            bool_and(b.last_start + {MARGIN_MS} < a.first_start AND b.last_end <= a.first_end)
                AND has_common_subject AS is_b_first
        FROM person_actions a JOIN person_actions b USING (video_index, person)
        GROUP BY a.action, b.action, video_index""",
    # Each mention `a` is joined to the mentions `b` that start during it or within the margin.
    "action_overlaps": f"""
        WITH covered_buckets AS (
            SELECT *, unnest(generate_series(
                start_ms // {_BUCKET_MS}, (end_ms + {MARGIN_MS}) // {_BUCKET_MS})) AS bucket
            FROM mentions)
        SELECT least(a.action, b.action) AS low, greatest(a.action, b.action) AS high, video_index,
            bool_or(
                a.is_certain AND b.is_certain AND NOT (a.may_narrow OR b.may_narrow)
                AND a.start_ms + {MARGIN_MS} < b.end_ms AND b.start_ms + {MARGIN_MS} < a.end_ms
            ) AS is_simultaneous
        FROM covered_buckets a
        JOIN (SELECT *, start_ms // {_BUCKET_MS} AS bucket FROM mentions) b
        USING (video_index, person, bucket)
        WHERE b.start_ms BETWEEN a.start_ms AND a.end_ms + {MARGIN_MS}
        GROUP BY ALL""",
    "action_pairs": """
        SELECT a AS action_a, b AS action_b, video_index, is_a_before_b, is_b_first,
            is_simultaneous, is_simultaneous IS NULL AS is_disjoint
        FROM (
            SELECT a.action AS a, b.action AS b, video_index,
                least(a.action, b.action) AS low, greatest(a.action, b.action) AS high
            FROM timed_occurrences a JOIN timed_occurrences b USING (video_index, language)
        ) ANTI JOIN related_actions USING (a, b)
        LEFT JOIN orderings USING (a, b, video_index)
        LEFT JOIN action_overlaps USING (low, high, video_index)""",
    "durations": """
        SELECT action, median(duration_ms) AS median_ms
        FROM exact_mentions WHERE is_certain GROUP BY action""",
}

_TWO_ACTIONS_JOIN = """
    action_pairs JOIN timed_occurrences a
    ON (a.action, a.video_index) = (action_a, action_pairs.video_index)
    JOIN timed_occurrences b
    ON (b.action, b.video_index) = (action_b, action_pairs.video_index)"""

SCOPES: dict[Scope, str] = {
    "any_video": "(FROM occurrences WHERE kind = 'simple') a",
    "one_action": """certain_occurrences a JOIN video_people USING (video_index)
        LEFT JOIN repetitions USING (action, video_index)""",
    "two_actions": _TWO_ACTIONS_JOIN,
    # The longer action comes second, as the background: drinks while sitting.
    "two_in_any_order": f"""{_TWO_ACTIONS_JOIN}
        JOIN durations duration_a ON duration_a.action = action_a
        JOIN durations duration_b ON duration_b.action = action_b
        AND (duration_a.median_ms, action_a) < (duration_b.median_ms, action_b)""",
    "attempt": """
        occurrences a JOIN occurrences b
        ON (b.action, b.video_index) = (a.base_action, a.video_index) AND a.kind = 'attempt'""",
    "attempt_or_aspect": "(FROM occurrences WHERE kind != 'simple') a",
}
"""For each scope, a SQL FROM clause with a row per video and action `a`, or actions `a` and `b`."""


class Candidate(NamedTuple):
    """A sentence's action indices, and the videos of one split of which it is true or false."""

    actions: list[int]
    true_videos: list[int]
    false_videos: list[int]


class CandidateIndex:
    """Queries on the tables of `open_candidate_index`.

    Videos, labels and actions are identified by their row indices in that function's arguments.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def find_candidates(self, pattern: Pattern) -> pa.Table:
        """Return the candidates of `pattern` with the columns of `Candidate`, in a stable order."""
        actions_sql = "[a.action, b.action]" if "{b" in pattern.english else "[a.action]"
        return self._database.fetch_table(f"""
            SELECT actions,
                list(video_index ORDER BY video_index) FILTER (is_true) AS true_videos,
                list(video_index ORDER BY video_index) FILTER (is_false) AS false_videos
            FROM (
                SELECT {actions_sql} AS actions, a.video_index,
                    {pattern.true_condition} AS is_true, {pattern.false_condition} AS is_false
                FROM {SCOPES[pattern.scope]}
            ) JOIN videos USING (video_index)
            GROUP BY actions, split HAVING bool_or(is_true) AND bool_or(is_false)
            ORDER BY actions, split""")

    def get_evidence_labels(self) -> dict[tuple[int, int], IntArray]:
        """Map (action index, video index) to the indices of the labels that match exactly."""
        groups = self._database.fetch_table("""
            SELECT action, video_index, list(label_index) AS label_indices
            FROM exact_mentions GROUP BY ALL""")
        keys = zip(groups["action"].to_pylist(), groups["video_index"].to_pylist(), strict=True)
        return dict(zip(keys, groups["label_indices"].to_numpy(), strict=True))


@contextmanager
def open_candidate_index(
    videos: pa.Table,
    labels: pa.Table,
    phrases: Sequence[ActionPhrase],
    matcher: ActionMatcher,
    reliable_actions: pa.Table,
    seed: int,
) -> Iterator[CandidateIndex]:
    """Yield a `CandidateIndex` of the mentions of `phrases` in `labels`.

    `videos` must have the columns `video_index`, `split` and those of `add_annotator_counts`.
    `labels` must have `label_index`, `video_index` and `consensus`. `reliable_actions` is the
    result of `find_reliable_actions`. `seed` selects the `MAX_TIMED_ACTIONS` of a video.
    """
    action_indices = {phrase.action: index for index, phrase in enumerate(phrases)}
    action_columns = {
        "action": pa.array(range(len(phrases)), pa.int32()),
        "priority": pa.array(Random(seed).sample(range(len(phrases)), len(phrases)), pa.int32()),
        "language": pa.array([phrase.language for phrase in phrases], pa.string()),
        "kind": pa.array([phrase.kind for phrase in phrases], pa.string()),
        "base_action": pa.array(
            [phrase.base_action and action_indices.get(phrase.base_action) for phrase in phrases],
            pa.int32(),
        ),
    }
    person_names = pa.array(matcher.get_possible_terms("object", PERSON), pa.string())
    with open_database() as database:
        database.register_table("videos", videos)
        database.register_table("labels", labels)
        database.register_table("reliable_actions", reliable_actions)
        database.register_table("actions", pa.table(action_columns))
        database.register_table("action_matches", matcher.match_actions(phrases, labels))
        database.register_table("person_names", pa.table({"name": person_names}))
        for table_name, query in _TABLE_QUERIES.items():
            database.fetch_values(f"CREATE TABLE {table_name} AS {query}")
        yield CandidateIndex(database)
