"""Inspect an ods file for what Calamine omits: sizes before loading, merges, errors and flags."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from scenefold.formats.spreadsheets.cell_flags import (
    CellFlag,
    CellIndex,
    SheetFormatting,
    keep_significant_flags,
)
from scenefold.formats.spreadsheets.xml_stream import XmlElement, iter_elements

MergedRange = tuple[CellIndex, CellIndex]
"""The first and the last cell of a merged range."""

_LINE_THROUGH = ("style:text-line-through-style", "style:text-line-through-type")
_MAX_COLUMNS = 1 << 14
_CLOCK_FLAGS: dict[tuple[str, ...], CellFlag] = {
    ("hours", "minutes"): CellFlag.TWO_PART_CLOCK,
    ("hours", "minutes", "seconds"): CellFlag.THREE_PART_CLOCK,
    ("minutes", "decimals"): CellFlag.MINUTES_SECONDS,
}


@dataclass
class SheetLayout:
    """The dimensions, merged ranges, error cells and formatting of one ods sheet."""

    row_count: int = 0
    column_count: int = 0
    character_count: int = 0
    merged_ranges: list[MergedRange] = field(default_factory=list)
    error_cells: list[CellIndex] = field(default_factory=list)
    """Calamine reads these cells as empty."""
    flagged_blocks: list[tuple[range, range, CellFlag]] = field(default_factory=list)
    """The row range, column range and flags of each block of repeated cells."""
    hidden_rows: list[range] = field(default_factory=list)

    def to_formatting(self) -> SheetFormatting:
        """Expand the blocks to per-cell flags. Check the sheet's size before calling this."""
        cell_flags: dict[CellIndex, CellFlag] = {}
        distinct_flags = list({flags for _, _, flags in self.flagged_blocks})
        significant_flags = dict(
            zip(distinct_flags, keep_significant_flags(distinct_flags), strict=True)
        )
        for rows, columns, flags in self.flagged_blocks:
            for cell in product(rows, columns) if significant_flags[flags] else ():
                cell_flags[cell] = cell_flags.get(cell, CellFlag.NONE) | significant_flags[flags]
        return SheetFormatting(cell_flags, self.hidden_rows)


def inspect_opendocument(content: bytes, shared_styles: bytes) -> dict[str, SheetLayout]:
    """Return each sheet's layout by name, from content.xml (`content`) and styles.xml."""
    layouts: dict[str, SheetLayout] = {}
    style_flags = _parse_shared_styles(shared_styles)
    column_styles: list[str] = []
    sheet, rows, columns = SheetLayout(), range(0), range(0)
    style_elements: list[XmlElement] = []
    for element in iter_elements(content):
        path, attributes, text = element
        flags = CellFlag.NONE
        match path[-1]:
            case _ if "automatic-styles" in path:
                style_elements.append(element)
            case "table":
                sheet = layouts.setdefault(attributes.get("table:name", ""), SheetLayout())
                style_flags = (
                    _parse_style_flags(style_elements, style_flags)
                    if style_elements
                    else style_flags
                )
                column_styles, rows = [], range(0)
                style_elements.clear()
            case "table-column":
                count = len(_get_next_range(range(0), attributes, "columns"))
                style = attributes.get("table:default-cell-style-name", "")
                column_styles += [style] * min(count, _MAX_COLUMNS - len(column_styles))
            case "table-row":
                rows, columns = _get_next_range(rows, attributes, "rows"), range(0)
                if attributes.get("table:visibility", "visible") != "visible":
                    sheet.hidden_rows.append(rows)
            case "table-cell" | "covered-table-cell":
                columns = _get_next_range(columns, attributes, "columns")
                if _record_cell(sheet, (rows.start, columns.start), attributes):
                    sheet.row_count, sheet.column_count = (
                        rows.stop,
                        max(sheet.column_count, columns.stop),
                    )
                    column_style = "".join(column_styles[columns.start : columns.start + 1])
                    flags = style_flags.get(
                        attributes.get("table:style-name", column_style), CellFlag.NONE
                    )
                    flags |= _classify_cell_value(attributes)
            case "span" if rows.stop <= sheet.row_count and columns.stop <= sheet.column_count:
                flags = style_flags.get(attributes.get("text:style-name", ""), CellFlag.NONE)
        if flags:
            sheet.flagged_blocks.append((rows, columns, flags))
        sheet.character_count += len(rows) * len(columns) * len(text)
    return layouts


def _get_next_range(previous: range, attributes: dict[str, str], axis: str) -> range:
    """Return the range after `previous` that an element covers on `axis` ("rows" or "columns")."""
    return range(
        previous.stop, previous.stop + int(attributes.get(f"table:number-{axis}-repeated", 1))
    )


def _record_cell(sheet: SheetLayout, cell: CellIndex, attributes: dict[str, str]) -> bool:
    """Record the error or merge of `cell` in `sheet`, and return whether the cell is non-empty."""
    if attributes.get("calcext:value-type") == "error":
        sheet.error_cells.append(cell)
    if (row_span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
        sheet.merged_ranges.append((cell, (cell[0] + row_span - 1, cell[1])))
    return "office:value-type" in attributes or "table:formula" in attributes


def _classify_cell_value(attributes: dict[str, str]) -> CellFlag:
    value_type, formula = attributes.get("office:value-type"), attributes.get("table:formula")
    if value_type is None:
        return CellFlag.UNCALCULATED
    is_empty_result = formula and attributes.get("office:value") == "0"
    is_auto_converted = value_type in ("percentage", "currency") or formula == "of:=TRUE()"
    return CellFlag.AUTO_CONVERTED if is_auto_converted or is_empty_result else CellFlag.NONE


@lru_cache(4)
def _parse_shared_styles(xml: bytes) -> dict[str, CellFlag]:
    return _parse_style_flags(iter_elements(xml), {})


def _parse_style_flags(
    declarations: Iterable[XmlElement], inherited_flags: dict[str, CellFlag]
) -> dict[str, CellFlag]:
    """Return `inherited_flags` extended with the flags of each style in `declarations`, by name.

    Parent styles and number formats are declared before the styles that use them.
    """
    style_flags, name, has_wrapping_hours = dict(inherited_flags), "", True
    time_components: list[str] = []
    for path, attributes, _ in declarations:
        if "style:name" in attributes:
            name = attributes["style:name"]
            parent, number_format = (
                style_flags.get(attributes.get(f"style:{key}-style-name", ""), CellFlag.NONE)
                for key in ("parent", "data")
            )
            style_flags[name] = parent | number_format
            # Excel formats a typed 25:10 as [h]:mm:ss, whose hours do not wrap.
            has_wrapping_hours = attributes.get("number:truncate-on-overflow") != "false"
            time_components = []
        elif "time-style" in path and path[-1] != "text":
            has_decimals = attributes.get("number:decimal-places", "0") != "0"
            time_components.append("decimals" if has_decimals else path[-1])
            flags = _CLOCK_FLAGS.get(tuple(time_components), CellFlag.NONE)
            style_flags[name] = (
                flags if has_wrapping_hours or flags == CellFlag.MINUTES_SECONDS else CellFlag.NONE
            )
        elif path[-1] in ("scientific-number", "boolean"):
            style_flags[name] = CellFlag.AUTO_CONVERTED
        elif "style" in path and any(
            attributes.get(key, "none") != "none" for key in _LINE_THROUGH
        ):
            style_flags[name] = style_flags.get(name, CellFlag.NONE) | CellFlag.STRIKETHROUGH
    return style_flags
