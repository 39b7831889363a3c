"""Look up the particle that marks a Japanese verb's object."""

from collections.abc import Iterable
from functools import lru_cache

from scenefold.evaluate.sentences.japanese.tokenizer import tokenize_text
from scenefold.evaluate.sentences.word_lists import WORD_LISTS

_PARTICLE_BY_VERB = {
    verb: particle
    for particle, verbs in WORD_LISTS["japanese"]["particles"].items()
    for verb in verbs
}


def find_longest_suffix(verb: str, suffixes: Iterable[str]) -> str | None:
    """Return the longest of `suffixes` that ends `verb` in its original or standard spelling."""
    *leading_morphemes, last_morpheme = tokenize_text(verb)
    standard_spelling = (
        "".join(morpheme.surface for morpheme in leading_morphemes) + last_morpheme.normalized_form
    )
    matches = [
        suffix for suffix in suffixes if verb.endswith(suffix) or standard_spelling.endswith(suffix)
    ]
    return max(matches, key=len, default=None)


@lru_cache(maxsize=1 << 16)
def get_object_particle(verb: str) -> str | None:
    """Return the particle that marks the object of `verb`, or None if unknown or already used."""
    suffix = find_longest_suffix(verb, _PARTICLE_BY_VERB) or ""
    particle = _PARTICLE_BY_VERB.get(suffix, "を" if verb.endswith("す") else None)
    # 足を組む already has a direct object, and 横向きに座る already uses に.
    used_particles = {
        morpheme.surface for morpheme in tokenize_text(verb) if morpheme.part_of_speech == "助詞"
    } - set(suffix)
    return None if used_particles & {particle, "を"} else particle
