"""Steps that turn a shard's validated rows into labels and scene models, and audit the result."""

from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, to_bool_array
from scenefold.core.intervals import convert_to_milliseconds, convert_to_seconds
from scenefold.core.schemas import get_schema
from scenefold.core.triplets import ROLES
from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, ShardRows, step
from scenefold.pipeline.tables import Table
from scenefold.stages.agreement.labels import index_annotations
from scenefold.stages.agreement.match_counts import count_matches
from scenefold.stages.audit.tables import audit_tables
from scenefold.stages.decisions import findings as decision_findings
from scenefold.stages.decisions.row_lineage import build_row_lineage
from scenefold.stages.decisions.row_validator import RowValidator, validate_rows_for_decisions
from scenefold.stages.decisions.shifts import count_shifted_rows
from scenefold.stages.decisions.table import deserialize_decisions
from scenefold.stages.merge.empty_videos import find_empty_videos
from scenefold.stages.merge.provenance import build_provenance
from scenefold.stages.model import build_models
from scenefold.stages.quality.comparison import summarize_trials
from scenefold.stages.quality.examples import list_example_candidates
from scenefold.stages.references.scored_rows import select_scored_rows
from scenefold.stages.resolve import ResolvedRows, resolve_videos
from scenefold.stages.shards import Shard
from scenefold.stages.validate.custom_rules import select_table_rule_rows
from scenefold.stages.validate.findings import sort_findings_by_location
from scenefold.stages.validate.rows import CampaignChecks
from scenefold.stages.vocabulary.predicate_classes import add_predicate_class
from scenefold.stages.vocabulary.substitutions import apply_substitutions
from scenefold.stages.vocabulary.vocabulary import Vocabulary


@step(
    Phase.MERGE,
    outputs=[
        Table.VIDEOS,
        Table.LABELS,
        Table.PROVENANCE,
        Table.ROWS,
        Table.ROW_FINDINGS,
        Table.STALE_DECISIONS,
        Table.VIDEO_QUEUE_ITEMS,
        Table.SHARD_COUNTS,
        Table.VIDEO_MATCHES,
        Table.RAW_VIDEO_MATCHES,
        Table.UNSHIFTED_VIDEO_MATCHES,
        Table.SHIFTS,
        Table.PAIR_MATCHES,
        Table.ANNOTATOR_MATCHES,
        Table.ANNOTATION_SIZES,
        Table.PAIR_TRIALS,
        Table.PREDICATE_TRIALS,
        Table.EXAMPLE_CANDIDATES,
        Table.PARTIAL_ANNOTATIONS,
        Table.SCORED_ROWS,
        Table.TABLE_RULE_ROWS,
    ],
)
def merge_rows(
    validated_rows: Annotated[pa.Table, Table.VALIDATED_ROWS],
    validation_findings: Annotated[pa.Table, Table.VALIDATION_FINDINGS],
    cross_shard_rows: Annotated[pa.Table, Table.CROSS_SHARD_ROWS],
    length_outliers: Annotated[pa.Table, Table.LENGTH_OUTLIERS],
    similar_files: Annotated[pa.Table, Table.SIMILAR_FILES],
    version_conflicts: Annotated[pa.Table, Table.VERSION_CONFLICTS],
    video_decisions: Annotated[pa.Table, ShardRows(Table.VIDEO_DECISIONS)],
    shared_decisions: Annotated[pa.Table, Table.SHARED_DECISIONS],
    full_vocabulary: Annotated[pa.Table, Table.FULL_VOCABULARY],
    catalog: Annotated[pa.Table, Table.CATALOG],
    durations: Annotated[pa.Table, Table.DURATIONS],
    pseudonyms: Annotated[pa.Table, Table.PSEUDONYMS],
    reference_videos: Annotated[pa.Table, ShardRows(Table.REFERENCE_VIDEOS)],
    shard: resources.CurrentShard,
    custom_rules: resources.CustomRules,
    validator: resources.RuleValidator,
    review_settings: resources.ReviewSettings,
    analysis_settings: resources.AnalysisSettings,
) -> Outputs:
    """Apply the decisions and the vocabulary to one shard's rows, and merge them into labels.

    The `*_MATCHES` tables count agreeing labels; `RAW_VIDEO_MATCHES` does so before the vocabulary,
    and `UNSHIFTED_VIDEO_MATCHES` without the `shift` decisions. `ANNOTATION_SIZES` and the
    `*_TRIALS` tables are the fields of a `Comparison`.
    `SCORED_ROWS` has the annotators' rows, after decisions, in the videos that have a reference.
    """
    decision_table = pa.concat_tables([video_decisions, shared_decisions])
    decisions = deserialize_decisions(decision_table)
    outside_rows = cross_shard_rows.filter(pc.invert(shard.contains(cross_shard_rows["video_id"])))
    if len(outside_rows):
        result = validate_rows_for_decisions(
            outside_rows,
            durations,
            custom_rules,
            validator,
            CampaignChecks(length_outliers, similar_files, version_conflicts),
        )
        validated_rows = pa.concat_tables([validated_rows, result.rows])
    has_row_entries = decision_table["to_video"].null_count < len(decision_table)
    resolved, matches, queue_items = resolve_videos(
        validated_rows,
        decisions,
        Vocabulary.from_table(full_vocabulary),
        RowValidator(validator, catalog, durations, custom_rules),
        shard.contains if has_row_entries else None,
        review_settings,
    )

    def count_video_matches(rows: pa.Table) -> pa.Table:
        if rows.equals(resolved.agreement_rows):
            return matches.videos
        annotations = index_annotations(rows, durations, resolved.empty_annotations)
        return count_matches(annotations, review_settings.swap_margin).videos

    unshifted_matches = matches.videos
    if len(shifts := count_shifted_rows(resolved.rows)):
        unshifted_matches = count_video_matches(resolved.get_unshifted_agreement_rows())
    comparison = summarize_trials(resolved.trials)

    is_stale = pc.field("decision").isin(pa.array(resolved.stale_ids, pa.string()))
    stale = decision_table.filter(shard.contains(decision_table["video_id"])).filter(is_stale)
    labels = convert_to_seconds(add_predicate_class(resolved.labels, analysis_settings))
    has_labels = pc.field("video_id").isin(labels["video_id"].unique().cast(pa.string()))
    is_empty = pc.field("video_id").isin(find_empty_videos(resolved.rows, durations, decisions))
    original_terms = pa.table({role: resolved.events[f"original_{role}"] for role in ROLES})
    terms = apply_substitutions(original_terms, decisions)
    rows = resolved.rows
    # Provenance has the times as submitted: the next build identifies lost rows by them.
    submitted_spans = {name: rows[f"unshifted_{name}"] for name in ("start_ms", "end_ms")}
    published_rows = set_columns(
        set_columns(rows.select(["annotator", "added"]), **submitted_spans).filter(
            rows["label_id"].is_valid()
        ),
        label=resolved.events["label"],
        **{role: terms[role] for role in ROLES},
    )
    is_rejected = to_bool_array(pc.and_(rows["is_eligible"], pc.equal(rows["status"], "rejected")))
    return {
        Table.VIDEOS: convert_to_seconds(durations.filter(has_labels | is_empty)),
        Table.LABELS: labels.select(list(get_schema("labels").columns)),
        Table.PROVENANCE: build_provenance(published_rows, labels["label_id"], pseudonyms),
        Table.ROWS: build_row_lineage(resolved.original_rows, rows),
        Table.ROW_FINDINGS: _update_findings(validation_findings, resolved, decision_table, shard),
        Table.STALE_DECISIONS: stale.select(["decision", "kind", "by", "video_id"]),
        Table.VIDEO_QUEUE_ITEMS: queue_items,
        Table.SHARD_COUNTS: pa.table(
            {
                "rejected_by_decision": [is_rejected.sum()],
                "redacted": [to_bool_array(rows["is_redacted"]).sum()],
                "added": [to_bool_array(rows["added"]).sum()],
            }
        ),
        Table.VIDEO_MATCHES: matches.videos,
        Table.RAW_VIDEO_MATCHES: count_video_matches(resolved.raw_agreement_rows),
        Table.UNSHIFTED_VIDEO_MATCHES: unshifted_matches.select(["matched_50", "compared"]),
        Table.SHIFTS: shifts,
        Table.PAIR_MATCHES: matches.pairs,
        Table.ANNOTATOR_MATCHES: matches.annotators,
        Table.ANNOTATION_SIZES: comparison.annotations,
        Table.PAIR_TRIALS: comparison.pairs,
        Table.PREDICATE_TRIALS: comparison.predicates,
        Table.EXAMPLE_CANDIDATES: list_example_candidates(resolved.trials),
        Table.PARTIAL_ANNOTATIONS: convert_to_seconds(resolved.partial_annotations),
        Table.TABLE_RULE_ROWS: select_table_rule_rows(
            custom_rules, rows, resolved.events, durations
        ),
        Table.SCORED_ROWS: select_scored_rows(
            resolved.agreement_rows, resolved.empty_annotations, reference_videos
        ),
    }


@step(Phase.MERGE, outputs=[Table.SCENES, Table.ENTITIES, Table.FACTS])
def build_scene_models(
    labels: Annotated[pa.Table, Table.LABELS], videos: Annotated[pa.Table, Table.VIDEOS]
) -> Outputs:
    """Derive the scenes, entities and facts of one shard's videos from their labels."""
    models = build_models(convert_to_milliseconds(labels), convert_to_milliseconds(videos))
    return {Table(name): convert_to_seconds(table) for name, table in models._asdict().items()}


@step(Phase.MERGE, outputs=[Table.AUDIT_FINDINGS])
def audit_shard(
    validator: resources.RuleValidator,
    videos: Annotated[pa.Table, Table.VIDEOS],
    labels: Annotated[pa.Table, Table.LABELS],
    provenance: Annotated[pa.Table, Table.PROVENANCE],
    scenes: Annotated[pa.Table, Table.SCENES],
    entities: Annotated[pa.Table, Table.ENTITIES],
    facts: Annotated[pa.Table, Table.FACTS],
) -> Outputs:
    """Run the audit suites on one shard's partition of the release's tables."""
    tables = {"videos": videos, "labels": labels, "provenance": provenance}
    tables |= {"scenes": scenes, "entities": entities, "facts": facts}
    return {Table.AUDIT_FINDINGS: audit_tables(tables, validator)}


def _update_findings(
    findings: pa.Table, resolved: ResolvedRows, decisions: pa.Table, shard: Shard
) -> pa.Table:
    """Add the findings about `decisions`, and drop or downgrade those that they resolve."""
    if not decisions and not resolved.findings:
        return findings
    overridden_rows = resolved.overridden_rows
    shard_rows = overridden_rows.filter(shard.contains(overridden_rows["video_id"]))
    findings = sort_findings_by_location(
        [
            decision_findings.drop_overridden_errors(findings, overridden_rows),
            decision_findings.build_override_findings(decisions, shard_rows),
            resolved.findings,
        ]
    )
    applied = [d for d in deserialize_decisions(decisions) if d.id not in resolved.stale_ids]
    moved_rows = decision_findings.find_moved_rows(overridden_rows, resolved.original_rows)
    return decision_findings.downgrade_resolved_warnings(
        findings, resolved.rows, resolved.events, applied, moved_rows
    )
