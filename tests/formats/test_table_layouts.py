"""Test tables with one time column, unrecognised headers, and other tools' layouts."""

import csv
import subprocess

import pytest
import xlwt

from campaigns import HEADER, REPOSITORY
from spreadsheet_files import run_read_command, write_xlsx

INPUTS = REPOSITORY / "tests/inputs"


def read_text(directory, text, name="V1.csv"):
    (directory / name).write_text(text, "utf-8")
    return run_read_command(directory / name, "--subject", "d1")


@pytest.mark.parametrize(
    ("name", "layout_name"),
    [
        ("observer.csv", "Noldus Observer"),
        ("ava.csv", "AVA"),
        ("cvat.xml", "CVAT"),
        ("advice-ratings.csv", "Charades' CSV"),
        ("sta.txt", "Charades-STA"),
        ("captions.json", "ActivityNet Captions"),
        ("actions-list.json", "MultiTHUMOS"),
    ],
)
def test_known_layout_is_named_without_column_advice(tmp_path, name, layout_name):
    paths = [INPUTS / name]
    if name.endswith(".csv"):
        grid = list(csv.reader(paths[0].read_text().splitlines()))
        paths.append(write_xlsx(tmp_path / "V1.xlsx", {"V1": grid}))
    for result in map(run_read_command, paths):
        assert (result.exit_code, result.rows) == (1, [])
        assert layout_name in result.stderr
        assert "columns =" not in result.stderr


def test_charades_csv_is_named(data):
    assert "Charades' CSV" in run_read_command(data / "charades/Charades_v1_test.csv").stderr


def test_observer_log_is_read_after_following_remedy(tmp_path):
    header, *lines = (INPUTS / "observer.csv").read_text().splitlines()
    header = header.replace("Time_Relative_sf", "start").replace("Observation", "video_id")
    result = read_text(tmp_path, f"{header},end\n{lines[0]},4.25\n{lines[2]},11\n")
    assert result.rows == ["V1,2.5,4.25,d1,Groom,", "V1,8,11,d1,Rear,"]


@pytest.mark.parametrize(
    ("name", "text", "expected_error"),
    [
        ("a.txt", "V1 1 2##waves\nV1 3##sits\n", "row 2 is not like"),
        ("a.json", '{"V1": {"timestamps": [[1, 2]], "sentences": []}}', "1 timestamps, but 0"),
        ("a.json", '{"V1": {"actions": [[3, 1, 2]]}, "V2": 5}', "entry of V2 is invalid"),
        ("a.json", '{"V1": {"actions": []}, "V1": {"actions": []}}', "twice"),
    ],
)
def test_malformed_known_layout_names_the_cause(tmp_path, name, text, expected_error):
    assert expected_error in read_text(tmp_path, text, name).stderr


def test_columns_are_listed_but_never_suggested_by_their_values(tmp_path):
    text = "quality,relevance,start_x,has_object,Was\n5,6,1,False,run\n6,7,2,True,sit\n"
    message = read_text(tmp_path, text).stderr
    assert "'has_object': 'False', 'True'" in message
    assert 'columns = { start_time = [""], end_time = [""], predicate = [""] }' in message


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("time (ms),action,notes\n1500,nod,unsure\n", ["V1,1.5,1.5,d1,nod,"]),
        ("Title\n\nn,Time range,action\n1,0:05-0:12,nod\n", ["V1,5,12,d1,nod,"]),
        ("time,timestamp,start,end,action\n9,9,1,2,nod\n", ["V1,1,2,d1,nod,"]),
        ("start,end,event,label\n1,2,7,nod\n", ["V1,1,2,d1,nod,"]),
        ("start,duration,action\n1,2,nod\n", []),
        ("time,action,status\n1,nod,START\n2,nod,STOP\n", []),
        ("time,action,status\n1,nod,begin\n2,nod,done\n", []),
        ("time,action,Comment\n1,nod,started\n2,nod,stopped\n", []),
        ("time,action,status\n1,nod,\n", ["V1,1,1,d1,nod,"]),
        ("start,action,End of action\n1,nod,\n", []),
        ("time,,action\nstart,end,\n1,2,nod\n", []),
        ("time,end,action\n1,2,nod\n", []),
    ],
)
def test_single_time_column_is_read_only_if_no_column_could_be_the_end(
    tmp_path, text, expected_rows
):
    result = read_text(tmp_path, text)
    assert (result.rows, result.exit_code) == (expected_rows, 0 if expected_rows else 1)


def test_empty_end_cell_is_quarantined(tmp_path):
    assert "row 2: error" in read_text(tmp_path, "start,end,action\n1,,nod\n").stderr


def test_summary_worksheet_is_not_read_as_instants(tmp_path):
    sheets = {"V1": [HEADER, (1, 3, "d1", "nod")], "V2": [("action", "time"), ("nod", 2)]}
    result = run_read_command(write_xlsx(tmp_path / "a.xlsx", sheets), "--subject", "d1")
    assert result.rows == ["V1,1,3,d1,nod,"]
    assert "Skipped as summaries" in result.stderr


def test_xls_formula_without_result_is_quarantined_until_saved(tmp_path, program):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("V1")
    formulas = [xlwt.Formula('"c"&"up"'), xlwt.Formula('IF(1>2,"cup","")'), ""]
    for row, cells in enumerate([HEADER, *((1, 2, "d1", "hold", cell) for cell in formulas)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    workbook.save(tmp_path / "V1.xls")
    message = run_read_command(tmp_path / "V1.xls").stderr
    assert [f"row {row}: error row-held" in message for row in (2, 3, 4)] == [True, True, False]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved"]
    subprocess.run(
        [program("soffice"), profile, *options, tmp_path / "V1.xls"], check=True, timeout=300
    )
    result = run_read_command(tmp_path / "saved/V1.xlsx")
    assert (result.exit_code, result.rows[0]) == (0, "V1,1,2,d1,hold,cup")
