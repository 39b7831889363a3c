"""Measure a video's duration from its packets, since a truncated file's header overstates it."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace.videos.packets import Stream, find_main_video_stream, read_streams

MAX_AUDIO_PADDING_MS = MS_PER_SECOND
"""Encoders pad the audio past the last frame. Longer trailing audio extends the duration."""


class ProbeResult(NamedTuple):
    """The duration of a video file, or the reason why it could not be measured."""

    measured_ms: int | None = None
    """Set only if the entire file was read without an error."""
    error_message: str | None = None
    """The error message if the file is corrupt or has no frames."""
    timed_out: bool = False


def probe_duration(path: Path, timeout: float) -> ProbeResult:
    """Measure the time at which playback of `path` ends, within `timeout` seconds."""
    try:
        return measure_duration(*read_streams(path, timeout))
    except subprocess.TimeoutExpired:
        return ProbeResult(timed_out=True)


def measure_duration(streams: list[Stream], error_message: str | None) -> ProbeResult:
    """Return the time at which playback ends, given the result of `read_streams`."""
    video_end_ms = max((stream.end_ms for stream in streams if stream.is_video), default=0)
    if error_message or video_end_ms <= 0:
        return ProbeResult(error_message=error_message or "it has no frames")
    last_end_ms = max(stream.end_ms for stream in streams)
    return ProbeResult(
        last_end_ms if last_end_ms > video_end_ms + MAX_AUDIO_PADDING_MS else video_end_ms
    )


def read_frame_timestamps(path: Path, timeout: float) -> list[float]:
    """Return the sorted presentation times of the frames of `path`, in seconds.

    Returns an empty list if the file cannot be read within `timeout` seconds.
    """
    try:
        streams, error_message = read_streams(path, timeout)
    except subprocess.TimeoutExpired:
        return []
    if error_message or not any(stream.is_video for stream in streams):
        return []
    main_stream = streams[find_main_video_stream(streams)]
    numerator, denominator = main_stream.seconds_per_tick.as_integer_ratio()
    return [tick * numerator / denominator for tick in sorted(main_stream.start_ticks) if tick >= 0]
