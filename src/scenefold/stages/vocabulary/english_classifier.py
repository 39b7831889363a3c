"""Classify English predicates by their first verb, which governs the rest of the phrase."""

import re
from collections.abc import Callable, Mapping

from lemminflect import getAllInflections

_PREFIX_PATTERN = r"(?:(?:is|are|was|were|be|to|still|then|\w+ly) )*?"
# A gerund has a vowel before "ing", unlike "ring" and "string".
_GERUND_PATTERN = r"(?!\w*thing\b)\w*[aeiouy]\w*ing"


def build_classifier(class_by_phrase: Mapping[str, str]) -> Callable[[str], str | None]:
    """Return a function that maps a predicate to the class of the first phrase that it starts with.

    Phrases are tried in the order of `class_by_phrase`. The function returns None if none matches.
    """
    classes = list(class_by_phrase.values())
    alternatives = "|".join(f"({_build_phrase_pattern(phrase)})" for phrase in class_by_phrase)
    pattern = re.compile(rf"{_PREFIX_PATTERN}(?:{alternatives})(?!\S)")

    def classify_predicate(predicate: str) -> str | None:
        match = pattern.match(" ".join(_tokenize(predicate)))
        return classes[match.lastindex - 1] if match and match.lastindex else None

    return classify_predicate


def _tokenize(text: str) -> list[str]:
    return re.findall(r"(?<!\S)-ing\b|[^\W_]+", text.casefold())


def _build_phrase_pattern(phrase: str) -> str:
    """Return a regular expression that matches `phrase` with any inflection of its first verb."""
    verb, *remaining_tokens = _tokenize(phrase) or [phrase]
    verb_forms = "|".join(map(re.escape, [*_lookup_inflections(verb), *_generate_spellings(verb)]))
    token_patterns = [
        f"(?:{verb_forms})",
        *(_GERUND_PATTERN if token == "-ing" else token for token in remaining_tokens),
    ]
    return " ".join(token_patterns) + ("$" if phrase.endswith(".") else "")


def _lookup_inflections(verb: str) -> list[str]:
    """Return the dictionary's inflections of `verb`, or [] if the dictionary lacks it."""
    return [form for forms in getAllInflections(verb, "VERB").values() for form in forms]


def _generate_spellings(verb: str) -> list[str]:
    """Return `verb` with every spelling of the regular suffixes, whether correct or not.

    These match what the dictionary lacks: misspellings ("stoped", "trys") and unlisted verbs.
    """
    stems = (verb, verb.removesuffix("e"), verb + verb[-1], re.sub("y$", "i", verb))
    return [verb, f"{verb}s", *(stem + suffix for stem in stems for suffix in ("es", "ed", "ing"))]
