"""Overwrite values in a table from a table of updates, like SQL's `UPDATE ... FROM`."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns


def update_rows(table: pa.Table, updates: pa.Table, key: str = "row_index") -> pa.Table:
    """Overwrite each row of `table` with the last row of `updates` that has the same `key`.

    Only the columns of `updates` change, and a null in them overwrites a value too.
    """
    if not len(updates):
        return table
    newest_first = updates[::-1]
    update_index = pc.index_in(table[key], newest_first[key])
    is_updated, new_values = update_index.is_valid(), newest_first.take(update_index)
    updated_columns = {
        column: pc.if_else(is_updated, new_values[column], table[column]).cast(table[column].type)
        for column in updates.column_names
        if column != key
    }
    return set_columns(table, **updated_columns)
