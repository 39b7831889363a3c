"""Settings for the references that annotators are scored against."""

from pydantic import NonNegativeInt

from scenefold.core.settings.section import NonEmptyText, Section


class ReferenceSettings(Section):
    """The `[references]` section."""

    classes: NonEmptyText | None = None
    """The path of a CSV file with the columns `class`, `predicate` and `object`, absolute or
    relative to the workspace. If set, the catalog's `actions` column is a reference."""
    max_kit_videos: NonNegativeInt = 50
    """The maximum number of videos in `references/` that `scenefold kits` assigns to every
    annotator, by rank. Any others are assigned like the remaining videos."""
