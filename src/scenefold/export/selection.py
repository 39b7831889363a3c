"""Select the videos and labels of a release that an export contains."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import map_distinct, set_columns
from scenefold.core.errors import UsageError
from scenefold.core.split_names import sanitize_split_names
from scenefold.release.migration import fetch_current_file, read_current_table
from scenefold.release.reader import Release
from scenefold.release.slices import find_slice_boundaries, read_slices
from scenefold.release.split_filter import filter_by_split, load_videos_with_split
from scenefold.workspace.videos.inventory import group_directory_files_by_id


@dataclass(frozen=True)
class Selection:
    """The part of `release` to export, and the location of its video files."""

    release: Release
    split: str | None = None
    """The only split to export, or None for all of them."""
    is_consensus_only: bool = False
    video_directory: Path | None = None

    @cached_property
    def videos(self) -> pa.Table:
        """The selected rows of the videos table. In a format 1 release, `split` is null.

        Raises `UsageError` if the release has no such split.
        """
        selected_ids = filter_by_split(load_videos_with_split(self.release), self.split)["video_id"]
        videos = read_current_table(self.release, "videos")
        return videos.filter(pc.is_in(videos["video_id"], selected_ids))

    def list_videos_with_split_names(self) -> pa.Table:
        """Return `videos`, with the name under which `datasets` loads each one's `split`."""
        videos = load_videos_with_split(self.release)
        names = sanitize_split_names(videos["split"].unique().to_pylist())
        videos = filter_by_split(videos, self.split)
        return set_columns(videos, split=map_distinct(videos["split"], names.get, pa.string()))

    def iter_label_batches(self) -> Iterator[pa.Table]:
        """Yield the selected labels in the current format, in batches that never split a video.

        There is at least one batch, and any batch may be empty.
        """
        path = fetch_current_file(self.release, "labels")
        for labels in read_slices(path, find_slice_boundaries(path)):
            is_selected = pc.is_in(labels["video_id"], self.videos["video_id"])
            if self.is_consensus_only:
                is_selected = pc.and_(is_selected, labels["consensus"])
            yield labels.filter(is_selected)

    def find_video_files(self) -> dict[str, Path]:
        """Map the id of each selected video that has a file in `video_directory` to that file.

        Raises `UsageError` if `video_directory` is None, does not exist or has no such file.
        """
        if self.video_directory is None:
            raise UsageError("This format needs the video files. Pass --videos DIR.")
        if not self.video_directory.is_dir():
            raise UsageError(
                f"The video directory {self.video_directory} does not exist. Pass --videos DIR."
            )
        paths_by_id = group_directory_files_by_id(self.video_directory.absolute())
        video_ids = self.videos["video_id"].to_pylist()
        found_ids = [video_id for video_id in video_ids if video_id in paths_by_id]
        if not found_ids:
            raise UsageError(
                f"{self.video_directory} has no file of a selected video, such as "
                f"{video_ids[0]}.mp4. Pass the directory of the videos with --videos."
            )
        return {video_id: paths_by_id[video_id][0] for video_id in found_ids}
