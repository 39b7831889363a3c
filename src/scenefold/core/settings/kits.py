"""Settings for video assignment and annotation kits."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from scenefold.core.settings.section import Section

KitFormat = Literal["xlsx", "elan", "label-studio"]
Language = Literal["en", "ja"]


class KitSettings(Section):
    """The `[kits]` section."""

    annotators_per_video: PositiveInt = 2
    """The number of annotators assigned to each video."""
    format: KitFormat = "xlsx"
    """The file format that annotators fill in: `xlsx`, `elan` or `label-studio`."""
    language: Language = "en"
    """The language of a kit's instructions and headers: `en` or `ja`."""
    instructions: str | None = None
    """The path of a text file with custom instructions, absolute or relative to the workspace. A
    kit shows them after the built-in instructions."""
    suggestions: Annotated[int, Field(ge=0, le=10_000)] = 200
    """The maximum number of predicates, and of objects, that a kit suggests from the vocabulary."""
    people: Annotated[int, Field(ge=1, le=50)] = 6
    """The number of person ids (d1, d2, …) that a kit offers as subjects."""
    fps: Annotated[float, Field(ge=1, le=1000)] = 10
    """The frame rate of Label Studio's timeline. It is stored in each task, so it need not match
    the video's frame rate."""
    video_url: str | None = None
    """The URL of the video directory in Label Studio. If unset, tasks refer to local files:
    `/data/local-files/?d=<directory name>`."""
