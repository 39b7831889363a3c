"""The operator of a task that can end its own human-in-the-loop request.

Airflow resumes a waiting task only on a response or a timeout, and `request_input` then either
fails or replaces the request, which invalidates the form that an approver has open. This operator
waits again for the same request instead.
"""

from datetime import timedelta
from typing import Any, NoReturn

from airflow.sdk import Context
from airflow.sdk.exceptions import TaskAwaitingInput

from scenefold.orchestration.operators import ScenefoldOperator


class WaitingOperator(ScenefoldOperator):
    """Calls its function again after each `wait`, with `event` and `deadline` set."""

    event: dict[str, Any] | None = None
    """Airflow's response, which has no `chosen_options` after a timeout. None at the first call."""
    deadline = 0.0

    def wait(self, timeout: timedelta, deadline: float) -> NoReturn:
        """Release the worker until a response or `timeout`, keeping the POSIX time `deadline`."""
        raise TaskAwaitingInput(
            method_name=self.resume_task.__name__, kwargs={"deadline": deadline}, timeout=timeout
        )

    def resume_task(self, context: Context, event: dict[str, Any], deadline: float) -> Any:
        """Call the function again. Airflow calls this method to end a `wait`."""
        self.event, self.deadline = event, deadline
        return self.execute(context)
