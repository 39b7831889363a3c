"""Compare the submitted rows with the latest release's by identity, to find lost and new rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import is_in, set_columns, to_bool_array
from scenefold.core.joins import aggregate_groups, has_match, has_unique_match, left_join
from scenefold.core.triplets import TRIPLET
from scenefold.stages.audit import row_identity
from scenefold.stages.audit.row_identity import CONTENT, IDENTITY, START_KEY
from scenefold.stages.decisions.decision import (
    Decision,
    Reject,
    Swap,
    TripletOverride,
    apply_undos,
    expand_moves,
)
from scenefold.stages.vocabulary.substitutions import apply_substitutions


class RowChanges(NamedTuple):
    """The result of `compare_rows`."""

    missing_rows: pa.Table
    """The released rows that are now deleted, edited or invalid."""
    lost_rows: pa.Table
    """The `missing_rows` that no decision rejects."""
    new_rows: pa.Table
    """The submitted rows that the build would publish, and that the release lacks."""


def compare_rows(
    released: pa.Table,
    submitted: pa.Table,
    durations: pa.Table,
    history: Sequence[Decision],
    stale_ids: Collection[str],
) -> RowChanges:
    """Compare the `released` and `submitted` rows of the same videos, both from `row_identity`.

    `durations` has each video's `duration_ms` in the release and now. `history` is the decision
    log: a released row has the values that decisions, since undone or not, gave it.
    """
    active_decisions = apply_undos(history)
    submitted = apply_substitutions(submitted, active_decisions)
    released, submitted = (_clip_end_times(rows, durations) for rows in (released, submitted))

    valid_rows = submitted.filter(pc.field("read_status") == "published")
    missing_rows = released.filter(~has_unique_match(released, valid_rows, IDENTITY))
    overridden = _find_overridden_start_keys(valid_rows, history, stale_ids)
    missing_rows = missing_rows.filter(~has_unique_match(missing_rows, overridden, START_KEY))
    rejections = [decision for decision in active_decisions if isinstance(decision, Reject)]
    is_rejected = has_match(
        missing_rows, row_identity.identify_referenced_rows(rejections), CONTENT
    )

    published = submitted.filter(pc.field("status") == "published")
    is_released = has_unique_match(published, released, IDENTITY)
    is_decided = to_bool_array(published["decision"].is_valid())
    is_released |= is_decided & is_in(published["label_id"], released["label_id"])
    return RowChanges(
        missing_rows, missing_rows.filter(~is_rejected), published.filter(~is_released)
    )


def classify_lost_rows(
    lost_rows: pa.Table, lost_reports: pa.Table, submitted: pa.Table
) -> pa.Table:
    """Return the `annotator`, `video_id`, `is_invalid` and `has_rows_in_video` of `lost_rows`.

    Each video of `lost_reports` was released because nothing happens in it, and has no rows now.
    It counts as one row with a null annotator.
    """
    rows = pa.concat_tables(
        [lost_rows, lost_reports.select(["video_id"])], promote_options="default"
    )
    invalid_rows = submitted.filter(pc.field("read_status") != "published")
    return set_columns(
        rows.select(["annotator", "video_id"]),
        is_invalid=has_match(rows, invalid_rows, ["annotator", "video_id", *TRIPLET]),
        has_rows_in_video=has_match(rows, submitted, ["annotator", "video_id"]),
    )


def count_rows_lost_to_unreadable_files(
    lost_rows: pa.Table, files: pa.Table, annotators: pa.ChunkedArray
) -> int:
    """Count the `lost_rows` that one of the unreadable `files` may contain.

    The file must be in the annotator's directory, or in one that is not named after one of
    `annotators` and so may be shared. It must also be named after the row's video, unless the
    annotator has no rows left in that video.
    """
    unreadable_files = files.filter(
        pc.field("problem").is_valid() & pc.field("annotator").is_valid()
    )
    if not len(unreadable_files):
        return 0
    directories, names = unreadable_files["annotator"], lost_rows["annotator"]
    may_be_unreadable = is_in(names, directories) | to_bool_array(names.is_null())
    if not is_in(directories, annotators).all():
        may_be_unreadable |= ~is_in(names, files["annotator"])
    rows = lost_rows.filter(may_be_unreadable)
    file_names = "\n".join(unreadable_files["file"].to_pylist())
    video_ids = rows["video_id"].unique().to_pylist()
    named_videos = [video_id for video_id in video_ids if video_id in file_names]
    is_named = is_in(rows["video_id"], pa.array(named_videos, pa.string()))
    return int((is_named | ~to_bool_array(rows["has_rows_in_video"])).sum())


def _clip_end_times(rows: pa.Table, durations: pa.Table) -> pa.Table:
    """Clip `rows` to their videos' shortest `durations`, so that remeasuring changes no row."""
    min_durations = aggregate_groups(durations, ["video_id"], duration_ms=("duration_ms", "min"))
    duration_ms = left_join(rows.select(["video_id"]), min_durations, ["video_id"])["duration_ms"]
    return set_columns(rows, end_ms=pc.min_element_wise(rows["end_ms"], duration_ms))


def _find_overridden_start_keys(
    rows: pa.Table, history: Sequence[Decision], stale_ids: Collection[str]
) -> pa.Table:
    """Return the `START_KEY` of each of `rows`, or of a fix, whose values a decision ever set."""
    overrides = [d for d in expand_moves(history) if isinstance(d, TripletOverride | Swap)]
    is_overridden = has_match(rows, row_identity.identify_referenced_rows(overrides), CONTENT)
    fixed_rows = row_identity.identify_entered_rows([d for d in overrides if d.id not in stale_ids])
    return pa.concat_tables(
        [rows.select(START_KEY).filter(is_overridden), fixed_rows.select(START_KEY)]
    )
