"""Write the files in an annotator's `kits/` directory. Existing files are never overwritten."""

from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

from scenefold.core.files import escape_file_stem
from scenefold.formats.kit import Kit, KitWriter
from scenefold.workspace import Workspace
from scenefold.workspace.assignments import Assignments

KITS_DIRECTORY = "kits"


def plan_missing_files(
    workspace: Workspace,
    assignments: Assignments,
    kit: Kit,
    kit_writer: KitWriter,
    stems: dict[str, str],
) -> Iterator[tuple[str, Kit]]:
    """Yield a file name and partial kit for the videos of `kit` that no existing file covers.

    `stems` maps video ids to unique file stems. A multi-video file is recorded in `assignments`.
    """
    existing_names = {
        path.name for path in (workspace.root / KITS_DIRECTORY / kit.annotator).glob("*")
    }
    if kit_writer.has_file_per_video:
        for video in kit.videos:
            # The file has no hash suffix if it predates a video whose id differs only in case.
            name = stems[video.id] + kit_writer.suffix
            unhashed_name = escape_file_stem(video.id) + kit_writer.suffix
            if existing_names.isdisjoint({name, unhashed_name}):
                yield name, kit._replace(videos=[video])
        return
    video_ids_by_file = assignments.files.setdefault(kit.annotator, {})
    remaining_names = [
        name
        for name in video_ids_by_file
        if name in existing_names and name.endswith(kit_writer.suffix)
    ]
    covered_ids = {video_id for name in remaining_names for video_id in video_ids_by_file[name]}
    if videos := [video for video in kit.videos if video.id not in covered_ids]:
        # Names are never reused, so submitting a later file cannot overwrite an earlier one.
        candidate_names = (f"{kit.annotator}-{number}{kit_writer.suffix}" for number in count(1))
        submitted_names = (path.name for path in (workspace.submissions / kit.annotator).rglob("*"))
        used_names = set(map(str.casefold, (*video_ids_by_file, *existing_names, *submitted_names)))
        name = next(name for name in candidate_names if name.casefold() not in used_names)
        video_ids_by_file[name] = [video.id for video in videos]
        yield name, kit._replace(videos=videos)


def write_kit_files(
    workspace: Workspace, kit: Kit, kits_by_file_name: dict[str, Kit], kit_writer: KitWriter
) -> None:
    """Write `kits_by_file_name` and the format's companion files to the annotator's kit directory.

    Also creates the annotator's directory in `submissions/`. Overwrites no existing file.
    """
    kit_directory = workspace.root / KITS_DIRECTORY / kit.annotator
    (workspace.submissions / kit.annotator).mkdir(parents=True, exist_ok=True)
    if not kit.videos:
        return
    kit_directory.mkdir(parents=True, exist_ok=True)
    for name, partial_kit in kits_by_file_name.items():
        _create_file_exclusively(kit_directory / name, kit_writer.render_template(partial_kit))
    for name, content in kit_writer.render_companion_files(kit).items():
        if not (kit_directory / name).exists():
            _create_file_exclusively(kit_directory / name, content)
        elif kits_by_file_name:
            _write_new_revision(kit_directory / name, content)


def _write_new_revision(original_path: Path, content: bytes) -> None:
    """Write `content` under the next numbered name, unless it equals the latest revision.

    Earlier revisions are preserved, because the lab may have edited them.
    """
    numbered_paths = (
        original_path.with_stem(f"{original_path.stem}-{number}") for number in count(2)
    )
    revisions = [original_path, *takewhile(Path.exists, numbered_paths)]
    if revisions[-1].read_bytes() != content:
        _create_file_exclusively(
            original_path.with_stem(f"{original_path.stem}-{len(revisions) + 1}"), content
        )


def _create_file_exclusively(path: Path, content: bytes) -> None:
    """Create `path` with `content`. Fail if it exists, and delete it if the write fails."""
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
