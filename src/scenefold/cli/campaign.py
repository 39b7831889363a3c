"""The `init` and `select` commands, which set up a campaign."""

from pathlib import Path

import click

from scenefold.cli.terminal import (
    EXISTING_DIRECTORY,
    EXISTING_FILE,
    format_command,
    show_progress_bar,
    workspace_argument,
)

MAX_DISPLAYED_VIDEOS = 10


@click.command()
@workspace_argument
@click.option(
    "--catalog",
    type=EXISTING_FILE,
    help="A table of ids and durations, a BORIS export, ActivityNet JSON, or Charades.zip.",
)
@click.option(
    "--videos",
    type=EXISTING_DIRECTORY,
    metavar="DIR",
    help="The video files, named by id. Without a catalog, every file is a video to annotate.",
)
def init(directory: Path, catalog: Path | None, videos: Path | None) -> None:
    """Create a workspace for a campaign.

    Specify the video files, a catalog of them, or both. They are not copied; DIR/scenefold.toml
    refers to them.
    """
    if catalog is None and videos is None:
        raise click.UsageError("Specify --videos DIR, --catalog FILE, or both.")
    from scenefold.workspace import Workspace
    from scenefold.workspace.catalog import list_videos

    video_count = len(list_videos(Workspace.create_in_memory(directory, catalog, videos)))
    Workspace.create(directory, catalog, videos)
    click.echo(
        f"Created the workspace {directory}, with a catalog of {video_count:,} videos.\n"
        f"Next: {format_command('select', directory)} selects videos. Put the submissions under "
        f"{directory / 'submissions'}/<annotator>/ and run {format_command('build', directory)}."
    )


@click.command()
@workspace_argument
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Select the top N, plus every video that has submissions. Applies until the next select.",
)
@click.option(
    "--all",
    "show_all",
    is_flag=True,
    help=f"List every video, not only the top {MAX_DISPLAYED_VIDEOS}.",
)
def select(directory: Path, limit: int | None, show_all: bool) -> None:
    """Select the videos to annotate.

    Videos whose descriptions contain one of `select.phrases` are ranked by evidence of multiple
    people and written to DIR/build/selection.parquet. If the catalog has no descriptions, all its
    videos are selected, unless `select.ids` is set.
    """
    from scenefold.core.text_table import align_columns
    from scenefold.pipeline.video_selection import select_with_limit
    from scenefold.workspace import Workspace

    with show_progress_bar() as progress:
        videos, catalog_size, matching_count = select_with_limit(
            Workspace.open(directory), limit, progress
        )
    displayed = (videos if show_all else videos.slice(0, MAX_DISPLAYED_VIDEOS)).to_pylist()
    rows = [
        [str(video[column]) for column in ("rank", "video_id", "evidence", "matches")]
        for video in displayed
    ]
    click.echo("\n".join(align_columns([["rank", "video", "evidence", "matches"], *rows], [0])))
    strong_count = videos["evidence"].to_pylist().count("strong")
    evidence_summary = (
        f": {strong_count:,} with strong evidence of several people, "
        f"{len(videos) - strong_count:,} with weak"
    )
    click.echo(
        f"\nSelected {len(videos):,} of {catalog_size:,} videos"
        f"{evidence_summary if strong_count else ''}."
    )
    if len(videos) < matching_count:
        click.echo(f"The limit excluded {matching_count - len(videos):,} more.")
    if len(videos):
        command = format_command("kits", directory, "--annotators", "A,B")
        click.echo(f"Next: {command} assigns them.")
    else:
        click.echo(f"Next: extend `phrases` under [select] in {directory / 'scenefold.toml'}.")
