"""Define the language-independent structure of a parsed sentence.

Words are not yet resolved to a release's terms, nor pronouns to people.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from scenefold.evaluate.sentences.errors import UnsupportedSyntaxError
from scenefold.evaluate.sentences.meaning import Count

MAX_CLAUSE_STRUCTURES = 8

Quantifier: TypeAlias = Count | Literal["all", "not all"]


class Reference(Enum):
    """How a singular subject relates to the earlier subjects of its sentence."""

    INDEFINITE = auto()
    DEFINITE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Subject:
    """A noun phrase for one person if `reference` is set, and for a number of people otherwise."""

    text: str = ""
    """Its words, if it has a `reference`."""
    reference: Reference | None = None
    quantifiers: tuple[Quantifier, ...] = ()
    """Its possible meanings. With a `reference`, they apply only if it has no antecedent."""
    noun: str | None = None
    """A noun that says more than "person", such as "woman"."""
    gender: str | None = None


OMITTED_SUBJECT = Subject("", Reference.DEFINITE)


class Relation(Enum):
    """The relation of a connective's left operand to its right operand."""

    AND = auto()
    OR = auto()
    WHILE = auto()
    BEFORE = auto()
    AFTER = auto()


class Connective(NamedTuple):
    relation: Relation
    main_side: Literal["left", "right"] | None = None
    """The side of the main clause, or None for a coordination such as "and then"."""


AND = Connective(Relation.AND)
OR = Connective(Relation.OR)
THEN = Connective(Relation.BEFORE)


@dataclass(frozen=True)
class Phrase:
    """A verb phrase with its verb in the dictionary form, such as "try to open the door"."""

    text: str
    is_tentative: bool = False
    """Whether its words have another analysis, so that it counts only if some label matches it."""
    text_with_shared_object: str | None = None
    """If it has no object, its text with that of a neighbour: "opens and closes the door"."""


@dataclass(frozen=True)
class Alternatives:
    """The possible structures of the same words."""

    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Negation:
    body: "Node"


@dataclass(frozen=True)
class Repetition:
    body: "Node"
    counts: tuple[Count, ...]
    """The possible meanings of the numeral."""


@dataclass(frozen=True)
class Chain:
    """`operands` with a connective between each two, and no brackets."""

    operands: tuple["Node", ...]
    connectives: tuple[Connective, ...]


@dataclass(frozen=True)
class Clause:
    """`subject`, limited by the relative clause `restriction`, does `body`."""

    subject: Subject
    body: "Node"
    restriction: "Node | None" = None


Node: TypeAlias = Phrase | Alternatives | Negation | Repetition | Chain | Clause


class Segment(NamedTuple):
    """A predicate, with the subjects and the connective that precede it."""

    predicate: Node
    subjects: tuple[Subject, ...] = ()
    """Empty if the predicate shares an earlier subject; several in "a man and a woman walk"."""
    connective: Connective = AND
    restriction: Node | None = None


def parse_numeral(number: int, comparison: str | None) -> tuple[Count, ...]:
    """Return the possible meanings of `number` after `comparison`, a terminal of both grammars."""
    counts_by_comparison = {
        None: (Count(number), Count(number, number)),
        "AT_LEAST": (Count(number),),
        "MORE_THAN": (Count(number + 1),),
        "EXACTLY": (Count(number, number),),
        "AT_MOST": (Count(0, number),),
        "FEWER_THAN": (Count(0, number - 1),),
    }
    return counts_by_comparison[comparison]


def join_nodes(operands: Sequence[Node], connectives: Sequence[Connective]) -> Node:
    """Return the chain of `operands`, or the only operand."""
    return Chain(tuple(operands), tuple(connectives)) if connectives else operands[0]


def join_predicates(segments: Sequence[Segment]) -> Node:
    """Return the chain of `segments` that form a relative clause, and so have no subjects."""
    if any(segment.subjects for segment in segments):
        raise UnsupportedSyntaxError("a relative clause with its own subject")
    return join_nodes(
        [segment.predicate for segment in segments],
        [segment.connective for segment in segments[1:]],
    )


def join_segments(segments: Sequence[Segment]) -> Node:
    """Return the sentence that `segments` form, as `Alternatives` if it has several structures.

    Leading segments without a subject, as in "after eating, she walks", take the subject of their
    main clause. A caption such as "opening a door" has none.
    """
    segments = list(segments)
    first_index = next((index for index, segment in enumerate(segments) if segment.subjects), 0)
    owner = segments[first_index]
    if owner.connective.main_side == "right":
        segments[first_index] = owner._replace(subjects=(), restriction=None)
        segments[0] = segments[0]._replace(subjects=owner.subjects, restriction=owner.restriction)
    elif not segments[0].subjects:
        if any(item.reference in (None, Reference.INDEFINITE) for item in owner.subjects):
            raise UnsupportedSyntaxError("a predicate before its subject")
        segments[0] = segments[0]._replace(subjects=(OMITTED_SUBJECT,))
    structures = [
        _join_operands(operands)
        for operands in islice(_iter_operands(segments), MAX_CLAUSE_STRUCTURES + 1)
    ]
    if len(structures) > MAX_CLAUSE_STRUCTURES:
        raise UnsupportedSyntaxError("a sentence with this many readings")
    return Alternatives(tuple(structures)) if len(structures) > 1 else structures[0]


_Operands: TypeAlias = list[tuple[Connective, Node]]
"""The operands of a chain, each with the connective before it."""


def _join_operands(operands: _Operands) -> Node:
    return join_nodes([node for _, node in operands], [link for link, _ in operands[1:]])


def _iter_operands(segments: list[Segment]) -> Iterator[_Operands]:
    """Yield each way to group `segments` into predicates and clauses with their own subject."""
    if not segments:
        yield []
        return
    for end in _find_clause_ends(segments) if segments[0].subjects else [1]:
        for node in _iter_clauses(segments[:end]):
            for other_operands in _iter_operands(segments[end:]):
                yield [(segments[0].connective, node), *other_operands]


def _find_clause_ends(segments: list[Segment]) -> list[int]:
    """Return the indices at which the clause of the first of `segments` may end, longest first.

    It ends at "and" or "or" with a new subject. A subordinate clause may also end at an earlier
    coordination: in "he walks while she runs and then sits", either person may sit.
    """
    is_subordinate = segments[0].connective.main_side == "left"
    ends: list[int] = []
    for index, segment in enumerate(segments[1:], 1):
        if segment.subjects and segment.connective in (AND, OR):
            return [index, *ends]
        if is_subordinate and not segment.subjects and segment.connective.main_side is None:
            ends.append(index)
    return [len(segments), *ends]


def _iter_clauses(segments: list[Segment]) -> Iterator[Node]:
    """Yield each structure of `segments` under the subjects of the first one, if it has any."""
    first, *other_segments = segments
    for other_operands in _iter_operands(other_segments):
        body = _join_operands([(first.connective, first.predicate), *other_operands])
        clauses = [Clause(subject, body, first.restriction) for subject in first.subjects]
        yield join_nodes(clauses, [AND] * (len(clauses) - 1)) if clauses else body
