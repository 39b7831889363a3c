"""Tests of the DAGs, run with `airflow dags test` on SQLite."""

import email
import email.policy
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import sys
import threading
from contextlib import suppress
from wsgiref.simple_server import make_server

import pyarrow.parquet as pq
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from airflow_processes import (
    TIMEOUT_SECONDS,
    build_environment,
    build_make_command,
    find_free_ports,
    run_checked,
)
from campaigns import HEADER, REPOSITORY, Campaign, write_csv
from dag_runner import start_dag_runner
from decision_log import append_decision
from hub_server import TOKEN, HubServer
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.steps import STEP_GRAPH

PARSE_DAGS_SCRIPT = """
import json, os, sys
from unittest.mock import patch
from airflow.dag_processing.dagbag import DagBag
from airflow.plugins_manager import get_fastapi_plugins

def parse_dags(**variables):
    with patch.dict(os.environ, variables):
        return DagBag()

def describe_task(task):
    return {
        "name": task.task_display_name,
        "group": task.task_group.group_id,
        "upstream": sorted(task.upstream_task_ids),
        "inlets": [asset.uri for asset in task.inlets],
        "outlets": [asset.uri for asset in task.outlets],
        "links": [link.get_link(task, ti_key=None) for link in task.operator_extra_links],
        "has_timeout": bool(task.execution_timeout),
    }

workspace, invalid_workspace = sys.argv[1:]
accessed_paths = set()
sys.addaudithook(lambda event, args: event in ("open", "os.listdir", "os.scandir", "os.mkdir")
    and str(args[0]).startswith(workspace) and accessed_paths.add(str(args[0])))
bags = [
    parse_dags(SCENEFOLD_WORKSPACE=workspace),
    parse_dags(SCENEFOLD_SCHEDULE="30 2 * * *", SCENEFOLD_APPROVAL="True"),
    parse_dags(SCENEFOLD_WORKSPACE=invalid_workspace, SCENEFOLD_APPROVAL="major"),
    parse_dags(SCENEFOLD_WORKSPACE="/no-such-campaign"),
]
builds = [bag.dags["scenefold_build"] for bag in bags]
print(json.dumps({
    "dags": [sorted(bag.dags) for bag in bags],
    "plugins": [app["name"] for app in get_fastapi_plugins()[0]],
    "modules": list(sys.modules),
    "workspace": workspace,
    "accessed_paths": list(accessed_paths),
    "schedules": [dag.timetable.timetable.expression for dag in builds[:2]],
    "approval": [dag.params["approval"] for dag in builds[:3]],
    "tasks": {task.task_id: describe_task(task) for task in builds[0].topological_sort()},
    "errors": {
        name: str(parse_dags(**{name: "yes"}).import_errors)
        for name in ("SCENEFOLD_APPROVAL", "SCENEFOLD_APPROVAL_CHECK_SECONDS",
            "SCENEFOLD_NOTIFIER", "SCENEFOLD_SCHEDULE")
    },
}))
"""

# The tasks of dags/scenefold_build.py in version 0.2, of which users have copies.
COPIED_DAG = """
from airflow.sdk import Param, chain, dag
from scenefold.orchestration import deployment, tasks

@dag(
    default_args=deployment.task_defaults(),
    params={"workspace": deployment.workspace_param(), "approval": Param(False)},
)
def copied_build():
    directory = tasks.plan()
    last_tasks = [task(directory) for task in (tasks.approve, tasks.publish, tasks.report)]
    chain(*tasks.phase_tasks(directory), *last_tasks)

copied_build()
"""


def build_airflow_environment(home, **variables):
    return build_environment(
        AIRFLOW_HOME=home,
        AIRFLOW__CORE__PLUGINS_FOLDER=REPOSITORY / "plugins",
        AIRFLOW__CORE__LOAD_EXAMPLES=False,
        **{"AIRFLOW__CORE__DAGS_FOLDER": REPOSITORY / "dags"} | variables,
    )


@pytest.fixture(scope="module")
def parse_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parse")
    campaign, invalid_campaign = (Campaign.create(directory / name) for name in ("valid", "broken"))
    campaign.configure(
        catalog="catalog.csv",
        sources=[{"url": "s3://inbox/round-1/"}, {"url": "../my drive"}],
        release={"store": "s3://lab/releases"},
    )
    invalid_campaign.configure(sources="misspelt")
    command = [sys.executable, "-c", PARSE_DAGS_SCRIPT, campaign.root, invalid_campaign.root]
    lines = run_checked(command, build_airflow_environment(directory)).splitlines()
    return json.loads(next(line for line in lines if line.startswith('{"dags"')))


def test_dag_parsing_imports_no_slow_library_and_needs_no_valid_workspace(parse_result):
    assert parse_result["dags"] == [["scenefold_build", "scenefold_select"]] * 4
    assert parse_result["plugins"] == ["scenefold"]
    slow_modules = {"duckdb", "great_expectations", "huggingface_hub", "numpy", "openlineage"}
    assert not {*slow_modules, "pandas", "pyarrow"} & set(parse_result["modules"])
    assert parse_result["accessed_paths"] == [f"{parse_result['workspace']}/scenefold.toml"]


def test_tasks_form_a_chain_with_groups_names_links_and_timeouts(parse_result):
    tasks = dict(parse_result["tasks"])
    assert tasks.pop("done")["upstream"] == ["pull", "push", "report"]
    task_ids = ["pull", "plan", *(phase.task_id for phase in Phase), "push"]
    task_ids.insert(task_ids.index("write"), "gate")
    task_ids.insert(task_ids.index("publish"), "approve")
    upstream_ids = {task_id: task_ids[:index][-1:] for index, task_id in enumerate(task_ids)}
    upstream_ids["report"] = ["approve", "publish"]
    assert {task_id: task["upstream"] for task_id, task in tasks.items()} == upstream_ids
    assert (tasks["validate"]["group"], tasks["gate"]["group"]) == ("processing", None)
    for task_id, task in tasks.items():
        assert (task["links"], task["has_timeout"]) == (["/plugin/dashboard"], True)
        assert task["name"] != task_id


def test_assets_have_real_uris(parse_result):
    tasks, root_uri = parse_result["tasks"], f"file://{parse_result['workspace']}"
    drive_uri = root_uri.replace("/valid", "/my%20drive")
    assert tasks["pull"]["inlets"] == ["s3://inbox/round-1", drive_uri]
    assert tasks["plan"]["inlets"] == [f"{root_uri}/submissions", f"{root_uri}/catalog.csv"]
    assert tasks["publish"]["outlets"] == ["scenefold_release", "s3://lab/releases"]


def test_environment_sets_schedule_and_approval(parse_result):
    assert parse_result["schedules"] == ["0 * * * *", "30 2 * * *"]
    assert parse_result["approval"] == [False, True, False]


def test_invalid_environment_variable_is_named_in_import_error(parse_result):
    for name, error in parse_result["errors"].items():
        assert f"UsageError: {name}" in error


@pytest.fixture(scope="module")
def statsd_socket():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        yield listener


@pytest.fixture
def read_gauges(statsd_socket):
    """Return a function that returns the gauges that were received since its last call."""

    def read_received_gauges():
        gauges = {}
        with suppress(BlockingIOError):
            while match := re.fullmatch(
                rb"airflow\.scenefold\.(\w+):(.+)\|g", statsd_socket.recv(512)
            ):
                gauges[match[1].decode()] = float(match[2])
        return gauges

    read_received_gauges()
    return read_received_gauges


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, statsd_socket):
    home = tmp_path_factory.mktemp("airflow")
    dags_directory = shutil.copytree(REPOSITORY / "dags", home / "dags")
    (dags_directory / "copied_build.py").write_text(COPIED_DAG)
    transport = {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
    environment = build_airflow_environment(
        home,
        AIRFLOW__CORE__DAGS_FOLDER=dags_directory,
        AIRFLOW__METRICS__STATSD_ON=True,
        AIRFLOW__METRICS__STATSD_HOST="127.0.0.1",
        AIRFLOW__METRICS__STATSD_PORT=statsd_socket.getsockname()[1],
        AIRFLOW__METRICS__METRICS_ALLOW_LIST=r"^scenefold\.",
        AIRFLOW__OPENLINEAGE__TRANSPORT=json.dumps(transport),
        AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE=True,
    )
    with start_dag_runner(home, environment) as runner:
        yield runner


def read_lineage(airflow, job_name):
    """Return the inputs and the outputs, by name, of the last COMPLETE event of `job_name`."""
    events = map(json.loads, (airflow.home / "lineage.jsonl").read_text("utf-8").splitlines())
    event = [e for e in events if (e["job"]["name"], e["eventType"]) == (job_name, "COMPLETE")][-1]
    return [{dataset["name"]: dataset for dataset in event[key]} for key in ("inputs", "outputs")]


def list_run_directories(campaign):
    return list(campaign.root.glob("build/runs/*"))


def read_dashboard(campaign):
    return (campaign.root / "build/dashboard.html").read_text("utf-8")


def test_dag_release_equals_cli_release_and_second_run_is_skipped(
    airflow, paper, built_paper, read_gauges
):
    """The paper's data is split into more shards than `max_map_length`."""
    run = airflow.run_dag(
        paper, SCENEFOLD_SHARD_ROWS=2000, AIRFLOW__CORE__MAX_MAP_LENGTH=2, LINEAGE_TASKS="publish"
    )
    assert (run.state, run.list_tasks("skipped")) == ("success", {"pull", "push"})
    assert len(list(paper.root.glob("build/cache/merge_rows-*"))) > 2
    logged_steps = re.findall(r"(\w+)(?:\[\d+])?: [\d,]+ rows in", run.log)
    assert set(logged_steps) == {step.name for step in STEP_GRAPH.steps}
    assert paper.read_release_bytes() == built_paper.read_release_bytes()
    assert paper.read_build_table("rows") == built_paper.read_build_table("rows")
    event = run.asset_events["scenefold_release"]
    assert (event["version"], event["counts"]["labels"]) == ("1.0.0", 5238)
    releases = paper.root / "releases"
    assert run.asset_events == {"scenefold_release": event, releases.as_uri(): event}

    inputs, outputs = read_lineage(airflow, "scenefold_build.publish")
    assert inputs[f"{paper.root}/submissions"]["inputFacets"]["inputStatistics"]["rowCount"] == 5554
    for path in releases.glob("1.0.0/*.parquet"):
        dataset, table = outputs[f"{releases}/{path.stem}"], pq.read_table(path)
        assert dataset["outputFacets"]["outputStatistics"]["rowCount"] == len(table)
        fields = dataset["facets"]["schema"]["fields"]
        assert [field["name"] for field in fields] == table.column_names
        assert dataset["facets"]["version"]["datasetVersion"] == "1.0.0"
    gauges = read_gauges()
    counts = {name: value for name, value in event["counts"].items() if value is not None}
    assert gauges == pytest.approx(counts | {"refused": 0}, abs=1e-6)

    run = airflow.run_dag(paper, SCENEFOLD_SHARD_ROWS=2000)
    assert (run.state, set(run.task_states.values()), run.asset_events) == (
        "success",
        {"skipped"},
        {},
    )
    assert (paper.list_versions(), list_run_directories(paper)) == (["1.0.0"], [])
    assert read_gauges() == gauges


@pytest.fixture
def smtp_inbox(program, campaign, tmp_path):
    """Yield the messages that a mail server receives, and a Compose worker's notifier variables.

    They come from the example in docs/operations.md, with only the host and the port replaced.
    """
    messages = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            messages.append(message.get_body().get_content())
            return "250 OK"

    [port] = find_free_ports(1)
    docs = (REPOSITORY / "docs/operations.md").read_text("utf-8")
    [example] = re.findall(r"```sh\n(AIRFLOW_CONN_SMTP_DEFAULT=.*?)```", docs, re.DOTALL)
    example = example.replace("smtp.example.org", "127.0.0.1").replace("587", str(port))
    env_file = tmp_path / ".env"
    run_checked(build_make_command("secrets", WORKSPACE=campaign.root, ENV_FILE=env_file))
    env_file.write_text(f"{env_file.read_text()}{example}AIRFLOW_CONN_OTHER=http://other\n")
    shutil.copy(REPOSITORY / "docker-compose.yml", tmp_path)
    config = run_checked([program("docker-compose"), "config", "--format", "json"], cwd=tmp_path)
    variables = json.loads(config)["services"]["worker"]["environment"]
    assert (variables["AIRFLOW_CONN_OTHER"], variables["ADMIN_PASSWORD"]) == ("http://other", "")

    key_path, certificate_path = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run_checked(
        [program("openssl"), *options.split(), "-keyout", key_path, "-out", certificate_path]
    )
    tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls_context.load_cert_chain(certificate_path, key_path)
    server = Controller(
        Inbox(),
        hostname="127.0.0.1",
        port=port,
        ready_timeout=TIMEOUT_SECONDS,
        tls_context=tls_context,
        auth_required=True,
        authenticator=lambda *arguments: AuthResult(success=arguments[-1].login == b"airflow"),
    )
    server.start()
    names = ("AIRFLOW_CONN_SMTP_DEFAULT", "SCENEFOLD_NOTIFIER")
    yield messages, {name: variables[name] for name in names} | {"SSL_CERT_FILE": certificate_path}
    server.stop()


def assert_failed_cleanly(run, **failed_tries):
    """Assert that `run` failed in exactly these tasks, after so many tries, without a traceback."""
    assert (run.state, run.failed_tries) == ("failed", failed_tries)
    assert "Traceback" not in run.log


def test_refusal_fails_gate_without_retry_and_is_notified_once_per_cause(
    airflow, campaign, smtp_inbox, read_gauges
):
    messages, variables = smtp_inbox
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "0,4,<b>{{ 6 * 7 }},run,")
    run = airflow.run_dag(campaign, **variables, SCENEFOLD_APPROVAL="true")
    assert_failed_cleanly(run, gate=1)
    assert {"write", "approve", "publish"} <= run.list_tasks("upstream_failed")
    reasons = json.loads((campaign.root / "build/summary.json").read_bytes())["reasons"]
    assert f"scenefold stopped: {reasons[0]}" in run.log
    assert "max_quarantined_percent" in read_dashboard(campaign)
    assert "The last build failed" not in read_dashboard(campaign)
    assert {"refused": 1, "quarantined": 1}.items() <= read_gauges().items()
    assert (campaign.list_versions(), run.asset_events, list_run_directories(campaign)) == (
        [],
        {},
        [],
    )

    assert_failed_cleanly(airflow.run_dag(campaign, **variables), plan=1)
    [message] = messages
    assert "&lt;b&gt;{{ 6 * 7 }}" in message

    # Now the gate fails because of a stale correction, not the quarantined row.
    campaign.configure(gate={"max_quarantined_percent": 50})
    decision_id = append_decision(campaign, "reject", "V1", "ann:0,5,d1,run,")
    assert_failed_cleanly(airflow.run_dag(campaign, **variables), gate=1)
    assert decision_id in messages[1]
    assert "V1.csv" not in messages[1]

    campaign.configure(gate={"misspelt": 1})
    assert_failed_cleanly(airflow.run_dag(campaign, **variables), plan=1)
    assert "misspelt" in messages[2]
    assert "The last build failed" in read_dashboard(campaign)


def test_rejected_release_fails_approve_task(airflow, campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    assert campaign.run("build", "--ask").exit_code == 4
    assert campaign.run("reject").exit_code == 0
    campaign.submit("ann/V1.csv", "0,4.0,d1,run,")  # Another file with the same data.
    run = airflow.run_dag(campaign)
    assert_failed_cleanly(run, approve=1)
    assert "was rejected by" in run.log
    assert "was rejected by" in read_dashboard(campaign)
    assert (campaign.list_versions(), list_run_directories(campaign)) == ([], [])


def test_file_changed_mid_run_fails_run_and_next_run_cleans_up(airflow, campaign, tmp_path):
    path = campaign.submit("ann/V1.csv", "0,4,d1,run,")
    run = airflow.run_dag(
        campaign, BEFORE_RANK=f"print('5,6,d1,sit,', file=open({str(path)!r}, 'a'), flush=True)"
    )
    assert_failed_cleanly(run, ingest=1)
    assert (campaign.list_versions(), len(list_run_directories(campaign))) == ([], 1)

    concurrent_run = campaign.root / "build/runs/airflow-concurrent"
    concurrent_run.mkdir()
    (concurrent_run / "dag-run-id").write_text("unfinished")
    # The `workspace` param overrides the variable, whose assets must get no event.
    options = shlex.join(["--conf", json.dumps({"workspace": str(campaign.root)})])
    run = airflow.run_dag(Campaign.create(tmp_path / "other"), options=options)
    assert (run.state, list(run.asset_events)) == ("success", ["scenefold_release"])
    assert sorted(campaign.read_release_table("labels", "predicate")) == [("run",), ("sit",)]
    assert list_run_directories(campaign) == [concurrent_run]


def test_copied_dag_overtaken_by_concurrent_build_succeeds_without_asset_event(airflow, campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    statement = f"import scenefold; scenefold.build({str(campaign.root)!r}, workers=1)"
    run = airflow.run_dag(campaign, "copied_build", BEFORE_RANK=statement)
    assert (run.state, run.list_tasks("skipped"), run.asset_events) == ("success", {"publish"}, {})
    assert campaign.list_versions() == ["1.0.0"]


def test_failed_transfers_are_red_and_retried_but_do_not_stop_the_build(
    airflow, campaign, smtp_inbox, tmp_path
):
    messages, variables = smtp_inbox
    drive, unmounted_drive, mirror = (
        tmp_path / "drive",
        tmp_path / "unmounted",
        "hf://datasets/lab/a",
    )
    campaign.configure(
        sources=[{"url": str(unmounted_drive)}, {"url": str(drive)}], release={"mirror": mirror}
    )

    def write_submission(path):
        os.utime(write_csv(path, [HEADER, (0, 4, "d1", "run", "")]), (0, 0))  # Fully written.

    write_submission(drive / "ann/V1.csv")
    with HubServer() as hub:
        connection = json.dumps({"conn_type": "generic", "password": TOKEN})
        variables |= hub.environment | {
            "HF_TOKEN": "",
            "AIRFLOW_CONN_HUGGINGFACE_DEFAULT": connection,
        }
        for _ in range(2):
            hub.fail_next("create_commit", 403)
        run = airflow.run_dag(campaign, **variables)
        assert_failed_cleanly(run, pull=2, push=2)
        assert campaign.list_versions() == ["1.0.0"]
        assert "The last build failed" not in read_dashboard(campaign)
        assert (unmounted_drive.as_uri() in messages[0], mirror in messages[1]) == (True, True)
        assert TOKEN not in run.log

        # There is nothing to build, and the source is still down.
        run = airflow.run_dag(campaign, **variables)
        assert_failed_cleanly(run, pull=2)
        assert (run.list_tasks("success"), len(messages)) == ({"push"}, 2)
        assert run.asset_events == {mirror: {"versions": ["1.0.0"]}}

        # Only the push fails, since the variable's token has precedence over the connection's.
        write_submission(unmounted_drive / "bob/V2.csv")
        run = airflow.run_dag(campaign, **variables | {"HF_TOKEN": "hf_x"}, LINEAGE_TASKS="pull")
        assert_failed_cleanly(run, push=2)
        assert "HF_TOKEN" in messages[2]
        copied_counts = {unmounted_drive.as_uri(): 1, drive.as_uri(): 0}
        assert run.asset_events[f"{campaign.root.as_uri()}/submissions"] == {
            "copied": copied_counts
        }
        inputs, _ = read_lineage(airflow, "scenefold_build.pull")
        assert inputs[str(unmounted_drive)]["inputFacets"]["inputStatistics"]["fileCount"] == 1

        run = airflow.run_dag(campaign, **variables, LINEAGE_TASKS="push")
        assert (run.state, list(hub.repositories["lab/a"].tags)) == ("success", ["1.0.0", "1.1.0"])
        _, outputs = read_lineage(airflow, "scenefold_build.push")
        assert outputs["lab/a"]["facets"]["version"]["datasetVersion"] == "1.1.0"


def test_selection_has_asset_event_and_lineage(airflow, campaign):
    run = airflow.run_dag(campaign, "scenefold_select", LINEAGE_TASKS="select_videos")
    metadata = {"workspace": str(campaign.root), "catalog": 4, "selected": 3}
    assert run.asset_events == {"scenefold_selection": metadata}
    inputs, outputs = read_lineage(airflow, "scenefold_select.select_videos")
    [catalog], [selection] = inputs.values(), outputs.values()
    assert catalog["inputFacets"]["inputStatistics"]["rowCount"] == 4
    assert selection["outputFacets"]["outputStatistics"]["rowCount"] == 3


def test_pull_sends_label_studio_token_of_connection_and_never_logs_it(airflow, campaign):
    authorizations = set()

    def reject_request(environment, start_response):
        authorizations.add(environment["HTTP_AUTHORIZATION"])
        start_response("401 Unauthorized", [])
        return []

    with make_server("127.0.0.1", 0, reject_request) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        campaign.configure(sources=[{"label_studio": f"http://127.0.0.1:{server.server_port}"}])
        connection = json.dumps({"conn_type": "generic", "password": "0123abcd"})
        run = airflow.run_dag(
            campaign,
            options="--mark-success-pattern (?!pull).*",
            AIRFLOW_CONN_LABEL_STUDIO_DEFAULT=connection,
            LABEL_STUDIO_API_KEY="",
        )
        server.shutdown()
    assert (authorizations, run.failed_tries) == ({"Token 0123abcd"}, {"pull": 2})
    assert "0123abcd" not in run.log
