"""Select labels that illustrate each diagnosis, from the annotator's own videos."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    compute_sort_keys,
    get_index_in_group,
    mark_group_starts,
    set_columns,
    sort_rows,
)
from scenefold.core.intervals import to_seconds
from scenefold.core.joins import has_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.quality.diagnosis import Diagnosis
from scenefold.stages.quality.trials import Trials

MAX_CANDIDATE_COUNT = 30
"""Candidates come from this many of an annotator's videos, in id order."""
MAX_EXAMPLE_COUNT = 3

_GROUP_KEY = ["annotator", "diagnosis"]


class _Side(NamedTuple):
    """For each trial, one of its two annotations and that annotation's label."""

    annotation_id: IntArray
    label_index: IntArray
    has_label: BoolArray


def list_example_candidates(trials: Trials) -> pa.Table:
    """Return one candidate per diagnosis and annotation, whether or not the diagnosis applies."""
    labels, is_found = trials.annotations.labels, trials.is_found
    (start_offset, has_start), (end_offset, has_end) = trials.boundary_offsets
    is_timed, length_error = has_start & has_end, np.abs(start_offset - end_offset)
    length_ms = (labels.end_ms - labels.start_ms)[trials.partner_label]
    is_unsupported = np.bincount(trials.partner_label, is_found)[trials.partner_label] == 0
    tested = _Side(trials.tested_annotation[trials.pair_index], trials.tested_label, is_found)
    partner = _Side(
        trials.partner_annotation[trials.pair_index], trials.partner_label, np.ones_like(is_found)
    )
    tables = []
    for diagnosis, side, other_side, is_candidate, score in (
        (Diagnosis.MISSES_ACTIONS, tested, partner, ~is_found, length_ms),
        (Diagnosis.UNSUPPORTED_LABELS, partner, tested, is_unsupported, length_ms),
        (Diagnosis.TIME_OFFSET, tested, partner, is_timed, -length_error),
        (Diagnosis.IMPRECISE_BOUNDARIES, tested, partner, is_timed, length_error),
    ):
        indices = _find_best_trials(trials, side.annotation_id, is_candidate, score)
        rows = trials.annotations.rows.take(labels.row_index[trials.partner_label[indices]])
        columns = {
            **trials.annotations.get_keys(side.annotation_id[indices]),
            "partner": trials.annotations.get_keys(other_side.annotation_id[indices])["annotator"],
            "diagnosis": pa.array([diagnosis] * len(indices), pa.string()),
            **{name: rows[name].cast(pa.string()) for name in TRIPLET},
            **_get_times(trials, side, indices, prefix=""),
            **_get_times(trials, other_side, indices, prefix="other_"),
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def _find_best_trials(
    trials: Trials, annotation_ids: IntArray, is_candidate: BoolArray, score: IntArray
) -> IntArray:
    """Return the candidate with the highest `score` in each annotator's first annotations."""
    annotator_codes = trials.annotations.annotators.codes
    ids = np.flatnonzero(np.bincount(annotation_ids[is_candidate]))
    ids = ids[np.argsort(annotator_codes[ids], kind="stable")]
    ids = ids[get_index_in_group(mark_group_starts(annotator_codes[ids])) < MAX_CANDIDATE_COUNT]
    indices = np.flatnonzero(is_candidate & np.isin(annotation_ids, ids, kind="table"))
    indices = indices[np.lexsort((-score[indices], annotation_ids[indices]))]
    return indices[mark_group_starts(annotation_ids[indices])]


def select_examples(candidates: pa.Table, annotator_quality: pa.Table) -> pa.Table:
    """Return the best few `candidates` for each diagnosis in `annotator_quality`.

    Partners without a diagnosis come first, and then offsets near the annotator's estimate.
    """
    diagnoses = annotator_quality["diagnoses"].combine_chunks()
    diagnosed = pa.table(
        {
            "annotator": annotator_quality["annotator"].take(diagnoses.value_parent_indices()),
            "diagnosis": diagnoses.flatten(),
        }
    )
    candidates = candidates.filter(has_match(candidates, diagnosed, _GROUP_KEY))
    candidates = _take_first_candidates(candidates, ["video_id", "partner"], MAX_CANDIDATE_COUNT)
    estimates = annotator_quality.select(["annotator", "time_offset"])
    expected_offset = left_join(candidates, estimates, ["annotator"])["time_offset"]
    offset = pc.subtract(candidates["start_time"], candidates["other_start_time"])
    is_offset_example = pc.equal(candidates["diagnosis"], Diagnosis.TIME_OFFSET.value)
    candidates = set_columns(
        candidates,
        has_diagnosed_partner=pc.is_in(candidates["partner"], diagnosed["annotator"]),
        error=pc.if_else(is_offset_example, pc.abs(pc.subtract(offset, expected_offset)), 0),
    )
    return _take_first_candidates(candidates, ["has_diagnosed_partner", "error"], MAX_EXAMPLE_COUNT)


def _get_times(trials: Trials, side: _Side, indices: IntArray, prefix: str) -> dict[str, pa.Array]:
    """Return the span in seconds of the label of `side` in each trial, with instants unpadded."""
    rows, labels, *_ = trials.annotations
    label_indices = side.label_index[indices]
    source_rows = rows.take(labels.row_index[label_indices])
    is_instant = pc.equal(source_rows["start_ms"], source_rows["end_ms"])
    end_ms = pc.if_else(is_instant, source_rows["end_ms"], labels.end_ms[label_indices])
    return {
        f"{prefix}{name}": pc.if_else(side.has_label[indices], to_seconds(times), None)
        for name, times in (("start_time", source_rows["start_ms"]), ("end_time", end_ms))
    }


def _take_first_candidates(candidates: pa.Table, sort_by: list[str], count: int) -> pa.Table:
    candidates = sort_rows(candidates, [*_GROUP_KEY, *sort_by])
    is_group_start = mark_group_starts(compute_sort_keys(candidates, _GROUP_KEY))
    return candidates.filter(get_index_in_group(is_group_start) < count)
