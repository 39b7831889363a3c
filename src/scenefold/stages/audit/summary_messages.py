"""Format the errors, causes and notes of a build's `Summary`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.joins import mark_duplicates
from scenefold.core.summary import Counts
from scenefold.core.text import format_count, format_list
from scenefold.stages.audit.gate_messages import MAX_LISTED_ANNOTATORS, count_by_annotator

MAX_DISPLAYED_FINDINGS = 6
MAX_CAUSES = 100
CAUSE_KEY = ("rule", "file")


def format_findings(
    partitions: Iterable[pa.Table], row_filter: pc.Expression, key: Sequence[str] = ("rule",)
) -> list[str]:
    """Return the location, message and remedy of the first finding per `key` in `row_filter`."""
    first_findings: dict[tuple[str, ...], dict[str, Any]] = {}
    for partition in partitions:
        findings = partition.filter(row_filter)
        findings = findings.filter(~mark_duplicates(findings, key))
        for finding in findings[:MAX_DISPLAYED_FINDINGS].to_pylist():
            first_findings.setdefault(tuple(finding[name] for name in key), finding)
    lines = []
    for finding in islice(first_findings.values(), MAX_DISPLAYED_FINDINGS):
        row = finding["row"] and f"row {finding['row']}"
        source = finding["file"] or finding["video_id"]
        location = ", ".join(filter(None, [source, finding["sheet"], row]))
        lines.append(f"{location and f'{location}: '}{finding['message']} {finding['remedy']}")
    return lines


def list_causes(findings: pa.Table) -> list[str]:
    """Return each distinct rule id and file of `findings` as one string, sorted."""
    causes = findings.group_by(list(CAUSE_KEY)).aggregate([]).to_pylist()
    return sorted(" ".join(filter(None, cause.values())) for cause in causes)[:MAX_CAUSES]


def iter_notes(counts: Counts, assignments: pa.Table, annotator_quality: pa.Table) -> Iterator[str]:
    """Yield sentences on unreadable files, annotators' work, stale decisions and the queue."""
    if counts.unreadable_files:
        yield (
            f"{format_count(counts.unreadable_files, 'file')} could not be read. "
            "No rows of such a file are used. The dashboard lists each under file-unreadable."
        )
    if len(pending_assignments := assignments.filter(~pc.field("handed_in"))):
        yield _describe_pending_assignments(pending_assignments)
    has_diagnosis = pc.list_value_length(pc.field("diagnoses")) > 0
    diagnosed = annotator_quality.filter(has_diagnosis | (pc.field("partial_videos") > 0))
    if names := diagnosed["annotator"].to_pylist():
        yield (
            "Annotators with a diagnosis or a partial video: "
            f"{format_list(names, MAX_LISTED_ANNOTATORS)}. `scenefold status` says what to do."
        )
    if counts.stale_decisions:
        yield (
            "Stale decisions, not applied because their rows or terms have changed: "
            f"{counts.stale_decisions:,}. `scenefold review` shows them first."
        )
    if counts.queue:
        yield f"Items waiting for `scenefold review`: {counts.queue:,}."


def _describe_pending_assignments(assignments: pa.Table) -> str:
    totals = count_by_annotator(assignments)
    entries = [
        f"{total['annotator']} {total['row_count']:,}"
        for total in totals[:MAX_LISTED_ANNOTATORS].to_pylist()
    ]
    if unlisted_count := len(totals) - len(entries):
        entries.append(f"and {unlisted_count:,} more")
    return (
        f"Videos without a usable submission: {', '.join(entries)}. "
        "build/assignments.parquet lists them."
    )
