"""Tests for parsing catalogs in different layouts, encodings and file formats."""

import json
import zipfile
from datetime import timedelta

import pytest

from campaigns import REPOSITORY
from scenefold import DataError
from scenefold.formats.catalog import is_tool_export
from scenefold.workspace.catalog import read_catalog
from spreadsheet_files import write_text, write_xlsx

HEADER = ("ID", "Descriptions", "Length")


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_encoding_delimiter_and_title_rows_are_detected(tmp_path, encoding, separator):
    grid = [["Videos, 2024"], [], HEADER, ["00607", "Another\xa0person, a café; they sit", "30,5"]]
    catalog = read_catalog(write_text(tmp_path / "c.csv", grid, encoding, separator))
    assert catalog.select(["video_id", "descriptions", "duration_ms"]).to_pylist() == [
        {
            "video_id": "00607",
            "descriptions": "Another person, a café; they sit",
            "duration_ms": 30_500,
        }
    ]


@pytest.mark.parametrize(
    ("rows", "error_pattern"),
    [
        ([("1.50E+08", "They sit", 3)], "converted to a number"),
        ([("A", "They sit", 3), ("Total", "", 3)], "is a total"),
        ([("A", "They sit", "1,250")], "decimals or thousands"),
        ([("A", "They sit", "1:30:00"), ("B", "They go", "0:45")], "may mean m:ss"),
        ([("A", "They sit", "30:05.2")], "may lack its hours"),
        ([("A", "They sit", "0:00:30:12")], "has no `length`"),
        ([("A", "They sit", "1:75")], "has no `length`"),
        ([("A", "They sit", "2,5"), ("B", "They go", "1.250")], "decimals or thousands"),
    ],
)
def test_values_altered_by_spreadsheet_raise_data_error(tmp_path, rows, error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        read_catalog(write_text(tmp_path / "c.csv", [HEADER, *rows]))


def read_video_tuples(path):
    """Read the catalog at `path` as (video_id, duration_ms, split) tuples."""
    videos = read_catalog(path).select(["video_id", "duration_ms", "split"]).to_pylist()
    return [tuple(video.values()) for video in videos]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (("id", "length"), ("V1", 30.5)),
        (("Video", "Seconds"), ("V1", 30.5)),
        (("Duration (s)", "Video ID", "fps"), (30.5, "V1", 25)),
        (("id", "video_id", "duration_ms"), (7, "V1", 30500)),
        (("File name", "duration"), ("C:\\clips\\V1.MP4", 30.5)),
        (("id", "video", "descriptions", "length"), ("V1", "a.mp4", "", 30.5)),
        (("id", "descriptions", "length", "duration"), ("V1", "", 30.5, 7)),
        (("id", "video", "duration"), ("V1", "https://example.org/watch?v=1", 30.5)),
        (("id", "video", "duration"), (1, "V1", 30.5)),
        (("id", "length", "duration", "split"), ("V1.mp4", 915, 30.5, "NA")),
    ],
)
def test_common_headers_are_recognised(tmp_path, header, row):
    assert read_video_tuples(write_text(tmp_path / "c.csv", [header, row])) == [
        ("V1", 30_500, None)
    ]


def test_clock_durations_are_parsed(tmp_path):
    durations = {"0:30": 30, "75:01": 4501, "1:00:00": 3600, "00:01:02.50": 62.5, "0:07,25": 7.25}
    rows = [(f"V{n}", text) for n, text in enumerate(durations)]
    videos = read_video_tuples(write_text(tmp_path / "c.csv", [("video", "duration"), *rows]))
    assert [ms / 1000 for _, ms, _ in videos] == list(durations.values())


@pytest.mark.parametrize("wrap", [lambda videos: {"version": "1", "database": videos}, dict])
def test_activitynet_json_is_read_as_catalog(tmp_path, wrap):
    videos = {"A": {"duration": 30.5, "subset": "Training", "annotations": []}, "B": {"url": ""}}
    (path := tmp_path / "c.json").write_text(json.dumps(wrap(videos)))
    assert read_video_tuples(path) == [("A", 30_500, "training"), ("B", None, None)]
    path.write_text("[1, 2]")
    with pytest.raises(DataError, match="not ActivityNet"):
        read_catalog(path)


def test_epic_kitchens_catalog_is_read(data):
    videos = read_video_tuples(data / "kitchens/EPIC_100_video_info.csv")
    assert (len(videos), videos[0]) == (700, ("P01_01", 1_652_153, None))


@pytest.mark.parametrize(
    ("offset", "byte"),
    [(8, 1), (10, 9), (-20, 0xFF), (0, 0)],
    ids=["encrypted", "Deflate64", "corrupt data", "corrupt index"],
)
def test_unextractable_zip_raises_data_error(tmp_path, offset, byte):
    with zipfile.ZipFile(path := tmp_path / "c.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Charades_v1_test.csv", "id,descriptions,length\nA,They sit,3\n")
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + offset] = byte  # Relative to the central directory.
    path.write_bytes(content)
    with pytest.raises(DataError, match="cannot be extracted"):
        read_catalog(path)


def test_empty_catalog_raises_data_error(tmp_path):
    with pytest.raises(DataError, match="lists no video"):
        read_catalog(write_text(tmp_path / "c.csv", [HEADER]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("catalog-recording-id.csv", [("V1", 30_000, None), ("V2", 60_000, None)]),
        ("boris-as-catalog.xlsx", [("V2", 60_000, None)]),
    ],
)
def test_other_labs_catalogs_are_read(name, expected):
    path = REPOSITORY / "tests/inputs" / name
    assert read_video_tuples(path) == expected
    assert is_tool_export(name, path.read_bytes()) == name.startswith("boris")


def test_workbook_catalog_is_read_from_its_only_sheet_with_ids(tmp_path):
    videos = [["Videos"], HEADER, (607, "They sit, then go", 3.5), ("B", "", timedelta(seconds=95))]
    path = write_xlsx(tmp_path / "c.xlsx", {"notes": [["Filmed in May"]], "videos": videos})
    assert read_video_tuples(path) == [("607", 3500, None), ("B", 95_000, None)]
    with pytest.raises(DataError, match="'train' and 'test' both have a column of ids"):
        read_catalog(write_xlsx(path, {"train": videos, "test": videos}))
