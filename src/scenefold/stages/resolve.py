"""Compute labels and queue items from validated rows and decisions.

Builds and the review server both use this module, so their results are identical.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, set_columns, to_bool_array
from scenefold.core.settings.quality import ReviewSettings
from scenefold.core.triplets import TRIPLET
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.agreement.match_counts import (
    MatchCounts,
    count_matches,
    find_empty_annotations,
)
from scenefold.stages.decisions.decision import Decision
from scenefold.stages.decisions.row_keys import number_duplicate_rows
from scenefold.stages.decisions.row_status import apply_and_validate_decisions
from scenefold.stages.decisions.row_validator import RowValidator
from scenefold.stages.merge import merge_reviewed_rows
from scenefold.stages.merge.consensus import add_consensus
from scenefold.stages.quality.partial_work import find_partial_annotations
from scenefold.stages.quality.trials import Trials, run_trials
from scenefold.stages.queue.items import build_video_items
from scenefold.stages.vocabulary.vocabulary import Vocabulary


class ResolvedRows(NamedTuple):
    """The rows and labels of a set of videos, after decisions and the vocabulary."""

    original_rows: pa.Table
    """The validated rows before decisions, followed by the rows that reviewers added."""
    rows: pa.Table
    """The rows after fixes and shifts, with `status`, `label_id`, `fix`, `decision`, `shift_ms`,
    the span before the shift (`unshifted_*_ms`), and `row_index` (into `original_rows`)."""
    annotator_triplets: pa.Table
    """The triplets of `rows` after fixes, swaps and the vocabulary, but no other decision."""
    events: pa.Table
    """Each published row's current span and triplet, its `label` (an index into `labels`), and its
    terms before canonicalization (`original_predicate`, `original_object`)."""
    labels: pa.Table
    agreement_rows: pa.Table
    """The eligible submitted rows, shifted and with their `annotator_triplets`, for agreement."""
    raw_agreement_rows: pa.Table
    """`agreement_rows` before canonicalization."""
    empty_annotations: pa.Table
    """The `video_id` and `annotator` of each "nothing happens" statement."""
    trials: Trials
    """The comparison of each annotator's `agreement_rows` with their partners'."""
    partial_annotations: pa.Table
    overridden_rows: pa.Table
    """The fixed or rejected rows, including those moved out of the videos being resolved."""
    findings: pa.Table
    """The findings on reviewer input and on redacted rows, each with its `decision` id."""
    stale_ids: set[str]

    def get_unshifted_agreement_rows(self) -> pa.Table:
        """Return `agreement_rows` with the spans that they have without `shift` decisions."""
        spans = self.rows.select(["unshifted_start_ms", "unshifted_end_ms"])
        start_ms, end_ms = spans.filter(_mark_agreement_rows(self.rows)).columns
        return set_columns(self.agreement_rows, start_ms=start_ms, end_ms=end_ms)


class ResolvedVideos(NamedTuple):
    """The result of `resolve_videos`."""

    resolved_rows: ResolvedRows
    match_counts: MatchCounts
    queue_items: pa.Table
    """The review queue items of these videos."""


VideoFilter = Callable[[pa.ChunkedArray], pa.ChunkedArray]
"""Maps video ids to a mask of those being resolved. A fix can move a row into or out of them."""


def resolve_videos(
    rows: pa.Table,
    decisions: Sequence[Decision],
    vocabulary: Vocabulary,
    validator: RowValidator,
    video_filter: VideoFilter | None,
    settings: ReviewSettings,
) -> ResolvedVideos:
    """Call `resolve_rows`, then compute the videos' agreement counts and review queue items."""
    resolved_rows = resolve_rows(rows, decisions, vocabulary, validator, video_filter)
    match_counts = count_matches(resolved_rows.trials.annotations, settings.swap_margin)
    quarantined_rows = resolved_rows.rows.filter(pc.field("status") == "quarantined")
    queue_items = build_video_items(
        resolved_rows.labels,
        resolved_rows.events,
        quarantined_rows,
        match_counts.videos,
        decisions,
        resolved_rows.stale_ids,
        settings,
    )
    return ResolvedVideos(
        resolved_rows,
        match_counts,
        queue_items.filter(video_filter(queue_items["video_id"])) if video_filter else queue_items,
    )


def resolve_rows(
    rows: pa.Table,
    decisions: Sequence[Decision],
    vocabulary: Vocabulary,
    validator: RowValidator,
    video_filter: VideoFilter | None,
) -> ResolvedRows:
    """Apply `decisions` and `vocabulary` to validated `rows`, and merge the result into labels.

    If `video_filter` is given, only the rows that end up in its videos are kept.
    """
    original_rows, rows, events, swapped_triplets, findings, stale_ids = (
        apply_and_validate_decisions(rows, decisions, vocabulary.canonicalize_rows, validator)
    )
    is_rejected = pc.field("decision").is_valid() & (pc.field("status") == "rejected")
    overridden_rows = (
        rows.filter(pc.field("fix").is_valid() | is_rejected) if decisions else rows[:0]
    )
    if video_filter:
        is_selected = video_filter(rows["video_id"])
        rows, events, swapped_triplets = (
            table.filter(is_selected) for table in (rows, events, swapped_triplets)
        )
        # The next decision may reference any row, so also number videos without decisions.
        rows = number_duplicate_rows(rows, np.ones(len(rows), np.bool_))
        findings = findings.filter(video_filter(findings["video_id"]))

    annotator_triplets = vocabulary.canonicalize_rows(swapped_triplets)
    is_submitted = _mark_agreement_rows(rows)
    spans = rows.select(["annotator", "video_id", "start_ms", "end_ms"])
    agreement_rows, raw_agreement_rows = (
        set_columns(spans, **{column: triplets[column] for column in TRIPLET}).filter(is_submitted)
        for triplets in (annotator_triplets, swapped_triplets)
    )
    is_published = to_bool_array(pc.equal(rows["status"], "published"))
    events = events.filter(is_published)
    labels, event_label_index = merge_reviewed_rows(events)
    # `events` has the published rows in order, so a mask joins them to `rows` without hashing.
    row_label_index = pc.replace_with_mask(
        pa.nulls(len(rows), pa.int64()), is_published, event_label_index
    )
    rows = set_columns(rows, label_id=labels["label_id"].take(row_label_index))
    events = set_columns(events, label=event_label_index)
    empty_annotations = find_empty_annotations(
        rows.filter(~pc.field("added")) if decisions else rows, validator.videos
    )
    annotator_video_pairs = pa.concat_tables(
        [raw_agreement_rows.select(empty_annotations.column_names), empty_annotations]
    )
    trials = run_trials(index_annotations(agreement_rows, validator.videos, empty_annotations))
    partial_annotations = find_partial_annotations(trials)
    labels = add_consensus(labels, events, annotator_video_pairs, partial_annotations)
    return ResolvedRows(
        original_rows,
        rows,
        annotator_triplets,
        events,
        labels,
        agreement_rows,
        raw_agreement_rows,
        empty_annotations,
        trials,
        partial_annotations,
        overridden_rows,
        findings,
        stale_ids,
    )


def _mark_agreement_rows(rows: pa.Table) -> BoolArray:
    return to_bool_array(rows["is_eligible"]) & ~to_bool_array(rows["added"])
