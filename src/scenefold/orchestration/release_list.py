"""The data of the Releases page. Does not import Airflow.

Its cost does not grow with the number of releases: a page reads one manifest and one listing per
release, concurrently. The browser then requests the checksums, and any diff, one at a time.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from scenefold.core.errors import DataError
from scenefold.release import store
from scenefold.release.diff_report import format_change_blocks
from scenefold.release.manifest import Manifest
from scenefold.release.reader import Release
from scenefold.release.request_diff import compare_with_previous, open_previous_release
from scenefold.release.storage import StorageLocation, open_location
from scenefold.release.versions import is_newer_version
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import ApprovalEntry, read_approvals

RELEASES_PER_PAGE = 20
MAX_DIFF_LINES = 500


class ReleaseListEntry(NamedTuple):
    """A row of the Releases page. `manifest` is None if it cannot be read."""

    version: str
    manifest: Manifest | None
    integrity_error: str
    approval: ApprovalEntry | None = None


def list_published_versions(releases: StorageLocation) -> list[str]:
    """Return the versions in `releases`, newest first, including corrupt releases.

    A directory that has no manifest and is newer than the latest release is an incomplete upload,
    and is omitted.
    """
    pointer, newest = store.read_latest_pointer(releases), store.find_newest_version(releases)
    latest = pointer if is_newer_version(pointer, newest) else newest
    older = [
        version for version in store.list_versions(releases) if is_newer_version(latest, version)
    ]
    return [latest, *reversed(older)] if latest else []


def inspect_releases(workspace: Workspace, versions: list[str]) -> list[ReleaseListEntry]:
    """Return the entry of each of `versions`, with any missing files, without reading tables."""
    approvals = {
        entry.release.content: entry
        for entry in read_approvals(workspace).entries
        if entry.event == "approved"
    }
    inspect = partial(_inspect_release, store.open_release_store(workspace), approvals)
    with ThreadPoolExecutor(RELEASES_PER_PAGE) as executor:
        return list(executor.map(inspect, versions))


def find_checksum_errors(location: StorageLocation) -> str:
    """Return the integrity errors of the release in `location`. Cached until a file changes."""
    return _find_checksum_errors(str(location), location.compute_fingerprint())


def format_release_diff(workspace: Workspace, version: str) -> str:
    """Return the first `MAX_DIFF_LINES` lines of the diff that release `version` introduced."""
    release = Release.from_location(store.open_release_store(workspace) / version)
    blocks = format_change_blocks(
        compare_with_previous(open_previous_release(workspace, release), release)
    )
    lines = list(
        islice((line for block in blocks for line in block.split("\n")), MAX_DIFF_LINES + 1)
    )
    if len(lines) > MAX_DIFF_LINES:
        lines[-1] = f"… Only the first {MAX_DIFF_LINES} lines are shown. `scenefold diff` has all."
    return "\n".join(lines).strip() or "No label, video or vocabulary relation has changed."


@lru_cache(maxsize=1024)
def _find_checksum_errors(location: str, fingerprint: str) -> str:
    try:
        return " ".join(Release.from_location(open_location(location)).find_integrity_errors())
    except DataError as error:
        return str(error)


def _inspect_release(
    releases: StorageLocation, approvals: dict[str, ApprovalEntry], version: str
) -> ReleaseListEntry:
    try:
        manifest = store.read_manifest(releases / version)
    except DataError as error:
        return ReleaseListEntry(version, None, str(error))
    names = (releases / version).list_names()
    errors = [f"{name} is missing." for name in manifest.file_names if name not in names]
    return ReleaseListEntry(
        version, manifest, " ".join(errors), approvals.get(manifest.content_hash)
    )
