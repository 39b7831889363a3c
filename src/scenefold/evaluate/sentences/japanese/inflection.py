"""Inflect actions in Japanese. Functions return None where the grammar is uncertain."""

import re

from scenefold.evaluate.sentences.actions import (
    Action,
    InflectedForms,
    ObjectPlaceholder,
)
from scenefold.evaluate.sentences.japanese.analysis import parse_modified_predicate
from scenefold.evaluate.sentences.japanese.particles import find_longest_suffix, get_object_particle
from scenefold.evaluate.sentences.japanese.tokenizer import Morpheme, tokenize_text
from scenefold.evaluate.sentences.word_lists import WORD_LISTS

_WORD_LISTS = WORD_LISTS["japanese"]
_MAX_TEXT_LENGTH = 40
_PERSON_ID_PATTERN = re.compile(r"d\d")

# The stem, negative and past endings of a godan verb, by its final kana.
_GODAN_ENDINGS = {
    "う": ("い", "わない", "った"),
    "く": ("き", "かない", "いた"),
    "ぐ": ("ぎ", "がない", "いだ"),
    "す": ("し", "さない", "した"),
    "つ": ("ち", "たない", "った"),
    "ぬ": ("に", "なない", "んだ"),
    "ぶ": ("び", "ばない", "んだ"),
    "む": ("み", "まない", "んだ"),
    "る": ("り", "らない", "った"),
}
_IRREGULAR_ENDINGS = {
    ("サ行変格", "する"): ("し", "しない", "した"),
    ("カ行変格", "くる"): ("き", "こない", "きた"),
    ("カ行変格", "来る"): ("来", "来ない", "来た"),
    ("五段-カ行", "行く"): ("行き", "行かない", "行った"),
    ("五段-カ行", "いく"): ("いき", "いかない", "いった"),
}


def inflect_action(action: Action, is_usually_intransitive: bool) -> InflectedForms | None:
    """Return the Japanese forms of `action`, or None if it cannot be phrased reliably.

    `is_usually_intransitive` is whether most labels with the predicate have no object.
    """
    forms = _inflect_predicate(action.predicate)
    if not forms:
        return None
    modified_predicate = parse_modified_predicate(action.predicate)
    verb = modified_predicate.base if modified_predicate else action.predicate
    if action.object is ObjectPlaceholder.UNSPECIFIED:
        is_complete = is_usually_intransitive and verb not in _WORD_LISTS["transitive"]
        return forms if is_complete or verb in _WORD_LISTS["intransitive"] else None
    particle = get_object_particle(verb)
    if not particle:
        return None
    if action.object is ObjectPlaceholder.SOMETHING:
        if particle != "を" or find_longest_suffix(verb, _WORD_LISTS["never_something"]):
            return None
        return _prefix_forms("何かを", forms) | {"negative": f"何も{forms['negative']}"}
    if action.object is ObjectPlaceholder.SOMEONE:
        return _prefix_forms(f"他の人{particle}", forms)
    # The comitative と requires a person: 携帯と話す would mean talking with the phone.
    if particle == "と" or not _is_noun(action.object) or _is_ambiguous_object(verb, action.object):
        return None
    return _prefix_forms(action.object + particle, forms)


def _prefix_forms(prefix: str, forms: InflectedForms) -> InflectedForms:
    return {name: prefix + form for name, form in forms.items()}


def _tokenize_term(term: str) -> tuple[Morpheme, ...]:
    """Split `term` into morphemes.

    The result is empty if `term` is too long, contains a person id or is not alphanumeric.
    """
    if len(term) > _MAX_TEXT_LENGTH or _PERSON_ID_PATTERN.search(term) or not term.isalnum():
        return ()
    return tokenize_text(term)


def _inflect_predicate(predicate: str) -> InflectedForms | None:
    """Inflect `predicate`, or return None unless it ends in a supported verb's dictionary form."""
    morphemes = _tokenize_term(predicate)
    if not morphemes:
        return None
    verb = morphemes[-1]
    if (
        verb.part_of_speech != "動詞"
        or verb.surface != verb.lemma
        or verb.surface in _WORD_LISTS["irregular"]
    ):
        return None
    if endings := _IRREGULAR_ENDINGS.get((verb.conjugation, predicate[-2:])):
        root = predicate[:-2]
    elif verb.conjugation.startswith(("上一段", "下一段")):
        root, endings = predicate[:-1], ("", "ない", "た")
    elif verb.conjugation.startswith("五段"):
        root, endings = predicate[:-1], _GODAN_ENDINGS[predicate[-1]]
    else:
        return None
    stem, negative, past = (root + ending for ending in endings)
    simultaneous_form = (
        f"{past}まま"
        if find_longest_suffix(predicate, _WORD_LISTS["postures"])
        else f"{stem}ながら"
    )
    return {"plain": predicate, "during": simultaneous_form, "negative": negative, "past": past}


def _is_noun(name: str) -> bool:
    morphemes = _tokenize_term(name)
    return bool(morphemes) and morphemes[-1].part_of_speech in ("名詞", "接尾辞")


def _is_ambiguous_object(verb: str, noun: str) -> bool:
    """Return whether `noun` may be an instrument or location of `verb`, rather than its object."""
    return any(
        noun.endswith(tuple(rule["nouns"])) and find_longest_suffix(verb, rule["verbs"])
        for rule in _WORD_LISTS["ambiguous_objects"]
    )
