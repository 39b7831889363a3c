"""Define the constants that `--help` shows. This module has no imports, to keep it fast."""

DEFAULT_MAX_PAIRS = 10_000
BUILTIN_TABLE = "en-ja"
"""The name of the built-in translation table."""
