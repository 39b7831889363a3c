"""Test each row rule through `scenefold build`."""

import json
import re

import pyarrow as pa
import pytest

import exports
from campaigns import HEADER, VIDEO_DURATIONS, Campaign, run_cli, write_csv
from scenefold.cli import main
from scenefold.core.arrays import set_columns
from scenefold.core.rules import load_builtin_rules
from scenefold.core.settings.reading import ReadingSettings
from scenefold.stages.validate.rows import check_rows
from scenefold.stages.validate.validator import Validator
from scenefold.workspace.file_preview import FilePreview, preview_file
from spreadsheet_files import write_xlsx

# Rule id: (a row of video_id and the five label columns, the expected status).
ROW_CASES = {
    "video-missing": (",0,1,d1,a,", "quarantined"),
    "video-unknown": ("NOPE,0,1,d1,b,", "quarantined"),
    "video-not-selected": ("OTHER,0,1,d1,c,", "quarantined"),
    "start-missing": ("V2,,1,d1,d,", "quarantined"),
    "start-unreadable": ("V2,soon,1,d1,e,", "quarantined"),
    "end-missing": ("V2,0,,d1,f,", "quarantined"),
    "end-unreadable": ("V2,0,nan,d1,g,", "quarantined"),
    "end-before-start": ("V2,5,4.999,d1,h,", "quarantined"),
    "start-past-video": ("V2,21.001,22,d1,i,", "quarantined"),
    "subject-missing": ("V2,0,1,,j,", "quarantined"),
    "subject-not-person": ("V2,0,1,woman,k,", "quarantined"),
    "predicate-missing": ("V2,0,1,d1, ,cup", "quarantined"),
    "time-thousands-open": (("LONG", "1,250", "1,500", "d1", "q", ""), "quarantined"),
    "time-day-fraction": ("V2,0,0.00694444,d1,r,", "quarantined"),
    "cell-error": ("V2,0,1,d1,s,#N/A", "quarantined"),
    "ditto-mark": ("V2,0,1,d1,w,〃", "quarantined"),
    "text-garbled": ("V2,0,1,d1,t,cafÃ©", "quarantined"),
    "text-is-date": ("V2,0,1,d1,z,2-Jan", "quarantined"),
    "text-unsure": ("V2,0,1,d1,?,", "quarantined"),
    "several-people": ("V2,0,1,d1,greet,d2 and D3", "quarantined"),
    "end-beyond-video": ("V2,0,30.001,d1,x,", "quarantined"),
    "time-rate-missing": ("V2,0,00:00:02:05,d1,y,", "quarantined"),
    "nothing-happens": ("V3,,,,何も起こらない,", "rejected"),
    "text-too-long": (f"V2,0,1,d1,{'u' * 1001},", "quarantined"),
    "video-id-restored": ("607,0,1,d1,v,", "published"),
    "text-normalised": ("V2,0,1,d1,ｍ　,", "published"),
    "end-clipped": ("V2,21,21,d1,n,", "published"),
    "end-far-past-video": ("V2,19,21.001,d1,o,", "published"),
    "action-absent": ("V2,-1,-1.0,d1,aa,", "rejected"),
    "end-unset": ("V2,5,0,d1,ab,", "quarantined"),
    "end-of-video": ("V2,5,end,d1,ac,", "published"),
    "own-object": ("V2,0,1,d1,p,d1", "published"),
}
# Rules that need a whole file to fail, and are tested separately.
FILE_RULES = {
    "handed-in-twice",
    "copied-work",
    "duration-unknown",
    "exported-twice",
    "time-frames-ambiguous",
    "time-integers-ambiguous",
    "time-in-minutes",
    "time-not-minutes",
    "video-ambiguous",
    "encoding-uncertain",
    "row-truncated",
    "row-held",
    "row-remark",
    "same-short-file",
    "start-before-video",
    "start-clipped",
    "time-point-open",
    "times-misfit",
    "times-too-brief",
    "versions-differ",
    "span-missing",
    "spans-too-long",
    "time-minute-open",
    "time-unit-open",
    "video-names-differ",
    "video-in-two-files",
}
FOUR_ROWS = ("0,4,d1,run,", "2,6,d1,hold,pillow", "3,3,d2,sneeze,", "8,10,d2,touch,d1")
CLOCK_CASES = {"time-scaled": 600, "time-one-short": 599, "time-day-late": 87000}


@pytest.fixture(scope="module")
def invalid_campaign(tmp_path_factory):
    """Return a built campaign with one row for each of `ROW_CASES` and `CLOCK_CASES`."""
    campaign = Campaign.create(
        tmp_path_factory.mktemp("rules"), VIDEO_DURATIONS | {"LONG": 2000, "00607": 9}
    )
    campaign.configure(gate={"max_quarantined_percent": 100})
    rows = [row for row, _ in ROW_CASES.values()]
    campaign.submit("ann/all.csv", *rows, "V2,0,20,d1,clean,", header=("video_id", *HEADER))
    records = [
        {"start_time": 0, "end_time": end, "subject": "d1", "action": rule, "object": ""}
        for rule, end in CLOCK_CASES.items()
    ]
    (campaign.root / "submissions/ann/clock.json").write_text(json.dumps({"V1.xlsx": records}))
    assert campaign.run("build").exit_code == 0
    return campaign


def filter_by_location(entries, file_name, row_number):
    return [
        entry
        for entry in entries
        if entry["row"] == row_number and entry["file"].endswith(file_name)
    ]


def test_every_row_rule_has_test_case():
    assert {rule.rule for rule in load_builtin_rules("rows")} == {
        *ROW_CASES,
        *CLOCK_CASES,
        *FILE_RULES,
    }


@pytest.mark.parametrize(("row_number", "rule"), list(enumerate(ROW_CASES, 2)))
def test_invalid_row_fails_only_its_rule(invalid_campaign, row_number, rule):
    assert [
        finding["rule"]
        for finding in filter_by_location(
            invalid_campaign.read_build_table("findings"), "all.csv", row_number
        )
    ] == [rule]
    assert [
        row["status"]
        for row in filter_by_location(
            invalid_campaign.read_build_table("rows"), "all.csv", row_number
        )
    ] == [ROW_CASES[rule][1]]


def test_valid_row_has_no_findings(invalid_campaign):
    assert (
        filter_by_location(
            invalid_campaign.read_build_table("findings"), "all.csv", len(ROW_CASES) + 2
        )
        == []
    )


@pytest.mark.parametrize(("row_number", "rule"), list(enumerate(CLOCK_CASES, 1)))
def test_repair_is_reported_and_preserves_raw_value(invalid_campaign, row_number, rule):
    assert rule in {
        finding["rule"]
        for finding in filter_by_location(
            invalid_campaign.read_build_table("findings"), "clock.json", row_number
        )
    }
    [row] = filter_by_location(invalid_campaign.read_build_table("rows"), "clock.json", row_number)
    assert (row["end_time"], row["read_end_time"]) == (str(CLOCK_CASES[rule]), 10)
    assert row["repaired"]


def test_times_past_video_end_are_clipped_to_duration(invalid_campaign):
    labels = invalid_campaign.read_release_table("labels", "predicate", "start_time", "end_time")
    assert {("n", 20, 20), ("o", 19, 20)} <= set(labels)


def test_read_command_reports_same_findings_as_build(invalid_campaign):
    result = run_cli(
        "read",
        invalid_campaign.root / "submissions/ann/all.csv",
        "--workspace",
        invalid_campaign.root,
    )
    actual = re.findall(r"row (\d+): \w+ ([\w-]+):", result.stderr)
    expected = [(str(row_number), rule) for row_number, rule in enumerate(ROW_CASES, 2)]
    assert actual == [entry for entry in expected if entry[1] != "video-not-selected"]
    assert result.exit_code == 1


def build_and_get_statuses(campaign):
    assert campaign.run("build").exit_code == 0
    rows = campaign.read_build_table("rows")
    return {(row["file"].removeprefix("submissions/"), row["status"]) for row in rows}


def test_only_one_duplicate_submission_is_published(campaign):
    for name in ("ann/V1 (1).csv", "ann/V1.csv", "ann/old/V1.csv"):
        campaign.submit(name, "0,9,d1,run,")
    assert build_and_get_statuses(campaign) == {
        ("ann/V1 (1).csv", "rejected"),
        ("ann/V1.csv", "published"),
        ("ann/old/V1.csv", "rejected"),
    }
    assert "handed-in-twice" in campaign.get_failed_rules()


def test_copied_file_in_another_format_is_rejected(campaign):
    campaign.submit("ann/V1.csv", *FOUR_ROWS)
    rows = [row.upper().split(",")[:3] + row.split(",")[3:] for row in reversed(FOUR_ROWS)]
    write_xlsx(campaign.root / "submissions/bob/mine.xlsx", {"V1": [HEADER, *rows]})
    assert build_and_get_statuses(campaign) == {
        ("ann/V1.csv", "published"),
        ("bob/mine.xlsx", "rejected"),
    }
    assert "copied-work" in campaign.get_failed_rules()
    assert len(set(campaign.read_release_table("provenance", "annotator"))) == 1


def test_copied_file_is_rejected_in_every_shard(campaign, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "2")
    rows = [f"{video},{row}" for video in ("V1", "V2") for row in FOUR_ROWS[:2]]
    for name in ("ann/all.csv", "bob/b.csv"):
        campaign.submit(name, *rows, header=("video_id", *HEADER))
    assert build_and_get_statuses(campaign) == {
        ("ann/all.csv", "published"),
        ("bob/b.csv", "rejected"),
    }


def test_short_identical_files_are_not_rejected_as_copies(campaign):
    campaign.submit("ann/V1.csv", *FOUR_ROWS[:3])
    campaign.submit("bob/V1.csv", *FOUR_ROWS[:3])
    assert {status for _, status in build_and_get_statuses(campaign)} == {"published"}
    warnings = [
        finding
        for finding in campaign.read_build_table("findings")
        if finding["rule"] == "same-short-file"
    ]
    assert [(finding["file"], finding["severity"]) for finding in warnings] == [
        ("submissions/bob/V1.csv", "warning")
    ]


def test_files_with_different_unparsable_times_are_not_duplicates(campaign):
    for annotator, start in (("ann", "soon"), ("bob", "later")):
        campaign.submit(f"{annotator}/V1.csv", *(f"{start},9,d1,{verb}," for verb in "abcd"))
    campaign.run("build")
    assert {row["status"] for row in campaign.read_build_table("rows")} == {"quarantined"}


def test_whole_minute_in_mixed_format_sheet_is_quarantined_as_ambiguous(tmp_path):
    campaign = Campaign.create(tmp_path, {"V1": 90})
    rows = ("0:10:00,0:00:12.5", "0:20:00,0:30:00", "0:01:00,1:04:00")
    campaign.submit("ann/V1.csv", *(f"{times},d1,run," for times in rows))
    campaign.run("build")
    assert "time-minute-open" in {
        finding["rule"]
        for finding in filter_by_location(campaign.read_build_table("findings"), "V1.csv", 4)
    }
    assert [row["status"] for row in campaign.read_build_table("rows")][1:] == [
        "published",
        "quarantined",
    ]


def test_annotation_without_span_is_quarantined_unless_ignored(campaign):
    timed_result = exports.build_result("a", "d1", start=1, end=2, labels=["run"])
    tasks = [
        exports.build_task(
            {"video_id": "V1"}, timed_result, exports.build_result("b", "room", choices=["hall"])
        )
    ]
    (campaign.root / "submissions/ann").mkdir()
    (campaign.root / "submissions/ann/x.json").write_text(json.dumps(tasks))
    campaign.run("build")
    assert [row["status"] for row in campaign.read_build_table("rows")] == [
        "published",
        "quarantined",
    ]
    assert "span-missing" in campaign.get_failed_rules()
    assert "start-missing" not in campaign.get_failed_rules()
    campaign.configure(reading={"tools": {"roles": {"room": "ignore"}}})
    assert build_and_get_statuses(campaign) == {("ann/x.json", "published")}


def test_negative_tool_time_is_clipped_or_quarantined(campaign):
    regions = [
        exports.build_result(region_id, "d1", start=start, end=2, labels=[region_id])
        for region_id, start in (("near", -0.04), ("far", -2))
    ]
    path = campaign.root / "x.json"
    path.write_text(json.dumps([exports.build_task({"video_id": "V1"}, *regions)]))
    result = run_cli("read", path)
    assert result.stdout.splitlines()[1:] == ["V1,0,2,d1,near,", "V1,,2,d1,far,"]
    assert re.findall(r"row \d: \w+ ([\w-]+)", result.stderr) == [
        "start-clipped",
        "start-before-video",
    ]


def test_nothing_happens_row_is_not_duplicate_and_requires_known_video(campaign):
    campaign.configure(gate={"max_quarantined_percent": 100})
    campaign.submit("ann/V1.csv", *FOUR_ROWS)
    for name in ("ann/V2.csv", "bob/V2.csv", "cat/V9.csv"):
        campaign.submit(name, ",,,Nothing happens.,")
    assert build_and_get_statuses(campaign) == {
        ("ann/V1.csv", "published"),
        ("ann/V2.csv", "rejected"),
        ("bob/V2.csv", "rejected"),
        ("cat/V9.csv", "quarantined"),
    }
    assert {
        finding["rule"]
        for finding in filter_by_location(campaign.read_build_table("findings"), "V2.csv", 2)
    } == {"nothing-happens"}


@pytest.mark.parametrize("suite", ["rows", "annotations", "files", "videos"])
def test_annotator_requests_do_not_mention_settings(suite):
    requests = [
        f"{rule.message} {rule.request}" for rule in load_builtin_rules(suite) if rule.request
    ]
    assert not [text for text in requests if re.search(r"reading\.|settings|\.toml", text)]


def test_ambiguous_time_unit_blocks_release_until_configured(tmp_path):
    campaign = Campaign.create(tmp_path, {"LONG": 3600, "V1": 10})
    campaign.configure(gate={"max_quarantined_percent": 100})
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.submit("ann/LONG.csv", "0:10:00,0:20:00,d1,sit,")
    result = campaign.run("build")
    assert (result.exit_code, campaign.list_versions()) == (1, [])
    assert "reading.clock_times" in result.output
    assert "time-unit-open" in campaign.get_failed_rules()
    assert [row["status"] for row in campaign.read_build_table("rows")] == [
        "quarantined",
        "published",
    ]
    campaign.configure(reading={"clock_times": "m:ss"})
    assert campaign.run("build").exit_code == 0
    assert campaign.read_release_table("labels", "start_time", "end_time") == [(10, 20), (0, 9)]


def test_mismatched_sheet_and_file_names_are_reported(campaign):
    write_xlsx(campaign.root / "submissions/ann/V2.xlsx", {"V1": [HEADER, (0, 9, "d1", "run")]})
    campaign.run("build")
    assert "video-names-differ" in campaign.get_failed_rules()
    assert campaign.read_release_table("labels", "video_id") == [("V1",)]


def test_row_fixed_by_decision_passes_validation(tmp_path):
    catalog = pa.table({"video_id": ["V1"], "duration_ms": [3_600_000]})
    path = write_csv(tmp_path / "V1.csv", [HEADER, ("0:10:00", "0:20:00", "d1", "??", "#N/A")])
    rows, findings = preview_file(path, catalog, ReadingSettings()).validate()
    assert set(findings["rule"].to_pylist()) == {"time-unit-open", "text-garbled", "cell-error"}
    fixed_rows = set_columns(rows, start_ms=[1], end_ms=[2], predicate=["hold"], object=["cup"])
    assert len(check_rows(fixed_rows, catalog, [], Validator()).findings) == 0


def add_custom_rule(campaign, column, rule_id="todo"):
    campaign.add_quarantine_rule("todo", "{predicate}", column, rule_id)
    campaign.submit("ann/V1.csv", "0,9,d1,run,", "0,9,d1,todo,")


def test_custom_rule_cannot_shadow_builtin_rule(campaign):
    add_custom_rule(campaign, "predicate", rule_id="end-before-start")
    result = campaign.run("build")
    assert result.exit_code == 2
    assert "expectations/rows.json" in result.stderr
    assert "end-before-start" in result.stderr


def test_build_applies_custom_rules(campaign):
    add_custom_rule(campaign, "predicate")
    campaign.run("build")
    assert [row["status"] for row in campaign.read_build_table("rows")] == [
        "published",
        "quarantined",
    ]


def test_read_command_applies_custom_rules(campaign):
    add_custom_rule(campaign, "predicate")
    result = run_cli("read", campaign.root / "submissions/ann/V1.csv", "--workspace", campaign.root)
    assert result.exit_code == 1
    assert "row 3: error todo" in result.stderr


def test_rule_that_raises_fails_build(campaign):
    add_custom_rule(campaign, "no_such_column")
    result = campaign.run("build")
    assert result.exit_code == 2
    assert "no_such_column" in result.stderr
    assert campaign.list_versions() == []


@pytest.mark.parametrize(("end_time", "final_row_count"), [(9, 3), (61, 1), ("end", 1)])
def test_read_command_prints_final_rows_before_validating(
    tmp_path, capsys, monkeypatch, end_time, final_row_count
):
    campaign = Campaign.create(tmp_path / "campaign", {"V1": 60})
    path = campaign.submit("ann/V1.csv", "0,5,d1,sit,", f"5,{end_time},d1,run,", "6,7,d1,wave,")
    validate, early_lines = FilePreview.validate, []

    def record_output_and_validate(*arguments):
        early_lines.extend(capsys.readouterr().out.splitlines())
        return validate(*arguments)

    monkeypatch.setattr(FilePreview, "validate", record_output_and_validate)
    main(["read", str(path), "--workspace", str(campaign.root)], standalone_mode=False)
    expected_end = 9 if end_time == 9 else 60
    expected_rows = ["V1,0,5,d1,sit,", f"V1,5,{expected_end},d1,run,", "V1,6,7,d1,wave,"]
    assert early_lines[1:] == expected_rows[:final_row_count]
    assert capsys.readouterr().out.splitlines() == expected_rows[final_row_count:]
