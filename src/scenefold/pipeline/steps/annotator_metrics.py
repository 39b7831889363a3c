"""Steps that measure the annotators' agreement and track their assignments."""

from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows, to_bool_array
from scenefold.core.intervals import convert_to_seconds
from scenefold.core.joins import has_match
from scenefold.core.schemas import get_schema
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.agreement.match_counts import MatchCounts
from scenefold.stages.agreement.metrics import build_agreement_tables, sum_pair_counts
from scenefold.stages.ingest.annotator_columns import rename_annotators
from scenefold.stages.validate.duplicate_submissions import find_duplicate_submissions
from scenefold.stages.validate.rows import MAX_COINCIDENT_ROWS

_PAIR_KEY = ["annotator", "video_id"]
_SUBMISSION_KEY = [
    *(*_PAIR_KEY, "file", "sheet", "tool_annotation_key"),
    *("file_fingerprint", "file_rows", "annotation_fingerprint", "annotation_rows"),
]


@step(
    Phase.COLLECT,
    outputs=[
        Table.AGREEMENT_VIDEOS,
        Table.AGREEMENT_PAIRS,
        Table.AGREEMENT_ANNOTATORS,
        Table.AGREEMENT_CAMPAIGN,
    ],
)
def compute_agreement(
    video_matches: Annotated[pa.Table, Table.VIDEO_MATCHES],
    pair_matches: Annotated[PartitionedTable, Table.PAIR_MATCHES],
    annotator_matches: Annotated[pa.Table, Table.ANNOTATOR_MATCHES],
) -> Outputs:
    """Compute agreement per video, annotator pair, annotator and campaign from match counts."""
    matches = MatchCounts(video_matches, sum_pair_counts(pair_matches), annotator_matches)
    return {Table(name): table for name, table in build_agreement_tables(matches).items()}


@step(Phase.COLLECT, outputs=[Table.ASSIGNMENTS])
def track_assignments(
    assigned_videos: resources.AssignedVideos,
    durations: Annotated[pa.Table, Table.DURATIONS],
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    findings: Annotated[PartitionedTable, Table.VALIDATION_FINDINGS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
) -> Outputs:
    """List the assignments of videos that are still selected, and whether each was submitted."""
    pairs = [(name, video) for name, videos in assigned_videos.videos.items() for video in videos]
    if not pairs:
        return {Table.ASSIGNMENTS: get_schema("assignments").arrow.empty_table()}
    assignments = pa.table(list(map(list, zip(*set(pairs), strict=True))), _PAIR_KEY)
    assignments = assignments.join(durations.drop_columns("split"), "video_id", join_type="inner")
    submitted = find_submitted_pairs(parsed_rows, annotator_names)
    for partition in findings.select("rule", *_PAIR_KEY):  # Validation also finds edited copies.
        copies = partition.filter(pc.field("rule") == "copied-work")
        submitted = submitted.filter(~has_match(submitted, copies, _PAIR_KEY))
    assignments = set_columns(assignments, handed_in=has_match(assignments, submitted, _PAIR_KEY))
    return {Table.ASSIGNMENTS: convert_to_seconds(sort_rows(assignments, _PAIR_KEY))}


def find_submitted_pairs(parsed_rows: PartitionedTable, annotator_names: pa.Table) -> pa.Table:
    """Return the annotator and video_id of each submission that is not a copy of another's."""
    submissions = pa.concat_tables(
        rows.group_by(_SUBMISSION_KEY, use_threads=False).aggregate([])
        for rows in parsed_rows.select(*_SUBMISSION_KEY)
    )
    submissions = sort_rows(rename_annotators(submissions, annotator_names), ["video_id", "file"])
    is_copy = pc.greater(find_duplicate_submissions(submissions).copied_rows, MAX_COINCIDENT_ROWS)
    return submissions.filter(~to_bool_array(is_copy)).select(_PAIR_KEY).drop_null()
