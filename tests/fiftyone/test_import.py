"""Import exports into real FiftyOne, with the examples in the docs. Run by `make test-fiftyone`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from airflow_processes import run_service
from campaigns import REPOSITORY
from seaweedfs import find_free_ports
from video_campaigns import EXPECTED_SUPPORTS, SPLIT_BY_VIDEO, create_video_campaign

ENVIRONMENT_DIRECTORY = Path(sys.prefix, "fiftyone")
RUNNER_SCRIPT = """
import json, sys

results = []
for example in sys.argv[1:]:
    exec(example, variables := {})
    dataset = variables["dataset"]
    results.append({
        "samples": [sample.to_dict() for sample in dataset.sort_by("filepath")],
        "fields": list(dataset.get_field_schema(flat=True)),
        "classes": dataset.default_classes,
        "clip_count": len(dataset.to_clips("ground_truth")),
    })
    dataset.compute_metadata()
    results[-1]["frame_counts"] = dataset.sort_by("filepath").values("metadata.total_frame_count")
with open("results.json", "w") as file:
    json.dump(results, file)
"""


@pytest.fixture(scope="module")
def imported_datasets(tmp_path_factory):
    """Run each FiftyOne example of the docs, and describe its dataset, by export format."""
    directory = tmp_path_factory.mktemp("fiftyone")
    campaign = create_video_campaign(directory / "campaign")
    (campaign.root / "footage").rename(directory / "videos")
    video_directory = campaign.root / "../videos"
    formats = ("activitynet", "fiftyone")
    for format in formats:
        options = ("--format", format, "--out", directory / f"{format}-export")
        assert campaign.run("export", *options, "--videos", video_directory).exit_code == 0
    tokens = MarkdownIt().parse((REPOSITORY / "docs/releases.md").read_text("utf-8"))
    examples = [token.content for token in tokens if "import fiftyone" in token.content]

    port = find_free_ports(["mongod"])["mongod"]
    (directory / "database").mkdir()
    server_command = [
        ENVIRONMENT_DIRECTORY / "mongodb/bin/mongod",
        *("--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket"),
        f"--dbpath={directory / 'database'}",
    ]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "FIFTYONE_DO_NOT_TRACK": "true",
        "FIFTYONE_DATABASE_URI": f"mongodb://127.0.0.1:{port}",  # The client waits for the server.
    }
    with run_service(server_command, directory / "mongod.log"):
        command = [ENVIRONMENT_DIRECTORY / "bin/python", "-c", RUNNER_SCRIPT, *examples]
        subprocess.run(command, cwd=directory, env=environment, check=True, timeout=600)
    return dict(zip(formats, json.loads((directory / "results.json").read_bytes()), strict=True))


def get_detections_by_video(dataset):
    return {
        Path(sample["filepath"]).stem: sample["ground_truth"]["detections"]
        for sample in dataset["samples"]
    }


def test_detections_have_their_frames_people_objects_and_splits(imported_datasets):
    dataset = imported_datasets["fiftyone"]
    supports = {}
    for video_id, detections in get_detections_by_video(dataset).items():
        for detection in detections:
            terms = filter(None, [detection["predicate"], detection.get("object")])
            assert detection["label"] == " ".join(terms)
            assert detection["split"] == SPLIT_BY_VIDEO[video_id]
            supports[video_id, detection["subject"], detection["label"]] = detection["support"]
    assert supports == EXPECTED_SUPPORTS
    assert dataset["frame_counts"] == [120, 120, 24]
    assert dataset["clip_count"] == len(EXPECTED_SUPPORTS)
    assert {f"ground_truth.detections.{name}" for name in ("subject", "object")} < {
        *dataset["fields"]
    }


def test_samples_are_tagged_with_their_split(imported_datasets):
    samples = imported_datasets["fiftyone"]["samples"]
    assert {Path(sample["filepath"]).stem: sample["tags"] for sample in samples} == {
        video_id: [split] for video_id, split in SPLIT_BY_VIDEO.items() if video_id != "missing"
    }


def test_activitynet_export_is_imported_with_its_classes(imported_datasets):
    dataset = imported_datasets["activitynet"]
    assert sorted(
        (video_id, detection["label"])
        for video_id, detections in get_detections_by_video(dataset).items()
        for detection in detections
    ) == sorted((video_id, label) for video_id, _, label in EXPECTED_SUPPORTS)
    assert dataset["classes"] == sorted({label for *_, label in EXPECTED_SUPPORTS})
