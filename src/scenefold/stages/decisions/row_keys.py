"""Match the row keys of decisions to rows: by content, and by ordinal among duplicate rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, group_rows, set_columns, sort_rows, to_bool_array
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.joins import left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import RowDecision, RowKey, round_to_milliseconds
from scenefold.stages.decisions.updates import update_rows

_ENDPOINTS = ("start", "end")
_TEXT_COLUMNS = ("annotator", *TRIPLET)
_CONTENT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("video_id", *_TEXT_COLUMNS, "unparsed_start", "unparsed_end")]
    + [(endpoint, pa.int64()) for endpoint in _ENDPOINTS]
)
_DUPLICATE_COLUMNS = ("duplicate_number", "duplicate_count")
KEY_SOURCE_COLUMNS = (
    *_TEXT_COLUMNS,
    *_DUPLICATE_COLUMNS,
    *(name for end in _ENDPOINTS for name in (f"stated_{end}_ms", f"written_{end}_time")),
)
"""The columns that `get_row_key` reads."""
_MATCH_SCHEMA = pa.schema(
    {"key_index": pa.int64(), "decision": pa.string(), "row_index": pa.int64()}
)


def get_row_key(row: Mapping[str, Any]) -> RowKey:
    """Return the key that identifies `row` in a decision.

    The key uses unclipped times, so that it does not change when the video's duration does.
    """
    times = {
        endpoint: row[f"written_{endpoint}_time"] if time_ms is None else time_ms / MS_PER_SECOND
        for endpoint in _ENDPOINTS
        for time_ms in [row[f"stated_{endpoint}_ms"]]
    }
    twin = (row["duplicate_number"], row["duplicate_count"]) if row["duplicate_count"] else None
    return RowKey(**times, **{column: row[column] for column in _TEXT_COLUMNS}, twin=twin)


def get_annotator_row_keys(rows: pa.Table, annotator: str) -> list[RowKey]:
    """Return the distinct keys of `annotator`'s valid rows among one video's `rows`.

    These are the keys that a `swap` or `keep_people` decision must list.
    """
    annotator_rows = rows.filter(pc.field("is_valid") & (pc.field("annotator") == annotator))
    return list(dict.fromkeys(map(get_row_key, annotator_rows.to_pylist())))


def number_duplicate_rows(rows: pa.Table, mask: BoolArray) -> pa.Table:
    """Give the duplicate `rows` within `mask` a `duplicate_number` (from 1) and `duplicate_count`.

    Both columns are null for other rows. Existing numbers are kept, so that fixing one duplicate
    does not change the key of another.
    """
    if "duplicate_count" not in rows.column_names:
        rows = set_columns(
            rows, **dict.fromkeys(_DUPLICATE_COLUMNS, pa.nulls(len(rows), pa.int64()))
        )
    if not mask.any():
        return rows
    is_candidate = mask & to_bool_array(rows["duplicate_count"].is_null()) & _is_referenceable(rows)
    contents = extract_key_columns(rows).filter(is_candidate)
    distinct_indices, content_ids = group_rows(contents, _CONTENT_SCHEMA.names)
    if len(distinct_indices) == len(contents):
        return rows
    candidates = set_columns(
        rows.select(["row_index", "file", "row"]).filter(is_candidate), content_id=content_ids
    )
    frame = sort_rows(candidates, ["file", "row"]).select(["row_index", "content_id"]).to_pandas()
    groups = frame.groupby("content_id", sort=False)["row_index"]
    numbered_rows = pa.table(
        {
            "row_index": frame["row_index"],
            "duplicate_number": groups.cumcount() + 1,
            "duplicate_count": groups.transform("size"),
        }
    )
    return update_rows(rows, numbered_rows.filter(pc.field("duplicate_count") > 1))


def build_key_table(decisions: Sequence[RowDecision]) -> pa.Table:
    """Return one table row per row key of `decisions`, with a `key_index` and the `decision` id."""
    row_keys = [row_key for decision in decisions for row_key in decision.rows]
    columns = {
        column: [getattr(row_key, column) for row_key in row_keys] for column in _TEXT_COLUMNS
    }
    columns["video_id"] = [decision.video_id for decision in decisions for _ in decision.rows]
    for endpoint in _ENDPOINTS:
        times = [getattr(row_key, endpoint) for row_key in row_keys]
        columns[endpoint] = [
            round_to_milliseconds(time) if isinstance(time, float) else None for time in times
        ]
        columns[f"unparsed_{endpoint}"] = [
            time if isinstance(time, str) else None for time in times
        ]
    selectors = [row_key.twin or (None, None) for row_key in row_keys]
    return set_columns(
        pa.table(columns, _CONTENT_SCHEMA),
        duplicate_number=pa.array([number for number, _ in selectors], pa.int64()),
        duplicate_count=pa.array([count for _, count in selectors], pa.int64()),
        key_index=np.arange(len(row_keys)),
        decision=pa.array([decision.id for decision in decisions for _ in decision.rows], "string"),
    )


def match_row_keys(rows: pa.Table, key_table: pa.Table) -> pa.Table:
    """Join each key of `key_table` to the `rows` that it identifies.

    Returns the `key_index`, `decision` and `row_index` of each pair, sorted by `key_index`.
    """
    if not len(key_table):
        return _MATCH_SCHEMA.empty_table()
    is_candidate = is_in_videos(rows, key_table["video_id"]) & _is_referenceable(rows)
    candidate_contents = extract_key_columns(rows).filter(is_candidate)
    # Arrow's join does not match null keys, so equal contents get an id to join on.
    contents = set_columns(
        key_table.select(_CONTENT_SCHEMA.names), content_id=key_table["key_index"]
    )
    keys = left_join(key_table, contents, _CONTENT_SCHEMA.names)
    candidates = set_columns(
        rows.select(["row_index", *_DUPLICATE_COLUMNS]).filter(is_candidate),
        content_id=left_join(candidate_contents, contents, _CONTENT_SCHEMA.names)["content_id"],
    )
    pairs = candidates.join(
        keys, "content_id", join_type="inner", right_suffix="_of_key", use_threads=False
    )
    selects_all_duplicates = pc.field("duplicate_count_of_key").is_null()
    selects_this_duplicate = (
        pc.field("duplicate_number_of_key") == pc.field("duplicate_number")
    ) & (pc.field("duplicate_count_of_key") == pc.field("duplicate_count"))
    matches = pairs.filter(selects_all_duplicates | selects_this_duplicate)
    return matches.select(_MATCH_SCHEMA.names).sort_by("key_index")


def is_in_videos(rows: pa.Table, video_ids: pa.Array | pa.ChunkedArray) -> BoolArray:
    """Return a mask of the `rows` whose `video_id` is in `video_ids`."""
    return to_bool_array(pc.is_in(rows["video_id"], video_ids.unique()))


def extract_key_columns(rows: pa.Table) -> pa.Table:
    """Return the columns of `rows` that row keys are compared with."""
    columns = {column: rows[column] for column in ("video_id", *_TEXT_COLUMNS)}
    for endpoint in _ENDPOINTS:
        time_ms = columns[endpoint] = rows[f"stated_{endpoint}_ms"]
        raw_time = rows[f"written_{endpoint}_time"]
        columns[f"unparsed_{endpoint}"] = pc.if_else(time_ms.is_null(), raw_time, None)
    return pa.table(columns, _CONTENT_SCHEMA)


def _is_referenceable(rows: pa.Table) -> BoolArray:
    """Return a mask that excludes the rows rejected by rules, such as those of a duplicate file."""
    return to_bool_array(pc.not_equal(rows["status"], "rejected"))
