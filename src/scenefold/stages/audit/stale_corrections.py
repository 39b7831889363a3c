"""Determine which stale corrections block the release."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, is_in, set_columns
from scenefold.core.joins import has_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.audit.row_changes import RowChanges
from scenefold.stages.audit.row_identity import (
    CONTENT,
    START_KEY,
    identify_entered_rows,
    identify_referenced_rows,
)
from scenefold.stages.decisions.decision import Decision, Fix, expand_moves, get_active_decisions

CONTENT_WITHOUT_VIDEO = ["annotator", "start_ms", "stated_end_ms", *TRIPLET]


class StaleCorrections:
    """The active corrections of the decision log `history` whose ids are in `stale_ids`."""

    def __init__(self, history: Sequence[Decision], stale_ids: Collection[str]) -> None:
        self._decisions = {decision.id: decision for decision in get_active_decisions(history)}
        self._applied = [d for d in self._decisions.values() if d.id not in stale_ids]
        self.corrections = [
            d for d in self._decisions.values() if d.id in stale_ids and d.is_correction
        ]
        self.keys = identify_referenced_rows(self.corrections)
        """The `CONTENT` of the corrections' rows, with their `decision` id."""
        fixes = [d for d in expand_moves(history) if isinstance(d, Fix) and self.corrections]
        sources = set_columns(
            identify_entered_rows(fixes).select(CONTENT),
            source_id=pa.array([fix.video_id for fix in fixes], pa.string()),
        )
        source_ids = left_join(self.keys, sources, CONTENT)["source_id"]
        videos = self.keys.select(["decision", "video_id"])
        self.videos = pa.concat_tables(
            [videos, set_columns(videos, video_id=source_ids).drop_null()]
        )
        """Each `decision` with its video, and with any video that its rows were moved from."""

    def find_blocking_ids(
        self, submitted: pa.Table, changes: RowChanges, released_ids: Collection[str]
    ) -> set[str]:
        """Return the ids of the corrections that block the release.

        A correction does not block if it once matched rows, and only those rows were deleted.

        `submitted` has the rows of `videos`, and of the videos with a row that equals one of `keys`
        but for its video. `released_ids` are the decisions that the latest release was built from.
        """
        keys, entered_rows = self.keys, identify_entered_rows(self._applied)
        current_rows = pa.concat_tables([submitted.select(entered_rows.column_names), entered_rows])
        # A correction blocks if its rows still exist, or if new rows may have replaced them.
        pairs = [
            *_pair_decisions(keys, current_rows, CONTENT),
            *_pair_decisions(keys, changes.new_rows, CONTENT_WITHOUT_VIDEO),
            *_pair_decisions(self.videos, changes.new_rows, ["video_id"]),
        ]
        blocking_ids = {
            stale_id for stale_id, last_id in pairs if not self._is_superseded(stale_id, last_id)
        }

        corrected_rows = pa.concat_tables(
            [keys.select(entered_rows.column_names), identify_entered_rows(self.corrections)]
        )
        other_lost_rows = changes.lost_rows.filter(
            ~has_match(changes.lost_rows, corrected_rows, START_KEY)
        )
        blocking_ids |= _get_ids(self.videos, has_match(self.videos, other_lost_rows, ["video_id"]))

        # Unless a release applied a correction or had its rows, it may never have matched a row.
        once_matched_ids = _get_ids(
            corrected_rows, has_match(corrected_rows, changes.missing_rows, START_KEY)
        )
        once_matched_ids |= {*released_ids, *(stale_id for stale_id, _ in pairs)}
        return blocking_ids | (
            {correction.id for correction in self.corrections} - once_matched_ids
        )

    def filter_candidate_rows(self, new_rows: pa.Table) -> pa.Table:
        """Return the `new_rows` to which a reviewer may apply one of the corrections."""
        is_in_video = is_in(new_rows["video_id"], self.videos["video_id"])
        return new_rows.filter(is_in_video | has_match(new_rows, self.keys, CONTENT_WITHOUT_VIDEO))

    def _is_superseded(self, correction_id: str, last_id: str | None) -> bool:
        """Return whether a reviewer repeated a correction as the new decision `last_id`."""
        correction, last = self._decisions[correction_id], self._decisions.get(last_id or "")
        return (
            last is not None
            and last.kind == correction.kind
            and last.at > correction.at
            and last.effective_at is None  # A reapplied swap may build on `correction`.
        )


def _get_ids(table: pa.Table, mask: BoolArray) -> set[str]:
    return set(table["decision"].filter(mask).to_pylist())


def _pair_decisions(
    keys: pa.Table, rows: pa.Table, columns: Sequence[str]
) -> list[tuple[str, str | None]]:
    """Pair each `decision` of `keys` with that of each of `rows` that has equal `columns`."""
    # Arrow's join does not match null keys, so equal values get an id to join on.
    group_ids = set_columns(keys.select(columns), group_id=np.arange(len(keys)))
    left, right = (
        left_join(table, group_ids, columns)
        .filter(pc.field("group_id").is_valid())
        .group_by(["group_id", "decision"])
        .aggregate([])
        for table in (keys, rows)
    )
    pairs = left.join(right, "group_id", join_type="inner", right_suffix="_of_row")
    return list(
        zip(pairs["decision"].to_pylist(), pairs["decision_of_row"].to_pylist(), strict=True)
    )
