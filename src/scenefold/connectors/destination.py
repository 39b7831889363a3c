"""Modify `submissions/` without following symlinks or creating names that differ only in case."""

import os
from pathlib import Path

from scenefold.core.errors import DataError
from scenefold.core.files import normalize_file_name
from scenefold.core.fingerprints import hash_file


class Destination:
    """The directory that a pull writes to. Paths are relative to it, with forward slashes."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._resolved_directories = {"": ""}

    def resolve_path(self, path: str) -> str:
        """Return `path` with each directory spelled as it exists or as it was first resolved.

        Raises `DataError` if a directory of `path` is a symlink or a file.
        """
        directory, _, name = path.rpartition("/")
        if directory not in self._resolved_directories:
            parent, separator, directory_name = self.resolve_path(directory).rpartition("/")
            spellings = self._get_spellings(parent, directory_name)
            if not spellings:
                spellings.append(directory_name)
            spelling = directory_name if directory_name in spellings else spellings[0]
            resolved = parent + separator + spelling
            local_path = self._directory / resolved
            if os.path.islink(local_path) or os.path.isfile(local_path):
                raise DataError(
                    f"submissions/{resolved} is a symlink or a file. Replace it with a directory."
                )
            self._resolved_directories[directory] = f"{resolved}/"
        return self._resolved_directories[directory] + name

    def find_existing_path(self, path: str) -> str | None:
        """Return the entry at `path`, else one that differs in case or Unicode form, else None."""
        directory, _, name = path.rpartition("/")
        candidates = sorted(self._get_spellings(directory, name), key=lambda other: other != name)
        paths = (f"{directory}/{spelling}" for spelling in [*candidates, name])
        return next(filter(self.has_entry, paths), None)

    def has_entry(self, path: str) -> bool:
        """Return whether a file, a directory or a symlink exists at `path`."""
        return os.path.lexists(f"{self._directory}/{path}")

    def hash_file(self, path: str) -> str | None:
        """Return the hash of the regular file at `path`. None if `path` has a symlink or `..`."""
        local_path = self._directory.resolve() / path
        is_regular = os.path.isfile(local_path) and local_path.resolve() == local_path
        return hash_file(local_path) if is_regular else None

    def replace_file(self, path: str, staged_path: Path) -> None:
        """Move `staged_path` to `path` atomically."""
        directory, _, name = path.rpartition("/")
        (self._directory / directory).mkdir(parents=True, exist_ok=True)
        staged_path.replace(self._directory / path)
        self._get_spellings(directory, name).append(name)

    def delete_file(self, path: str) -> None:
        """Delete the file at `path`."""
        (self._directory / path).unlink()

    def _get_spellings(self, directory: str, name: str) -> list[str]:
        """Return the mutable list of the known names in `directory` that collide with `name`."""
        if directory not in self._spellings:
            local_path = self._directory / directory
            existing_names = sorted(os.listdir(local_path)) if os.path.isdir(local_path) else []
            spellings = self._spellings[directory] = {}
            for existing_name in existing_names:
                spellings.setdefault(normalize_file_name(existing_name), []).append(existing_name)
        return self._spellings[directory].setdefault(normalize_file_name(name), [])
