"""Convert the data of format 1 releases to the current format, on reading.

Each function returns current data unchanged, and no stored file is modified. Format 1 lacks:

| Table | Column | Converted value |
|---|---|---|
| vocabulary | all | No rows. |
| videos | split | Null: the video is not assigned to a split. |
| labels, facts | consensus | Derived from the provenance table. |
| labels | reviewed | False. |
| provenance | predicate, object | Copied from the row's label. |
"""

import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.arrays import set_columns
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.schemas import get_schema
from scenefold.core.triplets import ROLES

if TYPE_CHECKING:
    from scenefold.release.reader import Release


def read_current_table(
    release: "Release", table_name: str, columns: Sequence[str] | None = None
) -> pa.Table:
    """Read `columns` (by default all) of the table `table_name` in the current format.

    `Release.arrow`, by contrast, returns the table as it is stored.
    """
    columns = list(columns or get_schema(table_name).columns)
    if _has_stored_columns(release, table_name, columns):
        return release.arrow(table_name, columns)
    return _FORMAT_1_CONVERTERS[table_name](release).select(columns)


def fetch_current_file(release: "Release", table_name: str) -> Path:
    """Return the path of a Parquet file with the table `table_name` in the current format.

    If the table needs conversion, the file is temporary, and is deleted with `release`.
    """
    schema = get_schema(table_name)
    if _has_stored_columns(release, table_name, list(schema.columns)):
        return release.path(table_name)
    directory = TemporaryDirectory(prefix="scenefold-")
    weakref.finalize(release, directory.cleanup)
    path = Path(directory.name, schema.file_name)
    table = read_current_table(release, table_name)
    fields = (f.with_nullable(f.nullable or table[f.name].null_count > 0) for f in schema.arrow)
    pq.write_table(table.cast(pa.schema(fields)), path)
    return path


def add_missing_columns(table: pa.Table, table_name: str) -> pa.Table:
    """Return `table` with a null column for each current column of `table_name` that it lacks.

    Unlike `read_current_table`, this derives no values, so it applies to a slice of a table.
    """
    for field in get_schema(table_name).arrow:
        if field.name not in table.column_names:
            table = table.append_column(field.name, pa.nulls(len(table), field.type))
    return table


def _has_stored_columns(release: "Release", table_name: str, columns: Sequence[str]) -> bool:
    schema = release.schemas.get(table_name)
    return schema is not None and set(columns) <= schema.columns.keys()


def _join_provenance_to_labels(release: "Release") -> pa.Table:
    """Return the provenance rows with their label's index (`label`), video id and terms."""
    provenance = release.arrow("provenance")
    labels = release.arrow("labels", ["label_id", "video_id", *ROLES])
    label_indices = pc.index_in(provenance["label_id"], labels["label_id"])
    label_columns = {name: labels[name].take(label_indices) for name in ("video_id", *ROLES)}
    return set_columns(provenance, label=label_indices, **label_columns)


def _convert_labels(release: "Release") -> pa.Table:
    # Imported lazily here and below, so that opening a release does not load the build stages.
    from scenefold.stages.merge.consensus import add_consensus

    rows = _join_provenance_to_labels(release)
    # Format 1 does not record which rows a decision resolved.
    rows = set_columns(rows, resolving_decision_index=pa.nulls(len(rows), pa.int64()))
    return add_consensus(release.arrow("labels"), events=rows, annotator_video_pairs=rows)


def _convert_facts(release: "Release") -> pa.Table:
    from scenefold.stages.model import build_models

    labels, videos = _convert_labels(release), release.arrow("videos")
    return build_models(convert_to_milliseconds(labels), convert_to_milliseconds(videos)).facts


_FORMAT_1_CONVERTERS: dict[str, Callable[["Release"], pa.Table]] = {
    "vocabulary": lambda _: get_schema("vocabulary").arrow.empty_table(),
    "videos": lambda release: add_missing_columns(release.arrow("videos"), "videos"),
    "provenance": _join_provenance_to_labels,
    "labels": _convert_labels,
    "facts": _convert_facts,
}
