"""Tests for the VIA reader."""

import csv
import io
import json

import pytest

from exports import parse_file_warnings, parse_quarantine_reasons, parse_rows
from scenefold import DataError

ATTRIBUTES = {
    "1": {"aname": "Action", "type": 4, "options": {"0": "hold", "1": "sneeze"}},
    "2": {"aname": "subject", "type": 1, "options": {}},
    "3": {"aname": "object", "type": 2, "options": {"0": "cup", "1": "pen"}},
    "4": {"aname": "d2", "type": 1, "options": {"default": "Default"}},
}
METADATA = [
    {"z": [1, 3.5], "xy": [], "av": {"1": "0", "2": "d1", "3": "0,1"}},
    {"z": [4.25], "xy": [], "av": {"1": "1", "2": "d1"}},
    {"z": [5, 6], "xy": [], "av": {"4": 'say "no", twice'}},
    {"z": [7, 8], "xy": [], "av": {"4": "_DEFAULT"}},
    {"z": [9], "xy": [2, 10, 20, 50, 80], "av": {"4": "jump"}},
]
EXPECTED_ROWS = [
    ("V 1", 1, 3.5, "d1", "hold", "cup"),
    ("V 1", 1, 3.5, "d1", "hold", "pen"),
    ("V 1", 4.25, 4.25, "d1", "sneeze", ""),
    ("V 1", 5, 6, "d2", 'say "no", twice', ""),
    ("V 1", None, None, "d2", "jump", ""),
]


def build_project(metadata=METADATA):
    return {
        "attribute": ATTRIBUTES,
        "file": {"1": {"fid": 1, "fname": "V 1.mp4", "src": ""}},
        "view": {"1": {"fid_list": [1]}},
        "metadata": {f"1_{index}": {"vid": "1", **entry} for index, entry in enumerate(metadata)},
    }


def build_csv(comments, rows):
    text = io.StringIO()
    csv.writer(text).writerows(["1_a", '["V 1.mp4"]', *row] for row in rows)
    return "\n".join(["# Exported using VGG Image Annotator", *comments, text.getvalue()])


def build_full_csv():
    comments = [
        '# - metadata of {""1"":""3""} indicates attribute with id "1" set to an option',
        f"# ATTRIBUTE = {json.dumps(ATTRIBUTES, separators=(',', ':'))}",
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,"
        "metadata",
    ]
    return build_csv(comments, ([0, *map(json.dumps, entry.values())] for entry in METADATA))


def build_segments_csv(*rows):
    header = "metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata"
    return build_csv([f"# CSV_HEADER = {header}"], ([*row[:2], json.dumps(row[2])] for row in rows))


@pytest.mark.parametrize(
    ("name", "content"), [("x.json", build_project()), ("x.csv", build_full_csv())]
)
def test_option_ids_are_resolved_and_blank_entries_are_reported(name, content):
    assert parse_rows(name, content) == EXPECTED_ROWS
    assert "1 annotation has no text" in parse_file_warnings(name, content)


def test_option_id_in_segments_export_is_quarantined():
    content = build_segments_csv(
        (1, 3, {"d1": "run"}), (4, "", {"d1": "jump"}), (5, 6, {"d1": "2"})
    )
    assert [row[1:5] for row in parse_rows("x.csv", content)[:2]] == [
        (1, 3, "d1", "run"),
        (4, 4, "d1", "jump"),
    ]
    assert list(parse_quarantine_reasons("x.csv", content)) == [5]


def test_comment_attribute_is_not_joined_to_subject():
    with_action_role = build_segments_csv(
        (1, 3, {"subject": "d1", "action": "run", "Note": "dark"})
    )
    assert [row[3:5] for row in parse_rows("x.csv", with_action_role)] == [
        ("d1", "run"),
        ("Note", "dark"),
    ]
    without_action_role = with_action_role.replace("action", "What")
    assert "any of What, Note" in parse_quarantine_reasons("x.csv", without_action_role)[3]
    rows = parse_rows("x.csv", without_action_role, tools={"roles": {"Note": "ignore"}})
    assert [row[3:5] for row in rows] == [("d1", "run")]


@pytest.mark.parametrize(
    ("name", "content", "error_pattern"),
    [
        ("x.json", build_project([{"z": ["soon"], "xy": [], "av": {}}]), r"metadata\.1_0\.z\.0"),
        (
            "x.json",
            build_project([{"vid": "9", "z": [], "xy": [], "av": {}}]),
            "missing file or view",
        ),
        ("x.json", build_project([{"z": [1, 2], "xy": [], "av": {"9": "x"}}]), "missing attribute"),
        ("x.csv", build_segments_csv((1, 3, ["run"])), "row 3 is not a valid VIA row"),
        ("x.csv", build_full_csv().replace("# ATTRIBUTE", "#"), "list of attributes"),
    ],
    ids=range(5),
)
def test_corrupt_file_raises_data_error(name, content, error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows(name, content)
