"""Derive semantic version numbers from the changes to labels and videos."""

from typing import Literal

from pydantic import BaseModel

VERSION_PATTERN = r"[0-9]+\.[0-9]+\.[0-9]+"
FIRST_VERSION = "1.0.0"

ChangeLevel = Literal["major", "minor", "patch"]

LABEL_CHANGE_KINDS = (
    "added", "removed", "retimed", "reworded", "lost_consensus", "gained_consensus"
)  # fmt: skip
"""The fields of `ChangeCounts` that count labels. The last two count otherwise unchanged ones."""
_ADDITION_KINDS = {"added", "gained_consensus", "videos_added", "relations_added"}


class ChangeCounts(BaseModel):
    """The number of changes of each kind between two releases. See `LABEL_CHANGE_KINDS`."""

    added: int = 0
    removed: int = 0
    retimed: int = 0
    reworded: int = 0
    lost_consensus: int = 0
    gained_consensus: int = 0
    videos_added: int = 0
    videos_removed: int = 0
    durations_changed: int = 0
    splits_changed: int = 0
    relations_added: int = 0
    relations_removed: int = 0

    def to_display_counts(self) -> dict[str, int]:
        """Return the non-zero counts keyed by display name, such as "videos added"."""
        return {kind.replace("_", " "): count for kind, count in self if count}

    def __str__(self) -> str:
        return format_changes(self.to_display_counts())


def get_change_level(changes: ChangeCounts, changed_components: list[str]) -> ChangeLevel:
    """Return the version component that `changes` and `changed_components` increment.

    Edits and removals are major, additions or a new format are minor, and the rest is a patch.
    Scores count only consensus labels, so losing consensus is a removal and gaining it an addition.
    """
    kinds = {kind for kind, count in changes if count}
    if kinds - _ADDITION_KINDS:
        return "major"
    return "minor" if kinds or "format" in changed_components else "patch"


def format_changes(changes: dict[str, int]) -> str:
    """Format `changes`, which are counts by display name, as in "2 added, 1 video added"."""
    return ", ".join(
        f"{count:,} {kind.replace('s ', ' ') if count == 1 else kind}"
        for kind, count in changes.items()
    )


def parse_version(version: str) -> list[int]:
    """Return the integer components of `version`, for use as a sort key."""
    return [int(component) for component in version.split(".")]


def is_newer_version(version: str | None, baseline: str | None) -> bool:
    """Return whether `version` is newer than `baseline`. None is older than every version."""
    return parse_version(version or "0") > parse_version(baseline or "0")


def bump_version(previous_version: str, level: ChangeLevel) -> str:
    """Return `previous_version` with the component `level` incremented and lower ones reset."""
    major, minor, patch = parse_version(previous_version)
    return {
        "major": f"{major + 1}.0.0",
        "minor": f"{major}.{minor + 1}.0",
        "patch": f"{major}.{minor}.{patch + 1}",
    }[level]
