"""Annotators' estimated errors, partial work and completeness."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import annotator_quality as benchmark
from benchmarks.simulated_annotators import Profile, simulate_campaign
from campaigns import HEADER, Campaign, write_csv
from scenefold import open_release
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.quality.trials import TOLERANCE_MS, run_trials

METRICS = ("recall", "unsupported", "time_offset", "boundary_spread")


@pytest.fixture(scope="module")
def actions(built_paper):
    """Return the paper's labels, which simulated annotators treat as the truth."""
    release = open_release(built_paper.root)
    labels = release.pandas("labels")[["video_id", *HEADER]]
    return labels.merge(release.pandas("videos")[["video_id", "duration"]])


def build_simulation(directory, rows):
    campaign = Campaign.create(directory, dict(rows[["video_id", "duration"]].to_numpy()))
    for name, annotator_rows in rows.fillna("").groupby("annotator"):
        columns = ["video_id", *HEADER]
        campaign.submit(f"{name}/labels.csv", *annotator_rows[columns].to_numpy(), header=columns)
    campaign.build()
    return campaign


def read_quality(campaign):
    return {row["annotator"]: row for row in campaign.read_build_table("annotator_quality")}


def read_release_file(campaign, name):
    return (campaign.root / "releases/1.0.0" / name).read_text("utf-8")


@pytest.fixture(scope="module")
def simulated(actions, tmp_path_factory):
    rows = simulate_campaign(actions, benchmark.CAREFUL | benchmark.INACCURATE, seed=100)
    return build_simulation(tmp_path_factory.mktemp("simulated") / "campaign", rows)


def test_each_annotator_gets_their_own_diagnosis_and_estimates(simulated):
    quality = read_quality(simulated)
    for name, profile in (benchmark.CAREFUL | benchmark.INACCURATE).items():
        assert quality[name]["diagnoses"] == ([name] if name in benchmark.INACCURATE else [])
        assert quality[name]["time_offset"] == pytest.approx(profile.time_offset, abs=0.25)
        assert quality[name]["unsupported"] == pytest.approx(profile.unsupported, abs=0.08)
        if profile.coverage == 1:
            assert quality[name]["recall"] == pytest.approx(profile.recall, abs=0.08)
        for metric in METRICS:
            low, estimate, high = (quality[name][metric + end] for end in ("_low", "", "_high"))
            assert low <= estimate <= high


def test_examples_are_the_annotators_own_rows_or_absent_from_them(simulated):
    examples = pd.DataFrame(simulated.read_build_table("annotator_examples"))
    assert examples["annotator"].tolist() == examples["diagnosis"].tolist()
    assert examples.groupby("annotator").size().tolist() == [3, 3, 3, 3]
    for example in examples.itertuples():
        rows = pd.read_csv(simulated.root / f"submissions/{example.annotator}/labels.csv")
        assert example.video_id in rows["video_id"].tolist()
        starts = rows.query("video_id == @example.video_id and subject == @example.subject")[
            "start_time"
        ]
        assert example.start_time in starts.tolist() or example.diagnosis == "misses_actions"
    late = examples[examples["diagnosis"] == "time_offset"]
    assert (late["start_time"] - late["other_start_time"]).between(1.5, 2.5).all()


def test_manifest_and_card_state_completeness_without_names(simulated):
    manifest = json.loads(read_release_file(simulated, "manifest.json"))
    counts, card = manifest["counts"], read_release_file(simulated, "README.md")
    assert 0.5 < counts["completeness"] < counts["completeness_with_one_more"] < 1
    limitation = next(line for line in card.splitlines() if "closed-world" in line)
    assert f"Estimated completeness is {counts['completeness']:.2f}" in limitation
    videos = simulated.read_build_table("completeness_videos")
    assert sum(video["expected_gain"] for video in videos) == pytest.approx(
        counts["expected_gain"], abs=0.1
    )
    pseudonyms = {name for (name,) in simulated.read_release_table("provenance", "annotator")}
    assert manifest["annotators"].keys() == pseudonyms


def test_one_annotator_per_video_is_unmeasured(built_paper):
    assert all(read_quality(built_paper)["paper"][metric] is None for metric in METRICS)
    assert open_release(built_paper.root).manifest.counts.completeness is None
    assert "Completeness is unmeasured" in read_release_file(built_paper, "README.md")
    videos = built_paper.read_build_table("completeness_videos")
    assert {video["completeness"] for video in videos} == {None}


def test_pilot_of_three_videos_is_diagnosed(actions, tmp_path):
    pilot = actions[actions["video_id"].isin(actions["video_id"].value_counts().index[:3])]
    profiles = {"a": Profile(), "b": Profile(), "late": Profile(0.9, 2), "sparse": Profile(0.4)}
    quality = read_quality(build_simulation(tmp_path, simulate_campaign(pilot, profiles, 0, 4)))
    assert [row["diagnoses"] for row in quality.values()] == [
        [],
        [],
        ["time_offset"],
        ["misses_actions"],
    ]


def test_offset_between_two_annotators_is_attributed_to_neither(actions, tmp_path):
    rows = simulate_campaign(actions[:600], {"a": Profile(), "late": Profile(0.9, 2)}, seed=0)
    careful, late = read_quality(build_simulation(tmp_path, rows)).values()
    assert careful["diagnoses"] == late["diagnoses"] == ["unattributed_offset"]
    assert late["time_offset"] - careful["time_offset"] == pytest.approx(2, abs=0.25)
    assert careful["time_offset_high"] >= 0
    assert careful["unsupported"] is None


def test_small_references_do_not_change_estimates(simulated, actions, tmp_path):
    campaign = simulated.copy(tmp_path)
    label = actions.query("start_time > 4 and end_time < duration - 5").fillna("").iloc[0]
    rows_by_reference = {
        "empty": (label.video_id, "", "", "", "nothing happens", ""),
        "late": (label.video_id, label.start_time + 3, label.end_time + 3, *label[[*HEADER[2:]]]),
    }
    for name, row in rows_by_reference.items():
        write_csv(campaign.root / f"references/{name}/labels.csv", [("video_id", *HEADER), row])
    campaign.build()
    scores = campaign.read_build_table("reference_scores")
    assert {score["reference"] for score in scores} == rows_by_reference.keys()
    assert read_quality(campaign) == read_quality(simulated)


def test_partial_work_does_not_cost_the_partner_consensus(tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(["STOPS", "STARTS", "SPARSE"], 40))
    starts = {"STOPS": range(0, 22, 3), "STARTS": range(18, 39, 3), "SPARSE": range(0, 39, 6)}
    for video_id, times in starts.items():
        campaign.submit(f"ann/{video_id}.csv", *(f"{t},{t + 2},d1,do{t}," for t in range(0, 39, 3)))
        campaign.submit(f"bob/{video_id}.csv", *(f"{t},{t + 2.2},d1,do{t}," for t in times))
    campaign.build()
    assert [tuple(row.values()) for row in campaign.read_build_table("partial_annotations")] == [
        ("STARTS", "bob", 18, 40, 6),
        ("STOPS", "bob", 0, 21, 5),
    ]
    labels = campaign.read_release_table("labels", "video_id", "consensus")
    assert [video_id for video_id, has_consensus in labels if not has_consensus] == ["SPARSE"] * 6


def test_partial_annotator_counts_for_labels_at_their_last_instants(tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(["ONE", "TWO"], 40))
    last_rows = {"ONE": ["19,19,d1,clap,"], "TWO": ["19,19,d1,clap,", "19.6,19.6,d1,clap,"]}
    for video_id, rows in last_rows.items():
        ann_rows = [f"{t},{t + 2},d1,do{t}," for t in range(0, 39, 2)]
        bob_rows = [f"{t},{t + 1.8},d1,do{t}," for t in range(0, 19, 2)]
        campaign.submit(f"ann/{video_id}.csv", *ann_rows, "19,19,d1,nod,")
        campaign.submit(f"bob/{video_id}.csv", *bob_rows, *rows)
    campaign.build()
    labels = campaign.read_release_table("labels", "predicate", "consensus")
    assert sorted(label for label in labels if not label[1]) == (
        [("clap", False)] * 3 + [("nod", False)] * 2
    )
    assert [row["end_time"] for row in campaign.read_build_table("partial_annotations")] == [19, 19]


@pytest.mark.parametrize(("observer_count", "max_error"), [(2, 0.08), (3, 0.05)])
def test_completeness_matches_held_out_observers(data, observer_count, max_error):
    cases = benchmark.hold_out_observers(benchmark.read_observer_clips(), observer_count)
    assert benchmark.measure_completeness_errors(cases).mean() < max_error


def test_late_annotator_in_small_team_does_not_lower_completeness(actions):
    profiles = {"a": Profile(), "b": Profile(), "late": Profile(0.9, 2)}
    further_rows = simulate_campaign(actions, {"further": Profile()}, 1, 1)
    case = simulate_campaign(actions, profiles, seed=0), further_rows
    assert benchmark.measure_completeness_errors([case])[0] < 0.08


def test_videos_with_most_expected_gain_gain_most(actions):
    assert (
        benchmark.measure_gain_ratio([benchmark.hold_out_simulated_annotator(actions, 100)]) > 1.5
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from(["V1", "V2"]),
            st.sampled_from(["run", "sit"]),
            st.integers(0, 30),
            st.integers(0, 6),
        ),
        min_size=1,
        max_size=30,
    )
)
def test_trials_match_brute_force_search(records):
    rows = pd.DataFrame(records, columns=["annotator", "video_id", "predicate", "start", "length"])
    rows = rows.assign(subject="d1", object="cup", start_ms=rows["start"] * 1000)
    rows["end_ms"] = rows["start_ms"] + rows["length"] * 1000
    videos = pa.table({"video_id": ["V1", "V2"], "duration_ms": [40_000] * 2})
    annotations = index_annotations(pa.Table.from_pandas(rows), videos)
    labels, video_codes = annotations.labels, annotations.video_ids.codes
    start, end = labels.start_ms, labels.end_ms

    def list_track(label, annotation):
        is_same_event = labels.event_id == labels.event_id[label]
        return np.flatnonzero(is_same_event & (labels.annotation_id == annotation)).tolist()

    def find_nearest(label, annotation):
        distances = np.abs(start + end - start[label] - end[label])
        return min(list_track(label, annotation), key=distances.__getitem__, default=None)

    expected = set()
    for tested, partner in permutations(range(len(video_codes)), 2):
        if video_codes[tested] != video_codes[partner]:
            continue
        for label in np.flatnonzero(labels.annotation_id == partner):
            gaps = np.maximum(start - end[label], start[label] - end)
            is_overlapped = any(gaps[list_track(label, tested)] < 0)
            nearest = find_nearest(label, tested)
            is_mutual = nearest is not None and find_nearest(nearest, partner) == label
            is_found = is_overlapped or (is_mutual and gaps[nearest] <= TOLERANCE_MS)
            expected.add((tested, label, is_overlapped, is_found))
    trials = run_trials(annotations)
    tested = trials.tested_annotation[trials.pair_index]
    columns = (tested, trials.partner_label, trials.is_overlapped, trials.is_found)
    assert set(zip(*columns, strict=True)) == expected
