"""Format an approval request as Markdown. Does not import Airflow."""

import shlex
from collections.abc import Iterator
from itertools import islice

from rich.console import Console
from rich.text import Text

from scenefold.core.markdown import format_markdown_table
from scenefold.core.summary import Counts, Summary
from scenefold.release.change_summary import format_change_summary
from scenefold.release.reader import Release
from scenefold.release.request_diff import RequestDiff
from scenefold.report.formatting import format_delta, format_number, format_score
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import read_approvals

MAX_DISPLAYED_ERRORS = 3
MAX_DIFF_LINES = 20
MAX_LINE_WIDTH = 48
"""Airflow does not wrap code blocks, and a long line would push its buttons off the screen."""

_SCORE_TITLES = {"agreement": "Agreement (F1)", "completeness": "Completeness"}
_COUNT_TITLES = {
    "quarantined": "Rows quarantined",
    "rejected": "Rows rejected",
    "repaired": "Rows repaired",
    "warnings": "Warnings",
    "queue": "Items to review",
    "submitted": "Rows submitted",
    "labels": "Labels",
    "consensus": "Labels with consensus",
    "videos": "Videos",
}


def format_request_body(workspace: Workspace, staged_release: Release, summary: Summary) -> str:
    """Format the diff of `staged_release`, then the changes in quality, rejections and errors."""
    diff = RequestDiff(workspace, staged_release)
    previous = diff.previous_release
    baseline = f"Since {previous.version}" if previous else "First release"
    before, after = previous.manifest.counts if previous else None, staged_release.manifest.counts
    score_rows, count_rows = (
        [(title, *_format_metric(name, before, after)) for name, title in titles.items()]
        for titles in (_SCORE_TITLES, _COUNT_TITLES)
    )
    rejections = read_approvals(workspace).get_unresolved_rejections()
    messages = [*summary.errors[:MAX_DISPLAYED_ERRORS], *summary.notes]
    workspace_path = shlex.quote(str(workspace.root))
    commands = [f"scenefold approve {workspace_path} --request {summary.request}"]
    if previous:
        requested_path = shlex.quote(str(workspace.requested_release))
        commands.insert(0, f"scenefold diff {workspace_path} {requested_path}")
    sections = [
        f"**{baseline}:** {format_change_summary(staged_release.manifest.changes)}.",
        " ".join(f"**{title}:** {old} → {new}." for title, old, new, _ in score_rows),
        *(
            _format_code_block(title, _truncate_lines(lines))
            for title, lines in diff.iter_sections()
        ),
        format_markdown_table(["Quality", "Before", "After", "Change"], score_rows + count_rows),
        _format_code_block("Earlier rejections", list(map(str, rejections))),
        _format_code_block("First errors, and notes", messages),
        _format_code_block("On the command line", commands),
        "If the buttons are disabled, this task was checking for newer data. Reload the page.",
    ]
    return "\n\n".join(filter(None, sections))


def _truncate_lines(lines: Iterator[str]) -> list[str]:
    first_lines = list(islice(lines, MAX_DIFF_LINES))
    return first_lines if next(lines, None) is None else [*first_lines, "…"]


def _format_metric(name: str, before: Counts | None, after: Counts) -> tuple[str, str, str]:
    """Return the old value of the metric `name`, its new value and their difference."""
    old = getattr(before, name) if before and name in before.model_fields_set else None
    new = getattr(after, name)
    if name in _COUNT_TITLES:
        if old is None:
            return "–", format_number(new), ""
        return format_number(old), format_number(new), format_delta(new - old)
    difference = 0 if old is None or new is None else round(new, 2) - round(old, 2)
    change = f"{difference:+.2f}".replace("-", "−") if difference else ""
    return format_score(old), format_score(new), change


def _format_code_block(title: str, lines: list[str]) -> str:
    """Format `lines` as a titled code block, so that their text is not parsed as Markdown."""
    wrapped = Text("\n".join(lines)).wrap(Console(), MAX_LINE_WIDTH)
    block = "\n".join(f"    {line}" for line in "\n".join(map(str, wrapped)).splitlines())
    return block and f"**{title}**\n\n{block}"
