r"""Parse and format the one-line action notation that annotators use in ELAN and Label Studio.

`run` has no object, `hold: cup` has one, and `!sneeze` is an instant. A backslash escapes the next
delimiter, and `\u0001` encodes a character that is invalid in XML.
"""

import re
from functools import lru_cache
from typing import NamedTuple

# Japanese input methods produce the full-width delimiters.
_ACTION = re.compile(r"\s*([!！])?((?:\\.?|[^\\:：])*+)(?:[:：](.*))?", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([\\!！:：])|u(00[01][0-9a-f]|fff[ef]))")
_NEEDS_ESCAPE = re.compile(r"([\\:：]|^[!！])|[\x00-\x1f\ufffe\uffff]")


class Action(NamedTuple):
    """A predicate, its optional object, and whether the action has zero duration."""

    predicate: str
    object: str | None = None
    is_instant: bool = False


@lru_cache(maxsize=1 << 12)
def parse_action(text: str) -> Action:
    """Parse `text` in action notation. Every string is valid."""
    match = _ACTION.fullmatch(text)
    assert match  # Any text matches.
    instant_marker, predicate, object_name = match.groups("")
    return Action(
        _unescape_text(predicate), _unescape_text(object_name) or None, bool(instant_marker)
    )


@lru_cache(maxsize=1 << 12)
def format_action(action: Action) -> str:
    """Format `action` in action notation, escaping delimiters. `parse_action` is the inverse."""
    text = ("!" if action.is_instant else "") + _escape_text(action.predicate)
    return f"{text}: {_escape_text(action.object)}" if action.object else text


def format_phrase(predicate: str, object_name: str | None) -> str:
    """Join `predicate` and `object_name` with a space, for display."""
    return f"{predicate} {object_name}" if object_name else predicate


def _unescape_text(text: str) -> str:
    return _ESCAPE.sub(lambda match: match[1] or chr(int(match[2], 16)), text.strip())


def _escape_text(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: "\\" + (match[1] or f"u{ord(match[0]):04x}"), text)
