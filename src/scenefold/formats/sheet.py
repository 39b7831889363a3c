"""The reader interface: a `Reader` converts a file's bytes to a list of `Sheet` objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from scenefold.core.settings.reading import ReadingSettings

FIELDS = ("start_time", "end_time", "subject", "predicate", "object")

Rows = Sequence[Sequence[object]]
"""The cells of a worksheet or of delimited text, by row."""

TimeUnit = Literal["written", "seconds", "sixtieths"]
"""How to parse a sheet's times.

`written`: any format that an annotator typed. `seconds`: exact values from a tool. `sixtieths`:
clock cells exported as numbers, for which the spreadsheet may have parsed 0:10 as ten minutes.
"""

NumberUnit = Literal["s", "ms", "frames", "minutes", "m.ss"]
"""The unit of bare numbers. Under `minutes`, 1.30 is ambiguous and is not parsed."""


class PlaylistPosition(NamedTuple):
    """A video's position in a playlist for which the file states only the total duration."""

    video_ids: tuple[str, ...]
    video_index: int
    """The index of the sheet's video. Its times are relative to the start of the first video."""
    total_ms: int | None
    """The total that the videos' durations must match. None if no such check is needed."""


class ToolUser(NamedTuple):
    """The account that made an annotation in a tool with several users."""

    aliases: tuple[str, ...]
    """The account's id and its email, as far as the file states them."""
    assignee: str = ""
    """The annotator whose kit contains the task, if any."""
    annotation_id: int | None = None
    """The tool's sequence number of the annotation."""
    annotation_key: str | None = None
    """Identifies the annotation in any export. Sequence numbers alone repeat across servers, so
    it includes a random region id."""
    annotator: str | None = None
    """In a pulled file, the annotator whose account it is, or "" if it is nobody's."""


class UnterminatedRow(NamedTuple):
    """The last row of a text file that has no final line break."""

    row_number: int
    field: str | None
    """The text field of the row's last cell. None if that cell is quoted, unused or a time."""
    truncation_evidence: str | None
    """Why the file appears to be truncated, regardless of the last cell's value."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """A table of raw rows from one file, stored by column."""

    name: str | None
    """The video's name, unless there is a `video_id` column."""
    row_numbers: Sequence[int]
    cells: Mapping[str, Sequence[object]]
    """The columns of `FIELDS`, `video_id`, `annotator` and a detector's `score`.

    An empty cell is "" or None. A missing column is equivalent to a column of empty cells.
    """
    time_unit: TimeUnit = "written"
    annotator: str | None = None
    """Set if the file contains annotations by several annotators."""
    quarantine_reasons: Mapping[int, str] = field(default_factory=dict)
    """By row number, the reason and remedy for each row to quarantine."""
    row_warnings: Mapping[int, str] = field(default_factory=dict)
    """By row number, warnings that do not prevent the row from being used."""
    file_warnings: Sequence[str] = ()
    """Warnings about the whole file. A sheet without rows can have them too."""
    alias_offsets_ms: Mapping[str, int] = field(default_factory=dict)
    """Alternative video names, such as other cameras' files, tried if the catalog lacks `name`.

    Each maps to the milliseconds to add to the times.
    """
    number_unit: NumberUnit | None = None
    """The unit of bare numbers, if the header states one."""
    unused_columns: Sequence[str] = ()
    encoding_confidence: float | None = None
    """From 0 to 1, if the file's encoding is not Unicode and was detected."""
    encoding_choices: str | None = None
    """If the confidence is too low, a cell in each plausible encoding."""
    unterminated_row: UnterminatedRow | None = None
    playlist_position: PlaylistPosition | None = None
    """Set if the catalog's durations are needed to make the times relative to the video."""
    user: ToolUser | None = None
    """If set, `assign_annotators` derives `annotator` from it."""


Reader = Callable[[bytes, ReadingSettings], list[Sheet]]
"""Raises `DataError` with the cause and the remedy; the caller adds the file's name."""
