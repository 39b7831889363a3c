"""Tests of `scenefold shift`, through builds and the review API."""

import re

import pytest

from campaigns import Campaign
from decision_log import append_decision, parse_triplet, read_build_counts, read_release_text
from review_client import ReviewClient

SPAN_COLUMNS = ("video_id", "predicate", "start_time", "end_time")


def run_shift(campaign, *arguments):
    result = campaign.run("shift", "Benedict", *arguments)
    assert result.exit_code == 0, result.output
    return result.output


def read_spans(campaign, video_id):
    """Return the span of each released label of `video_id`, by predicate."""
    labels = campaign.read_release_table("labels", *SPAN_COLUMNS)
    return {predicate: tuple(span) for id, predicate, *span in labels if id == video_id}


def get_live_spans(client, video_id):
    return {label[3]: label[:2] for label in client.get_labels(video_id)}


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    """Return a campaign in which Benedict is 2 s late. Only V2 has a second annotator."""
    campaign = Campaign.create(tmp_path_factory.mktemp("shift"))
    campaign.submit(
        "Benedict/V1.csv",
        *("4,6,d1,inside,", "1,5,d1,near start,", "0,3,d1,from start,", "0.5,1.5,d1,before,"),
        *("7,10.4,d1,to end,", "7,10,d1,to last second,", "7,11,d1,past end,", "9,9.5,d1,after,"),
        *("1,1,d1,first instant,", "10.4,10.4,d1,last instant,"),
    )
    campaign.submit("Benedict/V2.csv", "4,7,d1,run,", "12,14,d1,sit,", "12,14,d1,sit,")
    campaign.submit("ann/V2.csv", "2,5,d1,run,", "10,12,d1,sit,")
    campaign.build()
    return campaign


@pytest.fixture
def late_campaign(built_campaign, tmp_path):
    return built_campaign.copy(tmp_path)


def test_shift_is_published_reported_and_undone(late_campaign):
    campaign, client = late_campaign, ReviewClient(late_campaign)
    provenance_columns = ("annotator", "start_time", "end_time", "predicate")
    provenance = sorted(campaign.read_release_table("provenance", *provenance_columns))
    original_bytes = campaign.read_release_bytes()
    assert read_build_counts(campaign)["agreement_without_shifts"] is None

    assert "Shifted Benedict’s times 2 s earlier in 2 videos" in run_shift(campaign, "-2")
    assert "already active" in run_shift(campaign, "-2")
    live_spans = get_live_spans(client, "V1")
    campaign.configure(gate={"max_lost_percent": 0})
    campaign.build()
    assert read_spans(campaign, "V2") == {"run": (2, 5), "sit": (10, 12)}
    assert read_spans(campaign, "V1") == live_spans
    assert live_spans == {
        "inside": (2, 4),
        "near start": (0, 3),
        "from start": (0, 1),
        "before": (0.5, 1.5),
        "to end": (5, 10.4),
        "to last second": (5, 10),
        "past end": (5, 10.4),
        "after": (7, 7.5),
        "first instant": (0, 0),
        "last instant": (8.4, 8.4),
    }
    counts = read_build_counts(campaign)
    assert (counts["agreement"], counts["agreement_without_shifts"]) == (1, 0)
    assert (counts["decisions"], counts["reviewed"], counts["reviewed_labels"]) == (2, 0, 0)
    assert campaign.list_versions() == ["1.0.0", "2.0.0"]
    assert sorted(campaign.read_release_table("provenance", *provenance_columns)) == provenance
    release_text = read_release_text(campaign)
    assert "benedict" not in release_text
    assert re.search(r"constant time offsets: -2 s in 13 rows of a\d\.", release_text)
    rows = campaign.read_build_table("rows")
    assert {(row["annotator"], row["shift"], bool(row["decision"])) for row in rows} == {
        ("Benedict", -2, True),
        ("ann", None, False),
    }
    log, backup = (next(campaign.root.glob(f"{name}/*")) for name in ("decisions", "kept/*"))
    assert log.read_bytes() == backup.read_bytes()

    assert "replaces the shift of -2 s" in run_shift(campaign, "+2")
    spans = get_live_spans(client, "V1")
    assert [spans[name] for name in ("inside", "from start", "to last second", "after")] == [
        *((6, 8), (0, 5), (9, 10.4), (9, 9.5))
    ]
    (entry,) = client.get_queue()["recent_decisions"]
    assert entry["text"] == "Shifted Benedict’s times 2 s later in 2 videos"
    client.record_decision("undo", undoes=entry["id"])
    assert get_live_spans(client, "V1") == live_spans

    run_shift(campaign, "--undo")
    campaign.build()
    assert campaign.read_release_bytes() == original_bytes


def test_shift_keeps_other_decisions_and_reviewers_times(late_campaign):
    campaign = late_campaign
    campaign.submit("Benedict/V3.csv", "8,6,d1,fixed,", "5,6,d1,old,", "8,9,d1,wrong,")
    campaign.submit("Benedict/V9.csv", "14,16,d1,moved,")
    append_decision(campaign, "retime", "V1", "Benedict:4,6,d1,inside,", spans=[[3, 4]])
    append_decision(campaign, "confirm", "V2", "Benedict:4,7,d1,run,", "ann:2,5,d1,run,")
    append_decision(campaign, "reject", "V3", "Benedict:8,9,d1,wrong,")
    for kind, *rows, fields in [
        ("reword", "Benedict:5,6,d1,old,", {}),
        ("fix", "Benedict:8,6,d1,fixed,", {"spans": [[6, 8]], "to_video": "V3"}),
        ("add", {"spans": [[20, 21]]}),
    ]:
        append_decision(campaign, kind, "V3", *rows, triplet=parse_triplet(f"d1,{kind},"), **fields)
    append_decision(campaign, "move", "V9", "Benedict:14,16,d1,moved,", to_video="V3")
    campaign.build()
    run_shift(campaign, "-2")
    client = ReviewClient(campaign)
    client.record_decision("retime", where={"predicate": "after"}, spans=[[8, 9]])
    live_spans = get_live_spans(client, "V3")
    campaign.build()
    assert read_build_counts(campaign)["stale_decisions"] == 0
    assert read_spans(campaign, "V3") == live_spans
    assert live_spans == {"reword": (3, 4), "fix": (6, 8), "add": (20, 21), "moved": (12, 14)}
    assert read_spans(campaign, "V1").items() >= {("inside", (3, 4)), ("after", (8, 9))}


def test_later_work_is_not_shifted_and_resubmission_blocks_the_release(late_campaign):
    campaign = late_campaign
    run_shift(campaign, "-2")
    campaign.submit("Benedict/V3.csv", "4,7,d1,run,")
    campaign.build()
    assert read_spans(campaign, "V3") == {"run": (4, 7)}

    # The first row is corrected. The second is still late, and has another predicate.
    campaign.submit("Benedict/V2.csv", "2,5,d1,run,", "12,14,d1,rest,")
    campaign.configure(gate={"max_lost_percent": 100})
    assert "(shift, by" in campaign.build(expected_exit_code=1)
    client = ReviewClient(campaign)
    (decision_id,) = client.get_queue()["blocking_ids"]
    candidates = client.get_stale_decision(decision_id, "V2")["candidates"]
    keys = {row["row_key"]["predicate"]: row["row_key"] for row in candidates}
    assert client.post_reapplication(decision_id, (keys["rest"], None)).status_code == 200
    campaign.build()
    assert read_spans(campaign, "V2") == {"run": (2, 5), "sit": (10, 12), "rest": (10, 12)}

    run_shift(campaign, "--undo", "--video", "V2")
    assert "1 s earlier in V1" in run_shift(campaign, "-1", "--only-shifted")
    assert "also covers 2 videos" in run_shift(campaign, "-1")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["Ben", "-2"], "It has: Benedict, ann."),
        (["Benedict"], "either SECONDS or --undo"),
        (["Benedict", "2", "--undo"], "either SECONDS or --undo"),
        (["Benedict", "--undo"], "no active shift"),
        (["Benedict", "2", "--video", "V3"], "no valid row of Benedict in video V3"),
        *((["Benedict", value], "from 0.001 to 3600") for value in ("0", "nan", "-inf", "-1e9")),
    ],
)
def test_invalid_shift_records_nothing(built_campaign, arguments, expected_message):
    result = built_campaign.run("shift", *arguments)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not list(built_campaign.root.glob("decisions/*"))
