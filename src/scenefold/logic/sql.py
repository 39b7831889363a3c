"""Generate the SQL query that enumerates the solutions of a condition.

The SQL contains only integers and generated identifiers, never text from a formula or the data.
"""

from collections.abc import Callable, Mapping, Sequence

from scenefold.logic.conditions import (
    Comparison,
    Condition,
    Conjunction,
    Membership,
    Value,
    build_conjunction,
    extract_variables,
    get_conjuncts,
    get_range_restricted_variables,
    get_required_memberships,
    split_into_cases,
)
from scenefold.logic.syntax import Variable

_ALL_VIDEOS = Membership("videos", ())


def format_key_columns(argument_count: int, prefix: str = "") -> str:
    """Return the column list `v, c0, c1, …` for `argument_count` arguments, each with `prefix`."""
    return ", ".join([f"{prefix}v", *(f"{prefix}c{index}" for index in range(argument_count))])


def build_solutions_query(
    condition: Condition,
    variables: Sequence[Variable],
    get_range_table: Callable[[Variable], str],
    pinned_variables: Mapping[Variable, Membership],
) -> str:
    """Return SQL that selects each distinct solution of `condition` as `v`, `c0`, `c1`, …

    `v` is the video index and the other columns are `variables`. A variable is joined to its
    table from `get_range_table` only if neither `condition` nor `pinned_variables` restricts it.
    """
    conjuncts = (
        *(pinned_variables[variable] for variable in variables if variable in pinned_variables),
        *get_conjuncts(condition),
    )
    restricted_variables = get_range_restricted_variables(
        build_conjunction(*get_required_memberships(Conjunction(conjuncts)))
    )
    if cases := split_into_cases(condition, restricted_variables):
        return " UNION ".join(
            f"({build_solutions_query(case, variables, get_range_table, pinned_variables)})"
            for case in cases
        )
    ranges = [
        Membership(get_range_table(variable), (variable,))
        for variable in variables
        if variable not in restricted_variables
    ]
    return _JoinBuilder(Conjunction((*conjuncts, *ranges))).build_select(variables)


class _JoinBuilder:
    """A builder of one SELECT: inner joins for required memberships, left joins for the rest."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.columns: dict[Variable, str] = {}
        self.aliases: dict[tuple[str, tuple[Value, ...]], str] = {}
        self.joins: list[str] = []

    def build_select(self, variables: Sequence[Variable]) -> str:
        """Return the SELECT statement for the values of `variables` that satisfy the condition."""
        pending = get_required_memberships(self.condition) or [_ALL_VIDEOS]
        first_table_filters = self._register_table(pending.pop(0))
        while pending:
            # A table that shares no variable with the previous ones would cause a cross join.
            pending.sort(key=self._estimate_join_cost)
            self._add_join("JOIN", pending.pop(0))
        row_filter = " AND ".join([*first_table_filters, self._compile_condition(self.condition)])
        (first_table, _), *_ = self.aliases
        select_list = [
            "j0.v",
            *(f"{self.columns[variable]} AS c{index}" for index, variable in enumerate(variables)),
        ]
        return (
            f"SELECT {', '.join(select_list)} FROM {first_table} j0 "
            f"{' '.join(self.joins)} WHERE {row_filter}"
        )

    def _estimate_join_cost(self, membership: Membership) -> tuple[bool, int]:
        """Return the sort key (is cross join, new variable count) for joining `membership` next."""
        new_variables = extract_variables(membership.key).difference(self.columns)
        is_cross_join = bool(new_variables) and new_variables == extract_variables(membership.key)
        return is_cross_join, len(new_variables)

    def _register_table(self, membership: Membership) -> list[str]:
        """Assign an alias to the table of `membership`, and return its SQL join equalities."""
        alias = self.aliases[membership.table, membership.key] = f"j{len(self.aliases)}"
        equalities = []
        for index, value in enumerate(membership.key):
            if isinstance(value, Variable) and value not in self.columns:
                self.columns[value] = f"{alias}.c{index}"
            else:
                equalities.append(f"{alias}.c{index} = {self._compile_value(value)}")
        return equalities

    def _add_join(self, join_type: str, membership: Membership) -> str:
        """Join the table of `membership` unless it is already joined, and return its alias."""
        if (membership.table, membership.key) not in self.aliases:
            alias = f"j{len(self.aliases)}"
            join_condition = " AND ".join([f"{alias}.v = j0.v", *self._register_table(membership)])
            self.joins.append(f"{join_type} {membership.table} {alias} ON {join_condition}")
        return self.aliases[membership.table, membership.key]

    def _compile_condition(self, condition: Condition) -> str:
        """Return `condition` as a SQL expression, adding the left joins that it needs."""
        if isinstance(condition, Comparison):
            left, right = self._compile_value(condition.left), self._compile_value(condition.right)
            return f"{left} {condition.operator} {right}"
        if isinstance(condition, Membership):
            alias = self._add_join("LEFT JOIN", condition)
            if condition.aggregate_bound is None:
                return f"{alias}.v IS {'NOT NULL' if condition.is_positive else 'NULL'}"
            operator, value = condition.aggregate_bound
            comparison = f"{alias}.aggregate {operator} {self._compile_value(value)}"
            return comparison if condition.is_positive else f"({comparison}) IS NOT TRUE"
        separator, identity = (
            (" AND ", "true") if isinstance(condition, Conjunction) else (" OR ", "false")
        )
        return f"({separator.join(map(self._compile_condition, condition.operands)) or identity})"

    def _compile_value(self, value: Value) -> str:
        return self.columns[value] if isinstance(value, Variable) else f"{value:d}"
