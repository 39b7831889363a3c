"""Batches and shards are ranges, so that a shard reads few batches."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from scenefold.core.partitioning import find_split_points
from scenefold.pipeline import inputs, plan


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 99))), st.integers(1, 20))
def test_ranges_cover_all_items_within_the_cost_limit(items, max_cost):
    costs, hashes = [cost for cost, _ in items], [item_hash for _, item_hash in items]
    for start, stop in pairwise([0, *find_split_points(costs, hashes, max_cost), len(items)]):
        assert start < stop or not items
        assert sum(costs[start:stop]) <= max_cost or stop - start == 1


def test_shard_reads_only_the_batches_that_overlap_it(campaign, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_BATCH", 1)
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    for video_id in ("V1", "V2", "V3"):
        for annotator in ("ann", "bob"):
            campaign.submit(f"{annotator}/{video_id}.csv", "0,9,d1,run,")
    row_counts, deserialize = [], inputs.deserialize_matching_rows

    def count_read_rows(*arguments):
        rows = deserialize(*arguments)
        if "file" in rows.column_names:
            row_counts.append(len(rows))
        return rows

    monkeypatch.setattr(inputs, "deserialize_matching_rows", count_read_rows)
    campaign.run("build", "--workers", "1")
    assert campaign.read_release_table("labels", "video_id", "support") == [
        (video_id, 2) for video_id in ("V1", "V2", "V3")
    ]
    # Only the last shard reads every batch, for the rows without a video id.
    assert row_counts == [1, 1, 1, 1, 0, 0, 0, 0, 1, 1]
