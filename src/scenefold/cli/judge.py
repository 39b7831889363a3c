"""The `judge` command."""

from pathlib import Path

import click

from scenefold.cli.terminal import EXISTING_FILE, echo_utf8, format_json_lines
from scenefold.evaluate.limits import BUILTIN_TABLE


@click.command()
@click.argument("release")
@click.argument("sentence", required=False)
@click.option(
    "--video", "videos", multiple=True, metavar="ID", help="Judge only this video. Repeatable."
)
@click.option(
    "--file",
    type=EXISTING_FILE,
    metavar="CSV",
    help="Judge each row of this file, whose columns are video_id and sentence.",
)
@click.option(
    "--translations",
    metavar="CSV",
    help="A table of word and term, for labels in another language. "
    f"{BUILTIN_TABLE} is a built-in, model-labelled one for Japanese labels.",
)
@click.option("--consensus", is_flag=True, help="Exclude the labels that lack consensus.")
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object per verdict.")
def judge(
    release: str,
    sentence: str | None,
    videos: tuple[str, ...],
    file: Path | None,
    translations: str | None,
    consensus: bool,
    as_json: bool,
) -> None:
    """Judge an English or Japanese sentence on each video.

    \b
      The woman tries to open the door.
      Someone sits down after drinking from a cup.
      At least two people laugh, but nobody runs.
      誰かが歩きながら笑う。

    The verdict is true, false or unknown. Anything unlabelled is false. The verdict is unknown if
    the release lacks a word, or if the labels or the wording leave it open.
    """
    from scenefold.evaluate.sentences import formatting
    from scenefold.evaluate.sentences.judge import judge as judge_sentences
    from scenefold.evaluate.sentences.sentence_file import read_sentence_file

    if (sentence is None) == (file is None):
        raise click.UsageError("Specify either a SENTENCE, in quotation marks, or --file.")
    if file and videos:
        raise click.UsageError("--video applies to a SENTENCE. With --file, each row has its own.")
    judgements = judge_sentences(
        release,
        read_sentence_file(file) if file else click.format_filename(sentence or ""),
        videos or None,
        translations=translations,
        consensus=consensus,
    )
    if as_json:
        lines = format_json_lines(judgement.record() for judgement in judgements)
    else:
        format_lines = formatting.format_pairs if file else formatting.format_one_sentence
        lines = list(format_lines(judgements))
    echo_utf8("\n".join(lines))
