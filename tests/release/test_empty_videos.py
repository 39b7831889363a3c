"""Test the release of videos in which every annotator reports that nothing happens."""

import json

import pytest

from campaigns import HEADER, Campaign, run_cli, write_csv
from decision_log import append_decision
from releases import diff_releases
from scenefold import query, score

NOTHING = ",,,nothing happens,"
ROWS_BY_VIDEO = {
    "empty": (NOTHING, NOTHING),
    "short": (NOTHING, None),
    "disputed": (NOTHING, "1,2,d1,nod,"),
    "quarantined": (NOTHING, "9,2,d1,run,"),
    "partly_rejected": (NOTHING, "1,2,d1,run,"),
    "rejected": (None, "1,2,d1,run,"),
    "secret": (NOTHING, NOTHING),
}


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    """Publish 1.0.0 with one labelled video, then 1.1.0 with `ROWS_BY_VIDEO`."""
    durations = dict.fromkeys([*ROWS_BY_VIDEO, "V1", "unwatched"], 20) | {"short": 0.5}
    campaign = Campaign.create(tmp_path_factory.mktemp("empty") / "campaign", durations)
    campaign.configure(gate={"max_quarantined_percent": 100})
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.build()
    for video_id, rows in ROWS_BY_VIDEO.items():
        for annotator, row in zip(("ann", "bob"), rows, strict=True):
            if row:
                campaign.submit(f"{annotator}/{video_id}.csv", row)
    for video_id in ("partly_rejected", "rejected"):
        append_decision(campaign, "reject", video_id, "bob:1,2,d1,run,")
    append_decision(campaign, "redact", text="secret", format=3)
    campaign.build()
    return campaign


def test_only_unanimous_reports_give_an_empty_video(built_campaign):
    video_ids = [
        video_id for (video_id,) in built_campaign.read_release_table("videos", "video_id")
    ]
    assert video_ids == ["V1", "disputed", "empty", "short"]
    scenes = built_campaign.read_release_table("scenes")
    assert scenes[-2:] == [("empty", 1, 0, 20), ("short", 1, 0, 0.5)]
    assert built_campaign.run("verify").exit_code == 0
    card = (built_campaign.root / "releases/1.1.0/README.md").read_text("utf-8")
    assert "| test | 4 | 2 |" in card


def test_diff_counts_empty_videos(built_campaign):
    versions = [built_campaign.root / "releases" / version for version in ("1.0.0", "1.1.0")]
    assert diff_releases(*versions)["counts"]["videos_added"] == 3
    assert "empty  (video removed)" in run_cli("diff", *reversed(versions)).stdout


@pytest.mark.parametrize("people", [False, True])
def test_false_detection_on_empty_video_is_penalised(built_campaign, tmp_path, people):
    rows = [("empty", 0, 4, "d1", "run", "", 0.9), ("V1", 0, 4, "d1", "run", "", 0.8)]
    path = write_csv(tmp_path / "predictions.csv", [("video_id", *HEADER, "score"), *rows])
    scores = score(built_campaign.root, path, people=people)
    assert (scores.map["0.5"], scores.on_other_videos) == (0.5, 0)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-exists s x. run(s,x)", True),
        ("all x. exists s. run(s,x)", True),
        ("exists x. x = x", False),
        ("exists s x. (run(s,x) | s = s1)", False),
    ],
)
def test_empty_video_has_a_scene_but_no_entity(built_campaign, formula, expected):
    assert ("empty" in query(built_campaign.root, formula).videos) == expected


def test_exports_include_empty_videos(built_campaign, tmp_path):
    for name in ("activitynet", "elan", "webvtt"):
        assert (
            built_campaign.run("export", "--format", name, "--out", tmp_path / name).exit_code == 0
        )
    database = json.loads((tmp_path / "activitynet/activitynet.json").read_bytes())["database"]
    assert database["empty"]["annotations"] == []
    assert {path.name for path in tmp_path.glob("*/empty.*")} == {"empty.eaf", "empty.vtt"}
