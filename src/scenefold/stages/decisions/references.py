"""Join decisions to the rows that they reference, and find the decisions that are stale."""

from collections.abc import Sequence
from itertools import cycle

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import is_in, set_columns
from scenefold.core.joins import has_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import (
    Decision,
    Fix,
    PersonIdDecision,
    RowDecision,
    Shift,
    SpanOverride,
    TripletOverride,
    round_to_milliseconds,
)
from scenefold.stages.decisions.row_keys import build_key_table, is_in_videos, match_row_keys

_ANNOTATOR_VIDEO_COLUMNS = ["video_id", "annotator"]
_ATTRIBUTE_SCHEMA = pa.schema(
    {
        "decision_index": pa.int64(),
        "kind": pa.string(),
        "is_person_decision": pa.bool_(),
        "shift_ms": pa.int64(),
        **dict.fromkeys(TRIPLET, pa.string()),
    }
)


def build_references(rows: pa.Table, decisions: Sequence[Decision]) -> tuple[pa.Table, set[str]]:
    """Join chronologically sorted `decisions`, other than fixes, to the `rows` they list.

    Returns the references of the applicable decisions, oldest first, and the stale decision ids.
    A reference has a `row_index`, and its decision's id (`decision`), index in `decisions`
    (`decision_index`), `kind` and `is_person_decision`. It also has the span, the triplet and the
    `shift_ms` that the decision sets for the row, each null if the decision leaves it unchanged.
    """
    row_decisions = {
        index: decision
        for index, decision in enumerate(decisions)
        if isinstance(decision, RowDecision) and not isinstance(decision, Fix)
    }
    key_table = build_key_table(list(row_decisions.values()))
    matches = match_row_keys(rows, key_table)
    keys = left_join(
        set_columns(key_table, **_build_span_columns(list(row_decisions.values()))),
        _build_attribute_table(row_decisions),
        ["decision"],
    )
    references = left_join(matches, keys, ["key_index"])
    stale_ids = _find_stale_ids(rows, keys, references)
    is_stale = is_in(references["decision"], pa.array(stale_ids, pa.string()))
    columns = ["row_index", "decision", "start_ms", "end_ms", *_ATTRIBUTE_SCHEMA.names]
    return references.select(columns).filter(~is_stale), stale_ids


def _build_attribute_table(decisions_by_index: dict[int, RowDecision]) -> pa.Table:
    """Return one row per decision: its id as `decision`, and `_ATTRIBUTE_SCHEMA`."""
    records = [
        {
            "decision": decision.id,
            "decision_index": index,
            "kind": decision.kind,
            "is_person_decision": isinstance(decision, PersonIdDecision),
            "shift_ms": round_to_milliseconds(decision.seconds)
            if isinstance(decision, Shift)
            else None,
            **(vars(decision.triplet) if isinstance(decision, TripletOverride) else {}),
        }
        for index, decision in decisions_by_index.items()
    ]
    return pa.Table.from_pylist(records, _ATTRIBUTE_SCHEMA.append(pa.field("decision", "string")))


def _build_span_columns(decisions: Sequence[RowDecision]) -> dict[str, pa.Array]:
    """Return the `start_ms` and `end_ms` that `decisions` set for each of their keys, or null."""
    spans = [
        span
        for decision in decisions
        for _, span in zip(
            decision.rows, cycle(decision.spans if isinstance(decision, SpanOverride) else [None])
        )
    ]
    return {
        column: pa.array(
            [round_to_milliseconds(span[endpoint]) if span else None for span in spans], pa.int64()
        )
        for endpoint, column in enumerate(("start_ms", "end_ms"))
    }


def _find_stale_ids(rows: pa.Table, keys: pa.Table, references: pa.Table) -> set[str]:
    """Return the ids of the decisions that cannot be applied to `rows`.

    A decision is stale if one of its `keys` matches no row, if it references an invalid row and is
    not a `reject` or a `shift`, or if it is a person id decision that omits one of the annotator's
    rows.
    """
    unmatched_keys = keys.filter(~has_match(keys, references, ["key_index"]))
    is_invalid = pc.invert(rows["is_valid"].take(references["row_index"]))
    invalid_references = references.filter(is_invalid).filter(
        ~pc.field("kind").isin(["reject", "shift"])
    )
    omitted_rows = _find_omitted_rows(rows, references.filter(references["is_person_decision"]))
    return {
        decision_id
        for table in (unmatched_keys, invalid_references, omitted_rows)
        for decision_id in table["decision"].unique().to_pylist()
    }


def _find_omitted_rows(rows: pa.Table, person_references: pa.Table) -> pa.Table:
    """Return each `decision` with the rows of its annotator and video that it does not reference.

    Only valid rows without a fix count.
    """
    if not len(person_references):
        return person_references
    scopes = person_references.group_by(["decision", *_ANNOTATOR_VIDEO_COLUMNS]).aggregate([])
    submitted_rows = (
        rows.select(["row_index", "is_valid", "fix", *_ANNOTATOR_VIDEO_COLUMNS])
        .filter(is_in_videos(rows, scopes["video_id"]))
        .filter(pc.field("is_valid") & pc.field("fix").is_null())
    )
    required_rows = scopes.join(submitted_rows, _ANNOTATOR_VIDEO_COLUMNS, join_type="inner")
    return required_rows.join(person_references, ["decision", "row_index"], join_type="left anti")
