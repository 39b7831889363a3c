"""Write a Great Expectations suite for each table of a release, on its stored columns alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scenefold.core.schemas import TableSchema
from scenefold.core.triplets import PERSON_ID_PATTERN
from scenefold.release.reader import Release

_Expectation = tuple[str, dict[str, Any]]

_NON_NEGATIVE = ("be_between", {"min_value": 0})
_POSITIVE = ("be_between", {"min_value": 0, "strict_min": True})
_NON_BLANK = ("match_regex", {"regex": r"\S"})
_VALUE_CONSTRAINTS: dict[str, _Expectation] = {
    "annotator": ("match_regex", {"regex": "^[ar][0-9]+$"}),
    "duration": _POSITIVE,
    "end_time": _NON_NEGATIVE,
    "entity": ("match_regex", {"regex": "^[dx][1-9][0-9]*$"}),
    "kind": ("be_in_set", {"value_set": ["person", "object"]}),
    "label_id": ("match_regex", {"regex": "-[0-9a-f]{16}$"}),
    "predicate": _NON_BLANK,
    "predicate_class": ("be_in_set", {"value_set": ["utterance", "intention", "aspect", "other"]}),
    "relation": ("be_in_set", {"value_set": ["same", "kind", "different"]}),
    "role": ("be_in_set", {"value_set": ["predicate", "object"]}),
    "scene": _POSITIVE,
    "start_time": _NON_NEGATIVE,
    "subject": ("match_regex", {"regex": PERSON_ID_PATTERN}),
    "support": _NON_NEGATIVE,
}
"""By column name: the end of an `expect_column_values_to_` type, and its arguments."""


def write_expectation_suites(release: Release, output_directory: Path) -> None:
    """Write `<table>.json` to `output_directory` for each table in the format of `release`."""
    for name, schema in release.schemas.items():
        entries = (
            {"type": f"expect_{kind}", "kwargs": arguments, "severity": "critical"}
            for kind, arguments in _iter_expectations(schema)
        )
        expectations = ",\n".join(f"    {json.dumps(entry)}" for entry in entries)
        text = f'{{\n  "name": "{name}",\n  "expectations": [\n{expectations}\n  ]\n}}\n'
        (output_directory / f"{name}.json").write_bytes(text.encode())


def _iter_expectations(schema: TableSchema) -> Iterator[_Expectation]:
    """Yield each expectation for `schema`, as its type without `expect_`, and its arguments."""
    yield "table_columns_to_match_ordered_list", {"column_list": list(schema.columns)}
    if len(schema.key) == 1:
        yield "column_values_to_be_unique", {"column": schema.key[0]}
    elif schema.key:
        yield "compound_columns_to_be_unique", {"column_list": schema.key}
    for name, column in schema.columns.items():
        if not column.nullable:
            yield "column_values_to_not_be_null", {"column": name}
        if column.type != "string":  # The type of text depends on the version of pandas.
            yield "column_values_to_be_of_type", {"column": name, "type_": column.type}
        if name in _VALUE_CONSTRAINTS:
            kind, arguments = _VALUE_CONSTRAINTS[name]
            yield f"column_values_to_{kind}", {"column": name, **arguments}
    if "end_time" in schema.columns:
        arguments = {"column_A": "end_time", "column_B": "start_time", "or_equal": True}
        yield "column_pair_values_a_to_be_greater_than_b", arguments
