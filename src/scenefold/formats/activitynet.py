"""Read and write ActivityNet JSON for temporal action localisation: ground truth and detections."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any, NotRequired, TextIO

import pyarrow as pa
from pydantic import ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.split_names import SPLIT_ROLES
from scenefold.core.triplets import TRIPLET
from scenefold.formats.notation import format_phrase, parse_action
from scenefold.formats.regions import (
    finalize_sheets,
    format_truncated_list,
    format_validation_error,
)
from scenefold.formats.sheet import Sheet

_HELD_OUT_SUBSETS = ("validation", "testing")
"""In order of preference. ActivityNet's evaluator reads the first by default."""


@with_config(ConfigDict(coerce_numbers_to_str=True))
class _Annotation(TypedDict):
    segment: tuple[FiniteFloat, FiniteFloat]
    label: NotRequired[str]
    score: NotRequired[FiniteFloat]
    subject: NotRequired[str]
    predicate: NotRequired[str]
    object: NotRequired[str | None]


_ANNOTATIONS_ADAPTER = TypeAdapter(Annotated[list[_Annotation], Field(fail_fast=True)])


def extract_videos(document: Any) -> dict[str, dict[str, Any]] | None:
    """Map each video id in `document` to its object, or return None for other JSON.

    The videos may be at the top level or under the key `database`.
    """
    videos = document.get("database", document) if isinstance(document, dict) else None
    if isinstance(videos, dict) and all(isinstance(video, dict) for video in videos.values()):
        return videos
    return None


def extract_ground_truth(document: Any) -> dict[str, Any] | None:
    """Map each video id in `document` to its annotations, or return None for other JSON."""
    videos = extract_videos(document) or {}
    if not any("annotations" in video for video in videos.values()):
        return None
    return {video_id: video.get("annotations") or [] for video_id, video in videos.items()}


def extract_detections(document: Any) -> dict[str, Any] | None:
    """Map each video id in `document["results"]` to its detections; return None for other JSON."""
    results = document.get("results") if isinstance(document, dict) else None
    return results if isinstance(results, dict) else None


def read_activitynet(
    annotations_by_video: dict[str, Any], settings: ReadingSettings
) -> list[Sheet]:
    """Validate `annotations_by_video` and convert it to one sheet with a `video_id` column.

    An entry's `label` is its predicate, unless it has triplet keys, as scenefold's export does.
    """
    entries: list[_Annotation] = []
    video_ids: list[str] = []
    for video_id, annotations in annotations_by_video.items():
        try:
            entries += _ANNOTATIONS_ADAPTER.validate_python(annotations)
        except ValidationError as error:
            raise DataError(
                f"the annotations of {video_id[:60]} do not match the ActivityNet schema "
                f"({format_validation_error(error)}). Each needs a label, and a segment of two "
                "times in seconds."
            ) from error
        video_ids += [video_id] * len(annotations)
    if settings.tools.notation:
        entries = list(map(_apply_notation, entries))
    cells: dict[str, Sequence[object]] = {
        "video_id": video_ids,
        "start_time": [entry["segment"][0] for entry in entries],
        "end_time": [entry["segment"][1] for entry in entries],
        "subject": [entry.get("subject", "") for entry in entries],
        "predicate": [entry.get("predicate") or entry.get("label", "") for entry in entries],
        "object": [entry.get("object") or "" for entry in entries],
    }
    if any("score" in entry for entry in entries):
        cells["score"] = [entry.get("score") for entry in entries]
    # A test set's annotations are withheld, so an empty list does not mean "nothing happens".
    unannotated_ids = [
        video_id for video_id, annotations in annotations_by_video.items() if not annotations
    ]
    file_warnings = (
        [f"No annotations, so not submitted: {format_truncated_list(unannotated_ids)}."]
        if unannotated_ids
        else []
    )
    return finalize_sheets(
        [Sheet(None, range(1, len(entries) + 1), cells, "seconds")], file_warnings
    )


def _apply_notation(entry: _Annotation) -> _Annotation:
    """Parse the `label` of `entry` as action notation, unless it already has a `predicate`."""
    if "predicate" in entry:
        return entry
    action, (start, end) = parse_action(entry.get("label", "")), entry["segment"]
    segment = (start, start if action.is_instant else end)
    return entry | {"segment": segment, "predicate": action.predicate, "object": action.object}


def assign_subsets(splits: Collection[str | None]) -> dict[str | None, str]:
    """Map the distinct `splits` to subsets. FiftyOne knows only training, validation and testing.

    A split without a conventional name, or None, gets a held-out subset that no other split has.
    If that would put two splits into one subset, every split keeps its own name instead.
    """
    roles = {split: SPLIT_ROLES.get(split or "") for split in splits}
    free_subset = next((name for name in _HELD_OUT_SUBSETS if name not in roles.values()), None)
    subsets = {split: subset for split, role in roles.items() if (subset := role or free_subset)}
    if len(set(subsets.values())) == len(splits):
        return subsets
    return {split: str(split) for split in splits}


def write_database(
    file: TextIO,
    version: str,
    videos: Iterable[tuple[Mapping[str, Any], pa.Table]],
    classes: Sequence[str],
    subsets: Mapping[str | None, str],
    frame_rates: Mapping[str, float],
) -> None:
    """Write ActivityNet ground-truth JSON to `file`.

    Each item of `videos` is a row of a release's videos table and the labels of that video. An
    annotation's `label_id` is the index of its phrase in `classes`, which is what ActionFormer
    reads. `subsets` is keyed by split, and `frame_rates`, which may be incomplete, by video id.
    """
    class_indices = {name: index for index, name in enumerate(classes)}
    taxonomy = [
        {"nodeId": index, "nodeName": name, "parentId": None, "parentName": None}
        for name, index in class_indices.items()
    ]
    file.write(f'{{"version": "{version}", "taxonomy": {json.dumps(taxonomy)}, "database": {{')
    for index, (video, labels) in enumerate(videos):
        fields = {
            "duration": video["duration"],
            "fps": frame_rates.get(video["video_id"]),
            "subset": subsets[video["split"]],
            "split": video["split"],
            "annotations": [_to_annotation(label, class_indices) for label in labels.to_pylist()],
        }
        entry = {key: value for key, value in fields.items() if value is not None}
        file.write(f"{',' if index else ''}\n{json.dumps(video['video_id'])}: {json.dumps(entry)}")
    file.write("\n}}\n")


def _to_annotation(label: dict[str, Any], class_indices: Mapping[str, int]) -> dict[str, Any]:
    phrase = format_phrase(label["predicate"], label["object"])
    return {
        "segment": [label["start_time"], label["end_time"]],
        "label": phrase,
        "label_id": class_indices[phrase],
        **{name: label[name] for name in TRIPLET},
        "id": label["label_id"],
    }
