"""Compute per-video offsets for times that are measured across a playlist of videos."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, IntArray, map_distinct, set_columns, to_int_array
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.text import normalize_text
from scenefold.formats.sheet import PlaylistPosition
from scenefold.formats.tool_tables import parse_seconds
from scenefold.stages.ingest.video_ids import match_catalog_ids

_OFFSET_TYPE = pa.struct({"offset_ms": pa.int64(), "quarantine_reason": pa.string()})
_UNKNOWN_OFFSET_MESSAGE = (
    "The time may include earlier media files, and {}. Correct the catalog, or export it again "
    "with BORIS 9 or later, which includes each duration."
)
_BOUNDARY_TYPE = pa.struct({"end_ms": pa.int64(), "sheet": pa.string(), "position": pa.string()})


def move_boundary_events(raw_rows: pa.Table, catalog: pa.Table | None) -> pa.Table:
    """Move each of `raw_rows` that starts exactly at the end of its video to the next video.

    BORIS attributes such an event to the earlier file of the playlist.
    """
    playlists = raw_rows["playlist_position"]
    if not (entries_by_json := _load_playlists(playlists, catalog)):
        return raw_rows

    def get_boundary(text: str) -> tuple[int, str, str] | None:
        playlist, durations = entries_by_json[text]
        next_index = playlist.video_index + 1
        if next_index == len(durations) or not all(durations[:next_index]):
            return None
        position = json.dumps(playlist._replace(video_index=next_index))
        return sum(durations[:next_index]), playlist.video_ids[next_index], position

    def parse_ms(text: str) -> int | None:
        time = parse_seconds(text)
        return round(time * MS_PER_SECOND) if isinstance(time, float) else None

    end_ms, sheets, positions = map_distinct(playlists, get_boundary, _BOUNDARY_TYPE).flatten()
    starts = pc.if_else(end_ms.is_valid(), raw_rows["written_start_time"], None)
    is_moved = pc.equal(map_distinct(starts, parse_ms, pa.int64()), end_ms).fill_null(False)
    return set_columns(
        raw_rows,
        sheet=pc.if_else(is_moved, sheets, raw_rows["sheet"]),
        playlist_position=pc.if_else(is_moved, positions, playlists),
    )


def compute_playlist_offsets(
    playlists: Column, catalog: pa.Table | None
) -> tuple[IntArray, Column]:
    """Return, for each row, the total duration of the preceding videos and a quarantine reason.

    `playlists` is the JSON `playlist_position` column of the raw rows. The offset is 0 and the
    reason is set if `catalog` lacks a needed duration, or if its durations do not add up to the
    playlist's total, within 1 s. An unknown duration does not quarantine a playlist's first video.
    """
    entries_by_json = _load_playlists(playlists, catalog)

    def compute_offset(text: str) -> tuple[int, str | None]:
        (video_ids, index, total_ms), durations = entries_by_json[text]
        if all(durations[:index] if total_ms is None else durations):
            if total_ms is None or abs(sum(durations) - total_ms) <= MS_PER_SECOND:
                return sum(durations[:index]), None
            cause = (
                f"the catalog's durations do not add up to the observation's "
                f"{total_ms / MS_PER_SECOND:g} s"
                if total_ms
                else "the export does not list them"
            )
        elif index == 0:
            return 0, None  # No known duration contradicts that this video is the first.
        else:
            cause = f"the catalog has no duration for {video_ids[durations.index(0)]}"
        return 0, _UNKNOWN_OFFSET_MESSAGE.format(cause)

    offset_ms, quarantine_reasons = map_distinct(playlists, compute_offset, _OFFSET_TYPE).flatten()
    return to_int_array(offset_ms, null_value=0), quarantine_reasons


def _load_playlists(
    playlists: Column, catalog: pa.Table | None
) -> dict[str, tuple[PlaylistPosition, list[int]]]:
    """Map each JSON text in `playlists` to its position and durations (0 if unknown)."""
    playlist_by_json = {
        text: PlaylistPosition(*json.loads(text))
        for text in playlists.unique().drop_null().tolist()
    }
    video_names = {name for playlist in playlist_by_json.values() for name in playlist.video_ids}
    duration_by_name = (
        _lookup_durations(video_names, catalog) if video_names and catalog is not None else {}
    )
    return {
        text: (playlist, [duration_by_name.get(name, 0) for name in playlist.video_ids])
        for text, playlist in playlist_by_json.items()
    }


def _lookup_durations(names: set[str], catalog: pa.Table) -> dict[str, int]:
    """Map each of `names` to its video's duration in milliseconds, or to 0 if that is unknown."""
    id_by_name = match_catalog_ids([normalize_text(name) for name in names], catalog["video_id"])
    videos = catalog.filter(
        pc.is_in(catalog["video_id"], pa.array(id_by_name.values(), pa.string()))
    )
    duration_by_id = dict(
        zip(videos["video_id"].to_pylist(), videos["duration_ms"].to_pylist(), strict=True)
    )
    return {name: duration_by_id.get(id_by_name.get(normalize_text(name))) or 0 for name in names}
