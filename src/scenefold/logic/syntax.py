"""Define the abstract syntax tree of a formula.

Every quantifier is a counting quantifier, and `all` and `->` are expressed with negation.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Sort = Literal["scene", "entity"]
Side = Literal["begins", "ends"]


@dataclass(eq=False)
class Variable:
    """A variable, compared by identity, so that two quantifiers may bind the same name."""

    name: str
    position: int
    """The character offset at which the formula's text introduces the variable."""
    sort: Sort = "entity"


@dataclass(frozen=True)
class Constant:
    """A scene or person constant: s2 is scene 2, and d1 is entity 1."""

    sort: Sort
    number: int


Term: TypeAlias = Variable | Constant


@dataclass(frozen=True)
class Atom:
    """The predicate or entity name `word`, applied to a scene and one or two entities."""

    word: str
    terms: tuple[Term, ...]
    position: int


@dataclass(frozen=True)
class Boundary:
    """True in the first (`begins`) or last (`ends`) scene of each interval where `atom` holds."""

    side: Side
    atom: Atom


@dataclass(frozen=True)
class Relation:
    """An equality between two terms, or an ordering between two scenes."""

    operator: Literal["=", "<"]
    left: Term
    right: Term


@dataclass(frozen=True)
class Not:
    body: "Formula"


@dataclass(frozen=True)
class And:
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Iff:
    left: "Formula"
    right: "Formula"


@dataclass(frozen=True)
class CountingQuantifier:
    """True if between `min_count` and `max_count` values of `variable` satisfy `body`.

    The defaults express `exists`.
    """

    variable: Variable
    body: "Formula"
    min_count: int = 1
    max_count: int | None = None


Formula: TypeAlias = Atom | Boundary | Relation | Not | And | Or | Iff | CountingQuantifier
