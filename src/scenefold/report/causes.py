"""Group the unresolved errors and warnings by cause: the findings that one remedy resolves."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa

from scenefold.core.database import Database, Record
from scenefold.core.rules import CUSTOM_PREFIX, Rule
from scenefold.core.summary import UNREADABLE_FILE_RULE, Counts
from scenefold.core.text import format_list
from scenefold.report.models import GATE_RULE_PREFIX, Cause, RuleMetrics

MAX_CAUSES = 50
MAX_LISTED_ANNOTATORS = 5
MAX_MESSAGE_LENGTH = 3_000
MAX_SEARCH_LENGTH = 100

_NAMES_RULE, _SUBJECT_RULE = "subjects-are-names", "subject-not-person"
"""The first rule's only finding has the setting that resolves the findings of the second."""
_READER_RULES = [UNREADABLE_FILE_RULE, "row-held"]
"""A file's reader writes the message of these rules, with the error and its remedy."""
_SETTINGS_PATTERN = r"\n\n(\[reading[.\w]*\](?:\n[^\n]+)+)"
"""Matches the output of `format_settings_section` in a message."""
_FIRST_SENTENCE_PATTERN = r"^(?:[^\n.]|\.\S|\. \d)*"
_VALUE_PATTERN = r"\d+|“[^”]*”|\([^)]*\)"
"""Matches the parts of a message that differ between findings with the same cause."""


def compute_causes(
    database: Database,
    rule_metrics: Sequence[RuleMetrics],
    rules: Mapping[str, Rule],
    counts: Counts,
) -> list[Cause]:
    """Return up to `MAX_CAUSES` causes of `assigned_findings`: errors first, then by `gain`."""
    failed_rules = {
        rule.rule: rule
        for rule in rule_metrics
        if rule.severity != "info"
        and rule.findings > rule.settled
        and not rule.rule.startswith(GATE_RULE_PREFIX)
    }
    if not failed_rules:
        return []
    keys = {rule_id: _get_cause_key(rule, rules) for rule_id, rule in failed_rules.items()}
    if _NAMES_RULE in keys and _SUBJECT_RULE in keys:
        keys[_NAMES_RULE] = keys[_SUBJECT_RULE]
    # A cause is described by the rule that has its setting, or else by its most frequent rule.
    rule_ids = sorted(keys, key=lambda rule_id: rule_id != _NAMES_RULE)
    database.register_table(
        "cause_keys",
        pa.table(
            {
                "rule": rule_ids,
                "key": list(map(keys.get, rule_ids)),
                "rule_rank": range(len(rule_ids)),
                "from_reader": [rule_id in _READER_RULES for rule_id in rule_ids],
                "blocks": [failed_rules[rule_id].effect == "refuse" for rule_id in rule_ids],
            }
        ),
    )
    rows_per_file = max(counts.submitted / max(counts.files - counts.unreadable_files, 1), 1)
    records = database.fetch_records(
        f"""SELECT list_sort(list_distinct(list(rule))) AS rules, count(*) AS findings,
            count(DISTINCT hash(file, sheet, row)) FILTER (row IS NOT NULL) AS rows,
            count(DISTINCT file) AS files, count(DISTINCT video_id) AS videos,
            list_sort(list_distinct(list(annotator))) AS annotators,
            bool_or(assignee = 'annotator') AS has_requests,
            count(is_lost) > 0 AS has_lost_rows,
            if(min(template) = max(template), min(template), '') AS template,
            min({{rule_rank: rule_rank, file: file, sheet: sheet, row: row, rule: rule,
                message: message, remedy: remedy}}) AS example,
            if(key = $1, round($2 * files), if(rows > 0, rows, findings))::BIGINT AS gain
        FROM (SELECT *,
            if(from_reader, nullif(regexp_extract(message, $3, 1), ''), NULL) AS settings,
            if(from_reader, regexp_replace(regexp_extract(message, $4), $5, ' ', 'g'), '')
                AS template
            FROM assigned_findings JOIN cause_keys USING (rule)
            LEFT JOIN (SELECT DISTINCT annotator, video_id, true AS is_lost FROM lost_rows)
                USING (annotator, video_id)
            WHERE severity <> 'info')
        GROUP BY key, coalesce(settings, template)
        ORDER BY bool_or(blocks) DESC, min(severity), gain DESC, example LIMIT {MAX_CAUSES}""",
        UNREADABLE_FILE_RULE,
        rows_per_file,
        _SETTINGS_PATTERN,
        _FIRST_SENTENCE_PATTERN,
        _VALUE_PATTERN,
    )
    return [_create_cause(record, failed_rules[record["example"]["rule"]]) for record in records]


def _get_cause_key(rule: RuleMetrics, rules: Mapping[str, Rule]) -> str:
    """Return a key that is equal for built-in row errors with the same remedy."""
    is_builtin = rule.rule in rules and not rules[rule.rule].suite.startswith(CUSTOM_PREFIX)
    is_shared = is_builtin and rule.effect == "quarantine" and rule.rule not in _READER_RULES
    return rule.remedy if is_shared else rule.rule


def _create_cause(record: Record, rule: RuleMetrics) -> Cause:
    """Create the cause of `record`, whose example is a finding of `rule`."""
    example = record["example"]
    message, remedy, settings = example["message"], example["remedy"], ""
    title = _split_first_sentence(rule.description or rule.rule)[0]
    if rule.rule in (*_READER_RULES, _NAMES_RULE) and (
        match := re.search(_SETTINGS_PATTERN, message)
    ):
        message, settings = message[: match.start()] + message[match.end() :], match[1]
    message = message.strip()[:MAX_MESSAGE_LENGTH]
    if rule.rule in _READER_RULES:
        title, explanation = _split_first_sentence(message)
        message, _, reader_remedy = explanation.rpartition("\n\n")
        remedy = reader_remedy or remedy
    location = [example["file"], example["sheet"], example["row"] and f"row {example['row']}"]
    return Cause(
        **record
        | {
            "rule": rule.rule,
            "severity": rule.severity,
            "effect": "quarantine" if _SUBJECT_RULE in record["rules"] else rule.effect,
            "title": title,
            "location": ", ".join(filter(None, location)),
            "message": message,
            "remedy": remedy,
            "settings": settings,
            "annotators": format_list(record["annotators"], MAX_LISTED_ANNOTATORS),
            "search": _get_search_query(record),
        }
    )


def _get_search_query(record: Record) -> str:
    """Return the text that finds the findings of `record`, or "" if the rule's id does."""
    example = record["example"]
    if len(record["rules"]) > 1:
        return _SUBJECT_RULE if example["rule"] == _NAMES_RULE else str(example["remedy"])
    if example["rule"] == UNREADABLE_FILE_RULE and record["files"] == 1:
        return f"{UNREADABLE_FILE_RULE} {example['file']}"
    return (
        f"{example['rule']} {record['template'][:MAX_SEARCH_LENGTH]}" if record["template"] else ""
    )


def _split_first_sentence(text: str) -> tuple[str, str]:
    """Return the first sentence of `text` without its period, and the remaining text."""
    _, sentence, remainder = re.split(f"({_FIRST_SENTENCE_PATTERN})", text, maxsplit=1)
    return sentence, remainder.removeprefix(".").strip()
