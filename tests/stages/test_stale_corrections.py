"""A correction that no longer applies in full blocks the release."""

import pytest

from campaigns import Campaign
from decision_log import append_decision, parse_triplet, read_release_text

PRIVATE_ROW, HIT_ROW, SIT_ROW = "0,2,d1,greet Yamada,", "3,4,d2,hit,d1", "5,6,d1,sit,"
CORRECTIONS = {
    "reject": {},
    "retime": {"spans": [[1, 2]]},
    "reword": {"triplet": parse_triplet("d1,greet,")},
    "fix": {"triplet": parse_triplet("d1,greet,"), "spans": [[1, 2]], "to_video": "V1"},
}


def create_campaign(directory, video_count):
    """Create a workspace in which ann has submitted the same rows for `video_count` videos."""
    video_ids = [f"V{number}" for number in range(1, video_count + 1)]
    campaign = Campaign.create(directory, dict.fromkeys(video_ids, 10.4))
    campaign.configure(gate={"max_lost_percent": 100, "max_quarantined_percent": 100})
    for video_id in video_ids:
        campaign.submit(f"ann/{video_id}.csv", PRIVATE_ROW, HIT_ROW, SIT_ROW)
    return campaign


def read_blocking_ids(campaign):
    findings = campaign.read_build_table("findings")
    return {finding["value"] for finding in findings if finding["rule"] == "correction-stale"}


@pytest.mark.parametrize("is_correction_released", [True, False])
def test_only_plain_deletion_of_corrected_row_does_not_block(tmp_path, is_correction_released):
    edits = {
        "deleted": [HIT_ROW, SIT_ROW],
        "name moved to the object": ["0,2,d1,greet,Yamada", HIT_ROW, SIT_ROW],
        "subject changed": ["0,2,d2,greet Yamada,", HIT_ROW, SIT_ROW],
        "end changed": ["0,3,d1,greet Yamada,", HIT_ROW, SIT_ROW],
        "deleted, and another row added": [HIT_ROW, SIT_ROW, "8,9,d1,wave,"],
        "deleted, and another row changed": [HIT_ROW, "5,7,d1,sit,"],
        "deleted with another row": [HIT_ROW],
    }
    cases = [(kind, edit) for kind in CORRECTIONS for edit in edits]
    campaign = create_campaign(tmp_path, len(cases))
    campaign.build()
    cases_by_decision = {}
    for number, (kind, edit) in enumerate(cases, 1):
        fields = CORRECTIONS[kind] | ({"to_video": f"V{number}"} if kind == "fix" else {})
        decision_id = append_decision(campaign, kind, f"V{number}", f"ann:{PRIVATE_ROW}", **fields)
        cases_by_decision[decision_id] = kind, edit
    if is_correction_released:
        campaign.build()
    versions = campaign.list_versions()
    for number, (_, edit) in enumerate(cases, 1):
        campaign.submit(f"ann/V{number}.csv", *edits[edit])

    campaign.build(1)
    blocking_cases = {cases_by_decision[id] for id in read_blocking_ids(campaign)}
    assert blocking_cases == {(kind, edit) for kind, edit in cases if edit != "deleted"}
    assert campaign.list_versions() == versions


def test_swap_blocks_after_added_row_until_decided_again(tmp_path):
    campaign = create_campaign(tmp_path, 1)
    campaign.submit("bob/V1.csv", "3,4,d1,hit,d2")
    keys = [f"ann:{row}" for row in (PRIVATE_ROW, HIT_ROW, SIT_ROW)]
    swap_id = append_decision(campaign, "swap", "V1", *keys, people=["d1", "d2"])
    append_decision(campaign, "watched", "V1", *keys, "bob:3,4,d1,hit,d2")
    campaign.build()

    campaign.submit("ann/V1.csv", PRIVATE_ROW, HIT_ROW, SIT_ROW, "8,9,d1,wave,")
    assert f"Decision {swap_id} (swap, by Mika) no longer applies" in campaign.build(1)

    append_decision(campaign, "swap", "V1", *keys, "ann:8,9,d1,wave,", people=["d1", "d2"])
    campaign.build()
    triplets = campaign.read_release_table("labels", "subject", "predicate", "object")
    assert [triplet for triplet in triplets if "hit" in triplet] == [("d1", "hit", "d2")]


def test_renamed_directory_blocks_until_correction_is_undone(tmp_path):
    campaign = create_campaign(tmp_path, 1)
    retime_id = append_decision(campaign, "retime", "V1", f"ann:{SIT_ROW}", spans=[[5, 9]])
    append_decision(campaign, "confirm", "V1", f"ann:{HIT_ROW}")
    campaign.build()
    (campaign.root / "submissions/ann").rename(campaign.root / "submissions/Ann")
    campaign.build(1)
    assert read_blocking_ids(campaign) == {retime_id}
    append_decision(campaign, "undo", undoes=retime_id)
    campaign.build()


def test_row_that_returns_after_its_deletion_was_published_blocks(tmp_path):
    campaign = create_campaign(tmp_path, 1)
    append_decision(campaign, "reject", "V1", f"ann:{PRIVATE_ROW}")
    campaign.build()
    campaign.submit("ann/V1.csv", HIT_ROW, SIT_ROW)
    campaign.build()
    campaign.submit("ann/V1.csv", HIT_ROW, SIT_ROW, "0,2,d1,greet,Yamada")
    campaign.build(1)
    assert [row["row"] for row in campaign.read_build_table("new_rows")] == [4]
    assert "yamada" not in read_release_text(campaign)


def test_correction_blocks_if_one_of_its_rows_remains(tmp_path):
    campaign = create_campaign(tmp_path, 1)
    campaign.submit("bob/V1.csv", PRIVATE_ROW, "8,9,d1,wave,")
    campaign.build()
    reject_id = append_decision(
        campaign, "reject", "V1", f"ann:{PRIVATE_ROW}", f"bob:{PRIVATE_ROW}"
    )
    campaign.submit("bob/V1.csv", "8,9,d1,wave,")
    campaign.build(1)
    assert read_blocking_ids(campaign) == {reject_id}


def test_rejection_blocks_if_its_row_changes_video_or_never_existed(tmp_path):
    campaign = Campaign.create(tmp_path, {f"V{number}": 10 for number in range(1, 6)})
    campaign.configure(gate={"max_lost_percent": 100})
    misnamed_path = campaign.submit("ann/VX.csv", PRIVATE_ROW)
    campaign.submit("bob/V2.csv", "1,2,d1,call Yamada,")
    campaign.submit("cy/V4.csv", SIT_ROW, HIT_ROW)
    move_id = append_decision(campaign, "move", "V2", "bob:1,2,d1,call Yamada,", to_video="V3")
    reject_ids = {
        append_decision(campaign, "reject", "VX", f"ann:{PRIVATE_ROW}"),
        append_decision(campaign, "reject", "V3", "bob:1,2,d1,call Yamada,"),
    }
    campaign.build()

    misnamed_path.rename(misnamed_path.with_stem("V1"))
    campaign.submit("bob/V2.csv", "1,2,d1,call,Yamada")
    append_decision(campaign, "undo", undoes=move_id)
    reject_ids.add(append_decision(campaign, "reject", "V4", f"Cy:{HIT_ROW}"))
    campaign.build(1)
    assert read_blocking_ids(campaign) == reject_ids
