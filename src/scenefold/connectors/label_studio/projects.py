"""Create and update each annotator's project.

Every step reads the server's state and writes the difference, so it can be repeated or resumed.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from tenacity import retry_if_exception_type

from scenefold.connectors.label_studio.accounts import list_credited_emails
from scenefold.connectors.label_studio.api import Project, list_accounts, list_projects, list_tasks
from scenefold.connectors.label_studio.client import (
    RETRYING,
    LabelStudioClient,
    UnconfirmedRequestError,
)
from scenefold.connectors.label_studio.pulled_file import group_submitted_tasks, read_pulled_tasks
from scenefold.connectors.label_studio.registry import ProjectRecord, load_registry, save_registry
from scenefold.connectors.label_studio.storage import serve_videos
from scenefold.connectors.label_studio.tasks import add_tasks, remove_tasks
from scenefold.core.progress import ProgressCallback
from scenefold.formats.kit import Kit
from scenefold.formats.label_studio.kit import render_project_fields
from scenefold.workspace import Workspace

_MAX_TITLE_LENGTH = 50


class ProjectStatus(NamedTuple):
    """One annotator's project after an update."""

    url: str
    added_count: int
    removed_count: int
    unserved_count: int
    """The number of pending videos that have neither a file nor a URL."""
    emails: list[str]
    """The accounts whose work in the project counts as the annotator's."""


def update_projects(
    workspace: Workspace,
    url: str,
    kits: Sequence[Kit],
    pending_ids: Mapping[str, Collection[str]],
    progress: ProgressCallback,
) -> dict[str, ProjectStatus]:
    """Give each of `kits` a project with a task per video. Return all projects, by annotator.

    `pending_ids` has every annotator's pending videos. Other tasks are deleted if nobody has worked
    on them. The caller must hold the workspace's `kits` lock.
    """
    registry = load_registry(workspace)
    kits_by_annotator = {kit.annotator: kit for kit in kits if kit.videos}
    for annotator in kits_by_annotator:
        registry.projects.setdefault(annotator, ProjectRecord())
    save_registry(workspace, registry)  # The keys identify the projects of an interrupted run.

    def update_project(annotator: str) -> ProjectStatus | None:
        record, kit = registry.projects[annotator], kits_by_annotator.get(annotator)
        project = record.find_project(list_projects(client))
        if kit:
            project = _write_project(client, project, record, kit, workspace.root.name)
            save_registry(workspace, registry)
        if not project:
            return None
        tasks, added_count, unserved_count = list_tasks(client, project.id), 0, 0
        if kit:
            video_urls = serve_videos(client, project.id, kit, workspace)
            added_count = add_tasks(client, project.id, tasks, kit, video_urls)
            unserved_count = len(kit.videos) - len(video_urls)
        # An annotator who deleted a pulled annotation keeps the task, to annotate it again.
        pulled_ids = group_submitted_tasks(read_pulled_tasks(workspace, annotator))
        needed_ids = {*pending_ids.get(annotator, ()), *pulled_ids}
        removed_count = remove_tasks(client, project.id, tasks, annotator, needed_ids)
        project_url = f"{client.url}/projects/{project.id}"
        return ProjectStatus(
            project_url, added_count, removed_count, unserved_count, emails[annotator]
        )

    retrying = RETRYING.copy(retry=retry_if_exception_type(UnconfirmedRequestError))
    statuses = {}
    with closing(LabelStudioClient(url)) as client:
        emails = list_credited_emails(
            list_accounts(client), registry.projects, workspace.settings.reading.tools.annotators
        )
        for index, annotator in enumerate(registry.projects):
            progress("Updating Label Studio", index, len(registry.projects))
            if status := retrying(update_project, annotator):
                statuses[annotator] = status
    return statuses


def _write_project(
    client: LabelStudioClient,
    project: Project | None,
    record: ProjectRecord,
    kit: Kit,
    campaign_name: str,
) -> Project:
    """Create the project of `kit`, or update the fields of `project` that nobody has edited.

    The project's identity and the hashes of the written fields are stored in `record`.
    """
    fields = render_project_fields(kit)
    if project is None:
        response = client.request(
            "POST",
            "api/projects/",
            json={
                "title": f"{kit.annotator} ({campaign_name})"[:_MAX_TITLE_LENGTH],
                "description": f"Created by scenefold. Key: {record.key}",
                "show_instruction": True,
                **fields,
            },
        )
        project = client.parse_response(response, Project)
    elif (project.id, project.created_at) == (record.id, record.created_at):
        fields = {
            name: value
            for name, value in fields.items()
            if getattr(project, name) == value
            or _hash_field(project, name) == record.field_hashes.get(name)
        }
        if any(getattr(project, name) != value for name, value in fields.items()):
            response = client.request("PATCH", f"api/projects/{project.id}/", json=fields)
            project = client.parse_response(response, Project)
    record.id, record.created_at = project.id, project.created_at
    record.field_hashes |= {name: _hash_field(project, name) for name in fields}
    return project


def _hash_field(project: Project, name: str) -> str:
    return hashlib.sha256(str(getattr(project, name)).encode()).hexdigest()
