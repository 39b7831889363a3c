"""The rows of annotators and of references, in the form in which they are compared."""

import pyarrow as pa

from scenefold.core.joins import has_match
from scenefold.core.triplets import TRIPLET

ROW_SCHEMA = pa.schema(
    dict.fromkeys(["annotator", "video_id", *TRIPLET], pa.string())
    | dict.fromkeys(["start_ms", "end_ms"], pa.int64())
)
"""An annotation without labels is one row with a null predicate."""
ANNOTATION_KEY = ["video_id", "annotator"]


def combine_rows(rows: pa.Table, empty_annotations: pa.Table) -> pa.Table:
    """Return `rows` in `ROW_SCHEMA`, and a null row for each of `empty_annotations`."""
    tables = [rows.select(ROW_SCHEMA.names), empty_annotations.select(ANNOTATION_KEY)]
    tables = [t.cast(pa.schema(map(ROW_SCHEMA.field, t.column_names))) for t in tables]
    return pa.concat_tables(tables, promote_options="default")


def select_scored_rows(rows: pa.Table, empty_annotations: pa.Table, videos: pa.Table) -> pa.Table:
    """Return `combine_rows` for only those `rows` and `empty_annotations` that are in `videos`."""
    if not videos:
        return ROW_SCHEMA.empty_table()
    return combine_rows(
        *(t.filter(has_match(t, videos, ["video_id"])) for t in (rows, empty_annotations))
    )
