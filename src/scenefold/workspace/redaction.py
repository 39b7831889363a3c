"""Record a `redact` decision, and count the rows of the last build that it affects."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import ValidationError

from scenefold.core.errors import UsageError
from scenefold.core.joins import aggregate_groups
from scenefold.core.schemas import get_schema
from scenefold.core.text import normalize_text
from scenefold.stages.decisions.decision import Decision, Redact, get_active_decisions
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.workspace import Workspace, decision_log

SEARCHED_COLUMNS = ["read_predicate", "read_object", "read_subject", "video_id"]
"""The columns of the build table `rows` that a release can contain."""


def record_redaction(
    workspace: Workspace, text: str, whole_word: bool, by: str, why: str
) -> Decision:
    """Append a `redact` decision to the log and return it, or return an equal active one."""
    request = {"kind": "redact", "text": text, "whole_word": whole_word, "by": by, "why": why}
    with workspace.lock("decisions"):
        history = decision_log.read_log(workspace.decisions)
        try:
            (redaction,) = decision_log.assign_ids_and_timestamps([request], history)
        except ValidationError as error:
            cause = decision_log.format_validation_errors(error.errors())
            raise UsageError(f"Invalid redaction ({cause}). Nothing was recorded.") from error
        for decision in get_active_decisions(history):
            if (
                isinstance(decision, Redact)
                and decision.text == normalize_text(text)
                and decision.whole_word == whole_word
            ):
                return decision
        decision_log.append_decisions(workspace.decisions, [redaction])
    return redaction


def read_matching_rows(workspace: Workspace, redaction: Decision) -> pa.Table | None:
    """Return `find_matching_rows` for the last build of `workspace`, or None if there is none."""
    try:
        rows = pq.read_table(
            workspace.build / get_schema("rows").file_name, columns=SEARCHED_COLUMNS
        )
    except (OSError, ValueError):
        return None
    return find_matching_rows(rows, redaction)


def find_matching_rows(rows: pa.Table, redaction: Decision) -> pa.Table:
    """Return the `video_id` and first matching `cell` of the `rows` that `redaction` matches.

    Every column of `rows` is searched.
    """
    matcher = RedactionMatcher([redaction])
    cells = (
        pc.if_else(matcher.search_columns([rows[name]]).is_valid(), rows[name], None)
        for name in rows.column_names
    )
    matches = pa.table({"video_id": rows["video_id"], "cell": pc.coalesce(*cells)})
    return matches.filter(pc.field("cell").is_valid())


def count_cells(matching_rows: pa.Table) -> list[tuple[str, int]]:
    """Return each distinct cell of `matching_rows` with its row count, most frequent first."""
    counts = aggregate_groups(matching_rows, ["cell"], rows=("cell", "count"))
    counts = counts.sort_by([("rows", "descending"), ("cell", "ascending")])
    return list(zip(*counts.to_pydict().values(), strict=True))
