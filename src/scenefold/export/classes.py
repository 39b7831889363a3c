"""Write the class table of the training exports."""

from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from scenefold.core.arrays import IntArray
from scenefold.formats.notation import format_phrase

CLASSES_FILE = "classes.parquet"


class Classes(Protocol):
    """The classes of a release. `evaluate`, which is a higher layer, defines them."""

    class_terms: list[tuple[str, str | None]]
    """The predicate and object of each class."""

    def assign_classes(self, rows: pa.Table) -> tuple[IntArray, IntArray]:
        """Return the (row index, class index) memberships of `rows`, each row's own class first."""


def write_class_table(classes: Classes, path: Path) -> None:
    """Write the index, name, predicate and object of each of `classes` to `path`, as Parquet."""
    terms = classes.class_terms
    columns = {
        "class_index": pa.array(range(len(terms)), pa.int32()),
        "name": pa.array([format_phrase(*pair) for pair in terms], pa.string()),
        "predicate": pa.array([predicate for predicate, _ in terms], pa.string()),
        "object": pa.array([object_name for _, object_name in terms], pa.string()),
    }
    pq.write_table(pa.table(columns), path)
