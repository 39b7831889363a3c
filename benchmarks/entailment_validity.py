"""Check the answers of entailment test sets against held-out annotators.

The seven observers' film is cut into clips. A test set is generated from a release of some of the
observers, and each pair's formula is evaluated on the consensus labels of a release of the others.
"""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.annotator_quality import CLIP_SECONDS, read_observer_clips
from benchmarks.measurement import print_result
from scenefold import Checker, DataError, Release, build, entailment, open_release
from scenefold.workspace import Workspace

MIN_CONFIRMED_SHARE = 0.92
"""The target for test sets from two observers."""


def main(row_count: int) -> None:
    """Print the share of confirmed pairs by number of observers. `row_count` is ignored."""
    clips = read_observer_clips()
    observers = sorted(clips["annotator"].unique())
    for observer_count in (1, 2, 3):
        pairs = pd.concat(
            check_pairs(clips, subset).assign(observers=" ".join(subset))
            for subset in combinations(observers, observer_count)
        )
        _print_shares(f"{observer_count} observer(s)", pairs, has_target=observer_count == 2)


def check_pairs(clips: pd.DataFrame, observers: Iterable[str]) -> pd.DataFrame:
    """Return the pairs generated from the `clips` of `observers`.

    The added columns are `is_confirmed`, and the test set's `expected_accuracy`.
    """
    is_included = clips["annotator"].isin(observers)
    with TemporaryDirectory() as directory:
        release = build_release(clips[is_included], Path(directory, "included"))
        held_out_release = build_release(clips[~is_included], Path(directory, "held-out"))
        try:
            test_set = entailment(release, Path(directory, "pairs"))
        except DataError:  # The release yields no pairs.
            return pd.DataFrame()
        pairs = test_set.pairs.to_pandas()
        return pairs.assign(
            is_confirmed=mark_confirmed(pairs, held_out_release),
            expected_accuracy=test_set.expected_accuracy,
        )


def build_release(rows: pd.DataFrame, directory: Path) -> Release:
    """Build a release of `rows` with default settings, in a new workspace at `directory`."""
    directory.mkdir(parents=True)
    catalog = pd.DataFrame({"id": rows["video_id"].unique(), "length": CLIP_SECONDS})
    catalog.to_csv(directory / "catalog.csv", index=False)
    Workspace.create(directory, directory / "catalog.csv", None)
    for annotator, annotator_rows in rows.groupby("annotator"):
        path = directory / "submissions" / annotator / "rows.csv"
        path.parent.mkdir()
        annotator_rows.drop(columns=["annotator", "duration"]).round(3).to_csv(path, index=False)
    summary = build(directory, workers=1)
    if summary.outcome != "published":
        raise SystemExit("\n".join(summary.reasons))
    return open_release(directory)


def mark_confirmed(pairs: pd.DataFrame, release: Release) -> list[bool]:
    """Return whether each of `pairs` has the same verdict on the consensus labels of `release`.

    A pair whose video is not in `release` is not confirmed.
    """
    checker = Checker(release, consensus=True, allow_unknown=True)
    verdicts = {
        (formula, row["video_id"]): row["holds"]
        for formula in pairs["formula"].unique()
        for row in checker.query(formula, explain=False).verdicts.to_pylist()
    }
    return [
        verdicts.get((pair.formula, pair.video_id)) == pair.label for pair in pairs.itertuples()
    ]


def _print_shares(description: str, pairs: pd.DataFrame, has_target: bool) -> None:
    share = pairs["is_confirmed"].mean()
    verdict = "met" if share >= MIN_CONFIRMED_SHARE else "MISSED"
    test_set_shares = pairs.groupby("observers")["is_confirmed"].mean()
    print_result(f"{description}: pairs", f"{len(pairs):,}", f"in {len(test_set_shares)} test sets")
    print_result(
        f"{description}: confirmed",
        f"{share:.1%}",
        f"(target {MIN_CONFIRMED_SHARE:.0%}: {verdict})" if has_target else "",
    )
    expected_accuracy = pairs["expected_accuracy"].astype(float).mean()
    print_result(
        f"{description}: expected accuracy",
        "unmeasured" if pd.isna(expected_accuracy) else f"{expected_accuracy:.1%}",
    )
    print_result(
        f"{description}: confirmed, range of the test sets",
        f"{test_set_shares.min():.1%}–{test_set_shares.max():.1%}",
    )
