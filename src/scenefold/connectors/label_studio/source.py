"""Fetch each annotator's annotations as one file that changes only when their work does."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain
from typing import Any

from scenefold.connectors.label_studio.accounts import match_accounts
from scenefold.connectors.label_studio.api import Task, list_accounts, list_projects, list_tasks
from scenefold.connectors.label_studio.client import LabelStudioClient
from scenefold.connectors.label_studio.pulled_file import (
    PulledTask,
    get_pulled_key,
    group_submitted_tasks,
    read_pulled_tasks,
)
from scenefold.connectors.label_studio.registry import load_registry
from scenefold.connectors.source import SourceFile
from scenefold.core.errors import DataError
from scenefold.formats.label_studio.tasks import ASSIGNEE_KEY, EDITOR_KEY
from scenefold.workspace import Workspace


class LabelStudioSource:
    """The projects that `scenefold kits` created for `workspace` on the server at `url`.

    A video whose annotations were deleted on the server stays in its file, unless `delete` is set.
    """

    def __init__(self, workspace: Workspace, url: str, token: str | None, delete: bool) -> None:
        self._workspace, self._url, self._token, self._delete = workspace, url, token, delete
        self._contents: dict[str, bytes] = {}

    def list_files(self) -> list[SourceFile]:
        """Download all projects, and return a file for each annotator who has started."""
        records = load_registry(self._workspace).projects
        with closing(LabelStudioClient(self._url, self._token)) as client:
            projects = list_projects(client)
            tasks_by_annotator = {
                annotator: list_tasks(client, project.id) if project else []
                for annotator, record in records.items()
                for project in [record.find_project(projects)]
            }
            accounts = list_accounts(client)
        if self._delete and not any(t.annotations for t in chain(*tasks_by_annotator.values())):
            return []  # The server may have been reset. A pull deletes nothing for an empty source.
        annotators = match_accounts(accounts, records)
        users = {
            account.id: {"email": account.email, "annotator": annotators.get(account.id, "")}
            for account in accounts
        }
        files = []
        for annotator, tasks in tasks_by_annotator.items():
            entries = [_convert_task(task, annotator, users) for task in tasks if task.annotations]
            key = get_pulled_key(annotator)
            try:
                if entries or (self._workspace.submissions / key).exists():
                    files.append(self._build_file(annotator, entries))
            except DataError as error:
                files.append(SourceFile(key, "", read_error=str(error)))
        return files

    def read_file(self, file: SourceFile) -> bytes:
        """Return the content of `file`, as `list_files` downloaded it."""
        return self._contents[file.key]

    def _build_file(self, annotator: str, tasks: list[PulledTask]) -> SourceFile:
        """Store the content of the file of `annotator`: `tasks`, and those that are retained."""
        submitted_tasks = group_submitted_tasks(tasks)
        previous_tasks = [] if self._delete else read_pulled_tasks(self._workspace, annotator)
        retained_tasks = {
            name: group
            for name, group in group_submitted_tasks(previous_tasks).items()
            if name not in submitted_tasks
        }
        key = get_pulled_key(annotator)
        self._contents[key] = content = _serialize_tasks(chain(tasks, *retained_tasks.values()))
        version = hashlib.sha256(content).hexdigest()
        return SourceFile(key, version, len(content), missing_parts=tuple(retained_tasks))


def _convert_task(task: Task, annotator: str, users: Mapping[int, dict[str, str]]) -> PulledTask:
    """Return `task` in the layout of a JSON export, without drafts, counters and timestamps."""

    def get_user(user_id: int | None) -> dict[str, Any]:
        return {"id": user_id or 0, **users.get(user_id or 0, {"annotator": ""})}

    annotations = [
        {
            "id": annotation.id,
            "completed_by": get_user(annotation.completed_by),
            EDITOR_KEY: get_user(annotation.updated_by or annotation.completed_by),
            "was_cancelled": annotation.was_cancelled,
            "result": annotation.result,
        }
        for annotation in sorted(task.annotations, key=lambda annotation: annotation.id)
    ]
    return {
        "id": task.id,
        "data": task.data | {ASSIGNEE_KEY: annotator},
        "annotations": annotations,
    }


def _serialize_tasks(tasks: Iterable[PulledTask]) -> bytes:
    """Return `tasks` as canonical JSON with one task per line, in order of their ids."""
    lines = sorted(
        (task["id"], json.dumps(task, ensure_ascii=False, sort_keys=True)) for task in tasks
    )
    return ("[\n" + ",\n".join(line for _, line in lines) + "\n]\n").encode()
