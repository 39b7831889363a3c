"""Evaluate many formulas that differ only in their terms, each on its own video.

A formula costs several SQL statements, however few videos it has. So the terms are replaced with
placeholders, and all the cases of one template are evaluated together, as if each were a video.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from more_itertools import constrained_batches

from scenefold.logic.conditions import Membership
from scenefold.logic.database import ModelDatabase, QuerySession
from scenefold.logic.elimination import Evaluator
from scenefold.logic.explain import find_examples
from scenefold.logic.lexicon import PERSON
from scenefold.logic.limits import DEFAULT_TIMEOUT_SECONDS
from scenefold.logic.parser import parse_formula
from scenefold.logic.syntax import Formula, Sort

MAX_BATCH_SCENES = 2_000_000
"""The total number of scenes in the videos of one batch of cases. It bounds the memory."""


class LabelTerms(NamedTuple):
    """A label without its video, span and subject."""

    predicate: str
    object: str | None
    """An object's name, or a person id."""
    is_reflexive: bool
    """Whether the object is the subject."""


class Case(NamedTuple):
    """A formula template, the meaning of its placeholders, and a video to evaluate it on."""

    template: str
    """A closed formula whose terms are placeholders or `person`.

    `p(s,x)` is true if x has a label of `definitions[p]` in scene s. In `p(s,x,y)`, y is the
    label's `LabelTerms` instead of an entity.
    """
    definitions: Mapping[str, frozenset[LabelTerms]]
    video_index: int
    """An index into `ModelDatabase.video_ids`."""
    needs_witnesses: bool = False


Witnesses = dict[str, list[Any]]
"""By variable name, the values that make a case true: entity ids, or the [start, end] of scenes."""

_DEFINITIONS_SCHEMA = pa.schema(
    {
        "definition": pa.int32(),
        "predicate": pa.string(),
        "object": pa.string(),
        "is_reflexive": pa.bool_(),
    }
)
_BINDINGS_SCHEMA = pa.schema(
    {"v": pa.int32(), "placeholder": pa.string(), "definition": pa.int32()}
)


def evaluate_cases(database: ModelDatabase, cases: Sequence[Case]) -> list[Witnesses | None]:
    """Return the witnesses of each of `cases`, or None if it is false of its video."""
    definitions = {terms for case in cases for terms in case.definitions.values()}
    facts_table, terms_table = database.load_facts_with_terms(
        sorted({label.predicate for terms in definitions for label in terms})
    )
    results: dict[int, Witnesses | None] = {}
    scene_counts = database.count_scenes()
    for indices in constrained_batches(
        sorted(range(len(cases)), key=lambda index: cases[index].template),
        MAX_BATCH_SCENES,
        get_len=lambda index: scene_counts[cases[index].video_index],
        strict=False,
    ):
        batch = [cases[index] for index in indices]
        results |= zip(
            indices, _evaluate_batch(database, batch, facts_table, terms_table), strict=True
        )
    return [results[index] for index in range(len(cases))]


def _evaluate_batch(
    database: ModelDatabase, cases: Sequence[Case], facts_table: str, terms_table: str
) -> list[Witnesses | None]:
    """Evaluate `cases` in one session, on the tables of `database.load_facts_with_terms`."""
    template_indices: dict[str, int] = {}
    case_templates = [
        template_indices.setdefault(case.template, len(template_indices)) for case in cases
    ]
    case_table = pa.table(
        {
            "v": np.arange(len(cases), dtype=np.int32),
            "video_index": pa.array([case.video_index for case in cases], pa.int32()),
            "template": pa.array(case_templates, pa.int32()),
            "needs_witnesses": pa.array([case.needs_witnesses for case in cases], pa.bool_()),
        }
    )
    results: dict[int, Witnesses] = {}
    with database.open_session(DEFAULT_TIMEOUT_SECONDS * len(template_indices)) as session:
        session.create_table("videos", case_table)
        case_facts = _materialize_facts(session, cases, facts_table, terms_table)
        for template, template_index in template_indices.items():
            evaluator = Evaluator(_CaseModels(database, case_facts, template_index), session)
            formula = parse_formula(template).formula
            true_cases = session.materialize_query(
                f"SELECT v FROM ({evaluator.build_query(evaluator.compile_formula(formula), [])}) "
                f"JOIN videos USING (v) WHERE template = {template_index:d}"
            )
            case_indices = session.fetch_table(f"FROM {true_cases}")["v"].to_pylist()
            results |= {case_index: defaultdict(list) for case_index in case_indices}
            if any(cases[case_index].needs_witnesses for case_index in case_indices):
                witnessed_cases = session.materialize_query(
                    f"SELECT v FROM {true_cases} JOIN videos USING (v) WHERE needs_witnesses"
                )
                for case_index, name, value in _iter_witnesses(evaluator, formula, witnessed_cases):
                    results[case_index][name].append(value)
    return list(map(results.get, range(len(cases))))


def _iter_witnesses(
    evaluator: Evaluator, formula: Formula, true_cases: str
) -> Iterator[tuple[int, str, Any]]:
    """Yield (case index, variable name, value) for the cases in the table `true_cases`."""
    for variable, table_name in find_examples(evaluator, formula, True, Membership(true_cases, ())):
        value = "[start_time, end_time]" if variable.sort == "scene" else "entity"
        rows = evaluator.session.fetch_table(
            f"SELECT v, {value} AS value FROM {table_name} "
            f"JOIN {evaluator.database.load_domain(variable.sort)} domain USING (v, c0)"
        )
        yield from zip(rows["v"].to_pylist(), repeat(variable.name), rows["value"].to_pylist())


def _materialize_facts(
    session: QuerySession, cases: Sequence[Case], facts_table: str, terms_table: str
) -> str:
    """Store the facts of each placeholder of each of `cases`, and return the table's name."""
    definition_indices: dict[frozenset[LabelTerms], int] = {}
    bindings = [
        (case_index, placeholder, definition_indices.setdefault(terms, len(definition_indices)))
        for case_index, case in enumerate(cases)
        for placeholder, terms in case.definitions.items()
    ]
    definitions = [
        (index, *label_terms)
        for definition, index in definition_indices.items()
        for label_terms in definition
    ]
    session.create_table("bindings", _build_table(bindings, _BINDINGS_SCHEMA))
    session.create_table("definitions", _build_table(definitions, _DEFINITIONS_SCHEMA))
    # Match each distinct term of a video, because a long video repeats it in many facts.
    matched_terms = session.materialize_query(f"""
        SELECT template, placeholder, videos.v, term
        FROM videos JOIN bindings USING (v) JOIN {terms_table} t ON t.v = video_index
        JOIN definitions d ON d.definition = bindings.definition AND d.predicate = t.predicate
            AND d.object IS NOT DISTINCT FROM t.object AND d.is_reflexive = t.is_reflexive""")
    return session.materialize_query(f"""
        SELECT template, placeholder, v, c0, c1, term AS c2
        FROM {facts_table} JOIN {matched_terms} USING (term) ORDER BY template""")


def _build_table(rows: Collection[tuple[object, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


@dataclass(frozen=True)
class _CaseModels:
    """The `ModelSource` of one template's cases. Its tables are subqueries, keyed by case."""

    database: ModelDatabase
    facts_table: str
    template_index: int

    def is_predicate(self, term: str) -> bool:
        return term != PERSON

    def is_entity_name(self, term: str) -> bool:
        return term == PERSON

    def load_domain(self, sort: Sort) -> str:
        return self._join_cases(self.database.load_domain(sort))

    def load_videos_with_entities(self) -> str:
        return self._join_cases(self.database.load_videos_with_entities())

    def load_named_entities(self, name: str) -> str:
        return self._join_cases(self.database.load_named_entities(name))

    def load_facts(self, predicate: str, has_object: bool) -> str:
        return (
            f"(SELECT DISTINCT v, c0, c1{', c2' if has_object else ''} FROM {self.facts_table} "
            f"WHERE template = {self.template_index:d} AND placeholder = '{predicate}')"
        )

    def _join_cases(self, video_table: str) -> str:
        """Return a subquery that repeats the rows of `video_table` for each case of their video."""
        return (
            f"(SELECT videos.v, t.* EXCLUDE (v) FROM {video_table} t "
            f"JOIN videos ON t.v = video_index WHERE template = {self.template_index:d})"
        )
