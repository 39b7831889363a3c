"""Write labels as a `FiftyOneTemporalDetectionDataset` that refers to the original video files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scenefold.core.arrays import IntArray, to_int_array
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.triplets import TRIPLET
from scenefold.export.selection import Selection
from scenefold.export.video_files import map_frame_indexes
from scenefold.formats.notation import format_phrase
from scenefold.release.split_filter import load_videos_with_split
from scenefold.workspace.videos.frame_index import FrameIndex

_ATTRIBUTE_COLUMNS = (*TRIPLET, "video_id", "label_id", "start_time", "end_time", "consensus")


class _Sample(NamedTuple):
    path: str
    supports: IntArray
    """Each label's first and last frame number. FiftyOne counts from 1, and includes the last."""


def write_fiftyone_dataset(
    selection: Selection,
    videos: Iterable[tuple[Mapping[str, Any], pa.Table]],
    classes: Sequence[str],
    output_directory: Path,
) -> None:
    """Write `labels.json`, and `splits.json` with each split's files, to `output_directory`.

    Each item of `videos` is a row of `selection.videos` and the labels of that video. Spans are
    written as frame numbers, because FiftyOne converts timestamps as if the frame rate were
    constant and the last frame started at the video's end.
    """
    labels_by_video = {video["video_id"]: labels for video, labels in videos}

    def build_sample(video_id: str, frame_index: FrameIndex) -> _Sample:
        spans = convert_to_milliseconds(labels_by_video[video_id])
        first_indices, stop_indices = frame_index.find_frame_ranges(
            to_int_array(spans["start_ms"]), to_int_array(spans["end_ms"])
        )
        # FiftyOne normalizes paths, and those in splits.json must still match.
        path = frame_index.path.parent.resolve() / frame_index.path.name
        return _Sample(str(path), np.column_stack([first_indices + 1, stop_indices]))

    samples = map_frame_indexes(selection, build_sample, "is not exported")
    all_videos = load_videos_with_split(selection.release).to_pylist()
    split_by_video = {video["video_id"]: video["split"] for video in all_videos}
    paths_by_split: dict[str, list[str]] = {}
    with (output_directory / "labels.json").open("w", encoding="utf-8", newline="") as file:
        file.write(f'{{"classes": {json.dumps(classes)}, "labels": {{')
        for index, (video_id, sample) in enumerate(samples.items()):
            split, labels = split_by_video[video_id], labels_by_video[video_id].to_pylist()
            detections = [
                _build_detection(label, support, split)
                for label, support in zip(labels, sample.supports.tolist(), strict=True)
            ]
            separator = "," if index else ""
            file.write(f"{separator}\n{json.dumps(sample.path)}: {json.dumps(detections)}")
            paths_by_split.setdefault(split, []).append(sample.path)
        file.write("\n}}\n")
    # The format has no fields for samples, and a video without labels has no detection to tag.
    (output_directory / "splits.json").write_text(json.dumps(paths_by_split, indent=1) + "\n")
    (output_directory / "data").mkdir()  # The importer requires it, even for absolute paths.


def _build_detection(label: Mapping[str, Any], support: list[int], split: str) -> dict[str, object]:
    attributes = {name: label[name] for name in _ATTRIBUTE_COLUMNS}
    return {
        "label": format_phrase(label["predicate"], label["object"]),
        "support": support,
        "attributes": attributes | {"split": split},
    }
