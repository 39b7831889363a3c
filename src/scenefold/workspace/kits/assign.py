"""Assign the selected videos to annotators and write their missing kit files."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from scenefold.core.errors import UsageError
from scenefold.core.files import build_unique_file_stems
from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.settings.kits import KitFormat
from scenefold.formats.elan.kit import ELAN_KIT_WRITER
from scenefold.formats.kit import Kit, KitVideo, KitWriter
from scenefold.formats.label_studio.kit import LABEL_STUDIO_KIT_WRITER
from scenefold.formats.spreadsheets.kit import WORKBOOK_KIT_WRITER
from scenefold.workspace import Workspace
from scenefold.workspace.assignments import load_assignments, save_assignments
from scenefold.workspace.kits.files import KITS_DIRECTORY, plan_missing_files, write_kit_files
from scenefold.workspace.kits.gains import load_expected_gains
from scenefold.workspace.kits.guidance import load_custom_instructions, load_suggested_terms
from scenefold.workspace.kits.planner import AssignmentPlanner, AssignmentRequest
from scenefold.workspace.kits.playable_videos import plan_playable_copies, write_playable_copies
from scenefold.workspace.videos.inventory import find_video_files

_KIT_WRITERS: dict[KitFormat, KitWriter] = {
    "xlsx": WORKBOOK_KIT_WRITER,
    "elan": ELAN_KIT_WRITER,
    "label-studio": LABEL_STUDIO_KIT_WRITER,
}

KitUploader = Callable[[Sequence[Kit], Mapping[str, set[str]]], None]
"""Sends kits to a server. It also receives the pending video ids of every annotator."""


class AssignmentInputs(NamedTuple):
    """The pipeline outputs that `assign_videos` needs."""

    selection: pa.Table
    """The `video_id` and `duration_ms` of the selected videos, in rank order."""
    submitted: pa.Table
    """The `annotator` and `video_id` pairs that have a submission."""
    reference_ids: Sequence[str] = ()
    """The selected videos that every annotator gets, to be scored against a reference."""


class AnnotatorWorkload(NamedTuple):
    """Totals over the selected videos that are assigned to one annotator."""

    annotator: str
    video_count: int
    minutes: float
    pending_count: int
    new_video_count: int
    new_file_count: int


class AssignmentResult(NamedTuple):
    """The result of `assign_videos`."""

    workloads: list[AnnotatorWorkload]
    """One for every annotator in `assignments.json`."""
    notes: list[str]
    """Messages about the requested videos that were skipped."""


def assign_videos(
    workspace: Workspace,
    inputs: AssignmentInputs,
    request: AssignmentRequest,
    kit_format: KitFormat | None = None,
    progress: ProgressCallback = ignore_progress,
    upload_kits: KitUploader | None = None,
) -> AssignmentResult:
    """Assign the selected videos as `request` asks, and write the annotators' missing kit files.

    A targeted request writes only the kits of the annotators who get videos. With `upload_kits`,
    the only files written are playable copies, and all kits are uploaded, even if they are not new.
    """
    kit_writer = _KIT_WRITERS[kit_format or workspace.settings.kits.format]
    settings = workspace.settings.kits
    instructions = load_custom_instructions(workspace)
    suggested_terms = load_suggested_terms(workspace)
    video_directory_name = _get_video_directory(workspace).name
    needs_unit_in_header = workspace.settings.reading.time_unit not in (None, "s")
    with workspace.lock("kits"):
        assignments = load_assignments(workspace.assignments)
        videos = _get_selected_videos(workspace, inputs.selection)
        durations = {video.id: video.duration_ms for video in videos.values()}
        planner = AssignmentPlanner(assignments, durations, inputs.submitted, request)
        gains = load_expected_gains(workspace) if request.best_count else None
        new_ids = planner.update_assignments(
            settings.annotators_per_video, inputs.reference_ids, gains
        )
        annotator_names = [
            name for name, ids in new_ids.items() if ids or upload_kits or not request.is_targeted
        ]

        planned_kits = {}
        # Include deselected videos, whose files may still be in a kit.
        stems = build_unique_file_stems(set(videos).union(*assignments.videos.values()))
        pending_videos_by_name = {}
        for name in annotator_names:
            pending_ids = planner.list_pending_ids(name)
            pending_videos_by_name[name] = [v for v in videos.values() if v.id in pending_ids]
        playable_names = (
            plan_playable_copies(chain(*pending_videos_by_name.values()), stems)
            if kit_writer.plays_in_browser
            else {}
        )
        for name, pending_videos in pending_videos_by_name.items():
            kit = Kit(
                name,
                pending_videos,
                video_directory_name,
                settings,
                instructions,
                suggested_terms,
                needs_unit_in_header,
                playable_names,
            )
            missing_files = plan_missing_files(workspace, assignments, kit, kit_writer, stems)
            planned_kits[name] = kit, {} if upload_kits else dict(missing_files)
        # Save first: if writing is interrupted, the next run writes the missing files.
        save_assignments(workspace.assignments, assignments)
        kits = [kit for kit, _ in planned_kits.values()]
        write_playable_copies(workspace.root / KITS_DIRECTORY, kits, progress)
        if upload_kits:
            upload_kits(kits, {name: planner.list_pending_ids(name) for name in assignments.videos})
        else:
            for index, (kit, files) in enumerate(planned_kits.values()):
                progress("Writing kits", index, len(annotator_names))
                write_kit_files(workspace, kit, files, kit_writer)

    def compute_workload(name: str) -> AnnotatorWorkload:
        assigned_ids = videos.keys() & assignments.videos[name]
        minutes = sum(videos[video_id].duration_ms for video_id in assigned_ids) / 60_000
        new_file_count = len(planned_kits[name][1]) if name in planned_kits else 0
        return AnnotatorWorkload(
            name,
            len(assigned_ids),
            minutes,
            len(planner.list_pending_ids(name)),
            len(new_ids.get(name, ())),
            new_file_count,
        )

    return AssignmentResult(list(map(compute_workload, assignments.videos)), planner.notes)


def _get_selected_videos(workspace: Workspace, selection: pa.Table) -> dict[str, KitVideo]:
    if not len(selection):
        raise UsageError("No video is selected. Relax the criteria under [select].")
    paths_by_id, video_directory = find_video_files(workspace), _get_video_directory(workspace)
    videos = {}
    for row in selection.select(["video_id", "duration_ms"]).to_pylist():
        video_id = row["video_id"]
        path = (
            paths_by_id[video_id].relative_to(video_directory).as_posix()
            if video_id in paths_by_id
            else f"{video_id}.mp4"
        )
        videos[video_id] = KitVideo(video_id, row["duration_ms"], path, paths_by_id.get(video_id))
    return videos


def _get_video_directory(workspace: Workspace) -> Path:
    return workspace.resolve_path(workspace.settings.videos.folder or "videos")
