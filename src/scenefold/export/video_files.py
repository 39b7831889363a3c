"""Read the frame indexes of a selection's video files, several files at a time."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from loky import cpu_count

from scenefold.core.errors import DataError
from scenefold.export.selection import Selection
from scenefold.workspace.videos.frame_index import FrameIndex, read_frame_index

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


def map_frame_indexes(
    selection: Selection, function: Callable[[str, FrameIndex], Result], consequence: str
) -> dict[str, Result]:
    """Map the id of each video of `selection` to `function(video_id, frame_index)`.

    A video is omitted, with a warning that states `consequence`, if its file is missing or corrupt
    or `function` raises `DataError`. Raises `DataError` if every video is omitted.
    """
    paths, directory = selection.find_video_files(), selection.video_directory

    def process_video(video_id: str) -> Result | DataError:
        if video_id not in paths:
            return DataError(f"{directory} has no file for it")
        try:
            return function(video_id, read_frame_index(paths[video_id]))
        except DataError as error:
            return DataError(f"{paths[video_id]} is unusable: {error}")

    video_ids, results = selection.videos["video_id"].to_pylist(), {}
    with ThreadPoolExecutor(cpu_count()) as threads:  # Each mostly waits for ffmpeg.
        for video_id, result in zip(video_ids, threads.map(process_video, video_ids), strict=True):
            if isinstance(result, DataError):
                logger.warning("Video %s %s, because %s.", video_id, consequence, result)
            else:
                results[video_id] = result
    if not results:
        raise DataError(f"No video file in {directory} is usable. Replace the files listed above.")
    return results
