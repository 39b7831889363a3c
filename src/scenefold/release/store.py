"""Look up a workspace's published releases, in `releases/` or a bucket. Avoids slow imports."""

import re
from contextlib import suppress

from scenefold.core.errors import DataError
from scenefold.release.manifest import MANIFEST_FILE, Manifest, parse_manifest
from scenefold.release.storage import LocalDirectory, StorageLocation, open_location
from scenefold.release.versions import VERSION_PATTERN, parse_version
from scenefold.workspace import Workspace

LATEST_FILE = "LATEST"


def open_release_store(workspace: Workspace) -> StorageLocation:
    """Return the `release.store` bucket of `workspace` if it is set, else `releases/`."""
    return open_location(workspace.settings.release.store or workspace.releases)


def read_all_manifests(workspace: Workspace) -> list[Manifest]:
    """Return the readable manifests of all releases of `workspace`, oldest first."""
    releases, manifests = open_release_store(workspace), []
    for version in list_versions(releases):
        with suppress(DataError):
            manifests.append(read_manifest(releases / version))
    return manifests


def compute_store_fingerprint(workspace: Workspace) -> str:
    """Return a string that changes whenever the releases change in a way that affects a build."""
    releases = open_release_store(workspace)
    version = find_newest_version(releases)
    newest_fingerprint = version and (releases / version).compute_fingerprint()
    local_names = LocalDirectory(workspace.releases).list_names()
    return repr(
        [releases.list_names(), read_latest_pointer(releases), newest_fingerprint, local_names]
    )


def read_manifest(release_location: StorageLocation) -> Manifest:
    """Read the manifest in `release_location`. Raises DataError if it is missing or corrupt."""
    if (content := release_location.read_file(MANIFEST_FILE)) is None:
        raise DataError(
            f"{release_location} has no {MANIFEST_FILE}, so it is incomplete. "
            "Restore it from a backup."
        )
    return parse_manifest(content, release_location)


def find_newest_version(releases: StorageLocation) -> str | None:
    """Return the newest version in `releases` that has a manifest, or None.

    `LATEST` is written after the manifest, so after a crash it may be one version behind.
    """
    complete_versions = (
        version
        for version in reversed(list_versions(releases))
        if (releases / version).read_file(MANIFEST_FILE) is not None
    )
    return next(complete_versions, None)


def read_latest_pointer(releases: StorageLocation) -> str | None:
    """Return the version in the `LATEST` file of `releases`, or None if missing or invalid."""
    text = (releases.read_file(LATEST_FILE) or b"").decode("utf-8-sig", "replace").strip()
    return text if re.fullmatch(VERSION_PATTERN, text) else None


def list_versions(releases: StorageLocation) -> list[str]:
    """Return the version directory names in `releases`, oldest first, including incomplete ones."""
    return sorted(
        (name for name in releases.list_names() if re.fullmatch(VERSION_PATTERN, name)),
        key=parse_version,
    )
