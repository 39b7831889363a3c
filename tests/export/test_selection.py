"""Test the options of `scenefold export` that select videos and labels."""

import pytest

from campaigns import Campaign, run_cli, write_csv
from releases import read_directory_files

LABEL_FORMATS = ["csv", "elan", "webvtt", "activitynet"]
PREDICATES = {"agreed", "disputed", "heldout"}


@pytest.fixture(scope="module")
def split_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("selection") / "campaign")
    catalog_rows = [("id", "length", "split"), ("V1", 10, "train"), ("V2", 10, "test")]
    write_csv(campaign.root / "catalog.csv", catalog_rows)
    campaign.submit("ann/V1.csv", "0,4,d1,agreed,", "5,6,d1,disputed,")
    campaign.submit("bob/V1.csv", "0,4,d1,agreed,")
    campaign.submit("ann/V2.csv", "1,2,d1,heldout,")
    campaign.build()
    return campaign


@pytest.mark.parametrize("export_format", LABEL_FORMATS)
@pytest.mark.parametrize(
    ("options", "expected_predicates"),
    [
        (["--split", "train"], {"agreed", "disputed"}),
        (["--consensus"], {"agreed", "heldout"}),
        (["--split", "TEST", "--consensus"], {"heldout"}),
    ],
)
def test_export_contains_only_selected_labels(
    split_campaign, export_format, options, expected_predicates, tmp_path
):
    result = split_campaign.run("export", "--format", export_format, "--out", tmp_path, *options)
    assert result.exit_code == 0, result.output
    content = b"".join(read_directory_files(tmp_path).values()).decode()
    assert {predicate for predicate in PREDICATES if predicate in content} == expected_predicates


@pytest.mark.parametrize(
    ("export_format", "options", "expected_text"),
    [
        ("csv", ["--split", "dev"], "test, train"),
        ("csv", ["--videos", "."], "--videos"),
        ("tptp", ["--consensus"], "--consensus"),
        ("great-expectations", ["--split", "test"], "--split"),
    ],
)
def test_unusable_option_is_rejected(
    split_campaign, export_format, options, expected_text, tmp_path
):
    arguments = ["--format", export_format, "--out", tmp_path, *options]
    result = run_cli("export", split_campaign.root, *arguments)
    assert result.exit_code == 2
    assert expected_text in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("export_format", ["activitynet", "clips", "fiftyone", "frames"])
def test_directory_without_selected_videos_is_rejected(split_campaign, export_format, tmp_path):
    (tmp_path / "videos").mkdir()
    options = ["--videos", tmp_path / "videos", "--out", tmp_path / "out"]
    result = run_cli("export", split_campaign.root, "--format", export_format, *options)
    assert result.exit_code == 2
    assert "no file of a selected video" in result.stderr
