"""Test in Chromium that the review page keeps the reviewer's context, and explains itself."""

import re

import pytest
from playwright.sync_api import expect

from browser import SMALL_VIEWPORT, read_logged_decisions
from campaigns import Campaign
from review_client import ReviewClient
from scenefold.review.serializers import MAX_DISPLAYED_LABELS


def test_notifications_and_preview_name_every_label_of_a_decision(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("other_words")
    both_labels = "d1 hold clothes and d1 hold outerwear"
    for key, expected_text in {
        "c": f"Confirmed {both_labels}",
        "x": f"Rejected 2 rows: {both_labels}",
        "a": "Kept apart d1 hold clothes, 0:10–0:14 and d1 hold outerwear, 0:10–0:14",
    }.items():
        page.press_keys(key).expect_notification(expected_text).press_keys("u")
    page.press_keys("1").expect_notification("0:10–0:14 (replaces d1 hold outerwear)")
    page.filter_queue("near_miss").press_keys("a")
    page.expect_notification("d1 read, 0:00–0:05 and d1 read, 0:05–0:09").press_keys("u", "m")
    page.go_to_video("SWAP").press_keys("]", "x", "b")

    expect(page["#dialog"]).to_contain_text("2 labels merged, 1 label removed")
    changes = page["#dialog .changes li"]
    expect(changes.filter(has_text="merged")).to_have_text(
        [
            "NEARmerged0:05–0:09 d1 read → 0:00–0:09 d1 read",
            "WORDSmerged0:10–0:14 d1 hold outerwear → 0:10–0:14 d1 hold clothes",
        ]
    )
    expect(changes.filter(has_text="removed")).to_have_text("SWAPremoved0:00–0:05 d1 run")
    page.press_keys("Enter")
    expect(page["#dialog"]).to_contain_text("Published 2.0.0Since 1.0.0: 2 labels merged, 1 label")


def get_selected_label(page):
    return page['.merged .bar[aria-pressed="true"]']


def test_next_label_key_continues_from_the_decided_label(open_page, conflict_campaign):
    page = open_page(conflict_campaign).go_to_video("LONE").press_keys("]", "]", "x", "]")
    expect(get_selected_label(page)).to_have_text("d1 jump")
    page.submit_form("t", Start="18", End="19").press_keys("]")
    expect(get_selected_label(page)).to_have_text("d2 nod")
    page.press_keys("x", "[")
    expect(get_selected_label(page)).to_have_text("d1 yawn")
    page.press_keys("[")
    expect(get_selected_label(page)).to_have_text("d1 jump ✓")

    page.filter_queue("quarantined").press_keys("[")
    expect(get_selected_label(page)).to_have_text("d1 nod")


def test_next_label_key_crosses_the_time_windows_of_a_long_video(open_page, tmp_path):
    label_count = MAX_DISPLAYED_LABELS + 10
    campaign = Campaign.create(tmp_path / "long", {"V1": label_count + 1})
    campaign.submit("ann/V1.csv", *(f"{n},{n}.5,d1,count,{n}x" for n in range(label_count)))
    campaign.build()
    page = open_page(campaign).go_to_video("V1")
    last_bar = page.get_lane_bars("Merged").filter(has_text=f"count {MAX_DISPLAYED_LABELS - 1}x")
    page.click_element(last_bar).press_keys("]", "]")
    expect(get_selected_label(page)).to_have_text(f"d1 count {MAX_DISPLAYED_LABELS + 1}x")
    page.go_to_video("V1").press_keys("[")
    expect(get_selected_label(page)).to_have_text(f"d1 count {label_count - 1}x")
    expect(get_selected_label(page.press_keys("]"))).to_have_text("d1 count 0x")


def test_playhead_keys_do_not_overwrite_a_time_field(open_page, conflict_campaign):
    page = open_page(conflict_campaign).open_item("yawn").press_keys("t", ".", ",", "Space", "l")
    start_field, end_field = (page[f"[name={name}]"] for name in ("Start", "End"))
    expect(start_field).to_have_value("0:01")
    page.press_keys("Escape", "i", ".", ".", "o", ".", "o")
    expect(start_field).to_have_value("0:01")
    expect(end_field).to_have_value("0:01.3")
    page.tab.keyboard.type("0.5.")
    expect(start_field).to_have_value("0.5")
    expect(page["#playhead-time"]).to_have_text("0:01.400")


def test_form_and_reason_survive_playback_and_block_navigation(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("chain")
    page["#reason"].fill("One walk")
    last_row = page["#panel-entries"].get_by_role("button", name="0:09–0:12")
    page.click_element(last_row).click_element(page["#panel-entries .merged-label button"])
    page.press_keys("t")["[name=End]"].fill("11")
    page.click_element(last_row).click_element(page.get_lane_bars("bob"))
    page.click_element(page.get_lane_bars("ann").last)
    expect(page["#playhead-time"]).to_have_text("0:09.000")

    for selector in ("#queue button", "#kind-filter", "#video-actions button", "#undo-button"):
        page[selector].first.click(force=True)
    page["#reviewer-name"].press("Escape")
    with page.tab.expect_event("dialog", lambda dialog: dialog.dismiss() or True):
        page.tab.get_by_role("link", name="Words").click(no_wait_after=True)
    page.click_element(page["#panel-form .primary"])
    (retime,) = read_logged_decisions(conflict_campaign)
    assert (retime["spans"], len(retime["rows"]), retime["why"]) == ([[0, 11]], 3, "One walk")


def test_reload_restores_the_position(open_page, conflict_campaign):
    page = open_page(conflict_campaign).filter_queue("lone").open_item("yawn")
    page["#auto-advance"].uncheck()
    queue_texts = page["#queue .caption"].all_inner_texts()
    open_entry = page['#queue [aria-current="true"] .caption']
    page.tab.reload()
    expect(open_entry).to_have_text("d1 yawn")
    expect(page["#kind-filter"]).to_have_value("lone")
    expect(page["#auto-advance"]).not_to_be_checked()

    page.tab.route("**/api/revision*", lambda route: None)  # Block this tab's polling.
    ReviewClient(conflict_campaign).record_decision("reject", "LONE", where={"predicate": "yawn"})
    page.tab.reload()
    expect(open_entry).to_have_text(queue_texts[queue_texts.index("d1 yawn") + 1])

    page.wait_until_idle().go_to_video("TWINS").press_keys("]").tab.reload()
    expect(get_selected_label(page)).to_have_text("d1 clap ×2")


def test_decisions_that_change_nothing_are_not_recorded(open_page, conflict_campaign):
    page = open_page(conflict_campaign).go_to_video("FAR").press_keys("]")
    page.submit_form("t", End="8")
    expect(page["#panel button:disabled"]).to_contain_text(
        ["Choose", "Choose", "Confirm", "Keep apart"]
    )
    page.press_keys("1").expect_notification("already have this span").press_keys("c", "a")
    for shortcut, values in (
        ("t", {}),
        ("w", {"Predicate": "eat "}),
        ("s", {"Person": "d3", "With": "d4"}),
    ):
        page.submit_form(shortcut, **values)
        expect(page.tab.get_by_role("alert")).to_contain_text("would change nothing")
        page.press_keys("Escape")
    page.go_to_video("WORDS").press_keys("]", "a", "a").expect_notification("already separate")
    kinds = [decision["kind"] for decision in read_logged_decisions(conflict_campaign)]
    assert kinds == ["retime", "keep_apart"]


def test_hints_name_existing_buttons_and_legend_matches_the_bars(open_page, conflict_campaign):
    page = open_page(conflict_campaign)
    for kind in ReviewClient(conflict_campaign).get_queue()["counts_by_kind"].keys() - {"words"}:
        names = re.findall("“(.*?)”", page.filter_queue(kind)["#panel-hint"].inner_text())
        assert names, kind
        for name in names:
            expect(page["#panel button:enabled"].filter(has_text=name).first).to_be_visible()

    page.go_to_video("FIX")
    for class_name, meaning, style in (
        ("no-consensus", "no consensus", "backgroundImage"),
        ("queued", "in the queue", "boxShadow"),
        ("quarantined", "quarantined", "outline"),
    ):
        swatch = page["#legend li"].filter(has_text=meaning).locator(".swatch")
        script = f"element => getComputedStyle(element).{style}"
        assert swatch.evaluate(script) == page[f".bar.{class_name}"].first.evaluate(script)


def test_quarantined_row_shows_cell_headings_and_row_number(open_page, campaign):
    campaign.submit("an-annotator-with-a-long-name/in-a-directory/V1.csv", "1,2,woman,hold,cup")
    campaign.run("build")
    page = open_page(campaign)
    expect(page[".cells div"]).to_have_text(
        ["Start1", "End2", "Subjectwoman", "Predicatehold", "Objectcup"]
    )
    expect(page["#queue"].get_by_text(re.compile(r"^row \d$"))).to_be_in_viewport(ratio=1)


def test_panes_fit_a_crowded_video_and_can_be_resized(open_page, campaign):
    campaign.submit("ann/V1.csv", *(f"0,9,d1,hold,thing {n}" for n in range(15)))
    campaign.build()
    page = open_page(campaign).go_to_video("V1")
    expect(page[".lane.merged"]).to_be_in_viewport(ratio=0.99)

    def get_height():
        return page["#upper-pane"].bounding_box()["height"]

    default_height = get_height()
    separator = page.tab.get_by_role("separator", name="Panel height")
    separator.hover()
    page.tab.mouse.down()
    page.tab.mouse.move(800, separator.bounding_box()["y"] + 105)
    page.tab.mouse.up()
    page.tab.reload()
    page.wait_until_idle()
    assert get_height() == pytest.approx(default_height + 100, abs=1)
    separator.press("ArrowUp")
    assert default_height < get_height() < default_height + 90
    separator.press("Enter")
    assert get_height() == pytest.approx(default_height, abs=1)

    page.tab.get_by_role("button", name="Zoom in").click()
    assert page[".lane.merged"].bounding_box()["width"] > SMALL_VIEWPORT["width"]

    separator = page.tab.get_by_role("separator", name="Queue width")
    default_width = page["#sidebar"].bounding_box()["width"]
    separator.press("ArrowRight")
    assert page["#sidebar"].bounding_box()["width"] > default_width
    separator.dblclick()
    assert page["#sidebar"].bounding_box()["width"] == default_width


def test_reason_survives_checking_the_rows_of_a_stale_decision(open_page, conflict_campaign):
    reviewer = ReviewClient(conflict_campaign)
    reviewer.record_decision("reject", "LONE", where={"predicate": "nod"})
    conflict_campaign.submit("bob/LONE.csv", "15,17,d2,nod,")
    conflict_campaign.run("build")
    page = open_page(conflict_campaign).expect_breadcrumb("LONE · Stale decision")
    page["#reason"].fill("Still no nod")
    page.press_keys("Enter", "1", "1", "a")
    _, reapplied_rejection, _ = read_logged_decisions(conflict_campaign)
    assert reapplied_rejection["why"] == "Still no nod"
