"""Analyze the morphology of English terms.

Terms of other space-delimited languages are analyzed with the same rules, as far as they apply.
"""

import re
from functools import lru_cache

import lemminflect

from scenefold.stages.vocabulary.morphology import (
    Morphology,
    load_antonyms,
    load_modifiers,
    load_word_lists,
)

_ARTICLES, _POSSESSIVES, _AUXILIARIES, _CONTINUATIVES, _PARTITIVES, _PREPOSITIONS = (
    frozenset(load_word_lists("english")[name].split())
    for name in (
        "articles",
        "possessives",
        "auxiliaries",
        "continuatives",
        "partitives",
        "prepositions",
    )
)
_MODIFIER_BY_WORD = load_modifiers("english")
_ANTONYM_PREFIXES = load_word_lists("english")["antonym_prefixes"]
_TOKEN_PATTERN = re.compile(r"[^\s_-]+")
_NEGATING_PREFIX_PATTERN = re.compile(r"(?:un|dis|de|non|mis)(.{3,})")
_PLURAL_SUFFIX_PATTERN = re.compile(r"(?<=[a-z]{2}[^siu])s$")
_MAX_CONSTITUENT_TOKENS = 4
_MIN_COMPOUND_PART_LENGTH, _MAX_COMPOUND_PREFIX_LENGTH = 3, 8
_CANONICAL_PREPOSITIONS = {
    "into": "in",
    "inside": "in",
    "onto": "on",
    "upon": "on",
    "towards": "toward",
}


def analyze_term(role: str, term: str) -> Morphology:
    """Return the morphology of `term` as a predicate or an object, depending on `role`."""
    tokens = _TOKEN_PATTERN.findall(term.casefold().removesuffix(".")) or [term]
    return _analyze_predicate(tokens) if role == "predicate" else _analyze_object(tokens)


def _analyze_predicate(tokens: list[str]) -> Morphology:
    modifiers = set()
    while len(tokens) > 1 and tokens[0] in _AUXILIARIES and lookup_lemmas(tokens[1], "VERB"):
        auxiliary, *tokens = tokens
        if lookup_lemmas(auxiliary, "VERB") == ("be",) and not tokens[0].endswith("ing"):
            modifiers.add("passive")
        elif lookup_lemmas(auxiliary, "VERB") == ("have",) and tokens[0] in lookup_lemmas(
            tokens[0], "VERB"
        ):
            tokens = [auxiliary, *tokens]  # "have lunch" is not a perfect tense.
            break
    if tokens[-1] == "by" and tokens[0] in _get_past_participles(tokens[0]):
        modifiers.add("passive")
    non_adverbs = [token for token in tokens if not _is_adverb(token)] or tokens
    verb = lemmatize_token(non_adverbs[0], "VERB")
    base_tokens = [verb if token is non_adverbs[0] else token for token in tokens]
    remaining_tokens = [
        token for token in non_adverbs[1:] if token not in _ARTICLES and token not in _POSSESSIVES
    ]

    complement = _extract_verb_complement(remaining_tokens)
    if verb == "still" or (complement and (verb in _CONTINUATIVES or remaining_tokens[0] == "on")):
        action_tokens = (
            complement
            or [lemmatize_token(token, "VERB") for token in remaining_tokens[:1]]
            + remaining_tokens[1:]
        )
        constituents = [
            ("head", action_tokens[:token_count])
            for token_count in range(len(action_tokens), 0, -1)
        ]
    else:
        if complement:
            modifiers.add(_MODIFIER_BY_WORD.get(verb, verb))
        elif any(
            _extract_verb_complement(remaining_tokens[start:])
            for start in range(1, len(remaining_tokens))
        ):
            # As in "get ready to eat" and "give up eating".
            modifiers.add(f"{verb} {remaining_tokens[0]}")
        token_counts = range(min(len(remaining_tokens), _MAX_CONSTITUENT_TOKENS), -1, -1)
        constituents = [
            ("head", [verb, *remaining_tokens[:token_count]]) for token_count in token_counts
        ]
    lemmas = [verb, *remaining_tokens, *complement[:1]]
    modifiers |= {
        _MODIFIER_BY_WORD[word] for word in (*lemmas, *tokens) if word in _MODIFIER_BY_WORD
    }
    if any(token.endswith(("n't", "n’t")) for token in tokens):
        modifiers.add("negation")
    if tokens[0] == "half":
        modifiers.add("unfinished")
    alternative_forms = [
        [lemma, *remaining_tokens] for lemma in lookup_lemmas(non_adverbs[0], "VERB")
    ]
    morphology = _build_morphology(
        ["be", *base_tokens] if "passive" in modifiers else base_tokens,
        alternative_forms,
        constituents,
        modifiers,
        lemmas,
    )
    # "try to eat" and "attempt eating" share this key.
    phrasing_keys = (
        [("phrasing", " ".join([*sorted(modifiers), *complement]))] if complement else []
    )
    return morphology._replace(match_keys=(*morphology.match_keys, *phrasing_keys))


def _analyze_object(tokens: list[str]) -> Morphology:
    tokens = [token for token in tokens[:-1] if token not in _ARTICLES] + tokens[-1:]
    end = next(
        (index for index, token in enumerate(tokens) if index and token in _PREPOSITIONS),
        len(tokens),
    )
    *attributes, noun = tokens[:end]
    phrase, tail = [*attributes, lemmatize_token(noun, "NOUN")], tokens[end:]
    if tail[:1] == ["of"] and tail[1:] and phrase[-1] in _PARTITIVES:
        constituents = [("head", [*tail[1:-1], lemmatize_token(tail[-1], "NOUN")])]
    elif tail[:1] in (["and"], ["or"]):
        constituents = []
    else:
        constituents = [
            ("head", phrase[-token_count:]) for token_count in range(_MAX_CONSTITUENT_TOKENS, 0, -1)
        ]
        constituents += [("compound", [end]) for end in _find_compound_heads(phrase[-1])]
        constituents += [
            ("part", [lemmatize_token(token, "NOUN")]) for token in attributes[-2:] + tail[1:][-1:]
        ]
    alternative_forms = [[*attributes, lemma, *tail] for lemma in lookup_lemmas(noun, "NOUN")]
    return _build_morphology(phrase + tail, alternative_forms, constituents, set(), phrase + tail)


def _build_morphology(
    base_tokens: list[str],
    alternative_forms: list[list[str]],
    constituents: list[tuple[str, list[str]]],
    modifiers: set[str],
    lexemes: list[str],
) -> Morphology:
    """Assemble a `Morphology`, deriving its match keys and antonyms.

    `alternative_forms` lists every possible base form: "saw" is a verb and the past of "see".
    """
    base_form = "".join(base_tokens)
    antonyms_by_lexeme = load_antonyms("english")
    antonyms = {antonym for lexeme in lexemes for antonym in antonyms_by_lexeme.get(lexeme, ())}
    antonyms |= {
        match[1] for lexeme in lexemes if (match := _NEGATING_PREFIX_PATTERN.fullmatch(lexeme))
    }
    antonyms |= {antonym for lexeme in lexemes for antonym in _generate_prefix_antonyms(lexeme)}
    return Morphology(
        base_form=base_form,
        match_keys=(
            ("spelling", base_form),
            (
                "preposition",
                "".join(_CANONICAL_PREPOSITIONS.get(token, token) for token in base_tokens),
            ),
            *(("ambiguous inflection", "".join(tokens)) for tokens in alternative_forms),
        ),
        constituents=tuple(
            dict.fromkeys(
                (feature_name, "".join(constituent))
                for feature_name, constituent in constituents
                if constituent != base_tokens
            )
        ),
        modifiers=frozenset(modifiers),
        lexemes=frozenset(lexemes),
        antonyms=frozenset(antonyms),
        is_out_of_vocabulary=not alternative_forms,
    )


def _generate_prefix_antonyms(lexeme: str) -> list[str]:
    """Replace the prefix of `lexeme` with its antonyms: "upload" gives "download".

    Most results are not words, which is harmless.
    """
    return [
        antonym_prefix + lexeme.removeprefix(prefix)
        for prefix, antonym_prefixes in _ANTONYM_PREFIXES.items()
        if lexeme.startswith(prefix)
        for antonym_prefix in antonym_prefixes
    ]


def _extract_verb_complement(tokens: list[str]) -> list[str]:
    """Return the verb lemma and following tokens of "to eat", "eating" or "on eating", else []."""
    match tokens:
        case ["to", verb, *tail] if verb in lookup_lemmas(verb, "VERB"):
            return [verb, *tail]
        case ["on", verb, *tail] | [verb, *tail] if verb.endswith("ing"):
            if (lemma := lemmatize_token(verb, "VERB")) != verb:
                return [lemma, *tail]
    return []


def _find_compound_heads(noun: str) -> list[str]:
    """Return the suffixes of `noun` that follow a dictionary noun: "pan" for "saucepan"."""
    split_points = range(
        _MIN_COMPOUND_PART_LENGTH,
        min(len(noun) - _MIN_COMPOUND_PART_LENGTH, _MAX_COMPOUND_PREFIX_LENGTH) + 1,
    )
    return [
        noun[split_point:]
        for split_point in split_points
        if lookup_lemmas(noun[:split_point], "NOUN")
    ]


def _get_past_participles(verb: str) -> tuple[str, ...]:
    return tuple(lemminflect.getInflection(lemmatize_token(verb, "VERB"), "VBN", inflect_oov=False))


def _is_adverb(token: str) -> bool:
    return token.endswith("ly") and not lookup_lemmas(token, "VERB")


def lemmatize_token(token: str, part_of_speech: str) -> str:
    """Return `token` if it can be a base form, else its shortest lemma ("put", not "putt")."""
    lemmas = lookup_lemmas(token, part_of_speech)
    if not lemmas:
        return _PLURAL_SUFFIX_PATTERN.sub("", token)
    return token if token in lemmas else min(lemmas, key=len)


@lru_cache(maxsize=1 << 16)
def lookup_lemmas(token: str, part_of_speech: str) -> tuple[str, ...]:
    """Return the dictionary's lemmas of `token` as a `part_of_speech`, such as VERB."""
    return tuple(lemminflect.getAllLemmas(token, part_of_speech).get(part_of_speech, ()))
