"""Find the videos that are released without labels, because nothing happens in them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import is_in, to_bool_array
from scenefold.core.triplets import NOTHING_HAPPENS
from scenefold.stages.decisions.decision import Decision
from scenefold.stages.decisions.redaction import RedactionMatcher


def find_empty_videos(rows: pa.Table, videos: pa.Table, decisions: Sequence[Decision]) -> pa.Array:
    """Return the ids of the `videos` for which every one of `rows` says "nothing happens".

    `rows` are those after `decisions`. A quarantined or rejected action may be real, so its video
    is not empty. Videos without a duration, or with redacted text in their id, are omitted.
    """
    is_report = (
        to_bool_array(pc.equal(rows["predicate"], NOTHING_HAPPENS))
        & to_bool_array(pc.equal(rows["status"], "rejected"))
        & to_bool_array(rows["decision"].is_null())
    )
    if not is_report.any():
        return pa.array([], pa.string())
    reported_ids, other_ids = (
        rows["video_id"].filter(mask).unique().cast(pa.string()) for mask in (is_report, ~is_report)
    )
    video_ids = videos.filter(videos["duration_ms"].is_valid())["video_id"].combine_chunks()
    video_ids = video_ids.filter(is_in(video_ids, reported_ids) & ~is_in(video_ids, other_ids))
    return video_ids.filter(RedactionMatcher(decisions).search_columns([video_ids]).is_null())
