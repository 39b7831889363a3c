"""Define rules, and load the built-in suites without importing Great Expectations."""

import json
import re
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from scenefold.core.errors import UsageError
from scenefold.core.resources import EXPECTATIONS_DIRECTORY

Effect = Literal["quarantine", "reject", "repair", "clip", "note", "refuse"]

CUSTOM_PREFIX = "custom/"
CUSTOM_COLUMNS = (
    "annotator", "file", "video_id", "subject", "predicate", "object",
    "start_s", "end_s", "length_s", "duration_s",
)  # fmt: skip
"""The columns of the rows that custom suites validate."""
SEVERITIES = {"critical": "error", "warning": "warning", "info": "info"}
"""Maps the severities of Great Expectations to those of findings."""
COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
"""The `kwargs` of an expectation that name one column each."""

_ROW_WISE_EXPECTATION_PATTERN = re.compile(
    r"""expect_(
        column_values_to_(not_)?(be_null | be_in_set | match_regex | match_regex_list)
        | column_values_to_(be_between | be_dateutil_parseable | be_json_parseable)
        | column_values_to_(match_json_schema | match_strftime_format)
        | column_value_lengths_to_(be_between | equal)
        | column_pair_values_(a_to_be_greater_than_b | to_be_equal | to_be_in_set)
        | multicolumn_(sum_to_equal | values_to_be_equal)
        | select_column_values_to_be_unique_within_record
    )""",
    re.VERBOSE,
)


def is_row_wise_expectation(expectation_type: str) -> bool:
    """Return whether `expectation_type` tests each row independently of the other rows."""
    return _ROW_WISE_EXPECTATION_PATTERN.fullmatch(expectation_type) is not None


def _coerce_to_sequence(rule_ids: object) -> object:
    return [rule_ids] if isinstance(rule_ids, str) else rule_ids or ()


class Rule(BaseModel, frozen=True):
    """How a failing row is handled and reported, and the expectation that detects it."""

    rule: str
    effect: Effect
    severity: str
    description: str = ""
    message: str
    """A format string: `{name}` is replaced by that column of the failing row."""
    remedy: str
    request: str | None = Field(default_factory=lambda rule: rule.get("remedy"))
    """The instruction for the row's annotator (default: `remedy`). None if they cannot fix it."""
    value: str | None = None
    """The column that contains the invalid value."""
    unless: Annotated[tuple[str, ...], BeforeValidator(_coerce_to_sequence)] = ()
    """Ids of more specific rules. A row that fails one of them is not reported by this rule."""
    expectation: dict[str, Any] = {}
    """The Great Expectations configuration. Empty if the code determines the violations."""
    suite: str = ""
    """The suite's path in `expectations/` without `.json`, after `CUSTOM_PREFIX` if custom."""
    is_table_level: bool = False
    """Whether it is a custom rule that is evaluated once, on all valid rows together."""

    @property
    def location(self) -> str:
        """The file and id of the rule, as the subject of an error message."""
        return f"expectations/{self.suite.removeprefix(CUSTOM_PREFIX)}.json: the rule {self.rule}"

    @property
    def arguments(self) -> dict[str, Any]:
        """A copy of the expectation's `kwargs`."""
        return dict(self.expectation.get("kwargs", {}))

    @property
    def columns(self) -> list[str]:
        """The column or column pair under test. Empty if the rule may read any column."""
        return list(filter(None, map(self.arguments.get, COLUMN_ARGUMENTS)))

    def reads_only(self, column_names: Collection[str]) -> bool:
        """Return whether a row's result is determined by its values in `column_names`."""
        is_unconditional = "row_condition" not in self.arguments
        return is_unconditional and bool(self.columns) and set(self.columns) <= set(column_names)

    def require_columns(self, column_names: Collection[str]) -> None:
        """Raise `UsageError` if the rule tests a column that is not among `column_names`."""
        if missing_names := [name for name in self.columns if name not in column_names]:
            raise UsageError(
                f"{self.location} tests the column {missing_names[0]!r}, which does not exist. "
                f"Use one of: {', '.join(CUSTOM_COLUMNS)}."
            )


@cache
def load_builtin_rules(suite: str) -> tuple[Rule, ...]:
    """Return the rules of the built-in suite `expectations/<suite>.json`.

    The file lists either `expectations`, or `rules` that only define a message.
    """
    content = json.loads((EXPECTATIONS_DIRECTORY / f"{suite}.json").read_bytes())
    if definitions := content.get("rules"):
        return tuple(map(Rule.model_validate, definitions))
    return tuple(
        Rule(
            **entry["meta"], severity=SEVERITIES[entry["severity"]], expectation=entry, suite=suite
        )
        for entry in content["expectations"]
    )


def get_builtin_rules_by_id() -> dict[str, Rule]:
    """Return the rules of all built-in suites, keyed by rule id."""
    suites = sorted(path.stem for path in EXPECTATIONS_DIRECTORY.glob("*.json"))
    return {rule.rule: rule for suite in suites for rule in load_builtin_rules(suite)}
