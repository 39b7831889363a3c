"""Tests for the WebVTT reader and writer."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports import parse_file_warnings, parse_quarantine_reasons, parse_rows
from scenefold import DataError
from scenefold.formats.webvtt import write_vtt

TERMS = st.lists(st.sampled_from([*"ab :!\\<>&\n\u2028持", "-->", "(instant)"]), max_size=6)
TERMS = TERMS.map("".join).map(str.strip).filter(bool)
LABELS = st.lists(
    st.tuples(st.integers(0, 4_000_000), st.sampled_from([0, 1, 1000]), TERMS, st.none() | TERMS),
    max_size=5,
)


def serialize_labels(labels):
    rows = [
        {"label_id": f"NOTE-{index:016x}", "start_ms": start, "end_ms": start + length}
        | {"subject": "d1", "predicate": predicate, "object": object_name}
        for index, (start, length, predicate, object_name) in enumerate(labels)
    ]
    return write_vtt("V1", pa.Table.from_pylist(rows)).decode()


@given(LABELS)
def test_labels_round_trip(labels):
    assert parse_rows("x.vtt", serialize_labels(labels)) == [
        ("V1", start / 1000, (start + length) / 1000, "d1", predicate, object_name or "")
        for start, length, predicate, object_name in labels
    ]


def test_edited_cue_is_parsed_from_text_or_quarantined():
    content = serialize_labels(
        [(0, 1000, "hold", "pen"), (0, 0, "hit", "pen"), (0, 1000, "see", "pen")]
    )
    content = content.replace("d1: hold pen", "d2: hold pen").replace("hit pen", "hit: cup")
    content = content.replace("see pen", "see cup")
    assert parse_rows("x.vtt", content)[:2] == [
        ("V1", 0, 1, "d2", "hold", "pen"),
        ("V1", 0, 0, "d1", "hit", "cup"),
    ]
    assert list(parse_quarantine_reasons("x.vtt", content)) == [3]


def test_export_without_note_quarantines_ambiguous_predicates():
    content = serialize_labels([(0, 0, "sneeze", None), (0, 1000, "hold", "pen")]).partition(
        "NOTE s"
    )[0]
    assert parse_rows("x.vtt", content)[0] == (None, 0, 0, "d1", "sneeze", "")
    assert list(parse_quarantine_reasons("x.vtt", content)) == [2]


def test_timestamp_with_fewer_than_three_decimals_is_quarantined():
    timings = ["00:01.000 --> 00:04.99", "00:00:04.9 --> 00:00:06.000", "00:07.099 --> 00:08.000"]
    content = "WEBVTT\n" + "".join(f"\n{timing} line:0.5\nd1: run\n" for timing in timings)
    reasons = parse_quarantine_reasons("x.vtt", content)
    assert list(reasons) == [1, 2]
    assert "three digits of milliseconds, so “04.99”" in reasons[1]


THIRD_PARTY_VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

NOTE 1 is
no cue

first
00:01.000 --> 00:03.500 align:start
<v.loud Mother>wave &amp; <i>smile</i></v>
<v d2>try to
stand up

1:00:00.000 --> 1:00:01.000
set the clock to 7:30
00:04.000 --> 00:05.000

a stray line
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_third_party_cues_are_read_or_reported(line_end):
    content = THIRD_PARTY_VTT.replace("\n", line_end)
    assert parse_rows("x.vtt", content)[:3] == [
        (None, 1, 3.5, "Mother", "wave & smile", ""),
        (None, 1, 3.5, "d2", "try to stand up", ""),
        (None, 3600, 3601, "", "set the clock to 7:30", ""),
    ]
    assert "no text, so no row was created: no. 3." in parse_file_warnings("x.vtt", content)
    assert list(parse_quarantine_reasons("x.vtt", content)) == [4]


def test_notation_setting_accepts_only_person_as_speaker():
    content = "WEBVTT\n\n00:01.000 --> 00:03.000\nhold: cup\nd2: hit: cup"
    rows = parse_rows("x.vtt", content, tools={"notation": True})
    assert [row[3:] for row in rows] == [("", "hold", "cup"), ("d2", "hit", "cup")]


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ("1\n00:00:01,000 --> 00:00:03,000\nrun", "does not begin with WEBVTT"),
        (serialize_labels([]) * 2, "several videos"),
        (serialize_labels([])[:-5], "NOTE is corrupt"),
    ],
)
def test_corrupt_file_raises_data_error(content, error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows("x.vtt", content)


@pytest.mark.parametrize(
    "cue",
    [
        "<v d1>run</v> <v d2>sit</v>",
        "<i><v d1>run</v></i>\n<i><v.loud d2>sit</v></i>",
        "- d1: run\n- d2: sit",
        "[d1] run\n(d2) sit",
        "d1 run\nd2 sit",
    ],
)
def test_cue_with_several_speakers_gives_one_row_each(cue):
    rows = parse_rows("V1.vtt", f"WEBVTT\n\n00:01.000 --> 00:03.000\n{cue}\n", subject="d1")
    assert [row[3:5] for row in rows] == [("d1", "run"), ("d2", "sit")]
