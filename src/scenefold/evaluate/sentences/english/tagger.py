"""Find the ways in which each English word can act as a content word of the grammar."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from lemminflect import getInflection, getLemma

from scenefold.evaluate.sentences.english.analysis import DETERMINERS, find_governed_verb
from scenefold.evaluate.sentences.lattice_parser import Edge
from scenefold.evaluate.sentences.terms import Modifier
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN
from scenefold.stages.vocabulary.english_morphology import lookup_lemmas

VerbForm = Literal["base", "finite", "gerund", "participle"]

_RESERVED_TERMINALS = {
    "AND",
    "BUT",
    "OR",
    "NOR",
    "WHILE",
    "BEFORE",
    "AFTER",
    "THEN",
    "NOT",
    "NO",
    "NOTHING",
}
"""A word that matches one of these is never a content word."""
_FUNCTION_VERBS = {"do", "have"}
"""The only function words that can also be the main verb."""


class Verb(NamedTuple):
    """A verb with the modifiers that govern it, such as "tried to open"."""

    lemma: str
    """That of the innermost verb: open."""
    modifiers: tuple[Modifier, ...]
    """Those that govern it, from the outermost."""
    forms: frozenset[VerbForm]
    """The forms that the first word may be."""
    innermost_forms: frozenset[VerbForm]


def find_content_words(words: Sequence[str], function_words: Sequence[Edge]) -> Iterator[Edge]:
    """Yield the edges of the content words among `words`, the more plausible ones first."""
    terminals_by_index = defaultdict(set)
    for edge in function_words:
        if edge.end == edge.start + 1:
            terminals_by_index[edge.start].add(edge.terminal)
    for index, word in enumerate(words):
        terminals = terminals_by_index[index]
        if word in DETERMINERS:
            yield Edge(index, index + 1, "DETERMINER", word)
            continue
        if terminals & _RESERVED_TERMINALS or not word[-1].isalnum():
            continue
        if word == "person" or word in GENDER_BY_PERSON_NOUN:
            yield Edge(index, index + 1, "PERSON", word)
        word_edge, lemmas = Edge(index, index + 1, "WORD", word), lookup_lemmas(word, "VERB")
        if terminals and not _FUNCTION_VERBS.intersection(lemmas):
            yield word_edge
        elif lemmas:
            yield from (*_find_verbs(words, index), word_edge)
        elif lookup_lemmas(word, "ADV"):
            yield from (word_edge, word_edge._replace(terminal="ADVERB"))
        else:  # The dictionary may lack a verb, but one that starts a sentence is unlikely.
            yield from (word_edge, *(_find_verbs(words, index) if index else ()))


def format_verb(lemma: str, modifiers: Sequence[Modifier]) -> str:
    """Return the verb `lemma` under `modifiers`, in the dictionary form: "try to stop eating"."""
    words = [lemma]
    for modifier in reversed(modifiers):
        if modifier in (Modifier.STOP, Modifier.FINISH):
            words[:1] = [modifier.value, *getInflection(words[0], "VBG")[:1]]
        else:
            words[:0] = [modifier.value, "to"]
    return " ".join(words)


def _find_verbs(words: Sequence[str], start: int) -> Iterator[Edge]:
    """Yield an edge for each lemma of the verb at `start`, or of the last verb that it governs."""
    verb_index, modifiers = start, []
    while governed_verb := find_governed_verb(words[verb_index : verb_index + 4]):
        modifiers.append(governed_verb.modifier)
        verb_index += governed_verb.word_index
    for lemma, innermost_forms in _analyze_verb(words[verb_index]):
        forms = _analyze_verb(words[start])[0][1] if modifiers else innermost_forms
        verb = Verb(lemma, tuple(modifiers), forms, innermost_forms)
        yield Edge(start, verb_index + 1, "VERB", verb)
        if "gerund" in forms:
            yield Edge(start, verb_index + 1, "GERUND", verb)


@lru_cache(maxsize=1 << 16)
def _analyze_verb(word: str) -> list[tuple[str, frozenset[VerbForm]]]:
    """Return each lemma of `word` as a verb, with the forms of it that `word` can be."""
    analyses = []
    for lemma in sorted(getLemma(word, "VERB") or [word], key=len):
        is_form: dict[VerbForm, bool] = {
            "base": word == lemma,
            "gerund": word != lemma and word.endswith("ing"),
            "participle": word in getInflection(lemma, "VBN"),
            "finite": word in (*getInflection(lemma, "VBZ"), *getInflection(lemma, "VBD")),
        }
        analyses.append((lemma, frozenset(form for form in is_form if is_form[form])))
    return analyses
