"""Add a playable copy to a kit for each of its videos that a browser cannot play."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

from scenefold.core.errors import DataError
from scenefold.core.progress import ProgressCallback
from scenefold.formats.kit import PLAYABLE_DIRECTORY, Kit, KitVideo
from scenefold.workspace.videos.transcode import needs_transcoding, transcode_video


def plan_playable_copies(videos: Iterable[KitVideo], stems: dict[str, str]) -> dict[str, str]:
    """Map the id of each of `videos` that needs a copy to its file name, based on `stems`."""
    files = {video.id: video.file for video in videos if video.file}
    with ThreadPoolExecutor() as executor:
        is_unplayable = executor.map(needs_transcoding, files.values())
    return {video_id: f"{stems[video_id]}.mp4" for video_id in compress(files, is_unplayable)}


def write_playable_copies(
    kits_directory: Path, kits: Iterable[Kit], progress: ProgressCallback
) -> None:
    """Write the missing `playable_names` files of `kits`, transcoding each video once."""
    paths_by_source: dict[Path, list[Path]] = {}
    for kit in kits:
        for video in kit.videos:
            if video.file and (name := kit.playable_names.get(video.id)):
                path = kits_directory / kit.annotator / PLAYABLE_DIRECTORY / name
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    paths_by_source.setdefault(video.file, []).append(path)
    for index, (source, (first_path, *other_paths)) in enumerate(paths_by_source.items()):
        progress("Converting videos", index, len(paths_by_source))
        try:
            transcode_video(source, first_path)
        except DataError as error:
            raise DataError(
                f"Label Studio cannot play {source}, and ffmpeg could not convert it ({error}). "
                "Replace it with an H.264 MP4 file, and run `scenefold kits` again."
            ) from error
        for path in other_paths:
            Path(shutil.copyfile(first_path, path.with_suffix(".part"))).replace(path)
