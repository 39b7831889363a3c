"""The interface between `pull_sources` and each kind of source."""

import io
import zipfile
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from scenefold.core.errors import ScenefoldError


class IncompleteFileError(ScenefoldError):
    """A file is still being written, so the next pull copies it."""


class SourceFile(NamedTuple):
    """A file in the listing of a source."""

    key: str
    """The path relative to the source and to `submissions/`, with forward slashes."""
    version: str
    """A value that changes whenever the content does. The file is read only if it is new."""
    size: int = 0
    """The size in bytes, if it is known before the file is read."""
    read_error: str | None = None
    """Why the file or directory `key` cannot be read, and the remedy. Its copies are kept."""
    missing_parts: tuple[str, ...] = ()
    """The parts, such as videos, that the source has deleted but that the content retains."""


class Source(Protocol):
    """A store of submissions. An `OSError` or `ScenefoldError` fails this source only."""

    def list_files(self) -> Sequence[SourceFile]:
        """Return every file. Raise an error instead of returning a partial listing."""

    def read_file(self, file: SourceFile) -> bytes:
        """Return the content of `file`. Several threads call this concurrently.

        `IncompleteFileError` defers only this file, and `DataError` refuses only this file.
        """


def is_truncated(content: bytes) -> bool:
    """Return whether `content` is empty or only the start of a workbook."""
    is_zip = content.startswith(b"PK\3\4")
    return not content or (is_zip and not zipfile.is_zipfile(io.BytesIO(content)))
