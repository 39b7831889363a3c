"""Render a test set's README.md, with the YAML header that `datasets` and Hugging Face read."""

from collections import Counter

from scenefold.core.markdown import escape_markdown, format_markdown_table
from scenefold.core.text import format_count
from scenefold.evaluate.entailment.pairs import EntailmentSet
from scenefold.evaluate.entailment.reliability import MIN_COMPLETENESS
from scenefold.evaluate.harnesses.task_files import HARNESS_CARD_SECTION
from scenefold.release.citation import format_citation, to_yaml
from scenefold.release.licences import format_licence_link
from scenefold.release.reader import Release

_COLUMN_DESCRIPTIONS = {
    "pair_id": "Identifies the pair in a file of answers.",
    "video_id": "The video. The videos themselves are not included.",
    "sentence": "A statement about the video.",
    "formula": "The sentence's meaning, in the language of `scenefold query`.",
    "label": "Whether the formula is true of the video's labels.",
    "phenomenon": "What the sentence tests.",
    "split": "The video's split in the release.",
    "language": "`en` or `ja`.",
    "evidence": "The labels of the sentence's actions, with their times in seconds. Where there "
    "is none, the whole video's span.",
}
_MAX_LISTED_PREDICATES = 10
_USAGE_SECTION = """\
Run this in the test set's directory:

```python
import os

import datasets

pairs = datasets.load_dataset(os.getcwd())  # by split; pairs.parquet has them all
```

Write a CSV of `pair_id` and `answer` (true or false), and run `scenefold score . answers.csv`."""
_BASELINES_SECTION = """\
Each sentence is true of as many videos as it is false of, in every split. The table gives the best
accuracy on these pairs of a baseline without the video, and of one that knows which of the
sentence's actions occur, but not who does them or when. Pairs whose answers could be learnt from
the other sentences about their video were dropped, except for intention, whose labels are scarce.

Show a system only `video_id` and `sentence` or `formula`: `evidence` leaks the label."""
_RELIABILITY_SECTION = """\
A pair was dropped if its label could change with consensus labels alone, with any boundaries moved
by up to a second, or if a pending vocabulary proposal were accepted.

What is not labelled counts as false, so an action that every annotator missed gives a wrong label.
People have distinct ids; objects with the same name are one entity."""


def render_dataset_card(
    test_set: EntailmentSet, release: Release, seed: int, split_files: dict[str, str], sha256: str
) -> str:
    """Return the Markdown dataset card of `test_set`, generated from `release` with `seed`.

    `split_files` maps each split name to its relative path, and `sha256` is the pairs file's hash.
    """
    manifest, pairs = release.manifest, test_set.pairs
    source_name = f"{manifest.about.title or 'release'} {release.version}"
    data_files = [{"split": split, "path": path} for split, path in split_files.items()]
    header = {
        "pretty_name": f"Entailment pairs from {source_name}",
        "language": sorted(pairs["language"].unique().to_pylist()),
        "language_creators": ["machine-generated"],
        "tags": ["video", "logical-inference"],
        # The hash changes the cache key of `datasets`, so that it never loads a stale test set.
        "configs": [
            {"config_name": "pairs", "data_files": data_files, "description": f"SHA-256: {sha256}"}
        ],
    }
    sentence_counts, video_counts = (
        Counter(pairs[name].to_pylist()) for name in ("sentence", "video_id")
    )
    blocks = [
        f"---\n{to_yaml(header)}---",
        f"# Entailment pairs from {escape_markdown(source_name)}",
        f"Is the sentence true of the video? There are {len(pairs):,} pairs of "
        f"{len(sentence_counts):,} sentences and {len(video_counts):,} videos. "
        f"No sentence has more than {max(sentence_counts.values()):,} pairs, "
        f"and no video more than {max(video_counts.values()):,}.",
        "**The sentences are generated** from the release's labels by templates: nobody wrote or "
        f"checked them. {len(test_set.left_out):,} of the labels' {test_set.words:,} terms "
        "could not be inflected reliably, and were excluded.",
        _USAGE_SECTION,
        "## Evaluation harnesses",
        HARNESS_CARD_SECTION,
        "## Baselines",
        _BASELINES_SECTION,
        format_markdown_table(*build_baseline_table(test_set)),
        "## Reliability",
        _describe_accuracy(test_set.expected_accuracy),
        _describe_unreliable_predicates(test_set.unreliable_predicates),
        _RELIABILITY_SECTION,
        "## Columns",
        format_markdown_table(
            ["column", "meaning"],
            [(f"`{name}`", description) for name, description in _COLUMN_DESCRIPTIONS.items()],
        ),
        "## Source",
        f"`scenefold entailment` made this from {escape_markdown(source_name)} of {manifest.date}, "
        f"with seed {seed}. "
        f"The SHA-256 of that release's labels.parquet is {manifest.files['labels.parquet']}. "
        f"Its licence, which also applies here: {format_licence_link(manifest.about.license)}.",
        format_citation(manifest, as_markdown=True),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _describe_accuracy(expected_accuracy: float | None) -> str:
    if expected_accuracy is None:
        return (
            "**The expected accuracy of the labels is unmeasured**, because too few videos have "
            "several annotators. In a benchmark on other videos, held-out annotators confirmed "
            "about 70% of the pairs generated from one annotator."
        )
    return (
        f"**The expected accuracy of the labels is {expected_accuracy:.0%}**: the share that the "
        "consensus of other annotators would confirm. It is estimated from the agreement between "
        "this release's annotators, and was calibrated on one other dataset."
    )


def _describe_unreliable_predicates(predicates: list[str]) -> str:
    description = (
        "An action is claimed not to occur only where annotators reliably label it. Its "
        f"predicate's completeness must be at least {MIN_COMPLETENESS:.0%}. Where that is "
        "unmeasured, it must not be one that annotators take for granted, such as standing."
    )
    if not predicates:
        return description
    examples = ", ".join(map(escape_markdown, predicates[:_MAX_LISTED_PREDICATES]))
    return (
        f"{description} This excluded {format_count(len(predicates), 'predicate')}. "
        f"Most frequent: {examples}."
    )


def build_baseline_table(test_set: EntailmentSet) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of a table of pair counts and baselines per phenomenon."""
    pair_counts = Counter(test_set.pairs["phenomenon"].to_pylist()) + Counter(
        all=len(test_set.pairs)
    )
    rows = [
        [
            phenomenon,
            f"{pair_counts[phenomenon]:,}",
            *(f"{accuracy:.1%}" for accuracy in accuracies.values()),
        ]
        for phenomenon, accuracies in test_set.baselines.items()
    ]
    return ["phenomenon", "pairs", "sentence alone", "which actions occur"], rows
