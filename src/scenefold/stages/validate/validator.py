"""Evaluate rules on a table, in this process or in one that the caller chooses."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from scenefold.core.rules import Rule, load_builtin_rules
from scenefold.stages.validate.engine import (
    FunctionCaller,
    Parameters,
    evaluate_table_rules,
    find_failing_rows,
)
from scenefold.stages.validate.findings import RuleFailure, build_findings, concat_findings
from scenefold.stages.validate.results import (
    RuleResult,
    create_result,
    create_row_result,
    describe_observation,
)


@dataclass(frozen=True)
class Validator:
    """The stages' interface to Great Expectations."""

    call: FunctionCaller = operator.call
    """Calls the function that needs Great Expectations, which takes seconds to import."""
    results: list[RuleResult] | None = field(default=None, compare=False)
    """If it is a list, every evaluation of a rule appends its result."""

    def evaluate_rules(
        self, rules: Sequence[Rule], table: pa.Table, parameters: Parameters | None = None
    ) -> list[RuleFailure]:
        """Return a `RuleFailure` for each of `rules` that some row of `table` fails.

        A row is not reported for a rule if it also fails a rule in that rule's `unless`.
        `parameters` supplies the `$PARAMETER` values. Table-level custom rules are skipped.
        """
        rules, column_names = (
            [rule for rule in rules if not rule.is_table_level],
            table.column_names,
        )
        for rule in rules:
            rule.require_columns(column_names)
        failing_rows = find_failing_rows(rules, table, parameters or {}, self.call)
        failures = list(map(RuleFailure, rules, failing_rows))
        if self.results is not None:
            self.results.extend(create_row_result(*f, table, parameters or {}) for f in failures)
        reported_failures = []
        for rule, row_indices in failures:
            for other_rule, other_indices in failures:
                if other_rule.rule in rule.unless:
                    row_indices = np.setdiff1d(row_indices, other_indices, assume_unique=True)
            if len(row_indices):
                reported_failures.append(RuleFailure(rule, row_indices))
        return reported_failures

    def run_suite(
        self, suite_name: str, table: pa.Table, parameters: Parameters | None = None
    ) -> pa.Table:
        """Evaluate the built-in suite `suite_name` on `table`, and return its findings."""
        failures = self.evaluate_rules(load_builtin_rules(suite_name), table, parameters)
        return concat_findings([build_findings(failures, table)])

    def run_table_rules(self, rules: Sequence[Rule], table: pa.Table) -> pa.Table:
        """Evaluate the table-level `rules` on the whole `table`; return a finding per failure."""
        for rule in rules:
            if rule.expectation["type"] != "expect_column_to_exist":
                rule.require_columns(table.column_names)
        outcomes = self.call(evaluate_table_rules, rules, table) if rules else []
        findings = []
        for rule, (success, details) in zip(rules, outcomes, strict=True):
            result = create_result(rule, success, details, rule.arguments)
            if self.results is not None:
                self.results.append(result)
            if not success:
                observation = pa.table({"observed": [describe_observation(result)]})
                findings.append(build_findings([RuleFailure(rule, np.array([0]))], observation))
        return concat_findings(findings)
