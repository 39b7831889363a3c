"""Analyze the morphology of Japanese terms with Sudachi."""

import re
from itertools import pairwise
from typing import Any

from scenefold.stages.vocabulary.japanese_classifier import load_dictionary
from scenefold.stages.vocabulary.morphology import (
    Morphology,
    load_antonyms,
    load_modifiers,
    load_word_lists,
)

_KANJI_PATTERN = re.compile("[\u4e00-\u9fff々]")
_PREFIX_PATTERN = re.compile(f"{_KANJI_PATTERN.pattern}|[ァ-ー]{{2}}")
"""Matches the prefix shared with an abbreviation or related term: 上体 and 上半身, or スマホ and
スマートフォン."""
_HIRAGANA_TO_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
_INFLECTIONAL_SUFFIXES = {"た", "ます", "です", "だ", "て", "で", "居る", "てる", "。"}
"""The normalized suffixes of tense, politeness and the progressive aspect."""
_PARTICLE_REPLACEMENTS = {"へ": "に", "を": "", "の": "", "御": "", "・": "", " ": ""}
"""Normalizes the particles and prefixes that writers interchange or omit."""
_POSTVERBAL_MODIFIERS = {"そう": "nearly", "みる": "trial"}
"""Words that are modifiers only after a verb, as in 落としそうになる and 食べてみる."""
_VERB_STEM_PATTERN = ".*[いきぎしちにみびりえけげせぜてでねべめれ寝着]"
_COMPOUND_VERB_PATTERNS = {
    modifier: re.compile(f"{_VERB_STEM_PATTERN}(?:{'|'.join(verbs.split())})")
    for modifier, verbs in load_word_lists("japanese")["second_verbs"].items()
}
_IDIOMS = tuple(load_word_lists("japanese")["idioms"].split())


def analyze_term(role: str, term: str) -> Morphology:
    """Return the morphology of `term` as a predicate or an object, depending on `role`."""
    morphemes = list(load_dictionary().tokenizer().tokenize(term))
    modifiers = _find_modifiers(morphemes) if role == "predicate" else set()
    if role == "predicate":
        while len(morphemes) > 1 and _ends_with_inflection(morphemes):
            morphemes.pop()
        base_form = (
            "".join(morpheme.surface() for morpheme in morphemes[:-1])
            + morphemes[-1].dictionary_form()
        )
    else:
        base_form = term
    if modifiers or (term.endswith(("う", "ろ")) and base_form[-1] != term[-1]):
        base_form = term

    normalized_forms = [
        _PARTICLE_REPLACEMENTS.get(morpheme.normalized_form(), morpheme.normalized_form())
        for morpheme in morphemes
    ]
    spelling = "".join(normalized_forms)
    match_keys = [("spelling", spelling), ("reading", _get_katakana_reading(morphemes))]
    content_morphemes = [
        morpheme
        for morpheme, text in zip(morphemes, normalized_forms, strict=True)
        if text not in ("", "為る")
    ]
    for index, morpheme in enumerate(morphemes):
        prefix, suffix = "".join(normalized_forms[:index]), "".join(normalized_forms[index + 1 :])
        if morpheme in content_morphemes and morpheme.part_of_speech()[0] not in ("助詞", "助動詞"):
            match_keys += [
                ("synonym", f"{prefix}{synonym_group_id}{suffix}")
                for synonym_group_id in morpheme.synonym_group_ids()
            ]
    if kanji := "".join(_KANJI_PATTERN.findall(base_form)):
        match_keys.append(("kanji", kanji))
    stems = [
        form
        for morpheme, form in zip(morphemes, normalized_forms, strict=True)
        if morpheme.part_of_speech()[0] != "助詞"
    ]
    if len(stems) < len(normalized_forms):
        match_keys.append(("particle", "".join(stems)))
    elif prefix_match := _PREFIX_PATTERN.match(base_form):
        match_keys.append(("beginning", prefix_match[0]))

    antonyms_by_lexeme = load_antonyms("japanese")
    lexemes = {lexeme for lexeme in antonyms_by_lexeme if lexeme in term or lexeme in spelling}
    return Morphology(
        base_form=base_form,
        match_keys=tuple(match_keys),
        constituents=tuple(_find_constituents(morphemes, normalized_forms)),
        modifiers=frozenset(modifiers),
        lexemes=frozenset(lexemes),
        antonyms=frozenset().union(*(antonyms_by_lexeme[lexeme] for lexeme in lexemes)),
    )


def have_conflicting_kanji(left_term: str, right_term: str) -> bool:
    """Return whether each term has a kanji that the other lacks, as unrelated homophones do."""
    left_kanji, right_kanji = (
        set(_KANJI_PATTERN.findall(left_term)),
        set(_KANJI_PATTERN.findall(right_term)),
    )
    return bool(left_kanji - right_kanji and right_kanji - left_kanji)


def _ends_with_inflection(morphemes: list[Any]) -> bool:
    previous, last = morphemes[-2:]
    if last.normalized_form() == "居る":
        return previous.surface() in ("て", "で")
    return last.normalized_form() in _INFLECTIONAL_SUFFIXES


def _find_modifiers(morphemes: list[Any]) -> set[str]:
    """Return the modifier categories of `morphemes`, or else their governing words."""
    modifier_by_word = load_modifiers("japanese")
    modifiers = {modifier_by_word.get(morpheme.dictionary_form(), "") for morpheme in morphemes[1:]}
    modifiers |= {
        modifier_by_word.get(morpheme.normalized_form(), "") for morpheme in morphemes[1:]
    }
    if any(morpheme.part_of_speech()[5] == "意志推量形" for morpheme in morphemes):
        modifiers.add("attempt")
    if any(morpheme.normalized_form() == "振り" for morpheme in morphemes[1:]):
        modifiers.add("pretence")
    for previous, morpheme in pairwise(morphemes):
        if previous.part_of_speech()[0] == "動詞" or previous.part_of_speech()[1] == "接続助詞":
            modifiers.add(_POSTVERBAL_MODIFIERS.get(morpheme.dictionary_form(), ""))
    modifiers = (modifiers - {""}) | _find_compound_verb_modifiers(morphemes)
    return modifiers or _find_governing_words(morphemes)


def _find_compound_verb_modifiers(morphemes: list[Any]) -> set[str]:
    """Return the modifiers expressed by the second verb of a compound, such as 食べかける.

    This matches on text, because Sudachi parses 食べかける as one word, but 転びかける as a noun
    and a verb.
    """
    modifiers = set()
    stems = [
        "" if morpheme.part_of_speech()[0] == "助詞" else morpheme.surface()
        for morpheme in morphemes
    ]
    for stem, morpheme in zip(["", *stems], morphemes, strict=False):
        text = stem + morpheme.normalized_form()
        if not text.endswith(_IDIOMS):
            modifiers |= {
                modifier
                for modifier, pattern in _COMPOUND_VERB_PATTERNS.items()
                if pattern.fullmatch(text)
            }
    return modifiers


def _find_governing_words(morphemes: list[Any]) -> set[str]:
    """Return the nouns and verbs after an attributive clause: 食べるつもり, 開けるのを諦める."""
    for index, morpheme in enumerate(morphemes):
        pos_tag, *_, inflection = morpheme.part_of_speech()
        if pos_tag == "動詞" and inflection.startswith("連体形"):
            following_morphemes = (
                morpheme
                for morpheme in morphemes[index + 1 :]
                if morpheme.part_of_speech()[0] in ("名詞", "動詞")
            )
            return {morpheme.normalized_form() for morpheme in following_morphemes} - {
                "為る",
                "居る",
                "続ける",
            }
    return set()


def _get_katakana_reading(morphemes: list[Any]) -> str:
    pronounced_morphemes = (
        morpheme for morpheme in morphemes if morpheme.surface() not in ("を", "・", " ")
    )
    return "".join(
        morpheme.reading_form() or morpheme.surface() for morpheme in pronounced_morphemes
    ).translate(_HIRAGANA_TO_KATAKANA)


def _find_constituents(morphemes: list[Any], normalized_forms: list[str]) -> list[tuple[str, str]]:
    """Return `Morphology.constituents`. The head is last, except before 続ける (continue)."""
    if any(
        morpheme.surface() in ("と", "や") and morpheme.part_of_speech()[0] == "助詞"
        for morpheme in morphemes
    ):
        return []
    if len(normalized_forms) > 1 and normalized_forms[-1] == "続ける":
        return [
            ("head", "".join(normalized_forms[start:-1]))
            for start in range(len(normalized_forms) - 1)
        ]
    # 手を置く includes an object, so it is unlikely to be a hyponym of 置く.
    feature_name = "verb" if "を" in map(str, morphemes) else "head"
    heads = [
        (feature_name, "".join(normalized_forms[start:]))
        for start in range(1, len(normalized_forms))
    ]
    prefixes = (
        [("opening", normalized_forms[0])]
        if len(normalized_forms) > 1 and "の" not in map(str, morphemes)
        else []
    )
    compound_heads = [
        ("compound", normalized_forms[-1][kanji.start() :])
        for kanji in _KANJI_PATTERN.finditer(normalized_forms[-1], 1)
    ]
    return [
        constituent
        for constituent in dict.fromkeys(heads + compound_heads + prefixes)
        if constituent[1] not in ("為る", "成る")
    ]
