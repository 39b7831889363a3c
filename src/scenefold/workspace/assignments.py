"""`assignments.json`: the videos assigned to each annotator. This is user data, not a cache."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically


class Assignments(BaseModel, extra="forbid"):
    """The contents of `assignments.json`."""

    format: Literal[1] = 1
    videos: dict[str, list[str]] = {}
    """The assigned video ids, by annotator."""
    files: dict[str, dict[str, list[str]]] = {}
    """The video ids in every workbook or task file ever written, by annotator and file name."""
    annotator_counts: dict[str, int] = {}
    """The number of annotators that a video needs, for those that were given a further one."""
    withdrawn: list[str] = []
    """The annotators whose videos were reassigned. They get no more unless they are named."""


def load_assignments(path: Path) -> Assignments:
    """Load the assignments at `path`, or empty assignments if the file does not exist."""
    if not path.exists():
        return Assignments()
    try:
        return Assignments.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        detail = error.errors()[0]
        location = "".join(f"{key}: " for key in detail["loc"])
        raise UsageError(
            f"{path.name} cannot be read ({location}{detail['msg']}). Fix it, or restore a backup."
        ) from error


def save_assignments(path: Path, assignments: Assignments) -> None:
    """Write `assignments` to `path` atomically."""
    write_atomically(path, f"{assignments.model_dump_json(indent=2)}\n".encode())
