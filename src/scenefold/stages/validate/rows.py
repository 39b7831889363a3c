"""Validate each parsed row, and set its status to published, quarantined or rejected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    BoolArray,
    Column,
    IntArray,
    group_rows,
    map_distinct,
    set_columns,
    to_bool_array,
)
from scenefold.core.encoding import MIN_CONFIDENCE
from scenefold.core.intervals import MS_PER_SECOND, to_seconds
from scenefold.core.joins import aggregate_groups, has_match, left_join
from scenefold.core.rules import Rule, load_builtin_rules
from scenefold.core.text import normalize_text
from scenefold.core.triplets import NOTHING_HAPPENS, PERSON_ID_PATTERN, TRIPLET
from scenefold.stages.ingest.fingerprints import ANNOTATION_KEY
from scenefold.stages.ingest.text_file_columns import (
    find_truncation_evidence,
    find_unconfirmed_cells,
)
from scenefold.stages.ingest.times import MAX_OVERSHOOT_RATIO
from scenefold.stages.validate.conflicting_submissions import find_conflicting_files
from scenefold.stages.validate.duplicate_submissions import find_duplicate_submissions
from scenefold.stages.validate.file_versions import ROW_KEY
from scenefold.stages.validate.findings import (
    RuleFailure,
    build_findings,
    mark_affected_rows,
)
from scenefold.stages.validate.mojibake import is_mojibake
from scenefold.stages.validate.near_duplicates import find_near_duplicates
from scenefold.stages.validate.span_lengths import get_length_ratios
from scenefold.stages.validate.validator import Validator

STATUSES = pa.array(["published", "quarantined", "rejected"])

_OUTLIER_DURATION_RATIO = 3
"""An end time above this multiple of the video's duration is too large to be an overshoot."""
MAX_COINCIDENT_ROWS = 3
"""Independent annotators may submit this many identical rows."""
_SUITE_PARAMETERS = {
    "max_coincident_rows": MAX_COINCIDENT_ROWS,
    "min_encoding_confidence": MIN_CONFIDENCE,
    "person_id": PERSON_ID_PATTERN,
    "nothing_happens": [NOTHING_HAPPENS],
    "max_overshoot_ratio": MAX_OVERSHOOT_RATIO,
}


class CampaignChecks(NamedTuple):
    """The results of the checks that compare rows across videos, and so across shards."""

    length_outliers: pa.Table
    """From `find_length_outliers`."""
    similar_files: pa.Table
    """From `find_similar_files`."""
    version_conflicts: pa.Table
    """From `find_version_conflicts`."""


class ValidationResult(NamedTuple):
    """Validated rows and their findings."""

    rows: pa.Table
    """The input rows with `status` and `repaired`; times of published rows are clipped."""
    findings: pa.Table


def check_rows(
    rows: pa.Table,
    videos: pa.Table,
    custom_rules: Sequence[Rule],
    validator: Validator,
    campaign_checks: CampaignChecks | None = None,
) -> ValidationResult:
    """Validate the parsed `rows` with the built-in `rows` suite and `custom_rules`.

    `videos` has the video_id and duration_ms of the selected videos. `campaign_checks` is None
    for rows that are validated on their own.
    """
    durations = videos.select(["video_id", "duration_ms"])
    duration_ms = left_join(rows.select(["video_id"]), durations, ["video_id"])["duration_ms"]
    rows = set_columns(
        rows, end_ms=pc.if_else(rows["ends_with_video"], duration_ms, rows["end_ms"])
    )
    first_rows, annotation_ids = group_rows(rows, ANNOTATION_KEY)
    duplicates = find_duplicate_submissions(rows, (first_rows, annotation_ids))
    similar_file = find_near_duplicates(rows, duration_ms, first_rows, annotation_ids)
    if campaign_checks and len(similar_files := campaign_checks.similar_files):
        matches = left_join(rows.select(["file", "video_id"]), similar_files, ["file", "video_id"])
        similar_file = pc.coalesce(similar_file, matches["similar_file"])
    conflicting_file = find_conflicting_files(rows, annotation_ids, duplicates)
    if campaign_checks and len(version_conflicts := campaign_checks.version_conflicts):
        matches = left_join(rows.select(ROW_KEY), version_conflicts, ROW_KEY)
        conflicting_file = pc.coalesce(conflicting_file, matches["conflicting_file"])
    is_exact_copy = pc.greater(duplicates.copied_rows, MAX_COINCIDENT_ROWS).fill_null(False)
    metrics = set_columns(
        rows,
        **_compute_time_metrics(rows, duration_ms, annotation_ids),
        **duplicates._asdict(),
        selected=has_match(rows, videos, ["video_id"]),
        conflicting_file=conflicting_file,
        length_ratio=get_length_ratios(rows, campaign_checks and campaign_checks.length_outliers),
        similar_file=pc.if_else(is_exact_copy, None, similar_file),
        truncation_evidence=pc.coalesce(
            find_truncation_evidence(rows, "video_id"), find_unconfirmed_cells(rows)
        ),
        mojibake_text=_find_mojibake(rows),
        is_object_subject=pc.equal(rows["subject"], rows["object"]).fill_null(False),
    )
    failures = validator.evaluate_rules(
        [*load_builtin_rules("rows"), *custom_rules], metrics, _SUITE_PARAMETERS
    )

    is_rejected = mark_affected_rows(failures, len(rows), "reject")
    is_quarantined = mark_affected_rows(failures, len(rows), "quarantine", "refuse") & ~is_rejected
    is_valid = ~(is_rejected | is_quarantined)

    def filter_reported_rows(rule: Rule, row_indices: IntArray) -> IntArray:
        """Report only rejections for a rejected row, and clipping only for a valid row."""
        if rule.effect == "reject":
            return row_indices
        return row_indices[
            is_valid[row_indices] if rule.effect == "clip" else ~is_rejected[row_indices]
        ]

    failures = [
        RuleFailure(rule, filter_reported_rows(rule, row_indices)) for rule, row_indices in failures
    ]
    is_clipped = mark_affected_rows(failures, len(rows), "clip")
    validated_rows = set_columns(
        rows,
        **{
            name: pc.if_else(is_clipped, pc.min_element_wise(rows[name], duration_ms), rows[name])
            for name in ("start_ms", "end_ms")
        },
        status=STATUSES.take(
            np.select([is_valid, is_quarantined, is_rejected], range(len(STATUSES)))
        ),
        repaired=is_clipped | mark_affected_rows(failures, len(rows), "repair"),
    )
    return ValidationResult(validated_rows, build_findings(failures, metrics))


def _compute_time_metrics(
    rows: pa.Table, duration_ms: Column, annotation_ids: IntArray
) -> dict[str, Column]:
    """Return the time-derived columns that the row rules test, by column name."""
    start_ms, end_ms = rows["start_ms"], rows["end_ms"]
    end_to_duration_ratio = pc.divide(to_seconds(end_ms), to_seconds(duration_ms))
    is_unparsed = pc.or_(start_ms.is_null(), end_ms.is_null())
    return {
        "start_s": to_seconds(start_ms),
        "end_s": to_seconds(end_ms),
        "duration_s": to_seconds(duration_ms),
        "length_s": to_seconds(pc.subtract(end_ms, start_ms)),
        "start_past_video_s": to_seconds(pc.subtract(start_ms, duration_ms)),
        "end_past_video_s": to_seconds(pc.subtract(end_ms, duration_ms)),
        "is_end_unset": to_bool_array(pc.and_(pc.equal(end_ms, 0), pc.greater(start_ms, 0))),
        "is_video_end_unknown": pc.and_(rows["ends_with_video"], end_ms.is_null()),
        "end_to_duration_ratio": end_to_duration_ratio,
        "is_annotation_out_of_range": _is_annotation_out_of_range(
            start_ms, end_ms, duration_ms, annotation_ids
        )
        | to_bool_array(rows["is_sheet_out_of_range"]),
        # Clear an ambiguity flagged at parse time once a decision has supplied the times.
        "time_error": pc.if_else(is_unparsed, rows["time_error"], None),
    }


def _is_annotation_out_of_range(
    start_ms: Column, end_ms: Column, duration_ms: Column, annotation_ids: IntArray
) -> BoolArray:
    """Return, for each row, whether the times of its annotation as a whole do not fit the video.

    That is so if most rows end past `MAX_OVERSHOOT_RATIO` times the duration, or if most overshoot
    by more than 1 s and one is an outlier (see `_OUTLIER_DURATION_RATIO`).
    """
    start_ms, end_ms = (times.cast(pa.float64(), safe=False) for times in (start_ms, end_ms))
    duration_ms = duration_ms.cast(pa.float64(), safe=False)
    max_end_ms = pc.multiply(duration_ms, MAX_OVERSHOOT_RATIO)
    # A flag is null if a time or the duration is unknown. Aggregates skip nulls.
    flags = pa.table(
        {
            "annotation_id": annotation_ids,
            "is_overshoot": pc.greater(end_ms, pc.add(duration_ms, MS_PER_SECOND)),
            "is_beyond_limit": pc.greater(end_ms, max_end_ms),
            "is_outlier": pc.and_(
                pc.greater(start_ms, max_end_ms),
                pc.greater(end_ms, pc.multiply(duration_ms, _OUTLIER_DURATION_RATIO)),
            ),
        }
    )
    annotations = aggregate_groups(
        flags,
        ["annotation_id"],
        row_count=("is_overshoot", "count"),
        overshoot_count=("is_overshoot", "sum"),
        beyond_limit_count=("is_beyond_limit", "sum"),
        has_outlier=("is_outlier", "any"),
    )

    def is_majority(count_column: str) -> pc.Expression:
        count = pc.field(count_column)
        return (count > 1) & (count * 2 > pc.field("row_count"))

    out_of_range_annotations = annotations.filter(
        is_majority("beyond_limit_count")
        | (pc.field("has_outlier") & is_majority("overshoot_count"))
    )
    return has_match(flags, out_of_range_annotations, ["annotation_id"])


def _find_mojibake(rows: pa.Table) -> Column:
    """Return each row's first raw triplet value that is mojibake, or null.

    The raw text is tested because normalization hides some corruption. A value that a decision has
    replaced is skipped.
    """
    corrupt_columns = [pa.nulls(len(rows), pa.string())]
    for name in TRIPLET:
        raw_text = rows[f"written_{name}"]
        normalized_mojibake = map_distinct(
            raw_text, lambda text: normalize_text(text) if is_mojibake(text) else None, "utf8"
        )
        if normalized_mojibake.null_count < len(rows):
            corrupt_columns.append(
                pc.if_else(pc.equal(normalized_mojibake, rows[name]), raw_text, None)
            )
    return pc.coalesce(*corrupt_columns)
