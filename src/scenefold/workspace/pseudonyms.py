"""The private `pseudonyms.json`: a1, a2, … for annotators; r1, r2, … for reviewers who add rows.

Pseudonyms are assigned sequentially, not derived from names, so a guessed name cannot be verified.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import BaseModel, StringConstraints

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.workspace import Workspace
from scenefold.workspace.json_files import read_json_file

_REGISTRY_FORMAT_EXAMPLE = (
    '{"annotators": {"<directory in submissions>": "a1", …}, '
    '"reviewers": {"<name> (reviewer)": "r1", …}}'
)


class PseudonymRegistry(BaseModel, extra="forbid"):
    """The contents of `pseudonyms.json`: pseudonyms by real name."""

    format: Literal[1, 2] = 2
    annotators: dict[str, Annotated[str, StringConstraints(pattern=r"^a[1-9][0-9]*$")]] = {}
    reviewers: dict[str, Annotated[str, StringConstraints(pattern=r"^r[1-9][0-9]*$")]] = {}


def assign_pseudonyms(
    workspace: Workspace,
    annotator_totals: pa.Table,
    reviewers: Sequence[str],
    published_pseudonyms: Iterable[tuple[str, set[str]]],
) -> PseudonymRegistry:
    """Assign a pseudonym to each new annotator and reviewer, and save and return the registry.

    `annotator_totals` has the columns `annotator`, `rows` and `end_ms_total`, and may have several
    rows per annotator. New annotators are numbered by these totals, so the order reveals nothing
    about their names. `published_pseudonyms` yields the versions and pseudonyms of the latest
    releases; it is consumed only if there is a new name.
    """
    totals = annotator_totals.group_by("annotator").aggregate(
        [("rows", "sum"), ("end_ms_total", "sum")]
    )
    sort_keys = [(name, "descending") for name in ("rows_sum", "end_ms_total_sum", "annotator")]
    annotators = totals.sort_by(sort_keys)["annotator"].to_pylist()
    with workspace.lock("pseudonyms"):
        previous = load_pseudonym_registry(workspace)
        registry = PseudonymRegistry(
            annotators=_add_pseudonyms(previous.annotators, annotators, "a"),
            reviewers=_add_pseudonyms(previous.reviewers, reviewers, "r"),
        )
        if (registry.annotators, registry.reviewers) != (previous.annotators, previous.reviewers):
            registered = {*previous.annotators.values(), *previous.reviewers.values()}
            for version, pseudonyms in published_pseudonyms:
                _check_no_unknown_pseudonyms(workspace, version, pseudonyms - registered)
            write_atomically(workspace.pseudonyms, registry.model_dump_json(indent=2).encode())
    return registry


def _add_pseudonyms(existing: dict[str, str], names: Iterable[str], prefix: str) -> dict[str, str]:
    """Return `existing` extended with the next free pseudonym for each new name in `names`."""
    numbers = count(max(map(_parse_pseudonym_number, existing.values()), default=0) + 1)
    new_names = (name for name in dict.fromkeys(names) if name not in existing)
    return existing | {name: f"{prefix}{next(numbers)}" for name in new_names}


def _check_no_unknown_pseudonyms(
    workspace: Workspace, version: str, unknown_pseudonyms: set[str]
) -> None:
    """Raise `UsageError` if release `version` has pseudonyms that are not in the registry.

    With a missing or stale registry, a published pseudonym would be reassigned to another person.
    """
    if unknown_pseudonyms:
        sorted_pseudonyms = sorted(
            unknown_pseudonyms,
            key=lambda pseudonym: (pseudonym[0], _parse_pseudonym_number(pseudonym)),
        )
        raise UsageError(
            f"{workspace.pseudonyms} is missing or out of date: it has no entry for "
            f"{', '.join(sorted_pseudonyms)} in release {version}. Restore it "
            f"from a backup, or write it as {_REGISTRY_FORMAT_EXAMPLE}. "
            "The release's provenance table shows which rows belong to each pseudonym."
        )


def _parse_pseudonym_number(pseudonym: str) -> int:
    return int(pseudonym[1:])


def load_pseudonym_registry(workspace: Workspace) -> PseudonymRegistry:
    """Load the workspace's pseudonym registry, or an empty one if the file does not exist."""
    path = workspace.pseudonyms
    corrupt_error = UsageError(
        f"{path} is corrupt. Restore it from a backup, or write it as {_REGISTRY_FORMAT_EXAMPLE}."
    )
    return read_json_file(path, PseudonymRegistry, corrupt_error) or PseudonymRegistry()
