"""Test that nearly identical work is not independent support."""

import pytest

from campaigns import HEADER, Campaign
from decision_log import append_decision, read_release_text

ROWS = ("0,4,d1,run,", "2,6,d1,hold,pillow", "3,3,d2,sneeze,", "8,10,d2,touch,d1")
FIFTH_ROW = "5,7,d1,call,Hanako"
OTHER_ROWS = tuple(f"{start},9,d1,wave,hand {start}" for start in range(5))
STATES = ("0,10,d1,sit,chair", "0,10,d2,stand,", "0,10,d1,hold,cup")
LONG_ROWS = tuple(f"1,2,d1,hold,box {number}" for number in range(20))

# Video id: (ann's rows, bob's rows, the annotators whose rows are published).
CASES = {
    "retimed": (ROWS, ("0,4.5,d1,run,", *ROWS[1:]), {"ann"}),
    "reworded": ((*ROWS, FIFTH_ROW), (*ROWS, "5,7,d1,call,d2"), {"ann"}),
    "row-added": (ROWS, (*ROWS, FIFTH_ROW), {"ann"}),
    "row-deleted": ((*ROWS, FIFTH_ROW), ROWS, {"ann"}),
    "long-excerpt": (LONG_ROWS[:10], LONG_ROWS, {"bob"}),
    "short-excerpt": (ROWS, (*ROWS, *OTHER_ROWS), {"ann", "bob"}),
    "three-rows": (ROWS[:3], ("0,4.5,d1,run,", *ROWS[1:3]), {"ann", "bob"}),
    "half-shared": ((*ROWS, *OTHER_ROWS[:2]), (*ROWS, *OTHER_ROWS[2:]), {"ann", "bob"}),
    "whole-video-states": ((*STATES, ROWS[0]), (*STATES, "0,5,d1,run,"), {"ann", "bob"}),
    "same-starts": (OTHER_ROWS, [row.replace(",9,", ",8,") for row in OTHER_ROWS], {"ann", "bob"}),
}


def test_only_one_of_two_nearly_identical_annotations_is_published(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "60")
    campaign = Campaign.create(tmp_path, dict.fromkeys(CASES, 10))
    assert campaign.run("kits", "--annotators", "ann,bob").exit_code == 0
    for video_id, (ann_rows, bob_rows, _) in CASES.items():
        campaign.submit(f"ann/{video_id}.csv", *ann_rows)
        campaign.submit(f"bob/{video_id}.csv", *bob_rows)
    campaign.build()
    rows = campaign.read_build_table("rows")
    assert {
        (row["video_id"], row["annotator"]) for row in rows if row["status"] == "published"
    } == {(video_id, annotator) for video_id, case in CASES.items() for annotator in case[2]}
    assert "copied-work" in campaign.get_failed_rules()
    assignments = campaign.read_build_table("assignments")
    assert len(assignments) == 2 * len(CASES)
    assert all(
        row["handed_in"] == (row["annotator"] in CASES[row["video_id"]][2]) for row in assignments
    )


@pytest.mark.parametrize(("copier", "expected_exit_code"), [("zoe", 0), ("abe", 1)])
def test_rejected_row_is_not_published_through_a_copy(campaign, copier, expected_exit_code):
    campaign.configure(gate={"max_lost_percent": 100})
    campaign.submit("ann/V1.csv", *ROWS, FIFTH_ROW)
    append_decision(campaign, "reject", "V1", f"ann:{FIFTH_ROW}")
    campaign.build()
    campaign.submit(f"{copier}/V1.csv", *ROWS, "5,7.5,d1,call,Hanako")
    campaign.build(expected_exit_code)
    assert "hanako" not in read_release_text(campaign)
    assert ("correction-stale" in campaign.get_failed_rules()) == bool(expected_exit_code)


def test_copy_with_few_rows_per_video_is_not_independent(campaign, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "4")
    rows = [f"{video_id},{row}" for video_id in ("V1", "V2", "V3") for row in ROWS[:2]]
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    campaign.submit("bob/all.csv", "V1,0,4.5,d1,run,", *rows[1:], header=("video_id", *HEADER))
    campaign.build()
    assert campaign.read_release_table("labels", "support") == [(1,)] * 6
