"""Define the actions that sentences describe."""

from enum import Enum
from typing import NamedTuple


class ObjectPlaceholder(Enum):
    """The object of an action whose sentence names no specific object."""

    UNSPECIFIED = "with or without an object"
    SOMETHING = "any object"
    SOMEONE = "another person"


class Action(NamedTuple):
    """A predicate with an object name or a placeholder."""

    predicate: str
    object: str | ObjectPlaceholder


InflectedForms = dict[str, str]
"""The phrases of an action, keyed by the form names that the sentence templates use."""
