"""Compress and truncate lists and text to keep the dashboard within its size limit."""

import base64
import gzip
from collections.abc import Callable, Sequence
from typing import NamedTuple

MAX_TEXT_LENGTH = 300


class CompressedList(NamedTuple):
    """A list encoded for embedding in the dashboard."""

    item_count: int
    data: str
    """The items as a JSON array, gzipped and base64-encoded."""


def compress_within_budget(
    get_items: Callable[[int], Sequence[str]], max_count: int, max_bytes: int
) -> CompressedList:
    """Compress `get_items(max_count)`, lowering the count until the result fits in `max_bytes`.

    `get_items` takes a maximum count and returns that many serialized JSON values or fewer.
    """
    while True:
        json_items = get_items(max_count)
        data = base64.b64encode(gzip.compress(f"[{','.join(json_items)}]".encode(), 2, mtime=0))
        if len(data) <= max_bytes:
            return CompressedList(len(json_items), data.decode())
        max_count = int(0.9 * min(max_count, len(json_items)) * max_bytes / len(data))


def compress_prefix(json_items: Sequence[str], max_bytes: int) -> CompressedList:
    """Compress as many of the first `json_items` as fit in `max_bytes`."""
    return compress_within_budget(lambda count: json_items[:count], len(json_items), max_bytes)


def truncate_text(text: str) -> str:
    """Truncate `text` to `MAX_TEXT_LENGTH`, so no cell can fill the page."""
    return f"{text[:MAX_TEXT_LENGTH]}…" if len(text) > MAX_TEXT_LENGTH else text


def build_truncation_sql(column: str) -> str:
    """Return SQL that truncates `column` as `truncate_text` does."""
    return (
        f"if(length({column}) > {MAX_TEXT_LENGTH}, "
        f"left({column}, {MAX_TEXT_LENGTH}) || '…', {column})"
    )
