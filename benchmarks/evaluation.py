"""Benchmark `entailment` on short and long videos, and `score` against ActivityNet's evaluator."""

import json
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.campaign import write_campaign
from benchmarks.measurement import (
    create_paper_workspace,
    format_speedup,
    get_data_directory,
    measure_best_time,
    measure_command,
    print_result,
)
from benchmarks.simulated_annotators import Profile, simulate_campaign
from benchmarks.vocabulary import load_epic_kitchens, load_paper_data
from scenefold import open_release, score
from scenefold.evaluate.harnesses.task_functions import build_prompt, get_choices
from tests.helpers import activitynet

PREDICTION_COUNT = 100_000
SAMPLE_COUNT = 100_000

LONG_VIDEO_COUNT = 10
LONG_VIDEO_MINUTES = (18, 180)
ACTIONS_PER_MINUTE = 50
"""The density of the paper's labels."""
SMALL_VOCABULARY_SIZE = 60
MAX_LONG_VIDEO_GB = 1


def main(_: int = 0) -> None:
    """Build the paper's data, and time test set generation and scoring on it."""
    if not (data_directory := os.environ.get("SCENEFOLD_DATA")):
        print_result("evaluate", "skipped", "set SCENEFOLD_DATA to the test data directory")
        return
    with TemporaryDirectory() as temporary_directory:
        workspace, test_set = Path(temporary_directory, "real"), Path(temporary_directory, "set")
        create_paper_workspace(Path(data_directory), workspace)
        measure_command("build", workspace)
        measurement = measure_command("entailment", workspace, "--out", test_set)
        pair_count = pq.read_metadata(test_set / "pairs.parquet").num_rows
        print_result(
            f"entailment, {pair_count:,} pairs, start-up included",
            measurement,
            "(target: under 30 s)",
        )
        compare_with_activitynet(workspace, Path(temporary_directory))
        benchmark_samples(test_set, Path(temporary_directory))


def benchmark_long_videos(_: int = 0) -> None:
    """Time `entailment`, and `judge` on its sentences, on videos of each `LONG_VIDEO_MINUTES`."""
    for name, source_rows in load_long_video_sources().items():
        for minutes in LONG_VIDEO_MINUTES:
            with TemporaryDirectory() as temporary_directory:
                workspace = Path(temporary_directory, "campaign")
                write_long_videos(workspace, source_rows, minutes)
                measure_command("build", workspace)
                _time_entailment_and_judge(f"{name}, {minutes} min", workspace)


def load_long_video_sources() -> dict[str, pd.DataFrame]:
    """Return, by the name of their vocabulary, the real rows from which to sample long videos."""
    kitchen_rows, _ = load_epic_kitchens(get_data_directory())
    common_terms = kitchen_rows[["predicate", "object"]].value_counts()[:SMALL_VOCABULARY_SIZE]
    return {
        f"{SMALL_VOCABULARY_SIZE} actions": kitchen_rows.merge(common_terms.reset_index()),
        "EPIC-KITCHENS": kitchen_rows,
        "paper": load_paper_data(get_data_directory())[0].query("start_ms <= end_ms"),
    }


def write_long_videos(workspace: Path, source_rows: pd.DataFrame, minutes: int) -> None:
    """Create a `workspace` of videos that last `minutes`, each labelled by two annotators.

    Each video samples the terms and lengths of its actions from `source_rows`. Each of its two
    people performs a random half of the predicates, so that the videos differ at any length.
    """
    rng, duration = np.random.default_rng(0), 60.0 * minutes
    catalog = pd.DataFrame({"id": [f"V{n}" for n in range(LONG_VIDEO_COUNT)], "length": duration})
    predicates = source_rows["predicate"].drop_duplicates()
    actions = pd.concat(
        source_rows.merge(predicates.sample(frac=0.5, random_state=rng))
        .sample(ACTIONS_PER_MINUTE * minutes // 2, replace=True, random_state=rng)
        .assign(video_id=video_id, subject=subject)
        for video_id in catalog["id"]
        for subject in ("d1", "d2")
    )
    start_time = rng.uniform(0, duration - 1, len(actions))
    end_time = start_time + (actions["end_ms"] - actions["start_ms"]).to_numpy() / 1000
    actions = actions[["video_id", "subject", "predicate", "object"]].assign(
        start_time=start_time, end_time=end_time, duration=duration
    )
    rows = simulate_campaign(actions, dict.fromkeys("AB", Profile()), seed=0)
    write_campaign(workspace, catalog, rows.drop(columns="duration"), as_workbooks=False)


def _time_entailment_and_judge(description: str, workspace: Path) -> None:
    measurement = measure_command("entailment", workspace, "--out", workspace / "pairs")
    status = "met" if measurement.peak_gb < MAX_LONG_VIDEO_GB else "MISSED"
    print_result(
        f"{description}: entailment", measurement, f"(target {MAX_LONG_VIDEO_GB} GB: {status})"
    )
    pairs = pd.read_parquet(workspace / "pairs/pairs.parquet", columns=["video_id", "sentence"])
    pairs.to_csv(workspace / "sentences.csv", index=False)
    print_result(
        f"{description}: judge, {len(pairs):,} pairs",
        measure_command("judge", workspace, "--file", workspace / "sentences.csv"),
    )


def benchmark_samples(test_set: Path, output_directory: Path) -> None:
    """Time `score` on lm-evaluation-harness samples of a tiled `test_set`, against `json.loads`."""
    pairs = pq.read_table(test_set / "pairs.parquet").drop_columns(["formula", "evidence"])
    rows = [
        row | {name: f"{row[name]}-{copy_index}" for name in ("pair_id", "video_id")}
        for copy_index in range(SAMPLE_COUNT // len(pairs) + 1)
        for row in pairs.to_pylist()
    ][:SAMPLE_COUNT]
    pq.write_table(pa.Table.from_pylist(rows), output_directory / "pairs.parquet")
    samples_path, rng = output_directory / "samples.jsonl", np.random.default_rng(0)
    with samples_path.open("w", encoding="utf-8") as file:
        for row in rows:
            responses = [[str(-value), "False"] for value in rng.random(2)]
            sample = {
                "doc": row,
                "arguments": [[build_prompt(row), choice] for choice in get_choices(row)],
                "resps": responses,
                "filtered_resps": responses,
                **dict.fromkeys(["doc_hash", "prompt_hash", "target_hash"], "0" * 64),
            }
            print(json.dumps(sample, ensure_ascii=False), file=file)
    baseline_s, _ = measure_best_time(
        3, lambda: sum(len(json.loads(line)) for line in samples_path.read_bytes().splitlines())
    )
    seconds, scores = measure_best_time(3, partial(score, output_directory, samples_path))
    print_result(
        f"score, {scores.pairs:,} logged samples",
        f"{seconds:.2f} s",
        f"{seconds / baseline_s:.1f}× the time of json.loads on each line",
    )


def compare_with_activitynet(workspace: Path, output_directory: Path) -> None:
    """Time `score` against the ActivityNet evaluator, and exit if their mAP values differ.

    Import time is excluded for both. The evaluator always reads JSON.
    """
    if not (evaluator := activitynet.load_evaluator_class()):
        print_result("score", "skipped", "install mmaction2, with --no-deps")
        return
    labels = _pad_instants(
        open_release(workspace).pandas("labels").fillna({"object": ""}), workspace
    )
    predictions = _generate_predictions(labels)
    truth_path = activitynet.write_ground_truth(
        output_directory / "truth.json", labels.to_dict("records")
    )
    results_path = activitynet.write_results(
        output_directory / "results.json", predictions.to_dict("records")
    )
    predictions.to_csv(output_directory / "results.csv", index=False)
    header_aliases = {"video_id": "video", "start_time": "t-start", "end_time": "t-end"}
    predictions.rename(columns=header_aliases).to_csv(output_directory / "other.csv")

    def load_evaluator() -> Any:
        return evaluator(truth_path, results_path, activitynet.IOU_THRESHOLDS)

    loading_s, loaded_evaluator = measure_best_time(3, load_evaluator)
    scoring_s, (expected_maps, _) = measure_best_time(3, loaded_evaluator.evaluate)
    inputs = {
        "in memory": (predictions, scoring_s),
        "from CSV": (output_directory / "results.csv", loading_s + scoring_s),
        "from CSV with other headers": (output_directory / "other.csv", loading_s + scoring_s),
        "from ActivityNet's JSON": (results_path, loading_s + scoring_s),
    }
    for input_name, (source, baseline_s) in inputs.items():
        seconds, scores = measure_best_time(3, partial(score, workspace, source))
        if not np.allclose(list(scores.map.values()), expected_maps, rtol=0, atol=1e-9):
            raise SystemExit(f"The results differ: {scores.map} and {expected_maps}")
        description = f"score, {PREDICTION_COUNT:,} predictions {input_name}"
        print_result(
            description,
            f"{seconds:.2f} s",
            format_speedup(baseline_s / seconds, 10, "ActivityNet's evaluator"),
        )


def _pad_instants(labels: pd.DataFrame, workspace: Path) -> pd.DataFrame:
    """Pad instants to 1 s within their video, because the evaluator cannot match an instant."""
    labels = labels.merge(open_release(workspace).pandas("videos"), on="video_id")
    margin = np.where(labels.start_time == labels.end_time, 0.5, 0)
    return labels.assign(
        start_time=(labels.start_time - margin).clip(lower=0),
        end_time=(labels.end_time + margin).clip(upper=labels.duration),
    )


def _generate_predictions(labels: pd.DataFrame) -> pd.DataFrame:
    """Simulate a detector: many noisy spans around `labels`, a third with a random class."""
    rng = np.random.default_rng(0)
    source_labels, wrong_labels = (
        labels.iloc[rng.integers(len(labels), size=PREDICTION_COUNT)] for _ in range(2)
    )
    start, end = source_labels.start_time.to_numpy(), source_labels.end_time.to_numpy()
    edges = np.sort(
        [start, end] + rng.normal(0, 0.3, (2, PREDICTION_COUNT)) * (end - start), axis=0
    )
    is_misclassified = rng.random(PREDICTION_COUNT) < 1 / 3
    columns = {
        "video_id": source_labels.video_id.to_numpy(),
        "start_time": edges[0],
        "end_time": edges[1],
        **{
            name: np.where(is_misclassified, wrong_labels[name], source_labels[name])
            for name in ("predicate", "object")
        },
        "score": rng.random(PREDICTION_COUNT),
    }
    return pd.DataFrame(columns)
