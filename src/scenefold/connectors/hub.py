"""Decide which of a workspace's releases to upload to `release.mirror`, and upload them."""

import logging
from collections.abc import Callable

from scenefold.core.errors import DataError
from scenefold.release import store
from scenefold.release.decision_digests import check_no_decision_lost
from scenefold.release.reader import Release
from scenefold.release.redacted_text import find_later_redaction
from scenefold.release.verify import verify_release
from scenefold.release.versions import is_newer_version
from scenefold.stages.decisions.decision import Decision, get_active_decisions
from scenefold.workspace import Workspace, decision_log
from scenefold.workspace.decision_backup import read_backup_log
from scenefold.workspace.redaction_migration import migrate_removed_words

logger = logging.getLogger(__name__)


def push_releases(
    workspace: Workspace, *, token: str | None = None, log: Callable[[str], None] = logger.info
) -> list[str]:
    """Upload the releases that `release.mirror` lacks, oldest first, and return their versions.

    A release that contains redacted text is skipped with a warning. An invalid release is skipped
    too, and raises `DataError` after the others are uploaded. `log` gets one line per upload.
    """
    settings = workspace.settings.release
    if not settings.mirror:
        return []
    from scenefold.connectors.hub_repository import open_repository

    releases, errors = _open_releases(workspace)
    if not releases and not errors:
        return []
    decisions = get_active_decisions(_read_complete_log(workspace, releases))
    uploaded_versions = []
    with open_repository(settings.mirror, token) as repository:
        repository.ensure_exists(allow_public=settings.mirror_visibility == "public")
        mirrored_versions = repository.find_mirrored_versions(releases)
        for release in releases:
            if release.version in mirrored_versions:
                continue
            if error := next(verify_release(release), None):
                errors.append(
                    f"{release.location} is invalid: {error} Restore it from a backup. "
                    "`scenefold verify` lists its errors."
                )
            elif decision_id := find_later_redaction(release, decisions):
                logger.warning(
                    f"Skipped {release.version}: it has text that decision {decision_id} redacts."
                )
            elif repository.upload_release(release):
                uploaded_versions.append(release.version)
                log(f"Pushed {release.version} to {settings.mirror}.")
    # The first push after a redaction is when the mirror's newest tag still has the text.
    mirrored = [release for release in releases if release.version in mirrored_versions]
    if uploaded_versions and mirrored and find_later_redaction(mirrored[-1], decisions):
        logger.warning(
            f"The tag {mirrored[-1].version} and the history of {settings.mirror} have text that "
            "is now redacted. To remove it, delete the repository on the Hub and push again."
        )
    if errors:
        raise DataError("\n  ".join(["Some releases were not pushed:", *errors]))
    return uploaded_versions


def _read_complete_log(workspace: Workspace, releases: list[Release]) -> list[Decision]:
    """Return the decision log. Raise `DataError` if it has lost entries, which may be redactions.

    `releases` are in ascending order of version.
    """
    migrate_removed_words(workspace)
    with workspace.lock("decisions"):
        history = decision_log.read_log(workspace.decisions)
        backup = read_backup_log(workspace.root)
    if findings := check_no_decision_lost(history, backup, releases[-1] if releases else None):
        raise DataError(
            "Nothing was pushed, because a missing decision may redact text in a release.\n"
            f"  {findings['message'][0]}\n  {findings['remedy'][0]}"
        )
    return history


def _open_releases(workspace: Workspace) -> tuple[list[Release], list[str]]:
    """Return the published releases, oldest first, and the errors of those that cannot be opened.

    A directory that is newer than the newest manifest is still being published, and is ignored.
    """
    location, releases, errors = store.open_release_store(workspace), [], []
    newest_version = store.find_newest_version(location)
    for version in store.list_versions(location):
        try:
            if not is_newer_version(version, newest_version):
                releases.append(Release.from_location(location / version))
        except DataError as error:
            errors.append(str(error))
    return releases, errors
