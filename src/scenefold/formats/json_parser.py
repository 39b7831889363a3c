"""Parse the bytes of a JSON file."""

import json
from collections import Counter
from typing import Any

from pydantic_core import from_json

from scenefold.core.errors import DataError


def parse_json(content: bytes) -> Any:
    """Return the document in `content`, which may be in any UTF encoding, or raise `DataError`."""
    try:
        # Unlike `json`, this rejects nesting beyond 200 levels and unpaired surrogate escapes.
        return from_json(content.decode(json.detect_encoding(content)))
    except ValueError as error:
        raise DataError(f"it is not valid JSON ({error}). Export it again.") from error


def check_duplicate_keys(content: bytes) -> None:
    """Raise `DataError` if an object in the valid JSON `content` has a duplicate key.

    Parsers keep only the last value, so a video that is listed twice would lose rows.
    """

    def check_object(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise DataError(f"it has the key “{key}” twice in one object. Merge the two entries.")

    json.loads(content, object_pairs_hook=check_object)
