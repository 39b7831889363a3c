"""Published rows that are gone count as lost, whatever else has arrived."""

import shutil

import pytest

from campaigns import Campaign
from decision_log import append_decision, parse_triplet

DURATIONS = {"V1": 200.4, "V2": 200, "V3": 200}


def generate_rows(count, predicate):
    return [f"{second},{second + 1},d1,{predicate} {second}," for second in range(count)]


@pytest.fixture(scope="module")
def published_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("published"), DURATIONS)
    campaign.submit("ann/V1.csv", *generate_rows(100, "walk"), "0,200.4,d2,stand,")
    campaign.submit("bob/V2.csv", *generate_rows(9, "sit"))
    campaign.build()
    return campaign


@pytest.fixture
def campaign(published_campaign, tmp_path):
    return published_campaign.copy(tmp_path)


def test_new_rows_do_not_offset_lost_rows(campaign):
    campaign.submit("ann/V1.csv", *generate_rows(85, "run"), "0,200.4,d2,stand,")
    output = campaign.build(1)
    assert "100 of the 110 published rows would be lost" in output
    assert "ann: 100 rows deleted or changed, on V1." in output


def test_decisions_their_undos_and_new_durations_lose_no_row(campaign):
    campaign.configure(gate={"max_lost_percent": 0})
    keys = [f"bob:{row}" for row in generate_rows(9, "sit")]
    triplet = parse_triplet("d1,rest,")
    decision_ids = [
        append_decision(campaign, "reject", "V2", keys[0]),
        append_decision(campaign, "reword", "V2", keys[1], triplet=triplet),
        append_decision(campaign, "retime", "V2", keys[2], spans=[[50, 51]]),
        append_decision(campaign, "move", "V2", keys[3], to_video="V3"),
        append_decision(campaign, "add", "V2", spans=[[60, 61]], triplet=triplet),
        append_decision(campaign, "redact", text="sit 4"),
        append_decision(campaign, "same", role="predicate", word="sit 5", target="sit 6"),
        append_decision(campaign, "swap", "V2", *keys[:3], *keys[4:], people=["d1", "d2"]),
    ]
    campaign.build()
    for decision_id in decision_ids:
        append_decision(campaign, "undo", undoes=decision_id)
    catalog = campaign.root / "catalog.csv"
    catalog.write_text(catalog.read_text().replace("200.4", "200.1"))
    campaign.build()
    assert len(campaign.list_versions()) == 3


def test_unreadable_file_blocks_only_if_published_rows_are_lost(campaign):
    submissions = campaign.root / "submissions"
    for name in ("notes.txt", "bob/notes.txt", "bob/README.md", "bob/V3.xlsx", "cy/V3.docx"):
        (submissions / name).parent.mkdir(exist_ok=True)
        (submissions / name).write_text("I will finish on Monday.")
    campaign.submit("bob/V2.csv", *generate_rows(8, "sit"))
    campaign.build()
    assert campaign.list_versions() == ["1.0.0", "2.0.0"]

    (submissions / "bob/V2.csv").write_bytes(b"")
    output = campaign.build(1)
    assert "would be lost because a file cannot be read: 8." in output
    assert "submissions/bob/V2.csv" in output


def test_unreadable_file_blocks_for_empty_video_but_not_for_other_annotator(campaign):
    report_path = campaign.submit("ann/V3.csv", ",,,nothing happens,")
    (campaign.root / "submissions/ann/notes.txt").write_text("I will finish on Monday.")
    shutil.rmtree(campaign.root / "submissions/bob")
    campaign.build()
    assert campaign.read_release_table("videos", "video_id") == [("V1",), ("V3",)]
    report_path.write_bytes(b"")
    assert "Reports that nothing happens: 1 row deleted or changed, on V3." in campaign.build(1)
