"""The engine's shortcuts give the results of running each expectation on its whole column."""

import operator
import subprocess
import sys

import pyarrow as pa
import pytest

from scenefold.stages.validate.custom_rules import create_custom_rule
from scenefold.stages.validate.engine import find_failing_rows

TABLE = pa.table(
    {
        "predicate": ["run", "12", None, "run", "{}"],
        "object": ["12", None, "cup", "2020", "cup"],
        "start_s": [1.0, 2.0, None, 2.0, 9.0],
        "end_s": [3.0, 2.0, 4.0, 9.0, 9.0],
    }
)
TEXT_COLUMNS, TIME_COLUMNS = ("predicate", "object"), ("start_s", "end_s")


@pytest.mark.parametrize(
    ("expectation_type", "arguments", "columns"),
    [
        ("values_to_be_between", {"max_value": 3}, TIME_COLUMNS),
        ("values_to_be_in_set", {"value_set": ["run", 2]}, TEXT_COLUMNS + TIME_COLUMNS),
        ("values_to_not_be_null", {}, TEXT_COLUMNS + TIME_COLUMNS),
        ("values_to_match_regex_list", {"regex_list": ["^r", "p$"]}, TEXT_COLUMNS),
        ("values_to_match_strftime_format", {"strftime_format": "%Y"}, TEXT_COLUMNS),
        ("values_to_be_json_parseable", {}, TEXT_COLUMNS),
        ("value_lengths_to_equal", {"value": 3}, TEXT_COLUMNS),
    ],
)
def test_shared_expectation_equals_one_per_column(expectation_type, arguments, columns):
    def find_rows(**extra_arguments):
        entries = (
            {
                "type": f"expect_column_{expectation_type}",
                "kwargs": {"column": column, **arguments, **extra_arguments},
            }
            for column in columns
        )
        rules = [create_custom_rule(entry, "custom/suite", {}) for entry in entries]
        return [rows.tolist() for rows in find_failing_rows(rules, TABLE, {}, operator.call)]

    expected = find_rows(mostly=1)  # With `mostly`, a rule runs on its whole column.
    assert any(expected)
    assert find_rows() == expected


def test_deferred_scipy_import_does_not_affect_the_caller():
    program = """
import sys
from scenefold.stages.validate.engine import get_batch_definition

get_batch_definition()
assert "scipy.stats" not in sys.modules
from scipy.stats._distn_infrastructure import rv_continuous
from scipy import stats
from great_expectations.expectations.core import expect_column_kl_divergence_to_be_less_than as kl

assert stats is sys.modules["scipy.stats"] and isinstance(stats.norm, rv_continuous)
assert kl.stats.entropy is stats.entropy
"""
    subprocess.run([sys.executable, "-c", program], check=True)
