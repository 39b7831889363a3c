"""Validate annotator names, which are used as directory names."""

from collections.abc import Iterable, Sequence

from scenefold.core.errors import UsageError
from scenefold.core.files import UNSAFE_FILE_NAME_PATTERN
from scenefold.core.text import normalize_text

_MAX_NAME_LENGTH = 50


def is_portable_name(name: str) -> bool:
    """Return whether `name` is a valid directory name on every platform."""
    return len(name) <= _MAX_NAME_LENGTH and not UNSAFE_FILE_NAME_PATTERN.search(name)


def parse_annotator_names(raw_names: Sequence[str], existing_names: Iterable[str]) -> list[str]:
    """Normalise `raw_names` as a build normalises directory names, and drop empty ones.

    Raises `UsageError` if no name remains, or if a name is not a portable directory name, is
    repeated, or differs only in case from another name or one of `existing_names`.
    """
    names = [name for name in map(normalize_text, raw_names) if name]
    if not names:
        raise UsageError("No annotator is specified. List them as --annotators A,B.")
    existing_names = set(existing_names)
    names_by_casefold = {name.casefold(): name for name in sorted(existing_names)}
    for name in names:
        if not is_portable_name(name):
            raise UsageError(
                f"{name!r} is not a portable directory name. Use up to {_MAX_NAME_LENGTH} letters, "
                "digits, spaces and hyphens."
            )
        if names.count(name) > 1:
            raise UsageError(f"{name} is listed twice. List each annotator once.")
        if (
            name not in existing_names
            and (first_spelling := names_by_casefold.setdefault(name.casefold(), name)) != name
        ):
            raise UsageError(f"{name} and {first_spelling} differ only in case. Use one spelling.")
    return names
