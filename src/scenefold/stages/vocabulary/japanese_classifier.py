"""Classify Japanese predicates by their last word, which governs the rest of the phrase."""

from collections.abc import Callable, Mapping
from functools import cache

from sudachipy import Dictionary  # type: ignore[import-untyped]

_SUFFIX_POS_TAGS = {"助動詞", "助詞", "補助記号", "空白"}
_PASSIVE_AUXILIARIES = {"れる", "られる"}
"""These are not stripped as suffixes: being spoken to is not an utterance."""
_ATTEMPT_TOKEN = "(よ)うとする"
_MAX_ANALYZED_CHARACTERS = 200
"""Only the end of a predicate is relevant, and Sudachi rejects very long input."""


def build_classifier(class_by_phrase: Mapping[str, str]) -> Callable[[str], str | None]:
    """Return a function that maps a predicate to the class of the first phrase that it ends with.

    Phrases are tried in the order of `class_by_phrase`. The function returns None if none matches.
    """
    stems = [(_extract_stem(phrase), class_name) for phrase, class_name in class_by_phrase.items()]
    stems.append(((_ATTEMPT_TOKEN,), "intention"))

    def classify_predicate(predicate: str) -> str | None:
        words = _extract_stem(predicate)
        return next((class_name for stem, class_name in stems if words[-len(stem) :] == stem), None)

    return classify_predicate


@cache
def load_dictionary() -> Dictionary:
    """Load Sudachi's small dictionary, once per process."""
    return Dictionary(dict="small")


def _extract_stem(text: str) -> tuple[str, ...]:
    """Return the normalized words of `text` without inflections: 話しています gives 話す."""
    # Create a tokenizer per call: it is cheap, and not thread-safe.
    morphemes = list(load_dictionary().tokenizer().tokenize(text[-_MAX_ANALYZED_CHARACTERS:]))
    words = [morpheme.normalized_form() for morpheme in morphemes]
    pos_tags = [morpheme.part_of_speech()[0] for morpheme in morphemes]
    for index, word in reversed(list(enumerate(words))):
        is_volitional = morphemes[index].part_of_speech()[5] == "意志推量形"
        if is_volitional and words[index + 1 : index + 2] == ["と"]:
            return (*words[: index + 1], _ATTEMPT_TOKEN)
        if word == "振り" and pos_tags[index - 1 : index] == ["名詞"]:
            return (
                *words[: index - 1],
                words[index - 1] + word,
            )  # 腕振り means arm swing, not pretence.
        is_light_verb = word == "為る" or (word == "居る" and words[index - 1] in ("て", "で"))
        if word in _PASSIVE_AUXILIARIES or not (
            is_light_verb or pos_tags[index] in _SUFFIX_POS_TAGS
        ):
            return tuple(words[: index + 1])
    return tuple(words)
