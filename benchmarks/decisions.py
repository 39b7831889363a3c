"""Benchmark the review server and the build with 0, 10,000 and 100,000 decisions in the log."""

import random
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq
from fastapi.testclient import TestClient

from benchmarks.campaign import generate_campaign, write_campaign
from benchmarks.measurement import measure_command, print_result
from scenefold.core.triplets import TRIPLET
from scenefold.review.server import create_app
from scenefold.stages.decisions.decision import Decision, Undo
from scenefold.stages.validate.engine import get_batch_definition
from scenefold.workspace import Workspace
from scenefold.workspace.decision_log import append_decisions, assign_ids_and_timestamps

LOG_SIZES = (10_000, 100_000)
RUN_COUNT = 9
TARGET_RATIO = 2
START_UP = "start-up and the first queue"
PERCENT_BY_KIND = {
    "confirm": 55,
    "retime": 10,
    "choose": 8,
    "reject": 8,
    "undo": 8,
    "reword": 5,
    "add": 3,
    "fix": 2,
    "same": 0.6,
    "different": 0.25,
    "kind": 0.1,
    "redact": 0.05,
}

Json = dict[str, Any]


def main(row_count: int) -> None:
    """Compare each log size up to `row_count` with an empty log, before and after a build."""
    with TemporaryDirectory() as temporary_directory:
        empty, campaign = Path(temporary_directory, "empty"), Path(temporary_directory, "campaign")
        write_campaign(empty, *generate_campaign(row_count), as_workbooks=False)
        print_result(
            f"cold build, {row_count:,} rows, no decision", measure_command("build", empty)
        )
        shutil.copytree(empty, campaign)
        baseline = measure_review(campaign)
        print_review_times("empty log", baseline, baseline)
        for log_size in (size for size in LOG_SIZES if size <= row_count):
            log = generate_log(empty, log_size)
            for is_built in (False, True):
                shutil.rmtree(campaign)
                shutil.copytree(empty, campaign)
                append_decisions(campaign / "decisions", log)
                if is_built:
                    print_result(f"rebuild with {log_size:,}", measure_command("build", campaign))
                title = f"{log_size:,} decisions, {'' if is_built else 'not '}built"
                print_review_times(title, measure_review(campaign), baseline)


def print_review_times(title: str, seconds: dict[str, float], baseline: dict[str, float]) -> None:
    """Print the `seconds` of each action, and their ratio to `baseline`."""
    print(f"review server's CPU time, {title}")
    for action, action_s in seconds.items():
        ratio = action_s / baseline[action]
        outcome = f" (target {TARGET_RATIO}×: {'met' if ratio <= TARGET_RATIO else 'MISSED'})"
        comparison = f"{ratio:.1f}× as long{'' if action == START_UP else outcome}"
        print_result(f"  {action}", f"{action_s:.3f} s", "" if seconds is baseline else comparison)


def measure_review(campaign: Path) -> dict[str, float]:
    """Return the server's median CPU seconds for each action, with the page's requests after it."""
    get_batch_definition()  # Import Great Expectations, which a process does only once.
    start_time = time.process_time()
    app = create_app(Workspace.open(campaign), "reviewer", "token")
    seconds = defaultdict(list)

    @contextmanager
    def measure(action: str) -> Iterator[None]:
        # The client runs in this thread, and the server in others.
        start_time = time.process_time() - time.thread_time()
        yield
        seconds[action].append(time.process_time() - time.thread_time() - start_time)

    with TestClient(app, "http://127.0.0.1", headers={"Authorization": "Bearer token"}) as client:

        def get(path: str, **query: object) -> Any:
            return client.get(f"/api/{path}", params=query).raise_for_status().json()

        def post(view: Json, **decision: object) -> Json:
            body = {"by": "reviewer-0", "decisions": [decision]}
            body["last_seen_decision_time"] = view["latest_decision_time"]
            return client.post("/api/decisions", json=body).raise_for_status().json()

        def open_video(video_id: str) -> Json:
            video = get("video", id=video_id)
            get("queue")
            get("revision")
            return video

        def select_row(video: Json) -> Json:
            """Select a labelled row, preferably one without a decision."""
            rows = (row for row in video["rows"] if row["label_id"])
            row = min(rows, key=lambda row: len(row["decision_ids"]))
            return {"video_id": video["video_id"], "rows": [row["row_key"]]}

        get("queue")
        seconds[START_UP].append(time.process_time() - start_time)
        lengths = pq.read_table(campaign / "build/lengths.parquet")
        video_ids = iter(lengths["video_id"].to_pylist())
        video = open_video(next(video_ids))
        for run_index in range(RUN_COUNT):
            # The server refuses to confirm a row again.
            while all(row["decision_ids"] for row in video["rows"] if row["label_id"]):
                video = open_video(next(video_ids))
            triplet = {"subject": "d1", "predicate": f"wave {run_index}"}
            for kind, fields in (
                ("confirm", {}),
                ("retime", {"spans": [[1, 2 + run_index]]}),
                ("reword", {"triplet": triplet}),
            ):
                with measure(f"{kind}, and open the next video"):
                    entry = post(video, kind=kind, **select_row(video), **fields)
                    get("queue")
                    video = open_video(next(video_ids))
            with measure("undo, with the history open"):
                post(video, kind="undo", undoes=entry["id"])
                video = open_video(entry["video_id"])
                get("decisions")
            request = {"kind": "reject", "by": "reviewer-1", **select_row(video)}
            append_decisions(campaign / "decisions", assign_ids_and_timestamps([request], []))
            with measure("a decision by another process"):
                get("revision")
                video = open_video(video["video_id"])
            term = next(row for row in video["rows"] if row["label_id"])["predicate"]
            with measure("a word decision"):
                post(video, kind="same", role="predicate", word=term, target=f"term {run_index}")
                get("words/proposals")
                get("words/groups")
            with measure("back to the queue after it"):
                get("queue")
            video = open_video(next(video_ids))
    return {action: statistics.median(values) for action, values in seconds.items()}


def generate_log(campaign: Path, decision_count: int) -> list[Decision]:
    """Return a log of three reviewers on the built `campaign`, with `PERCENT_BY_KIND`.

    No two decisions name the same row or term, so that none is stale.
    """
    rng = random.Random(1)
    columns = ["annotator", "video_id", "stated_start_time", "stated_end_time", *TRIPLET]
    table = pq.read_table(campaign / "build/rows.parquet", filters=[("status", "=", "published")])
    table = table.group_by(columns, use_threads=False).aggregate([])
    table = table.rename_columns({f"stated_{edge}_time": edge for edge in ("start", "end")})
    indices = rng.sample(range(len(table)), min(decision_count, len(table)))
    rows = iter(table.take(indices).to_pylist())
    predicates = sorted(table["predicate"].unique().to_pylist())
    objects = sorted(table["object"].drop_null().unique().to_pylist())
    terms = iter(rng.sample(objects, len(objects)))

    log: list[Decision] = []
    for kind in rng.choices([*PERCENT_BY_KIND], [*PERCENT_BY_KIND.values()], k=decision_count):
        request: Json = {"kind": kind, "by": f"reviewer-{rng.randrange(3)}"}
        if kind == "undo" and log and not isinstance(log[-1], Undo):
            request["undoes"] = log[-1].id
        elif kind == "redact":
            request |= {"text": next(terms), "whole_word": True}
        elif kind in ("same", "different", "kind"):
            request |= {"role": "object", "word": next(terms), "target": next(terms)}
        else:
            request |= _generate_row_fields(kind, next(rows), rng.choice(predicates))
        log += assign_ids_and_timestamps([request], log)
    return log


def _generate_row_fields(kind: str, row: Json, predicate: str) -> Json:
    """Return the fields of a decision of `kind` on `row`, or else of a `confirm`."""
    video_id = row.pop("video_id")
    rows, spans = {"rows": [row]}, {"spans": [[row["start"] / 2, row["end"] / 2]]}
    triplet = {"triplet": {"subject": "d1", "predicate": predicate}}
    fields_by_kind = {
        "reject": rows,
        "retime": rows | spans,
        "reword": rows | triplet,
        "choose": rows | spans | triplet,
        "add": spans | triplet,
        "fix": rows | spans | triplet | {"to_video": video_id},
    }
    return {"video_id": video_id} | fields_by_kind.get(kind, rows | {"kind": "confirm"})
