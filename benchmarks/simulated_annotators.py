"""Simulate annotators with known errors, by resampling the paper's labels."""

import tempfile
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import scenefold
from benchmarks.campaign import tile_paper_data, write_campaign

TRIPLET = ["subject", "predicate", "object"]


class Profile(NamedTuple):
    """The errors of one simulated annotator. Times are in seconds."""

    recall: float = 0.9
    time_offset: float = 0
    boundary_spread: float = 0.3
    unsupported: float = 0
    """The share of their labels that are invented."""
    coverage: float = 1
    """The share of each video that they watch."""


def load_paper_actions() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a catalog of the paper's videos, and their released labels with the `duration`."""
    catalog, rows = tile_paper_data(1)
    with tempfile.TemporaryDirectory() as directory:
        write_campaign(workspace := Path(directory, "paper"), catalog, rows)
        release = Path(scenefold.build(workspace).release)
        labels, videos = (
            pd.read_parquet(release / f"{name}.parquet") for name in ("labels", "videos")
        )
    actions = labels[["video_id", "start_time", "end_time", *TRIPLET]]
    return catalog, actions.merge(videos[["video_id", "duration"]])


def simulate_annotator(
    actions: pd.DataFrame, profile: Profile, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the rows that an annotator with `profile` writes for `actions`."""
    rows = actions[rng.random(len(actions)) < profile.recall]
    invented = rows.sample(frac=profile.unsupported / (1 - profile.unsupported), random_state=rng)
    invented["predicate"] = rng.choice(actions["predicate"].unique(), len(invented))
    rows = pd.concat([rows, invented], ignore_index=True)
    rows = rows[rows["start_time"] <= profile.coverage * rows["duration"]]
    errors = rng.normal(profile.time_offset, profile.boundary_spread, (2, len(rows)))
    last_time = np.floor(rows["duration"] * 10) / 10
    start_time = (rows["start_time"] + errors[0]).round(1).clip(0, last_time - 0.1).round(1)
    end_time = (rows["end_time"] + errors[1]).round(1).clip(start_time, last_time)
    end_time = end_time.where(rows["start_time"] < rows["end_time"], start_time)
    return rows.assign(start_time=start_time, end_time=end_time)


def simulate_campaign(
    actions: pd.DataFrame, profiles: Mapping[str, Profile], seed: int, per_video: int = 2
) -> pd.DataFrame:
    """Return the rows of the annotators in `profiles`, with a random `per_video` on each video."""
    rng = np.random.default_rng(seed)
    teams = np.array(list(combinations(profiles, per_video)))
    video_ids = rng.permutation(actions["video_id"].unique())
    team_by_video = teams[np.arange(len(video_ids)) % len(teams)]
    rows = {}
    for name, profile in profiles.items():
        assigned_ids = video_ids[(team_by_video == name).any(axis=1)]
        rows[name] = simulate_annotator(
            actions[actions["video_id"].isin(assigned_ids)], profile, rng
        )
    return pd.concat(rows, names=["annotator"]).reset_index("annotator").reset_index(drop=True)
