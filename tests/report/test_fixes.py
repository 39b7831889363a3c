"""Test the messages and workbooks that request fixes from annotators."""

import codecs
import csv
import io
import re
import subprocess

import openpyxl
import pytest
from playwright.sync_api import expect

from campaigns import HEADER, Campaign
from dashboards import click_and_download, read_metrics, read_workbook_records
from decision_log import append_decision
from scenefold.core.rules import load_builtin_rules
from scenefold.core.settings import Settings
from scenefold.report import fix_lists

AUTO_CONVERTED_TEXTS = [
    "00710",
    "12E11",
    "MAR10",
    "-x",
    '枕, "大"',
    "1/2",
    "=1+1",
    "{=1+1}",
    "_x0041_ <&>",
    "TRUE",
    "https://example.org",
]
"""Strings that a spreadsheet would convert to another type or interpret as markup."""
DUPLICATED_ROWS = ["0,4,d1,run,", "4,9,d1,sit,", "9,15,d1,eat,", "15,20,d1,nap,"]


@pytest.fixture(scope="module")
def campaign_with_errors(tmp_path_factory):
    """Build a campaign: ann has two sheets, dee auto-converted text, and bob and cy equal files.

    eve has text with formulas after semicolons, and fay two warnings, of which one is resolved.
    """
    durations = {"V1": 10, "V2": 20, "V3": 30, "V4": 10, "00710": 10}
    campaign = Campaign.create(tmp_path_factory.mktemp("errors"), durations)
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for video, rows in {
        "V1": [(5, 4, "d1", "hop"), (0, 9, "d1", "run"), (8, 7, "d1", "hop")],
        "V3": [(0, 30, "d1", "run"), (1, 2, "d1", None), (3, 4, "d1", None)],
    }.items():
        sheet = workbook.create_sheet(video)
        for row in (HEADER, *rows):
            sheet.append(row)
    (campaign.root / "submissions/ann").mkdir()
    workbook.save(campaign.root / "submissions/ann/work.xlsx")
    campaign.submit("bob/V2.csv", *DUPLICATED_ROWS)
    campaign.submit("cy/V2.csv", *DUPLICATED_ROWS)
    campaign.submit(
        "dee/00710.csv",
        *[(5, 4, "d1", "hold", object_text) for object_text in AUTO_CONVERTED_TEXTS],
    )
    campaign.submit("eve/V1.csv", (5, 4, "d1", "walk;=1+1;x", 'cup;"@A1\n-2'))
    campaign.submit("fay/V4.csv", "0,10,d1,touch,d1", "0,10,d1,scratch,d1")
    append_decision(campaign, "confirm", "V4", "fay:0,10,d1,scratch,d1")
    campaign.run("build")
    assert campaign.run("fixes").exit_code == 0
    return campaign


def test_message_groups_fixes_by_sheet_and_names_videos(campaign_with_errors, open_dashboard):
    page = open_dashboard(campaign_with_errors)
    page.get_by_label("List of fixes for ann").click()
    lines = page.input_value("#fixes textarea").splitlines()
    assert [line for line in lines if line.startswith(("work", "  Fix", "  Check"))] == [
        "work.xlsx, sheet V1",
        "  Fix video V1, row 2: 5 to 4 ⟨d1, hop, φ⟩",
        "  Fix video V1, row 4: 8 to 7 ⟨d1, hop, φ⟩",
        "work.xlsx, sheet V3",
        "  Fix video V3, rows 3, 4",
    ]
    workbook_path = campaign_with_errors.root / "build/fixes/fixes-ann.xlsx"
    download = click_and_download(page, "#download-fixes")
    assert download.suggested_filename == workbook_path.name
    assert download.path().read_bytes() == workbook_path.read_bytes()


def test_longest_lists_refer_to_fixes_command(campaign, open_dashboard, monkeypatch):
    monkeypatch.setattr(fix_lists, "MAX_WORKBOOK_ROWS", 2)
    monkeypatch.setattr(fix_lists, "MAX_FIXES_IN_MESSAGE", 2)
    for annotator, video_id, fix_count in [("ann", "V1", 1), ("bob", "V2", 2), ("cy", "V3", 3)]:
        rows = [f"{index}.5,{index + 1},woman,hop," for index in range(fix_count)]
        campaign.submit(f"{annotator}/{video_id}.csv", "0,10,d1,run,", *rows)
    campaign.run("build")
    page = open_dashboard(campaign)
    for annotator, has_workbook, expected_text in [
        ("ann", True, "Fix video V1, row 3"),
        ("bob", False, "Fix video V2, rows 3, 4"),
        ("cy", False, "The attached workbook lists them."),
    ]:
        page.get_by_label(f"List of fixes for {annotator}").click()
        assert expected_text in page.input_value("#fixes textarea")
        expect(page.locator("#download-fixes")).to_be_visible(visible=has_workbook)
        expect(page.locator("#fixes-truncated")).to_be_visible(visible=not has_workbook)
        page.click("#close-fixes")


def test_copied_file_is_named_to_both_authors_anonymously(campaign_with_errors, open_dashboard):
    page = open_dashboard(campaign_with_errors)
    for name, other_name in [("bob", "cy"), ("cy", "bob")]:
        page.get_by_label(f"List of fixes for {name}").click()
        message = page.input_value("#fixes textarea")
        page.click("#close-fixes")
        assert (message.count("V2.csv"), other_name in message) == (1, False)


def test_libreoffice_reads_cells_verbatim(campaign_with_errors, open_dashboard, program, tmp_path):
    page = open_dashboard(campaign_with_errors)
    page.select_option("#annotator", "dee")
    click_and_download(page, "#download-matches").save_as(tmp_path / "findings.csv")
    page.get_by_label("List of fixes for dee").click()
    click_and_download(page, "#download-fixes").save_as(tmp_path / "fixes.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
    # Excel detects UTF-8 from the byte order mark; headless LibreOffice needs its code, 76.
    # The last option enables the detection of dates and numbers, as in Excel.
    assert (tmp_path / "findings.csv").read_bytes().startswith(codecs.BOM_UTF8)
    for name, arguments in {
        "findings": ["--infilter=CSV:44,34,76,1,,1033,false,true", "findings.csv"],
        "fixes": ["fixes.xlsx"],
    }.items():
        subprocess.run(command + arguments, cwd=tmp_path, check=True, timeout=300)
        exported_cells = [
            (row["video_id"].removeprefix("\t"), row["object"].removeprefix("\t"))
            for row in read_workbook_records(tmp_path / f"out/{name}.xlsx")
            if row["row"]
        ]
        assert list(dict.fromkeys(exported_cells)) == [
            ("00710", object_text) for object_text in AUTO_CONVERTED_TEXTS
        ]


def test_findings_csv_has_no_formula_when_split_on_semicolons(campaign_with_errors, open_dashboard):
    page = open_dashboard(campaign_with_errors)
    page.select_option("#annotator", "eve")
    download = click_and_download(page, "#download-matches")
    text = download.path().read_text("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=";") for cell in row]
    assert "\t=1+1" in cells
    assert not [cell for cell in cells if cell.lstrip('"').startswith(("=", "+", "-", "@"))]


def test_resolved_warning_is_excluded_from_fixes(campaign_with_errors):
    campaign = campaign_with_errors
    fixes = read_workbook_records(campaign.root / "build/fixes/fixes-fay.xlsx")
    assert [fix["predicate"] for fix in fixes] == ["touch"]
    [rule] = [rule for rule in read_metrics(campaign)["rules"] if rule["rule"] == "own-object"]
    assert (rule["severity"], rule["findings"], rule["settled"]) == ("warning", 2, 1)
    page = (campaign.root / "build/dashboard.html").read_text("utf-8")
    assert "subject and object are the same person (1 row)" in page


def test_annotator_requests_do_not_mention_settings():
    sections = "|".join(Settings.model_fields)
    setting_pattern = re.compile(
        rf"\b({sections})\.\w|\[({sections})\]|setting|scenefold|submissions/"
    )
    for suite in ("rows", "annotations", "files"):
        for rule in load_builtin_rules(suite):
            if rule.request and rule.severity != "info":
                assert not setting_pattern.search(f"{rule.message} {rule.request}"), rule.rule


def test_fixes_command_requires_build(campaign):
    result = campaign.run("fixes")
    assert (result.exit_code, "scenefold build" in result.output) == (2, True)
