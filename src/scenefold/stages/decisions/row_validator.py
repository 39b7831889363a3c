"""Parse and validate reviewer input with the same rules as submitted rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import map_distinct, set_columns
from scenefold.core.hashing import hash_rows
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.rules import Rule
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.triplets import TRIPLET
from scenefold.formats.sheet import Sheet
from scenefold.stages.decisions.row_lineage import VALIDATED_COLUMNS
from scenefold.stages.ingest.parse_rows import parse_rows
from scenefold.stages.ingest.raw_rows import SheetInFile, build_raw_rows
from scenefold.stages.validate.findings import concat_findings
from scenefold.stages.validate.rows import CampaignChecks, ValidationResult, check_rows
from scenefold.stages.validate.validator import Validator

VALUE_COLUMNS = ("video_id", "start_ms", "end_ms", *TRIPLET)
_PLACEHOLDER_COLUMNS = ("file", "annotator")
"""Reviewer input has no such values, so custom rules on them do not apply to it."""


def validate_rows_for_decisions(
    rows: pa.Table,
    videos: pa.Table,
    custom_rules: Sequence[Rule],
    validator: Validator,
    campaign_checks: CampaignChecks | None = None,
) -> ValidationResult:
    """Validate parsed `rows`, and return them with `VALIDATED_COLUMNS`, and their findings.

    The columns include the unclipped times (`stated_*_ms`), which row keys use.
    """
    validated_rows, findings = check_rows(rows, videos, custom_rules, validator, campaign_checks)
    unclipped_times = {"stated_start_ms": rows["start_ms"], "stated_end_ms": rows["end_ms"]}
    return ValidationResult(
        set_columns(validated_rows, **unclipped_times).select(VALIDATED_COLUMNS), findings
    )


@dataclass
class RowValidator:
    """Validates the row values that decisions set, against the catalog and the rules."""

    validator: Validator
    catalog: pa.Table
    videos: pa.Table
    """The selected videos: `video_id` and `duration_ms`."""
    custom_rules: Sequence[Rule] = ()
    _cached_results: ValidationResult | None = field(default=None, init=False)
    _cache_index_by_key: dict[int, int] = field(default_factory=dict, init=False)

    @property
    def has_location_rule(self) -> bool:
        """Whether a custom rule may read a row's video or span, and not only its triplet."""
        return not all(rule.reads_only(TRIPLET) for rule in self._list_applicable_rules())

    def validate(self, values: pa.Table, keys: pa.Table | None = None) -> ValidationResult:
        """Validate `values`, a table of `VALUE_COLUMNS`. A finding's `row` is an index into it.

        Running the rules takes a fixed 0.2 s, so each row's result is cached under its row of
        `keys`, which defaults to `values`.
        """
        hashes = hash_rows(values if keys is None else keys, VALUE_COLUMNS).tolist()
        index_by_key = self._cache_index_by_key
        new_indices = {key: index for index, key in enumerate(hashes) if key not in index_by_key}
        if new_indices or self._cached_results is None:
            new_values = values.take(pa.array(new_indices.values(), pa.int64()))
            self._cached_results = _append_results(
                self._cached_results, self._run_rules(new_values)
            )
            index_by_key.update(zip(new_indices, count(len(index_by_key))))
        cache_indices = pa.array([index_by_key[key] for key in hashes], pa.int32())
        return _take_results(self._cached_results, cache_indices)

    def _list_applicable_rules(self) -> list[Rule]:
        return [
            rule
            for rule in self.custom_rules
            if not rule.is_table_level and set(rule.columns).isdisjoint(_PLACEHOLDER_COLUMNS)
        ]

    def _run_rules(self, values: pa.Table) -> ValidationResult:
        custom_rules = list(map(_escalate_severity, self._list_applicable_rules()))
        rows, findings = validate_rows_for_decisions(
            self._parse_values(values), self.videos, custom_rules, self.validator
        )
        return ValidationResult(rows, concat_findings([findings]))

    def _parse_values(self, values: pa.Table) -> pa.Table:
        """Convert `values` to raw rows, and parse those like a submission."""
        row_indices = np.arange(len(values))
        empty_sheet = Sheet(None, [0], {"video_id": [None]}, time_unit="seconds")
        raw_rows = set_columns(
            build_raw_rows([SheetInFile("", None, empty_sheet)]).take(np.zeros_like(row_indices)),
            # A distinct file and annotator per row keeps the rows' validation independent.
            **dict.fromkeys(_PLACEHOLDER_COLUMNS, pa.array(row_indices).cast(pa.string())),
            is_sheet_start=np.ones(len(values), np.bool_),
            row=pa.array(row_indices, pa.int32()),
            written_start_time=_format_as_seconds(values["start_ms"]),
            written_end_time=_format_as_seconds(values["end_ms"]),
            **{f"written_{column}": values[column] for column in ("video_id", *TRIPLET)},
        )
        rows = parse_rows(raw_rows, self.catalog, ReadingSettings())
        return set_columns(
            rows,
            # Distinct fingerprints, so that equal fixes are not reported as duplicate files.
            **dict.fromkeys(("file_fingerprint", "annotation_fingerprint"), row_indices),
            # The row is sharded by the video id as entered, so that id must not be corrected.
            video_id=values["video_id"],
            in_catalog=pc.and_(rows["in_catalog"], pc.equal(rows["video_id"], values["video_id"])),
            restored_from_id=pa.nulls(len(rows), pa.string()),
        )


def _append_results(old: ValidationResult | None, new: ValidationResult) -> ValidationResult:
    """Concatenate the rows of `old` and `new`, and their findings with `row` renumbered."""
    if old is None:
        return new
    row_indices = pc.add(new.findings["row"], pa.scalar(len(old.rows), pa.int32()))
    return ValidationResult(
        pa.concat_tables([old.rows, new.rows]).combine_chunks(),
        concat_findings([old.findings, set_columns(new.findings, row=row_indices)]),
    )


def _take_results(results: ValidationResult, indices: pa.Array) -> ValidationResult:
    """Return the rows of `results` at `indices`, and their findings with `row` renumbered."""
    findings = results.findings
    pairs = pa.table({"row": findings["row"], "finding_index": np.arange(len(findings))}).join(
        pa.table({"row": indices, "new_row": np.arange(len(indices), dtype=np.int32)}),
        "row",
        join_type="inner",
        use_threads=False,
    )
    pairs = pairs.sort_by([("finding_index", "ascending"), ("new_row", "ascending")])
    return ValidationResult(
        results.rows.take(indices),
        set_columns(findings.take(pairs["finding_index"]), row=pairs["new_row"]),
    )


def _escalate_severity(rule: Rule) -> Rule:
    """Return `rule` with the severity `error` if its effect excludes a row from the release."""
    excludes_row = rule.effect in ("quarantine", "reject", "refuse")
    return rule.model_copy(update={"severity": "error"}) if excludes_row else rule


def _format_as_seconds(times_ms: pa.ChunkedArray) -> pa.Array:
    return map_distinct(times_ms, lambda time_ms: f"{time_ms / MS_PER_SECOND:.3f}", pa.string())
