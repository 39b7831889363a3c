"""Record the files that an export writes, so that it can resume and never overwrites others."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from uuid import uuid4

import msgspec
from filelock import FileLock, Timeout
from xxhash import xxh3_128

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically

STATE_DIRECTORY = ".scenefold"


class JournalEntry(msgspec.Struct, frozen=True):
    """A file that the export wrote."""

    name: str
    """The POSIX path of the file, relative to the output directory."""
    inputs_hash: str = ""
    """A hash of everything that determines the content of a clip."""
    first_frame: int = 0
    frame_count: int = 0
    content_hash: str = ""


class Journal:
    """An append-only log of the files written to `directory`. Its methods are thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._log_path = directory / STATE_DIRECTORY / "journal.jsonl"
        self._settings_path = directory / STATE_DIRECTORY / "settings.txt"
        self._temporary_root = directory / STATE_DIRECTORY / "temporary"
        self._append_lock = Lock()
        self._entries: dict[tuple[str, str], JournalEntry] = {}
        with self._log_path.open("a+b") as file:
            file.seek(0)
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # An interrupted append.
                    entry = msgspec.json.decode(line, type=JournalEntry)
                    self._entries[entry.name, entry.content_hash] = entry
        shutil.rmtree(self._temporary_root, ignore_errors=True)
        self._temporary_root.mkdir(exist_ok=True)

    def read_settings(self) -> str | None:
        """Return the argument of the last `write_settings` call for this directory, if any."""
        if not self._settings_path.exists():
            return None
        return self._settings_path.read_text("utf-8", "replace")

    def write_settings(self, settings: str) -> None:
        """Store `settings`, which describe the export that this directory contains."""
        write_atomically(self._settings_path, settings.encode())

    def find_entry(self, name: str) -> JournalEntry | None:
        """Return the entry of the file `name`, unless it is missing, modified or not recorded."""
        path = self.directory / name
        if path.is_symlink() or not path.is_file():
            return None
        return self._entries.get((name, _hash_file(path)))

    def list_recorded_names(self) -> list[str]:
        """Return the name of each recorded file in a subdirectory that still exists."""
        recorded_names = {name for name, _ in self._entries}
        # The names come from the directory, so that a forged entry cannot refer outside it.
        names = (path.relative_to(self.directory).as_posix() for path in self.directory.glob("*/*"))
        return sorted(recorded_names.intersection(names))

    @contextmanager
    def create_temporary_directory(self) -> Iterator[Path]:
        """Yield an empty directory in which to write the source files of `install_file`."""
        with TemporaryDirectory(dir=self._temporary_root) as directory:
            yield Path(directory)

    def install_file(self, source: Path, entries: Sequence[JournalEntry]) -> None:
        """Record `entries`, and then give each of them the content of `source` atomically."""
        _sync_file(source)
        content_hash = _hash_file(source)
        entries = [msgspec.structs.replace(entry, content_hash=content_hash) for entry in entries]
        with self._append_lock, self._log_path.open("ab") as log:
            # The leading newline ends the incomplete line of an interrupted append.
            log.write(b"".join(b"\n" + msgspec.json.encode(entry) for entry in entries))
            log.flush()
            os.fsync(log.fileno())
            self._entries |= {(entry.name, content_hash): entry for entry in entries}
        for entry in entries:
            link, target = source.with_name(uuid4().hex), self.directory / entry.name
            try:
                link.hardlink_to(source)
            except OSError:  # exFAT, for example, has no hard links.
                _sync_file(Path(shutil.copyfile(source, link)))
            target.parent.mkdir(exist_ok=True)
            link.replace(target)


@contextmanager
def open_journal(directory: Path) -> Iterator[Journal]:
    """Lock `directory` and yield its journal. Raises `UsageError` if it is already locked."""
    (directory / STATE_DIRECTORY).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / STATE_DIRECTORY / "lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"Another export is writing to {directory}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield Journal(directory)


def _sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()
