"""Validate annotations: all of one annotator's rows for one video, taken together."""

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    group_rows,
    map_distinct,
    set_columns,
)
from scenefold.core.intervals import to_seconds
from scenefold.core.joins import aggregate_groups, has_match, left_join
from scenefold.core.text import normalize_text, parse_person_id
from scenefold.core.triplets import NOTHING_HAPPENS, is_person, parse_person_numbers
from scenefold.stages.validate.findings import concat_findings
from scenefold.stages.validate.validator import Validator

_VIDEO_ANNOTATOR_KEY = ["video_id", "annotator"]
_INPUT_COLUMNS = [
    *_VIDEO_ANNOTATOR_KEY,
    "file",
    "sheet",
    "start_ms",
    "end_ms",
    "subject",
    "object",
    "written_subject",
]


def check_annotations(validated_rows: pa.Table, videos: pa.Table, validator: Validator) -> pa.Table:
    """Return the findings of the `annotations` and `videos` suites for the published rows.

    `validated_rows` is the output of `check_rows`; `videos` has video_id and duration_ms.
    """
    rows = validated_rows.select(_INPUT_COLUMNS).filter(
        pc.equal(validated_rows["status"], "published")
    )
    empty_annotations = validated_rows.select(_VIDEO_ANNOTATOR_KEY).filter(
        pc.equal(validated_rows["predicate"], NOTHING_HAPPENS)
    )
    first_rows, annotation_ids = group_rows(rows, _VIDEO_ANNOTATOR_KEY)
    rows = set_columns(rows, annotation_id=annotation_ids)
    annotations = rows.select(["annotation_id", "annotator", "file", "sheet", "video_id"])
    annotations = annotations.take(first_rows)
    last_ends = aggregate_groups(rows, ["annotation_id"], last_end_ms=("end_ms", "max"))
    annotations = left_join(annotations, last_ends, ["annotation_id"])
    annotations = left_join(annotations, _find_misnumbered_people(rows), ["annotation_id"])
    annotations = left_join(annotations, videos.select(["video_id", "duration_ms"]), ["video_id"])
    last_end_ms, duration_ms = annotations["last_end_ms"], annotations["duration_ms"]
    annotation_metrics = set_columns(
        annotations,
        last_end_s=to_seconds(last_end_ms),
        duration_s=to_seconds(duration_ms),
        covered_fraction=pc.divide(last_end_ms.cast(pa.float64()), duration_ms),
        has_nothing_happens_row=has_match(annotations, empty_annotations, _VIDEO_ANNOTATOR_KEY),
    )

    # An annotator who submitted "nothing happens" also counts as an annotator of the video.
    video_metrics = aggregate_groups(
        pa.concat_tables([annotations.select(_VIDEO_ANNOTATOR_KEY), empty_annotations]),
        ["video_id"],
        annotators=("annotator", "count_distinct"),
    )
    video_metrics = video_metrics.filter(has_match(video_metrics, annotations, ["video_id"]))
    return concat_findings(
        [
            validator.run_suite("annotations", annotation_metrics),
            validator.run_suite("videos", video_metrics),
        ]
    )


def _find_misnumbered_people(rows: pa.Table) -> pa.Table:
    """Return `annotation_id` and `misnumbered_person`, the lowest person id out of sequence.

    A person is out of sequence if the person with the previous number appears later or never.
    """
    rows = rows.select(["annotation_id", "start_ms", "subject", "object", "written_subject"])
    person_key = ["annotation_id", "number"]
    object_rows = rows.filter(is_person(rows["object"]))
    mentions = pa.concat_tables(
        set_columns(table, number=parse_person_numbers(table[role]))
        for table, role in ((rows, "subject"), (object_rows, "object"))
    )
    people = aggregate_groups(mentions, person_key, start_ms=("start_ms", "min"))
    predecessors = pa.table(
        {
            "annotation_id": people["annotation_id"],
            "number": pc.add(people["number"], 1),
            "predecessor_start_ms": people["start_ms"],
        }
    )
    predecessor_start_ms = pc.field("predecessor_start_ms")
    misnumbered = left_join(people, predecessors, person_key).filter(
        (pc.field("number") > 1)
        & (predecessor_start_ms.is_null() | (predecessor_start_ms > pc.field("start_ms")))
    )
    # Skip annotations that use names: the settings assign their ids across all videos.
    named_rows = rows.filter(map_distinct(rows["written_subject"], _is_person_name, pa.bool_()))
    misnumbered = misnumbered.filter(~has_match(misnumbered, named_rows, ["annotation_id"]))
    lowest = aggregate_groups(misnumbered, ["annotation_id"], number=("number", "min"))
    person_ids = pc.binary_join_element_wise("d", lowest["number"].cast(pa.string()), "")
    return pa.table({"annotation_id": lowest["annotation_id"], "misnumbered_person": person_ids})


def _is_person_name(subject: str) -> bool:
    return parse_person_id(normalize_text(subject)) is None
