"""Test time parsing in every format, and unit inference for a sheet's clock times."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaigns import HEADER, Campaign
from scenefold.formats.time_parser import parse_time
from scenefold.stages.ingest.time_arrays import NO_TIME, parse_literal_times
from spreadsheet_files import run_read_command, write_text

TEXTS_BY_MILLISECONDS = {
    10_000: "10|10.0|10.|+10|1e1|1.00E+01|0:10|00:10|0:00:10|00:00:10.000|10s|10 sec|10秒|１０",
    10_500: "10.5|10,5|0:10.5|00:00:10,500|10.5s|10500ms|10.4995|０：１０．５|PT00H00M10.5S",
    65_000: "1:05|1分5秒|1分05秒|1m5s|1 min 5 s|12:01:05 AM|1899-12-31 00:01:05",
    3_725_000: "3,725.0|3.725,00|3 725|62:05|1:02:05|1h2m5s|1時間2分5秒",
}
INVALID_TIMES = "|-1|nan|inf|1:5|0:60|0:10:61|1.2.3|1_0|10-12|ca. 10|1e99|s|2024-05-10 00:00:00|٣"


@pytest.mark.parametrize(("milliseconds", "texts"), TEXTS_BY_MILLISECONDS.items())
def test_equivalent_formats_parse_to_same_time(milliseconds, texts):
    assert {parse_time(text).milliseconds for text in texts.split("|")} == {milliseconds}


@pytest.mark.parametrize("text", [*INVALID_TIMES.split("|"), "9" * 5000, "13:10:00 AM"])
def test_invalid_time_parses_to_none(text):
    assert parse_time(text) is None


@given(st.integers(0, 10 * 3_600_000))
def test_formatted_time_round_trips(milliseconds):
    minutes, remainder_ms = divmod(milliseconds, 60_000)
    hours, seconds = minutes // 60, f"{remainder_ms // 1000:02}.{remainder_ms % 1000:03}"
    texts = [
        str(milliseconds / 1000),
        f"{minutes}:{seconds}",
        f"{hours}:{minutes % 60:02}:{seconds}",
        f"{minutes}分{seconds}秒",
    ]
    assert {parse_time(text).milliseconds for text in texts} == {milliseconds}


@pytest.mark.parametrize(
    ("timecode", "fps", "milliseconds"),
    [
        ("00:00:02:05", 24, 2208),
        ("01:00:00:00", 30000 / 1001, 3_603_600),  # 108,000 frames
        ("00:01:00;02", 29.97, 60_060),  # The first label of the minute, at frame 1,800.
        ("00:10:00;00", 29.97, 599_999),  # 17,982 frames
        ("01:00:00;00", 59.94, 3_599_996),  # 215,784 frames
    ],
)
def test_timecodes_are_converted_with_frame_rate(timecode, fps, milliseconds):
    assert parse_time(timecode, fps).milliseconds == milliseconds


@given(st.lists(st.from_regex(r"[0-9]{1,10}(\.[0-9]{0,8})?", fullmatch=True), min_size=1))
def test_numeric_fast_path_equals_parse_time(texts):
    raw_rows = pa.table({"written_start_time": texts, "written_end_time": texts})
    values, time_formats = parse_literal_times(raw_rows, np.zeros(len(texts), bool), None)
    expected = [parse_time(text) or (0, NO_TIME) for text in texts]
    assert list(zip(values[0], time_formats[0], strict=True)) == expected


@given(st.text("0123456789:.,+-e ampsht分秒１²/", max_size=20))
def test_arbitrary_text_parses_to_bounded_time_or_none(text):
    time = parse_time(text)
    assert time is None or 0 <= time.milliseconds <= 10**12


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    durations = {"30s": 30, "58s": 58, "90s": 90, "30min": 1800, "3h": 10800}
    return Campaign.create(tmp_path_factory.mktemp("times"), durations).root


def format_parsed_times(result):
    """Join the start and end times that `scenefold read` printed, with "?" for a null."""
    return " ".join(time or "?" for row in result.rows for time in row.split(",")[1:3])


def write_time_sheet(directory, video, raw_times):
    """Write a CSV file for `video`, with one row per pair of the space-separated `raw_times`."""
    cells = raw_times.split()
    rows = [(*pair, "d1", "run", "") for pair in zip(cells[::2], cells[1::2], strict=True)]
    return write_text(directory / f"{video}.csv", [HEADER, *rows])


@pytest.mark.parametrize(
    ("video", "raw_times", "expected"),
    [
        ("30s", "0:00:00 0:01:00", "0 1"),
        ("30s", "0:05:00 0:00:10.5 0:11 12", "5 10.5 11 12"),
        ("30s", "24:00:00 24:02:00", "0 2"),
        ("90s", "0:01:00 0:10:00 0:20:00 1:05:00", "1 10 20 65"),
        ("90s", "0:00:10 0:01:00", "10 60"),
        ("30min", "0:10:00 24:02:00 25:00:00 26:00:00", "10 1442 1500 1560"),
        ("3h", "0:10:00 0:12:31 1:00:05 2:00:00", "600 751 3605 7200"),
        # One typo does not change the inferred format.
        ("30s", "0:00:01 0:00:05 0:10:00 0:00:12", "1 5 600 12"),
        ("30s", "0:01:00 0:05:00 0:00:10 0:12:00", "1 5 10 12"),
        ("3h", "0:10:00 0:20:00 0:30:00 9:00:00", "? ? ? ?"),
        ("3h", "0:10:00 0:20:00 0:00:30 0:40:00", "? ? 30 ?"),
        # Among h:mm:ss, an end that would be clipped may be a typed 0:02.
        ("90s", "0:00:01 0:02:00 0:00:50 0:02:00 0:00:03 0:00:09", "1 ? 50 90 3 9"),
        # Both interpretations fit the video.
        ("58s", "0:00:00 0:01:00", "0 ?"),
        ("30min", "0:10:00 0:20:00", "? ?"),
        # A typed 1:00.0 is stored like a typed 0:01. It is ambiguous if the sheet has decimals.
        ("90s", "0:10:00 0:00:12.5 0:20:00 0:30:00 0:01:00 1:04:00", "10 12.5 20 30 ? 64"),
        ("90s", "0:10:00 0:00:12.5 0:20:00 0:30:00 0:55:00 0:01:00", "10 12.5 20 30 55 ?"),
        ("90s", "0:10:00 0:00:12.5 0:20:00 0:30:00 0:01:00 0:04:00", "10 12.5 20 30 1 4"),
        # Neither interpretation fits the video.
        ("30s", "0:40:00 0:50:00", "2400 3000"),
        ("30s", "1,250 2,500", "1.25 2.5"),
        ("3h", "1,250 2,500", "? ?"),
        ("3h", "1,250 2,5", "1.25 2.5"),
        ("3h", "1.250 2.500", "1.25 2.5"),
        ("3h", "2,5 1.250", "2.5 ?"),
        ("90s", "0 0.00694444 0.0125 0.025 3 4", "0 ? ? ? 3 4"),
        ("90s", "0.0333333 0.5", "0.033 0.5"),
    ],
)
def test_time_format_is_inferred_from_video_duration(
    workspace, tmp_path, video, raw_times, expected
):
    result = run_read_command(
        write_time_sheet(tmp_path, video, raw_times), "--workspace", workspace
    )
    assert (format_parsed_times(result), result.exit_code) == (expected, "?" in expected)


def test_clock_times_setting_applies_only_to_ambiguous_sheets(workspace, tmp_path):
    def read_with_format(clock_format, video, raw_times):
        path = write_time_sheet(tmp_path, video, raw_times)
        return format_parsed_times(
            run_read_command(path, "--workspace", workspace, "--clock-times", clock_format)
        )

    assert read_with_format("m:ss", "30min", "0:10:00 0:20:00") == "10 20"
    assert read_with_format("h:mm:ss", "30min", "0:10:00 0:20:00") == "600 1200"
    assert read_with_format("m:ss", "90s", "0:00:10 0:01:00") == "10 60"
    assert read_with_format("h:mm:ss", "30s", "0:10:00 0:20:00") == "10 20"


def test_ambiguous_unit_is_not_guessed_without_workspace(tmp_path):
    result = run_read_command(write_time_sheet(tmp_path, "V1", "0:10:00 0:20:00"))
    assert (format_parsed_times(result), result.exit_code) == ("? ?", 1)
    assert "--workspace" in result.stderr
    multi_row_result = run_read_command(write_time_sheet(tmp_path, "V1", "0:10:00 0:20:00 " * 3))
    assert multi_row_result.stderr.count("time-unit-open") == 1
    configured_result = run_read_command(
        write_time_sheet(tmp_path, "V1", "23:00:00 25:00:00"), "--clock-times", "m:ss"
    )
    assert format_parsed_times(configured_result) == "1380 1500"
    assert (
        format_parsed_times(run_read_command(write_time_sheet(tmp_path, "V1", "00:00:10 00:01:00")))
        == "10 60"
    )


@pytest.mark.parametrize(
    ("video", "span", "expected"),
    [
        ("30s", (600, 1619), "10 27"),
        ("30s", (10, 27), "10 27"),
        ("90s", (30, 60), "30 60"),
        ("3h", (600, 1200), "? ?"),
        ("58s", (0, 59), "0 ?"),
    ],
)
def test_correct_human_actions_times_are_not_scaled(workspace, tmp_path, video, span, expected):
    keys = ("start_time", "end_time", "subject", "action", "object")
    record = dict(zip(keys, (*span, "d1", "run", ""), strict=True))
    (tmp_path / "a.json").write_text(json.dumps({f"{video}.xlsx": [record]}))
    assert (
        format_parsed_times(run_read_command(tmp_path / "a.json", "--workspace", workspace))
        == expected
    )
