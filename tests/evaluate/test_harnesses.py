"""Test a test set's task files in the real harnesses, and `scenefold score` on their samples."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest

from airflow_processes import build_environment, run_checked
from campaigns import HEADER, REPOSITORY, Campaign, run_cli, write_csv
from releases import read_directory_files
from scenefold import entailment, score
from scenefold.core.files import VIDEO_SUFFIXES
from scenefold.evaluate.harnesses import task_functions
from scenefold.evaluate.harnesses.task_files import HARNESS_CARD_SECTION

SPLIT_TASKS = {"all": "scenefold_all.2", "検証: {{x}} #'1": "scenefold_検証____x_____1"}
VIDEO_IDS = [f"V{number}" for number in range(16)]
ENGLISH_ACTIONS = [("walk", ""), ("laugh", ""), ("hold", "cup"), ("close", "door")]
JAPANESE_ACTIONS = [("歩く", ""), ("笑う", ""), ("持つ", "コップ"), ("閉める", "ドア")]


def build_campaign(directory, splits):
    """Build and return a campaign in which each of `splits` has English and Japanese labels."""
    catalog_rows = [(id, 40, splits[index % len(splits)]) for index, id in enumerate(VIDEO_IDS)]
    catalog = write_csv(directory / "catalog.csv", [("id", "length", "split"), *catalog_rows])
    assert run_cli("init", directory, "--catalog", catalog).exit_code == 0
    campaign, rng = Campaign(directory), random.Random(0)
    campaign.configure(select={})
    rows = [
        (video_id, 10 * index, 10 * index + 5, "d1", *action)
        for video_id in VIDEO_IDS
        for actions in (ENGLISH_ACTIONS, JAPANESE_ACTIONS)
        for index, action in enumerate(rng.sample(actions, 3))
    ]
    campaign.submit("a/all.csv", *rows, header=("video_id", *HEADER))
    campaign.build()
    return campaign


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return build_campaign(tmp_path_factory.mktemp("campaign"), list(SPLIT_TASKS)).root


@pytest.fixture(scope="module")
def test_set(workspace):
    """Return a test set that was moved to a directory whose name is also a glob pattern."""
    entailment(workspace, workspace / "set", most_pairs=80)
    return (workspace / "set").rename(workspace / "組 [1]")


@pytest.fixture(scope="module")
def pairs(test_set):
    """Return the rows of `test_set`, keyed by pair id."""
    rows = pq.read_table(test_set / "pairs.parquet").to_pylist()
    assert {row["language"] for row in rows} == {"en", "ja"}
    assert {row["split"] for row in rows} == set(SPLIT_TASKS)
    return {row["pair_id"]: row for row in rows}


@pytest.fixture(scope="module")
def harness_directory(tmp_path_factory):
    """Return a directory with placeholder videos and with captions."""
    directory = tmp_path_factory.mktemp("harness")
    (directory / "videos/day 1").mkdir(parents=True)
    for video_id in VIDEO_IDS:
        (directory / f"videos/day 1/{video_id}.webm").write_bytes(b"video")
    captions = [(video_id, f"Caption {{of}} {video_id}.") for video_id in VIDEO_IDS]
    write_csv(directory / "captions.csv", [("video_id", "caption"), *captions])
    return directory


@pytest.fixture(scope="module")
def environment(torch_python, harness_directory):
    """Return the environment variables with which the harnesses run offline."""
    environment = build_environment(
        HF_HOME=harness_directory / "cache", HF_HUB_OFFLINE=1, OMP_NUM_THREADS=1
    )
    return environment | {"PATH": f"{Path(torch_python).parent}:{environment['PATH']}"}


@pytest.fixture(scope="module")
def runner_output(torch_python, environment, test_set, harness_directory):
    """Run harness_runner.py from outside the test set, and return its output directory."""
    run_checked(
        [torch_python, REPOSITORY / "tests/helpers/harness_runner.py", test_set, "."],
        environment | {"SCENEFOLD_VIDEOS": "videos"},
        cwd=harness_directory,
    )
    return harness_directory


def run_card_commands(test_set, harness, environment):
    """Run the card's commands for `harness`, and return the harness's accuracy and the output."""
    card = (test_set / "README.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", card, re.DOTALL)
    commands = next(block for block in blocks if f"tasks/{harness}" in block)
    output = run_checked(["bash", "-ec", commands], environment, cwd=test_set)
    return read_results(test_set / "logs" / harness)["scenefold_all"]["acc,none"], output


def read_results(log_directory):
    (path,) = log_directory.rglob("*results*.json")
    return json.loads(path.read_bytes())["results"]


def read_samples(log_directory):
    lines = (
        line for path in log_directory.rglob("*.jsonl") for line in path.read_bytes().splitlines()
    )
    return list(map(json.loads, lines))


def test_card_commands_run_lm_eval_and_reproduce_its_accuracy(
    test_set, pairs, runner_output, environment
):
    variables = {
        "MODEL": str(runner_output / "model"),
        "SCENEFOLD_CAPTIONS": str(runner_output / "captions.csv"),
    }
    accuracy, output = run_card_commands(test_set, "lm-eval", environment | variables)
    assert re.search(rf"\nall +{len(pairs)} +{accuracy:.1%}", output)
    samples = read_samples(test_set / "logs/lm-eval")
    assert {sample["doc"]["pair_id"] for sample in samples} == set(pairs)
    for sample in samples:
        pair = pairs[sample["doc"]["pair_id"]]
        request = sample["arguments"][f"gen_args_{sample['target']}"]
        assert f"Caption {{of}} {pair['video_id']}." in request["arg_0"]
        assert (request["arg_1"] in (" yes", " はい")) == pair["label"]
    # A balanced test set scores 50% for many wrong readings of the samples, unlike this subset.
    correct_samples = [sample for sample in samples if sample["acc"]]
    assert score(test_set, write_samples(runner_output, *correct_samples)).accuracy == 1


def test_card_commands_run_lmms_eval_and_reproduce_its_accuracy(
    test_set, pairs, harness_directory, environment
):
    variables = {
        "VIDEOS": str(harness_directory / "videos"),
        "MODEL_TYPE": "dummy",
        "MODEL": "none,response=Yes.,read_bytes=1",  # It then fails unless it can read each video.
    }
    accuracy, output = run_card_commands(test_set, "lmms-eval", environment | variables)
    assert accuracy == 0.5
    assert re.search(rf"\nall +{len(pairs)} +50.0%", output)
    correct_samples = [s for s in read_samples(test_set / "logs/lmms-eval") if s["acc"]]
    assert score(test_set, write_samples(harness_directory, *correct_samples)).accuracy == 1


def test_partial_free_text_run_scores_as_in_harness_per_split(test_set, pairs, runner_output):
    logs = runner_output / "generative"
    results = read_results(logs)
    for split, task in SPLIT_TASKS.items():
        scores = score(test_set, logs, split=split)
        assert scores.pairs == 9
        assert scores.accuracy == pytest.approx(results[f"{task}-generative"]["acc,none"])
    scores = score(test_set, logs)
    assert (scores.pairs, scores.missing, scores.unlogged) == (18, 3, len(pairs) - 18)
    assert f"excluded: {len(pairs) - 18}." in run_cli("score", test_set, logs).stdout


def test_model_input_depends_only_on_sentence_and_video(pairs, runner_output):
    messages_by_task = json.loads((runner_output / "messages.json").read_bytes())
    for split, task in SPLIT_TASKS.items():
        expected_ids = {pair_id for pair_id, pair in pairs.items() if pair["split"] == split}
        assert set(messages_by_task[task]) == expected_ids
    prompts = []
    for pair_id, [message] in messages_by_task["scenefold_all"].items():
        video, text = message["content"]
        video_path = runner_output / f"videos/day 1/{pairs[pair_id]['video_id']}.webm"
        assert video == {"type": "video", "url": str(video_path)}
        prompts.append((pairs[pair_id], text["text"]))
    for sample in read_samples(runner_output / "generative"):  # That run requested few-shot.
        prompts.append((sample["doc"], sample["arguments"]["gen_args_0"]["arg_0"]))
    assert all(pair["sentence"] in prompt for pair, prompt in prompts)
    templates = {(p["language"], prompt.replace(p["sentence"], "")) for p, prompt in prompts}
    assert sorted((language, text.isascii()) for language, text in templates) == [
        ("en", True),
        ("ja", False),
    ]


def test_docs_print_card_commands():
    page = (REPOSITORY / "docs/harnesses.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n.*?```", HARNESS_CARD_SECTION, re.DOTALL)
    assert [block in page for block in blocks] == [True, True]


def test_replace_deletes_old_task_files_but_no_user_file(workspace, tmp_path):
    campaign = build_campaign(tmp_path / "campaign", ["test"])
    entailment(workspace, tmp_path / "old", most_pairs=80)
    (tmp_path / "old/tasks/lm-eval/scenefold_custom.yaml").write_bytes(b"task: custom")
    for name in ("old", "new"):
        entailment(campaign.root, tmp_path / name, most_pairs=80, replace=True)
    assert read_directory_files(tmp_path / "old") == read_directory_files(tmp_path / "new") | {
        "tasks/lm-eval/scenefold_custom.yaml": b"task: custom"
    }


def test_videos_are_found_by_normalized_id_and_preferred_suffix(tmp_path, monkeypatch):
    assert task_functions.VIDEO_SUFFIXES == VIDEO_SUFFIXES
    for name in ("a.avi", "z/a.MP4", "a.txt", ".trash/a.mp4", "e\u0301.1.mkv", "b.srt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    pairs = datasets.Dataset.from_dict({"video_id": ["a", "é.1", "b"]})
    monkeypatch.delenv("SCENEFOLD_VIDEOS", raising=False)
    with pytest.raises(SystemExit, match="SCENEFOLD_VIDEOS"):
        task_functions.add_video_paths(pairs)
    monkeypatch.setenv("SCENEFOLD_VIDEOS", str(tmp_path))
    with pytest.raises(SystemExit, match=r"1 of .* b\."):
        task_functions.add_video_paths(pairs)
    assert list(task_functions.add_video_paths(pairs.select([0, 1]))["video_path"]) == [
        str(tmp_path / "z/a.MP4"),
        str(tmp_path / "e\u0301.1.mkv"),
    ]


def test_captions_are_joined_and_invalid_file_is_reported(tmp_path, monkeypatch):
    pairs = datasets.Dataset.from_dict({"video_id": ["a"]})
    monkeypatch.setenv("SCENEFOLD_CAPTIONS", str(tmp_path / "c.csv"))
    write_csv(tmp_path / "c.csv", [("video_id", "caption"), ("a", "One."), ("a", "Two.")])
    assert task_functions.add_captions(pairs)[0]["caption"] == "One. Two."
    write_csv(tmp_path / "c.csv", [("id", "caption"), ("a", "One.")])
    with pytest.raises(SystemExit, match=r"c\.csv.*video_id"):
        task_functions.add_captions(pairs)


def build_sample(pair, responses):
    """Return the part of a logged sample of `pair` that `score` reads."""
    return {"doc": pair, "filtered_resps": responses}


def write_samples(directory, *samples, name="samples.jsonl"):
    """Write `samples`, which are dicts or raw lines, to the file `name`, and return its path."""
    lines = (s if isinstance(s, bytes) else json.dumps(s).encode() for s in samples)
    (directory / name).write_bytes(b"\n".join(lines))
    return directory / name


@pytest.mark.parametrize(
    ("expected", "responses"),
    [
        (True, ["Yes.", " yes\nIt is", "**Yes**, he does", "TRUE", "Answer: Yes", "ＹＥＳ！"]),
        (True, ["はい", "「はい」です。", "答えは、はいです", "Yes - twice", ["yes", "no"]]),
        (False, ["No", "The answer is no.", "いいえ、違います", "false", "No (nobody walks)"]),
        (None, ["", "No one sits.", "No-one", "Yes or no", "yes/no", "Not sure", "はいている"]),
        (True, [[["-2.5", "False"], ["-0.1", "True"]], [["-inf", "False"], ["-9", "False"]]]),
        (False, [[["-1.0", "False"], ["-1.0", "False"]], [["nan", "False"], ["nan", "False"]]]),
    ],
)
def test_responses_are_parsed_by_documented_rule(test_set, pairs, tmp_path, expected, responses):
    true_pairs = (pair for pair in pairs.values() if pair["label"])
    scores = score(test_set, write_samples(tmp_path, *map(build_sample, true_pairs, responses)))
    assert (scores.pairs, scores.accuracy, scores.missing) == (
        len(responses),
        expected is True,
        len(responses) * (expected is None),
    )


def test_invalid_samples_are_reported_with_file_and_line(test_set, pairs, tmp_path):
    first, second, *_ = pairs.values()
    path = write_samples(
        tmp_path,
        b"\xef\xbb\xbf" + json.dumps(build_sample(first, "yes")).encode(),
        b" ",
        build_sample(first, "no"),
        build_sample(first | {"pair_id": "p0"}, "yes"),
        build_sample(second | {"label": not second["label"]}, "yes"),
        build_sample(second, []),
        b'{"filtered_resps": "\xff"}',
        b'{"other": ' + b"[" * 100_000,
        json.dumps(build_sample(second, "yes")).encode()[:50],
        name="renamed.txt",
    )
    result = run_cli("score", test_set, path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert re.findall(r"renamed\.txt, line (\d)", result.stderr) == list("3456789")


@pytest.mark.parametrize(
    "content", [b"", b'{\n  "results": {}\n}', b'{"doc": {"question": "?"}, "filtered_resps": "A"}']
)
def test_file_without_samples_is_rejected(test_set, tmp_path, content):
    result = run_cli("score", test_set, write_samples(tmp_path, content))
    assert (result.exit_code, "--log_samples" in result.stderr) == (1, True)


def test_csv_in_pipe_is_not_consumed_by_format_detection(test_set, pairs):
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "w") as pipe:
        pipe.write(f"pair_id,answer\n{next(iter(pairs))},yes\n")
    with open(read_descriptor):
        assert score(test_set, f"/dev/fd/{read_descriptor}").missing == len(pairs) - 1


def test_directory_must_contain_exactly_one_run(workspace, test_set, pairs, tmp_path):
    assert "--log_samples" in run_cli("score", test_set, tmp_path).stderr
    first, second, *_ = pairs.values()
    for name, pair in (("scenefold_a", first), ("scenefold_b", second), ("mme", first)):
        path = write_samples(
            tmp_path, build_sample(pair, "yes"), name=f"20260102_030405_samples_{name}.jsonl"
        )
    assert score(test_set, tmp_path).pairs == 2
    (other_split,) = set(SPLIT_TASKS) - {first["split"]}
    assert run_cli("score", test_set, path, "--split", other_split).exit_code == 2
    assert run_cli("score", workspace, tmp_path).exit_code == 2
    later_path = shutil.copy(path, tmp_path / "20260102_030406_samples_scenefold_c.jsonl")
    result = run_cli("score", test_set, tmp_path)
    assert (result.exit_code, str(later_path) in result.stderr) == (2, True)
