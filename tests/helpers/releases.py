"""Build, publish and compare releases in tests."""

import json
from uuid import uuid4

from campaigns import run_cli
from scenefold.pipeline.executor import execute_partition, execute_phases
from scenefold.pipeline.phases import Phase, list_phases_through
from scenefold.pipeline.plan import plan_build
from scenefold.pipeline.resources import StepContext
from scenefold.pipeline.run import Run
from scenefold.pipeline.worker_pool import WorkerPool
from scenefold.workspace import Workspace

SAMPLE_ROWS = (
    "0,4,d1,run,",
    "2,6,d1,hold,pillow",
    "3,3,d2,sneeze,",
    "8,10,d2,touch,d1",
    "6,7,d1,sit,",
)


def publish_rows(campaign, *rows, name="ann/V1.csv"):
    """Submit `rows` as the file `name`, assert that a build succeeds, and return its stdout."""
    campaign.submit(name, *rows)
    result = campaign.run("build")
    assert result.exit_code == 0, result.output
    return result.stdout


def run_until_phase(phase_name, campaign):
    """Start a build and return its Run before `phase_name`, as the DAG does to await approval."""
    run = Run(plan_build(Workspace.open(campaign.root), uuid4().hex))
    execute_phases(run, list_phases_through(Phase[phase_name.upper()])[-2], WorkerPool(1))
    return run


def run_stage_phase(run):
    """Execute the `stage` phase of `run`, and return the build summary."""
    execute_partition(StepContext(run, Phase.STAGE))
    return run.load_summary()


def run_publish_phase(run):
    """Execute the `publish` phase of `run`, and return the build summary."""
    execute_partition(StepContext(run, Phase.PUBLISH))
    return run.load_summary()


def read_directory_files(directory):
    """Return the content of every file under `directory`, keyed by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def diff_releases(old_location, new_location):
    """Return the parsed output of `scenefold diff --json` for the two release locations."""
    return json.loads(run_cli("diff", old_location, new_location, "--json").stdout)
