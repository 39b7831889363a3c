"""Describe which annotators and videos caused a gate failure."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.text import format_count, format_list

MAX_LISTED_ANNOTATORS = 5
MAX_LISTED_VIDEOS = 8

_KEY_SCHEMA = pa.schema(dict.fromkeys(["annotator", "video_id"], pa.string()))


def describe_quarantined_rows(row_partitions: Iterable[pa.Table]) -> Iterator[str]:
    """Yield one sentence per annotator with the count and the videos of their quarantined rows."""
    is_quarantined = pc.field("status") == "quarantined"
    rows = pa.concat_tables(_select_keys(rows.filter(is_quarantined)) for rows in row_partitions)
    return _describe_by_annotator(rows, "quarantined")


def describe_lost_rows(lost_rows: pa.Table) -> Iterator[str]:
    """Yield sentences on the `lost_rows`: those that are missing, then those that fail a rule."""
    is_invalid, names = pc.field("is_invalid"), lost_rows["annotator"]
    lost_rows = set_columns(lost_rows, annotator=names.fill_null("Reports that nothing happens"))
    yield from _describe_by_annotator(
        _select_keys(lost_rows.filter(~is_invalid)), "deleted or changed"
    )
    yield from _describe_by_annotator(
        _select_keys(lost_rows.filter(is_invalid)), "failing validation"
    )


def _select_keys(rows: pa.Table) -> pa.Table:
    return rows.select(_KEY_SCHEMA.names).cast(_KEY_SCHEMA)


def count_by_annotator(rows: pa.Table) -> pa.Table:
    """Return each `annotator` of `rows` with their `row_count` and `video_ids`, most rows first."""
    totals = rows.group_by("annotator").aggregate([([], "count_all"), ("video_id", "distinct")])
    totals = totals.rename_columns(["annotator", "row_count", "video_ids"])
    return totals.sort_by([("row_count", "descending"), ("annotator", "ascending")])


def _describe_by_annotator(rows: pa.Table, status: str) -> Iterator[str]:
    """Yield one sentence for each of the `MAX_LISTED_ANNOTATORS` annotators with the most rows."""
    totals = count_by_annotator(rows)
    for total in totals[:MAX_LISTED_ANNOTATORS].to_pylist():
        row_count = format_count(total["row_count"], "row")
        video_list = format_list(sorted(total["video_ids"]), MAX_LISTED_VIDEOS) or "no video"
        yield f"{total['annotator']}: {row_count} {status}, on {video_list}."
    if unlisted_annotator_count := len(totals[MAX_LISTED_ANNOTATORS:]):
        yield f"Further annotators with such rows: {unlisted_annotator_count:,}."
