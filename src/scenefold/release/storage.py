"""Read a directory on the local disk or in a bucket. Avoids slow imports."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from xxhash import xxh3_128

from scenefold.core.errors import UsageError


class StorageLocation(Protocol):
    """Read access to a directory on the local disk or in a bucket."""

    def __truediv__(self, name: str) -> Self: ...

    def list_names(self) -> list[str]:
        """Return the names of the files and subdirectories; empty if the directory is missing."""

    def read_file(self, name: str) -> bytes | None:
        """Return the content of the small file `name`, or None if it does not exist."""

    def fetch_file(self, name: str) -> Path:
        """Return a local path to the file `name`. The path does not exist if the file does not."""

    def compute_fingerprint(self) -> str:
        """Return a string that changes whenever a file in the directory changes."""


@dataclass(frozen=True)
class LocalDirectory:
    """The `StorageLocation` implementation for the local file system."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def list_names(self) -> list[str]:
        return sorted(os.listdir(self.path)) if self.path.is_dir() else []

    def read_file(self, name: str) -> bytes | None:
        return self.fetch_file(name).read_bytes() if self.fetch_file(name).is_file() else None

    def fetch_file(self, name: str) -> Path:
        return self.path / name

    def compute_fingerprint(self) -> str:
        # Hash the content, because disk corruption does not change modification times.
        hasher = xxh3_128()
        for path in filter(Path.is_file, map(self.fetch_file, self.list_names())):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: hasher).update(os.fsencode(path.name))
        return hasher.hexdigest()


def open_location(location: str | os.PathLike[str]) -> StorageLocation:
    """Open `location`, a local path or an s3:// URL. Raises UsageError for any other URL."""
    path_or_url = os.fspath(location)
    if path_or_url.startswith("s3://"):
        from scenefold.release.bucket import BucketDirectory

        return BucketDirectory.from_url(path_or_url)
    if "://" in path_or_url:
        raise UsageError(
            f"{path_or_url} is neither a directory nor an s3:// URL. Download it first."
        )
    return LocalDirectory(Path(path_or_url))


def require_outside_releases(output_path: Path, remedy: str) -> None:
    """Raise a UsageError that ends with `remedy` if `output_path` is a release or is inside one."""
    for directory in (output_path.resolve(), *output_path.resolve().parents):
        if all((directory / name).exists() for name in ("manifest.json", "labels.parquet")):
            raise UsageError(f"{directory} is a release and must not be modified. {remedy}")
