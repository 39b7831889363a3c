"""Measure the verdicts of `scenefold judge` on Charades-STA, and its speed."""

from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.campaign import PAPER_ROW_COUNT
from benchmarks.measurement import (
    create_paper_workspace,
    get_data_directory,
    measure_command,
    print_result,
)
from benchmarks.queries import build_tiled_release
from scenefold import Release, build, entailment, judge, open_release
from scenefold.workspace import Workspace

SENTENCE_COUNT = 10_000
MAX_SECONDS = 30

_SUBJECTS = (
    "A person", "The woman", "Nobody", "Everyone", "Two people", "At least two people",
    "Exactly one person", "Not everyone",
)  # fmt: skip
_PREFIXES = ("", "will ", "did ", "did not ", "starts to ")
_CONNECTIVES = (
    "and", "or", "and then", "and someone else", "while they", "before they", "after they",
)  # fmt: skip


def main(row_count: int) -> None:
    """Print the shares of each verdict, and the times. `row_count` sizes the large release."""
    data_directory = get_data_directory()
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        release = build_charades_release(data_directory / "charades", directory / "charades")
        verdict_lists = judge_charades_sentences(data_directory / "charades", release)
        for name, verdicts in zip(("own", "a random"), verdict_lists, strict=True):
            for verdict, count in sorted(Counter(verdicts).items()):
                print_result(
                    f"Charades-STA on {name} video: {verdict}", f"{count / len(verdicts):.1%}"
                )
        _time_file("English", directory / "charades", _generate_english_pairs(release))

        paper = directory / "paper"
        create_paper_workspace(data_directory, paper)
        build(paper)
        _time_file("Japanese", paper, _generate_japanese_pairs(paper, directory))
        copy_count = row_count // PAPER_ROW_COUNT
        large_release = build_tiled_release(open_release(paper), copy_count, directory / "tiled")
        for release in (open_release(paper), large_release):
            video_count = release.manifest.tables["videos"].rows
            arguments = ("judge", release.location, "誰かがコップを持ちながら歩く。")
            print_result(f"one sentence on {video_count:,} videos", measure_command(*arguments))


def build_charades_release(charades_directory: Path, workspace: Path) -> Release:
    """Build a release of Charades' own action classes, all with the subject d1."""
    catalog = pd.read_csv(charades_directory / "Charades_v1_test.csv", dtype={"id": str})
    workspace.mkdir(exist_ok=True)
    catalog[["id", "length"]].to_csv(workspace / "catalog.csv", index=False)
    Workspace.create(workspace, workspace / "catalog.csv", None)
    actions = catalog.set_index("id")["actions"].dropna().str.split(";").explode()
    rows = actions.str.extract(r"(?P<class>\S+) (?P<start_time>\S+) (?P<end_time>\S+)")
    rows = rows.reset_index(names="video_id").merge(pd.read_csv(charades_directory / "classes.csv"))
    (workspace / "submissions/charades").mkdir()
    rows.drop(columns="class").assign(subject="d1").to_csv(
        workspace / "submissions/charades/rows.csv", index=False
    )
    build(workspace, workers=1)
    return open_release(workspace)


def judge_charades_sentences(
    charades_directory: Path, release: Release
) -> tuple[list[str], list[str]]:
    """Return each Charades-STA sentence's verdict on its own video, and on a random one."""
    lines = (charades_directory / "charades_sta_test.txt").read_text("utf-8").splitlines()
    pairs = [(line.split()[0], line.partition("##")[2]) for line in lines]
    rng, video_ids = Random(0), sorted(dict(pairs))
    random_pairs = [(rng.choice(video_ids), sentence) for _, sentence in pairs]
    verdicts = [judgement.verdict for judgement in judge(release, pairs + random_pairs)]
    return verdicts[: len(pairs)], verdicts[len(pairs) :]


def _generate_english_pairs(release: Release) -> pd.DataFrame:
    """Return sentences of two actions each, in several hundred logical forms."""
    labels, rng = release.pandas("labels"), Random(0)
    phrases = (labels["predicate"] + (" the " + labels["object"]).fillna("")).unique().tolist()
    sentences = [
        f"{rng.choice(_SUBJECTS)} {rng.choice(_PREFIXES)}{rng.choice(phrases)} "
        f"{rng.choice(_CONNECTIVES)} {rng.choice(_PREFIXES)}{rng.choice(phrases)}."
        for _ in range(2 * SENTENCE_COUNT)
    ]
    video_ids = rng.choices(labels["video_id"].unique().tolist(), k=len(sentences))
    return pd.DataFrame({"video_id": video_ids, "sentence": sentences})


def _generate_japanese_pairs(workspace: Path, directory: Path) -> pd.DataFrame:
    """Return generated sentences, joined in twos so that there are enough distinct ones."""
    pairs = entailment(workspace, directory / "pairs").pairs.to_pandas()
    pairs = pairs[pairs["sentence"].str.startswith("誰かが")]
    first, second = (
        pairs.sample(2 * SENTENCE_COUNT, replace=True, random_state=seed, ignore_index=True)
        for seed in (0, 1)
    )
    return first.assign(sentence=first["sentence"].str.replace("。", "が、") + second["sentence"])


def _time_file(language: str, workspace: Path, pairs: pd.DataFrame) -> None:
    pairs = pairs.drop_duplicates("sentence")[:SENTENCE_COUNT]
    pairs[["video_id", "sentence"]].to_csv(workspace / "sentences.csv", index=False)
    measurement = measure_command(
        "judge", workspace, "--file", workspace / "sentences.csv", "--json"
    )
    status = "met" if measurement.seconds < MAX_SECONDS else "MISSED"
    description = f"{len(pairs):,} distinct {language} sentences"
    print_result(description, measurement, f"(target {MAX_SECONDS} s: {status})")
