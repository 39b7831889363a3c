"""Select the reader for a file from its suffix and content, and run it."""

import re
from collections.abc import Callable
from dataclasses import replace
from posixpath import splitext

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.boris.reader import BORIS_SIGNATURE, read_boris, read_boris_text
from scenefold.formats.elan.reader import read_eaf
from scenefold.formats.elan.text_export import read_elan_text, read_elan_workbook
from scenefold.formats.json_documents import read_json
from scenefold.formats.kit import KIT_MARKER
from scenefold.formats.known_layouts import read_known_text, reject_known_layout
from scenefold.formats.sheet import Reader, Rows, Sheet
from scenefold.formats.spreadsheets.delimited import WORKBOOK_MAGIC_BYTES
from scenefold.formats.spreadsheets.reader import parse_worksheets, read_delimited
from scenefold.formats.spreadsheets.workbooks import Worksheets, read_worksheets
from scenefold.formats.spreadsheets.writer import EXPORT_SIGNATURE
from scenefold.formats.tool_tables import get_file_prefix
from scenefold.formats.via import read_via_csv
from scenefold.formats.webvtt import read_vtt

_TOOL_TABLE_READERS: list[tuple[re.Pattern[bytes], Callable[..., list[Sheet] | None]]] = [
    (BORIS_SIGNATURE, read_boris_text),
    (re.compile(rb"(?i)metadata_id"), read_via_csv),
    (
        re.compile(
            rb"(?i) - (?:hh:mm:ss\.ms|ss\.msec|msec|PAL|NTSC)| -- offset: |\.eaf"
            rb'|\A\s*+[^\r\n]*?[\t,;] *"?\d[\d:.,]{0,15}"?[\t,;] *"?\d'
        ),
        read_elan_text,
    ),
]
"""For each tool's text export, a cheap signature of its first bytes and its reader.

A reader returns None if the signature was a false positive.
"""


def _read_text(content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Read delimited text, as an annotation tool's export if it is one."""
    if content.startswith(EXPORT_SIGNATURE):
        return [replace(sheet, number_unit="s") for sheet in read_delimited(content, settings)]
    prefix = get_file_prefix(content)
    if content.startswith(WORKBOOK_MAGIC_BYTES):
        return read_delimited(content, settings)
    if sheets := read_known_text(prefix.decode("utf-8-sig", "replace"), content, settings):
        return sheets
    for signature, reader in _TOOL_TABLE_READERS:
        if signature.search(prefix) and (sheets := reader(content, settings)) is not None:
            return sheets
    return read_delimited(content, settings)


def _read_tool_grid(rows: Rows, settings: ReadingSettings) -> list[Sheet] | None:
    """Read worksheet `rows` as a BORIS or ELAN export, or return None if they are neither."""
    sheets = read_boris(rows, settings)
    return read_elan_workbook(rows, settings) if sheets is None else sheets


def _read_workbook(content: bytes, settings: ReadingSettings) -> list[Sheet]:
    return parse_worksheets(read_worksheets(content), settings, _read_tool_grid)


READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    ".json": read_json,
    ".eaf": read_eaf,
    ".vtt": read_vtt,
}


def read_sheets(
    file_name: str, content: bytes, settings: ReadingSettings, worksheets: Worksheets | None = None
) -> list[Sheet]:
    """Parse `content` into sheets with the reader for `file_name`, or raise `DataError`.

    `worksheets` are those of `content`, if they are already loaded. A kit's instructions and config
    have no sheets.
    """
    if file_name.lower().endswith((".html", ".xml")) and KIT_MARKER.encode() in content:
        return []
    reader = _select_reader(file_name, content)
    if worksheets and reader is _read_workbook:
        return parse_worksheets(worksheets, settings, _read_tool_grid)
    return reader(content, settings)


def read_predictions(file_name: str, content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Parse `content` like `read_sheets`, but also accept a detector's predictions in JSON."""
    reader = _select_reader(file_name, content)
    return read_json(content, settings, True) if reader is read_json else reader(content, settings)


def _select_reader(file_name: str, content: bytes) -> Reader:
    suffix = splitext(file_name)[1].lower()
    if not suffix and content.startswith(b"{"):  # Label Studio's storage files have no suffix.
        return read_json
    if suffix not in READERS:
        reject_known_layout("name", file_name.lower())
        reject_known_layout("unreadable", get_file_prefix(content).decode(errors="replace"))
        raise DataError(
            f"its extension is not one of {', '.join(READERS)}. Convert it, or move it elsewhere."
        )
    return READERS[suffix]
