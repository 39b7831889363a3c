"""List the frames of a selection's videos, and the range of frames of each label."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scenefold.core.arrays import IntArray, set_columns, to_int_array
from scenefold.core.errors import UsageError
from scenefold.core.frame_timeline import FrameTimeline
from scenefold.core.intervals import MS_PER_SECOND, convert_to_milliseconds
from scenefold.core.joins import left_join
from scenefold.export.selection import Selection
from scenefold.export.video_files import map_frame_indexes
from scenefold.workspace.videos.frame_index import FrameIndex

MAX_FRAME_COUNT = 500_000_000

_LABEL_COLUMNS = ["video_id", "start_time", "end_time", "predicate", "object"]


class SampledFrames(NamedTuple):
    """The frames of several videos."""

    videos: pa.Table
    """Has `video_id`, `split`, `frame_count` and `seconds_offset`."""
    seconds: NDArray[np.float64]
    """The timestamps of the frames. Those of a video start at the index `seconds_offset`."""
    labels: pa.Table
    """Has `video_id`, `predicate`, `object`, `first_frame` and the exclusive `stop_frame`."""


def sample_at_rate(selection: Selection, frame_rate: Fraction) -> SampledFrames:
    """Return frames at `frame_rate` per second, from time 0 to the end of each selected video.

    Raises `UsageError` if there would be more than `MAX_FRAME_COUNT` frames.
    """
    videos = convert_to_milliseconds(selection.list_videos_with_split_names())
    duration_ms = to_int_array(videos["duration_ms"])
    if (frame_count := int(int(duration_ms.sum()) * frame_rate / MS_PER_SECOND)) > MAX_FRAME_COUNT:
        raise UsageError(
            f"--fps {float(frame_rate):g} gives {frame_count:,} frames, and the maximum is "
            f"{MAX_FRAME_COUNT:,}. Lower --fps, or export one --split at a time."
        )
    frame_indices = np.arange(int(int(duration_ms.max()) * frame_rate / MS_PER_SECOND) + 1)
    timeline = FrameTimeline(frame_indices, 1 / frame_rate)
    zeros = np.zeros_like(duration_ms)
    _, frame_counts = timeline.find_frame_ranges(zeros, duration_ms)
    videos = set_columns(videos, frame_count=frame_counts, seconds_offset=zeros)
    labels = left_join(
        _read_labels(selection), videos.select(["video_id", "frame_count"]), ["video_id"]
    )
    first, stop = timeline.find_frame_ranges(
        *(to_int_array(labels[name]) for name in ("start_ms", "end_ms", "frame_count"))
    )
    labels = set_columns(labels, first_frame=first, stop_frame=stop)
    return SampledFrames(videos, timeline.compute_seconds(frame_indices), labels)


def read_video_frames(selection: Selection) -> SampledFrames:
    """Return the frames of the selected video files. An unusable file is logged and omitted."""
    labels = _read_labels(selection)
    start_ms, end_ms = to_int_array(labels["start_ms"]), to_int_array(labels["end_ms"])
    rows_by_video = labels["video_id"].to_pandas().groupby(labels["video_id"].to_numpy()).indices
    first, stop = np.zeros_like(start_ms), np.zeros_like(start_ms)

    def assign_frames(video_id: str, index: FrameIndex) -> NDArray[np.float64]:
        rows: IntArray = rows_by_video.get(video_id, start_ms[:0])
        first[rows], stop[rows] = index.find_frame_ranges(start_ms[rows], end_ms[rows])
        return index.timeline.compute_seconds(np.arange(len(index.timeline.ticks)))

    seconds_by_video = map_frame_indexes(selection, assign_frames, "is omitted")
    frame_counts = np.array([len(seconds) for seconds in seconds_by_video.values()])
    videos = pa.table(
        {
            "video_id": list(seconds_by_video),
            "frame_count": frame_counts,
            "seconds_offset": np.cumsum(frame_counts) - frame_counts,
        }
    )
    return SampledFrames(
        left_join(videos, selection.list_videos_with_split_names(), ["video_id"]),
        np.concatenate(list(seconds_by_video.values())),
        set_columns(labels, first_frame=first, stop_frame=stop),
    )


def _read_labels(selection: Selection) -> pa.Table:
    batches = (labels.select(_LABEL_COLUMNS) for labels in selection.iter_label_batches())
    return convert_to_milliseconds(pa.concat_tables(batches))
