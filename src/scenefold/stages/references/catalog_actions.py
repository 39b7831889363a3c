"""Parse and validate a catalog's `actions` column, such as `c077 12.1 18.0;c079 11.8 17.3`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, set_columns, to_bool_array
from scenefold.core.intervals import to_milliseconds
from scenefold.core.joins import has_match, left_join, mark_duplicates
from scenefold.core.rules import load_builtin_rules
from scenefold.stages.decisions.findings import build_rule_findings
from scenefold.stages.validate.findings import RuleFailure, build_findings, concat_findings
from scenefold.stages.validate.rows import ValidationResult

CATALOG_REFERENCE = "(catalog)"
"""The name of the reference that consists of the catalog's actions."""

_TIME_PATTERN = r"\d{1,9}(?:\.\d*)?"
_ENTRY_PATTERN = rf"^(?P<class>\S.*?)\s+(?P<start>{_TIME_PATTERN})\s+(?P<end>{_TIME_PATTERN})$"


def parse_catalog_actions(cells: pa.Table, classes: pa.Table, videos: pa.Table) -> ValidationResult:
    """Return one row per action of `videos`, with its class, span and status, and the findings.

    `cells` has file, sheet, row, video_id and `actions`. End times are clipped to the video.
    """
    cells = left_join(cells, videos.select(["video_id", "duration_ms"]), ["video_id"])
    cells = cells.filter(has_match(cells, videos, ["video_id"])).combine_chunks()
    entries = pc.split_pattern(pc.utf8_normalize(cells["actions"], "NFKC"), ";")
    rows = set_columns(
        cells.drop_columns("actions").take(pc.list_parent_indices(entries)),
        entry=pc.utf8_trim_whitespace(pc.list_flatten(entries)),
    ).filter(pc.field("entry") != "")
    class_ids, *times = pc.extract_regex(rows["entry"], _ENTRY_PATTERN).flatten()
    start_ms, end_ms = (to_milliseconds(seconds.cast(pa.float64())) for seconds in times)
    rows = set_columns(rows, **{"class": pc.utf8_lower(class_ids)})

    is_malformed = to_bool_array(class_ids.is_null())
    has_invalid_span = to_bool_array(
        pc.or_kleene(pc.less(end_ms, start_ms), pc.greater_equal(start_ms, rows["duration_ms"]))
    )
    is_unknown = ~has_match(rows, classes, ["class"]) & ~is_malformed
    status = np.select(
        [is_malformed | has_invalid_span, is_unknown], ["quarantined", "rejected"], "used"
    )
    is_clipped = to_bool_array(pc.greater(end_ms, rows["duration_ms"])) & (status == "used")
    rows = set_columns(
        left_join(rows, classes, ["class"]),
        annotator=pa.repeat(CATALOG_REFERENCE, len(rows)),
        start_ms=start_ms,
        end_ms=pc.if_else(is_clipped, rows["duration_ms"], end_ms),
        subject=pa.nulls(len(rows), pa.string()),
        status=pa.array(status, pa.string()),
        repaired=is_clipped,
    )
    masks = {
        "catalog-action-malformed": is_malformed,
        "catalog-action-span": has_invalid_span,
        "catalog-class-unknown": is_unknown & ~mark_duplicates(rows, ["class"]),
    }
    return ValidationResult(rows, _build_findings(rows, masks))


def report_unusable_class_table(file: str, problem: str) -> pa.Table:
    """Return the finding that the class table `file` cannot be used because of `problem`."""
    files = pa.table({"annotator": [CATALOG_REFERENCE], "file": [file], "problem": [problem]})
    return build_rule_findings("class-table-unusable", files)


def _build_findings(table: pa.Table, masks_by_rule: dict[str, BoolArray]) -> pa.Table:
    failures = [
        RuleFailure(rule, np.flatnonzero(masks_by_rule[rule.rule]))
        for rule in load_builtin_rules("references")
        if rule.rule in masks_by_rule
    ]
    return concat_findings([build_findings(failures, table)])
