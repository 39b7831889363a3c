"""Test other labs' conventions for times, video names and corrected files."""

import shutil

import pyarrow.parquet as pq
import pytest

from campaigns import HEADER, REPOSITORY, Campaign, write_csv
from scenefold.formats.time_parser import split_range
from scenefold.stages.decisions.row_keys import get_row_key
from scenefold.stages.decisions.row_lineage import restore_validated_rows
from spreadsheet_files import run_read_command, write_xlsx

INPUTS = REPOSITORY / "tests/inputs"
DURATIONS = {"V1": 30, "V2": 60, "LONG": 3600, "v_abcdefghij1": 30, "plain": 30, "V2_v2": 30}
DURATIONS |= dict.fromkeys(["kitchen take 1", "hall (2)", "hall", "café", "a (1)", "a [1]"], 30)
READING = {"subject": "d1", "fps": 24, "columns": {"predicate": ["class", "code.code01"]}}
FRAME_HEADER = ("start (frames)", "end (frames)", *HEADER[2:])
FRAME_ROWS = ("240,360,d1,walk,", "1920,2880,d1,sit,")
VERSION_NAMES = ["V1_final", "V1_v2", "V1 - Copy", "V1 (1)", "v1 FINAL (2)", "V1_修正版"]
UNLISTED_NAMES = ["V1 (copy)", "V1_2", "V1 2", "V1final", "final_V1", "V1_corr", "V1_20240510"]
CODER_HEADER = ("video_id", "coder", *HEADER)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("conventions"), DURATIONS)
    campaign.configure(reading=READING)
    return campaign.root


def read_spans(path, *options):
    """Return the spans that `scenefold read` prints, as "video start end", and its stderr."""
    result = run_read_command(path, *options)
    return [" ".join(row.split(",")[:3]).strip() for row in result.rows], result.stderr


def write_spans(path, *spans):
    """Write a sheet with a row for each of `spans`, such as "0|4", and return `path`."""
    return write_csv(path, [HEADER, *([*span.split("|"), "d1", "run", ""] for span in spans)])


@pytest.mark.parametrize(
    ("name", "expected", "rule"),
    [
        ("datavyu-clock.csv", ["V2 5.02 9", "V2 12.01 15.024"], None),
        ("end-word.csv", ["V1 0 12", "V1 12 30"], "info end-of-video"),
        ("minus-one.csv", ["V1 2 12", "V1"], "info action-absent"),
        ("dotted-minutes.csv", ["LONG"] * 4, "error time-point-open"),
        ("anet-v-prefix.json", ["v_abcdefghij1 1 5"], "info video-id-restored"),
        (
            "ls-upload-names.json",
            ["kitchen take 1 1 2", "café 1 2", "hall (2) 1 2", "V1 1 2"],
            "info video-id-restored",
        ),
    ],
)
def test_input_file_is_read(workspace, name, expected, rule):
    spans, findings = read_spans(INPUTS / name, "--workspace", workspace)
    assert spans == expected
    assert rule is None or rule in findings
    assert findings.count(": error ") == (rule or "").startswith("error")


def test_both_suggested_units_resolve_dotted_minutes(workspace):
    arguments = (INPUTS / "dotted-minutes.csv", "--workspace", workspace)
    findings = read_spans(*arguments)[1]
    for unit, last_spans in [("m.ss", "85 102, LONG 125 150"), ("s", "1.25 1.42, LONG 2.05 2.3")]:
        assert f'reading.time_unit to "{unit}"' in findings
        assert ", ".join(read_spans(*arguments, "--time-unit", unit)[0]).endswith(last_spans)


def test_numeric_cell_without_trailing_zero_is_read_as_dotted_minutes(tmp_path):
    path = write_xlsx(tmp_path / "a.xlsx", {"V": [HEADER, (1.3, 2, "d1", "run")]})
    assert read_spans(path, "--time-unit", "m.ss")[0] == ["V 90 120"]


@pytest.mark.parametrize(
    ("spans", "options", "expected", "rule"),
    [
        (["0,05|1:10", "1.30|1.60"], ["--time-unit", "m.ss"], ["V 5 70", "V 90"], "not-minutes"),
        (["1.5|2.5", "3|3.75", "4.8|5"], ["--time-unit", "m.ss"], ["V"] * 3, "not-minutes"),
        (["00:00:01:000|00:00:02:105"], ["--fps", "120"], ["V 1"], "time-frames-ambiguous"),
        (["10|12", "20|31"], ["--time-unit", "m.ss"], ["V"] * 2, "time-integers-ambiguous"),
        (["1.00|2.00"], ["--time-unit", "m.ss"], ["V 60 120"], None),
        (["1-1:30|", "0-1:30|", "5|5"], [], ["V", "V 0 90", "V 5 5"], "row-held"),
        (["00.05-00.12|"], [], ["V"], "time-point-open"),
        (["00.05-00.12|", "1.00 to 1.3|"], ["--time-unit", "m.ss"], ["V 5 12", "V 60 90"], None),
        (["1'05\"|1’30”"], [], ["V 65 90"], None),
        (["3|End"], [], ["V 3"], "duration-unknown"),
        (["end|3"], [], ["V  3"], "start-unreadable"),
        (["-1|3"], [], ["V  3"], "start-unreadable"),
    ],
)
def test_time_convention_is_read_or_quarantined(tmp_path, spans, options, expected, rule):
    parsed_spans, findings = read_spans(write_spans(tmp_path / "V.csv", *spans), *options)
    assert parsed_spans == expected
    assert findings.count(": error ") == bool(rule)
    assert rule is None or f"{rule}:" in findings


def test_datavyu_cell_without_offset_is_quarantined_as_having_no_end(workspace, tmp_path):
    path = shutil.copy(INPUTS / "datavyu-points.csv", tmp_path / "V1.csv")
    campaign = Campaign(workspace).copy(tmp_path)
    columns = {"start_time": ["code.onset"], "end_time": ["code.offset"]} | READING["columns"]
    campaign.configure(reading=READING | {"columns": columns, "time_unit": "ms"})
    spans, findings = read_spans(path, "--workspace", campaign.root)
    assert spans[1:] == ["V1 5.1 5.9", "V1 6.2 7.4"]
    assert "starts at 5.1 s and has no end" in findings
    assert "swapped" not in findings


def test_single_time_among_ranges_is_quarantined(tmp_path):
    rows = [("time", "who", "action"), *((time, "d1", "run") for time in ["5-9", "12", "14-14"])]
    spans, findings = read_spans(write_csv(tmp_path / "V.csv", rows))
    assert (spans[0], spans[2], findings.count(": error ")) == ("V 5 9", "V 14 14", 1)
    assert "row 3: error row-held" in findings
    assert "write an instant as 12-12" in findings


def test_range_is_split_at_any_usual_separator():
    for separator in ["-", " - ", "–", " — ", "−", "~", "〜", "～", " to ", " --> ", "から"]:
        assert split_range(f"0:05{separator}0:12.5") == ("0:05", "0:12.5")
    assert split_range("[5-12 min]") == ("5 min", "12 min")
    assert split_range("12-end") == ("12", "end")
    for text in ["5", "-5", "5-", "1e-3", "2024-05-10", "1-2-3", "5-12 people", "to-do"]:
        assert split_range(text) is None


def test_video_names_are_resolved_to_catalog_ids(workspace, tmp_path):
    expected_ids = {
        "v_plain.mp4": "plain",
        "/upload/3/0a1b2c3d-kitchen_take_1.mp4": "kitchen take 1",
        "hall (2)": "hall (2)",
        "hall (2) - Copy": "hall (2)",
        "hall (3)": "hall",
        # These may be other videos, so they stay unknown.
        **{name: name for name in ["V1_final", "V1_camera2", "20240510-V1", "a_1"]},
    }
    rows = [(name, 0, 1, "d1", "run", "") for name in expected_ids]
    path = write_csv(tmp_path / "all.csv", [("video_id", *HEADER), *rows])
    spans, findings = read_spans(path, "--workspace", workspace)
    assert spans == [f"{video_id} 0 1" for video_id in expected_ids.values()]
    assert "“a_1” may be the video a (1) or a [1]." in findings
    assert findings.count("video-unknown") == 3


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("built"), DURATIONS)
    campaign.configure(gate={"max_quarantined_percent": 100}, reading={"fps": 24})
    for index, name in enumerate(VERSION_NAMES):
        campaign.submit(f"version{index}/V1.csv", "0,4,d1,run,")
        campaign.submit(f"version{index}/{name}.csv", "10,14,d2,sit,")
    for index, name in enumerate(UNLISTED_NAMES):
        campaign.submit(f"unlisted{index}/V1.csv", f"{index},9,d1,run,", "20,22,d1,hop,")
        campaign.submit(f"unlisted{index}/{name}.csv", f"{index},9,d1,run,", "10,14,d2,sit,")
    campaign.submit("added/V1.csv", "1,3,d1,wave,")
    for path, *lines in [
        ("added/V1_final.csv", "V1,A,1,3,d1,wave,", "V1,B,12,15,d1,run,"),
        ("recoded/all.csv", "V1,C,1,4,d1,wave,", "V1,D,12,16,d1,run,"),
        ("recoded/all_fix.csv", "V1,E,1,4,d1,wave,", "V1,D,12,16,d1,run,"),
        ("moved/labels.csv", "V1,F,5,9,d1,nod,"),
        ("moved/labels_final.csv", "V2,F,5,9,d1,nod,"),
        ("parts/labels.csv", "LONG,G,5,8,d1,nod,"),
        ("parts/labels (1).csv", "plain,G,5,8,d1,nod,"),
        ("parts/labels_V1.csv", "V1,G,5,8,d1,nod,"),
        ("parts/labels_V2.csv", "V2,G,5,8,d1,nod,"),
    ]:
        campaign.submit(path, *lines, header=CODER_HEADER)
    campaign.submit("shared/V1.csv", "0,4,d1,run,", "5,8,d1,sit,")
    campaign.submit("shared/V1_final.csv", "0,4,d1,run,", "5,soon,d1,lie,")
    sheets = {"V1": [HEADER, (0, 4, "d1", "run")], "V1_v2": [HEADER, (10, 14, "d2", "sit")]}
    write_xlsx(campaign.root / "submissions/tabs/labels.xlsx", sheets)
    campaign.submit("only/V1_final.csv", "12,end,d1,tidy,")
    campaign.submit("exact/V2.csv", "0,4,d1,run,")
    campaign.submit("exact/V2_v2.csv", "10,14,d2,sit,")
    campaign.submit("frames/LONG.csv", *FRAME_ROWS)
    campaign.submit("declared/LONG.csv", *FRAME_ROWS, header=FRAME_HEADER)
    campaign.submit("seconds/LONG.csv", *FRAME_ROWS, header=("start (s)", "end (s)", *HEADER[2:]))
    campaign.submit("coarse/LONG.csv", "0,30,d1,walk,", "30,65,d1,sit,")
    campaign.submit("whole/V2.csv", "0,60,d1,stand,", "0,59,d2,sit,")
    campaign.build()
    return campaign


def get_published_spans(campaign, annotator):
    """Return the sorted video id, start and end of the published rows of `annotator`."""
    return sorted(
        (row["video_id"], row["read_start_time"], row["read_end_time"])
        for row in campaign.read_build_table("rows")
        if row["annotator"] == annotator and row["status"] == "published"
    )


def get_error_rules(campaign, annotator):
    """Return the ids of the rules that report an error for `annotator`."""
    return {
        finding["rule"]
        for finding in campaign.read_build_table("findings")
        if finding["annotator"] == annotator and finding["severity"] == "error"
    }


@pytest.mark.parametrize("annotator", [*(f"version{n}" for n in range(len(VERSION_NAMES))), "tabs"])
def test_superseded_rows_are_quarantined_even_if_dissimilar(built_campaign, annotator):
    assert get_published_spans(built_campaign, annotator) == []
    assert get_error_rules(built_campaign, annotator) == {"versions-differ"}


@pytest.mark.parametrize(
    ("annotator", "expected"),
    [
        ("shared", [("V1", 0, 4)] * 2),
        ("only", [("V1", 12, 30)]),
        ("exact", [("V2", 0, 4), ("V2_v2", 10, 14)]),
        ("declared", [("LONG", 10, 15), ("LONG", 80, 120)]),
        ("seconds", [("LONG", 240, 360), ("LONG", 1920, 2880)]),
        ("whole", [("V2", 0, 59), ("V2", 0, 60)]),
        ("coarse", [("LONG", 0, 30), ("LONG", 30, 65)]),
    ],
)
def test_unambiguous_rows_are_published(built_campaign, annotator, expected):
    assert get_published_spans(built_campaign, annotator) == expected


@pytest.mark.parametrize(
    ("prefix", "expected_starts"),
    [
        *((f"unlisted{index}/V1.csv", [20]) for index in range(len(UNLISTED_NAMES))),
        ("added/", [1, 1, 12]),
        ("recoded/", [1, 1]),
        ("moved/", [5, 5]),
        ("parts/", []),
    ],
)
def test_named_versions_are_compared_across_annotators_and_videos(
    built_campaign, prefix, expected_starts
):
    rows, findings = (
        [row for row in built_campaign.read_build_table(name) if f"/{prefix}" in str(row["file"])]
        for name in ("rows", "findings")
    )
    starts = [row["read_start_time"] for row in rows if row["status"] == "quarantined"]
    assert sorted(starts) == expected_starts
    error_rules = [finding["rule"] for finding in findings if finding["severity"] == "error"]
    assert error_rules == ["versions-differ"] * len(expected_starts)


def test_build_reports_frame_numbers_and_blank_tiers_beside_a_single_row(tmp_path):
    campaign = Campaign.create(tmp_path, DURATIONS)
    campaign.submit("frames/LONG.csv", *FRAME_ROWS)
    campaign.submit("seconds/V1.csv", "1,5,d1,walk,")
    shutil.copy(INPUTS / "elan-tier-is-label.txt", tmp_path / "submissions/seconds/V2.txt")
    output = campaign.run("build").output
    assert get_error_rules(campaign, "frames") == {"spans-too-long"}
    assert get_error_rules(campaign, "seconds") == {"file-unreadable"}
    assert 'tools.roles = { "Parent talk" = "label", "Child talk" = "label" }' in output


def test_frame_numbers_that_fit_a_long_video_are_quarantined(built_campaign):
    assert get_published_spans(built_campaign, "frames") == []
    assert get_error_rules(built_campaign, "frames") == {"spans-too-long"}


def test_row_key_of_end_word_is_independent_of_duration(built_campaign):
    rows = restore_validated_rows(pq.read_table(built_campaign.root / "build/rows.parquet"))
    (row,) = (row for row in rows.to_pylist() if row["annotator"] == "only")
    key = get_row_key(row | {"duplicate_count": None})
    assert (key.start, key.end) == (12, "end")
