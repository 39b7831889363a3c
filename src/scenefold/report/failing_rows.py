"""Select the findings that the dashboard lists, each with the raw cells of its row."""

from collections.abc import Sequence

import pyarrow as pa

from scenefold.core.database import Database
from scenefold.formats.sheet import FIELDS
from scenefold.report.fixes import build_assignee_sql, build_raw_row_join_sql
from scenefold.report.models import RuleMetrics
from scenefold.report.size_budget import build_truncation_sql

MIN_FINDINGS_PER_RULE = 200
"""The quota reserved for each rule, regardless of how many more severe findings there are."""
MAX_INFO_FINDINGS_PER_RULE = 10_000
"""The limit for a rule of severity `info`, whose findings need no action and often dominate."""

_FINDING_COLUMNS = (
    "severity",
    "rule",
    "annotator",
    "file",
    "sheet",
    "row",
    "video_id",
    "value",
    "message",
)
COLUMNS = (*_FINDING_COLUMNS, "remedy", "assignee", *FIELDS)
_USER_TEXT_COLUMNS = {"video_id", "value", "message", *FIELDS}


def select_failing_rows(
    database: Database, rules: Sequence[RuleMetrics], max_count: int
) -> pa.Table:
    """Return `COLUMNS` and `request` for up to `max_count` findings, most severe first."""
    quotas = _allocate_quotas([rule for rule in rules if rule.findings], max_count)
    rule_findings = [_select_rule_findings(database, *quota) for quota in quotas.items()]
    selected_findings = pa.concat_tables(
        rule_findings or [database.fetch_table("FROM findings LIMIT 0")]
    )
    database.register_table(
        "selected_findings",
        selected_findings.append_column("sort_index", pa.arange(0, len(selected_findings))),
    )
    database.create_view("listed_findings", build_assignee_sql("selected_findings"))
    columns_sql = ", ".join(
        f"{build_truncation_sql(name)} AS {name}" if name in _USER_TEXT_COLUMNS else name
        for name in COLUMNS
    )
    return database.fetch_table(
        f"""SELECT {columns_sql}, request FROM {build_raw_row_join_sql("listed_findings")}
        ORDER BY sort_index"""
    )


def serialize_failing_rows(database: Database, failing_rows: pa.Table) -> list[str]:
    """Return each row of `failing_rows` as a JSON array of `COLUMNS`."""
    database.register_table("serialized_rows", failing_rows)
    return database.fetch_values(f"SELECT json_array({', '.join(COLUMNS)}) FROM serialized_rows")


def _select_rule_findings(database: Database, rule_id: str, quota: int) -> pa.Table:
    """Return up to `quota` findings of `rule_id`: errors and warnings first, then `info`.

    Each group keeps the order of `findings.parquet`, which is sorted by source location.
    """
    query = "FROM findings WHERE rule = ? AND severity {} 'info' LIMIT ?"
    actionable_findings = database.fetch_table(query.format("<>"), rule_id, quota)
    return pa.concat_tables(
        [
            actionable_findings,
            database.fetch_table(query.format("="), rule_id, quota - len(actionable_findings)),
        ]
    )


def _allocate_quotas(rules: Sequence[RuleMetrics], max_count: int) -> dict[str, int]:
    """Divide `max_count` among `rules`: a minimum for each, then the remainder in list order.

    An `info` rule gets at most `MAX_INFO_FINDINGS_PER_RULE`.
    """
    quotas = {
        rule.rule: min(rule.findings, MIN_FINDINGS_PER_RULE, max_count // len(rules))
        for rule in rules
    }
    for rule in rules:
        requested_count = (
            min(rule.findings, MAX_INFO_FINDINGS_PER_RULE)
            if rule.severity == "info"
            else rule.findings
        )
        quotas[rule.rule] = min(
            requested_count, quotas[rule.rule] + max_count - sum(quotas.values())
        )
    return quotas
