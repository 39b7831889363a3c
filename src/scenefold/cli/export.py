"""The `export` command."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Literal

import click
from click.core import ParameterSource

from scenefold.cli.terminal import EXISTING_DIRECTORY, out_option
from scenefold.export import OPTIONS_BY_FORMAT

MIN_FRAME_RATE, MAX_FRAME_RATE = 0.001, 1000
"""Label times are whole milliseconds, so a higher rate adds no information."""
MAX_DEFAULT_WORKERS = 16
_VIDEO_FORMATS = ("clips", "frames", "fiftyone")
"""The formats for which `--videos` defaults to the workspace's directory."""
_X264_PRESETS = (
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow",
)  # fmt: skip


def _parse_frame_rate(text: str) -> Fraction:
    """Parse a number or a ratio. Raises `ValueError`, which Click reports, if `text` is invalid."""
    numerator, is_ratio, denominator = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        rate = float(numerator) / float(denominator if is_ratio else 1)
        if MIN_FRAME_RATE <= rate <= MAX_FRAME_RATE:
            return Fraction(rate).limit_denominator(100_000)
    raise ValueError(
        f"{text!r} is not a number from {MIN_FRAME_RATE} to {MAX_FRAME_RATE}, such as 25 or "
        "30000/1001."
    )


@click.command()
@click.argument("location", metavar="RELEASE")
@click.option(
    "--format", type=click.Choice(list(OPTIONS_BY_FORMAT), case_sensitive=False), required=True
)
@out_option
@click.option("--split", metavar="NAME", help="Export only the videos of this split.")
@click.option("--consensus", is_flag=True, help="Exclude the labels that lack consensus.")
@click.option(
    "--videos",
    metavar="DIR",
    type=EXISTING_DIRECTORY,
    help="The directory of video files. Default, except for activitynet: that of the workspace.",
)
@click.option(
    "--fps",
    metavar="RATE",
    type=_parse_frame_rate,
    help="frames: frames per second, such as 5 or 30000/1001. Default: the video files' frames.",
)
@click.option(
    "--per",
    type=click.Choice(["label", "scene"]),
    default="label",
    show_default=True,
    help="clips: what each file contains.",
)
@click.option(
    "--crf",
    type=click.IntRange(0, 51),
    default=18,
    show_default=True,
    help="clips: the H.264 constant rate factor. Lower is better and larger.",
)
@click.option(
    "--preset",
    metavar="NAME",
    type=click.Choice(_X264_PRESETS),
    default="veryfast",
    show_default=True,
    help="clips: the x264 preset, from ultrafast to veryslow.",
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    help=f"clips: ffmpeg processes at once.  [default: one per core, up to {MAX_DEFAULT_WORKERS}]",
)
@click.option("--replace", is_flag=True, help="Overwrite files in DIR whose content differs.")
def export(
    location: str,
    format: str,
    out: Path,
    split: str | None,
    consensus: bool,
    videos: Path | None,
    fps: Fraction | None,
    per: Literal["label", "scene"],
    crf: int,
    preset: str,
    workers: int | None,
    replace: bool,
) -> None:
    """Write a release in another tool's format.

    webvtt shows the labels as subtitles. elan and csv files can be corrected and resubmitted.
    activitynet is for temporal action localisation, tptp and nltk for provers and model checkers.
    fiftyone writes temporal detections, and needs the video files.
    great-expectations writes a suite for each table.

    For training, clips cuts a video file per label or scene, and frames writes the classes of every
    frame. Both exit with status 1 if they omit a missing or corrupt video.

    RELEASE is a release directory or s3:// URL. For a workspace or a directory of releases, the
    latest release is used.
    """
    from loky import cpu_count

    from scenefold.cli._exporters import EXPORTERS, ExportRequest
    from scenefold.export.clips import ClipOptions
    from scenefold.export.selection import Selection
    from scenefold.release.reader import open_release
    from scenefold.workspace.videos.clip_cutter import EncoderOptions

    _reject_unsupported_options(format)
    if fps and videos:
        raise click.UsageError("--fps and --videos both define the frames. Pass only one of them.")
    release = open_release(location)
    if videos is None and fps is None and format in _VIDEO_FORMATS:
        videos = _find_video_directory(location)
    selection = Selection(release, split, consensus, videos)
    worker_count = workers or min(cpu_count(), MAX_DEFAULT_WORKERS)
    clip_options = ClipOptions(per, EncoderOptions(crf, preset), worker_count, replace)
    EXPORTERS[format](ExportRequest(selection, out, replace, fps, clip_options))


def _reject_unsupported_options(format: str) -> None:
    """Raise `click.UsageError` if the command line has an option that `format` does not take."""
    context = click.get_current_context()
    for option in context.params:
        formats = [name for name, options in OPTIONS_BY_FORMAT.items() if option in options]
        is_specified = context.get_parameter_source(option) is not ParameterSource.DEFAULT
        is_common = option in ("location", "format", "out", "replace")
        if is_specified and not is_common and format not in formats:
            raise click.UsageError(
                f"--{option} does not apply to --format {format}. "
                f"Omit it, or use one of these formats: {', '.join(formats)}."
            )


def _find_video_directory(location: str) -> Path | None:
    """Return the configured video directory if `location` is a workspace that has one."""
    from scenefold.workspace import SETTINGS_FILE, Workspace

    if not Path(location, SETTINGS_FILE).is_file():
        return None
    workspace = Workspace.open(location)
    directory = workspace.settings.videos.folder
    return None if directory is None else workspace.resolve_path(directory)
