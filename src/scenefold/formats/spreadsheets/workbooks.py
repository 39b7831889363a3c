"""Load workbooks as grids of cells, with their formatting.

Calamine allocates a sheet from A1 to its last cell and aborts the process if that fails, so a
workbook's size is checked before it is opened.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from scenefold.core.errors import DataError
from scenefold.formats.limits import MAX_UNCOMPRESSED_BYTES, MAX_WORKBOOK_CELLS
from scenefold.formats.spreadsheets.cell_flags import CellFlag, SheetFormatting
from scenefold.formats.spreadsheets.opendocument import (
    MergedRange,
    SheetLayout,
    inspect_opendocument,
)
from scenefold.formats.spreadsheets.xls_formatting import read_xls_formatting
from scenefold.formats.spreadsheets.xlsx_fast_path import is_simple_xlsx
from scenefold.formats.spreadsheets.xlsx_formatting import (
    has_distant_cell,
    parse_column_letters,
    read_xlsx_formatting,
)

Grid = list[list[object]]

_MAX_DEFLATE_RATIO = 1032
_MIN_CELL_XML_LENGTH = len('<c t="s"><v>0</v></c>')
_CORRUPTION_ERRORS = (
    *(CalamineError, ExpatError, zipfile.BadZipFile, zlib.error),
    *(ArithmeticError, EOFError, LookupError, OSError, RuntimeError, ValueError),
)
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")
"""Marks an encrypted xlsx file. Calamine reports one as such only if it is given a path."""
_FILLED_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d+"[^<>/]*>')
_FILLED_ROW = re.compile(rb' r="[A-Z]{1,3}(\d{1,9})"[^<>/]*>')
_SHARED_STRING_REFERENCE = re.compile(rb't="s"[^<>]*><v>(\d+)')


class Worksheet(NamedTuple):
    """The values and formatting of one worksheet."""

    grid: Grid
    """Starts at A1. A merged cell's value is repeated in every row that it spans."""
    formatting: SheetFormatting | None


Worksheets = dict[str, Worksheet]
"""The non-empty worksheets of a workbook, by name."""


class _WorkbookInspection(NamedTuple):
    layouts: dict[str, SheetLayout]
    """Empty unless the workbook is an ods file."""
    formatting: dict[str, SheetFormatting]
    has_merged_cells: bool


_SIMPLE_INSPECTION = _WorkbookInspection({}, {}, has_merged_cells=False)


def read_worksheets(content: bytes) -> Worksheets:
    """Return the worksheets of `content`.

    Raises `DataError` if the workbook is encrypted, corrupt or too large.
    """
    return _read_worksheets(content, is_simple_xlsx(content))


def preload_simple_workbooks(contents: Sequence[bytes]) -> list[Worksheets | None]:
    """Return `read_worksheets` of each of `contents` that is a valid, simple xlsx file, else None.

    Other workbooks may be too large to keep several in memory.
    """
    workbooks: list[Worksheets | None] = [None] * len(contents)
    for index in [index for index, content in enumerate(contents) if is_simple_xlsx(content)]:
        with suppress(DataError):
            workbooks[index] = _read_worksheets(contents[index], is_simple=True)
    return workbooks


def _read_worksheets(content: bytes, is_simple: bool) -> Worksheets:
    try:
        inspection = _SIMPLE_INSPECTION if is_simple else _inspect_workbook(content)
        return _load_worksheets(content, inspection)
    except BaseException as error:
        # A panic in Calamine arrives as an exception whose class cannot be imported.
        if not isinstance(error, _CORRUPTION_ERRORS) and type(error).__name__ != "PanicException":
            raise
        if _ENCRYPTED_STREAM_NAME in content:
            raise DataError("it is password-protected. Save it without a password.") from error
        raise DataError(
            f"it is corrupt, or not a workbook ({error}). "
            "Open it and save it again as xlsx, without a password."
        ) from error


def _load_worksheets(content: bytes, inspection: _WorkbookInspection | None) -> Worksheets:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    inspection = inspection or _WorkbookInspection(
        {}, read_xls_formatting(content), has_merged_cells=True
    )
    worksheets, dimensions = {}, []
    for metadata in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(
            metadata.name, load_merged_cells=inspection.has_merged_cells
        )
        if sheet.end is None:
            continue
        dimensions.append((sheet.end[0] + 1, sheet.end[1] + 1))
        _check_cell_count(dimensions)
        grid: Grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # type: ignore[assignment]
        if layout := inspection.layouts.get(metadata.name):
            for row, column in layout.error_cells:
                if row < len(grid) and column < len(grid[row]):
                    grid[row][column] = "#ERROR!"
            _fill_merged_cells(grid, layout.merged_ranges)
        elif inspection.has_merged_cells:
            _fill_merged_cells(grid, sheet.merged_cell_ranges)
        if formatting := inspection.formatting.get(metadata.name):
            _insert_formula_placeholders(grid, formatting)
        if metadata.visible != SheetVisibleEnum.Visible:
            formatting = SheetFormatting(
                formatting.cell_flags if formatting else {}, [range(len(grid))]
            )
        worksheets[metadata.name] = Worksheet(grid, formatting)
    return worksheets


def _insert_formula_placeholders(grid: Grid, formatting: SheetFormatting) -> None:
    """Write a placeholder into `grid` for each formula without a saved result.

    Calamine reads such a cell as empty, and omits trailing rows that have nothing else.
    """
    cells = [
        cell for cell, flags in formatting.cell_flags.items() if CellFlag.UNCALCULATED in flags
    ]
    row_count = max((row + 1 for row, _ in cells), default=0)
    _check_cell_count([(row_count, len(grid[0]))])
    grid += ([""] * len(grid[0]) for _ in range(len(grid), row_count))
    for row, column in cells:
        if column < len(grid[row]):
            grid[row][column] = "=..."


def _inspect_workbook(content: bytes) -> _WorkbookInspection | None:
    """Check the size limits of a ZIP-based workbook, and read what Calamine does not report.

    Returns None if `content` is not a ZIP archive.
    """
    if not content.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    uncompressed_size = sum(member.file_size for member in members)
    _check_uncompressed_size(uncompressed_size)
    # The declared sizes may be false, which matters only if the file could exceed the limit.
    if len(content) * _MAX_DEFLATE_RATIO > MAX_UNCOMPRESSED_BYTES and (name := archive.testzip()):
        raise zipfile.BadZipFile(f"{name} fails its checksum")
    worksheets = {}
    for member in members:
        if member.filename == "content.xml":
            styles = archive.read("styles.xml") if "styles.xml" in archive.namelist() else b""
            layouts = inspect_opendocument(archive.read(member), styles)
            _check_cell_count(
                (layout.row_count, layout.column_count) for layout in layouts.values()
            )
            _check_uncompressed_size(sum(layout.character_count for layout in layouts.values()))
            formatting = {name: layout.to_formatting() for name, layout in layouts.items()}
            return _WorkbookInspection(layouts, formatting, has_merged_cells=False)
        if "worksheets/" in member.filename:
            worksheets[member.filename] = archive.read(member)
    _check_cell_count(
        _get_sheet_dimensions(xml) for xml in worksheets.values() if has_distant_cell(xml)
    )
    # A shared string is stored once, but Calamine copies it into every cell that references it.
    if uncompressed_size * uncompressed_size // _MIN_CELL_XML_LENGTH > MAX_UNCOMPRESSED_BYTES:
        _check_uncompressed_size(_compute_shared_string_size(archive, worksheets.values()))
    has_merged_cells = any(b"mergeCell" in xml for xml in worksheets.values())
    return _WorkbookInspection({}, read_xlsx_formatting(archive, worksheets), has_merged_cells)


def _compute_shared_string_size(archive: zipfile.ZipFile, worksheets: Iterable[bytes]) -> int:
    """Return the total size of the long shared strings, counted once per referencing cell."""
    names = archive.namelist()
    shared_xml = b"".join(archive.read(name) for name in names if "sharedStrings" in name)
    long_string_sizes = {
        b"%d" % index: len(text)
        for index, text in enumerate(shared_xml.split(b"</si>"))
        if len(text) > 200
    }
    sheets = worksheets if long_string_sizes else ()
    return sum(
        long_string_sizes.get(cell[1], 0)
        for xml in sheets
        for cell in _SHARED_STRING_REFERENCE.finditer(xml)
    )


def _check_uncompressed_size(byte_count: int) -> None:
    if byte_count > MAX_UNCOMPRESSED_BYTES:
        raise DataError(
            f"it expands to over {MAX_UNCOMPRESSED_BYTES >> 20} MiB. Split it, or use CSV."
        )


def _get_sheet_dimensions(xml: bytes) -> tuple[int, int]:
    """Return the last non-empty row and column of worksheet `xml`, ignoring format-only cells."""
    row_count = max((int(cell[1]) for cell in _FILLED_ROW.finditer(xml)), default=0)
    last_column = max(
        set(_FILLED_COLUMN.findall(xml)), key=lambda name: (len(name), name), default=b""
    )
    return row_count, parse_column_letters(last_column.decode())


def _check_cell_count(dimensions: Iterable[tuple[int, int]]) -> None:
    cell_count = 0
    for row_count, column_count in dimensions:
        cell_count += row_count * column_count
        if cell_count > MAX_WORKBOOK_CELLS:
            raise DataError(
                f"it has over {MAX_WORKBOOK_CELLS:,} cells: a sheet reaches row {row_count:,} and "
                f"column {column_count:,}. Delete stray cells (Ctrl+End finds them), or split it."
            )


def _fill_merged_cells(grid: Grid, merged_ranges: Iterable[MergedRange]) -> None:
    """Copy each merged cell's value down its rows in `grid`.

    It is never copied across columns: a predicate merged with the next cell is not also the object.
    """
    for (top, left), (bottom, _) in merged_ranges:
        if top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
