"""Test the directory that `scenefold export --format clips` writes, and how it is resumed."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import datasets
import pandas as pd
import psutil
import pytest

from campaigns import HEADER, Campaign, run_cli, write_csv
from numbered_videos import read_frame_numbers, write_numbered_video
from releases import read_directory_files
from scenefold.export.journal import open_journal

HOSTILE_ID = "-a.csv.b'$HOME,[%d];é"
SPLITS_BY_VIDEO = {"V1": "train", HOSTILE_ID: "val"}
VIDEO_OPTIONS = ["-pix_fmt", "yuv420p", "-movflags", "faststart"]


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory, program):
    campaign = Campaign.create(tmp_path_factory.mktemp("clips") / "campaign")
    videos = [(video_id, 6, split) for video_id, split in SPLITS_BY_VIDEO.items()]
    write_csv(campaign.root / "catalog.csv", [("id", "length", "split"), *videos])
    rows = ["V1,1,5,d1,hold,cup", "V1,1,5,d2,touch,d1", (HOSTILE_ID, 2, 2, "d1", "nod", "")]
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    campaign.submit("bob/V1.csv", "1,5,d1,hold,cup")
    campaign.build()
    path = write_numbered_video(campaign.root / "videos/V1.mp4", 60, *VIDEO_OPTIONS, rate=10)
    shutil.copyfile(path, path.with_name(f"{HOSTILE_ID}.mp4"))
    campaign.configure(videos={"folder": "videos"})
    return campaign


@pytest.fixture
def campaign(built_campaign, tmp_path):
    return built_campaign.copy(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "it's 100%d, a: clip"


def export_clips(campaign, out, *options, expected_exit_code=0):
    result = campaign.run("export", "--format", "clips", "--out", out, *options)
    assert result.exit_code == expected_exit_code, result.output
    return result


def load_rows(out, cache_directory=None, **options):
    """Load `out` with `datasets`, and return the rows of each split."""
    cache_directory = cache_directory or out.with_name("cache")
    dataset = datasets.load_dataset(str(out), cache_dir=str(cache_directory), **options)
    dataset = dataset.cast_column("video", datasets.Video(decode=False))
    return {split: rows.to_list() for split, rows in dataset.items()}


def read_clip_frames(rows):
    return read_frame_numbers([row["video"]["path"] for row in rows])


def get_clip_inodes(out):
    return {path: path.stat().st_ino for path in out.glob("*/*.mp4")}


def test_datasets_loads_each_split_under_its_own_name(campaign, out):
    export_clips(campaign, out, "--split", "train")
    assert list(load_rows(out)) == ["train"]
    export_clips(campaign, out, "--split", "val")
    rows = load_rows(out)
    class_names = pd.read_parquet(out / "classes.parquet").name
    assert {
        split: sorted((row["video_id"], class_names[row["class_index"]]) for row in split_rows)
        for split, split_rows in rows.items()
    } == {"train": [("V1", "hold cup"), ("V1", "touch d1")], "val": [(HOSTILE_ID, "nod")]}
    assert read_clip_frames(rows["train"] + rows["val"]) == [[*range(10, 50)]] * 2 + [[20]]


def test_datasets_cache_does_not_serve_clips_of_another_directory(campaign, tmp_path):
    def load_clip_directory(directory, **options):
        (row,) = load_rows(directory, tmp_path / "cache", **options)["val"]
        return Path(row["video"]["path"]).parents[1]

    for crf in (18, 40):
        out = tmp_path / f"crf-{crf}/clips"
        export_clips(campaign, out, "--split", "val", "--crf", crf)
        assert load_clip_directory(out) == out
    moved = out.rename(tmp_path / "clips")
    assert load_clip_directory(moved, download_mode="force_redownload") == moved


def test_scene_clips_have_the_selected_facts(campaign, out):
    export_clips(campaign, out, "--per", "scene", "--consensus", "--split", "train")
    rows = load_rows(out)["train"]
    assert read_clip_frames(rows) == [[*range(10)], [*range(10, 50)], [*range(50, 60)]]
    hold_cup = {"subject": "d1", "predicate": "hold", "object": "cup"}
    assert [row["facts"] for row in rows] == [[], [hold_cup], []]
    assert [row["classes"] for row in rows] == [[], [0], []]


def corrupt_frames(content):
    """Overwrite part of frame 0, after the encoder's settings. The container stays valid."""
    offset = content.index(b"\x00\x80\x00", content.index(b"x264")) + 12
    return content[:offset] + b"\xff" * 12 + content[offset + 12 :]


DAMAGE_FUNCTIONS = {
    "missing": lambda path: path.unlink(),
    "not a video": lambda path: path.write_text("#EXTM3U\nV2.mp4\n"),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-300]),
    "too short": lambda path: write_numbered_video(path, 30, rate=10),
    "corrupt frame": lambda path: path.write_bytes(corrupt_frames(path.read_bytes())),
}


@pytest.mark.parametrize("damage", DAMAGE_FUNCTIONS)
def test_unusable_video_is_reported_and_omitted(campaign, out, damage):
    DAMAGE_FUNCTIONS[damage](campaign.root / "videos/V1.mp4")
    result = export_clips(campaign, out, expected_exit_code=1)
    assert "V1" in result.stderr
    assert HOSTILE_ID not in result.stderr
    assert list(load_rows(out)) == ["val"]


def test_frames_export_reports_unusable_video(campaign, out):
    (campaign.root / "videos/V1.mp4").write_bytes(b"")
    assert campaign.run("export", "--format", "frames", "--out", out).exit_code == 1
    assert pd.read_parquet(out / "videos.parquet").video_id.tolist() == [HOSTILE_ID]


def test_only_clips_of_changed_source_are_cut_again(campaign, out):
    export_clips(campaign, out)
    val_inodes = {
        path: inode for path, inode in get_clip_inodes(out).items() if "/val/" in str(path)
    }
    write_numbered_video(campaign.root / "videos/V1.mp4", 30, rate=5)
    export_clips(campaign, out)
    assert read_clip_frames(load_rows(out)["train"]) == [[*range(5, 25)]] * 2
    assert val_inodes.items() < get_clip_inodes(out).items()


def test_other_release_or_options_need_replace(campaign, out):
    export_clips(campaign, out)
    (out / "train/mine.mp4").write_text("mine")
    campaign.configure(videos={})
    campaign.submit("bob/V1.csv", "1,4,d1,hold,cup")
    campaign.submit(
        "ann/all.csv",
        "V1,1,4,d1,hold,cup",
        (HOSTILE_ID, 2, 2, "d1", "nod", ""),
        header=("video_id", *HEADER),
    )
    files = read_directory_files(out)
    export_clips(
        campaign, out, "--videos", campaign.root / "videos", "--crf", 40, expected_exit_code=2
    )
    campaign.configure(gate={"max_lost_percent": 100})
    campaign.build()
    options = ["--videos", campaign.root / "videos"]
    export_clips(campaign, out, *options, expected_exit_code=2)
    assert read_directory_files(out) == files

    (val_clip,) = out.glob("val/*.mp4")
    val_inode = val_clip.stat().st_ino
    export_clips(campaign, out, *options, "--replace")
    (row,) = load_rows(out)["train"]
    assert read_clip_frames([row]) == [[*range(10, 40)]]
    assert set(map(str, out.glob("train/*.mp4"))) == {
        row["video"]["path"],
        str(out / "train/mine.mp4"),
    }
    assert val_clip.stat().st_ino == val_inode

    export_clips(campaign, out, *options, "--replace", "--crf", 40, "--split", "val")
    assert b"crf=40" in val_clip.read_bytes()
    assert list(load_rows(out)) == ["val"]


def test_video_that_moves_to_another_split_leaves_no_clips_behind(campaign, out):
    export_clips(campaign, out, "--split", "train")
    catalog_rows = [("V1", 6, "test"), (HOSTILE_ID, 6, "train")]
    write_csv(campaign.root / "catalog.csv", [("id", "length", "split"), *catalog_rows])
    campaign.configure(splits={"redraw_after": "1.0.0"})
    campaign.build()
    export_clips(campaign, out, "--split", "test", "--replace")
    assert [path.parent.name for path in out.glob("*/V1-*.mp4")] == ["test", "test"]


def test_modified_clip_is_neither_trusted_nor_overwritten(campaign, out):
    export_clips(campaign, out, "--split", "val")
    (path,) = out.glob("val/*.mp4")
    content = path.read_bytes()
    path.write_bytes(content[:100])
    assert path.name in export_clips(campaign, out, expected_exit_code=2).stderr
    assert path.read_bytes() == content[:100]
    export_clips(campaign, out, "--split", "val", "--replace")
    assert path.read_bytes() == content


def test_users_readme_is_not_overwritten(campaign, out):
    out.mkdir()
    (out / "README.md").write_text("mine")
    export_clips(campaign, out, expected_exit_code=2)
    assert (out / "README.md").read_text() == "mine"


@pytest.mark.parametrize("directory", ["releases/1.0.0", "releases/1.0.0/clips", "videos/clips"])
def test_output_in_release_or_video_directory_is_rejected(campaign, directory):
    paths = set(campaign.root.rglob("*"))
    export_clips(campaign, campaign.root / directory, "--replace", expected_exit_code=2)
    assert set(campaign.root.rglob("*")) == paths


def test_release_directory_needs_videos_option(campaign, out):
    result = run_cli("export", campaign.root / "releases/1.0.0", "--format", "clips", "--out", out)
    assert result.exit_code == 2
    assert "--videos" in result.stderr


def test_concurrent_export_is_rejected(campaign, out):
    with open_journal(out):
        export_clips(campaign, out, expected_exit_code=2)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_export_resumes(campaign, out, program, signal_number, tmp_path):
    # This ffmpeg writes part of the second video's clips, and then blocks.
    wrapper, marker = tmp_path / "bin/ffmpeg", tmp_path / "blocked"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *V1.mp4*libx264*)\n'
        f'  for argument; do case "$argument" in file:*section.mp4) '
        f'echo partial > "${{argument#file:}}";; esac; done\n'
        f"  echo $$ > '{marker}.new'; mv '{marker}.new' '{marker}'; exec sleep 120;;\nesac\n"
        f'exec {program("ffmpeg")} "$@"\n'
    )
    wrapper.chmod(0o755)
    command = [sys.executable, "-m", "scenefold", "export", campaign.root, "--format", "clips"]
    with subprocess.Popen(
        [*command, "--out", out, "--workers", "1"],
        env=os.environ | {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(marker.exists)
        blocked_ffmpeg = psutil.Process(int(marker.read_text()))
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode
    if signal_number == signal.SIGKILL:
        blocked_ffmpeg.kill()
    else:
        assert not blocked_ffmpeg.is_running()
    finished_inodes = get_clip_inodes(out)
    assert len(finished_inodes) == 1
    with (out / ".scenefold/journal.jsonl").open("ab") as journal:
        journal.write(b'\n{"name":"train/V1-')

    export_clips(campaign, out)
    assert finished_inodes.items() < get_clip_inodes(out).items()
    assert read_clip_frames(load_rows(out)["train"]) == [[*range(10, 50)]] * 2
    assert not list(out.rglob("section.mp4"))
    assert "3 from" in export_clips(campaign, out).stdout


def test_selection_without_labels_is_exported(tmp_path, built_campaign):
    campaign = Campaign.create(tmp_path / "disputed", {"V1": 6})
    campaign.submit("ann/V1.csv", "1,2,d1,run,")
    campaign.submit("bob/V1.csv", "3,4,d1,sit,")
    campaign.build()
    options = ["--consensus", "--videos", built_campaign.root / "videos"]
    export_clips(campaign, tmp_path / "labels", *options)
    assert not list(tmp_path.glob("labels/*/*.mp4"))
    export_clips(campaign, tmp_path / "scenes", *options, "--per", "scene")
    assert [row["facts"] for row in load_rows(tmp_path / "scenes")["test"]] == [[]] * 5
    for index, frame_options in enumerate([options, ["--consensus", "--fps", 10]]):
        directory = tmp_path / str(index)
        result = campaign.run("export", "--format", "frames", "--out", directory, *frame_options)
        assert result.exit_code == 0, result.output
        frames = pd.read_parquet(directory / "frames-test.parquet")
        assert list(map(list, frames.classes)) == [[]] * 60
