"""A run that waits for approval, as the DAG's does, ends on any response and on newer data."""

import json

import pytest

from campaigns import Campaign
from decision_log import append_decision
from releases import run_until_phase
from scenefold.core.errors import DataError, InterruptedBuildError
from scenefold.orchestration.request_body import format_request_body
from scenefold.pipeline import finalize, local
from scenefold.pipeline.failures import record_failure
from scenefold.pipeline.run import Run
from scenefold.pipeline.waiting import Response, poll_request, start_waiting
from scenefold.release.approval import ObsoleteRequestError, is_approval_pending

APPROVAL, REJECTION = Response("approved", "Ren"), Response("rejected", "Ren")


@pytest.fixture(scope="module")
def staged_campaign(tmp_path_factory):
    """Return a campaign in which 1.0.0 is published and a run has staged 1.1.0."""
    campaign = Campaign.create(tmp_path_factory.mktemp("staged") / "campaign")
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.build()
    campaign.submit("ann/V2.csv", "0,9,d1,doubtful,")
    run_until_phase("publish", campaign)
    return campaign


@pytest.fixture
def campaign(staged_campaign, tmp_path):
    return staged_campaign.copy(tmp_path)


@pytest.fixture
def staged_run(campaign):
    return Run(*campaign.root.glob("build/runs/*"))


@pytest.fixture
def waiting_run(staged_run):
    assert start_waiting(staged_run, ask=True)
    return staged_run


def read_dashboard(campaign):
    return (campaign.root / "build/dashboard.html").read_text("utf-8")


def read_events(campaign):
    entries = json.loads((campaign.root / "approvals.json").read_bytes())["entries"]
    return [entry["event"] for entry in entries]


def format_request(run):
    return format_request_body(run.workspace, finalize.open_staged_release(run), run.load_summary())


@pytest.mark.parametrize("leftover_response", [None, REJECTION])
def test_approve_command_ends_wait(campaign, waiting_run, leftover_response):
    assert not poll_request(waiting_run)
    assert "Published 1.1.0" in campaign.run("approve", "--yes").output
    # As if the run had staged the release on an earlier day.
    manifest_path = waiting_run.staging_directory / "manifest.json"
    manifest = json.loads(manifest_path.read_bytes()) | {"date": "2020-01-01"}
    manifest_path.write_text(json.dumps(manifest))

    assert poll_request(waiting_run, leftover_response)
    assert finalize.apply_approval_status(waiting_run, ask=False).outcome == "staged"
    assert finalize.finish_run(waiting_run).outcome == "published"
    assert "Published as 1.1.0" in read_dashboard(campaign)
    assert read_events(campaign) == ["asked", "approved"]


def test_leftover_rejection_does_not_affect_other_release(campaign, waiting_run):
    campaign.submit("bob/V1.csv", "1,2,d1,nod,")  # The published label loses consensus.
    campaign.run("build")
    request_id = json.loads((campaign.root / "build/summary.json").read_bytes())["request"]
    campaign.run("approve", "--yes", "--request", request_id)
    with pytest.raises(ObsoleteRequestError, match=r"has published 2\.0\.0"):
        poll_request(waiting_run, REJECTION)
    assert "Published as 2.0.0" in read_dashboard(campaign)
    assert not is_approval_pending(waiting_run.workspace)


def test_reject_command_ends_wait_and_prevails_over_leftover_approval(campaign, waiting_run):
    campaign.run("reject")
    assert poll_request(waiting_run)
    assert poll_request(waiting_run, APPROVAL)
    assert finalize.apply_approval_status(waiting_run, ask=False).outcome == "refused"
    assert read_events(campaign) == ["asked", "rejected"]


def test_newer_data_ends_wait_and_needs_approval(campaign, waiting_run):
    campaign.submit("ann/V3.csv", "0,9,d1,sit,")
    with pytest.raises(ObsoleteRequestError, match="data has changed"):
        poll_request(waiting_run)
    assert not waiting_run.directory.exists()
    assert start_waiting(run_until_phase("publish", campaign), ask=False)


@pytest.mark.parametrize("response", [None, APPROVAL])
def test_review_decision_ends_wait(campaign, waiting_run, response):
    append_decision(campaign, "reject", "V2", "ann:0,9,d1,doubtful,")
    with pytest.raises(ObsoleteRequestError, match="data has changed"):
        poll_request(waiting_run, response)
    assert is_approval_pending(waiting_run.workspace)


def test_approval_publishes_only_requested_data(campaign, waiting_run):
    campaign.submit("ann/V2.csv", "0,9,d1,submitted too late,")
    assert poll_request(waiting_run, APPROVAL)
    finalize.finish_run(waiting_run)
    assert campaign.read_release_table("labels", "predicate") == [("run",), ("doubtful",)]


def test_major_mode_asks_only_for_major_version(campaign, staged_run):
    assert not start_waiting(staged_run, ask=False, ask_if_major=True)
    campaign.submit("bob/V1.csv", "1,2,d1,nod,")  # The published label loses consensus.
    run = run_until_phase("publish", campaign)
    assert start_waiting(run, ask=False, ask_if_major=True)
    assert run.load_summary().version == "2.0.0"


def test_request_leads_with_diff_and_marks_rejected_changes(campaign, waiting_run):
    assert "ejected before" not in format_request(waiting_run)
    assert poll_request(waiting_run, REJECTION)
    campaign.submit("bob/V1.csv", "0,9,d1,run,", "1,2,d1,nod,")
    run = run_until_phase("publish", campaign)
    assert start_waiting(run, ask=False)
    body = " ".join(format_request(run).split())
    assert body.startswith(
        "**Since 1.0.0:** 2 labels added, 1 video added. "
        "**Agreement (F1):** – → 0.67. **Completeness:** – → "
    )
    assert (
        "**Rejected before: 1 change** "
        "V2 (video added) ! + added 0–9 ⟨d1, doubtful, φ⟩ **Other changes** "
        "V1 + added 1–2 ⟨d1, nod, φ⟩ | Quality | Before | After | Change |"
    ) in body
    for text in ("| Agreement (F1) | – | 0.67 |", "| Completeness |", "| Labels | 1 | 3 | +2 |"):
        assert text in body
    assert "! + added     0–9  ⟨d1, doubtful, φ⟩" in campaign.run("approve").output


def test_failure_of_replaced_run_does_not_change_dashboard(campaign, staged_run):
    record_failure(campaign.root, staged_run.directory, DataError("The disk is full."))
    assert "The disk is full." in read_dashboard(campaign)
    campaign.build()
    with pytest.raises(InterruptedBuildError, match="no longer exists") as error_info:
        Run(staged_run.directory)  # As a cleared task does.
    record_failure(campaign.root, staged_run.directory, error_info.value)
    with pytest.raises(InterruptedBuildError, match="no longer exists"):
        local.publish_staged_release(campaign.root, staged_run.staging_directory)
    assert "Published as 1.1.0" in read_dashboard(campaign)
