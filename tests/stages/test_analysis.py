"""Test predicate classification and the label statistics that the paper reports."""

import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scenefold.core.database import open_database
from scenefold.core.settings.quality import AnalysisSettings
from scenefold.release.statistics import compute_label_statistics, render_statistics
from scenefold.stages.vocabulary.predicate_classes import classify_predicates

PREDICATES_BY_CLASS = {
    "utterance": "talk to, Talking, is quietly speaking, replies, said, chatting, answer, "
    "listen, listening to, 話を聞く, 聴いている, "
    "話す, 話しています, しゃべっている, 話しかける, 返事をする, おしゃべりする, 電話で話す",
    "intention": "try to eat, tries opening, pretend to sleep, try_to_talk, attempted to stop, "
    "食べようとする, 取ろうとしている, 勉強しようとする, 食べさせようとする, 寝たふりをする, "
    "寝るフリをする, 書く真似をする, 話し始めようとする, ｔｒｙ　ｔｏ　ｅａｔ",
    "aspect": "start, began to talk, continue to eat, stopped running, keeps on walking, "
    "stop trying to talk, 食べ始める, 読みつづける, 食べ終わる, かけるのを止める, 歩きだす, "
    "掃除を始める, 食べようとし続ける",
    "other": "walk, stalk, try on, stop the car, start something, keep, keep ring, -, "
    "answer the door, watch talk show, うとうとする, ふりかける, 振り向く, 腕ふりをする, 止める, "
    "立ち止まる, 取り出す, 話しかけられる, ぼうっとする, する, を",
}


@pytest.mark.parametrize("expected", PREDICATES_BY_CLASS)
def test_predicates_are_classified_by_outermost_verb(expected):
    predicates = PREDICATES_BY_CLASS[expected].split(", ")
    classes = classify_predicates(pa.array(predicates), AnalysisSettings()).to_pylist()
    assert dict(zip(predicates, classes, strict=True)) == dict.fromkeys(predicates, expected)


@given(st.text("ふりをするよう とtry-ing.(|\x00"), st.integers(1, 20_000))
@settings(max_examples=40)
def test_arbitrary_text_is_classified(text, repeat_count):
    analysis_settings = AnalysisSettings(aspect=[f"{text}?"])
    assert (
        classify_predicates(pa.array([text * repeat_count]), analysis_settings)[0].as_py()
        in PREDICATES_BY_CLASS
    )


def test_settings_extend_and_override_builtin_verb_lists(campaign):
    predicates = ["rapping", "歌っている", "struggles to stand", "talk", "say"]
    campaign.submit(
        "ann/V1.csv", *(f"{index},9,d1,{predicate}," for index, predicate in enumerate(predicates))
    )
    verbs_by_class = {"utterance": ["rap", "歌う"], "intention": ["struggle to"], "other": ["talk"]}
    campaign.configure(analysis=verbs_by_class)
    campaign.run("build")
    classes = [name for (name,) in campaign.read_release_table("labels", "predicate_class")]
    assert classes == ["utterance", "utterance", "intention", "other", "utterance"]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("spoke to", "utterance"),
        ("went on eating", "aspect"),
        ("stoped running", "aspect"),
        ("trys to open", "intention"),
        ("sang", "utterance"),
        ("livestreaming", "utterance"),
    ],
)
def test_irregular_misspelled_and_unlisted_verbs_are_classified(predicate, expected):
    analysis_settings = AnalysisSettings(utterance=["sing", "livestream"])
    assert classify_predicates(pa.array([predicate]), analysis_settings).to_pylist() == [expected]


@pytest.mark.parametrize(
    ("predicate", "unused_module"), [("talk", "sudachipy"), ("話す", "lemminflect")]
)
def test_predicates_load_only_the_dictionary_of_their_language(predicate, unused_module):
    script = f"""import sys, pyarrow
from scenefold.stages.vocabulary.predicate_classes import AnalysisSettings, classify_predicates
classify_predicates(pyarrow.array([{predicate!r}]), AnalysisSettings(utterance=["歌う", "sing"]))
sys.exit({unused_module!r} in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def compute_release_statistics(directory):
    with open_database() as database:
        for name in ("labels", "videos"):
            database.register_table(name, directory / f"{name}.parquet")
        return compute_label_statistics(database)


def write_release_tables(directory, pairs, durations=(10.0,)):
    labels = [
        {"predicate": predicate, "object": object_name, "predicate_class": "utterance"}
        for predicate, object_name in pairs
    ]
    schema = pa.schema(dict.fromkeys(["predicate", "object", "predicate_class"], pa.string()))
    directory.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(labels, schema), directory / "labels.parquet")
    pq.write_table(pa.table({"duration": durations}), directory / "videos.parquet")
    return directory


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(["x", "y", None]))))
@settings(max_examples=15)
def test_statistics_equal_reference_counts(tmp_path, pairs):
    statistics = compute_release_statistics(
        write_release_tables(tmp_path / "a=b [1]*", pairs, [10.0, 20.5])
    )
    pair_counts = Counter(pairs)
    ranked_pairs = sorted(
        pair_counts, key=lambda pair: (-pair_counts[pair], pair[0], pair[1] or "~")
    )
    assert (statistics.mean_duration, statistics.labels_per_video) == (15.25, len(pairs) / 2)
    assert (statistics.pairs, statistics.pairs_seen_once) == (
        len(pair_counts),
        [*pair_counts.values()].count(1),
    )
    assert [(pair.predicate, pair.object) for pair in statistics.top_pairs] == ranked_pairs[:10]


def test_label_text_is_escaped_in_markdown(tmp_path):
    text = "<b>x</b> | ![a](b) *c* `d` &amp; \\"
    markdown = render_statistics(
        compute_release_statistics(write_release_tables(tmp_path, [(text, text)]))
    )
    tokens = MarkdownIt().enable("table").parse(markdown)
    cells = [child for token in tokens for child in token.children or []]
    assert {cell.type for cell in cells} == {"text"}
    assert [cell.content for cell in cells].count(text) == 3
