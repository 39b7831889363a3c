"""Read one video's rows of a release, in any format."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.errors import UsageError
from scenefold.release.reader import Release


@dataclass(frozen=True, repr=False)
class _VideoView(Release):
    video_id: str = field(kw_only=True)

    def arrow(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """Read the video's rows of `table`, skipping the row groups of other videos."""
        path, stored_columns = self.path(table), self.schemas[table].columns
        if "video_id" in stored_columns:
            row_filter = pc.field("video_id") == self.video_id
        elif "label_id" in stored_columns:
            label_ids = self.arrow("labels", ["label_id"])["label_id"].combine_chunks()
            row_filter = pc.field("label_id").isin(label_ids)
        else:
            row_filter = None
        return pq.read_table(path, columns=columns, filters=row_filter, partitioning=None)


def select_video(release: Release, video_id: str) -> Release:
    """Return a view of `release` whose `arrow` method reads only the rows of `video_id`.

    Raises UsageError if `release` has no such video.
    """
    view = _VideoView(
        release.location, release.manifest, release._verified_files, video_id=video_id
    )
    if not isinstance(video_id, str) or not len(view.arrow("videos", ["video_id"])):
        example_id = release.arrow("videos", ["video_id"])["video_id"][0].as_py()
        raise UsageError(
            f"Release {release.version} has no video {video_id!r}. "
            f"Use a video_id of its videos table, such as {example_id!r}."
        )
    return view
