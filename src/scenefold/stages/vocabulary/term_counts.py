"""Count the valid submitted rows that use each term. The counts are the build table `spellings`."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import sort_rows
from scenefold.core.joins import aggregate_groups
from scenefold.core.schemas import get_schema
from scenefold.core.triplets import ROLES
from scenefold.stages.vocabulary.vocabulary import Term


def count_valid_terms(validated_rows: pa.Table) -> pa.Table:
    """Return the `role`, `word` and number of `rows` of each term in the valid `validated_rows`."""
    rows = validated_rows.select(ROLES).filter(pc.equal(validated_rows["status"], "published"))
    schema, tables = get_schema("spellings").arrow, []
    for role in ROLES:
        terms, row_counts = rows[role].drop_null().value_counts().flatten()
        tables.append(pa.table([pa.repeat(role, len(terms)), terms, row_counts], schema.names))
    return pa.concat_tables(table.cast(schema) for table in tables)


def sum_term_counts(term_counts: pa.Table) -> pa.Table:
    """Sum `rows` over the records of `term_counts` with equal role and term, and sort them."""
    key_columns = ["role", "word"]
    return sort_rows(aggregate_groups(term_counts, key_columns, rows=("rows", "sum")), key_columns)


def convert_to_counter(term_counts: pa.Table) -> Counter[Term]:
    """Return the row count of each term in the table `term_counts`."""
    roles, terms, row_counts = term_counts.select(["role", "word", "rows"]).to_pydict().values()
    return Counter(dict(zip(zip(roles, terms, strict=True), row_counts, strict=True)))
