"""Settings for the review queue, label analysis, the release gate and the targets."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, StrictBool, StrictFloat, model_validator

from scenefold.core.settings.section import NonEmptyText, Section

Seconds = Annotated[float, Field(ge=0, le=86_400)]


class ReviewSettings(Section):
    """The `[review]` section: thresholds for adding labels to the review queue."""

    far_apart_seconds: Seconds = 2
    """Queue a label for review if the start times, or the end times, of its merged rows differ by
    more than this."""
    near_miss_seconds: Seconds = 1
    """Queue two annotators' labels with the same triplet if they are at most this far apart."""
    swap_margin: Annotated[int, Field(ge=1)] = 2
    """Report swapped person ids if renumbering them would match at least this many more labels."""


Phrases = tuple[NonEmptyText, ...]


class AnalysisSettings(Section):
    """The `[analysis]` section: predicate classification and dashboard frames."""

    utterance: Phrases = ()
    """Additional English or Japanese phrases, in dictionary form, that classify a predicate as an
    utterance: `["rap", "歌う"]`. They take precedence over the built-in phrases."""
    intention: Phrases = ()
    """Additional phrases that classify a predicate as an intention: `["struggle to"]`."""
    aspect: Phrases = ()
    """Additional phrases that classify a predicate as an aspect: `["end up -ing", "直す"]`."""
    other: Phrases = ()
    """Phrases to exclude from all three classes, overriding their lists: `["call up"]`."""
    videos_with_frames: NonNegativeInt = 12
    """The number of videos for which the dashboard shows frames, highest review priority first."""


Percent = Annotated[float, Field(ge=0, le=100)]


class GateSettings(Section):
    """The `[gate]` section: thresholds that block a release."""

    max_quarantined_percent: Percent = 5
    """Block the release if more than this percentage of rows is quarantined, not counting
    the rows with redacted text."""
    max_lost_percent: Percent = 20
    """Block the release if more than this percentage of the latest release's rows has been deleted
    or changed, or now fails a rule. Rows that a decision excludes do not count as lost."""


TargetName = Literal["agreement", "completeness", "reviewed"]


def _check_target(value: float | bool) -> float | bool:
    if value is True or not 0 <= value <= 1:
        raise ValueError("expected a number from 0 to 1, or false")
    return value


Target = Annotated[StrictFloat | StrictBool, AfterValidator(_check_target)]


class TargetSettings(Section):
    """The `[targets]` section: the values at which the campaign is finished."""

    agreement: Target = 0.25
    """The target for the F1 between annotators' labels at an IoU of 0.5. Each target is a number
    from 0 to 1, or `false` for none."""
    completeness: Target = 0.65
    """The target for the estimated share of one more annotator's rows that would overlap an
    existing label with the same triplet."""
    reviewed: Target = 0.1
    """The target for the share of labels that a reviewer has confirmed or corrected."""
    required: tuple[TargetName, ...] = ()
    """The targets that block the release until they are met: `["agreement", "reviewed"]`. A target
    whose metric is unmeasured is not met."""

    @model_validator(mode="after")
    def _check_required_targets(self) -> Self:
        for name in self.required:
            if getattr(self, name) is False:
                raise ValueError(f"{name} is in `required`, so set it to a number from 0 to 1")
        return self
