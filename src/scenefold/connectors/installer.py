"""Apply downloads and deletions to `submissions/`.

A file is replaced or deleted only for the source that wrote it, and only if it is unedited.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from scenefold.connectors.destination import Destination
from scenefold.connectors.pull_report import SourceReport
from scenefold.connectors.pull_state import PulledFile
from scenefold.connectors.transfer import Download, Transfer
from scenefold.core.errors import DataError

_LOCAL_FILE_REMEDY = (
    "Delete it to get the source's version, rename it to keep both, "
    "or copy it over the source's version."
)


@dataclass
class Installer:
    """Modifies the files in `destination`, and records in `pulled_files` the source of each."""

    destination: Destination
    pulled_files: dict[str, PulledFile]
    transfers: Mapping[str, Transfer]
    """By location, a transfer for each configured source."""

    def list_missing_files(self, transfer: Transfer) -> list[PulledFile]:
        """Return the files that were pulled from the source of `transfer`, which now lacks them."""
        return [
            file
            for path, file in sorted(self.pulled_files.items())
            if file.source == transfer.location
            and path not in transfer.listed_paths
            and transfer.is_key_missing(file.key)
            and self.destination.has_entry(path)
        ]

    def delete_missing_files(self, transfer: Transfer) -> None:
        """Delete the missing files of `transfer`. An edited one is kept, and no longer tracked."""
        for file in self.list_missing_files(transfer):
            if self.destination.hash_file(file.path) == file.hash:
                self.destination.delete_file(file.path)
                transfer.report.deleted.append(file.path)
            else:
                transfer.report.skipped[file.key] = (
                    f"the source deleted it, but submissions/{file.path} was edited, so it is kept."
                )
            del self.pulled_files[file.path]

    def delete_renamed_files(self, transfer: Transfer, previous_paths: Collection[str]) -> None:
        """Delete each unedited missing file that `transfer` has just copied to a new path.

        A file's name can identify its video, so keeping both would publish its labels twice.
        """
        new_paths_by_hash = defaultdict(list)
        for path in transfer.report.copied:
            if path not in previous_paths:
                new_paths_by_hash[self.pulled_files[path].hash].append(path)
        for file in self.list_missing_files(transfer):
            new_paths = new_paths_by_hash[file.hash]
            if new_paths and self.destination.hash_file(file.path) == file.hash:
                self.destination.delete_file(file.path)
                transfer.report.renamed[file.path] = f"it is now {new_paths.pop(0)}."
                del self.pulled_files[file.path]

    def install_downloads(self) -> None:
        """Move every download to its path, or record in its source's report why it was refused."""
        downloads = [item for transfer in self.transfers.values() for item in transfer.downloads]
        for download in sorted(downloads, key=lambda item: not self._is_later_version(item.file)):
            transfer = self.transfers[download.file.source]
            with transfer.record_file_error(download.file.key):
                try:
                    self._install_download(download, transfer.report)
                except OSError as error:
                    raise DataError(
                        f"submissions/{download.file.path} cannot be written ({error.strerror}). "
                        "Check its name and its directory's permissions."
                    ) from error

    def _install_download(self, download: Download, report: SourceReport) -> None:
        """Copy `download`, or count it as unchanged. Raise `DataError` if it conflicts."""
        file = download.file
        existing_path = self.destination.find_existing_path(file.path)
        if existing_path is None:
            self._copy_download(download, report)
        elif existing_path == file.path and self._is_later_version(file):
            self._update_pulled_file(download, report)
        elif self.destination.hash_file(existing_path) == file.hash:
            report.unchanged += 1
            if existing_path == file.path and not self._find_current_owner(existing_path):
                self.pulled_files[file.path] = file
        else:
            raise DataError(self._describe_conflict(existing_path))

    def _update_pulled_file(self, download: Download, report: SourceReport) -> None:
        """Replace the earlier version of `download`, unless someone has edited it."""
        file = download.file
        pulled_hash = self.pulled_files[file.path].hash
        existing_hash = self.destination.hash_file(file.path)
        if file.hash in (existing_hash, pulled_hash):
            report.unchanged += 1
            self.pulled_files[file.path] = file
        elif existing_hash != pulled_hash:
            raise DataError(
                f"submissions/{file.path} was edited after it was pulled. {_LOCAL_FILE_REMEDY}"
            )
        elif download.is_truncated:  # The earlier copy may be the only complete one.
            raise DataError(
                f"it is empty or truncated, so submissions/{file.path} is kept. Save it again "
                "in the source, or delete it there and pull with --delete."
            )
        else:
            self._copy_download(download, report)

    def _copy_download(self, download: Download, report: SourceReport) -> None:
        self.destination.replace_file(download.file.path, download.staged_path)
        self.pulled_files[download.file.path] = download.file
        report.copied.append(download.file.path)

    def _is_later_version(self, file: PulledFile) -> bool:
        """Return whether `file` is a later version of the file that was pulled to its path."""
        owner = self.pulled_files.get(file.path)
        return (
            owner is not None
            and owner.source == file.source
            and (owner.key == file.key or self._is_orphaned(owner))
        )

    def _is_orphaned(self, file: PulledFile) -> bool:
        """Return whether the source of `file` is no longer configured, or no longer has it."""
        transfer = self.transfers.get(file.source)
        return transfer is None or transfer.is_key_missing(file.key)

    def _find_current_owner(self, path: str) -> PulledFile | None:
        """Return the file that was pulled to `path`, unless there is none or it is orphaned."""
        owner = self.pulled_files.get(path)
        return owner if owner and not self._is_orphaned(owner) else None

    def _describe_conflict(self, existing_path: str) -> str:
        """Return why a download cannot replace the unrelated file `existing_path`, and a remedy."""
        prefix = f"submissions/{existing_path} is a different file"
        if owner := self._find_current_owner(existing_path):
            return (
                f"{prefix}, {owner.key} of {owner.source}. To keep both, rename this one in its "
                "source. To replace that one, delete it in its source and pull with --delete."
            )
        orphan = self.pulled_files.get(existing_path)
        origin = f"was pulled from {orphan.source}" if orphan else "was not pulled"
        return f"{prefix}, which {origin}. {_LOCAL_FILE_REMEDY}"
