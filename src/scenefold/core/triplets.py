"""The fields of a label's triplet, ⟨subject, predicate, object⟩, and person ids."""

import re
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    map_distinct,
    to_bool_array,
    to_int_array,
)

TRIPLET = ("subject", "predicate", "object")
Role = Literal["predicate", "object"]
ROLES: tuple[Role, ...] = ("predicate", "object")
"""The triplet fields that contain free text."""
PERSON_ID_PATTERN = r"^d[1-9][0-9]{0,5}$"
NOTHING_HAPPENS = "nothing happens"
"""The predicate with which an annotator reports that a video contains no action."""


def is_person(names: Column) -> BoolArray:
    """Return the mask of `names` that are person ids, such as `d1`."""
    return to_bool_array(pc.match_substring_regex(names, PERSON_ID_PATTERN))


def parse_person_numbers(names: Column) -> IntArray:
    """Return the number of each person id in `names` (2 for `d2`), and 0 for any other value."""

    def parse_number(name: str) -> int:
        return int(name[1:]) if re.fullmatch(PERSON_ID_PATTERN, name) else 0

    return to_int_array(map_distinct(names, parse_number, pa.int64()), null_value=0)
