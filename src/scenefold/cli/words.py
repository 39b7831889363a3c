"""The `words` command, which prints vocabulary proposals or imports a word list."""

from pathlib import Path

import click

from scenefold.cli.status import warn_if_build_outdated
from scenefold.cli.terminal import (
    EXISTING_FILE,
    format_command,
    reviewer_option,
    workspace_argument,
)


@click.command()
@workspace_argument
@click.option(
    "--model",
    metavar="NAME",
    help="Also use an ONNX embedding model: a directory, or a Hugging Face model to download.",
)
@click.option(
    "--accept",
    "word_list_path",
    metavar="FILE",
    type=EXISTING_FILE,
    help="Record each row of a CSV with role, word, relation and target as a decision.",
)
@reviewer_option
def words(directory: Path, model: str | None, word_list_path: Path | None, by: str) -> None:
    """Propose synonyms and broader terms, or record them.

    Prints the pending proposals for DIR's last build as CSV, most useful first. Delete the
    incorrect rows, or write your own, and pass the file to --accept. The relation is `same`, `kind`
    or `different`. The Words screen of `scenefold review` does the same, with video examples.
    """
    if word_list_path and model:
        raise click.UsageError(
            "--model generates proposals and --accept records them. Use only one."
        )
    if not by.strip():
        raise click.UsageError("--by needs a name.")
    from scenefold.formats.word_list import serialize_word_list
    from scenefold.workspace import Workspace
    from scenefold.workspace.vocabulary import compute_pending_proposals, import_word_list

    workspace = Workspace.open(directory)
    if word_list_path is None:
        warn_if_build_outdated(workspace)
        click.echo(serialize_word_list(compute_pending_proposals(workspace, model)), nl=False)
        return
    recorded_count, existing_count = import_word_list(workspace, word_list_path, by)
    click.echo(
        f"Decisions recorded: {recorded_count:,}. "
        f"Rows that the vocabulary already had: {existing_count:,}."
    )
    if recorded_count:
        click.echo(f"Next: apply them with {format_command('build', directory)}.")
