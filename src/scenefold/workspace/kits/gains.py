"""Read from the last build how many labels one more annotator would add to each video."""

import pyarrow as pa
import pyarrow.parquet as pq

from scenefold.core.errors import UsageError
from scenefold.core.schemas import get_schema
from scenefold.workspace import Workspace


def load_expected_gains(workspace: Workspace) -> pa.Table:
    """Return `video_id` and `annotators` of the annotated videos, by descending gain.

    Until videos have two annotators there is no estimate, and the label count decides. Raises
    `UsageError` if there is no build, or if it has no annotated video.
    """
    try:
        videos = pq.read_table(workspace.build / get_schema("completeness_videos").file_name)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"The videos are chosen from the last build. Run `scenefold build {workspace.root}` "
            "first."
        ) from error
    if not len(videos):
        raise UsageError(
            "The last build has no annotated video. Build after the first submissions."
        )
    order = [("expected_gain", "descending"), ("labels", "descending"), ("video_id", "ascending")]
    return videos.sort_by(order).select(["video_id", "annotators"])
