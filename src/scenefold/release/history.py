"""The sequence of a workspace's releases, as a build reads and extends it."""

from collections.abc import Iterator

from scenefold.core.errors import DataError
from scenefold.release import latest_record, store
from scenefold.release.manifest import MANIFEST_FILE, Manifest
from scenefold.release.publisher import CommitGuard, create_publisher
from scenefold.release.reader import Release, read_published_pseudonyms
from scenefold.release.storage import LocalDirectory
from scenefold.release.versions import is_newer_version
from scenefold.workspace import Workspace

_RESTORE_REMEDY = (
    "Restore it from a copy, or check out the commit that has it. If it was never shared, you can "
    f"instead delete it, the {store.LATEST_FILE} file beside it and the workspace's build/; its "
    "version number is then reused."
)


class ReleaseHistory:
    """The releases of a workspace. Every call reads the store, which other builds may change."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.location = store.open_release_store(workspace)

    def open_latest(self) -> Release | None:
        """Return the newest complete release, if there is one."""
        version = store.find_newest_version(self.location)
        return Release.from_location(self.location / version) if version else None

    def read_manifests(self) -> list[Manifest]:
        """Return every readable manifest, oldest first."""
        return store.read_all_manifests(self._workspace)

    def read_pseudonyms(self) -> Iterator[tuple[str, set[str]]]:
        """Yield the version and the pseudonyms of the latest release, on disk and in the bucket."""
        return read_published_pseudonyms(self._workspace)

    def recover_and_verify(self) -> tuple[Release | None, str | None]:
        """Clean up after a crashed publisher; return the latest release and any blocking error."""
        create_publisher(self._workspace).recover()
        # In this order, a release that is published in between does not look like a lost one.
        pointer_version, latest = store.read_latest_pointer(self.location), self.open_latest()
        if latest:
            latest_record.record_latest_version(
                self._workspace, latest.version, latest.manifest.content_hash
            )
        return latest, self._find_blocking_error(pointer_version, latest)

    def find_reuse_error(self, manifest: Manifest) -> str | None:
        """Return an error if the store lacks a published release that `manifest` does not equal."""
        version, content_hash = latest_record.read_latest_version(self._workspace)
        is_missing = is_newer_version(version, store.find_newest_version(self.location))
        if is_missing and content_hash != manifest.content_hash:
            return f"{self.location}/{version} was published, but is missing. {_RESTORE_REMEDY}"
        return None

    def publish(self, staged_release: Release, guard: CommitGuard) -> None:
        """Publish `staged_release` under `guard`, unless another release came first. Idempotent."""
        manifest = staged_release.manifest
        if error := self.find_reuse_error(manifest):
            raise DataError(error)
        create_publisher(self._workspace).publish(staged_release, guard)
        latest_record.record_latest_version(
            self._workspace, manifest.version, manifest.content_hash
        )

    def _find_blocking_error(
        self, pointer_version: str | None, latest: Release | None
    ) -> str | None:
        latest_version, directory = latest.version if latest else None, self._workspace.releases
        if is_newer_version(pointer_version, latest_version):
            return (
                f"The latest release, {self.location}/{pointer_version}, is missing or has no "
                f"{MANIFEST_FILE}. {_RESTORE_REMEDY}"
            )
        if latest and (errors := latest.find_integrity_errors()):
            return (
                f"The latest release, {latest.location}, is corrupt. {' '.join(errors)} "
                f"{_RESTORE_REMEDY}"
            )
        local_version = store.find_newest_version(LocalDirectory(directory))
        if self._workspace.settings.release.store and is_newer_version(
            local_version, latest_version
        ):
            return (
                f"{directory} has {local_version}, which {self.location} lacks. "
                "Copy it there first."
            )
        return None
