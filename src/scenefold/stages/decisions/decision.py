"""Define the decision types of the decision log, and resolve undos.

A decision references rows by content, so it still applies when a row moves to another file.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from itertools import cycle
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, TypeAdapter, model_validator
from pydantic_core import PydanticCustomError

from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.text import format_count, normalize_text, parse_object
from scenefold.core.triplets import PERSON_ID_PATTERN, TRIPLET, Role
from scenefold.stages.decisions.migration import upgrade_decision_fields

MAX_SHIFT_SECONDS = 3600


def _create_validation_error(message: str) -> PydanticCustomError:
    return PydanticCustomError("decision", "{message}", {"message": message})


def _normalize_required_text(text: str) -> str:
    if not (text := normalize_text(text)):
        raise _create_validation_error("it is empty")
    return text


def _normalize_object(text: str | None) -> str | None:
    return parse_object(text or "")


def _normalize_cell(text: str | None) -> str | None:
    """Apply NFKC and strip `text`, so that a key pasted from a spreadsheet matches its row."""
    return unicodedata.normalize("NFKC", text or "").strip() or None


def _validate_span(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] <= span[1]:
        raise _create_validation_error(
            "a span must start at 0 or later, and must not end before it starts"
        )
    return span


Seconds = Annotated[float, Field(ge=-1e12, le=1e12, allow_inf_nan=False)]
Span = Annotated[tuple[Seconds, Seconds], AfterValidator(_validate_span)]
RequiredText = Annotated[str, Field(max_length=10_000), AfterValidator(_normalize_required_text)]
CellText = Annotated[str | None, AfterValidator(_normalize_cell)]
PersonId = Annotated[str, Field(pattern=PERSON_ID_PATTERN)]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31)]


class RowKey(BaseModel, extra="forbid", frozen=True):
    """Identifies a row by its parsed content. A time that could not be parsed is its raw text."""

    annotator: str
    start: Seconds | str | None = None
    end: Seconds | str | None = None
    subject: str | None = None
    predicate: CellText = None
    object: CellText = None
    twin: tuple[PositiveCount, PositiveCount] | None = None
    """Selects among duplicate rows: (2, 3) is the second of three, and None selects all."""

    def replace_twin(self, twin: tuple[int, int] | None) -> Self:
        """Return this key with its duplicate selector set to `twin`."""
        return self if twin == self.twin else self.model_copy(update={"twin": twin})


class Triplet(BaseModel, extra="forbid", frozen=True):
    """A subject, predicate and optional object entered by a reviewer."""

    subject: PersonId
    predicate: RequiredText
    object: Annotated[str | None, AfterValidator(_normalize_object)] = None


class Decision(BaseModel, extra="forbid", frozen=True):
    """The fields common to all decision types. Field names are the keys of the log's JSON lines."""

    kind: str
    by: RequiredText
    why: str = ""
    video_id: str | None = None
    format: Literal[1, 2, 3]
    id: Annotated[str, Field(min_length=1)]
    at: AwareDatetime
    batch: str | None = None
    """An id shared by decisions that were made together. Undoing the batch undoes all of them."""
    effective_at: AwareDatetime | None = None
    """For a reapplied correction, the time of the original, which determines its order."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return upgrade_decision_fields(fields, cls.model_fields)

    @property
    def affected_video_ids(self) -> set[str | None]:
        """The ids of the videos whose labels or queue items this decision may change."""
        return {self.video_id}

    @property
    def is_correction(self) -> bool:
        """Whether the decision changes or removes rows. If it is stale, it blocks the release."""
        return isinstance(
            self, Reject | Swap | Shift | SpanOverride | TripletOverride | VideoOverride
        )

    def to_json_line(self) -> str:
        """Serialize the decision as one line of JSON, omitting fields that have their default."""
        return self.model_dump_json(exclude_defaults=True)


class RowDecision(Decision, frozen=True):
    """A decision that references existing rows of `video_id`."""

    rows: Annotated[tuple[RowKey, ...], Field(min_length=1)]


class SpanOverride(RowDecision, frozen=True):
    """A decision that sets the spans of its rows: one span for all, or one per row."""

    spans: tuple[Span, ...]

    @model_validator(mode="after")
    def _validate_span_count(self) -> Self:
        if len(self.spans) not in (1, len(self.rows)):
            raise _create_validation_error("give either one span for all rows or one span per row")
        return self


class TripletOverride(RowDecision, frozen=True):
    """A decision that sets the triplet of its rows."""

    triplet: Triplet


class VideoOverride(RowDecision, frozen=True):
    """A decision that sets the video of its rows."""

    to_video: RequiredText

    @property
    def affected_video_ids(self) -> set[str | None]:
        return {self.video_id, self.to_video}


class PersonIdDecision(RowDecision, frozen=True):
    """A decision on person ids. `rows` must list all of one annotator's rows in the video."""

    people: tuple[PersonId, ...]
    becomes: tuple[PersonId, ...] = ()
    """The new id of each of `people`. If empty, the two ids in `people` are exchanged."""

    @property
    def person_id_mapping(self) -> dict[str, str]:
        """The new person id for each old one."""
        return dict(zip(self.people, self.becomes or reversed(self.people), strict=True))

    @model_validator(mode="after")
    def _validate_renumbering(self) -> Self:
        are_distinct = len(self.people) == len(set(self.people)) >= 2
        if not are_distinct or len({row.annotator for row in self.rows}) > 1:
            raise _create_validation_error(
                "specify at least two different people, and rows of only one annotator"
            )
        if (self.becomes or len(self.people) > 2) and sorted(self.becomes) != sorted(self.people):
            raise _create_validation_error(
                "`becomes` must list the same people as `people`, in their new order"
            )
        return self


class Confirm(RowDecision, frozen=True):
    """Marks its rows as correct."""

    kind: Literal["confirm"]


class Watched(RowDecision, frozen=True):
    """Marks a whole video as correct. `rows` lists the rows of its labels at the time of review."""

    kind: Literal["watched"]
    video_id: RequiredText
    rows: tuple[RowKey, ...] = ()


class Add(Decision, frozen=True):
    """Adds a row for an action that every annotator missed."""

    kind: Literal["add"]
    video_id: RequiredText
    spans: tuple[Span]
    triplet: Triplet

    @property
    def annotator(self) -> str:
        """The added row's annotator name, distinct from the reviewer's own name as an annotator."""
        return f"{self.by} (reviewer)"


class Reject(RowDecision, frozen=True):
    """Excludes its rows from releases."""

    kind: Literal["reject"]


class Choose(SpanOverride, TripletOverride, frozen=True):
    """Gives its rows the span and triplet of the version that the reviewer selected."""

    kind: Literal["choose"]


class Merge(SpanOverride, TripletOverride, frozen=True):
    """Gives its rows a common span and triplet, so that they form one label."""

    kind: Literal["merge"]


class Retime(SpanOverride, frozen=True):
    """Changes the spans of its rows."""

    kind: Literal["retime"]


class Reword(TripletOverride, frozen=True):
    """Changes the triplet of its rows."""

    kind: Literal["reword"]


class KeepApart(SpanOverride, frozen=True):
    """Pins the spans of its rows, so that they are not merged into one label."""

    kind: Literal["keep_apart"]


class Swap(PersonIdDecision, frozen=True):
    """Renumbers the people in one annotator's rows of a video."""

    kind: Literal["swap"]


class KeepPeople(PersonIdDecision, frozen=True):
    """Declines a proposed swap."""

    kind: Literal["keep_people"]


class Shift(RowDecision, frozen=True):
    """Adds `seconds` to the times that one annotator gave its rows. It replaces earlier shifts."""

    kind: Literal["shift"]
    format: Literal[3]
    video_id: RequiredText
    seconds: float

    @property
    def annotator(self) -> str:
        """The annotator of all its rows."""
        return self.rows[0].annotator

    @model_validator(mode="after")
    def _validate_shift(self) -> Self:
        if not 1 / MS_PER_SECOND <= abs(self.seconds) <= MAX_SHIFT_SECONDS:
            raise _create_validation_error(
                f"seconds must be from 0.001 to {MAX_SHIFT_SECONDS}, with either sign"
            )
        if any(row.annotator != self.annotator for row in self.rows):
            raise _create_validation_error("specify rows of only one annotator")
        return self


class Fix(SpanOverride, TripletOverride, VideoOverride, frozen=True):
    """Replaces the video, span and triplet of one row, which is then validated again."""

    kind: Literal["fix"]
    rows: tuple[RowKey]
    moved: bool = False
    """True if the fix was derived from a `move`, so that no reviewer entered its triplet."""


class Move(VideoOverride, frozen=True):
    """Moves its rows to another video. It is applied as one `fix` per row."""

    kind: Literal["move"]

    @model_validator(mode="after")
    def _validate_move(self) -> Self:
        if self.to_video == self.video_id:
            raise _create_validation_error(
                "the rows must be moved to another video than their current one"
            )
        convert_to_fixes(self)
        return self


class SpellingDecision(Decision, frozen=True):
    """A decision on the spellings `words` of a predicate or object."""

    field: Role
    words: Annotated[tuple[str, ...], Field(min_length=1)]


class Spell(SpellingDecision, frozen=True):
    """Merges the synonym groups of `words` under the canonical term `spelling`."""

    kind: Literal["spell"]
    spelling: RequiredText
    is_substitution: bool = Field(False, exclude=True)
    """True if `spelling` unconditionally replaces `words`, even in provenance. Set on reading."""


class KeepSpelling(SpellingDecision, frozen=True):
    """Declares `words` to be pairwise different terms."""

    kind: Literal["keep_spelling"]


class TermPairDecision(Decision, frozen=True):
    """A decision on the relation between the terms `word` and `target`."""

    role: Role
    word: RequiredText
    target: RequiredText


class Same(TermPairDecision, frozen=True):
    """Declares `word` a synonym of `target`, which labels then use instead."""

    kind: Literal["same"]


class KindOf(TermPairDecision, frozen=True):
    """Declares `word` a hyponym (a kind) of `target`."""

    kind: Literal["kind"]


class Different(TermPairDecision, frozen=True):
    """Declares that `word` and `target` are not synonyms."""

    kind: Literal["different"]


class Redact(Decision, frozen=True):
    """Excludes `text` from every later release, and quarantines the rows that contain it."""

    kind: Literal["redact"]
    video_id: None = None
    text: RequiredText
    whole_word: bool = False
    """True if `text` does not match part of a longer word."""


class Undo(Decision, frozen=True):
    """Cancels an earlier decision or batch."""

    kind: Literal["undo"]
    undoes: Annotated[str, Field(min_length=1)]
    """The id of a decision, or of a batch."""


class WriteOff(Decision, frozen=True):
    """Declares decisions used by `release` permanently lost, so that builds can proceed."""

    kind: Literal["write_off"]
    release: RequiredText
    lost: str | None = None
    """A digest of the lost decisions, so that no later loss is excused. Absent before format 3."""


VocabularyDecision = SpellingDecision | TermPairDecision
CampaignDecision = VocabularyDecision | Redact
"""A decision that applies to all videos."""

_DECISION_TYPES = (
    Confirm | Watched | Add | Reject | Choose | Merge | Retime | Reword | KeepApart | Swap
    | KeepPeople | Fix | Move | Spell | KeepSpelling | Same | KindOf | Different | Redact | Undo
    | WriteOff | Shift
)  # fmt: skip
DECISION_ADAPTER: TypeAdapter[Decision] = TypeAdapter(
    Annotated[_DECISION_TYPES, Field(discriminator="kind")]
)


@cache
def parse_decision(line: bytes | str) -> Decision:
    """Parse one JSON `line` of the decision log. Raise pydantic's ValidationError if it is invalid.

    Results are cached, because several steps of a build read the log and its backup.
    """
    return DECISION_ADAPTER.validate_json(line)


def convert_to_fixes(decision: RowDecision) -> list[Fix]:
    """Return one `fix` per row of `decision`, with the row's resulting video, span and triplet."""
    common_fields = decision.model_dump(
        include={"by", "why", "video_id", "format", "at", "batch", "effective_at"}
    )
    video_id = decision.to_video if isinstance(decision, VideoOverride) else decision.video_id
    spans = decision.spans if isinstance(decision, SpanOverride) else [None]
    triplet = decision.triplet if isinstance(decision, TripletOverride) else None
    return [
        Fix.model_validate(
            common_fields
            | {
                "kind": "fix",
                "id": f"{decision.id}#{ordinal}",
                "rows": [row_key],
                "to_video": video_id,
            }
            | {"spans": [span or (row_key.start, row_key.end)]}
            | {"triplet": triplet or row_key.model_dump(include=set(TRIPLET)), "moved": not triplet}
        )
        for ordinal, (row_key, span) in enumerate(zip(decision.rows, cycle(spans)), 1)
    ]


def format_shift(batch: Sequence[Shift]) -> str:
    """Describe the shifts of one `batch`, as in "Shifted Ben’s times 2 s earlier in 3 videos"."""
    first = batch[0]
    amount = f"{abs(first.seconds):g} s {'earlier' if first.seconds < 0 else 'later'}"
    videos = format_count(len(batch), "video") if len(batch) > 1 else first.video_id
    return f"Shifted {first.annotator}’s times {amount} in {videos}"


def get_chronological_key(decision: Decision) -> tuple[datetime, str]:
    """Return a sort key that orders decisions by time, with the id as a deterministic tiebreak."""
    return decision.at, decision.id


def get_application_key(decision: Decision) -> tuple[datetime, datetime, str]:
    """Return a sort key for the order in which decisions are applied.

    A reapplied correction keeps its position, so that it does not override later decisions.
    """
    return decision.effective_at or decision.at, *get_chronological_key(decision)


def get_active_decisions(history: Sequence[Decision]) -> list[Decision]:
    """Return the decisions of `history` that are not undone, in application order.

    Each `move` is expanded to fixes.
    """
    return expand_moves(sorted(apply_undos(history), key=get_application_key))


def expand_moves(decisions: Iterable[Decision]) -> list[Decision]:
    """Return `decisions` with each `move` replaced by one `fix` per row."""
    expanded: list[Decision] = []
    for decision in decisions:
        expanded += convert_to_fixes(decision) if isinstance(decision, Move) else [decision]
    return expanded


def apply_undos(history: Sequence[Decision]) -> list[Decision]:
    """Return chronologically sorted `history` without its undos and the decisions that they cancel.

    An undo can itself be undone.
    """
    undone_ids: set[str] = set()
    remaining_decisions = []
    for decision in reversed(history):
        if decision.id in undone_ids or decision.batch in undone_ids:
            continue
        if isinstance(decision, Undo):
            undone_ids.add(decision.undoes)
        else:
            remaining_decisions.append(decision)
    return remaining_decisions[::-1]


def round_to_milliseconds(seconds: float) -> int:
    """Convert `seconds` to the nearest integer number of milliseconds."""
    return round(seconds * MS_PER_SECOND)
