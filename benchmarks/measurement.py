"""Time commands and functions, compare their output tables, and print the results."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
import psutil
import pyarrow as pa

Result = TypeVar("Result")


class Measurement(NamedTuple):
    """The wall-clock time and peak memory of a command."""

    seconds: float
    peak_gb: float
    """The peak total RSS of the command and its child processes, including mapped files."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


def measure_module(*arguments: object) -> Measurement:
    """Measure `python -m` with `arguments`, and exit with its stderr if it fails."""
    command = [sys.executable, "-m", *map(str, arguments)]
    # Let a checkout cache its bytecode, as an installed package and the baselines' libraries do.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    os.sync()  # Otherwise, flushing the generated files would compete with the command for I/O.
    with tempfile.TemporaryFile() as stderr_file, ThreadPoolExecutor() as executor:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=stderr_file, env=environment
        )
        peak_future = executor.submit(_sample_peak_memory, process)
        exit_status, seconds = process.wait(), time.perf_counter() - start_time
        if exit_status:
            stderr_file.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{stderr_file.read().decode()}")
    return Measurement(seconds, peak_future.result() / 1e9)


def _sample_peak_memory(process: subprocess.Popen[bytes]) -> int:
    """Return the peak total RSS in bytes of `process` and its descendants, once it has exited.

    Sampling is infrequent, because it takes CPU time from a command that uses every core.
    """
    peak_bytes = 0
    while process.returncode is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            process_tree = [parent, *parent.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
        time.sleep(0.1)
    return peak_bytes


def measure_command(*arguments: object, run_count: int = 1) -> Measurement:
    """Run `scenefold` with `arguments` `run_count` times, and aggregate the measurements."""
    return aggregate_measurements(
        [measure_module("scenefold", *arguments) for _ in range(run_count)]
    )


def aggregate_measurements(measurements: list[Measurement]) -> Measurement:
    """Return the median time and the maximum peak memory of `measurements`."""
    return Measurement(
        statistics.median(run.seconds for run in measurements),
        max(run.peak_gb for run in measurements),
    )


def get_data_directory() -> Path:
    """Return the directory named by `SCENEFOLD_DATA`, or exit if it is unset."""
    if "SCENEFOLD_DATA" not in os.environ:
        raise SystemExit("Set SCENEFOLD_DATA to the test data directory: see CONTRIBUTING.md.")
    return Path(os.environ["SCENEFOLD_DATA"])


def create_paper_workspace(data_directory: Path, workspace: Path) -> None:
    """Create `workspace` with the Charades catalog and the paper's labels, without building it."""
    catalog = data_directory / "charades/Charades_v1_test.csv"
    measure_command("init", workspace, "--catalog", catalog)
    shutil.copytree(data_directory / "human-actions", workspace / "submissions/paper")


def measure_best_time(run_count: int, function: Callable[[], Result]) -> tuple[float, Result]:
    """Call `function` `run_count` times, and return the minimum seconds and the last result."""
    durations_s = []
    for _ in range(run_count):
        start_time = time.perf_counter()
        result = function()
        durations_s.append(time.perf_counter() - start_time)
    return min(durations_s), result


def require_equal_rows(description: str, actual: pa.Table, expected: pa.Table) -> None:
    """Exit unless `actual` has the rows of `expected`, in any order, on the latter's columns."""
    connection = duckdb.connect()
    connection.register("actual", actual.select(expected.column_names))
    connection.register("expected", expected)
    if (
        len(actual) != len(expected)
        or connection.sql("FROM actual EXCEPT FROM expected LIMIT 1").fetchall()
    ):
        raise SystemExit(f"The results differ: {description}")


def print_result(description: str, value: object, comparison: str = "") -> None:
    """Print one aligned line of the benchmark report."""
    print(f"{description:<52}{value!s:>22}  {comparison}", flush=True)


def format_speedup(ratio: float, target: float, description: str) -> str:
    """Format the speedup `ratio`, and whether it reaches `target`."""
    return (
        f"{ratio:.1f}× {description} (target {target:g}×: {'met' if ratio >= target else 'MISSED'})"
    )
