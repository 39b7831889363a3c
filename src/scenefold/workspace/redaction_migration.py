"""Convert `kept/removed-words.json`, which format 2 derived from rejections, to decisions."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from scenefold.core.errors import DataError
from scenefold.core.fingerprints import hash_json
from scenefold.stages.decisions.decision import (
    Add,
    Decision,
    Fix,
    Redact,
    TripletOverride,
    get_active_decisions,
)
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.workspace import Workspace
from scenefold.workspace.decision_log import append_decisions, read_log
from scenefold.workspace.json_files import read_json_file


class _RemovedWords(BaseModel, extra="forbid"):
    format: Literal[1] = 1
    decisions: dict[str, list[str]] = {}
    """Maps a decision's id to the terms that it removed from their last published row."""


def migrate_removed_words(workspace: Workspace) -> None:
    """Record a `redact` decision for each term in `workspace.removed_words`, and rename the file.

    The decisions depend only on the file and the log, so a repeated migration adds nothing.
    """
    path = workspace.removed_words
    corrupt_error = DataError(
        f"{path} is corrupt. Restore it from a backup, or delete it and run "
        "`scenefold redact` for each private term."
    )
    with workspace.lock("decisions"):
        if not (removed_words := read_json_file(path, _RemovedWords, corrupt_error)):
            return  # It never existed, or has been migrated.
        history = read_log(workspace.decisions)
        recorded_ids = {decision.id for decision in history}
        redactions = _convert_to_redactions(removed_words.decisions, history)
        append_decisions(workspace.decisions, [r for r in redactions if r.id not in recorded_ids])
        path.replace(path.with_suffix(".migrated.json"))


def _convert_to_redactions(
    terms_by_decision: Mapping[str, Sequence[str]], history: Sequence[Decision]
) -> list[Redact]:
    """Return a redaction per term, unless its decision was undone or a later one entered the term.

    If `history` has lost a term's decision, the term is redacted.
    """
    active_decisions = get_active_decisions(history)
    times = {decision.id: decision.at for decision in active_decisions}
    recorded_ids = {decision.id for decision in history}
    last_entry_times = {
        term: decision.at
        for decision in active_decisions
        if isinstance(decision, Add | TripletOverride)
        and not (isinstance(decision, Fix) and decision.moved)
        for term in (decision.triplet.predicate, decision.triplet.object or "")
    }
    redactions: dict[str, Redact] = {}
    for decision_id, terms in terms_by_decision.items():
        if decision_id not in times and decision_id.partition("#")[0] in recorded_ids:
            continue
        for term in terms:
            redaction = Redact(
                kind="redact",
                text=term,
                whole_word=True,
                by="migration",
                why=f"Decision {decision_id} removed the last row with this term.",
                format=3,
                id=hash_json(decision_id, term)[:16],
                at=times.get(decision_id, datetime.fromtimestamp(0, UTC)),
            )
            matcher = RedactionMatcher([redaction])
            if decision_id not in times or not any(
                time > redaction.at and matcher.search(entered_term)
                for entered_term, time in last_entry_times.items()
            ):
                redactions.setdefault(term, redaction)
    return list(redactions.values())
