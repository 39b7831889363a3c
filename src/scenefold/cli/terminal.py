"""Shared command-line code: arguments, output, the progress bar and the build summary."""

import getpass
import json
import logging
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.text import format_count

if TYPE_CHECKING:
    from scenefold.core.summary import Summary

EXIT_AWAITING_APPROVAL = 4
"""The exit status of a build whose release awaits approval."""

workspace_argument = click.argument(
    "directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)
out_option = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The output directory.",
)
reviewer_option = click.option(
    "--by",
    metavar="NAME",
    default=getpass.getuser,
    help="The reviewer's name.  [default: your login]",
)
reason_option = click.option(
    "--why", metavar="TEXT", default="", help="The reason, which is not published."
)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Show a transient progress bar if stderr is a terminal, and yield its update callback."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (progress.SpinnerColumn(), "{task.description}", progress.BarColumn())
    with progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Starting")
        # Rich stops the spinner and timer at 100%, so inflate the total to keep them running.
        yield lambda description, completed, total: bar.update(
            task, description=description, completed=completed, total=total + 0.01
        )


@contextmanager
def show_step_log() -> Iterator[ProgressCallback]:
    """Print scenefold's log to stderr in place of a progress bar, and yield a no-op callback."""
    logger, handler = logging.getLogger("scenefold"), logging.StreamHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield ignore_progress
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def echo_utf8(text: str) -> None:
    """Print `text` as UTF-8. The code page of a Windows pipe cannot encode ∃ or most scripts."""
    click.echo(text.encode())


def format_json_lines(records: Iterable[dict[str, Any]]) -> list[str]:
    """Format `records` as the lines of a JSON array, with one record per line."""
    return ["[", ",\n".join(json.dumps(record, ensure_ascii=False) for record in records), "]"]


def shorten_path(path: str | Path) -> str:
    """Return `path` relative to the working directory if it is inside it, otherwise unchanged."""
    is_inside_cwd = Path(path).is_relative_to(Path.cwd())
    return str(Path(path).relative_to(Path.cwd()) if is_inside_cwd else path)


def format_command(name: str, directory: Path, *options: str) -> str:
    """Return the subcommand `name` for the workspace `directory`, shell-quoted and in backticks."""
    return f"`{shlex.join(['scenefold', name, shorten_path(directory), *options])}`"


def report_build_outcome(workspace_directory: Path, summary: "Summary") -> None:
    """Print the counts and outcome in `summary`, and the next step.

    Exits with status 1 if the build was refused, and with 4 if the release awaits approval.
    """
    from scenefold.release.versions import format_changes

    counts = summary.counts
    added_suffix = f", {counts.added:,} added by reviewers" if counts.added else ""
    click.echo(
        f"Rows in      {counts.submitted:>10,}  from {format_count(counts.files, 'file')}"
        f"{added_suffix}\n"
        f"  quarantined{counts.quarantined:>10,}\n"
        f"  rejected   {counts.rejected:>10,}\n"
        f"  valid      {counts.published:>10,}  {counts.repaired:,} repaired, "
        f"{counts.merged:,} merged into another\n"
        f"Labels       {counts.labels:>10,}  on {counts.videos:,} of {counts.selected:,} "
        "selected videos\n"
        f"Scenes       {counts.scenes:>10,}  {counts.facts:,} facts, {counts.people:,} people, "
        f"{counts.things:,} objects\n"
        f"Warnings     {counts.warnings:>10,}\n"
    )
    for title, lines in (("First errors:", summary.errors), ("Notes:", summary.notes)):
        if lines:
            click.echo("\n  ".join([title, *lines]) + "\n")
    dashboard = shorten_path(workspace_directory / "build" / "dashboard.html")
    if summary.outcome == "refused":
        click.secho("Refused. Nothing was published:", fg="red", bold=True, err=True)
        click.echo("\n".join(f"  {reason}" for reason in summary.reasons), err=True)
        click.echo(
            f"Next: fix these errors and build again. {dashboard} shows every finding.", err=True
        )
        sys.exit(1)
    if summary.outcome == "awaiting":
        click.secho(
            f"{summary.version} awaits approval. Nothing was published:", fg="yellow", bold=True
        )
        click.echo("\n".join(f"  {reason}" for reason in summary.reasons))
        command = format_command("approve", workspace_directory, "--request", str(summary.request))
        click.echo(f"Next: check {dashboard}, then run {command}.")
        sys.exit(EXIT_AWAITING_APPROVAL)
    headline = "Published" if summary.outcome == "published" else "Nothing changed since"
    click.secho(
        f"{headline} {summary.version}: {shorten_path(str(summary.release))}", fg="green", bold=True
    )
    if summary.changes and summary.previous:
        click.echo(f"Labels since {summary.previous}: {format_changes(summary.changes)}")
    review_hint = (
        f", or resolve the queue with {format_command('review', workspace_directory)}"
        if counts.queue
        else ""
    )
    click.echo(f"Next: open {dashboard}{review_hint}.")
