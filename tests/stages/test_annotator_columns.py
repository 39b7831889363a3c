"""Test sheets that name each row's annotator in a column."""

import re
import shutil

import pytest

from campaigns import HEADER, REPOSITORY, write_csv
from scenefold.stages.ingest.annotator_columns import qualify_name, resolve_annotators
from spreadsheet_files import run_read_command, write_xlsx

CODER_HEADER = (*HEADER, "Coder")


def test_each_coder_is_one_annotator_across_files(campaign):
    campaign.submit("lab/V2.csv", "1,3,d1,nod,, a ", "5,7,d1,sit,,", header=CODER_HEADER)
    shutil.copy(REPOSITORY / "tests/inputs/two-coders.csv", campaign.root / "submissions/lab")
    rows = [(1, 3, "d1", "hop", "", "b"), (1, 4, "d1", "hop", "", 1), (6, 9, "d1", "cry", "", "")]
    write_xlsx(campaign.root / "submissions/lab/V3.xlsx", {"Sheet1": [CODER_HEADER, *rows]})
    campaign.configure(gate={"max_quarantined_percent": 100})
    campaign.build()
    annotators = {
        (row["video_id"], row["row"]): row["annotator"] for row in campaign.read_build_table("rows")
    }
    assert [annotators[key] for key in sorted(annotators)] == [*"ABABAAB1", "lab"]
    assert campaign.read_release_table("labels", "predicate", "support", "consensus") == [
        ("wave", 2, True),
        ("sit", 1, False),
        ("nod", 1, True),
        ("sit", 1, True),
        ("hop", 2, True),
    ]


def test_single_coder_keeps_directory_name_and_pseudonym(campaign):
    campaign.submit("ann/V1.csv", "1,3,d1,nod,,AB", header=CODER_HEADER)
    campaign.submit("ann/V2.csv", "1,3,d1,sit,")
    campaign.submit("ann/V3.csv", "1,3,d1,hop,,a.b.", header=CODER_HEADER)
    campaign.configure(reading={"columns": {"annotator": []}})
    campaign.build()
    pseudonyms, tables = (
        (campaign.root / "pseudonyms.json").read_text(),
        campaign.read_release_bytes(),
    )
    campaign.configure(reading={})
    campaign.build()
    assert {row["annotator"] for row in campaign.read_build_table("rows")} == {"ann"}
    assert (campaign.root / "pseudonyms.json").read_text() == pseudonyms
    assert campaign.read_release_bytes()["provenance.parquet"] == tables["provenance.parquet"]


@pytest.mark.parametrize(
    ("entries", "known_names", "configured_names", "expected_names"),
    [
        ("lab/A lab/B", [], {}, "A B"),
        ("ann/AB lab/ab lab/CD", [], {}, "ann ann CD"),
        ("bob lab/Bob lab/Cy", [], {}, "bob Cy"),
        ("round1/A round2/A", [], {}, "- -"),
        ("round1/A round2/A", [], {"A": "ann"}, "ann ann"),
        ("r1/A r2/A", ["r1"], {"r2/A": "r1"}, "r1 r1"),
        ("lab/A lab/B lab/ ann/C ann/ bob/", [], {}, "A B - ann ann bob"),
        ("lab/José lab/Jose lab/c01 lab/c1 lab/c10", [], {}, "Jose Jose c01 c01 c10"),
        ("round1/A round2/A", ["round2"], {}, "- round2"),
        ("ann/1 bob/1", ["ann", "bob"], {}, "ann bob"),
        ("lab/AB lab/Ab lab/01 lab/1", ["ab"], {}, "ab ab 01 01"),
        ("lab/A lab/B", ["lab"], {"a": "lab"}, "lab B"),
    ],
)
def test_names_are_resolved_across_directories(
    entries, known_names, configured_names, expected_names
):
    """In `expected_names`, - stands for quarantined rows."""
    annotators = [
        qualify_name(*entry.split("/")) if "/" in entry else entry for entry in entries.split()
    ]
    table = resolve_annotators(annotators, configured_names, known_names)
    names = {
        row["annotator"]: "-" if row["reason"] else row["resolved_name"]
        for row in table.to_pylist()
    }
    assert [names[name] for name in annotators if name in names] == expected_names.split()


def test_configured_header_selects_the_annotator_column(campaign):
    rows = ["1,3,d1,nod,,X,A", "1,3,d1,sit,,X,B"]
    path = campaign.submit("lab/V1.csv", *rows, header=(*CODER_HEADER, "Kodierer"))
    campaign.configure(reading={"columns": {"annotator": ["Kodierer"]}})
    assert "2 annotators: A, B" in run_read_command(path, "--workspace", campaign.root).stderr


def test_name_shared_by_directories_is_quarantined_until_configured(campaign):
    campaign.submit("ann/V1.csv", "1,3,d1,nod,,1", header=CODER_HEADER)
    campaign.submit("bob/V1.csv", "1.2,3,d1,nod,,1", header=CODER_HEADER)
    campaign.submit("lab/V2.csv", "1,3,d1,sit,,A", "5,7,d1,hop,,B", header=CODER_HEADER)
    campaign.submit("lab/V3.csv", "1,3,d1,cry,,", header=CODER_HEADER)
    campaign.configure(gate={"max_quarantined_percent": 100})
    for _ in range(2):  # The first build's pseudonyms must not end the quarantine.
        campaign.build()
        assert campaign.read_release_table("labels", "predicate") == [("sit",), ("hop",)]
    messages = " ".join(finding["message"] for finding in campaign.read_build_table("findings"))
    assert 'annotators = { "ann/1" = "", "bob/1" = "" }' in messages
    campaign.configure(reading={"tools": {"annotators": {"ann/1": "ann", "bob/1": "bob"}}})
    campaign.build()
    assert ("nod", 2) in campaign.read_release_table("labels", "predicate", "support")


def test_placeholder_or_list_of_names_is_quarantined(tmp_path):
    names = ["Ann", "Jean-Luc", "田中", '"', "〃", "?", "NA", "n/a", "Ann & Bob", "Ann and Bob", ""]
    rows = [(index, index + 1, "d1", "nod", "", name) for index, name in enumerate(names)]
    message = run_read_command(write_csv(tmp_path / "V1.csv", [CODER_HEADER, *rows])).stderr
    assert re.findall(r"row (\d+): error row-held", message) == list(map(str, range(5, 13)))
    assert "3 annotators" in message


@pytest.mark.parametrize(
    "header", ["Annotated by", "Coder initials", "WorkerId", "user", "アノテーター", "評定者名"]
)
def test_annotator_header_is_recognized(tmp_path, header):
    rows = [(*HEADER, header), (1, 3, "d1", "nod", "", "A"), (1, 4, "d1", "nod", "", "B")]
    assert "2 annotators: A, B" in run_read_command(write_csv(tmp_path / "V1.csv", rows)).stderr
