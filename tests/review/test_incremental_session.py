"""Test that a running review server agrees with a new one, whatever happens to the log."""

import os
import random

import pytest

from campaigns import Campaign
from review_client import ReviewClient, build_without_quarantine_limit, make_triplet
from scenefold.core.errors import DataError
from scenefold.review import live_queue
from scenefold.review.decision_index import DecisionIndex
from scenefold.review.serializers import serialize_queue
from scenefold.review.session import ReviewSession
from scenefold.stages.decisions.decision import apply_undos, get_active_decisions
from scenefold.stages.vocabulary.builder import build_vocabulary
from scenefold.workspace import Workspace, decision_log
from scenefold.workspace.decision_log import append_decisions, assign_ids_and_timestamps, read_log

VIDEO_IDS = ["V1", "V2", "V3"]
PREDICATES = ["run", "Run", "walk", "eat", "sing", "hum"]
"""No row uses the last two."""
ROWS = [
    (video_id, {"annotator": annotator, "start": start, "end": start + 2, "predicate": predicate})
    for video_id, predicates in zip(VIDEO_IDS, (["run", "walk"], ["Run"], ["eat"]), strict=True)
    for annotator, start in (("ann", 0), ("bob", 5))
    for predicate in predicates
]
KINDS = ["confirm", "reject", "retime", "reword", "add", "fix", "move", "same", "spell", "redact"]


def generate_request(rng, kind):
    video_id, row = rng.choice(ROWS)
    term, other_term = rng.sample(PREDICATES, 2)
    video = {"video_id": video_id}
    rows = video | {"rows": [row | {"subject": "d1"}]}
    spans, triplet = {"spans": [[1, 3]]}, {"triplet": make_triplet("d1", term)}
    target = {"to_video": rng.choice([id for id in VIDEO_IDS if id != video_id])}
    fields_by_kind = {
        "retime": rows | spans,
        "reword": rows | triplet,
        "add": video | spans | triplet,
        "fix": rows | spans | triplet | target,
        "move": rows | target,
        "same": {"role": "predicate", "word": term, "target": other_term},
        "spell": {"field": "predicate", "words": [term], "spelling": other_term},
        "redact": {"text": term},
    }
    return {"kind": kind, "by": rng.choice(["mika", "noor"])} | fields_by_kind.get(kind, rows)


def generate_batch(rng, log):
    """Return one or two decisions. An undo may target a decision, an undo or a batch."""
    requests = []
    for _ in range(rng.choice([1, 1, 2])):
        if log and rng.random() < 0.4:
            target = rng.choice(log[-6:])
            target_id = rng.choice([target.id, target.batch or target.id])
            requests.append({"kind": "undo", "by": "mika", "undoes": target_id})
        else:
            requests.append(generate_request(rng, rng.choice(KINDS)))
    return assign_ids_and_timestamps(requests, log)


def change_log_file(rng, path):
    """Truncate, delete, edit or rename `path`, or add an older decision in another file."""
    lines, stat = path.read_bytes().splitlines(keepends=True), path.stat()
    match rng.choice(["truncate", "delete", "edit", "rename", "merge"]):
        case "truncate":
            path.write_bytes(b"".join(lines[:-1]).rstrip())
        case "delete":
            path.unlink()
        case "edit":  # Neither the size nor the modification time changes.
            path.write_bytes(b"".join(lines).replace(b'"sing"', b'"walk"').replace(b"ann", b"bob"))
            os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        case "rename":
            path.rename(path.with_name(f"old-{path.name}"))
        case "merge":
            (decision,) = assign_ids_and_timestamps([generate_request(rng, "reject")], [])
            older = decision.model_copy(update={"at": decision.at.replace(year=2020)})
            path.with_name(f"{older.id}.jsonl").write_text(older.to_json_line())


def describe_session(session):
    return (
        serialize_queue(session, 1000, None).model_dump(exclude={"revision"}),
        session.history.search("", 1000),
        [session.history.get_latest_entry(video_id) for video_id in VIDEO_IDS],
        session.vocabulary.to_table(),
    )


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    """Build `ROWS` with a move, a rewording and a word decision in the log."""
    campaign = Campaign.create(tmp_path_factory.mktemp("incremental"))
    for annotator in ("ann", "bob"):
        for video_id in VIDEO_IDS:
            rows = [row for id, row in ROWS if (id, row["annotator"]) == (video_id, annotator)]
            cells = [(row["start"], row["end"], "d1", row["predicate"], "") for row in rows]
            campaign.submit(f"{annotator}/{video_id}.csv", *cells)
    rng = random.Random(0)
    requests = [generate_request(rng, kind) | {"by": "lead"} for kind in ("move", "add", "same")]
    append_decisions(campaign.root / "decisions", assign_ids_and_timestamps(requests, []))
    build_without_quarantine_limit(campaign)
    return campaign


def test_index_agrees_with_a_scan_of_the_log():
    for seed in range(20):
        rng, index = random.Random(seed), DecisionIndex()
        for _ in range(30):
            index.extend(generate_batch(rng, index.log))
            assert index.active_by_id == {d.id: d for d in apply_undos(index.log)}
        expected = [d for d in get_active_decisions(index.log) if d.video_id == "V1"]
        assert index.list_video_decisions(["V1"]) == expected


@pytest.mark.parametrize("seed", [1])
def test_refreshed_session_equals_a_new_one(built_campaign, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(decision_log, "MAX_FILE_BYTES", 500)
    monkeypatch.setattr(live_queue, "_MAX_REFRESHED_ITEMS", 4)
    rng, workspace = random.Random(seed), Workspace.open(built_campaign.copy(tmp_path).root)
    session = ReviewSession(workspace)
    for step in range(1, 41):
        # A new session shows the build's items for a built decision, even if it was edited since.
        paths = sorted({*workspace.decisions.iterdir()} - {workspace.decisions / "lead.jsonl"})
        if step == 33:
            (workspace.decisions / "lead.jsonl").unlink()
        elif paths and rng.random() < 0.25:
            change_log_file(rng, rng.choice(paths))
        else:
            append_decisions(workspace.decisions, generate_batch(rng, session.log))
        session.refresh()
        assert session.log == read_log(workspace.decisions)
        expected = build_vocabulary(get_active_decisions(session.log), session.snapshot.term_counts)
        assert session.vocabulary.to_table() == expected.to_table()

        description = describe_session(session)
        if step % 10 == 5:
            assert description == describe_session(ReviewSession(workspace)), step
        session.refresh_queue_items([None, *VIDEO_IDS])
        assert description == describe_session(session), step


def test_server_reports_a_corrupt_line_until_it_is_removed(built_campaign, tmp_path):
    campaign = built_campaign.copy(tmp_path)
    reviewer, path = ReviewClient(campaign), campaign.root / "decisions/mika.jsonl"
    decision_id = reviewer.record_decision("confirm", where={"annotator": "ann"})
    line = path.read_text("utf-8")
    path.write_text(f"{line}\n{line.replace(decision_id, 'copy')}{line[:20]}", "utf-8")
    for _ in range(2):
        assert "decisions/mika.jsonl, line 4" in reviewer.get_queue()["detail"]
    path.write_text(f"{line}\n{line.replace(decision_id, 'copy')}", "utf-8")
    assert reviewer.get_queue()["unbuilt_decision_count"] == 2


def test_full_log_file_continues_in_a_numbered_one(tmp_path, monkeypatch):
    monkeypatch.setattr(decision_log, "MAX_FILE_BYTES", 1)
    directory, log = tmp_path / "decisions", []
    for text in "abc":
        log += assign_ids_and_timestamps([{"kind": "redact", "text": text, "by": "Mika"}], log)
        append_decisions(directory, log[-1:])
    assert sorted(os.listdir(directory)) == ["mika.2.jsonl", "mika.3.jsonl", "mika.jsonl"]
    assert read_log(directory) == read_log(tmp_path / "kept/decisions") == log

    reader = decision_log.LogReader(directory)
    reader.read()
    (directory / "mika.2.jsonl").rename(directory / "mika.2.txt")
    with pytest.raises(DataError, match=r"mika\.2\.txt"):
        reader.read()
