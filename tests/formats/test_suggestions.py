"""Paste each setting that a message suggests into scenefold.toml, and check the resulting rows."""

import json
import re
from typing import NamedTuple

import pytest

from campaigns import REPOSITORY, Campaign
from spreadsheet_files import run_read_command, write_xlsx

INPUTS = REPOSITORY / "tests/inputs"
HEADER_LINE = "start,end,subject,action\n"
SECTION = r"(?m)^\[reading.*(?:\n\w+ = .*)+"


class Case(NamedTuple):
    """A submission, and the rows that it gives after following the advice."""

    name: str
    content: str | bytes | None
    """None for the file `name` in tests/inputs."""
    expected_rows: str
    blank_values: tuple[str, ...] = ()
    initial_settings: str = ""
    """Lines under `[reading]` that are set before the advice is printed."""
    pattern: str = SECTION
    """Matches the advice."""
    template: str = r"\g<0>"
    """Expands the match to TOML."""


def create_inline_case(name, content, expected_rows, pattern, template, initial_settings=""):
    """Return a case for advice that is a sentence instead of a TOML section."""
    return Case(
        name, content, expected_rows, (), initial_settings, pattern, f"[reading]\n{template}"
    )


def build_export_with_second_user():
    """Return a Label Studio export in which user 1 annotated two videos, and user 2 one of them."""
    value = {"ranges": [{"start": 25, "end": 48}], "timelinelabels": ["wave"]}
    result = [{"from_name": "labels", "type": "timelinelabels", "value": value}]
    return json.dumps(
        [
            {
                "data": {"video": f"{video_id}.mp4"},
                "annotations": [{"completed_by": user, "result": result} for user in users],
            }
            for video_id, users in [("V1", [1, 2]), ("V2", [1])]
        ]
    )


SUBJECT = 'subject = "d1"'
QUOTED_SETTING = (r'[Ss]et reading\.(\w+) to ("[^"]+")', r"\1 = \2")
CASES = [
    Case(
        "advice-flag.csv",
        None,
        "V1,2.5,9.25,d1,Whisk the eggs, V1,10.5,18.75,d1,Heat the pan, "
        "V2,5.5,40.125,d1,Slice the bread,",
        ("d1",),
    ),
    Case(
        "V2.tsv",
        (INPUTS / "advice-speaker.tsv").read_bytes(),
        "V2,0.2,1.45,d1,wave, V2,1.5,2.9,d2,nod,",
        initial_settings='time_unit = "ms"',
    ),
    Case(
        "datavyu-points.csv",
        None,
        "V1,5.1,0,d1,begin, V1,5.1,5.9,d1,left, V1,6.2,7.4,d1,right,",
        initial_settings='time_unit = "ms"\nvideo = "V1"',
    ),
    Case("datavyu-clock.csv", None, "V2,5.02,9,d1,reach, V2,12.01,15.024,d1,grasp,"),
    Case(
        "dotted-minutes.csv",
        None,
        "LONG,12,18,d1,walk, LONG,51,67,d1,run, LONG,85,102,d1,sit, LONG,125,150,d1,sit,",
        initial_settings='time_unit = "m.ss"',
    ),
    Case("start-only.csv", None, "V1,1.5,1.5,d1,opens the door, V1,7.25,7.25,d1,sits down,"),
    Case("sta.txt", None, "V1,2.5,8,d1,a person waves., V2,10,14.5,d1,someone sits down.,"),
    Case("captions.json", None, "V1,1.5,6,d1,A man waves., V1,8,12,d1,He sits down.,"),
    Case("actions-list.json", None, "V1,1.5,6,d1,3, V1,8,12,d1,7,"),
    Case("V1.csv", "Nr;Anfang;Schluss;Person;Was\n1;0,5;4;d2;sit\n", "V1,0.5,4,d2,sit,", ("Was",)),
    Case("V1.csv", "n,t0,t1,what\n1,5,6,run\n", "V1,5,6,d1,run,", ("t0", "t1", "what", "d1")),
    Case("V1.csv", "start,end,who,action,Objekt\n0,4,d1,hold,cup\n", "V1,0,4,d1,hold,cup"),
    Case("V1.csv", '"the ""film""",start,end,gesture\nV2,1,2,wave\n', "V2,1,2,d1,wave,"),
    Case("V1.csv", "start,out,who,action\n1,2,d1,run\n", "V1,1,2,d1,run,", ("out",)),
    Case("V1.csv", "start,who,action,room\n2,d1,nod,hall\n", "V1,2,2,d1,nod,", ("start",)),
    Case("V1.csv", "n,time,who,action\n1,2,d1,nod\n", "V1,2,2,d1,nod,", ("time", "time")),
    Case("V1.csv", HEADER_LINE + "0,4,Mother,run\n", "V1,0,4,d2,run,", ("d2",)),
    Case("body-part-tiers.eaf", None, "V1,0.5,3,d1,wave, V1,4,6,d1,nod,", ("d1", "d1")),
    Case(
        "elan-tier-is-label.txt",
        None,
        "V1,1.2,2.7,d1,Parent talk, V1,3.1,4,d1,Child talk,",
        initial_settings=f'{SUBJECT}\nvideo = "V1"',
    ),
    create_inline_case(
        "range-cell.csv", None, "V2,5,12,d1,wave, V2,40,55,d1,sit down,", *QUOTED_SETTING, SUBJECT
    ),
    create_inline_case(
        "LONG.csv", HEADER_LINE + "0:10:00,0:20:00,d1,run\n", "LONG,10,20,d1,run,", *QUOTED_SETTING
    ),
    create_inline_case(
        "V1.csv",
        HEADER_LINE + "1500,4000,d1,run\n5000,9000,d1,sit\n",
        "V1,1.5,4,d1,run, V1,5,9,d1,sit,",
        *QUOTED_SETTING,
    ),
    create_inline_case(
        "V1.csv",
        "start_frame,end_frame,who,action\n25,50,d1,run\n",
        "V1,1,2,d1,run,",
        r"Set reading\.(fps) ",
        r"\1 = 25",
    ),
    create_inline_case(
        "notes.csv",
        HEADER_LINE + "1,2,d1,run\n",
        "V2,1,2,d1,run,",
        r"set reading\.(video) ",
        r'\1 = "V2"',
    ),
    create_inline_case(
        "V1.csv",
        (HEADER_LINE + "1,2,d1,parler à\n").encode("cp1252"),
        "V1,1,2,d1,parler à,",
        r'à[^=]*?(encoding = "[^"]+")',
        r"\1",
    ),
    create_inline_case(
        "ls-task-fps.json",
        None,
        "V1,1,3,d1,wave, V2,1,3,d1,sit,",
        r"use_task_fps = true",
        r"tools.\g<0>",
        f"{SUBJECT}\nfps = 24",
    ),
    create_inline_case(
        "x.csv",
        "Observation id,Media file name,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
        "o1,V1.mp4,Tweety,hop,STATE,1,2\no2,V2.mp4,Polly,hop,STATE,3,4\n",
        "V1,1,2,d1,hop, V2,3,4,d1,hop,",
        r"set (subject = \S+) and (tools.roles = {.*?})",
        r"\1\n\2",
    ),
    create_inline_case(
        "users.json",
        build_export_with_second_user(),
        "V1,1,2,d1,wave, V1,1,2,d1,wave, V2,1,2,d1,wave,",
        r'(annotators = { "2" = )"" }',
        r'tools.\1"bob" }',
        f"{SUBJECT}\nfps = 24",
    ),
]
SUGGESTING_MODULES = {
    # test_unattended.py applies the suggestions of these two, which need a Label Studio server.
    "cli/_label_studio.py",
    "formats/label_studio/users.py",
    "formats/boris/reader.py",
    "formats/known_layouts.py",
    "formats/label_studio/reader.py",
    "formats/regions.py",
    "formats/spreadsheets/column_suggestions.py",
    "formats/text_files.py",
    "stages/ingest/annotator_columns.py",
    "stages/ingest/annotators.py",
    "stages/validate/files.py",
}
SUGGESTED_SETTINGS = {
    *("clock_times", "columns", "encoding", "fps", "skip_sheets", "subject", "time_unit", "video"),
    *("check_truncation", "tools.annotators", "tools.roles", "tools.subjects"),
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Campaign.create(tmp_path_factory.mktemp("advice"), {"V1": 30, "V2": 60, "LONG": 3600})


@pytest.fixture
def read_with_settings(workspace):
    """Return a function that reads a path with TOML lines appended to scenefold.toml."""
    settings_path = workspace.root / "scenefold.toml"
    original_settings = settings_path.read_text("utf-8")

    def read_path(path, lines):
        settings_path.write_text(f"{original_settings}\n{lines}\n", "utf-8")
        return run_read_command(path, "--workspace", workspace.root)

    yield read_path
    settings_path.write_text(original_settings, "utf-8")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_pasted_suggestion_gives_expected_rows(read_with_settings, tmp_path, case):
    path = tmp_path / case.name
    content = case.content or (INPUTS / case.name).read_bytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    initial_lines = f"[reading]\n{case.initial_settings}\n"
    message = read_with_settings(path, initial_lines).stderr
    advice = re.search(case.pattern, message)
    assert advice, message
    lines = initial_lines + advice.expand(case.template).removeprefix("[reading]\n")
    assert len(re.findall(r'(?<!\\)""', lines)) == len(case.blank_values)
    if case.blank_values:
        assert re.search("blank|person id", read_with_settings(path, lines).stderr)
    for value in case.blank_values:
        lines = lines.replace('""', f'"{value}"', 1)
    result = read_with_settings(path, lines)
    assert " ".join(result.rows) == case.expected_rows
    assert set(re.findall(r": error ([\w-]+)", result.stderr)) <= {"end-unset"}


def test_suggested_skip_sheets_reads_the_other_sheets(read_with_settings, tmp_path):
    sheets = {
        "V1": [HEADER_LINE.split(","), (1, 2, "d1", "run")],
        "totals": [("word", "count", "mean"), ("run", 1, 1)],
    }
    path = write_xlsx(tmp_path / "a.xlsx", sheets)
    message = read_with_settings(path, "").stderr
    name, setting = re.search(r"sheet ('\w+') \(list it in reading\.(\w+)", message).groups()
    assert read_with_settings(path, f"[reading]\n{setting} = [{name}]").rows == ["V1,1,2,d1,run,"]


def test_every_kind_of_suggestion_is_covered():
    """If this fails, add a case that pastes the new suggestion, and then list it above."""
    source_root = REPOSITORY / "src/scenefold"
    sources = {
        path.relative_to(source_root).as_posix(): path.read_text("utf-8")
        for path in source_root.rglob("*.py")
        if not path.is_relative_to(source_root / "core/settings")
    }
    modules = {
        name
        for name, text in sources.items()
        if re.search(r"\[reading(\.tools)?\]|settings_section\(", text)
    }
    assert modules == SUGGESTING_MODULES
    suites = [path.read_text("utf-8") for path in (REPOSITORY / "expectations").glob("*.json")]
    mentions = re.findall(r" reading\.([a-z]\w+(?:\.\w+)?)", " ".join([*sources.values(), *suites]))
    assert set(mentions) <= SUGGESTED_SETTINGS
