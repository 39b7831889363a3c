"""Describe and search the decision log, with one history entry per decision or batch."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import cycle, islice

from scenefold.core.text import normalize_text
from scenefold.core.triplets import ROLES, TRIPLET
from scenefold.formats.time_parser import format_minutes_seconds
from scenefold.review.decision_index import DecisionIndex, TripletFields, get_entry_id
from scenefold.review.models import HistoryEntry, HistoryPage, HistoryTarget
from scenefold.stages.decisions.decision import (
    Add,
    Confirm,
    Decision,
    KeepApart,
    Move,
    PersonIdDecision,
    Redact,
    Reject,
    RowDecision,
    Shift,
    SpanOverride,
    SpellingDecision,
    TermPairDecision,
    TripletOverride,
    Undo,
    VideoOverride,
    Watched,
    format_shift,
    round_to_milliseconds,
)
from scenefold.stages.vocabulary.contradictions import describe_decision
from scenefold.stages.vocabulary.vocabulary import Vocabulary

MAX_ENTRY_ROWS = 50
"""The maximum number of row keys in a history entry. The page uses them to select the rows."""
MAX_DESCRIBED_LABELS = 4

_VERB_BY_KIND = {
    "confirm": "Confirmed",
    "choose": "Chose",
    "retime": "Retimed",
    "reword": "Reworded to",
    "merge": "Merged",
    "keep_apart": "Kept apart",
    "fix": "Fixed",
    "add": "Added",
    "swap": "Swapped",
    "keep_people": "Did not swap",
}


class DecisionHistory:
    """A read-only view of the decision log as history entries."""

    def __init__(
        self, decisions: DecisionIndex, vocabulary: Vocabulary, durations_ms: Mapping[str, int]
    ) -> None:
        self._decisions, self._vocabulary, self._durations_ms = decisions, vocabulary, durations_ms

    def search(self, query: str, limit: int) -> HistoryPage:
        """Return the newest `limit` active entries that match `query`, and the total match count.

        An entry matches if one of its decisions contains every token of `query`.
        """
        batches, total_count = self._iter_active_batches(), self._decisions.entry_count
        if tokens := normalize_for_search(query).split():
            matches = [
                batch
                for batch in batches
                if any(self._matches_search(decision, tokens) for decision in batch)
            ]
            batches, total_count = iter(matches), len(matches)
        entries = [self.build_entry(batch) for batch in islice(batches, limit)]
        return HistoryPage(entries=entries, total_count=total_count)

    def _iter_active_batches(self) -> Iterator[list[Decision]]:
        """Yield the active decisions of each history entry, starting with the newest entry."""
        seen_ids = set()
        for decision in reversed(self._decisions.log):
            entry_id = get_entry_id(decision)
            if decision.id in self._decisions.active_by_id and entry_id not in seen_ids:
                seen_ids.add(entry_id)
                batch = self._decisions.filter_active(self._decisions.get_batch(entry_id))
                yield [member for member in batch if get_entry_id(member) == entry_id]

    def get_latest_entry(self, video_id: str | None) -> HistoryEntry | None:
        """Return the entry of the newest active decision that affects `video_id`, or None."""
        decisions = self._decisions.filter_active(self._decisions.get_video_log(video_id))
        return self.build_entry(decisions[-1:]) if decisions else None

    def get_entry(self, id: str) -> HistoryEntry:
        """Return the entry of the decision or batch `id`. A per-row id gives that of its move."""
        return self.build_entry(
            self._decisions.get_batch(id) or self._decisions.get_batch(strip_row_suffix(id))
        )

    def build_entry(self, batch: Sequence[Decision]) -> HistoryEntry:
        """Return the history entry of `batch`, which may be a single decision.

        For an undo, the video, time and rows are those of the decision that it reverts or restores.
        """
        targets = self.resolve_undos(batch)
        first_decision, target = batch[0], targets[0]
        video_id = target.video_id
        if isinstance(target, VideoOverride) and target.id in self._decisions.active_by_id:
            video_id = target.to_video
        row_keys = target.rows if isinstance(target, RowDecision) else ()
        starts = [
            *(row_key.start for row_key in row_keys[:1]),
            *(start for start, _ in _get_label_spans(target)[:1]),
        ]
        # Undoing a reapplied correction must also restore the one that its batch withdrew.
        is_batch = len(batch) > 1 or first_decision.effective_at is not None
        target_ids = [d.undoes if isinstance(d, Undo) else d.id for d in targets]
        return HistoryEntry(
            id=(is_batch and first_decision.batch) or first_decision.id,
            **first_decision.model_dump(include={"kind", "by", "why", "at"}),
            text=self._describe_batch(batch),
            target=HistoryTarget(kind=target.kind, ids=target_ids),
            video_id=video_id,
            has_location=bool(video_id or row_keys),
            start_time=next((time for time in reversed(starts) if isinstance(time, float)), 0),
            row_keys=list(row_keys[:MAX_ENTRY_ROWS]),
            row_count=len(row_keys),
        )

    def _get_undo_targets(self, decision: Decision) -> list[Decision]:
        if not isinstance(decision, Undo):
            return []
        return [d for d in self._decisions.get_batch(decision.undoes) if d.at < decision.at]

    def resolve_undos(self, batch: Sequence[Decision]) -> Sequence[Decision]:
        """Return `batch` or, if it is an undo, the original decisions it reverts or restores."""
        while targets := self._get_undo_targets(batch[0]):
            batch = targets
        return batch

    def _matches_search(self, decision: Decision, tokens: Sequence[str]) -> bool:
        date = decision.at.astimezone().date().isoformat()
        fields = (self._describe_decision(decision), decision.kind, decision.by, decision.why, date)
        text = normalize_for_search(" ".join([*fields, *filter(None, decision.affected_video_ids)]))
        return all(token in text for token in tokens)

    def _describe_batch(self, batch: Sequence[Decision]) -> str:
        targets = self.resolve_undos(batch)
        text = self._describe_decision(targets[0])
        if targets[0].effective_at:
            text = f"{text} (reapplied)"
        elif shifts := [target for target in targets if isinstance(target, Shift)]:
            text = format_shift(shifts)
        elif len(targets) == 2 and isinstance(targets[1], Redact):
            text = f"{text}. {self._describe_decision(targets[1])}"
        elif len(targets) > 1:
            text = f"Batch of {len(targets):,} decisions: {text}, …"
        if not isinstance(batch[0], Undo):
            return text
        if len(batch) > 1:
            return f"Withdrew {len(batch):,} decisions"
        return (
            f"{'Restored' if targets[0].id in self._decisions.active_by_id else 'Undone'}: {text}"
        )

    def _describe_decision(self, decision: Decision) -> str:
        match decision:
            case Move(rows=rows, to_video=video_id):
                return f"Moved {len(rows):,} {'row' if len(rows) == 1 else 'rows'} to {video_id}"
            case Redact(text=text, whole_word=whole_word):
                return f"Redacted {'the word ' if whole_word else ''}“{text}”"
            case Shift():
                return format_shift([decision])
            case Watched():
                return f"Marked {decision.video_id} as watched"
            case PersonIdDecision(rows=rows, people=people):
                return (
                    f"{_VERB_BY_KIND[decision.kind]} {rows[0].annotator}’s {_join_with_and(people)}"
                )
            case SpellingDecision() | TermPairDecision():
                return describe_decision(decision)
            case Reject(rows=(row,)):
                return f"Rejected {row.annotator}’s {self._format_labels(decision)}"
            case Reject(rows=rows):
                return f"Rejected {len(rows):,} rows: {self._format_labels(decision)}"
            case RowDecision() | Add():
                adjustments = "; ".join(self._describe_adjustments(decision))
                suffix = f" ({adjustments})" if adjustments else ""
                return f"{_VERB_BY_KIND[decision.kind]} {self._format_labels(decision)}{suffix}"
        return decision.kind.replace("_", " ").capitalize()

    def _format_labels(self, decision: Decision) -> str:
        """Format each distinct triplet that results from `decision`, with any span that it sets."""
        if isinstance(decision, TripletOverride | Add):
            triplets = [dict(decision.triplet)]
        else:
            triplets = self._decisions.get_previous_triplets(decision)
        texts = list(map(self._format_triplet, triplets))
        if isinstance(decision, SpanOverride | Add):
            spans = [self._format_span(decision, span) for span in decision.spans]
            pairs = zip(cycle(texts), cycle(spans), range(max(len(texts), len(spans))))
            texts = [f"{text}, {span}" for text, span, _ in pairs]
        return _join_distinct(texts)

    def _format_triplet(self, triplet: TripletFields) -> str:
        """Format `triplet` in canonical terms."""
        canonical_triplet = triplet | {
            role: self._vocabulary.name(role, term) for role in ROLES if (term := triplet[role])
        }
        return " ".join(filter(None, (canonical_triplet[field] for field in TRIPLET)))

    def _format_span(self, decision: Decision, span: tuple[float, float]) -> str:
        """Format a `span` of `decision`, clipped to the video's duration."""
        times = (min(round_to_milliseconds(time), self._get_duration_ms(decision)) for time in span)
        return "–".join(map(_format_time, dict.fromkeys(times)))

    def _describe_adjustments(self, decision: Decision) -> Iterator[str]:
        """Yield a phrase for each effect of `decision` that its resulting labels do not show."""
        if isinstance(decision, Confirm) and len(decision.rows) > 1:
            yield f"{len(decision.rows):,} rows"
        if isinstance(decision, TripletOverride):
            previous_triplets = self._decisions.get_previous_triplets(decision)
            texts = list(map(self._format_triplet, previous_triplets))
            if len(set(texts)) > 1:
                new_text = self._format_triplet(dict(decision.triplet))
                yield f"replaces {_join_distinct([text for text in texts if text != new_text])}"
        if any(
            round_to_milliseconds(end) > self._get_duration_ms(decision)
            for _, end in _get_label_spans(decision)
        ):
            yield "clipped to the end of the video"
        if isinstance(decision, TripletOverride | Add):
            for role in ROLES:
                term = getattr(decision.triplet, role)
                if term and (canonical_term := self._vocabulary.name(role, term)) != term:
                    yield f"the vocabulary maps “{term}” to “{canonical_term}”"

    def _get_duration_ms(self, decision: Decision) -> float:
        """Return the duration of the video that has the decision's label; infinity if unknown."""
        video_id = decision.to_video if isinstance(decision, VideoOverride) else decision.video_id
        return self._durations_ms.get(video_id or "", float("inf"))


def strip_row_suffix(id: str) -> str:
    """Remove a `#n` suffix from the decision id `id`.

    A build expands a move into one fix per row, with the ids `<id>#1`, `<id>#2` and so on.
    """
    return id.partition("#")[0]


def _get_label_spans(decision: Decision) -> Sequence[tuple[float, float]]:
    """Return the spans that `decision` sets, or () unless it results in a single label."""
    if isinstance(decision, SpanOverride | Add) and not isinstance(decision, KeepApart):
        return decision.spans
    return ()


def _format_time(time_ms: float) -> str:
    return format_minutes_seconds(timedelta(milliseconds=time_ms))


def _join_with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _join_distinct(texts: Sequence[str]) -> str:
    """Join the first MAX_DESCRIBED_LABELS distinct `texts` with "and", and count the others."""
    distinct_texts = list(dict.fromkeys(texts))
    if (omitted_count := len(distinct_texts) - MAX_DESCRIBED_LABELS) > 0:
        distinct_texts[MAX_DESCRIBED_LABELS:] = [f"{omitted_count:,} more"]
    return " and ".join(distinct_texts)


def normalize_for_search(text: str) -> str:
    """Return `text` normalized and case-folded, for matching that ignores case and width."""
    return normalize_text(text).casefold()
