"""Convert BORIS events to sheets: assign triplet roles, and make times relative to each video."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

from scenefold.core.settings.reading import ReadingSettings, Role
from scenefold.formats.boris.events import (
    MEDIA_COLUMNS,
    Event,
    Record,
    find_header_index,
    is_modifier_column,
    normalize_column_name,
    read_events,
)
from scenefold.formats.boris.observations import assign_events_to_videos
from scenefold.formats.boris.offsets import iter_interval_warnings
from scenefold.formats.boris.playlist import VideoSegment
from scenefold.formats.regions import (
    MAX_TOOL_ROWS,
    Region,
    VideoRegions,
    convert_regions_to_sheets,
    format_truncated_list,
    is_person_name,
)
from scenefold.formats.sheet import Rows, Sheet
from scenefold.formats.spreadsheets.delimited import MAX_HEADER_ROWS, read_grid
from scenefold.formats.tool_tables import get_file_prefix

BORIS_SIGNATURE = re.compile(rb"(?i)behavior(?:[ _]?type|al[ _]?category)|observation[ _]?id")
"""Matches near the start of every BORIS export."""

_NULL_VALUES = {"", "None", "No focal subject"}
_DISTINCTIVE_COLUMNS = {
    "subject",
    "behavior",
    "behaviortype",
    "behavioralcategory",
    "observationid",
}
_NAME_COLLISION_MESSAGE = (
    "Videos of different durations share this name. Rename one, and link it again in BORIS."
)
_SINGLE_SUBJECT_MESSAGE = (
    'Each video has one subject. To make that d1 in every video, set subject = "d1" and '
    'tools.roles = { Subject = "ignore" } under [reading].'
)


def read_boris_text(content: bytes, settings: ReadingSettings) -> list[Sheet] | None:
    """Read delimited `content` as a BORIS export, or return None if it is not one."""
    return read_boris(_read_text_grid(content, settings.encoding), settings)


def read_boris(rows: Rows, settings: ReadingSettings) -> list[Sheet] | None:
    """Convert the `rows` of a BORIS export to sheets, or return None if they are not one."""
    if (header_index := find_header_index(rows)) is None:
        return None
    configured_columns = chain(settings.tools.roles, *settings.columns.values())
    events = read_events(rows, header_index, set(map(normalize_column_name, configured_columns)))
    header = [normalize_column_name(name) for name in rows[header_index]]
    roles, file_warnings = _assign_column_roles(events, settings)
    file_warnings += iter_interval_warnings(events)
    segments_by_video: dict[str, list[tuple[Event, VideoSegment]]] = defaultdict(list)
    for event, segment in assign_events_to_videos(
        events, _find_custom_video_column(header, settings)
    ):
        segments_by_video[segment.video.id].append((event, segment))

    video_regions, multi_observation_ids = [], []
    for video_id, event_segments in segments_by_video.items():
        durations = [
            segment.video.duration_s for _, segment in event_segments if segment.video.duration_s
        ]
        quarantine_reason = (
            _NAME_COLLISION_MESSAGE if durations and max(durations) - min(durations) > 1 else None
        )
        for position, group in groupby(
            event_segments, key=lambda entry: entry[1].video.playlist_position
        ):
            regions = _iter_regions(list(group), roles, quarantine_reason)
            video_regions.append(
                VideoRegions(video_id or None, regions, playlist_position=position)
            )
        if (
            len({event.record.get("observationid") for event, _ in event_segments}) > 1
            and not quarantine_reason
        ):
            multi_observation_ids.append(video_id)
    if multi_observation_ids:
        file_warnings.append(
            f"Several observations cover {format_truncated_list(multi_observation_ids)}, and "
            "count as one annotator's. If different people coded them, submit a separate export "
            "for each."
        )
    if roles.get("subject") == "subject" and _has_one_unmapped_subject_per_video(
        segments_by_video.values(), settings
    ):
        file_warnings.append(_SINGLE_SUBJECT_MESSAGE)
    return convert_regions_to_sheets(video_regions, settings, file_warnings)


def _has_one_unmapped_subject_per_video(
    videos: Iterable[list[tuple[Event, VideoSegment]]], settings: ReadingSettings
) -> bool:
    """Return whether several subjects have no person id, and each video has exactly one subject."""
    subjects_per_video = [
        {event.record["subject"] for event, _ in event_segments} for event_segments in videos
    ]
    names = {name for names in subjects_per_video for name in names} - _NULL_VALUES
    unmapped_names = [name for name in names if not is_person_name(name, settings.tools)]
    return len(unmapped_names) > 1 and all(len(names) == 1 for names in subjects_per_video)


def read_video_durations(content: bytes) -> dict[str, float | None] | None:
    """Map the id of each video with an event in `content` to its duration in seconds, if stated.

    Returns None if `content` is not a BORIS export.
    """
    rows = (
        _read_text_grid(content, None) if BORIS_SIGNATURE.search(get_file_prefix(content)) else []
    )
    if (header_index := find_header_index(rows)) is None:
        return None
    segments = (
        segment for _, segment in assign_events_to_videos(read_events(rows, header_index), None)
    )
    # A row of totals or of units has neither a time nor a duration, and is not a video.
    return {
        video.id: video.duration_s
        for video, start, _ in segments
        if video.duration_s or isinstance(start, float)
    }


def _read_text_grid(content: bytes, encoding: str | None) -> Rows:
    """Split `content` into rows, stopping after the first rows if they have no BORIS header."""
    grid = read_grid(
        content,
        lambda row: len(_DISTINCTIVE_COLUMNS & set(map(normalize_column_name, row))),
        encoding,
    )
    first_rows = list(islice(grid, MAX_HEADER_ROWS))
    # Every row repeats its observation's details, so interning the strings saves much memory.
    remaining_rows = (
        ()
        if find_header_index(first_rows) is None
        else (list(map(sys.intern, row)) for row in grid)
    )
    return [*first_rows, *islice(remaining_rows, 2 * MAX_TOOL_ROWS + MAX_HEADER_ROWS)]


def _assign_column_roles(
    events: Sequence[Event], settings: ReadingSettings
) -> tuple[dict[str, Role], list[str]]:
    """Return the role of each column that has one, and warnings about unconfigured modifiers."""
    columns = list(max((event.record for event in events), key=len, default=()))
    configured_roles: dict[str, Role] = {}
    roles: dict[str, Role] = {"subject": "subject", "behavior": "predicate", "object": "object"}
    for role in ("subject", "predicate", "object"):
        keys = [
            key
            for key in map(normalize_column_name, settings.columns.get(role, ()))
            if key in columns
        ]
        if keys:
            roles = {key: other_role for key, other_role in roles.items() if other_role != role}
            configured_roles[keys[0]] = role
    configured_roles |= {
        normalize_column_name(name): role for name, role in settings.tools.roles.items()
    }
    roles |= configured_roles
    roles = {key: roles[key] for key in columns if key in roles}

    def has_values(key: str) -> bool:
        return any(event.record.get(key, "") not in _NULL_VALUES for event in events)

    unassigned_modifiers = [
        key for key in columns if is_modifier_column(key) and key not in roles and has_values(key)
    ]
    file_warnings = []
    if "modifier1" in unassigned_modifiers and "object" not in roles.values():
        roles[unassigned_modifiers.pop(unassigned_modifiers.index("modifier1"))] = "object"
        file_warnings.append("Modifier #1 was read as the object.")
    if unassigned_modifiers:
        names = format_truncated_list(
            key.replace("modifier", "Modifier #") for key in unassigned_modifiers
        )
        file_warnings.append(f"Unused modifiers: {names}.")
    remedy = 'Give each the role "object", "predicate" or "ignore" in reading.tools.roles.'
    return roles, [" ".join([*file_warnings, remedy])] if file_warnings else []


def _find_custom_video_column(header: list[str], settings: ReadingSettings) -> str | None:
    """Return the non-media column that `settings` maps to `video_id`, if there is one."""
    keys = map(normalize_column_name, settings.columns.get("video_id", ()))
    return next((key for key in keys if key in header and key not in MEDIA_COLUMNS), None)


def _iter_regions(
    event_segments: list[tuple[Event, VideoSegment]],
    roles: dict[str, Role],
    quarantine_reason: str | None,
) -> Iterator[Region]:
    for event, (_, start, end) in event_segments:
        texts = _extract_texts(event.record, roles)
        yield Region(
            event.row_number,
            start,
            end,
            "",
            texts,
            quarantine_reason=event.quarantine_reason or quarantine_reason,
        )


def _extract_texts(record: Record, roles: dict[str, Role]) -> list[tuple[Role, str]]:
    """Return the (role, text) pairs of `record`.

    Columns with the role `predicate` form one phrase. A modifier may list several values.
    """
    texts: list[tuple[Role, str]] = []
    predicate_parts = []
    for key, role in roles.items():
        if (cell := record.get(key, "")) in _NULL_VALUES and key != "behavior":
            continue
        if role == "predicate":
            predicate_parts.append(cell)
        else:
            texts += [(role, value) for value in (cell.split(",") if key != role else [cell])]
    return [*texts, ("predicate", " ".join(predicate_parts))]
