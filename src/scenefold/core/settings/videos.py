"""Settings for video selection, video files and dataset splits."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints

from scenefold.core.settings.section import NonEmptyText, Section

SplitName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
SplitWeight = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_PLURAL_PERSON_NOUNS = (
    "people",
    "persons",
    "men",
    "women",
    "boys",
    "girls",
    "guys",
    "kids",
    "children",
)
_PERSON_NOUNS = ("person", "people", "man", "woman", "boy", "girl", "guy", "individual")
MULTI_PERSON_PHRASES = (
    *(
        f"{modifier} {noun}"
        for modifier in ("another", "other", "second")
        for noun in _PERSON_NOUNS
    ),
    *(
        f"{count} {noun}"
        for count in ("two", "2", "three", "both", "several")
        for noun in _PLURAL_PERSON_NOUNS
    ),
    "each other",
    "one another",
    "someone else",
    "people are",
    "they both",
    "they are both",
    "a man and a woman",
    "a woman and a man",
)


class SelectSettings(Section):
    """The `[select]` section: which videos of the catalog are annotated."""

    split: Literal["test", "train", "all"] = "test"
    """The split of `Charades.zip` to use as the catalog."""
    ids: tuple[NonEmptyText, ...] = ()
    """The ids of the videos to select, regardless of their descriptions. Quote each id."""
    phrases: tuple[NonEmptyText, ...] = ("another person", "another people", "they")
    """Select a video if its descriptions contain one of these phrases (whole words, ignoring case).
    All videos are selected if the list is empty or the catalog has no descriptions."""
    evidence: tuple[NonEmptyText, ...] = MULTI_PERSON_PHRASES
    """Phrases that indicate multiple people. They are used to rank the selected videos."""
    add_evidence_only: bool = False
    """Also select videos that match `evidence` but none of `phrases`."""
    limit: PositiveInt | None = None
    """Select only this many top-ranked videos, plus every video that already has submissions."""


class VideoSettings(Section):
    """The `[videos]` section: the location and probing of video files."""

    folder: str | None = None
    """The directory of video files, named by video id and searched recursively. If unset, the
    catalog's durations are used."""
    timeout_seconds: PositiveFloat = 120
    """The timeout for measuring the duration of one file."""


class SplitSettings(Section):
    """The `[splits]` section: how videos are assigned to dataset splits."""

    shares: dict[SplitName, SplitWeight] = Field(default={})
    """Relative split sizes, such as `{ train = 8, validation = 1, test = 1 }`, for videos that have
    no split in the catalog. If unset, they are all `test`, or keep their split from
    `Charades.zip`."""
    group_by: NonEmptyText | None = None
    """A catalog column, such as Charades' `subject`. Videos with equal values share a split."""
    redraw_after: NonEmptyText | None = None
    """A version, such as `"2.0.0"`, whose videos may be reassigned to other splits in the next
    release."""
