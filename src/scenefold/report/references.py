"""Collect the scores, coverage and findings of the references, and format them as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from scenefold.core.text import format_count
from scenefold.report.formatting import format_percent

if TYPE_CHECKING:
    from scenefold.core.database import Database

Record = dict[str, Any]

MAX_LISTED_ROWS = 100
MAX_PRINTED_CLASSES = 5

_ESTIMATE_FORMATS = {
    "recall": "recall {:.2f}",
    "unsupported": "unsupported {:.2f}",
    "time_offset": "offset {:+z.2f} s",
    "boundary_spread": "spread {:.2f} s",
}


class ReferenceMetrics(BaseModel):
    """The contents of the `reference_*` tables. Findings, classes and videos are truncated."""

    sources: list[Record]
    """Each `reference`, with its number of `videos` and of rows per status."""
    scores: list[Record]
    findings: list[Record]
    """The first errors and warnings."""
    finding_count: int
    coverage: Record | None
    """The campaign's row of `reference_coverage`. The next fields have the other scopes."""
    coverage_classes: list[Record]
    coverage_videos: list[Record]
    coverage_annotators: list[Record]


def read_reference_metrics(database: "Database") -> ReferenceMetrics | None:
    """Read the metrics from the build tables in `database`. Return None without references."""
    counts = database.fetch_record(
        """SELECT (SELECT count(*) FROM reference_rows) AS rows,
            (SELECT count(*) FROM reference_findings WHERE severity != 'info') AS findings"""
    )
    if not any(counts.values()):
        return None

    def read_coverage(scope: str) -> list[Record]:
        return database.fetch_records(
            f"""SELECT * EXCLUDE scope FROM reference_coverage WHERE scope = ?
            ORDER BY missed DESC, name LIMIT {MAX_LISTED_ROWS}""",
            scope,
        )

    return ReferenceMetrics(
        sources=database.fetch_records(
            """SELECT reference, count(DISTINCT video_id) FILTER (status = 'used') AS videos,
                count_if(status = 'used') AS used, count_if(status = 'rejected') AS rejected,
                count_if(status = 'quarantined') AS quarantined
            FROM reference_rows GROUP BY ALL ORDER BY ALL"""
        ),
        scores=database.fetch_records("FROM reference_scores"),
        findings=database.fetch_records(
            f"""FROM reference_findings WHERE severity != 'info'
            ORDER BY severity, row IS NOT NULL, file, sheet, row, rule, message
            LIMIT {MAX_LISTED_ROWS}"""
        ),
        finding_count=counts["findings"],
        coverage=next(iter(read_coverage("campaign")), None),
        coverage_classes=read_coverage("class"),
        coverage_videos=read_coverage("video"),
        coverage_annotators=read_coverage("annotator"),
    )


def format_reference_lines(metrics: ReferenceMetrics | None) -> Iterator[str]:
    """Yield the lines about references that `scenefold status` prints."""
    if metrics is None:
        return
    for score in metrics.scores[:MAX_LISTED_ROWS]:
        yield (
            f"{score['annotator']} against {score['reference']}: found {score['found']:,} of "
            f"{format_count(score['reference_labels'], 'label')} in "
            f"{format_count(score['videos'], 'video')}{''.join(_format_estimates(score))}."
        )
    if metrics.sources and not metrics.scores:
        yield "No annotator has submitted a video that has a valid reference."
    if coverage := metrics.coverage:
        yield (
            f"The labels cover {format_percent(coverage['coverage'])} of the catalog's "
            f"{format_count(coverage['actions'], 'action')} in the annotated videos."
        )
    if missed_classes := [
        " ".join(filter(None, [row["predicate"], row["object"], f"({row['missed']:,})"]))
        for row in metrics.coverage_classes[:MAX_PRINTED_CLASSES]
        if row["missed"]
    ]:
        yield f"Most often missed: {', '.join(missed_classes)}."
    if metrics.finding_count:
        yield f"Findings in the references: {metrics.finding_count:,}. The dashboard lists them."


def _format_estimates(score: Record) -> Iterator[str]:
    for name, pattern in _ESTIMATE_FORMATS.items():
        if score[name] is not None:
            yield f", {pattern.format(score[name])}"
