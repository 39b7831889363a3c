"""Apply row entries: the `add` and `fix` decisions, which specify a complete row.

They are applied before all other decisions.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import set_columns
from scenefold.core.joins import left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import (
    Add,
    Decision,
    Fix,
    RowDecision,
    round_to_milliseconds,
)
from scenefold.stages.decisions.row_keys import (
    build_key_table,
    is_in_videos,
    match_row_keys,
    number_duplicate_rows,
)
from scenefold.stages.decisions.updates import update_rows

_ENTERED_COLUMNS = (
    "video_id",
    "start_ms",
    "end_ms",
    *TRIPLET,
    "stated_start_ms",
    "stated_end_ms",
    "status",
)


def filter_row_entries(decisions: Sequence[Decision]) -> list[Add | Fix]:
    """Return the `add` and `fix` decisions among `decisions`."""
    return [decision for decision in decisions if isinstance(decision, Add | Fix)]


def build_entered_rows(entries: Sequence[Add | Fix]) -> pa.Table:
    """Return one unvalidated row for each of `entries`, with the status `published`.

    `RowValidator.validate` returns these columns too, with validated values.
    """
    video_ids = [
        decision.to_video if isinstance(decision, Fix) else decision.video_id
        for decision in entries
    ]
    start_ms, end_ms = (
        pa.array(
            [round_to_milliseconds(decision.spans[0][endpoint]) for decision in entries],
            pa.int64(),
        )
        for endpoint in (0, 1)
    )
    triplet_columns = [
        pa.array([getattr(decision.triplet, column) for decision in entries], pa.string())
        for column in TRIPLET
    ]
    status = pa.repeat("published", len(entries))
    return pa.table(
        [
            pa.array(video_ids, pa.string()),
            start_ms,
            end_ms,
            *triplet_columns,
            start_ms,
            end_ms,
            status,
        ],
        _ENTERED_COLUMNS,
    )


def apply_row_entries(
    rows: pa.Table, decisions: Sequence[Decision], entered_rows: pa.Table
) -> tuple[pa.Table, pa.Table, set[str]]:
    """Apply the row entries among `decisions` to validated `rows`.

    `entered_rows` is aligned with `filter_row_entries(decisions)`. Returns:

    - `rows` followed by the added rows, with `row_index` and the id of the `add` as `added_by`;
    - the same rows after fixes, with the id of the last `fix`, and with the duplicates numbered in
      the videos that `decisions` reference;
    - the ids of the fixes that match no row.
    """
    entries = filter_row_entries(decisions)
    entered_rows = set_columns(
        entered_rows, decision=pa.array([decision.id for decision in entries], pa.string())
    )
    additions = [decision for decision in entries if isinstance(decision, Add)]
    fixes = [decision for decision in entries if isinstance(decision, Fix)]
    video_ids = pa.array(
        {decision.video_id for decision in decisions if isinstance(decision, RowDecision)},
        pa.string(),
    )
    original_rows = _append_added_rows(rows, additions, entered_rows)
    original_rows = set_columns(original_rows, row_index=np.arange(len(original_rows)))
    rows = set_columns(original_rows, fix=pa.nulls(len(original_rows), pa.string()))
    rows = number_duplicate_rows(rows, is_in_videos(rows, video_ids))
    if not fixes:
        return original_rows, rows, set()
    rows, stale_ids = _apply_fixes(rows, fixes, entered_rows)
    # A fix can make its row a duplicate of another.
    return original_rows, number_duplicate_rows(rows, is_in_videos(rows, video_ids)), stale_ids


def _append_added_rows(
    rows: pa.Table, additions: Sequence[Add], entered_rows: pa.Table
) -> pa.Table:
    """Append to `rows` the `entered_rows` of `additions`, with their ids as `added_by`."""
    rows = set_columns(rows, added_by=pa.nulls(len(rows), pa.string()))
    if not additions:
        return rows
    addition_ids = pa.table({"decision": [addition.id for addition in additions]})
    added_rows = set_columns(
        left_join(addition_ids, entered_rows, ["decision"]),
        annotator=[addition.annotator for addition in additions],
        file=[f"decisions/{addition.id}" for addition in additions],
        row=np.ones(len(additions), np.int32),
        added_by=addition_ids["decision"],
    )
    columns = [column for column in added_rows.column_names if column in rows.column_names]
    added_rows = added_rows.select(columns).cast(rows.select(columns).schema)
    return pa.concat_tables([rows, added_rows], promote_options="default")


def _apply_fixes(
    rows: pa.Table, fixes: Sequence[Fix], entered_rows: pa.Table
) -> tuple[pa.Table, set[str]]:
    """Overwrite each of `rows` with the values of its last fix. Also return the unmatched ids."""
    matches = left_join(match_row_keys(rows, build_key_table(fixes)), entered_rows, ["decision"])
    updates = set_columns(
        matches.select(["row_index", *_ENTERED_COLUMNS]),
        fix=matches["decision"],
        repaired=pa.repeat(True, len(matches)),
    )
    stale_ids = {fix.id for fix in fixes} - set(matches["decision"].to_pylist())
    return update_rows(rows, updates), stale_ids
