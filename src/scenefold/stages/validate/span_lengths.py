"""Detect annotators whose times are frame numbers, even in videos long enough to fit them.

This is the only row rule that compares across videos, so it runs before the rows are sharded.
"""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.core.joins import left_join

_GROUP_KEY = ["annotator", "may_be_frames"]
LENGTH_INPUT_COLUMNS = (*_GROUP_KEY, "start_ms", "end_ms")

_MIN_LENGTH_RATIO = 10
"""Well below the common frame rates, 24 to 60, because annotators' medians vary."""
_MIN_OUTLIER_LENGTH_MS = 30 * MS_PER_SECOND
"""Thirty frames are about one second, so a shorter median is implausible as frames."""
_MIN_SPAN_COUNT = 2


def find_length_outliers(rows: pa.Table) -> pa.Table:
    """Return the `annotator` and `length_ratio` of each annotator whose spans are far too long.

    `rows` has the `LENGTH_INPUT_COLUMNS` of the whole campaign. An annotator's rows that
    `may_be_frames` are one group, and their other rows another. The ratio compares a group's median
    length to the lower median of all groups' medians, so one prolific annotator cannot set it.
    A group of one span is never an outlier, and is a reference only if there is no other.
    """
    spans = rows.select(_GROUP_KEY).append_column(
        "length_ms", pc.subtract(rows["end_ms"], rows["start_ms"])
    )
    spans = spans.filter(pc.field("may_be_frames").is_valid() & (pc.field("length_ms") > 0))
    lengths = spans.to_pandas().groupby(_GROUP_KEY, observed=True)["length_ms"]
    groups = lengths.agg(["median", "size"]).reset_index()
    has_several_spans = groups["size"] >= _MIN_SPAN_COUNT
    reference_groups = groups[has_several_spans] if has_several_spans.sum() > 1 else groups
    ratios = groups["median"] / reference_groups["median"].quantile(0.5, interpolation="lower")
    is_outlier = (
        groups["may_be_frames"].astype(bool)
        & has_several_spans
        & (ratios >= _MIN_LENGTH_RATIO)
        & (groups["median"] >= _MIN_OUTLIER_LENGTH_MS)
    )
    outliers = {
        "annotator": pa.array(list(groups["annotator"][is_outlier]), pa.string()),
        "length_ratio": pa.array(ratios[is_outlier].round(), pa.int64()),
    }
    return pa.table(outliers).sort_by("annotator")


def get_length_ratios(rows: pa.Table, outliers: pa.Table | None) -> Column:
    """Return the `length_ratio` of each of `rows` that is in a group of `outliers`, else null."""
    if outliers is None or not len(outliers):
        return pa.nulls(len(rows), pa.int64())
    ratios = left_join(rows.select(["annotator"]), outliers, ["annotator"])["length_ratio"]
    return pc.if_else(rows["may_be_frames"], ratios, None)
