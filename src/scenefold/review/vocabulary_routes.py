"""Serve the data of the Words screen: pending vocabulary proposals and synonym groups."""

from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter

from scenefold.core.text import normalize_text
from scenefold.core.triplets import Role
from scenefold.review.group_index import GroupIndex
from scenefold.review.models import (
    GroupDetail,
    GroupPage,
    PageLimit,
    Proposal,
    ProposalPage,
    SpellRequest,
    UndoRequest,
)
from scenefold.review.session import ReviewSession, SessionProvider
from scenefold.stages.vocabulary.proposals import (
    INFLECTION_REASON,
    format_proposal_keys,
    propose_queue_relations,
    propose_relations,
    sort_near_certain_first,
)
from scenefold.stages.vocabulary.scoring import HIGH_PROBABILITY
from scenefold.stages.vocabulary.vocabulary import (
    normalize_key,
)


def create_router(acquire_session: SessionProvider) -> APIRouter:
    """Create the read-only routes under `/api/words`."""
    router = APIRouter(prefix="/api/words")

    # In both functions, `revision` is only a cache key.
    @lru_cache(maxsize=1)
    def get_cached_groups(session: ReviewSession, revision: str) -> GroupIndex:
        return GroupIndex(session)

    @lru_cache(maxsize=1)
    def get_cached_proposals(session: ReviewSession, revision: str) -> pa.Table:
        proposals = propose_relations(session.snapshot.cooccurrences, session.vocabulary)
        return _add_keys(sort_near_certain_first(proposals))

    @router.get("/proposals")
    def list_proposals(
        search: str = "", limit: PageLimit = 100, open_key: str = ""
    ) -> ProposalPage:
        """List the first `limit` matches, and further ones up to the proposal `open_key`."""
        with acquire_session() as session:
            proposals = get_cached_proposals(session, session.revision)
            if open_key and pc.index(proposals["key"], open_key).as_py() < 0:
                proposals = pa.concat_tables([_find_queue_proposal(session, open_key), proposals])
            matches = _search_proposals(proposals, search)
            limit = max(limit, pc.index(matches["key"], open_key).as_py() + 1)
            return ProposalPage(
                revision=session.revision,
                latest_decision_time=session.latest_decision_time,
                proposals=_convert_proposals(matches[:limit]),
                total_count=len(matches),
                inflection_count=len(_select_inflection_proposals(proposals)),
                unbuilt_decision_count=session.unbuilt_decision_count,
            )

    @router.get("/inflections")
    def list_inflections() -> list[Proposal]:
        with acquire_session() as session:
            proposals = get_cached_proposals(session, session.revision)
            return _convert_proposals(_select_inflection_proposals(proposals))

    @router.get("/groups")
    def list_groups(search: str = "", role: str = "", limit: PageLimit = 100) -> GroupPage:
        with acquire_session() as session:
            groups = get_cached_groups(session, session.revision)
            matches = groups.search(search, role)
            return GroupPage(
                groups=list(map(groups.serialize_summary, matches[:limit])),
                total_count=len(matches),
            )

    @router.get("/group")
    def get_group(role: Role, term: str) -> GroupDetail:
        with acquire_session() as session:
            groups = get_cached_groups(session, session.revision)
            return groups.serialize_detail(role, normalize_text(term))

    @router.get("/detach-requests")
    def get_detach_requests(role: Role, term: str) -> list[UndoRequest | SpellRequest]:
        with acquire_session() as session:
            return get_cached_groups(session, session.revision).build_detach_requests(role, term)

    return router


def _add_keys(proposals: pa.Table) -> pa.Table:
    return proposals.append_column("key", format_proposal_keys(proposals))


def _find_queue_proposal(session: ReviewSession, key: str) -> pa.Table:
    """Return the review queue's proposal with `key`, if there is one.

    The queue considers only frequent terms, so it can choose another target than the full list.
    """
    proposals = propose_queue_relations(session.snapshot.cooccurrences, session.vocabulary)
    return _add_keys(proposals).filter(pc.field("key") == key)


def _convert_proposals(proposals: pa.Table) -> list[Proposal]:
    return [
        Proposal(**proposal, is_likely=proposal["likelihood"] >= HIGH_PROBABILITY)
        for proposal in proposals.to_pylist()
    ]


def _select_inflection_proposals(proposals: pa.Table) -> pa.Table:
    return proposals.filter(pc.field("why") == INFLECTION_REASON)


def _search_proposals(proposals: pa.Table, query: str) -> pa.Table:
    """Return the `proposals` whose `word` or `target` contains `query`, after normalization."""
    if not (query_key := normalize_key(normalize_text(query))):
        return proposals
    pairs = zip(proposals["word"].to_pylist(), proposals["target"].to_pylist(), strict=True)
    is_match = [
        query_key in normalize_key(term) or query_key in normalize_key(target)
        for term, target in pairs
    ]
    return proposals.filter(pa.array(is_match, pa.bool_()))
