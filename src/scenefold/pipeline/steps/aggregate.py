"""Steps that aggregate the shards: evaluate the gate, and write the Parquet files."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import sort_rows
from scenefold.core.parquet import write_table
from scenefold.core.rules import get_builtin_rules_by_id
from scenefold.core.schemas import get_schema
from scenefold.core.summary import (
    LOST_ROWS_GATE_RULE,
    QUARANTINE_GATE_RULE,
    UNREADABLE_FILE_RULE,
    UNREADABLE_FILES_GATE_RULE,
    Summary,
)
from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import OutputFile, Table
from scenefold.release.split_files import SplitAssignment
from scenefold.release.writer import write_release_table
from scenefold.stages.agreement.metrics import compute_overall_f1
from scenefold.stages.audit import gate_messages
from scenefold.stages.audit.counts import compute_counts
from scenefold.stages.audit.gate import check_gate
from scenefold.stages.audit.row_changes import count_rows_lost_to_unreadable_files
from scenefold.stages.audit.summary_messages import (
    CAUSE_KEY,
    format_findings,
    iter_notes,
    list_causes,
)
from scenefold.stages.references.validation import describe_reference_errors
from scenefold.stages.validate.findings import concat_findings

_SLOWEST_TABLES = ("rows", "facts", "labels", "provenance", "findings", "scenes")
"""Listed first when tables are divided round-robin into groups, which balances the groups."""
_PARQUET_FILE_SCHEMA = pa.schema(
    {"table": pa.string(), "path": pa.binary(), "release_table": pa.string()}
)


@step(Phase.COLLECT, outputs=[Table.GATE_FINDINGS, OutputFile.SUMMARY])
def evaluate_gate(
    build_tables: resources.BuildTables,
    release_tables: resources.ReleaseTables,
    finding_tables: resources.FindingTables,
    shard_counts: Annotated[pa.Table, Table.SHARD_COUNTS],
    raw_video_matches: Annotated[pa.Table, Table.RAW_VIDEO_MATCHES],
    unshifted_video_matches: Annotated[pa.Table, Table.UNSHIFTED_VIDEO_MATCHES],
    shifts: Annotated[pa.Table, Table.SHIFTS],
    latest_release: Annotated[pa.Table, Table.LATEST_RELEASE],
    lost_rows: Annotated[pa.Table, Table.LOST_ROWS],
    pseudonyms: Annotated[pa.Table, Table.PSEUDONYMS],
    gate_settings: resources.GateSettings,
    targets: resources.TargetSettings,
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
) -> Outputs:
    """Compute the counts and run the gate on them. The summary's outcome is staged or refused."""

    def read_columns(table_name: str, *columns: str) -> Iterator[pa.Table]:
        if table_name == "findings":
            return _iter_findings(finding_tables, *columns)
        return {**build_tables, **release_tables}[table_name].select(*columns).iter_encoded()

    rules = (*get_builtin_rules_by_id().values(), *custom_rules)
    blocking_rules = [rule.rule for rule in rules if rule.effect == "refuse"]
    counts = compute_counts(read_columns, shard_counts, blocking_rules)
    counts.agreement_as_written = compute_overall_f1(raw_video_matches)
    if len(shifts):
        counts.agreement_without_shifts = compute_overall_f1(unshifted_video_matches)
    (latest,) = latest_release.to_pylist()
    files = build_tables[Table.FILES].select("file", "annotator", "problem").read_all()
    unreadable_count = count_rows_lost_to_unreadable_files(
        lost_rows, files, pseudonyms["annotator"]
    )
    gate_findings = check_gate(
        counts,
        latest["published"],
        len(lost_rows),
        unreadable_count,
        gate_settings,
        targets,
        validator,
    )
    if UNREADABLE_FILES_GATE_RULE in gate_findings["rule"].to_pylist():
        blocking_rules.append(UNREADABLE_FILE_RULE)

    is_blocking, is_error = pc.field("rule").isin(blocking_rules), pc.field("severity") == "error"
    summary = Summary(
        outcome="refused" if len(gate_findings) else "staged",
        previous=latest["version"],
        counts=counts,
        errors=format_findings(_iter_findings(finding_tables), is_error & ~is_blocking),
        notes=list(
            iter_notes(
                counts,
                build_tables[Table.ASSIGNMENTS].read_all(),
                build_tables[Table.ANNOTATOR_QUALITY].read_all(),
            )
        ),
    )
    summary.notes += describe_reference_errors(build_tables[Table.REFERENCE_FINDINGS].read_all())
    if len(gate_findings):
        errors = concat_findings(f.filter(is_blocking) for f in _iter_findings(finding_tables))
        summary.causes = list_causes(pa.concat_tables([gate_findings, errors]))
        summary.reasons += format_findings([errors], is_blocking, CAUSE_KEY)
        summary.reasons += format_findings([gate_findings], is_blocking)
    if QUARANTINE_GATE_RULE in summary.causes:
        summary.reasons += gate_messages.describe_quarantined_rows(build_tables[Table.ROWS])
    if {LOST_ROWS_GATE_RULE, UNREADABLE_FILES_GATE_RULE} & set(summary.causes):
        summary.reasons += gate_messages.describe_lost_rows(lost_rows)
    return {Table.GATE_FINDINGS: gate_findings, OutputFile.SUMMARY: summary.to_json()}


@step(Phase.WRITE, outputs=[Table.PARQUET_FILES])
def write_parquet_files(
    build_tables: resources.BuildTables,
    release_tables: resources.ReleaseTables,
    finding_tables: resources.FindingTables,
    gate_findings: Annotated[pa.Table, Table.GATE_FINDINGS],
    output_directory: resources.OutputDirectory,
    table_directory: resources.TableDirectory,
    partition: resources.Partition,
    partition_count: resources.PartitionCount,
) -> Outputs:
    """Write one group of tables, and list their paths and, for a release, each `WrittenTable`.

    Tables of `build/` go to `output_directory`. If the gate passed, the release's tables go to
    `table_directory`.
    """
    tables = {**build_tables, **({} if len(gate_findings) else release_tables)}
    sources: dict[str, Iterable[pa.Table]] = {n: t.iter_encoded() for n, t in tables.items()}
    sources["files"] = [sort_rows(build_tables[Table.FILES].read_all(), ["file"])]
    sources["findings"] = chain([gate_findings], _iter_findings(finding_tables))
    names = [name for name in dict.fromkeys([*_SLOWEST_TABLES, *sources]) if name in sources]
    table_directory.mkdir(exist_ok=True)
    assignment = SplitAssignment(release_tables[Table.VIDEOS].read_all())
    records = []
    for name in names[partition::partition_count]:
        schema, directory, description = get_schema(name), output_directory, None
        if name in release_tables:
            directory = table_directory
            written_table = write_release_table(directory, schema, sources[name], assignment)
            description = written_table.model_dump_json()
        else:
            write_table(directory, schema, sources[name])
        path = bytes(directory / schema.file_name)
        records.append({"table": name, "path": path, "release_table": description})
    return {Table.PARQUET_FILES: pa.Table.from_pylist(records, _PARQUET_FILE_SCHEMA)}


def _iter_findings(finding_tables: resources.Tables, *columns: str) -> Iterator[pa.Table]:
    """Yield `columns` (by default all) of every partition of `finding_tables`."""
    return chain.from_iterable(t.select(*columns).iter_encoded() for t in finding_tables.values())
