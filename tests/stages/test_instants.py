"""Test the merging of different annotators' instants."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_merge
from campaigns import Campaign
from decision_log import append_decision
from scenefold import query
from scenefold.stages.merge import merge_duplicates

INPUTS = Path(__file__).parents[1] / "inputs"

# Each case has the times per annotator, the labels as (start, end, support), and the queue kinds.
CASES = {
    "two": (["5", "5.1"], [(5.05, 5.05, 2)], []),
    "under_tolerance": (["5", "5.999"], [(5.5, 5.5, 2)], []),
    "at_tolerance": (["5", "6"], [(5, 5, 1), (6, 6, 1)], ["near_miss"]),
    "one_annotator": (["5 5.1"], [(5, 5, 1), (5.1, 5.1, 1)], []),
    "nearest_first": (["5 5.5", "5.4"], [(5, 5, 1), (5.45, 5.45, 2)], ["lone"]),
    "tie": (["5 6", "5.5"], [(5.25, 5.25, 2), (6, 6, 1)], ["lone"]),
    "median": (["5", "5.1", "5.9"], [(5.1, 5.1, 3)], []),
    "repeated_row": (["5 5 5", "5.4"], [(5.2, 5.2, 2)], []),
    "wide": (["5", "5.1", "5.9", "6.2"], [(5.05, 5.05, 2), (6.05, 6.05, 2)], ["near_miss"]),
    "equal_medians": (["5 5.5", "5.4 5.9"], [(5.45, 5.45, 2), (5.451, 5.451, 2)], []),
    "in_span": (["5-6", "5.5"], [(5, 6, 2)], []),
    "at_span_end": (["5-6", "6"], [(5, 6, 1), (6, 6, 1)], ["near_miss"]),
    "median_after_span": (["5-6", "5.9", "6.7"], [(5, 6, 1), (6.3, 6.3, 2)], ["lone"]),
    "kept_apart": (["5", "5.1"], [(5, 5, 1), (5.1, 5.1, 1)], []),
    "pinned": (["5", "5.1", "5.2"], [(4.9, 4.9, 1), (5.15, 5.15, 2)], ["near_miss"]),
}


@pytest.fixture(scope="module")
def instants_campaign(tmp_path_factory):
    durations = dict.fromkeys([*CASES, "V2"], 60)
    campaign = Campaign.create(tmp_path_factory.mktemp("instants") / "campaign", durations)
    for video_id, (times_per_annotator, *_) in CASES.items():
        for annotator, times in zip("ABCD", times_per_annotator, strict=False):
            spans = (time.split("-") for time in times.split())
            rows = (f"{span[0]},{span[-1]},d1,stand up," for span in spans)
            campaign.submit(f"{annotator}/{video_id}.csv", *rows)
    for annotator in "AB":
        shutil.copy(INPUTS / f"points-{annotator}.csv", campaign.root / "submissions" / annotator)
    rows = "A:5,5,d1,stand up,", "B:5.1,5.1,d1,stand up,"
    append_decision(campaign, "keep_apart", "kept_apart", *rows, spans=[(5, 5), (5.1, 5.1)])
    append_decision(campaign, "retime", "pinned", rows[0], spans=[(4.9, 4.9)])
    campaign.build()
    return campaign


def read_labels(campaign, video_id):
    labels = campaign.read_release_table("labels", "video_id", "start_time", "end_time", "support")
    return [label[1:] for label in labels if label[0] == video_id]


@pytest.mark.parametrize("video_id", CASES)
def test_labels_and_queue_items(instants_campaign, video_id):
    queue = instants_campaign.read_build_table("queue")
    kinds = [item["kind"] for item in queue if item["video_id"] == video_id]
    assert (read_labels(instants_campaign, video_id), kinds) == CASES[video_id][1:]


def test_boris_point_events_merge_and_keep_their_provenance(instants_campaign):
    assert read_labels(instants_campaign, "V2") == [(t, t, 2) for t in (15.3, 40.05, 52.425)]
    assert {(15.2,), (15.4,)} < set(
        instants_campaign.read_release_table("provenance", "start_time")
    )
    assert instants_campaign.run("verify").exit_code == 0


def test_one_event_from_two_annotators_does_not_happen_twice(instants_campaign):
    formula = 'exists x. atleast 2 s. begins "stand up"(s,x)'
    video_ids = query(instants_campaign.root, formula).videos
    assert ("two" in video_ids, "one_annotator" in video_ids) == (False, True)


def build_instant_table(annotators, video_ids, time_ms):
    columns = {"annotator": annotators, "video_id": video_ids}
    triplet = {"subject": "d1", "predicate": "nod", "object": pa.scalar(None, pa.string())}
    columns |= {name: pa.repeat(value, len(time_ms)) for name, value in triplet.items()}
    return pa.table(columns | {"start_ms": time_ms, "end_ms": time_ms})


instant_lists = st.lists(
    st.tuples(
        st.sampled_from("abcd"),
        st.sampled_from(["V1", "V1", "V2"]),
        st.integers(0, 12).map(lambda step: 250 * step) | st.integers(998, 1002),
    ),
    min_size=1,
    max_size=14,
)


@settings(max_examples=150)
@given(instant_lists, st.permutations("abcd"), st.randoms())
def test_instants_equal_reference_for_any_order_and_names(instants, names, random):
    rows = [(name, video, time, time, "d1", "nod", None) for name, video, time in instants]
    expected = [row[1:3] for row in reference_merge.align_instants(rows, tolerance=1000)]
    order = random.sample(range(len(instants)), len(instants))
    annotators, video_ids, time_ms = zip(*(instants[index] for index in order), strict=True)
    renamed = [names["abcd".index(annotator)] for annotator in annotators]
    labels, label_indices = merge_duplicates(build_instant_table(renamed, video_ids, time_ms))
    actual = labels.select(["video_id", "start_ms"]).take(label_indices).to_pydict().values()
    assert list(zip(*actual, strict=True)) == [expected[index] for index in order]
    assert max(labels["end_ms"].to_pylist()) <= max(time_ms)
    times_by_source = {}
    for annotator, time, label_index in zip(annotators, time_ms, label_indices, strict=True):
        assert times_by_source.setdefault((annotator, label_index), time) == time


def test_memory_is_linear_in_length_of_chain_of_instants():
    indices = np.arange(20_000)
    table = build_instant_table(
        np.where(indices % 2, "a", "b"), pa.repeat("V1", len(indices)), 300 * indices
    )
    tracemalloc.start()
    labels = merge_duplicates(table).labels
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels["support"].to_pylist() == [2] * 10_000
    assert peak_bytes < 2000 * len(indices)
