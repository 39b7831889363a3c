"""Look up the terms of a release that a sentence's predicate or noun denotes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from scenefold.evaluate.sentences.languages import parse_noun, parse_predicate
from scenefold.evaluate.sentences.terms import Predicate
from scenefold.evaluate.sentences.translations import Translation
from scenefold.logic.lexicon import Lexicon, format_nearest_terms


class Term(NamedTuple):
    """A term of the release's labels or vocabulary."""

    text: str
    source_word: str | None = None
    """The word of the translation table that led to it, if any."""


class TermIndex:
    """The terms of `lexicon` by their analysis, and by that of their `translations`."""

    def __init__(self, lexicon: Lexicon, translations: Sequence[Translation]) -> None:
        self._lexicon = lexicon
        self._terms_by_key: dict[Hashable, dict[str, Term]] = defaultdict(dict)
        self._known_words: dict[str, list[str]] = defaultdict(list)
        self._nouns_by_content: dict[frozenset[str], str] = {}
        self._index_objects(translations)
        self._index_predicates(translations)

    def find_predicates(self, predicate: Predicate, has_object: bool) -> list[Term]:
        """Return the terms that mean `predicate` or, unless `has_object`, entail it."""
        key = predicate.key if has_object else predicate.objectless_keys[0]
        return list(self._terms_by_key.get((has_object, predicate.modifiers, key), {}).values())

    def find_objects(self, noun: str) -> list[Term]:
        """Return the terms that name `noun`."""
        return list(self._terms_by_key.get(parse_noun(noun).key, {}).values())

    def format_nearest_words(self, role: str, text: str) -> str:
        """Return a sentence that lists the known predicates or objects most like `text`."""
        if role == "object":  # いす shares no character with 椅子, its standard spelling.
            text = self._nouns_by_content.get(parse_noun(text).content_words, text)
        return format_nearest_terms(text, list(dict.fromkeys(self._known_words[role])))

    def _index_objects(self, translations: Sequence[Translation]) -> None:
        words_by_key = defaultdict(list)
        for word, term in translations:
            words_by_key[parse_noun(term).key].append(word)
        for text in self._lexicon.terms:
            if self._lexicon.get_subsumed_terms("object", text):
                noun = parse_noun(text)
                self._nouns_by_content[noun.content_words] = text
                self._add_term("object", [noun.key], Term(text))
                for word in words_by_key[noun.key]:
                    self._add_term("object", [parse_noun(word).key], Term(text, word))

    def _index_predicates(self, translations: Sequence[Translation]) -> None:
        words_by_key = defaultdict(list)
        for word, term in translations:
            predicate = parse_predicate(term)
            words_by_key[predicate.modifiers, predicate.key].append(word)
        for text in filter(self._lexicon.is_predicate, self._lexicon.terms):
            predicate = parse_predicate(text)
            self._add_term("predicate", _iter_keys(predicate), Term(text))
            # A row for 着る also translates 着ようとする.
            for depth in range(len(predicate.modifiers) + 1):
                for word in words_by_key[predicate.modifiers[depth:], predicate.key]:
                    translated = parse_predicate(word)
                    modifiers = predicate.modifiers[:depth] + translated.modifiers
                    keys = _iter_keys(translated._replace(modifiers=modifiers))
                    self._add_term("predicate", keys, Term(text, word))

    def _add_term(self, role: str, keys: Iterable[Hashable], term: Term) -> None:
        self._known_words[role].append(term.source_word or term.text)
        for key in keys:  # One term of each synonym group suffices.
            self._terms_by_key[key].setdefault(self._lexicon.get_key(role, term.text), term)


def _iter_keys(predicate: Predicate) -> Iterator[Hashable]:
    """Yield the keys under which `find_predicates` finds a term with the analysis `predicate`."""
    yield True, predicate.modifiers, predicate.key
    yield from ((False, predicate.modifiers, key) for key in predicate.objectless_keys)
