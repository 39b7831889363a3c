"""Serialize the review queue and single videos as the review API's response models."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, to_int_array
from scenefold.core.intervals import MS_PER_SECOND, convert_to_seconds, to_seconds
from scenefold.core.joins import has_match, left_join
from scenefold.core.text import format_count
from scenefold.core.triplets import TRIPLET
from scenefold.formats.sheet import FIELDS
from scenefold.review.build_snapshot import REDACTION_RULE, VideoId
from scenefold.review.bulk_decisions import compute_labels_fingerprint
from scenefold.review.history import strip_row_suffix
from scenefold.review.live_queue import convert_items
from scenefold.review.models import HistoryEntry, Queue, Row, RowLocation, Video
from scenefold.review.row_locations import LOCATION_COLUMNS, LocationKey, get_location_key
from scenefold.review.session import ReviewSession
from scenefold.review.stale_decisions import serialize_stale_decision
from scenefold.stages.decisions.row_keys import get_row_key
from scenefold.stages.resolve import ResolvedRows

MAX_DISPLAYED_LABELS = 120
"""A video with more labels than this is displayed one time window at a time."""
RECENT_DECISION_COUNT = 2

_LABEL_SCHEMA = pa.schema(
    {"start_time": pa.float64(), "end_time": pa.float64(), **dict.fromkeys(TRIPLET, pa.string())}
)
_STATUS_BY_OUTCOME = {
    "published": "Release {version}",
    "unchanged": "Release {version}",
    "staged": "{version} is staged, not published",
    "awaiting": "{version} is awaiting approval",
    "refused": "The last build was refused",
    "failed": "The last build failed",
}


def serialize_queue(session: ReviewSession, limit: int, kind: str | None) -> Queue:
    """Serialize the first `limit` queue items (of `kind`, if given) and the build status."""
    items, summary = session.get_queue().get_top_items(limit, kind), session.snapshot.summary
    blocking_ids = session.find_blocking_ids()
    return Queue(
        revision=session.revision,
        latest_decision_time=session.latest_decision_time,
        workspace=session.workspace.root.name,
        build_status=_STATUS_BY_OUTCOME[summary.outcome].format(version=summary.version),
        reasons=_summarize_reasons(session, len(blocking_ids)),
        unbuilt_decision_count=session.unbuilt_decision_count,
        counts_by_kind=session.get_queue().count_by_kind(),
        items=convert_items(items),
        stale_decisions=_get_stale_entries(session, items),
        blocking_ids=blocking_ids,
        recent_decisions=session.history.search("", RECENT_DECISION_COUNT).entries,
    )


def _summarize_reasons(session: ReviewSession, blocking_count: int) -> list[str]:
    """Return why nothing can be published: the live count of stale corrections, if any blocked."""
    if blocking_count:
        return [
            f"The release is blocked by {format_count(blocking_count, 'stale decision')}. "
            "Apply each to the new rows, or withdraw it."
        ]
    if any(session.snapshot.is_blocking_by_stale_id.values()):
        return ["The stale decisions that blocked the last build are resolved. Build again."]
    return session.snapshot.summary.reasons


def serialize_video(
    session: ReviewSession,
    video_id: VideoId,
    center_time: float,
    center_location: RowLocation | None,
    stale_id: str,
) -> Video:
    """Refresh `video_id`, and serialize its labels, rows, queue items and decisions.

    For a large video, only the labels around `center_time` (in seconds) and the invalid rows around
    `center_location` are included. `stale_id` is the `about` of an open `stale` item, or empty.
    """
    resolved, _, items = session.refresh_queue_items([video_id])
    duration_ms = session.durations_ms.get(video_id or "")
    start_ms, end_ms = _compute_time_window(resolved.labels, center_time, duration_ms)
    is_in_window = (pc.field("start_ms") <= end_ms) & (pc.field("end_ms") >= start_ms)
    labels = resolved.labels.filter(
        is_in_window | pc.field("label_id").isin(_get_item_label_ids(items, start_ms, end_ms))
    )
    has_displayed_label = pc.field("label_id").isin(labels["label_id"].combine_chunks())

    rows = _add_display_columns(resolved)
    valid_rows = rows.filter(
        pc.field("is_eligible")
        & (has_displayed_label | (is_in_window & pc.field("label_id").is_null()))
    )
    invalid_rows = _select_invalid_rows(rows, center_location)
    is_displayed = has_displayed_label | (
        pc.field("label_id").is_null() & (pc.field("kind") != "quarantined")
    )
    errors = {}
    if len(invalid_rows) > 0:
        errors = _group_errors_by_location(session, video_id, resolved)
        items = set_columns(items, has_row=has_match(items, invalid_rows, LOCATION_COLUMNS))
        is_displayed |= pc.field("has_row")
    items = items.filter(is_displayed)
    redactions = resolved.findings.filter(pc.field("rule") == REDACTION_RULE).to_pylist()
    redaction_ids = {get_location_key(finding): finding["decision"] for finding in redactions}
    serialized_rows = [
        _serialize_row(row, errors, redaction_ids)
        for table in (valid_rows, invalid_rows)
        for row in table.to_pylist()
    ]
    decision_ids = {id for row in serialized_rows for id in row.decision_ids}
    entries_by_id = {
        id: session.history.get_entry(id) for id in {*decision_ids, *redaction_ids.values()}
    }
    return Video(
        revision=session.revision,
        latest_decision_time=session.latest_decision_time,
        video_id=video_id,
        duration=duration_ms and duration_ms / MS_PER_SECOND,
        has_file=video_id in session.snapshot.video_paths,
        time_window=(start_ms / MS_PER_SECOND, end_ms / MS_PER_SECOND),
        labels=convert_to_seconds(labels).to_pylist(),
        label_count=len(resolved.labels),
        unreviewed_count=len(resolved.labels.filter(~pc.field("reviewed"))),
        labels_fingerprint=compute_labels_fingerprint(resolved.labels),
        rows=serialized_rows,
        items=convert_items(items),
        decisions_by_id=entries_by_id | _get_stale_entries(session, items),
        latest_decision=session.history.get_latest_entry(video_id),
        stale_decision=serialize_stale_decision(session, strip_row_suffix(stale_id), resolved),
        skip_reason=session.vocabulary.skipped_decisions.get(stale_id),
    )


def _select_invalid_rows(rows: pa.Table, center_location: RowLocation | None) -> pa.Table:
    """Return up to MAX_DISPLAYED_LABELS of the `rows` that are not eligible.

    They surround `center_location`, if it is given. Rows that a rule rejected are omitted.
    """
    rows = rows.filter(
        ~pc.field("is_eligible")
        & ((pc.field("status") != "rejected") | pc.field("decision").is_valid())
    )
    center_index = 0
    if center_location and len(rows) > 0:
        center = pa.Table.from_pylist([dict(center_location)], rows.select(LOCATION_COLUMNS).schema)
        center_index = int(has_match(rows, center, LOCATION_COLUMNS).argmax())
    return rows.slice(max(center_index - MAX_DISPLAYED_LABELS // 2, 0), MAX_DISPLAYED_LABELS)


def _get_stale_entries(session: ReviewSession, items: pa.Table) -> dict[str, HistoryEntry]:
    """Map the decision id of each `stale` item in `items` to its history entry."""
    ids = items.filter(pc.field("kind") == "stale")["about"].to_pylist()
    return {id: session.history.get_entry(id) for id in ids}


def _compute_time_window(
    labels: pa.Table, center_time: float, duration_ms: int | None
) -> tuple[int, int]:
    """Return the (start, end) in ms of the MAX_DISPLAYED_LABELS labels around `center_time`."""
    starts, video_end_ms = to_int_array(labels["start_ms"]), duration_ms or 0
    if len(starts) <= MAX_DISPLAYED_LABELS:
        return 0, video_end_ms
    center_index = int(np.searchsorted(starts, center_time * MS_PER_SECOND))
    start_index = min(
        max(center_index - MAX_DISPLAYED_LABELS // 2, 0), len(starts) - MAX_DISPLAYED_LABELS
    )
    stop_index = start_index + MAX_DISPLAYED_LABELS
    start_ms = int(starts[start_index]) if start_index else 0
    if stop_index < len(starts):
        return start_ms, max(int(starts[stop_index]), start_ms + MS_PER_SECOND)
    return start_ms, video_end_ms


def _get_item_label_ids(items: pa.Table, start_ms: int, end_ms: int) -> pa.Array:
    """Return the label ids of the `items` that start within [`start_ms`, `end_ms`]."""
    item_start_ms = pc.field("start_time") * MS_PER_SECOND
    items = items.filter((item_start_ms >= start_ms) & (item_start_ms <= end_ms))
    chunks = [*items["label_id"].chunks, *items["other_label_id"].chunks]
    return pa.chunked_array(chunks, pa.string()).drop_null().combine_chunks()


def _add_display_columns(resolved: ResolvedRows) -> pa.Table:
    """Return `resolved.rows` with the struct columns `location`, `current` and `original`.

    The last two have a span and a triplet. `current` reflects all decisions, and `original` only
    fixes, swaps, shifts and the vocabulary.
    """
    rows = resolved.rows
    original = set_columns(
        resolved.annotator_triplets.select(TRIPLET),
        start_time=to_seconds(rows["start_ms"]),
        end_time=to_seconds(rows["end_ms"]),
    )
    current = left_join(
        rows.select(["row_index"]), convert_to_seconds(resolved.events), ["row_index"]
    )
    original, current = (
        table.select(_LABEL_SCHEMA.names).cast(_LABEL_SCHEMA).to_struct_array()
        for table in (original, current)
    )
    return set_columns(
        rows,
        location=rows.select(LOCATION_COLUMNS).to_struct_array(),
        current=pc.if_else(rows["label_id"].is_valid(), current, original),
        original=original,
    )


def _group_errors_by_location(
    session: ReviewSession, video_id: VideoId, resolved: ResolvedRows
) -> dict[LocationKey, list[str]]:
    """Map each row's source location to its error messages, from the build and from `resolved`."""
    messages_by_location = defaultdict(list)
    for errors in (
        session.snapshot.get_row_errors(video_id),
        resolved.findings.filter(pc.field("severity") == "error"),
    ):
        for error in errors.select([*LOCATION_COLUMNS, "message"]).to_pylist():
            messages_by_location[get_location_key(error)].append(error["message"])
    return messages_by_location


def _serialize_row(
    row: dict[str, Any],
    errors_by_location: dict[LocationKey, list[str]],
    redaction_ids_by_location: dict[LocationKey, str],
) -> Row:
    """Serialize one row of `_add_display_columns`."""
    return Row(
        **row["current"],
        location=row["location"],
        row_key=get_row_key(row),
        annotator=row["annotator"],
        status=row["status"],
        label_id=row["label_id"],
        is_added=row["added"],
        original=row["original"],
        decision_ids=list(dict.fromkeys(filter(None, (row["fix"], row["decision"])))),
        raw_cells=[row[f"written_{field}"] for field in FIELDS],
        errors=list(dict.fromkeys(errors_by_location.get(get_location_key(row), []))),
        redaction_id=redaction_ids_by_location[get_location_key(row)]
        if row["is_redacted"]
        else None,
    )
