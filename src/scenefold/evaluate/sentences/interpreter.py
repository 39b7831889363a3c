"""Interpret a sentence: resolve its phrases and pronouns, and build its meaning."""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from scenefold.core.text import normalize_text
from scenefold.evaluate.sentences.actions import ObjectPlaceholder
from scenefold.evaluate.sentences.composition import (
    combine_meanings,
    connect_meanings,
    negate_meaning,
    repeat_meaning,
)
from scenefold.evaluate.sentences.errors import ReadingError, UnsupportedSyntaxError
from scenefold.evaluate.sentences.languages import detect_language
from scenefold.evaluate.sentences.meaning import (
    NONE,
    SOME,
    Ambiguous,
    And,
    Event,
    Everyone,
    Meaning,
    Not,
    Or,
    People,
    Simultaneous,
)
from scenefold.evaluate.sentences.resolver import (
    Alternative,
    PhraseResolver,
    Resolution,
    get_certain_labels,
    has_object_pronoun,
)
from scenefold.evaluate.sentences.syntax import (
    OR,
    Alternatives,
    Chain,
    Clause,
    Negation,
    Node,
    Phrase,
    Quantifier,
    Reference,
    Repetition,
    Subject,
)

MAX_SENTENCE_LENGTH = 500
_NO_PERSON = -1
"""The subject outside any clause. Every phrase is inside one."""


@dataclass
class Interpretation:
    """The meaning of a sentence, whose action indices refer to `resolutions`."""

    meaning: Meaning = field(default=And(()))
    resolutions: list[Resolution] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


def interpret_sentence(text: str, resolver: PhraseResolver) -> Interpretation:
    """Return the meaning of `text`, with each reading whose words the release has.

    Raises the `ReadingError` of the most plausible reading if there is none.
    """
    text = normalize_text(text)
    if not text:
        raise ReadingError("The sentence is empty.")
    if len(text) > MAX_SENTENCE_LENGTH:
        raise UnsupportedSyntaxError(f"sentences of over {MAX_SENTENCE_LENGTH} characters")
    result, meanings, errors = Interpretation(), [], []
    for reading in dict.fromkeys(detect_language(text).parse_sentence(text)):
        try:
            if isinstance(reading, ReadingError):
                raise reading
            interpreter = _Interpreter(resolver, list(result.resolutions))
            meanings.append(interpreter.interpret_reading(reading))
        except ReadingError as error:
            errors.append(error)
        else:
            result.resolutions = interpreter.resolutions
            result.assumptions = list(dict.fromkeys(result.assumptions + interpreter.assumptions))
    if not meanings:
        raise errors[0]
    result.meaning = combine_meanings(Ambiguous, meanings)
    return result


class _Referent(NamedTuple):
    """A subject whose variable is in scope."""

    person: int
    subject: Subject
    other_people: tuple[int, ...] = ()


class _Interpreter:
    """The state of one reading, from left to right. It appends to `resolutions`."""

    def __init__(self, resolver: PhraseResolver, resolutions: list[Resolution]) -> None:
        self.resolutions = resolutions
        self.assumptions: list[str] = []
        self._resolver = resolver
        self._person_ids = count()
        self._referents: list[_Referent] = []
        self._nouns: frozenset[str] = frozenset()
        self._has_plural_subject = False
        self._has_person_object = False
        self._has_unresolved_pronoun = False

    def interpret_reading(self, reading: Node) -> Meaning:
        """Return the meaning of `reading`, a whole sentence."""
        return self._interpret_scope(reading, _NO_PERSON)

    def _interpret_scope(self, node: Node, person: int) -> Meaning:
        """Return the meaning of `node`, with a quantifier for each person that it introduces."""
        outer_count = len(self._referents)
        meaning = self._interpret_node(node, person)
        while len(self._referents) > outer_count:
            referent = self._referents.pop()
            meaning = People(referent.person, meaning, SOME, referent.other_people)
        return meaning

    def _interpret_node(self, node: Node, person: int) -> Meaning:
        """Return the meaning of `node`, whose subject is `person` unless it has its own."""
        match node:
            case Phrase():
                return self._interpret_phrase(node, person)
            case Alternatives(operands):
                meanings = [self._interpret_node(operand, person) for operand in operands]
                return combine_meanings(Ambiguous, meanings)
            case Negation(body):
                return negate_meaning(self._interpret_node(body, person))
            case Repetition(body, counts):
                return repeat_meaning(self._interpret_node(body, person), counts)
            case Chain(operands, connectives):
                # A person whom one alternative introduces does not exist in the others.
                interpret = self._interpret_scope if OR in connectives else self._interpret_node
                meanings = [interpret(operand, person) for operand in operands]
                return connect_meanings(meanings, connectives)
            case Clause(subject):
                has_antecedent = bool(self._referents) or self._has_plural_subject
                if subject.reference and (has_antecedent or not subject.quantifiers):
                    return self._interpret_singular_clause(node)
                return self._interpret_quantified_clause(node)

    def _interpret_phrase(self, phrase: Phrase, person: int) -> Meaning:
        alternatives = self._resolver.resolve_phrase(phrase.text, self._nouns)
        if phrase.is_tentative and not get_certain_labels(alternatives):
            raise ReadingError(
                f'No label of the release says "{phrase.text}", so these words may belong '
                "together in another way."
            )
        if self._has_unresolved_pronoun and any(parts[0].nouns for parts in alternatives):
            raise ReadingError(f'An earlier pronoun may refer to the object of "{phrase.text}".')
        self._has_unresolved_pronoun |= not self._nouns and has_object_pronoun(phrase.text)
        readings = [alternatives]
        if shared_text := phrase.text_with_shared_object:
            readings += self._resolver.resolve_shared_object(phrase.text, shared_text, self._nouns)
        return combine_meanings(Ambiguous, [self._add_events(item, person) for item in readings])

    def _add_events(self, alternatives: list[Alternative], person: int) -> Meaning:
        """Return the meaning that `person` performs one of `alternatives`."""
        meanings: list[Meaning] = []
        for parts in alternatives:
            events = tuple(self._add_event(resolution, person) for resolution in parts)
            meanings.append(Simultaneous(events) if len(events) > 1 else events[0])
        return combine_meanings(Or, meanings)

    def _add_event(self, resolution: Resolution, person: int) -> Event:
        if resolution not in self.resolutions:
            self.resolutions.append(resolution)
        self.assumptions += resolution.assumptions
        self._nouns |= resolution.nouns
        self._has_person_object |= any(
            action.object is ObjectPlaceholder.SOMEONE for action in resolution.actions
        )
        return Event(self.resolutions.index(resolution), person, resolution.side)

    def _interpret_singular_clause(self, clause: Clause) -> Meaning:
        is_first_subject = not self._referents
        person = self._find_person(clause.subject)
        parts = [part for part in (clause.restriction, clause.body) if part]
        meaning = combine_meanings(And, [self._interpret_node(part, person) for part in parts])
        if is_first_subject and clause.subject.reference is Reference.OTHER:
            # The person from whom this one differs may be outside the video.
            second_person = People(next(self._person_ids), And(()), SOME, (person,))
            return Ambiguous((And((meaning, second_person)), meaning))
        return meaning

    def _interpret_quantified_clause(self, clause: Clause) -> Meaning:
        person = next(self._person_ids)
        self._referents.append(_Referent(person, clause.subject))
        restriction = None
        if clause.restriction:
            restriction = self._interpret_scope(clause.restriction, person)
        body = self._interpret_scope(clause.body, person)
        self._referents.pop()
        self._has_plural_subject = True
        return combine_meanings(
            Ambiguous,
            (
                _quantify_people(quantifier, person, body, restriction)
                for quantifier in clause.subject.quantifiers
            ),
        )

    def _find_person(self, subject: Subject) -> int:
        """Return the person to whom `subject` refers, introducing one if it has no antecedent."""
        if subject.reference is not Reference.INDEFINITE and self._has_plural_subject:
            raise ReadingError(f'It is ambiguous to whom "{subject.text}" refers.')
        compatible = [item for item in self._referents if _may_corefer(item.subject, subject)]
        if subject.reference is Reference.DEFINITE and (compatible or self._has_person_object):
            is_unique = len(compatible) == 1 and not self._has_person_object
            if not is_unique or subject.noun not in (None, compatible[0].subject.noun):
                raise ReadingError(f'It is ambiguous to whom "{subject.text}" refers.')
            return compatible[0].person
        if any(item.subject.quantifiers not in ((), (NONE,)) for item in self._referents):
            raise UnsupportedSyntaxError("a second subject within the scope of several people")
        other_people = tuple(
            item.person
            for item in self._referents
            if subject.reference is Reference.OTHER
            or item not in compatible
            or (subject.noun and item.subject.noun)
        )
        if subject.reference is Reference.DEFINITE or subject.noun:
            other = "other " if other_people else ""
            name = f'"{subject.text}"' if subject.text else "The omitted subject"
            self.assumptions.append(f"{name} is read as some {other}person.")
        self._referents.append(_Referent(next(self._person_ids), subject, other_people))
        return self._referents[-1].person


def _may_corefer(left: Subject, right: Subject) -> bool:
    """Return whether neither the nouns nor the genders of two subjects differ."""
    return all(
        None in values or values[0] == values[1]
        for values in ((left.noun, right.noun), (left.gender, right.gender))
    )


def _quantify_people(
    quantifier: Quantifier, person: int, body: Meaning, restriction: Meaning | None
) -> Meaning:
    """Return the meaning that `quantifier` of the people in `restriction` satisfy `body`."""
    if not isinstance(quantifier, str):
        return People(person, And((restriction, body)) if restriction else body, quantifier)
    universal = Everyone(person, body, restriction)
    if quantifier == "not all":
        return Not(universal)
    # "Everyone" may presuppose that there is someone, and "everyone does not" may mean "not all".
    readings: list[Meaning] = [universal, And((universal, People(person, restriction or And(()))))]
    if isinstance(body, Not):
        readings.append(Not(Everyone(person, body.body, restriction)))
    return Ambiguous(tuple(readings))
