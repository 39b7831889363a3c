"""Validate the files and rows of `references/` with the rules for submissions."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.rules import Rule
from scenefold.core.settings.reading import ReadingSettings
from scenefold.stages.audit.summary_messages import format_findings
from scenefold.stages.validate import near_duplicates
from scenefold.stages.validate.annotations import check_annotations
from scenefold.stages.validate.file_versions import find_version_conflicts
from scenefold.stages.validate.files import check_files
from scenefold.stages.validate.findings import concat_findings, sort_findings_by_location
from scenefold.stages.validate.rows import CampaignChecks, ValidationResult, check_rows
from scenefold.stages.validate.span_lengths import LENGTH_INPUT_COLUMNS, find_length_outliers
from scenefold.stages.validate.validator import Validator

REFERENCE_PREFIX = "references/"
"""Distinguishes a reference from an annotator of the same name, in a table that has both."""


def add_reference_prefix(rows: pa.Table) -> pa.Table:
    """Return `rows` with `REFERENCE_PREFIX` before each `annotator`."""
    names = rows["annotator"].cast(pa.string())
    return set_columns(rows, annotator=pc.binary_join_element_wise(REFERENCE_PREFIX, names, ""))


def list_reference_names(table: pa.Table) -> list[str]:
    """Return the distinct values of `annotator` in `table` that have `REFERENCE_PREFIX`."""
    names = table["annotator"].unique().to_pylist()
    return [name for name in names if name.startswith(REFERENCE_PREFIX)]


def compare_reference_files(
    files: pa.Table,
    rows: pa.Table,
    read_submitted_spans: Callable[[], pa.Table],
    catalog: pa.Table,
    videos: pa.Table,
) -> CampaignChecks:
    """Run the checks that span videos on the parsed reference `rows`.

    References are never compared with submissions, except that the typical length of a span is
    the campaign's. `read_submitted_spans` returns its `LENGTH_INPUT_COLUMNS`.
    """
    spans = add_reference_prefix(rows.select(LENGTH_INPUT_COLUMNS))
    if pc.any(spans["may_be_frames"]).as_py():
        submitted_spans = read_submitted_spans().select(LENGTH_INPUT_COLUMNS)
        spans = pa.concat_tables([spans, submitted_spans.cast(spans.schema)])
    outliers = find_length_outliers(spans)
    outliers = outliers.filter(pc.starts_with(outliers["annotator"], REFERENCE_PREFIX))
    names = pc.utf8_slice_codeunits(outliers["annotator"], len(REFERENCE_PREFIX))
    paths = files.filter(pc.field("rows") > 0)["file"]
    return CampaignChecks(
        set_columns(outliers, annotator=names),
        near_duplicates.find_similar_files(
            rows.filter(near_duplicates.IS_SHORT_ANNOTATION), videos
        ),
        find_version_conflicts(paths, catalog["video_id"], rows.filter),
    )


def validate_references(
    files: pa.Table,
    rows: pa.Table,
    videos: pa.Table,
    checks: CampaignChecks,
    settings: ReadingSettings,
    custom_rules: Sequence[Rule],
    validator: Validator,
) -> ValidationResult:
    """Return `rows` with their `status`, which is `used` if valid, and all findings."""
    file_findings = check_files(files, settings, validator)
    remedies = pc.replace_substring(file_findings["remedy"], "submissions/", REFERENCE_PREFIX)
    rows, row_findings = check_rows(rows, videos, custom_rules, validator, checks)
    # One expert per video is enough.
    annotation_findings = check_annotations(rows, videos, validator).filter(
        pc.field("rule") != "one-annotator"
    )
    findings = [
        set_columns(file_findings, remedy=remedies),
        sort_findings_by_location([row_findings, annotation_findings]),
    ]
    status = pc.if_else(pc.equal(rows["status"], "published"), "used", rows["status"])
    rows = set_columns(rows, status=status, **{"class": pa.nulls(len(rows), pa.string())})
    return ValidationResult(rows, concat_findings(findings))


def describe_reference_errors(findings: pa.Table) -> list[str]:
    """Return the build's notes on the errors in the `reference_findings` table `findings`."""
    is_error = pc.field("severity") == "error"
    if not (error_count := len(findings.filter(is_error))):
        return []
    return [
        f"Errors in the references, which affect only the scores: {error_count:,}.",
        *format_findings([findings], is_error),
    ]
