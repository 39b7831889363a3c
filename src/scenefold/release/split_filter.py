"""Load and filter by the dataset splits of a release's videos."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.errors import UsageError
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release


def load_videos_with_split(release: Release) -> pa.Table:
    """Return the videos table of `release`, assigning each video without a split to `test`."""
    videos = read_current_table(release, "videos")
    return set_columns(videos, split=videos["split"].fill_null("test"))


def filter_by_split(table: pa.Table, split: str | None) -> pa.Table:
    """Return the rows of `table` in `split` (all rows if None), rejecting an unknown split."""
    if split is None:
        return table
    split_names = sorted(table["split"].unique().to_pylist())
    if split.lower() not in split_names:
        raise UsageError(f"Unknown split {split!r}. Choose from {', '.join(split_names)}.")
    return table.filter(pc.equal(table["split"], split.lower()))
