"""Parse and normalize the subject, predicate and object of raw rows."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, Column, IntArray, map_distinct, to_bool_array
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.text import normalize_text, parse_object, parse_predicate, parse_subject
from scenefold.core.triplets import NOTHING_HAPPENS

_NOTHING_HAPPENS_PATTERN = re.compile(
    r"(nothing[\s_-]*happen(s|ed)( here)?"
    r"|(何|なに)も(起|お)(こら|き)(ない|なかった))[.。]?",
    re.IGNORECASE,
)


class ParsedTriplets(NamedTuple):
    """The parsed triplet columns, and whether normalization changed each row's text."""

    subject: Column
    predicate: Column
    object: Column
    text_normalised: BoolArray


def parse_triplets(
    raw_rows: pa.Table, sheet_ids: IntArray, settings: ReadingSettings
) -> ParsedTriplets:
    """Parse the triplets of `raw_rows`, applying the subject map and default subject of `settings`.

    `sheet_ids` identifies each row's sheet.
    """
    parsers = {"subject": parse_subject, "predicate": parse_predicate, "object": parse_object}
    parsed = {
        name: map_distinct(raw_rows[f"written_{name}"], parse, pa.string())
        for name, parse in parsers.items()
    }
    change_masks = [
        to_bool_array(pc.not_equal(parsed[name], raw_rows[f"written_{name}"])) for name in parsed
    ]
    subjects, predicates, objects = parsed.values()
    if settings.tools.subjects:
        map_subject = build_subject_mapper(settings)
        subjects, objects = (
            map_distinct(names, map_subject, pa.string()) for names in (subjects, objects)
        )
    if settings.subject:
        needs_default = _needs_default_subject(raw_rows, sheet_ids, subjects)
        subjects = pc.if_else(needs_default, parse_subject(settings.subject), subjects)
    predicates = map_distinct(predicates, normalize_nothing_happens, pa.string())
    return ParsedTriplets(subjects, predicates, objects, np.logical_or.reduce(change_masks))


def build_subject_mapper(settings: ReadingSettings) -> Callable[[str], str | None]:
    """Return a function that maps a name to its person id in `settings.tools.subjects`.

    An exact match takes precedence over a case-insensitive one. Other names are returned unchanged.
    """
    id_by_name = {
        parse_subject(name): parse_subject(mapped_id)
        for name, mapped_id in settings.tools.subjects.items()
        if mapped_id.strip()  # A blank in the printed template maps nothing.
    }
    id_by_casefolded_name = {
        normalize_text(name or "").casefold(): mapped_id for name, mapped_id in id_by_name.items()
    }
    return lambda name: id_by_name.get(name) or id_by_casefolded_name.get(name.casefold(), name)


def _needs_default_subject(raw_rows: pa.Table, sheet_ids: IntArray, subjects: Column) -> BoolArray:
    """Return which rows have an empty subject in a tool export or in a sheet with no subjects.

    A tool omits a subject on purpose, but an empty cell among typed subjects is a mistake.
    """
    is_empty = to_bool_array(subjects.is_null())
    is_tool_export = to_bool_array(pc.equal(raw_rows["time_unit"], "seconds"))
    needs_default: BoolArray = is_empty & (
        is_tool_export | ~np.isin(sheet_ids, sheet_ids[~is_empty])
    )
    return needs_default


def normalize_nothing_happens(predicate: str) -> str:
    """Return `NOTHING_HAPPENS` if `predicate` is a variant of it, otherwise `predicate`."""
    return NOTHING_HAPPENS if _NOTHING_HAPPENS_PATTERN.fullmatch(predicate) else predicate
