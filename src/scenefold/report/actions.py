"""Derive a campaign's next actions from its last build. Fast to import.

An action's gain is the estimated number of labels that it would add, correct or confirm.
"""

import itertools
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from pydantic import BaseModel

from scenefold.core.summary import Counts
from scenefold.core.targets import TARGET_RULE_PREFIX, TargetResult
from scenefold.core.text import format_count, format_list
from scenefold.report.blockers import Blockers
from scenefold.report.models import DIAGNOSIS_TITLES, AnnotatorMetrics, Cause, LastBuild

UNMEASURED_GAIN_SHARE = 0.5
"""Until completeness is measured, one more annotator is taken to add this share of the labels."""
MAX_PILOT_VIDEOS = 20
"""The number of videos for which a further annotator is proposed, to measure something."""
MAX_FIX_ACTIONS = 5
MAX_LISTED_NAMES = 5
PLACEHOLDER_PREFIX = "new-annotator-"

_RETRAINING_METRICS = {
    "misses_actions": "recall",
    "unsupported_labels": "unsupported",
    "imprecise_boundaries": "boundary_spread",
}
_REVIEW_COMMAND = "`scenefold review`"
_SINGLE_ANNOTATOR_RULE = "one-annotator"
_COMMANDS_BY_RULE = {"copied-work": "fixes", "same-short-file": "review", "decisions-lost": "build"}
"""The commands that cannot be derived from a rule's remedy and request."""


class Action(BaseModel):
    """One step for the lab lead."""

    kind: str
    title: str
    detail: str
    gain: int
    command: str
    annotator: str | None = None
    rule: str | None = None
    cause: Cause | None = None


def get_labels_per_video(counts: Counts) -> float:
    """Return the mean number of labels of an annotated video, or 1 if there is none."""
    return counts.labels / counts.videos if counts.labels else 1


def list_actions(
    build: LastBuild,
    blockers: Blockers,
    targets: Sequence[TargetResult],
    directory: str,
) -> list[Action]:
    """Return the actions for the workspace `directory`: a blocking one, then by descending gain.

    The causes in `blockers` get no action. An outdated `build` has only the blocking action.
    """
    planner = _Planner(build, blockers, {t.name: t for t in targets if not t.met}, directory)
    if build.outdated_reason:
        return list(planner.unblock_release())
    actions = [
        *planner.fix_findings(),
        *planner.collect_videos(),
        *planner.correct_offsets(),
        *planner.retrain_annotators(),
        *planner.add_annotator(),
        *planner.review_labels(),
    ]
    return [*planner.unblock_release(), *sorted(actions, key=lambda action: -action.gain)]


def _select_command(cause: Cause) -> str:
    """Return the name of the command with which the remedy of `cause` starts."""
    if cause.rule in _COMMANDS_BY_RULE:
        return _COMMANDS_BY_RULE[cause.rule]
    if _REVIEW_COMMAND in cause.remedy:
        return "review"
    return "fixes" if cause.has_requests and not cause.settings else "build"


def _describe_pending_assignments(annotators: Sequence[AnnotatorMetrics]) -> str:
    """Name the `annotators` who have videos to submit, and those whose file cannot be used."""
    reminders, file_requests = [], []
    for entry in sorted(annotators, key=lambda entry: -entry.missing_video_count):
        missing_count = 0 if entry.unidentified_files else entry.missing_video_count
        if missing_count:
            reminders.append(f"{entry.annotator} ({missing_count:,})")
        if entry.unusable_files and entry.owed > missing_count:
            file_requests.append(f"{entry.annotator} ({entry.unusable_files[0].title})")
    sentences = [
        f"{prefix} {_join_names(names)}."
        for prefix, names in [("Remind", reminders), ("Ask for a usable file from", file_requests)]
        if names
    ]
    return " ".join([*sentences, "Each list of fixes names the videos."])


def _join_names(names: Sequence[str]) -> str:
    return format_list(names, MAX_LISTED_NAMES)


@dataclass
class _Planner:
    """Each public method yields the actions of one kind that `build` needs."""

    build: LastBuild
    blockers: Blockers
    unmet_targets: dict[str, TargetResult]
    directory: str

    def unblock_release(self) -> Iterator[Action]:
        build, gain = self.build, self.build.counts.labels
        only_misses_targets = build.causes and all(
            cause.startswith(TARGET_RULE_PREFIX) for cause in build.causes
        )
        if build.unfinished_build:
            detail = "Wait for the build. If it was stopped, build again."
            yield self._create("unblock", "Finish the build", detail, gain, ["build"])
        elif build.outcome == "failed" or (build.outcome == "refused" and not only_misses_targets):
            detail = "Apply each remedy above, then build again."
            command = [next(map(_select_command, self.blockers.blocking_causes), "build")]
            if command == ["fixes"]:
                detail += " This command writes the lists for what annotators must fix."
            yield self._create("unblock", "Fix the blocking errors", detail, gain, command)
        elif build.outcome == "awaiting" and build.request:
            command = ["approve", "--request", build.request]
            detail = "Nothing is published until then."
            yield self._create("approve", f"Approve {build.version}", detail, gain, command)

    def fix_findings(self) -> Iterator[Action]:
        causes = [
            cause
            for cause in self.build.finding_causes
            # The action `review` counts the stale decisions.
            if cause not in self.blockers.causes and cause.rule != "decision-stale"
        ]
        for cause in causes[:MAX_FIX_ACTIONS]:
            arguments = ("fix", f"{cause.title} ({cause.count_text})", cause.remedy, cause.gain)
            if cause.rule == _SINGLE_ANNOTATOR_RULE:
                action = self._create_assignment(*arguments, self._build_team_options())
            else:
                action = self._create(*arguments, [_select_command(cause)])
            yield action.model_copy(update={"rule": cause.rule, "cause": cause})

    def collect_videos(self) -> Iterator[Action]:
        counts, progress, annotators = self.build.counts, self.build.progress, self.build.annotators
        if pending_count := counts.assigned - counts.handed_in:
            title = f"Collect {format_count(pending_count, 'pending assignment')}"
            detail = _describe_pending_assignments(annotators)
            yield self._create("collect", title, detail, progress.pending_gain, ["fixes"])
        if partial_annotators := [entry for entry in annotators if entry.partial_videos]:
            names = _join_names([entry.annotator for entry in partial_annotators])
            video_count = sum(entry.partial_videos for entry in partial_annotators)
            yield self._create(
                "finish",
                f"Have {format_count(video_count, 'partly annotated video')} finished",
                f"Send {names} their list of fixes.",
                sum(entry.uncovered_labels for entry in partial_annotators),
                ["fixes"],
            )
        if progress.unassigned:
            yield self._create_assignment(
                "assign",
                f"Assign {format_count(progress.unassigned, 'selected video')}",
                "Nobody has them yet.",
                progress.unassigned * get_labels_per_video(counts),
                self._build_team_options(),
            )

    def correct_offsets(self) -> Iterator[Action]:
        for entry in self._get_diagnosed("time_offset"):
            name, offset = entry.annotator, entry.time_offset or 0
            detail = f"They are {abs(offset):.1f} s {'late' if offset > 0 else 'early'}."
            # A new shift replaces the previous one, and covers every submitted video.
            seconds = round(entry.shift - offset, 1)
            if entry.shift and entry.unshifted_videos:
                seconds = entry.shift
                detail = f"The shift omits {format_count(entry.unshifted_videos, 'newer video')}."
            command = ["shift", name, f"{seconds:g}" if seconds else "--undo"]
            title = f"Shift the times of {name}"
            yield self._create("shift", title, detail, entry.labels, command, annotator=name)
        if entries := self._get_diagnosed("unattributed_offset"):
            late = [entry for entry in entries if (entry.time_offset or 0) > 0]
            early = [entry for entry in entries if entry not in late]
            names = [_join_names([a.annotator for a in side]) or "others" for side in (late, early)]
            difference = 2 * median(abs(entry.time_offset or 0) for entry in entries)
            video_count = min(self.build.progress.idle, MAX_PILOT_VIDEOS)
            title = f"Find out who is right: {names[0]} or {names[1]}"
            detail = (
                f"The times of {names[0]} are {difference:.1f} s later. A new annotator or a "
                "reference can decide. If you know who is wrong, use `scenefold shift`."
            )
            gain = sum(entry.labels for entry in entries) / 2
            if video_count:
                options = self._build_further_options(video_count, needs_new_annotator=True)
                yield self._create_assignment("check_offset", title, detail, gain, options)
            else:
                yield self._create("check_offset", title, detail, gain, ["review"])

    def retrain_annotators(self) -> Iterator[Action]:
        typical_values = {
            diagnosis: median(
                [
                    value
                    for entry in self.build.annotators
                    if diagnosis not in entry.diagnoses
                    and (value := getattr(entry, metric)) is not None
                ]
                or [1 if metric == "recall" else 0]
            )
            for diagnosis, metric in _RETRAINING_METRICS.items()
        }
        labels_per_video = get_labels_per_video(self.build.counts)
        detail = "Send them their list of fixes, which has examples."
        if all(entry.unsupported is None for entry in self.build.annotators):
            detail += (
                " Check those first: without a reference or a third annotator, a partner's "
                "unsupported labels count as their missed actions."
            )
        for entry in self.build.annotators:
            gains = {
                diagnosis: _estimate_retraining_gain(
                    entry, diagnosis, typical_values[diagnosis], labels_per_video
                )
                for diagnosis in entry.diagnoses
                if diagnosis in _RETRAINING_METRICS
            }
            if gains:
                name = entry.annotator
                title = f"Retrain {name}: {', '.join(map(DIAGNOSIS_TITLES.__getitem__, gains))}"
                gain = sum(gains.values())
                yield self._create("retrain", title, detail, gain, ["fixes"], annotator=name)

    def add_annotator(self) -> Iterator[Action]:
        counts, curve = self.build.counts, self.build.completeness.gain_curve
        target, team_size = self.unmet_targets.get("completeness"), len(self.build.annotators)
        if target and counts.completeness is not None and counts.expected_gain and curve:
            # Completeness is taken to rise in proportion to the labels that are added.
            slope = (
                (counts.completeness_with_one_more or 0) - counts.completeness
            ) / counts.expected_gain
            point = next((p for p in curve if slope * p.gain >= target.shortfall), curve[-1])
            yield self._create_assignment(
                "add_annotator",
                f"Add an annotator to the {format_count(point.videos, 'video')} with most to gain",
                f"Completeness would rise to about {counts.completeness + slope * point.gain:.2f}.",
                point.gain,
                self._build_further_options(point.videos, point.max_annotators >= team_size),
            )
        unmeasured_names = [
            name
            for name, result in self.unmet_targets.items()
            if result.value is None and name != "reviewed"
        ]
        if unmeasured_names and (video_count := min(self.build.progress.idle, MAX_PILOT_VIDEOS)):
            # Without an estimate, `kits` picks the videos with the most labels, shared or not.
            needs_new_annotator = team_size <= (2 if counts.doubly_annotated else 1)
            yield self._create_assignment(
                "add_annotator",
                f"Add an annotator to {format_count(video_count, 'video')}",
                f"Measuring {' and '.join(unmeasured_names)} needs more labels to compare.",
                UNMEASURED_GAIN_SHARE * video_count * get_labels_per_video(counts),
                self._build_further_options(video_count, needs_new_annotator),
            )

    def review_labels(self) -> Iterator[Action]:
        counts = self.build.counts
        if (target := self.unmet_targets.get("agreement")) and target.value is not None:
            yield self._create(
                "merge_terms",
                "Merge synonyms to raise agreement",
                "Labels match only if their terms do. This command proposes synonyms.",
                target.shortfall * self.build.compared_labels / 2,
                ["words"],
            )
        target = self.unmet_targets.get("reviewed")
        label_count = (
            math.ceil(round(target.target * counts.labels, 6)) - counts.reviewed_labels
            if target
            else 0
        )
        if label_count or counts.queue:
            title = (
                f"Review {format_count(label_count, 'more label')}"
                if label_count
                else "Review the queue"
            )
            detail = f"The queue has {format_count(counts.queue, 'item')}"
            if counts.stale_decisions:
                detail += (
                    f", starting with {format_count(counts.stale_decisions, 'stale decision')}"
                )
            gain = label_count + counts.stale_decisions
            yield self._create("review", title, f"{detail}.", gain, ["review"])

    def _get_diagnosed(self, diagnosis: str) -> list[AnnotatorMetrics]:
        return [entry for entry in self.build.annotators if diagnosis in entry.diagnoses]

    def _create(
        self,
        kind: str,
        title: str,
        detail: str,
        gain: float,
        arguments: list[str],
        annotator: str | None = None,
    ) -> Action:
        command = shlex.join(["scenefold", arguments[0], self.directory, *arguments[1:]])
        return Action(
            kind=kind,
            title=title,
            detail=detail,
            gain=round(gain),
            command=command,
            annotator=annotator,
        )

    def _create_assignment(
        self, kind: str, title: str, detail: str, gain: float, options: list[str]
    ) -> Action:
        if "--annotators" in options:
            detail += f" Replace {PLACEHOLDER_PREFIX}… with a name."
        return self._create(kind, title, detail, gain, ["kits", *options])

    def _build_team_options(self) -> list[str]:
        """Return the options that give `kits` enough annotators for each video."""
        known_names = [entry.annotator for entry in self.build.annotators]
        new_names = self._generate_placeholders(
            max(self.build.annotators_per_video - len(known_names), 0)
        )
        return ["--annotators", ",".join(known_names + new_names)] if new_names else []

    def _build_further_options(self, video_count: int, needs_new_annotator: bool) -> list[str]:
        names = ["--annotators", *self._generate_placeholders(1)] if needs_new_annotator else []
        return ["--add-annotator-to-best", str(video_count), *names]

    def _generate_placeholders(self, count: int) -> list[str]:
        known_names = {entry.annotator for entry in self.build.annotators}
        names = (f"{PLACEHOLDER_PREFIX}{number}" for number in itertools.count(1))
        return list(itertools.islice((name for name in names if name not in known_names), count))


def _estimate_retraining_gain(
    entry: AnnotatorMetrics, diagnosis: str, typical_value: float, labels_per_video: float
) -> float:
    """Return the labels that `entry` gains if the metric of `diagnosis` becomes `typical_value`."""
    value: float = getattr(entry, _RETRAINING_METRICS[diagnosis])
    match diagnosis:
        case "misses_actions":
            # Their own label count may be 0, so it does not show how many actions there are.
            gain = entry.videos * labels_per_video * (typical_value - value)
        case "unsupported_labels":
            gain = entry.labels * (value - typical_value)
        case _:
            gain = entry.labels * (1 - typical_value / value)
    return max(gain, 0)
