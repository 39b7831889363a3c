"""Run each rule through Great Expectations only once per distinct small input.

Its fixed cost per expectation is four fifths of a small build, and the tests run about a thousand
builds. Builds in other processes, and tables over `MAX_ROWS`, are not affected.
"""

import operator

from scenefold.stages.validate import engine

MAX_ROWS = 100


def install_validation_cache():
    """Memoize, per rule, the function that passes rules to Great Expectations."""
    run_rules, failing_rows_by_key = engine._run_rules, {}

    def run_uncached_rules(rules, table, parameters, call):
        if call is not operator.call or len(table) > MAX_ROWS:
            return run_rules(rules, table, parameters, call)
        keys = {index: build_key(rule, table, parameters) for index, rule in rules.items()}
        uncached = {
            index: rules[index] for index in rules if keys[index] not in failing_rows_by_key
        }
        for index, failing_rows in run_rules(uncached, table, parameters, call).items():
            failing_rows_by_key[keys[index]] = failing_rows
        return {index: failing_rows_by_key[key].copy() for index, key in keys.items()}

    engine._run_rules = run_uncached_rules


def build_key(rule, table, parameters):
    columns = engine._select_tested_columns([rule], table)
    return repr((rule.expectation, parameters, columns.schema.types, columns.to_pydict()))
