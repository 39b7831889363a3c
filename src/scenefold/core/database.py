"""DuckDB connections with no extension downloads, no progress bar and a memory limit."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa


def connect_duckdb(**config: Any) -> duckdb.DuckDBPyConnection:
    """Open an in-memory DuckDB connection with `config` and automatic extension loading off."""
    offline_config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=offline_config | config)
    disable_progress_bar(connection)
    return connection


def disable_progress_bar(connection: duckdb.DuckDBPyConnection) -> None:
    """Turn off the progress bar, which DuckDB turns on in an interactive session."""
    # In Jupyter without ipywidgets the bar is off, and assigning the setting raises an error.
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        connection.execute("SET enable_progress_bar = false")


def escape_path(path: Path) -> str:
    """Return `path` as an absolute, glob-escaped string: DuckDB treats paths as glob patterns."""
    return glob.escape(str(path.absolute()))


Record = dict[str, Any]


class Database:
    """A DuckDB connection whose query results are Arrow tables or Python values."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def register_table(self, name: str, source: Path | pa.Table | pa.RecordBatchReader) -> None:
        """Make `source` queryable as `name`. A `RecordBatchReader` can be queried only once."""
        if isinstance(source, Path):
            # Hive partitioning would turn a directory named like `a=b` into a column.
            self._connection.read_parquet(escape_path(source), hive_partitioning=False).create_view(
                name
            )
        else:
            self._connection.register(name, source)

    def create_view(self, name: str, query: str) -> None:
        """Create the view `name` for `query`. It is re-evaluated on each use."""
        self._connection.sql(query).create_view(name)

    def fetch_table(self, query: str, *parameters: object) -> pa.Table:
        """Execute `query` with `parameters` and return the result as an Arrow table."""
        return self._connection.sql(query, params=parameters).to_arrow_table()

    def fetch_values(self, query: str, *parameters: object) -> list[Any]:
        """Execute the single-column `query` with `parameters` and return its values."""
        return [value for (value,) in self._connection.execute(query, parameters).fetchall()]

    def fetch_records(self, query: str, *parameters: object) -> list[Record]:
        """Execute `query` with `parameters` and return one dict per row."""
        result = self._connection.execute(query, parameters)
        column_names = [column[0] for column in result.description]
        return [dict(zip(column_names, row, strict=True)) for row in result.fetchall()]

    def fetch_record(self, query: str, *parameters: object) -> Record:
        """Execute `query`, which must produce exactly one row, and return that row as a dict."""
        (record,) = self.fetch_records(query, *parameters)
        return record


@contextmanager
def open_database() -> Iterator[Database]:
    """Yield a `Database` that uses at most 1 GB of memory and spills to a temporary directory."""
    with (
        TemporaryDirectory(prefix="scenefold-") as spill_directory,
        connect_duckdb(memory_limit="1GB", temp_directory=spill_directory) as connection,
    ):
        yield Database(connection)
