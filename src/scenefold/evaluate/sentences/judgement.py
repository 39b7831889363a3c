"""Define the result of judging sentences."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from scenefold.core.preview import MAX_PREVIEW_ROWS, Preview, Previewable
from scenefold.logic.translate import format_time_span

Verdict = Literal["true", "false", "unknown"]


class Evidence(NamedTuple):
    """A label that describes one of a sentence's actions."""

    start_time: float
    end_time: float
    subject: str
    predicate: str
    object: str | None

    def __str__(self) -> str:
        triplet = " ".join(filter(None, (self.subject, self.predicate, self.object)))
        return f"{triplet} ({format_time_span(self.start_time, self.end_time)})"


@dataclass(frozen=True)
class Judgement:
    """The verdict on one sentence about one video."""

    video_id: str
    sentence: str
    formula: str | None
    """None if the sentence has no reading."""
    verdict: Verdict
    explanation: str
    assumptions: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    """The video's labels of the sentence's actions, in chronological order."""

    @property
    def reason(self) -> str:
        """The explanation of the verdict, followed by the assumptions."""
        return " ".join([self.explanation, *self.assumptions])

    def record(self) -> dict[str, Any]:
        """Return the judgement in the format of `scenefold judge --json`."""
        names = ("video_id", "sentence", "formula", "verdict", "reason")
        evidence = [label._asdict() for label in self.evidence]
        return {name: getattr(self, name) for name in names} | {"evidence": evidence}


class Judgements(Previewable, list[Judgement]):
    """The judgements of one call, in input order."""

    def format_summary(self) -> str:
        """Return the number of judgements with each verdict."""
        counts = Counter(judgement.verdict for judgement in self)
        return f"{counts['true']:,} true, {counts['false']:,} false, {counts['unknown']:,} unknown"

    def _build_preview(self) -> Preview:
        header = ("video_id", "sentence", "verdict", "reason")
        rows = [[getattr(item, name) for name in header] for item in self[:MAX_PREVIEW_ROWS]]
        return Preview(self.format_summary(), header, rows, len(self))
