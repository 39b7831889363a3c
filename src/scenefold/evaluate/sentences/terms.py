"""Define the analysis of a predicate or an object name, which each language implements.

A label's terms and a sentence's phrases are analysed by the same functions, so they match if their
analyses do, whatever their inflection.
"""

from enum import Enum
from typing import NamedTuple

from scenefold.evaluate.sentences.actions import ObjectPlaceholder


class Modifier(Enum):
    """A verb of intention or aspect that governs another verb."""

    TRY = "try"
    PRETEND = "pretend"
    START = "start"
    STOP = "stop"
    CONTINUE = "continue"
    FINISH = "finish"

    @property
    def is_attempt(self) -> bool:
        """Whether the governed action need not occur."""
        return self in (Modifier.TRY, Modifier.PRETEND)


class ModifiedPredicate(NamedTuple):
    """A predicate such as "try to close", divided into its outermost modifier and the rest."""

    modifier: Modifier
    base: str


class Predicate(NamedTuple):
    """The analysis of a predicate such as "tries to sit down on"."""

    modifiers: tuple[Modifier, ...]
    """From the outermost to the innermost."""
    verb: str
    """The innermost verb, in a spelling shared by all predicates that may be related."""
    key: str
    """Equal for predicates that mean the same before an object, apart from `modifiers`."""
    objectless_keys: tuple[str, ...]
    """Its key when it has no object, followed by the keys of the predicates that it entails."""
    content_words: frozenset[str]
    """The words that accompany the verb, apart from its particles and prepositions."""
    particles: frozenset[str] = frozenset()
    prepositions: frozenset[str] = frozenset()
    kanji: frozenset[str] = frozenset()
    """Those of the verb. 切る and 着る are different verbs, but きる may be either."""


class Noun(NamedTuple):
    """The analysis of an object name."""

    key: str
    """Equal for names that differ only in determiners, number, case or spacing."""
    content_words: frozenset[str]


class PhraseSplit(NamedTuple):
    """One way in which a label could divide a verb phrase into a predicate and an object."""

    predicate: str
    object: str | ObjectPlaceholder
    assumption: str | None = None
    """What the split takes for granted, as a sentence."""
