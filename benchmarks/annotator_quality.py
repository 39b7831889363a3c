"""Compare the estimates of annotators' errors and of completeness with known or measured values."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.measurement import get_data_directory, print_result
from benchmarks.seven_observers import read_observer_rows
from benchmarks.simulated_annotators import (
    TRIPLET,
    Profile,
    load_paper_actions,
    simulate_annotator,
    simulate_campaign,
)
from scenefold.core.intervals import convert_to_milliseconds, pad_instants
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.merge import merge_duplicates
from scenefold.stages.quality.annotators import estimate_annotator_errors
from scenefold.stages.quality.comparison import summarize_trials
from scenefold.stages.quality.completeness import Completeness, estimate_completeness
from scenefold.stages.quality.diagnosis import diagnose_annotators
from scenefold.stages.quality.partial_work import find_partial_annotations
from scenefold.stages.quality.trials import Trials, run_trials

SEED_COUNT = 20
CLIP_SECONDS = 120
CAREFUL = {"a": Profile(), "b": Profile(0.85), "c": Profile(0.95), "d": Profile(0.9, 0.1, 0.4)}
INACCURATE = {
    "misses_actions": Profile(recall=0.45),
    "time_offset": Profile(time_offset=2),
    "unsupported_labels": Profile(unsupported=0.3),
    "imprecise_boundaries": Profile(boundary_spread=1.2),
    "partial_work": Profile(coverage=0.55),
}
"""Each annotator is named after the diagnosis that they should get."""


def main(row_count: int) -> None:
    """Print the estimates' errors. `row_count` is ignored."""
    _, actions = load_paper_actions()
    results = pd.concat(diagnose_simulation(actions, seed) for seed in range(SEED_COUNT))
    for metric, target in (
        ("recall", 0.08),
        ("time_offset", 0.25),
        ("unsupported", None),
        ("boundary_spread", None),
    ):
        expected = results[f"true_{metric}"]
        is_covered = expected.between(results[f"{metric}_low"], results[f"{metric}_high"])
        error = (results[metric] - expected).abs().max(skipna=False)
        _print_error(f"simulated, {metric}: largest error", error, target)
        print_result(f"simulated, {metric}: in its interval", f"{is_covered.mean():.0%}")
    is_careful = results["annotator"].isin(CAREFUL)
    is_right = [
        list(row.diagnoses) == ([] if row.annotator in CAREFUL else [row.annotator])
        for row in results.itertuples()
    ]
    for name, mask in (
        ("careful, no diagnosis", is_careful),
        ("inaccurate, exactly theirs", ~is_careful),
    ):
        print_result(f"simulated, {name}", f"{(mask & np.array(is_right)).sum()} of {mask.sum()}")

    clips = read_observer_clips()
    for observer_count, target in ((2, 0.08), (3, 0.05)):
        errors = measure_completeness_errors(hold_out_observers(clips, observer_count))
        _print_error(f"{observer_count} observers, completeness: mean error", errors.mean(), target)
        _print_error(f"{observer_count} observers, completeness: largest error", errors.max())
    simulations = [hold_out_simulated_annotator(actions, seed) for seed in range(SEED_COUNT)]
    errors = measure_completeness_errors(simulations)
    _print_error("simulated, completeness: largest error", errors.max())
    for name, cases in (("simulated", simulations), ("2 observers", hold_out_observers(clips, 2))):
        ratio = measure_gain_ratio(cases)
        verdict = f"(target 1.5×: {'met' if ratio >= 1.5 else 'MISSED'})"
        print_result(f"{name}, labels added: chosen / random fifth", f"{ratio:.2f}×", verdict)


def diagnose_simulation(actions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the simulated annotators' estimates and diagnoses, and their `true_*` metrics."""
    profiles = CAREFUL | INACCURATE
    rows = simulate_campaign(actions, profiles, seed)
    trials = _run_trials(rows)
    comparison = summarize_trials(trials)
    totals = comparison.annotations.to_pandas().groupby("annotator", as_index=False)
    quality = diagnose_annotators(
        pa.Table.from_pandas(
            totals.agg(shared_videos=("labels", "size"), labels=("labels", "sum"))
        ),
        estimate_annotator_errors(comparison.pairs),
        find_partial_annotations(trials),
    )
    truth = pd.DataFrame(profiles.values(), index=list(profiles))
    relative_start = actions["start_time"] / actions["duration"]
    truth["recall"] *= [(relative_start <= coverage).mean() for coverage in truth["coverage"]]
    return quality.to_pandas().join(truth.add_prefix("true_"), on="annotator")


def read_observer_clips() -> pd.DataFrame:
    """Return the seven observers' rows, with the film cut into clips of `CLIP_SECONDS`."""
    rows = read_observer_rows(get_data_directory() / "seven-observers")
    clip_index = rows["start_ms"] // (1000 * CLIP_SECONDS)
    times = {
        f"{edge}_time": (rows[f"{edge}_ms"] / 1000 - clip_index * CLIP_SECONDS).clip(
            0, CLIP_SECONDS
        )
        for edge in ("start", "end")
    }
    rows = rows.assign(video_id=clip_index.astype(str), duration=float(CLIP_SECONDS), **times)
    return rows.drop(columns=["start_ms", "end_ms"])


HeldOutCase = tuple[pd.DataFrame, pd.DataFrame]
"""A campaign's rows, and the rows of further annotators of its videos."""


def hold_out_simulated_annotator(actions: pd.DataFrame, seed: int) -> HeldOutCase:
    """Simulate two annotators per video, of whom one misses half and one is late, and a third."""
    profiles = CAREFUL | {name: INACCURATE[name] for name in ("misses_actions", "time_offset")}
    rng = np.random.default_rng([seed, 1])
    further_rows = simulate_annotator(actions, Profile(), rng).assign(annotator="further")
    return simulate_campaign(actions, profiles, seed), further_rows


def measure_completeness_errors(cases: Iterable[HeldOutCase]) -> np.ndarray:
    """Return, for each case, the distance between estimated and measured completeness."""
    return np.abs(
        [
            _estimate_completeness(rows).campaign["completeness"][0].as_py()
            - _mark_overlapped(further_rows, rows).mean()
            for rows, further_rows in cases
        ]
    )


def measure_gain_ratio(cases: Iterable[HeldOutCase]) -> float:
    """Return the ratio of labels added to the best fifth of the videos and to a random fifth."""
    chosen_gain = random_gain = 0.0
    for rows, further_rows in cases:
        videos = _estimate_completeness(rows).videos.to_pandas().set_index("video_id")
        label_counts = _count_labels(rows)
        for _, annotator_rows in further_rows.groupby("annotator"):
            gain = _count_labels(pd.concat([rows, annotator_rows])) - label_counts
            gain = gain.reindex(videos.index)
            chosen_gain += gain[videos["expected_gain"].nlargest(len(videos) // 5).index].mean()
            random_gain += gain.mean()
    return chosen_gain / random_gain


def hold_out_observers(clips: pd.DataFrame, observer_count: int) -> Iterator[HeldOutCase]:
    """Yield one case for each choice of `observer_count` observers of `clips`."""
    for observers in combinations(clips["annotator"].unique(), observer_count):
        is_included = clips["annotator"].isin(observers)
        yield clips[is_included], clips[~is_included]


def _to_table(rows: pd.DataFrame) -> pa.Table:
    return convert_to_milliseconds(pa.Table.from_pandas(rows, preserve_index=False))


def _run_trials(rows: pd.DataFrame) -> Trials:
    return run_trials(index_annotations(_to_table(rows), _to_table(rows[["video_id", "duration"]])))


def _estimate_completeness(rows: pd.DataFrame) -> Completeness:
    return estimate_completeness(summarize_trials(_run_trials(rows)))


def _count_labels(rows: pd.DataFrame) -> pd.Series:
    labels = merge_duplicates(_to_table(rows)).labels
    return labels["video_id"].cast(pa.string()).to_pandas().value_counts()


def _mark_overlapped(rows: pd.DataFrame, other_rows: pd.DataFrame) -> np.ndarray:
    """Return which of `rows` overlap one of `other_rows` with the same video and triplet."""
    frames = []
    for frame in (rows, other_rows):
        start, end = pad_instants(*(_to_table(frame)[n].to_numpy() for n in ("start_ms", "end_ms")))
        frames.append(frame.assign(start=start, end=end, index=np.arange(len(frame))))
    pairs = frames[0].merge(frames[1], on=["video_id", *TRIPLET], suffixes=("", "_other"))
    overlapping_pairs = pairs.query("start < end_other and start_other < end")
    return np.isin(np.arange(len(rows)), overlapping_pairs["index"])


def _print_error(description: str, error: float, target: float | None = None) -> None:
    verdict = f"(target {target}: {'met' if error <= target else 'MISSED'})" if target else ""
    print_result(description, f"{error:.3f}", verdict)
