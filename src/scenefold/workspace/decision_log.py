"""The append-only decision log in `decisions/`: JSON Lines files that are named after reviewers."""

import codecs
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import Timeout
from pydantic import ValidationError

from scenefold.core.errors import DataError, DecisionsChangedError, ScenefoldError
from scenefold.stages.decisions.decision import (
    DECISION_ADAPTER,
    Decision,
    apply_undos,
    get_chronological_key,
    parse_decision,
)
from scenefold.stages.decisions.migration import DECISION_FORMAT
from scenefold.workspace import Workspace
from scenefold.workspace.file_listing import list_files_recursively
from scenefold.workspace.videos.inventory import get_file_fingerprint

BACKUP_DIRECTORY = "kept"
"""The sibling directory of `decisions/` that contains its backup."""
LOCK_TIMEOUT_SECONDS = 15
MAX_FILE_BYTES = 2**20
"""A log file of this size is no longer appended to, because each append copies the file."""


@contextmanager
def lock_log_with_timeout(workspace: Workspace) -> Iterator[None]:
    """Hold the `decisions` lock, or raise `ScenefoldError` after `LOCK_TIMEOUT_SECONDS`."""
    try:
        acquired_lock = workspace.lock("decisions").acquire(LOCK_TIMEOUT_SECONDS)
    except Timeout as error:
        raise ScenefoldError(
            "Another process is publishing a release or recording decisions. Nothing was recorded. "
            "Try again in a moment."
        ) from error
    with acquired_lock:
        yield


@contextmanager
def lock_unchanged_log(workspace: Workspace, planned_log: Sequence[Decision]) -> Iterator[None]:
    """Hold the `decisions` lock, if the active decisions are still those of `planned_log`."""
    with workspace.lock("decisions"):
        require_unchanged_log(workspace, planned_log)
        yield


def require_unchanged_log(workspace: Workspace, planned_log: Sequence[Decision]) -> None:
    """Raise `DecisionsChangedError` unless the active decisions are those of `planned_log`."""
    if apply_undos(read_log(workspace.decisions)) != apply_undos(planned_log):
        raise DecisionsChangedError(
            "Nothing was published: the decisions have changed since this release was staged. "
            "Build again to include the change."
        )


def read_log(log_directory: Path) -> list[Decision]:
    """Return all decisions in `log_directory`, including undone ones, oldest first.

    Duplicate lines count once. Raises `DataError` for an invalid line, for different decisions with
    the same id, or for decisions in a file that is not `.jsonl`.
    """
    return LogReader(log_directory).read().decisions


class LogUpdate(NamedTuple):
    """The result of `LogReader.read`."""

    decisions: list[Decision]
    """Oldest first."""
    is_whole_log: bool
    """If false, `decisions` are to be appended to those of the earlier reads."""


class LogReader:
    """Reads the log in `log_directory` repeatedly, opening only the files that have changed."""

    def __init__(self, log_directory: Path) -> None:
        self._log_directory = log_directory
        self.fingerprints: dict[Path, str] = {}
        """The fingerprint of each file at the last `read`."""
        self._lines_by_path: dict[Path, list[bytes]] = {}
        self._decisions_by_id: dict[str, Decision] = {}
        self._newest_decision: Decision | None = None

    def read(self) -> LogUpdate:
        """Return the decisions that were appended since the last call, or else the whole log.

        It is the whole log after an error, and after any change other than newer decisions at the
        ends of files. Raises the errors of `read_log`.
        """
        fingerprints = {
            path: get_file_fingerprint(path)
            for path in list_files_recursively(self._log_directory)
            if not path.name.startswith(".")
        }
        # The fingerprints are restored last, so that the call after an error starts from scratch.
        old_fingerprints, self.fingerprints = self.fingerprints, {}
        lines_by_path = {
            path: self._lines_by_path[path]
            if old_fingerprints.get(path) == fingerprint
            else _read_lines(path)
            for path, fingerprint in fingerprints.items()
            if path.suffix == ".jsonl"
        }
        is_whole_log = not old_fingerprints or not all(
            _has_prefix(lines_by_path.get(path, []), old_lines)
            for path, old_lines in self._lines_by_path.items()
        )
        if is_whole_log:
            old_fingerprints, self._lines_by_path, self._decisions_by_id = {}, {}, {}
            self._newest_decision = None
        decisions = [
            decision
            for path, lines in lines_by_path.items()
            for decision in self._parse_new_lines(path, lines)
        ]
        for path, fingerprint in fingerprints.items():
            if path not in lines_by_path and old_fingerprints.get(path) != fingerprint:
                self._check_no_ignored_decisions(path)
        decisions.sort(key=get_chronological_key)
        if decisions:
            if (newest := self._newest_decision) and newest.at >= decisions[0].at:
                decisions = sorted(self._decisions_by_id.values(), key=get_chronological_key)
                is_whole_log = True
            self._newest_decision = decisions[-1]
        self.fingerprints, self._lines_by_path = fingerprints, lines_by_path
        return LogUpdate(decisions, is_whole_log)

    def _parse_new_lines(self, path: Path, lines: Sequence[bytes]) -> Iterator[Decision]:
        """Register and yield the decisions of those `lines` that no earlier read has returned."""
        old_line_count = len(self._lines_by_path.get(path, ()))
        for line_number, line in enumerate(lines[old_line_count:], old_line_count + 1):
            if not line.strip():
                continue
            try:
                decision = parse_decision(line)
            except ValidationError as error:
                cause = format_validation_errors(error.errors())
                raise self._build_corrupt_line_error(path, line_number, cause) from error
            if decision.id not in self._decisions_by_id:
                self._decisions_by_id[decision.id] = decision
                yield decision
            elif decision != self._decisions_by_id[decision.id]:
                cause = "another decision has the same id"
                raise self._build_corrupt_line_error(path, line_number, cause)

    def _check_no_ignored_decisions(self, path: Path) -> None:
        """Raise `DataError` if `path`, which is not `.jsonl`, has a decision that the log lacks.

        Notes and backups may be stored with the log, but no decision may be silently ignored.
        """
        lines = filter(bytes.strip, _read_lines(path))
        with suppress(ValidationError):
            if any(parse_decision(line).id not in self._decisions_by_id for line in lines):
                raise DataError(
                    f"{self._format_path(path)} contains decisions, but only .jsonl files are "
                    "read. Rename it, or move it out of the directory."
                )

    def _build_corrupt_line_error(self, path: Path, line_number: int, cause: str) -> DataError:
        return DataError(
            f"{self._format_path(path)}, line {line_number}, is not a valid decision ({cause}). "
            "Fix the line, or restore the file from a backup."
        )

    def _format_path(self, path: Path) -> str:
        """Format `path`, a file of the log or its backup, relative to the workspace root."""
        parent = self._log_directory.parent
        root = parent.parent if parent.name == BACKUP_DIRECTORY else parent
        return path.relative_to(root).as_posix()


def _read_lines(path: Path) -> list[bytes]:
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()


def _has_prefix(lines: list[bytes], prefix: list[bytes]) -> bool:
    return lines is prefix or lines[: len(prefix)] == prefix


def assign_ids_and_timestamps(
    decision_requests: Sequence[Mapping[str, object]], history: Sequence[Decision]
) -> list[Decision]:
    """Validate `decision_requests` and return them as decisions with new ids and timestamps.

    Multiple requests share one batch id. The timestamps follow all of `history`, even if another
    machine's clock was ahead.
    """
    tick = timedelta(microseconds=1)
    now = max([datetime.now(UTC), *(last.at + tick for last in history[-1:])])
    batch_id = _generate_id() if len(decision_requests) > 1 else None
    shared_fields = {"format": DECISION_FORMAT, "batch": batch_id}
    return [
        DECISION_ADAPTER.validate_python(
            {**request, **shared_fields, "id": _generate_id(), "at": now + index * tick}
        )
        for index, request in enumerate(decision_requests)
    ]


def append_decisions(log_directory: Path, decisions: Sequence[Decision]) -> None:
    """Append `decisions` to the log and its backup. The caller holds the `decisions` lock."""
    backup_directory = log_directory.with_name(BACKUP_DIRECTORY) / log_directory.name
    write_decision_lines([log_directory, backup_directory], decisions)


def write_decision_lines(directories: Sequence[Path], decisions: Sequence[Decision]) -> None:
    """Append `decisions` to their authors' files in each of `directories`, atomically.

    Every file is extended in a temporary copy before any is replaced, so a failed write changes
    none. They are replaced in order, so a crash leaves at most a later directory incomplete.
    """
    lines_by_stem = defaultdict(list)
    for decision in decisions:
        stem = re.sub(r"\W+", "-", decision.by.lower())[:50].strip("-") or "decisions"
        lines_by_stem[stem].append(f"{decision.to_json_line()}\n")
    lines_by_path = {
        _find_appendable_file(directory, stem): lines
        for directory in directories
        for stem, lines in lines_by_stem.items()
    }
    targets_by_copy: dict[Path, Path] = {}
    try:
        for path, lines in lines_by_path.items():
            target = path.resolve()  # Replace the file, not a symbolic link to it.
            copy = target.with_name(f".{target.name}.tmp")
            targets_by_copy[copy] = target
            _write_extended_copy(target, copy, "".join(lines).encode())
    except OSError as error:
        for copy in filter(os.path.lexists, targets_by_copy):
            copy.unlink()
        raise OSError(
            f"{path} cannot be written: {error.strerror or error}. No decision was written. Free "
            "some disk space or fix the permissions, then try again."
        ) from error
    for copy, target in targets_by_copy.items():
        copy.replace(target)


def _find_appendable_file(directory: Path, stem: str) -> Path:
    """Return the first of `stem.jsonl`, `stem.2.jsonl`, ... that is below `MAX_FILE_BYTES`."""
    names = (f"{stem}.{number}.jsonl" if number > 1 else f"{stem}.jsonl" for number in count(1))
    paths = map(directory.joinpath, names)
    return next(p for p in paths if not os.path.isfile(p) or p.stat().st_size < MAX_FILE_BYTES)


def _write_extended_copy(source: Path, copy: Path, lines: bytes) -> None:
    """Write the content and permissions of `source`, if it exists, and then `lines` to `copy`."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    if source.exists():
        shutil.copy(source, copy)
    with copy.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        # An editor may have removed the trailing newline.
        file.write(lines if file.read(1) in b"\n" else b"\n" + lines)
        file.flush()
        os.fsync(file.fileno())


def format_validation_errors(errors: Iterable[Mapping[str, object]]) -> str:
    """Format the first three of Pydantic's `errors` as one line of `field: message` pairs."""
    messages = []
    for error in errors:
        location = error["loc"] if isinstance(error["loc"], tuple) else ()
        field_names = [key for key in location if isinstance(key, str) and key != "body"]
        messages.append(": ".join([*field_names[-1:], str(error["msg"])]))
    return "; ".join(messages[:3])


def _generate_id() -> str:
    return uuid4().hex[:16]
