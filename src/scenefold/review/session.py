"""Apply the current decision log to the last build's rows.

Videos are resolved by the same code as in a build, so the page shows what the next build will
publish.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.errors import DataError
from scenefold.core.triplets import ROLES
from scenefold.review.build_snapshot import BuildSnapshot, VideoId, get_build_timestamp
from scenefold.review.decision_index import (
    NO_CHANGES,
    DecisionChanges,
    DecisionIndex,
    SpellingIndex,
    compare_decisions,
)
from scenefold.review.history import DecisionHistory, normalize_for_search, strip_row_suffix
from scenefold.review.live_queue import LiveQueue
from scenefold.review.row_locations import add_item_locations
from scenefold.stages.decisions.decision import (
    Add,
    CampaignDecision,
    Decision,
    SpanOverride,
    SpellingDecision,
    Swap,
    TripletOverride,
    VideoOverride,
    expand_moves,
    get_application_key,
)
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.decisions.row_status import apply_and_validate_decisions
from scenefold.stages.decisions.row_validator import RowValidator
from scenefold.stages.queue.items import build_stale_items, build_vocabulary_items
from scenefold.stages.resolve import ResolvedVideos, resolve_videos
from scenefold.stages.validate.validator import Validator
from scenefold.stages.vocabulary.builder import (
    build_vocabulary,
    count_entered_spellings,
    find_invalid_hypernyms,
    find_stale_vocabulary_decisions,
)
from scenefold.stages.vocabulary.proposals import format_queue_proposals
from scenefold.stages.vocabulary.term_counts import convert_to_counter, sum_term_counts
from scenefold.stages.vocabulary.vocabulary import Term, Vocabulary
from scenefold.workspace import Workspace, decision_log
from scenefold.workspace.expectations import load_custom_rules
from scenefold.workspace.videos.inventory import get_file_fingerprint


class ReviewSession:
    """The last build's snapshot, with the current decisions, vocabulary and review queue.

    Not thread-safe. Call `refresh` before each use.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.decisions = DecisionIndex()
        self._log_reader = decision_log.LogReader(workspace.decisions)
        self._load_build()
        self.refresh()

    def _load_build(self) -> None:
        self.workspace = Workspace.open(self.workspace.root)
        self.snapshot = BuildSnapshot(self.workspace)
        videos = self.snapshot.videos
        self._row_validator = RowValidator(Validator(), videos, videos)
        self.durations_ms: dict[str, int] = dict(
            zip(videos["video_id"].to_pylist(), videos["duration_ms"].to_pylist(), strict=True)
        )
        self._submitted_spellings = SpellingIndex(convert_to_counter(self.snapshot.term_counts))
        self.revision = ""
        """An opaque token that changes with every build, decision and custom rule edit."""

    def refresh(self) -> None:
        """Load any newer build, custom rules and decisions."""
        if get_build_timestamp(self.workspace) not in (None, self.snapshot.build_timestamp):
            self._load_build()
        rule_paths = sorted(self.workspace.expectations.glob("*.json"))
        rule_fingerprints = list(map(get_file_fingerprint, rule_paths))
        changes = self._read_log_changes()
        fingerprints = *rule_fingerprints, *self._log_reader.fingerprints.values()
        revision = str(hash((self.snapshot.build_timestamp, fingerprints)))
        if revision == self.revision:
            return
        # The revision is set last, so that the call after an error starts from the build again.
        old_revision, self.revision = self.revision, ""
        if self._refresh_row_validator() or not old_revision:
            self._apply_unbuilt_decisions()
        else:
            self._apply_changes(changes)
        self.history = DecisionHistory(self.decisions, self.vocabulary, self.durations_ms)
        self.revision = revision

    def _read_log_changes(self) -> DecisionChanges:
        """Update `decisions` from the log files, and return how the active decisions changed."""
        decisions, is_whole_log = self._log_reader.read()
        if not is_whole_log:
            return self.decisions.extend(decisions)
        old_decisions, self.decisions = self.decisions.active_by_id.values(), DecisionIndex()
        return compare_decisions(old_decisions, self.decisions.extend(decisions).added)

    def _apply_unbuilt_decisions(self) -> None:
        """Reset the queue and the vocabulary to the build's, then apply what has changed since."""
        built_ids = set(self.snapshot.decisions["decision"].to_pylist())
        built = [d for d in expand_moves(self.decisions.log) if d.id in built_ids]
        changes = compare_decisions(built, expand_moves(self.decisions.active_by_id.values()))
        self._queue = LiveQueue(self.snapshot.queue)
        self.vocabulary = self._build_vocabulary(DecisionChanges(changes.removed, changes.added))
        self._unbuilt_ids = built_ids - {decision.id for decision in built}
        """The ids of the decisions that are active either in the build or now, but not in both."""
        # A decision that was deleted from the log could have affected any video.
        self._outdated_video_ids = set(self._list_video_ids() if self._unbuilt_ids else ())
        """The videos whose items in `_queue` do not reflect the decisions yet."""
        self._validate_built_values(built)
        self._apply_changes(changes)

    def _validate_built_values(self, built: Sequence[Decision]) -> None:
        """Cache the validation of the values that the `built` decisions and the vocabulary set.

        One run of the rules for all of them saves a run for each video that is opened.
        """
        decisions = [d for d in built if isinstance(d, SpanOverride | TripletOverride | Swap | Add)]
        terms = {(e.role, e.word) for e in self.vocabulary.iter_entries() if e.relation == "same"}
        if decisions or terms:
            apply_and_validate_decisions(
                self.snapshot.read_changed_rows(terms),
                sorted(decisions, key=get_application_key),
                self.vocabulary.canonicalize_rows,
                self._row_validator,
            )

    def _apply_changes(self, changes: DecisionChanges) -> None:
        """Update the vocabulary for `changes`, and mark the affected videos as outdated."""
        added, removed = map(expand_moves, changes)
        self._unbuilt_ids ^= {d.id for d in added} ^ {d.id for d in removed}
        changed = [*added, *removed]
        video_ids = {
            video_id
            for decision in changed
            if not isinstance(decision, CampaignDecision)
            for video_id in decision.affected_video_ids
        }
        changed_terms: set[Term] = set()
        if self._may_change_vocabulary(changed):
            old_entries = set(self.vocabulary.iter_entries())
            self.vocabulary = self._build_vocabulary()
            changed_entries = old_entries ^ set(self.vocabulary.iter_entries())
            changed_terms = {(entry.role, entry.word) for entry in changed_entries}
            video_ids |= self._find_videos_with_terms(changed_terms)
        if matcher := RedactionMatcher(changed):
            rows = self.read_submitted_text()
            rows = rows.filter(matcher.search_columns(rows.columns).is_valid())
            video_ids.update(rows["video_id"].unique().to_pylist())
            video_ids |= self.find_videos_with_entered_text(matcher)
        # A row that has moved is still referenced by the id of its original video.
        video_ids |= {
            decision.to_video
            for video_id in video_ids
            for decision in self.decisions.get_video_log(video_id)
            if isinstance(decision, VideoOverride) and decision.video_id == video_id
        }
        if changed_terms or self._may_change_vocabulary_items(changed):
            video_ids.add(None)
        self._outdated_video_ids |= video_ids

    def _may_change_vocabulary(self, decisions: Sequence[Decision]) -> bool:
        """Return whether one of `decisions` is campaign-wide, or enters a term with two spellings.

        The number of uses matters only for choosing among the spellings of a term.
        """
        terms = count_entered_spellings(decisions)
        indexes = SpellingIndex(terms), self.decisions.spellings, self._submitted_spellings
        return any(isinstance(decision, CampaignDecision) for decision in decisions) or any(
            index.has_other_spelling(*term) for term in terms for index in indexes
        )

    def _may_change_vocabulary_items(self, decisions: Sequence[Decision]) -> bool:
        """Return whether one of `decisions` is campaign-wide, or enters a term of a `spell`.

        A spelling decision is stale while nothing uses its terms.
        """
        if any(isinstance(decision, CampaignDecision) for decision in decisions):
            return True
        entered_terms = count_entered_spellings(decisions)
        return bool(entered_terms) and any(
            (decision.field, term) in entered_terms
            for decision in self.decisions.list_campaign_decisions()
            if isinstance(decision, SpellingDecision)
            for term in decision.words
        )

    def get_queue(self) -> LiveQueue:
        """Return the review queue, after resolving the videos whose decisions have changed."""
        if self._outdated_video_ids:
            self.refresh_queue_items(set(self._outdated_video_ids))
        return self._queue

    @property
    def unbuilt_decision_count(self) -> int:
        """Return the number of decisions made or undone since the last build."""
        return len(self._unbuilt_ids)

    @property
    def latest_decision_time(self) -> datetime | None:
        """Return the timestamp of the newest log entry, or None if the log is empty."""
        return self.log[-1].at if self.log else None

    @property
    def log(self) -> Sequence[Decision]:
        """Return all decisions, including undone ones, oldest first."""
        return self.decisions.log

    def find_blocking_ids(self) -> list[str]:
        """Return the ids of the stale corrections, except those that the last build let pass."""
        items = self.get_queue().get_top_items(None, "stale")
        return [
            id
            for id in dict.fromkeys(map(strip_row_suffix, items["about"].to_pylist()))
            if self.decisions.active_by_id[id].is_correction
            and self.snapshot.is_blocking_by_stale_id.get(id, True)
        ]

    def find_videos_with_entered_text(self, matcher: RedactionMatcher) -> set[VideoId]:
        """Return the ids of the videos in which a decision has set text that `matcher` finds."""
        return {
            video_id
            for (column, text), video_ids in self.decisions.video_ids_by_entered_text.items()
            if matcher.search(text) or matcher.search(self.vocabulary.name(column, text))
            for video_id in video_ids
        }

    def read_submitted_text(self) -> pa.Table:
        """Return the text columns that the valid rows would publish without row decisions.

        They are named as in `ResolvedRows.events`.
        """
        rows = self.snapshot.read_valid_triplets()
        original_terms = {f"original_{role}": rows[role] for role in ROLES}
        return set_columns(self.vocabulary.canonicalize_rows(rows), **original_terms)

    def find_video_id(self, query: str) -> str:
        """Return the video id that equals `query`, or else matches it ignoring case and width.

        Raises DataError if no id matches, or if several do.
        """
        video_ids = list(filter(None, self._list_video_ids()))
        if query.strip() in video_ids:
            return query.strip()
        search_key = normalize_for_search(query)
        matches = sorted({id for id in video_ids if normalize_for_search(id) == search_key})
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DataError(
                f"“{query.strip()}” is ambiguous: it matches {' and '.join(matches)}. "
                "Enter the exact video id."
            )
        raise DataError(f"No video in this campaign has the id “{query.strip()}”.")

    def refresh_queue_items(self, video_ids: Collection[VideoId]) -> ResolvedVideos:
        """Resolve `video_ids`, replace their items in the queue, and return the result.

        The vocabulary items belong to no video, so they are refreshed if `video_ids` contains None.
        """
        resolved = self.resolve_videos(video_ids)
        items = resolved.queue_items
        if None in video_ids:
            items = pa.concat_tables([items, self._build_vocabulary_items()])
        quarantined_rows = resolved.resolved_rows.rows.filter(pc.field("status") == "quarantined")
        items = add_item_locations(items, quarantined_rows)
        self._queue.replace_items(video_ids, items)
        self._outdated_video_ids.difference_update(video_ids)
        return resolved._replace(queue_items=items)

    def resolve_videos(
        self, video_ids: Collection[VideoId], unsaved_decisions: Sequence[Decision] = ()
    ) -> ResolvedVideos:
        """Resolve `video_ids` as a build would, if `unsaved_decisions` were in the log too."""
        changes = self.decisions.find_changes(unsaved_decisions)
        source_ids = {
            *video_ids,
            *(decision.video_id for decision in changes.added),
            *(d.video_id for id in video_ids for d in self.decisions.get_video_log(id)),
        }
        is_same_vocabulary = not self._may_change_vocabulary(expand_moves(chain(*changes)))
        return resolve_videos(
            self.snapshot.get_rows(frozenset(source_ids)),
            [
                *self.decisions.list_video_decisions(source_ids, changes),
                *self.decisions.list_redactions(changes),
            ],
            self.vocabulary if is_same_vocabulary else self._build_vocabulary(changes),
            self._row_validator,
            lambda ids: pc.is_in(ids, pa.array(video_ids, pa.string())),
            self.workspace.settings.review,
        )

    def _list_video_ids(self) -> list[VideoId]:
        """Return the ids of the selected videos and of those in the build's queue, and None."""
        return [None, *self.durations_ms, *self.snapshot.queue["video_id"].unique().to_pylist()]

    def _build_vocabulary(self, changes: DecisionChanges = NO_CHANGES) -> Vocabulary:
        """Build the vocabulary of the decisions that are active after `changes`."""
        return build_vocabulary(
            self.decisions.list_campaign_decisions(changes), self._count_terms(changes)
        )

    def _count_terms(self, changes: DecisionChanges = NO_CHANGES) -> pa.Table:
        """Return the build's `term_counts`, plus the terms that decisions enter after `changes`."""
        records = [
            {"role": role, "word": term, "rows": count}
            for (role, term), count in self.decisions.count_entered_spellings(changes).items()
        ]
        submitted_counts = self.snapshot.term_counts
        entered_counts = pa.Table.from_pylist(records, submitted_counts.schema)
        return sum_term_counts(pa.concat_tables([submitted_counts, entered_counts]))

    def _refresh_row_validator(self) -> bool:
        """Recreate the validator only if the custom rules changed, and return whether they did.

        Reusing the validator preserves its cache of validation results.
        """
        rules = load_custom_rules(self.workspace.expectations)
        if rules == self._row_validator.custom_rules:
            return False
        videos = self.snapshot.videos
        self._row_validator = RowValidator(Validator(), videos, videos, rules)
        return True

    def _build_vocabulary_items(self) -> pa.Table:
        """Return the queue items for stale vocabulary decisions and for vocabulary proposals."""
        stale_items = build_stale_items(
            find_stale_vocabulary_decisions(
                self.decisions.list_campaign_decisions(),
                self._count_terms(),
                self._find_invalid_hypernyms(),
            )
        )
        proposal_items = build_vocabulary_items(
            format_queue_proposals(self.snapshot.cooccurrences, self.vocabulary)
        )
        return pa.concat_tables([stale_items, proposal_items])

    def _find_invalid_hypernyms(self) -> set[Term]:
        """Return the targets of `kind` decisions that violate a rule.

        The rules take seconds to load, so they run only if the build had a stale `kind` decision.
        """
        if not self.snapshot.decisions.filter(pc.field("stale") & (pc.field("kind") == "kind")):
            return set()
        return find_invalid_hypernyms(
            self.vocabulary,
            self.snapshot.cooccurrences.wordings,
            self._row_validator.custom_rules,
            Validator(),
        )

    def _find_videos_with_terms(self, terms: Collection[Term]) -> set[VideoId]:
        """Return the ids of the videos whose submitted rows or decisions have one of `terms`."""
        entered_ids = (self.decisions.video_ids_by_entered_text.get(term, ()) for term in terms)
        return self.snapshot.find_videos_with_terms(terms).union(*entered_ids)


SessionProvider = Callable[[], AbstractContextManager[ReviewSession]]
"""A context manager factory that locks the session for one request and refreshes it."""
