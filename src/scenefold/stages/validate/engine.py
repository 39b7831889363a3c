"""Run rules with Great Expectations.

Most columns have few distinct values. An element-wise expectation is therefore run on its column's
distinct values, and the results are mapped back to the rows. Each expectation costs milliseconds
whatever its input, so the rules that apply one test to several columns share an expectation.
"""

import gc
import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import IntArray, to_bool_array
from scenefold.core.errors import UsageError
from scenefold.core.rules import Rule, is_row_wise_expectation

FRAME_LENGTH_THRESHOLDS = (1_000, 10_000)
"""Columns are bucketed by distinct count, because a data frame is padded to its longest column."""

# Great Expectations does not guarantee that a context is thread-safe.
_CONTEXT_LOCK = threading.Lock()
_BOOLEAN_RESULT_FORMAT = {"result_format": "BOOLEAN_ONLY"}
_BASIC_RESULT_FORMAT = {"result_format": "BASIC"}
_COMPLETE_RESULT_FORMAT = {"result_format": "COMPLETE", "partial_unexpected_count": 0}
_MAX_SINGLE_PASS_RULES = 2
_NO_ROWS = np.array([], np.int64)
_NOT_NULL_EXPECTATION = "expect_column_values_to_not_be_null"
"""The only element-wise expectation that a null can fail. The others skip all-null columns."""

Parameters = Mapping[str, object]
FunctionCaller = Callable[..., Any]
"""Returns `function(*arguments)` when called with `(function, *arguments)`."""


@cache
def get_batch_definition() -> Any:
    """Return the cached batch definition for data frames.

    The first call imports Great Expectations, which takes seconds.
    """
    with _defer_scipy_stats_import():
        import great_expectations as gx
    from great_expectations.data_context import EphemeralDataContext
    from great_expectations.data_context.types import base
    from great_expectations.exceptions import DataContextRequiredError

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars={"globally": False},
        analytics_enabled=False,
    )
    data_source = EphemeralDataContext(project_config=config).data_sources.add_pandas("scenefold")
    batch_definition = data_source.add_dataframe_asset(
        "table"
    ).add_batch_definition_whole_dataframe("rows")
    try:
        probe_batch = batch_definition.get_batch({"dataframe": pa.table({"cell": [0]}).to_pandas()})
        probe_batch.validate(gx.ExpectationSuite("scenefold"))
    except DataContextRequiredError:  # Activate a context only if the caller has none.
        gx.get_context(mode="ephemeral", project_config=config)
    return batch_definition


def find_failing_rows(
    rules: Sequence[Rule], table: pa.Table, parameters: Parameters, call: FunctionCaller
) -> list[IntArray]:
    """Return, for each of `rules`, the indices of the rows of `table` that fail it.

    A failing table-level rule yields row 0. `parameters` supplies the `$PARAMETER` values.
    Great Expectations runs through `call`. Raises `UsageError` if a rule cannot be evaluated.
    """
    full_table_rules: dict[int, Rule] = {}
    rule_groups: dict[object, dict[int, Rule]] = defaultdict(dict)
    for rule_index, rule in enumerate(rules):
        if (name := _get_elementwise_column(rule, table)) is None:
            full_table_rules[rule_index] = rule
        elif (
            table[name].null_count < len(table) or rule.expectation["type"] == _NOT_NULL_EXPECTATION
        ):
            test = (rule.expectation["type"], repr(rule.arguments | {"column": None}))
            rule_groups[test, table[name].type][rule_index] = rule

    failing_rows = dict.fromkeys(range(len(rules)), _NO_ROWS)
    failing_rows |= _run_rules(full_table_rules, table, parameters, call)
    groups = list(rule_groups.values())
    invalid_values = _find_invalid_values([[*g.values()] for g in groups], table, parameters, call)
    for group_index, values in invalid_values.items():
        for rule_index, rule in groups[group_index].items():
            is_invalid = pc.is_in(table[rule.arguments["column"]], values)
            failing_rows[rule_index] = np.flatnonzero(to_bool_array(is_invalid))
    return list(failing_rows.values())


def evaluate_table_rules(rules: Sequence[Rule], table: pa.Table) -> list[tuple[bool, Any]]:
    """Evaluate `rules` on the whole `table`, and return each one's success and JSON `result`."""
    rules_by_index = dict(enumerate(rules))
    with _CONTEXT_LOCK:
        batch = _create_batch(_select_tested_columns(rules, table))
        results = _validate_batch(batch, rules_by_index, {}, _BASIC_RESULT_FORMAT)
    return [
        (bool(results[index].success), results[index].to_json_dict()["result"])
        for index in rules_by_index
    ]


@contextmanager
def _defer_scipy_stats_import() -> Iterator[None]:
    """Make `from scipy import stats` return a proxy that imports the module on first use.

    That import is a quarter of Great Expectations' import time. The proxy is never in
    `sys.modules`, so the caller's own imports are unaffected.
    """
    import scipy

    proxy = ModuleType("scipy.stats")
    vars(proxy)["__getattr__"] = lambda name: getattr(import_module("scipy.stats"), name)
    vars(scipy).setdefault("stats", proxy)
    try:
        yield
    finally:
        if vars(scipy).get("stats") is proxy:
            del scipy.stats


def _get_elementwise_column(rule: Rule, table: pa.Table) -> str | None:
    """Return the column that `rule` tests if each cell's result is independent, otherwise None."""
    column = rule.arguments.get("column")
    if column not in table.column_names or not is_row_wise_expectation(rule.expectation["type"]):
        return None
    return None if rule.arguments.keys() & {"mostly", "row_condition"} else column


def _find_invalid_values(
    groups: Sequence[Sequence[Rule]], table: pa.Table, parameters: Parameters, call: FunctionCaller
) -> dict[int, pa.Array]:
    """Map the index of each of `groups` that some value of its columns fails to those values.

    The rules of a group differ only in their column, so its first rule tests all their values.
    """
    names = {rule.arguments["column"] for group in groups for rule in group}
    values_by_column = {name: _get_distinct_values(table[name]) for name in names}
    buckets: dict[int, dict[int, pa.Array]] = defaultdict(dict)
    for index, group in enumerate(groups):
        values = pa.chunked_array(values_by_column[r.arguments["column"]] for r in group).unique()
        buckets[bisect(FRAME_LENGTH_THRESHOLDS, len(values))][index] = values
    invalid_values = {}
    for bucket in buckets.values():
        rules = {index: _replace_column(groups[index][0], str(index)) for index in bucket}
        value_table = _build_padded_table({str(index): bucket[index] for index in bucket})
        for index, row_indices in _run_rules(rules, value_table, parameters, call).items():
            if len(row_indices):
                invalid_values[index] = value_table[str(index)].take(row_indices)
    return invalid_values


def _replace_column(rule: Rule, column_name: str) -> Rule:
    expectation = rule.expectation | {"kwargs": rule.arguments | {"column": column_name}}
    return rule.model_copy(update={"expectation": expectation})


def _get_distinct_values(column: pa.ChunkedArray) -> pa.Array:
    values = pc.unique(column)
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _build_padded_table(columns: Mapping[str, pa.Array]) -> pa.Table:
    """Build a table from `columns`, repeating the shorter ones to the length of the longest."""
    indices = np.arange(max(map(len, columns.values())))
    return pa.table({name: cells.take(indices % len(cells)) for name, cells in columns.items()})


def _run_rules(
    rules: Mapping[int, Rule], table: pa.Table, parameters: Parameters, call: FunctionCaller
) -> dict[int, IntArray]:
    """Map each key of `rules` to its failing row indices; `call` gets only tested columns."""
    if not rules:
        return {}
    tested_table = _select_tested_columns(list(rules.values()), table)
    return dict(call(_run_expectations, rules, tested_table, parameters))


def _run_expectations(
    rules: Mapping[int, Rule], table: pa.Table, parameters: Parameters
) -> dict[int, IntArray]:
    failing_rows = dict.fromkeys(rules, _NO_ROWS)
    with _CONTEXT_LOCK:
        batch = _create_batch(table)
        # Listing failing rows doubles the cost and most rules pass, so first find those that fail.
        if len(rules) > _MAX_SINGLE_PASS_RULES:
            boolean_results = _validate_batch(batch, rules, parameters, _BOOLEAN_RESULT_FORMAT)
            rules = {
                rule_index: rules[rule_index]
                for rule_index in rules
                if not boolean_results[rule_index].success
            }
        results = (
            _validate_batch(batch, rules, parameters, _COMPLETE_RESULT_FORMAT) if rules else {}
        )
        del batch
        gc.collect(0)  # A reference cycle in the batch would keep the data frame in memory.
    for rule_index, result in results.items():
        if not result.success:
            row_indices = result.result.get("unexpected_index_list", [0])
            failing_rows[rule_index] = np.array(row_indices, np.int64)
    return failing_rows


def _create_batch(table: pa.Table) -> Any:
    return get_batch_definition().get_batch({"dataframe": table.to_pandas(use_threads=False)})


def _validate_batch(
    batch: Any,
    rules: Mapping[int, Rule],
    parameters: Parameters,
    result_format: Mapping[str, object],
) -> dict[int, Any]:
    """Run `rules` on `batch`, and map each key of `rules` to its expectation result."""
    from great_expectations import ExpectationSuite
    from great_expectations.exceptions import GreatExpectationsError

    expectations = [_create_expectation(rule, index) for index, rule in rules.items()]
    try:
        suite_result = batch.validate(
            ExpectationSuite("scenefold", expectations=expectations),
            result_format=dict(result_format),
            expectation_parameters=dict(parameters),
        )
    except (GreatExpectationsError, TypeError, ValueError) as error:
        raise UsageError(
            f"A suite in expectations/ cannot be run: {_format_error(error)}"
        ) from error
    results = {result.expectation_config.meta["index"]: result for result in suite_result.results}
    for index, result in results.items():
        if message := _format_exception_messages(result):
            raise UsageError(
                f"{rules[index].location} could not be evaluated: {message.rstrip('.')}. "
                "Correct or remove it."
            )
    return results


def _create_expectation(rule: Rule, index: int) -> Any:
    """Return the expectation of `rule`, with `index` in its `meta`, or raise `UsageError`."""
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    try:
        return ExpectationConfiguration(
            rule.expectation["type"], rule.arguments, meta={"index": index}
        ).to_domain_obj()
    except (GreatExpectationsError, TypeError, ValueError) as error:
        raise UsageError(
            f"{rule.location} is not a valid expectation ({_format_error(error)}). "
            "Correct its `type` or `kwargs`."
        ) from error


def _format_error(error: Exception) -> str:
    """Format `error` on one line. A pydantic error is reduced to its first field and message."""
    if not hasattr(error, "errors"):
        return " ".join(str(error).split())
    detail = error.errors()[0]
    return f"{detail['loc'][0]}: {detail['msg']}".removeprefix("__root__: ")


def _select_tested_columns(rules: Sequence[Rule], table: pa.Table) -> pa.Table:
    """Select the columns that `rules` test, and cast integers to int64.

    Great Expectations tests narrower integer columns cell by cell, which is slow.
    """
    if all(rule.columns and "row_condition" not in rule.arguments for rule in rules):
        tested_columns = {name for rule in rules for name in rule.columns}
        table = table.select([name for name in table.column_names if name in tested_columns])
    widened_fields = [
        field.with_type(pa.int64()) if pa.types.is_integer(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(widened_fields))


def _format_exception_messages(result: Any) -> str:
    """Return the messages of the exceptions that the expectation raised; empty if it has none."""
    details = result.exception_info
    errors = [details] if "exception_message" in details else details.values()
    messages = {str(error["exception_message"]) for error in errors if error["raised_exception"]}
    return "; ".join(sorted(messages))
