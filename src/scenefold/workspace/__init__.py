"""The workspace: the directory with a campaign's settings, submissions, decisions and outputs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import tomli_w
from filelock import BaseFileLock, FileLock

from scenefold.core.errors import UsageError
from scenefold.core.settings import Settings, load_settings

SETTINGS_FILE = "scenefold.toml"
SUBMISSIONS_DIRECTORY = "submissions"
REFERENCES_DIRECTORY = "references"

_GIT_ATTRIBUTES = """
# scenefold hashes these files, so git must not convert their line endings.
/decisions/** -text
/releases/** -text
/submissions/** -text
"""


@dataclass(frozen=True)
class Workspace:
    """A workspace's root directory and settings, with the paths of its files."""

    root: Path
    settings: Settings

    @classmethod
    def open(cls, directory: str | os.PathLike[str]) -> Self:
        """Load the workspace in `directory`. Raise `UsageError` if it has no valid settings."""
        root = Path(directory).resolve()
        if not (root / SETTINGS_FILE).is_file():
            raise UsageError(
                f"{directory} is not a workspace: it has no {SETTINGS_FILE}. "
                f"Create one with `scenefold init {directory} --videos DIR` or `--catalog FILE`."
            )
        return cls(root, load_settings(root / SETTINGS_FILE))

    @classmethod
    def create_in_memory(
        cls, directory: Path, catalog_path: Path | None, video_directory: Path | None = None
    ) -> Self:
        """Return the workspace that `create` would create, without writing any file."""
        root = directory.resolve()
        if (root / SETTINGS_FILE).exists():
            raise UsageError(
                f"{directory} is already a workspace. Edit its {SETTINGS_FILE} instead."
            )
        explicit_settings: dict[str, object] = {"format": 1}
        if catalog_path:
            explicit_settings["catalog"] = to_portable_path(catalog_path, root)
        if video_directory:
            explicit_settings["videos"] = {"folder": to_portable_path(video_directory, root)}
        return cls(root, Settings.model_validate(explicit_settings))

    @classmethod
    def create(
        cls, directory: Path, catalog_path: Path | None, video_directory: Path | None = None
    ) -> Self:
        """Create a workspace in `directory` that refers to `catalog_path` and `video_directory`.

        Raises `UsageError` if `directory` is already a workspace.
        """
        workspace = cls.create_in_memory(directory, catalog_path, video_directory)
        root, explicit_settings = workspace.root, workspace.settings.model_dump(exclude_unset=True)
        for name in (SUBMISSIONS_DIRECTORY, "decisions"):
            (root / name).mkdir(parents=True, exist_ok=True)
        with (root / ".gitattributes").open("a", encoding="utf-8") as file:
            file.write(_GIT_ATTRIBUTES)
        header = "# scenefold's docs/settings.md lists every setting and its default.\n"
        (root / SETTINGS_FILE).write_text(header + tomli_w.dumps(explicit_settings), "utf-8")
        return workspace

    def resolve_path(self, configured_path: str) -> Path:
        """Resolve a path from the settings against the workspace root, expanding `~`."""
        return self.root / Path(configured_path).expanduser()

    @property
    def catalog(self) -> Path | None:
        """The path of the catalog file, or None if the catalog is derived from the video files."""
        return None if self.settings.catalog is None else self.resolve_path(self.settings.catalog)

    @property
    def submissions(self) -> Path:
        return self.root / SUBMISSIONS_DIRECTORY

    @property
    def decisions(self) -> Path:
        """The directory of the reviewers' decision logs."""
        return self.root / "decisions"

    @property
    def expectations(self) -> Path:
        return self.root / "expectations"

    @property
    def pseudonyms(self) -> Path:
        return self.root / "pseudonyms.json"

    @property
    def removed_words(self) -> Path:
        """The redacted terms of format 2. The file exists only until it is migrated."""
        return self.root / "kept/removed-words.json"

    @property
    def assignments(self) -> Path:
        return self.root / "assignments.json"

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def duration_cache(self) -> Path:
        """The directory that caches the measured durations of the video files."""
        return self.build / "lengths"

    @property
    def requested_release(self) -> Path:
        """The directory of the release that awaits approval, if the last build staged one."""
        return self.build / "requested"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    def lock(self, name: str) -> BaseFileLock:
        """Return the inter-process lock `name`. The OS releases it if its holder terminates."""
        self.build.mkdir(exist_ok=True)
        return FileLock(self.build / f".{name}.lock")


def to_portable_path(path: Path, root: Path) -> str:
    """Return `path` relative to `root` if it is inside it, so that the workspace can be moved."""
    path = path.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
