"""Concatenate the sheets of many files into one table of unparsed text."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, repeat
from math import isnan
from operator import attrgetter
from posixpath import basename, splitext
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from scenefold.core.arrays import map_distinct, mark_group_starts
from scenefold.formats.sheet import FIELDS, Sheet
from scenefold.formats.time_parser import convert_to_timedelta, format_clock_time
from scenefold.stages.ingest.annotator_columns import qualify_name
from scenefold.stages.ingest.text_file_columns import add_text_file_columns

SHEET_COLUMNS = (
    *("file_stem", "alias_offsets_ms", "playlist_position", "has_video_column", "is_only_sheet"),
    *("time_unit", "number_unit", "is_sheet_start"),
)
"""The sheet-level columns that `parse_rows` consumes and then drops."""


class SheetInFile(NamedTuple):
    """A sheet with its file's path and the annotator whose directory contains the file."""

    file: str
    annotator: str | None
    sheet: Sheet


def build_raw_rows(entries: Sequence[SheetInFile]) -> pa.Table:
    """Return one row per data row of the sheets in `entries`, with every cell as text.

    The columns are annotator, file, sheet, row, `SHEET_COLUMNS`, quarantine_reason, note,
    tool_annotation_key, `written_<field>`, and those of `add_text_file_columns`.
    An empty cell is null.
    """
    sheets = [entry.sheet for entry in entries]
    row_counts = [len(sheet.row_numbers) for sheet in sheets]
    sheet_ids = np.repeat(np.arange(len(sheets)), row_counts)
    sheet_count_by_file = Counter(entry.file for entry in entries)

    def broadcast_texts(values: Iterable[str | None]) -> pa.Array:
        return pa.array(list(values), pa.string()).take(sheet_ids)

    def broadcast_flags(values: Iterable[bool]) -> pa.Array:
        return pa.array(list(values), pa.bool_()).take(sheet_ids)

    def collect_row_texts(get_texts_by_row: Callable[[Sheet], Mapping[int, str]]) -> pa.Array:
        if not any(map(get_texts_by_row, sheets)):
            return pa.nulls(len(sheet_ids), pa.string())
        columns = (map(get_texts_by_row(sheet).get, sheet.row_numbers) for sheet in sheets)
        return pa.array(chain.from_iterable(columns), pa.string())

    def collect_field(field: str) -> pa.Array:
        if not any(field in sheet.cells for sheet in sheets):
            return pa.nulls(len(sheet_ids), pa.string())
        cells: list[object] = []
        for sheet, row_count in zip(sheets, row_counts, strict=True):
            cells += sheet.cells.get(field) or repeat("", row_count)
        text = _format_column(cells)
        return pc.if_else(pc.equal(text, ""), None, text)

    def collect_annotators() -> pa.Array:
        annotators = broadcast_texts(entry.sheet.annotator or entry.annotator for entry in entries)
        if not any("annotator" in sheet.cells for sheet in sheets):
            return annotators
        directories = broadcast_texts(qualify_name(entry.annotator, "") for entry in entries)
        names = pc.binary_join_element_wise(directories, collect_field("annotator"), "")
        has_column = broadcast_flags(
            "annotator" in entry.sheet.cells and bool(entry.annotator) for entry in entries
        )
        return pc.coalesce(names, pc.if_else(has_column, directories, annotators))

    row_numbers = chain.from_iterable(sheet.row_numbers for sheet in sheets)
    rows = pa.table(
        {
            "annotator": collect_annotators(),
            "file": broadcast_texts(entry.file for entry in entries),
            "sheet": broadcast_texts(sheet.name for sheet in sheets),
            "row": np.fromiter(row_numbers, np.int32),
            "file_stem": broadcast_texts(splitext(basename(entry.file))[0] for entry in entries),
            "alias_offsets_ms": broadcast_texts(
                json.dumps(sheet.alias_offsets_ms) if sheet.alias_offsets_ms else None
                for sheet in sheets
            ),
            "playlist_position": broadcast_texts(
                sheet.playlist_position and json.dumps(sheet.playlist_position) for sheet in sheets
            ),
            "has_video_column": broadcast_flags("video_id" in sheet.cells for sheet in sheets),
            "is_only_sheet": broadcast_flags(
                sheet_count_by_file[entry.file] == 1 for entry in entries
            ),
            "time_unit": broadcast_texts(sheet.time_unit for sheet in sheets),
            "number_unit": broadcast_texts(sheet.number_unit for sheet in sheets),
            "tool_annotation_key": broadcast_texts(
                sheet.user.annotation_key if sheet.user else None for sheet in sheets
            ),
            "is_sheet_start": mark_group_starts(sheet_ids),
            "quarantine_reason": collect_row_texts(attrgetter("quarantine_reasons")),
            "note": collect_row_texts(attrgetter("row_warnings")),
            **{f"written_{field}": collect_field(field) for field in ("video_id", *FIELDS)},
        }
    )
    return add_text_file_columns(rows, sheets, sheet_ids)


def _format_column(cells: list[object]) -> pa.Array:
    """Apply `_format_cell` to `cells`, once per distinct value where that is safe."""
    with suppress(pa.ArrowTypeError):
        return pa.array(cells, pa.string())
    cell_types = set(map(type, cells))
    if cell_types == {float}:
        return map_distinct(pa.array(cells, pa.float64()), _format_cell, pa.string())
    # These cannot be factorized: an error cell is unhashable, and True, 1 and 1.0 compare equal.
    if CellError in cell_types or bool in cell_types or {int, float} <= cell_types:
        return pa.array(list(map(_format_cell, cells)), pa.string())
    codes, distinct_cells = pd.factorize(np.fromiter(cells, object, len(cells)))
    texts = pa.array(list(map(_format_cell, distinct_cells)), pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))  # pandas gives a missing value the code -1.


def _format_cell(cell: object) -> str | None:
    """Return the text that a spreadsheet would display for `cell`, or None if it is empty."""
    match cell:
        case None:
            return None
        case CellError():
            return cell.value
        case float() if isnan(cell):  # pandas represents an empty cell as NaN.
            return None
        case float():
            return f"{cell:.15g}"
        case time() | timedelta():
            return format_clock_time(convert_to_timedelta(cell))
        case date() if not isinstance(cell, datetime):
            return f"{cell} 00:00:00"
    return str(cell)
