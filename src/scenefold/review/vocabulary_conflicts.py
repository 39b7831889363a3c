"""Refuse vocabulary decisions that conflict with concurrent or earlier ones."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from scenefold.review.error_handlers import DecisionConflictError
from scenefold.review.models import DecisionConflict
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.decision import (
    Decision,
    Different,
    Same,
    Spell,
    TermPairDecision,
    Undo,
    VocabularyDecision,
    apply_undos,
)
from scenefold.stages.vocabulary.builder import apply_vocabulary_decisions
from scenefold.stages.vocabulary.contradictions import describe_decision, find_contradiction
from scenefold.stages.vocabulary.vocabulary import (
    ContradictionError,
    Term,
    get_decision_keys,
    normalize_key,
)


def check_vocabulary_decisions(
    session: ReviewSession, decisions: Sequence[Decision], last_seen_decision_time: datetime | None
) -> None:
    """Raise unless `decisions` can be appended to the log. The caller holds the log's lock.

    Raises DecisionConflictError if they make, undo or restore a vocabulary decision that overlaps
    a change after `last_seen_decision_time`, or that contradicts an active decision. Raises
    ContradictionError if one is invalid on its own.
    """
    targets = (target for d in decisions for target in session.history.resolve_undos([d]))
    if not any(isinstance(target, VocabularyDecision) for target in targets):
        return
    log = list(session.decisions.campaign_log_by_id.values())
    seen_log = [d for d in log if last_seen_decision_time and d.at <= last_seen_decision_time]
    seen, current, updated = (
        {decision.id: decision for decision in apply_undos(history)}
        for history in (seen_log, log, [*log, *decisions])
    )
    changes = _list_changes(current, updated)
    # The reviewer has seen a decision that the request itself undoes or restores.
    changed_ids = {decision.id for decision in changes}
    unseen_changes = [d for d in _list_changes(seen, current) if d.id not in changed_ids]
    if overlap := _find_overlap(unseen_changes[::-1], changes):
        unseen, change = overlap
        if unseen.id not in current:
            raise _build_undone_error(unseen, log)
        raise _build_concurrent_error(unseen, change if change.id in updated else None)

    remaining = [decision for decision in current.values() if decision.id in updated]
    _check_undone_synonyms_separate([d for d in changes if d.id not in updated], remaining)
    contradiction = find_contradiction(remaining, [d for d in changes if d.id in updated])
    if contradiction is None:
        return
    earlier = contradiction.earlier_decision
    if earlier is None or earlier.id not in current:
        raise ContradictionError(f"{contradiction.reason}.")
    can_replace = isinstance(earlier, VocabularyDecision)
    raise DecisionConflictError(
        contradiction.describe(), DecisionConflict(decision_id=earlier.id, can_replace=can_replace)
    )


def _check_undone_synonyms_separate(
    undone: Sequence[Decision], remaining: Sequence[Decision]
) -> None:
    """Raise DecisionConflictError if a `spell` in `remaining` keeps an `undone` synonym merged.

    A `spell` that makes a member canonical also merges that member with the old canonical term.
    """
    synonyms = [decision for decision in undone if isinstance(decision, Same)]
    spells = [decision for decision in remaining if isinstance(decision, Spell)]
    if not (synonyms and spells):
        return
    with_spells = apply_vocabulary_decisions(remaining)
    without_spells = apply_vocabulary_decisions([d for d in remaining if not isinstance(d, Spell)])
    for synonym in synonyms:
        role, terms = synonym.role, (synonym.word, synonym.target)
        if without_spells.are_synonyms(role, *terms) or not with_spells.are_synonyms(role, *terms):
            continue
        for spell in reversed(spells):
            is_later = spell.field == role and spell.at > synonym.at
            if is_later and with_spells.are_synonyms(role, spell.spelling, synonym.word):
                raise DecisionConflictError(
                    f"{spell.by} decided: {describe_decision(spell)}. That keeps “{synonym.word}” "
                    f"and “{synonym.target}” merged, so undo it first, or remove one of them from "
                    "the group on the Words screen.",
                    DecisionConflict(decision_id=spell.id, can_replace=False),
                )


def _list_changes(before: dict[str, Decision], after: dict[str, Decision]) -> list[Decision]:
    """Return the decisions that are in only one of `before` and `after`, the removed ones first."""
    return [d for id, d in (before | after).items() if (id in before) != (id in after)]


def _find_overlap(
    unseen_changes: Sequence[Decision], changes: Sequence[Decision]
) -> tuple[Decision, Decision] | None:
    """Return the first of `unseen_changes` that overlaps one of `changes`, and that one."""
    changes_by_key = defaultdict(list)
    for change in changes:
        for key in get_decision_keys(change):
            changes_by_key[key].append(change)
    pairs = (
        (unseen, change)
        for unseen in unseen_changes
        for key in sorted(get_decision_keys(unseen))
        for change in changes_by_key[key]
    )
    return next((pair for pair in pairs if _do_overlap(*pair)), None)


def _do_overlap(left: Decision, right: Decision) -> bool:
    """Return whether two decisions relate the same terms, or one replaces a term of the other.

    Two synonyms of one target do not overlap, so reviewers can extend a group concurrently.
    """
    left_keys, right_keys = get_decision_keys(left), get_decision_keys(right)
    return bool(
        len(left_keys & right_keys) > 1
        or left_keys & _get_replaced_keys(right)
        or right_keys & _get_replaced_keys(left)
    )


def _get_replaced_keys(decision: Decision) -> frozenset[Term]:
    """Return the keys of the terms whose canonical term `decision` changes."""
    if isinstance(decision, Same):
        return frozenset({(decision.role, normalize_key(decision.word))})
    return get_decision_keys(decision) if isinstance(decision, Spell) else frozenset()


def _build_undone_error(undone: Decision, log: Sequence[Decision]) -> DecisionConflictError:
    undo = next(
        d for d in reversed(log) if isinstance(d, Undo) and d.undoes in (undone.id, undone.batch)
    )
    return DecisionConflictError(
        f"{undo.by} has just undone: {describe_decision(undone)}. Review the terms again.",
        DecisionConflict(decision_id=undo.id, can_replace=False),
    )


def _build_concurrent_error(unseen: Decision, added: Decision | None) -> DecisionConflictError:
    """Return the error for the `unseen` decision. An `added` answer on its pair may replace it."""
    message, can_replace = f"{unseen.by} has just decided: {describe_decision(unseen)}.", False
    if not (
        isinstance(unseen, TermPairDecision)
        and isinstance(added, TermPairDecision)
        and get_decision_keys(unseen) == get_decision_keys(added)
    ):
        message += " Review the terms again."
    elif unseen.kind == added.kind and (isinstance(added, Different) or unseen.word == added.word):
        message += " Your answer is the same, so it was not recorded again."
    else:
        can_replace = True
    return DecisionConflictError(
        message, DecisionConflict(decision_id=unseen.id, can_replace=can_replace)
    )
