"""Test redacting text from the review page."""

import pytest
from playwright.sync_api import expect

from browser import read_logged_decisions
from campaigns import Campaign
from decision_log import read_release_text
from review_client import ReviewClient, convert_to_queue_row, make_triplet


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("redaction"))
    campaign.submit("ann/V1.csv", "0,2,d1,greet Yamada,", "3,4,d1,sit,")
    campaign.submit("ann/V2.csv", "0,2,d1,hold,YAMADA's cup", "3,4,d1,call,Yamadaya")
    campaign.submit("ann/V3.csv", "0,2,d1,run,", "3,4,d1,wave,hand")
    campaign.build()
    return campaign


def test_text_is_redacted_when_rejecting_or_rewording(open_page, built_campaign, tmp_path):
    campaign = built_campaign.copy(tmp_path)
    page = open_page(campaign).go_to_video("V1").press_keys("]", "z")
    text_field, preview = page.tab.get_by_label("Redact", exact=True), page[".redaction-preview"]
    expect(text_field).to_have_value("greet Yamada")
    expect(preview).to_contain_text("1 row in 1 video")
    text_field.fill(" ")
    expect(preview).to_have_text("Enter the text to redact.")
    text_field.fill("yamada")
    expect(preview).to_contain_text("3 rows in 2 videos")
    expect(preview.locator(".cell")).to_have_count(3)
    page.tab.get_by_label("Whole word").check()
    expect(preview).to_contain_text("2 rows in 2 videos")
    text_field.press("Enter")
    page.expect_notification("Rejected ann’s d1 greet Yamada. Redacted the word “yamada”")
    expect(page["#kind-filter"]).to_contain_text("Quarantined: 1")
    page.press_keys("u")
    expect(page["#kind-filter"]).to_have_text("Queue: 0 items")

    page.press_keys("w").tab.get_by_label("Predicate").fill("greet")
    expect(text_field).to_have_count(0)
    page.tab.get_by_label("Also redact").check()
    text_field.fill("Yamada")
    page.press_keys("Enter").expect_notification("Reworded to d1 greet. Redacted “Yamada”")
    reword, redaction = read_logged_decisions(campaign)[-2:]
    assert (redaction["kind"], redaction["batch"]) == ("redact", reword["batch"])

    page.filter_queue("quarantined")
    expect(page["#panel-title"]).to_have_text("This row contains redacted text")
    expect(page["#panel-entries"]).to_contain_text("Redacted “Yamada” · 美香")
    page.submit_form("w", Predicate="lift")
    expect(page.tab.get_by_role("alert")).to_contain_text("contains redacted text")
    page.press_keys("Escape").submit_form("w", Object="cup").build_and_publish()
    assert "yamada" not in read_release_text(campaign)
    assert ("hold", "cup") in campaign.read_release_table("labels", "predicate", "object")

    page.press_keys("d").tab.get_by_label("Search decisions").fill("redacted")
    expect(page["#dialog li"]).to_have_count(1)
    page.click_element(page["#dialog"].get_by_role("button", name="Undo"))
    page.expect_notification("Undone: Redacted “Yamada”")
    expect(page["#kind-filter"]).to_contain_text("Queue: 0 items")
    assert page.go_to_video("V1").get_merged_labels()[0] == "0:00–0:02 d1 greet ✓"


def test_preview_and_queue_follow_decisions_and_match_the_build(built_campaign, tmp_path):
    campaign = built_campaign.copy(tmp_path)
    reviewer = ReviewClient(campaign)
    reviewer.record_decision("reject", "V1", where={"predicate": "greet Yamada"})
    triplet = make_triplet("d1", "chase", "Ms Yamada")
    reviewer.record_decision("reword", "V3", where={"predicate": "run"}, triplet=triplet)
    reviewer.record_decision("same", None, role="object", word="hand", target="Yamadaya")
    assert reviewer.client.get("/api/redaction", params={"text": "yamada"}).json() == {
        "row_count": 4,
        "video_count": 2,
        "cell_count": 3,
        "cells": [["Yamadaya", 2], ["Ms Yamada", 1], ["YAMADA's cup", 1]],
    }
    reviewer.record_decision("redact", None, text="yamada")
    assert reviewer.client.get("/api/redaction", params={"text": "cup"}).json()["row_count"] == 0
    assert reviewer.get_labels("V3") == [(3, 4, "d1", "wave", "hand")]  # Not its redacted synonym.
    live_items = reviewer.get_queue(kind="quarantined")["items"]
    campaign.run("build")
    built_items = [row for row in campaign.read_build_table("queue") if row["video_id"]]
    assert (list(map(convert_to_queue_row, live_items)), len(live_items)) == (built_items, 3)
