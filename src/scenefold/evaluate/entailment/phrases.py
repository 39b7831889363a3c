"""Collect the actions that a release's labels imply, and inflect each in its language."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

from scenefold.core.text import parse_person_id
from scenefold.evaluate.sentences.actions import (
    Action,
    InflectedForms,
    ObjectPlaceholder,
)
from scenefold.evaluate.sentences.languages import detect_language, parse_modified_predicate
from scenefold.evaluate.sentences.word_lists import is_vague_object
from scenefold.stages.vocabulary.vocabulary import Vocabulary

MAX_ACTIONS = 2_000
_MIN_DISTINCT_OBJECTS = 5
"""A predicate with fewer objects gets no "something" action, which would only obscure them."""


class ActionPhrase(NamedTuple):
    """An action with its language and inflected forms."""

    action: Action
    language: str
    forms: InflectedForms
    base_action: Action | None
    """For "try to eat" or "keep eating", the action "eat" with the same object; otherwise None."""
    kind: Literal["simple", "attempt", "aspect"]


@dataclass(frozen=True)
class PhraseInventory:
    """The action phrases of a release, with its vocabulary coverage."""

    phrases: list[ActionPhrase]
    """Sorted by descending frequency."""
    term_count: int
    """The number of distinct predicates and object names in the labels."""
    skipped_terms: list[str]
    """The predicates and object names that could not be used in any phrase."""


def build_phrase_inventory(labels: pa.Table, vocabulary: Vocabulary) -> PhraseInventory:
    """Inflect the most frequent actions that `labels` imply under `vocabulary`.

    `labels` must have the columns predicate, object and predicate_class.
    """
    label_counts = labels.group_by(["predicate", "object", "predicate_class"]).aggregate(
        [([], "count_all")]
    )
    action_counts: Counter[Action] = Counter()
    intransitive_counts, transitive_counts = Counter[str](), Counter[str]()
    objects_by_predicate: dict[str, set[str | None]] = defaultdict(set)
    label_terms, modified_predicates, predicates_with_skipped_object = set(), set(), set()
    for predicate, object_name, predicate_class, count in zip(
        *label_counts.to_pydict().values(), strict=True
    ):
        for action in _iter_implied_actions(predicate, object_name, vocabulary):
            action_counts[action] += count
        for term in (predicate, *vocabulary.kinds("predicate", predicate)):
            (intransitive_counts if object_name is None else transitive_counts)[term] += count
            objects_by_predicate[term].add(object_name)
        label_terms |= (
            {predicate}
            if object_name is None or parse_person_id(object_name)
            else {predicate, object_name}
        )
        if predicate_class in ("intention", "aspect"):
            modified_predicates.add(predicate)
            if object_name and not _build_phrase(Action(predicate, object_name), False):
                predicates_with_skipped_object.add(predicate)

    # If two actions have identical forms, as "hold" and "holds" do, the more frequent one is kept.
    phrases_by_forms: dict[tuple[str, ...], ActionPhrase] = {}
    used_terms: set[str | ObjectPlaceholder] = set()
    for action in sorted(action_counts, key=lambda action: (-action_counts[action], str(action))):
        if action.object is ObjectPlaceholder.SOMETHING and not (
            # An attempt or aspect is too rare to lose because its object cannot be phrased.
            action.predicate in predicates_with_skipped_object
            if action.predicate in modified_predicates
            else len(objects_by_predicate[action.predicate]) >= _MIN_DISTINCT_OBJECTS
        ):
            continue
        is_usually_intransitive = (
            intransitive_counts[action.predicate] > transitive_counts[action.predicate]
        )
        phrase = _build_phrase(action, is_usually_intransitive)
        if phrase and (phrase.base_action or action.predicate not in modified_predicates):
            phrases_by_forms.setdefault(tuple(phrase.forms.values()), phrase)
            used_terms.update(action)
    phrases = [
        _resolve_base_action(phrase, phrases_by_forms) for phrase in phrases_by_forms.values()
    ]
    # Attempts and aspects are rare, so they get a separate quota.
    selected_phrases = (
        phrases[:MAX_ACTIONS]
        + [phrase for phrase in phrases[MAX_ACTIONS:] if phrase.base_action][:MAX_ACTIONS]
    )
    return PhraseInventory(selected_phrases, len(label_terms), sorted(label_terms - used_terms))


def _resolve_base_action(
    phrase: ActionPhrase, phrases_by_forms: dict[tuple[str, ...], ActionPhrase]
) -> ActionPhrase:
    """Replace the base action of `phrase` with the labelled action that has the same forms.

    For example, the base action of "tries to eat" may be labelled "eats".
    """
    base_phrase = phrase.base_action and _build_phrase(
        phrase.base_action, is_usually_intransitive=True
    )
    label_phrase = base_phrase and phrases_by_forms.get(tuple(base_phrase.forms.values()))
    return phrase._replace(base_action=label_phrase.action) if label_phrase else phrase


def _iter_implied_actions(
    predicate: str, object_name: str | None, vocabulary: Vocabulary
) -> Iterator[Action]:
    """Yield each action that a label implies, including with broader terms or placeholders."""
    objects: list[str | ObjectPlaceholder] = [ObjectPlaceholder.UNSPECIFIED]
    if object_name and parse_person_id(object_name):
        objects.append(ObjectPlaceholder.SOMEONE)
    elif object_name:
        names = (object_name, *vocabulary.kinds("object", object_name))
        objects += [
            ObjectPlaceholder.SOMETHING,
            *(name for name in names if not is_vague_object(name)),
        ]
    for term in (predicate, *vocabulary.kinds("predicate", predicate)):
        yield from (Action(term, action_object) for action_object in objects)


def _build_phrase(action: Action, is_usually_intransitive: bool) -> ActionPhrase | None:
    """Inflect `action` in the language of its predicate, or return None if that is unreliable."""
    language = detect_language(action.predicate)
    forms = language.inflect_action(action, is_usually_intransitive)
    if not forms:
        return None
    if modified_predicate := parse_modified_predicate(action.predicate):
        base_action = Action(modified_predicate.base, action.object)
        return ActionPhrase(
            action,
            language.code,
            forms,
            base_action,
            "attempt" if modified_predicate.modifier.is_attempt else "aspect",
        )
    return ActionPhrase(action, language.code, forms, None, "simple")
