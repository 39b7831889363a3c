"""`approvals.json`: the append-only log of approval requests and responses.

It is outside `build/`, so that responses survive rebuilds and restarts and apply to every way of
running a build. It is replicated, so that they also survive its deletion or a workspace rollback.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.workspace import Workspace
from scenefold.workspace.json_files import read_json_file

APPROVALS_FILE = "approvals.json"
_REPLICA_PATHS = (APPROVALS_FILE, f"kept/{APPROVALS_FILE}", f"build/.{APPROVALS_FILE}")

ApprovalEvent = Literal["asked", "approved", "rejected"]


class ReleaseCandidate(BaseModel, extra="forbid", frozen=True):
    """A release that is staged but not published."""

    version: str
    content: str
    """Its manifest's `content_hash`."""
    changes: str

    @property
    def request_id(self) -> str:
        """The id by which users name a request for this release."""
        return self.content[:10]

    def __str__(self) -> str:
        return f"{self.version} ({self.changes}; request {self.request_id})"


class ApprovalEntry(BaseModel, extra="forbid", frozen=True):
    """A request for approval of `release`, or a response to one."""

    event: ApprovalEvent
    release: ReleaseCandidate
    by: str | None = None
    why: str = ""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    def is_response_to(self, request: "ApprovalEntry") -> bool:
        """Return whether `request` is a request or rejection for the same release content."""
        return request.event != "approved" and request.release.content == self.release.content

    def __str__(self) -> str:
        author_suffix = f" by {self.by}" if self.by else ""
        reason_suffix = f": “{self.why}”" if self.why else ""
        release = f"Release {self.release}"
        return f"{release} was {self.event}{author_suffix} on {self.at:%Y-%m-%d}{reason_suffix}."


class ApprovalLog(BaseModel, extra="forbid"):
    """The contents of `approvals.json`."""

    format: Literal[1] = 1
    entries: list[ApprovalEntry] = []
    """Oldest first."""

    def get_latest_entry(self, release: ReleaseCandidate) -> ApprovalEntry | None:
        """Return the latest entry for `release`, or None if there is none.

        An approval is void, and None is returned, if any release was rejected after it.
        """
        has_later_rejection = False
        for entry in reversed(self.entries):
            if entry.release.content == release.content:
                return None if entry.event == "approved" and has_later_rejection else entry
            has_later_rejection |= entry.event == "rejected"
        return None

    def get_unresolved_entries(self) -> list[ApprovalEntry]:
        """Return the entries after the last approval that responded to the then-newest request.

        Approving an older request resolves nothing, because it did not show the later changes.
        """
        pending: list[ApprovalEntry] = []
        for entry in self.entries:
            pending.append(entry)
            if entry.event == "approved" and (
                len(pending) == 1 or entry.is_response_to(pending[-2])
            ):
                pending.clear()
        return pending

    def get_unresolved_rejections(self) -> list[ApprovalEntry]:
        """Return the rejections among the unresolved entries, oldest first."""
        return [entry for entry in self.get_unresolved_entries() if entry.event == "rejected"]

    def get_upheld_rejections(self) -> list[ApprovalEntry]:
        """Return the last rejection of each release that was not approved afterwards."""
        responses = {e.release.content: e for e in self.entries if e.event != "asked"}
        return [entry for entry in responses.values() if entry.event == "rejected"]


def read_approvals(workspace: Workspace) -> ApprovalLog:
    """Return the longest replica of the approval log, which is the newest: it is append-only."""
    return max(_read_replicas(workspace).values(), key=lambda replica: len(replica.entries))


@contextmanager
def edit_approvals(workspace: Workspace) -> Iterator[ApprovalLog]:
    """Yield the approval log under an exclusive lock, then write it to every outdated replica."""
    with workspace.lock("approvals"):
        approvals = read_approvals(workspace)
        yield approvals
        for path, replica in _read_replicas(workspace).items():
            if replica != approvals:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, approvals.model_dump_json(indent=2).encode() + b"\n")


def _read_replicas(workspace: Workspace) -> dict[Path, ApprovalLog]:
    return {workspace.root / name: _read_replica(workspace.root / name) for name in _REPLICA_PATHS}


def _read_replica(path: Path) -> ApprovalLog:
    corrupt_error = UsageError(
        f"{path} is corrupt or was written by a newer version of scenefold, so earlier "
        "rejections cannot be determined. "
        f"Replace it with a valid copy (one of {', '.join(_REPLICA_PATHS)}), or upgrade."
    )
    return read_json_file(path, ApprovalLog, corrupt_error) or ApprovalLog()
