"""Read references, score annotators against them, and keep them out of the release."""

import json
import shutil
import zipfile

import pytest

from campaigns import HEADER, Campaign, write_csv
from scenefold import open_release
from scenefold.core.errors import DataError
from scenefold.formats.catalog import parse_actions_column
from scenefold.formats.class_table import parse_class_table

VIDEO_IDS = [f"V{number}" for number in range(1, 9)]
PREDICATES = ["run", "sit", "wave", "jump"]
VIDEO_HEADER = ("video_id", *HEADER)
CATALOG_ACTIONS = {
    "V1": "c1 10 14;c2 20 24;c3 30 70;c1 50 52;c9 1 2;c9 3 4;c1 9 8;c1 60 61;c2 x",
    "V2": "c4 5 8;c1 10 14",
    "UNANNOTATED": "c1 1 2",
}
CLASSES = [
    ("class", "predicate", "object"),
    ("c1", "Run", ""),
    ("C2", "be seated", ""),
    ("c2", "sit", ""),
    ("c3", "hold", "cup"),
    ("c4", "hold", ""),
    ("c5", "hold", "cup"),
]


def generate_rows(video_ids, predicates=PREDICATES, offset=0):
    """Return one row per video and predicate, `offset` seconds later than the expert's."""
    return [
        (video_id, 10 * index + offset, 10 * index + 4 + offset, "d1", predicate, "")
        for video_id in video_ids
        for index, predicate in enumerate(predicates, 1)
    ]


def write_reference(campaign, name, rows):
    write_csv(campaign.root / "references" / name, [VIDEO_HEADER, *rows])


def read_scores(campaign, reference):
    rows = campaign.read_build_table("reference_scores")
    return {row["annotator"]: row for row in rows if row["reference"] == reference}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Return a campaign built without references, and a copy that was built with them."""
    directory = tmp_path_factory.mktemp("references")
    campaign = Campaign.create(directory / "plain")
    videos = [(id, 60, CATALOG_ACTIONS.get(id, "")) for id in [*VIDEO_IDS, "UNANNOTATED"]]
    write_csv(campaign.root / "catalog.csv", [("id", "length", "actions"), *videos])
    extra_rows = [("V1", 31, 33, "d2", "hold", "mug"), ("V2", 6, 7, "d1", "hold", "cup")]
    # Each video has one annotator.
    rows_by_annotator = {
        "ann": [*generate_rows(VIDEO_IDS[:4]), *extra_rows],
        "bob": generate_rows(VIDEO_IDS[4:], PREDICATES[:2], offset=2),
    }
    for annotator, rows in rows_by_annotator.items():
        campaign.submit(f"{annotator}/all.csv", *rows, header=VIDEO_HEADER)
    words = [
        ("role", "word", "relation", "target"),
        ("predicate", "sprint", "same", "run"),
        ("object", "mug", "kind", "cup"),
    ]
    result = campaign.run("words", "--accept", write_csv(directory / "words.csv", words))
    assert result.exit_code == 0, result.output
    scored = campaign.copy(directory)
    campaign.build()

    write_reference(scored, "ann/all.csv", generate_rows(VIDEO_IDS[:4]))
    write_reference(
        scored,
        "expert/gold.csv",
        [
            *generate_rows(VIDEO_IDS[4:], ["sprint", "ＳＩＴ", "wave", "secret"]),
            ("V5", 9, 8, "d1", "run", ""),
            ("UNANNOTATED", 1, 70, "d1", "run", ""),
        ],
    )
    write_reference(scored, "idle/V8.csv", [("V8", "", "", "", "nothing happens", "")])
    write_reference(scored, "loose.csv", generate_rows(["V1"]))
    (scored.root / "references/expert/broken.xlsx").write_bytes(b"PK\x03\x04")
    write_csv(scored.root / "classes.csv", CLASSES)
    scored.configure(references={"classes": "classes.csv"})
    return campaign, scored, scored.build()


def test_references_change_nothing_but_the_scores(builds):
    plain, scored, _ = builds
    assert scored.read_release_bytes() == plain.read_release_bytes()
    expected, actual = (open_release(campaign.root).manifest for campaign in (plain, scored))
    for field in ("counts", "inputs", "settings"):
        assert getattr(actual, field) == getattr(expected, field)
    for table in ("selection", "spellings", "queue", "findings", "files", "rows", "assignments"):
        assert scored.read_build_table(table) == plain.read_build_table(table)
    pseudonyms = [(campaign.root / "pseudonyms.json").read_text() for campaign in (plain, scored)]
    assert pseudonyms[0] == pseudonyms[1]
    for path in scored.root.glob("releases/*/*.*"):
        assert b"expert" not in path.read_bytes()
    assert plain.read_build_table("reference_scores") == []
    assert 'id="references"' not in (plain.root / "build/dashboard.html").read_text("utf-8")


def test_every_reference_row_and_file_is_accounted_for(builds):
    _, scored, _ = builds
    files = scored.read_build_table("reference_files")
    rows = [row for row in scored.read_build_table("reference_rows") if "gold" in row["file"]]
    assert [file["rows"] for file in files] == [16, 0, 18, 1, 0]
    assert sorted(row["status"] for row in rows) == ["quarantined", *["used"] * 17]
    assert (rows[0]["end_time"], rows[0]["repaired"]) == (60, True)
    errors = {
        (finding["rule"], finding["file"], finding["row"]): finding
        for finding in scored.read_build_table("reference_findings")
        if finding["severity"] == "error"
    }
    assert errors.keys() == {
        ("file-unreadable", "references/expert/broken.xlsx", None),
        ("file-unreadable", "references/loose.csv", None),
        ("end-before-start", "references/expert/gold.csv", 18),
        ("catalog-action-malformed", "catalog.csv", 2),
    }
    assert "submissions" not in json.dumps(list(errors.values()))


def test_annotators_are_scored_against_each_expert(builds):
    _, scored, _ = builds
    # The reference `ann` has the rows of the annotator `ann`, who is not reported as a copier.
    (own,) = read_scores(scored, "ann").values()
    assert (own["annotator"], own["videos"], own["recall"], own["time_offset"]) == ("ann", 4, 1, 0)
    assert own["unsupported"] == pytest.approx(2 / 18, abs=1e-3)
    (late,) = read_scores(scored, "expert").values()
    assert (late["annotator"], late["found"], late["reference_labels"]) == ("bob", 8, 16)
    assert (late["recall"], late["time_offset"], late["boundary_spread"]) == (0.5, 2, 0)
    assert late["recall_low"] <= 0.5 <= late["recall_high"]
    assert late["unsupported"] is None  # Eight labels are too few.
    assert read_scores(scored, "idle")["bob"]["reference_labels"] == 0


def test_references_diagnose_annotators_who_have_no_partner(builds):
    plain, scored, _ = builds
    assert [row["recall"] for row in plain.read_build_table("annotator_quality")] == [None, None]
    quality = scored.read_build_table("annotator_quality")
    assert [(row["annotator"], row["diagnoses"]) for row in quality] == [
        ("ann", []),
        ("bob", ["misses_actions", "time_offset"]),
    ]
    examples = scored.read_build_table("annotator_examples")
    assert {row["diagnosis"] for row in examples} == {"misses_actions", "time_offset"}


def test_catalog_actions_give_coverage_and_scores(builds):
    _, scored, _ = builds
    coverage = scored.read_build_table("reference_coverage")
    assert [(row["scope"], row["name"], row["covered"], row["actions"]) for row in coverage] == [
        ("campaign", None, 5, 6),
        ("class", "c1", 2, 3),
        *(("class", name, 1, 1) for name in ("c2", "c3", "c4")),
        ("video", "V1", 3, 4),
        ("video", "V2", 2, 2),
        ("annotator", "ann", 5, 6),
    ]
    score = read_scores(scored, "(catalog)")["ann"]
    assert (score["videos"], score["found"], score["reference_labels"]) == (2, 5, 6)
    findings = scored.read_build_table("reference_findings")
    assert [(row["rule"], row["value"]) for row in findings if row["reference"] == "(catalog)"] == [
        ("catalog-action-malformed", "c2 x"),
        ("catalog-action-span", "c1 9 8"),
        ("catalog-action-span", "c1 60 61"),
        ("catalog-class-unknown", "c9"),
    ]


def test_build_status_and_dashboard_report_the_references(builds):
    _, scored, build_output = builds
    assert "references/expert/gold.csv, row 18: The end time 8 s is before" in build_output
    output = " ".join(scored.run("status").stdout.split())
    assert "bob against expert: found 8 of 16 labels in 4 videos, recall 0.50" in output
    assert "cover 83.3% of the catalog's 6 actions" in output
    assert "Most often missed: Run (1)." in output
    references = json.loads(scored.run("status", "--json").stdout)["references"]
    assert references["scores"] == scored.read_build_table("reference_scores")
    dashboard = (scored.root / "build/dashboard.html").read_text("utf-8")
    assert "references/expert/gold.csv, row 18" in dashboard
    assert "The labels cover <b>83.3%</b>" in dashboard


def test_changed_reference_rebuilds_the_scores(builds, tmp_path, monkeypatch):
    campaign = builds[1].copy(tmp_path)
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "10")
    campaign.build()
    for table in ("reference_scores", "reference_coverage", "annotator_quality"):
        assert campaign.read_build_table(table) == builds[1].read_build_table(table)

    shutil.rmtree(campaign.root / "references/expert")
    write_reference(campaign, "expert/gold.csv", generate_rows(VIDEO_IDS[4:], offset=3))
    write_csv(campaign.root / "classes.csv", [*CLASSES, ("c6", "", "cup")])
    campaign.build()
    assert read_scores(campaign, "expert")["bob"]["time_offset"] == -1
    finding = campaign.read_build_table("reference_findings")[-1]
    assert (finding["rule"], finding["file"]) == ("class-table-unusable", "classes.csv")
    assert "row 8 has no predicate" in finding["message"]
    assert campaign.read_build_table("reference_coverage") == []
    assert campaign.list_versions() == ["1.0.0"]


def test_only_labels_in_a_class_can_be_unsupported_by_the_catalog(campaign):
    actions = ";".join(f"c3 {10 * index} {10 * index + 4}" for index in range(9))
    write_csv(campaign.root / "catalog.csv", [("id", "length", "actions"), ("V1", 200, actions)])
    write_csv(campaign.root / "classes.csv", CLASSES)
    campaign.configure(references={"classes": "classes.csv"})
    # Each `hold cup` is in three classes, and counts once. The last one has no action.
    campaign.submit(
        "ann/V1.csv",
        *(f"{start},{start + 4},d1,hold,cup" for start in [*range(0, 90, 10), 150]),
        *(f"{start},{start + 4},d1,dance," for start in range(0, 90, 10)),
    )
    campaign.build()
    assert read_scores(campaign, "(catalog)")["ann"]["unsupported"] == 0.1


def test_actions_are_read_from_each_part_of_charades_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "Charades.zip", "w") as archive:
        for part in ("train", "test"):
            content = f"id,descriptions,actions,length\n{part}1,A person.,c{part} 1 2,30\n"
            archive.writestr(f"Charades/Charades_v1_{part}.csv", content)
    cells = parse_actions_column("Charades.zip", (tmp_path / "Charades.zip").read_bytes(), "all")
    assert cells.select(["video_id", "actions"]).to_pydict() == {
        "video_id": ["train1", "test1"],
        "actions": ["ctrain 1 2", "ctest 1 2"],
    }
    with pytest.raises(DataError, match="no `actions` column"):
        parse_actions_column("catalog.csv", b"id,length\nV1,30\n", "test")


def test_class_table_is_parsed_from_spreadsheet_export():
    content = "Classes\r\n\r\nObject;Class;Predicate\r\n-;C001; 走る\r\n".encode("utf-16")
    assert parse_class_table(content).to_pylist() == [
        {"class": "c001", "predicate": "走る", "object": None}
    ]
    with pytest.raises(DataError, match="row 2 has a control character"):
        parse_class_table(b"class,predicate,object\nc1,ho\x1bld,cup\n")
