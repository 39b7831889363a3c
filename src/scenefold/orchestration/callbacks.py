"""Reports task failures to the task log, the dashboard and the configured notifier."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import BaseNotifier, Context

from scenefold.core.errors import InterruptedBuildError, UsageError
from scenefold.core.files import write_atomically
from scenefold.orchestration import BUILD_DAG_ID, FAILURE_LOG_PREFIX, SELECTION_ASSET
from scenefold.orchestration.errors import GateFailedError, TaskExit

_TRANSFER_TASK_IDS = ("pull", "push")

_logger = logging.getLogger("airflow.task")


def get_workspace_directory(context: Context) -> str:
    """Return the workspace of the selection event that triggered the run, or else its param."""
    directory: str = context["params"]["workspace"]
    # The context of an externally terminated task may lack this key.
    events_by_asset: Mapping[Any, Any] = context.get("triggering_asset_events", {})
    for asset, events in events_by_asset.items():
        if asset.name == SELECTION_ASSET:
            directory = events[-1].extra.get("workspace", directory)
    return directory


def get_failure_callback() -> Callable[[Context], None]:
    """Return the tasks' failure callback. Raise `UsageError` if `SCENEFOLD_NOTIFIER` is invalid."""
    _load_notifier()  # Detect an invalid setting at DAG parse time, not at the first failure.
    return _report_failure


def log_reasons(error: BaseException) -> None:
    """Write each line of the message of `error` to the task's log."""
    for reason in _list_reasons(error):
        _logger.error("%s%s", FAILURE_LOG_PREFIX, reason)


def clear_notified_causes(workspace_root: Path, task_id: str) -> None:
    """Record that `task_id` has recovered, so that any later failure is notified again."""
    _get_notified_causes_path(workspace_root, task_id).unlink(missing_ok=True)


def _report_failure(context: Context) -> None:
    """Log and record the failure in `context`, and call the notifier if it has a new cause.

    The reasons are passed as a template variable, so that they are never rendered as a template.
    """
    from scenefold.pipeline.failures import record_failure

    exception, task_instance = context.get("exception"), context["ti"]
    if not isinstance(exception, BaseException):
        exception = InterruptedBuildError(exception or "The task was terminated externally.")
    error: BaseException = exception.error if isinstance(exception, TaskExit) else exception
    original_error = error
    workspace_root, run_directory = Path(get_workspace_directory(context)), None
    is_build = task_instance.dag_id == BUILD_DAG_ID
    is_transfer = task_instance.task_id in _TRANSFER_TASK_IDS
    if is_build and not is_transfer and not isinstance(error, GateFailedError):
        run_directory = task_instance.xcom_pull(task_ids="plan")
        error = record_failure(workspace_root, run_directory and Path(run_directory), error)
    if error is not original_error or not isinstance(exception, TaskExit):
        log_reasons(error)  # Otherwise the operator has logged them.

    # Strip the run directory, which is unique per run, so that repeated causes compare equal.
    reasons = _list_reasons(error)
    causes = getattr(
        error, "causes", [reason.replace(run_directory or "", "") for reason in reasons]
    )
    causes_path = _get_notified_causes_path(workspace_root, task_instance.task_id)
    notified_causes = _load_notified_causes(causes_path) if is_build else set()
    if (notifier := _load_notifier()) and not notified_causes.issuperset(causes):
        notifier({**context, "reasons": reasons})
        if is_build:
            with suppress(OSError):
                if is_transfer:  # A pull can fail before the first build.
                    causes_path.parent.mkdir(exist_ok=True)
                write_atomically(causes_path, json.dumps([*notified_causes.union(causes)]).encode())


def _list_reasons(error: BaseException) -> list[str]:
    return (str(error) or repr(error)).rstrip().split("\n")


def _get_notified_causes_path(workspace_root: Path, task_id: str) -> Path:
    """Return the file of the causes that were notified since `task_id` last succeeded.

    The tasks of the build share one file. Each transfer has its own, because it fails and
    recovers independently of the build.
    """
    suffix = f"-{task_id}" if task_id in _TRANSFER_TASK_IDS else ""
    return workspace_root / f"build/.notified{suffix}.json"


def _load_notified_causes(path: Path) -> set[str]:
    try:
        return set(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return set()


def _load_notifier() -> BaseNotifier | None:
    """Instantiate the notifier that `SCENEFOLD_NOTIFIER` describes; None if it is unset."""
    if not (setting := os.environ.get("SCENEFOLD_NOTIFIER")):
        return None
    try:
        arguments: dict[str, Any] = json.loads(setting)
        notifier: BaseNotifier = resolve_name(arguments.pop("class"))(**arguments)
    except (ValueError, LookupError, ImportError, TypeError, AttributeError) as error:
        raise UsageError(
            'SCENEFOLD_NOTIFIER must be a JSON object with a notifier\'s import path as "class", '
            f"and its arguments: {error!r}"
        ) from error
    return notifier
