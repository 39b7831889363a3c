"""Test merging, consensus and model building against reference implementations."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_merge
from review_client import ReviewClient, build_without_quarantine_limit
from scenefold.stages.merge import merge_duplicates
from scenefold.stages.model import build_models

TEXT, MS = pa.string(), pa.int64()
ROW_SCHEMA = pa.schema(
    {"annotator": TEXT, "video_id": TEXT, "start_ms": MS, "end_ms": MS}
    | {"subject": TEXT, "predicate": TEXT, "object": TEXT}
)
row_lists = st.lists(
    st.builds(
        lambda annotator, video, start, length, triplet: (
            annotator,
            video,
            start,
            start + length,
            *triplet,
        ),
        st.sampled_from("abcd"),
        st.sampled_from(["V1", "V1", "V2"]),
        st.integers(0, 8),
        st.integers(0, 4),
        st.sampled_from(
            [("d1", "run", None), ("d1", "持つ", "cup"), ("d2", "持つ", "x1"), ("d2", "hug", "d10")]
        ),
    ),
    max_size=25,
)


def to_row_table(rows):
    return pa.Table.from_pylist(
        [dict(zip(ROW_SCHEMA.names, row, strict=True)) for row in rows], ROW_SCHEMA
    )


def to_label_tuples(labels):
    return [tuple(row.values()) for row in labels.select(ROW_SCHEMA.names[1:]).to_pylist()]


@settings(max_examples=400)
@given(row_lists)
def test_merge_equals_reference_implementation(rows):
    labels, label_indices = merge_duplicates(to_row_table(rows))
    actual = to_label_tuples(labels)
    assert len(actual) == len(set(actual))
    assert set(actual) == reference_merge.merge_rows(rows)
    assert [actual[index][3:] for index in label_indices] == [row[4:] for row in rows]


dense_row_lists = st.lists(
    st.builds(
        lambda annotator, start, length: (
            annotator,
            "V1",
            start,
            start + length,
            "d1",
            "run",
            None,
        ),
        st.sampled_from("abcdef"),
        st.integers(0, 20),
        st.sampled_from([0, 1, 2, 3, 5, 20]),
    ),
    max_size=14,
)


@settings(max_examples=400)
@given(dense_row_lists, dense_row_lists)
def test_chain_splitting_equals_reference_implementation(rows, second_video_rows):
    rows += [(annotator, "V2", *rest) for annotator, _, *rest in second_video_rows]
    actual = to_label_tuples(merge_duplicates(to_row_table(rows)).labels)
    assert sorted(actual) == sorted(reference_merge.merge_rows(rows))


def test_one_long_span_does_not_merge_separate_events(campaign):
    for annotator, offset in (("a", 0), ("b", 0.2)):
        campaign.submit(
            f"{annotator}/V3.csv",
            *(f"{start + offset},{start + 5},d1,run," for start in (0, 10, 20)),
        )
    campaign.submit("c/V3.csv", "0,25,d1,run,")
    campaign.run("build")
    labels = campaign.read_release_table("labels", "start_time", "end_time", "consensus")
    assert labels == [(0, 5, True), (10, 15, True), (20, 25, True)]
    assert (0, 25) in campaign.read_release_table("provenance", "start_time", "end_time")


def test_one_annotator_with_two_rows_does_not_outvote_three():
    spans = [("a", 0, 30), ("b", 0, 30), ("c", 0, 30), ("d", 1, 2), ("d", 3, 60)]
    rows = [(annotator, "V1", start, end, "d1", "run", None) for annotator, start, end in spans]
    assert to_label_tuples(merge_duplicates(to_row_table(rows)).labels) == [
        ("V1", 0, 30, "d1", "run", None)
    ]


def test_consensus_requires_quorum_or_reviewer_confirmation(campaign):
    for index, annotator in enumerate("abcde"):
        rows = ["0,4,d1,run,"] * (index < 3) + ["4,6,d1,run,"] * (index == 3)
        rows += ["1,2,d1,nod,"] * (index < 2) + [f"8,9,d1,{annotator},"]
        campaign.submit(f"{annotator}/V1.csv", *rows)
    campaign.submit("a/V2.csv", "0,4,d1,sit,", "5,6,d1,yawn,")
    campaign.submit("b/V2.csv", "1,4,d1,sit,")
    campaign.submit("a/V3.csv", "0,4,d1,wave,")
    build_without_quarantine_limit(campaign)
    ReviewClient(campaign).record_decision("confirm", where={"predicate": "e"})
    build_without_quarantine_limit(campaign)
    labels = campaign.read_release_table(
        "labels", "predicate", "start_time", "consensus", "reviewed"
    )
    assert [label for label in labels if label[2] or label[3]] == [
        ("run", 0, True, False),
        ("e", 8, True, True),
        ("sit", 0, True, False),
        ("wave", 0, True, False),
    ]
    facts = campaign.read_release_table("facts", "predicate", "consensus")
    assert {predicate for predicate, has_consensus in facts if has_consensus} == {
        "run",
        "e",
        "sit",
        "wave",
    }


@given(row_lists, st.randoms())
def test_fact_has_consensus_if_consensus_label_overlaps_its_scene(rows, random):
    labels = merge_duplicates(to_row_table(rows)).labels
    has_consensus = pa.array([random.random() < 0.5 for _ in range(len(labels))], pa.bool_())
    videos = pa.table({"video_id": ["V1", "V2"], "duration_ms": [2000, 2000]})
    models = build_models(labels.append_column("consensus", has_consensus), videos)
    scenes = {(scene["video_id"], scene["scene"]): scene for scene in models.scenes.to_pylist()}
    names = {
        (entity["video_id"], entity["entity"]): entity["name"]
        for entity in models.entities.to_pylist()
    }
    for fact in models.facts.to_pylist():
        video, scene = fact["video_id"], scenes[fact["video_id"], fact["scene"]]
        object_name = names.get((video, fact["object"])) or fact["object"]
        scene_ticks = reference_merge.to_tick_set(scene["start_ms"], scene["end_ms"])
        if (video, scene["start_ms"], scene["start_ms"]) in {
            label[:3] for label in to_label_tuples(labels)
        }:
            continue  # An instant may occupy the first tick, which start_ms does not show.
        assert fact["consensus"] == any(
            (video_id, *triplet) == (video, fact["subject"], fact["predicate"], object_name)
            and scene_ticks & reference_merge.to_tick_set(start, end)
            for video_id, start, end, *triplet in to_label_tuples(labels.filter(has_consensus))
        )


@given(row_lists, st.randoms())
def test_merge_is_independent_of_row_order(rows, random):
    shuffled = random.sample(rows, len(rows))
    expected, actual = (
        merge_duplicates(to_row_table(ordering)).labels.to_pylist() for ordering in (rows, shuffled)
    )
    assert expected == actual


@given(row_lists)
def test_merge_is_idempotent(rows):
    merged_once = merge_duplicates(to_row_table(rows)).labels
    merged_twice = merge_duplicates(
        to_row_table([("a", *label) for label in to_label_tuples(merged_once)])
    ).labels
    assert (
        merged_twice.drop_columns("support").to_pylist()
        == merged_once.drop_columns("support").to_pylist()
    )


@settings(max_examples=400)
@given(row_lists, st.integers(0, 3))
def test_models_equal_reference_implementation(rows, trailing_steps):
    step_ms = 500  # The reference counts in half seconds, to keep its tick sets small.
    labels = reference_merge.merge_rows(rows)
    durations = {
        video: max(label[2] for label in labels if label[0] == video) + trailing_steps
        for video, *_ in labels
    }
    models = build_models(
        to_row_table(
            [
                ("a", video, start * step_ms, end * step_ms, *triplet)
                for video, start, end, *triplet in labels
            ]
        ),
        pa.table(
            {
                "video_id": pa.array(durations, TEXT),
                "duration_ms": pa.array(
                    [duration * step_ms for duration in durations.values()], MS
                ),
            }
        ),
    )
    scenes, entities, facts = (table.to_pylist() for table in models)
    assert len(facts) == len({tuple(fact.values()) for fact in facts})
    for video, duration in durations.items():
        video_labels = [label[1:] for label in labels if label[0] == video]
        name_by_entity = {
            entity["entity"]: entity["name"] or entity["entity"]
            for entity in entities
            if entity["video_id"] == video
        }
        assert sorted(name_by_entity.values()) == sorted(
            {term for label in video_labels for term in (label[2], label[4])} - {None}
        )
        actual = [
            (
                scene["start_ms"] / step_ms,
                scene["end_ms"] / step_ms,
                {
                    (
                        fact["subject"],
                        fact["predicate"],
                        fact["object"] and name_by_entity[fact["object"]],
                    )
                    for fact in facts
                    if (fact["video_id"], fact["scene"]) == (video, scene["scene"])
                },
            )
            for scene in scenes
            if scene["video_id"] == video
        ]
        assert actual == reference_merge.build_scenes(video_labels, duration, units_per_second=2)


def test_merge_reproduces_example_from_paper(campaign):
    campaign.submit("a/V2.csv", "0:10,0:13,d1,hold,clothes")
    campaign.submit("b/V2.csv", "0:11,0:14,d1,hold,clothes", "0:11,0:15,d1,hold,outerwear")
    campaign.run("build")
    assert campaign.read_release_table("labels", "start_time", "end_time", "object", "support") == [
        (10, 14, "clothes", 2),
        (11, 15, "outerwear", 1),
    ]


def test_build_produces_expected_scenes_entities_and_facts(campaign):
    rows = ("0,4,d1,run,", "2,6,d1,hold,pillow", "3,3,d2,sneeze,φ", "8,10,d2,touch,d1")
    campaign.submit("a/V1.csv", *rows)
    campaign.run("build")
    spans = [(0, 2), (2, 3), (3, 3), (3, 4), (4, 6), (6, 8), (8, 10)]
    assert campaign.read_release_table("scenes", "start_time", "end_time") == spans
    assert campaign.read_release_table("entities", "entity", "kind", "name") == [
        ("d1", "person", None),
        ("d2", "person", None),
        ("x1", "object", "pillow"),
    ]
    facts = campaign.read_release_table("facts", "scene", "predicate", "object")
    assert [fact[1:] for fact in facts if fact[0] == 3] == [
        ("hold", "x1"),
        ("run", None),
        ("sneeze", None),
    ]
    assert facts[-1] == (7, "touch", "d1")


def test_label_id_hash_is_stable():
    labels = merge_duplicates(to_row_table([("a", "V1", 0, 4000, "d1", "持つ", None)])).labels
    assert labels["label_id"].to_pylist() == ["V1-34ec0ca8239dc8dd"]


def test_video_without_duration_is_an_error():
    labels = to_row_table([("a", "V1", 0, 1000, "d1", "sit", None)])
    videos = pa.table({"video_id": ["V2"], "duration_ms": [2000]})
    with pytest.raises(KeyError, match="V1"):
        build_models(labels, videos)
