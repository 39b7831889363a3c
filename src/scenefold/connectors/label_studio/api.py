"""List a Label Studio server's accounts, projects and tasks as typed records."""

from itertools import count
from typing import Any

from pydantic import BaseModel

from scenefold.connectors.label_studio.client import LabelStudioClient

_TASK_PAGE_SIZE = 500


class Account(BaseModel):
    """A user of the server."""

    id: int
    email: str = ""
    first_name: str = ""
    last_name: str = ""


class Project(BaseModel):
    """A project. `created_at` distinguishes it from one with the same id on another server."""

    id: int
    created_at: str
    description: str | None = None
    label_config: str | None = None
    expert_instruction: str | None = None


class Annotation(BaseModel):
    """A submitted or skipped annotation, with the ids of its author and of its last editor."""

    id: int
    completed_by: int | None
    updated_by: int | None = None
    was_cancelled: bool = False
    result: list[Any] | None


class Task(BaseModel):
    """One video in one project."""

    id: int
    data: dict[str, Any]
    annotations: list[Annotation]
    draft_exists: bool
    """The API's field `drafts` lists only those of the token's own account."""

    @property
    def is_started(self) -> bool:
        """Whether anyone has submitted, skipped or drafted an annotation."""
        return bool(self.annotations or self.draft_exists)

    @property
    def video_id(self) -> str:
        """The id of the video, or "" if the task is not from a kit."""
        return str(self.data.get("video_id", ""))


class _ProjectPage(BaseModel):
    next: str | None
    results: list[Project]


class _TaskPage(BaseModel):
    total: int
    tasks: list[Task]


def list_accounts(client: LabelStudioClient) -> list[Account]:
    """Return the accounts of the token's organization."""
    return client.get("api/users/", list[Account])


def list_projects(client: LabelStudioClient) -> list[Project]:
    """Return the projects of the token's organization."""
    projects: list[Project] = []
    include = ",".join(Project.model_fields)
    for number in count(1):
        page = client.get(
            "api/projects/", _ProjectPage, include=include, page=number, page_size=100
        )
        projects += page.results
        if not page.next:
            break
    return projects


def list_tasks(client: LabelStudioClient, project_id: int) -> list[Task]:
    """Return the tasks of the project `project_id`, in order of creation.

    The export endpoint is not used, because the server keeps a copy of every export on its disk.
    """
    tasks: list[Task] = []
    for number in count(1):
        page = client.get(
            "api/tasks/",
            _TaskPage,
            project=project_id,
            fields="all",
            include=",".join(Task.model_fields | Annotation.model_fields),
            resolve_uri="false",
            page=number,
            page_size=_TASK_PAGE_SIZE,
        )
        tasks += page.tasks
        if len(tasks) >= page.total or not page.tasks:
            break
    return tasks
