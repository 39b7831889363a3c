"""Define the meaning of a sentence, with one node per phenomenon.

The generator's patterns and the judge's parses are both trees of these nodes. People are numbered,
and an action is an index into a list that accompanies the tree.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from scenefold.logic.syntax import Side


class Count(NamedTuple):
    """A number of people or of occurrences."""

    min_count: int
    max_count: int | None = None


SOME = Count(1)
NONE = Count(0, 0)


@dataclass(frozen=True)
class Event:
    """`person` performs `action`, or starts or stops it within the video if `side` is set."""

    action: int
    person: int = 0
    side: Side | None = None


@dataclass(frozen=True)
class Simultaneous:
    """All `events` occur in one scene. In a `Sequence`, the first of them gives the times."""

    events: tuple[Event, ...]


@dataclass(frozen=True)
class Sequence:
    """Each of `steps` ends before the next begins."""

    steps: tuple[Event | Simultaneous, ...]


@dataclass(frozen=True)
class Repeated:
    """`event` begins `count` times."""

    event: Event
    count: Count


@dataclass(frozen=True)
class Not:
    body: "Meaning"


@dataclass(frozen=True)
class And:
    operands: tuple["Meaning", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Meaning", ...]


@dataclass(frozen=True)
class Ambiguous:
    """One of `operands` is meant. The first is the one that the formula shows."""

    operands: tuple["Meaning", ...]


@dataclass(frozen=True)
class People:
    """`count` people, none of whom is one of `other_people`, satisfy `body` as `person`."""

    person: int
    body: "Meaning"
    count: Count = SOME
    other_people: tuple[int, ...] = ()


@dataclass(frozen=True)
class Everyone:
    """Each `person` who satisfies `restriction` also satisfies `body`."""

    person: int
    body: "Meaning"
    restriction: "Meaning | None" = None


Meaning: TypeAlias = (
    Event | Simultaneous | Sequence | Repeated | Not | And | Or | Ambiguous | People | Everyone
)


def get_children(meaning: Meaning) -> tuple[Meaning, ...]:
    """Return the nodes directly below `meaning`."""
    match meaning:
        case Event():
            return ()
        case Simultaneous(children) | Sequence(children):
            return children
        case And(operands) | Or(operands) | Ambiguous(operands):
            return operands
        case Repeated(child) | Not(child) | People(body=child):
            return (child,)
        case Everyone(_, body, restriction):
            return (body, restriction) if restriction else (body,)
