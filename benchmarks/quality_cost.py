"""Measure the share of a cold build that estimates annotators' errors and completeness."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from benchmarks.campaign import generate_campaign, write_campaign
from benchmarks.measurement import measure_best_time, measure_command, print_result
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.stages.agreement.labels import Annotations, index_annotations
from scenefold.stages.quality.annotators import estimate_annotator_errors
from scenefold.stages.quality.comparison import summarize_trials
from scenefold.stages.quality.completeness import estimate_completeness
from scenefold.stages.quality.examples import list_example_candidates
from scenefold.stages.quality.partial_work import find_partial_annotations
from scenefold.stages.quality.trials import run_trials

MAX_SHARE = 0.05


def main(row_count: int) -> None:
    """Time the estimates on `row_count` rows, against a build of them on one worker."""
    catalog, rows = generate_campaign(row_count)
    with TemporaryDirectory() as directory:
        write_campaign(campaign := Path(directory, "campaign"), catalog, rows)
        build_seconds = measure_command("build", campaign, "--workers", 1).seconds
    videos = catalog.rename(columns={"id": "video_id", "length": "duration"})
    valid_rows = rows.query("start_time <= end_time").merge(videos).query("start_time < duration")
    annotations = index_annotations(
        *(convert_to_milliseconds(pa.Table.from_pandas(frame)) for frame in (valid_rows, videos))
    )
    seconds, _ = measure_best_time(1, lambda: _estimate_quality(annotations))
    share = seconds / (build_seconds - seconds)
    print_result(
        f"quality estimates, in a build of {build_seconds:.1f} s",
        f"{seconds:.2f} s",
        f"adds {share:.1%} (target {MAX_SHARE:.0%}: {'met' if share < MAX_SHARE else 'MISSED'})",
    )


def _estimate_quality(annotations: Annotations) -> None:
    trials = run_trials(annotations)
    find_partial_annotations(trials)
    list_example_candidates(trials)
    comparison = summarize_trials(trials)
    estimate_annotator_errors(comparison.pairs)
    estimate_completeness(comparison)
