"""Test `Vocabulary`, including against a naive reference model."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenefold.stages.vocabulary.vocabulary import ContradictionError, Vocabulary, VocabularyEntry
from scenefold.workspace.decision_log import assign_ids_and_timestamps

TERMS = "abcdef"
ENTRIES = st.builds(
    VocabularyEntry,
    st.just("object"),
    st.sampled_from(TERMS),
    st.sampled_from(["same", "kind", "different"]),
    st.sampled_from(TERMS),
)


def create_vocabulary(*decision_requests):
    return Vocabulary.from_decisions(
        assign_ids_and_timestamps([{"by": "ann", **request} for request in decision_requests], [])
    )


def make_pair_decision(term, target, kind="same"):
    return {"kind": kind, "role": "object", "word": term, "target": target}


def make_spell_decision(terms, spelling):
    return {"kind": "spell", "field": "object", "words": terms, "spelling": spelling}


@given(st.lists(ENTRIES, max_size=12))
@settings(max_examples=200)
def test_vocabulary_and_table_round_trip_match_reference_model(entries):
    vocabulary, target_by_term, kind_pairs = Vocabulary(), {}, set()
    for entry in entries:
        previous_table = vocabulary.to_table()
        try:
            is_new = vocabulary.add_entry(entry)
        except ContradictionError:
            is_new = False
        if not is_new:
            assert vocabulary.to_table() == previous_table
        elif entry.relation == "same":
            assert target_by_term.setdefault(entry.word, entry.target) == entry.target
        elif entry.relation == "kind":
            kind_pairs.add((entry.word, entry.target))

    def get_canonical_term(term):
        return get_canonical_term(target_by_term[term]) if term in target_by_term else term

    closure = {
        (get_canonical_term(term), get_canonical_term(target))
        for term, target in kind_pairs
        if get_canonical_term(term) != get_canonical_term(target)
    }
    for _ in TERMS:
        closure |= {(a, d) for a, b in closure for c, d in closure if b == c}
    assert not any(term == target for term, target in closure)
    for candidate in (vocabulary, Vocabulary.from_table(vocabulary.to_table())):
        for term in TERMS:
            assert candidate.name("object", term) == get_canonical_term(term)
            assert candidate.kinds("object", term) == {
                b for a, b in closure if a == get_canonical_term(term)
            }
            assert candidate.name("predicate", term) == term


@pytest.mark.parametrize(
    ("decision_requests", "expected_term"),
    [
        ([make_spell_decision(["a", "b"], "a"), make_spell_decision(["a"], "c")], "c"),
        ([make_spell_decision(["a", "b"], "a"), make_spell_decision(["a"], "b")], "b"),
        ([make_pair_decision("a", "b"), make_spell_decision(["b"], "a")], "a"),
        ([make_pair_decision("a", "b"), make_spell_decision(["b"], "B")], "B"),
        ([make_pair_decision("a", "b"), make_pair_decision("b", "a")], "b"),
    ],
)
def test_spell_renames_group_but_cyclic_synonym_does_not(decision_requests, expected_term):
    vocabulary = create_vocabulary(*decision_requests)
    assert {vocabulary.name("object", term) for term in ("a", "b", "A")} == {expected_term}


def test_later_contradictory_decision_is_skipped():
    vocabulary = create_vocabulary(
        make_pair_decision("mug", "cup"), make_pair_decision("mug", "jug")
    )
    assert [vocabulary.name("object", term) for term in ("mug", "jug")] == ["cup", "jug"]
    assert list(vocabulary.skipped_decisions.values()) == ['"mug" is already the same as "cup"']


def test_case_variants_declared_different_are_not_merged():
    keep_spelling = {"kind": "keep_spelling", "field": "object", "words": ["CAN", "can"]}
    for vocabulary in (
        create_vocabulary(keep_spelling),
        create_vocabulary(make_pair_decision("CAN", "can", "different")),
    ):
        vocabulary.select_spellings_by_frequency({("object", "CAN"): 1, ("object", "can"): 5})
        rows = pa.table({"predicate": ["hold"] * 2, "object": ["CAN", "can"]})
        assert Vocabulary.from_table(vocabulary.to_table()).canonicalize_rows(rows) == rows


@pytest.mark.parametrize(
    ("decision_requests", "expected_message"),
    [
        (
            [
                make_pair_decision("a", "b", "kind"),
                make_pair_decision("b", "c", "kind"),
                make_spell_decision(["c"], "a"),
            ],
            "cycle",
        ),
        (
            [
                make_pair_decision("a", "b", "kind"),
                make_pair_decision("b", "c", "kind"),
                make_spell_decision(["a"], "c"),
            ],
            "cycle",
        ),
        (
            [make_spell_decision(["a"], "b"), make_spell_decision(["a"], "c")],
            'already the same as "b"',
        ),
        ([make_spell_decision(["d2"], "c")], "a person"),
    ],
)
def test_spell_is_validated_like_same(decision_requests, expected_message):
    vocabulary = create_vocabulary(*decision_requests)
    assert [expected_message in reason for reason in vocabulary.skipped_decisions.values()] == [
        True
    ]
    assert vocabulary.to_table() == create_vocabulary(*decision_requests[:-1]).to_table()


@pytest.mark.parametrize("row_count", [1, 9])
def test_person_id_is_not_merged_with_object_spelling(row_count):
    vocabulary = Vocabulary()
    vocabulary.select_spellings_by_frequency({("object", "d12"): 5, ("object", "D1 2"): row_count})
    assert vocabulary.to_table().to_pylist() == []


def test_release_omits_different_entry_between_synonyms():
    vocabulary = create_vocabulary(
        make_pair_decision("a", "b", "different"),
        make_pair_decision("a", "c"),
        make_pair_decision("c", "b"),
    )
    release_table = vocabulary.to_release_table({("object", "a"), ("object", "b")}, [])
    assert [VocabularyEntry(**row) for row in release_table.to_pylist()] == [
        ("object", "a", "same", "b")
    ]


@given(st.lists(ENTRIES, max_size=12))
@settings(max_examples=100)
def test_proposal_filter_agrees_with_the_decisions_that_are_skipped(entries):
    vocabulary, requests = Vocabulary(), []
    for entry in entries:
        is_filtered = vocabulary.would_relate_different_terms(entry)
        request = make_pair_decision(entry.word, entry.target, entry.relation)
        reasons = create_vocabulary(*requests, request).skipped_decisions.values()
        if not reasons:
            assert entry.relation == "different" or not is_filtered
            vocabulary.add_entry(entry)
            requests.append(request)
        elif entry.relation != "different" and any("and different" in text for text in reasons):
            assert is_filtered
