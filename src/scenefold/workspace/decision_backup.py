"""`kept/`: a backup of `decisions/`, with which a build detects missing decisions. Private."""

from collections.abc import Sequence
from pathlib import Path

from scenefold.stages.decisions.decision import Decision
from scenefold.workspace import Workspace
from scenefold.workspace.decision_log import BACKUP_DIRECTORY, read_log, write_decision_lines


def read_backup_log(workspace_root: Path) -> list[Decision]:
    """Return the decisions in the workspace's backup log, oldest first."""
    return read_log(workspace_root / BACKUP_DIRECTORY / "decisions")


def back_up_decisions(workspace: Workspace, decisions: Sequence[Decision]) -> None:
    """Append `decisions` to the workspace's backup log."""
    with workspace.lock("decisions"):
        write_decision_lines([workspace.root / BACKUP_DIRECTORY / "decisions"], decisions)
