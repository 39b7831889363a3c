"""Convert decisions to and from an Arrow table, which steps exchange and partition by video."""

from collections.abc import Sequence

import pyarrow as pa

from scenefold.stages.decisions.decision import (
    Add,
    CampaignDecision,
    Decision,
    VideoOverride,
    get_application_key,
    parse_decision,
)


def serialize_decisions(decisions: Sequence[Decision]) -> pa.Table:
    """Return one table row per decision, with its JSON as `line` and columns to filter by."""
    text_columns = {
        **{
            column: [getattr(decision, column) for decision in decisions]
            for column in ("kind", "by", "why", "video_id")
        },
        "to_video": [_get_target_video_id(decision) for decision in decisions],
        "decision": [decision.id for decision in decisions],
        "at": [decision.at.isoformat() for decision in decisions],
        "line": [decision.to_json_line() for decision in decisions],
    }
    table = pa.table(
        {column: pa.array(values, pa.string()) for column, values in text_columns.items()}
    )
    is_campaign_wide = pa.array(
        [isinstance(decision, CampaignDecision) for decision in decisions], pa.bool_()
    )
    return table.append_column("is_campaign_wide", is_campaign_wide)


def deserialize_decisions(table: pa.Table) -> list[Decision]:
    """Parse the decisions of a `serialize_decisions` table, in application order."""
    lines = table["line"].cast(pa.binary()).to_pylist()  # As bytes, they hit the parser's cache.
    return sorted(map(parse_decision, lines), key=get_application_key)


def _get_target_video_id(decision: Decision) -> str | None:
    if isinstance(decision, VideoOverride):
        return decision.to_video
    return decision.video_id if isinstance(decision, Add) else None
