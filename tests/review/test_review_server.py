"""Test the review server's API without a browser."""

import json
import shutil
import socket
from pathlib import Path

import psutil
import pytest

import scenefold
from campaigns import Campaign
from decision_log import append_decision
from review_client import ReviewClient, build_without_quarantine_limit, make_triplet

CLIP_BYTES = b"0123456789"


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("server"), {"V1": 10, "LONG": 4000})
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.submit("ann/LONG.csv", *(f"{3 * n},{3 * n + 1},d1,nod," for n in range(1000)))
    campaign.submit("bob/LONG.csv", "3500,3600,d1,sit,")
    campaign.submit("bob/UNKNOWN.csv", *(f"{n},{n},d1,nod," for n in range(500)))
    build_without_quarantine_limit(campaign)
    (campaign.root / "videos").mkdir()
    (campaign.root / "videos/V1.mp4").write_bytes(CLIP_BYTES)
    (campaign.root / "private.mp4").write_bytes(CLIP_BYTES)
    campaign.configure(videos={"folder": "videos"})
    return campaign


def test_cross_origin_writes_and_foreign_hosts_are_rejected(built_campaign):
    reviewer = ReviewClient(built_campaign)
    for origin in ("https://example.org", "http://127.0.0.1:9999", "null", ""):
        reviewer.client.headers["Origin"] = origin
        assert reviewer.post_decision("reject", where={}).status_code == 403
        assert reviewer.client.post("/api/build").status_code == 403
    assert (
        reviewer.client.get("/api/queue", headers={"Host": "example.org:8765"}).status_code == 400
    )
    assert list(built_campaign.root.glob("decisions/*")) == []
    assert "default-src 'self'" in reviewer.client.get("/").headers["Content-Security-Policy"]


def test_media_route_supports_ranges_and_serves_only_workspace_videos(built_campaign):
    client = ReviewClient(built_campaign).client
    response = client.get("/media?id=V1", headers={"Range": "bytes=2-4"})
    assert (response.status_code, response.content) == (206, b"234")
    for video_id in ("LONG", "../private", "../private.mp4", built_campaign.root / "private.mp4"):
        assert client.get("/media", params={"id": str(video_id)}).status_code == 404
    assert client.get("/%2e%2e/server.py").status_code == 404


@pytest.mark.parametrize(
    ("kind", "fields", "expected_message"),
    [
        ("retime", {"spans": [[5, 2]]}, "must not end before it starts"),
        ("retime", {"spans": [[5, 12]]}, "The video ends at 10 s"),
        ("reword", {"triplet": make_triplet("d1", "　")}, "Enter a predicate"),
        ("reword", {"triplet": make_triplet("woman", "run")}, "subject"),
        ("swap", {"people": ["d1", "d1"]}, "two different people"),
        ("confirm", {"by": " "}, "Enter your name"),
        ("confirm", {"where": None, "rows": [{"annotator": "cy"}]}, "rows have changed"),
    ],
)
def test_invalid_decision_is_rejected_with_its_cause(
    built_campaign, kind, fields, expected_message
):
    response = ReviewClient(built_campaign).post_decision(kind, **{"where": {}} | fields)
    assert response.is_client_error
    assert expected_message in response.json()["detail"]
    assert list(built_campaign.root.glob("decisions/*")) == []


def test_canonical_term_that_violates_a_rule_is_rejected(built_campaign):
    decision = {"kind": "same", "role": "predicate", "word": "run", "target": "#N/A"}
    response = ReviewClient(built_campaign).client.post(
        "/api/decisions", json={"by": "M", "decisions": [decision]}
    )
    assert (response.status_code, "#N/A" in response.json()["detail"]) == (409, True)
    assert list(built_campaign.root.glob("decisions/*")) == []


def test_large_video_is_served_in_windows(built_campaign):
    reviewer = ReviewClient(built_campaign)
    view = reviewer.get_video("LONG", center_time=1500)
    assert view["time_window"][0] < 1500 < view["time_window"][1]
    assert len(view["labels"]) == len(view["rows"]) == len(view["items"]) < 200
    assert reviewer.get_video("LONG", center_time=3500)["labels"][-1]["predicate"] == "sit"
    queue = reviewer.get_queue(limit=5, kind="lone")
    assert (len(queue["items"]), queue["counts_by_kind"]) == (5, {"lone": 1001, "quarantined": 500})
    last_location = {"file": "submissions/bob/UNKNOWN.csv", "sheet": None, "row": 501}
    unknown_video = reviewer.get_video("UNKNOWN", **last_location)
    assert len(unknown_video["rows"]) == len(unknown_video["items"]) < 200
    assert unknown_video["items"][-1]["location"] == last_location
    assert unknown_video["rows"][-1]["location"] == last_location
    assert reviewer.get_video("UNKNOWN")["rows"][0]["location"]["row"] == 2


def test_campaign_without_submissions_has_an_empty_queue(campaign):
    assert campaign.run("build").exit_code == 1
    reviewer = ReviewClient(campaign)
    assert (
        reviewer.get_queue()["items"],
        reviewer.get_labels("V1"),
        reviewer.get_labels(None),
    ) == ([], [], [])


def test_decision_recorded_during_a_build_is_applied_by_that_build(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    build_without_quarantine_limit(campaign)
    reviewer = ReviewClient(campaign)
    campaign.submit("ann/V2.csv", "0,4,d1,sit,")

    def record_decision_once(description, completed, total):
        if any(campaign.root.glob("build/runs/*")) and not reviewer.get_queue()["recent_decisions"]:
            reviewer.record_decision("retime", where={}, spans=[[1, 5]])

    scenefold.build(campaign.root, progress=record_decision_once)
    assert (
        reviewer.get_queue()["build_status"],
        reviewer.get_queue()["unbuilt_decision_count"],
    ) == ("Release 2.0.0", 0)
    assert [reviewer.get_labels(video_id)[0][:2] for video_id in ("V1", "V2")] == [(1, 5), (0, 4)]

    shutil.rmtree(campaign.root / "build")
    assert reviewer.get_labels("V3") == []
    assert reviewer.client.post("/api/build").json()["version"] == "2.0.0"
    assert reviewer.get_queue()["unbuilt_decision_count"] == 0


def test_batch_merges_items_that_share_a_label_and_rejects_resolved_items(campaign):
    campaign.submit("ann/V1.csv", "0,2,d1,run,", "2,4,d1,run,", "4,6,d1,run,", "9,8,d1,sit,")
    build_without_quarantine_limit(campaign)
    reviewer = ReviewClient(campaign)

    def post_batch(items, action):
        batch = {"by": "Mika", "items": items, "action": action}
        return reviewer.client.post("/api/batch", json=batch).json()

    near_miss_items, quarantined_items = (
        reviewer.get_queue(kind=kind)["items"] for kind in ("near_miss", "quarantined")
    )
    assert post_batch(near_miss_items, "merge")["text"] == "Merged d1 run, 0:00–0:06"
    assert "no longer contains 2 " in post_batch(near_miss_items, "keep_apart")["detail"]
    assert "has no label to merge" in post_batch(quarantined_items, "merge")["detail"]
    post_batch(quarantined_items, "reject")
    assert (reviewer.get_labels(), reviewer.get_queue_kinds()) == ([(0, 6, "d1", "run", None)], [])


def test_item_that_an_undo_returns_to_the_queue_has_its_row_location(campaign):
    campaign.submit("ann/V1.csv", "0,2,d1,run,", "9,8,d1,sit,")
    build_without_quarantine_limit(campaign)
    reviewer = ReviewClient(campaign)
    (built_item,) = reviewer.get_queue()["items"]
    assert built_item["location"] == {"file": "submissions/ann/V1.csv", "sheet": None, "row": 3}

    decision_id = reviewer.record_decision("reject", where={"predicate": "sit"})
    build_without_quarantine_limit(campaign)
    assert reviewer.get_queue()["items"] == []
    reviewer.record_decision("undo", undoes=decision_id)
    assert reviewer.get_queue()["items"] == [built_item]


def test_server_keeps_no_build_file_open(built_campaign):
    reviewer = ReviewClient(built_campaign)
    assert reviewer.get_labels("V1") == [(0, 4, "d1", "run", None)]
    process = psutil.Process()
    # psutil has no memory_maps on macOS.
    mapped_files = process.memory_maps() if hasattr(process, "memory_maps") else []
    open_paths = [Path(file.path) for file in (*process.open_files(), *mapped_files)]
    assert [path for path in open_paths if path.parent == built_campaign.root / "build"] == []


def test_review_command_reports_missing_build_and_port_in_use(campaign, built_campaign):
    unbuilt_result = campaign.run("review")
    assert unbuilt_result.exit_code == 2
    assert "scenefold build" in unbuilt_result.output
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port_in_use_result = built_campaign.run("review", "--port", listener.getsockname()[1])
    assert port_in_use_result.exit_code == 2
    assert "--port" in port_in_use_result.output


def test_rule_on_a_term_and_a_span_checks_each_renamed_row(campaign):
    campaign.submit("ann/V1.csv", "0,1,d1,blinks,", "2,9,d1,blinks,")
    campaign.submit("ann/V2.csv", "0,7,d1,blinks,", "8,9,d1,blinks,")
    condition = {"type": "comparison", "column": {"name": "predicate"}, "operator": "=="}
    condition["parameter"] = "blink"
    arguments = {"column": "length_s", "max_value": 2, "row_condition": condition}
    rule = {"type": "expect_column_values_to_be_between", "kwargs": arguments}
    (campaign.root / "expectations").mkdir()
    (campaign.root / "expectations/rows.json").write_text(json.dumps({"expectations": [rule]}))
    append_decision(campaign, "same", role="predicate", word="blinks", target="blink")
    build_without_quarantine_limit(campaign)

    expected_spans = [(0, 1), (8, 9)]
    assert campaign.read_release_table("labels", "start_time", "end_time") == expected_spans
    reviewer = ReviewClient(campaign)
    assert [label[:2] for id in ("V1", "V2") for label in reviewer.get_labels(id)] == expected_spans


def test_decisions_without_effect_are_refused(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.submit("bob/V1.csv", "0,4,d1,run,")
    campaign.build()
    reviewer = ReviewClient(campaign)
    spans, triplet = {"spans": [[0, 4]]}, {"triplet": make_triplet("d1", "run")}
    reviewer.record_decision("retime", where={}, **spans)  # This marks the label as reviewed.
    for kind, fields in {
        "confirm": {},
        "retime": spans,
        "keep_apart": spans,
        "reword": triplet,
        "choose": spans | triplet,
        "swap": {"people": ["d3", "d4"], "annotator_scope": "ann"},
    }.items():
        assert "would change nothing" in reviewer.post_decision(kind, where={}, **fields).text
    reviewer.record_decision("choose", where={}, spans=[[0, 5]], **triplet)
