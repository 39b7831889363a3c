"""Record the results of rules, and combine them in the JSON format of Great Expectations.

The library sees distinct values and one shard at a time, so its own counts are not row counts.
These results count rows, and add up across shards.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic_core import from_json, to_json

from scenefold.core.arrays import IntArray
from scenefold.core.rules import Rule
from scenefold.core.text import format_count

MAX_LISTED_VALUES = 20
MAX_TEXT_LENGTH = 200
_PARAMETER_KEY = "$PARAMETER"
_ADDITIVE_KEYS = ("element_count", "missing_count", "unexpected_count", "partial_unexpected_list")
_NO_EXCEPTION = {"raised_exception": False, "exception_traceback": None, "exception_message": None}


class RuleResult(NamedTuple):
    """The result of one rule on one table."""

    suite: str
    expectation: dict[str, Any]
    success: bool
    details: dict[str, Any]
    """The `result` of an `ExpectationValidationResult`."""


def create_row_result(
    rule: Rule, row_indices: IntArray, table: pa.Table, parameters: Mapping[str, object]
) -> RuleResult:
    """Return the result of `rule`, which the rows `row_indices` of `table` fail."""
    arguments, details = substitute_parameters(rule.arguments, parameters), {}
    # The `column_list` of a table-level expectation names columns that may be absent.
    is_table_level = rule.expectation["type"].startswith("expect_table_")
    column_names = [] if is_table_level else arguments.get("column_list", rule.columns)
    if columns := [table[name] for name in column_names]:
        sample_indices = row_indices[:MAX_LISTED_VALUES]
        values = [[column[index].as_py() for column in columns] for index in sample_indices]
        details = {
            "unexpected_count": len(row_indices),
            "partial_unexpected_list": [row[0] if len(row) == 1 else row for row in values],
        }
        if "row_condition" not in arguments:  # Otherwise the number of tested rows is unknown.
            details["element_count"] = len(table)
            if len(columns) == 1 and not rule.expectation["type"].endswith("_null"):
                details["missing_count"] = columns[0].null_count
    return create_result(rule, not len(row_indices), details, arguments)


def create_result(
    rule: Rule, success: bool, details: dict[str, Any], arguments: dict[str, Any]
) -> RuleResult:
    """Return the result of evaluating `rule` with `arguments`. Its `meta` gets the rule id."""
    meta = rule.expectation["meta"] | {"rule": rule.rule}
    expectation = rule.expectation | {"kwargs": arguments, "meta": meta}
    return RuleResult(rule.suite, expectation, success, _truncate_value(details))


def describe_observation(result: RuleResult) -> str:
    """Return the unexpected values or the observed value of a failed table-level rule."""
    if (count := result.details.get("unexpected_count")) is not None:
        values = _format_json(result.details.get("partial_unexpected_list", [])[:3])
        return f"{format_count(count, 'unexpected value')}, such as {values}"
    value = result.details.get("observed_value")
    return "nothing" if value is None else _format_json(value)


def substitute_parameters(
    arguments: Mapping[str, Any], parameters: Mapping[str, object]
) -> dict[str, Any]:
    """Return `arguments` with each `$PARAMETER` reference that `parameters` defines replaced."""
    return {
        name: parameters.get(str(value[_PARAMETER_KEY]), value)
        if isinstance(value, dict) and _PARAMETER_KEY in value
        else value
        for name, value in arguments.items()
    }


def serialize_results(results: Sequence[RuleResult]) -> str:
    """Return `results` as JSON text."""
    return _format_json(results)


def deserialize_results(text: str) -> list[RuleResult]:
    """Return the results in `text`, which `serialize_results` made."""
    return [RuleResult(*fields) for fields in from_json(text)]


def format_suite_results(results: Iterable[RuleResult]) -> dict[str, bytes]:
    """Return the JSON of an `ExpectationSuiteValidationResult` per suite among `results`."""
    partitions: dict[str, dict[bytes, list[RuleResult]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        partitions[result.suite][to_json(result.expectation)].append(result)
    meta, documents = {"great_expectations_version": version("great_expectations")}, {}
    for suite, partitions_by_expectation in partitions.items():
        entries = list(map(_combine_partitions, partitions_by_expectation.values()))
        success_count = sum(entry["success"] for entry in entries)
        document = {
            "success": success_count == len(entries),
            "suite_name": suite,
            "statistics": {
                "evaluated_expectations": len(entries),
                "successful_expectations": success_count,
                "unsuccessful_expectations": len(entries) - success_count,
                "success_percent": 100 * success_count / len(entries),
            },
            "results": entries,
            "suite_parameters": {},
            "meta": meta,
        }
        documents[suite] = to_json(document, indent=2) + b"\n"
    return documents


def _combine_partitions(results: Sequence[RuleResult]) -> dict[str, Any]:
    """Return the `ExpectationValidationResult` for the `results` of one rule on each partition."""
    details = dict(results[0].details)
    for key in (key for key in _ADDITIVE_KEYS if key in details):
        details[key] = _truncate_value(
            sum((result.details[key] for result in results[1:]), details[key])
        )
    if "element_count" in details and "unexpected_count" in details:
        tested_count = details["element_count"] - (details.get("missing_count") or 0)
        percent = 100 * details["unexpected_count"] / tested_count if tested_count else None
        details.setdefault("unexpected_percent", percent)
    return {
        "success": all(result.success for result in results),
        "expectation_config": results[0].expectation,
        "result": details,
        "meta": {},
        "exception_info": _NO_EXCEPTION,
    }


def _truncate_value(value: Any) -> Any:
    """Limit the lists and strings in `value` to `MAX_LISTED_VALUES` and `MAX_TEXT_LENGTH`."""
    if isinstance(value, dict):
        return {key: _truncate_value(element) for key, element in value.items()}
    if isinstance(value, list):
        return list(map(_truncate_value, value[:MAX_LISTED_VALUES]))
    return value[:MAX_TEXT_LENGTH] if isinstance(value, str) else value


def _format_json(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()
