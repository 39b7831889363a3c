"""Build the subjects of a sentence, for the rules that both grammars have."""

from collections.abc import Sequence
from dataclasses import replace

from scenefold.evaluate.sentences.errors import UnsupportedSyntaxError
from scenefold.evaluate.sentences.lattice_parser import Edge
from scenefold.evaluate.sentences.meaning import NONE, SOME, Count
from scenefold.evaluate.sentences.syntax import Quantifier, Reference, Subject
from scenefold.evaluate.sentences.word_lists import GENDER_BY_PERSON_NOUN

_QUANTIFIERS_BY_TERMINAL: dict[str, tuple[Quantifier, ...]] = {
    "NOBODY": (NONE,),
    "EVERYONE": ("all",),
    "ALL_PEOPLE": ("all",),
    "NOT_EVERYONE": ("not all",),
    "BOTH": (Count(2), "all"),
    "PEOPLE": (Count(2),),
}


class SubjectBuilder:
    """The base of each language's syntax builder. Its words are joined by `separator`.

    The method `build_RULE` builds that rule of grammar.lark.
    """

    def __init__(self, separator: str) -> None:
        self._separator = separator

    def build_subjects(self, first: Subject, *others: Subject) -> tuple[Subject, ...]:
        """Return the subjects of "a man and a person walk", which are different people."""
        if others and any(subject.quantifiers for subject in (first, *others)):
            raise UnsupportedSyntaxError("a quantifier in a coordination of subjects")
        return first, *(replace(subject, reference=Reference.OTHER) for subject in others)

    def build_indefinite_subject(self, *edges: Edge) -> Subject:
        return self._build_singular_subject(edges, Reference.INDEFINITE)

    def build_definite_subject(self, *edges: Edge) -> Subject:
        return self._build_singular_subject(edges, Reference.DEFINITE)

    def build_other_subject(self, *edges: Edge) -> Subject:
        return self._build_singular_subject(edges, Reference.OTHER)

    def build_pronoun_subject(self, pronoun: Edge) -> Subject:
        if pronoun.terminal == "THEY":
            return Subject(pronoun.value, Reference.DEFINITE, quantifiers=(SOME, "all"))
        gender = "male" if pronoun.terminal == "HE" else "female"
        return Subject(pronoun.value, Reference.DEFINITE, gender=gender)

    def build_quantified_subject(self, quantifier: Edge) -> Subject:
        return Subject(quantifiers=_QUANTIFIERS_BY_TERMINAL[quantifier.terminal])

    def build_counted_subject(self, counts: tuple[Count, ...]) -> Subject:
        return Subject(quantifiers=counts)

    def _build_singular_subject(self, edges: Sequence[Edge], reference: Reference) -> Subject:
        words = [edge.value for edge in edges]
        noun = words[-1] if words[-1] in GENDER_BY_PERSON_NOUN else None
        gender = GENDER_BY_PERSON_NOUN[noun] if noun else None
        return Subject(self._separator.join(words), reference, noun=noun, gender=gender)
