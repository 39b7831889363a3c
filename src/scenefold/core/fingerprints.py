"""Fast, non-cryptographic hashes for change detection. Imports neither Arrow nor NumPy."""

import hashlib
import json
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest


def hash_json(*values: object) -> str:
    """Return a hash of the JSON encoding of `values`."""
    return xxh3_128_hexdigest(json.dumps(values).encode())


def hash_file(path: Path) -> str | None:
    """Return a hash of the file at `path`, or None if it cannot be read; its reader reports why."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest()
    except OSError:
        return None
