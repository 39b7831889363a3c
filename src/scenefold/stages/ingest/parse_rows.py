"""Parse raw rows into typed rows, flagging each repair so that a rule can report it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    IntArray,
    get_group_ids,
    group_rows,
    set_columns,
    to_bool_array,
    to_int_array,
)
from scenefold.core.joins import has_match, left_join
from scenefold.core.settings.reading import ReadingSettings
from scenefold.stages.ingest.fingerprints import add_fingerprints
from scenefold.stages.ingest.playlist_offsets import compute_playlist_offsets, move_boundary_events
from scenefold.stages.ingest.raw_rows import SHEET_COLUMNS
from scenefold.stages.ingest.time_arrays import NO_DURATION
from scenefold.stages.ingest.time_ranges import split_time_ranges
from scenefold.stages.ingest.times import parse_times
from scenefold.stages.ingest.triplets import parse_triplets
from scenefold.stages.ingest.video_ids import VideoIds, resolve_video_ids


def parse_rows(raw_rows: pa.Table, catalog: pa.Table | None, settings: ReadingSettings) -> pa.Table:
    """Add video_id, start_ms, end_ms, the triplet, repair flags and fingerprints to `raw_rows`.

    A value that cannot be parsed is null. `SHEET_COLUMNS` are dropped. Without a `catalog`, every
    video id is accepted and no duration is known.
    """
    raw_rows = move_boundary_events(split_time_ranges(raw_rows), catalog)
    sheet_ids = get_group_ids(to_bool_array(raw_rows["is_sheet_start"]))
    videos = _resolve_videos(raw_rows, sheet_ids, catalog, settings)
    playlist_offset_ms, quarantine_reasons = compute_playlist_offsets(
        raw_rows["playlist_position"], catalog
    )
    duration_ms = to_int_array(videos["duration_ms"], null_value=NO_DURATION)
    offset_ms = to_int_array(videos["media_offset_ms"]) - playlist_offset_ms
    rows = set_columns(
        raw_rows.drop_columns(list(SHEET_COLUMNS)),
        **{name: videos[name] for name in VideoIds._fields},
        **parse_times(raw_rows, sheet_ids, duration_ms, offset_ms, settings)._asdict(),
        **parse_triplets(raw_rows, sheet_ids, settings)._asdict(),
        in_catalog=videos["in_catalog"],
        quarantine_reason=pc.coalesce(raw_rows["quarantine_reason"], quarantine_reasons),
    )
    return add_fingerprints(rows)


def _resolve_videos(
    raw_rows: pa.Table, sheet_ids: IntArray, catalog: pa.Table | None, settings: ReadingSettings
) -> pa.Table:
    """Return the `VideoIds`, media_offset_ms, in_catalog and duration_ms of each of `raw_rows`.

    They are computed once for each video name in each sheet.
    """
    names = set_columns(raw_rows.select(["sheet", "written_video_id"]), sheet_id=sheet_ids)
    first_rows, name_ids = group_rows(names, ["sheet_id", "sheet", "written_video_id"])
    catalog_ids = None if catalog is None else catalog["video_id"]
    video_ids, offset_ms = resolve_video_ids(raw_rows.take(first_rows), catalog_ids, settings.video)
    videos = pa.table(video_ids._asdict() | {"media_offset_ms": offset_ms})
    if catalog is None:
        in_catalog = np.ones(len(videos), np.bool_)
        videos = set_columns(videos, duration_ms=pa.nulls(len(videos), pa.int64()))
    else:
        in_catalog = has_match(videos, catalog, ["video_id"])
        videos = left_join(videos, catalog.select(["video_id", "duration_ms"]), ["video_id"])
    return set_columns(videos, in_catalog=in_catalog).take(name_ids)
