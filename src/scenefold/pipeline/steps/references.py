"""The step that reads and validates the references.

Reference rows have their own tables, from which no step that votes or publishes reads.
"""

from collections.abc import Iterable
from typing import Annotated

import pyarrow as pa

from scenefold.core.errors import DataError
from scenefold.core.intervals import convert_to_seconds
from scenefold.core.schemas import get_schema
from scenefold.formats.class_table import CLASS_SCHEMA
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.references import catalog_actions, validation
from scenefold.stages.validate.span_lengths import LENGTH_INPUT_COLUMNS
from scenefold.workspace.references import read_catalog_reference, read_reference_files

_STORED_INPUT_TABLES = (Table.REFERENCE_FILES, Table.REFERENCE_ROWS, Table.REFERENCE_FINDINGS)


@step(Phase.SPLIT, outputs=[*_STORED_INPUT_TABLES, Table.REFERENCE_CLASSES, Table.REFERENCE_VIDEOS])
def read_references(
    references: resources.References,
    catalog: Annotated[pa.Table, Table.CATALOG],
    durations: Annotated[pa.Table, Table.DURATIONS],
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    reading_settings: resources.ReadingSettings,
    select_settings: resources.SelectSettings,
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
) -> Outputs:
    """Read and validate `references/` and the catalog's actions, and list their video ids."""
    files, row_tables, findings, classes = [], [], [], CLASS_SCHEMA.empty_table()
    if references.files:
        file_table, rows = read_reference_files(
            references.root, references.files, catalog, reading_settings
        )
        read_spans = parsed_rows.select(*LENGTH_INPUT_COLUMNS).read_all
        checks = validation.compare_reference_files(
            file_table, rows, read_spans, catalog, durations
        )
        result = validation.validate_references(
            file_table, rows, durations, checks, reading_settings, custom_rules, validator
        )
        files, row_tables, findings = [file_table], [result.rows], [result.findings]
    if references.class_table:
        try:
            classes, cells = read_catalog_reference(
                references, select_settings.split, reading_settings.encoding
            )
        except DataError as error:
            file = references.class_table.name
            findings.append(catalog_actions.report_unusable_class_table(file, str(error)))
        else:
            actions = catalog_actions.parse_catalog_actions(cells, classes, durations)
            row_tables.append(actions.rows)
            findings.append(actions.findings)
    tables = dict(zip(_STORED_INPUT_TABLES, (files, row_tables, findings), strict=True))
    outputs = {name: _concatenate_tables(name, parts) for name, parts in tables.items()}
    video_ids = outputs[Table.REFERENCE_ROWS]["video_id"].drop_null().unique()
    return outputs | {
        Table.REFERENCE_CLASSES: classes,
        Table.REFERENCE_VIDEOS: pa.table({"video_id": video_ids}),
    }


def _concatenate_tables(name: Table, tables: Iterable[pa.Table]) -> pa.Table:
    """Concatenate `tables` in the schema `name`, where `annotator` is `reference`."""
    schema = get_schema(name)
    renamed = (convert_to_seconds(t).rename_columns({"annotator": "reference"}) for t in tables)
    return pa.concat_tables([schema.arrow.empty_table(), *map(schema.conform_table, renamed)])
