"""Measure Airflow's overhead: the DAG on two Celery workers against `scenefold build`."""

import shutil
import statistics
import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.build import RUN_COUNT, CampaignGenerator, delete_build_outputs
from benchmarks.campaign import generate_campaign, tile_paper_data, write_campaign
from benchmarks.measurement import measure_command, print_result, require_equal_rows
from scenefold import open_release

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))

from airflow_processes import AirflowClient, wait_until
from campaigns import Campaign, find_program
from clusters import run_cluster

MAX_TIME_RATIO = 2


def main(row_count: int) -> None:
    """Compare the DAG with the command on a synthetic and a tiled campaign of `row_count` rows."""
    for name, generator in (("synthetic", generate_campaign), ("tiled", tile_paper_data)):
        with TemporaryDirectory() as temporary_directory:
            _compare_dag_with_cli(name, generator, row_count, Path(temporary_directory))


def _compare_dag_with_cli(
    name: str, generator: CampaignGenerator, row_count: int, temporary_directory: Path
) -> None:
    campaign = temporary_directory / "campaign"
    write_campaign(campaign, *generator(row_count))
    durations_s = []
    # Time the command before starting Airflow, whose idle services would slow it down.
    for _ in range(RUN_COUNT):
        delete_build_outputs(campaign)
        durations_s.append(measure_command("build", campaign).seconds)
    command_s = statistics.median(durations_s)
    expected = open_release(shutil.move(campaign / "releases", temporary_directory)).arrow("facts")

    with run_cluster(find_program, Campaign(campaign), temporary_directory) as cluster:
        durations_s = []
        for _ in range(RUN_COUNT):
            delete_build_outputs(campaign)
            durations_s.append(_time_dag_run(cluster.api))
        unchanged_s = _time_dag_run(cluster.api)
    require_equal_rows("the DAG's facts", open_release(campaign).arrow("facts"), expected)
    ratio = statistics.median(durations_s) / command_s
    status = "met" if ratio <= MAX_TIME_RATIO else "MISSED"
    print_result(f"the command, {row_count:,} {name} rows", f"{command_s:.2f} s")
    print_result(
        "  the DAG on two Celery workers",
        f"{statistics.median(durations_s):.2f} s",
        f"{ratio:.1f}× the command's time (target {MAX_TIME_RATIO}×: {status})",
    )
    print_result("  the DAG, nothing changed", f"{unchanged_s:.2f} s")


def _time_dag_run(api: AirflowClient) -> float:
    """Trigger the build DAG, and return the seconds from queuing to completion per Airflow."""
    run = api.trigger_dag("scenefold_build")
    if wait_until(lambda: api.get_final_state(run)) != "success":
        raise SystemExit("The DAG failed.")
    queued_at, ended_at = (
        datetime.fromisoformat(api(run)[key]) for key in ("queued_at", "end_date")
    )
    return (ended_at - queued_at).total_seconds()
