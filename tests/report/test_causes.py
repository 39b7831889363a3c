"""Test that "Fix first" and the next actions show each cause once, with its remedy and a link."""

import json
import shlex

from playwright.sync_api import expect

from campaigns import Campaign, run_cli
from decision_log import append_decision

VIDEO_IDS = [f"V{number}" for number in range(1, 9)]
GERMAN_HEADER = ("von", "bis", "wer", "was", "womit")


def create_rows(count, scale=1, subject="d1"):
    return [f"{(n + 1) * scale},{(n + 30) * scale},{subject},act {n}," for n in range(count)]


def read_status(campaign):
    return json.loads(campaign.run("status", "--json").output)


def test_fix_first_ranks_each_cause_once_and_links_to_its_findings(tmp_path, open_dashboard):
    campaign = Campaign.create(tmp_path, dict.fromkeys(VIDEO_IDS, 60))
    for video_id in VIDEO_IDS:
        campaign.submit(f"ann/{video_id}.csv", f"1,2,d1,{video_id},", header=GERMAN_HEADER)
        campaign.submit(f"zoe/{video_id}.csv", *create_rows(25, scale=1000))
    campaign.submit("bob/V1.csv", *create_rows(12, subject="Ada"))
    campaign.submit("cy/V1.csv", "x,y,d1,<b>run,", "1,z,d1,sit,", "0,60,d1,nap,")
    (tmp_path / "submissions/cy/V2.csv").write_text("")
    campaign.build(expected_exit_code=1)

    page = open_dashboard(campaign)
    expect(page.locator(".causes li")).to_contain_text(["214 of 215 rows are quarantined"])
    causes = page.locator(".finding-causes li")
    expected_causes = [
        ("200 rows", "reading.time_unit", 200),
        ("8 files", "[reading]\ncolumns =", 8),
        ("1 file", "Submit it again", 1),
        ("12 rows", 'subjects = { Ada = "" }', 12),
        ("2 rows", "Write seconds", 3),
    ]
    expect(causes.locator(".gain b, b.gain")).to_have_text([count for count, *_ in expected_causes])
    expect(causes.locator(".blocking")).to_have_text(["200 rows", "12 rows", "2 rows"])
    status_text = campaign.run("status").output
    for cause, (count, remedy, finding_count) in zip(causes.all(), expected_causes, strict=True):
        expect(cause).to_contain_text(remedy)
        link = cause.get_by_role("link")
        assert status_text.count(f"{link.inner_text()} ({count})") == 1
        link.click()
        expect(page.locator("#matches")).to_contain_text(f" of {finding_count} finding")
    expect(page.locator(".next-steps")).not_to_contain_text("reading.time_unit")
    assert "(8 files), not blocking" in status_text


def test_setting_for_many_rows_is_listed_even_if_another_error_blocks(tmp_path, open_dashboard):
    campaign = Campaign.create(tmp_path, dict.fromkeys(VIDEO_IDS, 60))
    campaign.configure(gate={"max_quarantined_percent": 100})
    for video_id in VIDEO_IDS:
        campaign.submit(f"zoe/{video_id}.csv", *create_rows(25, scale=1000))
    campaign.submit("ann/V1.csv", "0,60,d1,run,", "1,3,d1,hop,", "9,2,d1,sit,")
    append_decision(campaign, "reject", "V1", "ann:1,3,d1,hop,")
    campaign.submit("ann/V1.csv", "0,60,d1,run,", "1,4,d1,hop,", "9,2,d1,sit,")
    campaign.build(expected_exit_code=1)

    page = open_dashboard(campaign)
    expect(page.locator(".finding-causes li")).to_contain_text(["not blocking", "withdraw it"])
    expect(page.locator(".next-steps .command").first).to_have_text("scenefold review .")
    expect(page.locator(".next-steps")).to_contain_text("before the start time (1 row)")


def test_action_for_single_annotator_videos_assigns_them(campaign):
    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video_id}.csv", "0,10,d1,run,")
    campaign.build()
    [action] = (a for a in read_status(campaign)["actions"] if a["rule"] == "one-annotator")
    assert run_cli(*shlex.split(action["command"])[1:]).exit_code == 0
    assignments = json.loads((campaign.root / "assignments.json").read_bytes())
    assert assignments["videos"]["new-annotator-1"] == ["V1", "V2", "V3"]
