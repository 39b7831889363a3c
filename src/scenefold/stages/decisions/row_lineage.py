"""Build and read `rows.parquet`, which records the final status of every row.

The table keeps each row's values from before decisions, so that decisions can be reapplied to it.
"""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import sort_rows
from scenefold.core.intervals import to_milliseconds, to_seconds
from scenefold.core.triplets import TRIPLET
from scenefold.formats.sheet import FIELDS

_UNRENAMED_COLUMNS = ("annotator", "file", "sheet", "row", "written_video_id")
_SOURCE_COLUMNS = {
    **{column: column for column in _UNRENAMED_COLUMNS},
    **{field: f"written_{field}" for field in FIELDS},
    **{f"read_{column}": column for column in ("video_id", *TRIPLET, "status")},
    **{f"read_{endpoint}_time": f"{endpoint}_ms" for endpoint in ("start", "end")},
    **{f"stated_{endpoint}_time": f"stated_{endpoint}_ms" for endpoint in ("start", "end")},
}
"""Maps each lineage column to the column of the validated rows that it is copied from."""
VALIDATED_COLUMNS = (*_SOURCE_COLUMNS.values(), "repaired")
"""The columns of the validated rows that decisions and the lineage table need."""
_DECIDED_COLUMNS = ("video_id", "status", "repaired", "added", "decision", "label_id")


def build_row_lineage(validated_rows: pa.Table, decided_rows: pa.Table) -> pa.Table:
    """Join each of `decided_rows` to its values before decisions, sorted by video and file.

    The `row_index` column of `decided_rows` holds each row's index in `validated_rows`.
    """
    source_rows = validated_rows.select(list(_SOURCE_COLUMNS.values()))
    has_same_order = (
        len(decided_rows) == len(validated_rows)
        and decided_rows["video_id"].equals(validated_rows["video_id"])
        and not pc.any(decided_rows["added"]).as_py()
    )
    if not has_same_order:
        source_rows = source_rows.take(decided_rows["row_index"])
    columns = {
        column: to_seconds(source_rows[source_column])
        if source_column.endswith("_ms")
        else source_rows[source_column]
        for column, source_column in _SOURCE_COLUMNS.items()
    }
    columns["shift"] = to_seconds(decided_rows["shift_ms"])
    lineage = pa.table(columns | {column: decided_rows[column] for column in _DECIDED_COLUMNS})
    return lineage if has_same_order else sort_rows(lineage, ["video_id", "file", "read_video_id"])


def filter_submitted_rows(lineage: pa.Table) -> pa.Table:
    """Return `lineage` without the rows that reviewers added."""
    return lineage.filter(~pc.field("added"))


def restore_validated_rows(lineage: pa.Table) -> pa.Table:
    """Reconstruct the validated rows, before any decision, that `lineage` was built from."""
    lineage = filter_submitted_rows(lineage)
    columns = {
        source_column: to_milliseconds(lineage[column])
        if source_column.endswith("_ms")
        else lineage[column]
        for column, source_column in _SOURCE_COLUMNS.items()
    }
    return pa.table(columns | {"repaired": lineage["repaired"]})
