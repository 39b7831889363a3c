"""Open a release, read its tables and check its files against the manifest."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from scenefold.core.errors import DataError, UsageError
from scenefold.core.preview import Preview, Previewable
from scenefold.core.schemas import TableSchema, get_release_schemas
from scenefold.release import store
from scenefold.release.manifest import (
    CHECKSUMS_FILE,
    MANIFEST_FILE,
    Manifest,
    compute_file_sha256,
    format_checksums,
)
from scenefold.release.migration import read_current_table
from scenefold.release.preview import build_release_preview
from scenefold.release.storage import LocalDirectory, StorageLocation, open_location
from scenefold.stages.vocabulary.vocabulary import Vocabulary
from scenefold.workspace import SETTINGS_FILE, Workspace

if TYPE_CHECKING:
    import pandas as pd

_CRLF_MESSAGE = (
    "has line endings converted to CRLF, as git does on Windows. Add the line `* -text` to a "
    ".gitattributes file in a parent directory of the release, and check it out again."
)


@dataclass(frozen=True, repr=False)
class Release(Previewable):
    """A published release. Each table is verified against its SHA-256 when it is first read."""

    location: StorageLocation
    manifest: Manifest
    _verified_files: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def from_location(cls, location: StorageLocation) -> "Release":
        """Open the release in `location`. Raises DataError if it has no valid manifest."""
        return cls(location, store.read_manifest(location))

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def schemas(self) -> dict[str, TableSchema]:
        """The schema of each table, as defined by this release's format."""
        return get_release_schemas(self.manifest.format)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The synonym and kind-of relations between terms. Empty in format 1."""
        return Vocabulary.from_table(read_current_table(self, "vocabulary"))

    def arrow(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """Read `columns` (by default all) of `table` as an Arrow table."""
        path = self.path(table)
        schema_columns = self.schemas[table].columns
        if unknown_columns := [name for name in columns or [] if name not in schema_columns]:
            raise UsageError(
                f"Table {table} of release {self.version} (format {self.manifest.format}) has no "
                f"column {', '.join(unknown_columns)}. Its columns are {', '.join(schema_columns)}."
            )
        return pq.ParquetFile(path).read(columns)

    def pandas(self, table: str, columns: list[str] | None = None) -> "pd.DataFrame":
        """Read `columns` (by default all) of `table` as a pandas DataFrame."""
        frame: pd.DataFrame = self.arrow(table, columns).to_pandas()
        return frame

    def path(self, table: str) -> Path:
        """Verify the Parquet file of `table` and return its local path.

        For a bucket, the file is a temporary download that is deleted with this Release.
        """
        if table not in self.schemas:
            raise UsageError(
                f"Release {self.version} has no table {table}. "
                f"Its tables are {', '.join(self.schemas)}."
            )
        file_name = self.schemas[table].file_name
        if error_message := self._find_checksum_error(file_name) or self.find_schema_error(table):
            raise DataError(
                f"{self.location} is corrupt: {error_message} Restore it from a backup."
            )
        return self.location.fetch_file(file_name)

    def find_integrity_errors(self) -> list[str]:
        """Return an error message for each file that is missing or has changed since publishing."""
        errors = list(filter(None, map(self._find_checksum_error, self.manifest.files)))
        stored_checksums = self.location.read_file(CHECKSUMS_FILE)
        if stored_checksums is None:
            errors.append(f"{CHECKSUMS_FILE} is missing.")
        elif b"\r\n" in stored_checksums:
            errors.append(f"{CHECKSUMS_FILE} {_CRLF_MESSAGE}")
        elif stored_checksums != format_checksums(
            self.manifest.files, self.location.read_file(MANIFEST_FILE) or b""
        ):
            errors.append(f"{MANIFEST_FILE} or {CHECKSUMS_FILE} has changed: their hashes differ.")
        return errors

    def find_schema_error(self, table: str) -> str | None:
        """Return an error message if the file of `table` does not match its schema, else None."""
        schema = self.schemas[table]
        try:
            actual_columns = _format_columns(
                pq.read_schema(self.location.fetch_file(schema.file_name))
            )
        except (OSError, pa.ArrowException):
            return f"{schema.file_name} cannot be read as Parquet."
        if actual_columns != _format_columns(schema.arrow):
            return (
                f"{schema.file_name} has the columns ({actual_columns}); "
                f"expected ({_format_columns(schema.arrow)})."
            )
        return None

    def _build_preview(self) -> Preview:
        return build_release_preview(self)

    def _find_checksum_error(self, name: str) -> str | None:
        """Return an error message if the file `name` is unlisted, missing or modified."""
        if name not in self.manifest.files:
            return f"{MANIFEST_FILE} does not list {name}."
        if name not in self._verified_files:
            path = self.location.fetch_file(name)
            if not path.is_file():
                return f"{name} is missing."
            if compute_file_sha256(path) != self.manifest.files[name]:
                if _has_converted_line_endings(path, self.manifest.files[name]):
                    return f"{name} {_CRLF_MESSAGE}"
                return f"{name} has changed: its SHA-256 does not match the manifest."
            self._verified_files.add(name)
        return None


def _has_converted_line_endings(path: Path, sha256: str) -> bool:
    """Return whether the text file `path` matches `sha256` once CRLF is replaced with LF."""
    if path.suffix == ".parquet":
        return False
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() == sha256


def _format_columns(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name}: {field.type}" for field in schema)


def open_release(location: Release | str | os.PathLike[str]) -> Release:
    """Open the release at `location`, a local path or an S3 URL.

    If `location` is a workspace or a directory of releases, its latest release is opened.
    A `Release` is returned as it is.
    """
    if isinstance(location, Release):
        return location
    directory = open_location(location)
    if isinstance(directory, LocalDirectory) and (directory.path / SETTINGS_FILE).is_file():
        directory = store.open_release_store(Workspace.open(directory.path))
    if _is_release(directory):
        return Release.from_location(directory)
    if version := store.read_latest_pointer(directory) or store.find_newest_version(directory):
        return Release.from_location(directory / version)
    raise UsageError(
        f"{location} is not a release and does not contain one. Specify a release directory, "
        "such as releases/1.0.0, or a workspace in which `scenefold build` has published a release."
    )


def _is_release(directory: StorageLocation) -> bool:
    with suppress(PermissionError):
        return bool({MANIFEST_FILE, CHECKSUMS_FILE, "labels.parquet"} & set(directory.list_names()))
    # Without list permission, a bucket also returns "403 Forbidden" for a missing file.
    with suppress(PermissionError):
        return directory.read_file(MANIFEST_FILE) is not None
    return False


def read_published_pseudonyms(workspace: Workspace) -> Iterator[tuple[str, set[str]]]:
    """Yield (version, annotator pseudonyms) for the latest release on disk and in the bucket."""
    for releases in {store.open_release_store(workspace), LocalDirectory(workspace.releases)}:
        if version := store.find_newest_version(releases):
            provenance = Release.from_location(releases / version).arrow(
                "provenance", ["annotator"]
            )
            yield version, set(provenance["annotator"].unique().to_pylist())
