"""Convert rule failures to rows of the `findings` table."""

from collections.abc import Iterable
from string import Formatter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, Column, IntArray, group_rows, sort_rows
from scenefold.core.errors import UsageError
from scenefold.core.rules import Effect, Rule
from scenefold.core.schemas import get_schema

_LOCATION_COLUMNS = ("annotator", "file", "sheet", "row", "video_id")


class RuleFailure(NamedTuple):
    """A rule and the indices of the rows that fail it."""

    rule: Rule
    row_indices: IntArray


def mark_affected_rows(
    failures: Iterable[RuleFailure], row_count: int, *effects: Effect
) -> BoolArray:
    """Return a mask of the `row_count` rows that failed a rule with one of `effects`."""
    mask = np.zeros(row_count, np.bool_)
    for rule, row_indices in failures:
        mask[row_indices] |= rule.effect in effects
    return mask


def build_findings(failures: Iterable[RuleFailure], table: pa.Table) -> pa.Table:
    """Return one finding per failing row, with its location and message values from `table`.

    Text columns are dictionary-encoded: if every row needs a repair, there can be millions of
    findings with few distinct texts.
    """
    findings = (_build_rule_findings(rule, table, row_indices) for rule, row_indices in failures)
    return pa.concat_tables([get_schema("findings").dictionary_encoded.empty_table(), *findings])


def concat_findings(findings: Iterable[pa.Table]) -> pa.Table:
    """Concatenate the `findings` tables in order, decoding dictionary columns to strings."""
    schema = get_schema("findings")
    return pa.concat_tables([schema.arrow.empty_table(), *map(schema.conform_table, findings)])


def sort_findings_by_location(findings: Iterable[pa.Table]) -> pa.Table:
    """Concatenate the `findings` tables, dictionary-encoded, sorted by video, file, sheet, row."""
    schema = get_schema("findings").dictionary_encoded
    combined = pa.concat_tables(table.select(schema.names).cast(schema) for table in findings)
    return sort_rows(combined.combine_chunks(), ["video_id", "file", "sheet", "row"])


def _build_rule_findings(rule: Rule, table: pa.Table, row_indices: IntArray) -> pa.Table:
    """Return the findings of `rule` for `row_indices`, with its message template filled in."""
    template_parts = list(Formatter().parse(rule.message))
    column_names = list(
        dict.fromkeys(filter(None, [rule.value, *(name for _, name, _, _ in template_parts)]))
    )
    if missing_columns := [name for name in column_names if name not in table.column_names]:
        raise UsageError(
            f"Rule {rule.rule!r} refers to a column {missing_columns[0]!r} that does not exist."
        )
    # Format the message once per distinct combination of values.
    zeros = np.zeros(len(row_indices), np.int32)
    first_rows, group_ids = (
        group_rows(table.select(column_names).take(row_indices), column_names)
        if column_names
        else (zeros[:1], zeros)
    )
    texts_by_column = {
        name: table[name].take(row_indices[first_rows]).cast(pa.string()) for name in column_names
    }
    message_parts = [pa.repeat("", len(first_rows))]
    for literal, name, _, _ in template_parts:
        message_parts += [literal, texts_by_column[name].fill_null("–")] if name else [literal]

    def repeat_constant(value: str | None) -> Column:
        return pa.array([value], pa.string()).dictionary_encode().take(zeros)

    def take_location_column(name: str) -> Column:
        if name in table.column_names:
            return table[name].take(row_indices)
        return pa.nulls(len(row_indices), schema.field(name).type)

    schema = get_schema("findings").dictionary_encoded
    columns = {
        "rule": repeat_constant(rule.rule),
        "severity": repeat_constant(rule.severity),
        **{name: take_location_column(name) for name in _LOCATION_COLUMNS},
        "value": texts_by_column[rule.value].dictionary_encode().take(group_ids)
        if rule.value
        else repeat_constant(None),
        "message": pc.binary_join_element_wise(*message_parts, "")
        .dictionary_encode()
        .take(group_ids),
        "remedy": repeat_constant(rule.remedy),
    }
    return pa.table(columns).cast(schema)
