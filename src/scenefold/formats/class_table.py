"""The CSV class table, which gives the predicate and object of each action class of a catalog."""

import re

import pyarrow as pa

from scenefold.core.errors import DataError
from scenefold.core.text import parse_object
from scenefold.formats.spreadsheets.named_rows import read_named_rows

CLASS_SCHEMA = pa.schema(dict.fromkeys(["class", "predicate", "object"], pa.string()))

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


def parse_class_table(content: bytes, encoding: str | None = None) -> pa.Table:
    """Parse `content` into a `CLASS_SCHEMA` table with lower-case classes, or raise `DataError`.

    A class may have several rows. An empty object is null.
    """
    records = []
    for row_number, row in read_named_rows(content, CLASS_SCHEMA.names, encoding, "object"):
        if any(_CONTROL_CHARACTER.search(row[name]) for name in CLASS_SCHEMA.names):
            raise DataError(f"row {row_number} has a control character. Type its text again.")
        records.append(row | {"class": row["class"].lower(), "object": parse_object(row["object"])})
    if not records:
        raise DataError("it lists no class. Add a row for each below the header.")
    return pa.Table.from_pylist(records, CLASS_SCHEMA)
