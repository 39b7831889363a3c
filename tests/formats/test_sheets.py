"""Tests that `scenefold read` parses typical spreadsheets correctly, or reports the cause."""

import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campaigns import HEADER, Campaign
from scenefold.stages.validate.mojibake import is_mojibake
from spreadsheet_files import run_read_command, write_ods, write_xlsx

ROW = (0, 4, "d1", "hold", "cup")
EXPECTED_LINE = "V1,0,4,d1,hold,cup"
HEADER_LINE = ",".join(HEADER)


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, *options):
        (tmp_path / "V1.csv").write_bytes(text.encode())
        return run_read_command(tmp_path / "V1.csv", *options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER_LINE}\r0,4,d1,hold,cup\r",
        f"sep=;\n{HEADER_LINE.replace(',', ';')}\n0,0;4,0;d1;hold;cup\n;;;;\n",
        f"{HEADER_LINE.replace(',', '|')}\n0|4|d1|hold|cup\n",
        f"{HEADER_LINE.replace(',', '，')}\n０，４，ｄ１，hold，cup\n",
        f'Labels, by Ann\nVersion,2\n\n{HEADER_LINE}\n\n  \n0, 4, D 1, "hold", cup \n',
        f"{HEADER_LINE},\n0,4,d1,hold,cup,\n",
        f'No,{HEADER_LINE},Notes\n1,0,4,d1,hold,cup,"one,\ntwo"\n2,,,,,,still to do\n',
        "Object,VERB,Who,End Time (s),begin_sec\ncup,hold,d1,4,0\n",
        "開始時間（秒）,終了時間（秒）,主語,述語,目的語\n0,4,d1,hold,cup\n",
        f"action,{HEADER_LINE}\nc012,0,4,d1,hold,cup\n",
        f"video,{HEADER_LINE}\nV1,0,4,d1,hold,cup\n\ufeffvideo,{HEADER_LINE}\nV2,,,,,\n",
    ],
)
def test_layout_variants_give_equal_rows(read_text, text):
    result = read_text(text)
    assert (result.exit_code, result.rows) == (0, [EXPECTED_LINE])


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("", "is empty"),
        ("0,4,d1,hold,cup\n", "no header"),
        ("start,end,subject,predicate,objekt\n0,4,d1,run,\n", "has no column for object"),
        ("start (ms),end (frames),subject,predicate,object\n", "in different units"),
        (f"{HEADER_LINE},,start,end,who,verb\n0,4,d1,run,,,1,5,d2,sit\n", "tables side by side"),
        ("start,begin,end,subject,predicate,object\n", "names start_time twice"),
        (f"{HEADER_LINE}\n0,4,d1,hold,cup, red\n", "row 2 has 6 cells"),
        (f"{HEADER_LINE}\n0,4,d1,run,\n0,4,d1,lift, then drop,\n", "row 3 has 6 cells"),
        (f'{HEADER_LINE}\n0,4,d1,hold,"cup\n1,5,d1,run,\n', "row 2 has a stray quotation mark"),
        (f'{HEADER_LINE}\n0,4,d1,hold,"cup\n1,5,d1,hold,pan"\n', "row 2 opens a quotation"),
        (f"0,4,d1,hold,cup\n{HEADER_LINE}\n", "row 1 is a label above the header"),
        (
            f"V1\n{HEADER_LINE}\n0,4,d1,run,\nV2\n{HEADER_LINE}\n0,4,d1,sit,\n",
            "row 5 is a second header",
        ),
        ("PK\x03\x04", "a workbook under another extension"),
    ],
)
def test_invalid_layouts_are_rejected_with_cause(read_text, text, expected_error):
    result = read_text(text)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "V1.csv" in result.stderr
    assert expected_error in result.stderr


def test_read_groups_shared_findings_and_lists_others_per_row(read_text):
    lines = read_text(f"{HEADER_LINE}\n" + "0,,Mother,run,\n" * 3).stderr.splitlines()
    assert sum("end-missing" in line for line in lines) == 3
    [subject_line] = [line for line in lines if "subject-not-person" in line]
    assert "Likewise in 2 more" in subject_line


def test_columns_setting_adds_custom_headers(campaign, read_text):
    campaign.configure(reading={"columns": {"predicate": ["Tätigkeit"]}})
    text = "start,end,subject,predicate,TÄTIGKEIT,object\n0,4,d1,old,hold,cup\n"
    assert read_text(text, "--workspace", campaign.root).rows == [EXPECTED_LINE]


def test_object_cells_are_normalised(read_text):
    objects = {
        **dict.fromkeys(("φ", "ϕ", "∅", "⌀", "--", "-", "－", "—", "　"), ""),
        **{name: name for name in ("NA", "null", "None", "nan", "N/A", "007", "#1", "Dog")},
        **dict.fromkeys(("D2", "ｄ２", "d 2", "d02"), "d2"),
    }
    result = read_text(
        "\n".join([HEADER_LINE, *(f"0,4,d1,hold,{raw_value}" for raw_value in objects)])
    )
    assert result.exit_code == 0
    assert result.rows == [f"V1,0,4,d1,hold,{expected}" for expected in objects.values()]


@pytest.mark.parametrize(
    ("row", "rule"), [("d1,-,cup", "predicate-missing"), ("‚„‚P,run,", "text-garbled")]
)
def test_placeholder_or_mojibake_value_is_error(read_text, row, rule):
    result = read_text(f"{HEADER_LINE}\n0,4,{row}\n")
    assert result.exit_code == 1
    assert f"error {rule}" in result.stderr


@pytest.mark.parametrize(
    ("text", "write_encoding", "read_encoding"),
    [
        *[(text, "utf-8", "cp1252") for text in ("café", "持つ", "don’t")],
        *[(text, "utf-8", "cp932") for text in ("café", "持つ", "コップ")],
        *[(text, "cp932", "cp1252") for text in ("本", "椅子", "Tシャツ", "座る")],
        ("椅子", "cp1252", "cp1252"),
    ],
)
def test_mojibake_is_distinguished_from_valid_text(text, write_encoding, read_encoding):
    assert is_mojibake(text.encode(write_encoding, "replace").decode(read_encoding, "replace"))
    assert not is_mojibake(text)


@pytest.mark.parametrize(
    "text",
    ["œuf", "“hi”", "Gefäß", "ﾈｺ", "縺れる", "iPad用ペン", "T字", "who?", "杯子", "컵", "👋", "–"],
)
def test_unusual_text_is_not_mojibake(text):
    assert not is_mojibake(text)


def test_instructions_and_empty_sheets_are_skipped(tmp_path):
    sheets = {
        "Read me": [["For example:"], HEADER, (1, 2, "d1", "example")],
        "Lists": [["People"], ["d1"], ["d2"]],
        "V1": [["Video V1"], [], ["", *HEADER], ["", *ROW]],
        "V2": [HEADER],
        "Sheet3": [],
    }
    result = run_read_command(write_xlsx(tmp_path / "ann.xlsx", sheets))
    assert (result.exit_code, result.rows, result.stderr) == (0, [EXPECTED_LINE], "")
    result = run_read_command(write_xlsx(tmp_path / "untouched.xlsx", {"V1": [HEADER]}))
    assert (result.exit_code, result.rows, result.stderr) == (
        0,
        [],
        "The file contains no labels.\n",
    )


@pytest.mark.parametrize(
    "invalid_grid",
    [[ROW], [list("abcde"), ROW], [HEADER[1:]], [["x"], ["0:01", "0:04", "woman", "run"]]],
)
def test_label_sheet_with_invalid_header_is_error(campaign, tmp_path, invalid_grid):
    path = write_xlsx(tmp_path / "ann.xlsx", {"V1": [HEADER, ROW], "V2": invalid_grid})
    result = run_read_command(path)
    assert result.exit_code == 1
    assert "in sheet 'V2'" in result.stderr
    campaign.configure(reading={"skip_sheets": ["V2"]})
    assert run_read_command(path, "--workspace", campaign.root).rows == [EXPECTED_LINE]


def test_labels_on_instructions_sheet_are_error(tmp_path):
    sheets = {"instructions": [["Use the other sheet."], *[ROW] * 6], "V1": [HEADER]}
    assert (
        "appears to contain labels"
        in run_read_command(write_xlsx(tmp_path / "ann.xlsx", sheets)).stderr
    )


def test_merged_cells_fill_rows_but_not_columns(tmp_path):
    def merge_cells(sheet):
        for column, name in zip("CDE", HEADER[2:], strict=True):
            sheet.merge_range(f"{column}1:{column}2", name, None)
        sheet.merge_range("C3:C5", "d1", None)
        sheet.merge_range("E3:E4", "cup", None)
        sheet.merge_range("D5:E5", "run", None)

    grid = [["time"], ["start", "end"], [0, 4, "", "hold"], [1, 2, "", "tilt"], [5, 6]]
    result = run_read_command(write_xlsx(tmp_path / "V1.xlsx", {"Sheet1": grid}, merge_cells))
    assert result.rows == [EXPECTED_LINE, "V1,1,2,d1,tilt,cup", "V1,5,6,d1,run,"]


def test_error_and_date_cells_produce_findings(tmp_path):
    def add_error_cells(sheet):
        sheet.write_formula("E2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("A3", "=#REF!", None, "#REF!")

    grid = [HEADER, ROW, ROW, (0, str(date(2024, 5, 10)), *ROW[2:])]
    result = run_read_command(write_xlsx(tmp_path / "V1.xlsx", {"V1": grid}, add_error_cells))
    assert result.exit_code == 1
    for finding in ("2: error cell-error", "3: error start-unreadable", "4: error end-unreadable"):
        assert f"V1.xlsx, V1, row {finding}" in result.stderr


@pytest.fixture(scope="module")
def numeric_id_workspace(tmp_path_factory):
    ids = ("V1", "150E6", "00607", "1234E5", "20E3", "02E4")
    return Campaign.create(tmp_path_factory.mktemp("ids"), dict.fromkeys(ids, 9)).root


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        *[(cell, "150E6") for cell in (1.5e8, "1.5E+08", "1,50E+08", "150e6")],
        *[(cell, "00607") for cell in (607, "607.0", "００６０７")],
        ("1.23E+08", "1234E5"),
        (123000000, None),
        (20000, None),
    ],
)
def test_ids_converted_to_numbers_are_restored_if_unambiguous(
    numeric_id_workspace, tmp_path, raw_value, expected
):
    path = write_xlsx(tmp_path / "a.xlsx", {"a": [("video_id", *HEADER), (raw_value, *ROW)]})
    result = run_read_command(path, "--workspace", numeric_id_workspace)
    assert result.rows == [f"{expected or raw_value},0,4,d1,hold,cup"]
    assert (": error video-" in result.stderr) == (expected is None)


@pytest.mark.parametrize(
    ("file", "sheet"),
    [("V1", "Tabelle1"), ("V1", "Ann"), ("mine", "v1"), ("V1.mp4", "Sheet1"), ("V1 - Copy", "x")],
)
def test_video_id_comes_from_sheet_name_then_file_name(numeric_id_workspace, tmp_path, file, sheet):
    path = write_xlsx(tmp_path / f"{file}.xlsx", {sheet: [HEADER, ROW]})
    assert run_read_command(path, "--workspace", numeric_id_workspace).rows == [EXPECTED_LINE]


def test_file_name_is_not_used_for_multi_sheet_workbook(numeric_id_workspace, tmp_path):
    path = write_xlsx(tmp_path / "V1.xlsx", {"V1": [HEADER, ROW], "V9": [HEADER, ROW]})
    assert run_read_command(path, "--workspace", numeric_id_workspace).rows == [
        EXPECTED_LINE,
        "V9,0,4,d1,hold,cup",
    ]


def test_temporary_files_are_ignored(campaign):
    campaign.submit("ann/V1.csv", ROW)
    temporary_files = (
        "~$V1.xlsx",
        ".~lock.V1.csv#",
        "Thumbs.db",
        "V1.csv~",
        "V1.pfsx",
        "V1.eaf.001",
    )
    for name in temporary_files:
        (campaign.root / "submissions/ann" / name).write_bytes(b"\0")
    assert campaign.run("build").exit_code == 0


@pytest.mark.parametrize(
    ("record", "expected_error"),
    [
        ({"action": ["a"]}, "row 1 has a nested value"),
        ({"action": "a\x1b[2J"}, "text-garbled: The text “a\\x1b[2J”"),
    ],
)
def test_invalid_json_values_are_reported(tmp_path, record, expected_error):
    row = {"start_time": 0, "end_time": 4, "subject": "d1", "object": ""} | record
    (tmp_path / "a.json").write_text(json.dumps({"V1.xlsx": [row]}))
    result = run_read_command(tmp_path / "a.json")
    assert result.exit_code == 1
    assert expected_error in result.stderr


CELLS = st.one_of(
    st.sampled_from([*HEADER, "video_id", "", "d1", "0:10:00", "1,250", '"', ";", "\r", "\0"]),
    st.text(max_size=6),
)


@settings(max_examples=30)
@given(st.lists(st.lists(CELLS, max_size=7), max_size=5), st.integers(0, 5))
def test_arbitrary_text_is_read_or_rejected(tmp_path_factory, rows, header_index):
    lines = [",".join(row) for row in rows]
    lines.insert(header_index, HEADER_LINE)
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes("\n".join(lines).encode())
    result = run_read_command(path)
    assert result.exit_code == 0 or "fuzz.csv" in result.stderr


@pytest.mark.parametrize(("write", "name"), [(write_xlsx, "V1.xlsx"), (write_ods, "V1.ods")])
def test_corrupt_workbook_is_read_correctly_or_rejected(tmp_path, write, name):
    path = write(tmp_path / name, {"V1": [HEADER, ROW]})
    valid_content = path.read_bytes()
    for offset in range(0, len(valid_content), len(valid_content) // 25):
        for corrupt_content in (
            valid_content[:offset],
            valid_content[:offset] + b"\xff" + valid_content[offset + 1 :],
        ):
            path.write_bytes(corrupt_content)
            result = run_read_command(path)
            assert result.rows == [EXPECTED_LINE] or f"{name} was not read" in result.stderr


@pytest.mark.parametrize("other_values", [[], ["cup"], [1, 2.5]])
def test_json_nan_is_empty_cell_for_any_column_type(campaign, other_values):
    row = {"start_time": 0, "end_time": 4, "subject": "d1", "action": "hold"}
    rows = [row | {"object": value} for value in [float("nan"), *other_values]]
    campaign.submit("ann/all.json").write_text(json.dumps({"V1.xlsx": rows}))
    campaign.run("build")
    assert campaign.read_build_table("rows")[0]["read_object"] is None
