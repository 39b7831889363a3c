"""Runs the services and health checks of docker-compose.yml on loopback, without Docker."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from airflow_processes import (
    AirflowClient,
    build_environment,
    build_make_command,
    find_free_ports,
    run_checked,
    run_command,
    run_service,
    wait_until,
)
from campaigns import REPOSITORY, Campaign

AIRFLOW_SERVICES = ("api-server", "scheduler", "dag-processor", "worker")


def run_compose_config(program, env_file):
    """Run `docker-compose config` with `env_file` and return the completed process."""
    command = [program("docker-compose"), "--env-file", env_file, "config", "--format", "json"]
    return run_command(command, cwd=REPOSITORY)


def load_compose_services(program, campaign, env_file):
    """Write secrets for `campaign` to `env_file`, and return the resolved service definitions."""
    run_checked(build_make_command("secrets", WORKSPACE=campaign.root, ENV_FILE=env_file))
    result = run_compose_config(program, env_file)
    assert result.returncode == 0, result.stdout
    return json.loads(result.stdout)["services"]


@dataclass
class Cluster:
    """A running cluster. Each health check is a command and its environment."""

    api: AirflowClient
    campaign: Campaign
    workers: list[psutil.Popen]
    health_checks: list[tuple[list[str], dict[str, str]]]


@contextmanager
def run_postgres(program, settings, port, log_path):
    """Run a temporary PostgreSQL server on `port`, with the user and password in `settings`."""
    binaries = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    user, password = settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"]
    # PostgreSQL refuses to run as root, and other users cannot enter root's pytest directories.
    with tempfile.TemporaryDirectory() as directory:
        process_options = {"cwd": directory, "user": "nobody" if os.getuid() == 0 else None}
        if process_options["user"]:
            shutil.chown(directory, process_options["user"])
        Path(directory, "password").write_text(password)
        Path(directory, "password").chmod(0o644)
        initdb_options = [
            "-U",
            user,
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        run_checked([binaries / "initdb", *initdb_options, "data"], **process_options)
        address_options = ["-h", "127.0.0.1", "-p", str(port)]
        server_command = [
            binaries / "postgres",
            "-D",
            "data",
            "-F",
            "-k",
            directory,
            *address_options,
        ]
        with run_service(server_command, log_path, **process_options):
            wait_until(
                lambda: run_command([binaries / "pg_isready", *address_options]).returncode == 0
            )
            createdb_command = [binaries / "createdb", *address_options, "-U", user, user]
            run_checked(createdb_command, build_environment(PGPASSWORD=password))
            yield


@contextmanager
def run_cluster(program, campaign, directory, **settings):
    """Yield a `Cluster` with two workers that logs to `directory`.

    `program` resolves an executable by name. `settings` are extra environment variables.
    """
    home = directory / "airflow"
    home.mkdir()
    api_port, postgres_port, redis_port = find_free_ports(3)
    services_json = json.dumps(load_compose_services(program, campaign, directory / "env"))
    for container_value, local_value in {
        "$$": "$",
        '"/workspace"': f'"{campaign.root}"',
        "/opt/airflow": home,
        "/opt/scenefold": REPOSITORY,
        "api-server:8080": f"127.0.0.1:{api_port}",
        "localhost:8080": f"127.0.0.1:{api_port}",
        "postgres:5432": f"127.0.0.1:{postgres_port}",
        "redis:6379": f"127.0.0.1:{redis_port}",
    }.items():
        services_json = services_json.replace(container_value, str(local_value))
    services = json.loads(services_json)

    def build_service_environment(name, hostname=""):
        service_settings = {
            key: value for key, value in services[name]["environment"].items() if value
        }
        local_settings = {
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": api_port,
            "HOSTNAME": hostname,
            "SCENEFOLD_SCHEDULE": "none",
        }
        return build_environment(**service_settings | local_settings | settings)

    def build_health_check(name, hostname):
        kind, *check = services[name]["healthcheck"]["test"]
        return (["sh", "-c", *check] if kind == "CMD-SHELL" else check), build_service_environment(
            name, hostname
        )

    with ExitStack() as exit_stack:

        def start_service(name, hostname, *options):
            command = [*services[name]["command"], *options]
            log_path = directory / f"{hostname}.log"
            return exit_stack.enter_context(
                run_service(
                    command, log_path, env=build_service_environment(name, hostname), cwd=home
                )
            )

        database = services["postgres"]["environment"]
        exit_stack.enter_context(
            run_postgres(program, database, postgres_port, directory / "postgres.log")
        )
        program("redis-server")
        start_service(
            "redis", "redis", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""
        )
        run_checked(services["migrate"]["command"], build_service_environment("migrate"))
        hosts = {name: name for name in AIRFLOW_SERVICES} | {"second-worker": "worker"}
        processes = {hostname: start_service(name, hostname) for hostname, name in hosts.items()}
        checks = [build_health_check(name, name) for name in AIRFLOW_SERVICES]

        def is_api_healthy():
            assert all(process.poll() is None for process in processes.values()), directory
            return run_command(*checks[0]).returncode == 0

        wait_until(is_api_healthy)
        password = services["api-server"]["environment"]["ADMIN_PASSWORD"]
        api = AirflowClient(f"http://127.0.0.1:{api_port}", password)
        wait_until(lambda: api("dags")["total_entries"] == 2)
        yield Cluster(api, campaign, [processes["worker"], processes["second-worker"]], checks)
