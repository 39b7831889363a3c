"""List one source, and download its new and changed files to a staging directory."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from uuid import uuid4

from xxhash import xxh3_128_hexdigest

from scenefold.connectors.destination import Destination
from scenefold.connectors.pull_report import SourceReport
from scenefold.connectors.pull_state import PulledFile
from scenefold.connectors.routing import SkippedFileError, get_final_key, route_file
from scenefold.connectors.source import IncompleteFileError, Source, SourceFile, is_truncated
from scenefold.core.errors import DataError, ScenefoldError
from scenefold.core.files import write_atomically
from scenefold.core.progress import ProgressCallback
from scenefold.core.text import format_count
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from scenefold.workspace.submissions import escape_undecodable_bytes

_THREAD_COUNT = 8


class Download(NamedTuple):
    """A file whose content is in the staging directory."""

    file: PulledFile
    staged_path: Path
    is_truncated: bool


@dataclass
class Transfer:
    """The progress of one source during one pull."""

    location: str
    report: SourceReport
    downloads: list[Download] = field(default_factory=list)
    listed_paths: set[str] = field(default_factory=set)
    """The paths in `submissions/` that the source has a file for."""
    _listed_keys: set[str] | None = None
    """None until the source has been listed."""
    _unreadable_keys: set[str] = field(default_factory=set)

    def is_key_missing(self, key: str) -> bool:
        """Return whether the source was read without an error and has no file `key`."""
        return not (
            self.report.error
            or self._listed_keys is None
            or key in self._listed_keys
            or not self._unreadable_keys.isdisjoint(map(str, PurePosixPath(key).parents))
        )

    @contextmanager
    def record_source_error(self) -> Iterator[None]:
        """Record an exception as the error of the whole source, and suppress it."""
        try:
            yield
        except (OSError, ScenefoldError) as error:
            self.report.error = escape_undecodable_bytes(str(error))

    @contextmanager
    def record_file_error(self, key: str) -> Iterator[None]:
        """Record an exception that concerns only the file `key`, and suppress it."""
        name = key if key.isprintable() else repr(key)[1:-1]
        try:
            yield
        except IncompleteFileError as error:
            self.report.deferred[name] = str(error)
        except SkippedFileError as error:
            self.report.skipped[name] = str(error)
        except DataError as error:
            self.report.refused[name] = escape_undecodable_bytes(str(error))

    def list_changed_files(
        self,
        source: Source,
        pulled_files: Mapping[str, PulledFile],
        destination: Destination,
        kit_annotators: Collection[str],
    ) -> list[tuple[str, SourceFile]]:
        """Return the path and listing entry of each file that is not in `destination` yet.

        Raises `DataError` if `source` is empty although `destination` has files from it.
        """
        files, changed_files = sorted(source.list_files(), key=lambda file: file.key), []
        self._listed_keys = {get_final_key(file.key) for file in files}
        self._unreadable_keys = {file.key for file in files if file.read_error}
        for file in files:
            with self.record_file_error(file.key):
                if not (path := route_file(file, kit_annotators)):
                    continue
                path = destination.resolve_path(path)
                self.listed_paths.add(path)
                self.report.missing += [f"{path}: {part}" for part in file.missing_parts]
                pulled = pulled_files.get(path)
                identity = pulled and (pulled.source, pulled.key, pulled.version)
                is_same_version = identity == (self.location, file.key, file.version)
                if is_same_version and destination.has_entry(path):
                    self.report.unchanged += 1
                else:
                    changed_files.append((path, file))
        if not self.listed_paths:
            self._check_no_file_missing(pulled_files.values(), destination)
        return changed_files

    def download_files(
        self,
        source: Source,
        files: list[tuple[str, SourceFile]],
        staging_directory: Path,
        progress: ProgressCallback,
    ) -> None:
        """Append `files` to `downloads`, until the first error of the whole source."""

        def download_file(path: str, file: SourceFile) -> Download | None:
            if self.report.error:
                return None
            with self.record_source_error(), self.record_file_error(file.key):
                content = source.read_file(file)
                if len(content) > MAX_FILE_BYTES:
                    raise DataError(FILE_TOO_LARGE_MESSAGE)
                write_atomically(staged_path := staging_directory / uuid4().hex, content)
                pulled_file = PulledFile(
                    path=path,
                    source=self.location,
                    key=file.key,
                    version=file.version,
                    hash=xxh3_128_hexdigest(content),
                )
                return Download(pulled_file, staged_path, is_truncated(content))
            return None

        with ThreadPoolExecutor(_THREAD_COUNT) as executor:
            downloads = executor.map(lambda entry: download_file(*entry), files)
            for completed_count, download in enumerate(downloads, 1):
                progress(f"Pulling {self.location}", completed_count, len(files))
                if download:
                    self.downloads.append(download)

    def _check_no_file_missing(
        self, pulled_files: Collection[PulledFile], destination: Destination
    ) -> None:
        missing_count = sum(
            file.source == self.location
            and self.is_key_missing(file.key)
            and destination.has_entry(file.path)
            for file in pulled_files
        )
        if missing_count:
            raise DataError(
                f"It is empty, but submissions/ has {format_count(missing_count, 'file')} from it. "
                "Nothing was deleted. Check its URL and that its drive is mounted, or remove it "
                "from [[sources]] if it is no longer used."
            )
