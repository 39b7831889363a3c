"""Test that a table's Parquet bytes depend only on its rows."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from column_strategies import COLUMN_TYPES, ROWS, generate_partitions, generate_tables
from scenefold.core import parquet
from scenefold.core.schemas import ColumnSchema, TableSchema

ROW_GROUP_ROWS = 4


def build_schema(last_column_name):
    """Return a schema with the types of `COLUMN_TYPES`. A column's name determines its encoding."""
    names = ["video_id", "start_ms", last_column_name]
    columns = {
        name: ColumnSchema(type=str(value_type), description=name, nullable=True)
        for name, value_type in zip(names, COLUMN_TYPES.values(), strict=True)
    }
    return TableSchema(name="example", group="build", description="Example.", columns=columns)


@pytest.fixture(autouse=True)
def _use_small_row_groups(monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_ROWS", ROW_GROUP_ROWS)


@given(st.data(), ROWS, st.sampled_from(["object", "label_id"]).map(build_schema))
def test_bytes_do_not_depend_on_partitioning_or_layout(tmp_path, data, rows, schema):
    records = [dict(zip(schema.columns, row, strict=True)) for row in rows]
    table, path = pa.Table.from_pylist(records, schema.arrow), tmp_path / schema.file_name
    parquet.write_table(tmp_path, schema, [table])
    expected_bytes = path.read_bytes()

    partitions = [
        data.draw(generate_tables(partition_rows)).rename_columns(list(schema.columns))
        for partition_rows in data.draw(generate_partitions(rows))
    ]
    parquet.write_table(tmp_path, schema, iter(partitions))
    assert path.read_bytes() == expected_bytes
    assert pq.read_table(path) == table
    row_groups = parquet.iter_row_groups(partitions, schema)
    assert list(map(schema.conform_table, row_groups)) == [
        table.slice(offset, ROW_GROUP_ROWS) for offset in range(0, len(rows), ROW_GROUP_ROWS)
    ]
