"""The only normalisation of annotators' text, and pluralisation."""

import re
import unicodedata
from collections.abc import Sequence

_ZERO_WIDTH_CHARACTERS = "\u200b\u200e\u200f\u2060\ufeff"
_PERSON_ID_PATTERN = re.compile(r"[dD] *0*([1-9][0-9]{0,5})")
_NAME_SEPARATORS = re.compile(r"[\s._-]")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_NULL_MARKER_PATTERN = re.compile(r"[φΦфФ∅⌀øØ]|[-‐‑−–—―ー─]*")


def normalize_text(text: str) -> str:
    """Apply NFKC to `text` and strip surrounding whitespace and zero-width characters."""
    return unicodedata.normalize("NFKC", text).strip().strip(_ZERO_WIDTH_CHARACTERS).strip()


def get_name_key(name: str) -> str:
    """Return a key equal for all spellings of `name`: A.B. and ab, é and e, or c01 and c1."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFD", normalize_text(name).casefold()))
    return _NAME_SEPARATORS.sub("", _LEADING_ZEROS.sub("", text))


def parse_person_id(text: str) -> str | None:
    """Return the canonical person id in `text` (`d1` for `D1`, `d 1` or `d01`), or None."""
    return f"d{match[1]}" if (match := _PERSON_ID_PATTERN.fullmatch(text)) else None


def parse_predicate(raw_text: str) -> str | None:
    """Normalise a predicate cell. Return None if it is empty or a null marker such as φ or -."""
    text = normalize_text(raw_text)
    return None if _NULL_MARKER_PATTERN.fullmatch(text) else text


def parse_subject(raw_text: str) -> str | None:
    """Normalise a subject cell and canonicalise a person id. Return None if it is empty."""
    text = normalize_text(raw_text)
    return parse_person_id(text) or text or None


def parse_object(raw_text: str) -> str | None:
    """Normalise an object cell like `parse_predicate`, and canonicalise a person id."""
    text = parse_predicate(raw_text)
    return text and (parse_person_id(text) or text)


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, pluralised unless `count` is 1."""
    plural_suffix = "es" if noun.endswith("ss") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural_suffix}"


def format_list(items: Sequence[str], max_count: int, total_count: int | None = None) -> str:
    """Join the first `max_count` `items`, and count the rest of `total_count` (default: all)."""
    listed_items = items[:max_count]
    omitted_count = (total_count or len(items)) - len(listed_items)
    return ", ".join(listed_items) + (f" and {omitted_count:,} more" if omitted_count else "")
