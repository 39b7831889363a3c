"""Requests approval of a staged release through Airflow's human-in-the-loop API."""

import logging
import time
from datetime import timedelta
from typing import Any, cast

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowSkipException
from airflow.sdk.execution_time.hitl import upsert_hitl_detail

from scenefold.core.errors import ScenefoldError
from scenefold.orchestration import deployment
from scenefold.orchestration.errors import GateFailedError
from scenefold.orchestration.request_body import format_request_body
from scenefold.orchestration.transfers import pull_current_sources
from scenefold.orchestration.waiting_operator import WaitingOperator
from scenefold.pipeline import finalize, waiting
from scenefold.pipeline.run import Run
from scenefold.release.approval import ObsoleteRequestError

APPROVE, REJECT = "Approve", "Reject"

_WAIT_TO_CHECK_RATIO = 5
"""Airflow accepts no response during a check, so a slow check is followed by a longer wait."""

_logger = logging.getLogger("airflow.task")


def request_approval_if_needed(run: Run, is_approval_requested: bool) -> None:
    """If the release of `run` needs approval, request it, and return once it has been answered.

    The task, a `WaitingOperator`, occupies no worker while it waits. It calls this function again
    on a response, and periodically to look for a response elsewhere or for newer data.
    """
    operator = cast(WaitingOperator, get_current_context()["task"])
    interval = deployment.get_approval_check_interval()
    if operator.event is None:
        ask_if_major = deployment.get_approval_mode() == "major"
        if waiting.start_waiting(run, is_approval_requested, ask_if_major):
            _create_request(run)
            operator.wait(interval, time.time() + deployment.APPROVAL_TIMEOUT.total_seconds())
        return
    started_at = time.monotonic()
    if _poll_request(run, _parse_response(operator.event)):
        return
    if time.time() > operator.deadline:
        summary = run.finish()
        reason = f"Nobody responded within {deployment.APPROVAL_TIMEOUT.days} days."
        raise GateFailedError([reason, *summary.reasons], summary.reasons)
    check_duration = timedelta(seconds=time.monotonic() - started_at)
    operator.wait(max(interval, _WAIT_TO_CHECK_RATIO * check_duration), operator.deadline)


def _create_request(run: Run) -> None:
    summary = run.load_summary()
    upsert_hitl_detail(
        get_current_context()["ti"].id,
        options=[APPROVE, REJECT],
        params={},
        subject=f"Publish release {summary.version} of {run.workspace.root.name}?",
        body=format_request_body(run.workspace, finalize.open_staged_release(run), summary),
    )


def _parse_response(event: dict[str, Any]) -> waiting.Response | None:
    if "chosen_options" not in event:
        return None
    user = event["responded_by_user"]
    is_approved = event["chosen_options"] == [APPROVE]
    return waiting.Response(
        "approved" if is_approved else "rejected", user["name"] if user else "Airflow"
    )


def _poll_request(run: Run, response: waiting.Response | None) -> bool:
    """Return whether the request of `run` has been answered. Skip the task if it is obsolete."""
    if response is None:
        try:  # No other run can start, and pull, while this one waits.
            pull_current_sources(run.workspace)
        except (ScenefoldError, OSError) as error:
            _logger.warning("The sources could not be checked for newer data: %s", error)
    try:
        return waiting.poll_request(run, response)
    except ObsoleteRequestError as error:
        raise AirflowSkipException(str(error)) from None
