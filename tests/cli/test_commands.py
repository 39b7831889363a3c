"""Tests of the basic commands and the top-level Python API."""

import os
import random
import subprocess
import sys

import pytest

import scenefold as api
from campaigns import REPOSITORY, Campaign, run_cli
from scenefold.report.reference import render_reference_pages


@pytest.mark.usefixtures("demo_without_videos")
def test_demo_publishes_only_on_first_run(tmp_path):
    first, second = (run_cli("demo", tmp_path / "demo") for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "Published 1.0.0" in first.stdout
    assert "Nothing changed" in second.stdout
    assert len(api.open_release(tmp_path / "demo").pandas("videos")) == 12


def test_diff_output_is_utf_8_regardless_of_code_page(campaign):
    campaign.configure(gate={"max_lost_percent": 100})
    for predicate in ("run", "走る"):
        campaign.submit("ann/V1.csv", f"0,4,d1,{predicate},")
        campaign.run("build")
    arguments = ["diff", campaign.root / "releases/1.0.0", campaign.root]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-m", "scenefold", *arguments]
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert "走る" in output.decode()


def test_demo_rejects_non_empty_directory(campaign):
    assert campaign.run("demo").exit_code == 2


def test_init_rejects_existing_workspace(campaign):
    assert campaign.run("init", "--catalog", campaign.root / "catalog.csv").exit_code == 2


def test_build_outside_workspace_is_usage_error(tmp_path):
    result = run_cli("build", tmp_path)
    assert result.exit_code == 2
    assert "scenefold init" in result.stderr


def test_unknown_setting_is_usage_error(campaign):
    campaign.configure(gate={"max_quarantine": 3})
    result = campaign.run("build")
    assert result.exit_code == 2
    assert "gate.max_quarantine: no such setting" in result.stderr


def test_python_api_builds_and_opens_release(campaign):
    campaign.submit("ann/V1.csv", "0,4.0005,d1,run,", "3,4,d1,run,")
    summary = api.build(campaign.root)
    assert (summary.outcome, summary.version, summary.counts.merged) == ("published", "1.0.0", 1)
    assert api.open_release(summary.release).pandas("labels")["end_time"].tolist() == [4.001]


def test_release_is_independent_of_row_order_and_file_names(tmp_path):
    rng = random.Random(1)
    rows_by_annotator = {
        annotator: [
            f"{(start := rng.randrange(9))},{start + rng.randrange(3)},d1,act {start % 3},"
            for _ in "x" * row_count
        ]
        for annotator, row_count in (("ann", 30), ("bob", 20), ("cy", 25))
    }
    campaigns = [Campaign.create(tmp_path / name) for name in ("one", "two")]
    for annotator, rows in rows_by_annotator.items():
        campaigns[0].submit(f"{annotator}/V1.csv", *rows)
        rng.shuffle(rows)
        campaigns[1].submit(f"{annotator[::-1]}/z/V1.csv", *rows[:9])
        campaigns[1].submit(f"{annotator[::-1]}/a/V1.csv", *rows[9:])
    assert [campaign.run("build").exit_code for campaign in campaigns] == [0, 0]
    assert campaigns[0].read_release_bytes() == campaigns[1].read_release_bytes()


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "scenefold", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "build" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"numpy", "pyarrow", "pydantic", "duckdb", "fastapi"}


def test_generated_reference_pages_are_up_to_date():
    for path, text in render_reference_pages(REPOSITORY / "docs").items():
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_build_escapes_name_that_stdout_cannot_encode(campaign):
    campaign.submit("田中/V1.csv", *(f"{n},9,d1,w{n}," for n in range(9)), "5,1,d1,走る,")
    command = [sys.executable, "-m", "scenefold", "build", campaign.root]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, env=environment, capture_output=True, check=False)
    assert rb"submissions/\u7530\u4e2d/V1.csv, row 11" in result.stdout
    assert b"Traceback" not in result.stderr
