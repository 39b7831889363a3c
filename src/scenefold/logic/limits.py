"""Define the limits on one formula. This module has no imports, so that `--help` stays fast."""

MAX_CHARACTERS = 50_000
MAX_DEPTH = 64
MAX_ATOMS = 500
MAX_BINDINGS = 1_000_000
MAX_EXAMPLES = 100
"""The maximum number of example values for one counting quantifier."""

DEFAULT_TIMEOUT_SECONDS = 60.0
DEFAULT_MEMORY_LIMIT_MB = 2_000
