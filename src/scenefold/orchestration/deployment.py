"""Configuration shared by the DAGs: environment settings, assets and task defaults.

Users' copies of `dags/` import from this module, so the names that they use are public.
"""

import os
from datetime import timedelta
from typing import Any, Literal, cast, get_args

from airflow.sdk import Asset, AssetOrTimeSchedule, CronTriggerTimetable, Param
from airflow.sdk.exceptions import AirflowTimetableInvalid

from scenefold.core.errors import UsageError
from scenefold.orchestration import SELECTION_ASSET
from scenefold.orchestration.callbacks import get_failure_callback
from scenefold.orchestration.errors import RetryTransientErrors

SELECTION = Asset(SELECTION_ASSET)
RELEASE = Asset("scenefold_release")

ApprovalMode = Literal["true", "false", "major"]

APPROVAL_TIMEOUT = timedelta(days=3)
RUN_TIMEOUT = timedelta(days=4)


def task_defaults() -> dict[str, Any]:
    """Return the DAGs' `default_args`: the retry policy, the timeout and the failure callback."""
    get_approval_check_interval()  # Detect an invalid value at DAG parse time.
    return {
        "retries": 3,
        "retry_delay": timedelta(seconds=5),
        "retry_exponential_backoff": 4,
        "retry_policy": RetryTransientErrors(),
        "execution_timeout": timedelta(hours=1),
        "on_failure_callback": get_failure_callback(),
    }


def workspace_param() -> Param:
    """Return the DAGs' `workspace` param, which defaults to `SCENEFOLD_WORKSPACE`."""
    return Param(
        os.environ.get("SCENEFOLD_WORKSPACE", ""),
        type="string",
        title="Workspace",
        description="The path of the workspace directory on the workers.",
    )


def get_approval_mode() -> ApprovalMode:
    """Return the value of `SCENEFOLD_APPROVAL`, or "false" if it is unset.

    An unknown value raises `UsageError`, so that a typo cannot disable approval.
    """
    value = os.environ.get("SCENEFOLD_APPROVAL", "").strip().lower() or "false"
    if value not in get_args(ApprovalMode):
        raise UsageError(f"SCENEFOLD_APPROVAL is {value!r}. Set it to true, false or major.")
    return cast(ApprovalMode, value)


def approval_by_default() -> bool:
    """Return the default of the `approval` param: whether every release needs approval."""
    return get_approval_mode() == "true"


def get_approval_check_interval() -> timedelta:
    """Return `SCENEFOLD_APPROVAL_CHECK_SECONDS` (default: 60). Raise `UsageError` if invalid."""
    value = os.environ.get("SCENEFOLD_APPROVAL_CHECK_SECONDS", "").strip() or "60"
    if not value.isdecimal() or not 1 <= int(value) <= APPROVAL_TIMEOUT.total_seconds():
        raise UsageError(
            f"SCENEFOLD_APPROVAL_CHECK_SECONDS is {value!r}. Set it to a whole number "
            f"from 1 to {APPROVAL_TIMEOUT.total_seconds():.0f}."
        )
    return timedelta(seconds=int(value))


def build_schedule() -> AssetOrTimeSchedule | Asset:
    """Return the build DAG's schedule: each selection event, plus `SCENEFOLD_SCHEDULE`.

    That variable is a cron expression (default: hourly) or `none`. Raises `UsageError` if invalid.
    """
    cron = os.environ.get("SCENEFOLD_SCHEDULE", "").strip() or "@hourly"
    if cron.lower() == "none":
        return SELECTION
    timetable = CronTriggerTimetable(cron, timezone="UTC")
    try:
        timetable.validate()
    except AirflowTimetableInvalid as error:
        raise UsageError(
            f"SCENEFOLD_SCHEDULE is {cron!r}, not a cron expression or none."
        ) from error
    return AssetOrTimeSchedule(assets=SELECTION, timetable=timetable)
