"""Detect lost decisions by comparing the decision log with its backup and the latest release."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, date, datetime
from uuid import uuid4

import pyarrow as pa

from scenefold.stages.decisions.decision import Decision, Undo, WriteOff, apply_undos, expand_moves
from scenefold.stages.decisions.findings import build_rule_findings
from scenefold.stages.decisions.migration import DECISION_FORMAT


def compute_digests(history: Sequence[Decision]) -> set[str]:
    """Return a digest of each entry of `history`. Its random id keeps its text unguessable."""
    entries = (decision.model_dump(mode="json", exclude_defaults=True) for decision in history)
    return set(map(_hash_canonical_json, entries))


def check_log_against_backup(history: Sequence[Decision], backup: Sequence[Decision]) -> pa.Table:
    """Return a `decisions-lost` finding if `history` lacks or has edited an entry of `backup`."""
    decisions_by_id = {decision.id: decision for decision in history}
    missing = [decision for decision in backup if decisions_by_id.get(decision.id) != decision]
    records = [
        {"missing_count": len(missing), "first": first.id, "kind": first.kind, "by": first.by}
        for first in missing[:1]
    ]
    return build_rule_findings("decisions-lost", pa.Table.from_pylist(records))


def check_losses(
    history: Sequence[Decision], losses: set[str], version: str, release_format: int
) -> pa.Table:
    """Return a finding for the `losses` of release `version`, unless just those are written off."""
    digest = _hash_canonical_json(sorted(losses))
    if not losses or any(
        d.lost == digest or max(d.format, release_format) < 3  # Older write-offs have no digest.
        for d in apply_undos(history)
        if isinstance(d, WriteOff) and d.release == version
    ):
        return build_rule_findings("decisions-lost-since-release", pa.table({}))
    write_off = {
        "kind": "write_off",
        "release": version,
        "lost": digest,
        "by": "lab lead",
        "format": DECISION_FORMAT,
        "id": uuid4().hex[:16],
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    values = pa.table({"release": [version], "write_off": [json.dumps(write_off)]})
    return build_rule_findings("decisions-lost-since-release", values)


def count_possibly_active(history: Sequence[Decision], release_format: int, day: date) -> int:
    """Count the decisions that a release of `release_format`, staged on `day`, may have applied."""
    log = [d for d in history if d.format <= release_format and _get_date(d) <= day]
    earlier = [decision for decision in log if _get_date(decision) < day]
    same_day = [d for d in log if _get_date(d) == day and not isinstance(d, Undo)]
    return len(expand_moves(list({*apply_undos(earlier), *same_day, *apply_undos(log)})))


def _get_date(decision: Decision) -> date:
    return decision.at.astimezone(UTC).date()


def _hash_canonical_json(value: object) -> str:
    canonical_json = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical_json.encode()).hexdigest()[:16]
