"""Run ffmpeg on untrusted files, with a timeout and access to local files only."""

import re
import shutil
import subprocess
import time
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import ffmpeg

from scenefold.core.errors import UsageError

# Playlist formats are excluded, because they make ffmpeg open other files and URLs.
_ALLOWED_CONTAINERS = "mov,matroska,ogg,avi,mpeg,mpegts,mpegvideo,asf,flv,mxf"
_MP4_OR_MATROSKA_SIGNATURE = re.compile(
    rb"(?s)....(ftyp|moov|mdat|free|wide|skip)|\x1a\x45\xdf\xa3"
)
_CANCEL_POLL_SECONDS = 0.2


class FfmpegResult(NamedTuple):
    """The result of an ffmpeg process."""

    stdout: bytes
    error_message: str | None
    """The first error that ffmpeg reported, if any. It may have recovered from that error."""
    exit_status: int


def has_ffmpeg() -> bool:
    """Return whether `ffmpeg` is on the `PATH`."""
    return shutil.which("ffmpeg") is not None


def uses_container_timestamps(path: Path) -> bool:
    """Return whether players show the timestamps stored in `path`, even if they start after 0.

    This is true for MP4 and Matroska. For a broadcast stream, players count from the first frame.
    """
    with path.open("rb") as file:
        return _MP4_OR_MATROSKA_SIGNATURE.match(file.read(8)) is not None


def get_timestamp_options(path: Path) -> dict[str, None]:
    """Return the output options with which ffmpeg's timestamps for `path` equal a player's."""
    return {"copyts": None} if uses_container_timestamps(path) else {}


def open_video(path: Path, **options: object) -> Any:
    """Return an ffmpeg input for `path` with `options`, restricted to the allowed containers.

    The `file:` prefix stops a name like `-x.mp4` or `http:a.mp4` being parsed as an option or URL.
    """
    return ffmpeg.input(
        f"file:{path.absolute()}",
        protocol_whitelist="file",
        format_whitelist=_ALLOWED_CONTAINERS,
        **options,
    )


def run_ffmpeg(output: Any, timeout: float, cancel_event: Event | None = None) -> FfmpegResult:
    """Run ffmpeg to produce `output`, and return its stdout and first error message.

    After `timeout` seconds, this kills ffmpeg and raises `subprocess.TimeoutExpired`. Once
    `cancel_event` is set, it kills ffmpeg and raises `CancelledError`. Raises `UsageError` if
    ffmpeg is not installed.
    """
    if not has_ffmpeg():
        raise UsageError(
            "Reading videos needs ffmpeg. Install it (`apt install ffmpeg`, `brew install ffmpeg` "
            "or `winget install ffmpeg`). A build can use the catalog's durations instead: unset "
            "`videos.folder`."
        )
    command = output.global_args("-nostdin", "-loglevel", "error")
    process: subprocess.Popen[bytes]
    with command.run_async(pipe_stdout=True, pipe_stderr=True) as process:
        try:
            stdout, stderr = _wait_for_output(process, timeout, cancel_event or Event())
        finally:
            process.kill()
    stderr_lines = stderr.decode(errors="replace").splitlines()
    # Strip the prefix, which contains a memory address, so that the message is deterministic.
    error_message = stderr_lines[0].rpartition("] ")[2] if stderr_lines else None
    error_message = error_message or ("ffmpeg failed" if process.returncode else None)
    return FfmpegResult(stdout, error_message, process.returncode)


def _wait_for_output(
    process: "subprocess.Popen[bytes]", timeout: float, cancel_event: Event
) -> tuple[bytes, bytes]:
    """Return the stdout and stderr of `process` once it exits, polling `cancel_event` meanwhile."""
    deadline = time.monotonic() + timeout
    while not cancel_event.is_set():
        try:
            return process.communicate(timeout=min(timeout, _CANCEL_POLL_SECONDS))
        except subprocess.TimeoutExpired:
            if time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired(process.args, timeout) from None
    raise CancelledError
