"""The `kits` command, which assigns videos to annotators."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scenefold.cli.status import warn_if_build_outdated
from scenefold.cli.terminal import (
    format_command,
    shorten_path,
    show_progress_bar,
    workspace_argument,
)

if TYPE_CHECKING:
    from scenefold.core.settings.kits import KitFormat

_LIST_SEPARATOR = re.compile("[,，、]")


@click.command()
@workspace_argument
@click.option(
    "--annotators",
    metavar="A,B,…",
    help="The annotators to assign videos to.  [default: those with assignments or submissions]",
)
@click.option(
    "--format",
    "kit_format",
    type=click.Choice(["xlsx", "elan", "label-studio"]),
    help="The format of the files to fill in.  [default: kits.format, or label-studio with a "
    "Label Studio source, or xlsx]",
)
@click.option(
    "--add-annotator-to",
    "video_lists",
    multiple=True,
    metavar="V1,V2,…",
    help="Assign a further annotator to these videos.",
)
@click.option(
    "--add-annotator-to-best",
    "best_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Assign a further annotator to the N videos that would gain the most labels.",
)
@click.option(
    "--reassign",
    multiple=True,
    metavar="NAME",
    help="Reassign this annotator's pending videos to the others.",
)
@click.option(
    "--withdraw",
    multiple=True,
    metavar="NAME",
    help="Like --reassign, but also assign all other videos that lack annotators.",
)
@click.option(
    "--redo-submitted",
    is_flag=True,
    help="With --reassign or --withdraw, assign a further annotator to NAME's submitted videos.",
)
def kits(
    directory: Path,
    annotators: str | None,
    kit_format: "KitFormat | None",
    video_lists: tuple[str, ...],
    best_count: int | None,
    reassign: tuple[str, ...],
    withdraw: tuple[str, ...],
    redo_submitted: bool,
) -> None:
    """Assign videos, and write each annotator's files to fill in.

    By default each selected video gets two annotators, balanced by minutes and across pairs.
    Everyone also gets the videos of DIR/references, unmarked. The files are written to
    DIR/kits/NAME. Running it again preserves earlier assignments and overwrites no file. With a
    Label Studio source, each annotator gets a project on that server instead of files.

    --add-annotator-to, --add-annotator-to-best and --reassign assign no other video.
    """
    from scenefold.cli._label_studio import ProjectUploader
    from scenefold.core.text_table import align_columns
    from scenefold.formats.kit import PLAYABLE_DIRECTORY
    from scenefold.pipeline.video_selection import load_assignment_inputs
    from scenefold.workspace import SUBMISSIONS_DIRECTORY, Workspace
    from scenefold.workspace.kits.assign import assign_videos
    from scenefold.workspace.kits.files import KITS_DIRECTORY
    from scenefold.workspace.kits.planner import AssignmentRequest

    if redo_submitted and not (reassign or withdraw):
        raise click.UsageError("--redo-submitted needs --reassign NAME.")
    with show_progress_bar() as progress:
        workspace = Workspace.open(directory)
        if best_count:
            warn_if_build_outdated(workspace)
        uploader = ProjectUploader.create(workspace, kit_format, progress)
        if uploader:
            uploader.pull_annotations()
            kit_format = "label-studio"
        inputs = load_assignment_inputs(workspace, progress)
        request = AssignmentRequest(
            annotators=None if annotators is None else _LIST_SEPARATOR.split(annotators),
            withdrawn_annotators=[*reassign, *withdraw],
            redo_submitted=redo_submitted,
            video_ids=_split_video_ids(video_lists, inputs.selection["video_id"].to_pylist()),
            best_count=best_count,
            is_targeted=bool(video_lists or best_count or reassign) and not withdraw,
        )
        workloads, notes = assign_videos(
            workspace,
            inputs,
            request,
            kit_format,
            progress,
            uploader.upload_kits if uploader else None,
        )
    header = ["annotator", "videos", "minutes", "pending", "new videos", "new files"]
    rows = [
        [name, f"{video_count:,}", f"{minutes:,.1f}", *(f"{count:,}" for count in other_counts)]
        for name, video_count, minutes, *other_counts in workloads
    ]
    click.echo("\n".join(align_columns([header, *rows], range(1, len(header)))))
    for note in notes:
        click.echo(f"\n{note}")
    if uploader:
        uploader.print_projects()
    for name in () if uploader else request.withdrawn_annotators:
        click.echo(f"\nTell {name} to stop: their kit may still list reassigned videos.")
    if request.is_targeted and not any(workload.new_video_count for workload in workloads):
        click.echo("\nNo video was assigned.")
        return
    if not any(workload.pending_count for workload in workloads):
        click.echo("\nNothing is pending: every selected video has been submitted.")
        return
    if uploader:
        click.echo(
            "\nNext: send each annotator the link to their project. "
            f"{format_command('pull', directory)} fetches their annotations."
        )
        return
    click.echo(
        "\nNext: send each annotator their directory in "
        f"{shorten_path(directory / KITS_DIRECTORY)}, and put their submissions in their directory "
        f"in {shorten_path(directory / SUBMISSIONS_DIRECTORY)}."
    )
    if any((directory / KITS_DIRECTORY).glob(f"*/{PLAYABLE_DIRECTORY}")):
        click.echo(
            f"Label Studio must also serve the converted videos in each kit's {PLAYABLE_DIRECTORY} "
            "directory. The kit's instructions say where to put it."
        )


def _split_video_ids(video_lists: Iterable[str], known_ids: Collection[str]) -> list[str]:
    """Split each of `video_lists` at commas, unless it is one of `known_ids` as a whole."""
    return [
        id
        for text in video_lists
        for id in ([text] if text in known_ids else map(str.strip, _LIST_SEPARATOR.split(text)))
        if id
    ]
