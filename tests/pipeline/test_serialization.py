"""Serialization preserves tables, whole or filtered by video."""

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from scenefold.pipeline.serialization import (
    decode_dictionaries,
    deserialize_matching_rows,
    deserialize_table,
    serialize_table,
)

SIZES = st.sampled_from([0, 1, 127, 128, 129, 4096, 4097, 40_000])


@given(
    row_count=SIZES,
    term_count=SIZES,
    selected_videos=st.sets(st.integers(0, 5)),
    small_batches=st.booleans(),
)
@settings(max_examples=40)
def test_table_and_video_subsets_round_trip(row_count, term_count, selected_videos, small_batches):
    columns = {
        "video_id": [f"V{5 * n // row_count}" if n % 1000 else None for n in range(row_count)],
        # The first rows repeat one term, so the column is encoded however many terms follow.
        "word": [
            str(max(n - 1024, 0) % term_count) if term_count else None for n in range(row_count)
        ],
        "id": [f"{n:x}" for n in range(row_count)],
    }
    table = pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
    content = serialize_table(table, small_batches)
    assert decode_dictionaries(deserialize_table(content)) == table
    assert serialize_table(pa.concat_tables([table[:100], table[100:]]), small_batches) == content

    def is_selected(video_ids):
        return pc.is_in(video_ids, pa.array([f"V{n}" for n in selected_videos], pa.string()))

    selected_rows = decode_dictionaries(deserialize_matching_rows(content, "video_id", is_selected))
    assert selected_rows == table.filter(is_selected(table["video_id"]))
