"""Render the task files with which lm-evaluation-harness and lmms-eval run a test set."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from scenefold.evaluate.harnesses import task_functions

TASK_PREFIX = "scenefold_"

HARNESS_CARD_SECTION = """\
Run these commands in this directory. The task `scenefold_all` has all pairs, and \
`scenefold_SPLIT` those
of one split.

lmms-eval shows a model each sentence and its video, which it finds by id in `$VIDEOS`:

```sh
SCENEFOLD_VIDEOS="$VIDEOS" lmms-eval --model "$MODEL_TYPE" --model_args pretrained="$MODEL" \\
  --include_path tasks/lmms-eval --tasks scenefold_all --log_samples --output_path logs/lmms-eval
scenefold score . logs/lmms-eval
```

lm-evaluation-harness shows a language model only the sentence, so expect 50%. To describe the \
videos
to it, set `SCENEFOLD_CAPTIONS` to a CSV of `video_id` and `caption`.

```sh
lm-eval --model hf --model_args pretrained="$MODEL" \\
  --include_path tasks/lm-eval --tasks scenefold_all --log_samples --output_path logs/lm-eval
scenefold score . logs/lm-eval
```"""
"""The Markdown that explains the task files in a test set's dataset card."""

_MODULE_NAME = "task_functions"
_LOADED_COLUMNS = ["pair_id", "video_id", "split", "language", "sentence", "label"]
_MAX_RESPONSE_TOKENS = 16


@dataclass(frozen=True)
class _Reference:
    """A name in `task_functions`, which a harness imports through the YAML tag `!function`."""

    name: str


class _TaskDumper(yaml.SafeDumper):
    """A YAML dumper that also represents a `_Reference`."""


_TaskDumper.add_representer(
    _Reference,
    lambda dumper, value: dumper.represent_scalar("!function", f"{_MODULE_NAME}.{value.name}"),
)

_COMMON_FIELDS = {
    "test_split": "test",
    "num_fewshot": 0,  # Both harnesses then ignore --num_fewshot, whose examples would show labels.
    "doc_to_text": _Reference("build_prompt"),
    "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    "metadata": {"version": 1},
}
_GENERATION_FIELDS = {
    "output_type": "generate_until",
    "doc_to_target": _Reference("serialize_target"),
    "process_results": _Reference("score_response"),
}
_FIELDS_BY_DIRECTORY_AND_SUFFIX: dict[tuple[str, str], dict[str, Any]] = {
    ("tasks/lm-eval", ""): {
        "output_type": "multiple_choice",
        "process_docs": _Reference("add_captions"),
        "doc_to_choice": _Reference("get_choices"),
        "doc_to_target": _Reference("get_label_index"),
    },
    # No split name contains a hyphen, so this suffix cannot cause a collision.
    ("tasks/lm-eval", "-generative"): {
        **_GENERATION_FIELDS,
        "process_docs": _Reference("add_captions"),
        "generation_kwargs": {
            "max_gen_toks": _MAX_RESPONSE_TOKENS,
            "do_sample": False,
            "until": [],
        },
    },
    ("tasks/lmms-eval", ""): {
        **_GENERATION_FIELDS,
        "process_docs": _Reference("add_video_paths"),
        "doc_to_visual": _Reference("get_video_paths"),
        "doc_to_messages": _Reference("build_messages"),
        "generation_kwargs": {
            "max_new_tokens": _MAX_RESPONSE_TOKENS,
            "do_sample": False,
            "temperature": 0,
        },
    },
}


def render_task_files(split_names: Mapping[str, str]) -> dict[str, bytes]:
    """Return the contents of the task files, keyed by their path in the test set's directory.

    `split_names` maps each split to its sanitized name, which is never `all`.
    """
    filters_by_name: dict[str, dict[str, Any]] = {"all": {}}
    filters_by_name |= {
        name: {"filters": [["split", "==", split]]} for split, name in split_names.items()
    }
    contents_by_path = {}
    for (directory, suffix), fields in _FIELDS_BY_DIRECTORY_AND_SUFFIX.items():
        contents_by_path[f"{directory}/{_MODULE_NAME}.py"] = inspect.getsource(task_functions)
        for name, filters in filters_by_name.items():
            task = f"{TASK_PREFIX}{name}{suffix}"
            dataset_fields = {
                "task": task,
                "dataset_path": "parquet",
                "dataset_kwargs": {
                    "data_files": {"test": _Reference("PAIRS_FILE_PATTERN")},
                    "columns": _LOADED_COLUMNS,
                    **filters,
                },
            }
            contents_by_path[f"{directory}/{task}.yaml"] = yaml.dump(
                dataset_fields | fields | _COMMON_FIELDS, Dumper=_TaskDumper, sort_keys=False
            )
    return {path: text.encode() for path, text in contents_by_path.items()}
