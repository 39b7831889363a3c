"""Assign the events of BORIS observations to videos, with times relative to each video."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.formats.boris.events import NULL_MEDIA_VALUES, Event, Record, get_media_stem
from scenefold.formats.boris.offsets import resolve_offset
from scenefold.formats.boris.playlist import (
    Playlist,
    PlaylistVideo,
    VideoSegment,
    get_first_player_files,
    parse_playlist,
)
from scenefold.formats.media_names import get_path_stem
from scenefold.formats.regions import check_tool_row_count, format_truncated_list
from scenefold.formats.sheet import PlaylistPosition
from scenefold.formats.tool_tables import parse_seconds

_MAX_VIDEOS_WITHOUT_DURATION = 200
_TWO_NAMES_MESSAGE = (
    "This event names the video {}, but its observation names {}. Correct the wrong name, or "
    "export the observation again."
)


def assign_events_to_videos(
    events: list[Event], video_column: str | None
) -> Iterator[tuple[Event, VideoSegment]]:
    """Yield each event with each of its video segments. A state event may span several videos."""
    observations: dict[object, list[Event]] = defaultdict(list)
    for event in events:
        observations[event.record.get("observationid"), event.record.get("source")].append(event)
    segments = (
        event_segment
        for group in observations.values()
        for event_segment in _split_observation(group, video_column)
    )
    for row_count, event_segment in enumerate(segments, 1):
        check_tool_row_count(row_count)
        yield event_segment


def _split_observation(
    events: list[Event], video_column: str | None
) -> Iterator[tuple[Event, VideoSegment]]:
    """Yield each of one observation's `events` with each of its video segments."""
    first_record = events[0].record
    source = first_record.get("source", "")
    is_listed = source not in NULL_MEDIA_VALUES and not video_column
    listed_ids = tuple(map(get_path_stem, get_first_player_files(source))) if is_listed else ()
    offset, events = resolve_offset(events, listed_ids)
    durations = first_record.get("mediadurations", "")
    playlist = parse_playlist(source, durations, offset) if is_listed else None
    unknown_offset_videos = (
        {} if playlist or video_column else _find_videos_with_unknown_offset(events, listed_ids)
    )
    for event in events:
        stem = get_media_stem(event.record)
        if listed_ids and stem and stem not in listed_ids:
            reason = _TWO_NAMES_MESSAGE.format(stem[:60], format_truncated_list(listed_ids))
            event = event._replace(quarantine_reason=reason)
        if playlist:
            yield from ((event, segment) for segment in playlist.split_span(event.start, event.end))
            continue
        if listed_ids and not stem:  # BORIS finds no file at time 0, or after the last file.
            is_at_start = isinstance(event.start, float) and event.start <= offset
            video_id = listed_ids[0 if is_at_start else -1]
        else:
            video_id = event.record[video_column] if video_column else _get_video_id(event.record)
        single_video_playlist = Playlist(
            [unknown_offset_videos.get(video_id, PlaylistVideo(video_id))], [offset]
        )
        yield event, next(single_video_playlist.split_span(event.start, event.end))


def _find_videos_with_unknown_offset(
    events: list[Event], listed_ids: tuple[str, ...]
) -> dict[str, PlaylistVideo]:
    """Return, by id, the videos of an observation whose start offset the export does not state.

    Version 7 states only the total duration, and early releases of version 8 no duration at all.
    If there are no `listed_ids`, only the videos that have an event are known.
    """
    first_record = events[0].record
    total_duration = parse_seconds(first_record.get("totallength", ""))
    timed_events = (event for event in events if isinstance(event.start, float))
    video_ids = listed_ids or tuple(
        dict.fromkeys(
            _get_video_id(event.record) for event in sorted(timed_events, key=attrgetter("start"))
        )
    )
    if len(video_ids) > _MAX_VIDEOS_WITHOUT_DURATION:
        raise DataError(
            f"an observation has over {_MAX_VIDEOS_WITHOUT_DURATION} media files. "
            "Export it with BORIS 9 or later."
        )
    total_ms = round(total_duration * MS_PER_SECOND) if isinstance(total_duration, float) else 0
    is_first_video_known = bool(listed_ids) or not (total_ms and get_media_stem(first_record))

    def get_position(index: int) -> PlaylistPosition:
        # The total must match to confirm that no video without events is missing from the list.
        is_checked = (total_ms or not listed_ids) if index else not is_first_video_known
        return PlaylistPosition(video_ids, index, total_ms if is_checked else None)

    return {
        video_id: PlaylistVideo(video_id, playlist_position=get_position(index))
        for index, video_id in enumerate(video_ids)
    }


def _get_video_id(record: Record) -> str:
    """Return the stem of the media file in `record`, or the observation id if it is a live one."""
    return get_media_stem(record) or record.get("observationid", "")
