"""Test that the dashboard and the CLI report the last build attempt's outcome and its cause."""

import errno
import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

from campaigns import Campaign
from dashboards import read_metrics
from scenefold.pipeline.plan import plan_build
from scenefold.report import dashboard
from scenefold.workspace import Workspace

VALID_ROWS = [f"{n},20,d1,act {n}," for n in range(15)]


@pytest.fixture(scope="module")
def template_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("published") / "campaign")
    campaign.submit("ann/V2.csv", *VALID_ROWS, "9,2,d1,invalid row,")
    campaign.submit("bob/V2.csv", *VALID_ROWS[:5])
    campaign.submit("bob/V3.csv", *VALID_ROWS[:6])
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.fixture
def published_campaign(template_campaign, tmp_path):
    return template_campaign.copy(tmp_path)


@pytest.mark.parametrize(
    ("file", "appended_text", "headline", "cause"),
    [
        ("scenefold.toml", "[gate]\nmax_lost = 3\n", "The last build failed", "max_lost"),
        ("releases/1.0.0/manifest.json", "}", "The last build failed", "manifest.json is corrupt"),
        ("releases/1.0.0/README.md", "more", "Refused", "README.md has changed"),
    ],
)
def test_failed_build_replaces_success_status(
    published_campaign, open_dashboard, file, appended_text, headline, cause
):
    path = published_campaign.root / file
    original_content = path.read_bytes()
    path.write_bytes(original_content + appended_text.encode())
    assert published_campaign.run("build").exit_code != 0
    page = open_dashboard(published_campaign)
    expect(page.locator("h1")).to_have_text(headline)
    expect(page.locator(".recommendations li").first).to_contain_text(cause)
    expect(page.locator(".timestamps")).to_contain_text("Built")
    assert "1.0.0" not in page.title()
    assert read_metrics(published_campaign)["outcome"] in ("failed", "refused")

    path.write_bytes(original_content)
    assert published_campaign.run("build").exit_code == 0
    assert "<h1>No change since 1.0.0" in (
        published_campaign.root / "build/dashboard.html"
    ).read_text("utf-8")


@pytest.mark.parametrize(
    ("headline", "expected_reason"),
    [
        ("The last build failed", "The last build failed."),
        ("A build has not finished", "A build is still running"),
    ],
)
def test_earlier_results_are_not_reported_as_current(
    published_campaign, open_dashboard, headline, expected_reason
):
    campaign, catalog = published_campaign, published_campaign.root / "catalog.csv"
    assert "fixes-ann.xlsx" in campaign.run("fixes").output
    campaign.submit("ann/V2.csv", *VALID_ROWS)
    assert "inputs have changed" in campaign.run("fixes").stderr
    original_content = catalog.read_bytes()
    if "failed" in expected_reason:
        catalog.write_bytes(original_content + b"V9,Another person.,long\n")
        campaign.run("build")
        catalog.write_bytes(original_content)
    else:
        plan_build(Workspace.open(campaign.root), "killed")

    result = campaign.run("fixes")
    assert (result.exit_code, expected_reason in result.stderr) == (2, True)
    assert not list(campaign.root.glob("build/fixes/*"))
    assert expected_reason in campaign.run("status").output
    actions = json.loads(campaign.run("status", "--json").output)["actions"]
    assert [action["kind"] for action in actions] == ["unblock"]
    assert expected_reason in campaign.run("words").stderr
    page = open_dashboard(campaign)
    expect(page.locator("[data-fixes]:visible, #download:visible, .command:visible")).to_have_count(
        0
    )
    expect(page.locator("#annotators .if-outdated")).to_be_visible()
    expect(page.locator("h1")).to_have_text(headline)
    expect(page.locator(".outdated")).to_be_visible()
    catalog_error = page.locator(".recommendations li", has_text="catalog.csv")
    expect(catalog_error).to_be_visible(visible="failed" in headline)

    campaign.build()
    result = campaign.run("fixes")
    assert (result.exit_code, result.stderr) == (0, "")


def test_failed_first_build_writes_page_with_cause(campaign):
    (campaign.root / "catalog.csv").write_text("id,descriptions,length\nV1,Another person.,long\n")
    campaign.run("build")
    page = (campaign.root / "build/dashboard.html").read_text("utf-8")
    assert "The last build failed" in page
    assert "catalog.csv" in page


def test_unchanged_and_awaiting_approval_statuses_are_shown(published_campaign, open_dashboard):
    for _ in range(2):
        assert "Nothing changed" in published_campaign.run("build").output
    expect(open_dashboard(published_campaign).locator(".timestamps")).to_contain_text(
        "no input had changed"
    )
    published_campaign.submit("ann/V1.csv", "0,9,d1,run,")
    published_campaign.run("build", "--ask")
    page = open_dashboard(published_campaign)
    expect(page.locator("h1")).to_have_text("1.1.0 awaits approval")
    expect(page.locator(".recommendations li").first).to_contain_text("scenefold approve")


def test_lost_rows_are_reported_first_by_annotator_and_video(published_campaign, open_dashboard):
    published_campaign.configure(gate={"max_quarantined_percent": 50})
    published_campaign.submit("cy/V1.csv", "0,9,d1,,")  # Unrelated to the lost rows.
    shutil.rmtree(published_campaign.root / "submissions/bob")
    published_campaign.submit("ann/V2.csv", *VALID_ROWS[2:], "9,2,d1,act 0,", "9,2,d1,act 1,")
    result = published_campaign.run("build")
    expected_reasons = [
        "bob: 11 rows deleted or changed, on V2, V3.",
        "ann: 2 rows failing validation, on V2.",
    ]
    assert (result.exit_code, read_metrics(published_campaign)["reasons"][1:]) == (
        1,
        expected_reasons,
    )
    page = open_dashboard(published_campaign)
    expect(page.locator(".outcome")).to_contain_text("still 1.0.0")
    expect(page.locator(".recommendations h2")).to_have_text(["Fix first", "Next actions"])
    expect(page.locator(".check-details")).to_have_text(" ".join(expected_reasons))
    expect(page.locator("#fix-first li")).to_have_text(
        [re.compile("of the 26 published rows would be lost"), re.compile("before the start time")]
    )


def test_quarantine_gate_failure_lists_annotators_and_videos(published_campaign):
    published_campaign.submit("cy/V1.csv", "9,2,d1,hop,", "8,2,d1,hop,")
    published_campaign.submit("dee/V3.csv", "0,30,d1,greet,Ito")
    published_campaign.run("redact", "Ito")
    assert "cy: 2 rows quarantined, on V1.\n  ann: 1 row" in published_campaign.run("build").stderr
    blockers = json.loads(published_campaign.run("status", "--json").output)["fix_first"]
    assert blockers["checks"] + blockers["details"] == read_metrics(published_campaign)["reasons"]
    # Redacted rows do not count towards the limit.
    assert [cause["rule"] for cause in blockers["causes"]] == ["end-before-start"]


def test_user_files_in_fixes_directory_are_kept(published_campaign):
    directory = published_campaign.root / "build/fixes"
    published_campaign.run("fixes")
    shutil.copy(directory / "fixes-ann.xlsx", directory / "fixes-ann (sent).xlsx")
    (directory / "notes.txt").write_text("Sent on Monday.")
    published_campaign.run("fixes")
    workbook = openpyxl.load_workbook(directory / "fixes-bob.xlsx")
    workbook.active["A9"] = "Call me."
    workbook.save(directory / "fixes-bob.xlsx")
    published_campaign.submit("ann/V1.csv", "0,9,d1,run,")
    plan_build(Workspace.open(published_campaign.root), "killed")
    expected_names = {"fixes-ann (sent).xlsx", "fixes-bob.xlsx", "notes.txt"}
    assert {path.name for path in directory.iterdir()} == expected_names


@pytest.mark.parametrize("failure_mode", ["disk full", "out of memory"])
def test_failure_after_publish_reports_published_version(
    published_campaign, monkeypatch, failure_mode
):
    write_text = Path.write_text

    def write_until_published(path, *arguments):
        if "1.1.0" in published_campaign.list_versions():
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, *arguments)

    def raise_memory_error(*_):
        raise MemoryError

    published_campaign.submit("ann/V1.csv", "0,9,d1,run,")
    with monkeypatch.context() as patch:
        if "disk" in failure_mode:
            patch.setattr(Path, "write_text", write_until_published)
        else:
            patch.setattr(dashboard, "render_dashboard", raise_memory_error)
        result = published_campaign.run("build")
    assert (result.exit_code, "Release 1.1.0 is published" in result.output) == (3, True)
    assert "It published 1.1.0" in (published_campaign.root / "build/dashboard.html").read_text(
        "utf-8"
    )

    assert "Published 1.1.0" in published_campaign.run("build").output
    assert (
        read_metrics(published_campaign)["outcome"],
        published_campaign.list_versions()[-1],
    ) == (
        "published",
        "1.1.0",
    )
    assert "Nothing changed" in published_campaign.run("build").output


def test_failed_selection_does_not_store_limit(campaign):
    catalog = campaign.root / "catalog.csv"
    original_content = catalog.read_bytes()
    catalog.write_bytes(original_content + b"V9,Another person.,long\n")
    assert campaign.run("select", "--limit", 1).exit_code != 0
    catalog.write_bytes(original_content)
    campaign.run("build")
    assert len(campaign.read_build_table("selection")) == 3
