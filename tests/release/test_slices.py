"""Compare slices of two releases."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from scenefold.release.slices import find_differing_videos

ROWS = st.lists(st.tuples(st.sampled_from("ABCD"), st.sampled_from([0, 1, None])), max_size=8)
SCHEMA = pa.schema({"video_id": pa.string(), "value": pa.int64()})


def build_table(rows):
    records = [dict(zip(SCHEMA.names, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(records, SCHEMA).sort_by("video_id")


@given(shared_rows=ROWS, old_rows=ROWS, new_rows=ROWS)
def test_videos_outside_the_differing_range_have_equal_rows(shared_rows, old_rows, new_rows):
    old, new = (build_table(shared_rows + rows[:2]) for rows in (old_rows, new_rows))
    differing_ids = set(find_differing_videos(old, new).to_pylist())
    old_others, new_others = (
        [row for row in table.to_pylist() if row["video_id"] not in differing_ids]
        for table in (old, new)
    )
    assert old_others == new_others
    assert bool(differing_ids) == (old != new)


def test_dictionary_encoding_is_not_a_difference():
    old = build_table([("A", 0), ("B", 1)])
    new = old.set_column(0, "video_id", old["video_id"].dictionary_encode())
    assert find_differing_videos(old, new).to_pylist() == []


def test_one_edit_gives_one_video():
    old, new = (build_table([("A", 0), ("B", value), ("C", 0)]) for value in (0, 1))
    assert set(find_differing_videos(old, new).to_pylist()) == {"B"}
