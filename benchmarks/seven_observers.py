"""Score a release's labels against a held-out annotator.

Seven observers labelled body contact in one film (Coesfeld et al., studyforrest). Each is held out
once, and the other six's merged labels are scored against theirs. The metric is F1 at IoU 0.5,
matching only equal triplets.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from scenefold.core.arrays import set_columns
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.agreement.match_counts import count_matches
from scenefold.stages.agreement.metrics import compute_overall_f1
from scenefold.stages.merge import merge_duplicates
from scenefold.stages.merge.consensus import add_consensus

_COLUMNS = ["annotator", "video_id", "start_ms", "end_ms", "subject", "predicate", "object"]


def compute_mean_f1s(directory: Path) -> dict[str, float]:
    """Return the mean F1 of a single observer's, all merged, and only the consensus labels."""
    rows, scores = read_observer_rows(directory), defaultdict(list)
    for observer in rows["annotator"].unique():
        held_out_rows, remaining_rows = (
            rows[rows["annotator"] == observer],
            rows[rows["annotator"] != observer],
        )
        table = pa.Table.from_pandas(remaining_rows)
        labels, label_indices = merge_duplicates(table)
        events = set_columns(
            table,
            label=label_indices,
            resolving_decision_index=pa.nulls(len(label_indices), pa.int64()),
        )
        labels = add_consensus(labels, events, table).to_pandas()
        scores["one observer's"] += [
            _compute_f1(observer_rows, held_out_rows)
            for _, observer_rows in remaining_rows.groupby("annotator")
        ]
        scores["all of the release's"].append(_compute_f1(labels, held_out_rows))
        scores["those with consensus"].append(
            _compute_f1(labels[labels["consensus"]], held_out_rows)
        )
    return {name: float(np.mean(f1_scores)) for name, f1_scores in scores.items()}


def read_observer_rows(directory: Path) -> pd.DataFrame:
    """Read the observers' CSV files in `directory` as valid rows of one video."""
    files = {path.stem: pd.read_csv(path) for path in sorted(directory.glob("*.csv"))}
    rows = pd.concat(files, names=["annotator"]).reset_index().dropna(subset=["actor", "label"])
    names = pd.concat([rows["actor"], rows["recipient"]]).dropna().unique()
    person_ids = {name: f"d{number}" for number, name in enumerate(names, 1)}
    rows = rows.assign(
        video_id="film",
        subject=rows["actor"].map(person_ids),
        predicate=rows["label"],
        object=rows["recipient"].map(person_ids),
        **{f"{edge}_ms": (rows[edge] * 1000).round().astype(int) for edge in ("start", "end")},
    )
    return rows.loc[rows["start_ms"] <= rows["end_ms"], _COLUMNS]


def _compute_f1(predicted_rows: pd.DataFrame, held_out_rows: pd.DataFrame) -> float:
    all_rows = pd.concat([predicted_rows.assign(annotator="guess"), held_out_rows])[_COLUMNS]
    videos = pa.table({"video_id": ["film"], "duration_ms": [int(all_rows["end_ms"].max()) + 1000]})
    annotations = index_annotations(pa.Table.from_pandas(all_rows), videos)
    return compute_overall_f1(count_matches(annotations, len(all_rows)).videos) or 0
