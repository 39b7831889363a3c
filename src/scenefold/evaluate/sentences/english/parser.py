"""Parse an English sentence into its readings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

from scenefold.evaluate.sentences.english.analysis import DETERMINERS, DIRECTION_WORDS, split_words
from scenefold.evaluate.sentences.english.tagger import (
    Verb,
    VerbForm,
    find_content_words,
    format_verb,
)
from scenefold.evaluate.sentences.errors import ReadingError, UnsupportedSyntaxError
from scenefold.evaluate.sentences.lattice_parser import (
    Edge,
    LatticeParser,
    Reading,
)
from scenefold.evaluate.sentences.meaning import Count
from scenefold.evaluate.sentences.subject_builder import SubjectBuilder
from scenefold.evaluate.sentences.syntax import (
    AND,
    OR,
    THEN,
    Alternatives,
    Connective,
    Negation,
    Node,
    Phrase,
    Relation,
    Repetition,
    Segment,
    Subject,
    join_nodes,
    join_predicates,
    join_segments,
    parse_numeral,
)
from scenefold.evaluate.sentences.terms import Modifier
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN, WORD_LISTS

_NUMBERS = {
    word: number
    for words in ("one two three four five six seven eight nine ten", "once twice")
    for number, word in enumerate(words.split(), 1)
}
_FORMS_BY_AUXILIARY: dict[str, set[VerbForm]] = {
    "'s": {"gerund", "participle"},
    **{word: {"gerund"} for word in ("am", "is", "are", "was", "were", "be", "been", "'re")},
    **{word: {"participle"} for word in ("has", "have", "had", "'ve")},
    **{word: {"base"} for word in ("do", "does", "did", "will", "wo", "'ll")},
}
_CONNECTIVES = {
    "AND": AND,
    "BUT": AND,
    "OR": OR,
    "NOR": OR,
    "THEN_ALONE": THEN,
    "WHILE": Connective(Relation.WHILE, "left"),
    "BEFORE": Connective(Relation.BEFORE, "left"),
    "AFTER": Connective(Relation.AFTER, "left"),
}
_FRONTED_CONNECTIVES = {
    "WHILE": Connective(Relation.WHILE, "right"),
    "BEFORE": Connective(Relation.AFTER, "right"),
    "AFTER": Connective(Relation.BEFORE, "right"),
}
_LINKS_BY_OPENING_WORD = {"first": ("THEN_ALONE", "BEFORE"), "both": ("AND",)}
_AFFIRMATIVE_WORDS = {"no": "a", "nothing": "something", "nobody": "someone", "no one": "someone"}


def parse_sentence(text: str) -> list[Reading]:
    """Return the readings of `text`. Raises `ReadingError` if it has none."""
    parser, words = _get_parser(), split_words(text)
    edges = parser.find_function_words(words)
    edges += find_content_words(words, edges)
    return parser.parse_edges(words, edges)


@cache
def _get_parser() -> LatticeParser:
    return LatticeParser(__package__, " ", _SyntaxBuilder(" "))


class _Complement(NamedTuple):
    """What follows a verb. `objects` has the words of each coordinated object."""

    objects: list[list[str]]
    conjunctions: list[Connective]
    counts: tuple[Count, ...] | None = None
    is_later: bool = False
    is_negated: bool = False
    """Whether "neither" precedes the objects."""
    has_nor: bool = False


@dataclass(frozen=True)
class _Conjunct:
    """A predicate as written, before it is known which negation or modifier it shares."""

    verb: Verb
    complement: _Complement
    has_auxiliary: bool = False
    is_negated: bool = False
    is_later: bool = False
    opening_word: str | None = None
    """A word that announces the next conjunct: "first" or "both"."""
    is_adjunct: bool = False
    has_optional_modifiers: bool = False
    """Whether the modifiers of `verb` come from an earlier conjunct, and may not apply."""
    shared_object: tuple[str, ...] = ()
    """If it has no object, that of the next conjunct."""
    subjects: tuple[Subject, ...] = ()
    restriction: Node | None = None
    link: str = "AND"
    """The terminal of the connective before it."""

    @property
    def is_bare_coordinate(self) -> bool:
        """Whether it follows a conjunction, with no subject, auxiliary or negation of its own."""
        return self.link in ("AND", "OR", "NOR", "COMMA", "THEN_ALONE") and not (
            self.subjects or self.has_auxiliary or self.is_negated
        )

    def governs_conjunct(self, other: "_Conjunct") -> bool:
        """Return whether `other` shares this one's negation, modifier or subordinator.

        It does if it repeats the verb's form: "does not sit or walk", but "does not sit and walks".
        """
        is_subordinate = self.link in _FRONTED_CONNECTIVES and not self.subjects
        return (
            bool(self.is_negated or self.verb.modifiers or is_subordinate)
            and other.is_bare_coordinate
            and bool(other.verb.forms & self.verb.forms)
        )


class _SyntaxBuilder(SubjectBuilder):
    """A builder with a method `build_RULE` for each rule of grammar.lark."""

    def build_start(
        self, fronted: tuple[Edge, list[Segment]] | None, segments: list[Segment]
    ) -> Node:
        if fronted is None:
            return join_segments(segments)
        subordinator, fronted_segments = fronted
        main_segment = segments[0]._replace(connective=_FRONTED_CONNECTIVES[subordinator.terminal])
        return join_segments([*fronted_segments, main_segment, *segments[1:]])

    def build_fronted_clause(
        self, subordinator: Edge, segments: list[Segment]
    ) -> tuple[Edge, list[Segment]]:
        return subordinator, segments

    def build_segments(self, *children: _Conjunct | str) -> list[Segment]:
        conjuncts, link = [], "AND"
        for child in children:
            if isinstance(child, str):
                link = child
            else:
                conjuncts.append(child if child.is_adjunct else replace(child, link=link))
        if conjuncts[0].is_later:
            raise ReadingError('The labels cannot check "then", because nothing precedes it.')
        if not conjuncts[0].subjects and any(
            conjunct.subjects and conjunct.link == "COMMA" for conjunct in conjuncts
        ):
            raise UnsupportedSyntaxError("a predicate before its subject")
        return list(_build_segments(_share_objects(_share_modifiers(conjuncts))))

    def build_segment(
        self,
        then: Edge | None,
        subjects: tuple[Subject, ...],
        restriction: Node | None,
        conjunct: _Conjunct,
    ) -> _Conjunct:
        is_later = conjunct.is_later or bool(then)
        return replace(conjunct, subjects=subjects, restriction=restriction, is_later=is_later)

    def build_existential_segment(self, subject: Subject, conjunct: _Conjunct) -> _Conjunct:
        return replace(conjunct, subjects=(subject,))

    def build_subjectless_segment(self, conjunct: _Conjunct) -> _Conjunct:
        return conjunct

    def build_relative_clause(self, segments: list[Segment]) -> Node:
        return join_predicates(segments)

    def build_connective(self, edge: Edge) -> str:
        return edge.terminal

    def build_numeral(self, comparison: Edge | None, number: Edge) -> tuple[Count, ...]:
        value = _NUMBERS.get(number.value) or int(number.value)
        return parse_numeral(value, comparison.terminal if comparison else None)

    def build_open_numeral(self, number: Edge, or_more: Edge) -> tuple[Count, ...]:
        return self.build_numeral(or_more._replace(terminal="AT_LEAST"), number)

    def build_repeatedly(self) -> tuple[Count, ...]:
        return (Count(2),)

    def build_predicate(self, *children: *tuple[*tuple[Edge, ...], Edge, _Complement]) -> _Conjunct:
        *preceding_edges, verb, complement = children
        words: dict[str, list[str]] = defaultdict(list)
        for edge in preceding_edges:
            words[edge.terminal].append(edge.value)
        if words["ADVERB"]:
            raise ReadingError(f'The labels cannot check "{words["ADVERB"][0]}".')
        if len(words["NOT"]) > 1:
            raise UnsupportedSyntaxError("double negation")
        auxiliaries = words["AUXILIARY"]
        forms = verb.value.forms
        if auxiliaries:  # After "did", "put" is no past tense.
            forms &= _FORMS_BY_AUXILIARY.get(auxiliaries[-1], set())
            if not forms:
                raise UnsupportedSyntaxError(f'the passive, or "{auxiliaries[-1]}" as a main verb')
        is_later = complement.is_later or bool(words["THEN"])
        return _Conjunct(
            verb.value._replace(forms=forms),
            complement,
            bool(auxiliaries),
            bool(words["NOT"]),
            is_later,
            next(iter(words["OPENING_WORD"]), None),
        )

    def build_adjunct(self, gerund: Edge, complement: _Complement) -> _Conjunct:
        return _Conjunct(gerund.value, complement, is_adjunct=True, link="WHILE")

    def build_complement(
        self, objects: _Complement | None, counts: tuple[Count, ...] | None, *later: Edge
    ) -> _Complement:
        complement = objects or _Complement([[]], [])
        return complement._replace(counts=counts, is_later=bool(later))

    def build_objects(self, correlative: Edge | None, *children: list[str] | Edge) -> _Complement:
        words = [child.value.removeprefix(", ") for child in children if isinstance(child, Edge)]
        if words[-1:] == [","]:
            raise UnsupportedSyntaxError('a list of objects without "and" or "or"')
        words = [words[-1] if word == "," else word for word in words]
        if correlative and not words:
            raise UnsupportedSyntaxError(f'"{correlative.value}" before a single object')
        return _Complement(
            [child for child in children if isinstance(child, list)],
            [AND if word == "and" else OR for word in words],
            is_negated=correlative is not None and correlative.value == "neither",
            has_nor="nor" in words,
        )

    def build_object(self, *edges: Edge) -> list[str]:
        return [edge.value for edge in edges]


def _share_modifiers(conjuncts: list[_Conjunct]) -> list[_Conjunct]:
    """Copy modifiers to the conjuncts that repeat the governed form: "tries to sit and read".

    In "tried to sit and read", "read" may repeat either form, so the modifiers are optional.
    """
    results = conjuncts[:1]
    for conjunct in conjuncts[1:]:
        previous_verb, verb = results[-1].verb, conjunct.verb
        if (
            previous_verb.modifiers
            and not verb.modifiers
            and conjunct.is_bare_coordinate
            and verb.forms & previous_verb.innermost_forms
        ):
            conjunct = replace(
                conjunct,
                verb=previous_verb._replace(lemma=verb.lemma),
                has_optional_modifiers=bool(verb.forms & previous_verb.forms),
            )
        results.append(conjunct)
    return results


def _share_objects(conjuncts: list[_Conjunct]) -> list[_Conjunct]:
    """Set the `shared_object` of each objectless conjunct: "picks up and opens the box"."""
    results = []
    next_object: tuple[str, ...] = ()
    for conjunct in reversed(conjuncts):
        words = tuple(dropwhile(DIRECTION_WORDS.__contains__, conjunct.complement.objects[0]))
        is_complete = words or (
            conjunct.verb.lemma in WORD_LISTS["english"]["intransitive"]
            and not conjunct.complement.objects[0]
        )
        results.append(conjunct if is_complete else replace(conjunct, shared_object=next_object))
        is_coordinate = conjunct.link not in _FRONTED_CONNECTIVES and not conjunct.subjects
        next_object = (words or next_object) if is_coordinate else ()
    return results[::-1]


def _build_segments(conjuncts: list[_Conjunct]) -> Iterator[Segment]:
    """Yield a segment for each of `conjuncts` together with those that it governs."""
    groups: list[list[tuple[Connective, _Conjunct]]] = []
    negated_head = None
    for index, conjunct in enumerate(conjuncts):
        if conjunct.is_adjunct:
            _check_adjunct(conjuncts[index - 1])
        if not (groups and groups[-1][0][1].governs_conjunct(conjunct)):
            if negated_head and negated_head.governs_conjunct(conjunct):
                raise UnsupportedSyntaxError("a negation that may extend past a temporal clause")
            if conjunct.is_negated or conjunct.subjects or conjunct.link == "BUT":
                negated_head = conjunct if conjunct.is_negated else None
            groups.append([])
        groups[-1].append((_get_connective(conjuncts[index:]), conjunct))
    for group in groups:
        (connective, head), *others = group
        if head.link == "NOR" or not (
            head.is_negated or all(_allows_affirmation(item) for _, item in group)
        ):
            raise UnsupportedSyntaxError('"nor" outside the scope of a negation')
        operands = [_build_conjunct(conjunct) for _, conjunct in group]
        predicate = join_nodes(operands, [connective for connective, _ in others])
        predicate = Negation(predicate) if head.is_negated else predicate
        yield Segment(predicate, head.subjects, connective, head.restriction)


def _allows_affirmation(conjunct: _Conjunct) -> bool:
    """Return whether `conjunct` has no "nor" that needs a negated verb."""
    complement = conjunct.complement
    return conjunct.link != "NOR" and (complement.is_negated or not complement.has_nor)


def _get_connective(conjuncts: list[_Conjunct]) -> Connective:
    """Return the connective before the first of `conjuncts`, which the later ones may determine."""
    conjunct, *later_conjuncts = conjuncts
    if conjunct.opening_word and not any(
        ("THEN_ALONE" if later.is_later else later.link)
        in _LINKS_BY_OPENING_WORD[conjunct.opening_word]
        for later in later_conjuncts[:1]
    ):
        raise UnsupportedSyntaxError(f'"{conjunct.opening_word}" without a second action')
    if conjunct.link == "COMMA":  # In "sits, stands or walks", it means the next conjunction.
        link = next((later.link for later in later_conjuncts if later.link != "COMMA"), "AND")
        connective = OR if _CONNECTIVES[link] == OR else AND
    else:
        connective = _CONNECTIVES[conjunct.link]
    if conjunct.is_later and connective not in (AND, THEN):
        raise UnsupportedSyntaxError('"then" after a conjunction other than "and"')
    return THEN if conjunct.is_later else connective


def _check_adjunct(previous: _Conjunct) -> None:
    """Raise unless a gerund right after `previous` must have its subject, as in "sits reading"."""
    last_word = (previous.complement.objects[-1] or [previous.verb.lemma])[-1]
    if last_word in (*GENDER_BY_PERSON_NOUN, *WORD_LISTS["vague"], "else"):
        raise UnsupportedSyntaxError(f'a participle after "{last_word}"')


def _build_conjunct(conjunct: _Conjunct) -> Node:
    """Return the node of `conjunct`, with and without any optional modifiers."""
    predicate = _build_predicate(conjunct, conjunct.verb.modifiers)
    if conjunct.has_optional_modifiers:
        return Alternatives((predicate, _build_predicate(conjunct, ())))
    return predicate


def _build_predicate(conjunct: _Conjunct, modifiers: Sequence[Modifier]) -> Node:
    """Return the node of `conjunct` under `modifiers`, with a phrase for each object."""
    complement = conjunct.complement
    objects, conjunctions, counts = complement.objects, complement.conjunctions, complement.counts
    is_object_negated = any(word in _AFFIRMATIVE_WORDS for words in objects for word in words)
    if is_object_negated and conjunctions:
        raise UnsupportedSyntaxError("a negated object in a coordination")
    phrases: list[Phrase] = []
    for words in _distribute_direction_words(objects):
        words = [_AFFIRMATIVE_WORDS.get(word, word) for word in words]
        text = " ".join([format_verb(conjunct.verb.lemma, modifiers), *words])
        # "Plates" in "washes cups and plates" may be a verb, and "frying" may be part of a noun.
        is_bare_conjunct = bool(phrases) and DETERMINERS.isdisjoint(objects[len(phrases)])
        shared_text = " ".join([text, *conjunct.shared_object]) if conjunct.shared_object else None
        phrases.append(Phrase(text, conjunct.is_adjunct or is_bare_conjunct, shared_text))
    predicate = join_nodes(phrases, conjunctions)
    predicate = Repetition(predicate, counts) if counts else predicate
    return Negation(predicate) if is_object_negated or complement.is_negated else predicate


def _distribute_direction_words(objects: list[list[str]]) -> Iterator[list[str]]:
    """Yield each of `objects` with the preposition or particle that they share.

    "On a chair or a sofa" gives "on a sofa", and "a hat and a coat off" gives "a hat off".
    """
    first, last = objects[0], objects[-1]
    prefix_length = max(
        (index + 1 for index, word in enumerate(first[:-1]) if word in DIRECTION_WORDS), default=0
    )
    suffix = [word for word in last[-1:] if word in DIRECTION_WORDS]
    for words in objects:
        if words is not first and words[0] not in DIRECTION_WORDS:
            words = first[:prefix_length] + words
        yield words + suffix if words and words[-1] not in DIRECTION_WORDS else words
