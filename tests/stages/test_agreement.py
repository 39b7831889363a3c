"""Test agreement metrics and swap detection against reference implementations."""

from itertools import combinations

import krippendorff
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from benchmarks.five_annotators import compute_mean_ious
from benchmarks.seven_observers import compute_mean_f1s
from review_client import build_without_quarantine_limit
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.agreement.match_counts import count_matches
from scenefold.stages.agreement.metrics import build_agreement_tables

DURATION_SECONDS = 8
COLUMN_NAMES = ["annotator", "video_id", "start_ms", "end_ms", "subject", "predicate", "object"]
VIDEOS = pa.table({"video_id": ["V1", "V2"], "duration_ms": [DURATION_SECONDS * 1000] * 2})


@st.composite
def generate_row(draw):
    start = draw(st.integers(0, DURATION_SECONDS))
    end = min(start + draw(st.integers(0, 3)), DURATION_SECONDS)
    annotator, video = draw(st.sampled_from("abc")), draw(st.sampled_from(["V1", "V1", "V1", "V2"]))
    triplet = draw(
        st.sampled_from([("d1", "run", None)] * 3 + [("d2", "run", None), ("d3", "see", "d1")])
    )
    return (annotator, video, 1000 * start, 1000 * end, *triplet)


def compute_agreement(rows):
    table = pa.table(list(zip(*rows, strict=True)), COLUMN_NAMES)
    table = table.set_column(6, "object", table["object"].cast(pa.string()))
    return {
        name: result.to_pylist()
        for name, result in build_agreement_tables(
            count_matches(index_annotations(table, VIDEOS), 2)
        ).items()
    }


def build_reference_labels(rows, selected_annotator, video):
    """Return one annotator's labels for `video` as pairs of a triplet and a set of milliseconds."""
    labels = []
    for annotator, video_id, start, end, *triplet in rows:
        if (annotator, video_id) == (selected_annotator, video):
            margin = 500 * (start == end)
            milliseconds = set(
                range(max(start - margin, 0), min(end + margin, DURATION_SECONDS * 1000))
            )
            overlapping_labels = [
                label for label in labels if label[0] == triplet and label[1] & milliseconds
            ]
            labels = [label for label in labels if label not in overlapping_labels]
            labels.append(
                (triplet, milliseconds.union(*(label[1] for label in overlapping_labels)))
            )
    return labels


def count_maximum_matches(left_labels, right_labels, iou_percent):
    is_match = np.array(
        [
            [
                left_triplet == right_triplet
                and 100 * len(left_ms & right_ms) >= iou_percent * len(left_ms | right_ms)
                for right_triplet, right_ms in right_labels
            ]
            for left_triplet, left_ms in left_labels
        ]
    )
    return is_match[linear_sum_assignment(is_match, maximize=True)].sum()


def build_rating_matrix(rows, annotators, video):
    """Return a 0/1 matrix with one row per annotator and one column per triplet and millisecond."""
    labels_by_annotator = [
        build_reference_labels(rows, annotator, video) for annotator in annotators
    ]
    triplets = list({tuple(triplet) for labels in labels_by_annotator for triplet, _ in labels})
    ratings = np.zeros((len(annotators), len(triplets), DURATION_SECONDS * 1000))
    for annotator_index, labels in enumerate(labels_by_annotator):
        for triplet, milliseconds in labels:
            ratings[annotator_index, triplets.index(tuple(triplet)), list(milliseconds)] = 1
    return ratings.reshape(len(annotators), -1)


def compute_reference_alpha(ratings):
    if len(np.unique(ratings[~np.isnan(ratings)])) < 2:
        return None
    return pytest.approx(krippendorff.alpha(ratings, level_of_measurement="nominal"), abs=1e-9)


@settings(max_examples=40)
@given(st.lists(generate_row(), min_size=4, max_size=16))
def test_match_counts_and_alpha_equal_reference_implementations(rows):
    tables = compute_agreement(rows)
    annotators_by_video = {
        video: sorted({row[0] for row in rows if row[1] == video}) for video in ("V1", "V2")
    }
    all_ratings = [np.zeros((3, 0))]
    for video in tables["agreement_videos"]:
        video_id, annotators = video["video_id"], annotators_by_video[video["video_id"]]
        labels_by_annotator = [
            build_reference_labels(rows, annotator, video_id) for annotator in annotators
        ]
        assert video["labels"] == sum(map(len, labels_by_annotator))
        for iou_percent in (30, 50, 70):
            match_count = sum(
                count_maximum_matches(*pair, iou_percent)
                for pair in combinations(labels_by_annotator, 2)
            )
            assert video[f"matched_{iou_percent}"] == match_count
        if len(annotators) > 1:
            ratings = build_rating_matrix(rows, annotators, video_id)
            assert video["alpha"] == compute_reference_alpha(ratings)
            all_ratings.append(
                np.pad(ratings, [(0, 3 - len(annotators)), (0, 0)], constant_values=np.nan)
            )
    assert tables["agreement_campaign"][0]["alpha"] == compute_reference_alpha(
        np.hstack(all_ratings)
    )
    for pair in tables["agreement_pairs"]:
        pair_annotators = [pair["annotator"], pair["other"]]
        shared_ratings = [
            build_rating_matrix(rows, pair_annotators, video_id)
            for video_id, annotators in annotators_by_video.items()
            if set(pair_annotators) <= set(annotators)
        ]
        assert (pair["videos"], pair["alpha"]) == (
            len(shared_ratings),
            compute_reference_alpha(np.hstack(shared_ratings)),
        )


def test_build_computes_expected_agreement_metrics(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "5,5,d2,sneeze,", "6,10,d1,sit,")
    campaign.submit("bob/V1.csv", "1,4,d1,run,", "5,5,d2,sneeze,", "8.5,10,d1,sit,", "0,1,d2,nod,")
    campaign.submit("cy/V2.csv", "0,4,d1,run,")
    for annotator in ("ann", "dee"):
        campaign.submit(f"{annotator}/V3.csv", "0,30,d1,stand,")
    build_without_quarantine_limit(campaign)

    shared_video, single_annotator_video, constant_video = campaign.read_build_table(
        "agreement_videos"
    )
    assert [shared_video[f"matched_{iou_percent}"] for iou_percent in (30, 50, 70)] == [3, 2, 2]
    assert (shared_video["compared"], shared_video["f1_50"], shared_video["undefined"]) == (
        7,
        4 / 7,
        None,
    )
    assert (shared_video["start_offset"], shared_video["end_offset"]) == (pytest.approx(3.5 / 3), 0)
    assert (single_annotator_video["f1_50"], single_annotator_video["alpha"]) == (None, None)
    assert "no second annotator" in single_annotator_video["undefined"]
    assert (constant_video["f1_70"], constant_video["alpha"]) == (1, None)
    assert "holds throughout" in constant_video["undefined"]

    metrics_by_annotator = {
        row["annotator"]: row for row in campaign.read_build_table("agreement_annotators")
    }
    assert [metrics_by_annotator["ann"][name] for name in ("videos", "labels", "f1_50")] == [
        2,
        4,
        6 / 9,
    ]
    assert (metrics_by_annotator["cy"]["shared_videos"], metrics_by_annotator["cy"]["f1_50"]) == (
        0,
        None,
    )
    assert [row["other"] for row in campaign.read_build_table("agreement_pairs")] == ["bob", "dee"]


def test_annotator_who_swapped_d1_and_d2_is_reported():
    def build_rows(annotator, runner, observer):
        return [
            (annotator, "V1", 0, 4000, runner, "run", None),
            (annotator, "V1", 2000, 6000, observer, "see", runner),
        ]

    def get_suspected_annotator(rows):
        return compute_agreement(rows)["agreement_videos"][0]["suspected_swap"]

    ordered_rows = build_rows("b", "d1", "d2")
    assert get_suspected_annotator(build_rows("a", "d2", "d1") + ordered_rows) == "a"
    assert (
        get_suspected_annotator(
            build_rows("a", "d2", "d1") + ordered_rows + build_rows("c", "d2", "d1")
        )
        == "b"
    )
    assert get_suspected_annotator(build_rows("a", "d1", "d2") + ordered_rows) is None
    symmetric_rows = [
        row
        for annotator in "ab"
        for row in build_rows(annotator, "d1", "d2") + build_rows(annotator, "d2", "d1")
    ]
    assert get_suspected_annotator(symmetric_rows) is None


@settings(max_examples=60)
@given(st.permutations(["d1", "d2", "d3", "d4"]), st.integers(2, 4))
def test_any_permutation_of_person_ids_is_detected(permuted_ids, distinct_actor_count):
    correct_ids = ["d1", "d2", "d3", "d4"]

    def build_rows(annotator, people):
        triplets = [
            (person, f"act {index}", None)
            for index, person in enumerate(people[:distinct_actor_count])
        ]
        triplets += [(people[0], "see", people[1])] + [(person, "stand", None) for person in people]
        return [(annotator, "V1", 0, 4000, *triplet) for triplet in triplets]

    rows = (
        build_rows("a", correct_ids) + build_rows("b", permuted_ids) + build_rows("c", correct_ids)
    )
    (video,) = compute_agreement(rows)["agreement_videos"]
    mismatch_count = sum(
        actual != expected
        for actual, expected in zip(permuted_ids[:distinct_actor_count], correct_ids, strict=False)
    )
    assert video["suspected_swap"] == (
        "b" if mismatch_count + (permuted_ids[:2] != correct_ids[:2]) >= 2 else None
    )
    if video["suspected_swap"]:
        assert sorted(video["people"]) == sorted(video["becomes"])
        id_mapping = dict(zip(video["people"], video["becomes"], strict=True))
        assert [
            id_mapping.get(person, person) for person in permuted_ids[:distinct_actor_count]
        ] == correct_ids[:distinct_actor_count]


def test_consensus_labels_match_held_out_observer_better_than_single_observer(data):
    scores = compute_mean_f1s(data / "seven-observers")
    assert scores["those with consensus"] >= 0.37 > scores["one observer's"]


def test_merged_spans_match_held_out_annotator_better_than_single_annotator(data):
    scores = compute_mean_ious(data / "five-annotators" / "spans.csv")
    assert scores["one person"] == pytest.approx(0.537, abs=0.001)
    assert scores["scenefold"] >= 0.58
