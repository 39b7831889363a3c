"""Add and remove the tasks of a project. A task with an annotation or a draft is never removed."""

from collections.abc import Collection, Mapping, Sequence

from pydantic import BaseModel

from scenefold.connectors.label_studio.api import Task
from scenefold.connectors.label_studio.client import LabelStudioClient
from scenefold.formats.kit import Kit
from scenefold.formats.label_studio.kit import build_task_data
from scenefold.formats.label_studio.tasks import ASSIGNEE_KEY

_UNSTARTED_FILTER = {
    "conjunction": "and",
    "items": [
        {"filter": f"filter:tasks:{column}", "operator": "equal", "type": type_name, "value": value}
        for column, type_name, value in [
            ("total_annotations", "Number", 0),
            ("cancelled_annotations", "Number", 0),
            ("draft_exists", "Boolean", False),
        ]
    ],
}
"""The server applies it when it deletes, so a task that was started after the listing is kept."""


class _ActionResult(BaseModel):
    processed_items: int


def add_tasks(
    client: LabelStudioClient,
    project_id: int,
    tasks: Sequence[Task],
    kit: Kit,
    video_urls: Mapping[str, str],
) -> int:
    """Import the videos of `kit` that are not among `tasks`, and return their number.

    `video_urls` maps video ids to URLs, and also updates the existing `tasks`.
    """
    for task in tasks:
        if (url := video_urls.get(task.video_id)) and url != task.data.get("video"):
            data = task.data | {"video": url}
            client.request("PATCH", f"api/tasks/{task.id}/", json={"data": data})
    existing_ids = {task.video_id for task in tasks}
    new_tasks = [
        {"data": build_task_data(kit, video, video_urls.get(video.id))}
        for video in kit.videos
        if video.id not in existing_ids
    ]
    if new_tasks:
        client.request("POST", f"api/projects/{project_id}/import", json=new_tasks)
    return len(new_tasks)


def remove_tasks(
    client: LabelStudioClient,
    project_id: int,
    tasks: Sequence[Task],
    annotator: str,
    needed_ids: Collection[str],
) -> int:
    """Delete the unstarted `tasks` of `annotator` that are duplicates or not in `needed_ids`.

    Returns their number. A task that was not created for a kit is kept.
    """
    task_ids, covered_ids = [], {task.video_id for task in tasks if task.is_started}
    for task in tasks:
        if task.is_started or task.data.get(ASSIGNEE_KEY) != annotator:
            continue
        if task.video_id in needed_ids and task.video_id not in covered_ids:
            covered_ids.add(task.video_id)
        else:
            task_ids.append(task.id)
    if not task_ids:
        return 0
    response = client.request(
        "POST",
        "api/dm/actions/",
        params={"id": "delete_tasks", "project": project_id},
        json={"selectedItems": {"all": False, "included": task_ids}, "filters": _UNSTARTED_FILTER},
    )
    return client.parse_response(response, _ActionResult).processed_items
