"""Find the labels of a release that the next release merges into other labels.

A comparison of the labels alone reports these as removed, although their rows are still published.
"""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.joins import add_group_aggregates, has_match, left_join
from scenefold.release.diff import TablePathResolver

_SPAN_KEY = ["video_id", "annotator", "subject", "start_time", "end_time"]
_ROW_KEY = [*_SPAN_KEY, "predicate", "object"]


def find_merge_targets(
    get_old_path: TablePathResolver, get_new_path: TablePathResolver, video_ids: pa.Array
) -> pa.Table:
    """Return the old labels of `video_ids` whose rows now share a label with another's rows.

    The result has `old_label_id`, and the columns of the new label prefixed with `new_`.
    """
    old_labels, new_labels = (
        pq.read_table(get_path("labels"), filters=pc.field("video_id").isin(video_ids))
        for get_path in (get_old_path, get_new_path)
    )
    old_rows = _read_rows(get_old_path, old_labels, "old_label_id")
    new_rows = _read_rows(get_new_path, new_labels, "new_label_id")
    # Provenance keeps the annotator's times, but has the terms that a reviewer has corrected.
    reworded_rows = new_rows.filter(~has_match(new_rows, old_rows, _ROW_KEY))
    is_unchanged = has_match(old_rows, new_rows, _ROW_KEY)
    links = pa.concat_tables(
        left_join(rows, candidates, key).select(["old_label_id", "new_label_id"]).drop_null()
        for rows, candidates, key in (
            (old_rows.filter(is_unchanged), new_rows, _ROW_KEY),
            (old_rows.filter(~is_unchanged), reworded_rows, _SPAN_KEY),
        )
    )
    links = add_group_aggregates(
        links, ["new_label_id"], source_count=("old_label_id", "count_distinct")
    )
    return left_join(
        links.filter(pc.field("source_count") > 1).drop_columns("source_count"),
        new_labels.rename_columns([f"new_{name}" for name in new_labels.column_names]),
        ["new_label_id"],
    )


def _read_rows(get_path: TablePathResolver, labels: pa.Table, id_column: str) -> pa.Table:
    """Return the provenance of `labels` with `_ROW_KEY`, and the label's id in `id_column`."""
    has_label = pc.field("label_id").isin(labels["label_id"].combine_chunks())
    rows = pq.read_table(get_path("provenance"), filters=has_label)
    rows = left_join(rows, labels.select(["label_id", "video_id", "subject"]), ["label_id"])
    return rows.rename_columns({"label_id": id_column})
