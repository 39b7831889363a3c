"""Read the cell flags and hidden rows of an xlsx file.

Most files have none, which a byte search shows without parsing the XML.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from zipfile import ZipFile, ZipInfo

from scenefold.formats.spreadsheets.cell_flags import (
    CellFlag,
    SheetFormatting,
    classify_number_format,
    keep_significant_flags,
)
from scenefold.formats.spreadsheets.xml_stream import iter_elements

_BUILT_IN_FORMATS = {
    "5": "$0", "6": "$0", "7": "$0.00", "8": "$0.00", "9": "0%", "10": "0.00%", "11": "0.00E+00",
    "20": "h:mm", "21": "h:mm:ss", "47": "mm:ss.0", "48": "##0.0E+0",
}  # fmt: skip
_TRUE_VALUES = ("1", "true")
_HIDDEN = re.compile(rb'hidden="[1t]')
_STRIKETHROUGH = re.compile(rb'strike(?:\s*/?>|\s+val="[1t])')
_FORMULA_WITHOUT_RESULT = re.compile(rb"(?:f>|<f [^<>]*/>|<f/>)\s*<(?:/c>|v ?/>|v>0?</v>)")
_DISTANT_CELL = re.compile(rb'r="[A-Z](?:[A-Z]|\d{5})')
_MAX_CACHED_STYLE_SHEETS = 1 << 8


def read_xlsx_formatting(
    archive: ZipFile, worksheets: Mapping[str, bytes]
) -> dict[str, SheetFormatting]:
    """Return the formatting of each sheet in `archive` that may have any, by sheet name.

    `worksheets` maps each worksheet's path in the archive to its XML.
    """
    style_flags: tuple[CellFlag, ...] = ()
    strikethrough_ids: set[str] = set()
    for member in archive.infolist():
        if member.filename.endswith("styles.xml"):
            style_flags = _load_style_flags(archive, member)
        elif member.filename.endswith("sharedStrings.xml"):
            strikethrough_ids = _find_strikethrough_strings(archive.read(member))
    candidate_paths = [
        path
        for path, xml in worksheets.items()
        if style_flags or strikethrough_ids or may_have_flags(xml)
    ]
    if not candidate_paths:
        return {}
    workbook = _read_workbook_metadata(archive)
    return {
        name: _parse_sheet_formatting(
            worksheets[path], style_flags, strikethrough_ids, workbook.needs_recalculation
        )
        for name, file_name in workbook.file_names_by_sheet.items()
        for path in candidate_paths
        if posixpath.basename(path) == file_name
    }


def may_have_flags(xml: bytes) -> bool:
    """Return whether worksheet or shared-string `xml` may have flags that are not from styles."""
    return bool(
        (b"hidden" in xml and _HIDDEN.search(xml))
        or (b"strike" in xml and _STRIKETHROUGH.search(xml))
        # A forward search is slow here, because it stops at every `>`.
        or (xml.rfind(b"f>") >= 0 and _FORMULA_WITHOUT_RESULT.search(xml))
    )


def has_distant_cell(xml: bytes) -> bool:
    """Return whether worksheet `xml` references a cell beyond column Z or row 9,999."""
    return _DISTANT_CELL.search(xml) is not None


def is_cached_without_flags(checksum: int, size: int) -> bool:
    """Return whether the style sheet with `checksum` and `size` is cached and sets no flags."""
    return _style_flags_cache.get((checksum, size)) == ()


_style_flags_cache: dict[tuple[int, int], tuple[CellFlag, ...]] = {}
"""Keyed by checksum and size, because a campaign's files share a few style sheets."""


def _load_style_flags(archive: ZipFile, member: ZipInfo) -> tuple[CellFlag, ...]:
    key = member.CRC, member.file_size
    if (style_flags := _style_flags_cache.get(key)) is None:
        if len(_style_flags_cache) >= _MAX_CACHED_STYLE_SHEETS:
            _style_flags_cache.clear()
        style_flags = _style_flags_cache[key] = _parse_style_flags(archive.read(member))
    return style_flags


def _parse_style_flags(xml: bytes) -> tuple[CellFlag, ...]:
    """Return the flags of each cell style in `xml`, or () if no style sets any."""
    formats, styles = dict(_BUILT_IN_FORMATS), []
    fonts: list[CellFlag] = []
    for path, attributes, _ in iter_elements(xml):
        match path[1:]:
            case ("numFmts", "numFmt"):
                formats[attributes["numFmtId"]] = attributes["formatCode"]
            case ("fonts", "font"):
                fonts.append(CellFlag.NONE)
            case ("fonts", "font", "strike") if attributes.get("val", "1") in _TRUE_VALUES:
                fonts[-1] = CellFlag.STRIKETHROUGH
            case ("cellXfs", "xf"):
                styles.append((int(attributes.get("fontId", 0)), attributes.get("numFmtId", "")))
    flags_by_font = dict(enumerate(fonts))
    style_flags = keep_significant_flags(
        [
            flags_by_font.get(font, CellFlag.NONE)
            | classify_number_format(formats.get(number_format, ""))
            for font, number_format in styles
        ]
    )
    return style_flags if any(style_flags) else ()


def _find_strikethrough_strings(xml: bytes) -> set[str]:
    """Return the indices, as text, of the shared strings in `xml` that contain strikethrough."""
    if not _STRIKETHROUGH.search(xml):
        return set()
    string_ids, index = set(), -1
    for path, attributes, _ in iter_elements(xml):
        if path[-1] == "si":
            index += 1
        elif path[-1] == "strike" and attributes.get("val", "1") in _TRUE_VALUES:
            string_ids.add(str(index))
    return string_ids


class _WorkbookMetadata(NamedTuple):
    file_names_by_sheet: dict[str, str]
    """Maps each sheet name to the base name of its XML file."""
    needs_recalculation: bool
    """Whether `fullCalcOnLoad` is set, as it is by programs that save 0 for every formula."""


def _read_workbook_metadata(archive: ZipFile) -> _WorkbookMetadata:
    def iter_member_elements(suffix: str) -> Iterator[tuple[str, dict[str, str]]]:
        for name in archive.namelist():
            if name.endswith(suffix):
                yield from (
                    (path[-1], attributes)
                    for path, attributes, _ in iter_elements(archive.read(name))
                )

    targets = {
        attributes["Id"]: attributes["Target"]
        for _, attributes in iter_member_elements("workbook.xml.rels")
        if "Target" in attributes
    }
    file_names_by_sheet, needs_recalculation = {}, False
    for tag, attributes in iter_member_elements("workbook.xml"):
        if tag == "sheet":
            relationship_id = next(
                (value for key, value in attributes.items() if key.endswith(":id")), ""
            )
            file_names_by_sheet[attributes["name"]] = posixpath.basename(
                targets.get(relationship_id, "")
            )
        elif tag == "calcPr":
            needs_recalculation = attributes.get("fullCalcOnLoad") in _TRUE_VALUES
    return _WorkbookMetadata(file_names_by_sheet, needs_recalculation)


def _parse_sheet_formatting(
    xml: bytes,
    style_flags: tuple[CellFlag, ...],
    strikethrough_ids: set[str],
    needs_recalculation: bool,
) -> SheetFormatting:
    """Return the cell flags and hidden rows in worksheet `xml`."""
    formatting, row, column, cell_type, is_formula = SheetFormatting(), -1, -1, "n", False
    flags_by_style = {str(index): flags for index, flags in enumerate(style_flags) if flags}

    def add_flags(flags: CellFlag) -> None:
        formatting.cell_flags[row, column] = (
            formatting.cell_flags.get((row, column), CellFlag.NONE) | flags
        )

    for path, attributes, text in iter_elements(xml):
        match path[-1]:
            case "c":
                reference = attributes.get("r")
                column = (
                    parse_column_letters(reference.rstrip("0123456789")) - 1
                    if reference
                    else column + 1
                )
                cell_type, is_formula = attributes.get("t", "n"), False
                if flags := flags_by_style.get(attributes.get("s", "0")):
                    add_flags(flags)
            case "v" if is_formula and (text or cell_type == "str"):
                if text != "0" or not needs_recalculation:
                    formatting.cell_flags[row, column] &= ~CellFlag.UNCALCULATED
                if text == "0":
                    add_flags(CellFlag.AUTO_CONVERTED)
            case "v" if cell_type == "s" and text in strikethrough_ids:
                add_flags(CellFlag.STRIKETHROUGH)
            case "row" if path[-2] == "sheetData":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
                if attributes.get("hidden") in _TRUE_VALUES:
                    formatting.hidden_rows.append(range(row, row + 1))
            case "f" if path[-2] == "c":
                is_formula = True
                add_flags(CellFlag.UNCALCULATED)
            case "strike" if "c" in path and attributes.get("val", "1") in _TRUE_VALUES:
                add_flags(CellFlag.STRIKETHROUGH)
    return formatting


@lru_cache(1 << 10)
def parse_column_letters(letters: str) -> int:
    """Convert column `letters` to a 1-based number: 1 for A, 27 for AA."""
    return sum(
        (ord(letter) - ord("@")) * 26**exponent for exponent, letter in enumerate(reversed(letters))
    )
