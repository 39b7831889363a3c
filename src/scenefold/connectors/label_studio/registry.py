"""`label-studio.json`: the project of each annotator. This is user data, not a cache."""

from collections.abc import Sequence
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from scenefold.connectors.label_studio.api import Project
from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.formats.regions import format_validation_error
from scenefold.workspace import Workspace

REGISTRY_FILE = "label-studio.json"


class ProjectRecord(BaseModel, extra="forbid"):
    """Identifies one annotator's project, whatever its title or the server's URL."""

    key: str = Field(default_factory=lambda: uuid4().hex)
    """Saved before the project is created, and written into its description."""
    id: int | None = None
    created_at: str | None = None
    field_hashes: dict[str, str] = {}
    """The hashes of the template and instructions that were last written, to detect edits."""

    def find_project(self, projects: Sequence[Project]) -> Project | None:
        """Return the recorded project, or else the oldest one whose description has the key."""
        matches = [
            project
            for project in projects
            if (project.id, project.created_at) == (self.id, self.created_at)
        ] or [project for project in projects if self.key in (project.description or "")]
        return min(matches, key=lambda project: project.id, default=None)


class Registry(BaseModel, extra="forbid"):
    """The contents of `label-studio.json`."""

    format: Literal[1] = 1
    projects: dict[str, ProjectRecord] = {}
    """By annotator."""


def load_registry(workspace: Workspace) -> Registry:
    """Load the registry of `workspace`, or an empty one if the file does not exist."""
    path = workspace.root / REGISTRY_FILE
    try:
        return Registry.model_validate_json(path.read_bytes()) if path.exists() else Registry()
    except ValidationError as error:
        raise UsageError(
            f"{path} cannot be read ({format_validation_error(error)}). "
            "Fix it, or restore a backup."
        ) from error


def save_registry(workspace: Workspace, registry: Registry) -> None:
    """Write `registry` to `workspace` atomically."""
    content = f"{registry.model_dump_json(indent=2)}\n".encode()
    write_atomically(workspace.root / REGISTRY_FILE, content)
