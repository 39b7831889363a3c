"""Audit release tables: schemas, keys, foreign keys, and that scenes tile each video."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    encode_column,
    get_index_in_group,
    mark_group_starts,
    set_columns,
    to_bool_array,
    to_int_array,
)
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.joins import aggregate_groups, has_match, left_join, mark_duplicates
from scenefold.core.resources import RELEASE_FORMAT
from scenefold.core.rules import load_builtin_rules
from scenefold.core.schemas import TableSchema, get_release_schemas
from scenefold.stages.validate.engine import FunctionCaller
from scenefold.stages.validate.findings import (
    build_findings,
    concat_findings,
)
from scenefold.stages.validate.results import RuleResult
from scenefold.stages.validate.validator import Validator

Tables = Mapping[str, pa.Table]
Schemas = Mapping[str, TableSchema]


def audit_tables(
    tables: Tables, validator: Validator, release_format: int = RELEASE_FORMAT
) -> pa.Table:
    """Return the audit findings for the release `tables`; an empty table means that they pass.

    `tables` may cover all videos or a subset. Labels, scenes and videos are audited only if
    `audit_table_constraints` finds nothing.
    """
    constraint_findings = audit_table_constraints(
        tables, get_release_schemas(release_format), validator
    )
    if len(constraint_findings):
        return constraint_findings
    videos, labels, scenes = (
        convert_to_milliseconds(tables[name]) for name in ("videos", "labels", "scenes")
    )
    return concat_findings(
        [
            validator.run_suite(
                "audit_labels", _compute_label_metrics(labels, videos, tables["provenance"])
            ),
            validator.run_suite("audit_scenes", _compute_scene_metrics(scenes)),
            validator.run_suite("audit_videos", _compute_video_metrics(videos, scenes)),
        ]
    )


def audit_table_constraints(tables: Tables, schemas: Schemas, validator: Validator) -> pa.Table:
    """Return findings for violations of `schemas`: columns, nullability, keys and foreign keys."""
    names = [name for name in schemas if name in tables]
    schema_findings = concat_findings(
        _check_schema(name, tables[name].schema, schemas[name].arrow, validator) for name in names
    )
    if len(schema_findings):
        return schema_findings
    return validator.run_suite(
        "audit_table",
        pa.concat_tables(_compute_constraint_metrics(name, tables, schemas) for name in names),
    )


def _check_schema(
    name: str, actual: pa.Schema, declared: pa.Schema, validator: Validator
) -> pa.Table:
    """Return a finding if `actual` and `declared` differ in column names, types or order."""
    findings, results = _evaluate_schema_rule(name, actual, declared, validator.call)
    if validator.results is not None:
        validator.results.extend(results)
    return findings


@lru_cache
def _evaluate_schema_rule(
    name: str, actual: pa.Schema, declared: pa.Schema, call: FunctionCaller
) -> tuple[pa.Table, list[RuleResult]]:
    """Return the findings and the validation results, which are the same for every shard."""

    def format_fields(fields: pa.Schema) -> list[str]:
        # Ignore dictionary encoding, which affects storage but not the logical type.
        return [
            f"{field.name}: {getattr(field.type, 'value_type', field.type)}" for field in fields
        ]

    actual_fields = format_fields(actual)
    placeholder_table = pa.table({column_name: [0] for column_name in actual_fields})
    parameters = {"columns": format_fields(declared)}
    results: list[RuleResult] = []
    failures = Validator(call, results).evaluate_rules(
        load_builtin_rules("audit_schema"), placeholder_table, parameters
    )
    description = pa.table({"table": [name], "columns": [", ".join(actual_fields)]})
    return build_findings(failures, description), results


def _compute_constraint_metrics(table_name: str, tables: Tables, schemas: Schemas) -> pa.Table:
    """Count each row's nulls in required columns, duplicate keys and unmatched foreign keys."""
    table, schema = tables[table_name], schemas[table_name]
    null_counts, is_duplicate_key, broken_reference_counts = np.zeros((3, len(table)), np.int8)
    for name, column in schema.columns.items():
        if not column.nullable and table[name].null_count:
            null_counts += to_bool_array(table[name].is_null())
    if schema.key:
        is_duplicate_key += mark_duplicates(table, schema.key)
    for reference in schema.references:
        key = schemas[reference.table].key
        foreign_keys = table.select(reference.columns).rename_columns(list(key))
        is_non_null = np.logical_and.reduce(
            [to_bool_array(column.is_valid()) for column in foreign_keys.columns]
        )
        is_matched = has_match(foreign_keys, tables[reference.table], key)
        broken_reference_counts += is_non_null & ~is_matched
    return pa.table(
        {
            "table": pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int8), [schema.name]),
            "position": np.arange(1, len(table) + 1),
            "missing_values": null_counts,
            "is_duplicate_key": is_duplicate_key,
            "broken_references": broken_reference_counts,
        }
    )


def _compute_label_metrics(labels: pa.Table, videos: pa.Table, provenance: pa.Table) -> pa.Table:
    source_counts = aggregate_groups(provenance, ["label_id"], sources=("label_id", "count"))
    labels = left_join(labels, source_counts, ["label_id"])
    labels = left_join(labels, videos.select(["video_id", "duration_ms"]), ["video_id"])
    start_ms, end_ms = labels["start_ms"], labels["end_ms"]
    return set_columns(
        labels.select(["video_id", "label_id"]),
        min_margin_ms=pc.min_element_wise(
            start_ms, pc.subtract(end_ms, start_ms), pc.subtract(labels["duration_ms"], end_ms)
        ),
        sources=labels["sources"].fill_null(0),
    )


def _compute_scene_metrics(scenes: pa.Table) -> pa.Table:
    is_first_scene = mark_group_starts(encode_column(scenes["video_id"]).codes)
    start_ms, end_ms = to_int_array(scenes["start_ms"]), to_int_array(scenes["end_ms"])
    return set_columns(
        scenes.select(["video_id", "scene"]),
        gap_ms=start_ms - np.where(is_first_scene, 0, np.roll(end_ms, 1)),
        number_offset=to_int_array(scenes["scene"]) - 1 - get_index_in_group(is_first_scene),
        length_ms=end_ms - start_ms,
    )


def _compute_video_metrics(videos: pa.Table, scenes: pa.Table) -> pa.Table:
    model_ends = aggregate_groups(scenes, ["video_id"], model_end_ms=("end_ms", "max"))
    videos = left_join(videos, model_ends, ["video_id"])
    return set_columns(
        videos.select(["video_id"]),
        uncovered_ms=pc.subtract(videos["duration_ms"], videos["model_end_ms"].fill_null(0)),
    )
