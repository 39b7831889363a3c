"""Tests of `make demo` and `make airflow` that fail.

`test_packaging.py` runs the demo to its end, and `test_unattended.py` runs the scheduler.
"""

import socket

import pytest

from airflow_processes import (
    build_environment,
    build_make_command,
    find_free_ports,
    run_command,
)
from campaigns import run_cli


@pytest.fixture(autouse=True)
def _require_make(program):
    program("make")


def test_make_demo_fails_with_reason_if_dag_fails(tmp_path):
    demo = tmp_path / "demo"
    assert run_cli("demo", "--no-build", demo).exit_code == 0
    (demo / "catalog.csv").write_text("name,size\nV1,10\n")
    result = run_command(
        build_make_command("demo", WORKSPACE=demo, AIRFLOW_DIRECTORY=tmp_path / "airflow")
    )
    assert result.returncode != 0
    assert "catalog.csv" in result.stdout
    assert len(result.stdout.splitlines()) < 40
    assert "[airflow.task]" not in result.stdout
    assert "Traceback" not in result.stdout


def test_make_airflow_reports_port_in_use(campaign, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = run_command(
            build_make_command(
                "airflow", WORKSPACE=campaign.root, AIRFLOW_DIRECTORY=tmp_path, PORT=port
            )
        )
    assert result.returncode != 0
    assert "PORT=" in result.stdout


def test_make_airflow_reports_dag_import_error(campaign, tmp_path):
    [port] = find_free_ports(1)
    command = build_make_command(
        "airflow", WORKSPACE=campaign.root, AIRFLOW_DIRECTORY=tmp_path, PORT=port
    )
    result = run_command(command, build_environment(SCENEFOLD_APPROVAL="yes"))
    assert result.returncode != 0
    assert "SCENEFOLD_APPROVAL is 'yes'. Set it to true, false or major." in result.stdout
    assert "is building" not in result.stdout
