"""Test that formulas follow a release's vocabulary and can be restricted to consensus labels."""

import json
import os
import subprocess
import sys

import nltk
import pytest

from campaigns import Campaign, run_cli, write_csv
from format_1 import convert_to_format_1
from scenefold import Checker, open_release

VOCABULARY_ROWS = [
    ("role", "word", "relation", "target"),
    ("predicate", "holds", "same", "hold"),
    ("predicate", "grip", "kind", "hold"),
    ("predicate", "hold", "kind", "come in contact"),
    ("object", "マグ", "same", "mug"),
    ("object", "mug", "kind", "cup"),
    ("object", "cup", "kind", "vessel"),
]


@pytest.fixture(scope="module")
def vocabulary_campaign(tmp_path_factory):
    """Build a campaign with the vocabulary `VOCABULARY_ROWS`.

    In V1, a grip of a mug continues a hold. In V3, only one annotator of three saw d2 and a cup.
    """
    campaign = Campaign.create(tmp_path_factory.mktemp("worded") / "campaign")
    campaign.submit("ann/V1.csv", "0,3,d1,holds,マグ", "3,6,d1,grip,mug", "2,5,d1,hold,mug")
    campaign.submit("ann/V2.csv", "0,3,d1,hold,cup", "5,6,d1,hold,cup")
    for annotator in ("ann", "bob"):
        campaign.submit(f"{annotator}/V3.csv", "0,4,d1,run,")
    campaign.submit("cat/V3.csv", "0,4,d1,run,", "8,9,d1,run,", "1,2,d2,hold,cup")
    campaign.run("build")
    vocabulary_path = write_csv(campaign.root / "words.csv", VOCABULARY_ROWS)
    assert campaign.run("words", "--accept", vocabulary_path).exit_code == 0
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.mark.parametrize(
    ("formula", "expected_videos", "expected_consensus_videos"),
    [
        ("exists s x y. holds(s,x,y) & マグ(s,y)", "V1", "V1"),
        ("exists s x y. HOLD(s,x,y) & Cup(s,y)", "V1 V2 V3", "V1 V2"),
        ('exists s x y. "come  inContact"(s,x,y) & vessel(s,y)', "V1 V2 V3", "V1 V2"),
        ("exists s x. grip(s,x)", "V1", "V1"),
        ("exists x. atleast 2 s. begins hold(s,x)", "V2", "V2"),
        ("exists y. cup(s1,y)", "V1 V2 V3", "V1 V2"),
        ("exists x. atleast 2 s. begins run(s,x)", "V3", ""),
        ("all x. Person(s1,x) -> exists s. run(s,x)", "", "V3"),
    ],
)
def test_verdicts_follow_vocabulary_and_consensus_option(
    vocabulary_campaign, formula, expected_videos, expected_consensus_videos
):
    for options, expected in (((), expected_videos), (("--consensus",), expected_consensus_videos)):
        records = json.loads(vocabulary_campaign.run("query", formula, "--json", *options).stdout)
        assert [record["video_id"] for record in records if record["holds"]] == expected.split()


def test_translation_includes_broader_terms(vocabulary_campaign):
    assert vocabulary_campaign.run("translate", "V2", "--scene", 1).stdout.splitlines()[1] == (
        '∃x(cup(s1,x) ∧ vessel(s1,x) ∧ hold(s1,d1,x) ∧ "come in contact"(s1,d1,x))'
    )


def test_logic_exports_include_synonyms_and_broader_terms(vocabulary_campaign, tmp_path, program):
    for format in ("nltk", "tptp"):
        assert (
            vocabulary_campaign.run(
                "export", "--format", format, "--out", tmp_path / format
            ).exit_code
            == 0
        )
    valuation = nltk.Valuation.fromstring((tmp_path / "nltk/V1.val").read_text("utf-8"))
    model, empty_assignment = (
        nltk.Model(valuation.domain, valuation),
        nltk.Assignment(valuation.domain),
    )
    formula = "exists y.(holds(s3,d1,y) & come_in_contact(s3,d1,y) & マグ(s3,y) & vessel(s3,y))"
    assert model.evaluate(formula, empty_assignment) is True
    goal = "?[S,Y]: (grip(S,d1) & come_in_contact_3(S,d1,Y) & vessel(S,Y))"
    problem = f"{(tmp_path / 'tptp/V1.p').read_text('ascii')}fof(goal, conjecture, {goal})."
    command = [program("eprover"), "--auto", "-s", "--cpu-limit=20"]
    proof = subprocess.run(command, input=problem, capture_output=True, text=True)
    assert "SZS status Theorem" in proof.stdout


def test_consensus_is_derived_for_format_1_release(vocabulary_campaign, tmp_path):
    format_1_release = convert_to_format_1(
        open_release(vocabulary_campaign.root), tmp_path / "older"
    )
    formula = "exists s x y. Hold(s,x,y) & cup(s,y)"
    assert Checker(format_1_release).query(formula).videos == ["V2", "V3"]
    assert Checker(format_1_release, consensus=True).query(formula).videos == ["V2"]


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_output_is_utf_8_regardless_of_code_page(vocabulary_campaign, encoding):
    arguments = {
        "cp1252": ["query", vocabulary_campaign.root, "マグ(s,y)"],
        "cp932": ["translate", vocabulary_campaign.root, "V1"],
    }
    command = [sys.executable, "-m", "scenefold", *arguments[encoding]]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert output.decode() == run_cli(*arguments[encoding]).stdout
    assert "–" in output.decode()


def test_query_with_synonyms_does_not_import_scipy(vocabulary_campaign):
    command = [sys.executable, "-X", "importtime", "-m", "scenefold", "query"]
    result = subprocess.run(
        [*command, vocabulary_campaign.root, "exists s x y. holds(s,x,y)"],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert "V2" in result.stdout
    assert "duckdb" in result.stderr
    assert "scipy" not in result.stderr
