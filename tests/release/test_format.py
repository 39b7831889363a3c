"""Test compatibility with the release in `format-1/`. Never rebuild it: users cite such releases.

A change that fails these tests needs a new release format. First copy the schemas of the released
tables to `schemas/format-N/`, where N is the current format.
"""

import json
import shutil

import pytest

from campaigns import REPOSITORY, run_cli
from releases import SAMPLE_ROWS, diff_releases, publish_rows, read_directory_files
from scenefold import open_release, query

FORMAT_1_RELEASE = REPOSITORY / "tests/format-1/1.0.0"


def test_format_1_release_can_be_verified_and_queried():
    assert "1.0.0 is valid" in run_cli("verify", FORMAT_1_RELEASE).output
    assert open_release(FORMAT_1_RELEASE).manifest.about.title == "Made-up labels"
    assert not len(open_release(FORMAT_1_RELEASE).vocabulary.to_table())
    assert query(FORMAT_1_RELEASE, "exists s x y. (持つ(s,x,y) & コップ(s,y))").videos == ["V2"]


@pytest.mark.parametrize("export_format", ["webvtt", "elan", "csv", "activitynet", "tptp", "nltk"])
def test_format_1_release_can_be_exported(export_format, tmp_path):
    assert (
        run_cli("export", FORMAT_1_RELEASE, "--format", export_format, "--out", tmp_path).exit_code
        == 0
    )
    assert b"pillow" in b"".join(read_directory_files(tmp_path).values())


def test_successor_of_format_1_release_keeps_label_ids(campaign):
    shutil.copytree(FORMAT_1_RELEASE, campaign.root / "releases/1.0.0")
    (campaign.root / "pseudonyms.json").write_text('{"annotators": {"ann": "a1"}}')
    campaign.submit("ann/V2.csv", "1.5,2.25,d1,持つ,コップ", "3,4,d1,nod,")
    assert "Published 1.1.0" in publish_rows(campaign, *SAMPLE_ROWS)
    assert diff_releases(FORMAT_1_RELEASE, campaign.root)["counts"]["added"] == 1


def test_format_change_alone_is_minor_version(campaign):
    shutil.copytree(FORMAT_1_RELEASE, campaign.root / "releases/1.0.0")
    (campaign.root / "pseudonyms.json").write_text('{"annotators": {"ann": "a1"}}')
    campaign.submit("ann/V2.csv", "1.5,2.25,d1,持つ,コップ")
    publish_rows(campaign, *SAMPLE_ROWS)
    diff = diff_releases(FORMAT_1_RELEASE, campaign.root)
    assert not any(diff["counts"].values())
    assert (diff["level"], diff["new"]) == ("minor", "1.1.0")
    assert campaign.run("verify").exit_code == 0
    metrics = json.loads((campaign.root / "build/figures.json").read_bytes())
    assert [release["version"] for release in metrics["releases"]] == campaign.list_versions()


def test_unknown_manifest_keys_are_ignored(tmp_path):
    path = shutil.copytree(FORMAT_1_RELEASE, tmp_path / "copy") / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["about"]["funding"] = manifest["counts"]["novel"] = manifest["novel"] = 1
    path.write_text(json.dumps(manifest))
    assert open_release(path.parent).manifest == open_release(FORMAT_1_RELEASE).manifest
