"""Test video selection, ranking and split assignment."""

import zipfile
from collections import Counter

import pytest

from campaigns import run_cli, write_csv
from releases import diff_releases

HEADER = ("id", "descriptions", "length")
CATALOG = [
    ("150E6", "THEY sit down.", 10),
    ("00607", "Two people talk to each other. Another  person leaves.", 10),
    ("B", "Another person waves.", 10),
    ("C", "Two people dance.", 10),
    ("D", "Another personality; theyre alone.", 10),
]


@pytest.fixture
def catalog_campaign(campaign):
    write_csv(campaign.root / "catalog.csv", [HEADER, *CATALOG])
    return campaign


def select_video_ids(campaign, *arguments):
    assert campaign.run("select", *arguments).exit_code == 0
    return [video["video_id"] for video in campaign.read_build_table("selection")]


def test_videos_are_ranked_by_evidence(catalog_campaign):
    assert select_video_ids(catalog_campaign) == ["00607", "B", "150E6"]
    assert [
        (video["rank"], video["evidence"], video["matches"])
        for video in catalog_campaign.read_build_table("selection")
    ] == [
        (1, "strong", "two people, each other, another  person"),
        (2, "strong", "another person"),
        (3, "weak", "they"),
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"add_evidence_only": True}, ["00607", "B", "C", "150E6"]),
        ({"phrases": ["Dance", "a.b ("]}, ["C"]),
        ({"phrases": [], "evidence": []}, ["00607", "150E6", "B", "C", "D"]),
        ({"phrases": ["nowhere"]}, []),
        ({"limit": 1}, ["00607"]),
        ({"ids": ["D", "B"]}, ["B", "D"]),
    ],
)
def test_select_settings_filter_videos(catalog_campaign, settings, expected):
    catalog_campaign.configure(select=settings)
    assert select_video_ids(catalog_campaign) == expected


def test_limit_applies_to_builds_and_keeps_submitted_videos(catalog_campaign):
    catalog_campaign.submit("ann/150E6.csv", "0,9,d1,sit,")
    assert select_video_ids(catalog_campaign, "--limit", 1) == ["00607", "150E6"]
    assert catalog_campaign.run("build").exit_code == 0
    assert len(catalog_campaign.read_build_table("selection")) == 2
    assert len(select_video_ids(catalog_campaign)) == 3


def test_charades_archive_defaults_to_its_test_split(campaign, tmp_path):
    with zipfile.ZipFile(campaign.root / "Charades.zip", "w") as archive:
        for split, rows in (("test", CATALOG[:1]), ("train", CATALOG[1:])):
            path = write_csv(tmp_path / f"{split}.csv", [HEADER, *rows])
            archive.write(path, f"Charades/Charades_v1_{split}.csv")
    campaign.configure(catalog="Charades.zip")
    assert select_video_ids(campaign) == ["150E6"]
    campaign.configure(select={"split": "all"})
    assert len(select_video_ids(campaign)) == 3
    assert select_splits(campaign) == {"150E6": "test", "00607": "train", "B": "train"}


def test_catalog_without_descriptions_selects_all_videos(campaign):
    write_csv(campaign.root / "catalog.csv", [("video", "duration"), ("B", 3), ("A", 4)])
    assert select_video_ids(campaign) == ["A", "B"]
    campaign.configure(select={"ids": ["A", "Z"]})
    assert "such as 'Z'" in campaign.run("select").stderr


def select_splits(campaign):
    assert campaign.run("select").exit_code == 0
    return {video["video_id"]: video["split"] for video in campaign.read_build_table("selection")}


def test_splits_follow_shares_and_are_stable_as_catalog_grows(campaign):
    header, path = ("video", "duration", "actor", "split"), campaign.root / "catalog.csv"
    rows = [
        ("own", 9, "", "Held out"),
        *((f"V{index}", 9, f"p{index % 40}", "") for index in range(2000)),
    ]
    write_csv(path, [header, *rows[:500]])
    assert set(select_splits(campaign).values()) == {"test", "held out"}

    campaign.configure(splits={"shares": {"train": 8, "validation": 1, "test": 1}})
    initial_splits = select_splits(campaign)
    write_csv(path, [header, *reversed(rows)])
    campaign.configure(splits={"shares": {"test": 0.1, "train": 0.8, "validation": 0.1}})
    extended_splits = select_splits(campaign)
    assert initial_splits.items() <= extended_splits.items()
    assert Counter(extended_splits.values()) == pytest.approx(
        {"train": 1600, "validation": 200, "test": 200, "held out": 1}, abs=50
    )

    campaign.configure(splits={"shares": {"train": 1, "test": 1}, "group_by": "Actor"})
    grouped_splits = select_splits(campaign)
    assert len({(actor, grouped_splits[video_id]) for video_id, _, actor, _ in rows[1:]}) == 40
    assert set(grouped_splits.values()) == {"train", "test", "held out"}
    campaign.configure(splits={"group_by": "camera"})
    assert "has no camera" in campaign.run("select").stderr


def test_published_splits_change_only_on_first_assignment_or_redraw_in_major_version(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,sit,")
    campaign.run("build")
    assert campaign.read_release_table("videos", "video_id", "split") == [("V1", "test")]
    campaign.configure(splits={"shares": {"train": 1}})
    assert "Published 2.0.0" in campaign.run("build").stdout
    first_release = campaign.root / "releases/1.0.0"
    assert diff_releases(first_release, campaign.root)["counts"]["splits_changed"] == 1
    assert "V1  (split 'test' → 'train')" in run_cli("diff", first_release, campaign.root).stdout

    campaign.configure(splits={"shares": {"test": 1}, "redraw_after": "1.0.0"})
    blocked_result = campaign.run("build")
    assert blocked_result.exit_code == 1
    assert (
        "V1: The video is in split “train” in 2.0.0 and would move to “test”"
        in blocked_result.output
    )
    campaign.configure(splits={"shares": {"test": 1}, "redraw_after": "2.0.0"})
    assert "Published 3.0.0" in campaign.run("build").stdout
    write_csv(campaign.root / "catalog.csv", [("id", "length", "split"), ("V1", 10.4, "train")])
    assert campaign.run("build").exit_code == 1


def test_split_hash_is_stable_and_group_inherits_explicit_split(campaign):
    rows = [
        *((f"V{index}", 9, "", "") for index in range(8)),
        ("A", 9, "p", ""),
        ("B", 9, "p", "extra"),
    ]
    write_csv(campaign.root / "catalog.csv", [("id", "length", "actor", "split"), *rows])
    campaign.configure(splits={"shares": {"a": 1, "b": 1, "c": 1}, "group_by": "actor"})
    split_by_video = select_splits(campaign)
    assert (split_by_video.pop("A"), split_by_video.pop("B")) == ("extra", "extra")
    assert "".join(split_by_video.values()) == "cababacb"


@pytest.mark.parametrize(
    ("rows", "expected_error"),
    [
        ([("title", "length"), ("A", 3)], "(title, length) has no column of ids"),
        ([HEADER, CATALOG[0], ("A", "They sit", " then go", 3)], "row 3 has 4 cells"),
        ([HEADER, CATALOG[0], ("A", 3, "They sit")], "row 3 ('A') has no `length`"),
        ([HEADER, CATALOG[0], (), CATALOG[0]], "row 4 ('150E6') repeats"),
        ([HEADER, ("", "They sit", 3)], "row 2 ('') has no id"),
    ],
)
def test_invalid_catalog_is_rejected_with_row_number(tmp_path, rows, expected_error):
    result = run_cli("init", tmp_path / "w", "--catalog", write_csv(tmp_path / "c.csv", rows))
    assert result.exit_code == 1
    assert expected_error in result.stderr
    assert not (tmp_path / "w").exists()
