"""Tests against a real Label Studio, up to a rebuild that runs unattended from kits to the mirror.

They share one module so that the server starts only once.
"""

import json
import re
import sys
from collections import Counter
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import httpx2
import obstore
import psutil
import pyarrow.parquet as pq
import pytest

from airflow_processes import (
    TIMEOUT_SECONDS,
    AirflowClient,
    build_environment,
    build_make_command,
    find_free_ports,
    get_listening_addresses,
    get_process_tree,
    run_checked,
    run_service,
    wait_until,
)
from campaigns import HEADER, Campaign, run_cli
from chromium import launch_chromium
from hub_server import HubServer
from label_studio_server import LabelStudioUser, build_range_result, run_label_studio, serve_proxy
from pulls import run_pull
from scenefold.connectors.label_studio import api, client
from scenefold.release.bucket import open_bucket
from seaweedfs import serve_s3

LONG_NAME = "美香" + "n" * 48


@pytest.fixture(scope="module")
def server(program, tmp_path_factory):
    """Yield Label Studio's URL, the lab's token, and the users `lab`, `ann`, `bob` and `guest`."""
    program_path = program("label-studio", Path(sys.prefix) / "label-studio/bin")
    directory = tmp_path_factory.mktemp("label-studio")
    with run_label_studio(program_path, directory, tmp_path_factory.getbasetemp()) as url:
        names = ("lab", "ann", "bob", "guest")
        users = {name: LabelStudioUser(url, f"{name}@example.org") for name in names}
        token = users["lab"].request("POST", "token/")["token"]
        yield SimpleNamespace(url=url, token=token, **users)


@pytest.fixture(autouse=True)
def _configure_client(server, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.token)
    monkeypatch.setattr(client.RETRYING, "sleep", lambda seconds: None)
    monkeypatch.setattr(api, "_TASK_PAGE_SIZE", 2)


@pytest.fixture
def campaign(campaign, server):
    """Return a campaign of V1, V2 and V3 whose source is Label Studio."""
    campaign.configure(
        sources=[{"label_studio": server.url}],
        kits={"video_url": "/videos"},
        gate={"max_quarantined_percent": 90},
    )
    return campaign


def run_kits(campaign, *options):
    """Run `scenefold kits`, and return the project ids that it prints, by annotator."""
    result = campaign.run("kits", *options)
    assert result.exit_code == 0, result.output
    matches = re.findall(r"(?m)^(.+): http\S+/projects/(\d+) ", result.output)
    return {annotator: int(project_id) for annotator, project_id in matches}


def read_rows(campaign):
    """Return the annotator, predicate and status of the last build's rows, sorted."""
    rows = campaign.read_build_table("rows")
    return sorted((row["annotator"], row["predicate"], row["status"]) for row in rows)


def create_videos(program, directory):
    """Write videos of 8 s and 6 s at 25 fps. A browser cannot play the second as it is."""
    (directory / "day 1").mkdir(parents=True)
    for name, seconds in [("day 1/V1 #台所.mp4", 8), ("V2.avi", 6)]:
        source = ["-f", "lavfi", "-i", f"testsrc=d={seconds}:r=25:s=64x48", "-pix_fmt", "yuv420p"]
        run_checked([program("ffmpeg"), *source, directory / name])
    return directory


def annotate_in_browser(program, server, project_id):
    """As ann, label frames 11 to 30 of the first video, and tick "nothing happens" in the other."""
    # Label Studio's pages refer to other hosts.
    resolver_option = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with launch_chromium(program, resolver_option) as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768}, service_workers="block")
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        cookies = server.ann.http.cookies.items()
        page.context.add_cookies([{"name": k, "value": v, "url": server.url} for k, v in cookies])
        page.goto(f"{server.url}/projects/{project_id}")
        page.get_by_text("Label All Tasks").click()
        page.get_by_text("What to label").wait_for()
        page.keyboard.press("Escape")

        page.get_by_text("of 80").wait_for()  # The video has loaded: 8 s at the kit's 10 fps.
        page.locator(".lsf-label", has_text="d2").click()
        timeline = page.locator(".lsf-timeline-frames__scroll")
        start, end = ({"x": 150 + 16 * (frame - 0.5), "y": 15} for frame in (11, 30))
        timeline.drag_to(timeline, source_position=start, target_position=end, steps=4)
        page.get_by_placeholder("hold: cup").fill("hold: cup")
        page.keyboard.press("Enter")
        page.get_by_label("Submit current annotation").click()

        page.get_by_text("of 60").wait_for()
        page.locator(".lsf-choices").get_by_text("nothing happens").click()
        with page.expect_response(re.compile("/annotations")):
            page.get_by_label("Submit current annotation").click()


def test_scheduled_run_pulls_annotations_and_pushes_tagged_release(server, program, tmp_path):
    campaign, home = Campaign(tmp_path / "campaign"), tmp_path / "airflow"
    run_cli("init", campaign.root, "--videos", create_videos(program, tmp_path / "videos"))
    campaign.configure(
        sources=[{"label_studio": server.url}, {"url": "s3://lab/inbox"}],
        release={"mirror": "hf://datasets/lab/actions"},
    )
    projects = run_kits(campaign, "--annotators", "ann,bob")
    annotate_in_browser(program, server, projects["ann"])

    def upload_submission(key, row):
        obstore.put(
            open_bucket("s3://lab"), f"inbox/{key}", f"{','.join(HEADER)}\n{row}\n".encode()
        )

    [port], log_path = find_free_ports(1), tmp_path / "log"
    program("make")
    command = build_make_command(
        "airflow", WORKSPACE=campaign.root, AIRFLOW_DIRECTORY=home, PORT=port
    )
    with serve_s3(program("weed")), HubServer() as hub:
        environment = build_environment(SCENEFOLD_SCHEDULE="* * * * * */10", **hub.environment)
        with run_service(command, log_path, env=environment) as airflow:
            wait_until(lambda: "Log in" in log_path.read_text() or airflow.poll() is not None)
            assert airflow.poll() is None, log_path.read_text()
            passwords_path = home / "server/passwords.json"
            assert passwords_path.stat().st_mode & 0o077 == 0
            password = json.loads(passwords_path.read_text())["admin"]
            airflow_api = AirflowClient(f"http://127.0.0.1:{port}", password)

            def list_runs(run_type):
                runs = airflow_api("dags/scenefold_build/dagRuns?limit=100")["dag_runs"]
                assert "failed" not in {run["state"] for run in runs}
                return [run for run in runs if run["run_type"] == run_type]

            # Only the schedule starts runs after the one that `make airflow` triggers.
            wait_until(lambda: [run["state"] for run in list_runs("manual")] == ["success"])
            repository = hub.repositories["lab/actions"]
            assert list(repository.tags) == ["1.0.0"]
            upload_submission("cho/V2.csv", "2,3,d1,sit,")
            server.bob.annotate(
                projects["bob"], "V1 #台所", build_range_result(11, 30, "hold: cup", "d2")
            )

            def find_complete_version():
                assert list_runs("scheduled")
                version = max(list(repository.tags))
                labels = pq.read_table(BytesIO(repository.read_files(version)["labels.parquet"]))
                return version if labels["support"].to_pylist() == [2, 1] else None

            version = wait_until(find_complete_version)
            release_directory = campaign.root / "releases" / version
            files = {path.name: path.read_bytes() for path in release_directory.iterdir()}
            assert repository.read_files(version) == files
            assert repository.private
            assert len(list_runs("manual")) == 1
            versions = [event["version"] for event in airflow_api.list_release_events()]
            assert versions == campaign.list_versions() == sorted(repository.tags)
            check_local_airflow(airflow, airflow_api, port)

    columns = ("video_id", "start_time", "end_time", "subject", "predicate", "object", "support")
    assert campaign.read_release_table("labels", *columns) == [
        ("V1 #台所", 1.0, 3.0, "d2", "hold", "cup", 2),
        ("V2", 2.0, 3.0, "d1", "sit", None, 1),
    ]
    assert run_kits(campaign, "--annotators", "ann,bob") == projects
    assignments = campaign.read_build_table("assignments")
    assert [(row["annotator"], row["video_id"]) for row in assignments if not row["handed_in"]] == [
        ("bob", "V2")
    ]
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert server.token.encode() not in path.read_bytes(), path
    assert not any(b"@example.org" in content for content in files.values())


def check_local_airflow(airflow, airflow_api, port):
    """Check the state of the process `airflow` that `make airflow` started, and stop it."""
    assert airflow_api("monitor/health")["triggerer"]["status"] == "healthy"
    assert get_listening_addresses(airflow) == {("127.0.0.1", port)}
    dags = {dag["dag_id"]: dag["is_paused"] for dag in airflow_api("dags")["dags"]}
    assert dags == {"scenefold_build": False, "scenefold_select": False}

    processes = get_process_tree(airflow)
    [supervisor] = airflow.children()
    [scheduler] = [
        child for child in supervisor.children() if "scheduler" in " ".join(child.cmdline())
    ]
    scheduler.suspend()  # Simulate a scheduler that hangs during shutdown.
    airflow.terminate()
    wait_until(lambda: not any(map(is_alive, processes)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_kits_updates_projects_without_duplicating_or_deleting_work(campaign, server, tmp_path):
    lab, other_campaign = server.lab, campaign.copy(tmp_path / "other")
    projects = run_kits(campaign, "--annotators", "ann,B")
    other_projects = run_kits(other_campaign, "--annotators", "ann,B")
    assert {*projects.values()}.isdisjoint(other_projects.values())

    edits = {"title": "Renamed", "description": "", "expert_instruction": "Ours."}
    lab.request("PATCH", f"projects/{projects['B']}/", **edits)
    campaign.configure(kits={"video_url": "/moved", "people": 7, "language": "ja"})
    assert run_kits(campaign) == projects
    project = lab.request("GET", f"projects/{projects['B']}/")
    assert project.items() >= edits.items()
    assert '"d7"' in project["label_config"]
    urls = [task["data"]["video"] for task in lab.list_tasks(projects["B"])]
    assert sorted(urls) == ["/moved/V1.mp4", "/moved/V2.mp4", "/moved/V3.mp4"]

    server.ann.annotate(projects["ann"], "V1", build_range_result(1, 10, "run"))
    draft_path = f"tasks/{lab.find_task_id(projects['ann'], 'V2')}/drafts"
    server.ann.request("POST", draft_path, result=build_range_result(1, 5, "sit"))
    projects = run_kits(campaign, "--annotators", f"B,{LONG_NAME}", "--withdraw", "ann")
    assert {name: lab.list_video_ids(id) for name, id in projects.items()} == {
        "ann": ["V1", "V2"],
        "B": ["V1", "V2", "V3"],
        LONG_NAME: ["V2", "V3"],
    }
    assert lab.list_video_ids(other_projects["ann"]) == ["V1", "V2", "V3"]
    assert not (campaign.root / "kits").exists()
    assert run_kits(other_campaign, "--format", "xlsx") == {}
    assert (other_campaign.root / "kits/ann/ann-1.xlsx").exists()


def test_task_that_is_started_during_its_removal_is_kept(server, tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(["V1", "V2", "V3", "V4"], 10))
    campaign.configure(sources=[{"label_studio": server.url}], kits={"annotators_per_video": 1})
    ann, project_id = server.ann, run_kits(campaign, "--annotators", "ann")["ann"]

    def intercept_request(request, forward):
        if "actions" in request.url.path:
            result = build_range_result(1, 10, "run")
            ann.annotate(project_id, "V1", result)
            ann.request("POST", f"tasks/{ann.find_task_id(project_id, 'V2')}/drafts", result=result)
            skip_path = f"tasks/{ann.find_task_id(project_id, 'V3')}/annotations/"
            ann.request("POST", skip_path, was_cancelled=True, result=[])
        return forward()

    with serve_proxy(server.url, intercept_request) as proxy_url:
        campaign.configure(sources=[{"label_studio": proxy_url}])
        run_kits(campaign, "--annotators", "bob", "--reassign", "ann")
    assert ann.list_video_ids(project_id) == ["V1", "V2", "V3"]


def test_kits_survives_lost_responses_an_expired_token_and_an_outage(campaign, server):
    request_counts, outage_paths = Counter(), {"import"}

    def intercept_request(request, forward):
        """Fail the first request of each kind. A failed POST has taken effect."""
        kind = request.method, re.sub(r"\d+", "", request.url.path)
        request_counts[kind] += 1
        if request.url.path.endswith(tuple(outage_paths)):
            return httpx2.Response(503)
        if request_counts[kind] == 2 and kind == ("GET", "/api/tasks/"):
            request.headers["Authorization"] = "Bearer expired"
        response = forward()
        response.read()
        return httpx2.Response(502) if request_counts[kind] == 1 else response

    project_count = server.lab.request("GET", "projects/")["count"]
    with serve_proxy(server.url, intercept_request) as proxy_url:
        campaign.configure(sources=[{"label_studio": proxy_url}])
        result = campaign.run("kits", "--annotators", "ann,bob")
        assert (result.exit_code, "HTTP 503" in result.output) == (1, True)
        outage_paths.clear()
        del request_counts["POST", "/api/projects//import"]
        projects = run_kits(campaign)
        assert server.lab.request("GET", "projects/")["count"] == project_count + 2
        assert request_counts["POST", "/api/projects//import"] == 2
        for project_id in projects.values():
            assert server.lab.list_video_ids(project_id) == ["V1", "V2", "V3"]

        previous_counts = request_counts.copy()
        assert run_kits(campaign) == projects
        writes = {kind for kind in request_counts - previous_counts if kind[0] != "GET"}
        assert writes == {("POST", "/api/token/refresh/")}


def test_pulled_file_changes_only_with_submitted_work_and_keeps_deleted_work(campaign, server):
    ann, path = server.ann, campaign.root / "submissions/ann/label-studio.json"
    projects = run_kits(campaign, "--annotators", "ann,bob")
    project_id = projects["ann"]
    result = build_range_result(1, 10, "run")
    annotation_id = ann.annotate(project_id, "V1", result)
    ann.annotate(project_id, "V3", build_range_result(1, 10, "sit"))
    skipped_task_id = ann.find_task_id(projects["bob"], "V1")
    server.bob.request(
        "POST", f"tasks/{skipped_task_id}/annotations/", was_cancelled=True, result=[]
    )
    assert "2 copied" in run_pull(campaign)
    content = path.read_bytes()

    ann.request("PATCH", f"annotations/{annotation_id}/", result=result, lead_time=9)
    for video_id, draft_path in [("V1", f"annotations/{annotation_id}/drafts"), ("V2", "drafts")]:
        task_id = ann.find_task_id(project_id, video_id)
        ann.request("POST", f"tasks/{task_id}/{draft_path}", result=build_range_result(2, 5, "nod"))
    assert "0 copied" in run_pull(campaign)

    server.guest.request("DELETE", f"projects/{project_id}/")
    assert "missing ann/label-studio.json: V3" in run_pull(campaign)
    assert path.read_bytes() == content
    project_id = run_kits(campaign)["ann"]
    assert ann.list_video_ids(project_id) == ["V2"]
    ann.annotate(project_id, "V2", build_range_result(1, 10, "wave"))
    run_pull(campaign)
    campaign.build()
    assert read_rows(campaign) == [("ann", word, "published") for word in ("run", "sit", "wave")]
    run_pull(campaign, "--delete")
    assert [task["data"]["video_id"] for task in json.loads(path.read_bytes())] == ["V2"]


def test_work_of_another_account_is_not_credited_to_the_projects_annotator(campaign, server):
    projects = run_kits(campaign, "--annotators", "ann,bob")
    server.bob.annotate(projects["ann"], "V1", build_range_result(1, 10, "run"))
    server.guest.annotate(projects["bob"], "V2", build_range_result(1, 10, "sit"))
    annotation_id = server.ann.annotate(projects["ann"], "V3", build_range_result(1, 10, "nod"))
    edit = build_range_result(1, 10, "wave")
    server.lab.request("PATCH", f"annotations/{annotation_id}/", result=edit)
    assert run_kits(campaign) == projects
    campaign.build()
    assert read_rows(campaign) == [
        ("ann", "wave", "quarantined"),
        ("bob", "run", "published"),
        (f"user {server.guest.id} (unmapped in bob)", "sit", "quarantined"),
    ]
    messages = " ".join(finding["message"] for finding in campaign.read_build_table("findings"))
    assert "made by bob" in messages
    assert '{ "guest@example.org" = "" }' in messages

    accounts = {"guest@example.org": "cho", "lab@example.org": "*"}
    campaign.configure(reading={"tools": {"annotators": accounts}})
    campaign.build()
    assert read_rows(campaign) == [
        ("ann", "wave", "published"),
        ("bob", "run", "published"),
        ("cho", "sit", "published"),
    ]


@pytest.mark.parametrize(
    ("failure", "expected_text"),
    [
        ("missing token", "LABEL_STUDIO_API_KEY"),
        ("malformed token", "LABEL_STUDIO_API_KEY"),
        ("revoked token", "LABEL_STUDIO_API_KEY"),
        ("legacy token", "legacy token authentication has been disabled"),
        ("redirect", "redirect"),
        ("echo", "***"),
        ("other program", "as Label Studio does"),
    ],
)
def test_connection_error_has_a_remedy_and_no_token(
    campaign, server, monkeypatch, failure, expected_text
):
    token = {
        "missing token": " ",
        "malformed token": f"{server.token}\nx",
        "revoked token": server.token[:-8],
        "legacy token": server.lab.request("GET", "current-user/token")["token"],
    }.get(failure, server.token)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)

    def intercept_request(request, forward):
        responses = {
            "redirect": httpx2.Response(307, headers={"Location": server.url + request.url.path}),
            "echo": httpx2.Response(400, json={"detail": request.content.decode()}),
            "other program": httpx2.Response(200, content=request.content),
        }
        return responses.get(failure) or forward()

    with serve_proxy(server.url, intercept_request) as proxy_url:
        campaign.configure(sources=[{"label_studio": proxy_url}])
        results = [campaign.run("kits", "--annotators", "ann,bob"), campaign.run("pull")]
    for result in results:
        assert result.exit_code != 0
        assert expected_text in " ".join(result.output.split())
        assert (token.strip() or server.token)[-40:-10] not in result.output
    assert not (campaign.root / "assignments.json").exists()
