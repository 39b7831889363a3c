"""Test `scenefold words`, and the effect of vocabulary decisions on a release."""

import csv
import io

import pytest

from campaigns import Campaign, run_cli, skip_or_fail, write_csv
from decision_log import parse_row_key
from review_client import ReviewClient
from scenefold.core.errors import UsageError
from scenefold.workspace import decision_log
from scenefold.workspace.embedding_model import load_embedding_model

HEADER = ("role", "word", "relation", "target")
MODEL = "Xenova/all-MiniLM-L6-v2"


def run_words(campaign, *options):
    """Run `scenefold words` with `options`, and return the printed proposals as dictionaries."""
    result = campaign.run("words", *options)
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


def list_proposed_relations(campaign, *options):
    return [(row["word"], row["relation"], row["target"]) for row in run_words(campaign, *options)]


def accept_entries(campaign, *rows):
    list_path = write_csv(campaign.root / "list.csv", [HEADER, *(row.split(",") for row in rows)])
    return campaign.run("words", "--accept", list_path)


def read_decisions(campaign):
    return decision_log.read_log(campaign.root / "decisions")


def record_decision(campaign, **decision_request):
    decisions = decision_log.assign_ids_and_timestamps(
        [{"by": "rev", **decision_request}], read_decisions(campaign)
    )
    decision_log.append_decisions(campaign.root / "decisions", decisions)


def test_proposals_are_printed_accepted_applied_and_undone(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,hold,spoon", "5,8,d1,=sum,", "9,10,d1,hold,spoon")
    campaign.submit("bob/V1.csv", "0,4,d1,holds,spoon", "5,8,d1,=sums,", "9,10,d1,holds,red spoon")
    assert "scenefold build" in campaign.run("words").stderr
    campaign.run("build")
    kinds = [item["kind"] for item in campaign.read_build_table("queue")]
    assert kinds[:2] == ["words", "words"]
    assert "other_words" in kinds
    rows = run_words(campaign)
    assert list(rows[0]) == [*HEADER, "rows", "why", "likelihood"]
    assert [tuple(row.values())[:5] for row in rows] == [
        ("predicate", "holds", "same", "hold", "2"),
        ("predicate", " =sums", "same", " =sum", "1"),
        ("object", "red spoon", "kind", "spoon", "1"),
    ]

    list_path = campaign.root / "proposals.csv"
    list_path.write_text(campaign.run("words").stdout, "utf-8")
    for expected_output in ("recorded: 3", "recorded: 0"):
        assert expected_output in campaign.run("words", "--accept", list_path).stdout
    assert run_words(campaign) == []
    campaign.submit("ann/V2.csv", "0,4,d1,Holds,spoon")
    campaign.run("build")
    assert campaign.read_release_table("labels", "predicate", "object", "support") == [
        ("hold", "spoon", 2),
        ("=sum", None, 2),
        ("hold", "red spoon", 1),
        ("hold", "spoon", 1),
        ("hold", "spoon", 1),
    ]
    assert {"holds", "Holds"} < {
        term for (term,) in campaign.read_release_table("provenance", "predicate")
    }
    assert ("object", "red spoon", "kind", "spoon") in campaign.read_release_table("vocabulary")
    assert "words" not in [item["kind"] for item in campaign.read_build_table("queue")]

    record_decision(campaign, kind="undo", undoes=read_decisions(campaign)[0].batch)
    assert ("holds", "same", "hold") in list_proposed_relations(campaign)


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        (["object,mug,same,cup", "object,cup,same,mug"], "cycle"),
        (["object,a,kind,b", "object,b,kind,c", "object,c,kind,a"], "cycle"),
        (["object,a,kind,b", "object,b,kind,c", "object,c,same,a"], "cycle"),
        (["object,mug,same,cup", "object,Mug,same,jug"], 'already the same as "cup"'),
        (["object,couch,same,bed"], 'already the same as "sofa"'),
        (["object,sofa,different,couch"], "already synonyms"),
        (["object,mug,different,cup", "object,cup,same,mug"], "delete it or row 2"),
        (["object,mug,kind,cup", "object,mug,same,cup"], "delete it or row 2"),
        (["object,man,same,D2"], "a person"),
        (["predicate,idle,same,何も起きない"], "not a vocabulary term"),
        (["object,thing,same,φ"], "not a vocabulary term"),
        (["object,mug,kind,cup", "object,cup,kind,#N/A"], "spreadsheet error"),
        (["predicate,nod,same,?"], "unsure"),
        (["object,mug,same,cup", "verb,holds,same,hold"], "predicate, object"),
        (["object,mug,like,cup"], "same, kind, different"),
        (["object,mug,same"], "no target"),
    ],
)
def test_list_with_invalid_row_records_nothing(campaign, rows, expected_message):
    accept_entries(campaign, "object,couch,same,sofa")
    result = accept_entries(campaign, *rows)
    assert result.exit_code == 1
    assert f"row {len(rows) + 1}" in result.stderr
    assert expected_message in result.stderr
    assert len(read_decisions(campaign)) == 1


def test_list_is_parsed_from_spreadsheet_export(campaign):
    list_path = campaign.root / "list.csv"
    text = "Our words\r\n\r\nTarget;Word ;Role;Relation\r\nドア;扉　;Object;Same\r\n;;;\r\n"
    list_path.write_text(text, "utf-16")
    assert campaign.run("words", "--accept", list_path, "--by", "kim").exit_code == 0
    assert [
        (decision.by, decision.kind, decision.word, decision.target)
        for decision in read_decisions(campaign)
    ] == [("kim", "same", "扉", "ドア")]
    list_path.write_text("扉,ドア\n", "utf-8")
    assert "role, word, relation, target" in campaign.run("words", "--accept", list_path).stderr


@pytest.mark.parametrize("reviewer_name", ["\u200b", "Ren\udce9"])
def test_invalid_reviewer_name_is_a_usage_error(campaign, reviewer_name):
    list_path = write_csv(campaign.root / "list.csv", [HEADER, ("object", "mug", "same", "cup")])
    result = campaign.run("words", "--accept", list_path, "--by", reviewer_name)
    assert (result.exit_code, read_decisions(campaign)) == (2, [])
    assert "(by: " in result.stderr


def test_case_and_whitespace_variants_are_merged_across_shards(campaign, monkeypatch):
    campaign.submit("ann/V1.csv", "0,4,d1,Pick  up,tea pot", "5,6,d1,watch,TV")
    campaign.submit("ann/V2.csv", "0,4,d1,pick up,teapot", "5,6,d1,pick up,teapot")
    campaign.submit("ann/V3.csv", "0,4,d1,pickup,Teapot")
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    campaign.run("build")
    wordings = set(campaign.read_release_table("labels", "predicate", "object"))
    assert wordings == {("pick up", "teapot"), ("watch", "TV")}
    assert ("Pick  up", "tea pot") in campaign.read_release_table(
        "provenance", "predicate", "object"
    )


def test_no_release_file_contains_redacted_term(campaign):
    rows = ["0,1,d1,hold,Zelda mug", "2,3,d1,hold,Zelda cup", "4,5,d1,hold,ZELDA CUP"]
    campaign.submit("ann/V1.csv", *rows, "6,7,d1,hold,beaker", "8,9,d1,hold,cup")
    campaign.submit("ann/V2.csv", "0,1,d1,hold,jug")
    accept_entries(
        campaign,
        "object,Zelda mug,same,cup",
        "object,jug,same,zelda cup",
        "object,beaker,kind,Zelda cup",
        "object,Zelda cup,kind,vessel",
        "object,Zelda cup,different,cup",
        "object,cup,kind,old Zelda mug",
    )
    row_keys = [
        {"annotator": "ann", "subject": "d1", "predicate": "hold"}
        | {"start": start, "end": end, "object": object_name}
        for start, end, _, _, object_name in (row.split(",") for row in rows)
        for start, end in [(float(start), float(end))]
    ]
    record_decision(campaign, kind="reject", video_id="V1", rows=row_keys[:2])
    triplet = {"subject": "d1", "predicate": "hold", "object": "Cup"}
    record_decision(campaign, kind="reword", video_id="V1", rows=row_keys[2:], triplet=triplet)
    record_decision(campaign, kind="redact", text="zelda")
    assert campaign.run("build").exit_code == 0
    assert campaign.read_release_table("vocabulary") == [
        ("object", "Cup", "same", "cup"),
    ]
    assert ("jug",) in campaign.read_release_table("labels", "object")
    assert [item["kind"] for item in campaign.read_build_table("queue")].count("stale") == 3
    release_directory = campaign.root / "releases/1.0.0"
    for path in filter(lambda path: path.is_file(), release_directory.rglob("*")):
        is_table = path.suffix == ".parquet"
        text = repr(campaign.read_release_table(path.stem)) if is_table else path.read_text("utf-8")
        assert "zelda" not in text.lower(), path


def test_invalid_hypernym_is_rejected_and_never_published(campaign):
    campaign.submit("ann/V1.csv", "0,1,d1,hold,mug")
    campaign.add_quarantine_rule("stuff", "Too vague.", column="object")
    assert (
        "row 2: its target violates a rule. Too vague."
        in accept_entries(campaign, "object,mug,kind,stuff").stderr
    )
    for term, target in [("mug", "#N/A"), ("mug", "stuff"), ("stuff", "vessel")]:
        record_decision(campaign, kind="kind", role="object", word=term, target=target)
    campaign.run("build")
    assert campaign.read_release_table("vocabulary") == [("object", "mug", "kind", "vessel")]
    assert [item["kind"] for item in campaign.read_build_table("queue")].count("stale") == 2
    reviewer = ReviewClient(campaign)
    reviewer.record_decision("same", None, role="predicate", word="hold", target="grip")
    assert reviewer.get_queue_kinds().count("stale") == 2


def test_quarantine_rule_with_warning_severity_applies_to_targets(campaign):
    campaign.submit("ann/V1.csv", "0,1,d1,hold,mug", "2,3,d1,hold,jug")
    campaign.add_quarantine_rule("stuff", "Too vague.", column="object", severity="warning")
    campaign.configure(gate={"max_quarantined_percent": 100})
    assert "violates a rule. Too vague." in accept_entries(campaign, "object,mug,kind,stuff").stderr
    record_decision(campaign, kind="kind", role="object", word="mug", target="stuff")
    campaign.run("build")
    assert campaign.read_release_table("vocabulary") == []

    campaign.configure(gate={"max_quarantined_percent": 100, "max_lost_percent": 100})
    record_decision(campaign, kind="same", role="object", word="jug", target="stuff")
    campaign.run("build")
    assert [row["status"] for row in campaign.read_build_table("rows")] == [
        "published",
        "quarantined",
    ]
    assert [
        finding["row"]
        for finding in campaign.read_build_table("findings")
        if "Too vague." in finding["message"]
    ] == [3]


@pytest.mark.parametrize(("frequent_spelling", "rare_spelling"), [("bow", "Bow"), ("Bow", "bow")])
def test_fixed_and_reworded_row_counts_once_for_its_spelling(
    campaign, frequent_spelling, rare_spelling
):
    campaign.submit(
        "ann/V1.csv", f"0,1,d1,{frequent_spelling},", f"8,9,d1,{frequent_spelling},", "5,3,d1,nod,"
    )
    fix_fields = {
        "to_video": "V1",
        "spans": [(3, 5)],
        "triplet": {"subject": "d1", "predicate": "nod"},
    }
    record_decision(
        campaign, kind="fix", video_id="V1", rows=[parse_row_key("ann:5,3,d1,nod,")], **fix_fields
    )
    triplet = {"subject": "d1", "predicate": rare_spelling}
    record_decision(
        campaign,
        kind="reword",
        video_id="V1",
        rows=[parse_row_key("ann:3,5,d1,nod,")],
        triplet=triplet,
    )
    assert campaign.run("build").exit_code == 0
    assert campaign.read_release_table("labels", "predicate") == [(frequent_spelling,)] * 3


def test_embedding_model_adds_semantic_proposals(campaign):
    try:
        load_embedding_model(MODEL)
    except UsageError as error:
        skip_or_fail(str(error))
    objects = ["fridge", "refrigerator", "fridge", "broom", "毛布", "鞄"]
    campaign.submit(
        "ann/V3.csv",
        *(
            f"{4 * index},{4 * index + 1},d1,do{index},{object_name}"
            for index, object_name in enumerate(objects)
        ),
    )
    campaign.run("build")

    def list_object_proposals(*options):
        rows = run_words(campaign, *options)
        return [(row["word"], row["target"]) for row in rows if row["role"] == "object"]

    assert list_object_proposals() == []
    assert list_object_proposals("--model", MODEL) == [("refrigerator", "fridge")]
    result = campaign.run("words", "--model", campaign.root)
    assert (result.exit_code, "tokenizer.json" in result.stderr) == (2, True)


@pytest.mark.usefixtures("demo_without_videos")
def test_demo_covers_all_relations_and_proposal_types(tmp_path):
    assert run_cli("demo", tmp_path / "demo").exit_code == 0
    demo = Campaign(tmp_path / "demo")
    assert {row[2] for row in demo.read_release_table("vocabulary")} == {
        "same",
        "kind",
        "different",
    }
    labels = demo.read_release_table("labels", "predicate", "object", "support", "consensus")
    assert {("stir", "pot", 3, True), ("sip", "soup", 1, False)} < set(labels)
    proposals = list_proposed_relations(demo)
    assert {("folding", "same", "fold"), ("cardboard box", "kind", "box")} < set(proposals)
    assert ("dish", "same", "plate") in proposals
    assert not any({"open", "try to open"} & {term, target} for term, _, target in proposals)
