"""The sources that are read through obstore: an S3 prefix and a local directory."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import psutil
from obstore import exceptions
from obstore.store import LocalStore

from scenefold.connectors.source import IncompleteFileError, SourceFile, is_truncated
from scenefold.core.errors import DataError, UsageError
from scenefold.formats.limits import MAX_DIRECTORY_DEPTH
from scenefold.release.bucket import get_error_cause, open_bucket, translate_errors
from scenefold.workspace.submissions import IGNORED_FILE_PATTERN

if TYPE_CHECKING:
    from obstore.store import RetryConfig

QUIET_SECONDS = 2.0
"""A local file is read only after it has been unmodified for this long."""
STALLED_WRITE_SECONDS = 600
"""A new file that appears incomplete is copied after this long, so that a build reports it."""

# The next pull retries too, so an outage does not delay the build for more than a few seconds.
_RETRY_CONFIG: "RetryConfig" = {
    "max_retries": 4,
    "backoff": {
        "init_backoff": timedelta(seconds=0.25),
        "max_backoff": timedelta(seconds=4),
        "base": 3,
    },
    "retry_timeout": timedelta(minutes=1),
}
_CHANGED_MESSAGE = "it changed during the pull."


class BucketSource:
    """The objects under an S3 prefix. The version of an object is its ETag."""

    def __init__(self, url: str) -> None:
        self._url, self._store = url, open_bucket(url, _RETRY_CONFIG)
        self._prefix = f"{url}/".split("/", 3)[3]

    def list_files(self) -> list[SourceFile]:
        """Return the objects, except for the empty ones that represent directories."""
        with translate_errors(self._url):
            objects = self._store.list(self._prefix).collect()
        # obstore strips the trailing slash that identifies a directory marker.
        directories = {self._prefix.rstrip("/")} | {
            entry["path"].rpartition("/")[0] for entry in objects
        }
        return [
            SourceFile(entry["path"].removeprefix(self._prefix), str(entry["e_tag"]), entry["size"])
            for entry in objects
            if entry["size"]
            or (PurePosixPath(entry["path"]).suffix and entry["path"] not in directories)
        ]

    def read_file(self, file: SourceFile) -> bytes:
        """Download the listed version of `file`."""
        try:
            with translate_errors(f"{self._url}/{file.key}"):
                response = self._store.get(self._prefix + file.key)
                metadata = response.meta
                if str(metadata["e_tag"]).strip('"') != file.version.strip('"'):
                    raise IncompleteFileError(_CHANGED_MESSAGE)
                content = bytes(response.bytes())
        except FileNotFoundError as error:
            raise IncompleteFileError(_CHANGED_MESSAGE) from error
        except PermissionError as error:
            raise DataError("access is denied. Grant s3:GetObject on it.") from error
        _check_not_truncated(content, metadata["last_modified"].timestamp())
        return content


class DirectorySource:
    """The files under a local directory.

    It is listed with `os.scandir`, because obstore follows symlinks, and fails the whole listing
    if it cannot represent one file name.
    """

    def __init__(self, directory: Path, submissions_directory: Path) -> None:
        self._directory, submissions = directory.resolve(), submissions_directory.resolve()
        if not directory.is_dir():
            raise UsageError(
                f"{directory} is not a directory. Mount the drive, or correct `url` in [[sources]]."
            )
        if self._directory.is_relative_to(submissions) or submissions.is_relative_to(
            self._directory
        ):
            raise UsageError(
                f"{directory} overlaps {submissions_directory}. Set `url` in [[sources]] to a "
                "directory that neither contains it nor is inside it."
            )
        self._store = LocalStore(self._directory)
        self._change_times: dict[str, float] = {}
        self._open_paths: set[str] = set()

    def list_files(self) -> list[SourceFile]:
        """Return the files, and the entries that cannot be read, without following symlinks."""
        files = list(self._scan_directory(""))
        if any(map(_is_recent, self._change_times.values())):
            self._open_paths = _list_paths_open_for_writing()
        return files

    def read_file(self, file: SourceFile) -> bytes:
        """Wait until `file` is `QUIET_SECONDS` old, and read it if it is still as listed."""
        path, change_time = self._directory / file.key, self._change_times[file.key]
        if str(path) in self._open_paths and _is_recent(change_time):
            raise IncompleteFileError("a program has it open for writing.")
        if (delay_seconds := change_time + QUIET_SECONDS - time.time()) > 0:
            time.sleep(delay_seconds)
        try:
            content = bytes(self._store.get(file.key).bytes())
        except (OSError, exceptions.BaseError) as error:
            _require_version(path, file.version)  # A file that shrinks also fails the read.
            raise DataError(
                f"it cannot be read ({get_error_cause(error)}). Check its name and permissions."
            ) from error
        status = _require_version(path, file.version)
        _check_not_truncated(content, status.st_mtime)
        return content

    def _scan_directory(self, prefix: str) -> Iterator[SourceFile]:
        for entry in list(os.scandir(self._directory / prefix)):
            key = prefix + entry.name
            try:
                if entry.is_file(follow_symlinks=False):
                    status = entry.stat(follow_symlinks=False)
                    # A file server's clock may be ahead.
                    change_time = min(max(status.st_mtime, status.st_ctime), time.time())
                    self._change_times[key] = change_time
                    yield SourceFile(key, _format_version(status), status.st_size)
                elif not entry.is_dir(follow_symlinks=False):
                    read_error = "it is a symlink or a special file. Replace it with a copy."
                    yield SourceFile(key, "", read_error=read_error)
                elif key.count("/") >= MAX_DIRECTORY_DEPTH:
                    yield SourceFile(key, "")  # The pull refuses a key of this depth.
                elif not IGNORED_FILE_PATTERN.fullmatch(entry.name):
                    yield from self._scan_directory(f"{key}/")
            except FileNotFoundError:  # An editor is replacing it, so `read_file` defers it.
                self._change_times[key] = 0
                yield SourceFile(key, "")
            except OSError as error:
                read_error = f"it cannot be read ({error.strerror}). Check its permissions."
                yield SourceFile(key, "", read_error=read_error)


def _format_version(status: os.stat_result) -> str:
    """Return a local file's version. Unlike the mtime, the ctime cannot be preserved by a copy."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _require_version(path: Path, version: str) -> os.stat_result:
    """Return the status of `path`. Raise `IncompleteFileError` unless it still has `version`."""
    with suppress(FileNotFoundError):
        if _format_version(status := path.lstat()) == version:
            return status
    raise IncompleteFileError(_CHANGED_MESSAGE)


def _is_recent(timestamp: float) -> bool:
    return abs(time.time() - timestamp) < STALLED_WRITE_SECONDS


def _list_paths_open_for_writing() -> set[str]:
    """Return the files that a visible process has opened write-only. Only Linux reports the mode.

    An editor keeps a saved document open for both reading and writing, so that mode is excluded.
    """
    if not psutil.LINUX:
        return set()
    return {
        file.path
        for process in psutil.process_iter(["open_files"], ad_value=())
        for file in process.info["open_files"]
        if file.mode in ("w", "a")
    }


def _check_not_truncated(content: bytes, modification_time: float) -> None:
    """Raise `IncompleteFileError` if recent `content` is empty or only the start of a workbook."""
    if _is_recent(modification_time) and is_truncated(content):
        raise IncompleteFileError("it is truncated." if content else "it is empty.")
