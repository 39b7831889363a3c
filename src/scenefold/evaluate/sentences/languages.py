"""Select the grammar, the term analysis and the inflection for a text's language."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from scenefold.evaluate.sentences.actions import Action, InflectedForms
from scenefold.evaluate.sentences.english import analysis as english_analysis
from scenefold.evaluate.sentences.english import inflection as english_inflection
from scenefold.evaluate.sentences.english import parser as english_parser
from scenefold.evaluate.sentences.japanese import analysis as japanese_analysis
from scenefold.evaluate.sentences.japanese import inflection as japanese_inflection
from scenefold.evaluate.sentences.japanese import parser as japanese_parser
from scenefold.evaluate.sentences.lattice_parser import Reading
from scenefold.evaluate.sentences.terms import ModifiedPredicate, Noun, PhraseSplit, Predicate
from scenefold.stages.vocabulary.predicate_classes import JAPANESE_PATTERN


class Language(NamedTuple):
    """The functions that a language implements. Its modules document them."""

    code: str
    parse_sentence: Callable[[str], list[Reading]]
    split_phrase: Callable[[str], Iterator[PhraseSplit]]
    parse_predicate: Callable[[str], Predicate]
    parse_noun: Callable[[str], Noun]
    parse_modified_predicate: Callable[[str], ModifiedPredicate | None]
    inflect_action: Callable[[Action, bool], InflectedForms | None]
    paraphrase_phrase: Callable[[str], Iterable[tuple[str, ...]]] = lambda text: ()


ENGLISH = Language(
    "en",
    english_parser.parse_sentence,
    english_analysis.split_phrase,
    english_analysis.parse_predicate,
    english_analysis.parse_noun,
    english_inflection.parse_modified_predicate,
    english_inflection.inflect_action,
    english_analysis.paraphrase_phrase,
)
JAPANESE = Language(
    "ja",
    japanese_parser.parse_sentence,
    japanese_analysis.split_phrase,
    japanese_analysis.parse_predicate,
    japanese_analysis.parse_noun,
    japanese_analysis.parse_modified_predicate,
    japanese_inflection.inflect_action,
)


def detect_language(text: str) -> Language:
    """Return Japanese if `text` has any kana or kanji, and English otherwise."""
    return JAPANESE if JAPANESE_PATTERN.search(text) else ENGLISH


def parse_predicate(text: str) -> Predicate:
    """Analyse the predicate `text` in its own language."""
    return detect_language(text).parse_predicate(text)


def parse_noun(text: str) -> Noun:
    """Analyse the object name `text` in its own language."""
    return detect_language(text).parse_noun(text)


def parse_modified_predicate(text: str) -> ModifiedPredicate | None:
    """Parse the predicate `text` in its own language as an attempt or aspect, or return None."""
    return detect_language(text).parse_modified_predicate(text)
