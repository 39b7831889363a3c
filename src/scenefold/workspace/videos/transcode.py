"""Detect videos that browsers cannot play, and transcode them to H.264 in MP4."""

import re
import subprocess
from pathlib import Path

import ffmpeg

from scenefold.core.errors import DataError
from scenefold.workspace.videos.ffmpeg_runner import (
    get_timestamp_options,
    has_ffmpeg,
    open_video,
    run_ffmpeg,
)

_PROBE_TIMEOUT_SECONDS = 120
_TRANSCODE_TIMEOUT_SECONDS = 3600
_MAX_TRANSCODE_HEIGHT = 720
_BROWSER_SUFFIXES = (".mp4", ".webm")
_BROWSER_CODECS = (b"h264", b"vp8", b"vp9", b"av1")


def needs_transcoding(path: Path) -> bool:
    """Return whether the container or the video codec of `path` is one that browsers may lack.

    If ffmpeg is missing or cannot identify the codec, the suffix alone decides.
    """
    if path.suffix.lower() not in _BROWSER_SUFFIXES:
        return True
    if not has_ffmpeg():
        return False
    output = open_video(path)["V:0"].output("pipe:", format="framecrc", vcodec="copy", vframes=1)
    try:
        header = run_ffmpeg(output, _PROBE_TIMEOUT_SECONDS).stdout
    except subprocess.TimeoutExpired:
        return False
    codec = re.search(rb"#codec_id 0: (\w+)", header)
    return codec is not None and codec[1] not in _BROWSER_CODECS


def transcode_video(input_path: Path, output_path: Path) -> None:
    """Transcode `input_path` to H.264 in MP4, preserving every frame's timestamp.

    Raises `DataError` with ffmpeg's message if that fails.
    """
    temporary_path = output_path.with_suffix(".part")
    video = open_video(input_path)
    output = ffmpeg.output(
        video["V:0"],
        video["a:0?"],
        f"file:{temporary_path}",
        format="mp4",
        vcodec="libx264",
        preset="ultrafast",
        pix_fmt="yuv420p",
        vf=f"scale=-2:'2*trunc(min({_MAX_TRANSCODE_HEIGHT},ih)/2)'",
        fps_mode="passthrough",
        **get_timestamp_options(input_path),
    )
    try:
        result = run_ffmpeg(output.overwrite_output(), _TRANSCODE_TIMEOUT_SECONDS)
        error_message = result.error_message
    except subprocess.TimeoutExpired:
        error_message = f"timed out after {_TRANSCODE_TIMEOUT_SECONDS} s"
    if error_message:
        temporary_path.unlink(missing_ok=True)
        raise DataError(error_message)
    temporary_path.replace(output_path)
