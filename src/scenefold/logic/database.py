"""Load a release's scene models into integer DuckDB tables, each on first use by a formula."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.database import connect_duckdb, disable_progress_bar, escape_path
from scenefold.core.errors import UsageError
from scenefold.logic.lexicon import PERSON, Lexicon
from scenefold.logic.limits import DEFAULT_MEMORY_LIMIT_MB
from scenefold.logic.syntax import Sort
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.stages.vocabulary.vocabulary import normalize_key

_OBJECT_ID_OFFSET = 10**9
"""Person dN is encoded as N, and object xN as N plus this offset, which no constant can reach."""
_PARQUET_SCAN_SQL = "read_parquet($1, hive_partitioning = false)"
_LIMIT_REMEDY = (
    "Select fewer videos. In `query`, constrain each variable with a predicate, or raise"
)


class QuerySession:
    """A cursor with the temporary tables that are created while evaluating one formula."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor
        self._table_names: dict[str, str] = {}
        self.is_timed_out = False

    def materialize_query(self, query: str) -> str:
        """Store the result of `query` in a temporary table, once, and return the table's name."""
        if query not in self._table_names:
            table_name = f"step{len(self._table_names)}"
            self._get_cursor().execute(f"CREATE TEMP TABLE {table_name} AS {query}")
            self._table_names[query] = table_name
        return self._table_names[query]

    def create_table(self, name: str, rows: pa.Table) -> None:
        """Store `rows` as the temporary table `name`, which hides any other table of that name."""
        self._get_cursor().register("input_rows", rows)
        self._get_cursor().execute(f"CREATE TEMP TABLE {name} AS FROM input_rows")

    def fetch_table(self, query: str) -> pa.Table:
        """Execute `query` and return its result."""
        return self._get_cursor().sql(query).to_arrow_table()

    def _get_cursor(self) -> duckdb.DuckDBPyConnection:
        """Return the cursor, or raise `duckdb.InterruptException` if the timeout has expired."""
        if self.is_timed_out:
            raise duckdb.InterruptException
        return self._cursor


class ModelSource(Protocol):
    """The models on which an `Evaluator` works. `ModelDatabase` documents the methods."""

    def is_predicate(self, term: str) -> bool: ...
    def is_entity_name(self, term: str) -> bool: ...
    def load_domain(self, sort: Sort) -> str: ...
    def load_videos_with_entities(self) -> str: ...
    def load_named_entities(self, name: str) -> str: ...
    def load_facts(self, predicate: str, has_object: bool) -> str: ...


class ModelDatabase:
    """A DuckDB database of a release's scene models.

    In each table, `v` is an index into `video_ids`, and `c0`, `c1` and `c2` are the arguments of a
    predicate.
    """

    def __init__(
        self,
        release: Release,
        video_ids: Sequence[str] | None,
        memory_limit_mb: int = DEFAULT_MEMORY_LIMIT_MB,
        is_consensus_only: bool = False,
    ) -> None:
        self.lexicon = Lexicon.from_release(release)
        self.video_ids = _select_video_ids(release, video_ids)
        self._release = release
        self._memory_limit_mb = memory_limit_mb
        self.is_consensus_only = is_consensus_only
        self._table_names: dict[tuple[str, ...], str] = {}
        self._paths = {"facts": fetch_current_file(release, "facts")} if is_consensus_only else {}
        """The Parquet files to read instead of the stored ones, which may lack `consensus`."""
        # Generated joins are already ordered, and the join order search cannot be interrupted.
        disabled_optimizers = "join_order"
        if video_ids is None:  # With all videos selected, a join filter would drop no rows.
            disabled_optimizers += ",join_filter_pushdown"
        self._connection = connect_duckdb(
            memory_limit=f"{memory_limit_mb}MB",
            temp_directory="",
            disabled_optimizers=disabled_optimizers,
        )
        video_indices = np.arange(len(self.video_ids), dtype=np.int32)
        videos_table = pa.table({"v": video_indices, "video_id": self.video_ids})
        # Passing a C stream avoids DuckDB's slow import of pyarrow.dataset.
        self._connection.from_arrow(videos_table.__arrow_c_stream__()).create("videos")

    def is_predicate(self, term: str) -> bool:
        """Return whether `load_facts` can have rows for `term`."""
        return self.lexicon.is_predicate(term)

    def is_entity_name(self, term: str) -> bool:
        """Return whether `load_named_entities` can have rows for `term`."""
        return self.lexicon.is_entity_name(term)

    def load_domain(self, sort: Sort) -> str:
        """Load all scenes (with times) or all entities (with names), and return the table name."""
        if sort == "scene":
            return self._load_table("scenes", "v, scene AS c0, start_time, end_time")
        return self._load_table(
            "entities", f"v, {_build_entity_code_sql('entity')} AS c0, entity, name"
        )

    def load_videos_with_entities(self) -> str:
        """Load the videos whose entity domain is not empty, and return the table name."""
        return self._load_table("entities", "DISTINCT v")

    def load_named_entities(self, name: str) -> str:
        """Load the entities of which `name` is true, and return the table name."""
        subsumed_names = self.lexicon.get_subsumed_terms("object", name)
        row_filter = _build_in_clause("name", subsumed_names) + (
            " OR name IS NULL" if normalize_key(name) == PERSON else ""
        )
        if self.is_consensus_only:
            consensus_table = self._load_consensus_entities()
            row_filter = f"({row_filter}) AND (v, c0) IN (SELECT (v, c0) FROM {consensus_table})"
        return self._load_table(
            "entities", f"v, {_build_entity_code_sql('entity')} AS c0", row_filter, *subsumed_names
        )

    def load_facts(self, predicate: str, has_object: bool) -> str:
        """Load the facts that `predicate` subsumes, and return the table name.

        The rows are (scene, subject, object) if `has_object`, or else (scene, subject).
        """
        predicates = self.lexicon.get_subsumed_terms("predicate", predicate)
        columns = f"v, scene AS c0, {_build_entity_code_sql('subject')} AS c1"
        row_filter = self._build_fact_filter(predicates)
        if has_object:
            columns += f", {_build_entity_code_sql('object')} AS c2"
            row_filter += " AND object IS NOT NULL"
        # Dropping the object, or merging several predicates, can produce duplicate rows.
        if len(predicates) > 1 or not has_object:
            columns = f"DISTINCT {columns}"
        return self._load_table("facts", columns, row_filter, *predicates)

    def load_facts_with_terms(self, label_predicates: Sequence[str]) -> tuple[str, str]:
        """Load the facts of `label_predicates`, and return the names of two tables.

        The first has each fact's `c0`, `c1` and `term`. The second has the `v` and the `LabelTerms`
        of each `term`, which identifies them.
        """
        facts_query = f"""(
            SELECT videos.v, scene, subject, predicate, coalesce(name, object) AS object,
                subject IS NOT DISTINCT FROM object AS is_reflexive
            FROM {_PARQUET_SCAN_SQL} JOIN videos USING (video_id)
            LEFT JOIN {self.load_domain("entity")} e ON e.v = videos.v AND entity = object
            WHERE {self._build_fact_filter(label_predicates)})"""
        parameters = (self._get_path("facts"), *label_predicates)
        terms_table = self._create_table(
            f"SELECT *, (row_number() OVER ())::INTEGER AS term "
            f"FROM (SELECT DISTINCT v, predicate, object, is_reflexive FROM {facts_query})",
            *parameters,
        )
        facts_table = self._create_table(
            f"""SELECT scene AS c0, {_build_entity_code_sql("subject")} AS c1, term
            FROM {facts_query} f JOIN {terms_table} t ON f.v = t.v AND f.predicate = t.predicate
                AND f.object IS NOT DISTINCT FROM t.object AND f.is_reflexive = t.is_reflexive""",
            *parameters,
        )
        return facts_table, terms_table

    def count_scenes(self) -> list[int]:
        """Return the number of scenes of each of `video_ids`, which is at least 1."""
        query = f"SELECT count(*) FROM {self.load_domain('scene')} GROUP BY v ORDER BY v"
        return [scene_count for (scene_count,) in self._connection.execute(query).fetchall()]

    @contextmanager
    def open_session(self, timeout_seconds: float) -> Iterator[QuerySession]:
        """Yield a session for evaluating one formula.

        Raises `UsageError` if the evaluation exceeds `timeout_seconds` or the memory limit.
        """
        cursor, finished = self._connection.cursor(), threading.Event()
        disable_progress_bar(cursor)
        session = QuerySession(cursor)

        def interrupt_on_timeout() -> None:
            # Interrupt repeatedly, because an interrupt between two statements is lost.
            while not finished.wait(
                0.05 if session.is_timed_out else min(timeout_seconds, threading.TIMEOUT_MAX)
            ):
                session.is_timed_out = True
                cursor.interrupt()

        watchdog = threading.Thread(target=interrupt_on_timeout, daemon=True)
        watchdog.start()
        try:
            yield session
        except duckdb.InterruptException:
            raise UsageError(
                f"The formula exceeded the timeout of {timeout_seconds:g} s. "
                f"{_LIMIT_REMEDY} --seconds."
            ) from None
        except duckdb.OutOfMemoryException:
            raise UsageError(
                f"The formula exceeded the memory limit of {self._memory_limit_mb:,} MB. "
                f"{_LIMIT_REMEDY} --megabytes."
            ) from None
        finally:
            finished.set()
            watchdog.join()
            cursor.close()

    def _build_fact_filter(self, label_predicates: Sequence[str]) -> str:
        return _build_in_clause("predicate", label_predicates) + (
            " AND consensus" if self.is_consensus_only else ""
        )

    def _load_consensus_entities(self) -> str:
        """Load the entities that occur in a consensus label, and return the table name."""
        entity_codes = (
            f"unnest([{_build_entity_code_sql('subject')}, {_build_entity_code_sql('object')}])"
        )
        return self._load_table("facts", f"DISTINCT v, {entity_codes} AS c0", "consensus")

    def _load_table(
        self, source_table: str, columns: str, row_filter: str = "true", *parameters: str
    ) -> str:
        """Load `columns` of the rows of `source_table` that match `row_filter`, once.

        `parameters` are bound to the placeholders in `row_filter`. Returns the new table's name.
        """
        query = (
            f"SELECT {columns} FROM {_PARQUET_SCAN_SQL} "
            f"JOIN videos USING (video_id) WHERE {row_filter}"
        )
        return self._create_table(query, self._get_path(source_table), *parameters)

    def _get_path(self, source_table: str) -> str:
        return escape_path(self._paths.get(source_table) or self._release.path(source_table))

    def _create_table(self, query: str, *parameters: str) -> str:
        """Store the result of `query` with `parameters`, once, and return the table's name."""
        if (cache_key := (query, *parameters)) not in self._table_names:
            table_name = f"model{len(self._table_names)}"
            self._connection.execute(f"CREATE TABLE {table_name} AS {query}", parameters)
            self._table_names[cache_key] = table_name
        return self._table_names[cache_key]


def _select_video_ids(release: Release, video_ids: Sequence[str] | None) -> pa.Array:
    """Return `video_ids` (all ids if None) in the order of `release`, rejecting unknown ids."""
    all_ids = release.arrow("videos", ["video_id"])["video_id"].combine_chunks()
    if video_ids is None:
        return all_ids
    requested_ids = [video_ids] if isinstance(video_ids, str) else list(video_ids)
    if unknown_ids := sorted(set(requested_ids).difference(all_ids.to_pylist())):
        raise UsageError(f"Release {release.version} has no video {', '.join(unknown_ids)}.")
    return all_ids.filter(pc.is_in(all_ids, pa.array(requested_ids, pa.string())))


def _build_in_clause(column: str, values: Sequence[str]) -> str:
    """Return a SQL `IN` test of `column` with one placeholder for each of `values`.

    Placeholders start at $2, because $1 is the file path.
    """
    placeholders = ", ".join(f"${number}" for number in range(2, len(values) + 2))
    return f"{column} IN ({placeholders})" if values else "false"


def _build_entity_code_sql(column: str) -> str:
    """Return a SQL expression that encodes the entity ids in `column` as integers."""
    return f"substr({column}, 2)::INTEGER + if(starts_with({column}, 'd'), 0, {_OBJECT_ID_OFFSET})"
