"""List the packets of a video file's streams, through ffmpeg's `framecrc` output format."""

import re
from array import array
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from threading import Event

import ffmpeg

from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace.videos.ffmpeg_runner import get_timestamp_options, open_video, run_ffmpeg

# The `framecrc` format: each stream's time base and type, then a line for each packet, of
# "stream, dts, pts, duration, size, checksum" and, unless it is only a key frame, its flags.
_STREAM_PATTERN = re.compile(rb"^#tb (\d+): (\d+/\d+)\s+#media_type \d+: (\w+)", re.MULTILINE)
_PACKET_PATTERN = re.compile(
    rb"^(\d+), *(-?\d+), *(-?\d+), *(-?\d+), *\d+, 0x\w+(?:, F=0x(\w+))?", re.MULTILINE
)
_KEY_FRAME_FLAG = 0x1
_DISCARD_FLAG = 0x4
"""The flag of a packet that an edit list excludes from playback."""
_MISSING_TIMESTAMP = -(2**63)


@dataclass
class Stream:
    """The packets of one stream that are played, in decoding order."""

    is_video: bool
    seconds_per_tick: Fraction
    start_ticks: "array[int]" = field(default_factory=lambda: array("q"))
    key_frame_ticks: set[int] = field(default_factory=set)
    """The start time of each key frame. Empty for audio."""
    end_tick: int = 0
    has_presentation_times: bool = True
    """False if a packet has only a decoding time, which is then its entry in `start_ticks`."""

    @property
    def end_ms(self) -> int:
        return round(self.end_tick * self.seconds_per_tick * MS_PER_SECOND)


def read_streams(
    path: Path, timeout: float, cancel_event: Event | None = None, **output_options: object
) -> tuple[list[Stream], str | None]:
    """Return the video streams and then the audio streams of `path`, and the first error message.

    `timeout` and `cancel_event` are those of `run_ffmpeg`.
    """
    try:
        output_options |= get_timestamp_options(path)
    except OSError as error:
        return [], error.strerror
    video = open_video(path)
    # "V?" selects any video streams except cover art, and "a?" any audio streams.
    output = ffmpeg.output(
        video["V?"], video["a?"], "pipe:", format="framecrc", codec="copy", **output_options
    )
    result = run_ffmpeg(output, timeout, cancel_event)
    return parse_streams(result.stdout), result.error_message


def parse_streams(listing: bytes) -> list[Stream]:
    """Parse `listing`, which is in the `framecrc` format."""
    streams = {
        stream_index: Stream(media_type == b"video", Fraction(time_base.decode()))
        for stream_index, time_base, media_type in _STREAM_PATTERN.findall(listing)
    }
    for packet in _PACKET_PATTERN.finditer(listing):
        stream_index, dts, pts, duration, hexadecimal_flags = packet.groups(b"1")
        stream, flags = streams[stream_index], int(hexadecimal_flags, 16)
        if not flags & _DISCARD_FLAG:
            start = max(int(dts), int(pts))
            stream.start_ticks.append(start)
            stream.end_tick = max(stream.end_tick, start + int(duration))
            stream.has_presentation_times &= int(pts) != _MISSING_TIMESTAMP
            if stream.is_video and flags & _KEY_FRAME_FLAG:
                stream.key_frame_ticks.add(start)
    return list(streams.values())


def find_main_video_stream(streams: list[Stream]) -> int:
    """Return the index of the video stream with the most packets. `streams` must have one."""
    video_indices = (index for index, stream in enumerate(streams) if stream.is_video)
    return max(video_indices, key=lambda index: len(streams[index].start_ticks))
