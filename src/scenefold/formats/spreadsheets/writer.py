"""Write labels as a submission CSV that a spreadsheet can open without altering values."""

import codecs
import re
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
from pyarrow import csv

from scenefold.core.arrays import map_distinct, set_columns
from scenefold.formats.sheet import FIELDS

EXPORT_SIGNATURE = (
    codecs.BOM_UTF8 + ",".join(f'"{name}"' for name in ("video_id", *FIELDS)).encode()
)
"""The first bytes of an exported file, which tell the reader that its numbers are seconds."""

_MONTHS = "january february march april may june july august september october november december"
_MONTH_PATTERN = "|".join(f"{month}|{month[:3]}" for month in _MONTHS.split())
_NUMERIC_CHARACTER = r"[-\d .,:/%$€£¥()年月日時分秒]"
_AUTO_CONVERTIBLE = re.compile(
    rf"""true | false
    | [-+]? [\d.,]+ e [-+]? \d+                       # 1e3
    | \d\d? (:[\d:.]+)? [ ]? [ap]m?                    # 3:05 pm
    | (?=.*\d) \+? ({_NUMERIC_CHARACTER} | {_MONTH_PATTERN} | t(?=\d\d:))++  # 007, 1/2, 50%, May 5
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""Matches text that a spreadsheet may convert to a number, date, time or boolean."""
_NUMBER = re.compile(r"\d+([eE]\d+)?")


def write_sheet(file: BinaryIO, label_tables: Iterable[pa.Table]) -> None:
    """Write `label_tables` to `file` as one UTF-8 CSV with a single header."""
    file.write(codecs.BOM_UTF8)  # Without it Excel assumes the local code page.
    escapers = {
        "video_id": _escape_video_id,
        "predicate": escape_cell_text,
        "object": escape_cell_text,
    }
    for index, labels in enumerate(label_tables):
        escaped_columns = {
            name: map_distinct(labels[name], escapers[name], pa.string()) for name in escapers
        }
        sheet = set_columns(labels.select(["video_id", *FIELDS]), **escaped_columns)
        csv.write_csv(sheet, file, csv.WriteOptions(include_header=index == 0))


def escape_cell_text(text: str) -> str:
    """Prefix `text` with whitespace if a spreadsheet would convert it or run it as a formula.

    Readers strip the whitespace again.
    """
    if _AUTO_CONVERTIBLE.fullmatch(text):
        return f"\t{text}"  # Spreadsheets ignore a leading space when parsing numbers.
    return f" {text}" if text.startswith(("=", "+", "-", "@")) else text


def _escape_video_id(video_id: str) -> str:
    """Escape `video_id` unless it is numeric.

    Scripts join on ids, and ingestion can restore a converted numeric id from the catalog.
    """
    return video_id if _NUMBER.fullmatch(video_id) else escape_cell_text(video_id)
