"""Build the `provenance` table, which links each label to its annotators' rows."""

import pyarrow as pa

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.core.intervals import convert_to_seconds
from scenefold.core.joins import left_join
from scenefold.core.triplets import ROLES

_PERSON_KEY = ["annotator", "added"]
_SORT_COLUMNS = ["label", "annotator", "start_ms", "end_ms", *ROLES]


def build_provenance(rows: pa.Table, label_ids: pa.ChunkedArray, pseudonyms: pa.Table) -> pa.Table:
    """Return the provenance of published `rows`, in label order, with pseudonyms for annotators.

    `rows` has each annotator's original span and terms, and in `label` an index into `label_ids`.
    `pseudonyms` has the `pseudonym` of every `annotator` and `added` in `rows`.
    """
    pseudonyms = set_columns(
        pseudonyms.select(_PERSON_KEY), pseudonym=pseudonyms["pseudonym"].dictionary_encode()
    )
    rows = left_join(rows, pseudonyms, _PERSON_KEY, require_match=True)
    rows = set_columns(rows, annotator=rows["pseudonym"])
    rows = sort_rows(rows.select(_SORT_COLUMNS), _SORT_COLUMNS)
    return convert_to_seconds(rows.set_column(0, "label_id", label_ids.take(rows["label"])))
