"""Test the Words screen in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from airflow_processes import wait_until
from browser import read_logged_decisions
from campaigns import Campaign
from review_client import ReviewClient

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    """Build a campaign with two inflections, a synonym, a hypernym and an unproposed term."""
    campaign = Campaign.create(tmp_path_factory.mktemp("words"))
    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video_id}.csv", "1,3,d1,hold,cup", "5,9,d1,sit on,couch")
        campaign.submit(f"bob/{video_id}.csv", "1,3,d1,holds,cup", "5,9,d1,sitting on,sofa")
    campaign.submit("cat/V3.csv", "12,14,d1,wash,red cup", f"20,22,d1,dry,{MARKUP}")
    campaign.run("build")
    return campaign


@pytest.fixture
def campaign(built_campaign, tmp_path):
    return built_campaign.copy(tmp_path)


@pytest.fixture
def page(campaign, open_page, built_conflict_campaign):
    (campaign.root / "clips").mkdir()
    shutil.copyfile(built_conflict_campaign.root / "clips/FAR.mp4", campaign.root / "clips/V1.mp4")
    campaign.configure(videos={"folder": "clips"})
    page = open_page(campaign)
    expect(page["#queue"]).to_contain_text("holds → hold")
    return page.open_words_screen()


def list_logged_answers(campaign):
    return [(d["by"], d["kind"], d.get("word")) for d in read_logged_decisions(campaign)]


def test_proposals_are_decided_and_undone_by_keyboard(campaign, page):
    expect(page["#editor h2"]).to_have_text("holds is the same as hold? 99% likely")
    page.tab.wait_for_function("() => document.getElementById('video').currentTime >= 1")
    expect(page["#example-caption"]).to_contain_text("d1 holds cup · V1")

    # The next proposal fails to load, so the key must decide the one that is still displayed.
    page.tab.route("**/api/words/group?*", lambda route: route.abort())
    # `route` can return before the page's requests are intercepted.
    probe_script = "fetch('/api/words/group?probe').then(() => false, () => true)"
    wait_until(lambda: page.tab.evaluate(probe_script))
    page.press_keys("j", "d")
    assert [
        (decision["word"], decision["kind"]) for decision in read_logged_decisions(campaign)
    ] == [("holds", "different")]
    page.tab.unroute("**/api/words/group?*")
    page.press_keys("u", "k", "i")
    assert {decision["word"] for decision in read_logged_decisions(campaign)[2:]} == {
        "holds",
        "sitting on",
    }
    expect(page["#accept-inflections"]).to_be_hidden()
    page.press_keys("u")
    expect(page["#accept-inflections"]).to_contain_text("Accept 2 inflections")
    page.press_keys("i")

    expect(page["#editor h2"]).to_contain_text("sofa is the same as couch?")
    expect(page[".answers"]).to_contain_text("“couch” replaces the object “sofa” in 3 rows")
    page.press_keys("t")
    expect(page[".answers"]).to_contain_text("“sofa” replaces the object “couch” in 3 rows")
    page.press_keys("s")
    expect(page["#editor h2"]).to_contain_text("red cup is a kind of cup?")
    page.press_keys("d", "u", "a")
    expect(page["#proposals"]).to_have_text("No pending proposals.")
    page.press_keys("s", "j", "k")

    page.tab.get_by_role("link", name="Back to the queue").click()
    expect(page["#queue"]).to_contain_text("red cup")
    expect(page["#queue"]).not_to_contain_text("→")
    campaign.configure(videos={})
    campaign.run("build")
    assert campaign.read_release_table("vocabulary") == [
        ("object", "couch", "same", "sofa"),
        ("object", "red cup", "kind", "cup"),
        ("predicate", "holds", "same", "hold"),
        ("predicate", "sitting on", "same", "sit on"),
    ]


def test_group_editor_adds_renames_and_removes_terms(campaign, page):
    def submit_input(label, text):
        page.tab.get_by_label(label).fill(text)
        page.press_keys("Enter")

    page.press_keys("/")
    submit_input("Search terms", "CUP")
    expect(page["#groups li"]).to_have_text(["cup6 rowsobject", "red cup1 rowobject"])
    page.click_element(page["#groups button"].first)
    submit_input("Term to add", MARKUP)
    expect(page[".card"]).to_contain_text(MARKUP)
    expect(page[".card h3"]).to_contain_text("7 rows")
    expect(page.tab.get_by_label("Term to add")).to_be_focused()
    submit_input("Term to add", "d2")
    page.expect_notification("is a person")
    submit_input("Term to add", "Cup")
    page.expect_notification("already in this group")

    page.click_element(page.tab.get_by_role("button", name="Remove"))
    expect(page[".card"]).not_to_contain_text(MARKUP)
    submit_input("Term to add", "red cup")
    page.click_element(page.tab.get_by_role("button", name="Make canonical"))
    expect(page["#editor h2"]).to_have_text("red cup")
    submit_input("New canonical term", "mug")
    expect(page["#groups li"]).to_have_text(["mug7 rowsobject · cup, red cup"])
    kinds = [decision["kind"] for decision in read_logged_decisions(campaign)]
    assert kinds == ["same", "undo", "same", "spell", "spell"]
    submit_input("New canonical term", "mug ")
    page.expect_notification("is already the canonical term")
    submit_input("New canonical term", "Sofa")
    page.expect_notification("is in another group")

    # Both renames of the group involve this term, so removing it undoes them.
    member = page[".card li"].filter(has_text="red cup")
    page.click_element(member.get_by_role("button", name="Remove"))
    expect(page["#groups li"]).to_have_text(["mug6 rowsobject · cup", "red cup1 rowobject"])
    page.press_keys("u")
    expect(page["#groups li"]).to_have_text(["mug7 rowsobject · cup, red cup"])


def test_conflicting_answer_is_refused_until_the_reviewer_replaces_the_other(campaign, page):
    ben = ReviewClient(campaign, "Ben")
    page.pause_polling()
    ben.record_decision("different", None, role="predicate", word="holds", target="hold")
    page.press_keys("s", "Enter", "s")
    expect(page["#dialog"]).to_contain_text("Ben has just decided: “holds” differs from “hold”.")
    assert list_logged_answers(campaign) == [("Ben", "different", "holds")]

    page.click_element(page.tab.get_by_role("button", name="Replace the earlier answer"))
    assert list_logged_answers(campaign)[1:] == [("美香", "same", "holds"), ("美香", "undo", None)]
    expect(page["#editor h2"]).to_contain_text("sitting on is the same as sit on?")

    # An undo that was refused stays on the tab's stack, and restores the replaced answer.
    ben.record_decision("spell", None, field="predicate", words=["hold"], spelling="grip")
    page.press_keys("u").expect_notification("Ben has just decided: “grip” replaces “hold”.")
    page.press_keys("u").expect_notification("Undone")
    group = ben.client.get("/api/words/group", params={"role": "predicate", "term": "holds"}).json()
    assert [relation["relation"] for relation in group["relations"]] == ["different"]


def test_polling_shows_other_decisions_and_keeps_the_open_proposal(campaign, page):
    ben = ReviewClient(campaign, "Ben")
    page.press_keys("j")
    ben.record_decision("same", None, role="predicate", word="holds", target="hold")
    expect(page["#proposals"]).not_to_contain_text("holds")
    expect(page["#proposals [aria-current=true]"]).to_contain_text("sitting on")

    ben.record_decision("kind", None, role="predicate", word="sitting on", target="sit on")
    expect(page.tab.get_by_role("alert")).to_contain_text("by Ben: “sitting on” is a kind of")
    page.press_keys("s", "j")
    expect(page["#editor h2"]).to_contain_text("red cup is a kind of cup?")
    assert len(read_logged_decisions(campaign)) == 2


def test_double_click_and_key_repeat_answer_one_proposal(campaign, page):
    # The second click arrives after the next proposal is rendered.
    page.click_element(page.tab.get_by_role("button", name="Different"))
    page.tab.mouse.down(click_count=2)
    page.tab.mouse.up(click_count=2)
    for _ in range(3):
        page.wait_until_idle().tab.keyboard.down("s")
    page["#undo-button"].focus()
    for _ in range(3):
        page.wait_until_idle().tab.keyboard.down("Enter")
    page.wait_until_idle()
    assert [kind for _, kind, _ in list_logged_answers(campaign)] == ["different", "same", "undo"]


def test_open_in_words_opens_the_selected_proposal(campaign, open_page):
    page = open_page(campaign).open_item("sofa → couch")
    with page.tab.expect_navigation():
        page.tab.keyboard.press("w")
    expect(page["#editor h2"]).to_contain_text("sofa is the same as couch?")
    proposal_url = page.tab.url
    page.wait_until_idle().press_keys("d").tab.goto(proposal_url)
    page.expect_notification("no longer pending").press_keys("s")
    assert list_logged_answers(campaign) == [("美香", "different", "sofa")]
