"""Report a failed build, which may have published a release before it failed. Fast to import."""

import shutil
import traceback
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from scenefold.core.errors import ScenefoldError, UnfinishedBuildError
from scenefold.core.files import write_atomically
from scenefold.release import store
from scenefold.release.manifest import Manifest
from scenefold.report.status import record_build_failure
from scenefold.workspace import SETTINGS_FILE, Workspace

_FAILED_RUN_MARKER = "failed"


class _MarkerContent(BaseModel):
    run: str
    manifest: Manifest


class PublishMarker:
    """A file in `build/` that exists from just before publishing until the report is written."""

    def __init__(self, run_directory: Path) -> None:
        self._run_directory = run_directory
        self._path = run_directory.parents[1] / ".publishing.json"

    def write(self, manifest: Manifest) -> None:
        """Record that this run is about to publish the release of `manifest`."""
        content = _MarkerContent(run=self._run_directory.name, manifest=manifest)
        write_atomically(self._path, content.model_dump_json().encode())

    def clear(self) -> None:
        """Record that the report of the published release is written."""
        self._path.unlink(missing_ok=True)

    def is_unreported(self, manifest: Manifest) -> bool:
        """Return whether the run that published `manifest` ended without writing its report."""
        content = self._read()
        if content is None or content.manifest != manifest:
            return False
        return not self._run_directory.with_name(content.run).exists()

    def find_published_version(self, workspace_root: Path) -> str | None:
        """Return the version that this run published, if the release store confirms it."""
        if (content := self._read()) and content.run == self._run_directory.name:
            with suppress(ScenefoldError, OSError):
                releases = store.open_release_store(Workspace.open(workspace_root))
                if store.read_manifest(releases / content.manifest.version) == content.manifest:
                    return content.manifest.version
        return None

    def _read(self) -> _MarkerContent | None:
        try:
            return _MarkerContent.model_validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return None


def record_failure(
    workspace_root: Path, run_directory: Path | None, error: BaseException
) -> BaseException:
    """Show `error` on the dashboard if possible, and return the exception to raise.

    That is an `UnfinishedBuildError` if the run has published a release, and otherwise `error`.
    A run whose directory is gone has already been reported, or was replaced by a later build, so
    its failure does not change the dashboard.
    """
    marker = PublishMarker(run_directory) if run_directory else None
    version = marker.find_published_version(workspace_root) if marker else None
    cause = _format_error(error)
    is_obsolete = run_directory and not run_directory.exists() and version is None
    if run_directory:
        with suppress(OSError):
            (run_directory / _FAILED_RUN_MARKER).touch()
    if not is_obsolete and (workspace_root / SETTINGS_FILE).is_file():
        with suppress(OSError):
            record_build_failure(workspace_root / "build", [cause], version)
    if version is None:
        return error
    return UnfinishedBuildError(
        f"Release {version} is published and complete, but the build failed afterwards: {cause}\n"
        "Fix that and run `scenefold build` again to write the report."
    )


def clear_failure(run_directory: Path) -> None:
    """Record that the run in `run_directory`, if it had failed, has been resumed."""
    (run_directory / _FAILED_RUN_MARKER).unlink(missing_ok=True)


def discard_failed_runs(workspace: Workspace) -> None:
    """Delete the failed runs, so that none can be resumed with older inputs than a new build's."""
    for marker in workspace.build.glob(f"runs/*/{_FAILED_RUN_MARKER}"):
        shutil.rmtree(marker.parent, ignore_errors=True)


def _format_error(error: BaseException) -> str:
    if isinstance(error, ScenefoldError | OSError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The build was interrupted."
    return "".join(traceback.format_exception_only(error)).strip()
