"""Create findings about decisions, and update the findings of rows that decisions affect."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, is_in, set_columns, to_bool_array
from scenefold.core.joins import has_match, left_join
from scenefold.core.rules import get_builtin_rules_by_id
from scenefold.stages.decisions.decision import Decision, PersonIdDecision, RowDecision, Watched
from scenefold.stages.decisions.row_keys import is_in_videos
from scenefold.stages.decisions.updates import update_rows
from scenefold.stages.validate.findings import RuleFailure, build_findings, concat_findings

_LOCATION_COLUMNS = ["annotator", "file", "sheet", "row"]
_ROW_ID_COLUMNS = [*_LOCATION_COLUMNS, "video_id"]
_ANNOTATOR_VIDEO_COLUMNS = ["annotator", "video_id"]


def build_rule_findings(rule_id: str, rows: pa.Table) -> pa.Table:
    """Return a finding of the built-in rule `rule_id` for each of `rows`, which all violate it."""
    failure = RuleFailure(get_builtin_rules_by_id()[rule_id], np.arange(len(rows)))
    return concat_findings([build_findings([failure] if len(rows) else [], rows)])


def create_empty_findings() -> pa.Table:
    """Return an empty findings table with an additional `decision` column."""
    return set_columns(concat_findings([]), decision=pa.nulls(0, pa.string()))


def build_reviewer_input_findings(findings: pa.Table, rows: pa.Table) -> pa.Table:
    """Attribute the `findings` of `RowValidator.validate` to the `rows` that received the values.

    Each of `rows` has its index in the validated values as `value_index`, and the id of the
    `decision` that set them. Errors are reported as `decided-row-faulty`.
    """
    findings = set_columns(
        findings.drop_columns(_ROW_ID_COLUMNS), value_index=findings["row"].cast(pa.int64())
    )
    findings = findings.join(
        rows.select([*_ROW_ID_COLUMNS, "value_index", "decision"]), "value_index", join_type="inner"
    )
    findings = findings.sort_by(
        [(column, "ascending") for column in ("value_index", "rule", *_LOCATION_COLUMNS)]
    )
    # The reviewer caused these errors. Under their original rule ids they would go to annotators.
    is_error = pc.field("severity") == "error"
    errors = findings.filter(is_error).rename_columns({"rule": "violated_rule", "message": "cause"})
    error_findings = set_columns(
        build_rule_findings("decided-row-faulty", errors), decision=errors["decision"]
    )
    schema = create_empty_findings().schema
    return pa.concat_tables(
        [error_findings, findings.filter(~is_error).select(schema.names).cast(schema)]
    )


def build_redaction_findings(rows: pa.Table) -> pa.Table:
    """Return a `removed-text` finding for each of `rows`, which has its redacting `decision`."""
    rows = rows.select([*_ROW_ID_COLUMNS, "decision"])
    return set_columns(build_rule_findings("removed-text", rows), decision=rows["decision"])


def build_stale_findings(stale_decisions: pa.Table, blocking_ids: Collection[str]) -> pa.Table:
    """Return a finding for each of `stale_decisions`: an error if it is in `blocking_ids`."""
    is_blocking = is_in(stale_decisions["decision"], pa.array(blocking_ids, pa.string()))
    return concat_findings(
        [
            build_rule_findings("correction-stale", stale_decisions.filter(is_blocking)),
            build_rule_findings("decision-stale", stale_decisions.filter(~is_blocking)),
        ]
    )


def build_override_findings(decisions: pa.Table, overridden_rows: pa.Table) -> pa.Table:
    """Return a `row-decided` finding for each of the fixed or rejected `overridden_rows`.

    `decisions` is a table from `serialize_decisions`.
    """
    is_rejected = pc.equal(overridden_rows["status"], "rejected")
    overriding_ids = pc.if_else(is_rejected, overridden_rows["decision"], overridden_rows["fix"])
    decided_rows = left_join(
        set_columns(overridden_rows.select(_ROW_ID_COLUMNS), decision=overriding_ids),
        decisions.select(["decision", "kind", "by"]),
        ["decision"],
    )
    return build_rule_findings("row-decided", decided_rows)


def drop_overridden_errors(findings: pa.Table, overridden_rows: pa.Table) -> pa.Table:
    """Return `findings` without the errors of `overridden_rows`, which were fixed or rejected."""
    is_obsolete = is_in(findings["severity"], pa.array(["error"]))
    errors = findings.filter(is_obsolete)
    is_obsolete[is_obsolete] = has_match(errors, overridden_rows, _LOCATION_COLUMNS)
    return findings.filter(~is_obsolete)


def find_moved_rows(overridden_rows: pa.Table, original_rows: pa.Table) -> pa.Table:
    """Return the `overridden_rows` that a `fix` moved to another video, with the old `video_id`."""
    original_video_ids = original_rows["video_id"].take(overridden_rows["row_index"])
    rows = set_columns(
        overridden_rows.select([*_LOCATION_COLUMNS, "fix"]), video_id=original_video_ids
    )
    return rows.filter(~to_bool_array(pc.equal(original_video_ids, overridden_rows["video_id"])))


def downgrade_resolved_warnings(
    findings: pa.Table,
    rows: pa.Table,
    events: pa.Table,
    applied_decisions: Sequence[Decision],
    moved_rows: pa.Table,
) -> pa.Table:
    """Return `findings` with the warnings that a decision resolved downgraded to severity `info`.

    `events` has the `row_index` and `resolving_decision_index` of the published `rows`. The
    warnings that one of `moved_rows` had in its original video count as resolved by its fix,
    because later decisions on that row may be in another shard.
    """
    rules_without_request = [
        rule_id for rule_id, rule in get_builtin_rules_by_id().items() if rule.request is None
    ]
    needs_action = is_in(findings["severity"], pa.array(["warning"])) & ~is_in(
        findings["rule"], pa.array(rules_without_request, pa.string())
    )
    indexed_findings = set_columns(findings, finding_index=np.arange(len(findings)))
    warnings = indexed_findings.select(["finding_index", "rule", *_ROW_ID_COLUMNS]).filter(
        needs_action
    )
    resolving_ids = pc.coalesce(
        _find_resolving_decisions(warnings, rows, events, applied_decisions),
        left_join(warnings, moved_rows, _ROW_ID_COLUMNS)["fix"],
    )
    updates = set_columns(
        warnings.select(["finding_index"]),
        severity=pa.repeat("info", len(warnings)),
        remedy=pc.binary_join_element_wise(
            "No action is needed: decision ", resolving_ids, " resolved it.", ""
        ),
    ).filter(resolving_ids.is_valid())
    return update_rows(indexed_findings, updates, "finding_index").select(findings.column_names)


def _find_resolving_decisions(
    warnings: pa.Table, rows: pa.Table, events: pa.Table, applied_decisions: Sequence[Decision]
) -> Column:
    """Return, for each of `warnings`, the id of the decision that resolved it, or null.

    A warning on a row needs a decision on that row. One on an annotator's video needs a `watched`
    decision, and no unresolved row. `people-out-of-order` is also resolved by a person id decision.
    """
    # Skip the rows of files and videos without a decision: they are the majority, and irrelevant.
    decided_files = rows["file"].filter(rows["decision"].is_valid()).unique()
    video_ids = pa.array([decision.video_id for decision in applied_decisions], pa.string())
    rows = rows.select([*_ROW_ID_COLUMNS, "row_index", "status", "decision"]).filter(
        is_in(rows["file"], decided_files) | is_in_videos(rows, video_ids)
    )
    unresolved_events = events.select(["row_index"]).filter(
        events["resolving_decision_index"].is_null()
    )
    is_unresolved = has_match(rows, unresolved_events, ["row_index"])
    unresolved_rows = rows.filter(is_unresolved)
    resolved_rows = rows.filter(~is_unresolved).filter(pc.field("status") != "quarantined")

    row_decision_ids = pc.if_else(
        has_match(warnings, unresolved_rows, _ROW_ID_COLUMNS),
        None,
        left_join(warnings, resolved_rows, _ROW_ID_COLUMNS)["decision"],
    )
    person_decision_ids = pc.if_else(
        pc.equal(warnings["rule"], "people-out-of-order"),
        _find_latest_decision_ids(warnings, applied_decisions, PersonIdDecision),
        None,
    )
    is_annotator_level = to_bool_array(
        pc.and_(warnings["row"].is_null(), warnings["annotator"].is_valid())
    )
    watched_ids = pc.if_else(
        is_annotator_level & ~has_match(warnings, unresolved_rows, _ANNOTATOR_VIDEO_COLUMNS),
        _find_latest_decision_ids(warnings, applied_decisions, Watched),
        None,
    )
    return pc.coalesce(row_decision_ids, person_decision_ids, watched_ids)


def _find_latest_decision_ids(
    findings: pa.Table, decisions: Sequence[Decision], decision_type: type[RowDecision]
) -> Column:
    """Return, for each finding, the id of the last `decision_type` on its annotator and video."""
    records = [
        {"annotator": annotator, "video_id": decision.video_id, "decision": decision.id}
        for decision in reversed(decisions)
        if isinstance(decision, decision_type)
        for annotator in {row_key.annotator for row_key in decision.rows}
    ]
    schema = pa.schema(dict.fromkeys([*_ANNOTATOR_VIDEO_COLUMNS, "decision"], pa.string()))
    newest_first = pa.Table.from_pylist(records, schema)
    return left_join(findings, newest_first, _ANNOTATOR_VIDEO_COLUMNS)["decision"]
