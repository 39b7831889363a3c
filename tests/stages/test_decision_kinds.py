"""Test `add`, `watched` and `swap`, duplicate rows, and the validation of decided rows."""

import shutil

import pytest

from campaigns import Campaign
from decision_log import append_decision, parse_row_key, parse_triplet, read_build_counts
from review_client import LABEL_FIELDS, build_without_quarantine_limit

ANN_ROWS = ["0,4,d1,run,", "2,6,d1,hold,cup"]
BOB_ROWS = ["1,4,d1,run,", "2,7,d1,hold,mug"]


@pytest.fixture
def two_annotator_campaign(campaign):
    campaign.submit("ann/V1.csv", *ANN_ROWS)
    campaign.submit("bob/V1.csv", *BOB_ROWS)
    return campaign


def test_added_row_is_attributed_to_reviewer_and_counted(
    two_annotator_campaign, tmp_path, monkeypatch
):
    build_without_quarantine_limit(two_annotator_campaign)
    agreement = two_annotator_campaign.read_build_table("agreement_annotators")
    append_decision(
        two_annotator_campaign,
        "add",
        "V1",
        spans=[[8, 9]],
        triplet=parse_triplet("d1,wave,"),
        by="ann",
    )
    append_decision(
        two_annotator_campaign, "add", "V3", spans=[[1, 2]], triplet=parse_triplet("d1,nod,")
    )
    append_decision(
        two_annotator_campaign, "retime", "V3", "Mika (reviewer):1,2,d1,nod,", spans=[[1, 3]]
    )
    append_decision(
        two_annotator_campaign, "add", "V1", spans=[[3, 5]], triplet=parse_triplet("d1,sit,")
    )
    append_decision(
        two_annotator_campaign, "move", "V1", "Mika (reviewer):3,5,d1,sit,", to_video="V3"
    )
    append_decision(
        two_annotator_campaign, "add", "V1", spans=[[50, 51]], triplet=parse_triplet("d1,nod,")
    )
    two_annotator_campaign.submit("ann/V3.csv", "7,8,d1,run,")
    sharded_campaign = Campaign(shutil.copytree(two_annotator_campaign.root, tmp_path / "sharded"))
    build_without_quarantine_limit(two_annotator_campaign)

    labels = two_annotator_campaign.read_release_table(
        "labels", "label_id", "video_id", *LABEL_FIELDS[:2], "predicate", "reviewed"
    )
    annotator_by_label = dict(
        two_annotator_campaign.read_release_table("provenance", "label_id", "annotator")
    )
    assert [
        (annotator_by_label[label_id], *label_values)
        for label_id, *label_values in labels
        if annotator_by_label[label_id][0] == "r"
    ] == [
        ("r1", "V1", 8, 9, "wave", True),
        ("r2", "V3", 1, 3, "nod", True),
        ("r2", "V3", 3, 5, "sit", True),
    ]
    expected_counts = {"submitted": 9, "added": 4, "published": 8, "quarantined": 1, "rejected": 0}
    assert (expected_counts | {"rejected_by_decision": 0}).items() <= read_build_counts(
        two_annotator_campaign
    ).items()
    assert len(two_annotator_campaign.read_build_table("rows")) == 9
    assert len(two_annotator_campaign.read_build_table("agreement_annotators")) == len(agreement)
    assert read_build_counts(two_annotator_campaign)["doubly_annotated"] == 1
    assert two_annotator_campaign.run("verify").exit_code == 0

    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    build_without_quarantine_limit(sharded_campaign)
    assert sharded_campaign.read_release_bytes() == two_annotator_campaign.read_release_bytes()
    assert sharded_campaign.read_build_table("rows") == two_annotator_campaign.read_build_table(
        "rows"
    )


def test_watched_resolves_only_listed_rows_and_their_warnings(campaign):
    ann_rows, bob_rows = (
        ["0,5,d1,run,", "2,6,d2,sit,", "6,7,d1,see,d1"],
        ["0,5,d2,run,", "2,6,d1,sit,"],
    )
    for video_id in ("V1", "V2"):
        campaign.submit(f"ann/{video_id}.csv", *ann_rows)
        campaign.submit(f"bob/{video_id}.csv", *bob_rows)
        watched_rows = [f"ann:{row}" for row in ann_rows] + [f"bob:{row}" for row in bob_rows]
        append_decision(campaign, "watched", video_id, *watched_rows)
    campaign.submit("ann/V2.csv", *ann_rows, "9,9,d1,wash,d1")
    append_decision(campaign, "watched", "V3")
    build_without_quarantine_limit(campaign)

    labels = campaign.read_release_table("labels", "video_id", "predicate", "reviewed")
    assert [label[:2] for label in labels if not label[2]] == [("V2", "wash")]
    assert [
        (item["video_id"], item["kind"])
        for item in campaign.read_build_table("queue")
        if item["video_id"]
    ] == [
        ("V2", "swap"),
        ("V2", "lone"),
    ]
    self_reference_findings = [
        row for row in campaign.read_build_table("findings") if row["rule"] == "own-object"
    ]
    assert [row["severity"] for row in self_reference_findings] == ["info", "info", "warning"]
    warnings = [
        row for row in campaign.read_build_table("findings") if row["severity"] == "warning"
    ]
    assert {(row["video_id"], row["annotator"]) for row in warnings} == {("V2", "ann")}
    assert (
        read_build_counts(campaign)["reviewed"],
        read_build_counts(campaign)["stale_decisions"],
    ) == (3, 0)


def test_twin_selects_one_of_duplicate_rows(campaign):
    row, invalid_row = "0,4,d1,run,", "5,soon,d1,sit,"
    for video_id in ("V1", "V2"):
        campaign.submit(f"ann/{video_id}.csv", row, row)
    campaign.submit("ann/V3.csv", invalid_row, invalid_row)
    append_decision(campaign, "reject", "V1", parse_row_key(f"ann:{row}", twin=[2, 2]))
    append_decision(
        campaign, "reject", "V2", parse_row_key(f"ann:{row}", predicate="ｒｕｎ\xa0", object="")
    )
    fix_fields = {"spans": [[5, 6]], "triplet": parse_triplet("d1,sit,"), "to_video": "V3"}
    append_decision(
        campaign, "fix", "V3", parse_row_key(f"ann:{invalid_row}", twin=[1, 2]), **fix_fields
    )
    append_decision(campaign, "reject", "V3", parse_row_key(f"ann:{invalid_row}", twin=[2, 2]))
    build_without_quarantine_limit(campaign)
    statuses = [row["status"][:3] for row in campaign.read_build_table("rows")]
    assert statuses == ["pub", "rej", "rej", "rej", "pub", "rej"]


def test_queued_swap_renumbers_three_people(campaign):
    ann_rows = ["0,5,d1,run,", "2,9,d2,sit,", "4,8,d3,greet,d1"]
    bob_rows = ["0,5,d2,run,", "2,9,d3,sit,", "4,8,d1,greet,d2"]
    campaign.submit("ann/V1.csv", *ann_rows)
    campaign.submit("bob/V1.csv", *bob_rows)
    build_without_quarantine_limit(campaign)
    (item,) = (item for item in campaign.read_build_table("queue") if item["kind"] == "swap")
    rows = [f"{item['about']}:{row}" for row in {"ann": ann_rows, "bob": bob_rows}[item["about"]]]
    append_decision(
        campaign,
        "swap",
        "V1",
        *rows,
        **{field: item[field].split() for field in ("people", "becomes")},
    )
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", "support") == [(2,)] * 3
    assert (campaign.read_build_table("queue"), read_build_counts(campaign)["agreement"]) == ([], 1)


def test_build_validates_decided_rows(campaign):
    rows = [f"{index},{index + 1},d1,act {index}," for index in range(7)]
    campaign.submit("ann/V1.csv", *rows)
    first, second, third, fourth = (f"ann:{row}" for row in rows[:4])
    append_decision(campaign, "reword", "V1", first, triplet=parse_triplet("d1,#N/A,"))
    append_decision(
        campaign, "choose", "V1", second, triplet=parse_triplet("d1,todo,"), spans=[[1, 2]]
    )
    append_decision(campaign, "retime", "V1", third, spans=[[40, 41]])
    append_decision(campaign, "retime", "V1", fourth, spans=[[9, 11]])
    append_decision(campaign, "same", role="predicate", word="act 4", target="#REF!")
    append_decision(campaign, "add", "V1", spans=[[1, 2]], triplet=parse_triplet("d1,hold,#N/A"))
    campaign.add_quarantine_rule("todo", "Unfinished.")
    build_without_quarantine_limit(campaign)
    labels = campaign.read_release_table("labels", "predicate", "end_time")
    assert labels == [("act 5", 6), ("act 6", 7), ("act 3", 10.4)]
    errors = [row for row in campaign.read_build_table("findings") if row["severity"] == "error"]
    assert {row["rule"] for row in errors} == {"decided-row-faulty"}
    assert [(row["row"], row["value"]) for row in errors] == [
        (1, "cell-error"),
        (2, "cell-error"),
        (3, "own"),
        (4, "start-past-video"),
        (6, "cell-error"),
    ]


def test_spell_stays_active_after_choose_on_its_rows(two_annotator_campaign):
    append_decision(
        two_annotator_campaign, "spell", field="object", words=["cup", "mug"], spelling="cup"
    )
    rows = f"ann:{ANN_ROWS[1]}", f"bob:{BOB_ROWS[1]}"
    append_decision(
        two_annotator_campaign,
        "choose",
        "V1",
        *rows,
        spans=[[2, 6]],
        triplet=parse_triplet("d1,hold,cup"),
    )
    build_without_quarantine_limit(two_annotator_campaign)
    assert read_build_counts(two_annotator_campaign)["stale_decisions"] == 0
    two_annotator_campaign.submit("bob/V2.csv", "1,2,d1,hold,mug")
    build_without_quarantine_limit(two_annotator_campaign)
    assert two_annotator_campaign.read_release_table("labels", "video_id", "object")[-1] == (
        "V2",
        "cup",
    )
