"""Resolve a sentence's verb phrases to the actions and labels of a release."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import product
from typing import NamedTuple

from scenefold.evaluate.limits import BUILTIN_TABLE
from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder
from scenefold.evaluate.sentences.errors import UnknownTermError
from scenefold.evaluate.sentences.label_matcher import LabelMatch, LabelMatcher
from scenefold.evaluate.sentences.languages import detect_language, parse_predicate
from scenefold.evaluate.sentences.term_index import Term, TermIndex
from scenefold.evaluate.sentences.terms import Modifier, PhraseSplit
from scenefold.evaluate.sentences.translations import Translation
from scenefold.evaluate.sentences.word_lists import VERBS_WITH_OPTIONAL_OBJECT, WORD_LISTS
from scenefold.logic.batch import LabelTerms
from scenefold.logic.lexicon import Lexicon
from scenefold.logic.syntax import Side
from scenefold.stages.vocabulary.vocabulary import Vocabulary

_SIDE_BY_MODIFIER: dict[Modifier, Side] = {Modifier.START: "begins", Modifier.STOP: "ends"}


class Resolution(NamedTuple):
    """The `actions` that a phrase denotes. Any one of them makes it true."""

    actions: tuple[Action, ...]
    labels: LabelMatch
    side: Side | None
    """Set if the phrase denotes the beginning or the end of `actions`."""
    nouns: frozenset[str]
    """The phrase's object, to which a later pronoun may refer."""
    assumptions: tuple[str, ...]


Alternative = tuple[Resolution, ...]
"""The resolutions of a phrase's parts, which must be true at the same time."""


class PhraseResolver:
    """A resolver of phrases against the distinct `labels` of a release."""

    def __init__(
        self,
        labels: Sequence[LabelTerms],
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        translations: Sequence[Translation],
    ) -> None:
        self._index = TermIndex(lexicon, translations)
        self._matcher = LabelMatcher(labels, lexicon, vocabulary)
        self._vocabulary = vocabulary
        self._different_objects = vocabulary.get_different_pairs("object")
        self._known_languages = {
            detect_language(text).code
            for text in (
                *(label.predicate for label in labels),
                *(row.word for row in translations),
            )
        }
        self._find_alternatives = cache(self._find_alternatives_uncached)
        self._explain_failure = cache(self._explain_failure_uncached)

    def resolve_phrase(self, text: str, earlier_nouns: frozenset[str]) -> list[Alternative]:
        """Return the alternative ways in which labels can describe the verb phrase `text`.

        "Start eating" has two: such a label, or the beginning of a label "eat". A pronoun refers to
        the only one of `earlier_nouns`. Raises `UnknownTermError` if there is none.
        """
        nouns = _get_antecedents(text, earlier_nouns)
        if alternatives := self._find_alternatives(text, nouns):
            return alternatives
        raise UnknownTermError(partial(self._explain_failure, text, nouns))

    def resolve_shared_object(
        self, text: str, shared_text: str, earlier_nouns: frozenset[str]
    ) -> list[list[Alternative]]:
        """Return the reading of the objectless `text` as `shared_text`, or none if implausible.

        It is plausible if a label says it, or if the verb needs an object and every label has one.
        """
        alternatives = self._find_alternatives(
            shared_text, _get_antecedents(shared_text, earlier_nouns)
        )
        labels = get_certain_labels(self.resolve_phrase(text, earlier_nouns))
        is_object_optional = parse_predicate(text).objectless_keys[-1] in VERBS_WITH_OPTIONAL_OBJECT
        needs_object = not is_object_optional and all(label.object for label in labels)
        if get_certain_labels(alternatives) or (alternatives and needs_object):
            return [alternatives]
        return []

    def _find_alternatives_uncached(self, text: str, nouns: frozenset[str]) -> list[Alternative]:
        if resolutions := self._resolve_text(text, nouns):
            return [(resolution,) for resolution in resolutions]
        return [
            _combine_parts(text, phrases, parts)
            for phrases in detect_language(text).paraphrase_phrase(text)
            for parts in product(*(self._resolve_text(phrase, nouns) for phrase in phrases))
        ]

    def _resolve_text(self, text: str, nouns: frozenset[str]) -> list[Resolution]:
        """Return the resolutions under which one label describes all of `text`."""
        splits = list(_split_phrase(text, nouns))
        sides = dict.fromkeys([None, _get_side(text)])
        resolutions = (self._resolve_splits(splits, side) for side in sides)
        return [resolution for resolution in resolutions if resolution.actions]

    def _resolve_splits(self, splits: Iterable[PhraseSplit], side: Side | None) -> Resolution:
        """Return the union of `splits`, without their outermost modifier if `side` is set."""
        actions, nouns, assumptions, terms = [], set(), [], []
        for split in splits:
            objects = self._find_objects(split)
            if objects and (predicates := self._find_predicates(split, side)):
                actions += [
                    Action(predicate.text, item.text if isinstance(item, Term) else item)
                    for predicate in predicates
                    for item in objects
                ]
                terms += [*predicates, *(item for item in objects if isinstance(item, Term))]
                assumptions.append(split.assumption)
                if isinstance(split.object, str):
                    nouns.add(split.object)
        distinct_actions = tuple(dict.fromkeys(actions))
        return Resolution(
            distinct_actions,
            self._matcher.match_actions(distinct_actions),
            side,
            frozenset(nouns),
            (*filter(None, assumptions), *_describe_translations(terms)),
        )

    def _find_predicates(self, split: PhraseSplit, side: Side | None) -> list[Term]:
        predicate = parse_predicate(split.predicate)
        if side:
            predicate = predicate._replace(modifiers=predicate.modifiers[1:])
        has_object = split.object is not ObjectPlaceholder.UNSPECIFIED
        return self._index.find_predicates(predicate, has_object)

    def _find_objects(self, split: PhraseSplit) -> Sequence[Term | ObjectPlaceholder]:
        """Return the objects of `split`, except those that a reviewer declared different."""
        if isinstance(split.object, ObjectPlaceholder):
            return [split.object]
        get_name = partial(self._vocabulary.name, "object")
        return [
            term
            for term in self._index.find_objects(split.object)
            if {get_name(split.object), get_name(term.text)} not in self._different_objects
        ]

    def _explain_failure_uncached(self, text: str, nouns: frozenset[str]) -> str:
        """Name the shortest part of `text` that the release lacks, and the nearest known words."""
        if detect_language(text).code not in self._known_languages:
            return (
                f'The labels are not in the language of "{text}". Pass a translation table, '
                f"such as --translations {BUILTIN_TABLE} for English sentences and Japanese labels."
            )
        failures = []
        for split in _split_phrase(text, nouns):
            if any(self._find_predicates(split, side) for side in (None, _get_side(text))):
                failures.append(("object", str(split.object)))
            elif self._find_objects(split):
                failures.append(("predicate", split.predicate))
        role, words = min(failures, key=lambda failure: len(failure[1]))
        if words in WORD_LISTS["object_pronouns"]:
            return f'"{words}" may refer to several earlier objects.'
        nearest_words = self._index.format_nearest_words(role, words)
        return f'The labels cannot check "{words}": the release has no such {role}. {nearest_words}'


def get_certain_labels(alternatives: Iterable[Alternative]) -> frozenset[LabelTerms]:
    """Return the labels that certainly describe the first part of any of `alternatives`."""
    return frozenset().union(*(parts[0].labels.certain for parts in alternatives))


@lru_cache(maxsize=1 << 16)
def has_object_pronoun(text: str) -> bool:
    """Return whether the object of the verb phrase `text` may be a pronoun such as "it"."""
    pronouns = WORD_LISTS["object_pronouns"]
    return any(pronoun in text for pronoun in pronouns) and any(
        split.object in pronouns for split in detect_language(text).split_phrase(text)
    )


def _get_antecedents(text: str, earlier_nouns: frozenset[str]) -> frozenset[str]:
    """Return `earlier_nouns` if `text` has a pronoun. Other phrases share a cache entry."""
    return earlier_nouns if has_object_pronoun(text) else frozenset()


def _get_side(text: str) -> Side | None:
    """Return the boundary of an action that the phrase `text` denotes, if any."""
    modifiers = parse_predicate(text).modifiers
    return _SIDE_BY_MODIFIER.get(modifiers[0]) if modifiers else None


def _split_phrase(text: str, earlier_nouns: frozenset[str]) -> Iterator[PhraseSplit]:
    """Yield the splits of `text`, in which a pronoun stands for the only one of `earlier_nouns`."""
    for split in detect_language(text).split_phrase(text):
        if split.object in WORD_LISTS["object_pronouns"] and not earlier_nouns:
            assumption = f'"{split.object}" is read as something.'
            split = PhraseSplit(split.predicate, ObjectPlaceholder.SOMETHING, assumption)
        elif split.object in WORD_LISTS["object_pronouns"] and len(earlier_nouns) == 1:
            split = PhraseSplit(split.predicate, *earlier_nouns)
        yield split
        nouns = WORD_LISTS["understood_objects"].get(parse_predicate(split.predicate).key)
        if nouns is not None and split.object in (ObjectPlaceholder.SOMETHING, *nouns):
            yield split._replace(object=ObjectPlaceholder.UNSPECIFIED)


def _combine_parts(text: str, phrases: tuple[str, ...], parts: Alternative) -> Alternative:
    """Return `parts`, the resolutions of the `phrases` that together paraphrase `text`.

    A label of any part possibly describes them all, because the rest may be unlabelled.
    """
    possible = frozenset().union(*(part.labels.possible for part in parts))
    paraphrase = " together with ".join(f'"{phrase}"' for phrase in phrases)
    assumption = f'"{text}" is read as {paraphrase}.'
    return tuple(
        part._replace(
            labels=part.labels._replace(possible=possible),
            assumptions=(assumption, *part.assumptions),
        )
        for part in parts
    )


def _describe_translations(terms: Iterable[Term]) -> Iterator[str]:
    texts_by_word: dict[str, dict[str, None]] = defaultdict(dict)
    for term in terms:
        if term.source_word:
            texts_by_word[term.source_word][term.text] = None
    for word, texts in texts_by_word.items():
        yield f'"{word}" is translated as {" or ".join(texts)}.'
