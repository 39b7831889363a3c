"""Inflect actions in English. Functions return None where the grammar is uncertain."""

import re
from functools import cache

from lemminflect import getAllInflections, getAllLemmas, getInflection

from scenefold.evaluate.sentences.actions import (
    Action,
    InflectedForms,
    ObjectPlaceholder,
)
from scenefold.evaluate.sentences.english.analysis import (
    DETERMINERS,
    DIRECTION_WORDS,
    find_governed_verb,
)
from scenefold.evaluate.sentences.terms import ModifiedPredicate
from scenefold.evaluate.sentences.word_lists import WORD_LISTS
from scenefold.stages.vocabulary.english_morphology import lookup_lemmas

_WORD_LISTS = WORD_LISTS["english"]
_DETERMINERS = DETERMINERS | {"another"}
_INITIAL_VOWEL_PATTERN = re.compile(r"(?!eu|uni|us[beu]|ut[ei]|uk|one)[aeiou]|hour")
"""Matches words whose pronunciation starts with a vowel, and whose article is therefore "an"."""
_SEPARATOR_PATTERN = re.compile(r"[\s_-]+")
_PRESERVED_CASE_PATTERN = re.compile(r"[A-Z]{2,3}s?|[a-z][A-Z][a-z]+")
"""Matches words whose capitalization is preserved, such as USB and iPad."""
_PLACEHOLDER_PHRASES = {
    ObjectPlaceholder.SOMETHING: ("something", "anything"),
    ObjectPlaceholder.SOMEONE: ("another person", "another person"),
}


def inflect_action(action: Action, is_usually_intransitive: bool) -> InflectedForms | None:
    """Return the English forms of `action`, or None if it cannot be phrased reliably.

    `is_usually_intransitive` is whether most labels with the predicate have no object.
    """
    words = _parse_verb_phrase(action.predicate)
    if not words:
        return None
    modified_predicate = parse_modified_predicate(action.predicate)
    base_words = _parse_verb_phrase(modified_predicate.base) if modified_predicate else words
    if not base_words:
        return None
    if action.object is ObjectPlaceholder.UNSPECIFIED:
        if not _is_complete_without_object(base_words, is_usually_intransitive):
            return None
        return _build_forms(words, "", "")
    linking_words = _get_linking_words(base_words)
    if linking_words is None or _is_ambiguous_object(base_words, linking_words, action.object):
        return None
    if isinstance(action.object, ObjectPlaceholder):
        positive_object, negative_object = _PLACEHOLDER_PHRASES[action.object]
    elif noun := _build_noun_phrase(action.object):
        positive_object = negative_object = noun
    else:
        return None
    # The particle follows the object in "picks something up", and also in "puts a lid on",
    # because "puts on a lid" would mean wearing it.
    if _is_phrasal(base_words) and (
        isinstance(action.object, ObjectPlaceholder) or base_words == ["put", "on"]
    ):
        *words, particle = words
        return _build_forms(words, f"{positive_object} {particle}", f"{negative_object} {particle}")
    return _build_forms([*words, *linking_words], positive_object, negative_object)


def parse_modified_predicate(predicate: str) -> ModifiedPredicate | None:
    """Parse `predicate` as an attempt or aspect of a base action, or return None."""
    words = _parse_verb_phrase(predicate)
    if not (words and (governed_verb := find_governed_verb(words))):
        return None
    base_words = _parse_verb_phrase(" ".join(words[governed_verb.word_index :]))
    return ModifiedPredicate(governed_verb.modifier, " ".join(base_words)) if base_words else None


def _build_forms(words: list[str], positive_object: str, negative_object: str) -> InflectedForms:
    """Inflect the verb phrase `words`, with `negative_object` in the forms used under negation."""
    verb, *complements = words
    third_person, gerund = (getInflection(verb, tag)[0] for tag in ("VBZ", "VBG"))
    verbs_and_objects = {
        "do": (verb, positive_object),
        "does": (third_person, positive_object),
        "doing": (gerund, positive_object),
        "do_any": (verb, negative_object),
        "does_any": (third_person, negative_object),
    }
    return {
        name: " ".join([form, *complements, object_phrase]).strip()
        for name, (form, object_phrase) in verbs_and_objects.items()
    }


def _tokenize_text(text: str) -> list[str]:
    """Split `text` into lowercase words. The list is empty unless all are ASCII letters."""
    words = _SEPARATOR_PATTERN.split(text.lower())
    return words if all(re.fullmatch("[a-z]+", word) for word in words) else []


@cache
def _parse_verb_phrase(predicate: str) -> list[str]:
    """Tokenize `predicate` and lemmatize its first word. The list is empty for an unknown verb."""
    verb, *complements = _tokenize_text(predicate) or [""]
    lemmas = lookup_lemmas(verb, "VERB") if verb else ()
    # A word with two lemmas is ambiguous: saw, found, fell.
    return [*lemmas, *complements] if len(lemmas) == 1 else []


def _is_phrasal(words: list[str]) -> bool:
    """Return whether `words` are a transitive verb and its particle."""
    verb, *complements = words
    has_particle = len(complements) == 1 and complements[0] in _WORD_LISTS["particles"]
    is_listed = " ".join(words) in _WORD_LISTS["separable"]
    return is_listed or (has_particle and verb not in _WORD_LISTS["intransitive"])


def _is_complete_without_object(words: list[str], is_usually_intransitive: bool) -> bool:
    """Return whether the verb phrase `words` is grammatical without an additional object."""
    verb, *complements = words
    if all(word in _WORD_LISTS["particles"] for word in complements):
        is_complete = is_usually_intransitive and verb not in _WORD_LISTS["incomplete"]
        if complements or verb in _WORD_LISTS["directed"]:
            return is_complete and bool(complements)
        return is_complete or verb in _WORD_LISTS["intransitive"]
    # An object within the predicate needs a determiner or a plural: takes a photo, shakes hands.
    has_object = set(complements[:-1]) & _DETERMINERS or _is_plural(complements[-1])
    return is_usually_intransitive and bool(has_object)


def _get_linking_words(words: list[str]) -> list[str] | None:
    """Return the words between the verb phrase `words` and its object, or None if unknown."""
    verb, *complements = words
    text = " ".join(words)
    if preposition := _WORD_LISTS["preposition_of"].get(text):
        return [preposition]
    if text in _WORD_LISTS["phrasal"] or _is_phrasal(words):
        return []
    if verb in _WORD_LISTS["intransitive"]:
        ends_in_preposition = (
            complements
            and DIRECTION_WORDS.issuperset(complements)
            and complements[-1] in _WORD_LISTS["prepositions"]
        )
        return [] if ends_in_preposition else None
    return None if complements or verb in _WORD_LISTS["incomplete"] else []


def _is_ambiguous_object(
    words: list[str], linking_words: list[str], action_object: str | ObjectPlaceholder
) -> bool:
    """Return whether `action_object` may not be the direct object of the verb phrase `words`.

    Annotators omit prepositions: "give d2" means "give to d2", and "eat bowl" means "eat from a
    bowl".
    """
    is_direct = not linking_words and words[-1] not in _WORD_LISTS["prepositions"]
    if isinstance(action_object, ObjectPlaceholder):
        is_person = action_object is ObjectPlaceholder.SOMEONE
        return is_person and is_direct and " ".join(words) not in _WORD_LISTS["takes_person_object"]
    head = _SEPARATOR_PATTERN.split(action_object.lower())[-1]
    noun = (lookup_lemmas(head, "NOUN") or (head,))[0]
    if words == ["put", "on"]:
        return not {head, noun} & {*_WORD_LISTS["put_on"]}
    ambiguity_rules = _WORD_LISTS["ambiguous_objects"] if is_direct else []
    return any(words[0] in rule["verbs"] and noun in rule["nouns"] for rule in ambiguity_rules)


@cache
def _build_noun_phrase(object_name: str) -> str | None:
    """Return `object_name` with a determiner, or None if it may not be a common noun."""
    words = _tokenize_text(object_name)
    if not words:
        return None
    original_words = _SEPARATOR_PATTERN.split(object_name)
    text = " ".join(
        word if _PRESERVED_CASE_PATTERN.fullmatch(word) else word.lower() for word in original_words
    )
    if words[0] in _DETERMINERS or text in _WORD_LISTS["without_article"]:
        return text
    preposition_indices = [
        index for index, word in enumerate(words) if word in _WORD_LISTS["prepositions"]
    ]
    head = words[preposition_indices[0] - 1 if preposition_indices else -1]
    lemmas_by_pos = getAllLemmas(head)
    if lemmas_by_pos and not lemmas_by_pos.keys() & {"NOUN", "VERB"}:
        return None
    if not lemmas_by_pos and original_words[words.index(head)].istitle():
        return None  # It may be a proper name.
    lemma = lemmas_by_pos.get("NOUN", (head,))[0]
    if lemma in _WORD_LISTS["body"] and set(words[:-1]) <= {"left", "right"}:
        return f"their {text}"
    plurals = getAllInflections(head, "NOUN").get("NNS", ())
    is_countable = lemma == head and plurals and head not in (*plurals, *_WORD_LISTS["mass"])
    if not (is_countable or head in _WORD_LISTS["countable"]) or text[0].isupper():
        # "The" is valid for plurals, mass nouns, abbreviations and unknown nouns.
        return f"the {text}"
    return f"{'an' if _INITIAL_VOWEL_PATTERN.match(words[0]) else 'a'} {text}"


def _is_plural(word: str) -> bool:
    return word not in (lookup_lemmas(word, "NOUN") or (word,))
