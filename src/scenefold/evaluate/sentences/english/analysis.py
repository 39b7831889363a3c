"""Analyse English predicates, object names and verb phrases."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from scenefold.evaluate.sentences.actions import ObjectPlaceholder
from scenefold.evaluate.sentences.terms import Modifier, Noun, PhraseSplit, Predicate
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN, WORD_LISTS
from scenefold.stages.vocabulary.english_morphology import lemmatize_token, lookup_lemmas

_WORD_LISTS = WORD_LISTS["english"]
DETERMINERS = frozenset(_WORD_LISTS["articles"] + _WORD_LISTS["possessives"])
_PARTICLES, _PREPOSITIONS = (frozenset(_WORD_LISTS[name]) for name in ("particles", "prepositions"))
DIRECTION_WORDS = _PARTICLES | _PREPOSITIONS
_IDIOMATIC_VERBS = frozenset(_WORD_LISTS["separable"] + _WORD_LISTS["idiomatic"])
_MODIFIER_BY_VERB = {
    verb: Modifier(name) for name, verbs in _WORD_LISTS["modifiers"].items() for verb in verbs
}
_PERSON_PATTERN = re.compile(
    r"(?:some|any)(?:one|body)(?: else)?"
    rf"|(?:another|(?:an?|the)(?: other)?) (?:person|({'|'.join(GENDER_BY_PERSON_NOUN)}))"
)
_EQUIVALENT_PATTERN = re.compile(rf"^(?:{'|'.join(_WORD_LISTS['equivalents'])})\b")
_PREPOSITION_SPELLINGS = {"out of": "from", "off of": "from", "something onto": "something on"}
_PREPOSITION_PATTERN = re.compile(rf"\b(?:{'|'.join(_PREPOSITION_SPELLINGS)})\b")
_MEASURE_PATTERN = re.compile(rf"^(?:{'|'.join(_WORD_LISTS['measures'])}) of ")
_WORD_PATTERN = re.compile(r"n't|'\w+|\w+(?=n't)|[^\W_]+|[^\s_-]")
_CACHE_SIZE = 1 << 16


class GovernedVerb(NamedTuple):
    """The verb that a modifier governs, such as "eating" in "keeps on eating"."""

    modifier: Modifier
    word_index: int


def split_words(text: str) -> list[str]:
    """Split `text` into lowercase words, contractions and punctuation marks."""
    return _WORD_PATTERN.findall(text.casefold().replace("’", "'"))


def is_gerund(word: str) -> bool:
    """Return whether `word` is the -ing form of a verb."""
    return word.endswith("ing") and lemmatize_token(word, "VERB") != word


def find_governed_verb(words: Sequence[str]) -> GovernedVerb | None:
    """Return the verb that the first of `words` governs, if that is a modifier."""
    modifier = _MODIFIER_BY_VERB.get(lemmatize_token(words[0], "VERB"))
    if modifier is None:
        return None
    match words[1:]:
        case ["to", "be", verb, *_] if is_gerund(verb):
            return GovernedVerb(modifier, 3)
        case ["to", _, *_] if modifier is not Modifier.STOP:  # "Stops to drink" is a purpose.
            return GovernedVerb(modifier, 2)
        case ["on", verb, *_] if modifier is Modifier.CONTINUE and is_gerund(verb):
            return GovernedVerb(modifier, 2)
        case [verb, *_] if is_gerund(verb):
            return GovernedVerb(modifier, 1)
    return None


@lru_cache(maxsize=_CACHE_SIZE)
def parse_predicate(text: str) -> Predicate:
    """Analyse `text`, a label's predicate or a verb phrase."""
    modifiers, (verb, *complements) = _remove_modifiers(
        _move_verb_first(split_words(text) or [text])
    )
    text = " ".join([lemmatize_token(verb, "VERB"), *_normalize_words(complements)])
    text = _PREPOSITION_PATTERN.sub(lambda match: _PREPOSITION_SPELLINGS[match[0]], text)
    key = _EQUIVALENT_PATTERN.sub(lambda match: _WORD_LISTS["equivalents"][match[0]], text)
    verb, *complements = key.split(" ")
    if complements and f"{verb} {complements[0]}" in _IDIOMATIC_VERBS:
        verb = f"{verb} {complements.pop(0)}"
    # "Sit at" and "sit down" entail "sit", and "drink from" entails "drink".
    optional_words = DIRECTION_WORDS if verb in _WORD_LISTS["intransitive"] else _PREPOSITIONS
    objectless_keys, words = [key], complements.copy()
    while words and words.pop() in optional_words:
        objectless_keys.append(" ".join([verb, *words]))
    implied_preposition = _load_implied_prepositions().get(key)
    return Predicate(
        modifiers,
        verb,
        f"{key} {implied_preposition}" if implied_preposition else key,
        tuple(objectless_keys),
        frozenset(complements) - DIRECTION_WORDS,
        _PARTICLES.intersection(complements),
        _PREPOSITIONS.intersection([*complements, implied_preposition]),
    )


@lru_cache(maxsize=_CACHE_SIZE)
def parse_noun(text: str) -> Noun:
    """Analyse `text`, a label's object or a noun phrase."""
    words = _MEASURE_PATTERN.sub("", " ".join(_normalize_words(split_words(text)))).split()
    return Noun("".join(words), frozenset(words) - DIRECTION_WORDS)


def split_phrase(text: str) -> Iterator[PhraseSplit]:
    """Yield each division of the verb phrase `text` into a predicate and an object.

    Removing the object also joins a particle to its verb: "picks a cup up" gives "pick up".
    """
    words = split_words(text)
    first_index = _find_first_complement(words)
    yield PhraseSplit(text, ObjectPlaceholder.UNSPECIFIED)
    boundaries = [
        index
        for index in range(first_index, len(words) + 1)
        if index in (first_index, len(words))
        or words[index] in DETERMINERS
        or DIRECTION_WORDS.intersection(words[index - 1 : index + 1])
    ]
    for start_index, start in enumerate(boundaries):
        for end in boundaries[start_index + 1 :]:
            predicate = " ".join(words[:start] + words[end:])
            yield from _build_splits(predicate, words[start:end])


def paraphrase_phrase(text: str) -> Iterator[tuple[str, ...]]:
    """Yield other ways to say `text`, each as phrases that are true at the same time.

    "Put a cup on a table" gives "put a cup" and "put something on a table".
    """
    for pattern, paraphrases in _WORD_LISTS["paraphrases"].items():
        if match := re.fullmatch(pattern, text):
            yield from (tuple(map(match.expand, phrases)) for phrases in paraphrases)
    words = split_words(text)
    first_index = _find_first_complement(words)
    for index in range(first_index + 1, len(words) - 1):
        if words[index] in (*_PREPOSITIONS, "out", "off"):
            direct_object = [] if words[first_index] in DIRECTION_WORDS else ["something"]
            other_words = [*words[:first_index], *direct_object, *words[index:]]
            yield " ".join(words[:index]), " ".join(other_words)


@cache
def _load_implied_prepositions() -> dict[str, str]:
    """Map the key of each listed predicate to the preposition that precedes its object."""
    return {
        " ".join([verb, *_normalize_words(complements)]): preposition
        for predicate, preposition in _WORD_LISTS["preposition_of"].items()
        for verb, *complements in [predicate.split()]
    }


def _find_first_complement(words: list[str]) -> int:
    """Return the index of the word after the innermost verb of `words`."""
    return len(words) - len(_remove_modifiers(words)[1]) + 1


def _build_splits(predicate: str, object_words: list[str]) -> Iterator[PhraseSplit]:
    """Yield the splits of a phrase whose object is `object_words`."""
    text = " ".join(object_words)
    if text in ("something", "anything"):
        yield PhraseSplit(predicate, ObjectPlaceholder.SOMETHING)
    if match := _PERSON_PATTERN.fullmatch(text):
        assumption = match[1] and f'"{text}" is read as some other person.'
        yield PhraseSplit(predicate, ObjectPlaceholder.SOMEONE, assumption)
    noun = " ".join(object_words[1:] if object_words[0] in DETERMINERS else object_words)
    is_possessed = object_words[0] in _WORD_LISTS["possessives"]
    assumption = f'"{text}" is read as anyone\'s {noun}.' if is_possessed else None
    yield PhraseSplit(predicate, noun, assumption)
    *verb_words, preposition = predicate.split(" ")
    if parse_noun(noun).key in _WORD_LISTS["seats"] and preposition in ("in", "on"):
        other_predicate = " ".join([*verb_words, "on" if preposition == "in" else "in"])
        if parse_predicate(predicate).verb in ("sit", "lie", "sleep"):
            yield PhraseSplit(other_predicate, noun, assumption)


def _move_verb_first(words: list[str]) -> list[str]:
    """Return a label's `words` from their verb on: "is slowly walking" gives "walking slowly"."""
    adverbs = []
    for index, word in enumerate(words):
        verb_lemmas = lookup_lemmas(word, "VERB")
        if not verb_lemmas and lookup_lemmas(word, "ADV"):
            adverbs.append(word)
        elif "be" not in verb_lemmas:
            has_auxiliary = index > len(adverbs)
            is_main_verb = is_gerund(word) if has_auxiliary else bool(verb_lemmas)
            return words[index:] + adverbs if is_main_verb else words
    return words


def _remove_modifiers(words: list[str]) -> tuple[tuple[Modifier, ...], list[str]]:
    """Return the modifiers at the start of `words`, and the words from the innermost verb on."""
    modifiers = []
    while governed_verb := find_governed_verb(words):
        modifiers.append(governed_verb.modifier)
        words = words[governed_verb.word_index :]
    return tuple(modifiers), words


def _normalize_words(words: list[str]) -> list[str]:
    """Return `words` in the singular and without determiners."""
    return [
        word if word in DIRECTION_WORDS else lemmatize_token(word, "NOUN")
        for word in words
        if word not in DETERMINERS
    ]
