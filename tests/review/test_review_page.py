"""Test the review page end to end in Chromium."""

import errno
import json
import os
import shutil
import threading
from unittest.mock import Mock

from playwright.sync_api import expect

from browser import CONFLICTING_ROWS, ReviewPage, read_logged_decisions
from campaigns import Campaign, run_cli
from review_client import LABEL_FIELDS, ReviewClient, build_without_quarantine_limit, make_triplet
from scenefold.pipeline import local


def test_resolving_every_queue_item_publishes_the_expected_labels(open_page, conflict_campaign):
    page = open_page(conflict_campaign)
    page.expect_breadcrumb("FIX · Quarantined").submit_form("f", End="0:06")
    expect(page.tab.get_by_role("alert")).to_contain_text("must not end before it starts")
    page.press_keys("Escape").submit_form("f")
    page.expect_breadcrumb("SWAP · Swapped people · bob").press_keys("s")
    page.expect_breadcrumb("CHAIN · Several events").press_keys("x")
    page.expect_breadcrumb("WORDS · Other words").submit_form("m", Object="coat").press_keys("u")
    page.expect_breadcrumb("WORDS · Other words").press_keys("a")
    page.expect_breadcrumb("NEAR · Near miss").press_keys("m")
    page.expect_breadcrumb("FAR · Far apart").press_keys("1")
    page.expect_breadcrumb("CHAIN · One annotator").press_keys("c", "c", "y")
    page.tab.keyboard.type("あくびは長い")
    page.press_keys("Enter").expect_breadcrumb("LONE · One annotator").submit_form(
        "t", Start="0:01", End="3.5"
    )
    expect(page["#panel-entries"]).to_contain_text("<b>cough</b>")
    page.submit_form("w", Predicate="咳をする").press_keys("x", "c")
    expect(page["#panel-title"]).to_have_text("The queue is empty")
    page.build_and_publish()

    assert conflict_campaign.read_release_table("labels", "video_id", *LABEL_FIELDS, "support") == [
        ("CHAIN", 0, 4, "d1", "walk", None, 1),
        ("CHAIN", 9, 12, "d1", "walk", None, 1),
        ("FAR", 0, 6, "d1", "eat", None, 2),
        ("FIX", 0, 5, "d1", "sit", "chair", 2),
        ("FIX", 7, 9, "d1", "nod", None, 2),
        ("LONE", 1, 3.5, "d1", "yawn", None, 1),
        ("LONE", 4, 5, "d1", "咳をする", None, 1),
        ("LONE", 15, 16, "d2", "nod", None, 1),
        ("NEAR", 0, 9, "d1", "read", None, 2),
        ("SWAP", 0, 5, "d1", "run", None, 2),
        ("SWAP", 2, 9, "d2", "wave", None, 2),
        ("TWINS", 1, 3, "d1", "clap", None, 2),
        ("WORDS", 10, 14, "d1", "hold", "clothes", 1),
        ("WORDS", 10, 14, "d1", "hold", "outerwear", 1),
    ]
    releases = (
        conflict_campaign.root / "releases" / version
        for version in conflict_campaign.list_versions()
    )
    diff = json.loads(run_cli("diff", *releases, "--json").output)
    changes = {kind: count for kind, count in diff["counts"].items() if count}
    assert changes == {"added": 1, "removed": 4, "retimed": 4, "reworded": 1, "gained_consensus": 6}
    assert conflict_campaign.read_build_table("queue") == []
    reasons = {
        row["kind"]: (row["by"], row["why"])
        for row in conflict_campaign.read_build_table("decisions")
    }
    assert reasons["retime"] == ("美香", "あくびは長い")
    assert reasons["choose"] == ("美香", "Queued: The boundaries are far apart")


def test_resolving_last_item_of_filtered_kind_refreshes_the_page(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("chain").press_keys("1")
    assert page.get_merged_labels() == ["0:00–0:04 d1 walk ×2 ✓"]
    expect(page["#panel-title"]).to_have_text("No items of this kind remain")
    page.press_keys("j").expect_breadcrumb("FIX · Quarantined")
    expect(page["#kind-filter"]).to_have_value("")


def test_reason_is_reset_when_the_selection_changes(open_page, conflict_campaign):
    page = open_page(conflict_campaign).open_item("yawn")
    page["#reason"].fill("About the yawn")
    page.press_keys("Enter").click_element(page.get_lane_bars("Merged").get_by_text("jump"))
    expect(page["#reason"]).to_have_value("")
    page.press_keys("Enter").submit_form("t", End="9")
    (retime,) = read_logged_decisions(conflict_campaign)
    assert retime["rows"][0]["predicate"] == "jump"
    assert retime["why"] == "Queued: Only one annotator labelled this"

    page.open_item("yawn").press_keys("n")["#reason"].fill("About a label that was not added")
    page.press_keys("Escape").submit_form("s")
    _, swap = read_logged_decisions(conflict_campaign)
    assert (swap["kind"], swap.get("why")) == ("swap", None)


def test_double_click_records_one_decision(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("lone")
    for button in (page["#panel-actions button"].first, page["#recent-decisions button"].nth(1)):
        button.hover()
        for click_count in (1, 2):
            page.tab.mouse.down(click_count=click_count)
            page.tab.mouse.up(click_count=click_count)
            page.wait_until_idle()
    assert [decision["kind"] for decision in read_logged_decisions(conflict_campaign)] == [
        "confirm",
        "undo",
    ]


def test_decisions_are_accepted_during_build_and_previewed_release_is_published(
    open_page, conflict_campaign, monkeypatch
):
    decision_recorded = threading.Event()

    def stage_and_wait(workspace, stage=local.stage_release):
        summary = stage(workspace)
        assert decision_recorded.wait(60)
        return summary

    monkeypatch.setattr(local, "stage_release", stage_and_wait)
    page = open_page(conflict_campaign)
    conflict_campaign.submit("ann/FAR.csv", "0,6,d1,eat,", "13,14,d1,burp,")
    page.press_keys("b")
    expect(page["#build-status"]).to_contain_text("is staged, not published")
    expect(page["#publish-button"]).to_contain_text("Building…")
    page.filter_queue("chain").press_keys("1").expect_notification("Chose d1 walk")
    decision_recorded.set()

    page.expect_notification("The build has finished").press_keys("b")
    expect(page["#dialog"]).to_contain_text("out of dateIt lacks 1 decision made since")
    conflict_campaign.submit("ann/LONE.csv", *CONFLICTING_ROWS["LONE"][0], "9,9,d1,nod,")
    page.press_keys("Enter")
    expect(page["#dialog"]).to_contain_text("Submissions have changed")
    expect(page["#dialog .changes li"]).to_contain_text(["FARadded0:13–0:14 d1 burp"])
    assert conflict_campaign.list_versions() == ["1.0.0"]

    conflict_campaign.submit("ann/FAR.csv", "0,6,d1,eat,", "13,14,d1,burp,", "15,16,d1,unseen,")
    page.press_keys("Enter")
    expect(page["#dialog h2"]).to_contain_text("Published")
    labels = conflict_campaign.read_release_table("labels", "predicate", "end_time")
    assert {("burp", 14), ("walk", 4)} <= set(labels)
    assert ("unseen", 16) not in labels


def test_superseded_staged_release_is_not_published(open_page, conflict_campaign):
    first_page, second_page = open_page(conflict_campaign), open_page(conflict_campaign)
    first_page.filter_queue("chain").press_keys("1").tab.keyboard.type("b]")
    first_page.expect_notification("The build has finished").press_keys("Space")
    expect(first_page["#dialog"]).to_be_hidden()  # In the dialog, Space would have published.
    first_page.press_keys("b")
    second_page.filter_queue("lone").press_keys("x", "b")
    expect(second_page["#dialog h2"]).to_have_text("Publish 2.0.0?")
    expect(second_page["#dialog"]).to_contain_text("Reviewed: 1 of ")
    first_page.press_keys("Enter")
    expect(first_page["#dialog"]).to_contain_text("A later build has superseded")

    conflict_campaign.submit("ann/FAR.csv", "0,6,d1,eat,", "13,14,d1,burp,")
    conflict_campaign.run("build")
    second_page.press_keys("Enter")
    expect(second_page["#dialog h2"]).to_have_text("Publishing failed")
    expect(second_page["#build-status"]).to_have_text("The last build failed")
    second_page.press_keys("Enter")
    expect(second_page["#dialog h2"]).to_have_text("Nothing has changed since 2.0.0")
    assert ("burp",) in conflict_campaign.read_release_table("labels", "predicate")


def test_preview_shows_consensus_and_empty_videos_and_is_outdated_by_an_undo(open_page, campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "5,6,d1,sit,")
    campaign.build()
    campaign.submit("bob/V1.csv", "0,4,d1,run,")
    campaign.submit("bob/V2.csv", ",,,nothing happens,")
    reviewer = ReviewClient(campaign, "Noor")
    add_id = reviewer.record_decision("add", spans=[[8, 9]], triplet=make_triplet("d1", "nod"))
    page = open_page(campaign).press_keys("b")
    changes = ["V2video addedIt has no labels", "V1lost consensus0:05–0:06 d1 sit"]
    expect(page["#dialog .changes li"]).to_have_text([*changes, "V1added0:08–0:09 d1 nod"])
    expect(page["#dialog"]).to_contain_text("1 label added, 1 label lost consensus, 1 video added")
    expect(page["#dialog .warning"]).to_contain_text("1 label will lose consensus")

    reviewer.record_decision("undo", undoes=add_id)
    page.press_keys("Enter")
    expect(page["#dialog h2"]).to_have_text("This preview is out of date")
    assert campaign.list_versions() == ["1.0.0"]
    page.press_keys("Enter")
    expect(page["#dialog .changes li"]).to_have_text(changes)
    page.press_keys("Enter")
    expect(page["#dialog h2"]).to_have_text("Published 2.0.0")


def test_failed_write_to_the_log_is_reported_and_can_be_retried(
    open_page, conflict_campaign, monkeypatch
):
    page = open_page(conflict_campaign).filter_queue("chain")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        page.press_keys("c").expect_notification("No space left. No decision was written.")
    assert read_logged_decisions(conflict_campaign) == []
    page.expect_breadcrumb("CHAIN · Several events").press_keys("c").expect_notification(
        "Confirmed"
    )


def test_release_awaiting_approval_cannot_be_published_from_the_page(open_page, conflict_campaign):
    conflict_campaign.submit("ann/FAR.csv", "0,6,d1,eat,", "13,14,d1,burp,")
    conflict_campaign.run("build", "--ask")
    page = open_page(conflict_campaign).press_keys("b")
    expect(page["#dialog h2"]).to_contain_text("is awaiting approval")
    expect(page["#dialog"].get_by_role("button")).to_have_text(["Close"])
    expect(page["#build-status"]).to_have_text("1.1.0 is awaiting approval")
    assert conflict_campaign.list_versions() == ["1.0.0"]


def test_tabs_have_separate_undo_stacks_and_detect_concurrent_decisions(
    open_page, conflict_campaign
):
    first_page, second_page = open_page(conflict_campaign), open_page(conflict_campaign)
    first_page.filter_queue("far_apart")
    second_page.filter_queue("far_apart").press_keys("1")
    first_page.expect_notification(
        "were changed elsewhere. Latest decision on this video, by 美香: Chose"
    )
    assert first_page.get_merged_labels() == ["0:00–0:06 d1 eat ×2 ✓"]
    first_page.press_keys("u").expect_notification("This tab has no decision to undo")

    first_page.filter_queue("chain").press_keys("c")
    second_page.filter_queue("near_miss").press_keys("m")
    with first_page.tab.expect_popup() as popup:  # Like a duplicated tab, it copies sessionStorage.
        first_page.tab.evaluate("() => { open(location.href); }")
    ReviewPage(popup.value).press_keys("u").expect_notification(
        "This tab has no decision to undo"
    ).tab.close()
    first_page.tab.reload()
    first_page.wait_until_idle().press_keys("u").expect_notification("Undone: Confirmed d1 walk")

    first_page.tab.route("**/api/revision*", lambda route: None)  # Block this tab's polling.
    first_page.filter_queue("lone")
    second_page.filter_queue("lone").open_item("yawn").press_keys("x")
    first_page.open_item("yawn").expect_notification("is already resolved")
    first_page.press_keys("j", "t")
    second_page.press_keys("c")
    first_page.press_keys("Enter").expect_notification(
        "美香 has just changed these rows (Confirmed d1 <b>cough</b>)"
    )
    first_page.go_to_video("LONE").press_keys("]", "t", "3")
    second_page.press_keys("u")
    first_page.press_keys("Enter").expect_notification(
        "美香 has just changed these rows (Undone: Confirmed d1 <b>cough</b>)"
    )


def test_undo_on_stale_item_reverts_the_last_decision_of_the_tab(open_page, conflict_campaign):
    ReviewClient(conflict_campaign, "Noor").record_decision("confirm", "FAR", where={})
    conflict_campaign.submit("ann/FAR.csv", "0,7,d1,eat,")
    build_without_quarantine_limit(conflict_campaign)
    page = open_page(conflict_campaign).filter_queue("chain").press_keys("c").filter_queue("stale")
    page.expect_breadcrumb("FAR · Stale decision").press_keys("u").expect_notification(
        "Undone: Confirmed d1 walk"
    )
    page.filter_queue("stale").press_keys("x").expect_notification("Undone: Confirmed d1 eat")
    page.press_keys("u").expect_notification("Restored: Confirmed d1 eat").expect_breadcrumb(
        "FAR · Stale decision"
    )


def test_notifications_and_panel_show_clipped_spans_and_canonical_terms(
    open_page, conflict_campaign
):
    reviewer = ReviewClient(conflict_campaign)
    # A canonical term is dropped with its last row, so keep "chair" in use in another video.
    reviewer.record_decision("reword", "FAR", where={}, triplet=make_triplet("d1", "lift", "chair"))
    reviewer.record_decision("same", None, role="object", word="stool", target="chair")
    page = open_page(conflict_campaign).submit_form("f", End="99")
    expect(page.tab.get_by_role("alert")).to_contain_text("20")
    page.press_keys("Escape").submit_form("f", End="22").expect_notification(
        "Fixed d1 nod, 0:07–0:20 (clipped to the end of the video)"
    )

    page.go_to_video("FIX").press_keys("]").submit_form("w", Object="stool")
    expect(page.tab.get_by_role("alert")).to_contain_text("so this has no effect")
    page.press_keys("Escape").submit_form("w", Predicate="perch", Object="stool")
    page.expect_notification("Reworded to d1 perch chair (the vocabulary maps “stool” to “chair”)")
    expect(page["#panel-entries li > span"]).to_contain_text(["d1 perch chair"] * 3)
    expect(page["#panel-entries"]).to_contain_text("originally d1 sit chair")
    page.press_keys("x").expect_notification("Rejected 2 rows: d1 perch chair")


def test_panel_entry_actions_apply_only_to_that_entry(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("chain")
    expect(page["#panel-entries .merged-label"]).to_contain_text("0:00–0:12")
    entry = page["#panel-entries li"].filter(has_text="0:09–0:12")
    page.click_element(entry.get_by_role("button", name="Reject"))
    assert [row["start"] for row in read_logged_decisions(conflict_campaign)[-1]["rows"]] == [9]

    page.go_to_video("TWINS").press_keys("]", "ArrowDown", "x")
    assert page.get_merged_labels() == ["0:01–0:03 d1 clap ×2"]
    expect(page[".bar.rejected"]).to_have_count(1)
    page.click_element(page["#panel-entries"].get_by_role("button", name="Undo reject"))
    expect(page[".bar.rejected"]).to_have_count(0)

    page.go_to_video("NEAR").click_element(page.get_lane_bars("Merged").first).expect_breadcrumb(
        "NEAR · Near miss"
    ).press_keys("m")
    assert page.get_merged_labels() == ["0:00–0:09 d1 read ×2 ✓"]


def test_corrupt_decision_log_is_reported_until_fixed(open_page, conflict_campaign):
    page = open_page(conflict_campaign)
    corrupt_log = conflict_campaign.root / "decisions/noor.jsonl"
    corrupt_log.write_text('{"kind": "conf')
    page.tab.reload()
    expect(page["#banner"]).to_contain_text("decisions/noor.jsonl, line 1")
    corrupt_log.write_text("")
    page.expect_breadcrumb("FIX · Quarantined")
    expect(page["#banner"]).to_be_hidden()


def test_history_dialog_paginates_searches_and_undoes_decisions(open_page, conflict_campaign):
    reviewer = ReviewClient(conflict_campaign, "Noor")
    reviewer.record_decision("reject", "LONE", where={"predicate": "yawn"}, why="Ａ sneeze")
    template = read_logged_decisions(conflict_campaign)[0] | {"kind": "confirm", "why": ""}
    template["rows"] = [
        row["row_key"] for row in reviewer.get_video("LONE")["rows"] if row["subject"] == "d2"
    ]
    newer_decisions = (
        template | {"id": f"n{n}", "at": f"2100-01-01T00:00:00.{n:03}Z"} for n in range(120)
    )
    (conflict_campaign.root / "decisions/later.jsonl").write_text(
        "\n".join(map(json.dumps, newer_decisions))
    )

    page = open_page(conflict_campaign).press_keys("d")
    page.click_element(page["#dialog"].get_by_role("button", name="Load more"))
    expect(page["#dialog li"]).to_have_count(121)
    page.tab.get_by_label("Search decisions").fill("noor a SNEEZE lone")
    expect(page["#dialog li"]).to_have_count(1)
    page.click_element(page["#dialog"].get_by_role("button", name="Undo")).expect_notification(
        "Undone: Rejected ann’s d1 yawn"
    )
    page.expect_breadcrumb("LONE · One annotator")


def test_text_input_is_normalized_or_rejected_with_an_error(open_page, conflict_campaign):
    page = open_page(conflict_campaign).go_to_video(" ｌone").expect_breadcrumb("LONE")
    page.go_to_video("nowhere").expect_notification(
        "No video in this campaign has the id “nowhere”"
    ).expect_breadcrumb("LONE")

    page.press_keys("]", "w")
    cdp_session = page.tab.context.new_cdp_session(page.tab)
    cdp_session.send(
        "Input.imeSetComposition", {"text": "あくび", "selectionStart": 3, "selectionEnd": 3}
    )
    page.press_keys("Enter")
    cdp_session.send("Input.insertText", {"text": "欠伸"})
    assert read_logged_decisions(conflict_campaign) == []
    page.press_keys("Enter").expect_notification("Reworded to d1 欠伸")

    page["#reviewer-name"].fill(" ")
    page.press_keys("Enter", "x").expect_notification("Enter your name in the “Reviewer” field")


def test_batch_add_and_watched_decisions_update_page_and_release(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("lone").press_keys("e")
    page["#dialog"].get_by_label("All 9 items").uncheck()
    for label in ("yawn", "cough", "jump"):
        page["#dialog"].get_by_label(label).check()
    page["#dialog"].get_by_label("Decision", exact=True).select_option("reject")
    page.click_element(page["#dialog"].get_by_role("button", name="Apply")).expect_notification(
        "Batch of 3 decisions"
    )
    assert page.go_to_video("LONE").get_merged_labels() == ["0:15–0:16 d2 nod"]
    page.press_keys("u")
    assert len(page.get_merged_labels()) == 4

    page.submit_form(
        "n", Predicate="wave", Subject="D2", Start="10", End="0:11.5"
    ).expect_notification("Added d2 wave")
    expect(page.get_lane_bars("美香 (reviewer)")).to_have_text("d2 wave")
    expect(page["#review-progress"]).to_contain_text("1 of 5 labels reviewed")
    page.submit_form("r")
    expect(page["#review-progress"]).to_contain_text("5 of 5 labels reviewed")
    expect(page["#kind-filter"]).to_contain_text("One annotator: 5")

    page.build_and_publish()
    labels = conflict_campaign.read_release_table("labels", "video_id", "reviewed")
    assert [video for video, reviewed in labels if reviewed] == ["LONE"] * 5
    assert ("r1", 10) in conflict_campaign.read_release_table(
        "provenance", "annotator", "start_time"
    )


def test_refused_build_is_reported_and_fixed_by_moving_a_sheet(open_page, campaign):
    campaign.submit("ann/V7.csv", "0,4,d1,run,", "5,9,d1,sit,")
    assert campaign.run("build").exit_code == 1
    page = open_page(campaign)
    expect(page["#banner"]).to_contain_text("2 of 2 rows are quarantined")
    page.expect_breadcrumb("V7 · Quarantined").submit_form("v", Video="V2").expect_notification(
        "Moved 2 rows to V2"
    ).press_keys("u")
    page.expect_breadcrumb("V7 · Quarantined").submit_form("v", Video="V1")

    campaign.submit("bob/V1.csv", "0,4,d1,run,")
    page.tab.reload()
    expect(page["#banner"]).to_contain_text("Submissions have changed")
    page.wait_until_idle().build_and_publish()
    expect(page["#banner"]).to_be_hidden()
    assert campaign.read_release_table("labels", "video_id", "support") == [("V1", 2), ("V1", 1)]

    campaign.add_quarantine_rule("sit", "Nobody sits.")
    page.tab.reload()
    expect(page["#banner"]).to_contain_text("The settings, catalog or rules have changed")


_VISIBILITY_SCRIPT = """() => {
    const queryAll = (selector) => [...document.querySelectorAll(selector)];
    const mergedBars = queryAll('.merged .bar[aria-pressed="true"]');
    const bars = mergedBars.length ? mergedBars : queryAll('.bar[aria-pressed="true"]');
    const controls = queryAll('#panel-entries .merged-label, #panel-actions button');
    const hidden = [...bars, ...controls].filter((element) => {
        const { left, top, bottom } = element.getBoundingClientRect();
        const hits = [top + 3, bottom - 3].map((y) => document.elementFromPoint(left + 2, y));
        return !hits.every((hit) => element.contains(hit));
    });
    const openIndex = queryAll('#queue button').findIndex((item) => item.ariaCurrent === 'true');
    return [openIndex, bars.length > 0, hidden.map((element) => element.textContent)];
}"""
"""Returns the open item's index, whether a bar is selected, and the texts of hidden elements."""


def test_every_kind_of_queue_item_fits_a_small_viewport(open_page, built_paper, tmp_path):
    paper = Campaign(shutil.copytree(built_paper.root, tmp_path / "paper"))
    page = open_page(paper)
    queue = paper.read_build_table("queue")
    for kind in dict.fromkeys(item["kind"] for item in queue):
        page.filter_queue(kind)
        items = [item for item in queue if item["kind"] == kind]
        for index, item in enumerate(items[:12]):
            expected = [index, bool(item["video_id"]), []]
            assert page.tab.evaluate(_VISIBILITY_SCRIPT) == expected, item
            page.press_keys("j")
        if len(items) <= 12:
            page.expect_notification("This is the last item")
    assert page["#panel"].bounding_box()["width"] > 1000

    page.filter_queue("quarantined").submit_form("f", End="0:20")
    expect(page["#build-status"]).to_contain_text("1 decision not built yet")
    expect(page["#kind-filter"]).to_contain_text("Quarantined: 9")
