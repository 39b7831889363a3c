"""Define and compute a build's metrics, which `figures.json` stores and the dashboard shows.

The models' field names are the keys of `figures.json`.
"""

import datetime
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from scenefold.core.database import Database, Record
from scenefold.core.rules import Rule
from scenefold.core.settings.quality import AnalysisSettings, GateSettings
from scenefold.core.summary import Counts, Summary
from scenefold.release.manifest import AnnotatorEntry, Manifest
from scenefold.release.statistics import (
    Statistics,
    compute_label_statistics,
    compute_row_statistics,
)
from scenefold.release.versions import ChangeCounts
from scenefold.report.actions import UNMEASURED_GAIN_SHARE, get_labels_per_video
from scenefold.report.causes import compute_causes
from scenefold.report.completeness import compute_completeness_metrics
from scenefold.report.fixes import define_assigned_findings
from scenefold.report.gate_failure import describe_gate_failure
from scenefold.report.models import (
    AnnotatorMetrics,
    CampaignMetrics,
    CampaignProgress,
    LastBuild,
    RuleMetrics,
)
from scenefold.report.references import read_reference_metrics
from scenefold.report.status import get_current_time
from scenefold.report.unusable_files import define_file_errors

SEVERITIES = ("error", "warning", "info")
MAX_WORST_VIDEOS = 10
MAX_LISTED_VIDEOS = 10


class AgreementMetrics(BaseModel):
    """Rows of the agreement tables, lowest agreement first."""

    campaign: Record | None
    pairs: list[Record]
    worst_videos: list[Record]


class ReleaseMetrics(BaseModel):
    """The counts of one published release."""

    version: str
    previous: str | None = None
    date: datetime.date
    counts: Counts
    changes: ChangeCounts
    """The changes since the previous release."""
    quarantine_rate: float
    annotators: dict[str, AnnotatorEntry]
    """By name, or by pseudonym if `pseudonyms.json` lacks it."""


class TableMetrics(CampaignMetrics):
    """The metrics computed from the build's tables, which do not depend on its outcome."""

    agreement: AgreementMetrics
    vocabulary: list[Record]
    as_submitted: Statistics
    as_released: Statistics
    """Statistics of the labels. If the gate failed, of those that would have been released."""


class BuildMetrics(TableMetrics, LastBuild):
    """The content of `figures.json`: table metrics, build summary and release history."""

    format: Literal[1] = 1
    quarantine_rate: float
    quarantine_limit: float
    releases: list[ReleaseMetrics]


def compute_table_metrics(
    database: Database, counts: Counts, rules: Mapping[str, Rule], settings: AnalysisSettings
) -> TableMetrics:
    """Compute the metrics of the tables in `database`.

    `database` must contain the tables of `build/`, `labels`, `videos`, `vocabulary` and
    `lost_rows`.
    """
    define_assigned_findings(database, rules)
    agreement = _read_agreement_metrics(database)
    rule_metrics = _compute_rule_metrics(database, rules, counts)
    define_file_errors(database, rule_metrics)
    return TableMetrics(
        rules=rule_metrics,
        finding_causes=compute_causes(database, rule_metrics, rules, counts),
        gate_failure=describe_gate_failure(database, rule_metrics),
        annotators=_compute_annotator_metrics(database),
        progress=_compute_progress(database, counts),
        completeness=compute_completeness_metrics(database),
        references=read_reference_metrics(database),
        compared_labels=agreement.campaign["compared"] if agreement.campaign else 0,
        agreement=agreement,
        vocabulary=database.fetch_records(
            "FROM vocabulary ORDER BY role DESC, target, word, relation"
        ),
        as_submitted=compute_row_statistics(database, settings),
        as_released=compute_label_statistics(database),
    )


def create_build_metrics(
    table_metrics: TableMetrics,
    summary: Summary,
    manifests: Sequence[Manifest],
    gate_settings: GateSettings,
    names_by_pseudonym: Mapping[str, str],
    annotators_per_video: int,
    input_hash: str,
) -> BuildMetrics:
    """Combine `table_metrics` with the build's `summary` and the history in `manifests`."""
    return BuildMetrics(
        **dict(summary),
        **dict(table_metrics),
        built_at=get_current_time(),
        annotators_per_video=annotators_per_video,
        input_hash=input_hash,
        quarantine_rate=_compute_quarantine_rate(summary.counts),
        quarantine_limit=gate_settings.max_quarantined_percent / 100,
        releases=[
            ReleaseMetrics(
                **manifest.model_dump(include={"version", "previous", "date", "counts", "changes"}),
                quarantine_rate=_compute_quarantine_rate(manifest.counts),
                annotators={
                    names_by_pseudonym.get(pseudonym, pseudonym): entry
                    for pseudonym, entry in manifest.annotators.items()
                },
            )
            for manifest in manifests
        ],
    )


def _compute_quarantine_rate(counts: Counts) -> float:
    return (counts.quarantined - counts.redacted) / max(counts.submitted, 1)


def _compute_rule_metrics(
    database: Database, rules: Mapping[str, Rule], counts: Counts
) -> list[RuleMetrics]:
    """Aggregate the `findings` table by rule, including the `rules` that have no findings."""
    fields_by_rule = {rule_id: rule.model_dump() for rule_id, rule in rules.items()}
    for totals in database.fetch_records(
        f"""SELECT rule, min(severity) AS severity, min(remedy) AS remedy,
            sum(findings) AS findings, sum(info_count) AS info_count,
            sum(rows) AS rows, sum(files) AS files, count(video_id) AS videos,
            coalesce(min(video_id, {MAX_LISTED_VIDEOS}), []) AS first_videos
        FROM (SELECT rule, severity, remedy, video_id, count(*) AS findings, count(row) AS rows,
            count(file) AS files, count_if(severity = 'info') AS info_count
            FROM findings GROUP BY ALL) GROUP BY rule"""
    ):
        for unit, failed_count, total_count in (
            ("rows", totals["rows"], counts.submitted),
            ("selected videos", totals["videos"], counts.selected),
            ("files", totals["files"], counts.files),
        ):
            if failed_count:
                totals |= {"share": failed_count / max(total_count, failed_count), "share_of": unit}
                break
        # A finding that a reviewer resolved has severity `info`, regardless of its rule's.
        rule = totals | fields_by_rule.get(totals["rule"], {})
        rule["settled"] = 0 if rule["severity"] == "info" else totals["info_count"]
        fields_by_rule[totals["rule"]] = rule
    return sorted(
        (RuleMetrics(**rule) for rule in fields_by_rule.values()),
        key=lambda rule: (
            rule.effect != "refuse",
            SEVERITIES.index(rule.severity),
            -rule.findings,
            rule.rule,
        ),
    )


def _compute_annotator_metrics(database: Database) -> list[AnnotatorMetrics]:
    records = database.fetch_records(
        """SELECT *, valid_videos - shifted_videos AS unshifted_videos
        FROM (SELECT annotator, count(*) AS rows, count(DISTINCT video_id) AS videos,
            count_if(status = 'quarantined') AS quarantined FROM rows WHERE NOT added GROUP BY ALL)
        FULL JOIN (SELECT annotator, count(*) AS to_fix
            FROM assigned_findings WHERE assignee = 'annotator' GROUP BY ALL) USING (annotator)
        FULL JOIN (SELECT annotator, count_if(NOT handed_in) AS owed
            FROM assignments GROUP BY ALL) USING (annotator)
        FULL JOIN file_errors USING (annotator)
        LEFT JOIN (SELECT annotator, f1_50 AS agreement FROM agreement_annotators) USING (annotator)
        LEFT JOIN (SELECT * RENAME (videos AS valid_videos) FROM annotator_quality)
            USING (annotator)
        LEFT JOIN (SELECT annotator, sum(missed_labels) AS uncovered_labels
            FROM partial_annotations GROUP BY ALL) USING (annotator)
        LEFT JOIN (SELECT annotator, quantile_disc(seconds, 0.5) AS shift,
            count(DISTINCT video_id) AS shifted_videos FROM shifts GROUP BY ALL) USING (annotator)
        ORDER BY unusable_files IS NULL, coalesce(len(diagnoses), 0) = 0,
            to_fix DESC NULLS LAST, annotator"""
    )
    return [
        AnnotatorMetrics(**{name: value for name, value in record.items() if value is not None})
        for record in records
    ]


def _compute_progress(database: Database, counts: Counts) -> CampaignProgress:
    totals = database.fetch_record(
        """SELECT count(has_pending) AS assigned, count(has_rows) AS handed_in,
            count_if(has_pending IS NULL AND has_rows IS NULL) AS unassigned,
            count_if(labels IS NOT NULL AND has_pending IS NOT true) AS idle,
            round(sum(if(labels IS NULL, $1, coalesce(expected_gain, $2 * labels)))
                FILTER (has_pending)) AS pending_gain
        FROM selection
        LEFT JOIN (SELECT video_id, bool_or(NOT handed_in) AS has_pending
            FROM assignments GROUP BY ALL) USING (video_id)
        LEFT JOIN (SELECT DISTINCT video_id, true AS has_rows FROM rows) USING (video_id)
        LEFT JOIN completeness_videos USING (video_id)""",
        get_labels_per_video(counts),
        UNMEASURED_GAIN_SHARE,
    )
    return CampaignProgress(
        **counts.model_dump() | {name: total or 0 for name, total in totals.items()}
    )


def _read_agreement_metrics(database: Database) -> AgreementMetrics:
    return AgreementMetrics(
        campaign=next(iter(database.fetch_records("FROM agreement_campaign")), None),
        pairs=database.fetch_records("FROM agreement_pairs ORDER BY f1_50, annotator, other"),
        worst_videos=database.fetch_records(
            f"""FROM agreement_videos WHERE f1_50 < 1
            ORDER BY f1_50, compared DESC, video_id LIMIT {MAX_WORST_VIDEOS}"""
        ),
    )
