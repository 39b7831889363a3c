"""Fingerprint parsed content, so that duplicates are found regardless of file name or format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import IntArray, group_rows, set_columns
from scenefold.core.hashing import hash_rows
from scenefold.core.triplets import TRIPLET

_FILE_KEY = ("annotator", "file")
ANNOTATION_KEY = (*_FILE_KEY, "sheet", "video_id")
"""The columns that identify an annotation: one annotator's rows for one video in one sheet."""


def add_fingerprints(rows: pa.Table) -> pa.Table:
    """Return `rows` with an order-independent hash and a row count per file and per annotation.

    `rows` must contain complete files. Fingerprints are computed at parse time, so that a decision
    that edits the original does not stop its duplicate from being detected.
    """
    # Hash the raw text of unparsable times, so that different ones do not compare equal as nulls.
    unparsed_times = {
        side: pc.if_else(rows[f"{side}_ms"].is_null(), rows[f"written_{side}_time"], None)
        for side in ("start", "end")
    }
    hashed_columns = [
        "video_id",
        "start_ms",
        "end_ms",
        *TRIPLET,
        *unparsed_times,
        "quarantine_reason",
    ]
    hashes = hash_rows(set_columns(rows, **unparsed_times), hashed_columns).view(np.int64)
    new_columns: dict[str, IntArray] = {}
    for name, keys in (("file", _FILE_KEY), ("annotation", ANNOTATION_KEY)):
        group_ids = group_rows(rows, keys)[1]
        hash_sums = np.zeros(len(rows), np.int64)
        np.add.at(hash_sums, group_ids, hashes)
        new_columns |= {
            f"{name}_fingerprint": hash_sums[group_ids],
            f"{name}_rows": np.bincount(group_ids)[group_ids],
        }
    return set_columns(rows, **new_columns)
