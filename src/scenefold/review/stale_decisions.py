"""Compare a stale decision with its video's current rows, and reapply it to the selected ones."""

from collections.abc import Sequence
from itertools import cycle

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import is_in, set_columns
from scenefold.core.errors import DataError
from scenefold.core.joins import has_match
from scenefold.core.triplets import TRIPLET
from scenefold.review.build_snapshot import build_isin_filter
from scenefold.review.bulk_decisions import filter_movable_rows
from scenefold.review.decision_recorder import DecisionRequest
from scenefold.review.error_handlers import StaleViewError
from scenefold.review.models import CandidateRow, Replacement, StaleDecision
from scenefold.review.row_locations import LOCATION_COLUMNS
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.decision import (
    Fix,
    Move,
    Reject,
    RowDecision,
    RowKey,
    Shift,
    Span,
    SpanOverride,
    Swap,
    TripletOverride,
    VideoOverride,
    convert_to_fixes,
    get_application_key,
)
from scenefold.stages.decisions.row_keys import build_key_table, get_row_key, match_row_keys
from scenefold.stages.resolve import ResolvedRows

_COMPARED_FIELDS = ("start", "end", *TRIPLET)


def serialize_stale_decision(
    session: ReviewSession, decision_id: str, resolved: ResolvedRows
) -> StaleDecision | None:
    """Compare a decision with its `resolved` video; return None unless it is a stale row decision.

    Only a correction has candidate rows.
    """
    decision = session.decisions.active_by_id.get(decision_id)
    if not isinstance(decision, RowDecision):
        return None
    # Row keys match the rows that a decision rejected, but not those that a rule did.
    rows = resolved.rows.filter(
        (pc.field("status") != "rejected") | pc.field("decision").is_valid()
    )
    is_remaining = _find_remaining_keys(decision, rows, resolved.stale_ids)
    if all(is_remaining) and decision.id not in resolved.stale_ids:
        return None
    missing = [
        pair for pair, flag in zip(_pair_spans(decision), is_remaining, strict=True) if not flag
    ]
    missing_keys = [row_key for row_key, _ in missing]
    candidates = _list_candidates(session, decision, rows) if decision.is_correction else []
    return StaleDecision(
        id=decision.id,
        kind=decision.kind,
        is_correction=decision.is_correction,
        missing_rows=missing_keys,
        remaining_rows=[key for key, flag in zip(decision.rows, is_remaining, strict=True) if flag],
        candidates=_sort_by_similarity(candidates, missing_keys),
        spans=list(dict.fromkeys(span for _, span in missing if span)),
        has_span_per_row=len({span for _, span in _pair_spans(decision)}) > 1,
        triplet=decision.triplet if isinstance(decision, TripletOverride) else None,
        to_video=decision.to_video if isinstance(decision, VideoOverride) else None,
        person_id_mapping=decision.person_id_mapping if isinstance(decision, Swap) else {},
        shift=decision.seconds if isinstance(decision, Shift) else None,
    )


def build_reapply_requests(
    session: ReviewSession, decision_id: str, replacements: Sequence[Replacement], why: str
) -> list[DecisionRequest]:
    """Return the requests that replace a stale correction, followed by the one that undoes it.

    The new correction has the remaining rows and `replacements`; a swap has only `replacements`.
    Raises StaleViewError if the correction is no longer stale, or a replacement is no candidate.
    """
    decision = session.decisions.active_by_id.get(decision_id)
    stale = decision and serialize_stale_decision(
        session, decision_id, session.resolve_videos([decision.video_id]).resolved_rows
    )
    if not (stale and isinstance(decision, RowDecision)):
        raise StaleViewError("That decision has already been applied again or withdrawn.")
    if not stale.is_correction:
        raise DataError("This decision changes no row. Withdraw it, and decide again.")
    candidate_keys = {candidate.row_key for candidate in stale.candidates}
    if any(replacement.row_key not in candidate_keys for replacement in replacements):
        raise StaleViewError("These rows have changed since they were loaded. Review them again.")

    remaining_keys = set() if isinstance(decision, Swap) else set(stale.remaining_rows)
    span_by_key = {key: span for key, span in _pair_spans(decision) if key in remaining_keys}
    for replacement in replacements:
        span = replacement.span or (stale.spans[0] if len(stale.spans) == 1 else None)
        if stale.spans and span not in stale.spans:
            raise DataError("Give each selected row the span of one of the missing rows.")
        span_by_key[replacement.row_key] = span
    if not span_by_key:
        raise DataError("None of the decision’s rows remain. Select a row, or withdraw it.")

    fields = decision.model_dump(exclude={"rows", "spans"}) | {
        "why": why or decision.why,
        "effective_at": decision.effective_at or decision.at,
    }
    groups = [[key] for key in span_by_key] if isinstance(decision, Fix) else [list(span_by_key)]
    requests = [fields | {"rows": row_keys} for row_keys in groups]
    if isinstance(decision, SpanOverride):
        spans = decision.spans if len(decision.spans) == 1 else list(span_by_key.values())
        requests = [request | {"spans": spans} for request in requests]
    return [*requests, {"kind": "undo", "undoes": decision.id}]


def _pair_spans(decision: RowDecision) -> list[tuple[RowKey, Span | None]]:
    """Return each row key of `decision` with the span that the decision sets for it, if any."""
    spans = decision.spans if isinstance(decision, SpanOverride) else [None]
    return list(zip(decision.rows, cycle(spans)))


def _match_rows(rows: pa.Table, decisions: Sequence[RowDecision]) -> pa.Table:
    """Call `match_row_keys` on `rows`, whatever their status."""
    rows = set_columns(rows, status=pa.repeat("published", len(rows)))
    return match_row_keys(rows, build_key_table(decisions))


def _find_remaining_keys(decision: RowDecision, rows: pa.Table, stale_ids: set[str]) -> list[bool]:
    """Return, for each row key of `decision`, whether the decision can still be applied to it."""
    if isinstance(decision, VideoOverride):  # Its rows are matched before fixes, one by one.
        fixes = convert_to_fixes(decision) if isinstance(decision, Move) else [decision]
        return [fix.id not in stale_ids for fix in fixes]
    if not isinstance(decision, Reject | Shift):
        rows = rows.filter(pc.field("is_valid"))
    matched_indices = set(_match_rows(rows, [decision])["key_index"].to_pylist())
    return [index in matched_indices for index in range(len(decision.rows))]


def _list_candidates(
    session: ReviewSession, correction: RowDecision, rows: pa.Table
) -> list[CandidateRow]:
    """Return the `rows` of its video to which `correction` can be applied in addition."""
    # The build also lists the unchanged rows to which a stale correction no longer applies.
    stale_corrections = [
        decision
        for decision in session.decisions.get_video_log(correction.video_id)
        if decision.video_id == correction.video_id
        and isinstance(decision, RowDecision)
        and decision.id in session.snapshot.is_blocking_by_stale_id
    ]
    new_rows = session.snapshot.new_rows.filter(
        build_isin_filter("video_id", [correction.video_id])
    )
    is_new = has_match(rows, new_rows, ["annotator", *LOCATION_COLUMNS])
    is_new |= is_in(rows["status"], pa.array(["quarantined"]))
    is_new &= ~has_match(rows, _match_rows(rows, stale_corrections), ["row_index"])
    later_swaps = [
        decision
        for decision in session.decisions.list_video_decisions([correction.video_id])
        if isinstance(decision, Swap)
        and get_application_key(decision) > get_application_key(correction)
        and decision.id not in session.snapshot.is_blocking_by_stale_id
        and not decision.effective_at
    ]
    is_swapped = has_match(rows, _match_rows(rows, later_swaps), ["row_index"])
    rows = set_columns(rows, is_new=is_new, is_swapped=is_swapped)

    if isinstance(correction, Swap):
        rows = rows.filter(pc.field("is_valid"))
    elif isinstance(correction, Move):
        rows = filter_movable_rows(session, correction.video_id, rows)
    else:
        rows = rows.filter(~has_match(rows, _match_rows(rows, [correction]), ["row_index"]))
        rows = rows.filter(pc.field("status") != "rejected")
        if isinstance(correction, Fix):
            rows = rows.filter(pc.field("fix").is_null())
        elif not isinstance(correction, Reject):
            rows = rows.filter(pc.field("is_valid"))
    if isinstance(correction, Shift):  # New rows may be its annotator's under another name.
        is_own = pc.field("annotator") == correction.annotator
        rows = rows.filter((is_own | pc.field("is_new")) & ~pc.field("added"))
    return [
        CandidateRow(
            location=row,
            row_key=get_row_key(row),
            status=row["status"],
            is_new=row["is_new"],
            is_swapped=row["is_swapped"],
            last_decision=row["decision"] and session.history.get_entry(row["decision"]).text,
        )
        for row in rows.to_pylist()
    ]


def _sort_by_similarity(
    candidates: Sequence[CandidateRow], missing_keys: Sequence[RowKey]
) -> list[CandidateRow]:
    """Sort `candidates`: new rows first, then by the number of cells that no missing row has."""
    cells = {(field, getattr(key, field)) for key in missing_keys for field in _COMPARED_FIELDS}

    def get_sort_key(row: CandidateRow) -> tuple[bool, int]:
        row_cells = {(field, getattr(row.row_key, field)) for field in _COMPARED_FIELDS}
        return not row.is_new, len(row_cells - cells)

    return sorted(candidates, key=get_sort_key)
