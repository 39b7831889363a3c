"""The `status` command, which compares the campaign with its targets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from scenefold.cli.terminal import echo_utf8, workspace_argument
from scenefold.core.errors import UsageError

if TYPE_CHECKING:
    from scenefold.report.blockers import Blockers
    from scenefold.report.campaign_status import CampaignStatus
    from scenefold.workspace import Workspace

MAX_DISPLAYED_ANNOTATORS = 20
MAX_DISPLAYED_ACTIONS = 10
MAX_DISPLAYED_CAUSES = 10

_OUTCOME_TEXTS = {
    "published": "published {version}",
    "unchanged": "found no change since {version}",
    "staged": "staged {version}, which is not published yet",
    "awaiting": "staged {version}, which awaits approval",
    "refused": "was refused, and published nothing",
}


@click.command("status")
@workspace_argument
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def show_status(directory: Path, as_json: bool) -> None:
    """Compare the campaign with its targets, and list next actions.

    Reads the last build of DIR, and changes nothing. Prints the targets under [targets] in
    scenefold.toml, each annotator's estimated errors, and the next actions in order of gain.
    """
    from scenefold.pipeline.plan import compute_input_hash
    from scenefold.report.campaign_status import assess_campaign, load_last_build
    from scenefold.report.references import format_reference_lines
    from scenefold.workspace import Workspace

    workspace = Workspace.open(directory)
    build = load_last_build(workspace)
    status = assess_campaign(build, workspace.settings.targets, str(directory))
    status.inputs_changed = compute_input_hash(workspace) != build.input_hash
    if as_json:
        echo_utf8(status.model_dump_json(indent=2))
        return
    sections = [
        _format_outcome(status, build.outdated_reason),
        _format_causes(status.fix_first),
        _format_targets(status),
        _format_annotators(status),
        _format_unusable_files(status),
        format_reference_lines(status.references),
        _format_actions(status),
    ]
    click.echo("\n\n".join(filter(None, map("\n".join, sections))))


def warn_if_build_outdated(workspace: "Workspace") -> None:
    """Print a warning if the last build attempt of `workspace` failed or has not finished."""
    from scenefold.report.campaign_status import load_last_build

    with suppress(UsageError):  # A command that needs a build reports that there is none.
        if reason := load_last_build(workspace).outdated_reason:
            warning = f"{reason} This command uses the rows of an earlier build."
            click.secho(f"{warning} `scenefold status` has the details.", fg="yellow", err=True)


def _format_outcome(status: "CampaignStatus", outdated_reason: str | None) -> Iterator[str]:
    time = status.built_at.astimezone().strftime("%Y-%m-%d %H:%M")
    if outdated_reason:
        yield f"{outdated_reason} The metrics are from the build of {time}."
    else:
        outcome_text = _OUTCOME_TEXTS[status.outcome].format(version=status.version)
        yield f"The build of {time} {outcome_text}."
    yield from (f"  {line}" for line in [*status.fix_first.checks, *status.fix_first.details])
    if status.inputs_changed:
        warning = "The inputs have changed since. Run `scenefold build` to update the metrics."
        yield click.style(warning, fg="yellow")
    is_green = status.finished and not (status.diagnosed_annotators or status.inputs_changed)
    yield click.style(status.summary, fg="green" if is_green else None, bold=True)


def _format_causes(blockers: "Blockers") -> Iterator[str]:
    if causes := blockers.causes:
        yield click.style("Fix first:", bold=True)
    for number, cause in enumerate(causes[:MAX_DISPLAYED_CAUSES], 1):
        suffix = "" if cause in blockers.blocking_causes else ", not blocking"
        yield f"{number:>2}. {cause.title} ({cause.count_text}){suffix}"
        example = ": ".join(filter(None, [cause.location, cause.message]))
        yield indent("\n".join(filter(None, [example, cause.remedy, cause.settings])), "    ")
    yield from _format_omitted_count(causes[MAX_DISPLAYED_CAUSES:])


def _format_targets(status: "CampaignStatus") -> Iterator[str]:
    from scenefold.core.text_table import align_columns

    rows = [
        [
            target.name.capitalize(),
            target.value_text,
            f"target {target.target:g}{', required' * target.required}",
            "met" if target.met else "not met",
            f"({status.describe_target(target)})",
        ]
        for target in status.targets
    ]
    yield from align_columns(rows)


def _format_annotators(status: "CampaignStatus") -> Iterator[str]:
    from scenefold.core.text_table import align_columns
    from scenefold.report.formatting import format_estimate
    from scenefold.report.models import DIAGNOSIS_TITLES, QUALITY_METRICS

    rows = [
        [
            entry.annotator,
            f"{entry.videos:,}",
            *(format_estimate(getattr(entry, metric), metric) for metric in QUALITY_METRICS),
            ", ".join(DIAGNOSIS_TITLES[diagnosis] for diagnosis in entry.diagnoses)
            or ("unmeasured" if entry.recall is None else "none"),
        ]
        for entry in status.annotators[:MAX_DISPLAYED_ANNOTATORS]
    ]
    if rows:
        header = ["Annotator", "Videos", *QUALITY_METRICS.values(), "Diagnosis"]
        yield from align_columns([header, *rows])
    yield from _format_omitted_count(status.annotators[MAX_DISPLAYED_ANNOTATORS:])


def _format_unusable_files(status: "CampaignStatus") -> Iterator[str]:
    entries = [entry for entry in status.annotators if entry.unusable_files]
    if entries:
        yield click.style("Files that cannot be used:", bold=True)
    yield from (
        f"  {entry.annotator}: {entry.unusable_file_text}"
        for entry in entries[:MAX_DISPLAYED_ANNOTATORS]
    )
    yield from _format_omitted_count(entries[MAX_DISPLAYED_ANNOTATORS:])


def _format_actions(status: "CampaignStatus") -> Iterator[str]:
    if status.actions:
        yield click.style(
            "Next actions, by gain in labels added, corrected or confirmed:", bold=True
        )
    for number, action in enumerate(status.actions[:MAX_DISPLAYED_ACTIONS], 1):
        yield f"{number:>2}. {action.title} [gain {action.gain:,}]"
        yield indent(action.detail, "    ")
        if action.cause and action.cause.settings:
            yield indent(action.cause.settings, "    ")
        yield click.style(f"    {action.command}", fg="cyan")
    yield from _format_omitted_count(status.actions[MAX_DISPLAYED_ACTIONS:])


def _format_omitted_count(omitted_items: Sequence[object]) -> Iterator[str]:
    if omitted_items:
        yield f"… and {len(omitted_items):,} more, which --json lists."
