"""Locate and read the file in `submissions/` that an annotator's project is pulled into."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from scenefold.core.errors import DataError
from scenefold.formats.regions import format_validation_error
from scenefold.workspace import Workspace


class PulledTask(TypedDict):
    """A task in the layout of a JSON export."""

    id: int
    data: dict[str, Any]
    annotations: list[dict[str, Any]]


def get_pulled_key(annotator: str) -> str:
    """Return the path of the file of `annotator`, relative to `submissions/`."""
    return f"{annotator}/label-studio.json"


def read_pulled_tasks(workspace: Workspace, annotator: str) -> list[PulledTask]:
    """Return the tasks in the file of `annotator`, or [] if it does not exist."""
    path = workspace.submissions / get_pulled_key(annotator)
    try:
        return TypeAdapter(list[PulledTask]).validate_json(path.read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError as error:
        raise DataError(
            f"{path} is not a file that `scenefold pull` wrote ({format_validation_error(error)}). "
            "Rename or delete it."
        ) from error


def group_submitted_tasks(tasks: list[PulledTask]) -> dict[str, list[PulledTask]]:
    """Group the `tasks` that have a submitted annotation by video id, or else by task id."""
    groups: dict[str, list[PulledTask]] = {}
    for task in tasks:
        if not all(annotation.get("was_cancelled") for annotation in task["annotations"]):
            name = str(task["data"].get("video_id", f"task {task['id']}"))
            groups.setdefault(name, []).append(task)
    return groups
