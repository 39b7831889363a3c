"""Test `scenefold export --format frames` against a slow reference, and with its consumers."""

import random
from fractions import Fraction
from itertools import accumulate

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from campaigns import HEADER, REPOSITORY, Campaign, run_cli, write_csv
from numbered_videos import select_frames
from releases import read_directory_files
from scenefold import open_release
from scenefold.core.frame_timeline import FrameTimeline
from scenefold.export import frame_labels, frame_sampling

CATALOG = [
    ("id", "length", "split"),
    ("A", 3, "train"),
    ("B", 2.002, "train"),
    ("C", 0.02, "train"),
    ("D", 4.5, "held-out"),
]
TERMS = [("hold", "cup"), ("hold", "mug"), ("run", ""), ("touch", "d2"), ("持つ", "コップ")]


@pytest.fixture(scope="module")
def random_campaign(tmp_path_factory):
    """Return a built campaign with instants, short spans and spans at the ends of each video."""
    campaign = Campaign.create(tmp_path_factory.mktemp("frames") / "campaign")
    write_csv(campaign.root / "catalog.csv", CATALOG)
    rng, rows = random.Random(0), [("D", 1, 2, "d1", "only in D", "")]
    for video_id, duration, _ in CATALOG[1:]:
        for start in [0, duration, *(round(rng.uniform(0, duration), 3) for _ in range(20))]:
            end = min(round(start + rng.choice([0, 0, 0.001, 0.02, 0.2, 1]), 3), duration)
            rows.append((video_id, start, end, rng.choice(["d1", "d3"]), *rng.choice(TERMS)))
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    campaign.submit("bob/A.csv", "0,3,d1,disputed,")
    words = [("role", "word", "relation", "target"), ("object", "mug", "kind", "cup")]
    result = campaign.run("words", "--accept", write_csv(campaign.root / "words.csv", words))
    assert result.exit_code == 0, result.output
    campaign.build()
    return campaign


def export_frames(campaign, directory, *options):
    result = campaign.run("export", "--format", "frames", "--out", directory, *options)
    assert result.exit_code == 0, result.output
    return directory


def compute_expected_frames(labels, split, rate):
    """Return the (video id, frame, time, class names) of each frame of `split`."""
    expected = []
    for video_id, duration, _ in (row for row in CATALOG if row[2] == split):
        times = [index / rate for index in range(int(duration * rate) + 2)]
        times = times[: len(select_frames(times, 0, duration))]
        names = [set() for _ in times]
        for label in labels[labels.video_id == video_id].fillna("").itertuples():
            name = f"{label.predicate} {label.object}".strip()
            for frame in select_frames(times, label.start_time, label.end_time):
                names[frame] |= {name, name.replace("mug", "cup")}
        expected += [(video_id, i, float(time), names[i]) for i, time in enumerate(times)]
    return expected


@given(
    st.lists(st.integers(1, 100), min_size=1, max_size=12),
    st.sampled_from(["1/1000", "1/3000", "1/90000", "1001/30000"]).map(Fraction),
    st.integers(0, 300),
    st.integers(0, 100),
)
def test_frame_range_matches_reference(tick_intervals, seconds_per_tick, start_ms, length_ms):
    ticks = list(accumulate(tick_intervals))
    (first,), (stop,) = FrameTimeline(np.array(ticks), seconds_per_tick).find_frame_ranges(
        np.array([start_ms]), np.array([start_ms + length_ms])
    )
    times = [tick * seconds_per_tick for tick in ticks]
    expected = select_frames(times, start_ms / 1000, (start_ms + length_ms) / 1000)
    assert list(range(first, stop)) == expected


def test_frame_ranges_match_documented_examples():
    timeline = FrameTimeline(np.arange(99), Fraction(1001, 30000))
    first, stop = timeline.find_frame_ranges(
        np.array([1000, 1010, 1010]), np.array([2000, 1030, 1010])
    )
    assert (first.tolist(), stop.tolist()) == ([30, 31, 30], [60, 32, 31])


@pytest.mark.parametrize(
    ("rate", "options"), [("30000/1001", []), ("29.97", ["--consensus"]), ("5", []), ("0.1", [])]
)
def test_table_and_matrix_match_reference(random_campaign, rate, options, tmp_path, monkeypatch):
    monkeypatch.setattr(frame_labels, "MAX_CHUNK_FRAMES", 17)
    export_frames(random_campaign, tmp_path, "--fps", rate, *options)
    labels = open_release(random_campaign.root).pandas("labels")
    labels = labels[labels.consensus] if options else labels
    class_names = pd.read_parquet(tmp_path / "classes.parquet").name.to_numpy()
    videos = pd.read_parquet(tmp_path / "videos.parquet")
    for split, name in [("train", "train"), ("held-out", "held_out")]:
        frames = pd.read_parquet(tmp_path / f"frames-{name}.parquet")
        assert [
            (row.video_id, row.frame, row.time, set(class_names[row.classes]))
            for row in frames.itertuples()
        ] == compute_expected_frames(labels, split, Fraction(rate))
        matrix = sparse.load_npz(tmp_path / f"frames-{name}.npz").toarray()
        assert matrix.shape == (len(frames), len(class_names))
        assert [np.flatnonzero(row).tolist() for row in matrix] == list(map(list, frames.classes))
        for video in videos[videos.split == name].itertuples():
            rows = frames.index[frames.video_id == video.video_id].tolist()
            assert rows == list(range(video.first_row, video.first_row + video.frame_count))


def test_class_table_is_independent_of_selection(random_campaign, tmp_path):
    whole = export_frames(random_campaign, tmp_path / "whole", "--fps", 1)
    part = export_frames(
        random_campaign, tmp_path / "part", "--fps", 1, "--split", "train", "--consensus"
    )
    assert (whole / "classes.parquet").read_bytes() == (part / "classes.parquet").read_bytes()
    assert {"only in D", "disputed"} <= set(pd.read_parquet(part / "classes.parquet").name)
    assert not list(part.glob("*held_out*"))


def test_datasets_loads_each_split_of_the_current_export(random_campaign, tmp_path):
    for rate, expected in [(1, {"train": 7, "held_out": 5}), (2, {"train": 12, "held_out": 9})]:
        directory = export_frames(random_campaign, tmp_path / "out", "--fps", rate, "--replace")
        dataset = datasets.load_dataset(str(directory), cache_dir=str(tmp_path / "cache"))
        assert dataset.num_rows == expected


def test_export_that_would_leave_an_outdated_split_is_rejected(random_campaign, tmp_path):
    files = read_directory_files(export_frames(random_campaign, tmp_path, "--fps", 1))
    options = ["--fps", 2, "--split", "train", "--replace"]
    result = random_campaign.run("export", "--format", "frames", "--out", tmp_path, *options)
    assert result.exit_code == 2
    assert "frames-held_out.*" in result.stderr
    assert read_directory_files(tmp_path) == files


def test_repeated_export_has_identical_bytes(random_campaign, tmp_path):
    files = read_directory_files(export_frames(random_campaign, tmp_path, "--fps", 5))
    assert read_directory_files(export_frames(random_campaign, tmp_path, "--fps", 5)) == files


def test_format_1_release_is_exported_as_test_split(tmp_path):
    release = REPOSITORY / "tests/format-1/1.0.0"
    options = ["--format", "frames", "--fps", 1, "--consensus", "--out", tmp_path]
    assert run_cli("export", release, *options).exit_code == 0
    assert sparse.load_npz(tmp_path / "frames-test.npz").nnz


@pytest.mark.parametrize(
    "options",
    [
        *(["--fps", rate] for rate in ("0", "-1", "1e999999999", "nan", "1/0", "1001", "fast")),
        ["--fps", "5", "--videos", "."],
        [],
    ],
)
def test_invalid_rate_is_rejected(random_campaign, options, tmp_path):
    result = random_campaign.run("export", "--format", "frames", "--out", tmp_path, *options)
    assert result.exit_code == 2
    assert "--fps" in result.stderr


@pytest.mark.parametrize(
    ("module", "limit"), [(frame_sampling, "MAX_FRAME_COUNT"), (frame_labels, "MAX_ACTIVE_CELLS")]
)
def test_oversized_export_is_rejected(random_campaign, module, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 100)
    result = random_campaign.run("export", "--format", "frames", "--out", tmp_path, "--fps", 30)
    assert result.exit_code == 2
    assert not list(tmp_path.iterdir())
