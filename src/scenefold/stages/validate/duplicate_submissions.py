"""Detect duplicate submissions, regardless of file name or format.

An annotation is one annotator's rows for one video in one sheet.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    Column,
    IntArray,
    group_rows,
    set_columns,
    sort_rows,
)
from scenefold.core.joins import (
    left_join,
)
from scenefold.stages.ingest.fingerprints import ANNOTATION_KEY

_FINGERPRINT_COLUMNS = (
    "file_fingerprint",
    "file_rows",
    "annotation_fingerprint",
    "annotation_rows",
    "tool_annotation_key",
)


class DuplicateSubmissions(NamedTuple):
    """For each row, the file that its annotation duplicates; null for the retained original.

    Field names are columns that the row rules test.
    """

    repeated_file: Column
    """A file of the same annotator with an identical annotation."""
    copied_file: Column
    """A file of another annotator that is identical, or has an identical annotation."""
    copied_rows: Column
    """The row count of the file or annotation that is identical in `copied_file`."""
    reexported_file: Column
    """A file of another annotator that has the same annotation of the same tool user."""
    identical_file: Column
    """An entirely identical file of another annotator. Set on an annotation's first row only."""
    other_version: Column
    """Another file of the same annotator for the video. Set on an annotation's first row only."""


def find_duplicate_submissions(
    rows: pa.Table, annotation_groups: tuple[IntArray, IntArray] | None = None
) -> DuplicateSubmissions:
    """Find the annotations and files in `rows` that have the same fingerprint as another.

    Among duplicates, the original is the one of the alphabetically first annotator, and then the
    one with the shortest file name. A caller that has already computed
    `group_rows(rows, ANNOTATION_KEY)` can pass it as `annotation_groups`.
    """
    first_rows, annotation_ids = annotation_groups or group_rows(rows, ANNOTATION_KEY)
    annotations = rows.select([*ANNOTATION_KEY, *_FINGERPRINT_COLUMNS]).take(first_rows)
    annotations = set_columns(
        annotations,
        annotation_id=annotation_ids[first_rows],
        file_name_length=pc.utf8_length(annotations["file"]),
    )
    annotations = sort_rows(annotations, ["annotator", "file_name_length", "annotation_id"])

    def find_original_file(keys: Sequence[str], differing_columns: Sequence[str]) -> Column:
        """Return the file of the first annotation of the same video with equal `keys`.

        The result is null unless that annotation differs in all of `differing_columns`.
        """
        keys = ["video_id", *keys]
        originals = left_join(annotations.select(keys), annotations, keys)
        differs = (pc.not_equal(originals[name], annotations[name]) for name in differing_columns)
        return pc.if_else(reduce(pc.and_, differs), originals["file"], None)

    # Require a different file: annotators who share one tool export did not copy each other.
    identical_file = find_original_file(["file_fingerprint"], ["annotator", "file"])
    copied_file = pc.coalesce(
        identical_file, find_original_file(["annotation_fingerprint"], ["annotator", "file"])
    )
    compared_row_count = pc.if_else(
        identical_file.is_valid(), annotations["file_rows"], annotations["annotation_rows"]
    )
    duplicates = set_columns(
        annotations.select(["annotation_id"]),
        repeated_file=find_original_file(
            ["annotator", "annotation_fingerprint"], ["annotation_id"]
        ),
        copied_file=copied_file,
        copied_rows=pc.if_else(copied_file.is_valid(), compared_row_count, None),
        reexported_file=pc.if_else(
            annotations["tool_annotation_key"].is_valid(),
            find_original_file(
                ["tool_annotation_key", "annotation_fingerprint"], ["annotator", "file"]
            ),
            None,
        ),
        identical_file=identical_file,
        other_version=find_original_file(["annotator"], ["file"]),
    )
    by_row = left_join(pa.table({"annotation_id": annotation_ids}), duplicates, ["annotation_id"])
    is_first_row = first_rows[annotation_ids] == np.arange(len(rows))
    return DuplicateSubmissions(
        by_row["repeated_file"],
        by_row["copied_file"],
        by_row["copied_rows"],
        by_row["reexported_file"],
        pc.if_else(is_first_row, by_row["identical_file"], None),
        pc.if_else(is_first_row, by_row["other_version"], None),
    )
