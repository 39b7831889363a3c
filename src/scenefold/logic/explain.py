"""Find the witnesses and counter-examples that explain a formula's verdict."""

from collections.abc import Iterator

from scenefold.logic.conditions import Condition, Membership, build_conjunction
from scenefold.logic.elimination import Evaluator
from scenefold.logic.limits import MAX_EXAMPLES
from scenefold.logic.syntax import And, CountingQuantifier, Formula, Not, Or, Variable


def find_examples(
    evaluator: Evaluator, formula: Formula, verdict: bool, video_filter: Condition
) -> Iterator[tuple[Variable, str]]:
    """Yield (variable, table name) pairs with the values that explain `verdict` for `formula`.

    `formula` must evaluate to `verdict` in every video that satisfies `video_filter`. The earliest
    scenes and lowest-numbered entities are selected, each consistent with the previous selections.
    """
    match formula:
        case Not(body):
            yield from find_examples(evaluator, body, not verdict, video_filter)
        case And(operands) | Or(operands):
            for operand in operands:
                if _count_required_examples(operand, verdict):
                    operand_filter = build_conjunction(
                        video_filter,
                        evaluator.compile_formula(operand if verdict else Not(operand)),
                    )
                    variables = list(operand_filter.variables)
                    table_name = evaluator.session.materialize_query(
                        evaluator.build_query(operand_filter, variables)
                    )
                    yield from find_examples(
                        evaluator, operand, verdict, Membership(table_name, ())
                    )
        case CountingQuantifier(variable, body) if example_count := _count_required_examples(
            formula, verdict
        ):
            body_condition = build_conjunction(video_filter, evaluator.compile_formula(body))
            solutions_query = evaluator.build_query(
                body_condition, [variable, *body_condition.variables - {variable}]
            )
            table_name = evaluator.session.materialize_query(
                f"SELECT v, unnest(min(c0, {min(example_count, MAX_EXAMPLES):d})) AS c0 "
                f"FROM ({solutions_query}) GROUP BY v HAVING count(*) >= {example_count:d}"
            )
            yield variable, table_name
            if example_count == 1:
                yield from find_examples(
                    evaluator.pin_variable(variable, table_name),
                    body,
                    True,
                    Membership(table_name, ()),
                )


def _count_required_examples(formula: Formula, verdict: bool) -> int:
    """Return the number of values that demonstrate `verdict` for `formula`.

    Returns 0 if the verdict follows only from the absence of values.
    """
    match formula:
        case Not(body):
            return _count_required_examples(body, not verdict)
        case And(operands) | Or(operands):
            return max(_count_required_examples(operand, verdict) for operand in operands)
        case CountingQuantifier(min_count=min_count) if verdict:
            return min_count
        case CountingQuantifier(max_count=int(max_count)):
            return max_count + 1
    return 0
