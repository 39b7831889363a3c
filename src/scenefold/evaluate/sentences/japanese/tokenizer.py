"""Split Japanese text into morphemes with Sudachi."""

from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from scenefold.stages.vocabulary.japanese_classifier import load_dictionary

_CONTEXT_PREFIX = "それを"
"""Prepended to a term before tokenizing, because without context Sudachi tags かける as a noun."""
_VOICE_AUXILIARIES = {"せる", "させる", "れる", "られる"}
_get_grammatical_tags = itemgetter(0, 4, 5)


class Morpheme(NamedTuple):
    surface: str
    lemma: str
    normalized_form: str
    """The standard spelling: 掛ける for かける."""
    reading: str
    """The pronunciation of `surface`, in katakana."""
    part_of_speech: str
    conjugation: str
    inflection: str

    @property
    def is_verb(self) -> bool:
        """Whether it is a verb, or the auxiliary that makes one passive or causative."""
        return self.part_of_speech == "動詞" or self.lemma in _VOICE_AUXILIARIES


@lru_cache(maxsize=1 << 16)
def tokenize_text(text: str, context: str = _CONTEXT_PREFIX) -> tuple[Morpheme, ...]:
    """Split `text` into morphemes, as if it followed `context`."""
    return tuple(
        Morpheme(
            morpheme.surface(),
            morpheme.dictionary_form(),
            morpheme.normalized_form(),
            morpheme.reading_form(),
            *_get_grammatical_tags(morpheme.part_of_speech()),
        )
        for morpheme in load_dictionary().tokenizer().tokenize(context + text)
        if morpheme.end() > len(context)
    )
