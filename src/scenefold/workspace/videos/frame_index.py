"""Index the frames of a video file: their timestamps, and how ffmpeg can reach them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np

from scenefold.core.arrays import IntArray
from scenefold.core.errors import DataError
from scenefold.core.frame_timeline import FrameTimeline
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace.videos.ffmpeg_runner import (
    open_video,
    run_ffmpeg,
    uses_container_timestamps,
)
from scenefold.workspace.videos.packets import (
    Stream,
    find_main_video_stream,
    parse_streams,
    read_streams,
)
from scenefold.workspace.videos.probe import measure_duration

MAX_OVERRUN_MS = MS_PER_SECOND
"""How far a span may extend past the end of its file, since catalogs round durations."""
_TIMEOUT_SECONDS = 4 * 3600


@dataclass(frozen=True)
class FrameIndex:
    """The frames of the main video stream of the file `path`."""

    path: Path
    timeline: FrameTimeline
    """The distinct timestamps of the frames, as a player shows them."""
    end_tick: int
    """The time at which the last frame ends."""
    stored_offset_ticks: int | None
    """The amount by which the stored timestamps exceed those of `timeline`.

    None if they have a discontinuity, which makes a seek target ambiguous.
    """
    decoder_delay_ticks: int
    """The further amount by which the decoder shifts frames that have no presentation time."""
    stream_specifier: str
    duration_ms: int
    audio_end_ms: int
    """The time at which the first audio stream ends, or 0 if there is none."""

    def find_frame_ranges(self, start_ms: IntArray, end_ms: IntArray) -> tuple[IntArray, IntArray]:
        """Return the first frame index and the exclusive stop index of each span.

        Raises `DataError` if a span ends more than `MAX_OVERRUN_MS` after the file does.
        """
        if (last_end_ms := end_ms.max(initial=0)) > self.duration_ms + MAX_OVERRUN_MS:
            raise DataError(
                f"it ends at {self.duration_ms / MS_PER_SECOND} s, "
                f"but is annotated until {last_end_ms / MS_PER_SECOND} s"
            )
        return self.timeline.find_frame_ranges(start_ms, end_ms)


def read_frame_index(path: Path, cancel_event: Event | None = None) -> FrameIndex:
    """Index the video file `path`. It is decoded only if its stored timestamps are insufficient.

    Raises `DataError` with the reason if the file is unreadable, corrupt or truncated.
    """
    try:
        streams, error_message = read_streams(path, _TIMEOUT_SECONDS, cancel_event)
        duration = measure_duration(streams, error_message)
        if duration.measured_ms is None:
            raise DataError(duration.error_message)
        stream_index = find_main_video_stream(streams)
        packets, stream_specifier = streams[stream_index], f"V:{stream_index}"
        offset_ticks = _measure_stored_offset(path, stream_index, packets, cancel_event)
        frames, shift_ticks, delay_ticks = packets, 0, 0
        if offset_ticks is None or not packets.has_presentation_times:
            options = {} if offset_ticks is None else {"copyts": None}
            frames = _decode_frames(path, stream_specifier, packets, cancel_event, options)
            shift_ticks = min(frames.start_ticks) - max(min(packets.start_ticks), 0)
            delay_ticks = 0 if offset_ticks is None else shift_ticks - offset_ticks
    except subprocess.TimeoutExpired as error:
        raise DataError(f"reading it timed out after {error.timeout} s") from error
    ticks = np.unique(frames.start_ticks) - shift_ticks
    if not (ticks >= 0).any():
        raise DataError("it has no frames")
    return FrameIndex(
        path,
        FrameTimeline(ticks[ticks >= 0], packets.seconds_per_tick),
        max(frames.end_tick - shift_ticks, int(ticks[-1]) + 1),
        offset_ticks,
        delay_ticks,
        stream_specifier,
        duration.measured_ms,
        next((stream.end_ms for stream in streams if not stream.is_video), 0),
    )


def _decode_frames(
    path: Path,
    stream_specifier: str,
    packets: Stream,
    cancel_event: Event | None,
    output_options: dict[str, None],
) -> Stream:
    """Decode a stream of `path`, and return its frames in the time base of `packets`."""
    frames = open_video(path)[stream_specifier].filter("crop", 2, 2)
    output = frames.output(
        "pipe:",
        format="framecrc",
        fps_mode="passthrough",
        enc_time_base=str(packets.seconds_per_tick),
        **output_options,
    )
    result = run_ffmpeg(output, _TIMEOUT_SECONDS, cancel_event)
    streams = parse_streams(result.stdout)
    if result.error_message or not (streams and streams[0].start_ticks):
        raise DataError(result.error_message or "it has no frames")
    return streams[0]


def _measure_stored_offset(
    path: Path, stream_index: int, packets: Stream, cancel_event: Event | None
) -> int | None:
    """Return the stored timestamps of a stream minus those of `packets`, or None if that varies."""
    if uses_container_timestamps(path):
        return 0
    streams, error_message = read_streams(path, _TIMEOUT_SECONDS, cancel_event, copyts=None)
    if error_message or len(streams[stream_index].start_ticks) != len(packets.start_ticks):
        return None
    offsets = np.unique(np.subtract(streams[stream_index].start_ticks, packets.start_ticks))
    return int(offsets[0]) if len(offsets) == 1 else None
