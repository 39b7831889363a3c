"""Test `scenefold judge`: its files, vocabulary, translations and real data."""

import json
from collections import Counter
from pathlib import Path

import pytest

import scenefold
from benchmarks.sentences import build_charades_release, judge_charades_sentences
from campaigns import Campaign, run_cli, write_csv


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("judge"))
    rows = ("1,4,d1,hold,mug", "5,8,d1,sit on,couch", "1,2,d1,wash,glass")
    campaign.submit("ann/V1.csv", *rows, "9,10,d1,laugh,")
    campaign.submit("bob/V1.csv", "1.1,4.1,d1,hold,mug", "5.1,8.2,d1,sit on,couch", "2,3,d1,run,")
    campaign.submit("ann/V2.csv", "1,4,d1,hold,cup", "5,8,d1,sit on,sofa", "1,2,d1,wash,shoes")
    campaign.submit("ann/V3.csv", "1,4,d1,halten,Tasse", "1,2,d1,wash,shoe")
    relations = [
        ("role", "word", "relation", "target"),
        ("object", "mug", "kind", "cup"),
        ("object", "couch", "same", "sofa"),
        ("object", "shoe", "different", "shoes"),
    ]
    campaign.build()
    path = write_csv(campaign.root / "relations.csv", relations)
    assert campaign.run("words", "--accept", path, "--by", "reviewer").exit_code == 0
    campaign.build()
    return campaign.root


def get_verdicts(workspace, sentence, **options):
    return [judgement.verdict for judgement in scenefold.judge(workspace, sentence, **options)]


@pytest.mark.parametrize(
    ("sentence", "expected_verdicts"),
    [
        ("Someone holds a cup.", ["true", "true", "false"]),
        ("Someone holds a mug.", ["true", "unknown", "false"]),
        ("Someone sat on the couch.", ["true", "true", "false"]),
        ("Someone washes a shoe.", ["false", "unknown", "true"]),
    ],
)
def test_words_resolve_through_the_vocabulary(workspace, sentence, expected_verdicts):
    assert get_verdicts(workspace, sentence) == expected_verdicts


def test_judgements_are_independent_of_the_batch_size(workspace, monkeypatch):
    sentences = ["Someone holds a cup.", "Nobody runs.", "Someone runs."]
    pairs = [(video_id, sentence) for video_id in ("V2", "V1") for sentence in sentences]
    expected = scenefold.judge(workspace, pairs)
    assert {judgement.verdict for judgement in expected} == {"true", "false"}
    monkeypatch.setattr("scenefold.logic.batch.MAX_BATCH_SCENES", 5)
    assert scenefold.judge(workspace, pairs) == expected


def test_consensus_option_ignores_lone_labels(workspace):
    assert get_verdicts(workspace, "Someone laughs.", videos=["V1"]) == ["true"]
    (judgement,) = scenefold.judge(workspace, "Someone laughs.", ["V1"], consensus=True)
    assert (judgement.verdict, judgement.evidence) == ("false", ())


def test_translation_table_adds_terms_to_a_word(workspace, tmp_path):
    path = write_csv(tmp_path / "de.csv", [("Word", "Term"), ("hold", "halten"), ("cup", "tasse")])
    assert get_verdicts(workspace, "Someone held cups.", translations=path) == ["true"] * 3


def test_invalid_translation_table_names_its_row(workspace, tmp_path):
    path = write_csv(tmp_path / "de.csv", [("word", "term"), ("hold", "halten"), ("cup", "")])
    result = run_cli("judge", workspace, "Someone runs.", "--translations", path)
    assert (result.exit_code, "de.csv, row 3" in result.output) == (1, True)


def test_sentence_output_has_verdict_times_formula_and_assumption(workspace):
    result = run_cli("judge", workspace, "The woman holds a mug.", "--video", "V1")
    for text in ("V1  true", "d1 hold mug (1", "hold(s,x,y) & mug(s,y)", "some person"):
        assert text in result.output


@pytest.mark.parametrize(
    "content",
    [
        'video_id,sentence\nV2,"Someone sits, or runs."\nV9,Someone runs.\nV1,Nobody runs.\n',
        "Round 1\r\n\r\nSentence;Video ID;note\r\nSomeone sits, or runs.;V2 ;x\r\n;;\r\n"
        "Someone runs.;V9\r\nNobody runs.;V1",
    ],
    ids=["clean", "typed"],
)
def test_file_gives_one_record_per_row_in_order(workspace, tmp_path, content):
    (path := tmp_path / "sentences.csv").write_text(content, "utf-8-sig")
    records = json.loads(run_cli("judge", workspace, "--file", path, "--json").stdout)
    assert [(record["video_id"].strip(), record["verdict"]) for record in records] == [
        ("V2", "true"),
        ("V9", "unknown"),
        ("V1", "false"),
    ]
    assert {"video_id", "sentence", "formula", "verdict", "reason"} <= records[0].keys()
    assert "1 true, 1 false, 1 unknown" in run_cli("judge", workspace, "--file", path).output


def test_sentence_cut_by_an_unquoted_comma_is_refused(workspace, tmp_path):
    (path := tmp_path / "s.csv").write_text("video_id,sentence\nV1,Someone runs, or flies.\n")
    result = run_cli("judge", workspace, "--file", path)
    assert (result.exit_code, "s.csv, row 2" in result.output) == (1, True)


@pytest.mark.parametrize(
    "arguments",
    [(), ("Someone runs.", "--video", "V9"), ("Someone runs.", "--translations", "missing.csv")],
)
def test_invalid_arguments_are_usage_errors(workspace, arguments):
    assert run_cli("judge", workspace, *arguments).exit_code == 2


@pytest.mark.parametrize("name", ["format-1-workspace", "format-2-workspace"])
def test_earlier_formats_are_judged(name):
    release = scenefold.open_release(Path(__file__).parents[1] / name)
    labels = release.pandas("labels")
    label = labels[labels["object"].isna()].iloc[0]
    expected_videos = set(labels[labels["predicate"] == label["predicate"]]["video_id"])
    judgements = scenefold.judge(release, f"Someone will {label['predicate']}.")
    assert {item.video_id for item in judgements if item.verdict == "true"} == expected_videos


def test_paper_example_is_true_in_both_languages(built_paper):
    english = "The woman tries to put on her outerwear"
    pairs = [("V0WK7", english), ("V0WK7", "女性が上着を着ようとしている。")]
    for judgement in scenefold.judge(built_paper.root, pairs, translations="en-ja"):
        assert judgement.verdict == "true"
        assert judgement.evidence == ((3, 5, "d1", "着ようとする", "上着"),)
    (judgement,) = scenefold.judge(built_paper.root, english, ["V0WK7"])
    assert (judgement.verdict, "--translations" in judgement.reason) == ("unknown", True)


def test_charades_sentences_meet_their_targets(data, tmp_path):
    release = build_charades_release(data / "charades", tmp_path)
    own_verdicts, random_verdicts = map(
        Counter, judge_charades_sentences(data / "charades", release)
    )
    assert own_verdicts["true"] >= 0.40 * own_verdicts.total()
    assert own_verdicts["false"] <= 0.06 * own_verdicts.total()
    assert random_verdicts["true"] <= 0.05 * random_verdicts.total()
