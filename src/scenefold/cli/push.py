"""The `push` command, which uploads releases to the mirror."""

from pathlib import Path

import click

from scenefold.cli.terminal import format_command, workspace_argument
from scenefold.core.errors import UsageError


@click.command()
@workspace_argument
def push(directory: Path) -> None:
    """Upload the releases that the mirror lacks.

    Verifies each release, and adds one commit and one tag for it to the Hugging Face dataset
    repository in `release.mirror`. The token is HF_TOKEN, or the one that `hf auth login` stored.
    """
    from scenefold.connectors.hub import push_releases
    from scenefold.release import store
    from scenefold.workspace import SETTINGS_FILE, Workspace

    workspace = Workspace.open(directory)
    if not (mirror := workspace.settings.release.mirror):
        raise UsageError(
            f"{directory / SETTINGS_FILE} has no mirror. Add one under [release]:\n"
            'mirror = "hf://datasets/OWNER/NAME"'
        )
    if not store.find_newest_version(store.open_release_store(workspace)):
        click.echo(f"There is no release to push. Next: run {format_command('build', directory)}.")
    elif not push_releases(workspace, log=click.echo):
        click.echo(f"Nothing to push to {mirror}.")
