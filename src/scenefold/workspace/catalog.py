"""Load a workspace's video catalog from its catalog file, its video files, or both."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.errors import DataError, UsageError
from scenefold.formats.catalog import CATALOG_SCHEMA, check_catalog_size, parse_catalog
from scenefold.stages.select import find_videos_without_duration
from scenefold.workspace import Workspace
from scenefold.workspace.videos.inventory import group_video_files_by_id
from scenefold.workspace.videos.library import VideoLibrary


def load_catalog(workspace: Workspace, process_count: int) -> pa.Table:
    """Return the workspace's catalog table, probing video files for required missing durations.

    A duration stays null if the video has no file or probing fails. Up to `process_count` files
    are probed at once.
    """
    catalog = list_videos(workspace)
    unmeasured_videos = find_videos_without_duration(catalog, workspace.settings.select)
    if not (ids_without_duration := unmeasured_videos["video_id"].to_pylist()):
        return catalog
    results = VideoLibrary(workspace, process_count).probe(ids_without_duration)
    durations = pa.array([result.measured_ms for result in results.values()], pa.int64())
    measured_ms = durations.take(pc.index_in(catalog["video_id"], pa.array(results, pa.string())))
    return set_columns(catalog, duration_ms=pc.coalesce(catalog["duration_ms"], measured_ms))


def list_videos(workspace: Workspace) -> pa.Table:
    """Return the workspace's catalog table without probing any video file.

    Raises `DataError` if required durations are missing and `videos.folder` is unset.
    """
    settings = workspace.settings
    if workspace.catalog is None:
        return _build_catalog_from_files(workspace)
    catalog = read_catalog(workspace.catalog, settings.select.split, settings.splits.group_by)
    ids_without_duration = find_videos_without_duration(catalog, settings.select)["video_id"]
    if len(ids_without_duration) and settings.videos.folder is None:
        raise DataError(
            f"The catalog {workspace.catalog} has no duration for "
            f"{len(ids_without_duration):,} of its videos, "
            f"such as {ids_without_duration[0].as_py()!r}. Add a `duration` column in seconds, or "
            "provide the video files with `--videos DIR` or the setting `videos.folder`."
        )
    return catalog


def read_catalog(path: Path, charades_split: str = "test", group_by: str | None = None) -> pa.Table:
    """Parse the catalog file at `path`. `group_by` names the column that groups videos for splits.

    Raises `UsageError` if the file cannot be opened, and `DataError` if it is invalid.
    """
    try:
        check_catalog_size(path.stat().st_size)
        return parse_catalog(path.name, path.read_bytes(), charades_split, group_by)
    except OSError as error:
        raise UsageError(
            f"The catalog {path} cannot be opened ({error.strerror}). Check the `catalog` setting."
        ) from error
    except DataError as error:
        raise DataError(f"The catalog {path} is invalid: {error}") from error


def _build_catalog_from_files(workspace: Workspace) -> pa.Table:
    """Return a catalog table with one row, and no duration, per video id in `videos.folder`."""
    if workspace.settings.videos.folder is None:
        raise UsageError("No video source is configured. Set `catalog` or `videos.folder`.")
    if workspace.settings.splits.group_by is not None:
        raise UsageError("`splits.group_by` names a column of the catalog. Set `catalog` too.")
    paths_by_id = group_video_files_by_id(workspace)
    if not paths_by_id:
        directory = workspace.resolve_path(workspace.settings.videos.folder)
        raise DataError(
            f"{directory} contains no video files. Add them, each named by its video id."
        )
    for video_id, (first_path, *other_paths) in paths_by_id.items():
        if any("\ud800" <= character <= "\udfff" for character in video_id):
            raise DataError(f"The name of {first_path!a} is not UTF-8. Rename the file.")
        # Files in the same directory are encodings of one video. Others may be different videos.
        if conflicts := [
            p for p in other_paths if p.parent != first_path.parent and not p.samefile(first_path)
        ]:
            raise DataError(
                f"{first_path} and {conflicts[0]} have the same video id, {video_id}. Rename one."
            )
    return pa.Table.from_pylist(
        [{"video_id": video_id} for video_id in sorted(paths_by_id)], CATALOG_SCHEMA
    )
