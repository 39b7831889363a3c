"""Load mmaction2's copy of the ActivityNet evaluator, and write its input files."""

import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock, patch

IOU_THRESHOLDS = (0.3, 0.5, 0.7)


def load_evaluator_class():
    """Return the evaluator class, or None if mmaction2 is not installed.

    Only its subpackage is imported, because importing mmaction2 itself requires PyTorch.
    """
    if not (spec := find_spec("mmaction")):
        return None
    package = ModuleType("functional")
    package.__path__ = [str(Path(spec.origin).parent / "evaluation/functional")]
    mocked_modules = dict.fromkeys(["mmengine", "mmengine.logging"], MagicMock())
    with patch.dict(sys.modules, {"functional": package, **mocked_modules}):
        return import_module("functional.eval_detection").ActivityNetLocalization


def write_ground_truth(path, labels):
    """Write `labels` to `path` as ActivityNet ground truth, and return the path as a string.

    Video ids get ActivityNet's prefix `v_`, because the evaluator strips the first two characters.
    """
    videos = {
        f"v_{video_id}": {"annotations": annotations}
        for video_id, annotations in _group_by_video(labels).items()
    }
    path.write_text(json.dumps(videos))
    return str(path)


def write_results(path, predictions):
    """Write `predictions` to `path` as ActivityNet results, and return the path as a string."""
    path.write_text(json.dumps({"results": _group_by_video(predictions)}))
    return str(path)


def _group_by_video(rows):
    videos = {}
    for row in rows:
        entry = {
            "label": " ".join(filter(None, [row["predicate"], row["object"]])),
            "segment": [row["start_time"], row["end_time"]],
            "score": row.get("score"),
        }
        videos.setdefault(row["video_id"], []).append(entry)
    return videos
