"""Derive the columns that show whether a text file's rows may be misdecoded or truncated."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, IntArray, set_columns, to_bool_array
from scenefold.core.joins import aggregate_groups, has_match, left_join
from scenefold.formats.sheet import FIELDS, Sheet
from scenefold.stages.ingest.annotator_columns import mark_non_ascii_names

_DECODED_COLUMNS = ("sheet", *(f"written_{field}" for field in ("video_id", *FIELDS)))
_ENCODING_SCHEMA = pa.schema({"encoding_confidence": pa.float64(), "encoding_choices": pa.string()})
_UNTERMINATED_ROW_SCHEMA = pa.schema(
    {
        "sheet_id": pa.int64(),
        "row": pa.int32(),
        "unterminated_field": pa.string(),
        "truncation_evidence": pa.string(),
    }
)


def add_text_file_columns(rows: pa.Table, sheets: Sequence[Sheet], sheet_ids: IntArray) -> pa.Table:
    """Return the raw `rows` of whole files with the columns that the text file rules test.

    `encoding_confidence` and `encoding_choices` are set on non-ASCII rows, and `unterminated_field`
    and `truncation_evidence` on a file's last row. `sheet_ids` has each row's index in `sheets`.
    """
    encodings = pa.table(
        {name: [getattr(sheet, name) for sheet in sheets] for name in _ENCODING_SCHEMA.names},
        _ENCODING_SCHEMA,
    )
    is_ascii = np.array([(sheet.annotator or "").isascii() for sheet in sheets], bool)[sheet_ids]
    is_ascii &= ~mark_non_ascii_names(rows["annotator"])
    for name in _DECODED_COLUMNS:
        is_ascii &= to_bool_array(pc.string_is_ascii(rows[name]).fill_null(True))
    encodings = encodings.take(pa.array(sheet_ids, mask=is_ascii))

    records = [
        dict(zip(_UNTERMINATED_ROW_SCHEMA.names, (sheet_id, *sheet.unterminated_row), strict=True))
        for sheet_id, sheet in enumerate(sheets)
        if sheet.unterminated_row
    ]
    last_rows = left_join(
        pa.table({"sheet_id": sheet_ids, "row": rows["row"]}),
        pa.Table.from_pylist(records, _UNTERMINATED_ROW_SCHEMA),
        ["sheet_id", "row"],
    )
    rows = set_columns(
        rows,
        **{name: encodings[name] for name in _ENCODING_SCHEMA.names},
        **{name: last_rows[name] for name in ("unterminated_field", "truncation_evidence")},
    )
    return set_columns(rows, truncation_evidence=find_truncation_evidence(rows, "file"))


def find_truncation_evidence(rows: pa.Table, scope_column: str) -> Column:
    """Return the `truncation_evidence` of `rows`, adding it for cells that another row completes.

    The other row has an equal `scope_column`, and a longer value that starts with the row's
    `unterminated_field`. To complete an empty cell, it must also have an equal predicate.
    """
    evidence = rows["truncation_evidence"]
    for field in rows["unterminated_field"].drop_null().unique().to_pylist():
        values = pa.table(
            {
                "scope": rows[scope_column].cast(pa.string()),
                "predicate": rows["written_predicate"].cast(pa.string()).fill_null(""),
                "value": rows[f"written_{field}"].cast(pa.string()).fill_null(""),
            }
        )
        indexed_values = set_columns(values, row_index=np.arange(len(rows)))
        prefixes = indexed_values.filter(pc.equal(rows["unterminated_field"], field))
        candidates = aggregate_groups(
            values.filter(has_match(values, prefixes, ["scope"])), values.column_names
        )
        pairs = prefixes.join(
            candidates, "scope", join_type="inner", right_suffix="_of_other", use_threads=False
        ).filter(
            (pc.field("value") != "") | (pc.field("predicate") == pc.field("predicate_of_other"))
        )
        # Arrow's `starts_with` takes only a constant prefix.
        is_completion = [
            other.strip() != prefix.strip() and other.startswith(prefix)
            for prefix, other in zip(
                pairs["value"].to_pylist(), pairs["value_of_other"].to_pylist(), strict=True
            )
        ]
        completions = aggregate_groups(
            pairs.filter(pa.array(is_completion, pa.bool_())),
            ["row_index"],
            completion=("value_of_other", "min"),
        )
        completion = left_join(indexed_values, completions, ["row_index"])["completion"]
        message = pc.binary_join_element_wise(
            f"its {field} may be the start of “", completion, "”, which another row has", ""
        )
        evidence = pc.coalesce(evidence, message)
    return evidence


def find_unconfirmed_cells(rows: pa.Table) -> Column:
    """Return a cause for each unterminated cell whose value no complete row of its video has."""
    causes = pa.nulls(len(rows), pa.string())
    for field in rows["unterminated_field"].drop_null().unique().to_pylist():
        values = pa.table({"video_id": rows["video_id"], "value": rows[field]})
        is_unterminated = to_bool_array(pc.equal(rows["unterminated_field"], field))
        is_confirmed = has_match(values, values.filter(~is_unterminated), values.column_names)
        is_unconfirmed = is_unterminated & ~is_confirmed & to_bool_array(values["value"].is_valid())
        causes = pc.if_else(is_unconfirmed, f"no other row of the video has its {field}", causes)
    return causes
