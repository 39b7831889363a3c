"""Test that no two word decisions override each other, in the review API and in releases."""

import pytest

from campaigns import Campaign, write_csv
from decision_log import append_decision
from review_client import ReviewClient


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("conflicts"))
    terms = ("mug", "cup", "jug", "pot")
    campaign.submit("ann/V1.csv", *(f"{n},{n + 1},d1,hold,{term}" for n, term in enumerate(terms)))
    campaign.build()
    return campaign


def parse_fields(text):
    """Parse `text` such as "mug same cup" or "cup spell bowl" into a decision's fields."""
    term, kind, target = text.split()
    if kind == "spell":
        return {"kind": kind, "field": "object", "words": [term], "spelling": target}
    return {"kind": kind, "role": "object", "word": term, "target": target}


def post_answer(reviewer, text, **options):
    return reviewer.post_decision(video_id=None, **parse_fields(text), **options)


@pytest.mark.parametrize(
    ("first", "second", "can_replace", "is_allowed_once_seen"),
    [
        ("mug different cup", "mug same cup", True, False),
        ("mug same cup", "cup different mug", True, False),
        ("mug kind cup", "mug different cup", True, False),
        ("mug different cup", "cup kind mug", True, False),
        ("mug kind cup", "mug same cup", True, False),
        ("mug same cup", "cup same mug", True, False),
        ("mug same cup", "mug same jug", False, False),
        ("mug same cup", "mug same cup", False, True),
        ("cup spell bowl", "mug same cup", False, True),
        ("mug kind cup", "cup spell bowl", False, True),
    ],
)
def test_overlapping_unseen_decision_is_refused(
    built_campaign, tmp_path, first, second, can_replace, is_allowed_once_seen
):
    reviewer = ReviewClient(built_campaign.copy(tmp_path))
    view = reviewer.get_video()
    first_id = post_answer(reviewer, first, by="Ben").json()["id"]
    error = post_answer(reviewer, second, view=view).json()
    assert error["detail"].startswith("Ben has just decided: “")
    assert error["conflict"] == {"decision_id": first_id, "can_replace": can_replace}

    response = post_answer(reviewer, second)
    assert response.is_success == is_allowed_once_seen
    if not is_allowed_once_seen:
        assert response.json()["detail"].startswith("Ben decided: “")
        assert response.json()["conflict"] == {"decision_id": first_id, "can_replace": True}


def test_indirect_contradictions_undos_and_redactions_are_checked(built_campaign, tmp_path):
    campaign = built_campaign.copy(tmp_path)
    reviewer = ReviewClient(campaign)
    view = reviewer.get_video()
    different_id = post_answer(reviewer, "mug different cup", by="Ben").json()["id"]
    assert post_answer(reviewer, "jug same cup", view=view).is_success
    assert post_answer(reviewer, "pot kind cup", view=view).is_success
    expected_message = "Ben decided: “mug” differs from “cup”."
    assert expected_message in post_answer(reviewer, "mug kind pot").json()["detail"]
    rows = [("role", "word", "relation", "target"), ("object", "mug", "same", "jug")]
    result = campaign.run("words", "--accept", write_csv(tmp_path / "list.csv", rows))
    assert f"row 2: {expected_message}" in result.stderr

    view = reviewer.get_video()
    undo_id = reviewer.record_decision("undo", None, undoes=different_id, by="Cat")
    assert "undone by Cat" in reviewer.post_decision("undo", None, undoes=different_id).text
    assert "Cat has just undone" in post_answer(reviewer, "mug same cup", view=view).text
    assert post_answer(reviewer, "mug same cup").is_success
    assert "Mika decided" in reviewer.post_decision("undo", None, undoes=undo_id).text

    redaction_id = reviewer.record_decision("redact", None, text="bowl", by="Ben")
    error = post_answer(reviewer, "cup spell bowl").json()
    assert error["conflict"] == {"decision_id": redaction_id, "can_replace": False}


def test_synonym_cannot_be_undone_while_a_renaming_merges_its_terms(built_campaign, tmp_path):
    reviewer = ReviewClient(built_campaign.copy(tmp_path))
    mug_id, jug_id, _, spell_id = (
        post_answer(reviewer, answer, by="Ben").json()["id"]
        for answer in ("mug same cup", "jug same cup", "pot spell pan", "cup spell mug")
    )
    error = reviewer.post_decision("undo", None, undoes=mug_id).json()
    assert error["detail"].startswith("Ben decided: “mug” replaces “cup”.")
    assert error["conflict"]["decision_id"] == spell_id

    for decision_id in (jug_id, spell_id, mug_id):
        reviewer.record_decision("undo", None, undoes=decision_id)
    assert [label[-1] for label in reviewer.get_labels()] == ["mug", "cup", "jug", "pan"]


@pytest.mark.parametrize(
    ("log_format", "fields"),
    [
        (1, {"kind": "keep_spelling", "field": "object", "words": ["mug", "cup"]}),
        (2, parse_fields("mug different cup")),
    ],
)
def test_stored_synonym_still_overrides_an_earlier_difference(
    built_campaign, tmp_path, log_format, fields
):
    campaign = built_campaign.copy(tmp_path)
    append_decision(campaign, format=log_format, **fields)
    assert "Mika decided" in post_answer(ReviewClient(campaign), "mug same cup").text

    synonym = parse_fields("mug spell cup" if log_format == 1 else "mug same cup")
    append_decision(campaign, format=log_format, **synonym)
    campaign.configure(gate={"max_lost_percent": 100})  # A format 1 `spell` edits published rows.
    campaign.build()
    assert sorted(campaign.read_release_table("labels", "object")) == [
        (term,) for term in ("cup", "cup", "jug", "pot")
    ]


def test_contradictions_in_a_stored_log_are_stale_and_unpublished(built_campaign, tmp_path):
    campaign = built_campaign.copy(tmp_path)
    answers = ["mug different cup", "mug same cup", "jug kind pot", "jug different pot"]
    ids = [append_decision(campaign, **parse_fields(answer)) for answer in answers]
    campaign.build()
    assert campaign.read_release_table("vocabulary") == [
        ("object", "jug", "kind", "pot"),
        ("object", "mug", "same", "cup"),
    ]
    reviewer = ReviewClient(campaign)
    assert reviewer.get_queue(kind="stale")["stale_decisions"].keys() == {ids[0], ids[3]}
    assert post_answer(reviewer, "cup kind pot").is_success
