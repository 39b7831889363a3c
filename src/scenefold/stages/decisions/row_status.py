"""Determine each row's final status from the decisions and the vocabulary."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, group_rows, set_columns, to_bool_array
from scenefold.core.joins import left_join
from scenefold.core.triplets import ROLES, TRIPLET
from scenefold.stages.decisions.apply import apply_decisions
from scenefold.stages.decisions.decision import Decision
from scenefold.stages.decisions.findings import (
    build_redaction_findings,
    build_reviewer_input_findings,
    create_empty_findings,
)
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.decisions.row_entries import build_entered_rows, filter_row_entries
from scenefold.stages.decisions.row_validator import VALUE_COLUMNS, RowValidator
from scenefold.stages.decisions.shifts import apply_shifts
from scenefold.stages.decisions.updates import update_rows

_PUBLISHED_TEXT_COLUMNS = ["video_id", *TRIPLET, *(f"original_{role}" for role in ROLES)]

TermCanonicalizer = Callable[[pa.Table], pa.Table]
"""Replaces a table's predicates and objects with their canonical terms."""


class ReviewedRows(NamedTuple):
    """The result of `apply_and_validate_decisions`. The first four tables are row-aligned."""

    original_rows: pa.Table
    """The validated rows before decisions, followed by the rows that reviewers added."""
    rows: pa.Table
    """The rows after fixes and shifts, with the final `status`, `added` (by a reviewer),
    `is_redacted` and `is_eligible` (published, or valid but rejected by a decision)."""
    events: pa.Table
    """Each row's current span and triplet. `original_predicate` and `original_object` are the terms
    before canonicalization."""
    swapped_triplets: pa.Table
    """The triplets with only notation corrections applied: fixes and swaps."""
    findings: pa.Table
    """The findings on reviewer input and on redacted rows, each with its `decision` id."""
    stale_ids: set[str]


def apply_and_validate_decisions(
    rows: pa.Table,
    decisions: Sequence[Decision],
    canonicalize: TermCanonicalizer,
    validator: RowValidator,
) -> ReviewedRows:
    """Apply `decisions` and `canonicalize` to validated `rows`, and validate the changed values.

    Rows that fail `validator`, or that contain redacted text, are not published.
    """
    entries = filter_row_entries(decisions)
    entered_rows, entry_findings = build_entered_rows(entries), None
    if entries:
        entered_rows, entry_findings = validator.validate(entered_rows.select(VALUE_COLUMNS))
    applied = apply_decisions(rows, decisions, entered_rows)
    rows, findings = applied.rows, [create_empty_findings()]
    if entry_findings is not None:
        rows_with_entries = _select_entered_rows(rows, entries)
        findings.append(build_reviewer_input_findings(entry_findings, rows_with_entries))

    original_terms = {f"original_{role}": applied.events[role] for role in ROLES}
    events = set_columns(canonicalize(applied.events), **original_terms)
    if (is_changed := _is_published(rows) & _is_changed(events)).any():
        rows, events, errors = _validate_changed_events(
            rows, events, is_changed, decisions, validator
        )
        findings.append(errors)

    # After validation, so that a shift cannot quarantine a row.
    rows, events = apply_shifts(rows, events, validator.videos)

    is_redacted = np.zeros(len(rows), np.bool_)
    if matcher := RedactionMatcher(decisions):
        redaction_ids = matcher.search_columns(events.select(_PUBLISHED_TEXT_COLUMNS).columns)
        is_redacted = _is_published(rows) & to_bool_array(redaction_ids.is_valid())
        rows = set_columns(rows, status=pc.if_else(is_redacted, "quarantined", rows["status"]))
        findings.append(
            build_redaction_findings(set_columns(rows, decision=redaction_ids).filter(is_redacted))
        )

    rows = set_columns(
        rows,
        is_redacted=is_redacted,
        added=rows["added_by"].is_valid(),
        is_eligible=pc.and_(rows["is_valid"], pc.not_equal(rows["status"], "quarantined")),
    )
    return ReviewedRows(
        applied.original_rows,
        rows,
        events,
        applied.swapped_triplets,
        pa.concat_tables(findings),
        applied.stale_ids,
    )


def _is_published(rows: pa.Table) -> BoolArray:
    return to_bool_array(pc.equal(rows["status"], "published"))


def _is_changed(events: pa.Table) -> BoolArray:
    """Return a mask of the `events` that a decision overrode or the vocabulary renamed."""
    is_changed = events["override_decision_index"].is_valid()
    for role in ROLES:
        is_renamed = pc.not_equal(events[role], events[f"original_{role}"])
        is_changed = pc.or_kleene(is_changed, is_renamed)
    return to_bool_array(is_changed)


def _select_entered_rows(rows: pa.Table, entries: Sequence[Decision]) -> pa.Table:
    """Return the added or fixed `rows` that are not rejected.

    Each has the id of its last entry as `decision`, and its index in `entries` as
    `value_index`.
    """
    rows = set_columns(rows, decision=pc.coalesce(rows["fix"], rows["added_by"]))
    rows = rows.filter(pc.field("decision").is_valid() & (pc.field("status") != "rejected"))
    value_indices = pa.table(
        {
            "decision": [decision.id for decision in entries],
            "value_index": np.arange(len(entries)),
        }
    )
    return left_join(rows, value_indices, ["decision"])


def _validate_changed_events(
    rows: pa.Table,
    events: pa.Table,
    is_changed: BoolArray,
    decisions: Sequence[Decision],
    validator: RowValidator,
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Validate the `events` for which `is_changed` is true.

    Returns `rows` with the resulting status, `events` with clipped spans, and the error findings.
    """
    changes = events.select(["row_index", "override_decision_index", *VALUE_COLUMNS])
    changes = changes.filter(is_changed)
    is_overridden = changes["override_decision_index"].is_valid()
    values = keys = changes.select(VALUE_COLUMNS)
    if not validator.has_location_rule:
        # The vocabulary changes only terms, so its rows are validated once per distinct triplet.
        location_keys = {
            column: pc.if_else(is_overridden, values[column], None)
            for column in ("video_id", "start_ms", "end_ms")
        }
        keys = set_columns(values, **location_keys)
    first_indices, value_index = group_rows(keys, VALUE_COLUMNS)
    values, findings = validator.validate(values.take(first_indices), keys.take(first_indices))
    results = set_columns(
        values.select(["status", "start_ms", "end_ms"]).take(value_index),
        row_index=changes["row_index"],
        value_index=value_index,
        decision_index=changes["override_decision_index"],
    )

    excluded = results.select(["row_index", "status"]).filter(~_is_published(results))
    # Use the clipped span: the video's duration may have decreased since the decision.
    clipped_spans = results.select(["row_index", "start_ms", "end_ms"]).filter(is_overridden)
    errors = findings.filter(pc.field("severity") == "error")
    invalid = results.filter(pc.is_in(results["value_index"], errors["row"].cast(pa.int64())))
    decision_ids = pa.array([decision.id for decision in decisions], pa.string())
    invalid_rows = set_columns(
        rows.take(invalid["row_index"]),
        value_index=invalid["value_index"],
        decision=decision_ids.take(invalid["decision_index"]),
    )
    return (
        update_rows(rows, excluded),
        update_rows(events, clipped_spans),
        build_reviewer_input_findings(errors, invalid_rows),
    )
