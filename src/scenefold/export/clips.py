"""Export a video file per label or scene, as a video folder that `datasets` loads."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from scenefold.core.arrays import set_columns
from scenefold.core.errors import UsageError
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.joins import left_join
from scenefold.core.progress import ProgressCallback
from scenefold.export.card import CARD_FILE, render_card
from scenefold.export.classes import CLASSES_FILE, Classes, write_class_table
from scenefold.export.clip_scheduler import Clip, ClipScheduler
from scenefold.export.clip_table import list_label_clips, list_scene_clips
from scenefold.export.journal import Journal, JournalEntry, open_journal
from scenefold.export.selection import Selection
from scenefold.release.storage import require_outside_releases
from scenefold.workspace.videos.clip_cutter import CUTTER_VERSION, EncoderOptions
from scenefold.workspace.videos.inventory import get_file_fingerprint

METADATA_FILE = "metadata.parquet"

_CARD_CONTENT = f"""\
Each split is a directory of clips, which its `{METADATA_FILE}` describes. `classes` has row
indices of `{CLASSES_FILE}`. The clips are subject to the licence of their source videos.

`datasets` caches the clips' absolute paths. If you move or copy this directory after loading it,
load it once with `download_mode="force_redownload"`."""


class ClipOptions(NamedTuple):
    """The options of the `clips` format."""

    unit: Literal["label", "scene"]
    encoder: EncoderOptions
    worker_count: int
    replace: bool


class ClipReport(NamedTuple):
    """The result of an export."""

    clip_count: int
    """The number of clips in the metadata."""
    reused_count: int
    """How many of them an earlier run had cut."""
    errors_by_video: dict[str, str]
    """The reason why each omitted video is not in the metadata."""


def export_clips(
    selection: Selection,
    classes: Classes,
    output_directory: Path,
    options: ClipOptions,
    report_progress: ProgressCallback,
) -> ClipReport:
    """Cut the clips of `selection` that `output_directory` lacks, and write their metadata.

    Raises `UsageError` before changing any file if the directory has another export, or a user's
    file under a name that this export needs, unless `options.replace` is true.
    """
    list_clips = list_label_clips if options.unit == "label" else list_scene_clips
    splits_by_video = selection.list_videos_with_split_names().select(["video_id", "split"])
    table = left_join(list_clips(selection, classes), splits_by_video, ["video_id"])
    table = set_columns(
        table, name=pc.binary_join_element_wise(table["split"], table["file_name"], "/")
    )
    splits = sorted(splits_by_video["split"].unique().to_pylist())
    paths_by_video = selection.find_video_files()
    _require_safe_directory(output_directory, splits, selection)
    clips_by_video = _plan_clips(table, paths_by_video, options.encoder)
    errors_by_video = {
        video_id: f"{selection.video_directory} has no file for it"
        for video_id in table["video_id"].unique().to_pylist()
        if video_id not in paths_by_video
    }
    with open_journal(output_directory) as journal:
        names = [CARD_FILE, CLASSES_FILE, *(f"{split}/{METADATA_FILE}" for split in splits)]
        names += table["name"].to_pylist()
        existing_entries = _find_existing_entries(journal, names, options.replace, report_progress)
        entries = {
            clip.name: entry
            for clips in clips_by_video.values()
            for clip in clips
            if (entry := existing_entries.get(clip.name)) and entry.inputs_hash == clip.inputs_hash
        }
        reused_names = set(entries)
        _update_settings(
            journal, _format_settings(selection, options), reused_names, options.replace
        )
        errors_by_video |= _cut_missing_clips(
            journal, clips_by_video, paths_by_video, entries, options, report_progress
        )
        failed_ids = pa.array(errors_by_video, pa.string())
        table = table.filter(pc.invert(pc.is_in(table["video_id"], failed_ids)))
        _write_metadata(journal, table, splits, entries)
        _write_file(journal, CLASSES_FILE, partial(write_class_table, classes))
        _write_card(journal, selection)
    reused_count = len(reused_names.intersection(table["name"].to_pylist()))
    return ClipReport(len(table), reused_count, dict(sorted(errors_by_video.items())))


def _require_safe_directory(directory: Path, splits: list[str], selection: Selection) -> None:
    """Raise `UsageError` if clips would be written into a release or among the source videos."""
    for path in (directory, *(directory / split for split in splits)):
        require_outside_releases(path, "Choose another --out.")
        if selection.video_directory and path.resolve().is_relative_to(
            selection.video_directory.resolve()
        ):
            raise UsageError(
                f"{path} is in the video directory {selection.video_directory}, where clips would "
                "count as source videos. Choose another --out."
            )


def _plan_clips(
    table: pa.Table, paths_by_video: Mapping[str, Path], encoder: EncoderOptions
) -> dict[str, list[Clip]]:
    """Return the clips of each video of `table` that has a file."""
    fingerprints = {
        video_id: get_file_fingerprint(path.resolve()) for video_id, path in paths_by_video.items()
    }
    clips_by_video = defaultdict(list)
    spans = convert_to_milliseconds(table).select(["video_id", "name", "start_ms", "end_ms"])
    for video_id, name, start_ms, end_ms in zip(*spans.to_pydict().values(), strict=True):
        if video_id in fingerprints:
            inputs = f"{CUTTER_VERSION} {encoder} {start_ms} {end_ms} {fingerprints[video_id]}"
            clip = Clip(name, xxh3_128_hexdigest(inputs.encode()), start_ms, end_ms)
            clips_by_video[video_id].append(clip)
    return clips_by_video


def _find_existing_entries(
    journal: Journal, names: list[str], replace: bool, report_progress: ProgressCallback
) -> dict[str, JournalEntry]:
    """Return the entry of each of `names` that an earlier run wrote.

    Raises `UsageError` if one of `names` is any other file, unless `replace` is true.
    """
    entries = {}
    for index, name in enumerate(names):
        report_progress("Checking existing clips", index, len(names))
        if entry := journal.find_entry(name):
            entries[name] = entry
        elif not replace and os.path.lexists(journal.directory / name):
            raise UsageError(
                f"{journal.directory / name} was modified or not written by this export, so "
                "nothing was written. Move it, export to another directory, or pass --replace."
            )
    return entries


def _format_settings(selection: Selection, options: ClipOptions) -> str:
    """Describe the release and the options that all splits of one directory must share."""
    release = selection.release
    release_hash = xxh3_64_hexdigest(repr(sorted(release.manifest.files.items())).encode())
    return (
        f"release {release.version} ({release_hash}) with --per {options.unit} "
        f"--crf {options.encoder.crf} --preset {options.encoder.preset}"
        + (" --consensus" if selection.is_consensus_only else "")
    )


def _update_settings(
    journal: Journal, settings: str, reused_names: set[str], replace: bool
) -> None:
    """Store `settings`, and delete the unmodified files of other settings, except `reused_names`.

    That includes unselected splits, whose videos may now be in another split. Raises `UsageError`
    if the directory has other settings and `replace` is false.
    """
    if (previous_settings := journal.read_settings()) not in (None, settings):
        if not replace:
            raise UsageError(
                f"{journal.directory} has clips of {previous_settings}, so nothing was written. "
                "Export to another directory, or pass --replace."
            )
        for name in journal.list_recorded_names():
            if name not in reused_names and journal.find_entry(name):
                (journal.directory / name).unlink()
    journal.write_settings(settings)


def _cut_missing_clips(
    journal: Journal,
    clips_by_video: Mapping[str, list[Clip]],
    paths_by_video: Mapping[str, Path],
    entries: dict[str, JournalEntry],
    options: ClipOptions,
    report_progress: ProgressCallback,
) -> dict[str, str]:
    """Cut and add the clips that `entries` lacks, and return the error of each failed video."""
    total_count = sum(map(len, clips_by_video.values()))

    def add_entries(new_entries: list[JournalEntry]) -> None:
        entries.update({entry.name: entry for entry in new_entries})
        report_progress(f"Cut {len(entries):,} of {total_count:,} clips", len(entries), total_count)

    add_entries([])
    missing_clips_by_path = {
        paths_by_video[video_id]: missing_clips
        for video_id, clips in clips_by_video.items()
        if (missing_clips := [clip for clip in clips if clip.name not in entries])
    }
    scheduler = ClipScheduler(journal, options.encoder, options.worker_count, add_entries)
    reasons_by_path = scheduler.cut_videos(missing_clips_by_path)
    return {
        video_id: f"{path} is unusable: {reasons_by_path[path]}"
        for video_id, path in paths_by_video.items()
        if path in reasons_by_path
    }


def _write_metadata(
    journal: Journal, table: pa.Table, splits: list[str], entries: Mapping[str, JournalEntry]
) -> None:
    """Write the rows of `table` to the metadata file of their split, for each of `splits`."""
    row_entries = [entries[name] for name in table["name"].to_pylist()]
    table = set_columns(
        table,
        first_frame=pa.array([entry.first_frame for entry in row_entries], pa.int32()),
        frame_count=pa.array([entry.frame_count for entry in row_entries], pa.int32()),
    )
    for split in splits:
        rows = table.filter(pc.equal(table["split"], split)).drop_columns(["split", "name"])
        if len(rows):
            _write_file(journal, f"{split}/{METADATA_FILE}", partial(pq.write_table, rows))
        else:  # `datasets` cannot load an empty split.
            (journal.directory / split / METADATA_FILE).unlink(missing_ok=True)


def _write_card(journal: Journal, selection: Selection) -> None:
    """Write the card, with every split that this run or one with equal settings has exported."""
    patterns_by_split = {
        split: [name, f"{split}/*.mp4"]
        for name in journal.list_recorded_names()
        for split, _, file_name in [name.partition("/")]
        if file_name == METADATA_FILE and journal.find_entry(name)
    }
    # `datasets` caches the absolute path of each clip, under only the directory's base name.
    cache_key = journal.directory.resolve().as_uri()
    card = render_card(selection, journal.directory, patterns_by_split, _CARD_CONTENT, cache_key)
    _write_file(journal, CARD_FILE, lambda path: path.write_bytes(card.encode()))


def _write_file(journal: Journal, name: str, write_content: Callable[[Path], object]) -> None:
    """Create the file `name` with `write_content`, and record it in `journal`."""
    with journal.create_temporary_directory() as directory:
        write_content(directory / "file")
        journal.install_file(directory / "file", [JournalEntry(name)])
