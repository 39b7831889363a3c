"""Test that the judge understands what the generator writes."""

from itertools import pairwise, product

import pytest

import scenefold
from campaigns import Campaign
from scenefold.evaluate.entailment.patterns import PATTERNS
from scenefold.evaluate.entailment.phrases import build_phrase_inventory
from scenefold.evaluate.sentences.word_lists import WORD_LISTS

ENGLISH_LISTS = ("intransitive", "takes_person_object", "separable", "phrasal", "preposition_of")
PREDICATES = {
    "english": [
        *(verb for name in ENGLISH_LISTS for verb in WORD_LISTS["english"][name]),
        *("try to open", "pretends to eat", "start reading", "stop talking", "keep eating"),
    ],
    "japanese": [
        *(verb for verbs in WORD_LISTS["japanese"]["particles"].values() for verb in verbs),
        *("着ようとする", "食べるふりをする", "読み始める", "歩くのをやめる", "食べ続ける"),
    ],
}
OBJECTS = {"english": ["", "d2", "red hats"], "japanese": ["", "d2", "赤い帽子"]}


@pytest.mark.parametrize("language", PREDICATES)
def test_every_listed_verb_is_understood_in_every_template(tmp_path, language):
    """The generator drops a pair that the judge cannot read, which would hide such a gap."""
    campaign = Campaign.create(tmp_path)
    terms = product(dict.fromkeys(PREDICATES[language]), OBJECTS[language])
    campaign.submit("ann/V1.csv", *((1, 2, "d1", *pair) for pair in terms))
    campaign.build()
    release = scenefold.open_release(campaign.root)
    phrases = build_phrase_inventory(release.arrow("labels"), release.vocabulary).phrases
    templates = [getattr(pattern, language) for pattern in PATTERNS]
    existence_pairs = [("V1", templates[0].format(a=phrase.forms)) for phrase in phrases]
    simple_phrases = [phrase for phrase in phrases if phrase.kind == "simple"] * 3
    other_pairs = [
        ("V1", templates[index % len(templates)].format(a=first.forms, b=second.forms))
        for index, (first, second) in enumerate(pairwise(simple_phrases))
    ]
    judgements = scenefold.judge(release, existence_pairs + other_pairs)
    assert len(phrases) > len(set(PREDICATES[language]))
    assert [item.sentence for item in judgements[: len(phrases)] if item.verdict != "true"] == []
    assert [(item.sentence, item.reason) for item in judgements if not item.formula] == []
