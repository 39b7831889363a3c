"""Tests for the BORIS reader."""

import csv
import io
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaigns import REPOSITORY, Campaign, run_cli
from exports import format_table, parse_file_warnings, parse_quarantine_reasons, parse_rows
from scenefold import DataError
from scenefold.workspace.catalog import read_catalog
from spreadsheet_files import write_xlsx

AGGREGATED_HEADER = (
    "Observation id | Source | Time offset (s) | Media duration (s) | Subject | Behavior | "
    "Modifier #1 | Modifier #2 | Behavior type | Start (s) | Stop (s) | Media file name"
)
TABULAR_HEADER = (
    "Observation id | Source | Media duration (s) | Subject | Behavior | Modifier #1 | "
    "Behavior type | Time"
)
SOURCE = r"player #1:C:\films\V1.mp4;C:\films\V2.mp4;V3.mp4|player #2:side.mp4"
DURATIONS = "30.000;60.500;10.000|100.500"
VERSION_7_PREAMBLE = (
    "Observation id | o1",
    "",
    "Player #1 | /films/V1.mp4",
    "Player #1 | /films/V2.mp4",
    "Time offset (s) | 10.0",
    "independent variables",
    "Subject | a bird",
    "",
    "Time | Media file path | Total length | Subject | Behavior | Behavioral category | "
    "Modifier 1 | Comment | Status",
)


def build_aggregated_export(*events, offset=0):
    return format_table(
        AGGREGATED_HEADER,
        *(f"o1 | {SOURCE} | {offset} | {DURATIONS} | {event} | NA" for event in events),
    )


def build_tabular_export(*events):
    return format_table(
        TABULAR_HEADER, *(f"o1 | {SOURCE} | {DURATIONS} | {event}" for event in events)
    )


def test_events_are_split_across_media_files_after_subtracting_offset():
    content = build_aggregated_export(
        "d1 | walk |  |  | STATE | 102.000 | 130.000",
        "No focal subject | beep |  |  | POINT | 130.000 | 130.000",
        "d2 | sit |  |  | STATE | 125.000 | 192.000",
        offset=100,
    )
    assert sorted(parse_rows("x.tsv", content)) == [
        ("V1", 2, 30, "d1", "walk", ""),
        ("V1", 25, 30, "d2", "sit", ""),
        ("V2", 0, 0, "", "beep", ""),
        ("V2", 0, 60.5, "d2", "sit", ""),
        ("V3", 0, 1.5, "d2", "sit", ""),
    ]


STATE_EVENTS = st.lists(
    st.tuples(
        st.sampled_from(["d1", "d2"]),
        st.sampled_from(["hold", "drop"]),
        st.sampled_from(["None", "cup", "pen"]),
        st.lists(st.integers(0, 100), unique=True, max_size=6).map(sorted),
    ),
    unique_by=lambda state: state[:3],
    min_size=1,
)


@given(STATE_EVENTS)
def test_tabular_and_aggregated_exports_give_equal_rows(states):
    spans = [
        (" | ".join(triplet), start, stop)
        for *triplet, times in states
        for start, stop in zip(times[::2], times[1::2], strict=False)
    ]
    aggregated_export = build_aggregated_export(
        *(f"{triplet_cells} |  | STATE | {start} | {stop}" for triplet_cells, start, stop in spans)
    )
    start_stop_rows = [f"{triplet_cells} | START | {start}" for triplet_cells, start, _ in spans]
    start_stop_rows += [f"{triplet_cells} | STOP | {stop}" for triplet_cells, _, stop in spans]
    assert sorted(parse_rows("x.tsv", build_tabular_export(*sorted(start_stop_rows)))) == sorted(
        parse_rows("x.tsv", aggregated_export)
    )


def test_unpaired_start_or_stop_is_quarantined():
    events = ["STOP | 1", "START | 2", "START | 3", "STOP | 4", "POINT | 5", "START | 6"]
    reasons = parse_quarantine_reasons(
        "x.tsv", build_tabular_export(*(f"d1 | run |  | {event}" for event in events))
    )
    assert {number: reason.partition(".")[0] for number, reason in reasons.items()} == {
        2: "This STOP has no START",
        3: "This START has no STOP",
        7: "This START has no STOP",
    }


@pytest.mark.parametrize(
    ("settings", "triplets", "expected_warning"),
    [
        (
            {},
            [("d1", "hit", "cup"), ("d1", "hit", "pen")],
            "object. Unused modifiers: Modifier #2.",
        ),
        (
            {"columns": {"object": ["Modifier #2"]}},
            [("d1", "hit", "hard")],
            "Unused modifiers: Modifier #1.",
        ),
        (
            {"tools": {"roles": {"Modifier #1": "ignore", "Modifier #2": "predicate"}}},
            [("d1", "hit hard", "")],
            "",
        ),
    ],
)
def test_modifiers_use_configured_roles(settings, triplets, expected_warning):
    content = build_aggregated_export("d1 | hit | cup,pen | hard | POINT | 1 | 1")
    assert [row[3:] for row in parse_rows("x.tsv", content, **settings)] == triplets
    file_warnings = parse_file_warnings("x.tsv", content, **settings)
    assert expected_warning in file_warnings if expected_warning else not file_warnings


def test_version_7_offsets_use_catalog_durations_if_total_matches(tmp_path):
    campaign = Campaign.create(tmp_path, {"V1": 30, "V2": 60, "V3": 50})
    campaign.configure(gate={"max_quarantined_percent": 50})
    exports = {
        "tabular": format_table(
            *VERSION_7_PREAMBLE,
            "13.300 | /films/V1.mp4 | 90 | d1 | hold |  | cup |  | START",
            "17.750 | /films/V1.mp4 | 90 | d1 | hold |  | cup |  | STOP",
            "45.000 | /films/V2.mp4 | 90 | d1 | clap |  |  |  | POINT",
        ),
        "aggregated": format_table(
            "Observation id | Media file | Total length | Subject | Behavior | "
            "Start (s) | Stop (s)",
            "o1 | V2.mp4 | 90.020 | d1 | run | 35 | 38",
            "o1 | V1.mp4 | 90.020 | d1 | sit | 1 | 2",
            "o2 | V3.mp4 | 70.000 | d1 | after a file with no event | 25 | 26",
        ),
    }
    for name, content in exports.items():
        (tmp_path / "submissions" / name).mkdir()
        (tmp_path / "submissions" / name / "x.tsv").write_text(content)
    assert "do not add up to the observation's 70 s" in campaign.run("build").output
    assert set(
        campaign.read_release_table("labels", "video_id", "start_time", "end_time", "predicate")
    ) == {
        ("V1", 3.3, 7.75, "hold"),
        ("V2", 5, 5, "clap"),
        ("V2", 5, 8, "run"),
        ("V1", 1, 2, "sit"),
    }


def test_version_7_modifier_cell_is_split_into_sets():
    content = format_table(
        "Observation id | Media file | Subject | Behavior | Modifiers | Start (s) | Stop (s)",
        "o1 | V1.mp4 | d1 | hit | None|cup | 1,250 | 3,000",
        "o1 | V2.mp4 | d1 | run |  | 35,000 | 38,000",
        "V3 | LIVE | d1 | sit |  | 1,000 | 2,000",
        separator=";",
    )
    rows = parse_rows("x.csv", content, columns={"object": ["Modifier #2"]})
    assert (rows[0], rows[2]) == (
        ("V1", 1.25, 3, "d1", "hit", "cup"),
        ("V3", 1, 2, "d1", "sit", ""),
    )


def test_observation_id_can_be_configured_as_video_id():
    content = build_aggregated_export("d1 | walk |  |  | STATE | 25 | 40")
    rows = parse_rows("x.tsv", content, columns={"video_id": ["Observation id"]})
    assert rows == [("o1", 25, 40, "d1", "walk", "")]


def test_two_observations_of_one_video_produce_warning():
    content = build_aggregated_export(*["d1 | walk |  |  | STATE | 2 | 4"] * 2).replace(
        "o1", "o2", 1
    )
    assert "Several observations cover V1" in parse_file_warnings("x.tsv", content)


def test_one_subject_per_video_produces_settings_suggestion():
    content = build_aggregated_export(
        "Tweety | hop |  |  | POINT | 1 | 1", "Polly | hop |  |  | POINT | 40 | 40"
    )
    assert 'Subject = "ignore"' in parse_file_warnings("x.tsv", content)
    assert not parse_file_warnings("x.tsv", content.replace("40", "20"))


def test_same_video_name_with_different_durations_is_quarantined():
    events = [f"o{n} | cam{n}/V1.mp4 | {n}0 | d1 | run |  | POINT | 1" for n in (1, 2)]
    assert list(parse_quarantine_reasons("x.tsv", format_table(TABULAR_HEADER, *events))) == [2, 3]


def test_export_is_read_from_workbook(tmp_path):
    row = ["o1", "player #1:V1.mp4", 0, 30.0, 3126, "peck", "", "", "POINT", 1.5, 1.5, "V1.mp4"]
    path = write_xlsx(tmp_path / "x.xlsx", {"o1": [AGGREGATED_HEADER.split(" | "), row]})
    assert parse_rows("x.xlsx", path.read_bytes()) == [("V1", 1.5, 1.5, "3126", "peck", "")]


def test_real_export_is_published_without_edits(data, tmp_path):
    path = data / "exports/boris-aggregated.csv"
    events = list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))
    assert run_cli("init", tmp_path, "--catalog", path).exit_code == 0
    campaign = Campaign(tmp_path)
    roles = {"Subject": "ignore", "Modifier #1": "predicate"}
    campaign.configure(reading={"subject": "d1", "tools": {"roles": roles}})
    (tmp_path / "submissions/lab").mkdir()
    shutil.copy(path, tmp_path / "submissions/lab")
    assert campaign.run("build").exit_code == 0
    rows = sorted(campaign.read_build_table("rows"), key=lambda row: row["row"])
    assert {row["status"] for row in rows} == {"published"}
    assert [f"{row['video_id']}.MP4" for row in rows] == [
        event["Media file name"].rpartition("/")[2] for event in events
    ]
    # BORIS also counts each event's frame, from the start of its own media file.
    for row, event in zip(rows, events, strict=True):
        if (frame := event["Image index start"]) != "NA":
            assert row["read_start_time"] * 59.94 == pytest.approx(int(frame), abs=3)
    labels = campaign.read_release_table("labels", "video_id", "start_time", "subject", "predicate")
    assert ("GH020643", 597.63, "d1", "Probe Vertical") in labels


@pytest.mark.parametrize("player_delimiter", ["|", " ", ", "])
def test_second_player_media_is_ignored(player_delimiter):
    source = f"player #1: /a/V1.mp4{player_delimiter}player #2: /a/side.mp4"
    content = format_table(TABULAR_HEADER, f"o1 | {source} | 30 | d1 | beep |  | POINT | 2")
    assert parse_rows("x.tsv", content) == [("V1", 2, 2, "d1", "beep", "")]


def test_undeclared_time_offset_quarantines_observation():
    content = format_table(
        "Observation id | Source | Media duration (s) | FPS (frame/s) | Subject | Behavior | "
        "Behavior type | Start (s) | Stop (s) | Media file name | Image index start",
        "o1 | player #1:V1.mp4 | 30 | 25.000 | d1 | sit | STATE | 2.000 | 4.000 | V1.mp4 | 50",
        "o2 | player #1:V2.mp4 | 30 | 25.000 | d1 | sit | STATE | 7.000 | 9.000 | V2.mp4 | 50",
    )
    [(row, reason)] = parse_quarantine_reasons("x.tsv", content).items()
    assert row == 3
    assert "+5.0 s" in reason


def test_event_whose_video_differs_from_its_observation_is_quarantined():
    content = (REPOSITORY / "tests/inputs/boris7-two-names.csv").read_bytes()
    [reason] = parse_quarantine_reasons("x.csv", content).values()
    assert "names the video V2, but its observation names V1" in reason


def test_export_without_durations_is_split_by_catalog_durations(tmp_path):
    path = REPOSITORY / "tests/inputs/boris89-boundary.csv"
    Campaign.create(tmp_path, {"V1": 30, "V2": 60})
    result = run_cli("read", path, "--workspace", tmp_path)
    assert result.exit_code == 0
    assert [line.split(",")[:2] for line in result.stdout.splitlines()[1:]] == [
        ["V1", "0"],
        ["V1", "15"],
        ["V2", "0"],
        ["V2", "15"],
    ]
    assert "the catalog has no duration for V1" in run_cli("read", path).stderr


def build_offset_export(offset, *events, interval=30):
    """Build an aggregated export of a 30 s video from `events` of start, stop and frame index."""
    return format_table(
        "Observation id | Source | Time offset (s) | Total duration | Media duration (s) | "
        "FPS (frame/s) | Subject | Behavior | Start (s) | Stop (s) | Image index start",
        *(
            f"o1 | V1.mp4 | {offset} | {interval} | 30 | 25 | d1 | sit | {event}"
            for event in events
        ),
    )


@pytest.mark.parametrize(
    ("offset", "events", "quarantined_rows"),
    [
        (10, ["12 | 15 | 50", "25 | 30 | 375"], [3]),
        (-10, ["0 | 5 | 100", "7 | 9 | 425"], [2]),
        (10, ["25 | 30 | 375", "31 | 35 | 525"], []),
        (0, ["0 | 5 | 0", "25 | 30 | 625"], []),
    ],
)
def test_state_clipped_to_media_duration_is_quarantined(offset, events, quarantined_rows):
    reasons = parse_quarantine_reasons("x.tsv", build_offset_export(offset, *events))
    assert [row for row, reason in reasons.items() if "Observed" in reason] == quarantined_rows


def test_offset_with_media_duration_interval_warns_of_missing_events():
    assert "may be missing" in parse_file_warnings("x.tsv", build_offset_export(10, "12 | 15 | 50"))
    assert not parse_file_warnings("x.tsv", build_offset_export(10, "12 | 15 | 50", interval=3))


@pytest.mark.parametrize(("offset", "frame"), [(0, 51), (1700000000, "NA")])
def test_creation_date_offset_is_subtracted(offset, frame):
    content = build_offset_export(offset, f"1700000002.020 | 1700000005.500 | {frame}", interval=3)
    assert parse_rows("x.tsv", content) == [("V1", 2.02, 5.5, "d1", "sit", "")]
    assert not parse_quarantine_reasons("x.tsv", content)


@pytest.mark.parametrize(
    ("offset", "event", "cause"),
    [(0, "1700000002 | 1700000005 | NA", "creation date"), ("ten", "12 | 15 | NA", "“ten”")],
)
def test_unknown_offset_is_quarantined(offset, event, cause):
    assert cause in parse_quarantine_reasons("x.tsv", build_offset_export(offset, event))[2]


def test_offset_applies_to_row_whose_offset_cell_is_empty():
    content = build_offset_export(10, "12 | 15 | NA", "16 | 18 | NA").replace("\t10\t", "\t\t", 1)
    assert [row[1] for row in parse_rows("x.tsv", content)] == [2, 6]


def test_point_event_without_stop_is_instant():
    content = build_aggregated_export("d1 | beep |  |  | POINT | 2.000 | NA")
    assert parse_rows("x.tsv", content) == [("V1", 2, 2, "d1", "beep", "")]


def test_concatenated_exports_require_same_header_and_no_preamble():
    aggregated_export = build_aggregated_export("d1 | walk |  |  | STATE | 2.000 | 4.000")
    assert len(parse_rows("x.tsv", aggregated_export + aggregated_export)) == 2
    version_7_export = format_table(
        *VERSION_7_PREAMBLE, "12 | /films/V1.mp4 | 90 | d1 | beep |  |  |  | POINT"
    )
    for concatenated in (
        version_7_export + version_7_export.replace("V1", "V3"),
        aggregated_export + build_tabular_export("d1 | beep |  | POINT | 2"),
    ):
        with pytest.raises(DataError, match="another export begins"):
            parse_rows("x.tsv", concatenated)


def test_catalog_ignores_totals_row(tmp_path):
    rows = [
        "Observation id,Source,Media duration (s),Subject,Behavior,Start (s),Stop (s)",
        "o1,player\u00a0#1:V1.mp4,30,d1,walk,2,5",
        "Total,,,,,,",
    ]
    (tmp_path / "export.csv").write_text("\n".join(rows), "utf-8")
    assert read_catalog(tmp_path / "export.csv")["video_id"].to_pylist() == ["V1"]
