"""Tests for the ELAN readers (.eaf and text export) and the .eaf writer."""

import re
import tomllib
from datetime import time
from itertools import pairwise
from pathlib import PurePosixPath, PureWindowsPath
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaigns import REPOSITORY, run_cli
from exports import (
    build_eaf,
    fill_eaf,
    format_table,
    parse_file_warnings,
    parse_quarantine_reasons,
    parse_rows,
    parse_sheets,
)
from scenefold import DataError
from scenefold.formats.elan.writer import Annotation, format_file_url, write_eaf, write_tiers

COLUMNS = ("start_ms", "end_ms", "subject", "predicate", "object")
RUN_TIERS = {"d1": [("a1", 0, 1, "run")]}

TERMS = st.text(st.sampled_from('ab :：!！\\u01<&"\r\n\t\x00\x1b\uffff持'), min_size=1, max_size=8)
TERMS = TERMS.map(str.strip).filter(bool)
LABELS = st.lists(
    st.builds(
        lambda start, length, *triplet: (start, start + length, *triplet),
        st.integers(0, 200),
        st.sampled_from([0, 1, 40, 150]),
        st.sampled_from(["d1", "d2", "d12"]),
        TERMS,
        st.none() | TERMS,
    ),
    max_size=12,
)


def serialize_labels(labels, media=None):
    columns = {name: [label[index] for label in labels] for index, name in enumerate(COLUMNS)}
    return write_eaf("00607", pa.table(columns), media)


def format_media_descriptor(url, mime_type="video/mp4", extra_attributes=""):
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="{mime_type}" {extra_attributes}/>'


@given(LABELS, st.sampled_from([None, "00607.mp4", "file:///films/other%20name.mp4"]))
def test_labels_round_trip(labels, media):
    expected = [
        ("00607", start / 1000, end / 1000, subject, predicate, object_name or "")
        for start, end, subject, predicate, object_name in labels
    ]
    assert sorted(parse_rows("x.eaf", serialize_labels(labels, media))) == sorted(expected)


@given(LABELS)
def test_written_tiers_satisfy_elan_constraints(labels):
    document = ElementTree.fromstring(serialize_labels(labels))
    slots = {
        slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in document.iter("TIME_SLOT")
    }
    assert list(slots.values()) == sorted(slots.values())
    for tier in document.iter("TIER"):
        spans = [
            (slots.pop(entry.get("TIME_SLOT_REF1")), slots.pop(entry.get("TIME_SLOT_REF2")))
            for entry in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        assert all(start < end for start, end in spans)
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    assert not slots


def test_kit_accepts_full_width_delimiters_copied_tiers_and_empty_annotations():
    tiers = {"d1-cp": [(0, 500, "！持つ：コップ")], "d2": [(0, 500, "")], "notes": [(0, 9, "dark")]}
    content = write_tiers(
        "V1",
        {name: [Annotation(*entry) for entry in entries] for name, entries in tiers.items()},
        None,
    )
    assert parse_rows("x.eaf", content) == [
        ("V1", 0, 0, "d1", "持つ", "コップ"),
        ("V1", 0, 0.5, "d2", "", ""),
        ("V1", 0, 0.009, "notes", "dark", ""),
    ]


@pytest.mark.parametrize(
    ("linked_path", "expected_video_id"), [("C:/moved/V1.mp4", "V1"), ("C:/V2.mp4", "V2")]
)
def test_kit_file_uses_linked_video(linked_path, expected_video_id):
    content = fill_eaf(write_tiers("V1", {"d1": []}, "file:///V1.mp4"), [(0, 1, "d1", "run", "")])
    content = content.replace(b"file:///V1.mp4", f"file:///{linked_path}".encode())
    assert parse_rows("x.eaf", content)[0][0] == expected_video_id


def test_non_kit_file_keeps_raw_text_and_applies_role_settings():
    tiers = {
        "Mother": [("a1", 0, 1, "say: hi"), ("a2", 1, 2, " ")],
        "With": [("a3", "a1", "phone")],
        "Light": [("a4", 0, 2, "dim")],
    }
    content = build_eaf([0, 1500, 2000], tiers)
    assert parse_rows("x.eaf", content) == [
        (None, 0, 1.5, "Mother", "say: hi", ""),
        (None, 0, 1.5, "With", "phone", ""),
        (None, 0, 2, "Light", "dim", ""),
    ]
    tools = {"roles": {"With": "object", "Light": "ignore"}}
    assert parse_rows("x.eaf", content, tools=tools) == [
        (None, 0, 1.5, "Mother", "say: hi", "phone")
    ]
    notation_rows = parse_rows("x.eaf", content, tools=tools | {"notation": True})
    assert notation_rows == [(None, 0, 1.5, "Mother", "say", "hi")]


def test_subdivision_times_are_interpolated():
    tiers = {
        "d1": [("a1", 0, 1, "a"), ("a2", 1, 2, "b"), ("a3", 2, 3, "c")],
        "d2": [("a5", "a3", "second", "a4"), ("a4", "a3", "first")],
        "d3": [("a6", 3, 4, "open")],
    }
    rows = parse_rows("x.eaf", build_eaf([0, None, None, 3000, None], tiers))
    spans = [(0, 1), (1, 2), (2, 3), (2.5, 3), (2, 2.5), (3, None)]
    assert [row[1:3] for row in rows] == spans


def test_subject_span_is_subdivided_into_actions():
    tiers = {
        "subject": [("a1", 0, 1, "d2")],
        "action": [("a2", "a1", "sit"), ("a3", "a1", "eat", "a2")],
    }
    assert {(None, 0, 2, "d2", "sit", ""), (None, 2, 4, "d2", "eat", "")} == set(
        parse_rows("x.eaf", build_eaf([0, 4000], tiers))
    )


@pytest.mark.parametrize(("units", "end"), [("PAL-frames", 12), ("NTSC-frames", 10.01)])
def test_frame_units_are_converted_to_seconds(units, end):
    assert parse_rows("x.eaf", build_eaf([0, 300], RUN_TIERS, units=units))[0][1:3] == (0, end)


def test_linked_video_determines_video_id_and_offset():
    audio = format_media_descriptor("file:///sound.wav", "audio/x-wav")
    video = format_media_descriptor(
        "file:///D:/my%20films/V%231.mp4", extra_attributes='TIME_ORIGIN="2500"'
    )
    assert parse_rows("x.eaf", build_eaf([0, 1000], RUN_TIERS, audio + video))[0][:3] == (
        "V#1",
        2.5,
        3.5,
    )


@pytest.mark.parametrize(
    ("path", "url"),
    [
        (PurePosixPath("/my films/動画 #1.mp4"), "file:///my films/動画 #1.mp4"),
        (PureWindowsPath(r"C:\my films\V1.mp4"), "file:///C:/my films/V1.mp4"),
        (PureWindowsPath(r"\\lab\films\V1.mp4"), "file://lab/films/V1.mp4"),
    ],
)
def test_file_url_is_not_percent_encoded(path, url):
    assert format_file_url(path) == url


def test_undecoded_media_name_is_kept_as_alias():
    [sheet] = parse_sheets(
        "x.eaf", build_eaf([0, 1], RUN_TIERS, format_media_descriptor("file:///zoom%2050.mp4"))
    )
    assert (sheet.name, sheet.alias_offsets_ms) == ("zoom 50", {"zoom%2050": 0})


def test_kit_video_is_found_when_another_video_is_linked_first():
    content = fill_eaf(write_tiers("V1", {"d1": []}, "file:///V1.mp4"), [(0, 1, "d1", "run", "")])
    side_camera = format_media_descriptor(
        "file:///side.mp4", extra_attributes='TIME_ORIGIN="500"'
    ).encode()
    content = content.replace(b"<MEDIA_DESCRIPTOR", side_camera + b"<MEDIA_DESCRIPTOR")
    assert parse_rows("x.eaf", content) == [("V1", 0, 1, "d1", "run", "")]


def test_file_stem_is_video_id_without_media(tmp_path):
    (tmp_path / "V3.eaf").write_bytes(build_eaf([1234, 2000], RUN_TIERS))
    assert run_cli("read", tmp_path / "V3.eaf").stdout.splitlines()[1] == "V3,1.234,2,d1,run,"


NESTED_TIERS = {f"t{n}": [(f"a{n + 1}", f"a{n}", "x")] for n in range(1, 110)}
INVALID_FILES = {
    "not valid XML": build_eaf([0, 1], RUN_TIERS)[:-9],
    "encoding": b'<?xml version="1.0" encoding="nonsense"?><a/>',
    "not an ELAN document": b"<html/>",
    "DOCTYPE": b'<!DOCTYPE a [<!ENTITY e "run">]><ANNOTATION_DOCUMENT>&e;</ANNOTATION_DOCUMENT>',
    "it is nested over 100": b"<a>" * 1_000_000,
    "tiers are nested over 100": build_eaf([0, 1], RUN_TIERS | NESTED_TIERS),
    "TIME_VALUE is “1,5”": build_eaf([0, "1,5"], RUN_TIERS),
    "over 256 MiB": build_eaf(
        [0, 1], {"d" * (1 << 20): [(f"a{n}", 0, 1, "x") for n in range(300)]}
    ),
    "unit “seconds”": build_eaf([0, 1], RUN_TIERS, units="seconds"),
    "refers to “a2”": build_eaf([], {"d1": [("a1", "a2", "x"), ("a2", "a1", "y")]}),
    "ambiguous order": build_eaf(
        [0, 1], RUN_TIERS | {"d2": [("a2", "a1", "x"), ("a3", "a1", "y")]}
    ),
}


@pytest.mark.parametrize("error_pattern", INVALID_FILES)
def test_corrupt_or_oversized_file_raises_data_error(error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows("x.eaf", INVALID_FILES[error_pattern])


@pytest.mark.parametrize(
    ("name", "row_count"), [("behaviour-coding", 65), ("dependent-tiers", 314)]
)
def test_real_files_give_one_timed_row_per_annotation(data, name, row_count):
    rows = parse_rows("x.eaf", (data / f"exports/elan-{name}.eaf").read_bytes())
    assert len(rows) == row_count
    assert all(start < end for _, start, end, *_ in rows)


MEDIA_LINE = '"#file:///my films/V1.mp4 -- offset: 0, duration: 00:00:30.000 / 30.000 / 30000"'
TIME_CELLS = {
    "the default": "00:00:01.500 | 1.5 | 00:00:04.000 | 4.0 | 00:00:02.500 | 2.5",
    "a clock": "00:00:01.500 | 00:00:04.000",
    "seconds": "1.5 | 4.0",
    "seconds with a duration": "1.5 | 4.0 | 2.5",
    "milliseconds with a duration": "1500 | 4000 | 2500",
    "milliseconds and frames": "1500 | 00:00:01:12 | 4000 | 00:00:04:00",
}


@pytest.mark.parametrize("times", TIME_CELLS.values(), ids=TIME_CELLS)
@pytest.mark.parametrize("names", ["d1", "d1 | ", "d1 #2 | Ann", "hands | d1"])
@pytest.mark.parametrize("text", ["run", "7", '"Hi" she says'])
def test_line_layout_is_read_in_every_time_format(names, times, text):
    content = format_table(f"{names} | {times} | {text}")
    assert parse_rows("x.txt", content) == [(None, 1.5, 4, "d1", text, "")]


def test_line_layout_applies_kit_notation_and_joins_by_span():
    content = format_table(
        '"#file:///sound.wav -- offset: 70"',
        MEDIA_LINE,
        "",
        "d1 |  | 1000 | 3000 | hold: cup",
        "Child |  | 4000 | 5000 | say: hi [a17]",
        "object |  | 4000 | 5000 | phone",
    )
    assert parse_rows("x.txt", content.encode("utf-16")) == [
        ("V1", 1, 3, "d1", "hold", "cup"),
        ("V1", 4, 5, "Child", "say: hi", "phone"),
    ]


def test_object_sharing_span_with_two_actions_quarantines_both():
    lines = [f"{tier} |  | 1.0 | 3.0 | 2.0 | x" for tier in ("d1", "d2", "object")]
    assert set(parse_quarantine_reasons("x.txt", format_table(*lines))) == {1, 2}


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize(("begin", "end"), [("Begin Time", "End Time"), ("Début", "Temps de fin")])
def test_column_layout_is_read_from_multi_file_export(separator, begin, end):
    content = format_table(
        f"{begin} - msec | {begin} - PAL | {end} - msec | {end} - PAL | d1 | d2 | File",
        "200 | 00:00:00:05 | 1500 | 00:00:01:12 | run | !jump | V1.eaf",
        "200 | 00:00:00:05 | 1500 | 00:00:01:12 |  | sit | V2.eaf",
        separator=separator,
    )
    assert parse_rows("x.csv", content) == [
        ("V1", 0.2, 1.5, "d1", "run", ""),
        ("V1", 0.2, 0.2, "d2", "jump", ""),
        ("V2", 0.2, 1.5, "d2", "sit", ""),
    ]


def test_text_export_is_read_after_spreadsheet_edits():
    columns = format_table(
        "A title | ", "d1 | End Time - msec | Begin Time - msec", "run | 4,250 | 1,500"
    )
    assert parse_rows("x.txt", columns) == [(None, 1.5, 4.25, "d1", "run", "")]
    multiline = format_table('d1 | 1.0 | 2.0 | 1.0 | "stand\nup"', 'd1 | 3.0 | 4.0 | 1.0 | "Hi')
    assert [row[4] for row in parse_rows("x.txt", multiline)] == ["stand up", '"Hi']
    retimed = format_table("d1 | 1.0 | 2.0 | 1.0 | run", "d1 | 3.0 | 9.0 | 1.0 | sit")
    assert [row[2:5] for row in parse_rows("x.txt", retimed)] == [
        (2, "d1", "run"),
        (9, "d1", "sit"),
    ]


@pytest.mark.parametrize(
    ("lines", "error_pattern"),
    [
        ([MEDIA_LINE.replace(": 0,", ": 500,"), "d1 |  | 1.0 | 3.0 | run"], "has an offset"),
        (["d1 |  | 00:00:05.000 | 00:00:02.000 | run"], "without usable times"),
        (["d1 |  | 00:00:01:12 | 00:00:04:00 | run"], "without usable times"),
        (["Begin Time - msec | Duration - msec | d1", "1000 | 3000 | run"], "without usable times"),
        (["V1 | 1 | 3 | run"], "header"),
        (["d1 | 1.0 | 3.0 | hold | cup"], "header"),
    ],
)
def test_ambiguous_text_export_raises_data_error(lines, error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows("x.txt", format_table(*lines))


@pytest.mark.parametrize(
    ("spans", "quarantined_rows"),
    [
        (["1.0 | 3.0"], [1]),
        (["0.0 | 1.0", "1.0 | 3.0", "4.0 | 5.0"], [2, 3]),
        (["1.0 | 3.0", "3.5 | 5.0"], []),
        (["1.0 | 4.0 | 3.0"], []),
    ],
)
def test_second_time_that_may_be_a_duration_is_quarantined(spans, quarantined_rows):
    content = format_table(*(f"d1 |  | {span} | run" for span in spans))
    assert list(parse_quarantine_reasons("x.txt", content)) == quarantined_rows


def test_msec_export_with_two_times_is_identified():
    with pytest.raises(DataError, match=r"ELAN's text export.*End Time"):
        parse_rows("V1.txt", b"d1\t\t1000\t3000\twave\n")


def test_suggested_label_role_makes_tier_the_action():
    content = (REPOSITORY / "tests/inputs/elan-tier-is-label.txt").read_bytes()
    with pytest.raises(DataError, match="2 annotations have no text") as error:
        parse_rows("V1.txt", content)
    snippet = str(error.value).partition("\n")[2].replace('""', '"d1"')
    assert parse_rows("V1.txt", content, **tomllib.loads(snippet)["reading"]) == [
        (None, 1.2, 2.7, "", "Parent talk", ""),
        (None, 3.1, 4, "", "Child talk", ""),
    ]


def test_advice_does_not_assume_that_tiers_are_people(campaign):
    command = (
        "read",
        REPOSITORY / "tests/inputs/body-part-tiers.eaf",
        "--workspace",
        campaign.root,
    )
    snippet = re.search(r"subjects = .*", run_cli(*command).stderr)[0]
    assert tomllib.loads(snippet) == {"subjects": {"hands": "", "head": ""}}
    campaign.configure(reading={"tools": tomllib.loads(snippet.replace('""', '"d1"'))})
    assert run_cli(*command).stdout.splitlines()[1:] == ["V1,0.5,3,d1,wave,", "V1,4,6,d1,nod,"]


def test_text_on_label_tier_is_the_object():
    tiers = {"hold": [("a1", 0, 1, "cup")], "subject": [("a2", 0, 1, "d2")]}
    rows = parse_rows("x.eaf", build_eaf([1000, 2000], tiers), tools={"roles": {"hold": "label"}})
    assert rows == [(None, 1, 2, "d2", "hold", "cup")]


def test_real_file_and_its_text_export_give_equal_rows(data):
    content = (data / "exports/elan-behaviour-coding.eaf").read_bytes()
    rows = [row[1:] for row in parse_rows("x.eaf", content)]
    lines = [
        f"{tier} |  | {start} | {end} | {end - start:.3f} | {text}"
        for start, end, tier, text, _ in rows
    ]
    assert [row[1:] for row in parse_rows("x.txt", format_table(*lines))] == rows


def test_subject_and_object_tiers_join_action_by_span():
    texts = {"subject": "d2", "action": "hold", "object": "cup"}
    content = build_eaf([1000, 3000], {tier: [(tier, 0, 1, text)] for tier, text in texts.items()})
    assert parse_rows("x.eaf", content, subject="d1") == [(None, 1, 3, "d2", "hold", "cup")]


def test_unjoined_subject_prevents_default_subject():
    tiers = {"subject": [("a1", 0, 3, "d2")], "action": [("a2", 1, 2, "hold")]}
    content = build_eaf([0, 1000, 3000, 9000], tiers | {"d3": [("a3", 1, 2, "run")]})
    assert set(parse_quarantine_reasons("x.eaf", content, subject="d1")) == {1, 2}


@pytest.mark.parametrize(
    ("tier", "expected_subject"), [("action", "Ann"), ("default", "Ann"), ("notes", "notes")]
)
def test_participant_is_subject_of_generic_tier(tier, expected_subject):
    content = build_eaf([0, 1000], {tier: RUN_TIERS["d1"]}).replace(
        b"<TIER ", b'<TIER PARTICIPANT="Ann" '
    )
    assert parse_rows("x.eaf", content, subject="d1") == [(None, 0, 1, expected_subject, "run", "")]


def test_file_without_media_does_not_inherit_previous_video():
    lines = [f"d1 |  | 1.0 | 3.0 | run | {name}.eaf" for name in ("first", "first", "V2")]
    assert [row[0] for row in parse_rows("x.txt", format_table(MEDIA_LINE, *lines))] == [
        "V1",
        "V1",
        "V2",
    ]


def test_concatenated_lines_with_different_layout_are_quarantined():
    lines = [
        "d1 |  | 1.0 | 3.0 | 2.0 | run",
        "d1 |  | 00:00:04.000 | 4.0 | 00:00:05.000 | 5.0 | sit",
    ]
    assert set(parse_quarantine_reasons("x.txt", format_table(*lines))) == {2}


def test_repeated_values_are_quarantined():
    header = "Begin Time - ss.msec | End Time - ss.msec | d1 | d2"
    shared_line, single_tier_line = "2.0 | 3.0 | walk | wave", "11.0 | 12.0 | sit | "
    assert set(
        parse_quarantine_reasons(
            "x.txt", format_table(header, shared_line, "5.0 | 6.0 | walk | nod", single_tier_line)
        )
    ) == {2, 3}
    assert (
        parse_quarantine_reasons(
            "x.txt", format_table(header, shared_line, "3.0 | 6.0 | walk | nod")
        )
        == {}
    )
    with_coder_column = format_table(
        header.replace("d2", "coder"), "2.0 | 3.0 | walk | Ann", "5.0 | 6.0 | sit | Ann"
    )
    assert parse_quarantine_reasons("x.txt", with_coder_column) == {}
    assert "share line 2." in parse_file_warnings(
        "x.txt", format_table(header, shared_line, single_tier_line)
    )


@pytest.mark.parametrize(
    ("unit", "times"),
    [
        ("ss.msec", [1.5, 4]),
        ("msec", [1500, 4000]),
        ("hh:mm:ss.ms", [time(0, 0, 1, 500_000), time(0, 0, 4)]),
    ],
)
def test_column_layout_is_read_from_workbook(tmp_path, unit, times):
    workbook = openpyxl.Workbook()
    workbook.active.append([f"Begin Time - {unit}", f"End Time - {unit}", "d1", "d2"])
    workbook.active.append([*times, None, "sit"])
    workbook.save(tmp_path / "x.xlsx")
    assert parse_rows("x.xlsx", (tmp_path / "x.xlsx").read_bytes()) == [
        (None, 1.5, 4, "d2", "sit", "")
    ]
