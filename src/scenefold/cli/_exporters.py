"""The function that exports each format of the `export` command, and prints a summary."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from scenefold.cli.terminal import show_progress_bar
from scenefold.core.errors import DataError, UsageError
from scenefold.core.text import format_count
from scenefold.evaluate.detection.classes import ActionClasses
from scenefold.export import writers
from scenefold.export.clips import ClipOptions, export_clips
from scenefold.export.expectation_suites import write_expectation_suites
from scenefold.export.frame_sampling import read_video_frames, sample_at_rate
from scenefold.export.output_directory import Writer, export_release
from scenefold.export.selection import Selection
from scenefold.logic.export import write_nltk, write_tptp
from scenefold.logic.lexicon import Lexicon
from scenefold.release.reader import Release


class ExportRequest(NamedTuple):
    """The arguments of the command."""

    selection: Selection
    output_directory: Path
    replace: bool
    frame_rate: Fraction | None
    clip_options: ClipOptions


def _export_selection(writer: Writer, request: ExportRequest) -> None:
    selection, output_directory = request.selection, request.output_directory
    paths = export_release(selection, writer, output_directory, request.replace)
    destination = paths[0] if len(paths) == 1 else f"{len(paths):,} files in {output_directory}"
    click.echo(f"Exported {selection.release.version} to {destination}")


def _export_whole_release(writer: Callable[[Release, Path], None], request: ExportRequest) -> None:
    _export_selection(lambda selection, directory: writer(selection.release, directory), request)


def _export_clips(request: ExportRequest) -> None:
    """Export the clips. Raises `DataError` after the summary if a video failed."""
    selection, output_directory, _, _, options = request
    classes = _build_classes(selection.release)
    with show_progress_bar() as report_progress:
        report = export_clips(selection, classes, output_directory, options, report_progress)
    for video_id, reason in report.errors_by_video.items():
        click.echo(f"Video {video_id} is omitted, because {reason}.", err=True)
    click.echo(
        f"Exported {selection.release.version} to {output_directory}: "
        + format_count(report.clip_count, "clip")
        + (f", {report.reused_count:,} from an earlier run" if report.reused_count else "")
    )
    _require_all_videos(len(report.errors_by_video), "run the command again")


def _export_frames(request: ExportRequest) -> None:
    """Export the labels at `request.frame_rate`, or if that is None, at the video files' frames."""
    # Imported lazily, because SciPy is slow to import.
    from scenefold.export.frame_labels import require_no_other_splits, write_frame_labels

    selection, output_directory, replace, frame_rate, _ = request
    if frame_rate is None and selection.video_directory is None:
        raise UsageError("--format frames needs --fps RATE, or --videos DIR for the files' frames.")
    frames = sample_at_rate(selection, frame_rate) if frame_rate else read_video_frames(selection)
    require_no_other_splits(frames, output_directory)
    classes = _build_classes(selection.release)
    export_release(
        selection, partial(write_frame_labels, frames, classes), output_directory, replace
    )
    click.echo(
        f"Exported {selection.release.version} to {output_directory}: "
        f"{format_count(frames.videos['frame_count'].to_numpy().sum(), 'frame')}, "
        f"{format_count(len(classes.class_terms), 'class')}"
    )
    _require_all_videos(len(selection.videos) - len(frames.videos), "export with --replace")


def _build_classes(release: Release) -> ActionClasses:
    """Return the classes of all labels of `release`, so that no selection changes their indices."""
    labels = release.arrow("labels", ["predicate", "object"])
    return ActionClasses(labels, Lexicon.from_release(release))


def _require_all_videos(omitted_count: int, remedy: str) -> None:
    if omitted_count:
        raise DataError(
            f"The export omits {omitted_count:,} of the selected videos. "
            f"Add or replace the files listed above, and {remedy}."
        )


EXPORTERS: dict[str, Callable[[ExportRequest], None]] = {
    "webvtt": partial(_export_selection, writers.export_webvtt),
    "elan": partial(_export_selection, writers.export_elan),
    "csv": partial(_export_selection, writers.export_csv),
    "activitynet": partial(_export_selection, writers.export_activitynet),
    "fiftyone": partial(_export_selection, writers.export_fiftyone),
    "clips": _export_clips,
    "frames": _export_frames,
    "tptp": partial(_export_whole_release, write_tptp),
    "nltk": partial(_export_whole_release, write_nltk),
    "great-expectations": partial(_export_whole_release, write_expectation_suites),
}
"""By format. `OPTIONS_BY_FORMAT` is separate, so that `--help` does not import this module."""
