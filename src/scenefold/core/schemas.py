"""Loads the table schemas in `schemas/` and derives their Arrow types."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel

from scenefold.core.resources import RELEASE_FORMAT, SCHEMAS_DIRECTORY

TableGroup = Literal["release", "build"]
"""Where a table is written: to a release, or to the workspace's `build/` directory."""

DICTIONARY_STRING = pa.dictionary(pa.int32(), pa.string())
_HIGH_CARDINALITY_COLUMNS = ("label_id", "other_label_id", "sha256")


class ColumnSchema(BaseModel, extra="forbid", frozen=True):
    """The declaration of one column. `type` is an Arrow type alias, or `list<string>`."""

    type: str
    description: str
    nullable: bool = False
    unit: str | None = None

    @property
    def arrow_type(self) -> pa.DataType:
        """The Arrow type that `type` names."""
        return (
            pa.list_(pa.string()) if self.type == "list<string>" else pa.type_for_alias(self.type)
        )


class ForeignKey(BaseModel, extra="forbid", frozen=True):
    """A constraint: `columns` match the key of a row of `table`, unless one of them is null."""

    columns: list[str]
    table: str


class TableSchema(BaseModel, extra="forbid", frozen=True):
    """The declaration of one table, loaded from `schemas/<name>.toml`."""

    name: str
    group: TableGroup
    description: str
    key: list[str] = []
    references: list[ForeignKey] = []
    columns: dict[str, ColumnSchema]

    @property
    def file_name(self) -> str:
        """The name of the table's Parquet file."""
        return f"{self.name}.parquet"

    @property
    def is_per_video(self) -> bool:
        """Whether each row belongs to one video. A label id starts with its video id."""
        return "video_id" in self.columns or "label_id" in self.columns

    @property
    def arrow(self) -> pa.Schema:
        """The table's Arrow schema."""
        return pa.schema(
            pa.field(name, column.arrow_type, column.nullable)
            for name, column in self.columns.items()
        )

    @property
    def dictionary_encoded(self) -> pa.Schema:
        """The Arrow schema with low-cardinality string columns dictionary-encoded."""
        return pa.schema(
            field.with_type(DICTIONARY_STRING)
            if field.type == pa.string() and field.name not in _HIGH_CARDINALITY_COLUMNS
            else field
            for field in self.arrow
        )

    def conform_table(self, table: pa.Table) -> pa.Table:
        """Select the declared columns of `table`, in the declared order and types."""
        return table.select(list(self.columns)).cast(self.arrow)


@cache
def _load_schemas(directory: Path) -> dict[str, TableSchema]:
    return {
        path.stem: TableSchema(name=path.stem, **tomllib.loads(path.read_text("utf-8")))
        for path in sorted(directory.glob("*.toml"))
    }


def get_all_schemas() -> dict[str, TableSchema]:
    """Return the schemas of all current tables, keyed by table name."""
    return _load_schemas(SCHEMAS_DIRECTORY)


def get_schema(table_name: str) -> TableSchema:
    """Return the current schema of the table `table_name`."""
    return get_all_schemas()[table_name]


def get_group_schemas(group: TableGroup) -> dict[str, TableSchema]:
    """Return the schemas of the tables in `group`, keyed by table name."""
    return {name: schema for name, schema in get_all_schemas().items() if schema.group == group}


def get_release_schemas(release_format: int) -> dict[str, TableSchema]:
    """Return the release tables' schemas in `release_format`, which may be an earlier format."""
    if release_format == RELEASE_FORMAT:
        return get_group_schemas("release")
    return _load_schemas(SCHEMAS_DIRECTORY / f"format-{release_format}")
