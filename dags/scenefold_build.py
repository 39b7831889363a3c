"""### Build a release

Pulls the sources, builds the workspace, publishes a release if the gate passes and the data has
changed, and pushes it to the mirror. It runs on `SCENEFOLD_SCHEDULE` and after each
`scenefold_select`, one run at a time. Each task's **Quality** button opens the dashboard.

| Task | State | Meaning and action |
|---|---|---|
| all | skipped | No input has changed, and the mirror is up to date. |
| Pull sources | failed | A source is down. Nothing was removed, and the build went on. |
| Plan build | failed | A setting is invalid, or the unchanged data is still refused. |
| Quality gate | failed | The data is refused. Fix what **Quality** lists first. |
| Approve | awaiting input | Respond under Required Actions, or with `scenefold approve`. |
| Approve | skipped | Newer data replaced the request. The next run asks again. |
| Approve | failed | The release was rejected, or nobody answered in three days. |
| Publish | skipped | Inputs changed, but the data did not. |
| Push to mirror | failed | The release stays published, and the next run pushes it. |
| any other | failed | An input is invalid or changed during the run. The log names it. |

A run uses the inputs from when it was planned: after a fix, start a new run instead of clearing a
task. Publishing is atomic, and a failed run does not modify earlier releases.
See docs/operations.md for details.
"""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Param, chain, dag

from scenefold.orchestration import deployment, tasks, transfers
from scenefold.orchestration.assets import load_configured_assets


@dag(
    description="Pull submissions, build and publish a release, and push it to the mirror.",
    schedule=deployment.build_schedule(),
    catchup=False,
    max_active_runs=1,
    dagrun_timeout=deployment.RUN_TIMEOUT,
    default_args=deployment.task_defaults(),
    params={
        "workspace": deployment.workspace_param(),
        "approval": Param(
            deployment.approval_by_default(),
            type="boolean",
            title="Require approval",
            description="Show the changes and quality metrics for approval before publishing.",
        ),
    },
    doc_md=__doc__,
    tags=["scenefold"],
)
def scenefold_build() -> None:
    assets, run_directory = load_configured_assets(), tasks.RUN_DIRECTORY
    pull = transfers.pull.override(inlets=assets.sources, outlets=assets.submissions)()
    plan = tasks.plan.override(inlets=[*assets.submissions, *assets.catalog])()
    phases = tasks.phase_tasks(run_directory)
    approve = tasks.approve(run_directory)
    publish = tasks.publish.override(outlets=[deployment.RELEASE, *assets.releases])(run_directory)
    report = tasks.report(run_directory)
    push = transfers.push.override(inlets=assets.releases, outlets=assets.mirror)()
    chain(pull, plan, *phases, approve, publish, report, push)
    chain(approve, report)  # A build without a new release skips `publish`, but has a report.

    # Airflow takes a run's state from its last task, and `plan` and `push` run after a failure.
    done = EmptyOperator(
        task_id="done", task_display_name="Done", trigger_rule="none_failed_min_one_success"
    )
    chain([pull, report, push], done)


scenefold_build()
