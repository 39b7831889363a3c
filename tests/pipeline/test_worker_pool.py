"""A parallel build produces the same tables as a sequential one, and leaves no process behind."""

import os
import random
import subprocess
import sys
import threading
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
import pytest

from airflow_processes import build_environment, get_process_tree, wait_until
from campaigns import HEADER, Campaign
from scenefold.core.errors import InterruptedBuildError
from scenefold.pipeline import plan
from scenefold.pipeline.worker_pool import WorkerPool, wait_for_result

SMALL_BATCH_SCRIPT = """
import sys, scenefold
from scenefold.pipeline import plan
plan.FILES_PER_BATCH = 4
print(scenefold.build(sys.argv[1], workers=3).outcome)
"""


def create_campaign_with_errors(directory):
    choose = random.Random(0).choice
    campaign = Campaign.create(directory, {f"V{n}": 20 for n in range(8)})
    campaign.configure(gate={"max_quarantined_percent": 100})
    for number in range(24):
        rows = [
            (
                f"V{number % 8}",
                start,
                start + choose([3, 9, -1]),
                choose(["d1", "d2", "x"]),
                "run",
                "",
            )
            for start in range(1, 15, 2)
        ]
        campaign.submit(f"a{number % 3}/{number}.csv", *rows, header=("video_id", *HEADER))
    return campaign


def test_script_without_main_guard_builds_same_tables_on_three_workers(tmp_path):
    sequential, parallel = (
        create_campaign_with_errors(tmp_path / "sequential"),
        create_campaign_with_errors(tmp_path / "parallel"),
    )
    assert sequential.run("build", "--workers", 1).exit_code == 0
    (script := tmp_path / "script.py").write_text(SMALL_BATCH_SCRIPT)
    command, env = (
        [sys.executable, script, parallel.root],
        build_environment(SCENEFOLD_SHARD_ROWS=30),
    )
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("published\n", "")
    assert parallel.read_release_bytes() == sequential.read_release_bytes()
    assert parallel.read_build_table("findings") == sequential.read_build_table("findings") != []


def test_parallel_build_writes_nothing_to_stderr(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    program = Path(sys.executable).with_name("scenefold")
    command = [program, "build", "--workers", "2", campaign.root]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""


CHILD_PROCESS_SCRIPT = """
import multiprocessing, sys, scenefold
from scenefold.pipeline import plan
plan.FILES_PER_BATCH = 1
daemon = sys.argv[2] == "True"
child = multiprocessing.get_context("fork").Process(
    target=scenefold.build, args=(sys.argv[1], 2), daemon=daemon
)
child.start()
child.join(120)
child.kill()
print(child.exitcode)
"""


@pytest.mark.parametrize("daemon", [False, True])
def test_build_in_multiprocessing_child_terminates(campaign, daemon):
    for video in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video}.csv", f"0,9,d1,run,{video}")
    command = [sys.executable, "-c", CHILD_PROCESS_SCRIPT, campaign.root, str(daemon)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, campaign.list_versions()) == ("0\n", ["1.0.0"]), result.stderr


def test_pool_starts_processes_on_demand_and_stops_them():
    with WorkerPool(3) as pool:
        assert pool.executors == []
        first_process_id = pool.call(os.getpid)
        process_ids = list(map(wait_for_result, pool.submit_to_processes(5, os.getpid)))
        assert process_ids[0] == first_process_id
        assert len({os.getpid(), *process_ids}) == 3
    wait_until(lambda: not any(map(psutil.pid_exists, process_ids)))


def test_dead_process_raises_interrupted_build_error():
    with WorkerPool(2) as pool:
        with pytest.raises(InterruptedBuildError):
            pool.call(os._exit, 1)
        with pytest.raises(InterruptedBuildError):
            pool.call(os.getpid)


def test_one_worker_starts_no_thread_or_process(tmp_path, monkeypatch):
    def fail_to_start(*_):
        pytest.fail("A build with one worker started a thread or a process.")

    campaign = create_campaign_with_errors(tmp_path)
    monkeypatch.setattr(plan, "FILES_PER_BATCH", 4)
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "30")
    monkeypatch.setattr(threading.Thread, "start", fail_to_start)
    monkeypatch.setattr(BaseProcess, "start", fail_to_start)
    assert campaign.run("build", "--workers", 1).exit_code == 0


def start_build(campaign):
    """Start a build of `campaign`, and return its process and its worker process."""
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    command = [sys.executable, "-m", "scenefold", "build", "--workers", "2", campaign.root]
    build = psutil.Popen(command, stderr=subprocess.PIPE, text=True)

    wait_until(lambda: list(campaign.root.glob("build/runs/*")))
    (worker,) = (
        member for member in get_process_tree(build) if "--process-name" in member.cmdline()
    )
    return build, worker


def test_killed_build_leaves_no_worker(campaign):
    build, worker = start_build(campaign)
    build.kill()
    build.communicate(timeout=120)  # Ends when no process has its stderr any more.
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


def test_killed_worker_fails_build_without_traceback(campaign):
    build, worker = start_build(campaign)
    worker.kill()
    errors = build.communicate(timeout=120)[1]
    assert "A worker process terminated" in errors
    assert "Traceback" not in errors
    assert campaign.list_versions() == []
