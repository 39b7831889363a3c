"""The `entailment` and `score` commands."""

import json
import shlex
from pathlib import Path

import click

from scenefold.cli.terminal import echo_utf8, out_option
from scenefold.evaluate.limits import DEFAULT_MAX_PAIRS


@click.command()
@click.argument("release")
@out_option
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed for sampling pairs.")
@click.option(
    "--most-pairs",
    type=click.IntRange(2),
    default=DEFAULT_MAX_PAIRS,
    show_default=True,
    metavar="N",
    help="The maximum number of sentence-video pairs.",
)
@click.option("--replace", is_flag=True, help="Overwrite a different test set in DIR.")
def entailment(release: str, out: Path, seed: int, most_pairs: int, replace: bool) -> None:
    """Write an entailment test set of sentences about the videos.

    The sentences are generated from the labels, and test negation, numerals, order and more. Each
    is true and false of equally many videos. The same release and seed produce identical files.
    """
    from scenefold.evaluate.entailment import writer
    from scenefold.evaluate.formatting import build_test_set_preview, format_table

    test_set = writer.entailment(release, out, seed, most_pairs=most_pairs, replace=replace)
    preview = build_test_set_preview(test_set)
    lines = [
        *format_table(preview),
        "",
        *preview.notes,
        f"Wrote {len(test_set.pairs):,} pairs to {out}.",
        f"Next: `scenefold score {shlex.quote(str(out))} ANSWERS` "
        "scores a CSV of pair_id and answer.",
        f"To run lm-evaluation-harness or lmms-eval, see {out / 'README.md'}.",
    ]
    echo_utf8("\n".join(lines))


@click.command()
@click.argument("truth", metavar="TEST_SET|RELEASE")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--split", metavar="NAME", help="Score only the videos of this split.")
@click.option("--people", is_flag=True, help="Also require the correct person id.")
@click.option("--fps", type=float, help="The frame rate, for predictions given in frames.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def score(
    truth: str, file: Path, split: str | None, people: bool, fps: float | None, as_json: bool
) -> None:
    """Score answers to a test set, or a detector's predictions.

    Answers are a CSV of pair_id and answer (true or false), or the samples file or output
    directory of lm-evaluation-harness or lmms-eval. They are scored by accuracy per phenomenon.
    Predictions are labels with a `score`, in any submission format, and are scored against a
    release by mAP at temporal IoU 0.3, 0.5 and 0.7.
    """
    from scenefold.evaluate import formatting, scoring
    from scenefold.evaluate.answers import AnswerScores

    scores = scoring.score(truth, file, split=split, people=people, fps=fps)
    if as_json:
        echo_utf8(json.dumps(scores.record(), ensure_ascii=False))
    elif isinstance(scores, AnswerScores):
        echo_utf8("\n".join(formatting.format_answer_scores(scores)))
    else:
        echo_utf8("\n".join(formatting.format_detection_scores(scores)))
