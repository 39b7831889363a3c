"""Errors that users can fix. Each message gives the location, the cause and the remedy."""


class ScenefoldError(Exception):
    """Base class of the errors that are printed as a message, without a traceback."""

    exit_status = 1


class DataError(ScenefoldError):
    """The input data is invalid. Retrying without changing it fails again."""


class UsageError(ScenefoldError):
    """The command-line arguments or the settings are invalid."""

    exit_status = 2


class InterruptedBuildError(ScenefoldError):
    """An input changed while a build was running. A new build will succeed."""


class DecisionsChangedError(InterruptedBuildError):
    """The active decisions differ from those that the build was planned from."""


class UnfinishedBuildError(ScenefoldError):
    """The build failed after publishing a release. The next build writes the missing report."""

    exit_status = 3
