"""Compare the vectorized `apply_decisions` with a sequential reference implementation."""

import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from scenefold.stages.decisions.apply import apply_decisions
from scenefold.stages.decisions.decision import DECISION_ADAPTER
from scenefold.stages.decisions.row_entries import build_entered_rows

PERSON_IDS = ["d1", "d2", "d3"]
EVENT_VALUE_COLUMNS = ("start_ms", "end_ms", "subject", "predicate", "object")


def generate_row(rng, row_index):
    start, end = rng.choice([(0, 1000), (1000, 3000)])
    return {
        "annotator": rng.choice("AB"),
        "video_id": rng.choice("VW"),
        "file": "f",
        "row": row_index,
        "start_ms": start,
        "end_ms": end,
        **generate_triplet(rng),
        "stated_start_ms": start,
        "stated_end_ms": end,
        "written_start_time": "",
        "written_end_time": "",
        "status": rng.choices(["published", "quarantined", "rejected"], [12, 1, 1])[0],
    }


def generate_triplet(rng):
    object_name = rng.choice(["d2", "cup", None])
    return {"subject": rng.choice(PERSON_IDS[:2]), "predicate": "hold", "object": object_name}


def build_row_key(row):
    times = {"start": row["start_ms"] / 1000, "end": row["end_ms"] / 1000}
    return times | {column: row[column] for column in ("annotator", *EVENT_VALUE_COLUMNS[2:])}


def filter_valid_annotator_rows(rows, video_id, annotator):
    annotator_rows = (
        row for row in rows if (row["video_id"], row["annotator"]) == (video_id, annotator)
    )
    return [row for row in annotator_rows if row["status"] == "published"]


def generate_decision(rng, rows, decision_index):
    kind = rng.choice(["confirm", "reject", "retime", "reword", "choose", "swap", "watched"])
    first_row = rng.choice(rows)
    referenced_rows = [first_row, *rng.sample([*rows, generate_row(rng, 0)], rng.randrange(2))]
    fields = {}
    if kind == "swap":
        referenced_rows = filter_valid_annotator_rows(
            rows, first_row["video_id"], first_row["annotator"]
        )[rng.randrange(2) :] or [first_row]
        fields = {"people": PERSON_IDS, "becomes": rng.sample(PERSON_IDS, 3)}
    if kind in ("retime", "choose"):
        fields["spans"] = [
            [decision_index, 20 + offset] for offset in range(rng.choice([1, len(referenced_rows)]))
        ]
    if kind in ("reword", "choose"):
        fields["triplet"] = generate_triplet(rng)
    row_keys = [
        build_row_key(row) | {"twin": rng.choices([None, (2, 2)], [9, 1])[0]}
        for row in referenced_rows
    ]
    fields |= {"by": "Mika", "format": 2, "id": str(decision_index), "at": datetime.now(UTC)}
    return DECISION_ADAPTER.validate_python(
        {"kind": kind, "video_id": first_row["video_id"], "rows": row_keys, **fields}
    )


def find_matching_rows(rows, video_id, row_key):
    content = row_key.model_dump(exclude={"twin"})
    matching_rows = [
        row
        for row in rows
        if (row["video_id"], build_row_key(row)) == (video_id, content)
        and row["status"] != "rejected"
    ]
    if row_key.twin:
        return [matching_rows[row_key.twin[0] - 1]] if len(matching_rows) == row_key.twin[1] else []
    return matching_rows


def apply_sequentially(rows, decisions):
    """Apply `decisions` to `rows` one at a time. Return the resulting rows and the stale ids."""
    result_rows, stale_ids = [row | {"decision": None, "pinned": False} for row in rows], set()
    non_watched_ids = {decision.id for decision in decisions if decision.kind != "watched"}
    for decision in decisions:
        rows_by_key = [
            find_matching_rows(rows, decision.video_id, row_key) for row_key in decision.rows
        ]
        referenced_indices = {row["row"] for key_rows in rows_by_key for row in key_rows}
        are_all_valid = all(rows[index]["status"] == "published" for index in referenced_indices)
        covers_all_rows = len(referenced_indices) == len(
            filter_valid_annotator_rows(rows, decision.video_id, decision.rows[0].annotator)
        )
        if not all(rows_by_key) or not {
            "reject": True,
            "swap": are_all_valid and covers_all_rows,
        }.get(decision.kind, are_all_valid):
            stale_ids.add(decision.id)
            continue
        for index, key_rows in enumerate(rows_by_key if hasattr(decision, "spans") else []):
            start, end = decision.spans[index % len(decision.spans)]
            for row in key_rows:
                result_rows[row["row"]] |= {
                    "start_ms": 1000 * start,
                    "end_ms": 1000 * end,
                    "pinned": True,
                }
        for row in (result_rows[index] for index in referenced_indices):
            row |= dict(getattr(decision, "triplet", {}))
            is_masked = row["status"] == "rejected" or (
                decision.kind == "watched" and row["decision"] in non_watched_ids
            )
            if decision.kind == "reject" or not is_masked:
                row["decision"] = decision.id
            if decision.kind == "reject":
                row["status"] = "rejected"
            for column in ("subject", "object") if decision.kind == "swap" else ():
                row[column] = decision.person_id_mapping.get(row[column], row[column])
    return result_rows, stale_ids


@pytest.mark.parametrize("seed", range(3))
def test_vectorized_result_matches_sequential_reference(seed):
    rng = random.Random(seed)
    for _ in range(20):
        rows = [generate_row(rng, index) for index in range(24)]
        decisions = [generate_decision(rng, rows, index) for index in range(15)]
        expected_rows, expected_stale_ids = apply_sequentially(rows, decisions)
        applied = apply_decisions(pa.Table.from_pylist(rows), decisions, build_entered_rows([]))
        assert applied.stale_ids == expected_stale_ids
        assert applied.rows["status"].to_pylist() == [row["status"] for row in expected_rows]
        assert applied.rows["decision"].to_pylist() == [row["decision"] for row in expected_rows]
        assert applied.events["pinned"].to_pylist() == [row["pinned"] for row in expected_rows]
        expected_events = [
            {column: row[column] for column in EVENT_VALUE_COLUMNS} for row in expected_rows
        ]
        assert applied.events.select(EVENT_VALUE_COLUMNS).to_pylist() == expected_events
