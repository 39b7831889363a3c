"""Represent a campaign's synonym groups and the hypernym (`kind`) relation between them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, permutations
from typing import NamedTuple, Self

import pyarrow as pa

from scenefold.core.arrays import map_distinct, set_columns
from scenefold.core.errors import DataError
from scenefold.core.text import parse_person_id, parse_predicate
from scenefold.core.triplets import NOTHING_HAPPENS, ROLES
from scenefold.stages.decisions.decision import Decision, KeepSpelling, Spell, TermPairDecision
from scenefold.stages.ingest.triplets import normalize_nothing_happens
from scenefold.stages.vocabulary.synonym_groups import SynonymGroups

Term = tuple[str, str]
"""A role ("predicate" or "object") and a text."""


class VocabularyEntry(NamedTuple):
    """States that `word` has the `relation` "same", "kind" or "different" to `target`."""

    role: str
    word: str
    relation: str
    target: str


_ENTRY_SCHEMA = pa.schema((name, pa.string()) for name in VocabularyEntry._fields)


class ContradictionError(DataError):
    """A vocabulary entry is invalid, or contradicts earlier entries."""


def normalize_key(term: str) -> str:
    """Return `term` casefolded and without whitespace. Terms with equal keys are treated as one."""
    return "".join(term.casefold().split())


def get_decision_terms(decision: Decision) -> list[Term]:
    """Return the terms that `decision` relates, or [] if it is not a vocabulary decision."""
    match decision:
        case TermPairDecision():
            return [(decision.role, decision.word), (decision.role, decision.target)]
        case Spell():
            return [(decision.field, term) for term in (*decision.words, decision.spelling)]
        case KeepSpelling():
            return [(decision.field, term) for term in decision.words]
    return []


def get_decision_keys(decision: Decision) -> frozenset[Term]:
    """Return the role and `normalize_key` of each term that `decision` relates."""
    return frozenset((role, normalize_key(term)) for role, term in get_decision_terms(decision))


class Vocabulary:
    """Synonym groups, with an acyclic hypernym graph over the groups.

    Labels use a group's canonical term in place of all its members.
    """

    def __init__(self) -> None:
        self.skipped_decisions: dict[str, str] = {}
        """Maps the id of each decision that was not applied to the reason."""
        self._exact_match_terms: set[Term] = set()
        """The terms that were declared different although they have the same `normalize_key`."""
        self._groups = SynonymGroups({})
        self._spellings: dict[Term, list[str]] = {}
        """Maps each key to its known spellings, with the preferred one first."""
        self._decided_spelling_keys: set[Term] = set()
        """The keys whose preferred spelling was set by a decision."""
        self._hypernyms: dict[Term, set[Term]] = {}
        self._groups_with_hyponyms: set[Term] = set()
        """The groups that are a hypernym of another. Only these can be part of a cycle."""
        self._different_entries: set[VocabularyEntry] = set()
        self._different_keys: dict[Term, set[Term]] = {}
        """Maps each group to the keys that were declared different from one of its terms."""

    @classmethod
    def from_decisions(cls, decisions: Iterable[Decision]) -> Self:
        """Build a vocabulary from chronologically sorted active `decisions`.

        A decision that contradicts earlier ones is recorded in `skipped_decisions` instead. So is a
        `different` or `keep_spelling` whose terms other decisions relate, whichever came first.
        """
        vocabulary, decisions = cls(), list(decisions)
        vocabulary._register_exact_match_terms(
            entry for decision in decisions for entry in _convert_to_entries(decision)
        )
        for decision in decisions:
            try:
                vocabulary._apply_decision(decision)
            except ContradictionError as error:
                vocabulary.skipped_decisions[decision.id] = str(error)
        for decision in decisions:
            for entry in _convert_to_entries(decision):
                if entry.relation == "different" and (
                    reason := vocabulary._explain_contradicted(entry)
                ):
                    vocabulary.skipped_decisions.setdefault(decision.id, reason)
        return vocabulary

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """Build a vocabulary from a `table` of entries, without checking for contradictions."""
        vocabulary, entries = cls(), [VocabularyEntry(**row) for row in table.to_pylist()]
        vocabulary._register_exact_match_terms(entries)
        # The `same` entries of a table target canonical terms, so they normally need no merge.
        canonical_keys: dict[Term, Term] = {}
        for role, term, relation, target in entries:
            key, target_key = vocabulary._get_key(role, term), vocabulary._get_key(role, target)
            if relation == "same" and key != target_key:
                canonical_keys.setdefault(key, target_key)
        vocabulary._groups = SynonymGroups(canonical_keys)
        for entry in entries:
            vocabulary._record_entry(entry)
        return vocabulary

    def to_table(self) -> pa.Table:
        """Return the entries of `iter_entries` as a sorted table."""
        return _build_entry_table(self.iter_entries())

    def iter_entries(self) -> Iterator[VocabularyEntry]:
        """Yield a `same` entry per non-canonical spelling, then `kind` and `different` entries."""
        for (role, _), spellings in self._spellings.items():
            canonical_term = self.name(role, spellings[0])
            yield from (
                VocabularyEntry(role, term, "same", canonical_term)
                for term in spellings
                if term != canonical_term
            )
        for group in self._hypernyms:
            for target in self._get_direct_hypernyms(group):
                yield VocabularyEntry(
                    group[0], self._spellings[group][0], "kind", self._spellings[target][0]
                )
        yield from self._different_entries

    def name(self, role: str, word: str) -> str:
        """Return the canonical term that labels use for `word`. An unknown word maps to itself."""
        return self._spellings.get(self._find_group(role, word), [word])[0]

    def kinds(self, role: str, word: str) -> set[str]:
        """Return the canonical terms of all direct and indirect hypernyms of `word`."""
        return {
            self._spellings[group][0]
            for group in self._find_hypernyms(self._find_group(role, word))
        }

    def are_synonyms(self, role: str, term: str, other_term: str) -> bool:
        """Return whether `term` and `other_term` are in the same synonym group."""
        return self._find_group(role, term) == self._find_group(role, other_term)

    def get_different_pairs(self, role: str) -> set[frozenset[str]]:
        """Return the pairs of canonical terms of `role` that were declared different."""
        entries = (entry for entry in self._different_entries if entry.role == role)
        return {
            frozenset({self.name(role, entry.word), self.name(role, entry.target)})
            for entry in entries
        }

    def canonicalize_rows(self, rows: pa.Table) -> pa.Table:
        """Return `rows` with each predicate and object replaced by its canonical term."""
        if not self._spellings:
            return rows
        canonical_columns = {
            role: map_distinct(rows[role], partial(self.name, role), pa.string()) for role in ROLES
        }
        return set_columns(rows, **canonical_columns)

    def add_entry(self, entry: VocabularyEntry) -> bool:
        """Add `entry`, and return whether it was new.

        Raises ContradictionError instead if it is invalid or contradicts earlier entries.
        """
        role, term, relation, target = entry
        for text in (term, target):
            _validate_term(role, text)
        self._register_exact_match_terms([entry])
        source_group, target_group = self._find_group(role, term), self._find_group(role, target)
        if relation == "same":
            is_new = self._validate_synonym(entry)
        elif source_group == target_group:
            raise ContradictionError(f'"{term}" and "{target}" are already synonyms')
        elif relation == "kind":
            if self._is_hyponym(target_group, hypernym=source_group):
                raise ContradictionError(
                    f'"{target}" is a kind of "{term}", so this creates a cycle'
                )
            is_new = target_group not in self._get_direct_hypernyms(source_group)
        else:
            is_new = (
                not {entry, VocabularyEntry(role, target, relation, term)} & self._different_entries
            )
        if is_new:
            self._record_entry(entry)
        return is_new

    def would_relate_different_terms(self, entry: VocabularyEntry) -> bool:
        """Return whether adding the `same` or `kind` entry would contradict a `different` entry."""
        if not self._different_keys:
            return False
        groups = [self._find_group(entry.role, term) for term in (entry.word, entry.target)]
        directions = [groups, groups[::-1]] if entry.relation == "same" else [groups]
        return any(
            narrower in (other_group, *self._find_hypernyms(other_group))
            for narrower, broader in directions
            for group in (broader, *self._find_hypernyms(broader))
            for other_group in map(
                self._groups.get_canonical_key, self._different_keys.get(group, ())
            )
        )

    def select_spellings_by_frequency(self, row_counts: Mapping[Term, int]) -> None:
        """Among terms with the same key, prefer the spelling with the highest of `row_counts`.

        A spelling that was set by a decision stays preferred.
        """
        spellings_by_key = defaultdict(list)
        for (role, term), row_count in row_counts.items():
            spellings_by_key[self._get_key(role, term)].append((row_count, term))
        for key, counted_spellings in spellings_by_key.items():
            if len(counted_spellings) > 1 or key in self._spellings:
                for _, term in counted_spellings:
                    self._register_spelling(key[0], term)
                if key not in self._decided_spelling_keys:
                    self._set_preferred_spelling(
                        key, max(counted_spellings, key=_get_spelling_rank)[1], is_decided=False
                    )

    def to_release_table(
        self, used_terms: Collection[Term], withheld_terms: Iterable[Term]
    ) -> pa.Table:
        """Return the entries for a release: those of `used_terms` and of all their hypernyms.

        One of `withheld_terms` is omitted unless its group is in use, and its hyponyms are linked
        directly to its hypernyms. A `different` entry is omitted if other entries contradict it.
        """
        entries = {
            VocabularyEntry(role, term, "same", self.name(role, term)) for role, term in used_terms
        }
        canonical_terms = {(entry.role, entry.target) for entry in entries}
        entries = {entry for entry in entries if entry.word != entry.target}
        published_terms = canonical_terms | set(used_terms)
        for entry in self._different_entries:
            source_term, target_term = (entry.role, entry.word), (entry.role, entry.target)
            is_published = {source_term, target_term} <= published_terms
            if is_published and not self._explain_contradicted(entry):
                entries.add(entry)

        groups = {self._find_group(*canonical_term) for canonical_term in canonical_terms}
        hidden_groups = {self._get_key(*term) for term in withheld_terms} - groups
        for group in groups.union(*map(self._find_hypernyms, groups)) - hidden_groups:
            for target in (
                self._find_hypernyms(group, traversable_groups=hidden_groups) - hidden_groups
            ):
                spellings = self._spellings[group][0], self._spellings[target][0]
                entries.add(VocabularyEntry(group[0], spellings[0], "kind", spellings[1]))
        return _build_entry_table(entries)

    def _explain_contradicted(self, entry: VocabularyEntry) -> str | None:
        """Return the reason why the terms of the `different` entry are related, or None.

        Terms with equal keys may be a kind of each other, because only this entry separates them.
        """
        role, term, _, target = entry
        if self.are_synonyms(role, term, target):
            return f'"{term}" and "{target}" cannot be both synonyms and different'
        if normalize_key(term) != normalize_key(target):
            for narrower, broader in ((term, target), (target, term)):
                if self._is_hyponym(*(self._find_group(role, t) for t in (narrower, broader))):
                    return f'"{narrower}" cannot be both a kind of "{broader}" and different'
        return None

    def _apply_decision(self, decision: Decision) -> None:
        match decision:
            case Spell():
                if not decision.is_substitution:
                    for term in decision.words:
                        self._validate_rename(decision.field, term, decision.spelling)
                self._rename_groups(decision.field, decision.words, decision.spelling)
            case KeepSpelling():
                for entry in _convert_to_entries(decision):
                    self._record_difference(entry)
            case TermPairDecision():
                self.add_entry(*_convert_to_entries(decision))

    def _rename_groups(self, role: str, canonical_terms: Collection[str], new_term: str) -> None:
        """Merge the groups of `canonical_terms` under `new_term`, which may be a member."""
        keys = {self._register_spelling(role, term) for term in canonical_terms}
        groups = {key for key in keys if self._groups.get_canonical_key(key) == key}
        key = self._register_spelling(role, new_term)
        existing_group = self._groups.get_canonical_key(key)
        target_group = key if existing_group in groups else existing_group
        for group in groups:
            self._merge_groups(group, target_group)
        self._set_preferred_spelling(key, new_term, is_decided=True)

    def _validate_rename(self, role: str, term: str, new_term: str) -> None:
        for text in (term, new_term):
            _validate_term(role, text)
        if not self.are_synonyms(role, term, new_term):
            self._validate_synonym(VocabularyEntry(role, term, "same", new_term))

    def _validate_synonym(self, entry: VocabularyEntry) -> bool:
        """Return whether the `same` entry is new. Raise ContradictionError if it is invalid."""
        role, term, _, target = entry
        source_group, target_group = self._find_group(role, term), self._find_group(role, target)
        key = self._get_key(role, term)
        if term != target and key == self._get_key(role, target):
            return key not in self._decided_spelling_keys or self._spellings[key][0] != target
        if key != source_group:
            if source_group == target_group:
                return False
            raise ContradictionError(f'"{term}" is already the same as "{self.name(role, term)}"')
        if source_group == target_group:
            raise ContradictionError(
                f'"{target}" already maps to "{term}", so this creates a cycle'
            )
        # A term may become a synonym of its direct hypernym, if no other group lies between them.
        other_hypernyms = self._get_direct_hypernyms(source_group) - {target_group}
        if self._is_hyponym(target_group, hypernym=source_group) or any(
            self._is_hyponym(hypernym, hypernym=target_group) for hypernym in other_hypernyms
        ):
            raise ContradictionError(
                f'one of "{term}" and "{target}" is a kind of the other, so this creates a cycle'
            )
        return True

    def _record_entry(self, entry: VocabularyEntry) -> None:
        source_key = self._register_spelling(entry.role, entry.word)
        target_key = self._register_spelling(entry.role, entry.target)
        source_group, target_group = map(self._groups.get_canonical_key, (source_key, target_key))
        if entry.relation == "same":
            self._merge_groups(source_group, target_group)
            if source_key == target_key or target_key not in self._decided_spelling_keys:
                self._set_preferred_spelling(target_key, entry.target, is_decided=True)
        elif entry.relation == "kind":
            self._hypernyms.setdefault(source_group, set()).add(target_key)
            self._groups_with_hyponyms.add(target_group)
        else:
            self._record_difference(entry)

    def _record_difference(self, entry: VocabularyEntry) -> None:
        self._different_entries.add(entry)
        for term, other_term in permutations((entry.word, entry.target)):
            other_keys = self._different_keys.setdefault(self._find_group(entry.role, term), set())
            other_keys.add(self._get_key(entry.role, other_term))

    def _register_exact_match_terms(self, entries: Iterable[VocabularyEntry]) -> None:
        for role, term, relation, target in entries:
            if (
                relation == "different"
                and term != target
                and normalize_key(term) == normalize_key(target)
            ):
                self._exact_match_terms |= {(role, term), (role, target)}

    def _get_key(self, role: str, term: str) -> Term:
        # Normalized keys contain no space, so the prefixed exact-match keys cannot collide.
        is_exact_match = (role, term) in self._exact_match_terms or (
            role == "object" and parse_person_id(term)
        )
        return role, f" {term}" if is_exact_match else normalize_key(term)

    def _register_spelling(self, role: str, term: str) -> Term:
        """Add `term` to the known spellings of its key, and return the key."""
        key = self._get_key(role, term)
        if term not in self._spellings.setdefault(key, []):
            self._spellings[key].append(term)
        return key

    def _set_preferred_spelling(self, key: Term, spelling: str, is_decided: bool) -> None:
        self._spellings[key].sort(key=lambda candidate: candidate != spelling)
        if is_decided:
            self._decided_spelling_keys.add(key)

    def _find_group(self, role: str, term: str) -> Term:
        return self._groups.get_canonical_key(self._get_key(role, term))

    def _merge_groups(self, group: Term, target_group: Term) -> None:
        if group != target_group:
            self._groups.merge(group, target_group)
            if group in self._groups_with_hyponyms:
                self._groups_with_hyponyms.add(target_group)
            for keys_by_group in (self._hypernyms, self._different_keys):
                if keys := keys_by_group.pop(group, None):
                    keys_by_group.setdefault(target_group, set()).update(keys)

    def _is_hyponym(self, group: Term, hypernym: Term) -> bool:
        return hypernym in self._groups_with_hyponyms and hypernym in self._find_hypernyms(group)

    def _get_direct_hypernyms(self, group: Term) -> set[Term]:
        return set(map(self._groups.get_canonical_key, self._hypernyms.get(group, ()))) - {group}

    def _find_hypernyms(
        self, group: Term, traversable_groups: Collection[Term] | None = None
    ) -> set[Term]:
        """Return the transitive hypernyms of `group`.

        If `traversable_groups` is given, the search continues only from the hypernyms in it.
        """
        hypernyms: set[Term] = set()
        pending = [group]
        while pending:
            new_groups = self._get_direct_hypernyms(pending.pop()) - hypernyms - {group}
            hypernyms |= new_groups
            pending += (
                hypernym
                for hypernym in new_groups
                if traversable_groups is None or hypernym in traversable_groups
            )
        return hypernyms


def _convert_to_entries(decision: Decision) -> list[VocabularyEntry]:
    if isinstance(decision, TermPairDecision):
        return [VocabularyEntry(decision.role, decision.word, decision.kind, decision.target)]
    if isinstance(decision, KeepSpelling):
        pairs = combinations(sorted(set(decision.words)), 2)
        return [
            VocabularyEntry(decision.field, term, "different", target) for term, target in pairs
        ]
    return []


def _validate_term(role: str, text: str) -> None:
    """Raise ContradictionError if `text` is a person id or marks an empty value."""
    if role == "object" and parse_person_id(text):
        raise ContradictionError(f'"{text}" is a person id, not a vocabulary term')
    is_nothing_happens = role == "predicate" and normalize_nothing_happens(text) == NOTHING_HAPPENS
    if is_nothing_happens or parse_predicate(text) is None:
        raise ContradictionError(f'"{text}" marks an empty value, and is not a vocabulary term')


def _get_spelling_rank(counted_spelling: tuple[int, str]) -> tuple[int, bool, bool, int, str]:
    """Return a sort key that prefers more rows, then normal spacing, lowercase, and longer text."""
    row_count, term = counted_spelling
    return row_count, term == " ".join(term.split()), term.islower(), len(term), term


def _build_entry_table(entries: Iterable[VocabularyEntry]) -> pa.Table:
    return pa.Table.from_pylist([entry._asdict() for entry in sorted(entries)], _ENTRY_SCHEMA)
