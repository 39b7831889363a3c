"""Steps that read the decision log, route it to shards, assign pseudonyms and build the queue."""

from collections.abc import Iterable
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.pipeline import resources
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.stages.audit.redacted_text import TEXT_COLUMNS, check_redacted_text, iter_strings
from scenefold.stages.decisions.decision import Add, get_active_decisions
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.decisions.table import deserialize_decisions, serialize_decisions
from scenefold.stages.ingest.annotator_columns import rename_annotators
from scenefold.stages.queue.items import sort_by_uncertainty

_PSEUDONYM_SCHEMA = pa.schema(
    {"annotator": pa.string(), "added": pa.bool_(), "pseudonym": pa.string()}
)


@step(Phase.RANK, outputs=[Table.ACTIVE_DECISIONS])
def read_decisions(decision_log: resources.DecisionLog) -> Outputs:
    """List the decisions that have not been undone."""
    return {Table.ACTIVE_DECISIONS: serialize_decisions(get_active_decisions(decision_log))}


@step(Phase.SPLIT, outputs=[Table.VIDEO_DECISIONS, Table.SHARED_DECISIONS, Table.CROSS_SHARD_ROWS])
def route_decisions(
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    parsed_rows: Annotated[PartitionedTable, Table.PARSED_ROWS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
) -> Outputs:
    """Separate the decisions about a single video from those that any shard may need.

    The latter are the campaign-wide decisions, and the row entries of videos from which a row moves
    to another video. `CROSS_SHARD_ROWS` has all parsed rows of those videos.
    """
    is_row_entry = pc.field("to_video").is_valid()
    is_move = pc.field("video_id").is_null() | (pc.field("video_id") != pc.field("to_video"))
    source_ids = active_decisions.filter(is_row_entry & is_move)["video_id"].combine_chunks()
    is_in_source = pc.field("video_id").isin(source_ids)
    is_shared = pc.field("is_campaign_wide") | (is_row_entry & is_in_source)
    partitions = parsed_rows if len(source_ids) else [parsed_rows[0][:0]]
    rows = pa.concat_tables(partition.filter(is_in_source) for partition in partitions)
    rows = rename_annotators(rows, annotator_names)
    return {
        Table.VIDEO_DECISIONS: active_decisions.filter(~is_shared),
        Table.SHARED_DECISIONS: active_decisions.filter(is_shared),
        Table.CROSS_SHARD_ROWS: sort_rows(rows.combine_chunks(), ["video_id", "file"]),
    }


@step(Phase.SPLIT, outputs=[Table.PSEUDONYMS])
def register_pseudonyms(
    row_totals: Annotated[pa.Table, Table.ROW_TOTALS],
    annotator_names: Annotated[pa.Table, Table.ANNOTATOR_NAMES],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    assign_pseudonyms: resources.AssignPseudonyms,
    release_history: resources.Releases,
) -> Outputs:
    """Give each annotator, and each reviewer who added rows, a pseudonym in `pseudonyms.json`."""
    additions = deserialize_decisions(active_decisions.filter(pc.field("kind") == "add"))
    reviewers = [decision.annotator for decision in additions if isinstance(decision, Add)]
    row_totals = rename_annotators(row_totals, annotator_names)
    registry = assign_pseudonyms(row_totals, reviewers, release_history.read_pseudonyms())
    records = [
        {"annotator": name, "added": is_reviewer, "pseudonym": pseudonym}
        for is_reviewer, pseudonyms in ((False, registry.annotators), (True, registry.reviewers))
        for name, pseudonym in pseudonyms.items()
    ]
    return {Table.PSEUDONYMS: pa.Table.from_pylist(records, _PSEUDONYM_SCHEMA)}


@step(Phase.COLLECT, outputs=[Table.QUEUE, Table.DECISIONS])
def build_queue(
    video_queue_items: Annotated[pa.Table, Table.VIDEO_QUEUE_ITEMS],
    vocabulary_queue_items: Annotated[pa.Table, Table.VOCABULARY_QUEUE_ITEMS],
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    stale_decisions: Annotated[pa.Table, Table.STALE_DECISIONS],
) -> Outputs:
    """Sort all queue items by uncertainty, and mark which of the active decisions are stale."""
    vocabulary_ids = vocabulary_queue_items.filter(pc.field("kind") == "stale")["about"]
    chunks = [*stale_decisions["decision"].chunks, *vocabulary_ids.chunks]
    is_stale = pc.is_in(active_decisions["decision"], pa.chunked_array(chunks, pa.string()))
    queue = sort_by_uncertainty(pa.concat_tables([video_queue_items, vocabulary_queue_items]))
    return {Table.QUEUE: queue, Table.DECISIONS: set_columns(active_decisions, stale=is_stale)}


@step(Phase.COLLECT, outputs=[Table.REDACTION_FINDINGS])
def audit_redactions(
    active_decisions: Annotated[pa.Table, Table.ACTIVE_DECISIONS],
    release_tables: resources.ReleaseTables,
    release_settings: resources.ReleaseSettings,
    select_settings: resources.SelectSettings,
    split_settings: resources.SplitsSettings,
) -> Outputs:
    """Search the release's tables, and the settings that it publishes, for redacted text."""
    redactions = deserialize_decisions(active_decisions.filter(pc.field("kind") == "redact"))
    texts_by_location: dict[str, Iterable[str]] = {}
    if matcher := RedactionMatcher(redactions):
        for table, columns in TEXT_COLUMNS.items():
            texts_by_location[f"The table {table}"] = {
                text
                for partition in release_tables[table].select(*columns).iter_encoded()
                for column in partition.columns
                for text in column.unique().drop_null().to_pylist()
            }
        sections = {
            "release": release_settings.about,
            "select": select_settings,
            "splits": split_settings,
        }
        for name, section in sections.items():
            for key, value in section.model_dump(mode="json", exclude_defaults=True).items():
                texts_by_location[f"The setting {name}.{key}"] = iter_strings(value)
    return {Table.REDACTION_FINDINGS: check_redacted_text(texts_by_location, matcher)}
