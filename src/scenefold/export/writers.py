"""Write a release's labels in each of the label export formats."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import encode_column, mark_group_starts
from scenefold.core.files import UNSAFE_FILE_NAME_PATTERN, build_unique_file_stems
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.export.fiftyone import write_fiftyone_dataset
from scenefold.export.selection import Selection
from scenefold.export.video_files import map_frame_indexes
from scenefold.formats.activitynet import assign_subsets, write_database
from scenefold.formats.elan.writer import write_eaf
from scenefold.formats.notation import format_phrase
from scenefold.formats.spreadsheets.writer import write_sheet
from scenefold.formats.webvtt import write_vtt
from scenefold.workspace.videos.frame_index import FrameIndex


def export_webvtt(selection: Selection, output_directory: Path) -> None:
    """Write a WebVTT file for each video of `selection`."""
    _write_file_per_video(selection, output_directory, ".vtt", write_vtt)


def export_elan(selection: Selection, output_directory: Path) -> None:
    """Write an ELAN file for each video of `selection`."""

    def serialize_video(video_id: str, labels: pa.Table) -> bytes:
        media_file_name = None if UNSAFE_FILE_NAME_PATTERN.search(video_id) else f"{video_id}.mp4"
        return write_eaf(video_id, labels, media_file_name)

    _write_file_per_video(selection, output_directory, ".eaf", serialize_video)


def export_csv(selection: Selection, output_directory: Path) -> None:
    """Write `labels.csv`, with the labels of `selection`."""
    with (output_directory / "labels.csv").open("wb") as file:
        write_sheet(file, selection.iter_label_batches())


def export_activitynet(selection: Selection, output_directory: Path) -> None:
    """Write `activitynet.json`, with the videos and labels of `selection`."""
    subsets = assign_subsets(selection.videos["split"].unique().to_pylist())
    frame_rates = {}
    if selection.video_directory:
        frame_rates = map_frame_indexes(selection, _compute_frame_rate, "has no fps")
    classes = _list_classes(selection)
    videos = _iter_videos(selection, selection.iter_label_batches())
    with (output_directory / "activitynet.json").open("w", encoding="utf-8", newline="") as file:
        write_database(file, selection.release.version, videos, classes, subsets, frame_rates)


def export_fiftyone(selection: Selection, output_directory: Path) -> None:
    """Write a FiftyOne dataset with the videos and labels of `selection`."""
    videos = _iter_videos(selection, selection.iter_label_batches())
    write_fiftyone_dataset(selection, videos, _list_classes(selection), output_directory)


def _compute_frame_rate(_video_id: str, frame_index: FrameIndex) -> float:
    """Return the mean number of frames per second in `frame_index`."""
    ticks, seconds_per_tick = frame_index.timeline.ticks, frame_index.timeline.seconds_per_tick
    return float(len(ticks) / (int(frame_index.end_tick - ticks[0]) * seconds_per_tick))


def _list_classes(selection: Selection) -> list[str]:
    """Return the distinct phrases of the labels of `selection`, such as "hold cup", sorted."""
    phrases = {
        format_phrase(pair["predicate"], pair["object"])
        for labels in selection.iter_label_batches()
        for pair in labels.group_by(["predicate", "object"]).aggregate([]).to_pylist()
    }
    return sorted(phrases)


def _write_file_per_video(
    selection: Selection,
    output_directory: Path,
    suffix: str,
    serialize_video: Callable[[str, pa.Table], bytes],
) -> None:
    """Write `serialize_video(video_id, labels)` to one file per video of `selection`."""
    stems = build_unique_file_stems(selection.videos["video_id"].to_pylist())
    batches = map(convert_to_milliseconds, selection.iter_label_batches())
    for video, labels in _iter_videos(selection, batches):
        video_id = video["video_id"]
        (output_directory / (stems[video_id] + suffix)).write_bytes(
            serialize_video(video_id, labels)
        )


def _iter_videos(
    selection: Selection, batches: Iterable[pa.Table]
) -> Iterator[tuple[dict[str, Any], pa.Table]]:
    """Yield each video of `selection` with its labels in `batches`. Unlabelled ones come last."""
    videos = {row["video_id"]: row for row in selection.videos.to_pylist()}
    for labels in batches:
        starts = np.flatnonzero(mark_group_starts(encode_column(labels["video_id"]).codes)).tolist()
        for start, stop in pairwise([*starts, len(labels)]):
            yield videos.pop(labels["video_id"][start].as_py()), labels[start:stop]
    yield from ((video, labels[:0]) for video in videos.values())
