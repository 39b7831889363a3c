"""Decide from the approval log whether a staged release may be published. Fast to import.

After a request, only a release that was approved is published. Later builds need no approval.
"""

from typing import NamedTuple

from scenefold.core.errors import UsageError
from scenefold.core.summary import Summary
from scenefold.release import store
from scenefold.release.change_summary import format_change_summary
from scenefold.release.manifest import Manifest
from scenefold.release.versions import is_newer_version
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import (
    ApprovalEntry,
    ApprovalEvent,
    ApprovalLog,
    ReleaseCandidate,
    edit_approvals,
    read_approvals,
)


class ObsoleteRequestError(UsageError):
    """A request needs no response any more, because of a publication or of newer data."""


class PendingRequest(NamedTuple):
    """The request that `approve` and `reject` respond to."""

    release: ReleaseCandidate
    rejections: list[ApprovalEntry]
    """The rejections since the last approval."""
    is_replacement: bool
    """True if it follows a request for other data that was not published."""


def create_candidate(manifest: Manifest) -> ReleaseCandidate:
    """Return the identity of a staged release in the approval log."""
    return ReleaseCandidate(
        version=manifest.version,
        content=manifest.content_hash,
        changes=format_change_summary(manifest.changes),
    )


def check_approval(
    summary: Summary, manifest: Manifest, approvals: ApprovalLog, ask: bool = False
) -> Summary | None:
    """Return `summary` as "refused" or "awaiting", or None if the release may be published.

    `ask` requires approval even if none is pending. A new request is appended to `approvals`.
    """
    candidate = create_candidate(manifest)
    entry = approvals.get_latest_entry(candidate)
    approve_command = f"`scenefold approve DIR --request {candidate.request_id}`"
    if entry and entry.event == "rejected":
        reason = f"{entry} Change the submissions or the decisions, or run {approve_command}."
        return summary.model_copy(
            update={"outcome": "refused", "reasons": [reason], "changes": {}}
            | dict.fromkeys(["version", "request"])
        )
    is_required = ask or _is_pending(approvals, manifest.previous)
    if not is_required or (entry and entry.event == "approved"):
        return None
    if not entry or entry != approvals.entries[-1]:
        approvals.entries.append(ApprovalEntry(event="asked", release=candidate))
    request = (
        f"Release {candidate} needs approval. Answer under Required Actions if an Airflow run is "
        f"waiting, or else with {approve_command} or `reject`."
    )
    reasons = [request, *map(str, approvals.get_unresolved_rejections())]
    return summary.model_copy(
        update={"outcome": "awaiting", "reasons": reasons, "request": candidate.request_id}
    )


def record_response(
    workspace: Workspace, release: ReleaseCandidate, event: ApprovalEvent, by: str, why: str = ""
) -> None:
    """Append the approval or rejection of `release` by the person `by` to the approval log.

    Raises `ObsoleteRequestError` if its version, or a later one, has been published.
    """
    with edit_approvals(workspace) as approvals:  # Publishing holds the same lock.
        latest_version = store.find_newest_version(store.open_release_store(workspace))
        if not is_newer_version(release.version, latest_version):
            raise ObsoleteRequestError(
                f"Release {latest_version} has been published since request {release.request_id}, "
                "so the response was not recorded."
            )
        approvals.entries.append(ApprovalEntry(event=event, release=release, by=by, why=why))


def reopen_rejected_request(workspace: Workspace) -> None:
    """If the last response was a rejection, let the next build request approval of it again."""
    with edit_approvals(workspace) as approvals:
        if approvals.entries and (entry := approvals.entries[-1]).event == "rejected":
            approvals.entries.append(ApprovalEntry(event="asked", release=entry.release))


def is_approval_pending(workspace: Workspace) -> bool:
    """Return whether the next release needs approval even if its build does not request it."""
    latest_version = store.find_newest_version(store.open_release_store(workspace))
    return _is_pending(read_approvals(workspace), latest_version)


def get_pending_request(workspace: Workspace, request_id: str | None = None) -> PendingRequest:
    """Return the last request, or the rejected one that `request_id` names.

    Raises `UsageError` if no request is pending, or if `request_id` names neither.
    """
    approvals = read_approvals(workspace)
    latest_version = store.find_newest_version(store.open_release_store(workspace))
    if not _is_pending(approvals, latest_version):
        raise UsageError("No release awaits approval. `scenefold build --ask` stages one.")
    requests = [entry for entry in approvals.entries if entry.event != "approved"]
    release = (requests or approvals.entries)[-1].release
    rejections = approvals.get_unresolved_rejections()
    release = {e.release.request_id: e.release for e in rejections}.get(request_id or "", release)
    if request_id not in (None, release.request_id):
        raise UsageError(
            f"Request {request_id} does not exist or has been replaced, so nothing was recorded. "
            f"Release {release} awaits approval now: run `scenefold build` to see it."
        )
    other_entries = [e for e in approvals.entries if e.release.content != release.content]
    is_replacement = any(
        entry.release.content != release.content for entry in approvals.get_unresolved_entries()
    ) or any(is_newer_version(e.release.version, latest_version) for e in other_entries[-1:])
    return PendingRequest(release, rejections, is_replacement)


def _is_pending(approvals: ApprovalLog, latest_version: str | None) -> bool:
    """Return whether the last request is unanswered, rejected, or approved but unpublished."""
    if not approvals.entries:
        return False
    is_unpublished = is_newer_version(approvals.entries[-1].release.version, latest_version)
    return is_unpublished or bool(approvals.get_unresolved_entries())
