"""Identify rows by their source location: the columns `file`, `sheet` and `row`."""

from operator import itemgetter

import pyarrow as pa

from scenefold.core.arrays import set_columns
from scenefold.core.joins import left_join
from scenefold.stages.queue.items import format_row_locations

LOCATION_COLUMNS = ["file", "sheet", "row"]

LocationKey = tuple[str, str | None, int]
get_location_key = itemgetter(*LOCATION_COLUMNS)
"""Return the `LocationKey` of a row, a finding or a queue item that is given as a mapping."""


def add_item_locations(items: pa.Table, quarantined_rows: pa.Table) -> pa.Table:
    """Return the queue `items` with the `LOCATION_COLUMNS` of their `quarantined_rows`, or nulls.

    The `queue` table stores a location only as the text in `about`, so that is the join key.
    """
    locations = quarantined_rows.select(LOCATION_COLUMNS)
    return left_join(
        items, set_columns(locations, about=format_row_locations(locations)), ["about"]
    )
