"""Test the contents, order and memory use of the review queue."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from campaigns import Campaign
from decision_log import append_decision
from review_client import build_without_quarantine_limit
from scenefold.core.settings.quality import ReviewSettings
from scenefold.stages.merge import merge_reviewed_rows
from scenefold.stages.queue.label_conflicts import find_label_conflicts

SUBMISSIONS_BY_VIDEO = {
    "agreed": (["10,13,d1,hold,clothes"], ["11,14,d1,hold,clothes"]),
    "chain": (["0,4,d1,walk,", "9,12,d1,walk,"], ["0,12,d1,walk,"]),
    "far_apart": (["0,5,d1,walk,"], ["0,12,d1,walk,"]),
    "near_miss": (["0,5,d1,walk,"], ["5,9,d1,walk,"]),
    "instants": (["3,3,d1,sneeze,"], ["4,4,d1,sneeze,"]),
    "repeats": (["3,3,d1,sneeze,", "4,4,d1,sneeze,"], ["3,3,d1,sneeze,", "4,4,d1,sneeze,"]),
    "lone": (["0,5,d1,walk,", "7,9,d1,nod,"], ["0,5,d1,walk,"]),
    "at_once": (["0,5,d1,walk,", "0,5,d1,smile,"], ["0,5,d1,walk,"]),
    "other_words": (["10,14,d1,hold,clothes"], ["11,15,d1,hold,outerwear"]),
    "no_word_shared": (["2,6,d1,put on,coat"], ["2,6,d1,wear,jacket"]),
    "swap": (["0,5,d1,run,", "2,9,d2,sit,"], ["0,5,d2,run,", "2,9,d1,sit,"]),
    "quarantined": (["0,5,d1,run,", "9,7,d1,sit,"], ["0,5,d1,run,"]),
    "one_annotator": (["0,5,d1,walk,"], []),
}


def test_each_conflict_is_queued_once_in_descending_uncertainty(tmp_path):
    campaign = Campaign.create(tmp_path, dict.fromkeys(SUBMISSIONS_BY_VIDEO, 20))
    for video, sheets in SUBMISSIONS_BY_VIDEO.items():
        for annotator, rows in zip(("ann", "bob"), sheets, strict=True):
            if rows:
                campaign.submit(f"{annotator}/{video}.csv", *rows)
    output = build_without_quarantine_limit(campaign)

    queue = campaign.read_build_table("queue")
    assert [(item["kind"], item["video_id"] or item["about"]) for item in queue] == [
        ("quarantined", "quarantined"),
        ("swap", "swap"),
        ("chain", "chain"),
        ("near_miss", "instants"),
        ("near_miss", "near_miss"),
        ("other_words", "other_words"),
        ("other_words", "no_word_shared"),
        ("far_apart", "far_apart"),
        *[("lone", video) for video in ("at_once", "lone", *["swap"] * 4)],
    ]
    assert f"`scenefold review`: {len(queue)}." in output
    labels = campaign.read_release_table(
        "labels", "video_id", "start_time", "end_time", "object", "support"
    )
    assert ("agreed", 10, 14, "clothes", 2) in labels


def test_vocabulary_items_precede_label_items_that_they_resolve(campaign):
    for video in ("V1", "V2"):
        campaign.submit(f"ann/{video}.csv", "0,5,d1,座る,イス", "0,4,d1,walk,", "5,9,d1,walk,")
        campaign.submit(f"bob/{video}.csv", "0,5,d1,座る,椅子", "0,9,d1,walk,")
    build_without_quarantine_limit(campaign)
    kinds = [item["kind"] for item in campaign.read_build_table("queue")]
    assert kinds == ["words", "chain", "chain", "other_words", "other_words"]

    append_decision(campaign, "same", role="object", word="イス", target="椅子")
    build_without_quarantine_limit(campaign)
    assert [item["kind"] for item in campaign.read_build_table("queue")] == ["chain", "chain"]


@pytest.mark.parametrize(("annotator_count", "rows_per_annotator"), [(2, 3000), (500, 12)])
def test_queue_size_and_memory_are_linear_in_label_count(annotator_count, rows_per_annotator):
    """All labels overlap in one video, so comparing every pair would take gigabytes."""
    indices = np.arange(annotator_count * rows_per_annotator)
    rows = pa.table(
        {
            "annotator": [f"annotator {index // rows_per_annotator}" for index in indices],
            "video_id": pa.repeat("V1", len(indices)),
            "start_ms": indices % 100,
            "end_ms": 9000 + indices % 70,
            "subject": pa.repeat("d1", len(indices)),
            "predicate": pa.repeat("hold", len(indices)),
            "object": [f"thing {index}" for index in indices],
            "pinned": np.zeros(len(indices), np.bool_),
            "resolving_decision_index": pa.nulls(len(indices), pa.int64()),
        }
    )
    labels, label_indices = merge_reviewed_rows(rows)
    events = rows.append_column("label", [label_indices])
    annotator_counts = np.full(len(labels), annotator_count)
    tracemalloc.start()
    all_conflicts = find_label_conflicts(labels, events, annotator_counts, ReviewSettings())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < sum(len(conflicts.label_index) for conflicts in all_conflicts) <= len(labels) == 6000
    assert peak_bytes < 5000 * len(labels)
