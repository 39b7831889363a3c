"""The `verify` and `diff` commands."""

import sys
from itertools import islice

import click

from scenefold.cli.terminal import echo_utf8

MAX_DISPLAYED_ERRORS = 100


@click.command()
@click.argument("location", metavar="RELEASE")
def verify(location: str) -> None:
    """Verify a release's integrity and consistency.

    Checks the hashes, the tables' columns, keys and references, and that the scenes, entities and
    facts follow from the labels. If a check fails, lists the errors and exits with status 1.

    RELEASE is a release directory or s3:// URL. For a workspace or a directory of releases, the
    latest release is used.
    """
    from scenefold.release.reader import open_release
    from scenefold.release.verify import verify_release

    release = open_release(location)
    if errors := list(islice(verify_release(release), MAX_DISPLAYED_ERRORS)):
        click.secho(f"{release.location} is invalid:", fg="red", bold=True)
        click.echo("\n".join(f"  {error}" for error in errors))
        if len(errors) == MAX_DISPLAYED_ERRORS:
            click.echo(f"  The check stopped after {MAX_DISPLAYED_ERRORS} errors.")
        click.echo("Next: restore it from a backup, or download it again.")
        sys.exit(1)
    counts = release.manifest.counts
    click.secho(f"{release.version} is valid: {release.location}", fg="green", bold=True)
    click.echo(
        f"{len(release.manifest.files)} files match their hashes. {counts.scenes:,} scenes and "
        f"{counts.facts:,} facts follow from {counts.labels:,} labels on {counts.videos:,} videos."
    )


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def diff(old: str, new: str, as_json: bool) -> None:
    """Show how two releases differ.

    Lists the labels added, removed, retimed and reworded, by video. OLD and NEW are release
    directories or s3:// URLs. For a workspace or a directory of releases, the latest release is
    used.
    """
    from scenefold.release.diff_report import format_diff_json, format_diff_text
    from scenefold.release.reader import open_release

    for chunk in (format_diff_json if as_json else format_diff_text)(
        open_release(old), open_release(new)
    ):
        echo_utf8(chunk)
