"""Match actions to labels, either exactly or under another possible interpretation of a term."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from scenefold.core.text import parse_person_id
from scenefold.evaluate.entailment.phrases import ActionPhrase
from scenefold.evaluate.entailment.semantics import OverlapIndex
from scenefold.evaluate.sentences.actions import Action
from scenefold.evaluate.sentences.label_matcher import is_matching_object
from scenefold.evaluate.sentences.word_lists import is_vague_object
from scenefold.logic.lexicon import PERSON, Lexicon

_MATCHES_SCHEMA = pa.schema(
    {"action": pa.int32(), "predicate": pa.string(), "object": pa.string(), "is_exact": pa.bool_()}
)
_Terms = tuple[str, str | None]
"""A label's predicate and object."""


class _LabelIndex:
    """The distinct pairs of a predicate and an object in some labels, indexed by either."""

    def __init__(self, labels: pa.Table) -> None:
        self.objects_by_predicate: dict[str, set[str | None]] = defaultdict(set)
        self.terms_by_object: dict[str, list[_Terms]] = defaultdict(list)
        distinct_terms = labels.group_by(["predicate", "object"]).aggregate([])
        for predicate, object_name in zip(*distinct_terms.to_pydict().values(), strict=True):
            self.objects_by_predicate[predicate].add(object_name)
            if object_name:
                self.terms_by_object[object_name].append((predicate, object_name))
        self.underspecified_objects = set(
            filter(_is_underspecified_object, [None, *self.terms_by_object])
        )
        self.predicate_overlaps = OverlapIndex("predicate", self.objects_by_predicate)
        self.object_overlaps = OverlapIndex("object", self.terms_by_object)


class ActionMatcher:
    """A release's lexicon, extended with its pending vocabulary proposals."""

    def __init__(self, lexicon: Lexicon, proposals: pa.Table) -> None:
        self._lexicon = lexicon
        self._proposed_terms: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By (role, key), the label terms that it would subsume if one proposal were accepted."""
        columns = proposals.select(["role", "word", "relation", "target"]).to_pydict().values()
        for role, term, relation, target in zip(*columns, strict=True):
            self._add_proposal(role, term, target)
            if relation == "same":
                self._add_proposal(role, target, term)

    def is_predicate(self, term: str) -> bool:
        """Return whether `term` is a predicate, or would be after accepting one proposal."""
        return bool(self.get_possible_terms("predicate", term))

    def is_entity_name(self, term: str) -> bool:
        """Return whether `term` names an object, or would after accepting one proposal."""
        return bool(self.get_possible_terms("object", term))

    def get_possible_terms(self, role: str, term: str) -> set[str]:
        """Return the label terms that `term` subsumes, or would after accepting one proposal."""
        proposed_terms = self._proposed_terms.get((role, self._lexicon.get_key(role, term)), ())
        return {*self._lexicon.get_subsumed_terms(role, term), *proposed_terms}

    def match_actions(self, phrases: Sequence[ActionPhrase], labels: pa.Table) -> pa.Table:
        """Return the (predicate, object) pairs of `labels` that may match each of `phrases`.

        The column `action` is an index into `phrases`. `is_exact` is true if the action's formula
        matches the pair under the current vocabulary.
        """
        label_index = _LabelIndex(labels)
        rows = []
        for action_index, phrase in enumerate(phrases):
            matches = self._find_matches(phrase.action, label_index)
            if phrase.base_action:
                # Whoever closes a door, or does anything else to it, may have tried to close it.
                implying_terms = list(self._find_matches(phrase.base_action, label_index))
                if isinstance(phrase.action.object, str):
                    for name in self.get_possible_terms("object", phrase.action.object):
                        implying_terms += label_index.terms_by_object[name]
                matches = dict.fromkeys(implying_terms, False) | matches
            rows += [(action_index, *terms, is_exact) for terms, is_exact in matches.items()]
        return pa.Table.from_struct_array(pa.array(rows, pa.struct(_MATCHES_SCHEMA)))

    def _find_matches(self, action: Action, label_index: _LabelIndex) -> dict[_Terms, bool]:
        """Map the label terms that may match `action` to whether they match it exactly."""
        predicates = set(self._lexicon.get_subsumed_terms("predicate", action.predicate))
        possible_predicates = self.get_possible_terms("predicate", action.predicate)
        possible_predicates |= label_index.predicate_overlaps.find_terms(action.predicate)
        action_object = action.object if isinstance(action.object, str) else PERSON
        object_names = set(self._lexicon.get_subsumed_terms("object", action_object))
        possible_names = self.get_possible_terms("object", action_object)
        possible_names |= label_index.object_overlaps.find_terms(action_object)
        possible_objects = possible_names | label_index.underspecified_objects
        matches = {}
        for predicate in possible_predicates:
            objects = label_index.objects_by_predicate[predicate]
            for name in objects & possible_objects if isinstance(action.object, str) else objects:
                is_exact_object = is_matching_object(action, name, object_names)
                if is_exact_object or name in possible_objects:
                    matches[predicate, name] = is_exact_object and predicate in predicates
        return matches

    def _add_proposal(self, role: str, term: str, target: str) -> None:
        """Record that `target` and its broader terms may subsume everything that `term` does."""
        narrower_terms = self._lexicon.get_subsumed_terms(role, term)
        for broader_key in self._lexicon.get_implied_keys(role, target):
            self._proposed_terms[role, broader_key].update(narrower_terms)


def _is_underspecified_object(object_name: str | None) -> bool:
    """Return whether `object_name` is missing, vague or a person id, and so may match any object.

    A person labelled only "sits" or "holds something" may be sitting on a chair or holding a cup.
    """
    return object_name is None or is_vague_object(object_name) or bool(parse_person_id(object_name))
