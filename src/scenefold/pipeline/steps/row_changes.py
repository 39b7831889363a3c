"""The step that compares a build's rows with those of the latest release."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import is_in, sort_rows
from scenefold.core.errors import DataError
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.joins import has_match, has_unique_match
from scenefold.core.schemas import get_schema
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.serialization import decode_dictionaries
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.release.decision_digests import filter_released
from scenefold.release.migration import fetch_current_file
from scenefold.release.reader import Release
from scenefold.release.slices import find_differing_videos, get_video_ids, read_slices
from scenefold.stages.audit import row_identity
from scenefold.stages.audit.row_changes import classify_lost_rows, compare_rows
from scenefold.stages.audit.stale_corrections import CONTENT_WITHOUT_VIDEO, StaleCorrections
from scenefold.stages.decisions.decision import Decision, expand_moves
from scenefold.stages.decisions.findings import build_stale_findings

_LABEL_COLUMNS = ["label_id", "video_id", "subject"]
_DURATION_COLUMNS = ["video_id", "duration_ms"]


class _ReleaseData(NamedTuple):
    """The parts of the latest release that a build compares itself with."""

    rows: pa.Table
    """The rows of the videos that lost a row or have a stale correction."""
    videos: pa.Table
    removed_videos: pa.Table
    """The videos without labels that the build would not publish."""
    decision_ids: set[str]
    """The stale decisions that the release was built from."""


@step(
    Phase.COLLECT,
    outputs=[Table.LATEST_RELEASE, Table.LOST_ROWS, Table.NEW_ROWS, Table.STALE_FINDINGS],
)
def compare_with_latest_release(
    rows: Annotated[PartitionedTable, Table.ROWS],
    labels: Annotated[PartitionedTable, Table.LABELS],
    provenance: Annotated[PartitionedTable, Table.PROVENANCE],
    videos: Annotated[pa.Table, Table.VIDEOS],
    shards: Annotated[pa.Table, Table.SHARDS],
    durations: Annotated[pa.Table, Table.DURATIONS],
    pseudonyms: Annotated[pa.Table, Table.PSEUDONYMS],
    stale_decisions: Annotated[pa.Table, Table.STALE_DECISIONS],
    decision_log: resources.DecisionLog,
    release_history: resources.Releases,
) -> Outputs:
    """List the lost and the new rows, and report the stale decisions and which of them block.

    `LATEST_RELEASE` has the `version` and `published` row count of the compared release, if
    there is one.
    """
    stale_ids = set(stale_decisions["decision"].to_pylist())
    stale = StaleCorrections(decision_log, stale_ids)
    video_ids = _find_videos_of_corrections(rows, stale)
    names = pseudonyms.filter(~pc.field("added")).select(["pseudonym", "annotator"])
    released = _create_empty_release_data(names, videos)
    if latest := release_history.open_latest():
        with suppress(DataError):  # Staging reports a corrupt release, with the remedy.
            partitions = _read_changed_videos(latest, shards, labels, provenance, names, video_ids)
            released_videos = latest.arrow("videos", ["video_id", "duration"])
            released = _ReleaseData(
                pa.concat_tables([released.rows, *partitions], promote_options="default"),
                released_videos,
                _find_removed_empty_videos(latest, released_videos, videos),
                _find_released_ids(latest, decision_log, stale_ids),
            )

    id_chunks = [*released.rows["video_id"].chunks, *released.removed_videos["video_id"].chunks]
    video_ids = pa.concat_arrays([video_ids, *id_chunks]).unique()
    submitted = row_identity.identify_submitted_rows(_read_submitted_rows(rows, video_ids))
    duration_tables = (durations, convert_to_milliseconds(released.videos))
    all_durations = pa.concat_tables(
        (table.select(_DURATION_COLUMNS) for table in duration_tables), promote_options="default"
    )
    changes = compare_rows(released.rows, submitted, all_durations, decision_log, stale_ids)
    has_rows = has_match(released.removed_videos, submitted, ["video_id"])
    lost_reports = released.removed_videos.filter(~has_rows)
    new_rows = stale.filter_candidate_rows(changes.new_rows)
    published_count = latest.manifest.counts.published + len(lost_reports) if latest else 0
    return {
        Table.LATEST_RELEASE: pa.table(
            {"version": [latest and latest.version], "published": [published_count]}
        ),
        Table.LOST_ROWS: classify_lost_rows(changes.lost_rows, lost_reports, submitted),
        Table.NEW_ROWS: sort_rows(
            new_rows.select(list(get_schema("new_rows").columns)), ["video_id", "file"]
        ),
        Table.STALE_FINDINGS: build_stale_findings(
            stale_decisions, stale.find_blocking_ids(submitted, changes, released.decision_ids)
        ),
    }


def _create_empty_release_data(names: pa.Table, videos: pa.Table) -> _ReleaseData:
    provenance, labels = (get_schema(name).arrow.empty_table() for name in ("provenance", "labels"))
    rows = row_identity.identify_released_rows(provenance, labels, names)
    return _ReleaseData(rows, videos[:0], videos[:0], set())


def _find_released_ids(release: Release, history: Sequence[Decision], ids: set[str]) -> set[str]:
    """Return those of the decision `ids` that `release` was built from, singly or in a move."""
    entries = [entry for entry in history if any(d.id in ids for d in expand_moves([entry]))]
    return {decision.id for decision in expand_moves(filter_released(release, entries))} & ids


def _find_videos_of_corrections(rows: PartitionedTable, stale: StaleCorrections) -> pa.Array:
    """Return the videos of the `stale` corrections, and those that their rows may be in now."""
    chunks = stale.videos["video_id"].chunks
    if stale.corrections:
        for partition in rows.select(*row_identity.LINEAGE_COLUMNS).iter_encoded():
            partition = partition.filter(
                is_in(partition["read_predicate"], stale.keys["predicate"])
            )
            submitted = row_identity.identify_submitted_rows(decode_dictionaries(partition))
            is_equal = has_match(submitted, stale.keys, CONTENT_WITHOUT_VIDEO)
            chunks += submitted["video_id"].filter(is_equal).chunks
    return pa.chunked_array(chunks, pa.string()).unique()


def _find_removed_empty_videos(
    release: Release, old_videos: pa.Table, videos: pa.Table
) -> pa.Table:
    """Return the `old_videos` that have no labels in `release`, and that `videos` lacks."""
    removed = old_videos.filter(~has_match(old_videos, videos, ["video_id"]))
    if not len(removed):
        return removed
    return removed.filter(~has_match(removed, release.arrow("labels", ["video_id"]), ["video_id"]))


def _read_changed_videos(
    release: Release,
    shards: pa.Table,
    labels: PartitionedTable,
    provenance: PartitionedTable,
    names: pa.Table,
    required_video_ids: pa.Array,
) -> Iterator[pa.Table]:
    """Yield the rows of `release` in `required_video_ids`, and in the videos that lost a row."""
    boundaries: Sequence[str] = shards["first"].to_pylist()[1:]
    slices = zip(
        read_slices(fetch_current_file(release, "provenance"), boundaries),
        read_slices(release.path("labels"), boundaries, _LABEL_COLUMNS),
        provenance,
        strict=True,
    )
    for index, (old_provenance, old_labels, new_provenance) in enumerate(slices):
        differing_ids = find_differing_videos(old_provenance, new_provenance)
        if not len(compared_ids := pa.concat_arrays([differing_ids, required_video_ids])):
            continue
        old_rows, new_rows = (
            row_identity.identify_released_rows(
                _filter_videos(sources, compared_ids), _filter_videos(targets, compared_ids), names
            )
            for sources, targets in (
                (old_provenance, old_labels),
                (new_provenance, labels.select(*_LABEL_COLUMNS)[index]),
            )
        )
        is_kept = has_unique_match(old_rows, new_rows, row_identity.IDENTITY)
        video_ids = [*old_rows["video_id"].filter(~is_kept).chunks, required_video_ids]
        yield old_rows.filter(is_in(old_rows["video_id"], pa.concat_arrays(video_ids)))


def _filter_videos(table: pa.Table, video_ids: pa.Array) -> pa.Table:
    return table.filter(pc.is_in(get_video_ids(table), video_ids))


def _read_submitted_rows(rows: PartitionedTable, video_ids: pa.Array) -> pa.Table:
    """Return the `rows` that were submitted for `video_ids`, wherever a fix has moved them."""
    rows = rows.select(*row_identity.LINEAGE_COLUMNS)
    if not len(video_ids):
        return get_schema("rows").arrow.empty_table().select(rows.columns)
    return pa.concat_tables(
        decode_dictionaries(partition.filter(is_in(partition["read_video_id"], video_ids)))
        for partition in rows.iter_encoded()
    )
