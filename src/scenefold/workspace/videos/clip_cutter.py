"""Cut frame ranges out of a video file, encoding the frames that they share only once.

A batch of overlapping ranges is encoded as one section, with an IDR frame at every range boundary.
No frame refers across an IDR frame, so each clip is a contiguous run of the section's packets, and
is copied without encoding it again.
"""

import math
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import ffmpeg
import numpy as np

from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace.videos.ffmpeg_runner import (
    open_video,
    run_ffmpeg,
    uses_container_timestamps,
)
from scenefold.workspace.videos.frame_index import FrameIndex
from scenefold.workspace.videos.packets import read_streams

CUTTER_VERSION = 1
"""Increment this when the content of clips changes, so that exports cut them again."""
MAX_BATCH_CLIPS = 100
"""Each clip is an open file and a part of ffmpeg's command line, and both are limited."""
MAX_BATCH_FRAMES = 3000
"""The section length after which a batch takes only the ranges that it already covers."""
MAX_GAP_FRAMES = 60
"""The longest gap that is encoded, which costs about as much as starting ffmpeg and seeking."""

_ENCODER_THREAD_COUNT = 2
"""ffmpeg's default, and so its memory use, grows with the number of cores."""
_SEEK_MARGINS_SECONDS = (Fraction(1, 4), Fraction(15))
"""How far before a section to seek. Only MP4 and Matroska reliably seek back to a key frame."""
_AUDIO_PREROLL_SAMPLES = 2048
"""An AAC packet has 1,024 samples, and decoding it needs the previous packet."""
_BASE_TIMEOUT_SECONDS = 600
_TIMEOUT_SECONDS_PER_FRAME = 2


class FrameRange(NamedTuple):
    """The frames from index `first` up to, but excluding, `stop`."""

    first: int
    stop: int


class EncoderOptions(NamedTuple):
    """The options of the H.264 encoder."""

    crf: int
    preset: str


def group_into_batches(frame_ranges: Iterable[FrameRange]) -> Iterator[list[FrameRange]]:
    """Group the distinct `frame_ranges` into sorted batches that are each encoded in one pass."""
    batch: list[FrameRange] = []
    batch_stop = 0
    for frame_range in sorted(set(frame_ranges)):
        if batch and (
            len(batch) == MAX_BATCH_CLIPS
            or frame_range.first > batch_stop + MAX_GAP_FRAMES
            or (frame_range.stop > batch_stop >= batch[0].first + MAX_BATCH_FRAMES)
        ):
            yield batch
            batch, batch_stop = [], 0
        batch.append(frame_range)
        batch_stop = max(batch_stop, frame_range.stop)
    if batch:
        yield batch


@dataclass(frozen=True)
class ClipCutter:
    """Cuts the video file of `index` into H.264 clips with AAC audio, in MP4."""

    index: FrameIndex
    options: EncoderOptions
    cancel_event: Event

    def cut_batch(self, batch: Sequence[FrameRange], directory: Path) -> list[Path]:
        """Write a clip for each range of `batch` into the empty `directory`, and return the paths.

        Raises `DataError` with the reason if the video cannot be decoded.
        """
        section = FrameRange(batch[0].first, max(frame_range.stop for frame_range in batch))
        section_path = directory.absolute() / "section.mp4"
        boundaries = sorted({frame for frame_range in batch for frame in frame_range})
        try:
            self._encode_section(section, boundaries[:-1], section_path)
            if len(batch) == 1:
                return [section_path]
            return self._copy_clips(section, section_path, batch)
        except subprocess.TimeoutExpired as error:
            raise DataError(f"cutting it timed out after {error.timeout} s") from error

    def _encode_section(self, section: FrameRange, key_frames: list[int], path: Path) -> None:
        """Encode `section` to `path`, seeking further back until it has the expected frames."""
        for seek_options in self._iter_seek_options(section):
            output = self._build_encoding(section, key_frames, seek_options, path)
            result = run_ffmpeg(output, _compute_timeout(section), self.cancel_event)
            if not result.exit_status and self._has_expected_frames(section, key_frames, path):
                return
        reason = result.error_message or "the decoded frames do not match the stored timestamps"
        start_seconds, end_seconds = (float(self._get_seconds(frame)) for frame in section)
        raise DataError(f"{reason}, between {start_seconds:.3f} s and {end_seconds:.3f} s")

    def _iter_seek_options(self, section: FrameRange) -> Iterator[dict[str, object]]:
        """Yield input options that start decoding ever earlier before `section`."""
        if self.index.stored_offset_ticks is not None:
            is_indexed = uses_container_timestamps(self.index.path)
            for margin in _SEEK_MARGINS_SECONDS[0 if is_indexed else 1 :]:
                if self._get_seconds(section.first) > margin:
                    target = _format_seconds(self._get_stored_seconds(section.first) - margin)
                    yield {"ss": target, "seek_timestamp": 1, "noaccurate_seek": None}
        yield {}

    def _build_encoding(
        self,
        section: FrameRange,
        key_frames: list[int],
        seek_options: dict[str, object],
        path: Path,
    ) -> Any:
        """Return the ffmpeg output that encodes `section` to `path`, starting at time 0."""
        # With several threads, the H.264 decoder does not flag every corrupt frame.
        source = open_video(self.index.path, threads=1, **seek_options)
        streams = [self._trim_video(source[self.index.stream_specifier], section)]
        start_seconds = self._get_seconds(section.first)
        if start_seconds * MS_PER_SECOND < self.index.audio_end_ms:
            streams.append(self._trim_audio(source["a:0"], section))
        key_frame_times = (self._get_seconds(frame) - start_seconds for frame in key_frames)
        options = {
            **self.options._asdict(),
            **self._get_muxer_options(),
            "forced-idr": 1,
            "force_key_frames": ",".join(map(_format_seconds, key_frame_times)),
            "enc_time_base:v": str(self.index.timeline.seconds_per_tick),
        }
        if self.index.stored_offset_ticks is not None:
            options["copyts"] = None
        if self._has_variable_rate(section):
            options["bf"] = 0  # With B-frames, MP4 would store a wrong duration for a clip.
        output = ffmpeg.output(
            *streams,
            f"file:{path}",
            vcodec="libx264",
            acodec="aac",
            pix_fmt="yuv420p",
            threads=_ENCODER_THREAD_COUNT,
            fps_mode="passthrough",
            map_metadata=-1,
            map_chapters=-1,
            **options,
        )
        # With -xerror, a corrupt frame is fatal. Harmless errors are also logged after a seek.
        return output.global_args("-xerror", "-filter_complex_threads", "1").overwrite_output()

    def _trim_video(self, video: Any, section: FrameRange) -> Any:
        """Return the frames of `section` from the stream `video`, with even width and height."""
        index = self.index
        if index.stored_offset_ticks is None:
            offset = f"STARTPTS+{self._get_tick(0)}"
        else:
            offset = f"({index.stored_offset_ticks + index.decoder_delay_ticks})"
        start_tick, last_tick = self._get_tick(section.first), self._get_tick(section.stop - 1)
        return (
            video.filter("settb", str(index.timeline.seconds_per_tick))
            .filter("setpts", f"PTS-{offset}-{start_tick}")
            .filter("trim", start_pts=0, end_pts=last_tick - start_tick + 1)
            .filter("select", "not(lte(pts,prev_pts))")
            .filter("crop", "trunc(iw/2)*2", "trunc(ih/2)*2", 0, 0)
        )

    def _trim_audio(self, audio: Any, section: FrameRange) -> Any:
        """Return the part of the stream `audio` that plays during `section`, with gaps filled."""
        start, end = (_format_seconds(self._get_stored_seconds(frame)) for frame in section)
        return (
            audio.filter("atrim", start=start, end=end)
            .filter("asetpts", f"PTS-({start})/TB")
            .filter("aresample", first_pts=0, **{"async": 1})
        )

    def _has_expected_frames(self, section: FrameRange, key_frames: list[int], path: Path) -> bool:
        """Return whether `path` has exactly the timestamps of `section`, with `key_frames`."""
        streams, error_message = read_streams(path, _compute_timeout(section), self.cancel_event)
        if error_message or not streams or not streams[0].is_video:
            return False
        timeline = self.index.timeline
        source_ticks = timeline.ticks[section.first : section.stop]
        expected_ticks = (source_ticks - source_ticks[0]) * timeline.seconds_per_tick.numerator
        key_frame_ticks = expected_ticks[np.array(key_frames) - section.first]
        video = streams[0]
        has_key_frames = video.key_frame_ticks.issuperset(key_frame_ticks.tolist())
        return has_key_frames and np.array_equal(np.sort(video.start_ticks), expected_ticks)

    def _copy_clips(
        self, section: FrameRange, section_path: Path, batch: Sequence[FrameRange]
    ) -> list[Path]:
        """Copy the packets of each range of `batch` from `section_path` to a file beside it."""
        source, section_start = open_video(section_path), self._get_seconds(section.first)
        paths = [section_path.with_name(f"{first}-{stop}.mp4") for first, stop in batch]
        outputs = []
        for frame_range, path in zip(batch, paths, strict=True):
            first, stop = (frame - section.first for frame in frame_range)
            start, end = (self._get_seconds(frame) - section_start for frame in frame_range)
            # The `noise` filter, with an amount of 0, only drops packets. MP4 hides the audio
            # before time 0 with an edit list.
            shift = f"round({start}/TB)"
            retiming = f"setts=pts=PTS-{shift}:dts=DTS-{shift}"
            is_outside_video = rf"lt(n\,{first})+gte(n\,{stop})"
            is_outside_audio = (
                rf"lte((pts+{_AUDIO_PREROLL_SAMPLES})*tb\,{start})+gte(pts*tb\,{end})"
            )
            filters = {
                "bsf:v": f"noise=amount=0:drop={is_outside_video},{retiming}",
                "bsf:a": f"noise=amount=0:drop={is_outside_audio},{retiming}",
            }
            outputs.append(
                ffmpeg.output(
                    source["v"],
                    source["a?"],
                    f"file:{path}",
                    codec="copy",
                    copyts=None,
                    **filters,
                    **self._get_muxer_options(),
                )
            )
        result = run_ffmpeg(
            ffmpeg.merge_outputs(*outputs), _compute_timeout(section), self.cancel_event
        )
        if result.error_message:
            raise DataError(result.error_message)
        return paths

    def _has_variable_rate(self, section: FrameRange) -> bool:
        """Return whether one frame of `section` lasts 1.5 times as long as another, or longer."""
        durations = np.diff(self.index.timeline.ticks[section.first : section.stop])
        return len(durations) > 0 and bool(2 * durations.max() >= 3 * durations.min())

    def _get_muxer_options(self) -> dict[str, object]:
        timescale = self.index.timeline.seconds_per_tick.denominator
        return {"format": "mp4", "video_track_timescale": timescale}

    def _get_tick(self, frame: int) -> int:
        """Return the timestamp of `frame`. The index after the last frame gives its end."""
        ticks = self.index.timeline.ticks
        return int(ticks[frame]) if frame < len(ticks) else self.index.end_tick

    def _get_seconds(self, frame: int) -> Fraction:
        return self._get_tick(frame) * self.index.timeline.seconds_per_tick

    def _get_stored_seconds(self, frame: int) -> Fraction:
        tick = self._get_tick(frame) + (self.index.stored_offset_ticks or 0)
        return tick * self.index.timeline.seconds_per_tick


def _compute_timeout(section: FrameRange) -> int:
    """Return the timeout in seconds, which allows for decoding from the start of the file."""
    return _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_FRAME * section.stop


def _format_seconds(seconds: Fraction) -> str:
    """Format `seconds`, rounded down to a microsecond, which is ffmpeg's resolution."""
    return f"{math.floor(seconds * 10**6) / 10**6:.6f}"
