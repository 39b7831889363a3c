"""Loads and validates a workspace's `scenefold.toml`. An unknown key is an error."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from scenefold.core.errors import UsageError
from scenefold.core.settings.kits import KitSettings
from scenefold.core.settings.quality import (
    AnalysisSettings,
    GateSettings,
    ReviewSettings,
    TargetSettings,
)
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.settings.references import ReferenceSettings
from scenefold.core.settings.release import ReleaseSettings
from scenefold.core.settings.section import Section
from scenefold.core.settings.sources import Sources
from scenefold.core.settings.videos import SelectSettings, SplitSettings, VideoSettings


class Settings(Section):
    """The contents of `scenefold.toml`."""

    format: Literal[1] = 1
    """The workspace's format version."""
    catalog: str | None = None
    """The path of the catalog file, absolute or relative to the workspace. If unset, the catalog is
    derived from the video files."""
    sources: Sources = ()
    """The locations that `scenefold pull` copies submissions from. Each `[[sources]]` table has
    either `url` (`s3://bucket/prefix` or a directory) or `label_studio` (a server's URL)."""
    select: SelectSettings = SelectSettings()
    videos: VideoSettings = VideoSettings()
    splits: SplitSettings = SplitSettings()
    kits: KitSettings = KitSettings()
    reading: ReadingSettings = ReadingSettings()
    references: ReferenceSettings = ReferenceSettings()
    review: ReviewSettings = ReviewSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    gate: GateSettings = GateSettings()
    targets: TargetSettings = TargetSettings()
    release: ReleaseSettings = ReleaseSettings()


def load_settings(path: Path) -> Settings:
    """Load the settings file at `path`. Raise `UsageError` that lists every invalid setting."""
    try:
        return Settings.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f"{path} is not valid TOML in UTF-8: {error}. Each [section] and each setting may "
            "occur only once, so add pasted lines to a section that already exists."
        ) from error
    except ValidationError as error:
        error_lines = [
            f"  {'.'.join(map(str, detail['loc']))}: "
            + ("no such setting" if detail["type"] == "extra_forbidden" else detail["msg"])
            for detail in error.errors()
        ]
        hint = "docs/settings.md lists the settings."
        raise UsageError(
            "\n".join([f"{path} has invalid settings:", *error_lines, hint])
        ) from error
