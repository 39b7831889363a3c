"""Helpers shared by the readers of annotation tools' tabular exports."""

import re

from scenefold.core.intervals import MS_PER_SECOND
from scenefold.formats.regions import RegionTime
from scenefold.formats.time_parser import parse_time

_PREFIX_BYTES = 1 << 13
_DECIMAL_NUMBER = re.compile(r"-?[0-9]{1,12}(\.[0-9]*)?")


def get_file_prefix(content: bytes) -> bytes:
    """Return the first bytes of `content` without NULs, so that signatures match in UTF-16 too."""
    return content[:_PREFIX_BYTES].replace(b"\0", b"")


def format_cell(cell: object) -> str:
    """Convert `cell` to stripped text. A workbook stores the subject 3126 as the float 3126.0."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def parse_seconds(cell: str) -> RegionTime:
    """Parse `cell` as seconds. Return it unchanged if it is not a time, or None if it is empty.

    Tools write 12.346, which a spreadsheet may have saved as 12,346.
    """
    if _DECIMAL_NUMBER.fullmatch(cell):
        return float(cell)
    time = parse_time(cell)
    return time.milliseconds / MS_PER_SECOND if time else cell or None
