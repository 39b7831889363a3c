"""The result of a build. Small enough to pass between tasks; saved as `build/summary.json`."""

from typing import Literal

from pydantic import BaseModel

from scenefold.core.preview import Preview, Previewable
from scenefold.core.text import format_count

SUMMARY_FILE = "summary.json"

# Ids of the gate rules whose failure can be attributed to specific annotators' rows.
QUARANTINE_GATE_RULE = "gate-quarantined"
LOST_ROWS_GATE_RULE = "gate-lost-rows"
UNREADABLE_FILES_GATE_RULE = "gate-unreadable-files"

UNREADABLE_FILE_RULE = "file-unreadable"
"""Its findings block the release only together with `UNREADABLE_FILES_GATE_RULE`."""


class Counts(BaseModel):
    """A build's metrics. The field names are manifest keys and columns of the gate's suite."""

    files: int = 0
    unreadable_files: int = 0
    selected: int = 0
    submitted: int = 0
    """Rows parsed. Each is published, quarantined or rejected."""
    added: int = 0
    """Rows added by reviewers. They are included in `submitted`."""
    published: int = 0
    quarantined: int = 0
    redacted: int = 0
    """Rows that contain redacted text. They are included in `quarantined`."""
    rejected: int = 0
    rejected_by_decision: int = 0
    repaired: int = 0
    """Published rows that were repaired automatically."""
    warnings: int = 0
    audit_failures: int = 0
    videos: int = 0
    labels: int = 0
    scenes: int = 0
    facts: int = 0
    people: int = 0
    things: int = 0
    """Entities that are objects rather than people."""
    provenance: int = 0
    assigned: int = 0
    """Annotator-video pairs for which a kit was written."""
    handed_in: int = 0
    """Assigned pairs with submitted rows that do not duplicate another annotator's."""
    doubly_annotated: int = 0
    """Videos with valid rows from two or more annotators."""
    agreement: float | None = None
    """Matched-label F1 at IoU 0.5 over all annotator pairs; None if no video has two annotators."""
    agreement_as_written: float | None = None
    """`agreement` computed on the original terms, before synonyms are replaced."""
    agreement_without_shifts: float | None = None
    """`agreement` computed on the submitted times; None unless a `shift` decision applies."""
    completeness: float | None = None
    """The estimated share of one more annotator's rows that would overlap a label with the same
    triplet; None if too few labels are in videos with two annotators."""
    completeness_with_one_more: float | None = None
    """The estimated `completeness` if every video had one more annotator."""
    expected_gain: float | None = None
    """The estimated number of labels that one more annotator for every video would add."""
    words_joined: int = 0
    """Terms that labels replace with a different canonical term."""
    consensus: int = 0
    """Labels that have consensus."""
    reviewed_labels: int = 0
    queue: int = 0
    """Items in the review queue."""
    reviewed: int = 0
    """Videos with an active decision other than `shift`."""
    decisions: int = 0
    stale_decisions: int = 0

    @property
    def merged(self) -> int:
        """The number of published rows that were merged into another row's label."""
        return self.published - self.labels


class Summary(Previewable, BaseModel):
    """The outcome of a build, with its counts and messages."""

    outcome: Literal["published", "unchanged", "refused", "awaiting", "staged", "failed"]
    """`refused`: the gate failed, or an approver rejected the release. `awaiting`: the release
    needs approval. `staged`: the gate passed and publishing is next. `failed` occurs only in
    `build/`, after a later build raised an error."""
    version: str | None = None
    """The version of the release that contains this build's data; None if refused."""
    release: str | None = None
    """The directory or URL of that release."""
    request: str | None = None
    """The id of the approval request, if the outcome is `awaiting`."""
    previous: str | None = None
    """The latest version at the time the gate was evaluated."""
    counts: Counts
    changes: dict[str, int] = {}
    """The number of changes since the previous release, by kind of change."""
    reasons: list[str] = []
    """Why nothing was published, followed by the annotators' rows or findings responsible."""
    causes: list[str] = []
    """The rule ids and files that failed the gate. Unlike `reasons`, they contain no counts."""
    errors: list[str] = []
    """The first few non-blocking errors, each with its file and row."""
    notes: list[str] = []
    """Informational messages for the lab lead."""

    def to_json(self) -> str:
        """Return the content of `summary.json`."""
        return self.model_dump_json(indent=2)

    def _build_preview(self) -> Preview:
        counts = self.counts
        outcome = " ".join(filter(None, [self.outcome, self.version]))
        count_names = ("files", "submitted", "published", "quarantined", "rejected", "warnings")
        return Preview(
            f"{outcome}, {format_count(counts.labels, 'label')} on "
            f"{format_count(counts.videos, 'video')}",
            header=count_names,
            rows=[[f"{getattr(counts, name):,}" for name in count_names]],
            numeric_columns=slice(None),
            notes=[*self.reasons, *self.errors, *self.notes],
        )
