"""Validate the `files` table. A problem that many files share is reported once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, set_columns, to_bool_array
from scenefold.core.joins import mark_duplicates
from scenefold.core.settings.reading import ReadingSettings, format_settings_section
from scenefold.stages.validate.validator import Validator

_MAX_LISTED_NAMES = 50


def check_files(files: pa.Table, settings: ReadingSettings, validator: Validator) -> pa.Table:
    """Return the findings of the `files` suite for the `files` table."""
    unused_columns = files["unused_columns"]
    has_absent_columns = to_bool_array(files["absent_columns"].is_valid())
    subject_names, settings_snippet = _propose_subject_map(files["subject_names"], settings)
    is_first_with_names = (
        np.arange(len(files)) == pc.index(files["subject_names"].is_valid(), True).as_py()
    )
    metrics = set_columns(
        files,
        first_unused_columns=_keep_first_occurrences(
            pc.if_else(has_absent_columns, None, unused_columns)
        ),
        candidate_columns=_keep_first_occurrences(
            pc.if_else(has_absent_columns, unused_columns, None)
        ),
        all_subject_names=pc.if_else(is_first_with_names, subject_names, None),
        settings_snippet=pc.if_else(is_first_with_names, settings_snippet, None),
    )
    return validator.run_suite("files", metrics)


def _keep_first_occurrences(values: Column) -> Column:
    """Replace every repeated value in `values` with null."""
    return pc.if_else(mark_duplicates(pa.table({"value": values}), ["value"]), None, values)


def _propose_subject_map(names_by_file: Column, settings: ReadingSettings) -> tuple[str, str]:
    """Return the comma-separated subject names, and a TOML template for their person ids."""
    name_lists = pc.unique(names_by_file).drop_null().to_pylist()
    names = list(dict.fromkeys(name for text in name_lists for name in text.split("\n")))[
        :_MAX_LISTED_NAMES
    ]
    subjects = settings.tools.subjects | dict.fromkeys(names, "")
    return ", ".join(names), format_settings_section("reading.tools", {"subjects": subjects})
