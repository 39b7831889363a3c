"""Find the earlier decision that a new vocabulary decision contradicts.

The review server and `scenefold words --accept` apply one rule: a new decision is refused if it
would be overridden by the active decisions, or would override one of them.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from scenefold.stages.decisions.decision import (
    Decision,
    KindOf,
    Redact,
    Same,
    Spell,
    SpellingDecision,
    TermPairDecision,
    get_application_key,
)
from scenefold.stages.vocabulary.builder import apply_vocabulary_decisions
from scenefold.stages.vocabulary.vocabulary import get_decision_keys

_RELATION_TEXTS = {"same": "is the same as", "kind": "is a kind of", "different": "differs from"}


class Contradiction(NamedTuple):
    """A new `decision` that cannot be applied, and the `reason`."""

    decision: Decision
    reason: str
    earlier_decision: Decision | None
    """The decision that it contradicts, or None if it is invalid on its own."""

    def describe(self) -> str:
        """Return sentences that state who made the earlier decision, and the contradiction."""
        if (earlier := self.earlier_decision) is None:
            return f"{self.reason}."
        return f"{earlier.by} decided: {describe_decision(earlier)}. Conflict: {self.reason}."


def find_contradiction(
    active_decisions: Sequence[Decision], new_decisions: Sequence[Decision]
) -> Contradiction | None:
    """Return the contradiction that the earliest of `new_decisions` causes, if any does.

    Contradictions that already exist among `active_decisions` are ignored.
    """
    # Redactions come first, because they also apply to earlier decisions.
    active_decisions = sorted(active_decisions, key=lambda d: not isinstance(d, Redact))
    decisions = [*active_decisions, *new_decisions]
    if not (all_reasons := _find_overridden_decisions(decisions)):
        return None
    already_overridden = _find_overridden_decisions(active_decisions)

    def find_new_reasons(subset: Sequence[Decision]) -> dict[str, str]:
        reasons = _find_overridden_decisions(subset)
        return {id: reason for id, reason in reasons.items() if id not in already_overridden}

    if all_reasons.keys() <= already_overridden.keys():
        return None
    index = bisect_left(
        range(len(decisions)),
        True,
        lo=len(active_decisions),
        key=lambda index: bool(find_new_reasons(decisions[: index + 1])),
    )
    decision, reasons = decisions[index], find_new_reasons(decisions[: index + 1])
    if decision.id not in reasons:
        overridden = next(earlier for earlier in decisions if earlier.id in reasons)
        return Contradiction(decision, reasons[overridden.id], overridden)
    # The shortest prefix with which `decision` is overridden ends in the decision that causes it.
    length = bisect_left(
        range(index),
        True,
        key=lambda length: decision.id in find_new_reasons([*decisions[:length], decision]),
    )
    return Contradiction(decision, reasons[decision.id], decisions[length - 1] if length else None)


def describe_decision(decision: Decision) -> str:
    """Describe a vocabulary decision or a redaction, as in `“mug” is a kind of “cup”`."""
    match decision:
        case TermPairDecision(word=term, target=target):
            return f"“{term}” {_RELATION_TEXTS[decision.kind]} “{target}”"
        case Spell(words=terms, spelling=spelling):
            return f"“{spelling}” replaces {_join_quoted(terms)}"
        case SpellingDecision(words=terms):
            return f"{_join_quoted(terms)} are different terms"
        case Redact(text=text):
            return f"“{text}” is redacted"
    raise TypeError(f"A {decision.kind} decision does not affect the vocabulary.")


def _join_quoted(terms: Sequence[str]) -> str:
    return " and ".join(f"“{term}”" for term in terms)


def _find_overridden_decisions(decisions: Sequence[Decision]) -> dict[str, str]:
    """Return the reason, by id, for each of `decisions` that the vocabulary does not reflect.

    These are the skipped decisions, and each `kind` whose two terms a `same` merges.
    """
    synonym_pairs = {get_decision_keys(d) for d in decisions if isinstance(d, Same)}
    merged_hyponyms = {
        d.id: f'"{d.word}" cannot be both a kind of "{d.target}" and its synonym'
        for d in decisions
        if isinstance(d, KindOf) and get_decision_keys(d) in synonym_pairs
    }
    vocabulary = apply_vocabulary_decisions(sorted(decisions, key=get_application_key))
    return merged_hyponyms | vocabulary.skipped_decisions
