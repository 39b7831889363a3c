"""Test that decisions made through the review API are logged, validated and applied by builds."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from campaigns import HEADER, Campaign
from review_client import (
    LABEL_FIELDS,
    ReviewClient,
    build_without_quarantine_limit,
    convert_to_queue_row,
    make_triplet,
)

ANN_ROWS = ["0,4,d1,run,", "2,6,d1,hold,cup", "7,11,d2,wave,"]
BOB_ROWS = ["1,8,d1,run,", "2,6,d1,hold,mug"]
RUN_FILTER = {"predicate": "run"}


@pytest.fixture
def reviewer(campaign):
    campaign.submit("ann/V1.csv", *ANN_ROWS)
    campaign.submit("bob/V1.csv", *BOB_ROWS)
    build_without_quarantine_limit(campaign)
    return ReviewClient(campaign)


def read_build_counts(campaign):
    return json.loads((campaign.root / "build/summary.json").read_bytes())["counts"]


def read_log_records(campaign):
    log_paths = sorted(campaign.root.glob("decisions/*.jsonl"))
    return [json.loads(line) for path in log_paths for line in path.read_bytes().splitlines()]


def test_decision_is_logged_as_json_and_applies_after_rows_move(campaign, reviewer):
    reviewer.record_decision("retime", where=RUN_FILTER, spans=[[1, 5]], why="止まるのは 0:05")
    reviewer.record_decision("reject", where={"predicate": "wave"})
    first_record = read_log_records(campaign)[0]
    assert (first_record["format"], first_record["by"], first_record["why"]) == (
        3,
        "Mika",
        "止まるのは 0:05",
    )
    assert first_record["rows"][0] == {
        "annotator": "ann",
        "start": 0,
        "end": 4,
        "subject": "d1",
        "predicate": "run",
    }

    (campaign.root / "submissions/ann/V1.csv").unlink()
    moved_rows = ["V1,0:07,0:11,d2,wave,φ", "V1,0:02,0:06,d1,hold,cup", "V1,0:00,0:04,d1,run,φ"]
    campaign.submit("ann/week 2/all.csv", *moved_rows, header=("video_id", *HEADER))
    catalog_path = campaign.root / "catalog.csv"
    catalog_path.write_text(
        catalog_path.read_text().replace("10.4", "10.7")
    )  # Changes the wave's clipping.
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", *LABEL_FIELDS[:2], "predicate", "support")[0] == (
        1,
        5,
        "run",
        2,
    )
    spans = campaign.read_release_table("provenance", "start_time", "end_time")
    assert sorted(spans) == [(0, 4), (1, 8), (2, 6), (2, 6)]
    expected_counts = {
        "published": 4,
        "rejected": 1,
        "decisions": 2,
        "stale_decisions": 0,
        "reviewed": 1,
    }
    assert expected_counts.items() <= read_build_counts(campaign).items()
    assert "row-decided" in campaign.get_failed_rules()


def test_decision_is_stale_until_edited_rows_are_restored(campaign, reviewer):
    decision_id = reviewer.record_decision("retime", where=RUN_FILTER, spans=[[1, 5]])
    campaign.submit("bob/V1.csv", "1,7,d1,run,", BOB_ROWS[1])
    assert "Stale decisions" in campaign.build(1)
    (finding,) = [
        row for row in campaign.read_build_table("findings") if row["rule"] == "correction-stale"
    ]
    assert (finding["value"], finding["video_id"]) == (decision_id, "V1")
    assert reviewer.get_queue_kinds()[0] == "stale"

    campaign.submit("bob/V1.csv", *BOB_ROWS)
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", *LABEL_FIELDS)[0] == (1, 5, "d1", "run", None)
    reviewer.record_decision("reject", where=RUN_FILTER)
    build_without_quarantine_limit(campaign)  # Rejected rows do not count as lost at the gate.
    assert ("run",) not in campaign.read_release_table("labels", "predicate")
    assert read_build_counts(campaign)["rejected_by_decision"] == 2


def test_new_row_does_not_change_decided_span(campaign, reviewer):
    reviewer.record_decision("retime", where=RUN_FILTER, spans=[[1, 5]])
    campaign.submit("cy/V1.csv", "3,9,d1,run,")
    build_without_quarantine_limit(campaign)
    assert [label[:2] for label in reviewer.get_labels() if "run" in label] == [(1, 5), (3, 9)]
    assert reviewer.get_queue_kinds()[0] == "overlap"
    reviewer.record_decision("retime", where={"annotator": "cy"}, spans=[[1, 5]])
    assert next(label["support"] for label in reviewer.get_video()["labels"]) == 3


def test_swap_is_stale_after_annotator_adds_row(campaign, reviewer):
    reviewer.record_decision("swap", annotator_scope="bob", people=["d1", "d2"])
    assert (1, 8, "d2", "run", None) in reviewer.get_labels()
    campaign.submit("bob/V1.csv", *BOB_ROWS, "8,9,d2,nod,")
    campaign.build(1)
    assert read_build_counts(campaign)["stale_decisions"] == 1


def test_agreement_reflects_spell_but_not_merge_or_reject(campaign, reviewer):
    reviewer.record_decision(
        "merge", where=RUN_FILTER, spans=[[0, 8]], triplet=make_triplet("d1", "run")
    )
    reviewer.record_decision("reject", where={"predicate": "wave"})
    reviewer.record_decision("spell", None, field="object", words=["cup", "mug"], spelling="cup")
    reviewer.record_decision("spell", None, field="predicate", words=["jog"], spelling="run")
    build_without_quarantine_limit(campaign)
    assert (
        read_build_counts(campaign)["agreement"],
        read_build_counts(campaign)["stale_decisions"],
    ) == (2 / 5, 1)
    assert reviewer.get_queue_kinds() == ["stale"]


def test_declined_proposal_is_not_queued_again(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "5,9,d2,sit,", "0,9,d3,read,Polish")
    campaign.submit("bob/V1.csv", "0,4,d2,run,", "5,9,d1,sit,", "0,9,d3,read,polish")
    build_without_quarantine_limit(campaign)
    reviewer = ReviewClient(campaign)
    assert reviewer.get_queue_kinds() == ["swap", *["lone"] * 4]
    reviewer.record_decision("keep_spelling", None, field="object", words=["Polish", "polish"])
    reviewer.record_decision("keep_people", annotator_scope="bob", people=["d1", "d2"])
    assert reviewer.get_queue_kinds() == ["other_words", *["lone"] * 4]
    build_without_quarantine_limit(campaign)
    assert [item["kind"] for item in campaign.read_build_table("queue")] == [
        "other_words",
        *["lone"] * 4,
    ]
    assert len(campaign.read_release_table("labels")) == 6


@pytest.mark.parametrize(
    ("corrupt_line", "expected_message"),
    [
        (lambda line: line[:-9], "Invalid JSON"),
        (lambda line: line.replace('"format":1', '"format":99'), "format"),
        (lambda line: line.replace("confirm", "retime"), "spans: Field required"),
        (lambda line: line.replace("confirm", "reject"), "another decision has the same id"),
    ],
)
def test_corrupt_log_line_is_reported_with_file_and_line(campaign, corrupt_line, expected_message):
    line = json.dumps(
        {"format": 1, "id": "1", "at": "2030-01-01T00:00:00Z", "kind": "confirm", "by": "Mika"}
        | {"rows": [{"annotator": "ann"}]},
        separators=(",", ":"),
    )
    campaign.submit("ann/V1.csv", *ANN_ROWS)
    text = f"\ufeff{line}\r\n\r\n{corrupt_line(line)}"
    (campaign.root / "decisions/mika.jsonl").write_bytes(text.encode())
    result = campaign.run("build")
    assert result.exit_code == 1
    assert "decisions/mika.jsonl, line 3" in result.output
    assert expected_message in result.output
    assert campaign.list_versions() == []


def test_concurrent_decisions_are_all_recorded(campaign):
    campaign.submit("ann/V3.csv", *(f"{index},{index},d1,nod," for index in range(12)))
    build_without_quarantine_limit(campaign)
    reviewers = [ReviewClient(campaign, name) for name in ("Mika", "Mika", "Noor")]
    view = reviewers[0].get_video("V3")

    def reject_row_at(start_seconds):
        reviewers[start_seconds % 3].record_decision(
            "reject", "V3", {"start_time": start_seconds}, view=view
        )

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(reject_row_at, range(11)))
    assert len(read_log_records(campaign)) == 11
    assert [reviewer.get_labels("V3") for reviewer in reviewers] == [
        [(11, 11, "d1", "nod", None)]
    ] * 3

    conflict_response = reviewers[2].post_decision("confirm", "V3", {"start_time": 0}, view=view)
    assert conflict_response.status_code == 409
    assert "Mika has just changed these rows" in conflict_response.json()["detail"]


def test_fix_is_validated_and_can_be_undone(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "9,soon,d1,sit,")
    build_without_quarantine_limit(campaign)
    reviewer = ReviewClient(campaign)
    fix_fields = {"where": {"status": "quarantined"}, "triplet": make_triplet("d1", "ｓｉｔ ", "φ")}
    assert (
        "NOWHERE"
        in reviewer.post_decision("fix", spans=[[9, 10]], to_video="NOWHERE", **fix_fields).text
    )
    assert (
        reviewer.post_decision("fix", spans=[[15, 16]], to_video="V1", **fix_fields).status_code
        == 409
    )
    assert read_log_records(campaign) == []

    decision_id = reviewer.record_decision("fix", spans=[[9, 11]], to_video="V1", **fix_fields)
    build_without_quarantine_limit(campaign)
    row = campaign.read_build_table("rows")[1]
    assert (row["end_time"], row["status"], row["decision"]) == ("soon", "published", decision_id)
    assert campaign.read_release_table("labels", *LABEL_FIELDS)[1] == (9, 10.4, "d1", "sit", None)
    row_rule_ids = {
        finding["rule"] for finding in campaign.read_build_table("findings") if finding["row"] == 3
    }
    assert row_rule_ids == {"row-decided", "end-clipped"}

    reviewer.record_decision("undo", undoes=decision_id)
    assert reviewer.get_queue_kinds() == ["quarantined"]
    assert reviewer.post_decision("undo", undoes=decision_id).status_code == 409


def test_equal_fixes_are_not_reported_as_duplicates(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "9,soon,d1,sit,")
    campaign.submit("bob/V1.csv", "1,4,d1,run,", "10,9,d1,sit,")
    build_without_quarantine_limit(campaign)
    reviewer, sit_triplet = ReviewClient(campaign), make_triplet("d1", "sit")
    for annotator in ("ann", "bob"):
        row_filter = {"annotator": annotator, **sit_triplet}
        reviewer.record_decision(
            "fix", where=row_filter, spans=[[9, 10]], triplet=sit_triplet, to_video="V1"
        )
    build_without_quarantine_limit(campaign)
    assert {row["rule"] for row in campaign.read_build_table("findings") if row["row"]} == {
        "row-decided"
    }
    assert campaign.read_release_table("labels", "support") == [(2,), (2,)]


def test_reword_and_merge_reject_invalid_terms(campaign, reviewer):
    campaign.add_quarantine_rule("todo", "Unfinished.")
    for predicate, expected_message in (
        ("#REF!", "spreadsheet"),
        ("a" * 1001, "1,000 char"),
        ("todo", "Unfin"),
    ):
        triplet = make_triplet("d1", predicate)
        assert (
            expected_message
            in reviewer.post_decision("reword", where=RUN_FILTER, triplet=triplet).text
        )
        assert (
            expected_message
            in reviewer.post_decision(
                "merge", where=RUN_FILTER, spans=[[0, 8]], triplet=triplet
            ).text
        )
    assert read_log_records(campaign) == []
    reviewer.record_decision(
        "reword", where=RUN_FILTER, triplet=make_triplet("d1", "scratch", "d1")
    )  # Only a warning.


def test_move_transfers_sheet_to_another_video(campaign):
    rows = ["0,4,d1,run,", "5,11,d2,sit,sofa", "3,1,d1,nod,", "25,26,d1,wave,"]
    sheet_path = campaign.submit("ann/V7.csv", *rows)
    campaign.submit("bob/V7.csv", "1,2,d1,jump,")
    campaign.submit("bob/V1.csv", "1,5,d1,run,")
    build_without_quarantine_limit(campaign)
    reviewer, sheet = ReviewClient(campaign), {"file": "submissions/ann/V7.csv", "sheet": None}
    for video_id in ("V8", "v1", "OTHER"):
        response = reviewer.post_decision("move", "V7", sheet_scope=sheet, to_video=video_id)
        assert f"No selected video has the id {video_id}" in response.text
    assert (
        "another video"
        in reviewer.post_decision("move", "V7", sheet_scope=sheet, to_video="V7").text
    )

    decision_id = reviewer.record_decision("move", "V7", sheet_scope=sheet, to_video="V1")
    expected_labels = [(0, 5, "d1", "run", None), (5, 10.4, "d2", "sit", "sofa")]
    assert reviewer.get_labels() == expected_labels
    assert [row["predicate"] for row in reviewer.get_video("V7")["rows"]] == ["nod", "wave", "jump"]
    assert [
        (decision["kind"], decision["row_count"])
        for decision in reviewer.get_queue()["recent_decisions"]
    ] == [("move", 2)]
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", *LABEL_FIELDS) == expected_labels
    assert [
        row["row"] for row in campaign.read_build_table("findings") if row["rule"] == "end-clipped"
    ] == [3]

    sheet_path.rename(sheet_path.with_stem("V3"))
    assert "2 of the 3 published rows would be lost" in campaign.build(1)
    assert reviewer.get_queue_kinds().count("stale") == 2
    reviewer.record_decision("undo", undoes=decision_id)
    assert "stale" not in reviewer.get_queue_kinds()


def test_move_to_misspelled_video_quarantines_row(campaign, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video_id}.csv", "0,4,d1,run,")
    row = {"annotator": "ann", "start": 0, "end": 4, **make_triplet("d1", "run")}
    decision = {"format": 1, "id": "1", "at": "2030-01-01T00:00:00Z", "kind": "move", "by": "Mika"}
    decision |= {"video_id": "V2", "to_video": "v1", "rows": [row]}
    (campaign.root / "decisions/mika.jsonl").write_text(json.dumps(decision))
    build_without_quarantine_limit(campaign)
    rows = [(row["video_id"], row["status"]) for row in campaign.read_build_table("rows")]
    assert rows == [("V1", "published"), ("V3", "published"), ("v1", "quarantined")]


def test_move_with_incomplete_row_key_is_reported(campaign):
    decision = {"format": 1, "id": "1", "at": "2030-01-01T00:00:00Z", "kind": "move", "by": "Mika"}
    decision |= {"to_video": "V1", "rows": [{"annotator": "ann", "start": "soon"}]}
    (campaign.root / "decisions/mika.jsonl").write_text(json.dumps(decision))
    assert "decisions/mika.jsonl, line 1" in campaign.run("build").output


def test_review_server_and_sharded_build_match_unsharded_build(campaign, tmp_path, monkeypatch):
    monkeypatch.setattr("scenefold.core.parquet.ROW_GROUP_ROWS", 2)  # The server skips row groups.
    for video_id in ("V1", "V3"):
        campaign.submit(f"ann/{video_id}.csv", *ANN_ROWS)
        campaign.submit(f"bob/{video_id}.csv", *BOB_ROWS)
    invalid_rows = [",1,2,d1,nod,", "A,3,4,d1,nod,", "V3,6,5,d1,nod,", ",1,2,x,y,"]
    campaign.submit("cy/strays.csv", *invalid_rows, header=("video_id", *HEADER))
    build_without_quarantine_limit(campaign)
    reviewer, nod_triplet = ReviewClient(campaign), make_triplet("d1", "nod")
    for video_id, to_video, span in (
        (None, "V1", [1, 2]),
        ("A", "V2", [3, 4]),
        ("V3", "V1", [2, 6]),
    ):
        reviewer.record_decision(
            "fix", video_id, nod_triplet, spans=[span], triplet=nod_triplet, to_video=to_video
        )
    reviewer.record_decision("reject", None, {"subject": "x"})
    reviewer.record_decision("merge", "V1", nod_triplet, spans=[[1, 6]], triplet=nod_triplet)
    reviewer.record_decision("keep_apart", "V3", RUN_FILTER, spans=[[0, 4], [1, 8]])
    reviewer.record_decision(
        "reword", "V3", {"object": "mug"}, triplet=make_triplet("d1", "hold", "cup")
    )
    previewed_labels = [
        label for video_id in ("V1", "V2", "V3") for label in reviewer.get_labels(video_id)
    ]
    # The server proposes terms from the last build's rows, so a `reword` can outdate a proposal.
    previewed_items = [item for item in reviewer.get_queue()["items"] if item["kind"] != "words"]

    sharded_campaign = Campaign(shutil.copytree(campaign.root, tmp_path / "sharded"))
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", *LABEL_FIELDS) == previewed_labels
    assert campaign.read_build_table("queue") == list(map(convert_to_queue_row, previewed_items))
    assert campaign.run("verify").exit_code == 0
    assert [
        label for video_id in ("V1", "V2", "V3") for label in reviewer.get_labels(video_id)
    ] == previewed_labels
    assert [row["subject"] for row in reviewer.get_video(None)["rows"]] == ["x"]
    assert [reviewer.get_labels(video_id) for video_id in (None, "A", "V2")] == [
        [],
        [],
        [(3, 4, *nod_triplet.values())],
    ]
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    build_without_quarantine_limit(sharded_campaign)
    assert sharded_campaign.read_release_bytes() == campaign.read_release_bytes()
    for table_path in campaign.root.glob("build/*.parquet"):
        assert sharded_campaign.read_build_table(table_path.stem) == campaign.read_build_table(
            table_path.stem
        ), table_path.stem
    assert (
        read_build_counts(sharded_campaign)["published"],
        read_build_counts(sharded_campaign)["rejected"],
    ) == (13, 1)


def test_add_applies_to_video_without_valid_rows(campaign, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.submit("ann/V2.csv", "4,0,d1,run,")
    build_without_quarantine_limit(campaign)
    ReviewClient(campaign).record_decision(
        "add", "V2", spans=[[1, 2]], triplet=make_triplet("d1", "nod")
    )
    build_without_quarantine_limit(campaign)
    assert campaign.read_release_table("labels", "video_id", "predicate") == [
        ("V1", "run"),
        ("V2", "nod"),
    ]


def test_new_decision_rebuilds_only_its_shard(campaign, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    for video_id in ("V1", "V2"):
        campaign.submit(f"ann/{video_id}.csv", *ANN_ROWS)
    build_without_quarantine_limit(campaign)

    ReviewClient(campaign).record_decision("retime", "V2", RUN_FILTER, spans=[[1, 5]])
    missed_steps = re.findall(r"^(\w+\[\d+]).*miss$", campaign.run("build", "-v").stderr, re.M)
    shard_steps = ["merge_rows", "build_scene_models", "count_cooccurrences", "audit_shard"]
    uncached_steps = ("probe_videos", "write_parquet_files")
    assert {name for name in missed_steps if not name.startswith(uncached_steps)} == {
        f"{name}[1]" for name in shard_steps
    }
