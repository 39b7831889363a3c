"""The `query` and `translate` commands."""

import re
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from scenefold.cli.terminal import echo_utf8, format_json_lines
from scenefold.core.errors import UsageError
from scenefold.logic.limits import DEFAULT_MEMORY_LIMIT_MB, DEFAULT_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from scenefold.logic.answer import Answer
    from scenefold.logic.checker import Checker


class _FormulaCommand(click.Command):
    """A command whose formula may start with `-`, which Click would otherwise parse as options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        negation_pattern = re.compile(r"(?!--[a-z-]+=)-.*[\s(（<=≠]")
        return super().parse_args(
            ctx, [f" {arg}" if negation_pattern.match(arg) else arg for arg in args]
        )


@click.command(cls=_FormulaCommand)
@click.argument("release")
@click.argument("formula", required=False)
@click.option("--file", type=click.File("rb"), help="Evaluate each line of this file; - for stdin.")
@click.option(
    "--video", "videos", multiple=True, metavar="ID", help="Query only this video. Repeatable."
)
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object for each video.")
@click.option("--consensus", is_flag=True, help="Exclude the labels that lack consensus.")
@click.option("--allow-unknown", is_flag=True, help="Treat terms not in the release as false.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT_SECONDS,
    show_default=True,
    help="The time limit for each formula.",
)
@click.option(
    "--megabytes",
    type=click.IntRange(50, 10**7),
    default=DEFAULT_MEMORY_LIMIT_MB,
    show_default=True,
    help="The engine's memory limit.",
)
def query(
    release: str,
    formula: str | None,
    file: BinaryIO | None,
    videos: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Evaluate a first-order formula on each video.

    \b
      exists s x y. (hold(s,x,y) & cup(s,y))   someone holds a cup
      -exists s x. walk(s,x)                   nobody walks
      exists s. atleast 2 x. laugh(s,x)        two laugh at once
      exists x. all s. stand(s,x)              someone stands throughout
      exists x. atleast 2 s. begins nod(s,x)   someone nods twice
      s < t & ends sit(s,x) & begins run(t,x)  free variables: who, and when?

    A predicate's first argument is a scene. s2 and d1 are constants. Anything unlabelled is false.
    """
    from scenefold.logic.checker import Checker
    from scenefold.logic.formatting import format_answer, format_verdict_table

    if (formula is None) == (file is None):
        raise click.UsageError("Specify either a FORMULA or --file.")
    checker = Checker(release, videos or None, **options)
    if file:
        answers = _evaluate_formula_file(checker, file, explain=as_json)
        records = (
            {"line": line, "formula": answer.formula, **record}
            for line, answer in answers.items()
            for record in answer.records()
        )
        lines = format_json_lines(records) if as_json else format_verdict_table(answers)
    else:
        answer = checker.query(formula or "")
        lines = format_json_lines(answer.records()) if as_json else format_answer(answer)
    echo_utf8("\n".join(lines))


def _evaluate_formula_file(
    checker: "Checker", file: BinaryIO, explain: bool
) -> dict[int, "Answer"]:
    """Evaluate each formula in `file` and return the answers by line number.

    All invalid lines are reported, in one `UsageError`, before any formula is evaluated.
    """
    from scenefold.core.encoding import decode_text
    from scenefold.core.errors import DataError
    from scenefold.core.text import normalize_text

    try:
        lines = enumerate(map(normalize_text, decode_text(file.read()).splitlines()), 1)
    except DataError as error:
        raise UsageError(f"Cannot read {file.name}: {error}") from error
    formulas = {
        line_number: line for line_number, line in lines if line and not line.startswith("#")
    }
    if not formulas:
        raise UsageError(f"{file.name} contains no formula. Write one per line.")
    error_messages = []
    for line_number, formula in formulas.items():
        try:
            checker.check(formula)
        except UsageError as error:
            error_messages.append(f"{file.name}, line {line_number}: {error}")
    if error_messages:
        raise UsageError("\n".join(error_messages))
    answers = {}
    for line_number, formula in formulas.items():
        try:
            answers[line_number] = checker.query(formula, explain=explain)
        except UsageError as error:
            raise UsageError(f"{file.name}, line {line_number}: {error}") from None
    return answers


@click.command()
@click.argument("release")
@click.argument("video_or_label", metavar="ID")
@click.option("--scene", type=click.IntRange(1), metavar="N", help="Print only this scene.")
def translate(release: str, video_or_label: str, scene: int | None) -> None:
    """Print a video, a scene or a label as first-order formulas.

    ID is a video id or a label id. `scenefold query --file` reads the output.
    """
    from scenefold.logic import translate as translation
    from scenefold.release.reader import open_release

    target_id = click.format_filename(video_or_label)  # Arrow rejects invalid UTF-8.
    echo_utf8(translation.translate_to_formulas(open_release(release), target_id, scene))
