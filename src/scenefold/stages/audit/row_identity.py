"""Convert released rows, submitted rows and the rows of decisions to the same columns."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.intervals import convert_to_milliseconds, to_milliseconds
from scenefold.core.joins import left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import Decision, Fix, RowDecision
from scenefold.stages.decisions.row_entries import build_entered_rows, filter_row_entries
from scenefold.stages.decisions.row_keys import build_key_table

START_KEY = ["video_id", "annotator", "start_ms"]
"""The columns of a published row that no decision but `fix` changes."""
CONTENT = [*START_KEY, *TRIPLET]
"""The columns that a row has in common with its row key. The end time may have been clipped."""
IDENTITY = [*CONTENT, "end_ms"]
LINEAGE_COLUMNS = (
    *("annotator", "file", "sheet", "row", "added", "status", "decision", "label_id"),
    "stated_end_time",
    *(f"read_{name}" for name in ("video_id", "start_time", "end_time", *TRIPLET, "status")),
)
"""The columns of the `rows` table that `identify_submitted_rows` needs."""


def identify_released_rows(provenance: pa.Table, labels: pa.Table, names: pa.Table) -> pa.Table:
    """Return the `IDENTITY` and `label_id` of the rows of `provenance` that annotators submitted.

    `names` has the `annotator` of each annotator's `pseudonym`.
    """
    rows = convert_to_milliseconds(provenance).rename_columns({"annotator": "pseudonym"})
    rows = left_join(rows, labels.select(["label_id", "video_id", "subject"]), ["label_id"])
    rows = left_join(rows, names, ["pseudonym"])
    return rows.select([*IDENTITY, "label_id"]).filter(pc.field("annotator").is_valid())


def identify_submitted_rows(lineage: pa.Table) -> pa.Table:
    """Return the submitted rows of the `rows` table `lineage`, with their parsed `IDENTITY`."""
    rows = lineage.filter(~pc.field("added"))
    return set_columns(
        rows,
        start_ms=_clip_at_zero(to_milliseconds(rows["read_start_time"])),
        end_ms=to_milliseconds(rows["read_end_time"]),
        stated_end_ms=to_milliseconds(rows["stated_end_time"]),
        **{column: rows[f"read_{column}"] for column in ("video_id", *TRIPLET)},
    )


def identify_referenced_rows(decisions: Sequence[Decision]) -> pa.Table:
    """Return the `CONTENT`, `stated_end_ms` and `decision` id of each row key of `decisions`."""
    keys = build_key_table([d for d in decisions if isinstance(d, RowDecision)])
    keys = set_columns(keys, start_ms=_clip_at_zero(keys["start"]), stated_end_ms=keys["end"])
    return keys.select([*CONTENT, "stated_end_ms", "decision"])


def identify_entered_rows(decisions: Sequence[Decision]) -> pa.Table:
    """Return the `CONTENT` and `decision` id of the row that each `add` or `fix` results in."""
    entries = filter_row_entries(decisions)
    annotators = [d.rows[0].annotator if isinstance(d, Fix) else d.annotator for d in entries]
    return set_columns(
        build_entered_rows(entries),
        annotator=pa.array(annotators, pa.string()),
        decision=pa.array([entry.id for entry in entries], pa.string()),
    ).select([*CONTENT, "decision"])


def _clip_at_zero(times_ms: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.max_element_wise(times_ms, 0, skip_nulls=False)
