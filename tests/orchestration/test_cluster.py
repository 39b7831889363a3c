"""Tests of the compose file, and of the DAGs on the Celery cluster that it describes."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from airflow_processes import (
    TIMEOUT_SECONDS,
    build_make_command,
    get_process_tree,
    run_checked,
    run_command,
    wait_until,
)
from campaigns import HEADER, REPOSITORY, Campaign, write_csv
from chromium import launch_chromium
from clusters import AIRFLOW_SERVICES, load_compose_services, run_cluster, run_compose_config
from scenefold.report import dashboard

DARK_BACKGROUND = "rgb(16, 19, 24)"


def test_compose_file_is_valid_and_publishes_one_loopback_port(program, campaign, tmp_path):
    services = load_compose_services(program, campaign, tmp_path / "env")
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    for name in AIRFLOW_SERVICES:
        assert services[name]["volumes"][0]["source"] == str(campaign.root)
        build_config = services[name]["build"]
        assert Path(build_config["context"], build_config["dockerfile"]).is_file()


def test_dockerignore_allows_exactly_the_copied_files():
    allowed = (REPOSITORY / ".dockerignore").read_text().splitlines()
    lines = (REPOSITORY / "Dockerfile").read_text().splitlines()
    copied = [name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]]
    assert sorted(copied) == sorted(name[1:] for name in allowed if name.startswith("!"))
    assert all((REPOSITORY / name).exists() for name in copied)


def test_secrets_are_private_random_and_required(program, campaign, tmp_path):
    files = [tmp_path / "first", tmp_path / "second"]
    for file in files:
        run_checked(build_make_command("secrets", WORKSPACE=campaign.root, ENV_FILE=file))
    first_lines, second_lines = (set(file.read_text().splitlines()) for file in files)
    assert {line.split("=")[0] for line in first_lines & second_lines} == {
        "WORKSPACE",
        "WORKSPACE_OWNER",
    }
    assert files[0].stat().st_mode & 0o077 == 0
    overwrite_command = build_make_command("secrets", WORKSPACE=campaign.root, ENV_FILE=files[0])
    assert run_command(overwrite_command).returncode != 0
    assert set(files[0].read_text().splitlines()) == first_lines
    files[1].write_text("\n".join([*first_lines, "SCENEFOLD_APPROVAL=true"]))
    worker = json.loads(run_compose_config(program, files[1]).stdout)["services"]["worker"]
    assert worker["environment"]["SCENEFOLD_APPROVAL"] == "true"
    for line in first_lines:
        files[1].write_text("\n".join(first_lines - {line}))
        assert "run make secrets" in run_compose_config(program, files[1]).stdout


@pytest.fixture(scope="module")
def cluster(program, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    campaign = Campaign.create_from_paper(directory / "paper")
    (directory / "drive").mkdir()
    campaign.configure(sources=[{"url": str(directory / "drive")}])
    settings = {
        "SCENEFOLD_SHARD_ROWS": 2500,
        "SCENEFOLD_APPROVAL": "major",
        "SCENEFOLD_APPROVAL_CHECK_SECONDS": 8,
        "AIRFLOW__SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": 1,
    }
    with run_cluster(program, campaign, directory, **settings) as running_cluster:
        yield running_cluster


@pytest.fixture(scope="module")
def page(cluster, program):
    """Yield Airflow's home page, logged in, in a 1280x720 viewport."""
    with launch_chromium(program) as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page.goto(cluster.api.url)
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", cluster.api.password)
        page.click("[type=submit]")
        page.get_by_role("link", name="Quality", exact=True).wait_for()
        yield page


def test_health_checks_pass(cluster):
    def wait_until_healthy(check):
        return wait_until(lambda: run_command(*check).returncode == 0)

    with ThreadPoolExecutor() as executor:
        assert all(executor.map(wait_until_healthy, cluster.health_checks))


def wait_for_request(api, run_path):
    """Wait until the run at `run_path` awaits approval, and return its request's API path."""

    def list_waiting_tasks():
        assert not api.get_final_state(run_path)
        return api.list_task_instances(run_path, task_id="approve", state="awaiting_input")

    wait_until(list_waiting_tasks)
    return f"{run_path}/taskInstances/approve/-1/hitlDetails"


def respond_in_browser(page, api, run_path, option):
    """Click `option` in the run's request, again if the task was just checking for newer data."""
    request_path = wait_for_request(api, run_path)
    url = f"{api.url}/{run_path.replace('dagRuns', 'runs')}/tasks/approve/required_actions"
    button = page.get_by_test_id(f"hitl-option-{option}")

    def submit_response():
        page.goto(url)
        box = button.bounding_box()
        assert box["x"] + box["width"] < page.viewport_size["width"]
        if button.is_enabled():
            with page.expect_response(lambda response: response.request.method == "PATCH"):
                button.click()
        return api(request_path)["response_received"]

    wait_until(submit_response)


@pytest.fixture(scope="module")
def run_path(cluster):
    """Return the API path of a build that awaits approval of 1.0.0, after one task was killed.

    The tests share this run, because another would take most of a minute.
    """
    api, root = cluster.api, cluster.campaign.root
    api.trigger_dag("scenefold_select")
    [path] = wait_until(api.list_build_runs)

    def list_running_validate_tasks():
        assert not api.get_final_state(path)
        return api.list_task_instances(path, task_id="validate", state="running")

    killed_task = wait_until(list_running_validate_tasks)[0]
    worker_processes = {
        process.pid: process for worker in cluster.workers for process in get_process_tree(worker)
    }
    worker_processes[killed_task["pid"]].kill()
    wait_for_request(api, path)
    shutil.copytree(root, root.with_name("snapshot"))
    return path


def clear_approve_task(api, run_path):
    body = {"dag_run_id": run_path.split("/")[-1], "task_ids": ["approve"], "dry_run": False}
    options = {"only_failed": False, "include_downstream": True}
    api("dags/scenefold_build/clearTaskInstances", "POST", **body, **options)


def restore_waiting_run(cluster, run_path):
    """If an earlier test has ended the run, return it and the workspace to awaiting approval."""
    if cluster.api.get_final_state(run_path):
        shutil.rmtree(root := cluster.campaign.root)
        shutil.copytree(root.with_name("snapshot"), root)
        clear_approve_task(cluster.api, run_path)


def wait_for_final_states(api, run_path):
    """Wait until the run has finished, and return its state and that of its `approve` task."""
    run_state = wait_until(lambda: api.get_final_state(run_path))
    return run_state, api(f"{run_path}/taskInstances/approve")["state"]


def test_newer_data_at_source_ends_wait(cluster, run_path):
    request = cluster.api(wait_for_request(cluster.api, run_path))
    assert request["subject"] == "Publish release 1.0.0 of paper?"
    assert request["body"].startswith("**First release:** 5,238 labels added")
    source = cluster.campaign.root.with_name("drive")
    new_file = write_csv(source / "bob/17P5V.csv", [HEADER, (1, 2, "d1", "sit", "")])
    assert wait_for_final_states(cluster.api, run_path) == ("success", "skipped")
    new_file.unlink()
    assert (cluster.campaign.root / "submissions/bob/17P5V.csv").exists()
    assert cluster.campaign.list_versions() == []


def test_rejection_fails_approve_task_and_clearing_it_keeps_dashboard(cluster, run_path, page):
    restore_waiting_run(cluster, run_path)
    respond_in_browser(page, cluster.api, run_path, "Reject")
    assert wait_for_final_states(cluster.api, run_path) == ("failed", "failed")
    dashboard_path = cluster.campaign.root / "build/dashboard.html"
    html = dashboard_path.read_text("utf-8")
    assert "was rejected by admin" in html
    clear_approve_task(cluster.api, run_path)
    assert wait_for_final_states(cluster.api, run_path) == ("failed", "failed")
    assert dashboard_path.read_text("utf-8") == html


@pytest.fixture(scope="module")
def published_campaign(cluster, run_path, page):
    """Return the cluster's campaign after approving 1.0.0 in the browser."""
    restore_waiting_run(cluster, run_path)
    respond_in_browser(page, cluster.api, run_path, "Approve")
    assert wait_for_final_states(cluster.api, run_path) == ("success", "success")
    return cluster.campaign


def test_approved_build_retried_killed_task_and_equals_local_build(
    cluster, run_path, published_campaign, built_paper
):
    tasks = cluster.api.list_task_instances(run_path, task_id="validate")
    assert len(tasks) >= 3
    assert [task["try_number"] for task in tasks if task["try_number"] > 1] == [2]
    assert published_campaign.read_release_bytes() == built_paper.read_release_bytes()
    assert cluster.api.list_release_events()[-1]["counts"]["facts"] == 27_472
    for log in ("worker.log", "second-worker.log"):
        assert "succeeded in" in (published_campaign.root.parent / log).read_text()


def open_plugin_page(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    return page.frame_locator(f"iframe[title={name}]")


def assert_contains_text(frame, text):
    expect(frame.locator("body")).to_contain_text(text, timeout=TIMEOUT_SECONDS * 1000)


def test_plugin_pages_require_login(cluster):
    routes = dict.fromkeys(["quality", "dashboard", "findings.parquet", "download/guess"], 401)
    routes |= dict.fromkeys(["revision", "releases"], 401)
    routes |= dict.fromkeys(["releases/1.0.0/diff", "releases/1.0.0/errors"], 401)
    routes |= dict.fromkeys(["docs", "redoc", "openapi.json"], 404)
    for route, status in routes.items():
        url = f"{cluster.api.url}/scenefold/{route}"
        response = httpx2.get(url, timeout=TIMEOUT_SECONDS, trust_env=False)
        assert (response.status_code, "Log in" in response.text) == (status, status == 401)


def test_plugin_pages_follow_workspace_and_theme(cluster, published_campaign, page, monkeypatch):
    campaign, errors = published_campaign, []
    page.on("pageerror", lambda error: errors.append(error))
    page.evaluate("localStorage.setItem('theme', 'dark')")
    page.goto(cluster.api.url)
    quality = open_plugin_page(page, "Quality").frame_locator("iframe")
    assert_contains_text(quality, "Published as 1.0.0")
    expect(quality.locator("body")).to_have_css("background-color", DARK_BACKGROUND)

    campaign.configure(release={"title": "A second release"})
    monkeypatch.setattr(dashboard, "MAX_FINDINGS", 100)
    assert "Published 1.0.1" in campaign.run("build").output
    assert_contains_text(quality, "Published as 1.0.1")
    with page.expect_download() as download_info:
        quality.get_by_role("link", name="findings.parquet").click()
    findings = campaign.root / "build/findings.parquet"
    assert download_info.value.path().read_bytes() == findings.read_bytes()

    (campaign.root / "releases/1.0.0/facts.parquet").unlink()
    (campaign.root / "releases/1.0.1/README.md").write_text("edited")
    releases = open_plugin_page(page, "Releases")
    assert_contains_text(releases, "README.md has changed")
    expect(releases.locator("html")).to_have_css("background-color", DARK_BACKGROUND)
    first_release = releases.locator("tbody").last
    expect(first_release).to_contain_text(
        re.compile("admin.*5,238.*facts.parquet is missing", re.S)
    )
    first_release.get_by_role("button").click()
    assert_contains_text(releases, "(video added)")
    assert not errors

    page.context.clear_cookies()
    open_plugin_page(page, "Quality").get_by_role("link", name="Log in to Airflow").click()
    page.wait_for_selector("[name=password]")
