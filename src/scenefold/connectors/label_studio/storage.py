"""Make a project serve the video files from the directories that they are in."""

import os
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx2
from pydantic import BaseModel

from scenefold.connectors.label_studio.client import LabelStudioClient, LabelStudioError
from scenefold.formats.kit import PLAYABLE_DIRECTORY, Kit
from scenefold.formats.label_studio.kit import get_video_url
from scenefold.workspace import Workspace
from scenefold.workspace.kits.files import KITS_DIRECTORY

_STORAGES_PATH = "api/storages/localfiles/"


class _Storage(BaseModel):
    path: str | None


def serve_videos(
    client: LabelStudioClient, project_id: int, kit: Kit, workspace: Workspace
) -> dict[str, str]:
    """Return the URLs of the videos of `kit` by id, omitting those that have no file.

    Unless `kits.video_url` is set, their directories are added to the project as local storages.
    """
    if kit.settings.video_url:
        return {video.id: get_video_url(kit, video) for video in kit.videos}
    if not (files_by_directory := _group_files(kit, workspace)):
        return {}
    storages = client.get(_STORAGES_PATH, list[_Storage], project=project_id)
    common_root = os.path.commonpath([directory.parent for directory in files_by_directory])
    remedy = (
        "Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and with "
        f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT set to {common_root} or a directory above it. "
        "If it cannot read that path, serve the videos elsewhere and set `video_url` under [kits]."
    )
    urls: dict[str, str] = {}
    for directory, files in files_by_directory.items():
        if str(directory) not in {storage.path for storage in storages}:
            # The filter matches no file, so that pressing Sync creates no task.
            storage = {"title": directory.name, "path": str(directory), "regex_filter": "^$"}
            response = client.request(
                "POST",
                _STORAGES_PATH,
                [httpx2.codes.BAD_REQUEST],
                json=storage | {"project": project_id},
            )
            if response.is_error:
                reason = client.format_rejection(response)
                raise LabelStudioError(
                    f"Label Studio cannot serve {directory} ({reason}). {remedy}"
                )
        root = _find_document_root(client, directory, next(iter(files.values())))
        if root is None:
            raise LabelStudioError(
                f"Label Studio does not serve the files in {directory}. {remedy}"
            )
        base_path = urlsplit(client.url).path
        urls |= {id: base_path + _build_file_url(path, root) for id, path in files.items()}
    return urls


def _group_files(kit: Kit, workspace: Workspace) -> dict[Path, dict[str, Path]]:
    """Return the absolute path of each video or of its playable copy, by directory and video id."""
    copy_directory = workspace.root / KITS_DIRECTORY / kit.annotator / PLAYABLE_DIRECTORY
    video_directory = Path(
        os.path.abspath(workspace.resolve_path(workspace.settings.videos.folder or ""))
    )
    files: dict[Path, dict[str, Path]] = {}
    for video in kit.videos:
        if copy_name := kit.playable_names.get(video.id):
            files.setdefault(copy_directory, {})[video.id] = copy_directory / copy_name
        elif video.file:
            files.setdefault(video_directory, {})[video.id] = video_directory / video.path
    return files


def _find_document_root(client: LabelStudioClient, directory: Path, sample: Path) -> Path | None:
    """Return the ancestor of `directory` relative to which the server serves the file `sample`.

    No endpoint states the document root, so this requests one byte for each candidate.
    """
    allowed_statuses = [httpx2.codes.FORBIDDEN, httpx2.codes.NOT_FOUND]
    for root in reversed(directory.parents):
        url = _build_file_url(sample, root)
        if client.request("GET", url, allowed_statuses, headers={"Range": "bytes=0-0"}).is_success:
            return root
    return None


def _build_file_url(path: Path, document_root: Path) -> str:
    return f"/data/local-files/?d={quote(path.relative_to(document_root).as_posix())}"
