"""Explain why a table's header was not recognised, and print the settings that would read it.

A column is suggested for a field only if its header names that field. Values never select one.
"""

import re
from collections.abc import Mapping, Sequence

from scenefold.core.settings.reading import ReadingSettings, format_settings_section
from scenefold.formats.sheet import FIELDS, Rows
from scenefold.formats.spreadsheets.cells import get_column, is_label_row, is_time_cell
from scenefold.formats.spreadsheets.delimited import MAX_HEADER_ROWS
from scenefold.formats.spreadsheets.headers import (
    COMMENT_HEADER,
    SINGLE_TIME,
    TIME_FIELDS,
    HeaderMatcher,
    format_unsupported_unit_error,
    has_unsupported_unit,
    is_misspelt_object,
    is_unit_cell,
    normalize_header,
    split_header_words,
)
from scenefold.formats.tool_tables import format_cell

NO_HEADER_MESSAGE = (
    f"no header was found in its first {MAX_HEADER_ROWS} rows. "
    f"Put {', '.join(FIELDS)} above the labels."
)

_ROW_SAMPLE_SIZE = 200
_MAX_COLUMNS = 30
_MAX_SAMPLE_VALUES = 3
_HEADER_PATTERNS = (
    ("video_id", "vid|vid[eé]o|clip|film|movie|media|file|datei|recording|動画"),
    ("start_time", "start|begin|beginn|onset|anfang|d[eé]but|ini[cz]io|startzeit|開始"),
    ("end_time", "ende?|stop|offset|fine?|schluss|endzeit|終了"),
    ("subject", "subj|sub[jy]e[ck]ts?|su[jg]eto?|soggetto|actor|akteur|person|individual|speaker"),
    ("subject", "participant|animal|focal"),
    ("predicate", "pr[aäeé]di[ck]at[eo]?|actions?|acci[oó]n|aktion|azione|verb[eo]?|behaviou?rs?"),
    ("predicate", "activity|tätigkeit|verhalten|gesture|event|label|class|category|code"),
    ("predicate", "annotation|description|narration|sentence|caption|value"),
    ("object", "obj|obje[ck]ts?|objeto?|oggetto|target|noun|gegenstand"),
)
"""The words that name each field. An earlier entry takes precedence over a later one."""
_QUALIFIERS = frozenset(["the", "of", "id", "name", "type", "class", "label"])
_TIME_QUALIFIERS = frozenset(
    ["the", "of", "in", "at", "time", "timestamp", "action", "event", "segment", "annotation"]
)
_METADATA_HEADER = re.compile(r"(.*\W)?(ordinal|date|duration)|" + COMMENT_HEADER.pattern)
_WORD = re.compile(r"[^\W\d]+")
_COLUMN_PREFIX = re.compile(r"^\w+\.(?=\w{3})")
"""Datavyu prefixes each header with its column's name, as in `gaze.onset`."""


def format_header_error(
    rows: Rows, header_index: int | None, matcher: HeaderMatcher, settings: ReadingSettings
) -> str:
    """Return an error message with the missing fields, each column's values, and settings to add.

    `header_index` is the row that matches the most fields, or None to infer it from `rows`.
    """
    header_index = _infer_header_index(rows, matcher) if header_index is None else header_index
    if header_index is None:
        return NO_HEADER_MESSAGE
    header = [str(cell).strip() for cell in rows[header_index]]
    sample_rows = rows[header_index + 1 : header_index + 1 + _ROW_SAMPLE_SIZE]
    columns = {
        name: [cell for cell in get_column(sample_rows, index) if cell != ""]
        for index, name in enumerate(header)
        if normalize_header(name)
    }
    matches = {name: match.field for name in columns if (match := matcher.match_header(name))}
    unused_columns = {name: cells for name, cells in columns.items() if name not in matches}
    matched_fields = set(matches.values()) | ({"subject"} if settings.subject else set())
    suggestions = _suggest_headers(unused_columns, matched_fields)
    missing_fields = [
        field
        for field in FIELDS
        if field not in matched_fields and (field != "object" or field in suggestions)
    ]
    has_single_time = SINGLE_TIME in matched_fields or "start_time" in matched_fields
    if has_single_time and not {"end_time"} & {*matched_fields, *suggestions}:
        time_names = [name for name in matches if matches[name] in (SINGLE_TIME, "start_time")]
        # The times need no setting if nothing else could be the end.
        if len(time_names) == 1 and not unused_columns and missing_fields[-1] not in TIME_FIELDS:
            missing_fields = [field for field in missing_fields if field not in TIME_FIELDS]
        elif "start_time" in matched_fields:
            # A column of instants must be configured as both times.
            suggestions["start_time"] = next(n for n in time_names if matches[n] == "start_time")
    problem = (
        f"row {header_index + 1}, the header, has no column for {' or '.join(missing_fields)}."
    )
    if any("\ufffd" in name for name in columns):
        return f"{problem} Save the file as CSV UTF-8, or set reading.encoding."
    for field in TIME_FIELDS:
        if has_unsupported_unit(suggestions.get(field, "")):
            return format_unsupported_unit_error(suggestions[field])
    has_subject_candidate = any(
        name not in suggestions.values() and not _METADATA_HEADER.fullmatch(name.lower())
        for name in unused_columns
    )
    template = _format_template(missing_fields, suggestions, has_subject_candidate, settings)
    return f"{problem} Its columns are:\n\n{_format_samples(columns)}\n\n{template}\n\n"


def _infer_header_index(rows: Rows, matcher: HeaderMatcher) -> int | None:
    """Return the first row that names two fields, or else the nearest row above the first label."""
    for index, row in enumerate(rows[:MAX_HEADER_ROWS]):
        if len(matcher.find_fields(row)) >= 2:
            return index
        if is_label_row(row):
            candidate_indices = (
                row_index
                for row_index in reversed(range(index))
                if len(rows[row_index]) - rows[row_index].count("") >= 3
            )
            return next(candidate_indices, None)
    return None


def _suggest_headers(
    columns: Mapping[str, Sequence[object]], matched_fields: set[str]
) -> dict[str, str]:
    """Map each field not in `matched_fields` to the only header of `columns` that names it."""
    candidates: dict[str, list[str]] = {}
    for field, pattern in _HEADER_PATTERNS:
        if field not in matched_fields and not candidates.get(field):
            candidates[field] = [
                name
                for name, cells in columns.items()
                if _is_named_by(name, field, pattern) and not _is_contradicted(field, cells)
            ]
    if "object" not in matched_fields:
        candidates["object"] = list(filter(is_misspelt_object, columns))[:1] or candidates["object"]
    return {field: names[0] for field, names in candidates.items() if len(names) == 1}


def _is_named_by(header: str, field: str, pattern: str) -> bool:
    """Return whether `header` has a word that matches `pattern`, and otherwise only qualifiers."""
    text = split_header_words(_COLUMN_PREFIX.sub("", header))
    if field in TIME_FIELDS:
        text = text.partition("(")[0]
    words = _WORD.findall(text)
    other_words = {word for word in words if not re.fullmatch(pattern, word)}
    if other_words >= set(words):
        return False
    if field in TIME_FIELDS:
        other_words -= _TIME_QUALIFIERS
        return all(is_unit_cell(word) or has_unsupported_unit(word) for word in other_words)
    # The id of an event or an annotation numbers the rows.
    return other_words <= _QUALIFIERS - ({"id"} if field == "predicate" else set())


def _is_contradicted(field: str, cells: Sequence[object]) -> bool:
    """Return whether `cells` rule out `field`: times without any time, or predicates of numbers."""
    if field in TIME_FIELDS:
        return bool(cells) and not any(map(is_time_cell, cells))
    return field == "predicate" and all(map(is_time_cell, cells))


def _format_samples(columns: Mapping[str, Sequence[object]]) -> str:
    """Return a line for each of `columns`, with its header and its first distinct values."""
    lines = []
    for name, cells in list(columns.items())[:_MAX_COLUMNS]:
        values = list(dict.fromkeys(map(format_cell, cells)))[:_MAX_SAMPLE_VALUES]
        samples = ", ".join(repr(value[:30]) for value in values)
        lines.append(f"  {name[:60]!r}: {samples or 'empty'}")
    return "\n".join(lines)


def _format_template(
    missing_fields: Sequence[str],
    suggestions: Mapping[str, str],
    has_subject_candidate: bool,
    settings: ReadingSettings,
) -> str:
    """Return instructions and a `[reading]` section, with blanks where no header is suggested."""
    blank_fields = [field for field in missing_fields if field not in suggestions]
    new_headers = {field: "" for field in blank_fields if field != "subject"} | dict(suggestions)
    columns = {str(field): list(names) for field, names in settings.columns.items()}
    for field in ("video_id", *FIELDS):
        if field in new_headers:
            columns.setdefault(field, []).append(new_headers[field])
    values: dict[str, object] = {"columns": columns} if new_headers else {}
    instructions = ["Add any missing column to the file, or check these lines"]
    if "subject" in blank_fields:
        values["subject"] = "" if has_subject_candidate else "d1"
    if "" in (*new_headers.values(), values.get("subject")):
        instructions[0] += ", fill in their blanks,"
    instructions[0] += " and add them to scenefold.toml."
    if "end_time" in blank_fields:
        instructions.append(
            "If one column has instants or ranges, give its header as both start_time and end_time."
            " If separate rows mark where an action starts and stops, rewrite each pair as one row "
            "with a start and an end column."
        )
    if values.get("subject") == "":
        instructions.append(
            'If one person does every action, the subject is "d1". Otherwise delete that line, '
            "and give the subject's header in `columns`."
        )
    if new_headers:
        instructions.append("`columns` also accepts video_id, object and annotator.")
    return f"{' '.join(instructions)}\n\n{format_settings_section('reading', values)}"
