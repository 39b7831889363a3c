"""Move the spans of the rows that a `shift` decision lists, and count those rows."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.core.intervals import MS_PER_SECOND, to_seconds
from scenefold.core.joins import aggregate_groups, left_join
from scenefold.stages.decisions.updates import update_rows

_SHIFT_KEY = ["video_id", "annotator", "shift_ms"]


def apply_shifts(rows: pa.Table, events: pa.Table, videos: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Add `shift_ms` to the spans of `rows`, and to those of the `events` that are not `pinned`.

    `videos` has each video's `duration_ms`. The returned rows keep their previous span as
    `unshifted_start_ms` and `unshifted_end_ms`.
    """
    rows = set_columns(rows, unshifted_start_ms=rows["start_ms"], unshifted_end_ms=rows["end_ms"])
    if rows["shift_ms"].null_count == len(rows):
        return rows, events
    spans = rows.select(["row_index", "video_id", "start_ms", "end_ms", "shift_ms"])
    spans = spans.filter(spans["shift_ms"].is_valid())
    spans = _shift_spans(left_join(spans, videos.select(["video_id", "duration_ms"]), ["video_id"]))
    is_unpinned = pc.invert(events["pinned"].take(spans["row_index"]))
    return update_rows(rows, spans), update_rows(events, spans.filter(is_unpinned))


def _shift_spans(spans: pa.Table) -> pa.Table:
    """Return `row_index` and the shifted `start_ms` and `end_ms` of `spans`, within their videos.

    A span that reaches an end of its video was cut off there, so that boundary does not move
    inwards. Players show whole seconds, so the video's last whole second counts as its end. A span
    that would lie outside the video is unchanged. An instant is only clipped.
    """
    start, end, shift, duration = (
        spans[name] for name in ("start_ms", "end_ms", "shift_ms", "duration_ms")
    )
    new_start, new_end = (
        pc.max_element_wise(pc.min_element_wise(pc.add(time, shift), duration), 0)
        for time in (start, end)
    )
    is_span = pc.less(start, end)
    last_second = pc.multiply(pc.divide(duration, MS_PER_SECOND), MS_PER_SECOND)
    starts_with_video = pc.and_(is_span, pc.equal(start, 0))
    ends_with_video = pc.and_(is_span, pc.greater_equal(end, last_second).fill_null(False))
    new_start = pc.if_else(starts_with_video, start, new_start)
    new_end = pc.if_else(ends_with_video, pc.max_element_wise(end, new_end), new_end)
    shifted = pa.table({"row_index": spans["row_index"], "start_ms": new_start, "end_ms": new_end})
    return shifted.filter(pc.equal(pc.less(new_start, new_end), is_span))


def count_shifted_rows(rows: pa.Table) -> pa.Table:
    """Return the `shifts` table of resolved `rows`: row counts by video, annotator and shift."""
    shifted_rows = rows.select(_SHIFT_KEY).filter(rows["shift_ms"].is_valid())
    counts = aggregate_groups(shifted_rows, _SHIFT_KEY, rows=("shift_ms", "count"))
    counts = sort_rows(counts, _SHIFT_KEY)
    return counts.set_column(2, "seconds", to_seconds(counts["shift_ms"]))
