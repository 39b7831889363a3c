"""Tune the cyclic garbage collector for a process that imports the large libraries."""

import atexit
import gc


def reduce_garbage_collection() -> None:
    """Make collections rare, and skip the one at exit.

    The libraries allocate millions of long-lived objects. Traversing them during import and at exit
    would take a fifth of a small build's time.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
