"""Flags for cell formatting that affects interpretation. Calamine returns only cell values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import reduce
from operator import or_

CellIndex = tuple[int, int]
"""The 0-based row and column."""

_LITERALS = re.compile(r'"[^"]*"|\\.|\[\$[^\]]*\]|;@')
_MINUTES_SECONDS = re.compile(r"\[?mm?\]?:ss[.,]0", re.IGNORECASE)
_CLOCK = re.compile(r"hh?:mm(:ss)?", re.IGNORECASE)
_BOOLEAN_OR_CURRENCY = re.compile(r'"TRUE";|BOOLEAN|[€£¥￥]|\$(?!-)')


class CellFlag(Flag):
    """A property of a cell that its value does not show."""

    NONE = 0
    STRIKETHROUGH = auto()
    """All or part of the text is struck through."""
    UNCALCULATED = auto()
    """A formula whose result was not saved."""
    AUTO_CONVERTED = auto()
    """A number that replaced other text: 1 for 100% or true, 0 for a formula's empty result."""
    MINUTES_SECONDS = auto()
    """The format that a spreadsheet gives a typed 1:00.0, which it parses as one minute."""
    TWO_PART_CLOCK = auto()
    """The format that Excel gives a typed 0:15."""
    THREE_PART_CLOCK = auto()
    """The format that Excel gives a typed 0:00:15."""


@dataclass
class SheetFormatting:
    """The cell flags and hidden rows of one worksheet."""

    cell_flags: dict[CellIndex, CellFlag] = field(default_factory=dict)
    hidden_rows: list[range] = field(default_factory=list)


def classify_number_format(format_code: str) -> CellFlag:
    """Return the flag that the Excel number format `format_code`, such as `mm:ss.0`, implies."""
    code_without_literals = _LITERALS.sub("", format_code)
    if _MINUTES_SECONDS.match(code_without_literals):
        return CellFlag.MINUTES_SECONDS
    if clock := _CLOCK.fullmatch(code_without_literals):
        return CellFlag.THREE_PART_CLOCK if clock[1] else CellFlag.TWO_PART_CLOCK
    is_auto_converted = (
        "%" in code_without_literals
        or "E+" in code_without_literals
        or _BOOLEAN_OR_CURRENCY.search(format_code)
    )
    return CellFlag.AUTO_CONVERTED if is_auto_converted else CellFlag.NONE


def keep_significant_flags(style_flags: Sequence[CellFlag]) -> tuple[CellFlag, ...]:
    """Return `style_flags` without the clock flags, unless both clock formats occur in it."""
    clock_flags = CellFlag.TWO_PART_CLOCK | CellFlag.THREE_PART_CLOCK
    has_both_clock_formats = clock_flags in reduce(or_, style_flags, CellFlag.NONE)
    return tuple(flags if has_both_clock_formats else flags & ~clock_flags for flags in style_flags)
