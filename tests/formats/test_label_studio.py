"""Tests for the Label Studio reader, on JSON and JSON-MIN exports."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaigns import REPOSITORY, run_cli
from exports import (
    build_result,
    build_task,
    convert_to_json_min,
    parse_file_warnings,
    parse_quarantine_reasons,
    parse_rows,
    parse_sheets,
)
from scenefold import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.registry import read_predictions

V1_DATA = {"video_id": "V1"}
FRAMES = [{"start": 25, "end": 48}]
RUN_RESULT = build_result("a", "d1", start=1, end=2.5, labels=["run"])

parametrize_export_format = pytest.mark.parametrize("export", [list, convert_to_json_min])


@parametrize_export_format
def test_frame_ranges_are_one_based_and_inclusive(export):
    tasks = export(
        [build_task(V1_DATA, build_result("a", "d1", ranges=FRAMES, timelinelabels=["say: hi"]))]
    )
    assert parse_rows("x.json", tasks, fps=24) == [("V1", 1, 2, "d1", "say: hi", "")]


@parametrize_export_format
def test_missing_frame_rate_raises_data_error(export):
    range_result = build_result("a", "d1", ranges=FRAMES, timelinelabels=["run"])
    with pytest.raises(DataError, match="Set `fps`"):
        parse_rows("x.json", export([build_task(V1_DATA | {"fps": "n/a"}, range_result)]))


@pytest.mark.parametrize(
    ("settings", "expected_spans", "quarantined_rows"),
    [
        ({}, [(1, 3), (1, 3)], []),
        ({"fps": 10}, [(1, 3), (1, 3)], [2]),
        ({"fps": 24}, [(1, 3), (1, 3)], [1, 2]),
        ({"fps": 24, "tools": {"use_task_fps": True}}, [(1, 3), (1, 3)], []),
        ({"fps": 10, "tools": {"use_task_fps": False}}, [(1, 3), (3, 9)], []),
    ],
)
def test_task_frame_rate_is_used_unless_setting_differs(settings, expected_spans, quarantined_rows):
    content = (REPOSITORY / "tests/inputs/ls-task-fps.json").read_bytes()
    assert [row[1:3] for row in parse_rows("x.json", content, **settings)] == expected_spans
    assert list(parse_quarantine_reasons("x.json", content, **settings)) == quarantined_rows


def test_kit_frame_rate_takes_precedence_and_range_without_text_is_kept():
    range_result = build_result("a", "scenefold_subject", ranges=FRAMES, timelinelabels=["d2"])
    rows = parse_rows("x.json", [build_task(V1_DATA | {"fps": 12}, range_result)], fps=24)
    assert rows == [("V1", 2, 4, "d2", "", "")]


@parametrize_export_format
def test_results_of_one_region_form_one_triplet(export):
    span = {"start": 3.5e-15, "end": 2}
    results = [
        result
        for id, subject, predicate in (("a", "Mother", "hold"), ("b", "d2", "drop"))
        for result in (
            build_result(id, "who", labels=[subject], **span),
            build_result(id, "predicate", text=[predicate], **span),
            build_result(id, "object", text=["cup"], **span),
            build_result(id, "mood", labels=["calm"], **span),
        )
    ]
    tools = {"roles": {"who": "subject", "mood": "ignore"}}
    assert parse_rows("x.json", export([build_task(V1_DATA, *results)]), tools=tools) == [
        ("V1", 0, 2, "Mother", "hold", "cup"),
        ("V1", 0, 2, "d2", "drop", "cup"),
    ]


@pytest.mark.parametrize("value", [{"text": ["cup"]}, {"labels": ["cup"]}])
def test_json_min_with_ambiguous_object_raises_data_error(value):
    tasks = [
        build_task(
            V1_DATA,
            RUN_RESULT,
            RUN_RESULT | {"id": "b"},
            build_result("b", "object", start=1, end=2.5, **value),
        )
    ]
    assert [row[5] for row in parse_rows("x.json", tasks)] == ["", "cup"]
    with pytest.raises(DataError, match="not JSON-MIN"):
        parse_rows("x.json", convert_to_json_min(tasks))


@parametrize_export_format
def test_bounding_box_gives_row_without_times(export):
    box = build_result("b", "d2", sequence=[{"frame": 1, "x": 5}], labels=["jump"])
    assert parse_rows("x.json", export([build_task(V1_DATA, RUN_RESULT, box)]))[1:] == [
        ("V1", None, None, "d2", "jump", "")
    ]


@parametrize_export_format
def test_timeline_label_on_bounding_box_is_ignored(export):
    box = {"sequence": [{"frame": 1, "x": 5}]}
    range_result = build_result("a", "d1", ranges=FRAMES, timelinelabels=["run"])
    copied_label = build_result("b", "d1", timelinelabels=["run"], **box)
    tasks = export(
        [build_task(V1_DATA, range_result, build_result("b", "box", **box), copied_label)]
    )
    assert parse_rows("x.json", tasks, fps=24) == [("V1", 1, 2, "d1", "run", "")]


@parametrize_export_format
@pytest.mark.parametrize("key", ["choices", "taxonomy"])
def test_nested_choice_uses_leaf_unless_leaf_is_shared(export, key):
    selections = [
        [["move"], ["move", "run"]],
        [["open", "door"], ["rest", "sit"]],
        [["close", "door"]],
    ]
    results = [
        result
        for n, branches in enumerate(selections)
        for result in (
            build_result(f"r{n}", "subject", start=n, end=9, labels=["d1"]),
            build_result(f"r{n}", "what", start=n, end=9, **{key: branches}),
        )
    ]
    rows = parse_rows("x.json", export([build_task(V1_DATA, *results)]))
    assert [row[4] for row in rows] == ["run", "open door", "sit", "close door"]


@parametrize_export_format
def test_empty_submitted_task_is_not_annotated(export):
    tasks = export([build_task({"video_id": "V2"}), build_task(V1_DATA, RUN_RESULT)])
    assert parse_rows("x.json", tasks) == [("V1", 1, 2.5, "d1", "run", "")]
    assert "not counted as annotated: V2." in parse_file_warnings("x.json", tasks)


@parametrize_export_format
@pytest.mark.parametrize("other_results", [[], [RUN_RESULT]])
def test_nothing_happens_checkbox_gives_a_separate_row(export, other_results):
    choice = build_result("n", "scenefold_nothing", choices=["nothing happens"])
    rows = parse_rows("x.json", export([build_task(V1_DATA, *other_results, choice)]))
    assert rows[len(other_results) :] == [("V1", None, None, "", "nothing happens", "")]


@pytest.mark.parametrize(
    ("draft_fields", "is_quarantined"),
    [
        ({}, True),
        ({"result": []}, True),
        ({"result": [RUN_RESULT]}, False),
        ({"updated_at": "2025-01-01T09:00:00.5Z"}, False),
        ({"annotation": None}, False),
    ],
)
def test_annotation_with_newer_draft_is_quarantined(draft_fields, is_quarantined):
    task = build_task(V1_DATA, RUN_RESULT)
    task["annotations"][0] |= {"id": 7, "updated_at": "2025-01-01T10:00:00.5Z"}
    edited_result = build_result("a", "d1", start=1, end=4, labels=["run"])
    draft = {"annotation": 7, "updated_at": "2025-01-01T11:00:00.5Z", "result": [edited_result]}
    reasons = parse_quarantine_reasons("x.json", [task | {"drafts": [3, draft | draft_fields]}])
    assert ["press Update" in reason for reason in reasons.values()] == [True] * is_quarantined


def test_default_subject_replaces_generic_control_name():
    tasks = [
        build_task(
            V1_DATA,
            RUN_RESULT | {"from_name": "videoLabels"},
            RUN_RESULT | {"from_name": "Child", "id": "b"},
        )
    ]
    assert [row[3] for row in parse_rows("x.json", tasks)] == ["videoLabels", "Child"]
    assert [row[3] for row in parse_rows("x.json", tasks, subject="d1")] == ["", "Child"]


def test_predictions_are_read_only_for_scoring():
    predictions = [
        RUN_RESULT | {"score": 0.9},
        build_result("b", "d1", start=3, end=4, labels=["sit"]),
    ]
    tasks = [
        build_task(V1_DATA, RUN_RESULT) | {"predictions": [{"score": 0.5, "result": predictions}]}
    ]
    [sheet] = read_predictions("x.json", json.dumps(tasks).encode(), ReadingSettings())
    assert (sheet.cells["predicate"], sheet.cells["score"]) == (("run", "sit"), (0.9, 0.5))
    assert len(parse_rows("x.json", tasks)) == 1


def test_only_submitted_annotations_are_read():
    unsubmitted = {"drafts": [{"result": [RUN_RESULT]}], "predictions": [{"result": [RUN_RESULT]}]}
    skipped = {"completed_by": 2, "was_cancelled": True, "result": [RUN_RESULT]}
    assert parse_rows("x.json", [{"data": V1_DATA, "annotations": [skipped]} | unsubmitted]) == []
    assert "not submitted: V1." in parse_file_warnings("x.json", [{"data": V1_DATA} | unsubmitted])
    assert parse_rows("x.json", [V1_DATA | {"annotator": None, "annotation_id": None}]) == []


@parametrize_export_format
@pytest.mark.parametrize(
    ("data", "expected_video_id"),
    [
        ({"video": "/data/upload/5/b15071cb-150E6.mp4"}, "150E6"),
        ({"video": "s3://films/20240131-a.mp4"}, "20240131-a"),
        ({"clip": "/data/local-files/?d=films/my%20film.MP4"}, "my film"),
        ({"audio": "sound.wav", "film": "https://example.org/V1.webm?token=a/b"}, "V1"),
        ({"video_id": "00607", "video": "other.mp4"}, "00607"),
        ({}, None),
    ],
)
def test_video_id_is_derived_from_task_data(export, data, expected_video_id):
    assert parse_rows("x.json", export([build_task(data, RUN_RESULT)]))[0][0] == expected_video_id


def test_two_users_in_one_export_give_support_of_two(campaign):
    (campaign.root / "submissions/lab").mkdir()
    later_result = build_result("a", "d1", start=2, end=3, labels=["run"])
    tasks = [
        build_task(V1_DATA, RUN_RESULT),
        build_task(V1_DATA, later_result, user={"id": 2, "email": "b@example.org"}),
    ]
    (campaign.root / "submissions/lab/export.json").write_text(json.dumps(tasks), "utf-16")
    assert campaign.run("build").exit_code == 0
    assert campaign.read_release_table("labels", "start_time", "end_time", "support") == [(1, 3, 2)]


TWO_LABELS = {"start": 1, "end": 2, "labels": ["a", "b"]}
INVALID_EXPORTS = {
    "not valid JSON": b'[{"data": ',
    "recursion limit": b"[" * 100_000,
    "escape": rb'{"V1": [{"action": "\ud800"}]}',
    "“V1” twice": b'{"V1": [], "V1": []}',
    "not a Label Studio export": [{"start": 1}],
    r"task 1 .*result\.0\.value\.start": [
        build_task(V1_DATA, build_result("a", "d1", start="soon"))
    ],
    "task 1 names no video": [build_task({}, RUN_RESULT), build_task({"n": 2}, RUN_RESULT)],
    "time span": [build_task(V1_DATA, build_result("a", "d1", choices=["indoors"]))],
    "none of its annotations": [{"annotator": "ann", "from": 1, "to": 2, "label": "run"}],
    "several predicates and several objects": [
        build_task(
            V1_DATA,
            build_result("a", "d1", **TWO_LABELS),
            build_result("a", "object", **TWO_LABELS),
        )
    ],
}


@pytest.mark.parametrize("error_pattern", INVALID_EXPORTS)
def test_corrupt_or_oversized_export_raises_data_error(error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows("x.json", INVALID_EXPORTS[error_pattern])


def iter_json_entries(node):
    """Yield (container, key) for every value nested in `node`."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from iter_json_entries(child)


@parametrize_export_format
@given(st.data(), st.sampled_from([None, "", "x", 0, 10**400, 1e308, True, [], [[]], [None], {}]))
def test_any_invalid_value_gives_rows_or_data_error(export, data, invalid_value):
    range_result = build_result("b", "scenefold_subject", ranges=FRAMES, timelinelabels=["d2"])
    text = build_result("b", "scenefold_action", ranges=FRAMES, text=["sit"])
    tasks = json.loads(
        json.dumps(
            export(
                [
                    build_task(V1_DATA | {"fps": 24}, range_result, text),
                    build_task(V1_DATA, RUN_RESULT),
                ]
            )
        )
    )
    node, key = data.draw(st.sampled_from(list(iter_json_entries(tasks))))
    node[key] = invalid_value
    try:
        rows = parse_rows("x.json", tasks)
    except DataError:
        return
    assert {"run", "sit"} & {row[4] for row in rows}, "the unmodified task must be read"


@pytest.mark.parametrize(
    ("name", "row_count", "first_row"),
    [
        ("timeline", 191, "Video_1,0,0.667,videoLabels,Sitting,"),
        ("regions", 87, "roast-1-costarica-hermosa-hp-a,0,30.426,label,no_first_crack,"),
    ],
)
def test_real_exports_give_one_row_per_region(data, name, row_count, first_row):
    path = data / f"exports/label-studio-{name}.json"
    lines = run_cli("read", path, "--fps", 24).stdout.splitlines()
    assert (len(lines) - 1, lines[1]) == (row_count, first_row)
    tasks = json.loads(path.read_bytes())
    assert parse_rows("x.json", convert_to_json_min(tasks), fps=24) == parse_rows(
        "x.json", tasks, fps=24
    )


def test_real_export_quarantines_only_the_annotation_with_a_newer_draft(data):
    content = (data / "exports/label-studio-timeline.json").read_bytes()
    sheets = parse_sheets("x.json", content, fps=24)
    assert [sheet.name for sheet in sheets if sheet.quarantine_reasons] == ["Video_18"]


def test_region_with_unconfigured_comment_is_quarantined():
    tasks = [
        build_task(
            V1_DATA, RUN_RESULT, build_result("a", "comment", start=1, end=2.5, text=["blurry"])
        )
    ]
    assert set(parse_quarantine_reasons("x.json", tasks)) == {1}
    assert "d1, comment" in parse_file_warnings("x.json", tasks)
    tools = {"roles": {"comment": "ignore"}}
    assert parse_quarantine_reasons("x.json", tasks, tools=tools) == {}
    assert parse_rows("x.json", tasks, tools=tools) == [("V1", 1, 2.5, "d1", "run", "")]


def test_subject_region_joins_action_by_span():
    texts = {"action": "run", "subject": "d2"}
    results = [
        build_result(name, name, start=1, end=3, labels=[text]) for name, text in texts.items()
    ]
    assert parse_rows("x.json", [build_task(V1_DATA, *results)], subject="d1") == [
        ("V1", 1, 3, "d2", "run", "")
    ]


def test_export_before_version_1_is_read():
    tasks = [
        {"data": V1_DATA, "completions": [{"result": [RUN_RESULT]}]},
        {"data": {"video_id": "V2"}, "completions": [{"result": [], "skipped": True}]},
    ]
    assert parse_rows("x.json", tasks) == [("V1", 1, 2.5, "d1", "run", "")]
    assert "V2" in parse_file_warnings("x.json", tasks)


def test_json_min_task_level_answer_gives_row():
    answered_task = build_task({"video_id": "V2"}, build_result("b", "quality", text=["broken"]))
    tasks = [
        *convert_to_json_min(
            [build_task(V1_DATA, RUN_RESULT), answered_task, build_task({"video_id": "V3"})]
        ),
        {"video_id": "V4"},
    ]
    predicates = [(video, predicate) for video, *_, predicate, _ in parse_rows("x.json", tasks)]
    assert predicates == [("V1", "run"), ("V2", "broken")]


def test_legacy_csv_export_error_suggests_json():
    content = (
        'video,id,label,annotator,annotation_id\nV1.mp4,1,"[{""start"": 1, ""end"": 2}]",1,1\n'
    )
    with pytest.raises(DataError, match="as JSON"):
        parse_rows("x.csv", content)
