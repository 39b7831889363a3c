"""Load the word lists in word_lists.toml."""

import tomllib
from importlib.resources import files

WORD_LISTS = tomllib.loads((files(__package__) / "word_lists.toml").read_text("utf-8"))

GENDER_BY_PERSON_NOUN: dict[str, str | None] = {
    noun: None if gender == "any" else gender
    for gender, nouns in WORD_LISTS["person_nouns"].items()
    for noun in nouns
}
VERBS_WITH_OPTIONAL_OBJECT = frozenset(
    [
        *WORD_LISTS["understood_objects"],
        *WORD_LISTS["english"]["intransitive"],
        *WORD_LISTS["japanese"]["intransitive"],
    ]
)


def is_vague_object(object_name: str) -> bool:
    """Return whether `object_name` is a generic term such as "something" or "person"."""
    return object_name.casefold() in WORD_LISTS["vague"]
