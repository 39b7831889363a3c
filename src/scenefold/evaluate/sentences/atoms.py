"""Format actions as the atoms of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder
from scenefold.logic.parser import quote_word


class TermRoles(Protocol):
    """The roles in which a release uses a term."""

    def is_predicate(self, term: str) -> bool: ...
    def is_entity_name(self, term: str) -> bool: ...


@dataclass(frozen=True)
class AtomFormatter:
    """A `str.format` argument that renders the disjunction of `actions` in a formula template.

    `{0:s,x}` states that x performs the action in scene s; `{0:begins s,x}` adds `begins`.
    """

    actions: Sequence[Action]
    lexicon: TermRoles

    def __format__(self, format_spec: str) -> str:
        *keywords, arguments = format_spec.split()
        atoms = [self._format_action(action, keywords, arguments) for action in self.actions]
        return atoms[0] if len(atoms) == 1 else f"({' | '.join(atoms)})"

    def _format_action(self, action: Action, keywords: list[str], arguments: str) -> str:
        """Format `action`. A term that is both a predicate and a name needs a `person` guard."""
        scene, subject = arguments.split(",")
        predicate = " ".join([*keywords, quote_word(action.predicate)])
        match action.object:
            case ObjectPlaceholder.UNSPECIFIED if self.lexicon.is_entity_name(action.predicate):
                return f"(person({arguments}) & {predicate}({arguments}))"
            case ObjectPlaceholder.UNSPECIFIED:
                return f"{predicate}({arguments})"
            case ObjectPlaceholder.SOMETHING:
                constraint = ""
            case ObjectPlaceholder.SOMEONE:
                constraint = f" & person({scene},y) & y != {subject}"
            case name:
                guard = f" & -person({scene},y)" if self.lexicon.is_predicate(name) else ""
                constraint = f" & {quote_word(name)}({scene},y){guard}"
        return f"(exists y. {predicate}({arguments},y){constraint})"
