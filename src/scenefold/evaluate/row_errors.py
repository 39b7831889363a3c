"""Report the invalid rows that prevent a file from being scored or judged."""

from collections.abc import Sequence
from pathlib import Path

from scenefold.core.errors import DataError

MAX_DISPLAYED_ERRORS = 10


def raise_row_errors(
    source: Path | str,
    errors: Sequence[str],
    total_count: int | None = None,
    outcome: str = "Nothing was scored.",
) -> None:
    """Raise a `DataError` that lists the first of `errors` in `source`, unless there are none.

    If `errors` is already truncated, `total_count` is the untruncated count.
    """
    lines = [f"{source}, {error}" for error in errors[:MAX_DISPLAYED_ERRORS]]
    if omitted_count := (total_count or len(errors)) - len(lines):
        lines.append(f"… and {omitted_count:,} more rows.")
    if lines:
        raise DataError("\n".join([*lines, outcome]))
