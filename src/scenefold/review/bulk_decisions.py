"""Select the rows of bulk decisions: on an annotator, a sheet, a video or many queue items.

The server selects them because the page may have loaded only some of the rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.errors import DataError
from scenefold.core.intervals import convert_to_seconds
from scenefold.core.joins import has_match
from scenefold.core.triplets import TRIPLET
from scenefold.review.build_snapshot import VideoId, build_isin_filter
from scenefold.review.decision_recorder import DecisionRequest
from scenefold.review.error_handlers import StaleViewError
from scenefold.review.history import strip_row_suffix
from scenefold.review.live_queue import convert_items
from scenefold.review.models import BatchAction, QueueItem, QueueItemKey, SheetLocation
from scenefold.review.row_locations import LOCATION_COLUMNS, LocationKey, get_location_key
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.decision import RowKey
from scenefold.stages.decisions.row_keys import get_annotator_row_keys, get_row_key
from scenefold.stages.resolve import ResolvedRows

_RULES_FIXED_BY_MOVE = ["video-missing", "video-unknown", "video-not-selected", "start-past-video"]

_Record = dict[str, Any]
_RowGroupKey = str | LocationKey
"""A label id, or the location of rows that have no label."""


def select_annotator_rows(
    session: ReviewSession, video_id: VideoId, annotator: str
) -> list[RowKey]:
    """Return the keys of the rows that `annotator` submitted for `video_id`."""
    return get_annotator_row_keys(session.resolve_videos([video_id]).resolved_rows.rows, annotator)


def select_sheet_rows(
    session: ReviewSession, video_id: VideoId, sheet: SheetLocation
) -> list[RowKey]:
    """Return the keys of the movable rows that `sheet` has for `video_id`.

    Raises DataError if no row is movable.
    """
    rows = session.resolve_videos([video_id]).resolved_rows.rows
    movable_rows = filter_movable_rows(session, video_id, rows).filter(
        build_isin_filter("file", [sheet.file]) & build_isin_filter("sheet", [sheet.sheet])
    )
    row_keys = map(get_row_key, movable_rows.to_pylist())
    if unique_keys := list(dict.fromkeys(row_keys)):
        return unique_keys
    raise DataError(
        "Every row of that sheet has another error or is already fixed. Fix the rows individually."
    )


def filter_movable_rows(session: ReviewSession, video_id: VideoId, rows: pa.Table) -> pa.Table:
    """Return those of the resolved `rows` of `video_id` that a `move` can list.

    Such a row has both times, is neither rejected nor fixed, and has no error that a move cannot
    fix.
    """
    errors = session.snapshot.get_row_errors(video_id).filter(
        ~pc.field("rule").isin(_RULES_FIXED_BY_MOVE)
    )
    return rows.filter(~has_match(rows, errors, LOCATION_COLUMNS)).filter(
        (pc.field("status") != "rejected")
        & pc.field("fix").is_null()
        & pc.field("start_ms").is_valid()
        & pc.field("end_ms").is_valid()
    )


def select_labelled_rows(
    session: ReviewSession, video_id: VideoId, expected_fingerprint: str
) -> list[RowKey]:
    """Return the keys of the rows of all labels of `video_id`.

    Raises StaleViewError unless the labels' fingerprint is `expected_fingerprint`.
    """
    resolved = session.resolve_videos([video_id]).resolved_rows
    if compute_labels_fingerprint(resolved.labels) != expected_fingerprint:
        raise StaleViewError("The labels have changed since they were loaded. Review them again.")
    return list(map(get_row_key, resolved.rows.filter(pc.field("label_id").is_valid()).to_pylist()))


def compute_labels_fingerprint(labels: pa.Table) -> str:
    """Return a SHA-256 hex digest of the ids of `labels`, in order."""
    return sha256(" ".join(labels["label_id"].to_pylist()).encode()).hexdigest()


def build_batch_requests(
    session: ReviewSession, item_keys: Sequence[QueueItemKey], action: BatchAction
) -> list[DecisionRequest]:
    """Return the decision requests that apply `action` to the queue items with `item_keys`.

    Raises StaleViewError if one of the items is no longer in the queue.
    """
    resolved, _, queue_items = session.refresh_queue_items({key.video_id for key in item_keys})
    items_by_key = {QueueItemKey(**dict(item)): item for item in convert_items(queue_items)}
    if missing_count := sum(key not in items_by_key for key in item_keys):
        raise StaleViewError(
            f"The queue no longer contains {missing_count:,} of the selected items. "
            "Review the list again."
        )
    items = [items_by_key[key] for key in item_keys]
    if action == "undo":
        ids = dict.fromkeys(strip_row_suffix(item.about) for item in items)
        return [{"kind": action, "undoes": id} for id in ids]
    if action in ("swap", "keep_people"):
        return [_build_people_fields(resolved, item) | {"kind": action} for item in items]
    return [_build_row_request(rows, action) for rows in _group_rows_by_item(resolved, items)]


def _build_people_fields(resolved: ResolvedRows, swap_item: QueueItem) -> _Record:
    """Return the fields, except `kind`, of a `swap` or `keep_people` decision on `swap_item`."""
    video_rows = resolved.rows.filter(build_isin_filter("video_id", [swap_item.video_id]))
    row_keys = get_annotator_row_keys(video_rows, swap_item.about)
    return swap_item.model_dump(include={"video_id", "people", "becomes"}) | {"rows": row_keys}


def _group_rows_by_item(resolved: ResolvedRows, items: Sequence[QueueItem]) -> list[list[_Record]]:
    """Return the rows of each of `items`, merging the groups of items that share a label.

    Each row that belongs to a label gets the extra keys `label` and `event`. Raises DataError if an
    item has no rows.
    """
    labels = {label["label_id"]: label for label in convert_to_seconds(resolved.labels).to_pylist()}
    events = {
        event["row_index"]: event for event in convert_to_seconds(resolved.events).to_pylist()
    }
    rows_by_key: dict[_RowGroupKey, list[_Record]] = defaultdict(list)
    for row in resolved.rows.to_pylist():
        if row["label_id"]:
            row |= {"label": labels[row["label_id"]], "event": events[row["row_index"]]}
        rows_by_key[row["label_id"] or get_location_key(row)].append(row)

    group_by_key: dict[_RowGroupKey, frozenset[_RowGroupKey]] = {}
    for item in items:
        location_key = get_location_key(dict(item.location)) if item.location else None
        keys = {key for key in (item.label_id, item.other_label_id, location_key) if key}
        if not keys:
            raise DataError(f"A “{item.kind}” item has no rows to apply this action to.")
        group = frozenset(keys.union(*(group_by_key.get(key, ()) for key in keys)))
        group_by_key |= dict.fromkeys(group, group)
    groups = dict.fromkeys(group_by_key.values())
    return [[row for key in sorted(group) for row in rows_by_key[key]] for group in groups]


def _build_row_request(rows: Sequence[_Record], action: BatchAction) -> _Record:
    """Return the request that applies `action` to one group from `_group_rows_by_item`."""
    row_keys = list(map(get_row_key, rows))
    request = {"kind": action, "video_id": rows[0]["video_id"], "rows": row_keys}
    if action in ("confirm", "reject"):
        return request
    if not all(row["label_id"] for row in rows):
        raise DataError("A quarantined row has no label to merge or to keep apart.")
    labels = [row["label"] for row in rows]
    if action == "keep_apart":
        is_single_label = len({label["label_id"] for label in labels}) == 1
        spans = [row["event"] for row in rows] if is_single_label else labels
        return request | {"spans": [(span["start_time"], span["end_time"]) for span in spans]}
    if len({tuple(label[field] for field in TRIPLET) for label in labels}) > 1:
        raise DataError(
            "Labels with different triplets must be merged individually, to choose the triplet."
        )
    union = min(label["start_time"] for label in labels), max(label["end_time"] for label in labels)
    return request | {"spans": [union], "triplet": {field: labels[0][field] for field in TRIPLET}}
