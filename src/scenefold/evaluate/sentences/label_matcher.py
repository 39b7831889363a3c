"""Find the labels that certainly describe an action, and those that possibly do.

A label possibly describes an action if it has the same verb and says less or more: "sit" or "sit
down" for "sit on a chair", and "hold coffee cup" for "hold a cup". It does not if a particle,
preposition or object differs: "sit at a table".
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from scenefold.core.text import parse_person_id
from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder
from scenefold.evaluate.sentences.languages import parse_noun, parse_predicate
from scenefold.evaluate.sentences.terms import Predicate
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN, is_vague_object
from scenefold.logic.batch import LabelTerms
from scenefold.logic.lexicon import PERSON, Lexicon
from scenefold.stages.vocabulary.vocabulary import Vocabulary

_OTHER_PERSON, _SAME_PERSON = "(another person)", "(the subject)"
_PERSON_ID_PATTERN = re.compile(r"(?<![a-z])d\d")


class LabelMatch(NamedTuple):
    """The labels that describe an action. `possible` includes `certain`."""

    certain: frozenset[LabelTerms] = frozenset()
    possible: frozenset[LabelTerms] = frozenset()


class LabelMatcher:
    """The distinct `labels` of a release, indexed by their verb."""

    def __init__(
        self, labels: Iterable[LabelTerms], lexicon: Lexicon, vocabulary: Vocabulary
    ) -> None:
        self._lexicon, self._vocabulary = lexicon, vocabulary
        self._words_by_label: dict[str, dict[LabelTerms, frozenset[str]]] = defaultdict(dict)
        """By predicate, the content words of each of its labels."""
        for label in labels:
            words = parse_predicate(label.predicate).content_words | _get_object_words(label)
            self._words_by_label[label.predicate][label] = words
        self._predicates_by_verb = defaultdict(list)
        for predicate in self._words_by_label:
            self._predicates_by_verb[parse_predicate(predicate).verb].append(predicate)
        self._matches: dict[Action, LabelMatch] = {}

    def match_actions(self, actions: Iterable[Action]) -> LabelMatch:
        """Return the labels that describe any of `actions`."""
        matches = [LabelMatch()]
        for action in actions:
            if action not in self._matches:
                certain = self._find_certain_labels(action)
                possible = certain | self._find_possible_labels(action)
                self._matches[action] = LabelMatch(certain, possible)
            matches.append(self._matches[action])
        return LabelMatch(*(frozenset().union(*labels) for labels in zip(*matches, strict=True)))

    def _find_certain_labels(self, action: Action) -> frozenset[LabelTerms]:
        """Return the labels that satisfy the atom of `action` in a formula."""
        name = action.object if isinstance(action.object, str) else PERSON
        names = set(self._lexicon.get_subsumed_terms("object", name))
        return frozenset(
            label
            for predicate in self._lexicon.get_subsumed_terms("predicate", action.predicate)
            for label in self._words_by_label[predicate]
            if is_matching_object(action, label.object, names)
            and not (label.is_reflexive and action.object is ObjectPlaceholder.SOMEONE)
        )

    def _find_possible_labels(self, action: Action) -> frozenset[LabelTerms]:
        """Return the labels with a compatible predicate that say less or more than `action`."""
        if isinstance(action.object, str):
            names = self._get_related_terms("object", action.object)
            object_words = [parse_noun(name).content_words for name in names]
        elif action.object is ObjectPlaceholder.SOMEONE:
            object_words = [frozenset([_OTHER_PERSON])]
        else:
            object_words = [frozenset()]
        labels = set()
        for term in self._get_related_terms("predicate", action.predicate):
            predicate = parse_predicate(term)
            action_words = [predicate.content_words | words for words in object_words]
            for label_predicate in self._predicates_by_verb[predicate.verb]:
                if _are_compatible(predicate, parse_predicate(label_predicate)):
                    labels |= {
                        label
                        for label, label_words in self._words_by_label[label_predicate].items()
                        for words in action_words
                        if words <= label_words or label_words <= words
                    }
        return frozenset(labels)

    def _get_related_terms(self, role: str, term: str) -> set[str]:
        """Return `term` with its synonyms and its narrower and broader terms."""
        narrower_terms = self._lexicon.get_subsumed_terms(role, term)
        return {term, *narrower_terms, *self._vocabulary.kinds(role, term)}


def is_matching_object(action: Action, object_name: str | None, subsumed_names: set[str]) -> bool:
    """Return whether a label's `object_name` matches the object of `action`."""
    match action.object:
        case ObjectPlaceholder.UNSPECIFIED:
            return True
        case ObjectPlaceholder.SOMETHING:
            return object_name is not None
        case ObjectPlaceholder.SOMEONE if object_name and parse_person_id(object_name):
            return True
    return object_name in subsumed_names


def _get_object_words(label: LabelTerms) -> frozenset[str]:
    """Return what `label` says about its object, which is nothing if that is missing or vague."""
    if label.object is None or is_vague_object(label.object):
        return frozenset()
    if parse_person_id(label.object):
        return frozenset([_SAME_PERSON if label.is_reflexive else _OTHER_PERSON])
    is_person = label.object in GENDER_BY_PERSON_NOUN or _PERSON_ID_PATTERN.search(label.object)
    return parse_noun(label.object).content_words | ({_OTHER_PERSON} if is_person else set())


def _are_compatible(left: Predicate, right: Predicate) -> bool:
    """Return whether two predicates with the same verb can describe one action."""
    left_attempts, right_attempts = (
        [modifier for modifier in predicate.modifiers if modifier.is_attempt]
        for predicate in (left, right)
    )
    return left_attempts == right_attempts and all(
        left_words == right_words or not (left_words and right_words)
        for left_words, right_words in (
            (left.particles, right.particles),
            (left.prepositions, right.prepositions),
            (left.kanji, right.kanji),
        )
    )
