"""Test the findings and suggestions for unused columns, and other labs' tables."""

import re
import shutil
import tomllib
from itertools import count

import pytest

from campaigns import HEADER, Campaign, run_cli, write_csv
from spreadsheet_files import run_read_command


def extract_suggested_settings(message):
    """Return the scenefold.toml lines that `message` suggests."""
    return re.search(r"^ *\[reading.*?\n *\n", message, re.MULTILINE | re.DOTALL)[0]


def append_settings(campaign, lines):
    with (campaign.root / "scenefold.toml").open("a", encoding="utf-8") as settings:
        settings.write(lines)


def test_suggested_subject_ids_cover_all_files(campaign):
    campaign.configure(reading={"tools": {"subjects": {"Mother": "d1"}}})
    campaign.submit("ann/V1.csv", "0,9,Mother,hug,Child", "1,9,Child,cry,")
    campaign.submit("bob/V1.csv", "0,9,Aunt May,sit,", "2,9,Child,cry,")
    campaign.submit("cat/V1.csv", "0,9,d1,sit,", "2,9,d2,cry,", "3,9,dd2,run,")
    suggested_settings = tomllib.loads(extract_suggested_settings(campaign.run("build").output))
    assert suggested_settings["reading"]["tools"]["subjects"] == {
        "Mother": "d1",
        "Child": "",
        "Aunt May": "",
    }


def test_unused_columns_are_reported_once(campaign):
    for name in ("ann", "bob"):
        campaign.submit(f"{name}/V1.csv", f"0,9,d1,{name},,hm", header=(*HEADER, "notes"))
    campaign.submit("cat/V1.csv", "0,9,d1,hold,cup,", header=(*HEADER[:4], "Ding", ""))
    campaign.submit("dan/V1.csv", "0,9,d1,hold,mug", header=(*HEADER[:4], ""))
    assert campaign.run("build").exit_code == 0
    findings = [
        finding
        for finding in campaign.read_build_table("findings")
        if finding["rule"].startswith("column")
    ]
    assert {
        (finding["annotator"], finding["severity"], finding["value"]) for finding in findings
    } == {
        ("ann", "info", "'notes'"),
        ("cat", "warning", "'Ding'"),
        ("dan", "warning", "'column 5'"),
    }


def test_score_column_is_rejected_but_confidence_column_is_accepted(tmp_path):
    def read_with_extra_column(header):
        return run_read_command(
            write_csv(tmp_path / "V1.csv", [(*HEADER, header), (0, 4, "d1", "a", "", 0.9)])
        )

    assert "scenefold score" in read_with_extra_column("Score").stderr
    assert read_with_extra_column("confidence").rows == ["V1,0,4,d1,a,"]


@pytest.mark.parametrize("option", [("--subject", "Mother"), ("--encoding", "base64")])
def test_invalid_option_value_is_usage_error(tmp_path, option):
    result = run_read_command(write_csv(tmp_path / "V1.csv", [HEADER]), *option)
    assert result.exit_code == 2
    assert option[0] in result.stderr


def test_epic_kitchens_needs_only_subject_setting(data, tmp_path):
    directory = data / "kitchens"
    run_cli("init", tmp_path, "--catalog", directory / "EPIC_100_video_info.csv")
    campaign = Campaign(tmp_path)
    (tmp_path / "submissions/epic").mkdir()
    shutil.copy(directory / "EPIC_100_validation.csv", tmp_path / "submissions/epic")
    campaign.configure(reading={"subject": "d1"})
    assert campaign.run("build").exit_code == 0
    assert len(campaign.read_release_table("provenance", "label_id")) == 9668
    labels = campaign.read_release_table("labels", "video_id", *HEADER)
    assert ("P01_11", 1.56, 2.45, "d1", "put-down", "plate") in labels


def test_seven_observers_build_with_video_setting_and_suggested_subjects(data, tmp_path):
    catalog = write_csv(tmp_path / "catalog.csv", [("id", "length"), ("gump", 3000)])
    run_cli("init", tmp_path, "--catalog", catalog)
    campaign = Campaign(tmp_path)
    for path in (data / "seven-observers").glob("*.csv"):
        (tmp_path / "submissions" / path.stem).mkdir()
        shutil.copy(path, tmp_path / "submissions" / path.stem)
    campaign.configure(reading={"video": "gump"})
    template, numbers = extract_suggested_settings(campaign.run("build").output), count(1)
    append_settings(campaign, re.sub('""', lambda _: f'"d{next(numbers)}"', template))
    assert campaign.run("build").exit_code == 0
    assert len(campaign.read_build_table("rows")) == 913
    assert "people-out-of-order" not in campaign.get_failed_rules()
    first_span = ("gump", 290.68, 292.48)
    assert first_span in {
        (row["video_id"], row["read_start_time"], row["read_end_time"])
        for row in campaign.read_build_table("rows")
    }
    assert len(set(campaign.read_release_table("provenance", "annotator"))) == 7
