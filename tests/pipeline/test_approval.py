"""A rejected release stays unpublished, whichever interface starts the build."""

import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import scenefold
from campaigns import Campaign
from decision_log import append_decision
from releases import run_until_phase
from scenefold.cli import main
from scenefold.core.errors import DecisionsChangedError, InterruptedBuildError
from scenefold.pipeline import finalize, local
from scenefold.release import approval
from scenefold.workspace import Workspace

AWAITING_EXIT_STATUS = 4


@pytest.fixture(scope="module")
def template_campaign(tmp_path_factory):
    """Return a campaign in which 1.0.0 is published and 1.1.0 awaits approval."""
    campaign = Campaign.create(tmp_path_factory.mktemp("pending") / "campaign")
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.run("build")
    campaign.submit("ann/V2.csv", "0,9,d1,doubtful,")
    result = campaign.run("build", "--ask")
    assert (result.exit_code, "1.1.0 awaits approval" in result.output) == (
        AWAITING_EXIT_STATUS,
        True,
    )
    return campaign


@pytest.fixture
def pending_campaign(template_campaign, tmp_path):
    return template_campaign.copy(tmp_path)


def read_events(campaign):
    approval_log = json.loads((campaign.root / "approvals.json").read_bytes())
    assert approval_log["format"] == 1
    return [entry["event"] for entry in approval_log["entries"]]


def read_request_id(campaign):
    return json.loads((campaign.root / "build/summary.json").read_bytes())["request"]


def approve_last_request(campaign):
    return campaign.run("approve", "--yes", "--request", read_request_id(campaign))


def test_rejection_blocks_every_interface_until_approval(pending_campaign):
    assert pending_campaign.run("reject", "--by", "Mika", "--why", "wrong video").exit_code == 0
    shutil.rmtree(pending_campaign.root / "build")
    rebuild = pending_campaign.run("build")
    assert (rebuild.exit_code, "rejected by Mika" in rebuild.output) == (1, True)

    pending_campaign.submit("ann/V3.csv", "0,20,d1,sit,")
    pending_campaign.run("select", "--limit", 3)
    for summary in (
        scenefold.build(pending_campaign.root),
        local.stage_release(pending_campaign.root),
    ):
        assert summary.outcome == "awaiting"
        assert re.search(r"1 video added; request \w+\) was rejected by Mika", summary.reasons[1])
        assert "wrong video" in summary.reasons[1]
    assert pending_campaign.run("approve").exit_code == 1  # Not confirmed.
    assert pending_campaign.list_versions() == ["1.0.0"]

    assert "Published 1.1.0" in approve_last_request(pending_campaign).output
    pending_campaign.submit("bob/V1.csv", "1,2,d1,nod,")
    assert "Published 2.0.0" in pending_campaign.run("build").output
    assert read_events(pending_campaign) == ["asked", "rejected", "asked", "approved"]


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_rejection_survives_loss_of_approval_log(pending_campaign, is_rolled_back):
    approval_log = pending_campaign.root / "approvals.json"
    pending_campaign.run("reject")
    approval_log.unlink()
    shutil.rmtree(pending_campaign.root / ("kept" if is_rolled_back else "build"))
    if is_rolled_back:
        approval_log.write_text('{"format": 1, "entries": []}')
    assert "was rejected" in pending_campaign.run("build").output
    assert (pending_campaign.list_versions(), read_events(pending_campaign)) == (
        ["1.0.0"],
        ["asked", "rejected"],
    )


def test_approving_older_request_keeps_later_rejection(pending_campaign):
    workspace = Workspace.open(pending_campaign.root)
    waiting_run, (older_request, *_) = (
        run_until_phase("publish", pending_campaign),
        approval.get_pending_request(workspace),
    )
    pending_campaign.submit("ann/V3.csv", "0,20,d1,unwanted,")
    pending_campaign.run("build")
    pending_campaign.run("reject", "--by", "Mika", "--request", read_request_id(pending_campaign))
    approval.record_response(workspace, older_request, "approved", "Ren")
    assert finalize.finish_run(waiting_run).version == "1.1.0"
    result = pending_campaign.run("build")
    assert (result.exit_code, "rejected by Mika" in result.output) == (AWAITING_EXIT_STATUS, True)
    assert "Published 1.2.0" in approve_last_request(pending_campaign).output
    assert not approval.is_approval_pending(workspace)


def test_approval_does_not_apply_to_changed_data(pending_campaign):
    assert pending_campaign.run("build").exit_code == AWAITING_EXIT_STATUS
    pending_campaign.submit("ann/V2.csv", "0,9,d1,slipped in,")
    assert pending_campaign.run("approve", "--yes").exit_code == AWAITING_EXIT_STATUS
    assert "has replaced" in pending_campaign.run("approve", "--yes").stderr
    assert pending_campaign.list_versions() == ["1.0.0"]


def test_replacement_request_needs_its_id_or_a_confirmed_diff(pending_campaign):
    first_id = read_request_id(pending_campaign)
    pending_campaign.submit("ann/V2.csv", "0,9,d1,slipped in,")
    output = pending_campaign.build(AWAITING_EXIT_STATUS)
    second_id = read_request_id(pending_campaign)
    assert f"--request {second_id}" in output
    assert second_id in (pending_campaign.root / "build/dashboard.html").read_text("utf-8")
    for arguments in (["--yes"], ["--yes", "--request", first_id]):
        result = pending_campaign.run("approve", *arguments)
        assert (result.exit_code, second_id in result.stderr) == (2, True)
    for command in ("approve", "reject"):  # Not confirmed.
        result = pending_campaign.run(command)
        assert (result.exit_code, "slipped in" in result.output) == (1, True)
    assert read_events(pending_campaign) == ["asked", "asked"]

    result = CliRunner().invoke(main, ["approve", str(pending_campaign.root)], input="y\n")
    assert "Published 1.1.0" in result.output
    pending_campaign.submit("ann/V3.csv", "0,9,d1,sit,")
    pending_campaign.run("build", "--ask")
    assert "Published 1.2.0" in pending_campaign.run("approve", "--yes").output


def test_rejection_of_an_older_request_can_be_overruled_by_id(pending_campaign):
    pending_campaign.run("reject")
    pending_campaign.submit("ann/V2.csv", "0,9,d1,sit,")
    pending_campaign.build(AWAITING_EXIT_STATUS)
    pending_campaign.submit("ann/V2.csv", "0,9,d1,doubtful,")
    (request_id,) = re.findall(r"--request (\w+)", pending_campaign.build(1))
    pending_campaign.run("approve", "--yes", "--request", request_id)
    assert pending_campaign.read_release_table("labels", "predicate") == [("run",), ("doubtful",)]


def test_release_staged_before_rejection_is_refused(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    staged = local.stage_release(campaign.root)
    assert (staged.outcome, campaign.list_versions()) == ("staged", [])
    campaign.run("build", "--ask")
    campaign.run("reject")
    assert local.publish_staged_release(campaign.root, staged.release).outcome == "refused"
    assert campaign.list_versions() == []
    assert "Published 1.0.0" in campaign.run("approve", "--yes").output


def test_staged_release_is_published_exactly_once(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    staged = local.stage_release(campaign.root)
    assert (Path(staged.release) / "labels.parquet").is_file()
    campaign.submit("ann/V1.csv", "0,9,d1,later,")
    assert local.publish_staged_release(campaign.root, staged.release).outcome == "published"
    assert campaign.read_release_table("labels", "predicate") == [("run",)]
    with pytest.raises(InterruptedBuildError, match="no longer exists"):
        local.publish_staged_release(campaign.root, staged.release)


def test_decision_after_staging_blocks_approved_release(pending_campaign):
    run = run_until_phase("publish", pending_campaign)
    append_decision(pending_campaign, "reject", "V2", "ann:0,9,d1,doubtful,")
    workspace = Workspace.open(pending_campaign.root)
    approval.record_response(
        workspace, approval.get_pending_request(workspace)[0], "approved", "Mika"
    )
    with pytest.raises(DecisionsChangedError, match="since this release was staged"):
        finalize.finish_run(run)
    assert pending_campaign.list_versions() == ["1.0.0"]


def test_corrupt_approval_log_blocks_publishing(pending_campaign):
    (pending_campaign.root / "approvals.json").write_text("")
    result = pending_campaign.run("build")
    assert (result.exit_code, "approvals.json is corrupt" in result.output) == (2, True)
    assert pending_campaign.list_versions() == ["1.0.0"]


def test_response_without_request_is_an_error(campaign):
    for command in ("approve", "reject"):
        assert "No release awaits approval" in campaign.run(command).output
