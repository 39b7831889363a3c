"""Runs `airflow dags test` many times in one interpreter, whose startup takes most of a run's time.

As a script, this module is that interpreter. It reads one JSON request per line from stdin.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple
from unittest.mock import patch

from scenefold.orchestration.launcher import run_commands
from validation_cache import install_validation_cache

# Written to airflow_local_settings.py. The variables apply to one run.
LOCAL_SETTINGS = """
import datetime, os

def task_policy(task):
    task.retries, task.retry_delay = 1, datetime.timedelta(milliseconds=1)
    if statement := os.environ.get(f"BEFORE_{task.task_id.upper()}"):
        task.on_execute_callback = [lambda _: exec(statement)]
    if task.task_id in os.environ.get("LINEAGE_TASKS", "").split():
        from airflow.providers.openlineage.utils.selective_enable import enable_lineage

        enable_lineage(task)
"""


class DagRun(NamedTuple):
    """The result of a DAG run."""

    state: str
    log: str
    task_states: dict[str, str]
    failed_tries: dict[str, int]
    """The number of tries of each failed task."""
    asset_events: dict[str, dict]
    """The metadata of the run's asset events, by asset URI."""

    def list_tasks(self, state):
        return {task_id for task_id in self.task_states if self.task_states[task_id] == state}


class DagRunner:
    """The client of the interpreter `process`, which uses the Airflow home directory `home`."""

    def __init__(self, home, process):
        self.home, self._process = home, process

    def run_command(self, command, **variables):
        """Run `airflow COMMAND` with the extra environment `variables`, and return its output."""
        log_path = self.home / "command.log"
        variables = {name: str(value) for name, value in variables.items()}
        print(json.dumps([command, variables, str(log_path)]), file=self._process.stdin, flush=True)
        response = self._process.stdout.readline()
        print(log := log_path.read_text("utf-8"))
        assert response, "The interpreter has exited."
        return log

    def run_dag(self, campaign, dag_id="scenefold_build", options="", **variables):
        """Run `dag_id` with `campaign` as `SCENEFOLD_WORKSPACE`, and return the `DagRun`."""
        [(run_count,)] = self.query_database("select count(*) from dag_run")
        log = self.run_command(
            f"dags test {dag_id} {options}", SCENEFOLD_WORKSPACE=campaign.root, **variables
        )
        runs = self.query_database("select run_id, state from dag_run order by id")
        run_id, state = runs[run_count]
        tasks = self.query_database(
            "select task_id, state, try_number from task_instance where run_id = ? "
            "order by try_number",
            run_id,
        )
        events = self.query_database(
            "select uri, asset_event.extra from asset_event join asset on asset.id = asset_id "
            "where source_run_id = ?",
            run_id,
        )
        return DagRun(
            state,
            log,
            {task_id: state for task_id, state, _ in tasks},
            {task_id: try_count for task_id, state, try_count in tasks if state == "failed"},
            {uri: json.loads(metadata) for uri, metadata in events},
        )

    def query_database(self, sql, *parameters):
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(sql, parameters).fetchall()


@contextmanager
def start_dag_runner(home, environment):
    """Yield a `DagRunner` with a migrated database in `home`."""
    (home / "config").mkdir()
    (home / "config/airflow_local_settings.py").write_text(LOCAL_SETTINGS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as process:
        try:
            runner = DagRunner(home, process)
            runner.run_command("db migrate")
            yield runner
        finally:
            process.kill()


def serve_requests():
    """Execute each request on stdin, and acknowledge it on stdout."""
    responses = os.fdopen(os.dup(1), "w")
    for line in sys.stdin:
        command, variables, log_path = json.loads(line)
        with open(log_path, "wb") as log_file:
            for descriptor in (1, 2):
                os.dup2(log_file.fileno(), descriptor)
        with patch.dict(os.environ, variables), suppress(SystemExit):  # A failed DAG run exits.
            run_commands([command])
        sys.stdout.flush()
        print("done", file=responses, flush=True)


if __name__ == "__main__":
    install_validation_cache()
    serve_requests()
