"""Tests that easily misparsed files are read correctly, or quarantined with a reason.

The files in sheets/ are synthetic. Each case has its own annotator, so that one build covers all.
"""

import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from campaigns import HEADER, Campaign
from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.spreadsheets.workbooks import read_worksheets
from scenefold.formats.spreadsheets.xlsx_fast_path import is_simple_xlsx
from scenefold.workspace.submission_loader import read_batch
from scenefold.workspace.submissions import list_submissions
from spreadsheet_files import run_read_command, write_text, write_xlsx

SHEETS_DIRECTORY = Path(__file__).parent / "sheets"
DURATIONS = dict.fromkeys(["V1", "MS", "FR", "A6", "TR", "CZ", "ZH", "FX", "ST", "B3"], 30)
DURATIONS |= {"MMSS": 120, "A2": 120, "LONG": 3600}

# The outcome of each row: its published values, or the rules that quarantined it.
FILES = {
    "A2.xlsx": ["5 20 d1 walk", "30 45 d1 hold cup", "60 70 d2 sit"],
    "A6.xlsx": ["2 6 d1 walk", "end-beyond-video", "20 25 d2 sit"],
    "MS.csv": ["times-misfit"] * 2,
    "FR.csv": ["times-misfit"] * 2,
    "MMSS.csv": ["time-point-open"] * 2,
    "cp932-few.csv": ["encoding-uncertain"] * 2,
    "FX.xlsx": ["0 2 d1 hold cup", "row-held", "row-held"],
    "B3.xlsx": ["row-held", "3 4 d1 hold 3-4", "row-held", "row-held", "5 27 d2 say 7"],
    "ST.xlsx": ["0 2 d1 hold cup", "row-held", "5 6 d1 HIDDEN x"],
    "msec.tsv": ["0.2 1.5 d1 reach", "1.8 3.2 d1 grasp cup"],
    "frames.csv": ["time-rate-missing"],
    "timecode.csv": ["time-rate-missing"],
    "no-object-column.csv": ["1 3 d1 run"],
    "video-path.csv": ["1 3 d1 run"],
}
FILES_WITH_SETTINGS = {
    "frames.csv": ["1.25 3.75 d1 open door"],
    "timecode.csv": ["2.208 4.833 d1 run"],
    "named-subjects.csv": ["1 3 d1 hug d2"],
    "no-subject-column.csv": ["1 3 d1 squat"],
    "cp932-few.csv": ["0 4 d1 call 髙", "5 8 d2 hold volume III"],
}
SETTINGS = {
    "fps": 24,
    "subject": "d1",
    "encoding": "cp932",
    "tools": {"subjects": {"Mother": "d1", "Child": "d2"}},
}

# case: (time headers, rows, expected outcomes)
TABLES = {
    "ms-in-brackets": ("Start (ms),End (ms)", ["V1,200,1500"], ["0.2 1.5"]),
    "ms-in-camel-case": ("startMs,endMs", ["V1,200,1500"], ["0.2 1.5"]),
    "ms-in-japanese": ("開始（ミリ秒）,終了（ミリ秒）", ["V1,200,1500"], ["0.2 1.5"]),
    "ms-on-one-side": ("start,end_ms", ["V1,200,0:03"], ["0.2 3"]),
    "ms-after-japanese": ("開始ms,終了ms", ["LONG,200,1500"], ["0.2 1.5"]),
    "ms-after-a-point": ("onset.ms,offset.ms", ["LONG,200,1500"], ["0.2 1.5"]),
    "ms-run-together": ("onsetms,offsetms", ["LONG,200,1500"], ["0.2 1.5"]),
    "frames-first": ("frame_start,frame_end", ["LONG,24,48"], ["time-rate-missing"]),
    "seconds-with-ms": ("Begin Time - ss.msec,End Time - ss.msec", ["V1,1.5,3"], ["1.5 3"]),
    "minutes-and-seconds": ("start (m:s),end (m:s)", ["V1,0:02,5"], ["2 5"]),
    "minutes-as-number": ("start (mm.ss),end (mm.ss)", ["LONG,1.30,2"], ["90 120"]),
    "dotted-minutes": ("start (m.ss),end (m.ss)", ["LONG,1.30,2"], ["90 120"]),
    "decimal-minutes": (
        "start (mmss),end (mmss)",
        ["LONG,1.30,2", "LONG,1.3 min,2 min"],
        ["time-in-minutes", "78 120"],
    ),
    "seconds-in-header": ("start (s),end (s)", ["MMSS,0.50,1.30"], ["0.5 1.3"]),
    "brief-but-unambiguous": ("start,end", ["MMSS,0.5,1.25"], ["0.5 1.25"]),
    "one-brief-label": ("start,end", ["V1,0.1,0.3"], ["0.1 0.3"]),
    "tenths-early-in-a-long-video": ("start,end", ["LONG,12.5,20.3"], ["12.5 20.3"]),
    "minutes-in-quarters": ("start,end", ["MMSS,0.25,1.50"], ["time-point-open"]),
    "minutes-that-stop-early": (
        "start,end",
        ["MMSS,0.05,0.12", "MMSS,0.12,0.2"],
        ["time-point-open"] * 2,
    ),
    "frames-of-the-first-seconds": (
        "start,end",
        ["V1,0,12", "V1,15,40", "V1,50,200"],
        ["times-misfit"] * 3,
    ),
    "an-overshoot-and-a-typo": (
        "start,end",
        ["V1,0,12", "V1,15,40", "V1,20,200"],
        ["0 12", "15 30", "end-beyond-video"],
    ),
    "row-of-units": ("start,end", [",[ms],[ms]", "LONG,200,1500"], ["0.2 1.5"]),
    "one-typo": ("start,end", ["V1,0,4", "V1,5,90"], ["0 4", "end-beyond-video"]),
    "clipped-up-to-half": ("start,end", ["V1,6,45"], ["6 30"]),
    "frames-that-fit-one-video": (
        "start,end",
        ["V1,0,60", "FR,90,300", "MS,300,600", "LONG,30,90"],
        ["times-misfit"] * 4,
    ),
}
TABLES_IN_MS = {
    "the-setting": ("start,end", ["LONG,1800,3200"], ["1.8 3.2"]),
    "the-header-wins": ("start (s),end (s)", ["V1,2,9"], ["2 9"]),
    "seconds-not-in-header": ("start,end", ["V1,2,9", "V1,10,25"], ["times-too-brief"] * 2),
    "grouped": ("start,end", ["V1,500,1.250"], ["time-thousands-open"]),
    "times-before-frames": ("start_frame,end_frame,start_sec,end_sec", ["V1,1,9,3,7"], ["3 7"]),
    "no-such-frame": ("start,end", ["V1,00:00:01:00,00:00:01:24"], ["end-unreadable"]),
}

ORIGINAL_ROWS = ["0,4,d1,run,", "2,6,d1,hold,cup", "8,10,d2,sit,"]
COMMON_ROWS, CONFLICT = ["0 4 d1 run", "2 6 d1 hold cup"], ["versions-differ"]
# case: (rows of the copy, expected outcomes for ORIGINAL_ROWS, expected outcomes for the copy)
VERSIONS = {
    "reworded": (
        [*ORIGINAL_ROWS[:2], "8,10,d2,lie,"],
        COMMON_ROWS + CONFLICT,
        COMMON_ROWS + CONFLICT,
    ),
    "lengthened": (
        [*ORIGINAL_ROWS[:2], "8,29,d2,sit,"],
        COMMON_ROWS + CONFLICT,
        COMMON_ROWS + CONFLICT,
    ),
    "deleted": (ORIGINAL_ROWS[:2], COMMON_ROWS + CONFLICT, COMMON_ROWS),
    "other-people": (
        ["0,4,d3,run,", "2,6,d3,hold,cup", "8,10,d4,sit,"],
        CONFLICT * 3,
        CONFLICT * 3,
    ),
    "one-retimed": (["0,3,d1,run,"], CONFLICT * 3, CONFLICT),
    "second-pass": (
        ["0,4,d1,smile,", "5,9,d1,talk,"],
        [*COMMON_ROWS, "8 10 d2 sit"],
        ["0 4 d1 smile", "5 9 d1 talk"],
    ),
    "next-interval": (["9,20,d1,wave,"], [*COMMON_ROWS, "8 10 d2 sit"], ["9 20 d1 wave"]),
    "file-for-each-person": (["1,9,d3,nod,"], [*COMMON_ROWS, "8 10 d2 sit"], ["1 9 d3 nod"]),
}


def create_campaign(root, files, tables, reading):
    campaign = Campaign.create(root, DURATIONS)
    campaign.configure(gate={"max_quarantined_percent": 100}, reading=reading)
    for name in files:
        (root / "submissions" / name).mkdir()
        shutil.copy(SHEETS_DIRECTORY / name, root / "submissions" / name)
    for case, (time_headers, rows, _) in tables.items():
        header = ["video", *time_headers.split(","), "subject", "predicate"]
        campaign.submit(f"{case}/all.csv", *(f"{row},d1,{case}" for row in rows), header=header)
    return campaign


def iter_row_outcomes(campaign, file):
    """Yield, for each row of `file`, its published values or the ids of its failed rules."""
    errors = [
        finding
        for finding in campaign.read_build_table("findings")
        if finding["severity"] == "error"
    ]
    rows = [
        row for row in campaign.read_build_table("rows") if row["file"] == f"submissions/{file}"
    ]
    for row in sorted(rows, key=lambda row: row["row"]):
        if row["status"] == "published":
            triplet = filter(None, (row[f"read_{name}"] for name in HEADER[2:]))
            yield " ".join([f"{row['read_start_time']:g}", f"{row['read_end_time']:g}", *triplet])
        else:
            location = row["file"], row["row"]
            yield " ".join(
                finding["rule"]
                for finding in errors
                if (finding["file"], finding["row"]) == location
            )


@pytest.fixture(scope="module")
def default_campaign(tmp_path_factory):
    campaign = create_campaign(tmp_path_factory.mktemp("plain"), FILES, TABLES, {})
    for case, (rows, _, _) in VERSIONS.items():
        campaign.submit(f"{case}/V1.csv", *ORIGINAL_ROWS)
        campaign.submit(f"{case}/V1.mp4.csv", *rows)
    campaign.submit("idle/A6.csv", ",,,Nothing  happens,")
    campaign.submit("both/V1.csv", "0,1,d1,blink,", ",,,nothing happens,")
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.fixture(scope="module")
def configured_campaign(tmp_path_factory):
    root = tmp_path_factory.mktemp("configured")
    campaign = create_campaign(root, FILES_WITH_SETTINGS, {}, SETTINGS)
    campaign.submit("unicode/V1.csv", "0:01,0:02,mother,持つ,CHILD", "0:03,0:04,,run,")
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.fixture(scope="module")
def ms_campaign(tmp_path_factory):
    reading = {"time_unit": "ms", "fps": 24}
    campaign = create_campaign(
        tmp_path_factory.mktemp("ms"), ["MS.csv", "A2.xlsx"], TABLES_IN_MS, reading
    )
    assert campaign.run("build").exit_code == 0
    return campaign


def test_time_unit_setting_applies_only_to_bare_numbers(ms_campaign):
    assert list(iter_row_outcomes(ms_campaign, "MS.csv/MS.csv")) == ["0 2 d1 walk", "5 29 d1 sit"]
    assert list(iter_row_outcomes(ms_campaign, "A2.xlsx/A2.xlsx")) == FILES["A2.xlsx"]


@pytest.mark.parametrize("name", FILES)
def test_row_outcomes_with_default_settings(default_campaign, name):
    assert list(iter_row_outcomes(default_campaign, f"{name}/{name}")) == FILES[name]


@pytest.mark.parametrize("name", FILES_WITH_SETTINGS)
def test_row_outcomes_with_reading_settings(configured_campaign, name):
    assert (
        list(iter_row_outcomes(configured_campaign, f"{name}/{name}")) == FILES_WITH_SETTINGS[name]
    )


@pytest.mark.parametrize("case", TABLES | TABLES_IN_MS)
def test_time_units_are_detected_or_quarantined(default_campaign, ms_campaign, case):
    outcomes = iter_row_outcomes(
        default_campaign if case in TABLES else ms_campaign, f"{case}/all.csv"
    )
    expected = (TABLES | TABLES_IN_MS)[case][2]
    assert [outcome.removesuffix(f" d1 {case}") for outcome in outcomes] == expected


def test_settings_do_not_affect_utf_8_file_or_empty_subject_cell(configured_campaign):
    assert list(iter_row_outcomes(configured_campaign, "unicode/V1.csv")) == [
        "1 2 d1 持つ d2",
        "subject-missing",
    ]


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        ("times-misfit", "reading.time_unit"),
        ("time-rate-missing", "reading.fps"),
        ("encoding-uncertain", "reading.encoding"),
    ],
)
def test_quarantine_remedy_names_relevant_setting(default_campaign, rule, setting):
    assert setting in next(
        finding["remedy"]
        for finding in default_campaign.read_build_table("findings")
        if finding["rule"] == rule
    )


def test_hidden_row_produces_finding(default_campaign):
    findings = [
        finding
        for finding in default_campaign.read_build_table("findings")
        if finding["rule"] == "row-remark"
    ]
    assert [(finding["annotator"], finding["row"]) for finding in findings] == [("ST.xlsx", 4)]


@pytest.mark.parametrize("case", VERSIONS)
def test_only_rows_common_to_both_file_versions_are_published(default_campaign, case):
    _, expected_original, expected_copy = VERSIONS[case]
    assert list(iter_row_outcomes(default_campaign, f"{case}/V1.csv")) == expected_original
    assert list(iter_row_outcomes(default_campaign, f"{case}/V1.mp4.csv")) == expected_copy


def test_version_conflict_names_both_files(default_campaign):
    findings = [
        finding
        for finding in default_campaign.read_build_table("findings")
        if finding["rule"] == "versions-differ"
    ]
    assert findings
    assert all(
        "V1.csv" in finding["message"] and "V1.mp4.csv" in finding["message"]
        for finding in findings
    )


def test_strikethrough_in_copy_excludes_row_from_original(campaign):
    grid = [HEADER, (0, 4, "d1", "run"), (1, 3, "d1", "wrong")]
    campaign.configure(gate={"max_quarantined_percent": 100})
    write_xlsx(campaign.root / "submissions/ann/V1.xlsx", {"V1": grid})
    with Workbook(campaign.root / "submissions/ann/V1 (1).xlsx") as workbook:
        sheet, strikethrough = (
            workbook.add_worksheet(),
            workbook.add_format({"font_strikeout": True}),
        )
        for index, row in enumerate(grid):
            sheet.write_row(index, 0, row, strikethrough if "wrong" in row else None)
    assert campaign.run("build").exit_code == 0
    assert campaign.read_release_table("labels", "predicate") == [("run",)]


@pytest.fixture(scope="module")
def flagged_workbook(tmp_path_factory):
    """Return a workbook with labels on its second sheet, and a flag on every row but the first."""
    path = tmp_path_factory.mktemp("marked") / "A2.xlsx"
    with Workbook(path) as workbook:
        strikethrough = workbook.add_format({"font_strikeout": True})
        clock, three_parts, minutes_seconds, percent = (
            workbook.add_format({"num_format": code})
            for code in ("h:mm", "h:mm:ss", "mm:ss.0", "0%")
        )
        workbook.add_worksheet("notes").write_row(1, 0, ["old"] * 5, strikethrough)
        sheet = workbook.add_worksheet("A2")
        sheet.write_row(0, 0, [*HEADER, "comment"])
        for row in range(1, 10):
            sheet.write_row(row, 0, [timedelta(minutes=row), timedelta(minutes=70)], clock)
            sheet.write_row(row, 2, ["d1", "hold"])
        sheet.write("F2", "struck, but no label", strikethrough)
        sheet.write("E3", "cup", strikethrough)
        sheet.write_rich_string("E4", strikethrough, "cup", " mug")
        sheet.write("E5", 1, percent)
        sheet.write_formula("E6", "=G1")
        sheet.set_row(6, options={"hidden": True})
        sheet.write("A8", timedelta(minutes=1), three_parts)
        sheet.write("E9", True)
        sheet.write("A10", timedelta(minutes=1), minutes_seconds)
    return path


@pytest.mark.parametrize("file_format", [None, "xlsx", "ods", "xls"])
def test_cell_flags_are_detected_in_every_workbook_format(
    default_campaign, flagged_workbook, program, file_format
):
    if file_format:
        profile = f"-env:UserInstallation={(flagged_workbook.parents[1] / 'libreoffice').as_uri()}"
        options = [
            "--headless",
            "--convert-to",
            file_format,
            "--outdir",
            flagged_workbook.parent / file_format,
            flagged_workbook,
        ]
        subprocess.run([program("soffice"), profile, *options], check=True, timeout=300)
        flagged_workbook = flagged_workbook.parent / file_format / f"A2.{file_format}"
    result = run_read_command(flagged_workbook, "--workspace", default_campaign.root)
    quarantined = [
        number for number in range(2, 11) if f"row {number}: error row-held" in result.stderr
    ]
    # LibreOffice saves the result 0 for the formula in an xls file.
    assert quarantined == ([3, 4, 5, 8, 9] if file_format == "xls" else [3, 4, 5, 6, 8, 9])
    assert "row 7: warning row-remark" in result.stderr
    assert (result.rows[0], result.rows[-1]) == ("A2,1,70,d1,hold,", "A2,60,70,d1,hold,")


def test_strikethrough_row_in_tool_export_is_quarantined(tmp_path):
    header = ["Observation id", "Subject", "Behavior", "Behavior type", "Start (s)", "Stop (s)"]
    with Workbook(tmp_path / "V1.xlsx") as workbook:
        sheet, strikethrough = (
            workbook.add_worksheet(),
            workbook.add_format({"font_strikeout": True}),
        )
        sheet.write_row(0, 0, header)
        sheet.write_row(1, 0, ["V1", "d1", "run", "STATE", 1, 3])
        sheet.write_row(2, 0, ["V1", "d1", "wrong", "STATE", 4, 6], strikethrough)
    stderr = run_read_command(tmp_path / "V1.xlsx").stderr
    assert [f"row {row}: error row-held" in stderr for row in (2, 3)] == [False, True]


def test_format_shared_by_all_clock_cells_is_ignored(default_campaign, tmp_path):
    with Workbook(tmp_path / "V1.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        cells = [timedelta(minutes=5), timedelta(minutes=20), "d1", "run"]
        sheet.write_row(1, 0, cells, workbook.add_format({"num_format": "mm:ss.0"}))
    assert run_read_command(tmp_path / "V1.xlsx", "--workspace", default_campaign.root).rows == [
        "V1,5,20,d1,run,"
    ]


def test_minority_clock_format_is_quarantined_in_long_video(default_campaign, tmp_path):
    with Workbook(tmp_path / "LONG.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for row, span in enumerate([(50, 60), (8, 0)], 1):
            cells = [*(timedelta(seconds=seconds) for seconds in span), "d1", "run"]
            sheet.write_row(row, 0, cells, workbook.add_format({"num_format": 21}))
        sheet.write("B3", timedelta(minutes=15), workbook.add_format({"num_format": 20}))
    result = run_read_command(tmp_path / "LONG.xlsx", "--workspace", default_campaign.root)
    assert result.rows[0] == "LONG,50,60,d1,run,"
    assert [f"row {row}: error row-held" in result.stderr for row in (2, 3)] == [False, True]


@pytest.mark.parametrize("unit", ["(%)", "(h)", "_us", "(mm:ss:ff)"])
def test_unsupported_time_unit_is_rejected(tmp_path, unit):
    header = (f"start{unit}", f"end{unit}", *HEADER[2:])
    result = run_read_command(write_text(tmp_path / "V1.csv", [header, (1, 4, "d1", "run")]))
    assert f"'start{unit}' has an unsupported unit" in result.stderr


def test_object_with_several_people_is_quarantined(tmp_path):
    multi_person_objects = [
        "d2 AND d3",
        "d2/3",
        "both d2 and d3",
        "d2和d3",
        "[d2, d3]",
        "d2 with d3",
    ]
    valid_objects = ["d2's cup", "d2が投げた靴", "R2-D2", "dvd 3"]
    rows = [(0, 4, "d1", "hug", name) for name in multi_person_objects + valid_objects]
    stderr = run_read_command(write_text(tmp_path / "V1.csv", [HEADER, *rows])).stderr
    quarantined = [
        row[4]
        for row_number, row in enumerate(rows, 2)
        if f"row {row_number}: error several-people" in stderr
    ]
    assert quarantined == multi_person_objects


def test_nothing_happens_counts_as_annotation(default_campaign):
    def get_video_annotator_pairs(rule):
        return {
            (finding["video_id"], finding["annotator"])
            for finding in default_campaign.read_build_table("findings")
            if finding["rule"] == rule
        }

    assert ("A2", None) in get_video_annotator_pairs("one-annotator")
    assert ("A6", None) not in get_video_annotator_pairs("one-annotator")
    assert get_video_annotator_pairs("labelled-and-idle") == {("V1", "both")}


@pytest.mark.parametrize(
    "modify_sheet",
    [
        lambda sheet: sheet.set_row(1, options={"hidden": True}),
        lambda sheet: sheet.write_formula("E2", "=D2", None, ""),
        lambda sheet: sheet.merge_range("E2:E3", "cup", None),
        lambda sheet: sheet.write("AA1", "far"),
    ],
)
def test_fast_path_accepts_only_simple_workbooks(tmp_path, modify_sheet):
    sheets = {"V1": [HEADER, (0, 4, "d1", "run")]}
    simple_content = write_xlsx(tmp_path / "clean.xlsx", sheets).read_bytes()
    read_worksheets(simple_content)
    assert is_simple_xlsx(simple_content)
    assert not is_simple_xlsx(write_xlsx(tmp_path / "V1.xlsx", sheets, modify_sheet).read_bytes())


def test_fast_path_rejects_an_understated_worksheet_size(tmp_path):
    content = write_xlsx(tmp_path / "V1.xlsx", {"V1": [HEADER, (0, 4, "d1", "run")]}).read_bytes()
    read_worksheets(content)
    assert is_simple_xlsx(content)
    # In a central directory entry, the uncompressed size starts 22 bytes before the name.
    offset = content.rindex(b"xl/worksheets/sheet1.xml") - 22
    assert not is_simple_xlsx(content[:offset] + (1).to_bytes(4, "little") + content[offset + 4 :])


def test_batch_keeps_each_files_rows_and_problem(tmp_path):
    directory = tmp_path / "submissions/ann"
    template = write_xlsx(tmp_path / "template.xlsx", {"V1": [HEADER, (0, 4, "d1", "run")]})
    read_worksheets(template.read_bytes())  # Caches the style sheet, which simple files require.
    names = [f"{index:03}.xlsx" for index in range(140)]
    for index, name in enumerate(names):
        write_xlsx(directory / name, {"V1": [HEADER, (index, 200, "d1", "run")]})
    # These two pass for simple workbooks: one has no workbook part, and one has the wrong suffix.
    corrupt_content = template.read_bytes().replace(b"xl/workbook.xml", b"xl/notebook.xml")
    (directory / "064-corrupt.xlsx").write_bytes(corrupt_content)
    (directory / "064-renamed.csv").write_bytes(template.read_bytes())
    assert is_simple_xlsx(corrupt_content)

    files, raw_rows = read_batch(tmp_path, list_submissions(tmp_path), ReadingSettings())
    unreadable_files = files.filter(files["problem"].is_valid())["file"].to_pylist()
    assert unreadable_files == [
        f"submissions/ann/064-{end}" for end in ("corrupt.xlsx", "renamed.csv")
    ]
    assert raw_rows["file"].to_pylist() == [f"submissions/ann/{name}" for name in names]
    assert raw_rows["written_start_time"].to_pylist() == list(map(str, range(len(names))))


def test_password_protected_workbook_is_reported_as_such():
    # An encrypted xlsx file is an OLE compound file with a stream of this name.
    content = bytes.fromhex("d0cf11e0a1b11ae1").ljust(512) + "EncryptedPackage".encode("utf-16-le")
    with pytest.raises(DataError, match="it is password-protected"):
        read_worksheets(content)
