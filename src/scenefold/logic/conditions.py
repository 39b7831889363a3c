"""Define quantifier-free conditions, in which table lookups replace a formula's quantifiers.

Conditions are always in negation normal form.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TypeAlias

from scenefold.logic.syntax import Variable

Value: TypeAlias = Variable | int

_NEGATED_OPERATORS = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_SWAPPED_OPERATORS = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_BASE_CASE_LIMIT = 16


@dataclass(frozen=True)
class Membership:
    """A test that `table` has a row with the video in `v` and the values of `key` in `c0`, `c1`, …

    The test is negated if `is_positive` is false.
    """

    table: str
    key: tuple[Value, ...]
    aggregate_bound: tuple[str, Value] | None = None
    """A comparison operator and a value that the row's `aggregate` column must also satisfy."""
    is_positive: bool = True

    @cached_property
    def variables(self) -> frozenset[Variable]:
        """Return the variables in `key` and `aggregate_bound`."""
        return extract_variables([*self.key, *(self.aggregate_bound or ())])


@dataclass(frozen=True)
class Comparison:
    """A comparison of two values with a SQL operator."""

    operator: str
    left: Value
    right: Value

    @cached_property
    def variables(self) -> frozenset[Variable]:
        """Return the operands that are variables."""
        return extract_variables([self.left, self.right])

    def get_bound(self, variable: Variable) -> tuple[str, Value] | None:
        """Return (operator, value) such that this comparison reads `variable operator value`.

        Returns None if the operator is `=` or `!=`.
        """
        if self.operator not in _SWAPPED_OPERATORS:
            return None
        if self.left is variable:
            return self.operator, self.right
        return _SWAPPED_OPERATORS[self.operator], self.left


@dataclass(frozen=True)
class _Connective:
    operands: tuple["Condition", ...]

    @cached_property
    def variables(self) -> frozenset[Variable]:
        """Return the variables of all operands."""
        return frozenset().union(*(operand.variables for operand in self.operands))


class Conjunction(_Connective):
    """A condition that is true if all operands are true."""


class Disjunction(_Connective):
    """A condition that is true if at least one operand is true."""


Condition: TypeAlias = Membership | Comparison | Conjunction | Disjunction
TRUE, FALSE = Conjunction(()), Disjunction(())


def extract_variables(values: Iterable[object]) -> frozenset[Variable]:
    """Return the elements of `values` that are variables."""
    return frozenset(value for value in values if isinstance(value, Variable))


def sort_variables(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    """Sort `variables` by their position in the formula's text."""
    return tuple(sorted(variables, key=lambda variable: variable.position))


def build_conjunction(*operands: Condition) -> Condition:
    """Return the flattened conjunction of `operands`, or `FALSE` if one of them is `FALSE`."""
    return FALSE if FALSE in operands else _flatten_operands(Conjunction, operands)


def build_disjunction(*operands: Condition) -> Condition:
    """Return the flattened disjunction of `operands`, or `TRUE` if one of them is `TRUE`."""
    return TRUE if TRUE in operands else _flatten_operands(Disjunction, operands)


def _flatten_operands(
    connective: type[Conjunction | Disjunction], operands: Iterable[Condition]
) -> Condition:
    """Combine `operands` with `connective`, removing nesting and duplicates."""
    groups = (
        operand.operands if isinstance(operand, connective) else (operand,) for operand in operands
    )
    distinct = tuple(dict.fromkeys(operand for group in groups for operand in group))
    return distinct[0] if len(distinct) == 1 else connective(distinct)


def negate_condition(condition: Condition) -> Condition:
    """Return the negation of `condition` in negation normal form."""
    match condition:
        case Membership():
            return replace(condition, is_positive=not condition.is_positive)
        case Comparison():
            return replace(condition, operator=_NEGATED_OPERATORS[condition.operator])
    build_dual = build_disjunction if isinstance(condition, Conjunction) else build_conjunction
    return build_dual(*map(negate_condition, condition.operands))


def get_conjuncts(condition: Condition) -> tuple[Condition, ...]:
    """Return the operands of `condition` if it is a conjunction, or else `condition` alone."""
    return condition.operands if isinstance(condition, Conjunction) else (condition,)


def get_required_memberships(condition: Condition) -> list[Membership]:
    """Return the conjuncts of `condition` that are positive membership tests."""
    return [
        conjunct
        for conjunct in get_conjuncts(condition)
        if isinstance(conjunct, Membership) and conjunct.is_positive
    ]


def is_opposite_bound(condition: Condition, comparison: Comparison, scene: Variable) -> bool:
    """Return whether `condition` and `comparison` only bound `scene`, from opposite directions."""
    return {_get_bound_direction(condition, scene), _get_bound_direction(comparison, scene)} == {
        "<",
        ">",
    }


def _get_bound_direction(condition: Condition, scene: Variable) -> str | None:
    """Return `<` if `condition` is only an upper bound on `scene`, `>` if a lower, or else None."""
    match condition:
        case Comparison() if bound := condition.get_bound(scene):
            return bound[0][0]
        case Membership(aggregate_bound=(operator, value)) if (
            value is scene and scene not in condition.key
        ):
            return _SWAPPED_OPERATORS[
                operator if condition.is_positive else _NEGATED_OPERATORS[operator]
            ][0]
    return None


def count_leaves(condition: Condition) -> int:
    """Count the membership tests and comparisons in `condition`."""
    return sum(map(count_leaves, condition.operands)) if isinstance(condition, _Connective) else 1


def get_range_restricted_variables(condition: Condition) -> frozenset[Variable]:
    """Return the variables whose satisfying values can be enumerated from tables in `condition`.

    These variables need no scan of their domain.
    """
    match condition:
        case Membership(is_positive=True):
            return extract_variables(condition.key)
        case Conjunction():
            return frozenset().union(*map(get_range_restricted_variables, condition.operands))
        case Disjunction():
            return condition.variables.intersection(
                *map(get_range_restricted_variables, condition.operands)
            )
    return frozenset()


def is_sparse(condition: Condition) -> bool:
    """Return whether every solution of `condition` requires a table row or an equality."""
    match condition:
        case Membership():
            return condition.is_positive
        case Comparison():
            return condition.operator == "="
    return (any if isinstance(condition, Conjunction) else all)(map(is_sparse, condition.operands))


def split_into_cases(
    condition: Condition, restricted_variables: frozenset[Variable]
) -> list[Condition]:
    """Distribute `condition` over its first disjunction that has an unrestricted variable.

    A variable is unrestricted if it is not in `restricted_variables`. Returns one condition per
    disjunct, or an empty list if there is no such disjunction or if recursive splitting would
    produce too many cases.
    """
    conjuncts = get_conjuncts(condition)
    disjunctions = [
        operand
        for operand in conjuncts
        if isinstance(operand, Disjunction) and not operand.variables <= restricted_variables
    ]
    if not disjunctions or prod(map(_count_dnf_terms, disjunctions)) > max(
        _BASE_CASE_LIMIT, count_leaves(condition)
    ):
        return []
    other_conjuncts = [operand for operand in conjuncts if operand is not disjunctions[0]]
    return [build_conjunction(*other_conjuncts, disjunct) for disjunct in disjunctions[0].operands]


def _count_dnf_terms(condition: Condition) -> int:
    """Count the terms in the disjunctive normal form of `condition`."""
    if isinstance(condition, _Connective):
        term_counts = [_count_dnf_terms(operand) for operand in condition.operands]
        return sum(term_counts) if isinstance(condition, Disjunction) else prod(term_counts)
    return 1
