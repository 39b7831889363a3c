"""Score merged spans against a held-out annotator.

Five crowd workers timed each of 300 sentences (Otani et al. 2020). Each worker is held out once,
and the other four's spans are merged and scored against that worker's by temporal IoU.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from scenefold.stages.merge import merge_duplicates

SPAN_COLUMNS = ["start_ms", "end_ms"]


def compute_mean_ious(spans_csv: Path) -> dict[str, float]:
    """Return the mean IoU with the held-out worker, for each method of combining the other four."""
    spans = pd.read_csv(spans_csv)
    spans["annotator"] = spans.groupby("HITId").cumcount().astype(str)
    # Times are in percent of the video's length, and IoU does not depend on the unit.
    spans[SPAN_COLUMNS] = (spans[["start", "end"]] * 1000).round().astype(int)
    spans = spans[["HITId", "annotator", *SPAN_COLUMNS]]

    trials = spans.merge(spans.reset_index(names="trial"), on="HITId", suffixes=("", "_held_out"))
    remaining_spans = trials[trials["annotator"] != trials["annotator_held_out"]]
    by_trial = remaining_spans.groupby("trial")
    predictions = {
        "one person": remaining_spans.set_index("trial"),
        "union": by_trial.agg({"start_ms": "min", "end_ms": "max"}),
        "median": by_trial[SPAN_COLUMNS].median(),
        "scenefold": _merge_trials(remaining_spans),
    }
    return {
        method: _compute_iou(prediction, spans.loc[prediction.index]).mean()
        for method, prediction in predictions.items()
    }


def _merge_trials(remaining_spans: pd.DataFrame) -> pd.DataFrame:
    """Merge each trial as one video, and return its best-supported label, indexed by trial."""
    rows = remaining_spans.assign(
        video_id=remaining_spans["trial"].astype(str), subject="d1", predicate="act", object=""
    )
    labels = merge_duplicates(pa.Table.from_pandas(rows)).labels.to_pandas()
    best_labels = labels.loc[labels.groupby(labels["video_id"].astype(int))["support"].idxmax()]
    return best_labels.set_index(best_labels["video_id"].astype(int))


def _compute_iou(left: pd.DataFrame, right: pd.DataFrame) -> np.ndarray:
    """Return the temporal IoU of each span in `left` with the corresponding span in `right`."""
    starts, ends = (np.stack([left[edge], right[edge]]) for edge in SPAN_COLUMNS)
    intersection = np.maximum(ends.min(0) - starts.max(0), 0)
    return intersection / np.maximum(ends.max(0) - starts.min(0), 1)
