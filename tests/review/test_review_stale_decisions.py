"""Test reapplying and withdrawing stale decisions, through the API and on the page."""

import pytest
from playwright.sync_api import expect

from browser import read_logged_decisions
from campaigns import Campaign
from decision_log import append_decision, parse_row_key, parse_triplet
from review_client import LABEL_FIELDS, ReviewClient

RUN, HIT, SIT = "0,2,d1,run,", "3,4,d2,hit,d1", "5,6,d1,sit,"
WALK, LATER_WALK = "0,4,d1,walk,", "9,12,d1,walk,"
SUBMISSIONS = {
    # The file, with its rows before and after the decisions.
    "ann/A1.csv": (["0,2,d1,greet Yamada,", SIT], ["0,2,d1,greet,Yamada", SIT]),
    "ann/A2.csv": ([RUN, HIT], [RUN, HIT, "8,9,d1,wave,"]),
    "ann/A3.csv": ([RUN], [RUN]),
    "bob/A3.csv": ([RUN, SIT], None),
    "Bob/A3.csv": (None, [SIT, RUN]),
    "ann/A4.csv": ([WALK, LATER_WALK], ["0,5,d1,walk,", "8,12,d1,walk,"]),
    "bob/A4.csv": (["0,12,d1,walk,"], ["0,12,d1,walk,"]),
    "ann/B1.csv": ([RUN, "9,7,d1,nod,"], [RUN, "9,6,d1,nod,"]),
    "ann/B2.csv": ([RUN, SIT], [RUN, "5,7,d1,sit,"]),
    "ann/B3.csv": ([RUN], None),
    "ann/B4.csv": ([RUN, SIT], ["0,3,d1,run,", SIT]),
}


@pytest.fixture(scope="module")
def blocked_campaign(tmp_path_factory):
    """Build a campaign with one stale decision per video. Each decision's id names its video."""
    video_ids = [f"{letter}{number}" for letter in "AB" for number in range(1, 6)]
    campaign = Campaign.create(tmp_path_factory.mktemp("stale"), dict.fromkeys(video_ids, 20))
    campaign.configure(gate={"max_lost_percent": 100, "max_quarantined_percent": 100})
    for name, (rows, _) in SUBMISSIONS.items():
        if rows:
            campaign.submit(name, *rows)

    def record_decision(kind, video_id, *rows, **fields):
        append_decision(campaign, kind, video_id, *rows, **{"id": video_id} | fields)

    record_decision("reject", "A1", "ann:0,2,d1,greet Yamada,", batch="batch", why="A name")
    record_decision("reject", "B3", f"ann:{RUN}", batch="batch")
    record_decision("swap", "A2", f"ann:{RUN}", f"ann:{HIT}", people=["d1", "d2"])
    record_decision("reword", "A2", f"ann:{RUN}", id="later", triplet=parse_triplet("d2,jog,"))
    record_decision("retime", "A3", f"ann:{RUN}", f"bob:{RUN}", spans=[[1, 3]])
    walks = [f"ann:{WALK}", f"ann:{LATER_WALK}", "bob:0,12,d1,walk,"]
    record_decision("keep_apart", "A4", *walks, spans=[[0, 4], [9, 12], [0, 12]])
    nod = {"spans": [[7, 9]], "triplet": parse_triplet("d1,nod,"), "to_video": "B1"}
    record_decision("fix", "B1", "ann:9,7,d1,nod,", **nod)
    record_decision("move", "B2", f"ann:{RUN}", f"ann:{SIT}", to_video="B5")
    record_decision("confirm", "B4", f"ann:{RUN}")
    campaign.build()
    for name, (_, rows) in SUBMISSIONS.items():
        if rows:
            campaign.submit(name, *rows)
        else:
            (campaign.root / "submissions" / name).unlink()
    campaign.build(1)
    return campaign


def test_each_stale_decision_is_resolved_with_the_keyboard(open_page, blocked_campaign, tmp_path):
    campaign = blocked_campaign.copy(tmp_path)
    page = open_page(campaign).go_to_video("A5").press_keys("b")
    expect(page["#dialog h2"]).to_have_text("The release is blocked by 6 stale decisions")
    expect(page["#dialog li"].first).to_contain_text("Rejected ann’s d1 greet YamadaA1 · Mika")

    def expect_effect(video_id, text):
        page.expect_breadcrumb(f"{video_id} · Stale decision")
        expect(page["#stale-effects"]).to_contain_text(text)
        return page

    page.press_keys("Enter")
    expect(page["#stale-rows li"]).to_contain_text(["d1 greet Yamada"])
    expect(page["#stale-candidates .selected"]).to_contain_text(["d1 greet Yamada"])
    expect_effect("A1", "A Rejects 1 checked row.").press_keys("a", "u")
    expect_effect("A1", "A Rejects 1 checked row.").press_keys("a")
    expect(page["#banner"]).to_contain_text("blocked by 5 stale decisions")
    expect_effect("A2", "A Renumbers d1 → d2, d2 → d1 in ann’s 3 rows.").press_keys("a")

    # Both rows of the renamed directory are new, so A does nothing until one is checked.
    expect_effect("A3", "⇧A Sets 1 remaining row to 0:01–0:03.").press_keys("a", "1")
    expect_effect("A3", "A Sets 1 checked row and 1 remaining row to 0:01–0:03.").press_keys("a")
    expect_effect("A4", "Check the rows").press_keys("2")
    page.tab.get_by_label("New span").select_option("→ 0:09–0:12")
    page.press_keys("1").tab.get_by_label("New span").first.select_option("→ 0:00–0:04")
    expect_effect("A4", "A Sets 2 checked rows to 0:00–0:04, 0:09–0:12.").press_keys("a")
    expect_effect("B1", "A Sets 1 checked row to 0:07–0:09 “d1 nod” in B1.").press_keys("a")
    expect_effect("B2", "A Moves 1 checked row and 1 remaining row to B5").press_keys("a")

    expect(page["#stale-candidates"]).to_have_text("The video has no row to apply it to.")
    expect(page["#panel-title"]).to_contain_text("does not block the release")
    expect_effect("B3", "X Withdraws it.").press_keys("a", "x")
    expect_effect("B4", "X Withdraws it. You can then decide again.").press_keys("a", "x")
    page.build_and_publish()
    assert campaign.read_release_table("labels", "video_id", *LABEL_FIELDS) == [
        ("A1", 5, 6, "d1", "sit", None),
        ("A2", 0, 2, "d2", "jog", None),  # The later rewording is not swapped.
        ("A2", 3, 4, "d1", "hit", "d2"),
        ("A2", 8, 9, "d2", "wave", None),
        ("A3", 1, 3, "d1", "run", None),
        ("A3", 5, 6, "d1", "sit", None),
        ("A4", 0, 4, "d1", "walk", None),
        ("A4", 0, 12, "d1", "walk", None),
        ("A4", 9, 12, "d1", "walk", None),
        ("B1", 0, 2, "d1", "run", None),
        ("B1", 7, 9, "d1", "nod", None),
        ("B4", 0, 3, "d1", "run", None),
        ("B4", 5, 6, "d1", "sit", None),
        ("B5", 0, 2, "d1", "run", None),
        ("B5", 5, 7, "d1", "sit", None),
    ]


def test_undo_from_history_restores_the_stale_correction(blocked_campaign, tmp_path):
    reviewer = ReviewClient(blocked_campaign.copy(tmp_path))
    queue = reviewer.get_queue()
    assert queue["blocking_ids"] == ["A1", "A2", "A3", "A4", "B1", "B2"]
    new_row = parse_row_key("ann:0,2,d1,greet,Yamada"), None
    assert reviewer.post_reapplication("A1", new_row).json()["why"] == "A name"
    assert (
        "already been applied again" in reviewer.post_reapplication("A1", new_row).json()["detail"]
    )
    assert "B3" in reviewer.get_queue()["stale_decisions"]  # The rest of its batch stays active.

    reviewer.record_decision("undo", undoes=reviewer.get_queue()["recent_decisions"][0]["id"])
    for field in ("items", "blocking_ids", "recent_decisions"):
        assert reviewer.get_queue()[field] == queue[field]


def test_invalid_reapplication_records_nothing(blocked_campaign):
    reviewer, log = ReviewClient(blocked_campaign), read_logged_decisions(blocked_campaign)
    for decision_id, rows, expected_message in [
        ("A1", [], "Select a row, or withdraw it"),
        ("A1", ["ann:0,2,d1,greet,Sato"], "These rows have changed"),
        ("A2", [f"ann:{RUN}", f"ann:{HIT}"], "These rows have changed"),
        ("A4", ["ann:0,5,d1,walk,"], "Give each selected row the span"),
        ("B4", ["ann:0,3,d1,run,"], "changes no row"),
        ("later", [], "already been applied again"),
    ]:
        response = reviewer.post_reapplication(
            decision_id, *((parse_row_key(row), None) for row in rows)
        )
        assert expected_message in response.json()["detail"], decision_id
    assert read_logged_decisions(blocked_campaign) == log


def test_rows_that_a_reviewer_swapped_again_are_not_checked(open_page, blocked_campaign, tmp_path):
    campaign = blocked_campaign.copy(tmp_path)
    ReviewClient(campaign).record_decision("swap", "A2", people=["d1", "d2"], annotator_scope="ann")
    page = open_page(campaign).press_keys("j").expect_breadcrumb("A2 · Stale decision")
    expect(page["#stale-rows"]).to_contain_text("already swapped")
    expect(page["#panel-actions button"]).to_have_text(["Apply A", "Withdraw X"])
    expect(page["#panel-actions button"].first).to_be_disabled()


def test_stale_word_decision_states_its_conflict(open_page, conflict_campaign):
    for kind in ("different", "same"):
        append_decision(conflict_campaign, kind, role="object", word="outerwear", target="clothes")
    page = open_page(conflict_campaign).filter_queue("stale")
    expect(page["#stale-rows"]).to_contain_text("cannot be both synonyms and different")
