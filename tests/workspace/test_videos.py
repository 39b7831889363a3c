"""Tests of video file discovery, duration probing and frame extraction."""

import os
import struct
import subprocess
import unicodedata

import pytest

import scenefold
from campaigns import Campaign, run_cli, write_csv
from scenefold.pipeline.phases import Phase
from scenefold.workspace.videos import duration_cache
from scenefold.workspace.videos.frames import extract_frames
from scenefold.workspace.videos.probe import ProbeResult, probe_duration, read_frame_timestamps


@pytest.fixture
def run_ffmpeg(program):
    """Return a function that runs ffmpeg and returns its last argument, the output path."""

    def run_with_arguments(*arguments):
        *options, path = arguments
        command = [program("ffmpeg"), "-y", "-loglevel", "error", *options, f"file:{path}"]
        subprocess.run(list(map(str, command)), check=True)
        return path

    return run_with_arguments


@pytest.fixture
def render_video(run_ffmpeg):
    """Return a function that writes a test video of `seconds` at 10 fps and returns its path."""

    def write_video(path, seconds, *options):
        path.parent.mkdir(parents=True, exist_ok=True)
        test_pattern = f"testsrc=size=64x48:rate=10:duration={seconds}"
        faststart_options = ["-movflags", "+faststart"] if path.suffix.lower() == ".mp4" else []
        return run_ffmpeg("-f", "lavfi", "-i", test_pattern, *options, *faststart_options, path)

    return write_video


def create_campaign_with_video_directory(root, durations_by_id):
    """Create a campaign with an empty `videos/` directory and one submitted row per video."""
    campaign = Campaign.create(root, durations_by_id)
    campaign.configure(videos={"folder": "videos"})
    (root / "videos").mkdir()
    header = ("video_id", "start_time", "end_time", "subject", "predicate", "object")
    campaign.submit(
        "ann/all.csv",
        *[(video_id, 0, 3, "d1", "run", "") for video_id in durations_by_id],
        header=header,
    )
    return campaign


def read_published_durations(campaign):
    return dict(campaign.read_release_table("videos", "video_id", "duration"))


def read_video_findings(campaign):
    findings = campaign.read_build_table("findings")
    return {f["video_id"]: f["rule"] for f in findings if f["rule"].startswith("video-")}


def test_valid_files_are_probed_and_invalid_files_are_reported(tmp_path, render_video):
    valid_suffixes = {
        "-x": ".mp4",
        "http:a": ".MP4",
        "日本 語": ".webm",
        "old": ".avi",
        "tv": ".ts",
        "camera": ".mxf",
    }
    invalid_ids = ["long", "cut", "list", "gone"]
    campaign = create_campaign_with_video_directory(
        tmp_path, dict.fromkeys([*valid_suffixes, *invalid_ids], 4.5)
    )
    video_directory = tmp_path / "videos"
    for video_id, suffix in valid_suffixes.items():
        options = ("-r", 25) if suffix == ".mxf" else ()  # MXF allows only broadcast rates.
        render_video(video_directory / "part 1" / f"{video_id}{suffix}", 4, *options)
    render_video(video_directory / "long.mp4", 6)
    (video_directory / ".Trash").mkdir()
    (video_directory / ".Trash/long.mp4").write_bytes(b"")
    truncated_path = render_video(video_directory / "cut.mp4", 4)
    truncated_path.write_bytes(truncated_path.read_bytes()[:-600])
    (video_directory / "list.mp4").write_text("ffconcat version 1.0\nfile long.mp4\n")

    assert campaign.run("build").exit_code == 0
    catalog_durations = dict.fromkeys(invalid_ids, 4.5)
    assert read_published_durations(campaign) == dict.fromkeys(
        valid_suffixes, 4
    ) | catalog_durations | {"long": 6}
    assert read_video_findings(campaign) == {
        "long": "video-length-differs",
        "cut": "video-file-damaged",
        "list": "video-file-damaged",
        "gone": "video-file-missing",
    }


def test_only_changed_file_is_probed_again(tmp_path, render_video, monkeypatch):
    campaign = create_campaign_with_video_directory(tmp_path, {"A": 4, "B": 4})
    changed_path, _ = (render_video(tmp_path / "videos" / name, 4) for name in ("A.mp4", "B.mp4"))
    campaign.run("build")
    original_stat = changed_path.stat()
    os.utime(
        render_video(changed_path, 5), ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns)
    )
    probed_paths, original_probe = [], probe_duration
    monkeypatch.setattr(
        duration_cache,
        "probe_duration",
        lambda *args: probed_paths.append(args[0]) or original_probe(*args),
    )
    campaign.run("build")
    assert probed_paths == [changed_path]
    assert read_published_durations(campaign) == {"A": 5, "B": 4}


def test_video_missing_during_one_build_is_probed_by_the_next(tmp_path, render_video):
    campaign = create_campaign_with_video_directory(tmp_path, {"A": 4, "B": 4})
    for name in ("mount/A.mp4", "B.mp4"):
        render_video(tmp_path / "videos" / name, 5)
    mounted, unmounted = tmp_path / "videos/mount", tmp_path / "unmounted"

    def unmount_before_probing(description, completed, total):
        if description == Phase.PROBE.description and mounted.exists():
            mounted.rename(unmounted)

    scenefold.build(campaign.root, progress=unmount_before_probing)
    assert "video-file-missing" in campaign.get_failed_rules()
    unmounted.rename(mounted)
    campaign.submit("bob/B.csv", "0,3,d1,sit,")
    campaign.run("build")
    assert read_published_durations(campaign) == {"A": 5, "B": 5}


def test_probed_duration_equals_playback_duration(tmp_path, render_video, run_ffmpeg):
    unedited = render_video(tmp_path / "plain.mp4", 10, "-bf", 0)
    content = bytearray(unedited.read_bytes())
    struct.pack_into(">I", content, content.index(b"elst") + 12, 4000)  # Edit list duration.
    (edited := tmp_path / "edited.mp4").write_bytes(content)
    cover_image = run_ffmpeg("-f", "lavfi", "-i", "color", "-frames:v", 1, tmp_path / "cover.png")
    cover_first_options = ("-i", cover_image, "-i", unedited, "-map", 0, "-map", 1, "-c", "copy")
    expected = {
        edited: 4,
        render_video(tmp_path / "late.webm", 10, "-output_ts_offset", 5): 15,
        render_video(tmp_path / "broadcast.ts", 10, "-output_ts_offset", 500): 10,
        run_ffmpeg(*cover_first_options, tmp_path / "still.mkv"): 10,
        run_ffmpeg(
            *cover_first_options, "-disposition:v:0", "attached_pic", tmp_path / "art.mp4"
        ): 10,
        render_video(tmp_path / "padded.mp4", 4, "-f", "lavfi", "-i", "sine=duration=4.2"): 4,
        render_video(tmp_path / "talks on.mp4", 4, "-f", "lavfi", "-i", "sine=duration=8"): 8,
    }
    assert {path: probe_duration(path, 60) for path in expected} == {
        path: ProbeResult(seconds * 1000) for path, seconds in expected.items()
    }
    assert read_frame_timestamps(edited, 60) == [tenth / 10 for tenth in range(40)]
    assert len(extract_frames(tmp_path / "late.webm", [14])) == 1
    audio_only = run_ffmpeg("-f", "lavfi", "-i", "sine=duration=1", tmp_path / "a.mp4")
    assert probe_duration(audio_only, 60).error_message


def test_ffmpeg_failure_is_not_cached(tmp_path, render_video, monkeypatch):
    campaign = create_campaign_with_video_directory(tmp_path, {"A": 9})
    render_video(tmp_path / "videos/A.mp4", 4)
    (failing_ffmpeg := tmp_path / "ffmpeg").write_text(
        "#!/bin/sh\necho Out of memory >&2; exit 1\n"
    )
    failing_ffmpeg.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        campaign.run("build")
        campaign.run("build")
    assert read_video_findings(campaign) == {"A": "video-file-damaged"}
    campaign.run("build")
    assert read_published_durations(campaign) == {"A": 4}


def test_catalog_is_derived_from_video_directory(tmp_path, render_video):
    video_directory, campaign = tmp_path / "videos", Campaign(tmp_path / "campaign")
    render_video(video_directory / f"{unicodedata.normalize('NFD', 'café')}.mp4", 4)
    render_video(tmp_path / "elsewhere/linked.mp4", 3)
    (video_directory / "disk 2").symlink_to(tmp_path / "elsewhere")
    (video_directory / "loop").symlink_to(video_directory)
    (video_directory / "empty.mp4").touch()
    assert "3 videos" in run_cli("init", campaign.root, "--videos", video_directory).stdout
    campaign.submit("ann/café.csv", "0,4,d1,sit,")
    campaign.submit("ann/linked.csv", "0,2,d1,run,")
    assert campaign.run("build").exit_code == 0
    assert read_published_durations(campaign) == {"café": 4, "linked": 3}
    assert read_video_findings(campaign) == {"empty": "video-without-length"}

    render_video(video_directory / "new.mp4", 2)
    assert "Selected 3 of 4 videos." in campaign.run("select").stdout
    campaign.configure(select={"ids": ["café", "linked"]})
    assert campaign.run("build").exit_code == 0
    assert read_video_findings(campaign) == {}
    render_video(video_directory / "day 2/new.mp4", 1)
    assert "have the same video id, new" in campaign.run("build").stderr


def test_durations_missing_from_catalog_are_probed(tmp_path, render_video):
    video_directory, campaign = tmp_path / "videos", Campaign(tmp_path / "campaign")
    render_video(video_directory / "A.mp4", 4)
    render_video(video_directory / "unlisted.mp4", 1)
    catalog = write_csv(tmp_path / "list.csv", [["Video"], ["clips/A.mp4"]])
    assert "--videos DIR" in run_cli("init", campaign.root, "--catalog", catalog).stderr
    assert (
        run_cli("init", campaign.root, "--catalog", catalog, "--videos", video_directory).exit_code
        == 0
    )
    assert campaign.run("select").exit_code == 0
    assert [(v["video_id"], v["duration"]) for v in campaign.read_build_table("selection")] == [
        ("A", 4)
    ]


def test_probe_timeout_is_reported(tmp_path, render_video):
    campaign = create_campaign_with_video_directory(tmp_path, {"A": 4})
    campaign.configure(videos={"folder": "videos", "timeout_seconds": 1e-6})
    render_video(tmp_path / "videos/A.mp4", 4)
    campaign.run("build")
    assert read_video_findings(campaign) == {"A": "video-file-slow"}


def test_missing_ffmpeg_error_gives_install_command(tmp_path, monkeypatch):
    campaign = create_campaign_with_video_directory(tmp_path, {"A": 4})
    (tmp_path / "videos/A.mp4").write_bytes(b"")
    monkeypatch.setenv("PATH", str(tmp_path))
    result = campaign.run("build")
    assert result.exit_code == 2
    assert "apt install ffmpeg" in result.stderr


def test_missing_video_directory_is_usage_error(campaign):
    campaign.configure(videos={"folder": "nowhere"})
    assert campaign.run("build").exit_code == 2


def test_one_frame_is_extracted_per_timestamp(tmp_path, render_video):
    path = render_video(tmp_path / "A.mp4", 4)
    first, second, repeated = extract_frames(path, [0.5, 3, 0.5])
    assert first == repeated != second
    assert extract_frames(path, [1, 60]) == []
