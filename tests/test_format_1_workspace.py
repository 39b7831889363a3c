"""Test a stored format 1 workspace with a release and every decision kind. Never regenerate it."""

import json
import shutil

from campaigns import REPOSITORY, Campaign
from releases import read_directory_files
from review_client import LABEL_FIELDS, ReviewClient
from scenefold import open_release
from scenefold.workspace.decision_log import read_log

FORMAT_1_WORKSPACE = REPOSITORY / "tests/format-1-workspace"
DECISION_KINDS = """confirm reject choose retime reword merge keep_apart swap keep_people fix move
    spell keep_spelling undo"""


def test_format_1_workspace_rebuilds_to_same_labels(tmp_path):
    assert {decision.kind for decision in read_log(FORMAT_1_WORKSPACE / "decisions")} == set(
        DECISION_KINDS.split()
    )
    campaign = Campaign(shutil.copytree(FORMAT_1_WORKSPACE, tmp_path / "campaign"))
    result = campaign.run("build")
    assert result.exit_code == 0, result.output
    assert not any(decision["stale"] for decision in campaign.read_build_table("decisions"))

    old_release, new_release = open_release(FORMAT_1_WORKSPACE), open_release(campaign.root)
    for table, columns in {
        "labels": ["label_id", "video_id", *LABEL_FIELDS, "support"],
        "provenance": ["label_id", "annotator", "start_time", "end_time"],
    }.items():
        assert (
            new_release.arrow(table, columns).to_pylist()
            == old_release.arrow(table, columns).to_pylist()
        )
    assert ReviewClient(campaign).get_labels("V4") == [
        (1, 3, "d1", "stand", None),
        (4, 6, "d1", "持つ", "コップ"),
    ]


def test_format_1_files_are_preserved_and_backed_up_in_their_format(tmp_path):
    campaign = Campaign(shutil.copytree(FORMAT_1_WORKSPACE, tmp_path / "campaign"))
    assert campaign.run("build").exit_code == 0
    for directory in ("decisions", "releases/1.0.0"):
        original_files = read_directory_files(FORMAT_1_WORKSPACE / directory)
        assert read_directory_files(campaign.root / directory) == original_files
    log_records, backup_records = (
        [json.loads(line) for line in (root / "decisions/reviewer.jsonl").read_bytes().splitlines()]
        for root in (campaign.root, campaign.root / "kept")
    )
    assert backup_records == log_records
