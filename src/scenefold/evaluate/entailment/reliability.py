"""Decide where a missing label shows that an action does not occur.

Every sentence has a true and a false video, and one of the two answers rests on the absence of each
of its actions: at some time, for some person, or in the whole video. So a sentence is paired with a
video only if all of its actions are reliably labelled there.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, to_bool_array, to_int_array
from scenefold.core.joins import aggregate_groups, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.evaluate.entailment.semantics import is_implicit_action
from scenefold.evaluate.sentences.actions import Action
from scenefold.logic.lexicon import Lexicon
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.quality.comparison import Comparison, summarize_trials
from scenefold.stages.quality.completeness import MIN_TRIAL_COUNT, extrapolate_completeness
from scenefold.stages.quality.trials import run_trials

MIN_COMPLETENESS = 2 / 3
"""An action with a lower completeness in a video is not claimed to be absent from it."""
_INCOMPLETE_PAIR_ERROR_RATE = 0.3
"""The chance that a pair is wrong if its labels are incomplete. The benchmark `entailment-validity`
compares the resulting estimate with held-out annotators, and this value was fitted to it."""

_REVIEWER_PSEUDONYM_PATTERN = r"^r\d+$"


def compare_annotators(videos: pa.Table, labels: pa.Table, provenance: pa.Table) -> Comparison:
    """Repeat the build's comparison of annotators, on the tables of a release of any format.

    `videos` and `provenance` must have their times in milliseconds.
    """
    rows = left_join(
        provenance.select(["label_id", "annotator", "start_ms", "end_ms"]),
        labels.select(["label_id", "video_id", "consensus", *TRIPLET]),
        ["label_id"],
    ).filter(~pc.match_substring_regex(pc.field("annotator"), _REVIEWER_PSEUDONYM_PATTERN))
    # Provenance omits an annotator who reported that nothing happens. If it has one annotator of a
    # video, a label without consensus shows that there was another.
    videos_with_omitted_annotator = aggregate_groups(
        rows,
        ["video_id"],
        annotator_count=("annotator", "count_distinct"),
        has_consensus=("consensus", "all"),
    ).filter((pc.field("annotator_count") == 1) & ~pc.field("has_consensus"))
    empty_annotations = set_columns(
        videos_with_omitted_annotator.select(["video_id"]),
        annotator=pa.repeat("omitted", len(videos_with_omitted_annotator)),
    )
    return summarize_trials(run_trials(index_annotations(rows, videos, empty_annotations)))


def add_annotator_counts(
    videos: pa.Table, comparison: Comparison, provenance: pa.Table
) -> pa.Table:
    """Return `videos` with two more columns, each of which is 1 for a video without rows.

    `annotators` counts the annotators in `comparison`, including one who reported no action.
    `contributor_count` counts the annotators and reviewers who have a row in `provenance`.
    """
    rows_by_column = {"annotators": comparison.annotations, "contributor_count": provenance}
    columns = {}
    for name, rows in rows_by_column.items():
        counts = aggregate_groups(rows, ["video_id"], count=("annotator", "count_distinct"))
        columns[name] = left_join(videos, counts, ["video_id"])["count"].fill_null(1)
    return set_columns(videos, **columns)


def find_reliable_actions(
    actions: Sequence[Action], videos: pa.Table, comparison: Comparison, lexicon: Lexicon
) -> pa.Table:
    """Return the `actions` that are reliably labelled, for each number of annotators in `videos`.

    The columns are `action` (an index), `annotators` and `completeness`, which is that of the
    action's predicate and its narrower terms, or null if `comparison` cannot measure it.
    """
    subsumed_terms = pa.Table.from_pylist(
        [
            {"action": index, "predicate": term}
            for index, action in enumerate(actions)
            for term in lexicon.get_subsumed_terms("predicate", action.predicate)
        ],
        pa.schema({"action": pa.int64(), "predicate": pa.string()}),
    )
    sums = {name: (name, "sum") for name in ("trials", "overlapped")}
    predicate_sums = aggregate_groups(comparison.predicates, ["predicate"], **sums)
    action_sums = aggregate_groups(
        left_join(subsumed_terms, predicate_sums, ["predicate"]), ["action"], **sums
    )
    annotator_counts = videos["annotators"].unique()
    action_indices = np.repeat(np.arange(len(actions)), len(annotator_counts))
    keys = pa.table(
        {"action": action_indices, "annotators": np.tile(annotator_counts, len(actions))}
    )
    groups = left_join(keys, action_sums, ["action"])
    completeness = extrapolate_completeness(groups, comparison)
    is_incomplete = to_bool_array(pc.less(completeness, MIN_COMPLETENESS).fill_null(False))
    is_unmeasured = to_int_array(groups["trials"], null_value=0) < MIN_TRIAL_COUNT
    is_implicit = np.array(list(map(is_implicit_action, actions)), np.bool_)[action_indices]
    is_unreliable = is_incomplete | (is_unmeasured & is_implicit)
    return set_columns(keys, completeness=completeness).filter(~is_unreliable)


def list_unreliable_predicates(actions: Sequence[Action], reliable_actions: pa.Table) -> list[str]:
    """Return the predicates of `actions`, in order, that have none of `reliable_actions`."""
    reliable = {actions[index].predicate for index in reliable_actions["action"].to_pylist()}
    predicates = dict.fromkeys(action.predicate for action in actions)
    return [predicate for predicate in predicates if predicate not in reliable]


def estimate_accuracy(
    reliable_actions: pa.Table, pairs: Sequence[tuple[Sequence[int], int]]
) -> float | None:
    """Return the share of `pairs` that other annotators would confirm, or None if unmeasured.

    Each pair is given by its action indices and its video's number of annotators.
    """
    if not pairs or reliable_actions["completeness"].null_count:
        return None
    completeness = {
        (row["action"], row["annotators"]): row["completeness"]
        for row in reliable_actions.to_pylist()
    }
    joint_completeness = [
        np.prod([completeness[action, annotator_count] for action in action_indices])
        for action_indices, annotator_count in pairs
    ]
    return round(1 - _INCOMPLETE_PAIR_ERROR_RATE * (1 - float(np.mean(joint_completeness))), 4)
