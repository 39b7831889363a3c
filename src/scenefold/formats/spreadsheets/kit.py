"""Render the spreadsheet kit: a labels sheet, instructions, and lists for data validation."""

import io
from collections.abc import Sequence
from math import ceil
from typing import Any

from rich.cells import cell_len
from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname, xl_range_abs

from scenefold.formats.kit import Kit, KitWriter
from scenefold.formats.sheet import FIELDS

_COLUMN_WIDTHS = dict(zip(("video_id", *FIELDS), (16, 14, 14, 10, 32, 32), strict=True))
_MAX_ROW_INDEX = 1_048_575
# The text format stops spreadsheets from converting 0:10 to a clock time and 150E6 to a number.
_TEXT_FORMAT = {"num_format": "@"}
_HEADING_FORMAT = _TEXT_FORMAT | {"bold": True, "bg_color": "#DDE6F0"}
_INSTRUCTIONS_WIDTH = 80
_LINE_HEIGHT_POINTS, _MAX_ROW_HEIGHT_POINTS = 15, 409

_Column = tuple[str, int, list[str]]
"""A header, a width and the cells."""


def _render_workbook(kit: Kit) -> bytes:
    content, strings = io.BytesIO(), kit.messages.strings
    with Workbook(content, {"in_memory": True}) as workbook:
        columns: list[_Column] = [
            (_format_header(kit, field), width, []) for field, width in _COLUMN_WIDTHS.items()
        ]
        labels_sheet = _add_table_sheet(workbook, strings["labels_sheet"], columns)
        _add_instructions_sheet(workbook, kit)
        validations = _add_videos_sheet(workbook, kit) | _add_terms_sheet(workbook, kit)
        validations["subject"] = _build_list_validation(
            kit.person_ids, "warning", strings["unknown_person"]
        )
        for column, field in enumerate(_COLUMN_WIDTHS):
            validation = validations.get(field, {"validate": "any"})
            # Only the first row has an input message, because it covers neighbouring cells.
            hinted_validation = validation | {"input_message": kit.messages.hints[field]}
            labels_sheet.data_validation(1, column, 1, column, hinted_validation)
            if field in validations:
                labels_sheet.data_validation(2, column, _MAX_ROW_INDEX, column, validation)
        labels_sheet.set_selection(1, 0, 1, 0)
    return content.getvalue()


def _format_header(kit: Kit, field: str) -> str:
    header = kit.messages.headers[field]
    return f"{header} (s)" if kit.has_unit_in_headers and field.endswith("_time") else header


def _add_instructions_sheet(workbook: Any, kit: Kit) -> None:
    messages = kit.messages
    sheet = workbook.add_worksheet(messages.strings["instructions_sheet"])
    sheet.hide_gridlines(2)
    sheet.set_margins(left=0.4, right=0.4)
    sheet.set_column(0, 0, _INSTRUCTIONS_WIDTH)
    heading_format = workbook.add_format(_HEADING_FORMAT)
    body_format = workbook.add_format({"text_wrap": True, "valign": "top"})
    has_suggestions = any(kit.suggested_terms.values())
    sections = {
        "method": [f"• {line}" for line in messages.method],
        "custom": kit.custom_instructions,
        "steps": [f"{n}. {line}" for n, line in enumerate(messages.get_steps("xlsx"), 1)],
        "suggested": [
            messages.strings["suggestions_location"],
            messages.strings["suggestions_optional"],
        ]
        if has_suggestions
        else [],
    }
    row = 0
    for name, lines in sections.items():
        if lines:
            sheet.write_string(row, 0, messages.strings[name], heading_format)
            for line_row, line in enumerate(lines, row + 1):
                sheet.write_string(line_row, 0, line, body_format)
                # Not every spreadsheet makes a row as tall as its wrapped text.
                height = _LINE_HEIGHT_POINTS * ceil(cell_len(line) / _INSTRUCTIONS_WIDTH) + 4
                sheet.set_row(line_row, min(height, _MAX_ROW_HEIGHT_POINTS))
            row += len(lines) + 2


def _add_videos_sheet(workbook: Any, kit: Kit) -> dict[str, dict[str, Any]]:
    """Add the sheet of assigned videos, and return the data validation for `video_id`."""
    strings, ids = kit.messages.strings, [video.id for video in kit.videos]
    minutes_and_tenths = (divmod(round(video.duration_ms / 100), 600) for video in kit.videos)
    durations = [f"{minutes}:{tenths / 10:04.1f}" for minutes, tenths in minutes_and_tenths]
    columns = [(strings["your_videos"], 32, ids), (strings["length"], 12, durations)]
    sheet = _add_table_sheet(workbook, strings["videos_sheet"], columns)
    return {
        "video_id": _build_list_validation(
            _format_range_formula(sheet, 0, ids), "stop", strings["unknown_video"]
        )
    }


def _add_terms_sheet(workbook: Any, kit: Kit) -> dict[str, dict[str, Any]]:
    """Add the sheet of suggested terms, and return the predicate and object data validations.

    The validations offer the terms in a drop-down list, but accept any other text.
    """
    strings = kit.messages.strings
    terms_by_role = {
        "predicate": [strings["nothing_happens"], *kit.suggested_terms["predicate"]],
        "object": [*kit.person_ids, *kit.suggested_terms["object"]],
    }
    columns = [(strings[role], 32, terms) for role, terms in terms_by_role.items()]
    sheet = _add_table_sheet(workbook, strings["words_sheet"], columns)
    return {
        role: {
            "validate": "list",
            "source": _format_range_formula(sheet, column, terms),
            "show_error": False,
        }
        for column, (role, terms) in enumerate(terms_by_role.items())
    }


def _add_table_sheet(workbook: Any, name: str, columns: Sequence[_Column]) -> Any:
    sheet = workbook.add_worksheet(name)
    text_format = workbook.add_format(_TEXT_FORMAT)
    heading_format = workbook.add_format(_HEADING_FORMAT)
    for column, (header, width, cells) in enumerate(columns):
        sheet.set_column(column, column, width, text_format)
        sheet.write_string(0, column, header, heading_format)
        for row, cell in enumerate(cells, 1):
            sheet.write_string(row, column, cell)
    sheet.freeze_panes(1, 0)
    sheet.fit_to_pages(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:F1048576"})
    return sheet


def _format_range_formula(sheet: Any, column: int, cells: list[str]) -> str:
    return f"={quote_sheetname(sheet.name)}!{xl_range_abs(1, column, len(cells), column)}"


def _build_list_validation(
    choices: str | list[str], error_type: str, message: str
) -> dict[str, Any]:
    return {
        "validate": "list",
        "source": choices,
        "error_type": error_type,
        "error_message": message,
    }


WORKBOOK_KIT_WRITER = KitWriter(".xlsx", _render_workbook)
