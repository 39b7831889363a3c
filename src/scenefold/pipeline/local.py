"""Build on this machine, without Airflow. Slow imports are deferred until there is work to do."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scenefold.core.errors import DecisionsChangedError
from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.summary import Summary
from scenefold.pipeline.failures import discard_failed_runs, record_failure
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.plan import discard_runs, plan_build
from scenefold.pipeline.worker_pool import WorkerPool
from scenefold.release.approval import reopen_rejected_request
from scenefold.workspace import Workspace

MAX_BUILD_ATTEMPTS = 3

_BUILD_OWNER = "local"
_STAGING_OWNER = "staged"

PathLike = str | os.PathLike[str]


@dataclass
class _BuildAttempt:
    workspace: Workspace
    run_directory: Path | None = None


def build(
    workspace: PathLike,
    workers: int | None = None,
    progress: ProgressCallback = ignore_progress,
    ask: bool = False,
) -> Summary:
    """Build `workspace` on `workers` cores, and publish if the gate passes and the data changed.

    A failed gate is a result, not an exception: the summary's `outcome` is then "refused". It is
    "awaiting" if the release needs approval: with `ask`, or after a request that was not approved.
    If a decision is recorded before publishing, the build restarts, up to `MAX_BUILD_ATTEMPTS`.
    """
    with WorkerPool(workers) as pool:
        return build_with_pool(workspace, pool, progress, ask)


def build_with_pool(
    workspace: PathLike, pool: WorkerPool, progress: ProgressCallback, ask: bool = False
) -> Summary:
    """Do the same as `build`, on a `pool` whose processes the caller may have started early."""
    with _lock_and_report_failure(workspace, progress) as attempt:
        if ask:
            reopen_rejected_request(attempt.workspace)
        for _ in range(MAX_BUILD_ATTEMPTS):
            planned = plan_build(attempt.workspace, _BUILD_OWNER)
            if isinstance(planned, Summary):
                return planned
            from scenefold.pipeline import executor, finalize
            from scenefold.pipeline.run import Run

            attempt.run_directory, run = planned, Run(planned)
            try:
                executor.execute_phases(run, Phase.STAGE, pool, progress)
                if finalize.apply_approval_status(run, ask).outcome == "unchanged":
                    finalize.require_planned_decisions(run)
                return finalize.finish_run(run, progress)
            except DecisionsChangedError:
                run.discard_keeping_cache()
                attempt.run_directory = None
        raise DecisionsChangedError(
            f"Nothing was published: the decisions changed during each of {MAX_BUILD_ATTEMPTS} "
            "attempts. Build again while no reviewer is recording decisions."
        )


def stage_release(workspace: PathLike, progress: ProgressCallback = ignore_progress) -> Summary:
    """Build without publishing. If the outcome is "staged", `release` is the staged directory."""
    from scenefold.pipeline import executor, finalize
    from scenefold.pipeline.run import Run

    with _lock_and_report_failure(workspace, progress) as attempt, WorkerPool() as pool:
        discard_runs(attempt.workspace, _STAGING_OWNER)
        planned = plan_build(attempt.workspace, _STAGING_OWNER)
        if isinstance(planned, Summary):
            return planned
        executor.execute_phases(run := Run(planned), Phase.STAGE, pool, progress)
        summary = finalize.apply_approval_status(run, ask=False)
        finalize.write_interim_report(run)
        if summary.outcome != "staged":
            return run.finish()
        return summary.model_copy(update={"release": str(run.staging_directory)})


def publish_staged_release(
    workspace: PathLike, staging_directory: str, progress: ProgressCallback = ignore_progress
) -> Summary:
    """Publish the release that `stage_release` left, or raise `DecisionsChangedError`."""
    from scenefold.pipeline import finalize
    from scenefold.pipeline.run import Run

    with _lock_and_report_failure(workspace, progress) as attempt:
        run_name = Path(staging_directory).parent.name
        attempt.run_directory = attempt.workspace.build / "runs" / run_name
        return finalize.finish_run(Run(attempt.run_directory), progress)


def lock_local_builds(workspace: Workspace) -> AbstractContextManager[object]:
    """Return the lock that every build outside Airflow holds while it runs."""
    return workspace.lock(_BUILD_OWNER)


@contextmanager
def _lock_and_report_failure(root: PathLike, progress: ProgressCallback) -> Iterator[_BuildAttempt]:
    """Hold the workspace's build lock, and pass any exception through `record_failure`."""
    attempt = None
    with ExitStack() as cleanup:  # The run directory must still exist for `record_failure`.
        try:
            attempt = _BuildAttempt(Workspace.open(root))
            progress("Waiting for another build", 0, 1)
            cleanup.enter_context(lock_local_builds(attempt.workspace))
            cleanup.callback(discard_runs, attempt.workspace, _BUILD_OWNER)
            discard_runs(attempt.workspace, _BUILD_OWNER)
            progress("Looking for changes", 0, 1)
            yield attempt
        except (Exception, KeyboardInterrupt) as error:
            run_directory = attempt.run_directory if attempt else None
            reported_error = record_failure(Path(root).resolve(), run_directory, error)
            if reported_error is not error:
                raise reported_error from error
            raise
        discard_failed_runs(attempt.workspace)
