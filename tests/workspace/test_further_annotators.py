"""Tests of the `kits` options that add an annotator to some videos, or reassign videos."""

import json
from collections import Counter

import openpyxl
import pytest

from campaigns import HEADER, Campaign, write_csv

VIDEO_IDS = [f"V{number}" for number in range(1, 9)]


def read_assignments(campaign):
    """Return the (annotator, video id) pairs of assignments.json."""
    path = campaign.root / "assignments.json"
    videos = json.loads(path.read_bytes())["videos"] if path.exists() else {}
    return {(name, id) for name, ids in videos.items() for id in ids}


def run_kits(campaign, *options):
    """Run `scenefold kits`, and return the pairs that it added."""
    before = read_assignments(campaign)
    result = campaign.run("kits", *options)
    assert result.exit_code == 0, result.output
    return read_assignments(campaign) - before


@pytest.fixture
def empty_campaign(tmp_path):
    return Campaign.create(tmp_path, dict.fromkeys(VIDEO_IDS, 30))


def test_best_videos_get_a_further_annotator_without_earlier_kits(empty_campaign):
    campaign = empty_campaign
    for count, video_id in enumerate(VIDEO_IDS[:6], 2):
        for name, delay in (("ann", 0), ("ben", 0.2)):
            actions = ("run", "sit", f"wave like {name}")
            rows = [(3 * n + delay, 3 * n + 2, "d1", a, "") for n in range(count) for a in actions]
            campaign.submit(f"{name}/{video_id}.csv", *rows)
    assert "scenefold build" in campaign.run("kits", "--add-annotator-to-best", 2).stderr
    campaign.build()
    gains = {
        row["video_id"]: row["expected_gain"]
        for row in campaign.read_build_table("completeness_videos")
    }
    ranked_ids = sorted(gains, key=gains.get, reverse=True)
    assert "Name someone else" in campaign.run("kits", "--add-annotator-to-best", 2).stderr

    first = run_kits(campaign, "--add-annotator-to-best", 3, "--annotators", "ann,cy")
    assert first == {("cy", id) for id in ranked_ids[:3]}
    assert [path.name for path in campaign.root.glob("kits/*")] == ["cy"]
    # Pending videos are skipped, and count towards the workload.
    second = run_kits(campaign, "--add-annotator-to-best", 9, "--annotators", "cy,dee")
    assert second == {("dee", id) for id in ranked_ids[3:]}
    assert run_kits(campaign, "--annotators", "cy,dee") == {
        (name, id) for name in ("cy", "dee") for id in VIDEO_IDS[6:]
    }
    assert read_assignments(campaign) >= first | second


def test_further_annotators_are_balanced_and_survive_reassignment(tmp_path):
    video_ids = [f"V{number}" for number in range(60)]
    campaign = Campaign.create(tmp_path, dict.fromkeys(video_ids, 30))
    initial = run_kits(campaign, "--annotators", "ann,ben,cy,dee")
    further = run_kits(campaign, "--add-annotator-to", ", ".join(video_ids[:40]))
    assert sorted(id for _, id in further) == sorted(video_ids[:40])
    assert set(Counter(name for name, _ in initial | further).values()) <= {39, 40, 41}
    assert run_kits(campaign, "--add-annotator-to", "V1") == run_kits(campaign) == set()
    assert read_assignments(campaign) == initial | further

    submitted_id, *pending_ids = sorted(id for name, id in initial | further if name == "ben")
    campaign.submit(f"ben/{submitted_id}.csv", "0,4,d1,run,")
    assert sorted(id for _, id in run_kits(campaign, "--reassign", "ben")) == pending_ids
    assert read_assignments(campaign) >= {pair for pair in initial | further if pair[0] != "ben"}
    assert len(run_kits(campaign, "--add-annotator-to", ",".join(video_ids[40:]))) == 20
    assert {id for name, id in read_assignments(campaign) if name == "ben"} == {submitted_id}
    options = ("--reassign", "ben", "--redo-submitted", "--annotators", "eve")
    assert run_kits(campaign, *options) == {("eve", submitted_id)}
    assert run_kits(campaign, *options) == set()
    # Some videos have all three of the remaining annotators.
    result = campaign.run("kits", "--reassign", "cy", "--annotators", "ann,dee")
    assert (result.exit_code, "Nobody is free" in result.output) == (0, True)


@pytest.mark.parametrize("first_name", ["ann-1.xlsx", "ann.xlsx", "ann_final.xlsx"])
def test_second_workbook_adds_to_the_first_submission(empty_campaign, first_name):
    campaign, workbook = empty_campaign, openpyxl.Workbook()
    campaign.submit("ben/V2.csv", "0,4,d1,run,")
    workbook.active.append(["video_id", *HEADER])
    workbook.active.append(["V1", 0, 4, "d1", "run"])
    (directory := campaign.root / "submissions/ann").mkdir()
    workbook.save(directory / first_name)
    run_kits(campaign, "--add-annotator-to", "V2")
    (path,) = campaign.root.glob("kits/*/*.xlsx")
    workbook = openpyxl.load_workbook(path)
    assert [row[0] for row in list(workbook.worksheets[2].values)[1:]] == ["V2"]
    workbook.active.append(["V2", "1", "4", "d1", "run"])
    workbook.save(directory / path.name)
    campaign.build()
    assert campaign.read_release_table("labels", "video_id", "support") == [("V1", 1), ("V2", 2)]


def test_every_annotator_gets_the_reference_videos(empty_campaign):
    campaign = empty_campaign
    write_csv(campaign.root / "references/expert/V3.csv", [HEADER, (0, 4, "d1", "run", "")])
    pairs = run_kits(campaign, "--annotators", "ann,ben,cy,dee", "--format", "elan")
    assert Counter(id for _, id in pairs) == dict.fromkeys(VIDEO_IDS, 2) | {"V3": 4}
    assert set(Counter(name for name, _ in pairs).values()) == {4, 5}
    assert "V3" not in {id for _, id in run_kits(campaign, "--reassign", "dee")}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--add-annotator-to", "V1,OTHER"], "Not among the selected videos: OTHER."),
        (["--add-annotator-to", "V1"], "Every annotator already has V1."),
        (["--reassign", "ben"], "needs 2 different annotators"),
        (["--reassign", "ben", "--annotators", "ben,cy"], "Omit it in --annotators"),
        (["--redo-submitted"], "needs --reassign"),
    ],
)
def test_impossible_request_changes_nothing(empty_campaign, options, expected_message):
    pairs = run_kits(empty_campaign, "--annotators", "ann,ben")
    result = empty_campaign.run("kits", *options)
    assert (result.exit_code, read_assignments(empty_campaign)) == (2, pairs)
    assert expected_message in result.stderr
