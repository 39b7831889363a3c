"""The tasks that pull the sources before a build, and push the releases after it.

Their failures are red and retried, but never fail the build or mark the dashboard as failed.
"""

import logging
import os
from typing import TYPE_CHECKING

from airflow.sdk import Connection, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException, AirflowSkipException
from airflow.sdk.log import mask_secret

from scenefold.core.errors import DataError, ScenefoldError, UsageError
from scenefold.orchestration.assets import emit_asset_events, list_assets
from scenefold.orchestration.callbacks import clear_notified_causes
from scenefold.orchestration.errors import TransferError
from scenefold.orchestration.lineage import LineageDataset, record_lineage
from scenefold.orchestration.operators import scenefold_task

if TYPE_CHECKING:
    from scenefold.connectors.pull_report import PullReport
    from scenefold.workspace import Workspace

_logger = logging.getLogger(__name__)


@scenefold_task(task_display_name="Pull sources")
def pull() -> None:
    """Copy new and changed files from the sources. Skip if there are none."""
    from scenefold.orchestration.runs import open_current_workspace

    try:
        workspace = open_current_workspace()
    except ScenefoldError:
        raise AirflowSkipException("The workspace is invalid, which `plan` reports.") from None
    report = pull_current_sources(workspace)
    outages = {source.uri: source.error for source in report.sources if source.error}
    refusals = {
        f"{source.uri}/{key}": reason
        for source in report.sources
        for key, reason in source.refused.items()
    }
    if failures := outages | refusals:
        reasons = [f"{uri}: {reason}" for uri, reason in failures.items()]
        raise TransferError(reasons, list(failures)) if outages else DataError("\n".join(reasons))
    clear_notified_causes(workspace.root, "pull")
    copied_counts = {source.uri: len(source.copied) for source in report.sources}
    # An earlier try may have copied files before one source failed.
    if not report.has_changes and get_current_context()["ti"].try_number == 1:
        raise AirflowSkipException("No source has a new or changed file.")
    submissions = list_assets(workspace).submissions
    emit_asset_events(submissions, {"copied": copied_counts})
    record_lineage(
        [LineageDataset(uri, file_count=count) for uri, count in copied_counts.items()],
        [LineageDataset(submissions[0].uri, file_count=sum(copied_counts.values()))],
    )


def pull_current_sources(workspace: "Workspace") -> "PullReport":
    """Pull the sources of `workspace` with the current task's credentials, and log the report."""
    from scenefold.connectors.pull import pull_sources

    needs_token = any(source.label_studio for source in workspace.settings.sources)
    token = _find_token("LABEL_STUDIO_API_KEY", "label_studio_default") if needs_token else None
    report = pull_sources(workspace, label_studio_token=token)
    for source in report.sources:
        level = logging.WARNING if source.has_failed or source.missing else logging.INFO
        _logger.log(level, "%s", "\n".join(source.format_lines()))
    return report


@scenefold_task(task_display_name="Push to mirror", trigger_rule="all_done")
def push() -> None:
    """Upload the releases that the mirror lacks, whatever this run built. Skip if it has all."""
    from scenefold.orchestration.runs import has_task_state, open_current_workspace

    try:
        workspace = open_current_workspace()
    except ScenefoldError:
        if has_task_state("plan", "failed"):
            raise AirflowSkipException("The workspace is invalid, which `plan` reports.") from None
        raise
    if not (mirror := workspace.settings.release.mirror):
        raise AirflowSkipException("`release.mirror` is not set.")
    from scenefold.connectors.hub import push_releases

    try:
        versions = push_releases(workspace, token=_find_token("HF_TOKEN", "huggingface_default"))
    except (DataError, UsageError):
        raise
    except (ScenefoldError, OSError) as error:
        raise TransferError(str(error).splitlines(), [mirror]) from error
    clear_notified_causes(workspace.root, "push")
    if not versions:
        raise AirflowSkipException(f"No release is waiting to be pushed to {mirror}.")
    assets = list_assets(workspace)
    emit_asset_events(assets.mirror, {"versions": versions})
    record_lineage(
        [LineageDataset(assets.releases[0].uri)], [LineageDataset(mirror, version=versions[-1])]
    )


def _find_token(variable_name: str, connection_id: str) -> str | None:
    """Return the variable's value, or else the connection's password, and mask it in the logs."""
    if token := os.environ.get(variable_name):
        mask_secret(token)
        return token
    try:
        connection: Connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        return None
    return connection.password  # Airflow masks it.
