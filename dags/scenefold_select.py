"""### Select the videos to annotate

Ranks the catalog's videos by evidence of multiple people, and writes `build/selection.parquet`.
Trigger it manually to set or remove a limit. It updates the asset `scenefold_selection`, which
triggers `scenefold_build` on the same workspace.

An invalid catalog fails the run without retries, and the task's log identifies the row.
"""

from airflow.sdk import Param, dag

from scenefold.orchestration import deployment, tasks
from scenefold.orchestration.assets import load_configured_assets


@dag(
    description="Select the videos to annotate.",
    schedule=None,
    max_active_runs=1,
    dagrun_timeout=deployment.RUN_TIMEOUT,
    default_args=deployment.task_defaults(),
    params={
        "workspace": deployment.workspace_param(),
        "limit": Param(
            None,
            type=["null", "integer"],
            minimum=1,
            title="Limit",
            description="Select the top N, plus every video that has submissions.",
        ),
    },
    doc_md=__doc__,
    tags=["scenefold"],
)
def scenefold_select() -> None:
    tasks.select_videos.override(inlets=load_configured_assets().catalog)()


scenefold_select()
