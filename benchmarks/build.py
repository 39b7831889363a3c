"""Benchmark `scenefold build`: cold builds against two scripts, rebuilds, and scaling."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
from openpyxl import load_workbook

from benchmarks.campaign import generate_campaign, tile_paper_data, write_campaign
from benchmarks.measurement import (
    Measurement,
    aggregate_measurements,
    format_speedup,
    measure_command,
    measure_module,
    print_result,
    require_equal_rows,
)
from benchmarks.merge_and_model import COMPARED_COLUMNS, add_object_names
from scenefold import open_release
from scenefold.core.arrays import set_columns
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.triplets import TRIPLET
from scenefold.workspace.decision_log import append_decisions, assign_ids_and_timestamps

RUN_COUNT = 3

CampaignGenerator = Callable[[int], tuple[pd.DataFrame, pd.DataFrame]]


def benchmark_synthetic_build(row_count: int) -> None:
    """Benchmark cold builds and rebuilds of a synthetic campaign with `row_count` rows."""
    _benchmark_build_and_rebuilds(generate_campaign, row_count)


def benchmark_tiled_paper_build(row_count: int) -> None:
    """Benchmark cold builds and rebuilds of the paper's data, tiled to `row_count` rows."""
    _benchmark_build_and_rebuilds(tile_paper_data, row_count)


def benchmark_scaling(row_count: int) -> None:
    """Compare the cold build times for `row_count` rows and for ten times as many."""
    with TemporaryDirectory() as temporary_directory:
        small_build, large_build = (
            _benchmark_cold_build(Path(temporary_directory, "small"), generate_campaign, row_count),
            _benchmark_cold_build(
                Path(temporary_directory, "large"), generate_campaign, 10 * row_count, run_count=1
            ),
        )
    ratio = large_build.seconds / small_build.seconds
    print_result(
        "  ten times the rows", f"{ratio:.1f}× the time", "(target: at most 11×, under 4 GB)"
    )


def _benchmark_build_and_rebuilds(generator: CampaignGenerator, row_count: int) -> None:
    """Compare a cold build with the two scripts, and with rebuilds after small changes."""
    with TemporaryDirectory() as temporary_directory:
        campaign = Path(temporary_directory, "campaign")
        cold_build = _benchmark_cold_build(campaign, generator, row_count)
        build_mb, submissions_mb = (
            _get_size_megabytes(campaign / name) for name in ("build", "submissions")
        )
        print_result(
            "  build/ on disk", f"{build_mb:,.0f} MB", f"(target: at most {submissions_mb:,.0f} MB)"
        )

        tuned = _measure_peer("tuned_script", campaign, RUN_COUNT)
        ratio = cold_build.seconds / tuned.seconds
        print_result(
            "  the tuned script",
            tuned,
            f"{ratio:.1f}× its time (target 1.5×: {'met' if ratio <= 1.5 else 'MISSED'})",
        )
        baseline = _measure_peer("lab_script", campaign, run_count=1)
        print_result(
            "  the usual script",
            baseline,
            format_speedup(baseline.seconds / cold_build.seconds, 15, "faster"),
        )

        for description, apply_change, target_speedup in (
            ("nothing changed", lambda *_: None, 10),
            ("one file changed", _edit_workbook, 4),
            ("one new retime decision", partial(_append_decision, "retime"), 4),
            ("one new reject decision", partial(_append_decision, "reject"), 4),
            ("one new same decision", partial(_append_decision, "same"), 3),
        ):
            measurements = []
            for run_index in range(RUN_COUNT):
                apply_change(campaign, run_index)
                measurements.append(measure_command("build", campaign))
            measurement = aggregate_measurements(measurements)
            print_result(
                f"  {description}",
                measurement,
                format_speedup(
                    cold_build.seconds / measurement.seconds, target_speedup, "faster than cold"
                ),
            )


def _benchmark_cold_build(
    campaign: Path, generator: CampaignGenerator, row_count: int, run_count: int = RUN_COUNT
) -> Measurement:
    """Generate a workspace at `campaign`, and measure `run_count` builds without a cache."""
    catalog, rows = generator(row_count)
    write_campaign(campaign, catalog, rows)
    description = f"build, {len(rows):,} rows in {len(list(campaign.rglob('*.xlsx'))):,} workbooks"
    del rows
    measurements = []
    for _ in range(run_count):
        delete_build_outputs(campaign)
        measurements.append(measure_command("build", campaign))
    print_result(description, aggregate_measurements(measurements))
    return aggregate_measurements(measurements)


def _measure_peer(name: str, campaign: Path, run_count: int) -> Measurement:
    """Measure the script `name` on `campaign`, and exit unless it reproduces the latest release."""
    with TemporaryDirectory() as output_directory:
        arguments = (f"benchmarks.peers.{name}", campaign, output_directory)
        measurements = [measure_module(*arguments) for _ in range(run_count)]
        _require_same_tables(campaign, Path(output_directory))
    return aggregate_measurements(measurements)


def delete_build_outputs(campaign: Path) -> None:
    """Delete `build/` and `releases/` from `campaign`, so that the next build is cold."""
    for directory in ("build", "releases"):
        shutil.rmtree(campaign / directory, ignore_errors=True)


def _get_size_megabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6


def _edit_workbook(campaign: Path, run_index: int) -> None:
    """Change one predicate, in a different workbook for each `run_index`."""
    path = sorted(campaign.glob("submissions/*/*.xlsx"))[run_index * 101]
    workbook = load_workbook(path)
    workbook.active["D2"] = "corrected"
    workbook.save(path)


def _append_decision(kind: str, campaign: Path, run_index: int) -> None:
    """Log a decision of `kind` on a published row or its predicate, so the release changes."""
    rows = pq.read_table(campaign / "build/rows.parquet", filters=[("status", "=", "published")])
    rows = rows.filter(pc.field("decision").is_null())
    (row,) = rows.slice((len(rows) // RUN_COUNT + 7) * run_index, 1).to_pylist()
    row_key = {"annotator": row["annotator"], **{name: row[f"read_{name}"] for name in TRIPLET}}
    row_key |= {edge: row[f"stated_{edge}_time"] for edge in ("start", "end")}
    row_fields = {"video_id": row["video_id"], "rows": [row_key]}
    fields_by_kind = {
        "retime": row_fields | {"spans": [[0, 1.5]]},
        "reject": row_fields,
        "same": {"role": "predicate", "word": row_key["predicate"], "target": f"word {run_index}"},
    }
    append_decisions(
        campaign / "decisions",
        assign_ids_and_timestamps([{"kind": kind, "by": "bench", **fields_by_kind[kind]}], []),
    )


def _require_same_tables(campaign: Path, baseline_directory: Path) -> None:
    """Exit unless the latest release has the same tables as `baseline_directory`."""
    release = open_release(campaign)
    for name in COMPARED_COLUMNS:
        actual, expected = (
            convert_to_milliseconds(release.arrow(name)),
            pq.read_table(baseline_directory / f"{name}.parquet"),
        )
        if name == "facts":
            actual = add_object_names(actual, release.arrow("entities"))
        if name != "scenes":
            actual = set_columns(actual, object=pc.fill_null(actual["object"], ""))
        require_equal_rows(f"the script's {name}", actual, expected)
