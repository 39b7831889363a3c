"""Copy a workspace's sources into `submissions/`."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from scenefold.connectors.destination import Destination
from scenefold.connectors.installer import Installer
from scenefold.connectors.pull_report import PullReport, SourceReport
from scenefold.connectors.pull_state import load_pulled_files, save_pulled_files
from scenefold.connectors.source import Source
from scenefold.connectors.transfer import Transfer
from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.settings.sources import SourceSettings
from scenefold.workspace import Workspace
from scenefold.workspace.assignments import load_assignments


def pull_sources(
    workspace: Workspace,
    *,
    delete: bool = False,
    label_studio_token: str | None = None,
    only: Collection[SourceSettings] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> PullReport:
    """Copy the new and changed files of every source, or of those in `only`, into `submissions/`.

    With `delete`, also delete the files that their source no longer has. The failure of a source
    or of a file is recorded in the report, not raised.
    """
    sources = [source for source in workspace.settings.sources if only is None or source in only]
    if not sources:
        return PullReport()
    transfers = {
        source.location: Transfer(source.location, SourceReport(uri=source.get_uri(workspace.root)))
        for source in workspace.settings.sources
    }
    # The lock is not in build/, which may be deleted at any time.
    with FileLock(workspace.root / ".pull.lock"), _create_staging_directory(workspace) as staging:
        destination = Destination(workspace.submissions)
        pulled_files = load_pulled_files(workspace, destination)
        kit_annotators = load_assignments(workspace.assignments).files.keys()
        for settings in sources:
            transfer = transfers[settings.location]
            progress(f"Listing {settings.location}", 0, 1)
            with transfer.record_source_error():
                source = _open_source(workspace, settings, label_studio_token, delete)
                files = transfer.list_changed_files(
                    source, pulled_files, destination, kit_annotators
                )
                transfer.download_files(source, files, staging, progress)
        with workspace.lock("submissions"):  # Planning a build holds the same lock.
            _apply_transfers(workspace, Installer(destination, pulled_files, transfers), delete)
    return PullReport(sources=[transfers[source.location].report for source in sources])


def _open_source(
    workspace: Workspace, settings: SourceSettings, label_studio_token: str | None, delete: bool
) -> Source:
    """Return the `Source` that `settings` describes."""
    if settings.label_studio:
        from scenefold.connectors.label_studio.source import LabelStudioSource

        return LabelStudioSource(workspace, settings.label_studio, label_studio_token, delete)
    from scenefold.connectors.object_store import BucketSource, DirectorySource

    if directory := settings.get_directory(workspace.root):
        return DirectorySource(directory, workspace.submissions)
    return BucketSource(settings.location)


def _apply_transfers(workspace: Workspace, installer: Installer, delete: bool) -> None:
    """Modify `submissions/` and `pulled.json` so that a kill at any point is recoverable."""
    transfers = installer.transfers.values()
    if pending := [download.file for transfer in transfers for download in transfer.downloads]:
        save_pulled_files(workspace, list(installer.pulled_files.values()), pending)
    for transfer in transfers if delete else ():
        installer.delete_missing_files(transfer)
    previous_paths = set(installer.pulled_files)
    installer.install_downloads()
    for transfer in transfers:
        installer.delete_renamed_files(transfer, previous_paths)
        transfer.report.missing += [file.path for file in installer.list_missing_files(transfer)]
    existing_paths = filter(installer.destination.has_entry, installer.pulled_files)
    save_pulled_files(workspace, [installer.pulled_files[path] for path in existing_paths], [])


@contextmanager
def _create_staging_directory(workspace: Workspace) -> Iterator[Path]:
    """Yield a hidden directory on the file system of `submissions/`, and then delete it."""
    directory = workspace.submissions / ".pull"
    shutil.rmtree(directory, ignore_errors=True)  # A killed pull leaves its downloads.
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
