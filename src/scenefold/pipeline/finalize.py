"""The end of a run, which may wait for approval between staging and publishing."""

from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.summary import Summary
from scenefold.pipeline.executor import execute_partition
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.resources import StepContext
from scenefold.pipeline.run import Run
from scenefold.release.approval import check_approval
from scenefold.release.reader import Release
from scenefold.release.request_diff import RequestDiff
from scenefold.release.storage import LocalDirectory
from scenefold.workspace.approvals import edit_approvals
from scenefold.workspace.decision_log import read_log, require_unchanged_log


def open_staged_release(run: Run) -> Release:
    """Open the release that `run` has staged."""
    return Release.from_location(LocalDirectory(run.staging_directory))


def apply_approval_status(run: Run, ask: bool) -> Summary:
    """Mark a staged `run` "awaiting" or "refused" unless it may publish. `ask` needs approval."""
    summary = run.load_summary()
    if summary.outcome in ("staged", "awaiting"):
        summary.outcome, summary.reasons, summary.request = "staged", [], None
        release = open_staged_release(run)
        with edit_approvals(run.workspace) as approvals:
            summary = check_approval(summary, release.manifest, approvals, ask) or summary
            if summary.outcome == "awaiting":
                RequestDiff(run.workspace, release).save_change_keys(approvals)
        run.save_summary(summary)
    return summary


def require_planned_decisions(run: Run) -> None:
    """Raise `DecisionsChangedError` if the active decisions have changed since planning `run`."""
    require_unchanged_log(run.workspace, read_log(run.input_directory / "decisions"))


def write_interim_report(run: Run) -> None:
    """Show the staged release of `run` on the dashboard, without finishing the run."""
    execute_partition(StepContext(run, Phase.REPORT))
    run.copy_outputs()


def finish_run(run: Run, progress: ProgressCallback = ignore_progress) -> Summary:
    """Publish the staged release of `run` if permitted, write the report, return the summary."""
    for phase in (Phase.PUBLISH, Phase.REPORT):
        progress(phase.description, 0, 1)
        execute_partition(StepContext(run, phase))
    return run.finish()
