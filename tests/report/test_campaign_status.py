"""Test the targets, the next actions and the advice: in the gate, the CLI and the dashboard."""

import json
import random
import shlex
from itertools import combinations, cycle

import pytest
from playwright.sync_api import expect

from campaigns import HEADER, Campaign, run_cli
from dashboards import click_and_download, read_workbook_records
from decision_log import append_decision

PROFILES = {
    "Anneli": {},
    "Bruno": {},
    "Chiara": {},
    "Halvard": {"recall": 0.45},
    "Lee O'Hara": {"delay": 2},
    "Stellan": {"last_start": 50},
}
"""The errors of each simulated annotator."""


def create_simulated_campaign(root, profiles, video_count, **settings):
    """Build a campaign in which each pair of `profiles` annotates the same number of videos."""
    video_ids = [f"V{index:02}" for index in range(video_count)]
    campaign, rng = Campaign.create(root, dict.fromkeys(video_ids, 100)), random.Random(0)
    campaign.configure(**settings)
    rows = {name: [] for name in profiles}
    for video_id, pair in zip(video_ids, cycle(combinations(profiles, 2))):
        for name in pair:
            profile = {"recall": 0.9, "delay": 0, "last_start": 100} | profiles[name]
            for start in range(1, min(92, profile["last_start"]), 3):
                times = [
                    round(t + profile["delay"] + rng.gauss(0, 0.2), 1) for t in (start, start + 5)
                ]
                if rng.random() < profile["recall"]:
                    rows[name].append((video_id, *times, "d1", f"act {start}", ""))
    for name, own_rows in rows.items():
        campaign.submit(f"{name}/all.csv", *own_rows, header=("video_id", *HEADER))
    campaign.build()
    return campaign


def read_status(campaign):
    return json.loads(campaign.run("status", "--json").output)


def get_actions_by_kind(campaign):
    return {action["kind"]: action for action in read_status(campaign)["actions"]}


def run_pasted_command(command):
    """Run `command` as a shell would split it, and return its output."""
    program, *arguments = shlex.split(command)
    result = run_cli(*arguments)
    assert (program, result.exit_code) == ("scenefold", 0), result.output
    return result.output


def read_banner_color(page):
    """Return the name of the theme colour of the dashboard's banner."""
    return page.locator(".outcome").evaluate(
        """banner => ["success", "info", "warning", "error"].find(name => {
            const style = getComputedStyle(banner);
            return style.getPropertyValue(`--${name}`) === style.getPropertyValue("--status-color");
        })"""
    )


@pytest.fixture(scope="module")
def simulated_campaign(tmp_path_factory):
    root = tmp_path_factory.mktemp("simulated") / "round 1"
    return create_simulated_campaign(root, PROFILES, 45, targets={"completeness": 0.96})


def test_status_diagnoses_annotators_and_orders_actions_by_gain(simulated_campaign):
    status = read_status(simulated_campaign)
    annotators = {entry["annotator"]: entry for entry in status["annotators"]}
    for name, profile in PROFILES.items():
        assert annotators[name]["time_offset"] == pytest.approx(profile.get("delay", 0), abs=0.25)
    assert annotators["Halvard"]["recall"] == pytest.approx(0.45, abs=0.08)
    assert [(target["name"], target["met"]) for target in status["targets"]] == [
        ("agreement", True),
        ("completeness", False),
        ("reviewed", False),
    ]
    assert status["completeness"] < status["completeness_with_one_more"]
    assert (status["finished"], status["inputs_changed"]) == (False, False)

    gains = [action["gain"] for action in status["actions"]]
    assert gains == sorted(gains, reverse=True)
    actions = get_actions_by_kind(simulated_campaign)
    assert actions.keys() - {"fix"} == {"shift", "retrain", "finish", "add_annotator", "review"}
    assert actions["shift"]["gain"] == annotators["Lee O'Hara"]["labels"]
    assert actions["retrain"]["gain"] == pytest.approx(annotators["Halvard"]["labels"], rel=0.25)
    text = simulated_campaign.run("status").output
    assert all(action["command"] in text for action in status["actions"])
    assert "1 of 3 targets met, 3 annotators need attention" in text


def test_fixes_give_advice_without_naming_others(simulated_campaign, open_dashboard):
    run_pasted_command(get_actions_by_kind(simulated_campaign)["retrain"]["command"])
    page = open_dashboard(simulated_campaign)
    rows = simulated_campaign.read_build_table("rows")
    for name, expected_advice, expected_example in [
        ("Halvard", "% of the actions in a video.", "You have no label for ⟨d1, act"),
        ("Lee O'Hara", "Your times are about 2.0 s late.", "; another label has it from"),
        ("Stellan", " videos only in part.", "You have no label that starts after 4"),
    ]:
        page.get_by_label(f"List of fixes for {name}").click()
        message = page.input_value("#fixes textarea")
        workbook_path = click_and_download(page, "#download-fixes").path()
        page.click("#close-fixes")
        workbooks = [path.read_bytes() for path in simulated_campaign.root.glob("build/fixes/*")]
        assert workbook_path.read_bytes() in workbooks
        advice, *examples = (fix for fix in read_workbook_records(workbook_path) if not fix["file"])
        assert expected_advice in advice["message"]
        assert expected_example in examples[0]["message"]
        assert all(fix["message"] in message for fix in [advice, *examples])
        own_video_ids = {row["video_id"] for row in rows if row["annotator"] == name}
        assert {example["video_id"] for example in examples} <= own_video_ids
        assert [other for other in PROFILES if other in message] == [name]


def test_pasted_commands_work_and_dashboard_shows_their_effect(
    simulated_campaign, open_dashboard, tmp_path, monkeypatch
):
    campaign = simulated_campaign.copy(tmp_path)
    actions = read_status(campaign)["actions"]
    page = open_dashboard(campaign)
    assert read_banner_color(page) == "warning"
    expect(page.locator(".next-steps a")).to_have_text([action["title"] for action in actions])
    expect(page.locator("#quality tr:has(.warning) th")).to_contain_text(
        ["Halvard misses actions", "Lee O'Hara time offset", "Stellan partial videos"]
    )
    expect(page.locator("#quality .interval")).to_have_count(4 * len(PROFILES))
    expect(page.locator("#completeness")).to_contain_text("act 1")

    monkeypatch.chdir(campaign.root)
    for title in ("Shift the times", "Add an annotator"):
        run_pasted_command(
            page.locator(".next-steps li", has_text=title).locator(".command").inner_text()
        )
    assert read_status(campaign)["inputs_changed"]
    assert "diagnosis or a partial video: Halvard, Stellan." in campaign.build()

    status, later_actions = read_status(campaign), get_actions_by_kind(campaign)
    assert status["agreement"] > status["agreement_without_shifts"]
    assert "shift" not in later_actions
    [assignment] = (action for action in actions if action["kind"] == "add_annotator")
    assert later_actions["collect"]["gain"] > assignment["gain"] / 4
    page = open_dashboard(campaign, width=360)
    expect(page.locator("#targets")).to_contain_text("without shifts")
    page.select_option("#trend-annotator", "Lee O'Hara")
    points = page.locator("[data-trend-metric=time_offset] .mark-symbol path")
    expect(points).to_have_count(2)
    earlier_y, later_y = (point.bounding_box()["y"] for point in points.all())
    assert later_y - earlier_y > 40
    assert page.locator("main").evaluate("main => main.scrollWidth") == 360


def test_offset_between_two_annotators_asks_for_a_third(tmp_path):
    campaign = create_simulated_campaign(tmp_path, {"ann": {}, "bob": {"delay": 2}}, 12)
    actions = get_actions_by_kind(campaign)
    assert "shift" not in actions
    assert "The times of bob are 2.0 s later" in actions["check_offset"]["detail"]
    run_pasted_command(actions["check_offset"]["command"])
    assert (campaign.root / "kits/new-annotator-1").is_dir()


def test_required_targets_block_release_until_measured_and_met(campaign, open_dashboard):
    result = campaign.run("status")
    assert (result.exit_code, "There is no build yet" in result.output) == (2, True)
    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video_id}.csv", "0,4,d1,run,", "4,10,d1,sit,")
    required = ["agreement", "completeness", "reviewed"]
    campaign.configure(targets={"agreement": 0, "required": required})
    output = campaign.build(expected_exit_code=1)
    assert "Agreement is unmeasured; the target is 0. Take" in output
    assert "Completeness is unmeasured; the target is 0.65." in output
    assert "reviewed labels is 0.00; the target is 0.1." in output
    status = read_status(campaign)
    assert (status["completeness"], status["annotators"][0]["recall"]) == (None, None)
    assert "was refused" in campaign.run("status").output
    expect(open_dashboard(campaign).locator("#quality")).to_contain_text("Unmeasured")
    actions = get_actions_by_kind(campaign)
    assert "unblock" not in actions
    run_pasted_command(actions["add_annotator"]["command"])

    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"new-annotator-1/{video_id}.csv", "0,4.1,d1,run,", "4.1,10,d1,sit,")
    append_decision(campaign, "confirm", "V1", "ann:0,4,d1,run,", "new-annotator-1:0,4.1,d1,run,")
    campaign.configure(targets={"agreement": 1, "completeness": False, "required": required[::2]})
    assert "Published 1.0.0" in campaign.build()
    assert read_status(campaign)["finished"]
    assert read_banner_color(open_dashboard(campaign)) == "success"

    campaign.configure(targets={"completeness": False, "reviewed": 0.167})
    text = campaign.run("status").output
    assert "0.166  target 0.167  not met" in text
    assert "inputs have changed" in text
    assert "not finished" in text
    assert "Nothing changed since 1.0.0" in campaign.build()


def test_status_reports_failed_builds(campaign):
    catalog = campaign.root / "catalog.csv"
    valid_content = catalog.read_text()
    invalid_content = valid_content + "V9,Another person.,long\n"
    catalog.write_text(invalid_content)
    campaign.run("build")
    assert "The last build failed" in campaign.run("status").output

    catalog.write_text(valid_content)
    campaign.build(expected_exit_code=1)
    assert read_status(campaign)["actions"][0]["kind"] == "unblock"
    run_pasted_command(get_actions_by_kind(campaign)["assign"]["command"])

    catalog.write_text(invalid_content)
    campaign.run("build")
    text = campaign.run("status").output
    assert "The last build failed" in text
    assert "catalog.csv" in text


@pytest.mark.parametrize(
    "targets",
    [{"agreement": 70}, {"required": ["speed"]}, {"reviewed": False, "required": ["reviewed"]}],
)
def test_invalid_targets_are_rejected(campaign, targets):
    campaign.configure(targets=targets)
    result = campaign.run("status")
    assert (result.exit_code, "invalid settings:\n  targets" in result.output) == (2, True)


def test_retraining_gain_counts_the_actions_of_an_annotator_without_labels(tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(["V1", "V2"], 100))
    for video_id in ("V1", "V2"):
        campaign.submit(f"ann/{video_id}.csv", *(f"{t},{t + 2},d1,act {t}," for t in range(90)))
        campaign.submit(f"bob/{video_id}.csv", ",,,nothing happens,")
    campaign.build()
    action = get_actions_by_kind(campaign)["retrain"]
    assert (action["annotator"], action["gain"]) == ("bob", 180)
    assert "without a reference or a third annotator" in action["detail"]
