"""The `shift` command, which corrects one annotator's constant time offset."""

from pathlib import Path

import click

from scenefold.cli.status import warn_if_build_outdated
from scenefold.cli.terminal import (
    format_command,
    reason_option,
    reviewer_option,
    workspace_argument,
)
from scenefold.core.text import format_count, normalize_text


# Click would otherwise parse a negative SECONDS as an option.
@click.command(context_settings={"ignore_unknown_options": True})
@workspace_argument
@click.argument("annotator")
@click.argument("seconds", type=float, required=False)
@click.option("--video", "video_ids", multiple=True, metavar="ID", help="Only this video.")
@click.option("--only-shifted", is_flag=True, help="Only the videos that already have a shift.")
@click.option("--undo", is_flag=True, help="Restore the times that ANNOTATOR submitted.")
@reviewer_option
@reason_option
def shift(
    directory: Path,
    annotator: str,
    seconds: float | None,
    video_ids: tuple[str, ...],
    only_shifted: bool,
    undo: bool,
    by: str,
    why: str,
) -> None:
    """Correct one annotator's constant time offset.

    Adds SECONDS to ANNOTATOR's times: -2 corrects someone who is 2 s late. The shift applies to
    their rows in the last build, and not to rows that they submit later. It replaces any earlier
    shift of the same videos.
    """
    from scenefold.stages.decisions.decision import format_shift
    from scenefold.workspace import Workspace
    from scenefold.workspace.shifts import ShiftScope, record_shift, undo_shifts

    if undo == (seconds is not None):
        raise click.UsageError("Specify either SECONDS or --undo.")
    workspace = Workspace.open(directory)
    warn_if_build_outdated(workspace)
    scope = ShiftScope(normalize_text(annotator), video_ids, by, why)
    if seconds is None:
        video_count = len({decision.video_id for decision in undo_shifts(workspace, scope)})
        click.echo(f"Undid the shift of {scope.annotator} in {format_count(video_count, 'video')}.")
    else:
        recorded, replaced = record_shift(workspace, scope, seconds, only_shifted=only_shifted)
        if recorded:
            click.echo(f"{format_shift(recorded)}.")
        elif replaced:
            click.echo(f"The shifted videos have no rows of {scope.annotator}. Undid their shift.")
        else:
            click.echo("That shift is already active. Nothing was recorded.")
        if recorded and replaced:
            amounts = ", ".join(sorted({f"{decision.seconds:+g} s" for decision in replaced}))
            click.echo(f"This replaces the shift of {amounts}.")
            if new_ids := {d.video_id for d in recorded} - {d.video_id for d in replaced}:
                click.echo(
                    f"It also covers {format_count(len(new_ids), 'video')} that had no shift. To "
                    "exclude one, run this command with --undo --video ID instead of SECONDS."
                )
    click.echo(f"Next: {format_command('build', directory)}.")
