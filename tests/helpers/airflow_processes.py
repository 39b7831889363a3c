"""Starts, controls and stops real Airflow processes."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from campaigns import REPOSITORY

BIN_DIRECTORY = Path(sys.executable).parent
TIMEOUT_SECONDS = 600
"""Long enough that only a real failure exceeds it, even on a busy machine."""


def build_environment(**settings):
    """Return this process's environment with `settings`, and no inherited Airflow settings."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AIRFLOW", "SCENEFOLD"))
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise every task recompiles.
    path = f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"PATH": path} | {name: str(value) for name, value in settings.items()}


def run_command(command, env=None, **options):
    """Run `command` and return the completed process, with stderr merged into stdout."""
    return subprocess.run(
        command,
        env=env or build_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS,
        **options,
    )


def run_checked(command, env=None, **options):
    """Run `command`, assert that it succeeds, and return its output."""
    result = run_command(command, env, **options)
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


def build_make_command(target, **variables):
    """Return the `make` command for `target` and `variables`, using the installed packages."""
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return ["make", "-sC", REPOSITORY, target, f"BIN={BIN_DIRECTORY}", "INSTALLED=", *assignments]


def find_free_ports(count):
    """Return `count` distinct unused loopback ports."""
    with ExitStack() as exit_stack:
        servers = [
            exit_stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def wait_until(condition):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out after {TIMEOUT_SECONDS} seconds."
        time.sleep(0.5)
    return result


@contextmanager
def run_service(command, log_path, **options):
    """Start `command`, logging to `log_path`, and terminate its process tree on exit."""
    with log_path.open("wb") as output:
        process = psutil.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        processes = get_process_tree(process)
        for child in processes:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        for child in psutil.wait_procs(processes, timeout=1)[1]:
            with suppress(psutil.NoSuchProcess):
                child.kill()


def get_process_tree(process):
    """Return `process` and its descendants, or an empty list if it has exited."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def get_listening_addresses(process):
    """Return the addresses on which `process` and its descendants listen."""
    addresses = set()
    for child in get_process_tree(process):
        with suppress(psutil.NoSuchProcess):
            addresses |= {tuple(c.laddr) for c in child.net_connections() if c.status == "LISTEN"}
    return addresses


class AirflowClient:
    """A client for Airflow's REST API, logged in as admin."""

    def __init__(self, url, password):
        self.url, self.password = url, password
        login = {"username": "admin", "password": password}
        response = httpx2.post(
            f"{url}/auth/token", json=login, timeout=TIMEOUT_SECONDS, trust_env=False
        )
        self.token = response.raise_for_status().json()["access_token"]

    def __call__(self, path, method="GET", **body):
        """Request `path` with the JSON `body`, assert success, and return the response's JSON."""
        response = httpx2.request(
            method,
            f"{self.url}/api/v2/{path}",
            json=body or None,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )
        assert response.is_success, response.text
        return response.json()

    def trigger_dag(self, dag_id, **params):
        """Trigger `dag_id` with `params` and return the new run's API path."""
        dag_run = self(f"dags/{dag_id}/dagRuns", "POST", logical_date=None, conf=params)
        return f"dags/{dag_id}/dagRuns/{dag_run['dag_run_id']}"

    def list_build_runs(self):
        """Return the API paths of the build DAG's runs, oldest first."""
        dag_runs = self("dags/scenefold_build/dagRuns?order_by=id")["dag_runs"]
        return [f"dags/scenefold_build/dagRuns/{dag_run['dag_run_id']}" for dag_run in dag_runs]

    def get_final_state(self, run_path):
        """Return the final state of the run at `run_path`, or None if it has not finished."""
        state = self(run_path)["state"]
        return state if state in ("success", "failed") else None

    def list_task_instances(self, run_path, **filters):
        """Return the task instances of the run at `run_path` that match `filters`."""
        return self(f"{run_path}/taskInstances?limit=100&{httpx2.QueryParams(filters)}")[
            "task_instances"
        ]

    def list_release_events(self):
        """Return the metadata of each `scenefold_release` asset event, oldest first."""
        events = self("assets/events?order_by=timestamp")["asset_events"]
        return [event["extra"] for event in events if event["name"] == "scenefold_release"]
