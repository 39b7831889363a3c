"""The `pull` command, which copies submissions from the sources."""

from pathlib import Path

import click

from scenefold.cli.terminal import format_command, show_progress_bar, workspace_argument
from scenefold.core.errors import DataError, UsageError


@click.command()
@workspace_argument
@click.option(
    "--delete", is_flag=True, help="Also delete the pulled files that their source no longer has."
)
def pull(directory: Path, delete: bool) -> None:
    """Copy new and changed submissions from the sources.

    Copies each of the [[sources]] in scenefold.toml into DIR/submissions. It never overwrites a
    file that another source or a person wrote. Exits with status 1 if a source failed or a file was
    refused; everything else is still copied.
    """
    from scenefold.connectors.pull import pull_sources
    from scenefold.workspace import SETTINGS_FILE, Workspace

    workspace = Workspace.open(directory)
    if not workspace.settings.sources:
        raise UsageError(
            f"{directory / SETTINGS_FILE} has no sources. Append one, with an S3 URL or the path "
            'of a directory:\n[[sources]]\nurl = "s3://bucket/prefix"'
        )
    with show_progress_bar() as progress:
        report = pull_sources(workspace, delete=delete, progress=progress)
    click.echo(report.format_text())
    if any(source.missing for source in report.sources):
        click.echo(
            "Missing files were deleted from their source, and are kept in submissions/. "
            f"To delete them, run {format_command('pull', directory, '--delete')}."
        )
    if any(source.deferred for source in report.sources):
        click.echo("Deferred files are still being written. A later pull copies them.")
    if report.has_failed:
        raise DataError("The pull is incomplete. Apply the remedies above, and pull again.")
    if report.has_changes:
        click.echo(f"Next: run {format_command('build', directory)}.")
