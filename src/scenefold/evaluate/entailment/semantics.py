"""Relate terms by their morphology and by the word lists in semantics.toml."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files

from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder
from scenefold.evaluate.sentences.languages import parse_modified_predicate
from scenefold.stages.vocabulary.lexicon import analyze_term
from scenefold.stages.vocabulary.predicate_classes import JAPANESE_PATTERN

_WORD_LISTS = tomllib.loads((files(__package__) / "semantics.toml").read_text("utf-8"))
_HEAD_FEATURES = ("head", "compound", "verb")


def is_implicit_action(action: Action) -> bool:
    """Return whether annotators often leave `action` unlabelled where it occurs."""
    predicate, action_object = action
    if parse_modified_predicate(predicate):
        return False
    if action_object is ObjectPlaceholder.SOMETHING:
        return not _is_listed("predicate", predicate, "salient")
    return _is_listed("predicate", predicate, "implicit") or (
        _is_listed("predicate", predicate, "movements")
        and isinstance(action_object, str)
        and _is_listed("object", action_object, "body_parts")
    )


class OverlapIndex:
    """Finds the label terms of one role that may describe the same event or object as a term."""

    def __init__(self, role: str, label_terms: Iterable[str]) -> None:
        self._role = role
        self._terms_by_spelling: dict[str, set[str]] = defaultdict(set)
        self._terms_by_head: dict[str, set[str]] = defaultdict(set)
        for term in label_terms:
            self._terms_by_spelling[_get_spelling(role, term)].add(term)
            for head in _get_heads(role, term):
                self._terms_by_head[head].add(term)
        self._terms = set().union(*self._terms_by_spelling.values())
        self._category_terms = {term for term in self._terms if self._is_category(term)}
        self._related_heads: dict[str, set[str]] = defaultdict(set)
        for group in _WORD_LISTS["groups"][role]:
            heads = {_get_spelling(role, term) for term in group["terms"]}
            implying_heads = {_get_spelling(role, term) for term in group.get("implied_by", ())}
            for head in heads:
                self._related_heads[head] |= heads | implying_heads

    def find_terms(self, term: str) -> set[str]:
        """Return the label terms that may overlap in meaning with `term`.

        Two terms may overlap if one is the other's head, if either names a category, or if their
        heads are in one group.
        """
        if self._is_category(term):
            return self._terms
        terms = self._category_terms | self._terms_by_head[_get_spelling(self._role, term)]
        for head in _get_heads(self._role, term):
            terms |= self._terms_by_spelling[head]
            for related_head in self._related_heads[head]:
                terms |= self._terms_by_head[related_head]
        return terms

    def _is_category(self, term: str) -> bool:
        return self._role == "object" and _is_listed("object", term, "categories")


def _is_listed(role: str, term: str, list_name: str) -> bool:
    return not _get_heads(role, term).isdisjoint(_load_spellings(role, list_name))


@cache
def _load_spellings(role: str, list_name: str) -> frozenset[str]:
    return frozenset(_get_spelling(role, term) for term in _WORD_LISTS[list_name])


def _get_spelling(role: str, term: str) -> str:
    """Return the standard, uninflected spelling of `term`."""
    morphology = analyze_term(role, term)
    return dict(morphology.match_keys).get("spelling", morphology.base_form)


@lru_cache(maxsize=1 << 16)
def _get_heads(role: str, term: str) -> frozenset[str]:
    """Return the spellings of `term` and of the shorter terms that it implies."""
    heads = frozenset([_get_spelling(role, term)])
    if role == "predicate":
        # "Keeps eating" implies "eats", but "tries to eat" does not.
        if modified_predicate := parse_modified_predicate(term):
            base_heads = _get_heads(role, modified_predicate.base)
            return heads if modified_predicate.modifier.is_attempt else heads | base_heads
        # "Stands up" and "holds hands" are not kinds of their first word.
        if not JAPANESE_PATTERN.search(term):
            return heads
    constituents = analyze_term(role, term).constituents
    return heads | {head for feature, head in constituents if feature in _HEAD_FEATURES}
