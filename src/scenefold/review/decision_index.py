"""Index the decision log, so that a request reads only the decisions that concern it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from scenefold.core.triplets import TRIPLET
from scenefold.stages.decisions.decision import (
    Add,
    CampaignDecision,
    Decision,
    Redact,
    RowDecision,
    RowKey,
    Shift,
    Swap,
    TripletOverride,
    Undo,
    Watched,
    apply_undos,
    expand_moves,
    get_active_decisions,
    get_application_key,
    get_chronological_key,
)
from scenefold.stages.vocabulary.builder import count_entered_spellings
from scenefold.stages.vocabulary.vocabulary import Term, get_decision_terms, normalize_key

TripletFields = dict[str, str | None]


class DecisionChanges(NamedTuple):
    """The difference between two sets of active decisions."""

    added: Sequence[Decision] = ()
    removed: Sequence[Decision] = ()


NO_CHANGES = DecisionChanges()


class SpellingIndex:
    """A set of terms, grouped by `normalize_key`."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        self._spellings_by_key: dict[Term, set[str]] = defaultdict(set)
        self.update(terms)

    def update(self, terms: Iterable[Term]) -> None:
        """Add `terms`."""
        for role, text in terms:
            self._spellings_by_key[role, normalize_key(text)].add(text)

    def has_other_spelling(self, role: str, text: str) -> bool:
        """Return whether a term of `role` differs from `text` only in case or spacing."""
        spellings = self._spellings_by_key.get((role, normalize_key(text)), ())
        return any(spelling != text for spelling in spellings)


class DecisionIndex:
    """A decision log with its lookup tables. Appending takes time in proportion to what changes.

    Every list is chronological, and includes undone decisions.
    """

    def __init__(self) -> None:
        self.log: list[Decision] = []
        self.active_by_id: dict[str, Decision] = {}
        """The decisions that `apply_undos` would return, in no particular order."""
        self.video_ids_by_entered_text: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        """The videos in which a logged decision sets a column to a text, by (column, text)."""
        self.campaign_log_by_id: dict[str, Decision] = {}
        """The vocabulary decisions and redactions, and the undos that cancel or restore them."""
        self._redaction_log: list[Decision] = []
        self._decisions_by_id: dict[str, list[Decision]] = defaultdict(list)
        self._decisions_by_video: dict[str | None, list[Decision]] = defaultdict(list)
        self._undos_by_target: dict[str | None, list[Decision]] = defaultdict(list)
        self._spelling_counts: Counter[Term] = Counter()
        self._active_counts_by_entry: Counter[str] = Counter()
        self._triplets_by_video: dict[str | None, dict[str, list[TripletFields]]] = {}
        self.spellings = SpellingIndex()
        """The terms that the logged decisions enter or relate."""

    @property
    def entry_count(self) -> int:
        """The number of distinct `get_entry_id` values among the active decisions."""
        return len(self._active_counts_by_entry)

    def extend(self, new_decisions: Sequence[Decision]) -> DecisionChanges:
        """Append `new_decisions`, which are chronological and follow the log; return the effect."""
        changes = self.find_changes(new_decisions)
        for decision in new_decisions:
            self._append(decision)
        for decision in changes.added:
            self.active_by_id[decision.id] = decision
            self._active_counts_by_entry[get_entry_id(decision)] += 1
        for decision in changes.removed:
            del self.active_by_id[decision.id]
            entry_id = get_entry_id(decision)
            self._active_counts_by_entry[entry_id] -= 1
            if not self._active_counts_by_entry[entry_id]:
                del self._active_counts_by_entry[entry_id]
        for decision in (*new_decisions, *changes.added, *changes.removed):
            self._triplets_by_video.pop(decision.video_id, None)
        self._spelling_counts = self.count_entered_spellings(changes)
        return changes

    def find_changes(self, new_decisions: Sequence[Decision]) -> DecisionChanges:
        """Return how appending `new_decisions` would change the active decisions."""
        # Undos link decisions. Only those that are linked to a new one can change their state.
        linked_by_id: dict[str, Decision] = {}
        pending: list[Decision] = [d for d in new_decisions if isinstance(d, Undo)]
        while pending:
            decision = pending.pop()
            neighbors = [
                *self._undos_by_target.get(decision.id, ()),
                *self._undos_by_target.get(decision.batch, ()),
                *(self.get_batch(decision.undoes) if isinstance(decision, Undo) else ()),
            ]
            pending += (neighbor for neighbor in neighbors if neighbor.id not in linked_by_id)
            linked_by_id |= {neighbor.id: neighbor for neighbor in neighbors}
        linked = sorted(linked_by_id.values(), key=get_chronological_key)
        return compare_decisions(self.filter_active(linked), apply_undos([*linked, *new_decisions]))

    def get_batch(self, id: str) -> Sequence[Decision]:
        """Return the logged decisions whose id or batch id is `id`."""
        return self._decisions_by_id.get(id, ())

    def get_video_log(self, video_id: str | None) -> Sequence[Decision]:
        """Return the logged decisions, other than undos, that affect `video_id`."""
        return self._decisions_by_video.get(video_id, ())

    def filter_active(self, decisions: Iterable[Decision]) -> list[Decision]:
        """Return those of the logged `decisions` that are active."""
        return [decision for decision in decisions if decision.id in self.active_by_id]

    def list_campaign_decisions(self, changes: DecisionChanges = NO_CHANGES) -> list[Decision]:
        """Return the vocabulary decisions and redactions that are active after `changes`."""
        decisions = self._list_active(self.campaign_log_by_id.values(), changes)
        return [decision for decision in decisions if isinstance(decision, CampaignDecision)]

    def list_redactions(self, changes: DecisionChanges = NO_CHANGES) -> list[Decision]:
        """Return the redactions that are active after `changes`."""
        return [d for d in self._list_active(self._redaction_log, changes) if isinstance(d, Redact)]

    def list_video_decisions(
        self, video_ids: Iterable[str | None], changes: DecisionChanges = NO_CHANGES
    ) -> list[Decision]:
        """Return the decisions on the rows of `video_ids` that are active after `changes`."""
        video_ids = set(video_ids)
        logged = (d for id in video_ids for d in self.get_video_log(id) if d.video_id == id)
        return [
            decision
            for decision in self._list_active(logged, changes)
            if decision.video_id in video_ids and not isinstance(decision, CampaignDecision)
        ]

    def count_entered_spellings(self, changes: DecisionChanges = NO_CHANGES) -> Counter[Term]:
        """Return `count_entered_spellings` of the decisions that are active after `changes`."""
        added_counts, removed_counts = map(count_entered_spellings, map(expand_moves, changes))
        if added_counts == removed_counts:
            return self._spelling_counts
        return self._spelling_counts + added_counts - removed_counts

    def get_previous_triplets(self, decision: Decision) -> list[TripletFields]:
        """Return the triplet of each row of the logged `decision` just before that decision."""
        if decision.video_id not in self._triplets_by_video:
            self._triplets_by_video[decision.video_id] = self._compute_triplets(decision.video_id)
        return self._triplets_by_video[decision.video_id][decision.id]

    def _compute_triplets(self, video_id: str | None) -> dict[str, list[TripletFields]]:
        """Map the id of each row decision of `video_id` to its rows' triplets just before it.

        A row key holds the triplet as parsed, so earlier rewordings and swaps are replayed.
        """
        overrides: dict[RowKey, TripletFields] = {}
        triplets_by_id: dict[str, list[TripletFields]] = {}
        decisions = (d for d in self.get_video_log(video_id) if d.video_id == video_id)
        for decision in sorted(decisions, key=get_application_key):
            if not isinstance(decision, RowDecision) or isinstance(decision, Watched | Shift):
                continue
            triplets_by_id[decision.id] = triplets = [
                overrides.get(row_key) or {field: getattr(row_key, field) for field in TRIPLET}
                for row_key in decision.rows
            ]
            if isinstance(decision, TripletOverride | Swap) and decision.id in self.active_by_id:
                new_triplets = (apply_to_triplet(decision, triplet) for triplet in triplets)
                overrides.update(zip(decision.rows, new_triplets, strict=True))
        return triplets_by_id

    def _list_active(self, logged: Iterable[Decision], changes: DecisionChanges) -> list[Decision]:
        """Apply `changes` to the active ones of `logged`, then sort them and expand the moves."""
        removed_ids = {decision.id for decision in changes.removed}
        remaining = (d for d in self.filter_active(logged) if d.id not in removed_ids)
        return get_active_decisions([*remaining, *changes.added])

    def _append(self, decision: Decision) -> None:
        self.log.append(decision)
        for id in filter(None, (decision.id, decision.batch)):
            self._decisions_by_id[id].append(decision)
        if isinstance(decision, Undo):
            self._undos_by_target[decision.undoes].append(decision)
            if any(d.id in self.campaign_log_by_id for d in self.get_batch(decision.undoes)):
                self.campaign_log_by_id[decision.id] = decision
            return
        if isinstance(decision, CampaignDecision):
            self.campaign_log_by_id[decision.id] = decision
            self.spellings.update(get_decision_terms(decision))
        if isinstance(decision, Redact):
            self._redaction_log.append(decision)
        video_ids = decision.affected_video_ids
        for video_id in video_ids:
            self._decisions_by_video[video_id].append(decision)
        for column_and_text in _iter_entered_text(decision):
            if column_and_text not in self.video_ids_by_entered_text:
                self.spellings.update([column_and_text])
            self.video_ids_by_entered_text[column_and_text] |= video_ids


def apply_to_triplet(decision: TripletOverride | Swap, triplet: TripletFields) -> TripletFields:
    """Return the triplet that `decision` gives a row that has `triplet`."""
    if isinstance(decision, TripletOverride):
        return dict(decision.triplet)
    return triplet | {
        field: decision.person_id_mapping.get(triplet[field] or "", triplet[field])
        for field in ("subject", "object")
    }


def compare_decisions(old: Iterable[Decision], new: Iterable[Decision]) -> DecisionChanges:
    """Return the changes from `old` to `new`. An edited decision is both removed and added."""
    removed_by_id, added = {decision.id: decision for decision in old}, []
    for decision in new:
        old_decision = removed_by_id.get(decision.id)
        if old_decision is decision or old_decision == decision:
            del removed_by_id[decision.id]
        else:
            added.append(decision)
    return DecisionChanges(added, list(removed_by_id.values()))


def get_entry_id(decision: Decision) -> str:
    """Return the id that the decisions of one history entry share.

    A redaction has its own entry, so that undoing the rest of its batch does not lift it.
    """
    return decision.id if isinstance(decision, Redact) else decision.batch or decision.id


def _iter_entered_text(decision: Decision) -> Iterator[tuple[str, str]]:
    """Yield each (column, text) that `decision` writes into a row."""
    for expanded in expand_moves([decision]):
        if isinstance(expanded, TripletOverride | Add):
            yield from ((column, text) for column, text in vars(expanded.triplet).items() if text)
            yield from (("video_id", id) for id in expanded.affected_video_ids if id)
        elif isinstance(expanded, Swap):
            yield from (("subject", person_id) for person_id in expanded.people)
