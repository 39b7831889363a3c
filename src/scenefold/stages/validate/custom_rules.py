"""Convert the expectations of users' suites to rules, and select the rows that they validate."""

import json
import re
from collections.abc import Mapping, Sequence
from string import Formatter
from textwrap import shorten
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from scenefold.core.arrays import set_columns
from scenefold.core.intervals import to_seconds
from scenefold.core.joins import left_join
from scenefold.core.rules import (
    COLUMN_ARGUMENTS,
    CUSTOM_COLUMNS,
    SEVERITIES,
    Rule,
    is_row_wise_expectation,
)
from scenefold.core.triplets import TRIPLET
from scenefold.stages.validate.results import substitute_parameters

_SQL_EXPECTATION_PATTERN = re.compile(r"like_pattern|unexpected_rows|query_results|other_table")
_RUNTIME_ARGUMENTS = ("batch_id", "catch_exceptions", "result_format")
_META_KEYS = ("rule", "effect", "description", "message", "remedy", "request", "value", "unless")
_OMITTED_ID_WORDS = ("expect", "column", "values", "to", "be")
_MAX_ARGUMENTS_LENGTH = 100


class _Expectation(BaseModel):
    """The keys that we use of an expectation, as Great Expectations saves it."""

    type: str = Field(validation_alias=AliasChoices("type", "expectation_type"))
    arguments: Annotated[dict[str, Any], Field(alias="kwargs")]
    severity: Annotated[
        Literal["critical", "warning", "info"], BeforeValidator(lambda text: str(text).lower())
    ] = "critical"
    description: str | None = None
    notes: str | list[str] | None = None
    meta: Annotated[dict[str, Any], BeforeValidator(lambda meta: meta or {})] = {}


def create_custom_rule(entry: object, suite: str, parameters: Mapping[str, object]) -> Rule:
    """Return the rule for the saved expectation `entry`; keys of its `meta` override the defaults.

    Raises `ValueError` with the end of a sentence about the expectation.
    """
    if not isinstance(entry, dict):
        raise ValueError("is not an object. Give it a `type` and `kwargs`.")
    try:
        expectation = _Expectation.model_validate(entry)
        expectation.arguments = {
            name: value
            for name, value in substitute_parameters(expectation.arguments, parameters).items()
            if value is not None and name not in _RUNTIME_ARGUMENTS
        }
        _check_arguments(expectation)
        overrides = {key: expectation.meta[key] for key in _META_KEYS if key in expectation.meta}
        rule = Rule(**_derive_rule_fields(expectation) | overrides, suite=suite)
    except ValidationError as error:
        detail = error.errors()[0]
        cause = f"has an invalid `{detail['loc'][0]}`: {detail['msg']}. Correct it."
        is_missing = detail["type"] == "missing"
        raise ValueError(f"has no `{detail['loc'][0]}`. Add it." if is_missing else cause) from None
    if rule.is_table_level and rule.effect not in ("refuse", "note"):
        raise ValueError(
            "is not evaluated row by row, because it compares rows or has `mostly`. "
            f"Change its effect from {rule.effect} to refuse or note."
        )
    try:
        list(Formatter().parse(rule.message))
    except ValueError:
        raise ValueError(
            "has an unmatched brace in its message. Write a literal brace as {{ or }}."
        ) from None
    return rule


def select_table_rule_rows(
    rules: Sequence[Rule], rows: pa.Table, events: pa.Table, durations: pa.Table
) -> pa.Table:
    """Return `CUSTOM_COLUMNS` of the published `rows`, or no rows if none of `rules` needs them.

    `events` has the values of the published rows after decisions, in the same order.
    """
    if not any(rule.is_table_level for rule in rules):
        rows, events = rows[:0], events[:0]
    rows = rows.select(["annotator", "file", "video_id"]).filter(rows["label_id"].is_valid())
    rows = left_join(rows, durations.select(["video_id", "duration_ms"]), ["video_id"])
    return set_columns(
        rows,
        **{name: events[name] for name in TRIPLET},
        start_s=to_seconds(events["start_ms"]),
        end_s=to_seconds(events["end_ms"]),
        length_s=to_seconds(pc.subtract(events["end_ms"], events["start_ms"])),
        duration_s=to_seconds(rows["duration_ms"]),
    ).select(CUSTOM_COLUMNS)


def _check_arguments(expectation: _Expectation) -> None:
    arguments = expectation.arguments
    if _SQL_EXPECTATION_PATTERN.search(expectation.type):
        raise ValueError(f"({expectation.type}) needs a SQL data source. Remove it.")
    if not all(isinstance(arguments.get(key, ""), str) for key in COLUMN_ARGUMENTS):
        raise ValueError("needs `kwargs` that give each column name as a string.")
    if expectation.type.endswith("_regex") and not arguments.get("regex"):
        raise ValueError("has no `regex`. Add it.")


def _derive_rule_fields(expectation: _Expectation) -> dict[str, Any]:
    """Return the fields of a `Rule` that follow from the keys of Great Expectations alone."""
    arguments, words = expectation.arguments, expectation.type.split("_")
    columns = [arguments[key] for key in COLUMN_ARGUMENTS if key in arguments]
    # A suite sees one shard at a time, unless a row's result depends on other rows.
    is_row_wise = arguments.get("mostly", 1) == 1 and is_row_wise_expectation(expectation.type)
    description = expectation.description or _describe_expectation(expectation, columns)
    sentence = description.replace("{", "{{").replace("}", "}}").strip().removesuffix(".")
    observation = " and ".join(f"{name} “{{{name}}}”" for name in columns)
    if not is_row_wise:
        observation = "{observed}"
    notes = (
        " ".join(expectation.notes) if isinstance(expectation.notes, list) else expectation.notes
    )
    critical_effect = "quarantine" if is_row_wise else "refuse"
    default_remedy = "Correct the row." if is_row_wise else "Correct the data, or edit the suite."
    return {
        "rule": "-".join([*columns, *(word for word in words if word not in _OMITTED_ID_WORDS)]),
        "effect": critical_effect if expectation.severity == "critical" else "note",
        "severity": SEVERITIES[expectation.severity],
        "description": description,
        "message": f"{sentence}. Found {observation}." if observation else f"{sentence}.",
        "remedy": notes or default_remedy,
        "value": columns[0] if is_row_wise and len(columns) == 1 else None,
        "expectation": expectation.model_dump(by_alias=True, exclude_none=True),
        "is_table_level": not is_row_wise,
    } | ({} if is_row_wise else {"request": None})


def _describe_expectation(expectation: _Expectation, columns: list[str]) -> str:
    """Return a sentence such as "Expect length_s values to be between (max_value: 5)"."""
    sentence = expectation.type.replace("_", " ").capitalize()
    if columns:
        sentence = sentence.replace("column pair", "column").replace(
            "column", ", ".join(columns), 1
        )
    arguments = ", ".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in expectation.arguments.items()
        if name not in (*COLUMN_ARGUMENTS, "row_condition", "condition_parser")
    )
    arguments = shorten(arguments, _MAX_ARGUMENTS_LENGTH, placeholder=" …")
    return f"{sentence} ({arguments})." if arguments else f"{sentence}."
