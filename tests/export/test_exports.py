"""Test `scenefold export` by reading its output back, and with the tools that it targets."""

import json
import shutil
import subprocess

import openpyxl
import pytest

from campaigns import HEADER, REPOSITORY, Campaign, run_cli, write_csv
from chromium import launch_chromium
from releases import publish_rows, read_directory_files
from scenefold.release import slices

LABEL_COLUMNS = ("label_id", "video_id", *HEADER)
EDGE_CASE_ROWS = [
    ("00607", 0, 4.001, "d1", "=1+1", "@SUM(1,2)"),
    ("00607", 1, 2, "d1", "+A1", "-2+3"),
    ("00607", 3, 3, "d2", "<b>a</b> --> &amp;", 'a "b", c; d'),
    ("../a:b", 3600.5, 3601, "d1", "持つ", "コップ"),
    ("../a:b", 3601, 3602, "d1", "try to eat", ""),
    ("é 50%", 1, 2, "d1", "pick up", "cup"),
    ("é 50%", 3, 4, "d1", "pick", "up cup"),
    ("É 50%", 1, 2, "d1", "say: no", "(instant)"),
    ("長" * 100, 1, 1, "d1", "!", "7:30"),
]
VIDEO_DURATIONS = {"00607": 10, "../a:b": 4000, "é 50%": 9, "É 50%": 9, "長" * 100: 9}
LABEL_FORMATS = ["csv", "elan", "webvtt", "activitynet"]


@pytest.fixture(scope="module")
def edge_case_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("exports") / "campaign", VIDEO_DURATIONS)
    campaign.submit("ann/all.csv", *EDGE_CASE_ROWS, header=("video_id", *HEADER))
    assert campaign.run("build").exit_code == 0
    assert len(campaign.read_release_table("labels")) == len(EDGE_CASE_ROWS)
    return campaign


def run_export(campaign, format, output_directory):
    result = campaign.run("export", "--format", format, "--out", output_directory)
    assert result.exit_code == 0, result.output
    return output_directory


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_edge_case_labels_round_trip(edge_case_campaign, format, tmp_path):
    reimported = Campaign.create(tmp_path / "again", VIDEO_DURATIONS)
    run_export(edge_case_campaign, format, reimported.root / "submissions/export")
    assert reimported.run("build").exit_code == 0
    assert reimported.read_release_table(
        "labels", *LABEL_COLUMNS
    ) == edge_case_campaign.read_release_table("labels", *LABEL_COLUMNS)


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_paper_labels_round_trip(built_paper, paper, format, monkeypatch):
    monkeypatch.setattr(slices, "ROWS_PER_SLICE", 1000)
    shutil.rmtree(paper.root / "submissions/paper")
    run_export(built_paper, format, paper.root / "submissions/export")
    assert paper.run("build").exit_code == 0
    assert paper.read_release_table("labels", *LABEL_COLUMNS) == built_paper.read_release_table(
        "labels", *LABEL_COLUMNS
    )


def test_csv_round_trips_regardless_of_time_unit_setting(edge_case_campaign, tmp_path):
    reimported = Campaign.create(tmp_path, VIDEO_DURATIONS)
    reimported.configure(reading={"time_unit": "ms"})
    run_export(edge_case_campaign, "csv", reimported.root / "submissions/export")
    assert reimported.run("build").exit_code == 0
    assert reimported.read_release_table(
        "labels", *LABEL_COLUMNS
    ) == edge_case_campaign.read_release_table("labels", *LABEL_COLUMNS)


def convert_with_libreoffice(program, csv_path, extension, output_directory):
    """Convert `csv_path` to `extension` in LibreOffice, detecting dates and numbers like Excel."""
    profile = f"-env:UserInstallation={(csv_path.parent / 'profile').as_uri()}"
    options = [
        "--headless",
        "--infilter=CSV:44,34,76,1,,1033,false,true",
        "--convert-to",
        extension,
    ]
    command = [program("soffice"), profile, *options, "--outdir", output_directory, csv_path]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_csv_round_trips_through_libreoffice(program, extension, tmp_path):
    video_ids = ["150E6", "MAR01", "1-2", "0.50"]
    values = ["007", "1/2", "true", "50%", "-2", "1e3", "2020-01", "3:05 pm", "May 5", "1.50"]
    rows = [(video_id, 0.25, 1, "d1", text, text) for video_id in video_ids for text in values]
    durations = VIDEO_DURATIONS | dict.fromkeys(video_ids, 5)
    original, reimported = (
        Campaign.create(tmp_path / name, durations) for name in ("first", "again")
    )
    original.submit("ann/all.csv", *EDGE_CASE_ROWS, *rows, header=("video_id", *HEADER))
    assert original.run("build").exit_code == 0
    assert len(original.read_release_table("labels")) == len(EDGE_CASE_ROWS) + len(rows)
    csv_path = run_export(original, "csv", tmp_path / "out") / "labels.csv"
    convert_with_libreoffice(program, csv_path, extension, reimported.root / "submissions/export")
    assert reimported.run("build").exit_code == 0
    assert reimported.read_release_table("labels", *LABEL_COLUMNS) == original.read_release_table(
        "labels", *LABEL_COLUMNS
    )


def test_libreoffice_evaluates_no_label_as_formula(edge_case_campaign, program, tmp_path):
    csv_path = run_export(edge_case_campaign, "csv", tmp_path) / "labels.csv"
    with csv_path.open("a") as file:
        file.write('V1,0,1,d1,"=2+2",\n')  # A control: this import does evaluate formulas.
    convert_with_libreoffice(program, csv_path, "xlsx", tmp_path)
    cells = [
        cell for row in openpyxl.load_workbook(tmp_path / "labels.xlsx").active for cell in row
    ]
    assert [cell.value for cell in cells if cell.data_type == "f"] == ["=2+2"]
    assert {" =1+1", " @SUM(1,2)", " +A1", " -2+3", "コップ"} <= {cell.value for cell in cells}


READ_CUES_SCRIPT = """text => new Promise((resolve, reject) => {
    const track = document.createElement("track");
    track.src = URL.createObjectURL(new Blob([text], {type: "text/vtt"}));
    track.onerror = reject;
    track.onload = () => resolve([...track.track.cues].map(
        cue => [cue.startTime, cue.endTime, cue.getCueAsHTML().textContent]));
    document.body.appendChild(document.createElement("video")).append(track);
    track.track.mode = "hidden";
})"""


def test_browser_parses_one_webvtt_cue_per_label(
    edge_case_campaign, built_paper, program, tmp_path
):
    files = read_directory_files(run_export(edge_case_campaign, "webvtt", tmp_path / "awkward"))
    paper_files = read_directory_files(run_export(built_paper, "webvtt", tmp_path / "real"))
    with launch_chromium(program) as browser:
        page = browser.new_page()
        cues = {
            name: page.evaluate(READ_CUES_SCRIPT, text.decode()) for name, text in files.items()
        }
        joined = b"\n".join(text.removeprefix(b"WEBVTT") for text in paper_files.values())
        assert len(page.evaluate(READ_CUES_SCRIPT, f"WEBVTT{joined.decode()}")) == 5238
    assert sum(map(len, cues.values())) == len(EDGE_CASE_ROWS)
    assert {name: file_cues for name, file_cues in cues.items() if "+" not in name} == {
        "00607.vtt": [
            [0, 4.001, "d1: =1+1 @SUM(1,2)"],
            [1, 2, "d1: +A1 -2+3"],
            [3, 4, 'd2: <b>a</b> --> &amp; a "b", c; d (instant)'],
        ],
        "%2E.%2Fa%3Ab.vtt": [[3600.5, 3601, "d1: 持つ コップ"], [3601, 3602, "d1: try to eat"]],
    }


def test_activitynet_export_contains_every_label_and_duration(built_paper, tmp_path):
    path = run_export(built_paper, "activitynet", tmp_path) / "activitynet.json"
    database = json.loads(path.read_bytes())["database"]
    assert [
        (video_id, video["duration"]) for video_id, video in database.items()
    ] == built_paper.read_release_table("videos", "video_id", "duration")
    assert [
        (label["id"], video_id, *label["segment"], *(label[name] for name in HEADER[2:]))
        for video_id, video in database.items()
        for label in video["annotations"]
    ] == built_paper.read_release_table("labels", *LABEL_COLUMNS)


def test_activitynet_subsets_match_video_splits(campaign, tmp_path):
    write_csv(campaign.root / "catalog.csv", [("id", "length", "split"), ("V1", 9, "train")])
    publish_rows(campaign, "0,4,d1,run,")
    format_1_release = Campaign(REPOSITORY / "tests/format-1/1.0.0")
    for name, source, expected_subsets in (
        ("new", campaign, {"training"}),
        ("old", format_1_release, {"validation"}),
    ):
        path = run_export(source, "activitynet", tmp_path / name) / "activitynet.json"
        assert {
            video["subset"] for video in json.loads(path.read_bytes())["database"].values()
        } == expected_subsets


@pytest.mark.parametrize("format", ["elan", "webvtt"])
def test_file_names_are_unique_ignoring_case(edge_case_campaign, format, tmp_path):
    names = read_directory_files(run_export(edge_case_campaign, format, tmp_path))
    assert len({name.casefold() for name in names}) == len(VIDEO_DURATIONS)


def test_elan_media_url_is_not_percent_encoded(edge_case_campaign, tmp_path):
    files = read_directory_files(run_export(edge_case_campaign, "elan", tmp_path)).values()
    assert any('RELATIVE_MEDIA_URL="./é 50%.mp4"'.encode() in content for content in files)


@pytest.mark.parametrize("format", ["tptp", "nltk"])
def test_logic_format_export_writes_files(edge_case_campaign, format, tmp_path):
    assert read_directory_files(run_export(edge_case_campaign, format, tmp_path))


def test_export_overwrites_modified_file_only_with_replace(edge_case_campaign, tmp_path):
    run_export(edge_case_campaign, "elan", run_export(edge_case_campaign, "elan", tmp_path))
    exported_files = read_directory_files(tmp_path)
    (tmp_path / "00607.eaf").write_text("a day's corrections")
    command = ("export", edge_case_campaign.root, "--format", "elan", "--out")
    assert run_cli(*command, tmp_path).exit_code == 2
    assert (tmp_path / "00607.eaf").read_text() == "a day's corrections"
    assert run_cli(*command, tmp_path, "--replace").exit_code == 0
    assert read_directory_files(tmp_path) == exported_files
    release_directory = edge_case_campaign.root / "releases/1.0.0"
    result = run_cli(*command, release_directory / "eaf")
    assert (result.exit_code, str(release_directory) in result.stderr) == (2, True)
    assert not (release_directory / "eaf").exists()
