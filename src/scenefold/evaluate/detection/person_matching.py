"""Map a detector's person ids to those of the labels, separately for each video."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from scenefold.core.arrays import (
    BoolArray,
    IntArray,
    combine_keys,
    encode_column,
    set_columns,
    to_int_array,
)
from scenefold.core.triplets import is_person
from scenefold.evaluate.detection.classes import ActionClasses
from scenefold.evaluate.detection.columnar_reader import DEFAULT_SUBJECT
from scenefold.logic.lexicon import Lexicon

_UNMATCHED_PERSON_ID = "d0"
"""The id of a predicted person with no match. No label uses it."""


class _PersonIndex:
    """An index for each distinct (video, person id) in a table, and for each subject and object."""

    def __init__(self, rows: pa.Table) -> None:
        subjects, objects = (rows[name].cast(pa.string()) for name in ("subject", "object"))
        # The subjects are followed by the objects, so that equal ids in a video get equal keys.
        ids = pa.chunked_array([*subjects.chunks, *objects.chunks])
        video_indices = np.tile(to_int_array(rows["video_index"]), 2)
        keys = combine_keys(video_indices, encode_column(ids).codes)
        subject_keys, object_keys = np.split(keys, 2)
        # A tracker may use any ids, so an object that is also a subject counts as a person.
        self.has_person_object: BoolArray = is_person(objects) | np.isin(object_keys, subject_keys)
        is_person_id = np.concatenate([np.ones(len(rows), np.bool_), self.has_person_object])
        _, first_indices, person_indices = np.unique(
            keys[is_person_id], return_index=True, return_inverse=True
        )
        self.person_ids = ids.filter(is_person_id).take(first_indices)
        self.subject_indices: IntArray = person_indices[: len(rows)]
        self.object_indices: IntArray = np.zeros(len(rows), np.int64)
        self.object_indices[self.has_person_object] = person_indices[len(rows) :]
        self.anonymized_rows = set_columns(
            rows, object=pc.if_else(self.has_person_object, DEFAULT_SUBJECT, objects)
        )


def remap_person_ids(predictions: pa.Table, labels: pa.Table, lexicon: Lexicon) -> pa.Table:
    """Return `predictions` with person ids remapped one-to-one for the best overlap with `labels`.

    Each label votes once per predicted person, with that person's best prediction of it. The vote
    is the IoU times a factor from 1 (lowest score) to 2 (highest score). `predictions` must be
    sorted by descending score.
    """
    predicted_people, label_people = _PersonIndex(predictions), _PersonIndex(labels)
    classes = ActionClasses(label_people.anonymized_rows, lexicon)
    prediction_members, label_members, overlaps = classes.find_member_overlaps(
        predicted_people.anonymized_rows, label_people.anonymized_rows, ["video_index"]
    )
    prediction_indices, label_indices = (
        prediction_members.row_index[overlaps.prediction_index],
        label_members.row_index[overlaps.label_index],
    )
    overlap_weights = overlaps.iou * (2 - prediction_indices / len(predictions))
    weight_order = np.argsort(-overlap_weights, kind="stable")
    vote_keys = combine_keys(
        label_indices,
        predicted_people.subject_indices[prediction_indices],
        predicted_people.object_indices[prediction_indices],
    )
    best_indices = weight_order[np.unique(vote_keys[weight_order], return_index=True)[1]]
    prediction_indices, label_indices, overlap_weights = (
        prediction_indices[best_indices],
        label_indices[best_indices],
        overlap_weights[best_indices],
    )

    has_person_object = predicted_people.has_person_object[prediction_indices]
    row_indices = np.concatenate(
        [
            predicted_people.subject_indices[prediction_indices],
            predicted_people.object_indices[prediction_indices][has_person_object],
        ]
    )
    column_indices = np.concatenate(
        [
            label_people.subject_indices[label_indices],
            label_people.object_indices[label_indices][has_person_object],
        ]
    )
    weights = np.concatenate([overlap_weights, overlap_weights[has_person_object]])
    votes = csr_array(
        (weights, (row_indices, column_indices)),
        shape=(len(predicted_people.person_ids), len(label_people.person_ids)),
    )
    # The solver requires a full matching, so each person gets a dummy column of negligible weight.
    padded_votes = hstack([votes, 1e-6 * eye_array(len(predicted_people.person_ids))], format="csr")
    _, matched_columns = min_weight_full_bipartite_matching(padded_votes, maximize=True)
    matched_ids = label_people.person_ids.take(
        pa.array(matched_columns, mask=matched_columns >= len(label_people.person_ids))
    )
    matched_ids = matched_ids.fill_null(_UNMATCHED_PERSON_ID)
    objects = predictions["object"].cast(pa.string())
    remapped_objects = pc.if_else(
        predicted_people.has_person_object,
        matched_ids.take(predicted_people.object_indices),
        objects,
    )
    return set_columns(
        predictions,
        subject=matched_ids.take(predicted_people.subject_indices),
        object=remapped_objects,
    )
