"""Tests that the paper's labels are identical after a round trip through each sheet format."""

import subprocess
from collections import defaultdict
from datetime import timedelta

import pytest

from campaigns import HEADER
from spreadsheet_files import DAY, run_read_command, write_ods, write_text, write_xls, write_xlsx

JAPANESE_HEADER = ("開始", "終了", "主語", "動作", "目的語")
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
INSTRUCTIONS = [["Write one action a row."], [], ["For example:"], HEADER, [0, 4, "d1", "run"]]


def format_minutes_seconds(seconds):
    return f"{seconds // 60}:{seconds % 60:02}"


def to_clock_cell(seconds):
    """Return the value that a spreadsheet stores for a typed m:ss, which it parses as h:mm."""
    return timedelta(minutes=seconds)


def build_grid(rows, format_time=int, format_person=str, null_marker="", header=HEADER):
    return [
        header,
        *(
            [
                format_time(start),
                format_time(end),
                format_person(subject),
                predicate,
                object_name or null_marker,
            ]
            for start, end, subject, predicate, object_name in rows
        ),
    ]


def build_combined_grid(videos, format_video_id=str, **format_options):
    rows = (
        [format_video_id(key), *row]
        for key, rows in videos.items()
        for row in build_grid(rows, **format_options)[1:]
    )
    return [("video_id", *HEADER), *rows]


def build_sheets(videos, **format_options):
    return {video_id: build_grid(rows, **format_options) for video_id, rows in videos.items()}


def to_float_if_numeric(video_id):
    try:
        return float(video_id)
    except ValueError:
        return video_id


def write_cp932_files(directory, videos):
    for video_id, rows in videos.items():
        table = build_grid(
            rows,
            lambda seconds: f"{seconds // 60}分{seconds % 60}秒",
            null_marker="φ",
            header=JAPANESE_HEADER,
        )
        write_text(directory / f"{video_id}.csv", table, "cp932")


def write_csv_files_from_clock_cells(directory, videos):
    for video_id, rows in videos.items():
        table = build_grid(
            rows, lambda seconds: f"{format_minutes_seconds(seconds)}:00", str.upper, "-"
        )
        write_text(directory / f"{video_id}.csv", [["Labels"], [], *table], "utf-8-sig")


def write_xlsx_files_with_clock_cells(directory, videos):
    for video_id, rows in videos.items():
        write_xlsx(directory / f"{video_id}.xlsx", {"Sheet1": build_grid(rows, to_clock_cell)})


def write_utf_16_text(directory, videos):
    table = build_combined_grid(
        videos, format_time=lambda seconds: format_minutes_seconds(seconds).translate(FULL_WIDTH)
    )
    write_text(directory / "all.txt", table, "utf-16", "\t")


def write_reordered_semicolon_csv(directory, videos):
    table = build_combined_grid(
        videos,
        format_time="{},0".format,
        format_person=lambda person_id: f"{person_id[0]} {person_id[1:]}",
    )
    write_text(directory / "all.csv", [["a, b, c", *row[::-1]] for row in table], separator=";")


def write_literal_clock_times(directory, videos):
    table = build_combined_grid(
        videos, format_time=lambda seconds: f"00:0{format_minutes_seconds(seconds)}"
    )
    write_text(directory / "all.tsv", table, separator="\t")


def write_xlsx_with_day_offset(directory, videos):
    sheets = build_sheets(videos, format_time=lambda seconds: to_clock_cell(seconds) + DAY)
    write_xlsx(directory / "all.xlsx", {"Instructions": INSTRUCTIONS, **sheets})


def write_xlsx_with_numeric_ids(directory, videos):
    write_xlsx(
        directory / "all.xlsx",
        {"all": build_combined_grid(videos, to_float_if_numeric, format_time="{}s".format)},
    )


def write_xls_workbook(directory, videos):
    write_xls(directory / "all.xls", build_sheets(videos, format_time=to_clock_cell))


def write_ods_workbook(directory, videos):
    write_ods(directory / "all.ods", build_sheets(videos, format_time=to_clock_cell))


SUBMISSION_WRITERS = [
    *(
        write_cp932_files,
        write_csv_files_from_clock_cells,
        write_xlsx_files_with_clock_cells,
        write_utf_16_text,
    ),
    *(
        write_reordered_semicolon_csv,
        write_literal_clock_times,
        write_xlsx_with_day_offset,
        write_xlsx_with_numeric_ids,
    ),
    *(write_xls_workbook, write_ods_workbook),
]


@pytest.fixture(scope="module")
def videos(built_paper):
    """Return the paper's rows by video id, with the times as they were typed."""
    rows_by_video = defaultdict(list)
    for row in built_paper.read_build_table("rows"):
        times = [round(int(row[name]) / 60) % 1440 for name in HEADER[:2]]
        rows_by_video[row["video_id"]].append([*times, *(row[name] for name in HEADER[2:])])
    return rows_by_video


@pytest.mark.parametrize("write_submission", SUBMISSION_WRITERS)
def test_every_format_gives_equal_labels(built_paper, paper, videos, write_submission):
    directory = paper.root / "submissions/paper"
    (directory / "annotation_data.json").unlink()
    write_submission(directory, videos)
    assert paper.run("build").exit_code == 0
    assert paper.read_release_table("labels") == built_paper.read_release_table("labels")


def test_paper_file_is_read_without_workspace(data):
    result = run_read_command(data / "human-actions/annotation_data.json")
    assert (result.exit_code, len(result.rows)) == (0, 5554)
    assert "PT4XS,0,17,d1,座る,イス" in result.rows


@pytest.mark.parametrize(
    "file_format", ["xlsx", "xls", "ods", "csv:Text - txt - csv (StarCalc):44,34,76"]
)
def test_files_saved_by_libreoffice_are_read_correctly(campaign, program, tmp_path, file_format):
    def add_merge_and_error_cell(sheet):
        sheet.merge_range("C2:C3", "d1", None)
        sheet.write_formula("E5", "=NA()", None, "#N/A")

    rows = [[0, 10, "d1", "座る", "椅子"], [5, 12, "d1", "hold", "NA"], [7, 7, "d2", "sneeze", ""]]
    table = build_grid([*rows, [8, 9, "d2", "drop", ""]], to_clock_cell)
    is_workbook = ":" not in file_format
    source = write_xlsx(
        tmp_path / "V2.xlsx", {"Sheet1": table}, add_merge_and_error_cell if is_workbook else None
    )
    profile = f"-env:UserInstallation={(tmp_path.parent / 'libreoffice').as_uri()}"
    options = ["--headless", "--convert-to", file_format, "--outdir", tmp_path / "saved", source]
    subprocess.run([program("soffice"), profile, *options], check=True, timeout=300)

    result = run_read_command(next((tmp_path / "saved").iterdir()), "--workspace", campaign.root)
    assert result.rows[:3] == ["V2,0,10,d1,座る,椅子", "V2,5,12,d1,hold,NA", "V2,7,7,d2,sneeze,"]
    assert ("row 5: error cell-error" in result.stderr) == is_workbook
