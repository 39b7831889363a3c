"""Search and describe the synonym groups for the Words screen."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.intervals import convert_to_seconds
from scenefold.core.text import normalize_text
from scenefold.core.triplets import ROLES, Role
from scenefold.review.models import (
    ExampleRow,
    GroupDetail,
    GroupMember,
    GroupSummary,
    SpellRequest,
    TermRelation,
    UndoRequest,
)
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.decision import Decision, Different, KindOf, Same, Spell
from scenefold.stages.vocabulary.proposals import (
    count_rows_by_term,
)
from scenefold.stages.vocabulary.vocabulary import (
    Term,
    Vocabulary,
    get_decision_terms,
    normalize_key,
)

_MAX_COOCCURRING_TERMS = 8


class GroupIndex:
    """An index of the campaign's synonym groups at one session revision.

    Each group is identified by its (role, canonical term) pair.
    """

    def __init__(self, session: ReviewSession) -> None:
        self._session, canonicalize = session, session.vocabulary.name
        usages = session.snapshot.cooccurrences.wordings
        self._row_counts: dict[Term, int] = {
            (role, term): row_count
            for role in ROLES
            for term, row_count in count_rows_by_term(usages, role).items()
        }
        self._terms_by_group: dict[Term, list[str]] = defaultdict(list)
        self._decisions_by_group: dict[Term, list[Decision]] = defaultdict(list)
        for role, term in self._row_counts:
            self._terms_by_group[role, canonicalize(role, term)].append(term)
        for role, source, _, target in session.vocabulary.iter_entries():
            for term in (source, target):
                if (role, term) not in self._row_counts:
                    self._row_counts[role, term] = 0
                    self._terms_by_group[role, canonicalize(role, term)].append(term)
        for decision in session.decisions.list_campaign_decisions():
            if decision.id not in session.vocabulary.skipped_decisions:
                for group in {
                    (role, canonicalize(role, term)) for role, term in get_decision_terms(decision)
                }:
                    self._decisions_by_group[group].append(decision)
        self._groups_by_frequency = sorted(
            self._terms_by_group, key=lambda group: (-self._count_group_rows(group), group)
        )

    def search(self, query: str, role: str = "") -> list[Term]:
        """Return the groups (of `role`, if given) with a term that contains `query`.

        Exact matches come first, then the groups with the most rows.
        """
        query_key = normalize_key(normalize_text(query))
        keys_by_group = {
            group: [normalize_key(term) for term in self._terms_by_group[group]]
            for group in self._groups_by_frequency
            if role in ("", group[0])
        }
        matches = [
            group for group, keys in keys_by_group.items() if any(query_key in key for key in keys)
        ]
        return sorted(matches, key=lambda group: query_key not in keys_by_group[group])

    def serialize_summary(self, group: Term) -> GroupSummary:
        """Serialize `group` with its row count and its terms."""
        role, canonical_term = group
        return GroupSummary(
            role=role,
            canonical_term=canonical_term,
            row_count=self._count_group_rows(group),
            terms=self._list_terms_by_frequency(group),
        )

    def serialize_detail(self, role: Role, term: str) -> GroupDetail:
        """Serialize the group of `term` with example rows, relations and co-occurring terms."""
        group: Term = role, self._session.vocabulary.name(role, term)
        if group not in self._terms_by_group:  # Fall back to a case-insensitive match.
            matches = (
                candidate
                for candidate in self._terms_by_group
                if (candidate[0], normalize_key(candidate[1])) == (role, normalize_key(term))
            )
            group = next(matches, group)
        canonical_term, terms = group[1], self._list_terms_by_frequency(group)
        decisions, history = self._decisions_by_group.get(group, []), self._session.history
        return GroupDetail(
            role=role,
            canonical_term=canonical_term,
            row_count=self._count_group_rows(group),
            members=[
                GroupMember(
                    term=member,
                    row_count=self._row_counts[role, member],
                    example=self._find_example_row(role, member),
                    can_detach=normalize_key(member) != normalize_key(canonical_term),
                )
                for member in terms
            ],
            relations=[
                TermRelation(decision_id=d.id, term=d.word, relation=d.kind, target=d.target)
                for d in decisions
                if isinstance(d, KindOf | Different)
            ],
            cooccurring_terms=self._find_cooccurring_terms(role, terms),
            latest_decision=history.build_entry(decisions[-1:]) if decisions else None,
        )

    def build_detach_requests(self, role: Role, term: str) -> list[UndoRequest | SpellRequest]:
        """Return the decision requests that remove `term`, and no other term, from its group."""
        canonical_term, term_key = self._session.vocabulary.name(role, term), normalize_key(term)
        undone_ids = {
            decision.id
            for decision in self._decisions_by_group.get((role, canonical_term), [])
            if isinstance(decision, Same | Spell)
            and any(normalize_key(member) == term_key for _, member in get_decision_terms(decision))
        }
        requests: list[UndoRequest | SpellRequest] = [
            UndoRequest(undoes=id) for id in sorted(undone_ids)
        ]
        vocabulary_after_undo = Vocabulary.from_decisions(
            d for d in self._session.decisions.list_campaign_decisions() if d.id not in undone_ids
        )
        remaining_members = (
            member
            for member in self._terms_by_group.get((role, canonical_term), [])
            if normalize_key(member) != term_key
        )
        subgroups = {vocabulary_after_undo.name(role, member) for member in remaining_members}
        if set(map(normalize_key, subgroups)) - {normalize_key(canonical_term)}:
            requests.append(
                SpellRequest(field=role, words=sorted(subgroups), spelling=canonical_term)
            )
        return requests

    def _list_terms_by_frequency(self, group: Term) -> list[str]:
        terms = self._terms_by_group.get(group, [])
        return sorted(terms, key=lambda term: (-self._row_counts[group[0], term], term))

    def _count_group_rows(self, group: Term) -> int:
        return sum(self._row_counts[group[0], term] for term in self._terms_by_group.get(group, []))

    def _find_cooccurring_terms(self, role: str, terms: list[str]) -> list[str]:
        """Return the canonical terms of the other role that occur most often with `terms`."""
        (other_role,) = set(ROLES) - {role}
        usages = self._session.snapshot.cooccurrences.wordings
        usages = usages.filter(pc.field(role).isin(pa.array(terms, pa.string())))
        top_counts = count_rows_by_term(usages, other_role).most_common(_MAX_COOCCURRING_TERMS)
        canonicalize = self._session.vocabulary.name
        return list(dict.fromkeys(canonicalize(other_role, term) for term, _ in top_counts))

    def _find_example_row(self, role: str, term: str) -> ExampleRow | None:
        """Return an example of the most frequent usage of `term`, preferring videos with a file."""
        usages = self._session.snapshot.cooccurrences.wordings.filter(pc.field(role) == term)
        usages = usages.sort_by([("rows", "descending"), ("video_id", "ascending")])
        video_paths, video_ids = self._session.snapshot.video_paths, usages["video_id"].to_pylist()
        index = next((index for index, id in enumerate(video_ids) if id in video_paths), 0)
        examples = convert_to_seconds(usages[index : index + 1]).to_pylist()
        return next(
            (ExampleRow(**row, has_file=row["video_id"] in video_paths) for row in examples), None
        )
