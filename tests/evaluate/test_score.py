"""Test `scenefold score` on a detector's predictions and on answers to a test set."""

import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

import activitynet
from campaigns import HEADER, Campaign, run_cli, skip_or_fail, write_csv
from format_1 import convert_to_format_1
from releases import read_directory_files
from scenefold import open_release, score

COLUMNS = ("video_id", *HEADER, "score")
LABELS = [
    "V1,0,4,d1,run,", "V1,5,9,d2,run,", "V1,3,3,d2,sneeze,", "V1,8,10,d2,touch,d1",
    "V2,0,10,d1,pick up,cup", "V3,0,10,d1,pick up,mug",
]  # fmt: skip
VOCABULARY_ROWS = [("predicate", "runs", "same", "run"), ("object", "mug", "kind", "cup")]


LABEL_STUDIO_TASK = {
    "id": 1,
    "data": {"video": "/data/V1.mp4"},
    "annotations": [],
    "predictions": [
        {
            "score": 0.5,
            "result": [
                {
                    "id": "a",
                    "type": "labels",
                    "from_name": "action",
                    "value": {"start": 0, "end": 4, "labels": ["run"]},
                }
            ],
        }
    ],
}


def run_score(truth, path, *options):
    result = run_cli("score", truth, path, "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def write_predictions(directory, *rows):
    return write_csv(directory / "predictions.csv", [COLUMNS, *(row.split(",") for row in rows)])


@pytest.fixture(scope="module")
def small_campaign(tmp_path_factory):
    """Build a campaign in which only one of the two annotators of V2 labelled a jump."""
    campaign = Campaign.create(tmp_path_factory.mktemp("small") / "campaign")
    campaign.submit(
        "ann/all.csv", *LABELS, "V1,1,2,d1,runs,", "V2,12,13,d1,jump,", header=COLUMNS[:-1]
    )
    campaign.submit("bob/V2.csv", "0,10,d1,pick up,cup")
    campaign.run("build")
    vocabulary_path = write_csv(
        campaign.root / "w.csv", [("role", "word", "relation", "target"), *VOCABULARY_ROWS]
    )
    assert campaign.run("words", "--accept", vocabulary_path).exit_code == 0
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.mark.parametrize("digits", [0, 9])
def test_map_matches_activitynet_evaluator(tmp_path, digits):
    """With `digits` 0, rounding produces tied scores and IoUs exactly at a threshold."""
    evaluator = activitynet.load_evaluator_class() or skip_or_fail("mmaction2 is not installed")
    rng, video_ids = random.Random(digits), [f"V{number}" for number in range(15)]

    def generate_row(video_id, digits):
        start = round(rng.uniform(0, 20), digits)
        end = start + round(rng.uniform(1, 10), digits)
        action = rng.choice([("run", ""), ("hold", "cup"), ("hold", "big box"), ("sit", "")])
        return video_id, start, end, rng.choice(["d1", "d2", "d3"]), *action

    campaign = Campaign.create(tmp_path / "c", dict.fromkeys(video_ids, 31))
    rows = [generate_row(video_id, min(digits, 3)) for video_id in video_ids for _ in range(12)]
    campaign.submit("ann/all.csv", *rows, header=COLUMNS[:-1])
    campaign.run("build")
    rows = [
        (*generate_row(video_id, digits), round(rng.random(), digits + 1))
        for video_id in video_ids
        for _ in range(99)
    ]
    labels = open_release(campaign.root).arrow("labels").to_pylist()
    truth = activitynet.write_ground_truth(tmp_path / "truth.json", labels)
    records = [dict(zip(COLUMNS, values, strict=True)) for values in rows]
    results = activitynet.write_results(tmp_path / "results.json", records)
    expected = evaluator(truth, results, activitynet.IOU_THRESHOLDS).evaluate()[0].tolist()
    assert 0.01 < expected[2] < expected[1] < expected[0] < 0.9
    in_memory = score(campaign.root, pa.Table.from_pylist(records).to_pandas())
    assert list(in_memory.map.values()) == pytest.approx(expected, 1e-9)
    standard_csv = write_csv(tmp_path / "ours.csv", [COLUMNS, *rows])
    header = ("", "video", "t-start", "t-end", "who", "action", "noun", "confidence")
    aliased_csv = write_csv(
        tmp_path / "other.csv", [header, *((index, *values) for index, values in enumerate(rows))]
    )
    # A title row and a byte-order mark make these two files bypass the fast paths.
    titled_csv = write_csv(tmp_path / "titled.csv", [("Run 7",), COLUMNS, *rows])
    bom_json = tmp_path / "marked.json"
    bom_json.write_text(Path(results).read_text(), "utf-8-sig")
    for path in (results, standard_csv, aliased_csv, titled_csv, bom_json):
        assert list(run_score(campaign.root, path)["map"].values()) == pytest.approx(expected, 1e-9)


def test_consensus_labels_score_one_and_workspace_is_unchanged(small_campaign, tmp_path):
    original_files = read_directory_files(small_campaign.root)
    path = write_predictions(tmp_path, *(f"{label},0.5" for label in LABELS))
    for options in ((), ("--people",)):
        assert run_score(small_campaign.root, path, *options)["map"] == {
            "0.3": 1,
            "0.5": 1,
            "0.7": 1,
        }
    assert read_directory_files(small_campaign.root) == original_files
    format_1_release = convert_to_format_1(open_release(small_campaign.root), tmp_path / "older")
    assert run_score(format_1_release.location, path)["map"]["0.7"] == 1


def test_classes_follow_vocabulary_and_instants_are_padded_to_one_second(small_campaign, tmp_path):
    path = write_predictions(
        tmp_path,
        "V1,0,4,d1,RUNS,,9",
        "V1,3.25,3.25,d1,sneeze,,8",
        "V2,0,10,d1,pick up,mug,7",
        "V3,0,10,d1,pick up,cup,6",
        "V2,12,13,d1,jump,,5",
        "OTHER,0,4,d1,run,,99",
    )
    scores = run_score(small_campaign.root, path)
    precisions = {
        (row["predicate"], row["object"]): (row["0.5"], row["0.7"]) for row in scores["classes"]
    }
    assert precisions == {
        ("pick up", "cup"): (1, 1),
        ("pick up", "mug"): (0, 0),
        ("run", None): (0.5, 0.5),
        ("sneeze", None): (1, 0),
        ("touch", "d1"): (0, 0),
    }
    assert (scores["on_other_videos"], scores["of_other_classes"]) == (1, 1)
    lines = [
        " ".join(line.split()) for line in small_campaign.run("score", path).stdout.splitlines()
    ]
    assert lines[1:4] == [
        "mAP of 5 classes 6 50.0% 50.0% 30.0%",
        "best",
        "pick up cup 2 100.0% 100.0% 100.0%",
    ]
    assert sum(line.startswith("Ignored: 1 of 6") for line in lines) == 2


def test_person_ids_are_remapped_one_to_one_per_video(small_campaign, tmp_path):
    predicted_ids = {"V1": {"d1": "track 7", "d2": "d1"}, "V2": {"d1": "d4"}, "V3": {"d1": "d1"}}
    rows = [label.split(",") for label in LABELS]
    renamed = [
        ",".join([*(predicted_ids[row[0]].get(cell, cell) for cell in row), "1"]) for row in rows
    ]
    assert (
        run_score(small_campaign.root, write_predictions(tmp_path, *renamed), "--people")["map"][
            "0.7"
        ]
        == 1
    )
    merged = write_predictions(tmp_path, "V1,0,4,d1,run,,1", "V1,5,9,d1,run,,0.5")
    assert run_score(small_campaign.root, merged)["best"][0]["0.5"] == 1
    assert run_score(small_campaign.root, merged, "--people")["best"][0]["0.5"] == 0.5
    rows_without_subject = [("video", "start", "end", "action", "score"), ("V1", 0, 4, "run", 1)]
    path_without_subject = write_csv(tmp_path / "unnamed.csv", rows_without_subject)
    assert run_score(small_campaign.root, path_without_subject, "--people")["best"][0]["0.5"] == 0.5


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("p.json", json.dumps([LABEL_STUDIO_TASK])),
        ("V1.csv", "start,end,action,confidence\n0,4,run,0.9\n"),
        ("p.csv", "\ufeffvideo_id,start_time,end_time,predicate,score\r\nv1.mp4,0,4, ｒｕｎ,1\r\n"),
        ("p.csv", 'video_id,start_time,end_time,predicate,score\nV1, 0, 4, "run", 1\n'),
        ("p.csv", "video;start;end;action;score\nv1.mp4;0,0;4,0;run;0,9\n"),
        ("p.tsv", "video\tstart\tend\taction\tscore\nV1\t0:00\t0:04\trun\t9e-1\n"),
        ("p.csv", "video,start (ms),end (ms),action,score\nV1,0,4000,run,-2\n"),
        ("p.json", '{"results": {"V1": [{"label": "run", "segment": [-0.1, 4], "score": 1}]}}'),
    ],
)
def test_prediction_file_variants_score_equally(small_campaign, tmp_path, file_name, content):
    (tmp_path / file_name).write_text(content, "utf-8")
    assert run_score(small_campaign.root, tmp_path / file_name)["map"]["0.7"] == 0.1


def test_fps_reads_times_as_frames_unless_header_has_unit(small_campaign, tmp_path):
    for header, end in (("end", 100), ("end (s)", 4), ("end_frame", 100)):
        rows = [("video", "start", header, "action", "score"), ("V1", 0, end, "run", 1)]
        path = write_csv(tmp_path / "p.csv", rows)
        assert run_score(small_campaign.root, path, "--fps", 25)["map"]["0.7"] == 0.1
    assert "--fps" in small_campaign.run("score", path).stderr
    for fps in ("nan", "inf", "0"):
        assert f"Invalid --fps {fps}" in small_campaign.run("score", path, "--fps", fps).stderr


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("V1,0,4,d1,run,,high", "row 3: the score is not a number"),
        ("V1,0,4,d1,run,,nan", "row 3: the score is not a number"),
        ("V1,4,1,d1,run,,1", "row 3: the end time precedes the start time"),
        ("V1,,1,d1,run,,1", "row 3: a time is missing"),
        ("V1,0,1,d1,,,1", "row 3: the predicate is missing"),
    ],
)
def test_invalid_prediction_is_reported_with_row_number(
    small_campaign, tmp_path, row, expected_message
):
    result = small_campaign.run("score", write_predictions(tmp_path, "V1,0,4,d1,run,,1", row))
    assert (result.exit_code, result.stdout, expected_message in result.stderr) == (1, "", True)


def test_submitted_predictions_are_not_published(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.submit("model/all.csv", "V2,0,4,d1,jump,,0.9", header=COLUMNS)
    assert "scenefold score" in campaign.run("build").output
    assert not campaign.list_versions() or campaign.read_release_table("labels", "predicate") == [
        ("run",)
    ]


def test_unscorable_input_is_reported_and_unknown_class_scores_zero(small_campaign, tmp_path):
    assert (
        "no scores"
        in small_campaign.run("score", small_campaign.root / "submissions/ann/all.csv").stderr
    )
    assert "no predictions" in small_campaign.run("score", write_predictions(tmp_path)).stderr
    unknown_video_path = write_predictions(tmp_path, "W,0,4,d1,run,,1")
    assert (
        "first prediction is for W"
        in small_campaign.run("score", unknown_video_path, "--people").stderr
    )
    assert (
        "split 'train'"
        in small_campaign.run("score", unknown_video_path, "--split", "train").stderr
    )
    unknown_class_path = write_predictions(tmp_path, "V1,0,4,d1,fly,,1")
    assert run_score(small_campaign.root, unknown_class_path, "--people")["map"]["0.3"] == 0


@pytest.fixture
def pairs(tmp_path):
    """Write and return pairs for 20 videos, each with 5 true `order` and 5 false `negation`."""
    rows = [
        {
            "pair_id": f"p{number}",
            "video_id": f"V{number // 10}",
            "label": number % 2 == 0,
            "phenomenon": "order" if number % 2 == 0 else "negation",
            "split": "test" if number < 100 else "train",
        }
        for number in range(200)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "pairs.parquet")
    return rows


def write_answers(directory, *rows):
    return write_csv(directory / "answers.csv", [("A title",), ("Pair ID", "answer"), *rows])


def test_constant_true_answer_has_accuracy_one_half(pairs, tmp_path):
    scores = run_score(
        tmp_path, write_answers(tmp_path, *((pair["pair_id"], "TRUE") for pair in pairs))
    )
    assert scores["accuracy"] == 0.5
    assert [
        (phenomenon, result["accuracy"]) for phenomenon, result in scores["phenomena"].items()
    ] == [
        ("negation", 0),
        ("order", 1),
    ]


def test_interval_of_correct_answers_is_the_wilson_interval(pairs, tmp_path):
    path = write_answers(tmp_path, *((pair["pair_id"], int(pair["label"])) for pair in pairs))
    expected = binomtest(len(pairs), len(pairs)).proportion_ci(method="wilson")
    assert run_score(tmp_path, path)["interval"] == pytest.approx(list(expected))


def test_missing_answers_count_as_incorrect_and_bootstrap_resamples_videos(pairs, tmp_path):
    path = write_answers(
        tmp_path, *((pair["pair_id"], int(pair["label"])) for pair in pairs[:100]), ("p100", "")
    )
    scores = run_score(tmp_path, path)
    assert (scores["accuracy"], scores["missing"]) == (0.5, 100)
    # Resampling 20 videos gives this interval. Resampling 200 pairs would give 0.43 to 0.57.
    assert scores["interval"] == pytest.approx([0.3, 0.7], abs=0.051)
    assert run_score(tmp_path, path, "--split", "test")["accuracy"] == 1
    assert "incorrect: 100" in run_cli("score", tmp_path, path).stdout


def test_invalid_answers_are_reported_with_row_numbers(pairs, tmp_path):
    path = write_answers(tmp_path, ("p1", "no"), ("q", "no"), ("p1", "no"), ("p2", "maybe"))
    result = run_cli("score", tmp_path, path)
    assert (result.exit_code, result.stdout) == (1, "")
    for error in (
        "row 4: the test set has no pair 'q'",
        "row 5: p1 duplicates row 3",
        "row 6: 'maybe'",
    ):
        assert error in result.stderr
