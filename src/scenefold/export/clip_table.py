"""List the clips of a selection, with the metadata that does not depend on the video files."""

import hashlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import IntArray, mark_group_starts, set_columns, to_int_array
from scenefold.core.files import build_unique_file_stems
from scenefold.core.joins import has_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.export.classes import Classes
from scenefold.export.selection import Selection
from scenefold.release.migration import read_current_table

_SPECIAL_CHARACTER = re.compile(r"[^\w-]|^-")


def list_label_clips(selection: Selection, classes: Classes) -> pa.Table:
    """Return each selected label with its `file_name`, `class_index` and `classes`."""
    labels = pa.concat_tables(selection.iter_label_batches())
    label_indices, class_indices = classes.assign_classes(labels)
    clips = set_columns(
        labels,
        class_index=pa.array(class_indices[mark_group_starts(label_indices)], pa.int32()),
        classes=_collect_classes(label_indices, class_indices, len(labels)),
    )
    return clips.add_column(0, "file_name", _build_file_names(labels["label_id"].to_pylist()))


def list_scene_clips(selection: Selection, classes: Classes) -> pa.Table:
    """Return each scene of the selected videos with its `file_name`, `facts` and `classes`."""
    scenes, facts, entities = (
        table.filter(has_match(table, selection.videos, ["video_id"]))
        for name in ("scenes", "facts", "entities")
        for table in [read_current_table(selection.release, name)]
    )
    if selection.is_consensus_only:
        facts = facts.filter(facts["consensus"])
    object_names = entities.rename_columns({"entity": "object"})
    facts = left_join(facts, object_names, ["video_id", "object"])
    facts = set_columns(facts, object=pc.coalesce(facts["name"], facts["object"]))
    scene_rows = set_columns(scenes, scene_index=np.arange(len(scenes)))
    scene_indices = to_int_array(left_join(facts, scene_rows, ["video_id", "scene"])["scene_index"])
    fact_indices, class_indices = classes.assign_classes(facts)
    triplets = facts.select(TRIPLET).to_struct_array().combine_chunks()
    clips = set_columns(
        scenes,
        facts=_collect_lists(scene_indices, triplets, len(scenes)),
        classes=_collect_classes(scene_indices[fact_indices], class_indices, len(scenes)),
    )
    scene_ids = [f"{row['video_id']}-s{row['scene']:04}" for row in scenes.to_pylist()]
    return clips.add_column(0, "file_name", _build_file_names(scene_ids))


def _collect_classes(row_indices: IntArray, class_indices: IntArray, row_count: int) -> pa.Array:
    """Return the sorted, distinct `class_indices` of each of `row_count` rows."""
    row_indices, class_indices = np.unique([row_indices, class_indices], axis=1)
    return _collect_lists(row_indices, pa.array(class_indices, pa.int32()), row_count)


def _collect_lists(row_indices: IntArray, values: pa.Array, row_count: int) -> pa.Array:
    """Return the list of `values` of each of `row_count` rows. `row_indices` must be sorted."""
    return pa.ListArray.from_arrays(np.searchsorted(row_indices, np.arange(row_count + 1)), values)


def _build_file_names(clip_ids: list[str]) -> pa.Array:
    """Return a distinct file name for each of `clip_ids`, of only word characters and hyphens.

    `datasets` interprets other characters: it takes each `.` for the start of an extension.
    """
    names = list(map(_replace_special_characters, clip_ids))
    stems = build_unique_file_stems(names)
    return pa.array([f"{stems[name]}.mp4" for name in names], pa.string())


def _replace_special_characters(clip_id: str) -> str:
    name = _SPECIAL_CHARACTER.sub("_", clip_id)
    return (
        name if name == clip_id else f"{name}+{hashlib.sha256(clip_id.encode()).hexdigest()[:12]}"
    )
