"""Test which term pairs are proposed, with which relation, and in which order."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenefold.stages.vocabulary.cooccurrence import CooccurrenceTables, count_cooccurrences
from scenefold.stages.vocabulary.proposals import INFLECTION_REASON, propose_relations
from scenefold.stages.vocabulary.vocabulary import Vocabulary, VocabularyEntry

COLUMNS = ("annotator", "video_id", "start_ms", "end_ms", "subject", "predicate", "object")
SCHEMA = pa.schema((name, "int64" if name.endswith("_ms") else "string") for name in COLUMNS)


def build_table(rows):
    return pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows], SCHEMA)


def make_isolated_rows(role, *terms):
    """Put each of `terms` in its own video, so that only textual features apply."""
    wordings = [
        (term, None) if role == "predicate" else (f"do{index}", term)
        for index, term in enumerate(terms)
    ]
    return [("ann", f"V{index}", 0, 1000, "d1", *wording) for index, wording in enumerate(wordings)]


def make_overlapping_rows(wording, other_wording, video_count=6, annotators=("ann", "bob")):
    """Return rows in which `annotators` give the two wordings the same subject and span."""
    wording_by_annotator = list(zip(annotators, (wording, other_wording), strict=True))
    return [
        (annotator, f"T{index}", 0, 4000, "d1", *terms)
        for index in range(video_count)
        for annotator, terms in wording_by_annotator
    ]


def get_proposals(rows, *entries):
    """Return the proposals for `rows` by (term, relation, target), after adding `entries`."""
    vocabulary = Vocabulary()
    for entry in entries:
        vocabulary.add_entry(VocabularyEntry(*entry.split(",")))
    proposals = propose_relations(count_cooccurrences(build_table(rows)), vocabulary).to_pylist()
    return {(row["word"], row["relation"], row["target"]): row for row in proposals}


def get_proposed_pairs(rows, *entries):
    return [{term, target} for term, _, target in get_proposals(rows, *entries)]


@pytest.mark.parametrize(
    ("role", "base_form", "inflections"),
    [
        ("predicate", "hold", "holds, holding, held, is holding, to hold, hold."),
        ("predicate", "put down", "puts down, putting down, put-down, put_down"),
        ("predicate", "try to eat", "tries to eat, trying to eat"),
        ("predicate", "持つ", "持っている, 持ちます, 持った"),
        ("object", "kitchen knife", "kitchen knives, the kitchen knife"),
        ("object", "courgette", "courgettes"),
    ],
)
def test_inflections_target_base_form_even_if_least_frequent(role, base_form, inflections):
    inflections = inflections.split(", ")
    proposals = get_proposals(make_isolated_rows(role, base_form, *inflections, *inflections))
    assert {key: row["why"] for key, row in proposals.items() if row["role"] == role} == {
        (inflection, "same", base_form): INFLECTION_REASON for inflection in inflections
    }


@pytest.mark.parametrize(
    ("role", "term", "relation", "target"),
    [
        ("object", "wooden spoon", "kind", "spoon"),
        ("object", "slice of bread", "kind", "bread"),
        ("object", "her cup", "kind", "cup"),
        ("object", "saucepan", "kind", "pan"),
        ("object", "glasses", "same", "glass"),
        ("object", "refridgerator", "same", "refrigerator"),
        ("object", "黄色い箱", "kind", "箱"),
        ("object", "かご", "same", "籠"),
        ("object", "カゴ", "same", "籠"),
        ("object", "ビン", "same", "瓶"),
        ("object", "扉", "same", "ドア"),
        ("predicate", "さわる", "same", "触る"),
        ("predicate", "両手で持つ", "kind", "持つ"),
        ("predicate", "食べ続ける", "kind", "食べる"),
        ("predicate", "追いかける", "same", "追い掛ける"),
        ("predicate", "肩にかける", "kind", "かける"),
        ("predicate", "continue to eat", "kind", "eat"),
        ("predicate", "keeps eating", "kind", "eat"),
        ("predicate", "walk slowly", "kind", "walk"),
        ("predicate", "begins eating", "same", "start to eat"),
        ("predicate", "lay", "same", "lie"),
    ],
)
def test_textual_features_propose_non_inflection_pairs(role, term, relation, target):
    proposals = get_proposals(make_isolated_rows(role, term, target, target))
    assert proposals[term, relation, target]["why"] != INFLECTION_REASON


ANTONYM_AND_MODIFIER_PAIRS = (
    "open/close, opens/shutting, turn on/turn off, lock/unlock, upload/download, "
    "export/import, enable/disable, pick up/put down, 上がる/下がる, "
    "開ける/閉める, 右を向く/左を向く, try to eat/eat, pretends to eat/eat, stop eating/eat, "
    "almost fall/fall, not eat/eat, is hugged/hug, struggle to stand/stand, "
    "hit by/hit, held by/hold, 食べるふりをする/食べる, 落としそうになる/落とす, "
    "食べようとする/食べる, 食べない/食べる, 食べたい/食べる, 舐められる/舐める, "
    "食べ終わる/食べる, 食べてみる/食べる, 食べかける/食べる, 飲みかけた/飲む, 食べかけ/食べる, "
    "転びかける/転ぶ, 寝かけている/寝る, 落ちかかる/落ちる, 食べそびれる/食べる, 取り逃す/取る, "
    "泣きやむ/泣く, 食べるつもり/食べる, 開けるのを諦める/開ける, 食べる仕草をする/食べる, "
    "is about to eat/eat, get ready to eat/eat, give up eating/eat, half-open/open, "
    "partly open/open, couldn’t open/open, unsuccessfully open/open, open in vain/open"
)


@pytest.mark.parametrize("pair", ANTONYM_AND_MODIFIER_PAIRS.split(", "))
def test_antonyms_and_modified_predicates_are_never_proposed(pair):
    term, other_term = pair.split("/")
    assert get_proposed_pairs(make_overlapping_rows((term, "door"), (other_term, "door"))) == []


def test_overlapping_wordings_are_proposed_also_in_pooled_file():
    for annotators in (("ann", "bob"), ("pool", "pool")):
        rows = make_overlapping_rows(
            ("sit on", "sofa"), ("sits on", "couch"), annotators=annotators
        )
        assert "at the same time" in get_proposals(rows)["sofa", "same", "couch"]["why"]


def test_objects_overlapping_within_each_annotator_are_not_proposed():
    wordings = [("hold", "cup"), ("hold", "book")]
    rows = make_overlapping_rows(*wordings, annotators=("ann", "ann")) + make_overlapping_rows(
        *wordings, annotators=("bob", "bob")
    )
    assert get_proposed_pairs(rows) == []


def make_consecutive_rows(*wordings, annotator="ann"):
    return [
        (annotator, f"S{annotator}", 2000 * index, 2000 * index + 1000, "d1", *wording)
        for index, wording in enumerate(wordings)
    ]


def test_alternating_predicates_are_treated_as_antonyms():
    objects = ["tap", "hose", "lamp", "fan", "hob", "oven", "radio", "pump"]
    grouped = [(verb, object_name) for verb in ("arm", "kill") for object_name in objects * 2]
    assert {"arm", "kill"} in get_proposed_pairs(make_consecutive_rows(*grouped))
    alternating = [(verb, object_name) for object_name in objects for verb in ("arm", "kill") * 2]
    assert get_proposed_pairs(make_consecutive_rows(*alternating)) == []


def test_objects_with_disjoint_annotators_are_proposed():
    def propose_pairs(ann_objects, bob_objects):
        verbs = ["open", "close", "wipe", "fill", "kick", "paint"]
        rows = []
        for annotator, objects in (("ann", ann_objects), ("bob", bob_objects)):
            rows += make_consecutive_rows(
                *((verb, object_name) for object_name in objects for verb in verbs),
                annotator=annotator,
            )
        return get_proposed_pairs(rows)

    synonyms = ["press", "closet"]
    assert set(synonyms) in propose_pairs(["press"] * 2, ["closet"] * 2)
    assert set(synonyms) not in propose_pairs(synonyms, synonyms)


def test_term_gets_both_same_and_kind_proposals():
    rows = make_overlapping_rows(("put on", "table"), ("place", "table"))
    rows += make_isolated_rows("predicate", "put", "place")
    assert {("put on", "same", "place"), ("put on", "kind", "put")} <= get_proposals(rows).keys()


def test_vocabulary_entries_change_proposals():
    rows = make_overlapping_rows(("grab", "sofa"), ("fetch", "couch"))
    assert get_proposed_pairs(rows) == []
    assert get_proposed_pairs(rows, "object,couch,same,sofa") == [{"grab", "fetch"}]
    assert (
        get_proposed_pairs(rows, "object,couch,same,sofa", "predicate,fetch,different,grab") == []
    )
    rows = make_overlapping_rows(("bar", "door"), ("open", "door")) + make_isolated_rows(
        "predicate", "close"
    )
    assert {"bar", "open"} in get_proposed_pairs(rows)
    assert get_proposed_pairs(rows, "predicate,close,same,bar") == []


def test_proposals_are_sorted_by_row_count_and_exclude_person_ids():
    rows = make_isolated_rows("predicate", "nod", "nods", "run", *["runs"] * 3)
    rows += make_overlapping_rows(("hug", "d2"), ("hug", "d3"))
    assert [(row["word"], row["rows"]) for row in get_proposals(rows).values()] == [
        ("runs", 3),
        ("nods", 1),
    ]


PREDICATES = ["put", "puts", "put down", "put on", "place", "place on", "置く", "おく", "x" * 300]
OBJECTS = [None, "d2", "cup", "cups", "tea cup", "cup tea", "tea", "箱", "を", ".", "of", "the"]
ROW_LISTS = st.lists(
    st.tuples(
        st.sampled_from(["ann", "bob"]),
        st.sampled_from(["V1", "V2", "V3"]),
        st.sampled_from([0, 2000, 3000]),
        st.sampled_from([3000, 4000]),
        st.just("d1"),
        st.sampled_from(PREDICATES) | st.text("is toly-ingをするて。_", min_size=1, max_size=9),
        st.sampled_from(OBJECTS),
    ),
    max_size=40,
)


@given(ROW_LISTS)
@settings(max_examples=60)
def test_proposals_are_shard_independent_and_mutually_consistent(rows):
    shards = [
        count_cooccurrences(build_table([row for row in rows if row[1] == video_id]))
        for video_id in ("V1", "V2", "V3")
    ]
    cooccurrences = CooccurrenceTables(*map(pa.concat_tables, zip(*shards, strict=True)))
    vocabulary = Vocabulary()
    proposals = propose_relations(cooccurrences, vocabulary)
    assert proposals == propose_relations(count_cooccurrences(build_table(rows[::-1])), vocabulary)
    while len(proposals):
        is_new_flags = [
            vocabulary.add_entry(VocabularyEntry(**row))
            for row in proposals.select(VocabularyEntry._fields).to_pylist()
        ]
        assert is_new_flags[0]
        proposals = propose_relations(cooccurrences, vocabulary)
