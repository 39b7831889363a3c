"""Serve video files, their frame times, and transcodes of files that a browser cannot decode."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace.videos.inventory import get_file_fingerprint
from scenefold.workspace.videos.probe import read_frame_timestamps
from scenefold.workspace.videos.transcode import transcode_video

_PROBE_TIMEOUT_SECONDS = 120


def create_router(
    find_video_path: Callable[[str], Path | None], transcode_directory: Path
) -> APIRouter:
    """Create the routes for video files, frame times and transcoding.

    `find_video_path` maps a video id to its file, or None. Transcoded files are cached in
    `transcode_directory`.
    """
    router, transcode_lock = APIRouter(), threading.Lock()

    def get_original_path(video_id: str) -> Path:
        path = find_video_path(video_id)
        if path is None or not path.is_file():
            raise HTTPException(404, "The workspace has no file for this video.")
        return path

    def ensure_transcoded(video_id: str) -> Path:
        path = get_original_path(video_id)
        cache_key = sha256(get_file_fingerprint(path).encode()).hexdigest()
        output_path = transcode_directory / f"{cache_key}.mp4"
        if not output_path.exists():
            with transcode_lock:
                if not output_path.exists():
                    _transcode_video(path, output_path)
        return output_path

    @router.get("/media")
    def get_video_file(id: str, transcoded: bool = False) -> FileResponse:
        return FileResponse(ensure_transcoded(id) if transcoded else get_original_path(id))

    @router.get("/api/transcode")
    def prepare_transcode(id: str) -> None:
        ensure_transcoded(id)

    @router.get("/api/frames")
    def get_frame_times(id: str) -> list[float]:
        path = get_original_path(id)
        return _read_frame_times(path, get_file_fingerprint(path))

    return router


@lru_cache(maxsize=16)
def _read_frame_times(path: Path, _fingerprint: str) -> list[float]:
    """Return the start time of each frame in seconds. `_fingerprint` is only a cache key.

    Times are rounded up to the millisecond, so that each lies within its own frame.
    """
    starts_ms = (
        round(start * MS_PER_SECOND, 6)
        for start in read_frame_timestamps(path, _PROBE_TIMEOUT_SECONDS)
    )
    return [math.ceil(start_ms) / MS_PER_SECOND for start_ms in starts_ms]


def _transcode_video(input_path: Path, output_path: Path) -> None:
    """Call `transcode_video`, and explain a failure to the reviewer."""
    try:
        transcode_video(input_path, output_path)
    except DataError as error:
        raise DataError(
            f"This browser cannot play {input_path.name}, and ffmpeg could not transcode it "
            f"({error}). You can still make all decisions."
        ) from error
