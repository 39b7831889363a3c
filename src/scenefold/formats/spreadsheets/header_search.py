"""Locate the header row of a grid, and decide whether one time column is enough."""

import re
from collections.abc import Sequence

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.known_layouts import reject_known_layout
from scenefold.formats.sheet import FIELDS, Rows
from scenefold.formats.spreadsheets.cells import get_column, is_time_cell
from scenefold.formats.spreadsheets.column_suggestions import format_header_error
from scenefold.formats.spreadsheets.delimited import MAX_HEADER_ROWS
from scenefold.formats.spreadsheets.headers import (
    COMMENT_HEADER,
    SINGLE_TIME,
    TIME_FIELDS,
    ColumnLayout,
    HeaderMatcher,
    MatchPriority,
    is_misspelt_object,
    split_header_words,
)
from scenefold.formats.time_parser import split_range

_END_WORD = re.compile(r"(?i)(state )?(stop(ped)?|end(ed|s)?|finish(ed)?|off(set)?|終了)")
_ROW_SAMPLE_SIZE = 200
_MAX_PREFIX_LENGTH = 1 << 13


def find_header_index(rows: Rows, matcher: HeaderMatcher, settings: ReadingSettings) -> int | None:
    """Return the index of the first row that names all required fields, or None.

    A header with a start and an end is preferred to one with a single time column. Raises
    `DataError` if there is no header but some row names three or more fields.
    """
    best_index, max_field_count, single_time_indices = None, 2, []
    for index, row in enumerate(rows[:MAX_HEADER_ROWS]):
        fields = matcher.find_fields(row)
        if (
            has_required_fields(fields)
            and ("subject" in fields or settings.subject)
            and (
                "object" in fields
                or not any(map(is_misspelt_object, parse_layout(row, matcher).unused_headers))
            )
        ):
            if "end_time" in fields:
                return index
            single_time_indices.append(index)
        if (field_count := len(fields & {*FIELDS, SINGLE_TIME})) > max_field_count:
            best_index, max_field_count = index, field_count
    if single_time_indices and _is_single_time_complete(rows, single_time_indices[0], matcher):
        return single_time_indices[0]
    if best_index is not None:
        raise create_header_error(rows, best_index, matcher, settings)
    return None


def has_required_fields(fields: set[str]) -> bool:
    """Return whether `fields` has a predicate, and a start and an end or else one time column."""
    has_start = "start_time" in fields or (SINGLE_TIME in fields and "end_time" not in fields)
    return has_start and "predicate" in fields


def parse_layout(header: Sequence[object], matcher: HeaderMatcher) -> ColumnLayout:
    """Return the layout of the row `header`, whose cells may have any type."""
    return matcher.parse_layout(tuple(map(str, header)))


def create_header_error(
    rows: Rows, header_index: int | None, matcher: HeaderMatcher, settings: ReadingSettings
) -> DataError:
    """Return the error for `rows` with no usable header: a known layout, or column advice."""
    try:
        reject_known_layout("unreadable", format_grid_prefix(rows))
    except DataError as error:
        return error
    return DataError(format_header_error(rows, header_index, matcher, settings))


def format_grid_prefix(rows: Rows) -> str:
    """Return the first of `rows` as comma-separated text, for matching a layout's signature."""
    lines = (",".join(map(str, row)) for row in rows[:MAX_HEADER_ROWS])
    return "\n".join(lines)[:_MAX_PREFIX_LENGTH]


def has_ranges(cells: Sequence[object]) -> bool:
    """Return whether any of the first `cells` is a range such as 0:05-0:12."""
    return any(split_range(str(cell)) for cell in cells[:_ROW_SAMPLE_SIZE])


def _is_single_time_complete(rows: Rows, header_index: int, matcher: HeaderMatcher) -> bool:
    """Return whether the header's one time column has all that is known about each row's span.

    It does if it is configured as both times, if it has ranges, or if no unused column may mark an
    end.
    """
    header, body = rows[header_index], rows[header_index + 1 :]
    column_indices = parse_layout(header, matcher).column_indices
    time_index = column_indices[TIME_FIELDS[0]]
    match = matcher.match_header(str(header[time_index]))
    if match and (match.priority, match.field) == (MatchPriority.CUSTOM, SINGLE_TIME):
        return True
    return has_ranges(get_column(body, time_index)) or not any(
        _may_mark_end(str(header[index]), get_column(body, index))
        for index in set(range(len(header))) - set(column_indices.values())
    )


def _may_mark_end(header: str, cells: Sequence[object]) -> bool:
    """Return whether an unused column is named as an end, or has a value that is not a comment."""
    texts = {str(cell).strip() for cell in cells} - {""}
    if COMMENT_HEADER.fullmatch(header.strip().lower()):
        return any(is_time_cell(text) or _END_WORD.fullmatch(text) for text in texts)
    return bool(texts) or any(map(_END_WORD.fullmatch, split_header_words(header).split()))
