"""List and fingerprint the files in the video directory. Fast to import."""

import os
from collections.abc import Iterator
from pathlib import Path

from scenefold.core.errors import UsageError
from scenefold.core.files import VIDEO_SUFFIXES
from scenefold.core.text import normalize_text
from scenefold.workspace import Workspace


def find_video_files(workspace: Workspace) -> dict[str, Path]:
    """Map each video id to its preferred file. Empty if `videos.folder` is unset."""
    return {video_id: paths[0] for video_id, paths in group_video_files_by_id(workspace).items()}


def group_video_files_by_id(workspace: Workspace) -> dict[str, list[Path]]:
    """Map each video id to all files named after it, best browser support first."""
    if workspace.settings.videos.folder is None:
        return {}
    directory = workspace.resolve_path(workspace.settings.videos.folder)
    if not directory.is_dir():
        raise UsageError(f"The video directory {directory} does not exist. Fix `videos.folder`.")
    return group_directory_files_by_id(directory)


def group_directory_files_by_id(directory: Path) -> dict[str, list[Path]]:
    """Map each video id to all files under `directory` named after it, in order of preference."""
    paths_by_id: dict[str, list[Path]] = {}
    for path in sorted(
        _walk_video_files(directory), key=lambda p: (VIDEO_SUFFIXES.index(p.suffix.lower()), p)
    ):
        # Normalised like video ids, because macOS stores "é" as two code points.
        paths_by_id.setdefault(normalize_text(path.stem), []).append(path)
    return paths_by_id


def _walk_video_files(directory: Path) -> Iterator[Path]:
    """Yield the non-hidden video files under `directory`, following symlinks but not cycles."""
    visited = set()
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        for path in (Path(parent, name) for name in file_names if not name.startswith(".")):
            if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
                yield path


def get_file_fingerprint(path: Path) -> str:
    """Return a string that changes whenever the file at `path` does.

    It includes `ctime`, which, unlike `mtime`, cannot be reset.
    """
    stat = path.stat()
    return f"{path!a} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def get_failure_marker_path(workspace: Workspace) -> Path:
    """Return the path of the file that gets new content whenever probing a video fails."""
    return workspace.duration_cache / "failed"


def get_video_fingerprints(workspace: Workspace) -> list[str]:
    """Return cache-key strings that change when a video file changes or probing has failed.

    A failure changes them because it may be transient, so the next build must probe again.
    """
    marker_path = get_failure_marker_path(workspace)
    last_failure = [marker_path.read_text("ascii")] if marker_path.is_file() else []
    return [*map(get_file_fingerprint, find_video_files(workspace).values()), *last_failure]
