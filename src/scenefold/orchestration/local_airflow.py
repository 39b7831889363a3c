"""`make demo` and `make airflow`: single-machine Airflow with SQLite and a separate home."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import httpx2
import psutil

from scenefold.cli.terminal import report_build_outcome, shorten_path
from scenefold.core.errors import ScenefoldError
from scenefold.core.summary import SUMMARY_FILE, Summary
from scenefold.orchestration import BUILD_DAG_ID, FAILURE_LOG_PREFIX
from scenefold.release import store
from scenefold.release.approval import is_approval_pending
from scenefold.workspace import Workspace

_HOST = "127.0.0.1"
_SHUTDOWN_TIMEOUT_SECONDS = 10
# `airflow standalone` would also serve the tasks' logs, on every interface.
_COMPONENT_COMMANDS = {
    "api-server": "api-server",
    "scheduler": "scheduler --skip-serve-logs",
    "dag-processor": "dag-processor",
    "triggerer": "triggerer --skip-serve-logs",
}
_BUILD_DAG_ENDPOINT = f"/api/v2/dags/{BUILD_DAG_ID}"


@dataclass
class LocalAirflow:
    """Runs Airflow commands with `environment`, logging each to a file in `home`."""

    home: Path
    workspace: Workspace
    environment: dict[str, str]

    def get_log_path(self, name: str) -> Path:
        """Return the path of the log file `name`."""
        return self.home / f"{name}.log"

    def start_command(self, name: str, *commands: str) -> "subprocess.Popen[bytes]":
        """Start the `airflow` `commands` in one process, with its output in the log `name`."""
        with self.get_log_path(name).open("wb") as log_file:
            return subprocess.Popen(
                [sys.executable, "-m", "scenefold.orchestration.launcher", *commands],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
            )

    def run_command(self, name: str, *commands: str) -> None:
        """Run the `airflow` `commands`, print their duration, and raise if one fails."""
        click.echo("\n".join(f"airflow {command:<32}" for command in commands), nl=False)
        start_time = time.monotonic()
        exit_code = self.start_command(name, *commands).wait()
        click.echo(f"{'failed' if exit_code else 'done'} in {time.monotonic() - start_time:.0f} s")
        if exit_code:
            raise self.create_error(name)

    def check_dags(self) -> None:
        """Raise if a DAG has an import error; Airflow would start without it and build nothing."""
        if self.start_command("dags", "dags list-import-errors --local --output json").wait():
            lines = self.get_log_path("dags").read_text("utf-8", "replace").splitlines()
            import_errors = [
                entry for line in lines if line.startswith("[{") for entry in json.loads(line)
            ]
            causes = {entry["error"].splitlines()[-1].split(": ", 1)[-1] for entry in import_errors}
            raise self.create_error("dags", sorted(causes))

    def create_error(self, name: str, causes: Sequence[str] = ()) -> click.ClickException:
        """Return the error for the failed command `name`, with `causes` or a log excerpt."""
        lines = self.get_log_path(name).read_text("utf-8", "replace").splitlines()
        reasons = [
            line.partition(FAILURE_LOG_PREFIX)[2] for line in lines if FAILURE_LOG_PREFIX in line
        ]
        message_lines = [f"{name} failed.", *(causes or reasons or lines[-5:])]
        return click.ClickException(
            "\n  ".join(message_lines) + f"\nIts log is {shorten_path(self.get_log_path(name))}."
        )


@click.group()
@click.option("--home", type=click.Path(path_type=Path, resolve_path=True), required=True)
@click.option("--workspace", "directory", required=True)
@click.pass_context
def main(context: click.Context, home: Path, directory: str) -> None:
    """Run the DAGs and the plugin of the checkout in the working directory."""
    try:
        workspace = Workspace.open(directory)
    except ScenefoldError as error:
        raise click.ClickException(str(error)) from error
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Override inherited settings, which could point to another Airflow installation's database.
    environment = os.environ | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path("dags").resolve()),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(Path("plugins").resolve()),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
        "AIRFLOW__LOGGING__LOG_FORMAT": "%(asctime)s %(levelname)s %(message)s",
        "SCENEFOLD_WORKSPACE": str(workspace.root),
    }
    context.obj = LocalAirflow(home, workspace, environment)


@main.command()
@click.pass_obj
def demo(airflow: LocalAirflow) -> None:
    """Run both DAGs once, without a scheduler, and print the build summary."""
    workspace = airflow.workspace
    if is_approval_pending(workspace):  # Without a server, nobody could respond.
        raise click.ClickException(
            "A release awaits approval. "
            f"Run `scenefold approve {shorten_path(workspace.root)}` first."
        )
    airflow.environment["SCENEFOLD_APPROVAL"] = "false"
    releases = store.open_release_store(workspace)
    previous_version = store.find_newest_version(releases)
    airflow.run_command(
        "demo", "db migrate", "dags test scenefold_select", f"dags test {BUILD_DAG_ID}"
    )
    click.echo(f"Airflow's logs are in {shorten_path(airflow.home)}.\n")
    summary = Summary.model_validate_json((workspace.build / SUMMARY_FILE).read_bytes())
    if store.find_newest_version(releases) == previous_version:
        summary.outcome, summary.changes = "unchanged", {}
    report_build_outcome(workspace.root, summary)


@main.command()
@click.option("--port", type=click.IntRange(1, 65535), required=True)
@click.pass_obj
def serve(airflow: LocalAirflow, port: int) -> None:
    """Run a scheduler and the UI on loopback, until interrupted."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise click.ClickException(f"{error.strerror}. Choose another with PORT=N.") from error
    url, passwords_path = f"http://{_HOST}:{port}", airflow.home / "passwords.json"
    if not passwords_path.exists():
        passwords_path.touch(mode=0o600)
        passwords_path.write_text(json.dumps({"admin": secrets.token_hex(12)}))
    cpu_count = str(os.cpu_count() or 1)
    airflow.environment |= {
        "AIRFLOW__API__HOST": _HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords_path),
        "AIRFLOW__CORE__PARALLELISM": cpu_count,
        "AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": cpu_count,
        "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    }
    airflow.run_command("migrate", "db migrate")
    airflow.check_dags()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: sys.exit(0))
    with ExitStack() as exit_stack:
        processes = {}
        for name, command in _COMPONENT_COMMANDS.items():
            processes[name] = exit_stack.enter_context(airflow.start_command(name, command))
            exit_stack.callback(_stop_process, processes[name])

        def sleep_and_check_processes() -> None:
            time.sleep(1)
            for name, process in processes.items():
                if process.poll() is not None:
                    raise airflow.create_error(name)

        while not _is_healthy(url):
            sleep_and_check_processes()
        password = json.loads(passwords_path.read_text())["admin"]
        while not (status_message := _trigger_build(url, password, airflow.workspace)):
            sleep_and_check_processes()
        click.echo(
            f"{status_message}: {url}\n"
            f"Log in as admin, with the password in {shorten_path(passwords_path)}. "
            "Ctrl-C stops it."
        )
        while True:
            sleep_and_check_processes()


def _trigger_build(url: str, password: str, workspace: Workspace) -> str | None:
    """Trigger a build unless the DAG is paused, and return a status message.

    Returns None if the DAG is not loaded yet.
    """
    with httpx2.Client(base_url=url, trust_env=False, timeout=None) as client:
        login = client.post("/auth/token", json={"username": "admin", "password": password})
        client.headers["Authorization"] = (
            f"Bearer {login.raise_for_status().json()['access_token']}"
        )
        dag = client.get(_BUILD_DAG_ENDPOINT).json()
        if dag.get("is_stale", True) or dag["has_import_errors"]:
            return None
        if dag["is_paused"]:
            return "Airflow is up, but scenefold_build is paused, so nothing is being built"
        active_runs = client.get(
            f"{_BUILD_DAG_ENDPOINT}/dagRuns", params={"state": ["queued", "running"]}
        )
        run_request = {"logical_date": None, "conf": {"workspace": str(workspace.root)}}
        client.post(f"{_BUILD_DAG_ENDPOINT}/dagRuns", json=run_request).raise_for_status()
    if active_runs.json()["dag_runs"]:
        return (
            f"Airflow will build {shorten_path(workspace.root)} once the run in progress has ended"
        )
    return f"Airflow is building {shorten_path(workspace.root)}, and will again on its schedule"


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    """Terminate `process`, and kill its process tree if it has not exited after the timeout.

    LocalExecutor can wait indefinitely for an idle worker.
    """
    process.terminate()
    try:
        process.wait(_SHUTDOWN_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _is_healthy(url: str) -> bool:
    try:
        health = httpx2.get(f"{url}/api/v2/monitor/health", trust_env=False).json()
    except httpx2.TransportError:
        return False
    return all(component["status"] == "healthy" for component in health.values())


if __name__ == "__main__":
    main()
