"""Test how the dashboard, `fixes` and `status` report the files that cannot be used."""

import json

from playwright.sync_api import expect

from campaigns import HEADER, Campaign
from dashboards import read_workbook_records
from scenefold.formats.spreadsheets.workbooks import read_worksheets

STRAY_FILES = {"notes.txt": "Done by Monday.", "README.md": "# Hi", "a.docx": "PK", "V2.csv": ""}
COPIED_ROWS = ["0,4,d1,run,", "4,9,d1,sit,", "9,15,d1,eat,", "15,20,d1,nap,"]


def read_fix_lists(campaign, page, annotator):
    """Return the message to `annotator` on `page`, and the text of their workbook from `fixes`."""
    page.get_by_label(f"List of fixes for {annotator}", exact=True).click()
    message = page.input_value("#fixes textarea")
    page.click("#close-fixes")
    records = read_workbook_records(campaign.root / f"build/fixes/fixes-{annotator}.xlsx")
    return message, " ".join(str(cell) for record in records for cell in record.values())


def test_unreadable_files_are_reported_and_do_not_block(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    (campaign.root / "submissions/bob").mkdir()
    for name, text in STRAY_FILES.items():
        (campaign.root / "submissions/bob" / name).write_text(text)

    output = campaign.build()
    assert "Published 1.0.0" in output
    assert "4 files could not be read" in output
    assert "submissions/bob/README.md" in output
    status_json = campaign.run("status", "--json").output
    assert all(f"submissions/bob/{name}" in status_json for name in STRAY_FILES)
    assert "4 files could not be read" in (campaign.root / "build/dashboard.html").read_text(
        "utf-8"
    )

    assert campaign.run("fixes").exit_code == 0
    worksheets = read_worksheets((campaign.root / "build/fixes/fixes-bob.xlsx").read_bytes())
    assert [row[0] for row in worksheets["fixes"].grid[1:]] == sorted(STRAY_FILES)


def test_list_names_unusable_file_instead_of_asking_for_its_video(tmp_path, open_dashboard):
    campaign = Campaign.create(tmp_path, {"V1": 20, "V2": 20})
    expected_errors = {
        "ann": ("V1.csv", "same, as another annotator's"),
        "bob": ("V1.csv", "same, as another annotator's"),
        "cy": ("V1_final.xlsx", "corrupt"),
        "dee": ("V1.csv", "It has no labels"),
        "eve": ("work.csv", "it is empty"),
        "fay": ("V7.csv", "no video V7"),
        "hal-2": ("hal-2-1.xlsx", "not in an annotator's directory"),
    }
    campaign.configure(kits={"annotators_per_video": len(expected_errors) + 1})
    assert campaign.run("kits", "--annotators", ",".join([*expected_errors, "hal"])).exit_code == 0
    campaign.submit("ann/V1.csv", *COPIED_ROWS)
    campaign.submit("bob/V1.csv", *COPIED_ROWS)
    campaign.submit("cy/V1_final.xlsx").write_bytes(b"PK\3\4")
    campaign.submit("dee/V1.csv")
    campaign.submit("eve/work.csv").write_bytes(b"")
    campaign.submit("fay/V7.csv", "0,9,d1,run,")
    (tmp_path / "kits/hal-2/hal-2-1.xlsx").rename(tmp_path / "submissions/hal-2-1.xlsx")
    campaign.run("build")
    assert campaign.run("fixes").exit_code == 0

    page, status_text = open_dashboard(campaign), campaign.run("status").output
    for annotator, (file_name, error_text) in expected_errors.items():
        expect(page.locator("#annotators tr", has_text=annotator + file_name)).to_have_count(1)
        assert f"  {annotator}: {file_name}" in status_text
        for text in read_fix_lists(campaign, page, annotator):
            assert file_name in text
            assert error_text in text
            assert "Not yet submitted: V1" not in text
            assert ("Not yet submitted: V2." in text) == file_name.startswith("V1")
            assert not [name for name in expected_errors.keys() - {annotator} if f"{name}/" in text]
    assert all("Not yet submitted: V1, V2." in t for t in read_fix_lists(campaign, page, "hal"))
    assert "Remind hal (2), " in status_text
    assert "eve (work.csv cannot be read)" in status_text


def test_authors_of_unreadable_shared_file_stay_listed(campaign, open_dashboard):
    rows = [("ann", 0, 9, "d1", "run", ""), ("bob", 1, 10, "d1", "sit", "")]
    path = campaign.submit("team/V1.csv", *rows, header=("coder", *HEADER))
    campaign.submit("cy/V2.csv", "0,20,d1,nap,")
    campaign.build()
    path.write_bytes(b"")
    campaign.build(expected_exit_code=1)
    assert campaign.run("fixes").exit_code == 0

    page = open_dashboard(campaign)
    for annotator in ("ann", "bob", "team"):
        for text in read_fix_lists(campaign, page, annotator):
            assert "V1.csv" in text
            assert "it is empty" in text
    expect(page.locator("#annotators tr", has_text="bob")).to_contain_text("(author unknown)")
    expect(page.locator("#annotators tr", has_text="cy")).to_contain_text("Nothing to send")
    annotators = json.loads(campaign.run("status", "--json").output)["annotators"]
    assert [entry["unusable_file_count"] for entry in annotators] == [1, 1, 1, 0]
