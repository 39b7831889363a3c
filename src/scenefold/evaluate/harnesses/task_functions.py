"""Build prompts, find videos and parse responses for lm-evaluation-harness and lmms-eval.

`scenefold entailment` copies this file beside a test set's task files, which refer to its names.
It runs in the harness's environment, so it imports only the standard library.
"""

import csv
import glob
import json
import os
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

PAIRS_FILE_PATTERN = glob.escape(os.path.abspath(Path(__file__, "../../../pairs.parquet")))
"""The test set's pairs, independent of the working directory. `datasets` expects a glob pattern."""

VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".webm", ".mov", ".mkv", ".ogv", ".avi", ".mpg", ".mpeg", ".wmv",
    ".ts", ".mts", ".m2ts", ".3gp", ".flv", ".mxf",
)  # fmt: skip
"""Video file extensions in order of preference."""

_QUESTIONS = {
    "en": "Sentence: {}\nIs the sentence true of the video? Answer yes or no.\nAnswer:",
    "ja": "文: {}\nこの文は動画について正しいですか。「はい」か「いいえ」で答えてください。\n答え:",
}
_CAPTIONS = {"en": "Video: {}\n", "ja": "動画: {}\n"}
_CHOICES = {"en": ["no", "yes"], "ja": ["いいえ", "はい"]}
_RESPONSE_PATTERN = re.compile(
    r"\W*(?:(?:answer|the answer is|答えは?|回答は?)\W*)?"
    r"(?:(?P<affirmative>yes|true|はい)|no|false|いいえ)(?:です)?"
    r"(?! *[\w/?]|-\w)"  # "No one sits", "no-one", "yes/no" and はいている are not answers.
)
_MAX_LISTED_VIDEOS = 10

_Pair = Mapping[str, Any]


def parse_response(response: str) -> bool | None:
    """Return the answer with which the free-text `response` starts, or None if there is none."""
    match = _RESPONSE_PATTERN.match(unicodedata.normalize("NFKC", response).lower())
    return match["affirmative"] is not None if match else None


def score_response(pair: _Pair, responses: Sequence[str]) -> dict[str, float]:
    """Return the accuracy of the first of `responses` to `pair`. An unparseable one is wrong."""
    return {"acc": float(parse_response(responses[0] or "") == pair["label"])}


def build_prompt(pair: _Pair) -> str:
    """Return the question about `pair` in its language, after the video's caption if it has one."""
    caption = _CAPTIONS[pair["language"]].format(pair["caption"]) if "caption" in pair else ""
    return caption + _QUESTIONS[pair["language"]].format(pair["sentence"])


def build_messages(pair: _Pair) -> list[dict[str, Any]]:
    """Return the input of a chat model. By default, lmms-eval would send a .webm file as audio."""
    video = {"type": "video", "url": pair["video_path"]}
    return [{"role": "user", "content": [video, {"type": "text", "text": build_prompt(pair)}]}]


def get_choices(pair: _Pair) -> list[str]:
    """Return the words for false and true in the language of `pair`."""
    return _CHOICES[pair["language"]]


def get_label_index(pair: _Pair) -> int:
    """Return the index of the correct answer to `pair` in `get_choices`."""
    return int(pair["label"])


def serialize_target(pair: _Pair) -> str:
    """Return the id and label of `pair` as JSON. lmms-eval logs the target, but not the pair."""
    return json.dumps({"pair_id": pair["pair_id"], "label": pair["label"]})


def get_video_paths(pair: _Pair) -> list[str]:
    """Return the visual inputs of `pair`."""
    return [pair["video_path"]]


def add_video_paths(pairs: Any) -> Any:
    """Add the column `video_path` to the Dataset `pairs`, from the directory SCENEFOLD_VIDEOS."""
    directory = os.path.expanduser(os.environ.get("SCENEFOLD_VIDEOS", ""))
    if not os.path.isdir(directory):
        sys.exit(f"SCENEFOLD_VIDEOS is {directory!r}. Set it to the directory of the videos.")
    paths = [
        path
        for name in glob.iglob("**/*", root_dir=directory, recursive=True)
        if (path := Path(directory, name).absolute()).suffix.lower() in VIDEO_SUFFIXES
        and path.is_file()
    ]
    paths.sort(key=lambda path: (VIDEO_SUFFIXES.index(path.suffix.lower()), path))
    paths_by_id = {_normalize_video_id(path.stem): str(path) for path in reversed(paths)}
    return _join_by_video(pairs, "video_path", paths_by_id, directory)


def add_captions(pairs: Any) -> Any:
    """Add the column `caption` to the Dataset `pairs`, from the CSV SCENEFOLD_CAPTIONS, if set."""
    path = os.path.expanduser(os.environ.get("SCENEFOLD_CAPTIONS", ""))
    if not path:
        return pairs
    captions_by_id: dict[str, list[str]] = {}
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file, restval=""):
                video_id = _normalize_video_id(row["video_id"])
                captions_by_id.setdefault(video_id, []).append(row["caption"])
    except (OSError, UnicodeDecodeError, KeyError, csv.Error) as error:
        sys.exit(
            f"Cannot read {path}: {error!r}. "
            "Set SCENEFOLD_CAPTIONS to a UTF-8 CSV with the headers video_id and caption."
        )
    joined_captions = {video_id: " ".join(texts) for video_id, texts in captions_by_id.items()}
    return _join_by_video(pairs, "caption", joined_captions, path)


def _normalize_video_id(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def _join_by_video(pairs: Any, column: str, values_by_id: dict[str, str], source: str) -> Any:
    """Add `values_by_id` to `pairs` as `column`, or exit if `source` lacks one of their videos.

    An exception would not do: lmms-eval retries the loading of a task, and then hides the message.
    """
    video_ids = list(pairs["video_id"])
    if missing_ids := sorted(set(video_ids) - set(values_by_id)):
        sys.exit(
            f"{source} lacks {len(missing_ids)} of the task's {len(set(video_ids))} videos, such "
            f"as {', '.join(missing_ids[:_MAX_LISTED_VIDEOS])}. Add them under their video ids."
        )
    return pairs.add_column(column, [values_by_id[video_id] for video_id in video_ids])
