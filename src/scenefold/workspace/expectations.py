"""Load the custom suites in a workspace's `expectations/` directory."""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from scenefold.core.errors import UsageError
from scenefold.core.rules import CUSTOM_PREFIX, Rule, get_builtin_rules_by_id
from scenefold.stages.validate.custom_rules import create_custom_rule
from scenefold.workspace.file_listing import list_files_recursively

_IGNORED_FILE_PATTERN = re.compile(r"\..*|.*~|thumbs\.db|desktop\.ini", re.IGNORECASE)


def load_custom_rules(directory: Path) -> tuple[Rule, ...]:
    """Return the rules of the `.json` suites under `directory`.

    Raises `UsageError` for an invalid suite, for a rule id that is not unique, and for any other
    file except hidden and temporary ones, because its rules would be silently ignored.
    """
    paths = sorted(path.relative_to(directory) for path in list_files_recursively(directory))
    rules = [
        rule
        for path in paths
        if not any(map(_IGNORED_FILE_PATTERN.fullmatch, path.parts))
        for rule in _load_suite(directory, path)
    ]
    used_ids = set(get_builtin_rules_by_id())
    for index, rule in enumerate(rules):
        if rule.rule in used_ids:
            if "rule" in rule.expectation["meta"]:
                raise UsageError(f"{rule.location} has an id that is in use. Choose another id.")
            numbered_ids = (f"{rule.rule}-{number}" for number in count(2))
            unused_id = next(rule_id for rule_id in numbered_ids if rule_id not in used_ids)
            rules[index] = rule.model_copy(update={"rule": unused_id})
        used_ids.add(rules[index].rule)
    return tuple(rules)


def _load_suite(directory: Path, path: Path) -> Iterator[Rule]:
    name = f"expectations/{path.as_posix()}"
    if path.suffix != ".json":
        raise UsageError(
            f"{name} is not used: only .json files are read. "
            "Rename it, or move it out of the directory."
        )
    remedy = "Save the suite again: see docs/great-expectations.md."
    try:
        suite = json.loads((directory / path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not valid JSON ({error}). {remedy}") from error
    if not isinstance(suite, dict) or not isinstance(suite.get("expectations"), list):
        raise UsageError(f"{name} is not a suite: it has no list of `expectations`. {remedy}")
    parameters = suite.get("suite_parameters")
    for number, entry in enumerate(suite["expectations"], 1):
        try:
            yield create_custom_rule(
                entry,
                CUSTOM_PREFIX + path.with_suffix("").as_posix(),
                parameters if isinstance(parameters, dict) else {},
            )
        except ValueError as error:
            raise UsageError(f"{name}: expectation {number} {error}") from error
