"""Detect annotations that are nearly identical to another annotator's, and so not independent.

Annotations are compared by their boundaries: the start and the end of each row, with its triplet.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    group_rows,
    set_columns,
    sort_rows,
    to_bool_array,
)
from scenefold.core.hashing import hash_rows
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.joins import add_group_aggregates, aggregate_groups, has_match, left_join
from scenefold.core.triplets import TRIPLET

_MIN_SHARED_BOUNDARIES = 7
"""Four rows, of which one has a different time."""
_MIN_SHARED_PERCENT = 80
_MIN_EXCERPT_BOUNDARIES = 20
"""With whole-second times, a shorter annotation can be contained in a longer one by chance."""

IS_SHORT_ANNOTATION = (pc.field("annotation_rows") < 5) & (
    pc.field("annotation_rows") < pc.field("file_rows")
)
"""Selects the parts of a file that are too short to be compared on their own."""
SIMILARITY_INPUT_COLUMNS = (
    *("annotator", "file", "video_id", "start_ms", "end_ms", *TRIPLET),
    *("annotation_rows", "file_rows"),
)


def find_similar_files(rows: pa.Table, videos: pa.Table) -> pa.Table:
    """Compare whole files by the parsed `rows` that pass `IS_SHORT_ANNOTATION`.

    Returns the `file` and `video_id` of each near duplicate, and the other file as `similar_file`.
    """
    rows = left_join(rows, videos.select(["video_id", "duration_ms"]), ["video_id"])
    similar_files = find_near_duplicates(
        rows, rows["duration_ms"], *group_rows(rows, ["annotator", "file"])
    )
    files = rows.select(["file", "video_id"])
    is_shared = has_match(set_columns(files, file=similar_files), files, files.column_names)
    matches = set_columns(files, similar_file=similar_files).filter(is_shared)
    return sort_rows(aggregate_groups(matches, matches.column_names), matches.column_names)


def find_near_duplicates(
    rows: pa.Table, duration_ms: Column, first_rows: IntArray, annotation_ids: IntArray
) -> Column:
    """Return, for each of `rows`, the file of which its annotation is a near duplicate, or null.

    That file has another annotator's annotation with `_MIN_SHARED_PERCENT` of its boundaries, and
    either the converse holds and that annotator's name sorts first, or it does not hold and they
    share `_MIN_EXCERPT_BOUNDARIES`.
    `first_rows` and `annotation_ids` are the result of `group_rows(rows, ANNOTATION_KEY)`.
    """
    # Independent annotators give the same times to a state that lasts for the whole video.
    remaining_ms = pc.subtract(duration_ms, rows["end_ms"])
    is_whole_video = pc.and_(
        pc.less_equal(rows["start_ms"], 0), pc.less(remaining_ms, MS_PER_SECOND)
    )
    is_compared = _mark_shared_annotations(rows, annotation_ids) & ~to_bool_array(is_whole_video)
    boundaries = _list_boundaries(rows, annotation_ids, is_compared)
    pairs = _count_shared_boundaries(boundaries)
    if not len(pairs):
        return pa.nulls(len(rows), pa.string())
    annotations = set_columns(
        rows.select(["annotator", "file"]).take(first_rows), id=annotation_ids[first_rows]
    )
    annotations = left_join(
        annotations, aggregate_groups(boundaries, ["id"], count=("boundary", "count")), ["id"]
    )
    others = annotations.rename_columns([f"{name}_of_other" for name in annotations.column_names])
    pairs = left_join(left_join(pairs, annotations, ["id"]), others, ["id_of_other"])

    def is_mostly_shared(count_column: str) -> pc.Expression:
        return pc.field("shared_count") * 100 >= pc.field(count_column) * _MIN_SHARED_PERCENT

    duplicates = pairs.filter(
        # Annotators who share one tool export did not copy each other.
        (pc.field("annotator") != pc.field("annotator_of_other"))
        & (pc.field("file") != pc.field("file_of_other"))
        & is_mostly_shared("count")
        & pc.if_else(
            is_mostly_shared("count_of_other"),
            pc.field("annotator_of_other") < pc.field("annotator"),
            pc.field("shared_count") >= _MIN_EXCERPT_BOUNDARIES,
        )
    )
    originals = sort_rows(duplicates, ["annotator_of_other", "file_of_other"])
    return left_join(pa.table({"id": annotation_ids}), originals, ["id"])["file_of_other"]


def _mark_shared_annotations(rows: pa.Table, annotation_ids: IntArray) -> BoolArray:
    """Mark the `rows` whose annotation has a video in common with another annotation."""
    ids = pa.table({"id": annotation_ids, "video_id": rows["video_id"]})
    videos = add_group_aggregates(
        aggregate_groups(ids, ids.column_names), ["video_id"], count=("id", "count")
    )
    return has_match(ids, videos.filter(pc.field("count") > 1), ["id"])


def _list_boundaries(rows: pa.Table, annotation_ids: IntArray, mask: BoolArray) -> pa.Table:
    """Return the annotation `id` and a hash of each distinct `boundary` of `rows` in `mask`."""
    label_key, time_columns = ["video_id", *TRIPLET], ["start_ms", "end_ms"]
    rows = set_columns(rows.select([*label_key, *time_columns]), id=annotation_ids).filter(mask)
    label_hashes = hash_rows(rows, label_key).view(np.int64)
    tables = []
    for endpoint, time_column in enumerate(time_columns):
        keys = pa.table({"endpoint": label_hashes ^ endpoint, "time": rows[time_column]})
        table = pa.table({"id": rows["id"], "boundary": hash_rows(keys, keys.column_names)})
        tables.append(table.filter(rows[time_column].is_valid()))
    return aggregate_groups(pa.concat_tables(tables), ["id", "boundary"])


def _count_shared_boundaries(boundaries: pa.Table) -> pa.Table:
    """Return `id`, `id_of_other` and `shared_count` of the pairs that share enough `boundaries`."""
    pairs = boundaries.join(
        boundaries, "boundary", join_type="inner", right_suffix="_of_other", use_threads=False
    ).filter(pc.field("id") != pc.field("id_of_other"))
    counts = aggregate_groups(pairs, ["id", "id_of_other"], shared_count=("boundary", "count"))
    return counts.filter(pc.field("shared_count") >= _MIN_SHARED_BOUNDARIES)
