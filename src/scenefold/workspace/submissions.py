"""Lists and hashes the files under `submissions/` and `references/`. Fast to import."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scenefold.core.errors import DataError
from scenefold.core.text import normalize_text
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_DIRECTORY_DEPTH, MAX_FILE_BYTES
from scenefold.workspace import SUBMISSIONS_DIRECTORY

IGNORED_FILE_PATTERN = re.compile(
    r"""
    \..* | ~\$.* | ~.*\.tmp | .*~             # hidden files, locks and editors' backups
    | (eh)?thumbs\.db | desktop\.ini | .*:zone\.identifier | \$recycle\.bin
    | __macosx | icon\r | @eadir
    | playable-videos                         # the video copies in a returned kit
    | .*\.pfsx | .*\.eaf\.\d{3}               # ELAN's preferences and backups
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)  # Only Windows has a text mode.


class Submission(NamedTuple):
    """A submission or a reference file, with its size and content hash."""

    path: str
    """The path relative to the workspace root, with forward slashes."""
    size: int
    sha256: str
    problem: str | None = None
    """Why the file cannot be read, if that was detected while listing."""

    @property
    def name(self) -> str:
        """The path as valid Unicode, for tables and messages."""
        return escape_undecodable_bytes(self.path)

    @property
    def annotator(self) -> str | None:
        """The normalised name of its directory in `submissions/` or `references/`, if any."""
        path_components = self.name.split("/", 2)
        return normalize_text(path_components[1]) if len(path_components) > 2 else None

    @property
    def may_have_users(self) -> bool:
        """Whether it may be Label Studio's, whose users are identified per directory."""
        file_name = self.path.rpartition("/")[2]
        return "." not in file_name or file_name.lower().endswith(".json")


def escape_undecodable_bytes(path: str) -> str:
    """Return `path` with any non-UTF-8 bytes, as left by some zip tools, backslash-escaped."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def list_submissions(
    workspace_root: Path, directory_name: str = SUBMISSIONS_DIRECTORY
) -> list[Submission]:
    """Return the files in `directory_name` sorted by path, skipping hidden and temporary files."""
    directory = workspace_root / directory_name
    if not directory.exists():
        return []
    return sorted(_walk_submissions(str(directory), directory_name, frozenset()))


def hash_submission(absolute_path: str, relative_path: str) -> Submission:
    """Hash the file at `absolute_path`, or set `problem` if it is unreadable or too large."""
    try:
        content = read_content(absolute_path)
    except OSError as error:
        return _build_unreadable_submission(relative_path, error)
    except DataError as error:
        return Submission(relative_path, 0, "", str(error))
    return Submission(relative_path, len(content), hashlib.sha256(content).hexdigest())


def read_content(path: str | Path) -> bytes:
    """Return the bytes of the regular file at `path`. Raises `DataError` if it is too large.

    `open().read()` makes twice as many system calls, which dominate the time for small files.
    """
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        if (size := os.fstat(descriptor).st_size) > MAX_FILE_BYTES:
            raise DataError(FILE_TOO_LARGE_MESSAGE)
        content = os.read(descriptor, size)
        while len(content) < size and (remainder := os.read(descriptor, size - len(content))):
            content += remainder
        return content
    finally:
        os.close(descriptor)


def _walk_submissions(
    directory: str, relative_path: str, ancestors: frozenset[str]
) -> Iterator[Submission]:
    """Yield a `Submission` for each file under `directory`, following symlinks.

    `ancestors` contains the real paths of the enclosing directories, to detect symlink cycles.
    """
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        return  # A symlink cycle.
    if len(ancestors) > MAX_DIRECTORY_DEPTH:
        yield Submission(
            relative_path, 0, "", f"it is over {MAX_DIRECTORY_DEPTH} directories deep. Move it up."
        )
        return
    try:
        entries = list(os.scandir(directory))
    except OSError as error:
        yield _build_unreadable_submission(relative_path, error)
        return
    for entry in entries:
        if IGNORED_FILE_PATTERN.fullmatch(entry.name):
            continue
        entry_path = f"{relative_path}/{entry.name}"
        if entry.is_dir():
            yield from _walk_submissions(entry.path, entry_path, ancestors | {real_path})
        elif entry.is_file():
            yield hash_submission(entry.path, entry_path)
        else:
            yield Submission(
                entry_path, 0, "", "it is a broken link or not a regular file. Remove it."
            )


def _build_unreadable_submission(relative_path: str, error: OSError) -> Submission:
    return Submission(
        relative_path, 0, "", f"it cannot be opened ({error.strerror}). Check its permissions."
    )
