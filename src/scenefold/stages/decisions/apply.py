"""Apply decisions to validated rows: `add` and `fix` first, then the others chronologically.

A decision is atomic: it applies to all of its rows or, if stale, to none. If several decisions set
the same value, the last one wins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.joins import has_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import Decision, Swap
from scenefold.stages.decisions.references import build_references
from scenefold.stages.decisions.row_entries import apply_row_entries
from scenefold.stages.decisions.updates import update_rows

_EVENT_COLUMNS = ["row_index", "annotator", "video_id", "start_ms", "end_ms", *TRIPLET]


class AppliedDecisions(NamedTuple):
    """The result of `apply_decisions`. The four tables are aligned row by row.

    `row_index` is a position in `original_rows`, and a decision index is one in `decisions`.
    """

    original_rows: pa.Table
    """The validated rows before decisions, followed by the rows that reviewers added."""
    rows: pa.Table
    """The rows after fixes, with `is_valid` (passes the rules), `status`, the ids of the last
    `fix` and the last `decision`, and the `shift_ms` of the last shift, which is not yet added."""
    events: pa.Table
    """Each row's current span and triplet, `pinned` (a decision set the span), and the last
    decisions that resolved the row (`resolving_decision_index`, nullable) and overrode its span
    or triplet (`override_decision_index`, nullable)."""
    swapped_triplets: pa.Table
    """The triplets with only notation corrections applied: fixes and swaps."""
    stale_ids: set[str]


def apply_decisions(
    rows: pa.Table, decisions: Sequence[Decision], entered_rows: pa.Table
) -> AppliedDecisions:
    """Apply chronologically sorted `decisions` to validated `rows`, skipping the stale ones.

    `entered_rows` has one row for each element of `filter_row_entries(decisions)`.
    """
    original_rows, rows, stale_fix_ids = apply_row_entries(rows, decisions, entered_rows)
    rows = set_columns(rows, is_valid=pc.equal(rows["status"], "published"))
    references, stale_ids = build_references(rows, decisions)
    last_decisions = _find_last_decisions(rows, references, decisions)

    decision_ids = pa.array([decision.id for decision in decisions], pa.string())
    decided_rows = set_columns(
        rows,
        status=pc.if_else(last_decisions["is_rejected"], "rejected", rows["status"]),
        decision=decision_ids.take(last_decisions["decision_index"]),
        shift_ms=pa.nulls(len(rows), pa.int64()),
    )
    shifts = references.select(["row_index", "shift_ms"]).drop_null()
    shifts = shifts.filter(rows["is_valid"].take(shifts["row_index"]))
    events = set_columns(
        _apply_overrides(rows.select(_EVENT_COLUMNS), references),
        pinned=last_decisions["pinned"],
        resolving_decision_index=last_decisions["resolving_decision_index"],
        override_decision_index=last_decisions["override_decision_index"],
    )

    # A triplet override replaces the result of earlier swaps, so only later ones apply to events.
    swaps = references.filter(pc.equal(references["kind"], "swap"))
    triplet_decision_index = last_decisions["triplet_decision_index"].take(swaps["row_index"])
    is_effective = pc.greater(swaps["decision_index"], triplet_decision_index).fill_null(True)
    return AppliedDecisions(
        original_rows,
        update_rows(decided_rows, shifts),
        _apply_swaps(events, swaps.filter(is_effective), decisions),
        _apply_swaps(rows, swaps, decisions).select(TRIPLET),
        stale_fix_ids | stale_ids,
    )


def _find_last_decisions(
    rows: pa.Table, references: pa.Table, decisions: Sequence[Decision]
) -> pa.Table:
    """Return, for each of `rows`, the index of its last decision of each category, or null.

    The flags `is_rejected` and `pinned` say whether a decision rejected the row or set its span.
    """
    is_shift = pc.equal(references["kind"], "shift")
    is_bulk = pc.or_(is_shift, pc.equal(references["kind"], "watched"))
    conditions = {
        "reject": pc.equal(references["kind"], "reject"),
        "bulk": is_bulk,
        "specific": pc.invert(is_bulk),
        "resolving": pc.invert(pc.or_(is_shift, references["is_person_decision"])),
        "span": references["start_ms"].is_valid(),
        "triplet": references["subject"].is_valid(),
    }
    decision_indices = {
        category: pc.if_else(condition, references["decision_index"], None)
        for category, condition in conditions.items()
    }
    maxima = (
        set_columns(references.select(["row_index"]), **decision_indices)
        .group_by("row_index", use_threads=False)
        .aggregate([(category, "max") for category in conditions])
        .rename_columns({f"{category}_max": category for category in conditions})
    )
    last = left_join(rows.select(["row_index"]), maxima, ["row_index"])

    entry_ids = pc.coalesce(rows["fix"], rows["added_by"])
    decision_ids = pa.array([decision.id for decision in decisions], pa.string())
    entry_index = pc.index_in(entry_ids, decision_ids).cast(pa.int64())
    is_added = rows["added_by"].is_valid()
    return pa.table(
        {
            "is_rejected": last["reject"].is_valid(),
            "pinned": pc.or_(last["span"].is_valid(), is_added),
            # `watched` and `shift` come last, so that they mask no decision on the row itself.
            "decision_index": pc.coalesce(
                last["reject"],
                pc.max_element_wise(last["specific"], entry_index),
                last["bulk"],
            ),
            "resolving_decision_index": pc.max_element_wise(
                last["resolving"], pc.if_else(is_added, entry_index, None)
            ),
            "override_decision_index": pc.max_element_wise(last["span"], last["triplet"]),
            "triplet_decision_index": last["triplet"],
        }
    )


def _apply_overrides(rows: pa.Table, references: pa.Table) -> pa.Table:
    """Give each of `rows` the last span and the last triplet that its `references` set."""
    spans = references.select(["row_index", "start_ms", "end_ms"])
    triplets = references.select(["row_index", *TRIPLET])
    rows = update_rows(rows, spans.filter(spans["start_ms"].is_valid()))
    return update_rows(rows, triplets.filter(triplets["subject"].is_valid()))


def _apply_swaps(rows: pa.Table, swaps: pa.Table, decisions: Sequence[Decision]) -> pa.Table:
    """Renumber the people in `rows` by the references `swaps`, in chronological order."""
    if not len(swaps):
        return rows
    person_id_mappings = pa.Table.from_pylist(
        [
            {"decision_index": decision_index, "old_id": old_id, "new_id": new_id}
            for decision_index, decision in enumerate(decisions)
            if isinstance(decision, Swap)
            for old_id, new_id in decision.person_id_mapping.items()
        ]
    )
    while len(swaps):  # Each iteration applies every row's oldest remaining swap.
        oldest_swaps = (
            swaps.group_by("row_index", use_threads=False)
            .aggregate([("decision_index", "min")])
            .rename_columns({"decision_index_min": "decision_index"})
        )
        for column in ("subject", "object"):
            old_ids = set_columns(oldest_swaps, old_id=rows[column].take(oldest_swaps["row_index"]))
            mapped = left_join(old_ids, person_id_mappings, ["decision_index", "old_id"])
            updates = pa.table({"row_index": mapped["row_index"], column: mapped["new_id"]})
            rows = update_rows(rows, updates.drop_null())
        swaps = swaps.filter(~has_match(swaps, oldest_swaps, ["row_index", "decision_index"]))
    return rows
