"""The errors with which tasks fail, and the policy that decides which of them are retried."""

from airflow.sdk import Context, RetryDecision, RetryPolicy
from airflow.sdk.exceptions import ParamValidationError

from scenefold.core.errors import ScenefoldError


class _RecurringError(ScenefoldError):
    """A failure with `causes` that identify it across runs; `reasons` may contain counts."""

    def __init__(self, reasons: list[str], causes: list[str]) -> None:
        super().__init__("\n".join(reasons))
        self.causes = causes


class GateFailedError(_RecurringError):
    """The gate or an approver blocked the release. The dashboard already shows `reasons`."""


class TransferError(_RecurringError):
    """A source or the mirror failed. The build is not affected, and a retry may succeed."""


class TaskExit(SystemExit):
    """Fails a task because of `error`. Airflow logs a traceback for every other exception type."""

    def __init__(self, error: ScenefoldError) -> None:
        super().__init__(error.exit_status)
        self.error = error

    def __str__(self) -> str:
        return str(self.error)


class RetryTransientErrors(RetryPolicy):
    """Retries a task unless its inputs or settings are at fault."""

    def evaluate(
        self,
        exception: BaseException,
        try_number: int,
        max_tries: int,
        context: Context | None = None,
    ) -> RetryDecision:
        error = exception.error if isinstance(exception, TaskExit) else exception
        # Airflow stores and displays the reason, and PostgreSQL rejects control characters.
        summary = "".join(filter(str.isprintable, str(error).partition("\n")[0]))
        if isinstance(error, TransferError):
            return RetryDecision.retry(reason=summary)
        if isinstance(error, ScenefoldError | ParamValidationError):
            return RetryDecision.fail(reason=summary)
        return RetryDecision.default()
