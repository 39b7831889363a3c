"""Decide which annotators each video needs, and update the assignments in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from scenefold.core.errors import UsageError
from scenefold.core.text import format_count, format_list, normalize_text
from scenefold.stages.ingest.annotator_columns import is_unmapped_name
from scenefold.workspace.assignments import Assignments
from scenefold.workspace.kits.balance import balance_assignments
from scenefold.workspace.kits.names import is_portable_name, parse_annotator_names

_MAX_LISTED_VIDEOS = 5


class AssignmentRequest(NamedTuple):
    """The options of `scenefold kits` that choose annotators and videos."""

    annotators: Sequence[str] | None = None
    """Who may get videos. None means everyone with assignments or submissions, unless withdrawn."""
    withdrawn_annotators: Sequence[str] = ()
    """Their pending videos are reassigned."""
    redo_submitted: bool = False
    """Whether the videos that `withdrawn_annotators` have submitted get a further annotator."""
    video_ids: Sequence[str] = ()
    """The videos that get a further annotator."""
    best_count: int | None = None
    """The number of videos, chosen by expected gain, that get a further annotator."""
    is_targeted: bool = False
    """Whether other videos are left as they are, even if they lack annotators."""


class AssignmentPlanner:
    """Applies one `request` to `assignments`, in place.

    `durations` has the selected videos in rank order, and `submitted` the `annotator` and
    `video_id` of each submission. A submission counts like an assignment, whoever made it.
    """

    def __init__(
        self,
        assignments: Assignments,
        durations: Mapping[str, int],
        submitted: pa.Table,
        request: AssignmentRequest,
    ) -> None:
        self._assignments, self._durations, self._request = assignments, durations, request
        self._submitted_ids: dict[str, set[str]] = {}
        for row in submitted.to_pylist():
            if not is_unmapped_name(row["annotator"]):
                self._submitted_ids.setdefault(row["annotator"], set()).add(row["video_id"])
        self._withdrawn_names = list(map(normalize_text, request.withdrawn_annotators))
        self.annotators = self._resolve_annotators()
        """The annotators who may get videos."""
        self.notes: list[str] = []
        """Messages about the requested videos that were skipped."""

    def list_pending_ids(self, name: str) -> set[str]:
        """Return the selected videos that are assigned to `name` and not yet submitted."""
        assigned_ids = self._durations.keys() & self._assignments.videos.get(name, ())
        return assigned_ids - self._submitted_ids.get(name, set())

    def update_assignments(
        self, annotators_per_video: int, reference_ids: Collection[str], gains: pa.Table | None
    ) -> dict[str, set[str]]:
        """Apply the request, and return the newly assigned video ids of each of `annotators`.

        Unless it is targeted, everyone gets `reference_ids`. `gains` is from `load_expected_gains`.
        """
        assignments, request = self._assignments, self._request
        previous = self._group_annotators()
        self._withdraw_annotators()
        previous_ids = {name: self.list_pending_ids(name) for name in self.annotators}
        if not request.is_targeted:
            self._assign_videos(dict.fromkeys(self.annotators, reference_ids))
        existing, pending = self._group_annotators(), self._group_pending_annotators()

        target_counts = self._compute_target_counts(annotators_per_video, previous, existing)
        additional_ids = self._filter_requested_videos(existing, pending)
        if gains is not None:
            additional_ids += self._select_best_videos(gains, previous, set(additional_ids))
        for video_id in additional_ids:
            target_counts[video_id] = max(target_counts[video_id], len(existing[video_id])) + 1
            assignments.annotator_counts[video_id] = target_counts[video_id]

        # A further round starts from the work that remains, not from the whole campaign's.
        workload = pending if request.is_targeted else existing
        new_ids = balance_assignments(
            self._durations, existing, self.annotators, target_counts, workload
        )
        self._assign_videos(
            {name: ids for name, ids in new_ids.items() if ids or not request.is_targeted}
        )
        return {name: self.list_pending_ids(name) - ids for name, ids in previous_ids.items()}

    def _compute_target_counts(
        self,
        annotators_per_video: int,
        previous: Mapping[str, set[str]],
        existing: Mapping[str, set[str]],
    ) -> dict[str, int]:
        """Return how many annotators each video needs, given those before and after withdrawals.

        An earlier further annotator is replaced only if someone is free.
        """
        target_counts, unreplaced_ids = {}, []
        for video_id in self._durations:
            count = max(annotators_per_video, self._assignments.annotator_counts.get(video_id, 0))
            if self._request.is_targeted:  # Only replace the annotators who were withdrawn.
                count = min(count, len(previous[video_id]))
            max_count = max(annotators_per_video, len(existing[video_id].union(self.annotators)))
            target_counts[video_id] = min(count, max_count)
            if count > max_count:
                unreplaced_ids.append(video_id)
        if unreplaced_ids:
            self.notes.append(
                f"Nobody is free to be the further annotator of {_format_ids(unreplaced_ids)}. "
                "Name someone else with --annotators, and the videos with --add-annotator-to."
            )
        return target_counts

    def _resolve_annotators(self) -> list[str]:
        known_names = {*self._assignments.videos, *self._submitted_ids}
        for name in self._withdrawn_names:
            if name not in known_names:
                raise UsageError(
                    f"{name} has no assignments or submissions. Check the name in assignments.json."
                )
        names = self._request.annotators
        if names is None:
            active_names = known_names - {*self._assignments.withdrawn, *self._withdrawn_names}
            names = sorted(filter(is_portable_name, active_names))
        names = parse_annotator_names(names, known_names)
        if name := min({*names} & {*self._withdrawn_names}, default=""):
            raise UsageError(f"{name} cannot both give up and get videos. Omit it in --annotators.")
        return names

    def _withdraw_annotators(self) -> None:
        """Reduce the withdrawn annotators' assignments to the videos that they have submitted."""
        assignments = self._assignments
        for name in assignments.videos.keys() & self._withdrawn_names:
            submitted_ids = self._submitted_ids.get(name, set())
            assignments.videos[name] = sorted(submitted_ids.intersection(assignments.videos[name]))
        assignments.withdrawn = sorted(
            {*assignments.withdrawn, *self._withdrawn_names} - {*self.annotators}
        )

    def _assign_videos(self, ids_by_annotator: Mapping[str, Iterable[str]]) -> None:
        """Add `ids_by_annotator` to the assignments, with the videos that each has submitted."""
        videos = self._assignments.videos
        for name in sorted(ids_by_annotator):
            submitted_ids = self._durations.keys() & self._submitted_ids.get(name, ())
            videos[name] = sorted({*videos.get(name, ()), *submitted_ids, *ids_by_annotator[name]})

    def _group_annotators(self) -> dict[str, set[str]]:
        return self._group_by_video(
            [*self._assignments.videos.items(), *self._submitted_ids.items()]
        )

    def _group_pending_annotators(self) -> dict[str, set[str]]:
        return self._group_by_video((name, self.list_pending_ids(name)) for name in self.annotators)

    def _group_by_video(self, pairs: Iterable[tuple[str, Iterable[str]]]) -> dict[str, set[str]]:
        """Invert `pairs` of an annotator and video ids into each selected video's annotators."""
        names_by_video: dict[str, set[str]] = {video_id: set() for video_id in self._durations}
        for name, video_ids in pairs:
            for video_id in names_by_video.keys() & video_ids:
                names_by_video[video_id].add(name)
        return names_by_video

    def _filter_requested_videos(
        self, existing: Mapping[str, set[str]], pending: Mapping[str, set[str]]
    ) -> list[str]:
        """Return the videos that the request names or redoes, and that can get another annotator.

        A video that got one earlier is skipped while it is pending, so that a repeated command
        assigns nothing. Raises `UsageError` for an unknown id, or if no video has a free annotator.
        """
        ids = set(self._request.video_ids)
        if unknown_ids := ids - self._durations.keys():
            raise UsageError(
                f"Not among the selected videos: {_format_ids(unknown_ids)}. Check the ids."
            )
        for name in self._withdrawn_names if self._request.redo_submitted else ():
            ids |= self._durations.keys() & self._submitted_ids.get(name, ())
        pending_ids = set(filter(pending.get, ids & self._assignments.annotator_counts.keys()))
        if pending_ids:
            self.notes.append(
                f"Skipped {_format_ids(pending_ids)}: a further annotator is already assigned, and "
                "work is pending."
            )
        if full_ids := {
            video_id
            for video_id in ids - pending_ids
            if existing[video_id].issuperset(self.annotators)
        }:
            message = (
                f"Every annotator already has {_format_ids(full_ids)}. "
                "Name someone else with --annotators."
            )
            if full_ids == ids:
                raise UsageError(message)
            self.notes.append(message)
        return sorted(ids - pending_ids - full_ids)

    def _select_best_videos(
        self, gains: pa.Table, existing: Mapping[str, set[str]], excluded_ids: set[str]
    ) -> list[str]:
        """Return the first `best_count` videos of `gains` that can get another annotator.

        A video with more annotators than its estimate has seen is skipped: their pending or unbuilt
        work will realize that gain. Raises `UsageError` if no video remains.
        """
        ids = [
            video_id
            for video_id, annotator_count in zip(*gains.to_pydict().values(), strict=True)
            if video_id in existing
            and video_id not in excluded_ids
            and len(existing[video_id]) <= annotator_count
            and not existing[video_id].issuperset(self.annotators)
        ][: self._request.best_count]
        explanation = (
            "already have every annotator, or work that is pending or not yet built. "
            "Name someone else with --annotators, or build again after the next submissions."
        )
        if not ids:
            raise UsageError(f"The videos that would gain {explanation}")
        if len(ids) != self._request.best_count:
            self.notes.append(
                f"Only {format_count(len(ids), 'video')} can gain. Any others {explanation}"
            )
        return ids


def _format_ids(video_ids: Collection[str]) -> str:
    return format_list(sorted(video_ids), _MAX_LISTED_VIDEOS)
