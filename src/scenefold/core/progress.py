"""The progress callback of long-running operations."""

from collections.abc import Callable

ProgressCallback = Callable[[str, int, int], None]
"""Called with a description of the current step, the completed count and the total count."""


def ignore_progress(description: str, completed: int, total: int) -> None:
    """Discard a progress update. This is the default `ProgressCallback`."""
