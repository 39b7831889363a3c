"""Translate a meaning into a first-order formula, or into a bound on its truth.

Labels can leave a sentence open: someone labelled only "sits" may or may not sit on a chair. So a
meaning has two more formulas. The lower bound holds only if every reading is certainly true, and
the upper bound fails only if every reading is certainly false.
"""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import chain, count, pairwise
from typing import NamedTuple

from scenefold.evaluate.sentences.meaning import (
    NONE,
    SOME,
    Ambiguous,
    And,
    Count,
    Event,
    Everyone,
    Meaning,
    Not,
    Or,
    People,
    Repeated,
    Sequence,
    Simultaneous,
)
from scenefold.logic.syntax import Side


class Bound(Enum):
    """Which formula of a meaning to build. The value prefixes the placeholders of its actions."""

    EXACT = ""
    LOWER = "certain"
    UPPER = "possible"

    @property
    def opposite(self) -> "Bound":
        """The bound that applies under a negation."""
        return {Bound.LOWER: Bound.UPPER, Bound.UPPER: Bound.LOWER}.get(self, self)

    def format_placeholder(self, action: int) -> str:
        """Return the name that stands for the labels of `action` in a formula of this bound."""
        return f"{self.value}{action}"


class _Conjunction(NamedTuple):
    """The formula `exists variables. conjuncts`, which can be merged with another."""

    conjuncts: tuple[str, ...]
    variables: tuple[str, ...] = ()
    subjects: frozenset[int] = frozenset()
    """The people whose variables the conjuncts restrict to people."""

    def __str__(self) -> str:
        prefix = f"exists {' '.join(self.variables)}. " if self.variables else ""
        return prefix + " & ".join(self.conjuncts)

    def format_operand(self) -> str:
        """Return the formula in a form that can stand next to any operator."""
        return f"({self})" if self.variables or len(self.conjuncts) > 1 else str(self)


@lru_cache(maxsize=1 << 12)
def build_formula_template(meaning: Meaning, bound: Bound = Bound.EXACT) -> str:
    """Return the formula of `meaning` for `bound`, with placeholders for the actions.

    The exact formula is a `str.format` template for one `AtomFormatter` per action. A bound is the
    template of a `logic.batch.Case`.
    """
    return str(_FormulaBuilder().build_formula(meaning, bound))


class _FormulaBuilder:
    """A builder of one formula, in which every variable has its own name."""

    def __init__(self) -> None:
        self._scene_variables = chain("stuvw", (f"t{number}" for number in count(2)))
        self._unused_person_variables = chain("xz", (f"z{number}" for number in count(2)))
        self._person_variables: dict[int, str] = {}

    def build_formula(self, meaning: Meaning, bound: Bound) -> _Conjunction:
        """Return the formula of `meaning` for `bound`."""
        match meaning:
            case Event() | Simultaneous():
                scene = next(self._scene_variables)
                return _quantify_variables([scene], self._build_step(meaning, scene, bound))
            case Sequence(steps):
                return self._build_sequence(steps, bound)
            case Repeated(event, occurrence_count):
                scene = next(self._scene_variables)
                bodies = [
                    self._build_event(event, scene, body_bound, "begins")
                    for body_bound in (bound, bound.opposite)
                ]
                formula = _count_values(scene, occurrence_count, *bodies)
                return formula._replace(
                    subjects=bodies[0].subjects if occurrence_count.min_count else frozenset()
                )
            case Not(body):
                return _negate_formula(self.build_formula(body, bound.opposite))
            case Ambiguous(operands) if bound is Bound.EXACT:
                return self.build_formula(operands[0], bound)
            case And(operands) | Or(operands) | Ambiguous(operands):
                formulas = [self.build_formula(operand, bound) for operand in operands]
                if isinstance(meaning, And) or (
                    isinstance(meaning, Ambiguous) and bound is Bound.LOWER
                ):
                    return _conjoin_formulas(formulas)
                return _Conjunction(
                    (f"({' | '.join(formula.format_operand() for formula in formulas)})",),
                    subjects=frozenset.intersection(*(formula.subjects for formula in formulas)),
                )
            case People():
                return self._build_people(meaning, bound)
            case Everyone(person, body, restriction):
                variable = self._bind_person(person)
                condition = self._build_person_body(person, restriction or And(()), bound.opposite)
                consequence = self.build_formula(body, bound).format_operand()
                return _Conjunction(
                    (f"(all {variable}. {condition.format_operand()} -> {consequence})",)
                )

    def _build_people(self, people: People, bound: Bound) -> _Conjunction:
        variable = self._bind_person(people.person)
        inequalities = _Conjunction(
            tuple(f"{variable} != {self._person_variables[other]}" for other in people.other_people)
        )

        def build_body(body_bound: Bound) -> _Conjunction:
            body = self._build_person_body(people.person, people.body, body_bound)
            return _conjoin_formulas([inequalities, body])

        body = build_body(bound)
        if people.count == SOME:
            return _quantify_variables([variable], body)
        opposite_body = body if bound is Bound.EXACT else build_body(bound.opposite)
        return _count_values(variable, people.count, body, opposite_body)

    def _bind_person(self, person: int) -> str:
        self._person_variables[person] = next(self._unused_person_variables)
        return self._person_variables[person]

    def _build_person_body(self, person: int, body: Meaning, bound: Bound) -> _Conjunction:
        """Return the formula of `body`, and that `person` is no object unless it implies that."""
        guard = _Conjunction((f"person(s1,{self._person_variables[person]})",))
        formula = self.build_formula(body, bound)
        return formula if person in formula.subjects else _conjoin_formulas([guard, formula])

    def _build_sequence(
        self, steps: tuple[Event | Simultaneous, ...], bound: Bound
    ) -> _Conjunction:
        """Return the formula of `steps` in order. The upper bound orders only their beginnings."""
        formulas, scenes_by_step = [], []
        for index, step in enumerate(steps):
            main_event = step if isinstance(step, Event) else step.events[0]
            sides: list[Side | None] = []
            if index > 0 or bound is Bound.UPPER:
                sides.append("begins")
            if isinstance(step, Simultaneous):
                sides.append(None)
            if index < len(steps) - 1 and bound is not Bound.UPPER:
                sides.append("ends")
            scenes = [next(self._scene_variables) for _ in sides]
            formulas += [
                self._build_event(main_event, scene, bound, side)
                if side
                else self._build_step(step, scene, bound)
                for side, scene in zip(sides, scenes, strict=True)
            ]
            formulas += [
                _Conjunction((f"-({right} < {left})",)) for left, right in pairwise(scenes)
            ]
            scenes_by_step.append(scenes)
        order = tuple(
            f"{earlier[0 if bound is Bound.UPPER else -1]} < {later[0]}"
            for earlier, later in pairwise(scenes_by_step)
        )
        return _quantify_variables(
            chain(*scenes_by_step), _conjoin_formulas([_Conjunction(order), *formulas])
        )

    def _build_step(self, step: Event | Simultaneous, scene: str, bound: Bound) -> _Conjunction:
        events = (step,) if isinstance(step, Event) else step.events
        return _conjoin_formulas(self._build_event(event, scene, bound) for event in events)

    def _build_event(
        self, event: Event, scene: str, bound: Bound, side: Side | None = None
    ) -> _Conjunction:
        """Return the formula that `event` occurs in `scene`, or `side` there (begins or ends)."""
        side = event.side or side
        keyword = f"{side} " if side else ""
        arguments = f"{scene},{self._person_variables[event.person]}"
        placeholder = bound.format_placeholder(event.action)
        if bound is Bound.EXACT:
            conjuncts = [f"{{{placeholder}:{keyword}{arguments}}}"]
        elif bound is Bound.UPPER and side:
            # Overlapping labels with different terms may be separate occurrences.
            conjuncts = [f"(exists y. {keyword}{placeholder}({arguments},y))"]
        else:
            conjuncts = [f"{keyword}{placeholder}({arguments})"]
        if event.side and bound is not Bound.UPPER:
            # An action that reaches the edge of the video may continue beyond it.
            order = f"r < {scene}" if event.side == "begins" else f"{scene} < r"
            conjuncts.append(f"(exists r. {order})")
        return _Conjunction(tuple(conjuncts), subjects=frozenset([event.person]))


def _conjoin_formulas(formulas: Iterable[_Conjunction]) -> _Conjunction:
    conjuncts, variables, subjects = zip(_Conjunction(()), *formulas, strict=True)
    return _Conjunction(
        tuple(chain(*conjuncts)), tuple(chain(*variables)), frozenset().union(*subjects)
    )


def _quantify_variables(variables: Iterable[str], body: _Conjunction) -> _Conjunction:
    return body._replace(variables=(*body.variables, *variables))


def _negate_formula(body: _Conjunction) -> _Conjunction:
    return _Conjunction((f"-{body.format_operand()}",))


def _count_values(
    variable: str, value_count: Count, body: _Conjunction, opposite_body: _Conjunction
) -> _Conjunction:
    """Return the formula that `value_count` values of `variable` satisfy `body`.

    A maximum negates its body, so it uses `opposite_body`.
    """
    min_count, max_count = value_count
    if value_count == NONE:
        return _negate_formula(_quantify_variables([variable], opposite_body))
    if min_count == max_count and body == opposite_body:
        return _Conjunction((f"(exactly {min_count} {variable}. {body})",))
    at_least = [f"(atleast {min_count} {variable}. {body})"] if min_count else []
    at_most = [] if max_count is None else [f"(atmost {max_count} {variable}. {opposite_body})"]
    return _Conjunction((*at_least, *at_most))
