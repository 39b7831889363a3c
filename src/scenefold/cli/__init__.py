"""The `scenefold` command and its subcommands.

Commands import the library lazily, inside their functions, so that `--help` is fast. They also
import private modules lazily, which have no commands.
"""

import errno
import io
import sys
from typing import Any

import click

from scenefold.cli import (
    approval,
    build,
    campaign,
    evaluation,
    export,
    fixes,
    formulas,
    judge,
    kits,
    pull,
    push,
    read,
    redact,
    releases,
    review,
    shift,
    status,
    words,
)
from scenefold.core.errors import ScenefoldError
from scenefold.core.garbage_collection import reduce_garbage_collection

COMMANDS_BY_TASK: dict[str, list[click.Command]] = {
    "Set up a campaign": [build.demo, campaign.init, campaign.select, kits.kits],
    "Collect and build": [pull.pull, read.read, build.build, status.show_status, fixes.fixes],
    "Review and correct": [review.review, words.words, shift.shift, redact.redact],
    "Share a release": [
        approval.approve,
        approval.reject,
        releases.verify,
        releases.diff,
        push.push,
        export.export,
    ],
    "Query and evaluate": [
        formulas.query,
        formulas.translate,
        judge.judge,
        evaluation.entailment,
        evaluation.score,
    ],
}
"""Every subcommand, in the order of `--help` and of the README."""


class _CommandGroup(click.Group):
    """Lists its commands by task, and prints expected errors as messages, without a traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for task, commands in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (f"{command.name:<{name_width}}", command.get_short_help_str(sys.maxsize))
                        for command in commands
                    ]
                )

    def invoke(self, ctx: click.Context) -> Any:
        reduce_garbage_collection()
        if isinstance(sys.stdout, io.TextIOWrapper):
            # On Windows a pipe uses a code page, which may be unable to encode an id or a name.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except ScenefoldError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_status)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # Click exits silently when a pager or `head` closes the pipe.
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_CommandGroup,
    commands=[command for commands in COMMANDS_BY_TASK.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 success, 1 the data was refused, 2 invalid usage or settings, 3 a "
    "release was published but its report is incomplete, 4 a release awaits approval.",
)
@click.version_option(package_name="scenefold")
def main() -> None:
    """Turn annotators' action labels on videos into a validated, versioned dataset.

    Start with `scenefold demo DIR`, or `scenefold init DIR --videos VIDEO_DIR`.
    """
