"""Define the metrics of `figures.json` that a campaign's status needs. Fast to import."""

import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from scenefold.core.summary import Summary
from scenefold.core.text import format_count, format_list
from scenefold.report.references import ReferenceMetrics

QUALITY_METRICS = {
    "recall": "Recall",
    "unsupported": "Unsupported",
    "time_offset": "Time offset",
    "boundary_spread": "Boundary spread",
}
"""The title of each estimate of `AnnotatorMetrics`."""

DIAGNOSIS_TITLES = {
    "misses_actions": "misses actions",
    "unsupported_labels": "unsupported labels",
    "time_offset": "time offset",
    "unattributed_offset": "possible time offset",
    "imprecise_boundaries": "imprecise boundaries",
    "partial_work": "partial videos",
}

REASON_TITLES = {
    "unreadable": "cannot be read",
    "unreadable_elsewhere": "(author unknown) cannot be read",
    "no_rows": "has no labels",
    "unknown_video": "has rows for no selected video",
    "copied": "matches another annotator's file",
    "exported_twice": "repeats another export",
}
"""The phrase that follows a file's name, for each `UnusableFile.reason`."""

GATE_RULE_PREFIX = "gate-"


class RuleMetrics(BaseModel):
    """A rule's definition and the counts of its findings."""

    rule: str
    severity: str
    effect: str | None = None
    description: str = ""
    remedy: str
    request: str | None = None
    """The instruction for annotators, or None if the fix is not their responsibility."""
    findings: int = 0
    settled: int = 0
    """The number of `findings` that a reviewer has resolved."""
    share: float | None = None
    """The fraction of `share_of` that has a finding of this rule, from 0 to 1."""
    share_of: Literal["rows", "selected videos", "files"] | None = None
    videos: int = 0
    first_videos: list[str] = []


class Cause(BaseModel):
    """The unresolved findings that one remedy resolves."""

    rule: str
    """The rule that describes the cause."""
    rules: list[str]
    severity: str
    effect: str | None
    title: str
    location: str
    """The file, sheet and row of the first finding."""
    message: str
    """The first finding's message, without the parts that `title` and `remedy` took from it."""
    remedy: str
    settings: str
    """The lines that `remedy` asks to add to scenefold.toml, if any."""
    findings: int
    rows: int
    files: int
    videos: int
    gain: int
    """The rows, or else the findings. An unreadable file counts as the mean rows per file."""
    annotators: str
    """The first few names, as a phrase."""
    has_lost_rows: bool
    """Whether some of the findings are in a video where their annotator's published rows are
    lost."""
    has_requests: bool
    """Whether some of the findings are in annotators' lists of fixes."""
    search: str
    """The query that finds the findings in the dashboard. Empty if the filter `rule` does."""

    @property
    def count_text(self) -> str:
        """The number of rows, or else of files, videos or findings, with its unit."""
        counts = {"row": self.rows, "file": self.files, "video": self.videos}
        noun = next(filter(counts.get, counts), "finding")
        return format_count(counts.get(noun, self.findings), noun)


class UnusableFile(BaseModel):
    """A submitted file that cannot be used, in whole or for some videos."""

    file: str
    reason: str
    """A key of `REASON_TITLES`."""
    problem: str | None
    """Why the file cannot be read."""
    video_ids: list[str]
    """The first of the `video_count` videos affected. Empty if the videos are unknown."""
    video_count: int

    @property
    def name(self) -> str:
        """The path without `submissions/` and the annotator's directory."""
        return self.file.split("/", 2)[-1]

    @property
    def title(self) -> str:
        """The file's name, and why it cannot be used."""
        return f"{self.name} {REASON_TITLES[self.reason]}"


class AnnotatorMetrics(BaseModel):
    """One annotator's counts, and their row of the `annotator_quality` table."""

    annotator: str
    rows: int = 0
    videos: int = 0
    quarantined: int = 0
    to_fix: int = 0
    """The number of unresolved errors and warnings that are assigned to the annotator."""
    owed: int = 0
    """The number of assigned videos for which the annotator has no usable submission."""
    missing_videos: list[str] = []
    """The first of `missing_video_count` pending videos that no unusable file is known to have."""
    missing_video_count: int = 0
    unusable_files: list[UnusableFile] = []
    """The first of their `unusable_file_count` files that cannot be used."""
    unusable_file_count: int = 0
    agreement: float | None = None
    """F1 with the other annotators, which their errors lower too."""
    labels: int = 0
    shared_videos: int = 0
    partial_videos: int = 0
    uncovered_labels: int = 0
    """The number of partners' labels outside the covered part of the `partial_videos`."""
    shift: float = 0
    """The seconds that a `shift` decision adds to their times. The estimates include it."""
    unshifted_videos: int = 0
    """The number of their videos that an existing `shift` does not cover."""
    recall: float | None = None
    recall_low: float | None = None
    recall_high: float | None = None
    unsupported: float | None = None
    unsupported_low: float | None = None
    unsupported_high: float | None = None
    time_offset: float | None = None
    time_offset_low: float | None = None
    time_offset_high: float | None = None
    boundary_spread: float | None = None
    boundary_spread_low: float | None = None
    boundary_spread_high: float | None = None
    diagnoses: list[str] = []

    @property
    def unusable_file_text(self) -> str:
        """The names and reasons of the first three `unusable_files`."""
        return format_list(
            [file.title for file in self.unusable_files], 3, self.unusable_file_count
        )

    @property
    def unidentified_files(self) -> list[str]:
        """The names of the `unusable_files` that may be for any video."""
        return [file.name for file in self.unusable_files if not file.video_ids]

    @property
    def has_fix_list(self) -> bool:
        """Whether there are findings or advice to send to the annotator."""
        advice = (self.unusable_files, self.owed, self.diagnoses, self.partial_videos, self.shift)
        return bool(self.to_fix) or any(advice)


class CampaignProgress(BaseModel):
    """The number of videos that have reached each stage of the campaign."""

    selected: int
    assigned: int
    handed_in: int
    doubly_annotated: int
    reviewed: int
    unassigned: int
    """Selected videos that are neither assigned nor submitted."""
    idle: int
    """Annotated videos that have no pending assignment."""
    pending_gain: float
    """The estimated number of labels that the pending assignments would add."""


class GainPoint(NamedTuple):
    """The labels that one more annotator would add to the `videos` videos that gain most."""

    videos: int
    gain: float
    max_annotators: int
    """The largest number of annotators that one of those videos has."""


class CompletenessEntry(BaseModel):
    """The completeness of one predicate or video."""

    name: str
    labels: int
    completeness: float
    expected_gain: float


class CompletenessMetrics(BaseModel):
    """Extracts of the completeness tables. The lists are empty if completeness is unmeasured."""

    predicates: list[CompletenessEntry]
    """The most frequent predicates."""
    videos: list[CompletenessEntry]
    """The videos with the largest expected gain."""
    histogram: list[tuple[float, int]]
    """The number of videos by completeness, which is rounded down to a multiple of 0.1."""
    gain_curve: list[GainPoint]
    """One point for each twentieth of the videos that have no pending assignment."""


class GateFailure(BaseModel):
    """Why the gate refused a build. The lists are empty if it did not."""

    checks: list[str] = []
    """The message and remedy of each check that failed."""
    details: list[str] = []
    """The annotators and videos whose rows failed those checks."""


class CampaignMetrics(BaseModel):
    """The metrics of the build's tables that a campaign's status needs."""

    rules: list[RuleMetrics]
    """Every rule: blocking rules first, then by severity, then by descending finding count."""
    annotators: list[AnnotatorMetrics]
    """Those with an unusable file first, then with a diagnosis, then by descending `to_fix`."""
    finding_causes: list[Cause] = []
    """Those of blocking rules first, then by severity, then by descending gain."""
    gate_failure: GateFailure = GateFailure()
    progress: CampaignProgress
    completeness: CompletenessMetrics
    references: ReferenceMetrics | None
    compared_labels: int
    """The denominator of `Counts.agreement`."""


class LastBuild(CampaignMetrics, Summary):
    """The outcome and metrics of a build."""

    built_at: datetime.datetime
    unfinished_build: bool = False
    """Whether a later build is still running, or was killed."""
    annotators_per_video: int
    """The setting `kits.annotators_per_video`."""
    input_hash: str
    """A hash of the build's inputs, to detect that they have changed."""

    @property
    def outdated_reason(self) -> str | None:
        """Why `build/` does not have the results of the last build attempt, if it does not."""
        if self.unfinished_build:
            return "A build is still running, or was stopped."
        return "The last build failed." if self.outcome == "failed" else None
