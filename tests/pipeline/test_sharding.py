"""Shard sizes follow the cost of videos, and sharding does not change results."""

import pytest

from campaigns import HEADER, Campaign
from decision_log import append_decision, parse_triplet


@pytest.mark.parametrize("length", [20, 0])
def test_video_over_overlap_limit_is_refused(campaign, length):
    starts = [(n, 1 + n % 900 / 1000) for n in range(6000)]
    campaign.submit("ann/V3.csv", *(f"{t:.3f},{t + length:.3f},d1,w{n}," for n, t in starts))
    result = campaign.run("build")
    assert result.exit_code == 1
    assert "V3" in result.output
    assert "17,997,000" in result.output


def test_overlapping_rows_reduce_shard_size(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "400")
    shard_counts = {}
    for length in (1, 110):
        campaign = Campaign.create(tmp_path / str(length), {"V1": 300, "V2": 300})
        rows = [f"{v},{n},{n + length},d1,w{n}," for v in ("V1", "V2") for n in range(110)]
        campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
        assert campaign.run("build").exit_code == 0
        shard_counts[length] = len(list(campaign.root.glob("build/cache/merge_rows-*")))
    assert shard_counts == {1: 1, 110: 2}


@pytest.mark.parametrize(
    "rows_by_annotator",
    [
        {"ann": [f"0,{n + 1},d1,w{n}," for n in range(120)]},
        {f"a{n}": [f"0,{n + 1},d1,run,"] for n in range(45)},
    ],
    ids=["rows that start together", "one row from each of many annotators"],
)
def test_other_dense_videos_reduce_shard_size(tmp_path, monkeypatch, rows_by_annotator):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "300")
    campaign = Campaign.create(tmp_path, {"V1": 300, "V2": 300})
    for name, rows in rows_by_annotator.items():
        all_rows = [f"{video},{row}" for video in ("V1", "V2") for row in rows]
        campaign.submit(f"{name}/all.csv", *all_rows, header=("video_id", *HEADER))
    assert campaign.run("build").exit_code == 0
    assert len(list(campaign.root.glob("build/cache/merge_rows-*"))) == 2


def test_agreeing_annotators_do_not_reduce_shard_size(tmp_path, monkeypatch):
    """Their rows all overlap, but give few facts, and only those of one action are compared."""
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "400")
    campaign = Campaign.create(tmp_path, {"V1": 60, "V2": 60})
    for person in range(6):
        rows = [f"{v},{person},50,d1,w{n}," for v in ("V1", "V2") for n in range(25)]
        campaign.submit(f"a{person}/all.csv", *rows, header=("video_id", *HEADER))
    assert campaign.run("build").exit_code == 0
    assert len(list(campaign.root.glob("build/cache/merge_rows-*"))) == 1


@pytest.mark.parametrize("shard_rows", ["1", "100"])
def test_fix_downgrades_warnings_in_source_video_of_moved_row(campaign, monkeypatch, shard_rows):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", shard_rows)
    campaign.submit("ann/V1.csv", "0,9,d1,run,", "5,4,d1,hug,d1")
    campaign.submit("ann/V3.csv", "0,29,d1,sit,")
    fix_fields = {"to_video": "V3", "spans": [(4, 5)], "triplet": parse_triplet("d1,hug,d2")}
    append_decision(campaign, "fix", "V1", "ann:5,4,d1,hug,d1", **fix_fields)
    append_decision(campaign, "confirm", "V3", "ann:4,5,d1,hug,d2")
    assert campaign.run("build").exit_code == 0
    findings = [
        finding
        for finding in campaign.read_build_table("findings")
        if finding["rule"] == "own-object"
    ]
    assert [finding["severity"] for finding in findings] == ["info"]
