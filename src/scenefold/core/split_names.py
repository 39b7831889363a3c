"""Convert split names, which are users' text, to the names that other tools expect."""

import re
from collections.abc import Iterable
from itertools import chain, count
from typing import Literal

from scenefold.core.files import normalize_file_name

SplitRole = Literal["training", "validation", "testing"]

SPLIT_ROLES: dict[str, SplitRole] = {
    "train": "training",
    "training": "training",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "testing",
    "testing": "testing",
}
"""The role of each conventional split name."""

_RESERVED_NAME = "all"
_MAX_NAME_BYTES = 100


def sanitize_split_names(splits: Iterable[str]) -> dict[str, str]:
    """Map each of `splits`, in sorted order, to a name that `datasets` accepts as a split.

    Non-word characters become `_`, and long names are truncated. A name that is reserved or already
    assigned gets a suffix, as in `all.2`. The names are unique as file names on every file system.
    """
    stems = {
        split: re.sub(r"\W", "_", split).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        for split in sorted(set(splits))
    }
    names: dict[str, str] = {}
    used_keys = {normalize_file_name(_RESERVED_NAME)}
    # Valid names are assigned first, so that `a-b` cannot take the name of the split `a_b`.
    for split in sorted(stems, key=lambda split: stems[split] != split):
        candidates = chain([stems[split]], (f"{stems[split]}.{number}" for number in count(2)))
        names[split] = next(n for n in candidates if normalize_file_name(n) not in used_keys)
        used_keys.add(normalize_file_name(names[split]))
    return dict(sorted(names.items()))
