"""Evaluate a formula on all videos at once by quantifier elimination.

From the innermost outwards, each quantifier is replaced by a table computed from only the
conjuncts that mention its variable. No step materializes a complement: a negation remains an
anti-join against a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scenefold.logic.conditions import (
    FALSE,
    TRUE,
    Comparison,
    Condition,
    Disjunction,
    Membership,
    Value,
    build_conjunction,
    build_disjunction,
    count_leaves,
    get_conjuncts,
    get_range_restricted_variables,
    get_required_memberships,
    is_opposite_bound,
    is_sparse,
    negate_condition,
    sort_variables,
    split_into_cases,
)
from scenefold.logic.database import ModelSource, QuerySession
from scenefold.logic.sql import build_solutions_query, format_key_columns
from scenefold.logic.syntax import (
    And,
    Atom,
    Boundary,
    Constant,
    CountingQuantifier,
    Formula,
    Iff,
    Not,
    Or,
    Relation,
    Term,
    Variable,
)

_MAX_INLINE_LEAVES = 12


@dataclass(frozen=True)
class Evaluator:
    """A compiler from formulas to conditions, which stores intermediate tables in `session`."""

    database: ModelSource
    session: QuerySession
    pinned_variables: dict[Variable, Membership] = field(default_factory=dict)
    """Variables that are fixed to one value per video, each with the table of those values."""
    guards: tuple[Membership, ...] = ()
    """Memberships required by the enclosing formula. Where one fails, the result is irrelevant."""

    def compile_formula(
        self, formula: Formula, existential_variables: Sequence[Variable] = ()
    ) -> Condition:
        """Compile `exists existential_variables. formula` into a quantifier-free condition."""
        variables, condition = self._hoist_existentials(formula, True)
        return self._eliminate_existentials([*existential_variables, *variables], condition)

    def build_query(self, condition: Condition, variables: Sequence[Variable]) -> str:
        """Return SQL that selects each assignment of `variables` that satisfies `condition`."""
        return build_solutions_query(
            condition, variables, self._get_range_table, self.pinned_variables
        )

    def pin_variable(self, variable: Variable, table_name: str) -> "Evaluator":
        """Return a copy of this evaluator with `variable` fixed to its values in `table_name`."""
        return replace(
            self,
            pinned_variables=self.pinned_variables
            | {variable: Membership(table_name, (variable,))},
        )

    def materialize_condition(self, condition: Condition) -> Membership:
        """Store the solutions of `condition` in a table, and return a membership test on it."""
        variables = sort_variables(condition.variables)
        return Membership(
            self.session.materialize_query(self.build_query(condition, variables)), variables
        )

    def _hoist_existentials(
        self, formula: Formula, is_positive: bool
    ) -> tuple[list[Variable], Condition]:
        """Rewrite `formula` as `exists variables. condition`, and return (variables, condition).

        As many quantifiers as possible are hoisted. If `is_positive` is false, the negation of
        `formula` is rewritten instead.
        """
        match formula, is_positive:
            case Not(body), _:
                return self._hoist_existentials(body, not is_positive)
            case (And(operands), True) | (Or(operands), False):
                return self._hoist_from_conjunction(operands, is_positive)
            case CountingQuantifier(variable, body, 1, None), True:
                variables, condition = self._hoist_existentials(body, True)
                return [variable, *variables], condition
        condition = self._compile_node(formula)
        return [], condition if is_positive else negate_condition(condition)

    def _hoist_from_conjunction(
        self, operands: Sequence[Formula], is_positive: bool
    ) -> tuple[list[Variable], Condition]:
        """Apply `_hoist_existentials` to each of `operands`, and conjoin the results.

        Atoms are compiled first, so that they become guards for the other operands.
        """
        variables, conditions, evaluator = [], [], self
        for operand in sorted(
            operands, key=lambda operand: not isinstance(operand, Atom | Boundary)
        ):
            hoisted_variables, condition = evaluator._hoist_existentials(operand, is_positive)
            variables += hoisted_variables
            conditions.append(condition)
            evaluator = replace(
                evaluator, guards=(*evaluator.guards, *get_required_memberships(condition))
            )
        return variables, build_conjunction(*conditions)

    def _get_range_table(self, variable: Variable) -> str:
        """Return the table of candidate values of `variable`: a guard's column, or its domain."""
        for guard in self.guards:
            if variable in guard.key:
                index = guard.key.index(variable)
                return self.session.materialize_query(
                    f"SELECT DISTINCT v, c{index} AS c0 FROM {guard.table}"
                )
        return self.database.load_domain(variable.sort)

    def _compile_node(self, formula: Formula) -> Condition:
        """Compile `formula`, whose top-level node allows no hoisting of quantifiers."""
        match formula:
            case Atom():
                return self._compile_atom(formula)
            case Boundary():
                return self._compile_boundary(formula)
            case Relation(operator, left, right):
                if left is right:
                    return TRUE if operator == "=" else FALSE
                comparison = Comparison(
                    operator, _convert_term_to_value(left), _convert_term_to_value(right)
                )
                return build_conjunction(
                    comparison,
                    self._compile_existence_check(left),
                    self._compile_existence_check(right),
                )
            case Or(operands):
                return build_disjunction(*map(self.compile_formula, operands))
            case Iff(left_formula, right_formula):
                left_condition, right_condition = (
                    self._compile_compact_condition(left_formula),
                    self._compile_compact_condition(right_formula),
                )
                return build_disjunction(
                    build_conjunction(left_condition, right_condition),
                    build_conjunction(
                        negate_condition(left_condition), negate_condition(right_condition)
                    ),
                )
            case CountingQuantifier(variable, body, min_count, int(max_count)):
                body_condition = self._compile_compact_condition(body)
                exceeds_max = self._eliminate_at_least(max_count + 1, variable, body_condition)
                return build_conjunction(
                    self._eliminate_at_least(min_count, variable, body_condition),
                    negate_condition(exceeds_max),
                )
            case CountingQuantifier(variable, body, min_count) if min_count != 1:
                return self._eliminate_at_least(min_count, variable, self.compile_formula(body))
        return self.compile_formula(formula)

    def _compile_atom(self, atom: Atom) -> Condition:
        """Compile `atom`, whose word may be a predicate, an entity name or both."""
        values, has_object = tuple(map(_convert_term_to_value, atom.terms)), len(atom.terms) == 3
        alternatives: list[Condition] = []
        if self.database.is_predicate(atom.word):
            alternatives.append(Membership(self.database.load_facts(atom.word, has_object), values))
        if not has_object and self.database.is_entity_name(atom.word):
            has_name = Membership(self.database.load_named_entities(atom.word), values[1:])
            alternatives.append(
                build_conjunction(has_name, self._compile_existence_check(atom.terms[0]))
            )
        return build_disjunction(*alternatives)

    def _compile_boundary(self, boundary: Boundary) -> Membership:
        """Select the atom's rows that the previous (`begins`) or next (`ends`) scene lacks."""
        atom = boundary.atom
        arguments = tuple(Variable("", index, term.sort) for index, term in enumerate(atom.terms))
        atom_table = self.session.materialize_query(
            self.build_query(self._compile_atom(replace(atom, terms=arguments)), arguments)
        )
        shift = "+ 1" if boundary.side == "begins" else "- 1"
        table_name = self.session.materialize_query(
            f"FROM {atom_table} "
            f"ANTI JOIN (SELECT * REPLACE (c0 {shift} AS c0) FROM {atom_table}) neighbours "
            f"USING ({format_key_columns(len(arguments))})"
        )
        return Membership(table_name, tuple(map(_convert_term_to_value, atom.terms)))

    def _compile_existence_check(self, term: Term) -> Condition:
        """Return a test that the constant `term` exists in the video, or `TRUE` for a variable."""
        if isinstance(term, Variable):
            return TRUE
        return Membership(self.database.load_domain(term.sort), (term.number,))

    def _compile_compact_condition(self, formula: Formula) -> Condition:
        """Compile `formula`, materializing the result if it has over `_MAX_INLINE_LEAVES` leaves.

        Callers use the result twice, so without this limit nesting would grow it exponentially.
        """
        condition = self.compile_formula(formula)
        if count_leaves(condition) <= _MAX_INLINE_LEAVES:
            return condition
        if is_sparse(condition):
            return self.materialize_condition(condition)
        return negate_condition(self.materialize_condition(negate_condition(condition)))

    def _eliminate_existentials(
        self, variables: Sequence[Variable], condition: Condition
    ) -> Condition:
        """Return a condition equivalent to `exists variables. condition`.

        The variables are eliminated in order of `_estimate_elimination_cost`.
        """
        # A variable that `condition` does not mention only requires a non-empty domain.
        # Every video has a scene, but a video without labels has no entities.
        if any(unused.sort == "entity" for unused in set(variables) - condition.variables):
            has_entities = Membership(self.database.load_videos_with_entities(), ())
            used_variables = [variable for variable in variables if variable in condition.variables]
            return build_conjunction(
                has_entities, self._eliminate_existentials(used_variables, condition)
            )
        while variables := [
            candidate for candidate in variables if candidate in condition.variables
        ]:
            if isinstance(condition, Disjunction):
                return build_disjunction(
                    *(
                        self._eliminate_existentials(variables, disjunct)
                        for disjunct in condition.operands
                    )
                )
            variable = min(
                variables, key=lambda candidate: _estimate_elimination_cost(candidate, condition)
            )
            dependent, independent = _partition_by_variable(condition, variable)
            local_variables = frozenset(variables) - independent.variables
            condition = build_conjunction(
                independent, self._eliminate_variable(variable, local_variables, dependent)
            )
        return condition

    def _eliminate_variable(
        self, variable: Variable, local_variables: frozenset[Variable], condition: Condition
    ) -> Condition:
        """Return a condition equivalent to `exists variable. condition`.

        The other `local_variables` are also eliminated where that needs no extra query.
        """
        if isinstance(condition, Disjunction):
            return self._eliminate_existentials(sort_variables(local_variables), condition)
        condition = build_conjunction(*map(self._materialize_union, get_conjuncts(condition)))
        restricted_variables, restricted, unrestricted = self._partition_by_restriction(
            variable, condition
        )
        if unrestricted == TRUE:
            return self._materialize_projection(condition, condition.variables - local_variables)
        if is_sparse(negate_condition(unrestricted)):
            return self._count_by_subtraction(1, variable, restricted, unrestricted)
        if cases := split_into_cases(condition, restricted_variables):
            return build_disjunction(
                *(
                    self._eliminate_existentials(sort_variables(local_variables), case)
                    for case in cases
                )
            )
        for conjunct in get_conjuncts(unrestricted):
            if isinstance(conjunct, Comparison) and (bound := conjunct.get_bound(variable)):
                opposite_bounds = [
                    candidate
                    for candidate in get_conjuncts(unrestricted)
                    if is_opposite_bound(candidate, conjunct, variable)
                ]
                remainder = build_conjunction(
                    *(
                        operand
                        for operand in get_conjuncts(condition)
                        if operand not in (conjunct, *opposite_bounds)
                    )
                )
                operator, bound_value = bound
                if not isinstance(bound_value, Variable) or bound_value in remainder.variables:
                    continue
                if not opposite_bounds:
                    return self._eliminate_by_extremum(
                        variable, remainder, remainder.variables - local_variables, bound
                    )
                key_variables = (
                    remainder.variables
                    - (local_variables - build_conjunction(*opposite_bounds).variables)
                    - {variable}
                )
                nearest_scenes = self._materialize_nearest_scenes(
                    variable, remainder, key_variables, operator, bound_value
                )
                return self._eliminate_variable(
                    variable, local_variables, build_conjunction(nearest_scenes, *opposite_bounds)
                )
        return self._materialize_projection(condition, condition.variables - local_variables)

    def _eliminate_at_least(
        self, min_count: int, variable: Variable, condition: Condition
    ) -> Condition:
        """Return a condition equivalent to `atleast min_count variable. condition`."""
        if min_count <= 1:
            return self._eliminate_existentials([variable], condition) if min_count else TRUE
        dependent, independent = _partition_by_variable(condition, variable)
        _, restricted, unrestricted = self._partition_by_restriction(variable, dependent)
        if unrestricted != TRUE and is_sparse(negate_condition(unrestricted)):
            return build_conjunction(
                independent,
                self._count_by_subtraction(min_count, variable, restricted, unrestricted),
            )
        return build_conjunction(
            independent, self._materialize_counts(variable, dependent, min_count)
        )

    def _count_by_subtraction(
        self, min_count: int, variable: Variable, restricted: Condition, unrestricted: Condition
    ) -> Condition:
        """Compile `atleast min_count variable. restricted & unrestricted` by subtracting counts.

        The values that fail `unrestricted`, which are few, are subtracted from those that satisfy
        `restricted`. So `all s. stand(s,x)` needs no cross join of scenes and entities.
        """
        candidates = self._materialize_counts(variable, restricted, min_count)
        failing = build_conjunction(restricted, negate_condition(unrestricted))
        shared_variables = sort_variables(restricted.variables - {variable})
        key = (
            *shared_variables,
            *sort_variables(unrestricted.variables - {variable, *shared_variables}),
        )
        below_min_table = self.session.materialize_query(
            f"SELECT {format_key_columns(len(key))} "
            f"FROM ({self._build_group_by_query(failing, key, [variable], 'count(*)')}) failing "
            f"JOIN {candidates.table} candidates "
            f"USING ({format_key_columns(len(shared_variables))}) "
            f"WHERE candidates.aggregate - failing.aggregate < {min_count:d}"
        )
        return build_conjunction(candidates, Membership(below_min_table, key, is_positive=False))

    def _eliminate_by_extremum(
        self,
        scene: Variable,
        condition: Condition,
        key_variables: frozenset[Variable],
        bound: tuple[str, Value],
    ) -> Membership:
        """Eliminate `scene` by testing `bound` on its minimum or maximum per `key_variables`.

        Some scene precedes t if and only if the earliest one does, so scenes need no self-join.
        """
        key = sort_variables(key_variables)
        aggregate = f"{'min' if bound[0] in ('<', '<=') else 'max'}(c{len(key)})"
        table_name = self.session.materialize_query(
            self._build_group_by_query(condition, key, [scene], aggregate)
        )
        return Membership(table_name, key, bound)

    def _materialize_nearest_scenes(
        self,
        scene: Variable,
        condition: Condition,
        key_variables: frozenset[Variable],
        operator: str,
        reference_scene: Variable,
    ) -> Membership:
        """Tabulate, for each `reference_scene`, the nearest `scene` that satisfies `condition`.

        `operator` gives the direction of the search. Some scene after s precedes t if and only if
        the first one after s does.
        """
        key = sort_variables(key_variables)
        matches_table = self.session.materialize_query(
            self._build_group_by_query(condition, [*key, scene], [], None)
        )
        columns, scene_column = format_key_columns(len(key)), f"c{len(key)}"
        starts_query = (
            f"SELECT groups.*, scenes.c0 AS start "
            f"FROM (SELECT DISTINCT {columns} FROM {matches_table}) "
            f"groups JOIN {self._get_range_table(reference_scene)} scenes USING (v)"
        )
        join_condition = " AND ".join(
            f"starts.{name} = matches.{name}" for name in columns.split(", ")
        )
        table_name = self.session.materialize_query(
            f"SELECT matches.*, start AS c{len(key) + 1} FROM ({starts_query}) starts "
            f"ASOF JOIN {matches_table} matches ON {join_condition} "
            f"AND matches.{scene_column} {operator} start"
        )
        return Membership(table_name, (*key, scene, reference_scene))

    def _materialize_counts(
        self, variable: Variable, condition: Condition, min_count: int
    ) -> Membership:
        """Tabulate the keys for which `atleast min_count variable. condition` is true."""
        key = sort_variables(condition.variables - {variable})
        counts_query = self._build_group_by_query(condition, key, [variable], "count(*)")
        return Membership(
            self.session.materialize_query(f"{counts_query} HAVING aggregate >= {min_count:d}"), key
        )

    def _materialize_projection(
        self, condition: Condition, key_variables: frozenset[Variable]
    ) -> Membership:
        """Tabulate the distinct values of `key_variables` among the solutions of `condition`."""
        key = sort_variables(key_variables)
        return Membership(
            self.session.materialize_query(self._build_group_by_query(condition, key, [], None)),
            key,
        )

    def _build_group_by_query(
        self,
        condition: Condition,
        key: Sequence[Variable],
        aggregated_variables: Sequence[Variable],
        aggregate: str | None,
    ) -> str:
        """Return SQL that groups the solutions of `condition` by `key`.

        The SQL expression `aggregate`, if given, becomes the column `aggregate`. Its input has the
        columns of `aggregated_variables` directly after those of `key`.
        """
        leading_variables = [*key, *aggregated_variables]
        solutions_query = self.build_query(
            condition,
            [*leading_variables, *sort_variables(condition.variables - set(leading_variables))],
        )
        columns = format_key_columns(len(key))
        aggregate_column = f", {aggregate} AS aggregate" if aggregate else ""
        return f"SELECT {columns}{aggregate_column} FROM ({solutions_query}) GROUP BY {columns}"

    def _partition_by_restriction(
        self, variable: Variable, condition: Condition
    ) -> tuple[frozenset[Variable], Condition, Condition]:
        """Return the restricted variables, the conjuncts over only those, and the other conjuncts.

        The restricted variables are `variable` and the pinned and range-restricted variables.
        """
        restricted_variables = get_range_restricted_variables(condition).union(
            [variable], self.pinned_variables
        )
        conjuncts = get_conjuncts(condition)
        restricted = build_conjunction(
            *(conjunct for conjunct in conjuncts if conjunct.variables <= restricted_variables)
        )
        return (
            restricted_variables,
            restricted,
            build_conjunction(
                *(
                    conjunct
                    for conjunct in conjuncts
                    if not conjunct.variables <= restricted_variables
                )
            ),
        )

    def _materialize_union(self, condition: Condition) -> Condition:
        """Materialize `condition` if it is a union of tables, such as `walk(s,x) | run(s,x)`."""
        is_table_union = (
            isinstance(condition, Disjunction)
            and get_range_restricted_variables(condition) == condition.variables
        )
        return self.materialize_condition(condition) if is_table_union else condition


def _convert_term_to_value(term: Term) -> Value:
    return term.number if isinstance(term, Constant) else term


def _partition_by_variable(condition: Condition, variable: Variable) -> tuple[Condition, Condition]:
    """Split `condition` into the conjuncts that mention `variable` and those that do not."""
    conjuncts = get_conjuncts(condition)
    dependent = build_conjunction(
        *(conjunct for conjunct in conjuncts if variable in conjunct.variables)
    )
    return dependent, build_conjunction(
        *(conjunct for conjunct in conjuncts if variable not in conjunct.variables)
    )


def _estimate_elimination_cost(variable: Variable, condition: Condition) -> tuple[int, bool, int]:
    """Return a sort key for the width of the join that eliminates `variable` from `condition`.

    Scene variables are the primary criterion, because scenes outnumber entities.
    """
    conjuncts = [
        conjunct for conjunct in get_conjuncts(condition) if variable in conjunct.variables
    ]
    joined_variables = frozenset().union(*map(get_range_restricted_variables, conjuncts))
    mentioned_variables = frozenset().union(*(conjunct.variables for conjunct in conjuncts))
    # A table's aggregate can bound a variable only if that variable is not in the table's key.
    is_aggregate_key = any(
        isinstance(conjunct, Membership) and conjunct.aggregate_bound and variable in conjunct.key
        for conjunct in conjuncts
    )
    return (
        sum(joined_variable.sort == "scene" for joined_variable in joined_variables),
        is_aggregate_key,
        len(mentioned_variables),
    )
