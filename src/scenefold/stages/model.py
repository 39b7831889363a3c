"""Convert each video's labels into a model: scenes (S), entities (D) and facts (I).

Intervals are in half-open ticks (see `to_half_open_ticks`), so that instants have a length.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    EncodedColumn,
    IntArray,
    combine_keys,
    concatenate_ranges,
    encode_column,
    get_index_in_group,
    mark_group_starts,
    to_bool_array,
    to_int_array,
)
from scenefold.core.intervals import MS_PER_SECOND, to_half_open_ticks
from scenefold.core.joins import left_join
from scenefold.core.triplets import TRIPLET, is_person
from scenefold.stages.merge.overlaps import find_chains

MIN_FINAL_SCENE_MS = MS_PER_SECOND


class Models(NamedTuple):
    """The scenes, entities and facts tables of one or more videos."""

    scenes: pa.Table
    entities: pa.Table
    facts: pa.Table


class _MergedIntervals(NamedTuple):
    """The maximal intervals during which a triplet holds, sorted by video and triplet."""

    label_index: IntArray
    """For each interval, the index of its earliest label."""
    start_ticks: IntArray
    end_ticks: IntArray


def build_models(labels: pa.Table, videos: pa.Table) -> Models:
    """Build the scenes, entities and facts of `videos`. One without `labels` has one empty scene.

    `labels` has video_id, start_ms, end_ms and the triplet; `videos` has video_id and duration_ms.
    If `labels` has a `consensus` column, so do the facts: a fact has consensus if a consensus
    label of its triplet overlaps its scene.
    """
    chunks = [chunk for table in (labels, videos) for chunk in table["video_id"].cast("str").chunks]
    video_codes, distinct_ids = encode_column(pa.chunked_array(chunks, pa.string()))
    video_ids = EncodedColumn(video_codes[: len(labels)], distinct_ids)
    subjects, predicates, objects = (encode_column(labels[name]) for name in TRIPLET)
    videos = left_join(
        pa.table({"video_id": video_ids.values}), videos, ["video_id"], require_match=True
    )
    duration_ms = to_int_array(videos["duration_ms"])

    start_ticks, end_ticks, model_end_ticks = _compute_label_ticks(
        labels, video_ids.codes, duration_ms
    )
    event_key = combine_keys(video_ids.codes, subjects.codes, predicates.codes, objects.codes)
    # No scene starts where one label of a triplet continues another.
    chains = find_chains(event_key, start_ticks, end_ticks, merge_adjacent=True)
    intervals = _MergedIntervals(*chains.compute_unions(start_ticks, end_ticks))
    timeline = _Timeline(video_ids, intervals, model_end_ticks)
    first_scene, scene_count = timeline.find_scene_ranges(
        intervals.label_index, intervals.start_ticks, intervals.end_ticks
    )
    scenes = timeline.build_scene_table()
    entities, object_entities = _build_entities(video_ids, subjects, objects)

    # An interval yields one fact per scene. Packing both indices into one key avoids an argsort.
    interval_bits = len(intervals.label_index).bit_length()
    interval_index = np.repeat(np.arange(len(intervals.label_index)), scene_count)
    fact_keys = np.sort(
        concatenate_ranges(first_scene, scene_count) << interval_bits | interval_index
    )
    scene_index, interval_index = fact_keys >> interval_bits, fact_keys & ((1 << interval_bits) - 1)
    label_index = intervals.label_index[interval_index]
    facts = {
        "video_id": scenes["video_id"].take(scene_index),
        "scene": scenes["scene"].take(scene_index),
        "subject": subjects.to_dictionary_array(subjects.codes).take(label_index),
        "predicate": predicates.to_dictionary_array(predicates.codes).take(label_index),
        "object": object_entities.take(label_index),
    }
    if "consensus" in labels.column_names:
        consensus_indices = np.flatnonzero(to_bool_array(labels["consensus"]))
        first_consensus_scene, consensus_scene_count = timeline.find_scene_ranges(
            consensus_indices, start_ticks[consensus_indices], end_ticks[consensus_indices]
        )
        # With facts ordered by interval, a fact's index is its scene index plus this offset.
        fact_offset = np.cumsum(scene_count) - scene_count - first_scene
        has_consensus = _mark_ranges(
            first_consensus_scene + fact_offset[chains.get_chain_ids()[consensus_indices]],
            consensus_scene_count,
            len(fact_keys),
        )
        facts["consensus"] = has_consensus[scene_index + fact_offset[interval_index]]
    return Models(scenes, entities, pa.table(facts))


def _compute_label_ticks(
    labels: pa.Table, video_codes: IntArray, duration_ms: IntArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Return each label's start and end ticks, and the end tick of each video's model.

    A model ends with its last label, unless the video continues for at least `MIN_FINAL_SCENE_MS`.
    """
    end_ms = to_int_array(labels["end_ms"])
    start_ticks, end_ticks = to_half_open_ticks(to_int_array(labels["start_ms"]), end_ms)
    last_end_tick = np.zeros(len(duration_ms), np.int64)
    np.maximum.at(last_end_tick, video_codes, end_ticks)
    last_end_ms = last_end_tick // 2
    has_final_scene = duration_ms - last_end_ms >= MIN_FINAL_SCENE_MS
    # These labels last until the video ends, so they also hold during a final instant.
    extends_to_model_end = ~has_final_scene[video_codes] & (end_ms == last_end_ms[video_codes])
    end_ticks = np.where(extends_to_model_end, last_end_tick[video_codes], end_ticks)
    has_final_scene |= last_end_tick == 0  # Even a short video without labels has a scene.
    video_end_ticks = np.maximum(2 * duration_ms, 1)
    return start_ticks, end_ticks, np.where(has_final_scene, video_end_ticks, last_end_tick)


class _Timeline:
    """The scene boundaries of all videos, offset per video so that they form one sorted array."""

    def __init__(
        self, video_ids: EncodedColumn, intervals: _MergedIntervals, model_end_ticks: IntArray
    ) -> None:
        self._video_ids, self._ticks_per_video = video_ids, model_end_ticks.max(initial=0) + 1
        video_offsets = np.arange(len(model_end_ticks)) * self._ticks_per_video
        interval_offsets = video_offsets[video_ids.codes[intervals.label_index]]
        endpoints = [
            video_offsets,
            video_offsets + model_end_ticks,
            interval_offsets + intervals.start_ticks,
            interval_offsets + intervals.end_ticks,
        ]
        boundaries = np.sort(np.concatenate(endpoints))
        self._boundaries = boundaries[mark_group_starts(boundaries)]

    def build_scene_table(self) -> pa.Table:
        """Return video_id, scene, start_ms and end_ms of every scene, sorted by video and time."""
        video_codes, ticks = np.divmod(self._boundaries, self._ticks_per_video)
        start_indices = np.flatnonzero(video_codes[:-1] == video_codes[1:])
        return pa.table(
            {
                "video_id": self._video_ids.to_dictionary_array(video_codes[start_indices]),
                "scene": (
                    get_index_in_group(mark_group_starts(video_codes[start_indices])) + 1
                ).astype(np.int32),
                "start_ms": ticks[start_indices] // 2,
                "end_ms": ticks[start_indices + 1] // 2,
            }
        )

    def find_scene_ranges(
        self, label_indices: IntArray, start_ticks: IntArray, end_ticks: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return the row index of the first scene that each interval overlaps, and the scene count.

        Each interval is in the video of the corresponding label of `label_indices`.
        """
        video_codes = self._video_ids.codes[label_indices]
        first_index = (
            np.searchsorted(
                self._boundaries, video_codes * self._ticks_per_video + start_ticks, side="right"
            )
            - 1
        )
        stop_index = np.searchsorted(
            self._boundaries, video_codes * self._ticks_per_video + end_ticks
        )
        # Subtract one per earlier video, because a video's last boundary starts no scene.
        return first_index - video_codes, stop_index - first_index


def _mark_ranges(starts: IntArray, lengths: IntArray, size: int) -> BoolArray:
    """Return a mask of at least `size` elements, true in the ranges [start, start + length)."""
    start_counts, stop_counts = (
        np.bincount(bounds, minlength=size + 1) for bounds in (starts, starts + lengths)
    )
    return np.cumsum(start_counts - stop_counts) > 0


def _build_entities(
    video_ids: EncodedColumn, subjects: EncodedColumn, objects: EncodedColumn
) -> tuple[pa.Table, pa.Array]:
    """Return the entities table, with each video's people first, and each label's object entity."""
    names = encode_column(pa.concat_arrays([subjects.values, objects.values]))
    subject_codes = names.codes[subjects.codes]
    object_codes = names.codes[len(subjects.values) + objects.codes]
    name_count = max(len(names.values), 1)
    object_keys = video_ids.codes * name_count + object_codes
    entity_keys = np.sort(
        np.concatenate([video_ids.codes * name_count + subject_codes, object_keys])
    )
    entity_keys = entity_keys[mark_group_starts(entity_keys)]
    video_codes, name_codes = np.divmod(entity_keys, name_count)

    is_person_entity = is_person(names.values)[name_codes]
    is_object_entity = to_bool_array(names.values.is_valid())[name_codes] & ~is_person_entity
    object_number = np.zeros(len(name_codes), np.int64)
    object_number[is_object_entity] = (
        get_index_in_group(mark_group_starts(video_codes[is_object_entity])) + 1
    )
    object_ids = pc.binary_join_element_wise("x", pa.array(object_number).cast(pa.string()), "")
    entity_ids = pc.if_else(is_object_entity, object_ids, names.decode(name_codes))

    entities = pa.table(
        {
            "video_id": video_ids.to_dictionary_array(video_codes),
            "entity": entity_ids,
            "kind": pc.if_else(is_person_entity, "person", "object"),
            "name": pc.if_else(is_object_entity, names.decode(name_codes), None),
        }
    )
    entity_indices = np.flatnonzero(is_person_entity | is_object_entity)
    order = entity_indices[
        np.argsort(
            combine_keys(video_codes[entity_indices], object_number[entity_indices]), kind="stable"
        )
    ]
    object_entities = entity_ids.dictionary_encode().take(np.searchsorted(entity_keys, object_keys))
    return entities.take(order), object_entities
