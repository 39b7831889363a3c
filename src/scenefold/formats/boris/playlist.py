"""Map observation times to videos. BORIS plays media files consecutively on one timeline."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from scenefold.formats.media_names import get_path_stem
from scenefold.formats.regions import RegionTime
from scenefold.formats.sheet import PlaylistPosition
from scenefold.formats.tool_tables import parse_seconds

_FIRST_PLAYER = re.compile(r"(?i)^player\s#\d+:\s*")
_NEXT_PLAYER = re.compile(r"(?i)\||[;,]?\s?player\s#\d+:")


class PlaylistVideo(NamedTuple):
    """One media file of an observation."""

    id: str
    duration_s: float | None = None
    """None if the export does not state it."""
    playlist_position: PlaylistPosition | None = None
    """Set if the times could not be made relative to the start of this video."""


class VideoSegment(NamedTuple):
    """The part of an event that lies in one video, timed from the start of that video."""

    video: PlaylistVideo
    start: RegionTime
    end: RegionTime


class Playlist(NamedTuple):
    """The videos of an observation, in playback order."""

    videos: Sequence[PlaylistVideo]
    start_offsets: Sequence[float]
    """The start of each video on the observation's timeline, in seconds."""

    def split_span(self, start: RegionTime, end: RegionTime) -> Iterator[VideoSegment]:
        """Yield one segment for each video that the span from `start` to `end` overlaps.

        Times outside the playlist go to its first or last video, for validation to report.
        """
        if not isinstance(start, float):
            yield VideoSegment(self.videos[0], start, end)
            return
        first_index = max(bisect_right(self.start_offsets, start) - 1, 0)
        if not isinstance(end, float):
            yield VideoSegment(
                self.videos[first_index], start - self.start_offsets[first_index], end
            )
            return
        last_index = max(bisect_left(self.start_offsets, end) - 1, first_index)
        for index in range(first_index, last_index + 1):
            segment_start = start if index == first_index else self.start_offsets[index]
            segment_end = end if index == last_index else self.start_offsets[index + 1]
            yield VideoSegment(
                self.videos[index],
                segment_start - self.start_offsets[index],
                segment_end - self.start_offsets[index],
            )


def get_first_player_files(source: str) -> list[str]:
    """Return the media paths of the first player in a `Source` cell."""
    return _NEXT_PLAYER.split(_FIRST_PLAYER.sub("", source), maxsplit=1)[0].split(";")


def parse_playlist(source: str, durations: str, offset: float) -> Playlist | None:
    """Parse `source` (`player #1:a.mp4;b.mp4|player #2:c.mp4`) and `durations` (`30;60|90`).

    The first player's files define the timeline, which starts at `offset` seconds. Returns None if
    the duration of any file but the last is missing.
    """
    files = get_first_player_files(source)
    parsed_durations = [
        parse_seconds(duration) for duration in durations.partition("|")[0].split(";")
    ]
    preceding_durations = [
        duration for duration in parsed_durations[:-1] if isinstance(duration, float)
    ]
    if len(preceding_durations) != len(files) - 1:
        return None
    start_offsets = [round(start, 3) for start in accumulate(preceding_durations, initial=offset)]
    last_duration = parsed_durations[-1] if isinstance(parsed_durations[-1], float) else None
    return Playlist(
        list(map(PlaylistVideo, map(get_path_stem, files), [*preceding_durations, last_duration])),
        start_offsets,
    )
