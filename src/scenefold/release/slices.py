"""Read a release's tables in slices (ranges of video ids), to bound memory use."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.arrays import BoolArray, Column, to_bool_array
from scenefold.core.parquet import ROW_GROUP_ROWS

ROWS_PER_SLICE = 1 << 18

_LABEL_ID_SUFFIX_LENGTH = len("-0123456789abcdef")


def find_slice_boundaries(*table_paths: Path) -> list[str]:
    """Return sorted video ids that split `table_paths` into slices of about `ROWS_PER_SLICE`."""
    boundaries: set[str] = set()
    for path in table_paths:
        batches = pq.ParquetFile(path).iter_batches(ROWS_PER_SLICE, columns=["video_id"])
        boundaries.update([batch[0][0].as_py() or "" for batch in batches][1:])
    return sorted(boundaries)


def read_slices(
    path: Path, boundaries: Sequence[str], columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """Yield `len(boundaries) + 1` slices of the Parquet file `path`, which is sorted by video.

    Each video id in `boundaries` starts a new slice. A slice may be empty.
    """
    file = pq.ParquetFile(path, pre_buffer=False)
    batches = file.iter_batches(min(ROWS_PER_SLICE, ROW_GROUP_ROWS), columns=columns)
    remaining_rows = file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)
    for boundary in boundaries:
        chunks = []
        while (
            not _is_at_or_after(remaining_rows[-1:], boundary).any()
            and (batch := next(batches, None)) is not None
        ):
            chunks.append(remaining_rows)
            remaining_rows = pa.table(batch)
        end_index = int(np.append(_is_at_or_after(remaining_rows, boundary), True).argmax())
        yield pa.concat_tables([*chunks, remaining_rows[:end_index]])
        remaining_rows = remaining_rows[end_index:]
    yield pa.concat_tables([remaining_rows, *map(pa.table, batches)])


def find_differing_videos(old_rows: pa.Table, new_rows: pa.Table) -> Column:
    """Return the video ids between the first and the last row in which the two tables differ.

    Both are sorted by video, so they have the same rows for every other video.
    """
    # Columns of different types, such as text and dictionary-encoded text, are never equal.
    new_rows = new_rows.select(old_rows.column_names).cast(old_rows.schema)
    if old_rows.columns == new_rows.columns:
        return pa.array([], pa.string())
    row_count = min(len(old_rows), len(new_rows))
    start = bisect_left(
        range(row_count), True, key=lambda n: old_rows[: n + 1].columns != new_rows[: n + 1].columns
    )
    old_rows, new_rows = old_rows[start:], new_rows[start:]
    suffix_length = bisect_left(
        range(1, row_count - start + 1),
        True,
        key=lambda n: old_rows[-n:].columns != new_rows[-n:].columns,
    )
    tables = (rows[: len(rows) - suffix_length] for rows in (old_rows, new_rows))
    return pa.concat_arrays([get_video_ids(rows).unique() for rows in tables])


def get_video_ids(table: pa.Table) -> pa.ChunkedArray:
    """Return the video id of each row of `table`, which has a `video_id` or a `label_id`."""
    if "video_id" in table.column_names:
        return table["video_id"]
    return pc.utf8_slice_codeunits(table["label_id"], 0, -_LABEL_ID_SUFFIX_LENGTH)


def _is_at_or_after(table: pa.Table, boundary: str) -> BoolArray:
    """Return a mask of the rows of `table` whose video id sorts at or after `boundary`."""
    return to_bool_array(pc.greater_equal(get_video_ids(table), boundary))
