"""Validate a reviewer's decisions, check them for concurrent edits, and append them to the log."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.triplets import ROLES
from scenefold.review.error_handlers import StaleViewError
from scenefold.review.history import strip_row_suffix
from scenefold.review.session import ReviewSession
from scenefold.review.vocabulary_conflicts import check_vocabulary_decisions
from scenefold.stages.decisions.decision import (
    Add,
    Confirm,
    Decision,
    Fix,
    KindOf,
    Move,
    Reword,
    RowDecision,
    Same,
    SpanOverride,
    Spell,
    Swap,
    TripletOverride,
    Undo,
    VideoOverride,
    convert_to_fixes,
    round_to_milliseconds,
)
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.decisions.row_validator import VALUE_COLUMNS
from scenefold.stages.resolve import ResolvedRows, ResolvedVideos
from scenefold.stages.validate.validator import Validator
from scenefold.stages.vocabulary.term_validation import find_invalid_terms
from scenefold.workspace import decision_log
from scenefold.workspace.expectations import load_custom_rules

DecisionRequest = Mapping[str, object]
"""The fields of a decision before it is assigned an id and a timestamp."""


def record_decisions(
    session: ReviewSession,
    requests: Sequence[DecisionRequest],
    last_seen_decision_time: datetime | None = None,
) -> list[Decision]:
    """Append `requests` to the decision log as one batch, and return the recorded decisions.

    Nothing is recorded if any request is invalid (DataError), or affects the same rows as a
    decision made after `last_seen_decision_time` (StaleViewError).
    """
    with decision_log.lock_log_with_timeout(session.workspace):
        session.refresh()
        decisions = decision_log.assign_ids_and_timestamps(requests, session.log)
        _check_not_already_undone(session, [d for d in decisions if isinstance(d, Undo)])
        _check_no_concurrent_decision(session, decisions, last_seen_decision_time)
        check_vocabulary_decisions(session, decisions, last_seen_decision_time)
        _check_target_terms(session, decisions)
        _check_no_redacted_text(session, decisions)
        for decision in decisions:
            _check_video_bounds(session, decision)
            if isinstance(decision, Reword) and not decision.effective_at:
                _check_reword_has_effect(session, decision)
        decisions = [
            _drop_invalid_moved_rows(session, d) if isinstance(d, Move) else d for d in decisions
        ]
        if row_decisions := [d for d in decisions if isinstance(d, RowDecision | Add)]:
            video_ids = set().union(*(d.affected_video_ids for d in row_decisions))
            resolved = session.resolve_videos(video_ids, row_decisions)
            _check_decisions_apply(row_decisions, resolved.resolved_rows)
            if len(decisions) == 1:
                _check_has_effect(session, decisions[0], resolved)
        decision_log.append_decisions(session.workspace.decisions, decisions)
    session.refresh()
    return decisions


def _check_not_already_undone(session: ReviewSession, undos: Sequence[Undo]) -> None:
    if undos and not any(session.decisions.find_changes(undos)):
        logged_undos = (d for d in reversed(session.log) if isinstance(d, Undo))
        author = next((f" by {d.by}" for d in logged_undos if d.undoes == undos[0].undoes), "")
        raise StaleViewError(f"That decision has already been undone{author}.")


def _check_no_concurrent_decision(
    session: ReviewSession, decisions: Sequence[Decision], last_seen_decision_time: datetime | None
) -> None:
    """Raise StaleViewError if a decision that the page has not seen affects the same rows."""
    row_keys = set().union(*map(_get_row_keys, decisions))
    for logged_decision in reversed(session.log if row_keys else ()):
        if last_seen_decision_time and logged_decision.at <= last_seen_decision_time:
            break
        targets = session.history.resolve_undos([logged_decision])
        if any(row_keys & _get_row_keys(target) for target in targets):
            description = session.history.get_entry(logged_decision.id).text
            raise StaleViewError(
                f"{logged_decision.by} has just changed these rows ({description}). "
                "Review them again."
            )


def _get_row_keys(decision: Decision) -> set[object]:
    """Return a (video id, row key) pair for each row of `decision`."""
    row_keys = decision.rows if isinstance(decision, RowDecision) else ()
    return {(decision.video_id, row_key) for row_key in row_keys}


def _check_target_terms(session: ReviewSession, decisions: Sequence[Decision]) -> None:
    """Raise DataError if the target term of a vocabulary decision violates a rule.

    A target is published even if no row uses it, so row validation does not cover it.
    """
    targets = {(d.role, d.target) for d in decisions if isinstance(d, Same | KindOf)}
    targets |= {(d.field, d.spelling) for d in decisions if isinstance(d, Spell)}
    usages = session.snapshot.cooccurrences.wordings
    # Skip the terms of valid rows: they have passed the rules, which take seconds to load.
    new_terms = [(role, term) for role, term in targets if pc.index(usages[role], term).as_py() < 0]
    if new_terms and (
        errors := find_invalid_terms(
            new_terms, load_custom_rules(session.workspace.expectations), Validator()
        )
    ):
        raise DataError(" ".join(errors.values()))


def _check_no_redacted_text(session: ReviewSession, decisions: Sequence[Decision]) -> None:
    """Raise DataError if one of `decisions` sets a triplet that contains redacted text."""
    matcher = RedactionMatcher([*session.decisions.list_redactions(), *decisions])
    for triplet in (d.triplet for d in decisions if isinstance(d, TripletOverride | Add)):
        for term in filter(None, dict(triplet).values()):
            if matcher.search(term):
                raise DataError(f"“{term}” contains redacted text, so it would be quarantined.")


def _check_video_bounds(session: ReviewSession, decision: Decision) -> None:
    """Raise DataError if the video of `decision` is not selected, or ends before its spans do."""
    if isinstance(decision, VideoOverride | Add):
        video_id = decision.to_video if isinstance(decision, VideoOverride) else decision.video_id
        if video_id not in session.durations_ms:
            raise DataError(f"No selected video has the id {video_id}.")
    # A fix is validated like a submitted row, so the rules clip its span instead.
    if isinstance(decision, SpanOverride | Add) and not isinstance(decision, Fix):
        duration_ms = session.durations_ms.get(decision.video_id or "")
        if duration_ms and any(
            round_to_milliseconds(end) > duration_ms for _, end in decision.spans
        ):
            raise DataError(f"The video ends at {duration_ms / MS_PER_SECOND:g} s.")


def _check_reword_has_effect(session: ReviewSession, reword: Reword) -> None:
    """Raise DataError if the vocabulary maps the terms of `reword` back to the current ones."""

    def get_label_ids(*unsaved_decisions: Decision) -> list[str]:
        resolved = session.resolve_videos(reword.affected_video_ids, unsaved_decisions)
        return list(resolved.resolved_rows.labels["label_id"].to_pylist())

    for role in ROLES:
        term = getattr(reword.triplet, role)
        canonical_term = term and session.vocabulary.name(role, term)
        if canonical_term != term and get_label_ids(reword) == get_label_ids():
            raise DataError(
                f"The vocabulary maps “{term}” to “{canonical_term}”, so this has no effect. "
                "Change the mapping on the Words screen."
            )


def _check_has_effect(session: ReviewSession, decision: Decision, resolved: ResolvedVideos) -> None:
    """Raise DataError if `decision` edits or confirms rows, but `resolved` is as without it."""
    if not isinstance(decision, Confirm | SpanOverride | TripletOverride | Swap):
        return
    if not isinstance(decision, Swap):
        # The first decision on a row marks it as reviewed, which saves resolving the video.
        earlier_decisions = session.decisions.list_video_decisions([decision.video_id])
        if not _get_row_keys(decision) <= set().union(*map(_get_row_keys, earlier_decisions)):
            return

    if _get_outcome(resolved) == _get_outcome(session.resolve_videos(decision.affected_video_ids)):
        raise DataError("This would change nothing, so it was not recorded.")


def _get_outcome(resolved: ResolvedVideos) -> list[pa.Table]:
    """Return the labels, row values and queue items of `resolved`, without decision ids."""
    rows = resolved.resolved_rows
    events = rows.events.select([*VALUE_COLUMNS, *(f"original_{role}" for role in ROLES)])
    return [rows.labels, events, rows.annotator_triplets, resolved.queue_items]


def _drop_invalid_moved_rows(session: ReviewSession, move: Move) -> Move:
    """Return `move` without the rows that would violate a rule in the destination video.

    Raises DataError if every row would.
    """
    findings = session.resolve_videos(move.affected_video_ids, [move]).resolved_rows.findings
    errors = _filter_decision_errors(findings, [move])
    invalid_ids = set(errors["decision"].to_pylist())
    row_keys = tuple(fix.rows[0] for fix in convert_to_fixes(move) if fix.id not in invalid_ids)
    if not row_keys:
        _raise_if_errors(errors[:1])
    return Move.model_validate(move.model_dump() | {"rows": row_keys})


def _check_decisions_apply(decisions: Sequence[Decision], resolved: ResolvedRows) -> None:
    """Raise if one of `decisions` is stale in `resolved`, or sets values that violate a rule."""
    if not {d.id for d in decisions}.isdisjoint(map(strip_row_suffix, resolved.stale_ids)):
        raise StaleViewError("These rows have changed since they were loaded. Review them again.")
    overrides = [
        d for d in decisions if isinstance(d, SpanOverride | TripletOverride | VideoOverride | Add)
    ]
    _raise_if_errors(_filter_decision_errors(resolved.findings, overrides))


def _filter_decision_errors(findings: pa.Table, decisions: Sequence[Decision]) -> pa.Table:
    """Return the `findings` of severity `error` that are attributed to one of `decisions`."""
    ids = {decision.id for decision in decisions}
    errors = findings.filter((pc.field("severity") == "error") & pc.field("decision").is_valid())
    return errors.filter(
        pa.array([strip_row_suffix(id) in ids for id in errors["decision"].to_pylist()], pa.bool_())
    )


def _raise_if_errors(findings: pa.Table) -> None:
    """Raise DataError with up to three distinct messages of `findings`, unless it is empty."""
    if findings:
        raise DataError(" ".join(findings["message"].unique()[:3].to_pylist()))
