"""Tests of video assignment, and of the round trip from kit to submission."""

import json
import random
import shutil
import subprocess
import zipfile
from collections import Counter
from itertools import combinations
from posixpath import basename
from urllib.parse import unquote

import ffmpeg
import openpyxl
import pytest

from campaigns import Campaign
from decision_log import append_decision
from exports import convert_to_json_min, fill_eaf, fill_task
from scenefold.workspace.decision_log import append_decisions, assign_ids_and_timestamps
from scenefold.workspace.submissions import list_submissions

PENDING_NOTE = "Videos without a usable submission"
LABEL_COLUMNS = ("video_id", "start_time", "end_time", "subject", "predicate", "object")
VIDEO_DURATIONS = {"150E6": 20, "00607": 80, "a/b: c": 30}
LABELS_BY_VIDEO = {
    "150E6": [(0, 10, "d1", "hold", "NA"), (2.5, 12, "d1", "=try to eat", "d2")],
    "00607": [(3, 3, "d2", "くしゃみをする", None), (0, 65.5, "d1", "set", "clock to 7:30")],
    "a/b: c": [(1, 2, "d1", "run", None)],
}


def fill_workbook(kit_directory, submission_directory, labels_by_video):
    workbook = openpyxl.load_workbook(kit_directory / "ann-1.xlsx")
    for video_id, labels in labels_by_video.items():
        for start, end, *triplet in labels:
            times = [f"{start:g}", f"{end // 60:g}:{end % 60:06.3f}"] if end else [start, end]
            workbook.active.append([video_id, *times, *triplet])
    for row in workbook.active:
        for cell in row:
            cell.data_type = "s" if cell.value else "n"  # As if typed into a text cell.
    workbook.save(submission_directory / "ann-1.xlsx")


def fill_elan_files(kit_directory, submission_directory, labels_by_video):
    for path in kit_directory.glob("*.eaf"):
        labels = labels_by_video.get(unquote(path.stem), ())
        (submission_directory / path.name).write_bytes(fill_eaf(path.read_bytes(), labels))


def fill_label_studio_tasks(
    kit_directory, submission_directory, labels_by_video, convert_export=list
):
    config = (kit_directory / "label-studio.xml").read_bytes()
    task_data = [entry["data"] for entry in json.loads((kit_directory / "ann-1.json").read_bytes())]
    annotated_data = [data for data in task_data if data["video_id"] in labels_by_video]
    tasks = [fill_task(data, config, labels_by_video[data["video_id"]]) for data in annotated_data]
    (submission_directory / "export.json").write_text(json.dumps(convert_export(tasks)), "utf-8")


parametrize_formats = pytest.mark.parametrize("kit_format", ["xlsx", "elan", "label-studio"])
parametrize_round_trips = pytest.mark.parametrize(
    ("kit_format", "fill_kit"),
    [
        ("xlsx", fill_workbook),
        ("elan", fill_elan_files),
        ("label-studio", fill_label_studio_tasks),
        (
            "label-studio",
            lambda *arguments: fill_label_studio_tasks(*arguments, convert_to_json_min),
        ),
    ],
)


def run_kits(campaign, annotators, *options):
    """Run `scenefold kits` and return the assigned video ids by annotator."""
    result = campaign.run("kits", "--annotators", annotators, *options)
    assert result.exit_code == 0, result.output
    stored = json.loads((campaign.root / "assignments.json").read_bytes())
    return {name: set(videos) for name, videos in stored["videos"].items()}


def read_kit_files(campaign):
    paths = (path for path in (campaign.root / "kits").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths}


def read_kit_text(kit_directory):
    """Return the concatenated text of the files in `kit_directory`, unzipping workbooks."""
    contents = []
    for path in kit_directory.iterdir():
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        else:
            contents.append(path.read_bytes())
    return b"".join(contents).decode()


def create_random_campaign(tmp_path, video_count):
    rng = random.Random(video_count)
    durations = {f"V{number}": rng.randint(8, 60) for number in range(video_count)}
    return Campaign.create(tmp_path, durations), durations


@parametrize_round_trips
def test_labels_round_trip_through_kit(tmp_path, kit_format, fill_kit):
    campaign = Campaign.create(tmp_path, VIDEO_DURATIONS)
    run_kits(campaign, "ann,ben", "--format", kit_format)
    fill_kit(tmp_path / "kits/ann", tmp_path / "submissions/ann", LABELS_BY_VIDEO)
    assert f"{PENDING_NOTE}: ben 3." in campaign.run("build").output
    expected = {
        (video_id, *label) for video_id, labels in LABELS_BY_VIDEO.items() for label in labels
    }
    assert set(campaign.read_release_table("labels", *LABEL_COLUMNS)) == expected
    assert not any(row["repaired"] for row in campaign.read_build_table("rows"))


@parametrize_round_trips
def test_paper_labels_round_trip_through_kit(built_paper, paper, kit_format, fill_kit):
    labels_by_video = {}
    for video_id, *label in built_paper.read_release_table("labels", *LABEL_COLUMNS):
        labels_by_video.setdefault(video_id, []).append(label)
    shutil.rmtree(paper.root / "submissions/paper")
    # Ends that were clipped to the video's duration fall between tenths of a second.
    paper.configure(kits={"fps": 1000, "annotators_per_video": 1, "format": kit_format})
    run_kits(paper, "ann")
    fill_kit(paper.root / "kits/ann", paper.root / "submissions/ann", labels_by_video)
    assert paper.run("build").exit_code == 0
    assert paper.read_release_table("labels") == built_paper.read_release_table("labels")


@parametrize_formats
def test_unedited_kit_does_not_count_as_submission(campaign, kit_format):
    run_kits(campaign, "ann,ben", "--format", kit_format)
    shutil.copytree(campaign.root / "kits", campaign.root / "submissions", dirs_exist_ok=True)
    campaign.submit("ann/V2.csv", "0,4,d1,run,")
    result = campaign.run("build")
    assert result.exit_code == 0, result.output
    assert f"{PENDING_NOTE}: ben 3, ann 2." in result.output
    assert [row for row in campaign.read_build_table("assignments") if row["handed_in"]] == [
        {"annotator": "ann", "video_id": "V2", "duration": 20, "handed_in": True}
    ]
    counts = json.loads((campaign.root / "build/summary.json").read_bytes())["counts"]
    assert (counts["assigned"], counts["handed_in"], counts["submitted"]) == (6, 1, 1)
    assert not any(
        finding["file"] and "V2.csv" not in finding["file"]
        for finding in campaign.read_build_table("findings")
    )


@pytest.mark.parametrize(
    ("kit_format", "fill_kit", "language", "marker"),
    [
        ("xlsx", fill_workbook, "ja", "何も起きない"),
        ("elan", fill_elan_files, "en", "Nothing happens"),
        ("label-studio", fill_label_studio_tasks, "en", "nothing happens"),
    ],
)
def test_nothing_happens_marker_counts_as_submission(
    campaign, kit_format, fill_kit, language, marker
):
    campaign.configure(kits={"language": language})
    run_kits(campaign, "ann,ben", "--format", kit_format)
    kit_directory = campaign.root / "kits/ann"
    submission_directory = campaign.root / "submissions/ann"
    assert marker.lower() in read_kit_text(kit_directory)
    marker_rows = {"xlsx": [(None, None, None, marker, None)], "elan": [(2, 3, "d1", marker, None)]}
    fill_kit(
        kit_directory,
        submission_directory,
        {"V1": [(0, 4, "d1", "run", None)], "V2": marker_rows.get(kit_format, [])},
    )
    assert f"{PENDING_NOTE}: ben 3, ann 1." in campaign.run("build").output
    assert campaign.read_release_table("labels", "video_id", "predicate") == [("V1", "run")]


@parametrize_formats
@pytest.mark.parametrize(
    ("language", "builtin_phrases"),
    [
        ("en", ["from left to right", "base form", "listen", "try to close", "continue to eat"]),
        ("ja", ["左から右", "基本形", "聞く", "閉めようとする", "食べ続ける"]),
    ],
)
def test_kit_contains_builtin_and_custom_instructions(
    campaign, kit_format, language, builtin_phrases
):
    (campaign.root / "ours.txt").write_text("=Skip <b>pets</b>.\n\n猫は除く。", "utf-8-sig")
    campaign.configure(kits={"language": language, "instructions": "ours.txt"})
    run_kits(campaign, "ann,ben", "--format", kit_format)
    text = read_kit_text(campaign.root / "kits/ann")
    for phrase in [*builtin_phrases, "=Skip &lt;b&gt;pets&lt;/b&gt;.", "猫は除く。"]:
        assert phrase in text


@pytest.mark.parametrize("content", [None, "猫".encode("cp932"), b"x" * 30_001], ids=range(3))
def test_invalid_instructions_file_is_rejected_before_any_write(campaign, content):
    if content:
        (campaign.root / "ours.txt").write_bytes(content)
    campaign.configure(kits={"instructions": "ours.txt"})
    result = campaign.run("kits", "--annotators", "ann,ben")
    assert (result.exit_code, "ours.txt" in result.stderr) == (2, True)
    assert not (campaign.root / "assignments.json").exists()


def record_vocabulary_decisions(campaign):
    decision_requests = [
        {"kind": "same", "role": "predicate", "word": "grasps", "target": "grip"},
        {"kind": "kind", "role": "object", "word": "mug", "target": "vessel"},
    ]
    append_decisions(
        campaign.root / "decisions",
        assign_ids_and_timestamps([request | {"by": "lead"} for request in decision_requests], []),
    )


def test_kit_does_not_suggest_redacted_term(campaign):
    record_vocabulary_decisions(campaign)
    append_decision(campaign, "redact", text="mug", format=3)
    run_kits(campaign, "ann,ben", "--format", "elan")
    page = (campaign.root / "kits/ben/elan.html").read_text("utf-8")
    assert ("grip" in page, "mug" in page) == (True, False)


def test_workbook_suggests_vocabulary_terms_and_accepts_others(campaign):
    record_vocabulary_decisions(campaign)
    run_kits(campaign, "ann,ben")
    workbook = openpyxl.load_workbook(campaign.root / "kits/ann/ann-1.xlsx")
    rules = workbook["labels"].data_validations.dataValidation
    for cell, expected_terms in {
        "E9": ["nothing happens", "grip"],
        "F9": ["d6", "mug", "vessel"],
    }.items():
        [rule] = (rule for rule in rules if cell in rule)
        sheet, cells = rule.formula1.split("!")
        assert [list_cell.value for [list_cell] in workbook[sheet][cells]][
            -len(expected_terms) :
        ] == expected_terms
        assert not rule.showErrorMessage


@pytest.mark.parametrize("kit_format", ["elan", "label-studio"])
def test_new_assignment_includes_terms_added_since_first_kit(campaign, kit_format):
    campaign.run("select", "--limit", 1)
    run_kits(campaign, "ann,ben", "--format", kit_format)
    record_vocabulary_decisions(campaign)
    campaign.run("select")
    run_kits(campaign, "ann,ben", "--format", kit_format)
    page = (campaign.root / f"kits/ann/{kit_format}-2.html").read_text("utf-8")
    assert [term in page for term in ("grip", "mug", "vessel", "grasps")] == [True] * 3 + [False]


@pytest.mark.parametrize("language", ["en", "ja"])
def test_workbook_uses_seconds_regardless_of_time_unit_setting(campaign, language):
    campaign.configure(kits={"language": language}, reading={"time_unit": "ms"})
    run_kits(campaign, "ann,ben")
    labels_by_video = {"V1": [(2, 4, "d1", "run", None)]}
    fill_workbook(campaign.root / "kits/ann", campaign.root / "submissions/ann", labels_by_video)
    campaign.run("build")
    assert campaign.read_release_table("labels", "start_time", "end_time") == [(2, 4)]


def test_ids_differing_only_in_case_get_distinct_file_names(tmp_path):
    campaign = Campaign.create(tmp_path, {"ab": 5, "AB": 5})
    run_kits(campaign, "ann,ben", "--format", "elan")
    assert len({path.name.lower() for path in tmp_path.glob("kits/ann/*.eaf")}) == 2


def test_new_file_name_does_not_collide_with_deselected_video(tmp_path):
    campaign = Campaign.create(tmp_path, {"ab": 5, "AB": 5})
    for video_id in ("ab", "AB"):
        campaign.configure(select={"ids": [video_id]})
        run_kits(campaign, "ann,ben", "--format", "elan")
    assert len({path.name.lower() for path in tmp_path.glob("kits/ann/*.eaf")}) == 2


def test_build_without_kits_has_no_assignments(campaign):
    campaign.submit("ann/V2.csv", "0,4,d1,run,")
    assert PENDING_NOTE not in campaign.run("build").output
    assert campaign.read_build_table("assignments") == []


def test_workbook_times_and_ids_stay_text_after_libreoffice_conversion(tmp_path, program):
    campaign = Campaign.create(tmp_path / "campaign", VIDEO_DURATIONS)
    run_kits(campaign, "ann,ben")
    sheet = openpyxl.load_workbook(campaign.root / "kits/ann/ann-1.xlsx")["labels"]
    assert {column.number_format for column in sheet.column_dimensions.values()} == {"@"}
    assert '"d1,d2,d3,d4,d5,d6"' in {r.formula1 for r in sheet.data_validations.dataValidation}
    fill_workbook(campaign.root / "kits/ann", tmp_path, LABELS_BY_VIDEO)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert_options = ["--convert-to", "ods", "--outdir", campaign.root / "submissions/ann"]
    subprocess.run(
        [program("soffice"), profile, *convert_options, tmp_path / "ann-1.xlsx"], check=True
    )
    campaign.run("build")
    expected = {
        (video_id, *label) for video_id, labels in LABELS_BY_VIDEO.items() for label in labels
    }
    assert set(campaign.read_release_table("labels", *LABEL_COLUMNS)) == expected


@parametrize_formats
def test_kit_omits_video_descriptions_and_other_annotators(campaign, kit_format):
    run_kits(campaign, "ann,benedict", "--format", kit_format)
    assert "waves" not in read_kit_text(campaign.root / "kits/ann")
    assert "benedict" not in read_kit_text(campaign.root / "kits/ann")


def test_kits_link_to_video_files(campaign):
    (campaign.root / "films/day 1").mkdir(parents=True)
    video_path = campaign.root / "films/day 1/V1.webm"
    video_path.touch()
    campaign.configure(videos={"folder": "films"})
    run_kits(campaign, "ann,ben", "--format", "elan")
    run_kits(campaign, "ann,ben", "--format", "label-studio")
    assert f'MEDIA_URL="file://{video_path}"' in (campaign.root / "kits/ann/V1.eaf").read_text(
        "utf-8"
    )
    tasks = (campaign.root / "kits/ann/ann-1.json").read_text("utf-8")
    assert '"/data/local-files/?d=films/day%201/V1.webm"' in tasks


def test_label_studio_kit_has_playable_copies(tmp_path, program):
    program("ffmpeg")
    codecs = {"V1.mov": "mjpeg", "V2.avi": "mpeg4", "V3.mpg": "mpeg2video", "V4.mp4": "mpeg4"}
    campaign = Campaign.create(tmp_path, {f"V{number}": 2 for number in range(1, 6)})
    (tmp_path / "films").mkdir()
    for name, codec in (codecs | {"V5.mp4": "libx264"}).items():
        clip = ffmpeg.input("testsrc=duration=2:size=64x48:rate=25", f="lavfi")
        clip.output(str(tmp_path / "films" / name), vcodec=codec).run(quiet=True)
    campaign.configure(videos={"folder": "films"})
    run_kits(campaign, "ann,ben", "--format", "label-studio")
    kit_directory = tmp_path / "kits/ben"
    tasks = json.loads((kit_directory / "ben-1.json").read_bytes())
    *copies, original = sorted(
        (task["data"]["video"].partition("?d=")[2] for task in tasks), key=basename
    )
    assert (len(copies), original) == (4, "films/V5.mp4")
    for path in copies:
        [stream] = ffmpeg.probe(kit_directory / path)["streams"]
        assert (stream["codec_name"], float(stream["start_time"])) == ("h264", 0)
        assert float(stream["duration"]) == pytest.approx(2, abs=0.05)
    assert "playable-videos" in (kit_directory / "label-studio.html").read_text("utf-8")
    shutil.copytree(kit_directory, tmp_path / "submissions/ben", dirs_exist_ok=True)
    assert not [entry for entry in list_submissions(tmp_path) if entry.path.endswith(".mp4")]


@pytest.mark.parametrize(("annotator_count", "per_video"), [(3, 2), (4, 2), (7, 2), (5, 3), (4, 1)])
def test_durations_and_pair_overlaps_are_balanced(tmp_path, annotator_count, per_video):
    campaign, durations = create_random_campaign(tmp_path, 210)
    campaign.configure(kits={"annotators_per_video": per_video})
    assignments = run_kits(campaign, ",".join("abcdefg"[:annotator_count]))
    assert Counter(video_id for ids in assignments.values() for video_id in ids) == dict.fromkeys(
        durations, per_video
    )
    total_durations = [sum(durations[video_id] for video_id in ids) for ids in assignments.values()]
    assert max(total_durations) - min(total_durations) <= max(durations.values())
    overlap_counts = [
        len(left_ids & right_ids) for left_ids, right_ids in combinations(assignments.values(), 2)
    ]
    assert max(overlap_counts) - min(overlap_counts) <= 3


@parametrize_formats
def test_rerun_preserves_assignments_and_edited_files(tmp_path, kit_format):
    campaign, durations = create_random_campaign(tmp_path, 12)
    campaign.run("select", "--limit", 6)
    before = run_kits(campaign, "ann,ben,cy", "--format", kit_format)
    for path in read_kit_files(campaign):
        path.write_bytes(b"filled in")
    edited_files = read_kit_files(campaign)
    assert run_kits(campaign, "cy,ben,ann", "--format", kit_format) == before
    assert read_kit_files(campaign) == edited_files

    campaign.run("select")
    after = run_kits(campaign, "ann,ben,dee", "--format", kit_format)
    assert read_kit_files(campaign).items() > edited_files.items()
    assert all(after[name] >= before[name] for name in before)
    assert after["cy"] == before["cy"]
    assert len(after["dee"]) == max(
        len(ids - before.get(name, set())) for name, ids in after.items()
    )
    assert Counter(video_id for ids in after.values() for video_id in ids) == dict.fromkeys(
        durations, 2
    )


def test_deleted_file_is_rewritten_under_new_name_with_pending_videos(campaign):
    run_kits(campaign, "ann,ben", "--format", "label-studio")
    (campaign.root / "kits/ann/ann-1.json").unlink()
    campaign.submit("ann/V2.csv", "0,4,d1,run,")
    run_kits(campaign, "ann,ben", "--format", "label-studio")
    tasks = json.loads((campaign.root / "kits/ann/ann-2.json").read_bytes())
    assert [entry["data"]["video_id"] for entry in tasks] == ["V1", "V3"]


def test_existing_submissions_count_towards_annotators_per_video(campaign):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.submit("guest/V1.csv", "1,4,d1,run,")
    campaign.submit("guest/V2.csv", "1,5,d1,sit,")
    assignments = run_kits(campaign, "ann,ben", "--format", "elan")
    assert assignments == {"ann": {"V1", "V3"}, "ben": {"V2", "V3"}}
    assert not (campaign.root / "kits/ann/V1.eaf").exists()


def test_duplicate_submission_leaves_video_pending(campaign):
    for name in ("ann", "ben"):
        campaign.submit(f"{name}/V1.csv", *(f"{n},{n + 1},d1,step {n}," for n in range(5)))
    assert "V1" in run_kits(campaign, "ann,cy")["cy"]
    run_kits(campaign, "ann,ben", "--withdraw", "cy")
    assert f"{PENDING_NOTE}: ben 3, ann 2." in campaign.run("build").output


def test_withdrawn_annotators_pending_videos_are_reassigned(campaign):
    run_kits(campaign, "ann,ben")
    campaign.submit("ben/V1.csv", "0,4,d1,run,")
    assignments = run_kits(campaign, "ann,cy", "--withdraw", "ben")
    assert assignments == {"ann": {"V1", "V2", "V3"}, "ben": {"V1"}, "cy": {"V2", "V3"}}


def test_annotator_names_are_normalized(campaign):
    assert set(run_kits(campaign, " ａｎｎ、山田 花子,")) == {"ann", "山田 花子"}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        *(([f"ann,{name}"], "directory name") for name in ("../x", ".x", "NUL", "x" * 51)),
        (["ann,ann"], "ann is listed twice"),
        (["ann,Ann"], "only in case"),
        (["ann"], "needs 2 different annotators"),
        ([","], "No annotator"),
        (["ann,ben", "--withdraw", "cy"], "cy has no assignments"),
    ],
)
def test_invalid_annotators_are_rejected_before_any_write(campaign, options, expected_message):
    result = campaign.run("kits", "--annotators", *options)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not (campaign.root / "kits").exists()
    assert not (campaign.root / "assignments.json").exists()


@pytest.mark.parametrize("content", ['{"format": 2, "videos": {}}', '{"format": 1, "vid'])
def test_invalid_assignments_file_is_not_overwritten(campaign, content):
    (campaign.root / "assignments.json").write_text(content, "utf-8")
    result = campaign.run("kits", "--annotators", "ann,ben")
    assert result.exit_code == 2
    assert "assignments.json cannot be read" in result.stderr
    assert (campaign.root / "assignments.json").read_text("utf-8") == content
