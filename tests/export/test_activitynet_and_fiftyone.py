"""Test the exports for temporal action localisation. `make test-fiftyone` also imports them."""

import json
import shutil

import pytest

import activitynet
from campaigns import REPOSITORY, Campaign, run_cli, skip_or_fail
from format_1 import convert_to_format_1
from scenefold import open_release
from scenefold.formats.activitynet import assign_subsets
from video_campaigns import EXPECTED_SUPPORTS, SPLIT_BY_VIDEO, create_video_campaign


@pytest.fixture(scope="module")
def video_campaign(tmp_path_factory, program):
    program("ffmpeg")
    return create_video_campaign(tmp_path_factory.mktemp("localisation") / "campaign")


def export_json(campaign, format, output_directory, *options):
    """Export `campaign`, and return the parsed content of the file that has the labels."""
    result = campaign.run("export", "--format", format, "--out", output_directory, *options)
    assert result.exit_code == 0, result.output
    name = "labels.json" if format == "fiftyone" else "activitynet.json"
    return json.loads((output_directory / name).read_bytes())


@pytest.mark.parametrize("options", [(), ("--split", "val"), ("--consensus",)])
def test_activitynet_label_ids_are_contiguous_class_indices(video_campaign, tmp_path, options):
    """ActionFormer maps each `label` to its `label_id`, and uses that to index its outputs."""
    document = export_json(video_campaign, "activitynet", tmp_path, *options)
    classes = {
        (annotation["label_id"], annotation["label"])
        for video in document["database"].values()
        for annotation in video["annotations"]
    }
    assert sorted(classes) == list(enumerate(sorted({name for _, name in classes})))
    assert {(node["nodeId"], node["nodeName"]) for node in document["taxonomy"]} == classes


def test_activitynet_has_subsets_and_frame_rates(video_campaign, tmp_path, caplog):
    options = ("--videos", video_campaign.root / "footage")
    database = export_json(video_campaign, "activitynet", tmp_path, *options)["database"]
    assert {id: (video["subset"], video.get("fps")) for id, video in database.items()} == {
        "ntsc.v2": ("training", 30000 / 1001),
        "missing": ("training", None),
        "可変": ("validation", pytest.approx(24 / 3.6, rel=0.15)),
        "empty": ("testing", 30000 / 1001),
    }
    assert [record.args[0] for record in caplog.records] == ["missing"]


@pytest.mark.parametrize(
    "expected",
    [
        {"train": "training", "dev": "validation", "testing": "testing"},
        {"train": "training", "test": "testing", "holdout": "validation"},
        {"val": "validation", "holdout": "testing"},
        {"fold1": "fold1", "fold2": "fold2", "train": "train"},
        {"val": "val", "validation": "validation"},
        {"val": "val", "test": "test", "unseen": "unseen"},
    ],
)
def test_activitynet_subsets_never_merge_splits(expected):
    assert assign_subsets(list(expected)) == expected


@pytest.mark.parametrize("has_old_keys", [False, True])
def test_activitynet_export_as_catalog_and_submission_gives_the_same_data(
    video_campaign, tmp_path, has_old_keys
):
    """Version 0.2.0 wrote the split as `subset`, and the label's id as `label_id`."""
    document = export_json(video_campaign, "activitynet", tmp_path)
    del document["database"]["empty"]
    for video in document["database"].values() if has_old_keys else []:
        video["subset"] = video.pop("split")
        for annotation in video["annotations"]:
            annotation["label_id"] = annotation.pop("id")
    (tmp_path / "activitynet.json").write_text(json.dumps(document))
    campaign = Campaign(tmp_path / "campaign")
    assert campaign.run("init", "--catalog", tmp_path / "activitynet.json").exit_code == 0
    (campaign.root / "submissions/export").mkdir()
    shutil.copy(tmp_path / "activitynet.json", campaign.root / "submissions/export")
    campaign.build()
    assert campaign.read_release_table("labels", "label_id") == video_campaign.read_release_table(
        "labels", "label_id"
    )
    splits = dict(campaign.read_release_table("videos", "video_id", "split"))
    assert splits | {"empty": "test"} == SPLIT_BY_VIDEO


def test_activitynet_evaluator_gives_exported_spans_a_perfect_score(video_campaign, tmp_path):
    evaluator = activitynet.load_evaluator_class() or skip_or_fail("mmaction2 is not installed")
    database = export_json(video_campaign, "activitynet", tmp_path, "--consensus")["database"]
    video = database["ntsc.v2"]
    # This copy of the evaluator takes the database alone, and strips `v_` from its ids.
    (tmp_path / "truth.json").write_text(json.dumps({"v_ntsc.v2": video}))
    results = {"ntsc.v2": [annotation | {"score": 1} for annotation in video["annotations"]]}
    (tmp_path / "results.json").write_text(json.dumps({"results": results}))
    paths = (str(tmp_path / name) for name in ("truth.json", "results.json"))
    assert evaluator(*paths, activitynet.IOU_THRESHOLDS).evaluate()[1] == 1


def test_fiftyone_detections_have_frames_and_attributes(video_campaign, tmp_path, caplog):
    directory = video_campaign.root / "footage"
    document = export_json(video_campaign, "fiftyone", tmp_path, "--videos", directory)
    assert export_json(video_campaign, "fiftyone", tmp_path, "--videos", directory) == document
    labels = {
        row["label_id"]: row
        for row in open_release(video_campaign.root).arrow("labels").to_pylist()
    }
    supports = {}
    for path, detections in document["labels"].items():
        for detection in detections:
            attributes = detection["attributes"]
            video_id = attributes["video_id"]
            assert path == str(directory / f"{video_id}.mp4")
            assert attributes.pop("split") == SPLIT_BY_VIDEO[video_id]
            assert attributes.items() <= labels[attributes["label_id"]].items()
            assert detection["label"] in document["classes"]
            supports[video_id, attributes["subject"], detection["label"]] = detection["support"]
    assert supports == EXPECTED_SUPPORTS
    assert json.loads((tmp_path / "splits.json").read_bytes()) == {
        split: [str(directory / f"{video_id}.mp4")]
        for video_id, split in SPLIT_BY_VIDEO.items()
        if video_id != "missing"
    }
    assert {record.args[0] for record in caplog.records} == {"missing"}


def test_fiftyone_export_takes_a_split_and_consensus(video_campaign, tmp_path):
    options = ("--videos", video_campaign.root / "footage", "--split", "train", "--consensus")
    (detections,) = export_json(video_campaign, "fiftyone", tmp_path, *options)["labels"].values()
    assert [detection["label"] for detection in detections] == ["hold cup"]


def test_fiftyone_export_of_format_1_skips_a_corrupt_video(video_campaign, tmp_path, caplog):
    convert_to_format_1(open_release(video_campaign.root), tmp_path / "release")
    directory = shutil.copytree(video_campaign.root / "footage", tmp_path / "footage")
    (directory / "ntsc.v2.mp4").write_bytes(b"not a video")
    export_json(Campaign(tmp_path / "release"), "fiftyone", tmp_path, "--videos", directory)
    assert json.loads((tmp_path / "splits.json").read_bytes()) == {
        "test": [str(directory / "empty.mp4"), str(directory / "可変.mp4")]
    }
    assert {record.args[0] for record in caplog.records} == {"missing", "ntsc.v2"}


def test_fiftyone_export_without_video_files_writes_nothing(tmp_path):
    command = ("export", REPOSITORY / "tests/format-1/1.0.0", "--format", "fiftyone")
    for options in ((), ("--videos", tmp_path)):
        result = run_cli(*command, "--out", tmp_path, *options)
        assert (result.exit_code, "--videos" in result.stderr) == (2, True)
    assert not any(tmp_path.iterdir())
