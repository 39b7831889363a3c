"""The step that backs up the decision log and reports lost decisions."""

from scenefold.pipeline import resources
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, step
from scenefold.pipeline.tables import Table
from scenefold.release.decision_digests import check_no_decision_lost
from scenefold.workspace.decision_backup import read_backup_log


@step(Phase.SPLIT, outputs=[Table.LOG_FINDINGS])
def check_log_integrity(
    decision_log: resources.DecisionLog,
    input_directory: resources.InputDirectory,
    back_up_decisions: resources.BackUpDecisions,
    require_unchanged_log: resources.RequireUnchangedLog,
    release_history: resources.Releases,
) -> Outputs:
    """Back up new decisions to `kept/`, and report those missing from it or the latest release."""
    backup = read_backup_log(input_directory)
    backup_ids = {decision.id for decision in backup}
    back_up_decisions([decision for decision in decision_log if decision.id not in backup_ids])
    findings = check_no_decision_lost(decision_log, backup, release_history.open_latest())
    if findings:  # Not a loss if another build has published decisions made since planning.
        require_unchanged_log(decision_log)
    return {Table.LOG_FINDINGS: findings}
