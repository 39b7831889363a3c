"""Provide the public API for evaluating formulas on a release."""

import os
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import to_int_array
from scenefold.core.errors import UsageError
from scenefold.logic.answer import EXAMPLES_SCHEMA, Answer
from scenefold.logic.conditions import Membership, negate_condition
from scenefold.logic.database import ModelDatabase
from scenefold.logic.elimination import Evaluator
from scenefold.logic.explain import find_examples
from scenefold.logic.lexicon import format_nearest_terms
from scenefold.logic.limits import DEFAULT_MEMORY_LIMIT_MB, DEFAULT_TIMEOUT_SECONDS, MAX_BINDINGS
from scenefold.logic.parser import FormulaError, ParsedFormula, parse_formula, quote_word
from scenefold.logic.sql import format_key_columns
from scenefold.logic.syntax import Variable
from scenefold.release.reader import Release, open_release

_VALUE_STRUCT_SQL = {
    "scene": "{{'value': 's' || {0}.c0, 'start_time': {0}.start_time, 'end_time': {0}.end_time}}",
    "entity": "{{'value': {0}.entity, 'name': {0}.name}}",
}


def query(
    release: Release | str | os.PathLike[str],
    formula: str,
    videos: Sequence[str] | None = None,
    *,
    explain: bool = True,
    consensus: bool = False,
    allow_unknown: bool = False,
    seconds: float = DEFAULT_TIMEOUT_SECONDS,
    megabytes: int = DEFAULT_MEMORY_LIMIT_MB,
) -> Answer:
    """Evaluate `formula` on `release`, with the options of `Checker` and `Checker.query`.

    To evaluate several formulas, create one `Checker`, which loads the release only once.
    """
    checker = Checker(
        release,
        videos,
        consensus=consensus,
        allow_unknown=allow_unknown,
        seconds=seconds,
        megabytes=megabytes,
    )
    return checker.query(formula, explain=explain)


class Checker:
    """A model checker for the given `videos` of a release (by default, all of them).

    With `consensus`, only consensus labels are used. A term that does not occur in the release is
    an error or, with `allow_unknown`, false everywhere. `seconds` is the timeout per formula and
    `megabytes` is the database's memory limit.
    """

    def __init__(
        self,
        release: Release | str | os.PathLike[str],
        videos: Sequence[str] | None = None,
        *,
        consensus: bool = False,
        allow_unknown: bool = False,
        seconds: float = DEFAULT_TIMEOUT_SECONDS,
        megabytes: int = DEFAULT_MEMORY_LIMIT_MB,
    ) -> None:
        release = open_release(release)
        self._database = ModelDatabase(release, videos, megabytes, consensus)
        self._allow_unknown, self._timeout_seconds = allow_unknown, seconds

    def check(self, formula: str) -> ParsedFormula:
        """Parse `formula` and validate its terms against the release, without evaluating it.

        Raises `FormulaError` for a syntax error, an unknown term or an invalid free variable.
        """
        parsed, lexicon = parse_formula(formula), self._database.lexicon
        for atom in parsed.atoms:
            if lexicon.is_predicate(atom.word) or self._allow_unknown:
                continue
            if not lexicon.is_entity_name(atom.word):
                suggestions = format_nearest_terms(atom.word, lexicon.terms)
                message = f"The release has no predicate or object named {quote_word(atom.word)}."
                raise FormulaError(f"{message} {suggestions}", parsed.text, atom.position)
            if len(atom.terms) == 3:
                message = f"{quote_word(atom.word)} is an entity name: expected (scene, entity)."
                raise FormulaError(message, parsed.text, atom.position)
        for variable in parsed.free_variables:
            # As a free variable, `cup` in hold(s,x,cup) would match any held object.
            is_single_letter = re.fullmatch(r"[a-z]\d*", variable.name)
            shadows_entity_name = not is_single_letter and lexicon.is_entity_name(variable.name)
            if shadows_entity_name or variable.name == "video_id":
                message = (
                    f"{variable.name} cannot be a free variable. "
                    "To name an object, write for example: exists y. (hold(s,x,y) & cup(s,y))"
                )
                raise FormulaError(message, parsed.text, variable.position)
        return parsed

    def query(self, formula: str, *, explain: bool = True) -> Answer:
        """Evaluate `formula` on each video.

        If `explain` is false, the answer has only verdicts, without examples or bindings.
        """
        parsed = self.check(formula)
        with self._database.open_session(self._timeout_seconds) as session:
            evaluator = Evaluator(self._database, session)
            true_videos = evaluator.materialize_condition(
                evaluator.compile_formula(
                    parsed.formula, existential_variables=parsed.free_variables
                )
            )
            is_true = np.zeros(len(self._database.video_ids), np.bool_)
            is_true[to_int_array(session.fetch_table(f"FROM {true_videos.table}")["v"])] = True
            verdicts = pa.table({"video_id": self._database.video_ids, "holds": is_true})
            no_examples = EXAMPLES_SCHEMA.empty_table()
            if not explain:
                return Answer(parsed.text, verdicts, no_examples)
            if parsed.free_variables:
                return Answer(
                    parsed.text, verdicts, no_examples, self._collect_bindings(evaluator, parsed)
                )
            return Answer(
                parsed.text, verdicts, self._collect_examples(evaluator, parsed, true_videos)
            )

    def _collect_examples(
        self, evaluator: Evaluator, parsed: ParsedFormula, true_videos: Membership
    ) -> pa.Table:
        """Return witnesses for `true_videos` and counter-examples for the rest, in video order."""
        tables = [EXAMPLES_SCHEMA.empty_table()]
        for verdict, videos in ((True, true_videos), (False, negate_condition(true_videos))):
            for variable, table_name in find_examples(evaluator, parsed.formula, verdict, videos):
                video_id, values = self._decode_values(evaluator, table_name, [variable])
                table = pa.Table.from_struct_array(values).append_column("video_id", video_id)
                tables.append(table.append_column("variable", pa.repeat(variable.name, len(table))))
        examples = pa.concat_tables(tables, promote_options="default")
        return examples.take(
            pc.sort_indices(pc.index_in(examples["video_id"], self._database.video_ids))
        )

    def _collect_bindings(self, evaluator: Evaluator, parsed: ParsedFormula) -> pa.Table:
        """Return the satisfying assignments of the free variables of `parsed`."""
        solutions_query = evaluator.build_query(
            evaluator.compile_formula(parsed.formula), parsed.free_variables
        )
        table_name = evaluator.session.materialize_query(
            f"FROM ({solutions_query}) LIMIT {MAX_BINDINGS + 1}"
        )
        if (
            evaluator.session.fetch_table(f"SELECT count(*) FROM {table_name}")[0][0].as_py()
            > MAX_BINDINGS
        ):
            raise UsageError(
                f"The formula has over {MAX_BINDINGS:,} bindings. "
                "Bind the variables that you do not need with `exists`, or select fewer videos."
            )
        column_names = ["video_id", *(variable.name for variable in parsed.free_variables)]
        return pa.table(
            self._decode_values(evaluator, table_name, parsed.free_variables), column_names
        )

    def _decode_values(
        self, evaluator: Evaluator, table_name: str, variables: Sequence[Variable]
    ) -> list[pa.Array]:
        """Decode the integer rows of `table_name` into sorted Arrow columns.

        Returns the video ids, followed by one struct column for each of `variables`.
        """
        columns, joins = ["t.v"], []
        for index, variable in enumerate(variables):
            alias, domain = f"d{index}", self._database.load_domain(variable.sort)
            columns.append(f"{_VALUE_STRUCT_SQL[variable.sort].format(alias)} AS value{index}")
            joins.append(f"JOIN {domain} {alias} ON {alias}.v = t.v AND {alias}.c0 = t.c{index}")
        video_indices, *values = evaluator.session.fetch_table(
            f"SELECT {', '.join(columns)} FROM {table_name} t {' '.join(joins)} "
            f"ORDER BY {format_key_columns(len(variables), 't.')}"
        ).columns
        return [self._database.video_ids.take(video_indices), *values]
