"""Combine the meanings of a sentence's parts, in every way that its connectives allow."""

from collections.abc import Iterable, Iterator, Sequence

from scenefold.evaluate.sentences import meaning as nodes
from scenefold.evaluate.sentences.errors import UnsupportedSyntaxError
from scenefold.evaluate.sentences.meaning import (
    Ambiguous,
    And,
    Count,
    Event,
    Meaning,
    Not,
    Or,
    Repeated,
    Simultaneous,
)
from scenefold.evaluate.sentences.syntax import THEN, Connective, Relation

MAX_MIXED_CONNECTIVES = 4
MAX_EVENTS = 200
"""The most events in a meaning, counted over all of its readings."""


def combine_meanings(kind: type[And | Or | Ambiguous], operands: Iterable[Meaning]) -> Meaning:
    """Return a `kind` node of the distinct `operands`, flattened, or the only operand."""
    distinct_operands = tuple(
        dict.fromkeys(
            part
            for operand in operands
            for part in (operand.operands if isinstance(operand, kind) else (operand,))
        )
    )
    meaning = distinct_operands[0] if len(distinct_operands) == 1 else kind(distinct_operands)
    if sum(1 for _ in iter_events(meaning)) > MAX_EVENTS:
        raise UnsupportedSyntaxError("a sentence with this many actions and readings")
    return meaning


def iter_events(meaning: Meaning) -> Iterator[Event]:
    """Yield each occurrence of an event in `meaning`."""
    if isinstance(meaning, Event):
        yield meaning
    for child in nodes.get_children(meaning):
        yield from iter_events(child)


def negate_meaning(body: Meaning) -> Meaning:
    """Return the negation of `body`. "Does not sit and eat" may deny both actions, or either."""
    if isinstance(body, And):
        return Ambiguous((Not(body), And(tuple(map(Not, body.operands)))))
    return Not(body)


def repeat_meaning(body: Meaning, counts: Sequence[Count]) -> Meaning:
    """Return the meaning that `body` occurs a number of times, which is one of `counts`."""
    if isinstance(body, And):
        return And(tuple(repeat_meaning(operand, counts) for operand in body.operands))
    if not isinstance(body, Event):
        raise UnsupportedSyntaxError("counting alternative actions")
    return combine_meanings(Ambiguous, (Repeated(body, count) for count in counts))


def connect_meanings(operands: Sequence[Meaning], connectives: Sequence[Connective]) -> Meaning:
    """Return `operands` joined by `connectives`, with a reading for each way to bracket them."""
    is_associative = len(set(connectives)) == 1 and connectives[0].main_side is None
    if not is_associative and len(connectives) > MAX_MIXED_CONNECTIVES:
        raise UnsupportedSyntaxError(f"over {MAX_MIXED_CONNECTIVES} mixed connectives")
    if len(operands) == 1:
        return operands[0]
    readings, errors = [], []
    for index in range(1 if is_associative else len(connectives)):
        if connectives[index].main_side == "left" and THEN in connectives[:index]:
            continue  # In "sits and then drinks while reading", only the drinking is modified.
        try:
            left = connect_meanings(operands[: index + 1], connectives[:index])
            right = connect_meanings(operands[index + 1 :], connectives[index + 1 :])
            readings.append(_connect_pair(left, right, connectives[index]))
        except UnsupportedSyntaxError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return combine_meanings(Ambiguous, readings)


def _connect_pair(left: Meaning, right: Meaning, connective: Connective) -> Meaning:
    if connective.relation in (Relation.AND, Relation.OR):
        return combine_meanings(And if connective.relation is Relation.AND else Or, (left, right))
    if connective.main_side == "left" and isinstance(left, Not):
        return _negate_relation(_connect_pair(left.body, right, connective), right)
    if connective.main_side == "right" and isinstance(right, Not):
        return _negate_relation(_connect_pair(left, right.body, connective), left)
    if isinstance(left, And | Or | Ambiguous):
        pairs = (_connect_pair(operand, right, connective) for operand in left.operands)
        return combine_meanings(type(left), pairs)
    if isinstance(right, And | Or | Ambiguous):
        pairs = (_connect_pair(left, operand, connective) for operand in right.operands)
        return combine_meanings(type(right), pairs)
    if connective.relation is Relation.WHILE:
        return _overlap_steps(*((left, right) if connective.main_side == "left" else (right, left)))
    earlier, later = (left, right) if connective.relation is Relation.BEFORE else (right, left)
    return nodes.Sequence((*_get_steps(earlier), *_get_steps(later)))


def _negate_relation(relation: Meaning, subordinate: Meaning) -> Meaning:
    """Return the meaning of "does not sit while eating", which may presuppose `subordinate`."""
    if len({event.person for event in iter_events(relation)}) > 1:
        raise UnsupportedSyntaxError("a negation with a temporal clause about another person")
    return Ambiguous((Not(relation), And((subordinate, Not(relation)))))


def _overlap_steps(main: Meaning, background: Meaning) -> Meaning:
    """Return the meaning that `main` occurs during `background`. One may be a sequence."""
    if len(_get_steps(background)) > 1:
        main, background = background, main
    background_step, *other_steps = _get_steps(background)
    if other_steps:
        raise UnsupportedSyntaxError("two simultaneous sequences")
    steps = tuple(
        Simultaneous((*iter_events(step), *iter_events(background_step)))
        for step in _get_steps(main)
    )
    return nodes.Sequence(steps) if len(steps) > 1 else steps[0]


def _get_steps(meaning: Meaning) -> tuple[Event | Simultaneous, ...]:
    if isinstance(meaning, nodes.Sequence):
        return meaning.steps
    if isinstance(meaning, Event | Simultaneous):
        return (meaning,)
    raise UnsupportedSyntaxError("the time of a negated, counted or quantified action")
