"""Recursive directory listing that never skips files silently. Fast to import."""

import os
from pathlib import Path


def list_files_recursively(directory: Path) -> list[Path]:
    """Return the sorted files under `directory`, following symlinks; empty if it does not exist.

    Raises `OSError` for an unreadable directory, which `Path.rglob` would treat as empty.
    """

    def raise_error(error: OSError) -> None:
        raise error

    if not os.path.lexists(directory):
        return []
    walk = os.walk(directory, onerror=raise_error, followlinks=True)
    return sorted(Path(parent, name) for parent, _, file_names in walk for name in file_names)
