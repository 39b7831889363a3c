"""Analyse Japanese predicates, object names and verb phrases."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from scenefold.evaluate.sentences.actions import ObjectPlaceholder
from scenefold.evaluate.sentences.japanese.particles import get_object_particle
from scenefold.evaluate.sentences.japanese.tokenizer import Morpheme, tokenize_text
from scenefold.evaluate.sentences.terms import (
    ModifiedPredicate,
    Modifier,
    Noun,
    PhraseSplit,
    Predicate,
)
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN, WORD_LISTS

CASE_PARTICLES = frozenset(["を", "に", "へ", "と", "で", "から", "まで"])

_MODIFIER_PATTERNS = {
    Modifier.TRY: re.compile("(.+う)と(?:する|試みる)"),
    Modifier.PRETEND: re.compile("(.+)(?:ふり|フリ|振り|真似|マネ|まね)を?する"),
    Modifier.START: re.compile("(.+)(?:始める|はじめる)"),
    Modifier.STOP: re.compile("(.+)のを(?:止|や)める"),
    Modifier.CONTINUE: re.compile("(.+)(?:続ける|つづける)"),
    Modifier.FINISH: re.compile("(.+)(?:終える|終わる)"),
}
_TENSE_PATTERN = re.compile("(?:[てで]い?)?(?:[ただ]|ます|ました)|[てで]い?る|")
_KANJI_PATTERN = re.compile("[一-鿿]")
_DEMONSTRATIVE_PATTERN = re.compile("^(?:その|この|あの)")
_POSSESSIVE_PATTERN = re.compile("(?:自分|彼女|彼)の(.+)")
_PERSON_PATTERN = re.compile(
    rf"[誰だ]れ?か|もう一人|相手|(?:(?:他|ほか|別|もう一人)の)?(?:人|誰か|({'|'.join(GENDER_BY_PERSON_NOUN)}))"
)
_CACHE_SIZE = 1 << 16


def parse_modified_predicate(text: str) -> ModifiedPredicate | None:
    """Parse the predicate `text` as an attempt or aspect of a base action, or return None."""
    for modifier, pattern in _MODIFIER_PATTERNS.items():
        if (match := pattern.fullmatch(text)) and (
            base := _convert_to_dictionary_form(text, match.end(1))
        ):
            return ModifiedPredicate(modifier, base)
    return None


@lru_cache(maxsize=_CACHE_SIZE)
def parse_predicate(text: str) -> Predicate:
    """Analyse `text`, a label's predicate or a verb phrase."""
    modifiers, text = [], _convert_to_dictionary_form(text, len(text)) or text
    while modified_predicate := parse_modified_predicate(text):
        modifier, text = modified_predicate
        modifiers.append(modifier)
    *complements, verb = tokenize_text(text)
    has_kanji = _KANJI_PATTERN.search(verb.surface)  # Sudachi guesses 湿る for しめる.
    key = text.replace("をする", "する").replace("へ", "に")
    return Predicate(
        tuple(modifiers),
        verb.reading,
        key,
        (key,),
        _get_content_words(complements),
        kanji=frozenset(_KANJI_PATTERN.findall(verb.normalized_form) if has_kanji else ()),
    )


@lru_cache(maxsize=_CACHE_SIZE)
def parse_noun(text: str) -> Noun:
    """Analyse `text`, a label's object or a noun phrase."""
    return Noun("".join(text.casefold().split()), _get_content_words(tokenize_text(text)))


def split_phrase(text: str) -> Iterator[PhraseSplit]:
    """Yield each division of the verb phrase `text` into a predicate and an object."""
    words = [morpheme.surface for morpheme in tokenize_text(text, context="")]
    yield PhraseSplit(text, ObjectPlaceholder.UNSPECIFIED)
    starts = [0, *(index + 1 for index, word in enumerate(words) if word in CASE_PARTICLES)]
    for end, particle in enumerate(words[:-1]):
        if particle in CASE_PARTICLES or particle == "の":
            for start in filter(end.__gt__, starts):
                predicate = "".join(words[:start] + words[end + 1 :])
                if _is_object_particle(particle, predicate):
                    yield from _build_splits(predicate, "".join(words[start:end]))


@lru_cache(maxsize=_CACHE_SIZE)
def _is_object_particle(particle: str, predicate: str) -> bool:
    """Return whether `particle` marks the noun that a label of `predicate` has as its object."""
    while modified_predicate := parse_modified_predicate(predicate):
        predicate = modified_predicate.base
    particle = "に" if particle == "へ" else particle
    is_alternative = particle == "に" and predicate in WORD_LISTS["japanese"]["also_with_ni"]
    return particle == "を" or is_alternative or particle == get_object_particle(predicate)


def _build_splits(predicate: str, text: str) -> Iterator[PhraseSplit]:
    """Yield the splits of a phrase whose object is `text`."""
    noun = _DEMONSTRATIVE_PATTERN.sub("", text)
    if noun in ("何か", "なにか"):
        yield PhraseSplit(predicate, ObjectPlaceholder.SOMETHING)
    if match := _PERSON_PATTERN.fullmatch(noun):
        assumption = match[1] and f'"{text}" is read as some other person.'
        yield PhraseSplit(predicate, ObjectPlaceholder.SOMEONE, assumption)
    if match := _POSSESSIVE_PATTERN.fullmatch(noun):
        yield PhraseSplit(predicate, match[1], f'"{text}" is read as anyone\'s {match[1]}.')
    yield PhraseSplit(predicate, noun)


def _convert_to_dictionary_form(text: str, length: int) -> str | None:
    """Return the dictionary form of the predicate in the first `length` characters of `text`.

    Returns None unless they end in a verb, or in a verb and its tense.
    """
    offset = 0
    for morpheme in tokenize_text(text):
        end = offset + len(morpheme.surface)
        if morpheme.is_verb and end <= length and _TENSE_PATTERN.fullmatch(text[end:length]):
            return text[:offset] + morpheme.lemma
        offset = end
    return None


def _get_content_words(morphemes: Sequence[Morpheme]) -> frozenset[str]:
    return frozenset(
        morpheme.normalized_form
        for morpheme in morphemes
        if morpheme.part_of_speech not in ("助詞", "助動詞", "接頭辞", "空白")
    )
