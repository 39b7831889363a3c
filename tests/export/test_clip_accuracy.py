"""Test that the clips of frame-numbered videos have exactly the frames of their spans."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from campaigns import HEADER, Campaign
from numbered_videos import (
    HEIGHT,
    WIDTH,
    probe_entries,
    probe_frame_times,
    read_frame_numbers,
    run_ffmpeg,
    select_frames,
    write_numbered_video,
)
from scenefold.workspace.videos import clip_cutter
from scenefold.workspace.videos.clip_cutter import FrameRange, group_into_batches

FRAME_COUNT = 600
H264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-bf", 3]
# Silence, with a beep in the first half of every even second.
AUDIO = ["-f", "lavfi", "-i", r"aevalsrc=sin(3000*t)*lt(mod(t\,2)\,0.5):s=16000:d=20"]
VARIABLE_RATE = [
    *("-vf", "settb=1/90000,setpts='N*2500+300*mod(N*N,7)+floor(N/50)*30000'"),
    *("-fps_mode", "passthrough", "-enc_time_base:v", "1/90000"),
]
VIDEO_OPTIONS = {
    "ntsc.mp4": [*AUDIO, *H264],
    "variable.mp4": [*VARIABLE_RATE, *H264],
    "late.mkv": [*H264, "-output_ts_offset", 0.75, "-x264-params", "open-gop=1:keyint=40"],
    "odd.mp4": ["-vf", f"pad={WIDTH + 1}:{HEIGHT + 1}", "-pix_fmt", "yuv444p"],
    "broadcast.ts": [*AUDIO, *H264],
    "unstamped.avi": H264,
}
VIDEO_IDS = ["ntsc", "variable", "late", "odd", "broadcast", "unstamped", "rotated", "jump"]
SPANS = [
    *[(0, 0), (0, 1), (0.067, 1.502), (1, 2), (1.01, 1.03), (1.01, 1.01), (1.5, 2.75)],
    *[(17, 19.2), (17.517, 17.517), (18.018, 19), (19, 20.1), (20.1, 20.1)],
]


def write_derived_videos(directory, temporary_directory):
    """Write a video with a display rotation, and a broadcast stream whose clock restarts."""
    sideways = temporary_directory / "sideways.mp4"
    write_numbered_video(sideways, FRAME_COUNT, "-vf", "transpose=clock", *H264)
    content = bytearray(sideways.read_bytes())
    # ffmpeg's option for this depends on its version, so write the track header's matrix.
    offset = content.index(b"tkhd") + 44
    content[offset : offset + 20] = np.array([0, -65536, 0, 65536, 0], ">i4").tobytes()
    (directory / "rotated.mp4").write_bytes(content)
    halves = [
        write_numbered_video(
            temporary_directory / "half.ts",
            FRAME_COUNT,
            *("-vf", f"trim={frames},setpts=PTS-STARTPTS", *H264),
            *("-mpegts_flags", "initial_discontinuity"),
        ).read_bytes()
        for frames in ("end_frame=560", "start_frame=560")
    ]
    (directory / "jump.ts").write_bytes(b"".join(halves))


@pytest.fixture(scope="module")
def exported_campaign(tmp_path_factory, program):
    """Return a campaign whose `clips` directory has `SPANS` of each of `VIDEO_IDS`."""
    root = tmp_path_factory.mktemp("accuracy")
    campaign = Campaign.create(root / "campaign", dict.fromkeys(VIDEO_IDS, 20.1))
    rows = [
        (video_id, *span, "d1", f"action {chr(97 + index)}", "")
        for video_id in VIDEO_IDS
        for index, span in enumerate(SPANS)
    ]
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    campaign.build()
    videos = campaign.root / "videos"
    for name, options in VIDEO_OPTIONS.items():
        write_numbered_video(videos / name, FRAME_COUNT, *options)
    write_derived_videos(videos, root)
    for export_format in ("clips", "frames"):
        output_options = ["--format", export_format, "--out", campaign.root / export_format]
        result = campaign.run("export", "--videos", videos, *output_options)
        assert result.exit_code == 0, result.output
    return campaign


def read_clips(campaign, video_id):
    """Return the metadata of the clips of `video_id`, with the `path` of each."""
    directory = campaign.root / "clips/test"
    clips = pd.read_parquet(directory / "metadata.parquet").query("video_id == @video_id")
    return clips.assign(path=[directory / name for name in clips.file_name])


def find_clip(campaign, video_id, start_time):
    return read_clips(campaign, video_id).query("start_time == @start_time").iloc[0]


def get_expected_times(campaign, video_id):
    (path,) = campaign.root.glob(f"videos/{video_id}.*")
    if video_id in ("variable", "late"):
        return probe_frame_times(path)
    # The broadcast stream starts with its audio, whose MP2 encoder adds 481 samples.
    start = Fraction(round(481 / 16000 * 90000), 90000) if video_id == "broadcast" else 0
    return [start + index * Fraction(1001, 30000) for index in range(FRAME_COUNT)]


@pytest.mark.parametrize("video_id", VIDEO_IDS)
def test_clips_and_frame_labels_have_exactly_the_frames_of_their_span(exported_campaign, video_id):
    clips = read_clips(exported_campaign, video_id)
    assert sorted(zip(clips.start_time, clips.end_time, strict=True)) == sorted(SPANS)
    times = get_expected_times(exported_campaign, video_id)
    frames = pd.read_parquet(exported_campaign.root / "frames/frames-test.parquet")
    frames = frames[frames.video_id == video_id]
    assert frames.time.tolist() == list(map(float, times))
    frame_classes = frames.explode("classes")
    for clip, numbers in zip(clips.itertuples(), read_frame_numbers(clips.path), strict=True):
        expected = select_frames(times, clip.start_time, clip.end_time)
        assert numbers == expected
        assert (clip.first_frame, clip.frame_count) == (expected[0], len(expected))
        assert frame_classes.frame[frame_classes.classes == clip.class_index].tolist() == expected


def test_clip_keeps_variable_frame_timing(exported_campaign):
    clip = find_clip(exported_campaign, "variable", 17)
    times = get_expected_times(exported_campaign, "variable")[clip.first_frame :]
    times = [time - times[0] for time in times]
    assert probe_frame_times(clip.path) == times[: clip.frame_count]
    (stream,) = probe_entries(clip.path, "stream=duration")["streams"]
    assert float(stream["duration"]) == pytest.approx(times[clip.frame_count], abs=0.002)


@pytest.mark.parametrize("video_id", ["odd", "rotated"])
def test_clip_is_upright_with_even_size_and_no_audio(exported_campaign, video_id):
    path = find_clip(exported_campaign, video_id, 17).path
    streams = probe_entries(path, "stream=width,height,pix_fmt:stream_side_data")["streams"]
    assert streams == [{"width": WIDTH, "height": HEIGHT, "pix_fmt": "yuv420p"}]


@pytest.mark.parametrize(("video_id", "start_time"), [("ntsc", 1.5), ("broadcast", 17)])
def test_audio_is_synchronized_with_frames(exported_campaign, video_id, start_time):
    clip = find_clip(exported_campaign, video_id, start_time)
    samples = np.frombuffer(run_ffmpeg("-i", clip.path, "-f", "f32le", "pipe:"), np.float32)
    beep_time = clip.first_frame * 1001 / 30000 + np.argmax(np.abs(samples) > 0.3) / 16000
    assert beep_time == pytest.approx(np.floor(start_time) + 1, abs=0.005)
    assert len(samples) / 16000 == pytest.approx(clip.frame_count * 1001 / 30000, abs=0.07)


def test_batches_are_bounded_and_skip_long_gaps():
    rng = np.random.default_rng(0)
    starts = np.concatenate([rng.integers(0, 20_000, 2000), rng.integers(0, 324_000, 300)])
    ranges = [FrameRange(start, start + rng.choice([1, 30, 300])) for start in starts]
    batches = list(group_into_batches(ranges * 2))
    assert [frame_range for batch in batches for frame_range in batch] == sorted(set(ranges))
    for batch in batches:
        covered_frames = sorted({frame for frame_range in batch for frame in range(*frame_range)})
        assert len(batch) <= clip_cutter.MAX_BATCH_CLIPS
        assert covered_frames[-1] - covered_frames[0] <= clip_cutter.MAX_BATCH_FRAMES + 360
        assert np.diff(covered_frames).max(initial=0) <= clip_cutter.MAX_GAP_FRAMES + 1
