"""Starts, executes and finishes the build of a DAG run, on behalf of its tasks."""

import logging
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk import conf, get_current_context
from airflow.sdk.observability import stats

from scenefold.core.errors import UsageError
from scenefold.core.garbage_collection import reduce_garbage_collection
from scenefold.core.summary import QUARANTINE_GATE_RULE, Summary
from scenefold.orchestration.callbacks import clear_notified_causes, get_workspace_directory
from scenefold.orchestration.deployment import RUN_TIMEOUT
from scenefold.orchestration.errors import GateFailedError
from scenefold.pipeline.phases import Phase, list_phases_through
from scenefold.pipeline.plan import plan_build
from scenefold.release.approval import reopen_rejected_request
from scenefold.workspace import Workspace

if TYPE_CHECKING:
    from scenefold.pipeline.run import Run

_RUN_OWNER = "airflow"
_RUN_ID_FILE = "dag-run-id"


def open_current_workspace() -> Workspace:
    """Open the workspace of the current DAG run. Raise `UsageError` if none is configured."""
    if not (directory := get_workspace_directory(get_current_context())):
        raise UsageError("No workspace is set. Set SCENEFOLD_WORKSPACE or the `workspace` param.")
    return Workspace.open(directory)


def start_build(workspace: Workspace) -> Path | Summary:
    """Delete abandoned run directories, then plan a build of `workspace`.

    Returns the new run directory, or the previous summary if no input has changed. A failed run's
    directory is retained until this point, so that the run can be resumed.
    """
    for run_directory in workspace.build.glob(f"runs/{_RUN_OWNER}-*"):
        if _is_abandoned(run_directory):
            shutil.rmtree(run_directory, ignore_errors=True)
    # Only an explicit `approval` param repeats a rejected request; a schedule would do so hourly.
    if (get_current_context()["dag_run"].conf or {}).get("approval"):
        reopen_rejected_request(workspace)
    plan_result = plan_build(workspace, _RUN_OWNER)
    if isinstance(plan_result, Path):
        (plan_result / _RUN_ID_FILE).write_text(get_current_context()["run_id"], "utf-8")
    return plan_result


def open_run(run_directory: str) -> "Run":
    """Import the pipeline, and open the run in `run_directory`."""
    reduce_garbage_collection()  # Each task imports the libraries again.
    from scenefold.pipeline.run import Run

    # Great Expectations logs about 200 lines on import.
    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    return Run(run_directory)


def execute_phase(run_directory: str, phase: Phase, partition: int = 0) -> "Run":
    """Execute `partition` of `phase` for the run in `run_directory`, and return the run."""
    run = open_run(run_directory)
    from loky import cpu_count

    from scenefold.pipeline.executor import execute_partition
    from scenefold.pipeline.resources import StepContext

    execute_partition(StepContext(run, phase, partition, core_count=cpu_count()))
    return run


def assign_partitions_to_tasks(run: "Run", phase: Phase) -> list[list[int]]:
    """Distribute the uncached partitions of `phase` round-robin, returning one list per task.

    The task count is capped by Airflow's `max_active_tasks_per_dag` (more tasks would only queue)
    and `max_map_length`. It is at least 1, because Airflow skips the tasks downstream of an empty
    mapping.
    """
    from scenefold.pipeline.executor import restore_cached_partitions

    partitions = restore_cached_partitions(run, phase)
    limits = (conf.getint("core", key) for key in ("max_active_tasks_per_dag", "max_map_length"))
    task_count = max(min(len(partitions), *limits), 1)
    return [partitions[task_index::task_count] for task_index in range(task_count)]


def stop_if_refused(run: "Run", last_phase: Phase) -> None:
    """If `run` is refused after `last_phase`, finish it here and raise `GateFailedError`.

    So the task that found the fault is the one that fails, and the dashboard already explains it.
    """
    outcome = run.load_summary().outcome
    if outcome == "refused" or (outcome == "awaiting" and last_phase is Phase.PUBLISH):
        finish_run(run, last_phase)


def finish_run(run: "Run", last_phase: Phase) -> Summary:
    """Execute the phases after `last_phase`, move the outputs to `build/`, and report them."""
    for phase in list(Phase)[len(list_phases_through(last_phase)) :]:
        for partition in range(run.count_partitions(phase)):
            execute_phase(str(run.directory), phase, partition)
    report_outcome(run.workspace, summary := run.finish())
    return summary


def report_outcome(workspace: Workspace, summary: Summary) -> None:
    """Send the counts of `summary` as gauges. Raise `GateFailedError` if it blocks publishing.

    The message lists quarantined rows only if they caused the gate to fail.
    """
    is_blocked = summary.outcome in ("refused", "awaiting")
    gauges = summary.counts.model_dump(exclude_none=True) | {"refused": int(is_blocked)}
    for name, value in gauges.items():
        stats.gauge(f"scenefold.{name}", value, tags={"workspace": workspace.root.name})
    if is_blocked:
        row_errors = summary.errors if QUARANTINE_GATE_RULE in summary.causes else []
        raise GateFailedError([*summary.reasons, *row_errors], summary.causes or summary.reasons)
    clear_notified_causes(workspace.root, "report")


def has_task_state(task_id: str, state: str) -> bool:
    """Return whether the task `task_id` of the current DAG run is in `state`."""
    context = get_current_context()
    return bool(
        context["ti"].get_ti_count(
            context["dag"].dag_id,
            task_ids=[task_id],
            run_ids=[context["run_id"]],
            states=[state],
        )
    )


def _is_abandoned(run_directory: Path) -> bool:
    """Return whether `run_directory` has expired, or belongs to a finished run or to this run.

    Any other may be in use: `airflow dags test` or another Airflow can build in the same workspace.
    """
    context = get_current_context()
    try:
        if time.time() - run_directory.stat().st_mtime > RUN_TIMEOUT.total_seconds():
            return True
        run_id = (run_directory / _RUN_ID_FILE).read_text("utf-8")
    except FileNotFoundError:
        return False
    return run_id == context["run_id"] or bool(
        context["ti"].get_dr_count(
            context["dag"].dag_id, run_ids=[run_id], states=["success", "failed"]
        )
    )
