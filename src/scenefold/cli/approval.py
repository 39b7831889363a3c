"""The `approve` and `reject` commands, which respond to an approval request."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scenefold.cli.terminal import (
    reason_option,
    report_build_outcome,
    show_progress_bar,
    workspace_argument,
)
from scenefold.core.errors import UsageError

if TYPE_CHECKING:
    from scenefold.workspace import Workspace
    from scenefold.workspace.approvals import ApprovalEvent, ReleaseCandidate

request_option = click.option(
    "--request", "request_id", metavar="ID", help="The request's id, as the build printed it."
)
by_option = click.option("--by", metavar="NAME", help="The approver's name.  [default: your login]")


@click.command()
@workspace_argument
@request_option
@by_option
@reason_option
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
def approve(directory: Path, request_id: str | None, by: str | None, why: str, yes: bool) -> None:
    """Approve and publish the release that awaits approval.

    If its request has replaced another, specify --request, or confirm the diff that is shown. If
    the data has changed since the request, nothing is published: it needs a new approval.
    """
    _respond_and_rebuild(directory, "approved", request_id, by, why, may_prompt=not yes)


@click.command()
@workspace_argument
@request_option
@by_option
@reason_option
def reject(directory: Path, request_id: str | None, by: str | None, why: str) -> None:
    """Reject the release that awaits approval.

    No build publishes after that, from any interface, until a release is approved.
    """
    _respond_and_rebuild(directory, "rejected", request_id, by, why, may_prompt=True)


def _respond_and_rebuild(
    directory: Path,
    event: "ApprovalEvent",
    request_id: str | None,
    by: str | None,
    why: str,
    may_prompt: bool,
) -> None:
    """Record `event` as the response to the pending approval request, then run a build."""
    from scenefold.pipeline import local
    from scenefold.release import approval
    from scenefold.workspace import Workspace

    workspace = Workspace.open(directory)
    release, rejections, is_replacement = approval.get_pending_request(workspace, request_id)
    for rejection in rejections:
        click.echo(rejection)
    needs_diff = is_replacement and request_id is None
    if needs_diff and not (may_prompt and _print_diff(workspace, release)):
        raise UsageError(
            f"The request for release {release} has replaced an earlier one, so the response must "
            f"name it. Check {directory / 'build/dashboard.html'}, then repeat the command with "
            f"`--request {release.request_id}`."
        )
    if needs_diff or (may_prompt and event == "approved"):
        verb = "Publish" if event == "approved" else "Reject"
        click.confirm(f"{verb} release {release}?", abort=True)
    approval.record_response(workspace, release, event, by or getpass.getuser(), why)
    click.echo(f"You {event} release {release}.")
    with show_progress_bar() as progress:
        summary = local.build(directory, progress=progress)  # Also updates the dashboard.
    if event == "approved":
        report_build_outcome(directory, summary)


def _print_diff(workspace: "Workspace", release: "ReleaseCandidate") -> bool:
    """Print the diff from the previous release to `release`. Return False if it is not staged."""
    from scenefold.release.reader import open_release
    from scenefold.release.request_diff import RequestDiff

    if not workspace.requested_release.exists():
        return False
    requested = open_release(workspace.requested_release)
    if requested.manifest.content_hash != release.content:
        return False
    for title, lines in RequestDiff(workspace, requested).iter_sections():
        click.secho(title, bold=True)
        for line in lines:
            click.echo(line)
    click.echo(f"Request {release.request_id} has replaced an earlier one. Check the diff above.")
    return True
