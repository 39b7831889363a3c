"""Parse a Japanese sentence into its readings."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from scenefold.evaluate.sentences.errors import UnsupportedSyntaxError
from scenefold.evaluate.sentences.japanese.analysis import CASE_PARTICLES
from scenefold.evaluate.sentences.japanese.tokenizer import Morpheme, tokenize_text
from scenefold.evaluate.sentences.lattice_parser import (
    Edge,
    LatticeParser,
    Reading,
)
from scenefold.evaluate.sentences.meaning import NONE, SOME, Count
from scenefold.evaluate.sentences.subject_builder import SubjectBuilder
from scenefold.evaluate.sentences.syntax import (
    AND,
    OR,
    THEN,
    Clause,
    Connective,
    Negation,
    Node,
    Phrase,
    Reference,
    Relation,
    Repetition,
    Segment,
    Subject,
    join_nodes,
    join_predicates,
    join_segments,
    parse_numeral,
)
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN

_CONNECTIVES = {
    "AND": AND,
    "TE": AND,
    "OR": OR,
    "WHILE": Connective(Relation.WHILE, "right"),
    "AFTER": Connective(Relation.BEFORE, "right"),
    "BEFORE": Connective(Relation.AFTER, "right"),
}
_COMPARISON_BY_BOUND = {
    "OR_MORE": "AT_LEAST",
    "OR_FEWER": "AT_MOST",
    "ONLY": "EXACTLY",
    "FEWER_THAN": "FEWER_THAN",
}
_SOMEONE = Subject("誰か", Reference.INDEFINITE)
_NOBODY = Subject(quantifiers=(NONE,))
_WORD_BY_TERMINAL = {"NOTHING": "何も", "SOMETHING": "何かを"}


def parse_sentence(text: str) -> list[Reading]:
    """Return the readings of `text`. Raises `ReadingError` if it has none."""
    morphemes: list[Morpheme] = []
    for morpheme in tokenize_text("".join(text.split()), context=""):
        if morpheme.surface not in ("、", ",") or (morphemes and _is_conjunctive(morphemes[-1])):
            morphemes.append(morpheme)
    parser, words = _get_parser(), [morpheme.surface for morpheme in morphemes]
    edges = parser.find_function_words(words)
    edges += _find_content_words(morphemes)
    return parser.parse_edges(words, edges)


@cache
def _get_parser() -> LatticeParser:
    return LatticeParser(__package__, "", _SyntaxBuilder(""))


def _is_conjunctive(morpheme: Morpheme) -> bool:
    """Return whether a comma after `morpheme` means "and"."""
    is_stem = morpheme.is_verb and morpheme.inflection.startswith("連用形")
    return is_stem or morpheme.surface in ("ず", "なく")


def _find_content_words(morphemes: Sequence[Morpheme]) -> Iterator[Edge]:
    """Yield the edges of the content words among `morphemes`, the more plausible ones first."""
    for index, morpheme in enumerate(morphemes):
        for end in range(index + 1, min(index + 3, len(morphemes)) + 1):
            noun = "".join(part.surface for part in morphemes[index:end])
            if noun in ("人", "人物") or noun in GENDER_BY_PERSON_NOUN:
                yield Edge(index, end, "PERSON", noun)
        if morpheme.is_verb and morpheme.surface == morpheme.lemma:
            yield Edge(index, index + 1, "PLAIN_VERB", morpheme)
        elif morpheme.is_verb and morpheme.inflection.startswith(("連用形", "未然形")):
            yield Edge(index, index + 1, "VERB_STEM", morpheme)
        if morpheme.surface not in ("が", "は") and morpheme.surface[0].isalnum():
            yield Edge(index, index + 1, "WORD", morpheme.surface)


class _Verb(NamedTuple):
    lemma: str
    is_negated: bool


class _Objects(NamedTuple):
    """The words of each coordinated object, and the particles between them."""

    words: list[list[str]]
    conjunctions: list[str]


class _Predicate(NamedTuple):
    """A predicate as written, before it is known which object it shares."""

    objects: _Objects
    counts: tuple[Count, ...] | None
    """Empty for 一度も, which only reinforces the negation."""
    verb: _Verb
    subjects: tuple[Subject, ...] = ()


class _SyntaxBuilder(SubjectBuilder):
    """A builder with a method `build_RULE` for each rule of grammar.lark."""

    def build_start(self, statement: Node) -> Node:
        return statement

    def build_plain_statement(self, segments: list[Segment]) -> Node:
        return join_segments(_resolve_negative_concord(segments))

    def build_count_statement(self, segments: list[Segment], subject: Subject) -> Node:
        return Clause(subject, join_predicates(segments))

    def build_restricted_statement(
        self, restriction: list[Segment], subject: Subject, segments: list[Segment]
    ) -> Node:
        if segments[0].subjects:
            raise UnsupportedSyntaxError("two subjects in a row")
        first = segments[0]._replace(subjects=(subject,), restriction=join_predicates(restriction))
        return self.build_plain_statement([first, *segments[1:]])

    def build_subset_statement(
        self, restriction: list[Segment], segments: list[Segment], subject: Subject
    ) -> Node:
        return Clause(subject, join_predicates(segments), join_predicates(restriction))

    def build_other_person_statement(
        self, first: list[Segment], second: list[Segment], subject: Subject
    ) -> Node:
        if subject != _SOMEONE:
            raise UnsupportedSyntaxError("a number of other people")
        other_clause = Clause(Subject("別の人", Reference.OTHER), join_predicates(second))
        return join_nodes([Clause(_SOMEONE, join_predicates(first)), other_clause], [AND])

    def build_count(self, child: Edge | tuple[Count, ...]) -> Subject:
        if isinstance(child, Edge):
            return _SOMEONE if child.terminal == "EXIST" else _NOBODY
        return self.build_counted_subject(child)

    def build_quantifier(self, edge: Edge | None = None) -> Subject:
        if edge is None:  # 歩く人は笑う can also be a generalisation.
            return Subject(quantifiers=(SOME, "all"))
        return self.build_quantified_subject(edge)

    def build_segments(self, *children: _Predicate | Connective) -> list[Segment]:
        predicates = [child for child in children if isinstance(child, _Predicate)]
        connectives = [child for child in children if isinstance(child, Connective)]
        segments, earlier_object = [], ""
        for predicate, connective in zip(predicates, [AND, *connectives], strict=True):
            if connective == OR and predicate.verb.is_negated and not predicate.subjects:
                raise UnsupportedSyntaxError("a negation after か, which may deny both actions")
            node = _build_predicate(predicate, earlier_object)
            segments.append(Segment(node, predicate.subjects, connective))
            own_object = "".join(predicate.objects.words[-1]).rpartition("を")[0]
            earlier_object = own_object or earlier_object
        return segments

    def build_segment(
        self, subjects: tuple[Subject, ...] | None, predicate: _Predicate
    ) -> _Predicate:
        return predicate._replace(subjects=subjects or ())

    def build_connective(self, edge: Edge, then: Edge | None = None) -> Connective:
        connective = _CONNECTIVES[edge.terminal]
        return THEN if then and connective == AND else connective

    def build_numeral(
        self, comparison: Edge | None, count: Edge, bound: Edge | None
    ) -> tuple[Count, ...]:
        digits = count.value[:-1]
        number = int(digits) if digits.isdecimal() else int(unicodedata.numeric(digits))
        if bound:
            return parse_numeral(number, _COMPARISON_BY_BOUND[bound.terminal])
        return parse_numeral(number, comparison.terminal if comparison else None)

    build_frequency = build_numeral

    def build_never(self, edge: Edge) -> tuple[Count, ...]:
        return ()

    def build_frequency_first_predicate(
        self, counts: tuple[Count, ...], objects: _Objects, verb: _Verb
    ) -> _Predicate:
        return _Predicate(objects, counts, verb)

    def build_predicate(
        self, objects: _Objects | None, counts: tuple[Count, ...] | None, verb: _Verb
    ) -> _Predicate:
        return _Predicate(objects or _Objects([[]], []), counts, verb)

    def build_objects(self, *children: list[str] | Edge) -> _Objects:
        return _Objects(
            [child for child in children if isinstance(child, list)],
            [child.value for child in children if isinstance(child, Edge)],
        )

    def build_object(self, *edges: Edge) -> list[str]:
        return [_WORD_BY_TERMINAL.get(edge.terminal, edge.value) for edge in edges]

    def build_verb(self, verb: Edge, ending: Edge | None = None) -> _Verb:
        return _Verb(verb.value.lemma, ending is not None and ending.terminal == "NEGATIVE_ENDING")


def _build_predicate(predicate: _Predicate, earlier_object: str) -> Node:
    """Return the node of `predicate`. Without an object, it may share `earlier_object`."""
    (objects, conjunctions), counts, verb, _ = predicate
    if (counts == () or any("何も" in words for words in objects)) and not verb.is_negated:
        raise UnsupportedSyntaxError("何も or 一度も without a negation")
    if objects == [[]] and verb.lemma == "する":
        raise UnsupportedSyntaxError("する by itself, as in 歩いたりしない")
    shared_text = f"{earlier_object}を{verb.lemma}" if earlier_object and objects == [[]] else None
    phrases = [  # と may also mean "with".
        Phrase(
            "".join([*words, verb.lemma]).replace("何も", "何かを"),
            "と" in conjunctions,
            shared_text,
        )
        for words in _distribute_arguments(objects)
    ]
    node = join_nodes(phrases, [AND if word in "とや" else OR for word in conjunctions])
    node = Repetition(node, counts) if counts else node
    return Negation(node) if verb.is_negated else node


def _resolve_negative_concord(segments: list[Segment]) -> list[Segment]:
    """Remove the negation that agrees with 誰も: 誰も歩かない means "nobody walks"."""
    segments, open_index = list(segments), None
    for index, segment in enumerate(segments):
        if segment.subjects and open_index is not None:
            break
        if segment.subjects == (_NOBODY,):
            open_index = index
        if open_index is not None and isinstance(segment.predicate, Negation):
            segments[index], open_index = segment._replace(predicate=segment.predicate.body), None
            if index + 1 < len(segments) and not segments[index + 1].subjects:
                raise UnsupportedSyntaxError("a further predicate after 誰も and its negation")
    if open_index is not None:
        raise UnsupportedSyntaxError("誰も without a negation")
    return segments


def _distribute_arguments(objects: list[list[str]]) -> Iterator[list[str]]:
    """Yield each of `objects` with the words around their coordination.

    両手でコップと本を gives 両手でコップを and 両手で本を.
    """
    first, last = objects[0], objects[-1]
    prefix_length = max(
        (index + 1 for index, word in enumerate(first) if word in CASE_PARTICLES), default=0
    )
    suffix_start = next(
        (index for index, word in enumerate(last) if word in CASE_PARTICLES), len(last)
    )
    for words in objects:
        prefix = [] if words is first else first[:prefix_length]
        yield prefix + words + ([] if words is last else last[suffix_start:])
