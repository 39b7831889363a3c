"""Compare a campaign with its targets, for `scenefold status` and the dashboard. Fast to import."""

import datetime

from pydantic import BaseModel, ValidationError

from scenefold.core.errors import UsageError
from scenefold.core.settings.quality import TargetSettings
from scenefold.core.targets import TargetResult, compare_with_targets, get_target_metrics
from scenefold.core.text import format_count
from scenefold.report.actions import Action, list_actions
from scenefold.report.blockers import Blockers, find_blockers
from scenefold.report.models import AnnotatorMetrics, LastBuild
from scenefold.report.references import ReferenceMetrics
from scenefold.report.status import DASHBOARD_FILE, METRICS_FILE
from scenefold.workspace import Workspace


class CampaignStatus(BaseModel):
    """The output of `scenefold status --json`. A metric that the data cannot support is None."""

    outcome: str
    version: str | None
    reasons: list[str]
    fix_first: Blockers
    built_at: datetime.datetime
    unfinished_build: bool
    inputs_changed: bool = False
    finished: bool
    """Whether the data is published, every target is met and every selected video is submitted."""
    summary: str
    agreement: float | None
    agreement_without_shifts: float | None
    completeness: float | None
    completeness_with_one_more: float | None
    expected_gain: float | None
    reviewed: float | None
    targets: list[TargetResult]
    actions: list[Action]
    annotators: list[AnnotatorMetrics]
    references: ReferenceMetrics | None

    @property
    def diagnosed_annotators(self) -> list[AnnotatorMetrics]:
        """The annotators who have a diagnosis."""
        return [entry for entry in self.annotators if entry.diagnoses]

    def describe_target(self, target: TargetResult) -> str:
        """Return a phrase that defines or qualifies the value of `target`."""
        if target.name == "reviewed":
            return "share of labels confirmed or corrected"
        if target.value is None:
            return "too few videos have two annotators"
        if target.name == "completeness":
            return f"{self.completeness_with_one_more:.2f} with one more annotator per video"
        if self.agreement_without_shifts is not None:
            return f"F1 at IoU 0.5; {self.agreement_without_shifts:.2f} without shifts"
        return "F1 at IoU 0.5"


def assess_campaign(build: LastBuild, settings: TargetSettings, directory: str) -> CampaignStatus:
    """Compare `build` with the targets in `settings`. Commands name the workspace `directory`."""
    counts = build.counts
    targets = compare_with_targets(counts, settings)
    met_count = sum(target.met for target in targets)
    clauses = [f"{met_count} of {format_count(len(targets), 'target')} met"] if targets else []
    pending_count = counts.assigned - counts.handed_in
    diagnosed_count = sum(bool(entry.diagnoses) for entry in build.annotators)
    clauses += [
        f"{format_count(count, noun)} {suffix}"
        for count, noun, suffix in [
            (diagnosed_count, "annotator", f"need{'s' * (diagnosed_count == 1)} attention"),
            (pending_count, "assignment", "pending"),
            (build.progress.unassigned, "video", "unassigned"),
        ]
        if count
    ]
    is_finished = (
        build.outcome in ("published", "unchanged")
        and not build.unfinished_build
        and met_count == len(targets)
        and not (pending_count or build.progress.unassigned)
    )
    verdict = f"The campaign is {'finished' if is_finished else 'not finished'}"
    blockers = find_blockers(build)
    return CampaignStatus.model_validate(
        dict(counts)
        | dict(build)
        | dict(get_target_metrics(counts).items())
        | {
            "finished": is_finished,
            "summary": f"{verdict}: {', '.join(clauses)}." if clauses else f"{verdict}.",
            "targets": targets,
            "fix_first": blockers,
            "actions": list_actions(build, blockers, targets, directory),
        }
    )


def load_last_build(workspace: Workspace) -> LastBuild:
    """Read the last build of `workspace`. Raises `UsageError` if there are no usable metrics."""
    try:
        return LastBuild.model_validate_json((workspace.build / METRICS_FILE).read_bytes())
    except FileNotFoundError:
        problem = "There is no build yet."
        if (dashboard_path := workspace.build / DASHBOARD_FILE).is_file():
            problem = f"The last build failed before it had metrics; {dashboard_path} says why."
    except ValidationError:
        problem = "The last build's metrics are corrupt, or from another version of scenefold."
    raise UsageError(f"{problem} Run `scenefold build` first.")
