"""The `redact` command, which excludes text from every later release."""

from pathlib import Path

import click

from scenefold.cli.status import warn_if_build_outdated
from scenefold.cli.terminal import (
    format_command,
    reason_option,
    reviewer_option,
    workspace_argument,
)
from scenefold.core.text import format_count

_MAX_DISPLAYED_CELLS = 10


@click.command()
@workspace_argument
@click.argument("text")
@click.option("--whole-word", is_flag=True, help="Do not match TEXT inside a longer word.")
@reviewer_option
@reason_option
def redact(directory: Path, text: str, whole_word: bool, by: str, why: str) -> None:
    """Exclude a private name or other text from later releases.

    Rows that contain TEXT, in any case and also as part of a cell, are quarantined. Undo the
    redaction in the history of `scenefold review`.
    """
    from scenefold.workspace import Workspace
    from scenefold.workspace.redaction import count_cells, read_matching_rows, record_redaction

    workspace = Workspace.open(directory)
    warn_if_build_outdated(workspace)
    redaction = record_redaction(workspace, text, whole_word, by, why)
    click.echo(f"Decision {redaction.id} redacts {text!r}.")
    if (rows := read_matching_rows(workspace, redaction)) is not None:
        video_count = len(rows["video_id"].unique())
        click.echo(
            f"The last build has it in {format_count(len(rows), 'row')} "
            f"of {format_count(video_count, 'video')}."
        )
        cell_counts = count_cells(rows)
        for cell, row_count in cell_counts[:_MAX_DISPLAYED_CELLS]:
            click.echo(f"  {row_count:>6,}  {cell!r}")
        if hidden_count := len(cell_counts[_MAX_DISPLAYED_CELLS:]):
            click.echo(f"  and {format_count(hidden_count, 'other cell')}")
    click.echo(
        f"Next: publish a release without it with {format_command('build', directory)}. "
        "Earlier releases do not change: stop sharing any that contain it."
    )
