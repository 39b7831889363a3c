"""The pipeline's phases as Airflow tasks.

Tasks exchange the run directory and partition indices, never tables. Users' copies of `dags/`
import from this module, so the names that they use are public.
"""

from datetime import timedelta
from itertools import pairwise
from typing import Any

from airflow.sdk import TaskGroup, get_current_context
from airflow.sdk.exceptions import AirflowSkipException

from scenefold.orchestration.assets import emit_asset_events, list_assets
from scenefold.orchestration.deployment import RELEASE, SELECTION
from scenefold.orchestration.operators import scenefold_task
from scenefold.orchestration.waiting_operator import WaitingOperator
from scenefold.pipeline.phases import Phase, list_phases_through

RUN_DIRECTORY = "{{ ti.xcom_pull(task_ids='plan') }}"
"""The result of `plan` as a template, which adds no edge from `plan` to the task that takes it."""

_GROUP_NAMES = {
    "reading": "Read inputs",
    "processing": "Validate and merge",
    "staging": "Stage release",
}
_TASK_LAYOUT = {
    Phase.RANK: ("reading", "Rank catalog"),
    Phase.INGEST: ("reading", "Read submissions"),
    Phase.SELECT: ("reading", "Select videos"),
    Phase.PROBE: ("reading", "Measure videos"),
    Phase.SPLIT: ("processing", "Split into shards"),
    Phase.VALIDATE: ("processing", "Validate rows"),
    Phase.WORDS: ("processing", "Build vocabulary"),
    Phase.MERGE: ("processing", "Merge labels"),
    Phase.COLLECT: ("processing", "Aggregate shards"),
    Phase.WRITE: ("staging", "Write tables"),
    Phase.STAGE: ("staging", "Assemble release"),
}
"""The group id and the display name of each phase's task."""

_TASK_OPTIONS_BY_PHASE: dict[Phase, dict[str, Any]] = {
    Phase.PROBE: {"execution_timeout": timedelta(hours=6)}
}


@scenefold_task(task_display_name="Select videos", outlets=[SELECTION])
def select_videos() -> None:
    """Rank the catalog's videos and write `build/selection.parquet`."""
    from scenefold.orchestration.lineage import record_selection_lineage
    from scenefold.orchestration.runs import open_current_workspace
    from scenefold.pipeline.video_selection import select_with_limit

    workspace = open_current_workspace()
    selection = select_with_limit(workspace, get_current_context()["params"]["limit"])
    counts = {"catalog": selection.catalog_size, "selected": len(selection.videos)}
    emit_asset_events([SELECTION], {"workspace": str(workspace.root), **counts})
    record_selection_lineage(workspace, selection.catalog_size, len(selection.videos))


@scenefold_task(task_display_name="Plan build", trigger_rule="all_done")
def plan() -> str:
    """Snapshot the build's inputs and return the run directory. Skip the build if none changed."""
    from scenefold.core.summary import Summary
    from scenefold.orchestration.runs import open_current_workspace, report_outcome, start_build

    plan_result = start_build(workspace := open_current_workspace())
    if isinstance(plan_result, Summary):
        report_outcome(workspace, plan_result)
        raise AirflowSkipException(f"Nothing changed since {plan_result.version}.")
    return str(plan_result)


def phase_tasks(run_directory: Any) -> list[Any]:
    """Return the task of each phase before `publish`, and the gate after `collect`, in order.

    The task before a partitioned phase returns the partitions over which that phase is mapped.
    """
    groups = {
        group_id: TaskGroup(group_id, group_display_name=name, prefix_group_id=False)
        for group_id, name in _GROUP_NAMES.items()
    }
    tasks: list[Any] = []
    for phase, next_phase in pairwise(list_phases_through(Phase.PUBLISH)):
        group_id, display_name = _TASK_LAYOUT[phase]
        create_task = scenefold_task(
            task_id=phase.task_id,
            task_display_name=display_name,
            task_group=groups[group_id],
            doc_md=f"{phase.description}.",
            **_TASK_OPTIONS_BY_PHASE.get(phase, {}),
        )
        arguments = {"run_directory": run_directory, "phase_name": phase.name}
        if phase.partitioning:
            mapped_task = create_task(_execute_partitions).partial(**arguments)
            tasks.append(mapped_task.expand(partitions=tasks[-1]))
        elif phase is Phase.COLLECT:
            tasks += [create_task(_execute_phase)(**arguments), gate(run_directory)]
        else:
            tasks.append(create_task(_execute_phase)(**arguments, next_phase_name=next_phase.name))
    return tasks


def _execute_phase(
    run_directory: str, phase_name: str, next_phase_name: str | None = None
) -> list[list[int]] | None:
    """Execute `phase_name`, and return the pending partitions of `next_phase_name`, if given."""
    from scenefold.orchestration import runs

    run = runs.execute_phase(run_directory, phase := Phase[phase_name])
    if phase is Phase.STAGE:
        runs.stop_if_refused(run, phase)
    return runs.assign_partitions_to_tasks(run, Phase[next_phase_name]) if next_phase_name else None


def _execute_partitions(run_directory: str, phase_name: str, partitions: list[int]) -> None:
    from scenefold.orchestration.runs import execute_phase

    for partition in partitions:
        execute_phase(run_directory, Phase[phase_name], partition)


@scenefold_task(task_display_name="Quality gate")
def gate(run_directory: str) -> list[list[int]]:
    """Fail with the gate's reasons if it refused the data, after writing the dashboard."""
    from scenefold.orchestration import runs

    runs.stop_if_refused(run := runs.open_run(run_directory), Phase.COLLECT)
    return runs.assign_partitions_to_tasks(run, Phase.WRITE)


@scenefold_task(task_display_name="Approve", decorated_operator_class=WaitingOperator)
def approve(run_directory: str) -> None:
    """Request approval of the staged release if it needs any, and fail if it is rejected."""
    from scenefold.orchestration import runs
    from scenefold.orchestration.approval import request_approval_if_needed
    from scenefold.pipeline.finalize import apply_approval_status

    run = runs.open_run(run_directory)
    request_approval_if_needed(run, get_current_context()["params"]["approval"])
    apply_approval_status(run, ask=False)
    runs.stop_if_refused(run, Phase.STAGE)


@scenefold_task(task_display_name="Publish", outlets=[RELEASE])
def publish(run_directory: str) -> None:
    """Move the staged release into `releases/`. If there is none, skip and emit no asset event."""
    from scenefold.orchestration import runs
    from scenefold.orchestration.lineage import record_release_lineage

    run = runs.execute_phase(run_directory, Phase.PUBLISH)
    runs.stop_if_refused(run, Phase.PUBLISH)
    summary = run.load_summary()
    if summary.outcome != "published" or not run.staging_directory.exists():
        raise AirflowSkipException("This run has no release to publish.")
    emit_asset_events(
        [RELEASE, *list_assets(run.workspace).releases],
        summary.model_dump(include={"version", "release", "counts", "changes"}),
    )
    record_release_lineage(run)


@scenefold_task(
    task_display_name="Report", multiple_outputs=False, trigger_rule="none_failed_min_one_success"
)
def report(run_directory: str) -> dict[str, Any]:
    """Write the findings and the dashboard, and send the quality metrics."""
    from scenefold.orchestration import runs

    # The trigger rule starts this task anyway in a DAG that has an edge from `plan` to it.
    if runs.has_task_state("approve", "skipped"):
        raise AirflowSkipException("The approval request became obsolete.")
    return runs.finish_run(runs.open_run(run_directory), Phase.PUBLISH).model_dump()
