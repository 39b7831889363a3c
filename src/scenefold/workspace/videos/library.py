"""Probe a workspace's video files and extract frames from them, several files at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from scenefold.workspace import Workspace
from scenefold.workspace.videos.duration_cache import probe_with_cache
from scenefold.workspace.videos.frames import extract_frames
from scenefold.workspace.videos.inventory import find_video_files
from scenefold.workspace.videos.probe import ProbeResult

Result = TypeVar("Result")


class VideoLibrary:
    """The video files of `workspace`, read by up to `process_count` ffmpeg processes at once."""

    def __init__(self, workspace: Workspace, process_count: int) -> None:
        self._workspace, self._process_count = workspace, process_count

    @cached_property
    def paths_by_id(self) -> dict[str, Path]:
        return find_video_files(self._workspace)

    def probe(self, video_ids: Iterable[str]) -> dict[str, ProbeResult]:
        """Return the probe result of each of `video_ids` that has a file."""
        return self._map_videos(
            lambda video_id: probe_with_cache(self._workspace, self.paths_by_id[video_id]),
            video_ids,
        )

    def extract_frames(self, times_by_id: Mapping[str, Sequence[float]]) -> dict[str, list[bytes]]:
        """Return a JPEG for each time in seconds, for each video that has a file."""
        return self._map_videos(
            lambda video_id: extract_frames(self.paths_by_id[video_id], times_by_id[video_id]),
            times_by_id,
        )

    def _map_videos(
        self, function: Callable[[str], Result], video_ids: Iterable[str]
    ) -> dict[str, Result]:
        present_ids = [video_id for video_id in video_ids if video_id in self.paths_by_id]
        if self._process_count == 1:
            return {video_id: function(video_id) for video_id in present_ids}
        with ThreadPoolExecutor(self._process_count) as threads:  # Each only waits for ffmpeg.
            return dict(zip(present_ids, threads.map(function, present_ids), strict=True))
