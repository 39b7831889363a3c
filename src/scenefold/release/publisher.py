"""Publish a release atomically: readers see all of it or none, even if the publisher crashes.

On disk, a draft directory is renamed into place under a lock. A bucket has neither renames nor
locks, so the publisher uploads a draft and then uses a conditional write to create a claim: a
record that its release succeeds the latest one. Exactly one claim succeeds, after which any
publisher can complete that release from its draft.
"""

import os
import shutil
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from scenefold.core.errors import DataError, InterruptedBuildError, UsageError
from scenefold.core.files import write_atomically
from scenefold.release import store
from scenefold.release.manifest import MANIFEST_FILE, SafeFileName, Version
from scenefold.release.reader import Release
from scenefold.release.storage import StorageLocation
from scenefold.release.store import LATEST_FILE
from scenefold.release.versions import is_newer_version
from scenefold.workspace import Workspace

if TYPE_CHECKING:
    from scenefold.release.bucket import BucketDirectory

CommitGuard = AbstractContextManager[object]
"""Encloses the one write that commits a release. If entering it raises, nothing is published."""

_NO_GUARD = nullcontext()


class Publisher(Protocol):
    """A writer of releases to one store, on disk or in a bucket."""

    def recover(self) -> None:
        """Complete or clean up a publication that a crashed publisher left unfinished."""

    def publish(self, staged_release: Release, guard: CommitGuard = _NO_GUARD) -> None:
        """Publish `staged_release`. Idempotent.

        Raises InterruptedBuildError if another release was published since it was staged.
        """


def create_publisher(workspace: Workspace) -> Publisher:
    """Return a publisher for the `release.store` bucket if it is set, else for `releases/`."""
    if url := workspace.settings.release.store:
        from scenefold.release.bucket import BucketDirectory

        return _BucketPublisher(BucketDirectory.from_url(url))
    return _DiskPublisher(workspace)


class _DiskPublisher:
    def __init__(self, workspace: Workspace) -> None:
        self._root, self._releases = workspace.releases, store.open_release_store(workspace)
        self._draft_directory, self._lock = self._root / ".draft", workspace.lock("publish")

    def recover(self) -> None:
        with self._lock:
            shutil.rmtree(self._draft_directory, ignore_errors=True)
            for temporary_file in self._root.glob(f".{LATEST_FILE}.*"):
                temporary_file.unlink()
            newest_version = store.find_newest_version(self._releases)
            if is_newer_version(newest_version, store.read_latest_pointer(self._releases)):
                write_atomically(self._root / LATEST_FILE, f"{newest_version}\n".encode())
                _fsync_path(self._root)

    def publish(self, staged_release: Release, guard: CommitGuard = _NO_GUARD) -> None:
        with self._lock:
            self.recover()
            if _needs_publishing(self._releases, staged_release):
                try:
                    self._copy_and_rename(staged_release, guard)
                finally:
                    self.recover()

    def _copy_and_rename(self, staged_release: Release, guard: CommitGuard) -> None:
        """Copy `staged_release` to the draft directory, sync it, and rename it to its version."""
        self._draft_directory.mkdir(parents=True)
        for name in staged_release.manifest.file_names:
            source_path = staged_release.location.fetch_file(name)
            _fsync_path(shutil.copyfile(source_path, self._draft_directory / name))
        _fsync_path(self._draft_directory)
        target = self._root / staged_release.version
        if target.exists():  # It has no manifest, so it is not a release. Keep the user's files.
            target.rename(self._root / f".unfinished-{staged_release.version}-{uuid4().hex[:8]}")
        with guard:
            self._draft_directory.rename(target)
        _fsync_path(self._root)


class _Claim(BaseModel):
    """The record that reserves the next release for `version` and names its draft directory."""

    format: Literal[1] = 1
    version: Version
    draft: SafeFileName


class _BucketPublisher:
    def __init__(self, releases: "BucketDirectory") -> None:
        self._releases, self._claims = releases, releases / ".claims"

    def recover(self) -> None:
        newest_version = store.find_newest_version(self._releases)
        if claim := self._read_claim(newest_version):
            self._complete_claimed_release(newest_version, claim)
        self._update_latest_and_delete_drafts()

    def publish(self, staged_release: Release, guard: CommitGuard = _NO_GUARD) -> None:
        self.recover()
        if not _needs_publishing(self._releases, staged_release):
            return
        if all(self._claims.create_if_absent("probe", b"") for _ in range(2)):
            raise UsageError(
                f"The server of {self._releases} ignores conditional writes (If-None-Match), so "
                "two publishers could overwrite each other. Upgrade it, or publish to a directory."
            )
        previous_version = staged_release.manifest.previous
        claim = _Claim(version=staged_release.version, draft=uuid4().hex)
        draft = self._get_drafts_directory(previous_version) / claim.draft
        _upload_release(staged_release, draft)
        with ExitStack() as cleanup:
            cleanup.callback(draft.delete_all)
            with guard:
                cleanup.pop_all()  # Even a write that fails may create the claim.
                self._claims.create_if_absent(
                    _get_claim_name(previous_version), claim.model_dump_json().encode()
                )
        # Read the claim back, because a retried request can conflict with its own first attempt.
        stored_claim = self._read_claim(previous_version)
        if stored_claim is None:  # Keep the draft: the claim may still become visible and need it.
            raise OSError(f"{self._claims} does not contain the claim just written. Build again.")
        if stored_claim != claim:
            draft.delete_all()
            raise _create_conflict_error(staged_release, stored_claim.version)
        _upload_release(staged_release, self._releases / staged_release.version)
        self._update_latest_and_delete_drafts()

    def _complete_claimed_release(self, previous_version: str | None, claim: _Claim) -> None:
        """Upload the draft of another publisher's `claim` to its version's directory."""
        target = self._releases / claim.version
        # The claim's publisher may still be running, and may delete the draft at any time.
        with suppress(DataError, FileNotFoundError):
            draft = Release.from_location(
                self._get_drafts_directory(previous_version) / claim.draft
            )
            if not draft.find_integrity_errors():
                _upload_release(draft, target)
        if target.read_file(MANIFEST_FILE) is None:
            raise DataError(
                f"{target} was published, but is missing or has no manifest. Restore it from a "
                "backup, or discard that release by deleting it and "
                f"{self._claims / _get_claim_name(previous_version)}."
            )

    def _update_latest_and_delete_drafts(self) -> None:
        def find_newest_version() -> str | None:
            return store.find_newest_version(self._releases)

        if (version := find_newest_version()) is None:
            return
        if is_newer_version(version, store.read_latest_pointer(self._releases)):
            self._releases.update_atomically(
                LATEST_FILE, lambda: f"{find_newest_version()}\n".encode()
            )
        # Each draft based on the previous release is now either published or obsolete.
        previous_version = store.read_manifest(self._releases / version).previous
        self._get_drafts_directory(previous_version).delete_all()

    def _read_claim(self, previous_version: str | None) -> _Claim | None:
        """Return the claim to succeed `previous_version`, or None if there is none."""
        content = self._claims.read_file(_get_claim_name(previous_version))
        try:
            return None if content is None else _Claim.model_validate_json(content)
        except ValidationError as error:
            raise DataError(
                f"{self._claims / _get_claim_name(previous_version)} is corrupt. Delete it."
            ) from error

    def _get_drafts_directory(self, previous_version: str | None) -> "BucketDirectory":
        return self._releases / ".drafts" / _get_claim_name(previous_version)


def _get_claim_name(previous_version: str | None) -> str:
    return f"after-{previous_version}" if previous_version else "first"


def _upload_release(release: Release, target: "BucketDirectory") -> None:
    for name in release.manifest.file_names:
        target.upload_file(release.location.fetch_file(name))


def _needs_publishing(releases: StorageLocation, staged_release: Release) -> bool:
    """Return False if `staged_release` is already in `releases`, and True if it is the next one.

    Raises InterruptedBuildError if the newest release is not the one it was staged against.
    """
    stored_manifest = (releases / staged_release.version).read_file(MANIFEST_FILE)
    if stored_manifest == staged_release.manifest.to_bytes():
        return False
    if (newest_version := store.find_newest_version(releases)) != staged_release.manifest.previous:
        raise _create_conflict_error(staged_release, newest_version)
    return True


def _create_conflict_error(
    staged_release: Release, newest_version: str | None
) -> InterruptedBuildError:
    return InterruptedBuildError(
        f"Nothing was published: {staged_release.version} was staged to follow "
        f"{staged_release.manifest.previous or 'no release'}, but the latest release is now "
        f"{newest_version or 'missing'}. Build again to evaluate the gate and version against it."
    )


def _fsync_path(path: Path) -> None:
    """Flush the file or directory `path` to disk, to survive a power loss. No-op outside POSIX."""
    if os.name != "posix":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
