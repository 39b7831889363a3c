"""Compute a build's `Counts` from its tables."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.schemas import get_schema
from scenefold.core.summary import Counts

_TABLES_BY_COUNT = {
    **{name: name for name in ("videos", "labels", "scenes", "facts", "provenance", "queue")},
    "selected": "selection",
    "assigned": "assignments",
}
_COMPLETENESS_COUNTS = ("completeness", "completeness_with_one_more", "expected_gain")


class ColumnReader(Protocol):
    def __call__(self, table_name: str, /, *columns: str) -> Iterable[pa.Table]:
        """Return the partitions of `columns` of a table of `build/` or of the release."""


def compute_counts(
    read_columns: ColumnReader, shard_counts: pa.Table, blocking_rules: Collection[str]
) -> Counts:
    """Return the counts of a build, whose `findings` do not yet include those of the gate.

    Each column of `shard_counts` is a field of `Counts`, to be summed over the shards.
    """

    def read_table(table_name: str, *columns: str) -> pa.Table:
        partitions = pa.concat_tables(read_columns(table_name, *columns)).select(columns)
        return partitions.cast(pa.schema(map(get_schema(table_name).arrow.field, columns)))

    def count_values(table_name: str, column: str) -> Counter[str]:
        value_counts = Counter[str]()
        for partition in read_columns(table_name, column):
            entries = partition[column].value_counts().to_pylist()
            value_counts.update({entry["values"]: entry["counts"] for entry in entries})
        return value_counts

    def count_rows(table_name: str) -> int:
        return sum(map(len, read_columns(table_name, get_schema(table_name).arrow.names[-1])))

    files = read_table("files", "rows", "problem")
    labels = read_table("labels", "consensus", "reviewed")
    decisions = read_table("decisions", "stale", "kind", "video_id", "to_video")
    applied_decisions = decisions.filter(~pc.field("stale"))
    reviews = applied_decisions.filter(pc.field("kind") != "shift")
    reviewed_videos = pc.coalesce(reviews["to_video"], reviews["video_id"])
    (agreement,) = read_table("agreement_campaign", "shared_videos", "f1_50").to_pylist()
    (completeness,) = read_table("completeness_campaign", *_COMPLETENESS_COUNTS).to_pylist()
    unreadable_count = len(files) - files["problem"].null_count
    entity_counts, rule_counts = count_values("entities", "kind"), count_values("findings", "rule")
    return Counts(
        files=len(files),
        unreadable_files=unreadable_count,
        submitted=_sum_column(files["rows"]) + _sum_column(shard_counts["added"]),
        repaired=sum(
            _sum_column(pc.and_(rows["repaired"], pc.equal(rows["status"], "published")))
            for rows in read_columns("rows", "status", "repaired")
        ),
        warnings=count_values("findings", "severity")["warning"],
        audit_failures=sum(rule_counts[rule] for rule in blocking_rules),
        people=entity_counts["person"],
        things=entity_counts["object"],
        handed_in=_sum_column(read_table("assignments", "handed_in")["handed_in"]),
        doubly_annotated=agreement["shared_videos"],
        agreement=agreement["f1_50"],
        reviewed=pc.count_distinct(reviewed_videos).as_py(),
        words_joined=count_values("vocabulary", "relation")["same"],
        consensus=_sum_column(labels["consensus"]),
        reviewed_labels=_sum_column(labels["reviewed"]),
        decisions=len(applied_decisions),
        stale_decisions=len(decisions) - len(applied_decisions),
        **completeness,
        **count_values("rows", "status"),
        **{field: count_rows(table_name) for field, table_name in _TABLES_BY_COUNT.items()},
        **{field: _sum_column(shard_counts[field]) for field in shard_counts.column_names},
    )


def _sum_column(column: pa.ChunkedArray) -> int:
    return int(pc.sum(column, min_count=0).as_py())
