"""Extract JPEG frames from a video file."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import ffmpeg

from scenefold.workspace.videos.ffmpeg_runner import (
    open_video,
    run_ffmpeg,
    uses_container_timestamps,
)

_TIMEOUT_SECONDS = 60
_JPEG_SIGNATURE = b"\xff\xd8\xff"


def extract_frames(path: Path, seconds: Sequence[float], width: int = 240) -> list[bytes]:
    """Return a JPEG of the video at `path`, `width` pixels wide, for each time in `seconds`.

    Returns an empty list if any of the frames cannot be extracted.
    """
    if not seconds:
        return []
    distinct_times = list(dict.fromkeys(seconds))
    try:
        seek_options = {"seek_timestamp": 1} if uses_container_timestamps(path) else {}
        inputs = [open_video(path, ss=time, **seek_options) for time in distinct_times]
        frame_streams = [video["V:0"].filter("trim", end_frame=1) for video in inputs]
        concatenated = (
            ffmpeg.concat(*frame_streams).filter("scale", width, -2).filter("setpts", "N/TB")
        )
        output = concatenated.output("pipe:", format="image2pipe", vcodec="mjpeg", qscale=6, r=1)
        jpegs = run_ffmpeg(output, _TIMEOUT_SECONDS).stdout.split(_JPEG_SIGNATURE)[1:]
    except (OSError, subprocess.TimeoutExpired):
        return []
    if len(jpegs) != len(distinct_times):
        return []
    jpegs_by_time = dict(zip(distinct_times, jpegs, strict=True))
    return [_JPEG_SIGNATURE + jpegs_by_time[time] for time in seconds]
