"""Detect conflicting versions of one annotator's file for a video, such as `V.csv`, `V (1).csv`.

There is no way to tell which version is the correction, so only rows that are in both are used.
Files are versions if their names say so, or else if their rows are similar: files that partition
an annotation by time range, person or kind of action are not.
"""

from collections.abc import Sequence
from posixpath import basename, dirname, splitext

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    compute_sort_keys,
    get_group_ids,
    group_rows,
    map_distinct,
    set_columns,
    sort_rows,
    to_bool_array,
    to_int_array,
)
from scenefold.core.intervals import mark_chain_starts, to_half_open_ticks
from scenefold.core.joins import add_group_aggregates, aggregate_groups, has_match, left_join
from scenefold.core.text import normalize_text
from scenefold.core.triplets import TRIPLET
from scenefold.formats.media_names import COPY_MARKER, REVISION_MARKER, strip_affixes
from scenefold.stages.validate.duplicate_submissions import DuplicateSubmissions

_ANNOTATOR_VIDEO_KEY = ("annotator", "video_id")
_VERSION_KEY = (*_ANNOTATOR_VIDEO_KEY, "file", "sheet")
_SPAN_COLUMNS = ("start_ms", "end_ms")
CONTENT_COLUMNS = (*_SPAN_COLUMNS, *TRIPLET, "quarantine_reason")
_OVERLAP_TOLERANCE_DIVISOR = 5
"""Partitions may overlap by 1/5 of the shorter one, for an action that crosses their boundary."""


def find_conflicting_files(
    rows: pa.Table, annotation_ids: IntArray, duplicates: DuplicateSubmissions
) -> Column:
    """Return, for each row that is missing from another version, a conflicting file; else null.

    `annotation_ids` groups `rows` by `ANNOTATION_KEY`. Same-annotator `duplicates` are ignored.
    """
    rows = set_columns(
        rows.select([*_VERSION_KEY, "written_video_id", *CONTENT_COLUMNS]),
        row_index=np.arange(len(rows)),
        annotation_id=annotation_ids,
        repeated_file=duplicates.repeated_file,
    )
    originals = rows.filter(pc.field("repeated_file").is_null() & pc.field("video_id").is_valid())
    resubmissions = aggregate_groups(
        originals, _ANNOTATOR_VIDEO_KEY, annotation_count=("annotation_id", "count_distinct")
    ).filter(pc.field("annotation_count") > 1)
    if not len(resubmissions):
        return pa.nulls(len(rows), pa.string())
    candidates = originals.filter(has_match(originals, resubmissions, _ANNOTATOR_VIDEO_KEY))
    # Sheets named after a video are separate versions. Sheets with a video_id column are not.
    sheet_names = pc.if_else(candidates["written_video_id"].is_null(), candidates["sheet"], None)
    candidates = set_columns(candidates, sheet=sheet_names)
    candidates = set_columns(candidates, version_id=group_rows(candidates, _VERSION_KEY)[1])
    conflicts = [_find_conflicts_by_name(candidates)]
    if len(spans := candidates.filter(pc.field("start_ms") <= pc.field("end_ms"))):
        conflicts.append(_find_conflicts_by_content(_add_version_clusters(spans)))
    return left_join(rows, pa.concat_tables(conflicts), ["row_index"])["conflicting_file"]


def _find_conflicts_by_name(rows: pa.Table) -> pa.Table:
    """Return `row_index` and `conflicting_file` of the `rows` that a version of their file lacks.

    Versions have the same file name but for a marker, such as `_final`, in it or in a sheet's name.
    """
    stems = map_distinct(rows["file"], lambda file: splitext(basename(file))[0], pa.string())
    has_marker = np.zeros(len(rows), np.bool_)
    for names in (stems, rows["sheet"]):
        names = map_distinct(names, normalize_text, pa.string())
        is_shortened = pc.not_equal(map_distinct(names, _strip_version_markers, pa.string()), names)
        has_marker |= to_bool_array(pc.and_(is_shortened, pc.not_equal(names, rows["video_id"])))
    base_names = pc.utf8_lower(map_distinct(stems, _strip_version_markers, pa.string()))
    rows = set_columns(rows, base_name=base_names, has_marker=has_marker)
    rows = set_columns(rows, cluster_id=group_rows(rows, [*_ANNOTATOR_VIDEO_KEY, "base_name"])[1])
    rows = add_group_aggregates(rows, ["cluster_id"], has_versions=("has_marker", "any"))
    return find_unshared_rows(rows.filter(pc.field("has_versions")))


def _strip_version_markers(name: str) -> str:
    return strip_affixes(normalize_text(name), (COPY_MARKER, REVISION_MARKER))[-1]


def find_unshared_rows(rows: pa.Table, keys: Sequence[str] = ()) -> pa.Table:
    """Return `row_index` and `conflicting_file` of the `rows` that another version lacks.

    The versions are the `version_id`s of a `cluster_id`. Rows are compared by content and `keys`.
    """
    rows = add_group_aggregates(
        rows,
        ["cluster_id", *keys, *CONTENT_COLUMNS],
        identical_version_count=("version_id", "count_distinct"),
    )
    conflicts = add_group_aggregates(
        rows,
        ["cluster_id"],
        version_count=("version_id", "count_distinct"),
        first_version_id=("version_id", "min"),
        first_file=("file", "min"),
        last_file=("file", "max"),
    ).filter(pc.field("identical_version_count") < pc.field("version_count"))
    is_first_version = pc.equal(conflicts["version_id"], conflicts["first_version_id"])
    other_file = pc.if_else(is_first_version, conflicts["last_file"], conflicts["first_file"])
    return pa.table({"row_index": conflicts["row_index"], "conflicting_file": other_file})


def _add_version_clusters(rows: pa.Table) -> pa.Table:
    """Return `rows` with `start_tick`, `end_tick` and `cluster_id`.

    A cluster is a set of one annotator's versions of a video that overlap in time. Version ids
    ascend with the file name within a cluster.
    """
    start_ticks, end_ticks = to_half_open_ticks(
        *(to_int_array(rows[name]) for name in _SPAN_COLUMNS)
    )
    rows = set_columns(rows, start_tick=start_ticks, end_tick=end_ticks)
    versions = aggregate_groups(
        rows,
        [*_ANNOTATOR_VIDEO_KEY, "version_id"],
        start_tick=("start_tick", "min"),
        end_tick=("end_tick", "max"),
    )
    versions = sort_rows(versions, [*_ANNOTATOR_VIDEO_KEY, "start_tick", "version_id"])
    starts, ends = to_int_array(versions["start_tick"]), to_int_array(versions["end_tick"])
    tolerance = np.minimum(ends - starts, np.roll(ends - starts, 1)) // _OVERLAP_TOLERANCE_DIVISOR
    is_cluster_start = mark_chain_starts(
        compute_sort_keys(versions, _ANNOTATOR_VIDEO_KEY), starts + tolerance, ends
    )
    clusters = set_columns(
        versions.select(["version_id"]), cluster_id=get_group_ids(is_cluster_start)
    )
    return left_join(rows, clusters, ["version_id"])


def _find_conflicts_by_content(rows: pa.Table) -> pa.Table:
    """Return `row_index` and `conflicting_file` of the `rows` that a similar version lacks.

    `rows` is the result of `_add_version_clusters`.
    """
    rows = set_columns(rows, directory=map_distinct(rows["file"], dirname, pa.string()))

    def count_versions(*names: str) -> IntArray:
        """Return, for each row, how many versions in its cluster have a row with equal `names`."""
        counts = add_group_aggregates(
            rows, ["cluster_id", *names], version_count=("version_id", "count_distinct")
        )
        return to_int_array(counts["version_count"])

    identical_version_count = count_versions(*CONTENT_COLUMNS)
    is_retimed = _mark_retimed_rows(rows)
    is_reworded = (count_versions(*_SPAN_COLUMNS, "subject") > 1) | (
        count_versions(*_SPAN_COLUMNS, "predicate") > 1
    )
    shares_directory = count_versions("directory") > 1
    rows = set_columns(
        rows,
        is_similar=is_retimed | is_reworded,
        # For files in the same directory, one identical or retimed row is sufficient evidence.
        is_strong_evidence=shares_directory & (is_retimed | (identical_version_count > 1)),
    )
    rows = add_group_aggregates(
        rows,
        ["cluster_id"],
        similar_fraction=("is_similar", "mean"),
        has_strong_evidence=("is_strong_evidence", "any"),
    )
    has_versions = pc.or_(pc.greater(rows["similar_fraction"], 0.5), rows["has_strong_evidence"])
    return find_unshared_rows(rows.filter(has_versions))


def _mark_retimed_rows(rows: pa.Table) -> BoolArray:
    """Mark the rows whose triplet occurs once in each of several versions, in overlapping spans."""
    triplet_key = ["cluster_id", *TRIPLET]
    triplets = aggregate_groups(
        rows,
        triplet_key,
        row_count=("version_id", "count"),
        version_count=("version_id", "count_distinct"),
        latest_start=("start_tick", "max"),
        earliest_end=("end_tick", "min"),
    )
    retimed_triplets = triplets.filter(
        (pc.field("version_count") > 1)
        & (pc.field("version_count") == pc.field("row_count"))
        & (pc.field("latest_start") < pc.field("earliest_end"))
    )
    return has_match(rows, retimed_triplets, triplet_key)
