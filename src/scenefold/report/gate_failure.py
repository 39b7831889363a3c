"""Describe the checks of the gate that failed, and the rows that failed them."""

from collections.abc import Sequence

from scenefold.core.database import Database
from scenefold.core.summary import (
    LOST_ROWS_GATE_RULE,
    QUARANTINE_GATE_RULE,
    UNREADABLE_FILES_GATE_RULE,
)
from scenefold.report.models import GATE_RULE_PREFIX, GateFailure, RuleMetrics
from scenefold.stages.audit.gate_messages import describe_lost_rows, describe_quarantined_rows

_AUDIT_GATE_RULE = "gate-audit"
"""It only counts the findings of other rules, which are listed as causes."""


def describe_gate_failure(database: Database, rules: Sequence[RuleMetrics]) -> GateFailure:
    """Describe the failed gate checks among `rules`, from `findings`, `rows` and `lost_rows`."""
    failed_ids = {r.rule for r in rules if r.findings and r.rule.startswith(GATE_RULE_PREFIX)}
    if not failed_ids:
        return GateFailure()
    checks = database.fetch_values(
        "SELECT message || ' ' || remedy FROM findings WHERE list_contains(?::VARCHAR[], rule)",
        list(failed_ids - {_AUDIT_GATE_RULE}),
    )
    details: list[str] = []
    if QUARANTINE_GATE_RULE in failed_ids:
        query = "SELECT annotator, video_id, status FROM rows WHERE status = 'quarantined'"
        details += describe_quarantined_rows([database.fetch_table(query)])
    if failed_ids & {LOST_ROWS_GATE_RULE, UNREADABLE_FILES_GATE_RULE}:
        details += describe_lost_rows(database.fetch_table("FROM lost_rows"))
    return GateFailure(checks=checks, details=details)
