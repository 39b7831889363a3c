"""Steps that read the submissions, split them into shards and validate their rows."""

from functools import partial
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import sort_rows
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.serialization import decode_dictionaries
from scenefold.pipeline.step import Outputs, ShardRows, step
from scenefold.pipeline.tables import Table
from scenefold.stages.decisions.row_validator import validate_rows_for_decisions
from scenefold.stages.ingest.annotator_columns import rename_annotators, resolve_annotators
from scenefold.stages.ingest.parse_rows import parse_rows
from scenefold.stages.merge.cost_estimate import COST_INPUT_COLUMNS
from scenefold.stages.shards import compute_shards
from scenefold.stages.validate import near_duplicates
from scenefold.stages.validate.annotations import check_annotations
from scenefold.stages.validate.file_versions import VERSION_INPUT_COLUMNS, find_version_conflicts
from scenefold.stages.validate.files import check_files
from scenefold.stages.validate.findings import sort_findings_by_location
from scenefold.stages.validate.rows import CampaignChecks
from scenefold.stages.validate.span_lengths import LENGTH_INPUT_COLUMNS, find_length_outliers
from scenefold.workspace.submission_loader import read_batch


@step(Phase.INGEST, outputs=[Table.FILES, Table.RAW_ROWS])
def read_files(
    file_batch: resources.FileBatch,
    reading_settings: resources.ReadingSettings,
    known_annotators: resources.KnownAnnotators,
) -> Outputs:
    """Read the files of one batch into one row per file, and their rows as uninterpreted text."""
    files, raw_rows = read_batch(*file_batch, reading_settings, known_annotators)
    return {Table.FILES: files, Table.RAW_ROWS: raw_rows}


@step(Phase.INGEST, outputs=[Table.PARSED_ROWS, Table.ROW_TOTALS])
def parse_raw_rows(
    raw_rows: Annotated[pa.Table, Table.RAW_ROWS],
    catalog: Annotated[PartitionedTable, Table.CATALOG],
    reading_settings: resources.ReadingSettings,
) -> Outputs:
    """Parse ids, times and triplets, and total the rows and end times per video and annotator."""
    durations = catalog.select("video_id", "duration_ms").read_all()
    rows, keys = parse_rows(raw_rows, durations, reading_settings), ["video_id", "annotator"]
    totals = rows.group_by(keys, use_threads=False).aggregate(
        [([], "count_all"), ("end_ms", "sum")]
    )
    return {
        Table.PARSED_ROWS: sort_rows(rows, ["video_id", "file"]),
        Table.ROW_TOTALS: totals.rename_columns([*keys, "rows", "end_ms_total"]),
    }


@step(Phase.SELECT, outputs=[Table.ANNOTATOR_NAMES])
def identify_annotators(
    row_totals: Annotated[pa.Table, Table.ROW_TOTALS],
    reading_settings: resources.ReadingSettings,
    registered_annotators: resources.RegisteredAnnotators,
) -> Outputs:
    """Resolve the names in annotator columns. Readers of the parsed rows must apply the result."""
    annotators = row_totals["annotator"].unique().to_pylist()
    names = resolve_annotators(annotators, reading_settings.tools.annotators, registered_annotators)
    return {Table.ANNOTATOR_NAMES: names}


@step(Phase.SPLIT, outputs=[Table.SHARDS])
def split_into_shards(
    row_totals: Annotated[pa.Table, Table.ROW_TOTALS],
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    max_shard_rows: resources.MaxShardRows,
) -> Outputs:
    """Divide the video ids into ranges that cost at most `max_shard_rows` rows each."""
    read_rows = partial(_read_matching_rows, parsed_rows.select(*COST_INPUT_COLUMNS))
    return {Table.SHARDS: compute_shards(row_totals, read_rows, max_shard_rows)}


@step(Phase.SPLIT, outputs=[Table.LENGTH_OUTLIERS])
def compare_span_lengths(
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
) -> Outputs:
    """List the annotators whose spans are so long that their times may be frame numbers."""
    rows = rename_annotators(parsed_rows.select(*LENGTH_INPUT_COLUMNS).read_all(), annotator_names)
    return {Table.LENGTH_OUTLIERS: find_length_outliers(rows)}


@step(Phase.SPLIT, outputs=[Table.SIMILAR_FILES])
def compare_files(
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
    durations: Annotated[pa.Table, Table.DURATIONS],
) -> Outputs:
    """List the near copies among the files that have only a few rows for each video."""
    parsed_rows = parsed_rows.select(*near_duplicates.SIMILARITY_INPUT_COLUMNS)
    rows = _read_matching_rows(parsed_rows, near_duplicates.IS_SHORT_ANNOTATION)
    rows = rename_annotators(rows, annotator_names)
    return {Table.SIMILAR_FILES: near_duplicates.find_similar_files(rows, durations)}


@step(Phase.SPLIT, outputs=[Table.VERSION_CONFLICTS])
def compare_file_versions(
    files: Annotated[PartitionedTable, Table.FILES],
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
    catalog: Annotated[pa.Table, Table.CATALOG],
) -> Outputs:
    """List the rows that differ between the files of a directory that are named as versions."""

    def read_rows(row_filter: pc.Expression) -> pa.Table:
        rows = _read_matching_rows(parsed_rows.select(*VERSION_INPUT_COLUMNS), row_filter)
        return rename_annotators(rows, annotator_names)

    paths = _read_matching_rows(files.select("file", "rows"), pc.field("rows") > 0)["file"]
    return {Table.VERSION_CONFLICTS: find_version_conflicts(paths, catalog["video_id"], read_rows)}


@step(Phase.VALIDATE, outputs=[Table.VALIDATED_ROWS, Table.VALIDATION_FINDINGS])
def validate_rows(
    parsed_rows: Annotated[pa.Table, ShardRows(Table.PARSED_ROWS, ("video_id", "file"))],
    durations: Annotated[pa.Table, ShardRows(Table.DURATIONS)],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
    length_outliers: Annotated[pa.Table, Table.LENGTH_OUTLIERS],
    similar_files: Annotated[pa.Table, Table.SIMILAR_FILES],
    version_conflicts: Annotated[pa.Table, Table.VERSION_CONFLICTS],
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
) -> Outputs:
    """Validate the rows and annotations of one shard, before any decision is applied."""
    parsed_rows = rename_annotators(parsed_rows, annotator_names)
    rows, findings = validate_rows_for_decisions(
        parsed_rows,
        durations,
        custom_rules,
        validator,
        CampaignChecks(length_outliers, similar_files, version_conflicts),
    )
    findings = sort_findings_by_location([findings, check_annotations(rows, durations, validator)])
    return {Table.VALIDATED_ROWS: rows, Table.VALIDATION_FINDINGS: findings}


@step(Phase.COLLECT, outputs=[Table.FILE_FINDINGS])
def validate_files(
    files: Annotated[pa.Table, Table.FILES],
    reading_settings: resources.ReadingSettings,
    validator: resources.RuleValidator,
) -> Outputs:
    """Run the `files` suite on all submitted files."""
    findings = check_files(sort_rows(files, ["file"]), reading_settings, validator)
    return {Table.FILE_FINDINGS: findings}


def _read_matching_rows(table: PartitionedTable, row_filter: pc.Expression) -> pa.Table:
    """Return the rows of `table` that pass `row_filter`, decoding only those."""
    partitions = table.iter_encoded()
    return pa.concat_tables(decode_dictionaries(rows.filter(row_filter)) for rows in partitions)
