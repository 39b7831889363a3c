"""A run that keeps its staged release while it waits for approval, as the build DAG does."""

import shutil
from typing import NamedTuple

from scenefold.core.errors import DecisionsChangedError, ScenefoldError
from scenefold.pipeline import finalize
from scenefold.pipeline.failures import clear_failure
from scenefold.pipeline.local import lock_local_builds
from scenefold.pipeline.plan import has_changed_inputs
from scenefold.pipeline.run import Run
from scenefold.release.approval import ObsoleteRequestError, create_candidate, record_response
from scenefold.release.history import ReleaseHistory
from scenefold.release.reader import Release
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import (
    ApprovalEvent,
    ApprovalLog,
    ReleaseCandidate,
    read_approvals,
)

_NEWER_DATA_MESSAGE = "The data has changed since this request. The next build asks again."


class Response(NamedTuple):
    """An approver's response that is not yet in the approval log."""

    event: ApprovalEvent
    approver: str


def start_waiting(run: Run, ask: bool, ask_if_major: bool = False) -> bool:
    """Return whether `run` must wait. If so, show its request in `build/`.

    `ask` requires approval of any version, and `ask_if_major` of a version X.0.0.
    """
    is_major = (run.load_summary().version or "").endswith(".0.0")
    summary = finalize.apply_approval_status(run, ask or (ask_if_major and is_major))
    if summary.outcome != "awaiting":
        return False
    clear_failure(run.directory)
    finalize.write_interim_report(run)
    with run.workspace.lock("finish"):
        shutil.rmtree(run.workspace.requested_release, ignore_errors=True)
        shutil.copytree(run.staging_directory, run.workspace.requested_release)
    return True


def poll_request(run: Run, response: Response | None = None) -> bool:
    """Record `response`, if any, and return whether the request of `run` has been answered.

    Deletes the run and raises `ObsoleteRequestError` if it must neither publish nor report,
    because another release has been published or the data has changed.
    """
    with lock_local_builds(run.workspace):  # `scenefold approve` may be publishing right now.
        try:
            return _apply_response(run, response)
        except ObsoleteRequestError:
            run.discard_keeping_cache()
            raise


def _apply_response(run: Run, response: Response | None) -> bool:
    """Do the work of `poll_request`, without locking or deleting the run."""
    manifest = finalize.open_staged_release(run).manifest
    candidate, approvals = create_candidate(manifest), read_approvals(run.workspace)
    latest = ReleaseHistory(run.workspace).open_latest()
    if latest and latest.version != manifest.previous:
        _adopt_published_release(run, candidate, approvals, latest)
        return True

    entry = approvals.get_latest_entry(candidate)
    logged_event = entry.event if entry else "asked"
    # An approver who was shown the request before its rejection cannot overrule it unknowingly.
    if response and logged_event != "rejected":
        _record_response(run, candidate, approvals, response)
        return True

    if _is_outdated(run):
        raise ObsoleteRequestError(_NEWER_DATA_MESSAGE)
    return logged_event != "asked"


def _adopt_published_release(
    run: Run, candidate: ReleaseCandidate, approvals: ApprovalLog, published: Release
) -> None:
    """Stage the files of `published`, another build's release, so that publishing is a no-op.

    Raises `ObsoleteRequestError` unless it is `candidate`, and that request is still current.
    """
    is_same_release = create_candidate(published.manifest) == candidate
    if not is_same_release or _is_superseded(candidate, approvals) or _is_outdated(run):
        raise ObsoleteRequestError(f"Another build has published {published.version}.")
    for name in published.manifest.file_names:
        shutil.copyfile(published.location.fetch_file(name), run.staging_directory / name)


def _record_response(
    run: Run, candidate: ReleaseCandidate, approvals: ApprovalLog, response: Response
) -> None:
    """Log `response`, then raise `ObsoleteRequestError` if `run` must not act on it."""
    record_response(run.workspace, candidate, response.event, response.approver)
    if response.event == "rejected" and _is_superseded(candidate, approvals):
        raise ObsoleteRequestError("The rejection is recorded. A newer request has replaced it.")
    try:
        finalize.require_planned_decisions(run)
    except DecisionsChangedError:
        raise ObsoleteRequestError(_NEWER_DATA_MESSAGE) from None


def _is_superseded(candidate: ReleaseCandidate, approvals: ApprovalLog) -> bool:
    return approvals.entries[-1].release != candidate


def _is_outdated(run: Run) -> bool:
    """Return whether the inputs differ from those of `run`. The next build reports invalid ones."""
    try:
        return has_changed_inputs(Workspace.open(run.workspace.root), run.plan)
    except ScenefoldError:
        return True
