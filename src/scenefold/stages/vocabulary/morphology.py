"""Define the language-independent result of analyzing a term, and load `morphology.toml`."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple


class Morphology(NamedTuple):
    """The properties of a term that can be derived from its text alone."""

    base_form: str
    """The uninflected term. Terms with the same base form are inflections of each other."""
    match_keys: tuple[tuple[str, str], ...] = ()
    """Pairs of a feature name and a key. Terms that share a pair may be synonyms."""
    constituents: tuple[tuple[str, str], ...] = ()
    """Pairs of a feature name and the `spelling` key of a shorter term that this one contains."""
    modifiers: frozenset[str] = frozenset()
    """The categories that distinguish the term from the plain action, such as negation."""
    lexemes: frozenset[str] = frozenset()
    """The parts of the term that may have an antonym."""
    antonyms: frozenset[str] = frozenset()
    """The antonyms of `lexemes`."""
    is_out_of_vocabulary: bool = False
    """Whether the dictionary lacks the term's verb or noun."""


def are_antonyms(left_group: Iterable[Morphology], right_group: Iterable[Morphology]) -> bool:
    """Return whether a term of one group contains an antonym of a term of the other group."""
    pairs = [(left, right) for right in right_group for left in left_group]
    return any(
        (left.antonyms - left.lexemes) & right.lexemes
        or (right.antonyms - right.lexemes) & left.lexemes
        for left, right in pairs
    )


@cache
def load_word_lists(language: str) -> dict[str, Any]:
    """Return the section of `morphology.toml` for `language`."""
    lists_by_language: dict[str, Any] = tomllib.loads(
        (files(__package__) / "morphology.toml").read_text("utf-8")
    )
    return dict(lists_by_language[language])


@cache
def load_antonyms(language: str) -> dict[str, frozenset[str]]:
    """Map each lexeme listed for `language` to its antonyms."""
    antonyms: dict[str, frozenset[str]] = defaultdict(frozenset)
    for line in load_word_lists(language)["antonyms"]:
        left, right = (frozenset(side.split()) for side in line.split("|"))
        for side, other_side in ((left, right), (right, left)):
            for lexeme in side:
                antonyms[lexeme] |= other_side
    return dict(antonyms)


@cache
def load_modifiers(language: str) -> dict[str, str]:
    """Map each modifier word of `language` to its category, such as "try" to "attempt"."""
    words_by_modifier = load_word_lists(language)["modifiers"]
    return {
        word: modifier for modifier, words in words_by_modifier.items() for word in words.split()
    }
