"""Cut the clips of many videos in parallel, and record each finished one in the journal."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from scenefold.core.errors import DataError
from scenefold.export.journal import Journal, JournalEntry
from scenefold.workspace.videos.clip_cutter import (
    ClipCutter,
    EncoderOptions,
    FrameRange,
    group_into_batches,
)
from scenefold.workspace.videos.frame_index import read_frame_index


class Clip(NamedTuple):
    """A clip to cut. `name` and `inputs_hash` are those of its `JournalEntry`."""

    name: str
    inputs_hash: str
    start_ms: int
    end_ms: int


class ClipScheduler:
    """Runs up to `worker_count` ffmpeg processes, and passes new entries to `on_installed`."""

    def __init__(
        self,
        journal: Journal,
        options: EncoderOptions,
        worker_count: int,
        on_installed: Callable[[list[JournalEntry]], None],
    ) -> None:
        self._journal, self._options, self._on_installed = journal, options, on_installed
        self._cancel_event = Event()
        # A video thread only waits for ffmpeg threads. It bounds the frame indexes in memory.
        self._video_threads = ThreadPoolExecutor(worker_count)
        self._ffmpeg_threads = ThreadPoolExecutor(worker_count)

    def cut_videos(self, clips_by_path: Mapping[Path, Sequence[Clip]]) -> dict[Path, str]:
        """Cut the clips of each video file, and return the reason for each file that failed.

        On an exception, such as `KeyboardInterrupt`, the running ffmpeg processes are killed.
        """
        try:
            paths_by_future = {
                self._video_threads.submit(self._cut_video, path, clips): path
                for path, clips in clips_by_path.items()
            }
            reasons = {paths_by_future[f]: f.result() for f in as_completed(paths_by_future)}
            return {path: reason for path, reason in reasons.items() if reason}
        finally:
            self._cancel_event.set()
            self._video_threads.shutdown(cancel_futures=True)
            self._ffmpeg_threads.shutdown(cancel_futures=True)

    def _cut_video(self, path: Path, clips: Sequence[Clip]) -> str | None:
        """Cut `clips` from the file `path`, and return the reason if that fails."""
        try:
            index = self._ffmpeg_threads.submit(read_frame_index, path, self._cancel_event).result()
            firsts, stops = index.find_frame_ranges(
                np.array([clip.start_ms for clip in clips]),
                np.array([clip.end_ms for clip in clips]),
            )
            entries_by_range = defaultdict(list)
            for clip, first, stop in zip(clips, firsts.tolist(), stops.tolist(), strict=True):
                entry = JournalEntry(clip.name, clip.inputs_hash, first, stop - first)
                entries_by_range[FrameRange(first, stop)].append(entry)
            cutter = ClipCutter(index, self._options, self._cancel_event)
            cut_batch = partial(self._cut_batch, cutter, entries_by_range)
            list(self._ffmpeg_threads.map(cut_batch, group_into_batches(entries_by_range)))
        except DataError as error:
            return str(error)
        return None

    def _cut_batch(
        self,
        cutter: ClipCutter,
        entries_by_range: Mapping[FrameRange, list[JournalEntry]],
        batch: list[FrameRange],
    ) -> None:
        with self._journal.create_temporary_directory() as directory:
            for frame_range, path in zip(batch, cutter.cut_batch(batch, directory), strict=True):
                self._journal.install_file(path, entries_by_range[frame_range])
                self._on_installed(entries_by_range[frame_range])
