"""Greedy video assignment that balances duration per annotator and overlap per annotator pair."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from scenefold.core.errors import UsageError

# Below 1, so that equal workload takes priority: a new annotator catches up before pairs balance.
_PAIR_WEIGHT = 0.5


def balance_assignments(
    durations: Mapping[str, int],
    existing_annotators: Mapping[str, Collection[str]],
    annotators: Sequence[str],
    target_counts: Mapping[str, int],
    workload_annotators: Mapping[str, Collection[str]],
) -> dict[str, list[str]]:
    """Return the video ids to newly assign to each of `annotators`.

    `durations` maps video ids to durations. `existing_annotators` maps them to the annotators who
    are already assigned or have submitted, `workload_annotators` to those of them whose workload
    the video is part of, and `target_counts` to the total number of annotators that they need. The
    longest videos are assigned first, so that short ones can correct the remaining imbalance.
    Raises `UsageError` if there are too few annotators.
    """
    sorted_names = sorted(annotators)
    index_by_name = {name: index for index, name in enumerate(sorted_names)}
    total_durations = np.zeros(len(sorted_names))
    shared_durations = np.zeros((len(sorted_names), len(sorted_names)))

    def add_assignment(index: int, assigned_indices: list[int], duration: int) -> None:
        total_durations[index] += duration
        for other_index in assigned_indices:
            shared_durations[index, other_index] += duration
            shared_durations[other_index, index] += duration
        assigned_indices.append(index)

    indices_by_video: dict[str, list[int]] = {video_id: [] for video_id in durations}
    for video_id, duration in durations.items():
        for name in sorted(index_by_name.keys() & workload_annotators[video_id]):
            add_assignment(index_by_name[name], indices_by_video[video_id], duration)

    new_video_ids: dict[str, list[str]] = {name: [] for name in sorted_names}
    for video_id in sorted(durations, key=lambda video_id: (-durations[video_id], video_id)):
        names, assigned_indices = existing_annotators[video_id], indices_by_video[video_id]
        excluded_indices = [index_by_name[name] for name in names if name in index_by_name]
        required_count = target_counts[video_id] - len(names)
        if required_count > len(sorted_names) - len(excluded_indices):
            raise UsageError(
                f"Video {video_id} needs {target_counts[video_id]} different annotators. "
                "Name more with --annotators, or lower `annotators_per_video` under [kits]."
            )
        for _ in range(required_count):
            cost = total_durations.copy()
            for other_index in assigned_indices:
                cost += _PAIR_WEIGHT * shared_durations[other_index]
            cost[excluded_indices + assigned_indices] = np.inf
            index = int(cost.argmin())
            add_assignment(index, assigned_indices, durations[video_id])
            new_video_ids[sorted_names[index]].append(video_id)
    return new_video_ids
