"""The `fixes` command, which writes correction requests for annotators."""

from pathlib import Path

import click

from scenefold.cli.terminal import shorten_path, workspace_argument


@click.command()
@workspace_argument
def fixes(directory: Path) -> None:
    """Write a list of requested fixes for each annotator.

    Writes one workbook per annotator to DIR/build/fixes/, from the last build: what they should
    change, with examples; their unusable files; their partial and pending videos; and every error
    and warning that they can fix and that no reviewer has resolved. Refuses if the last build
    failed or has not finished.
    """
    from scenefold.pipeline.plan import compute_input_hash
    from scenefold.report.campaign_status import load_last_build
    from scenefold.report.fixes import write_fix_workbooks
    from scenefold.workspace import Workspace

    workspace = Workspace.open(directory)
    paths = write_fix_workbooks(workspace)
    click.echo("\n".join(map(shorten_path, paths)) or "No annotator has anything to fix.")
    if compute_input_hash(workspace) != load_last_build(workspace).input_hash:
        warning = "The inputs have changed since the last build. Build again to update the lists."
        click.secho(warning, fg="yellow", err=True)
