"""Count the rows that a redaction would affect, before it is recorded."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.review.build_snapshot import build_isin_filter
from scenefold.review.models import RedactionPreview
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.workspace import decision_log
from scenefold.workspace.redaction import count_cells, find_matching_rows

MAX_DISPLAYED_CELLS = 50


def preview_redaction(session: ReviewSession, text: str, whole_word: bool) -> RedactionPreview:
    """Return the rows, videos and distinct cells that would now be published and contain `text`."""
    request = {"kind": "redact", "text": text, "whole_word": whole_word, "by": "preview"}
    (redaction,) = decision_log.assign_ids_and_timestamps([request], [])
    rows = session.read_submitted_text()
    submitted_matches = find_matching_rows(rows, redaction)
    # Only the videos that may contain the text, and whose rows a decision changes, are resolved.
    video_ids = session.find_videos_with_entered_text(RedactionMatcher([redaction])) | {
        video_id
        for video_id in submitted_matches["video_id"].unique().to_pylist()
        if any(decision.is_correction for decision in session.decisions.get_video_log(video_id))
    }
    matches = []
    if video_ids:
        events = session.resolve_videos(video_ids).resolved_rows.events
        matches.append(find_matching_rows(events.select(rows.column_names), redaction))
        rows = rows.filter(~build_isin_filter("video_id", video_ids))
    if matcher := RedactionMatcher(session.decisions.list_redactions()):
        rows = rows.filter(pc.is_null(matcher.search_columns(rows.columns)))
    matching_rows = pa.concat_tables([find_matching_rows(rows, redaction), *matches])
    cell_counts = count_cells(matching_rows)
    return RedactionPreview(
        row_count=len(matching_rows),
        video_count=len(matching_rows["video_id"].unique()),
        cell_count=len(cell_counts),
        cells=cell_counts[:MAX_DISPLAYED_CELLS],
    )
