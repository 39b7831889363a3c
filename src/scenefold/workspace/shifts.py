"""Record and undo the `shift` decisions that correct one annotator's constant time offset."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import ValidationError

from scenefold.core.errors import UsageError
from scenefold.core.schemas import get_schema
from scenefold.stages.decisions.decision import Decision, Fix, RowKey, Shift, get_active_decisions
from scenefold.stages.decisions.row_entries import apply_row_entries, build_entered_rows
from scenefold.stages.decisions.row_keys import KEY_SOURCE_COLUMNS, get_row_key
from scenefold.stages.decisions.row_lineage import restore_validated_rows
from scenefold.workspace import Workspace, decision_log


class ShiftScope(NamedTuple):
    """The annotator and the videos that a command applies to, and its author and reason."""

    annotator: str
    video_ids: Collection[str]
    """Empty for all videos."""
    by: str
    why: str


class ShiftChange(NamedTuple):
    """The result of `record_shift`. It is empty if the same shift was already active."""

    recorded: list[Shift]
    replaced: list[Shift]


def record_shift(
    workspace: Workspace, scope: ShiftScope, seconds: float, *, only_shifted: bool = False
) -> ShiftChange:
    """Shift the annotator's valid rows in the last build by `seconds`, with a decision per video.

    The same batch undoes the earlier shifts of those videos. With `only_shifted`, the videos
    without an earlier shift are skipped. Raises `UsageError` if there is no row to shift.
    """
    with decision_log.lock_log_with_timeout(workspace):
        history = decision_log.read_log(workspace.decisions)
        active_decisions = get_active_decisions(history)
        keys_by_video = _read_row_keys(workspace, scope.annotator, active_decisions)
        if unknown_ids := sorted(set(scope.video_ids) - keys_by_video.keys()):
            raise UsageError(
                f"The last build has no valid row of {scope.annotator} in video {unknown_ids[0]}. "
                "Check the id, or build again."
            )
        earlier_shifts = _find_shifts(active_decisions, scope, is_required=only_shifted)
        video_ids = set(scope.video_ids or keys_by_video)
        if only_shifted:
            video_ids &= {shift.video_id for shift in earlier_shifts}
        requested = {
            (video_id, seconds, frozenset(keys_by_video[video_id])) for video_id in video_ids
        }
        active = {
            (shift.video_id, shift.seconds, frozenset(shift.rows)) for shift in earlier_shifts
        }
        if requested == active:
            return ShiftChange([], [])
        requests = [
            {"kind": "shift", "video_id": video_id, "rows": keys, "seconds": seconds}
            for video_id, keys in sorted(keys_by_video.items())
            if video_id in video_ids
        ]
        decisions = _append_batch(workspace, history, scope, requests, earlier_shifts)
    return ShiftChange([d for d in decisions if isinstance(d, Shift)], earlier_shifts)


def undo_shifts(workspace: Workspace, scope: ShiftScope) -> list[Shift]:
    """Undo the active shifts in `scope` and return them. Raise `UsageError` if there are none."""
    with decision_log.lock_log_with_timeout(workspace):
        history = decision_log.read_log(workspace.decisions)
        shifts = _find_shifts(get_active_decisions(history), scope, is_required=True)
        _append_batch(workspace, history, scope, [], shifts)
    return shifts


def _find_shifts(
    decisions: Sequence[Decision], scope: ShiftScope, *, is_required: bool
) -> list[Shift]:
    shifts = [
        decision
        for decision in decisions
        if isinstance(decision, Shift)
        and decision.annotator == scope.annotator
        and (not scope.video_ids or decision.video_id in scope.video_ids)
    ]
    if is_required and not shifts:
        location = f" in {', '.join(scope.video_ids)}" if scope.video_ids else ""
        raise UsageError(f"{scope.annotator} has no active shift{location}. Nothing was recorded.")
    return shifts


def _append_batch(
    workspace: Workspace,
    history: Sequence[Decision],
    scope: ShiftScope,
    requests: Sequence[Mapping[str, object]],
    undone_shifts: Sequence[Shift],
) -> list[Decision]:
    """Append `requests`, and an undo of each of `undone_shifts`, to the log as one batch."""
    undos = [{"kind": "undo", "undoes": shift.id} for shift in undone_shifts]
    requests = [{**request, "by": scope.by, "why": scope.why} for request in (*requests, *undos)]
    try:
        decisions = decision_log.assign_ids_and_timestamps(requests, history)
    except ValidationError as error:
        cause = decision_log.format_validation_errors(error.errors())
        raise UsageError(f"Invalid shift ({cause}). Nothing was recorded.") from error
    decision_log.append_decisions(workspace.decisions, decisions)
    return decisions


def _read_row_keys(
    workspace: Workspace, annotator: str, decisions: Sequence[Decision]
) -> dict[str, list[RowKey]]:
    """Return, by video, the keys of the valid rows whose times `annotator` gave in the last build.

    That includes the rows that `decisions` moved, but not those that a reviewer fixed.
    """
    fixes = [d for d in decisions if isinstance(d, Fix) and d.rows[0].annotator == annotator]
    rows = restore_validated_rows(_read_lineage(workspace, annotator))
    _, rows, _ = apply_row_entries(rows, fixes, build_entered_rows(fixes))
    is_fixed = pc.field("fix").isin(pa.array([fix.id for fix in fixes if not fix.moved], "string"))
    rows = rows.filter((pc.field("status") == "published") & ~is_fixed)
    keys_by_video = defaultdict[str, dict[RowKey, None]](dict)
    for row in rows.select(["video_id", *KEY_SOURCE_COLUMNS]).to_pylist():
        keys_by_video[row["video_id"]][get_row_key(row).replace_twin(None)] = None
    if not keys_by_video:
        raise UsageError(f"The last build has no valid row of {annotator}. Nothing was recorded.")
    return {video_id: list(keys) for video_id, keys in keys_by_video.items()}


def _read_lineage(workspace: Workspace, annotator: str) -> pa.Table:
    """Read the rows of `annotator` from the build table `rows`."""
    path = workspace.build / get_schema("rows").file_name
    try:
        rows = pq.read_table(path, filters=pc.field("annotator") == annotator)
    except (OSError, ValueError) as error:
        raise UsageError(
            "A shift applies to the rows of the last build. "
            f"Run `scenefold build {workspace.root}` first."
        ) from error
    if not len(rows):
        submitted = pq.read_table(path, columns=["annotator"], filters=~pc.field("added"))
        names = ", ".join(sorted(submitted["annotator"].unique().to_pylist())) or "none"
        raise UsageError(f"The last build has no annotator {annotator!r}. It has: {names}.")
    return rows
