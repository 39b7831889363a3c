"""Test the decoding of text files, and the detection of a truncated last row."""

import json
import re

import pytest

from campaigns import HEADER, Campaign, run_cli
from scenefold.core.encoding import MIN_CONFIDENCE, decode_content
from spreadsheet_files import run_read_command, write_text

ENGLISH_NOTE = "The person walks into the room and then sits down on the chair by the window"
ASCII_ROW = (5, 6, "d1", "run", "")


def write_sheet(path, predicate, encoding, note=None):
    rows = [(0, 4, "d1", predicate, ""), ASCII_ROW]
    grid = [(*HEADER, "notes"), *((*row, note) for row in rows)] if note else [HEADER, *rows]
    return write_text(path, grid, encoding)


@pytest.mark.parametrize(
    ("predicate", "encoding", "note"),
    [
        ("parler à", "cp1252", None),
        ("bardağı", "cp1254", None),
        ("señalar", "mac_roman", None),
        ("着席", "cp932", ENGLISH_NOTE),
        ("держит", "cp1251", ENGLISH_NOTE),
    ],
)
def test_uncertain_row_is_quarantined_until_the_suggested_line_is_pasted(
    campaign, predicate, encoding, note
):
    path = write_sheet(campaign.root / "V1.csv", predicate, encoding, note)
    stderr = run_read_command(path).stderr
    assert re.findall(r"row (\d): error ([\w-]+)", stderr) == [("2", "encoding-uncertain")]
    assert "Likewise" not in stderr
    setting = re.search(rf"“{predicate}” \((.*?)\)", stderr)[1]
    with (campaign.root / "scenefold.toml").open("a") as file:
        file.write(f"\n[reading]\n{setting}\n")
    result = run_read_command(path, "--workspace", campaign.root)
    assert (result.exit_code, result.rows[0]) == (0, f"V1,0,4,d1,{predicate},")


@pytest.mark.parametrize("configured_encoding", [None, "cp1252", "utf-16"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_is_always_decoded(encoding, configured_encoding):
    for term in ("à", "コップ", "x+MEIwRDBG-", "~{abcd~}", "\n" * 200_000 + "é"):
        text = f"{','.join(HEADER)}\n0,4,d1,hold,{term}\n"
        decoded = decode_content(text.encode(encoding), configured_encoding)
        assert (decoded.text, decoded.confidence) == (text, 1)


def test_japanese_excel_sheets_need_no_setting(data):
    sheets = json.loads((data / "human-actions/annotation_data.json").read_bytes())
    for rows in sheets.values():
        lines = [",".join(map(str, row.values())) for row in rows]
        # Shift JIS lacks the first character, and maps the second to another code point.
        text = "\r\n".join([",".join(HEADER), *lines, "0,1,d1,持つ,髙い棚～"])
        decoded = decode_content(text.encode("cp932"))
        assert decoded.text == text
        assert decoded.confidence >= MIN_CONFIDENCE


@pytest.mark.parametrize("row_count", [1, 6, 60])
def test_repetitive_japanese_sheet_needs_no_setting(tmp_path, row_count):
    rows = [(start, 90, "d1", "持つ", "") for start in range(row_count)]
    result = run_read_command(write_text(tmp_path / "V1.csv", [HEADER, *rows], "cp932"))
    assert (result.exit_code, result.rows[0]) == (0, "V1,0,90,d1,持つ,")


def test_setting_that_contradicts_a_confident_detection_quarantines_rows(tmp_path):
    rows = [(0, 4, "d1", term, "") for term in ("着席", "起立", "食事", "歩行", "会話", "読書") * 5]
    path = write_text(tmp_path / "V1.csv", [HEADER, *rows], "cp932")
    assert run_read_command(path).exit_code == 0
    assert "encoding-uncertain" in run_read_command(path, "--encoding", "cp1252").stderr


def test_misdecoded_header_is_reported_as_an_encoding_problem(tmp_path):
    header = ("開始", "終了", "subject", "predicate", "notes")
    path = write_text(tmp_path / "V1.csv", [header, (0, 4, "d1", "run", ENGLISH_NOTE)], "cp932")
    assert '“開始” (encoding = "cp932")' in run_read_command(path).stderr
    assert run_read_command(path, "--encoding", "cp932").rows == ["V1,0,4,d1,run,"]


def test_catalog_with_an_uncertain_encoding_is_rejected(tmp_path):
    catalog = write_text(tmp_path / "c.csv", [("id", "length"), ("señalar", 9)], "mac_roman")
    result = run_cli("init", tmp_path / "campaign", "--catalog", catalog)
    assert result.exit_code != 0
    assert "Save it as UTF-8" in result.stderr


# Video id: (the rows of a file without a final line break, whether the last row is quarantined).
LAST_ROW_CASES = {
    "prefix-in-file": ("0,4,d1,open,cupboard\n5,8,d1,close,cup", True),
    "prefix-in-video": ("5,8,d1,close,cup", True),
    "object-missing": ("0,4,d1,open,door\n5,8,d1,open,", True),
    "cell-missing": ("0,4,d1,run,\n5,8,d1,op", True),
    "block-boundary": (f"0,4,d1,{'x' * 442},\n5,8,d1,close,cup", True),
    "new-term": ("0,4,d1,open,door\n5,8,d1,hold,cup", True),
    "repeated-term": ("0,4,d1,hold,cup\r\n5,8,d1,hold,cup", False),
    "quoted": ('0,4,d1,open,cupboard\n5,8,d1,hold,"cup"', False),
    "no-object": ("0,4,d1,open,door\n5,8,d1,run,", False),
    "short-rows": ("0,4,d1,run\n5,8,d1,run", False),
}


def test_unterminated_last_row_is_quarantined_unless_evidently_complete(tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(LAST_ROW_CASES, 10))
    campaign.configure(gate={"max_quarantined_percent": 100})
    campaign.submit("bob/prefix-in-video.csv", "5,7,d1,close,cupboard")
    contents = {
        campaign.submit(f"ann/{video_id}.csv"): f"{','.join(HEADER)}\n{rows}".encode()
        for video_id, (rows, _) in LAST_ROW_CASES.items()
    }
    for path, content in contents.items():
        path.write_bytes(content)
    campaign.build()
    quarantined = [
        (row["video_id"], row["start_time"])
        for row in campaign.read_build_table("rows")
        if row["status"] != "published"
    ]
    expected = [(video_id, "5") for video_id, case in LAST_ROW_CASES.items() if case[1]]
    assert quarantined == sorted(expected)
    assert "row-truncated" in campaign.get_failed_rules()

    campaign.configure(reading={"check_truncation": False})
    campaign.build()
    assert "row-truncated" not in campaign.get_failed_rules()

    campaign.configure(reading={})
    for path, content in contents.items():
        path.write_bytes(content + b"\n")
    campaign.build()
    assert {row["status"] for row in campaign.read_build_table("rows")} == {"published"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_truncated_cell_is_completed_by_a_row_of_another_video(tmp_path, encoding):
    text = f"video_id;{';'.join(HEADER)}\r\nV1;0,5;4;d1;open;cupboard\r\nV2;5;8,5;d1;close;cup"
    (path := tmp_path / "all.csv").write_bytes(text.encode(encoding))
    assert re.search(r"row 3: error row-truncated.*“cupboard”", run_read_command(path).stderr)
