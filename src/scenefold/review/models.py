"""Define the JSON bodies of the review API's requests and responses.

`make api-types` generates the pages' `static/api-types.d.ts` from them. Times are in seconds.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from scenefold.core.summary import Summary
from scenefold.core.triplets import Role
from scenefold.stages.decisions.decision import RowKey, Triplet

ItemKind = Literal[
    "stale", "quarantined", "words", "swap", "overlap", "chain", "other_words", "far_apart",
    "near_miss", "lone",
]  # fmt: skip
RowStatus = Literal["published", "quarantined", "rejected"]
BatchAction = Literal["confirm", "reject", "merge", "keep_apart", "swap", "keep_people", "undo"]
PageLimit = Annotated[int, Field(ge=1, le=100_000)]
"""The maximum number of list entries that a request asks for."""


class DecisionConflict(BaseModel):
    """The logged decision because of which a request was refused."""

    decision_id: str
    can_replace: bool
    """Whether the reviewer may repeat the request together with an undo of that decision."""


class ErrorResponse(BaseModel):
    """The body of a failed request's response."""

    detail: str
    is_stale_view: bool = False
    """Whether the request was based on data that has changed since the page loaded it."""
    conflict: DecisionConflict | None = None


# Rows and labels


class SheetLocation(BaseModel, frozen=True):
    """A submitted sheet. `sheet` is null if the file's format has no sheets."""

    file: str
    sheet: str | None


class RowLocation(SheetLocation, frozen=True):
    """The source of a row. Several rows can have the same location."""

    row: int


class LabelValues(BaseModel):
    """A span and a triplet. Only a row that is not published can lack a required value."""

    start_time: float | None
    end_time: float | None
    subject: str | None
    predicate: str | None
    object: str | None


class Label(BaseModel):
    """A merged label, as the next build will publish it."""

    label_id: str
    start_time: float
    end_time: float
    subject: str
    predicate: str
    object: str | None
    support: int
    consensus: bool
    reviewed: bool


class Row(LabelValues):
    """A row with its values after all decisions. `location` and `row_key` identify it."""

    location: RowLocation
    row_key: RowKey
    annotator: str
    status: RowStatus
    label_id: str | None
    is_added: bool
    original: LabelValues
    """The annotator's values, with only fixes, swaps, shifts and the vocabulary applied."""
    decision_ids: list[str]
    raw_cells: list[str | None]
    errors: list[str]
    redaction_id: str | None
    """The id of the `redact` decision that quarantines the row."""


# Decisions


class HistoryTarget(BaseModel):
    """The decisions of a history entry or, for an undo, those that it reverts or restores."""

    kind: str
    ids: list[str]


class HistoryEntry(BaseModel):
    """A decision or a batch of decisions, with the video, time and rows of its first target."""

    id: str
    kind: str
    by: str
    why: str
    at: datetime
    text: str
    target: HistoryTarget
    video_id: str | None
    has_location: bool
    """Whether there is a video to open. Rows without a video id count as one."""
    start_time: float
    row_keys: list[RowKey]
    """The keys of at most `history.MAX_ENTRY_ROWS` of the `row_count` rows."""
    row_count: int


class HistoryPage(BaseModel):
    """The newest history entries that match a search."""

    entries: list[HistoryEntry]
    total_count: int


class CandidateRow(BaseModel):
    """A current row to which a stale correction can be applied."""

    location: RowLocation
    row_key: RowKey
    status: RowStatus
    is_new: bool
    """Whether the latest release lacks the row."""
    is_swapped: bool
    """Whether a swap that a reviewer decided after the stale one applies to the row."""
    last_decision: str | None
    """The description of the last decision that applies to the row."""


class StaleDecision(BaseModel):
    """A stale decision on rows, compared with its video's current rows."""

    id: str
    kind: str
    is_correction: bool
    missing_rows: list[RowKey]
    """Its keys that match no row, or only one that is now invalid."""
    remaining_rows: list[RowKey]
    candidates: list[CandidateRow]
    """For a swap, all valid rows. Otherwise the remaining rows are omitted."""
    spans: list[tuple[float, float]]
    """The distinct spans that it sets for the missing rows."""
    has_span_per_row: bool
    triplet: Triplet | None
    to_video: str | None
    person_id_mapping: dict[str, str]
    shift: float | None
    """The seconds that a `shift` adds to its rows' times."""


class RedactionPreview(BaseModel):
    """The published rows that contain a text to redact."""

    row_count: int
    video_count: int
    cell_count: int
    cells: list[tuple[str, int]]
    """The most frequent of the `cell_count` distinct matching cells, each with its row count."""


# The queue and videos


class QueueItemKey(BaseModel, frozen=True):
    """The columns that uniquely identify a queue item."""

    kind: ItemKind
    video_id: str | None
    about: str
    label_id: str | None
    other_label_id: str | None


class QueueItem(QueueItemKey, frozen=True):
    """A row of the `queue` table."""

    doubt: float
    start_time: float | None
    end_time: float | None
    location: RowLocation | None
    """The location of a `quarantined` item's row."""
    people: list[str]
    """The person ids that a `swap` item renumbers."""
    becomes: list[str]
    """The new id of each of `people`."""


class Queue(BaseModel):
    """The first queue items, and the status of the last build."""

    revision: str
    latest_decision_time: datetime | None
    workspace: str
    build_status: str
    reasons: list[str]
    unbuilt_decision_count: int
    counts_by_kind: dict[str, int]
    items: list[QueueItem]
    stale_decisions: dict[str, HistoryEntry]
    """The decision of each `stale` item, by the item's `about`."""
    blocking_ids: list[str]
    """The ids of the stale decisions that block the release."""
    recent_decisions: list[HistoryEntry]


class Video(BaseModel):
    """A video's labels, rows and queue items within `time_window`, and their decisions."""

    revision: str
    latest_decision_time: datetime | None
    video_id: str | None
    duration: float | None
    has_file: bool
    time_window: tuple[float, float]
    labels: list[Label]
    label_count: int
    """The number of labels in the whole video."""
    unreviewed_count: int
    labels_fingerprint: str
    rows: list[Row]
    items: list[QueueItem]
    decisions_by_id: dict[str, HistoryEntry]
    latest_decision: HistoryEntry | None
    stale_decision: StaleDecision | None
    """The decision that the request's `stale_id` names, if it is stale and references rows."""
    skip_reason: str | None
    """Why the vocabulary skips that decision, if it does."""


# Releases


class ReleaseChange(BaseModel):
    """A label, or a video without labels, that differs between two releases.

    `old` or `new` is null if that release lacks the label.
    """

    video_id: str
    change: str
    old: LabelValues | None
    new: LabelValues | None


class BuildResult(Summary):
    """The summary of a build, with the first changes since the latest release."""

    change_summary: str
    listed_changes: list[ReleaseChange]
    has_unlisted_changes: bool


# The Words screen


class Proposal(BaseModel):
    """A proposed relation from `word`, which `rows` rows use, to `target`."""

    key: str
    """Its identifier, which is also the `about` of its queue item."""
    role: Role
    word: str
    relation: Literal["same", "kind"]
    target: str
    rows: int
    why: str
    likelihood: float
    is_likely: bool


class ProposalPage(BaseModel):
    """The first proposals that match a search."""

    revision: str
    latest_decision_time: datetime | None
    proposals: list[Proposal]
    total_count: int
    inflection_count: int
    unbuilt_decision_count: int


class GroupSummary(BaseModel):
    """A synonym group, with its `terms` from most to least frequent."""

    role: Role
    canonical_term: str
    row_count: int
    terms: list[str]


class GroupPage(BaseModel):
    """The first synonym groups that match a search."""

    groups: list[GroupSummary]
    total_count: int


class ExampleRow(LabelValues):
    """A published row that uses a term."""

    video_id: str
    has_file: bool


class GroupMember(BaseModel):
    """A term of a synonym group."""

    term: str
    row_count: int
    example: ExampleRow | None
    can_detach: bool


class TermRelation(BaseModel):
    """A decision that relates `term` to the `target` in another synonym group."""

    decision_id: str
    term: str
    relation: Literal["kind", "different"]
    target: str


class GroupDetail(BaseModel):
    """A synonym group, with its `members` from most to least frequent."""

    role: Role
    canonical_term: str
    row_count: int
    members: list[GroupMember]
    relations: list[TermRelation]
    cooccurring_terms: list[str]
    latest_decision: HistoryEntry | None


class UndoRequest(BaseModel):
    """The fields of an `undo` decision."""

    kind: Literal["undo"] = "undo"
    undoes: str


class SpellRequest(BaseModel):
    """The fields of a `spell` decision."""

    kind: Literal["spell"] = "spell"
    field: Role
    words: list[str]
    spelling: str


# Request bodies


class ReviewerBody(BaseModel, extra="forbid"):
    """The fields of every request body that records decisions."""

    by: str
    last_seen_decision_time: AwareDatetime | None = None
    """The timestamp of the newest decision that the page has loaded."""


class DecisionsBody(ReviewerBody):
    """Decision requests. An optional scope makes the server select the first one's rows."""

    decisions: Annotated[list[dict[str, Any]], Field(min_length=1)]
    annotator_scope: str | None = None
    """Select all of this annotator's rows in the video. The page may have loaded only some."""
    sheet_scope: SheetLocation | None = None
    """Select the movable rows of this sheet."""
    labels_fingerprint: str | None = None
    """Select the rows of all labels in the video, provided that they have this fingerprint."""


class BatchBody(ReviewerBody):
    """One `action` to apply to many queue `items`."""

    items: Annotated[list[QueueItemKey], Field(min_length=1)]
    action: BatchAction
    why: str = ""


class Replacement(BaseModel):
    """A candidate row. It needs a `span` if the missing rows have several."""

    row_key: RowKey
    span: tuple[float, float] | None = None


class ReapplyBody(ReviewerBody):
    """A stale correction to apply to its remaining rows and to `replacements`."""

    decision_id: str
    replacements: list[Replacement]
    why: str = ""


class PublishBody(BaseModel):
    """The directory of the staged `release` to publish."""

    release: str
