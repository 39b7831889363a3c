"""Benchmark the training exports: `clips` against a loop of ffmpeg calls, and `frames`."""

import re
import resource
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import ffmpeg
import pandas as pd

from benchmarks.campaign import PAPER_ROW_COUNT, generate_campaign, tile_paper_data, write_campaign
from benchmarks.measurement import (
    Measurement,
    format_speedup,
    measure_command,
    measure_module,
    print_result,
)
from scenefold import open_release
from scenefold.core.triplets import TRIPLET

LABELS_PER_VIDEO = 20
ROWS_PER_VIDEO = 20_000
"""A smaller `--rows` than the default of a million gives fewer than `MAX_VIDEO_COUNT` videos."""
MAX_VIDEO_COUNT = 50
CRF, PRESET = 18, "veryfast"
PSNR_SAMPLE_SIZE = 40

_VIDEO_SOURCE = "testsrc2=size=640x480:rate=30000/1001,noise=alls=4:allf=t"
_AUDIO_SOURCE = "anoisesrc=color=brown:sample_rate=44100:seed=1"


def benchmark_clips(row_count: int) -> None:
    """Compare `--format clips` with one ffmpeg call per label, on labels of the paper."""
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        campaign, videos = root / "campaign", root / "videos"
        _build_sample_campaign(root, campaign, min(row_count // ROWS_PER_VIDEO, MAX_VIDEO_COUNT))
        release = open_release(campaign)
        _render_videos(release.pandas("videos"), videos)
        export_arguments = ("export", campaign, "--format", "clips", "--videos", videos)
        export_arguments += ("--out", root / "clips", "--crf", CRF, "--preset", PRESET)
        export, export_cpu_seconds = _measure_with_cpu_time("scenefold", *export_arguments)
        loop, loop_cpu_seconds = _measure_with_cpu_time(
            "benchmarks.peers.clip_loop", release.path("labels"), videos, root / "loop", CRF, PRESET
        )
        (metadata_path,) = root.glob("clips/*/metadata.parquet")
        clips = pd.read_parquet(metadata_path)
        print_result(
            f"{len(clips):,} clips from {clips.video_id.nunique()} videos",
            export,
            f"{clips.frame_count.sum():,} frames",
        )
        speedup = format_speedup(loop.seconds / export.seconds, 2, "faster")
        print_result("  one ffmpeg call per label", loop, speedup)
        print_result(
            "  CPU time of the export and the loop",
            f"{export_cpu_seconds:.0f} s, {loop_cpu_seconds:.0f} s",
            f"{loop_cpu_seconds / export_cpu_seconds:.1f}× less",
        )
        print_result("  the export again", measure_command(*export_arguments))
        for name, directory in (("export", metadata_path.parent), ("loop", root / "loop")):
            megabytes = sum(path.stat().st_size for path in directory.glob("*.mp4")) / 1e6
            psnr = _measure_mean_psnr(clips, videos, directory)
            print_result(f"  size and PSNR of the {name}", f"{megabytes:,.0f} MB, {psnr:.2f} dB")


def benchmark_frames(row_count: int) -> None:
    """Time `--format frames` on a synthetic campaign with `row_count` rows."""
    with TemporaryDirectory() as temporary_directory:
        campaign = Path(temporary_directory, "campaign")
        write_campaign(campaign, *generate_campaign(row_count))
        measure_command("build", campaign)
        for rate in (5, 30):
            directory = Path(temporary_directory, str(rate))
            export = measure_command(
                "export", campaign, "--format", "frames", "--fps", rate, "--out", directory
            )
            frame_count = pd.read_parquet(directory / "videos.parquet").frame_count.sum()
            class_count = len(pd.read_parquet(directory / "classes.parquet"))
            megabytes = sum(path.stat().st_size for path in directory.iterdir()) / 1e6
            details = f"{frame_count:,} frames, {class_count:,} classes, {megabytes:,.0f} MB"
            print_result(f"frames at {rate} fps", export, details)


def _build_sample_campaign(root: Path, campaign: Path, video_count: int) -> None:
    """Build `campaign` with `LABELS_PER_VIDEO` random labels of each of `video_count` videos."""
    write_campaign(root / "paper", *tile_paper_data(PAPER_ROW_COUNT))
    measure_command("build", root / "paper")
    paper = open_release(root / "paper")
    labels = paper.pandas("labels", ["video_id", "start_time", "end_time", *TRIPLET])
    label_counts = labels.video_id.value_counts().sort_index()
    video_ids = label_counts[label_counts >= LABELS_PER_VIDEO].sample(video_count, random_state=0)
    labels = labels[labels.video_id.isin(video_ids.index)]
    (campaign / "submissions/sample").mkdir(parents=True)
    labels.groupby("video_id").sample(LABELS_PER_VIDEO, random_state=0).to_csv(
        campaign / "submissions/sample/labels.csv", index=False
    )
    for name in ("scenefold.toml", "catalog.csv"):
        (campaign / name).write_bytes((root / "paper" / name).read_bytes())
    measure_command("build", campaign)


def _render_videos(videos: pd.DataFrame, directory: Path) -> None:
    """Write a 480p file with audio for each of `videos`, by truncating one encoded video."""
    directory.mkdir()
    longest_path = str(directory.with_name("longest.mp4"))
    sources = (ffmpeg.input(source, format="lavfi") for source in (_VIDEO_SOURCE, _AUDIO_SOURCE))
    ffmpeg.output(*sources, longest_path, t=videos.duration.max() + 1, preset=PRESET).run(
        quiet=True
    )
    for video in videos.itertuples():
        path = str(directory / f"{video.video_id}.mp4")
        ffmpeg.input(longest_path).output(path, t=video.duration, codec="copy").run(quiet=True)


def _measure_with_cpu_time(*arguments: object) -> tuple[Measurement, float]:
    """Measure `python -m` with `arguments`, and also return the CPU seconds of its processes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measurement = measure_module(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return measurement, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _measure_mean_psnr(clips: pd.DataFrame, video_directory: Path, directory: Path) -> float:
    """Return the mean PSNR against the source of a sample of `clips`, read from `directory`."""
    spans = clips[clips.frame_count > 1]
    values = []
    for clip in spans.sample(min(PSNR_SAMPLE_SIZE, len(spans)), random_state=0).itertuples():
        inputs = (
            ffmpeg.input(str(directory / f"{clip.label_id}.mp4")),
            ffmpeg.input(str(video_directory / f"{clip.video_id}.mp4"), ss=clip.start_time),
        )
        frames = [source.video.filter("setpts", "N/TB") for source in inputs]
        comparison = ffmpeg.filter(frames, "psnr", shortest=1).output("-", format="null")
        _, log = comparison.run(quiet=True)
        values += map(float, re.findall(rb"PSNR .* average:([\d.]+)", log))
    return statistics.mean(values)
