"""Record the newest published version in `build/`, which survives a rollback of the workspace."""

import re
from contextlib import suppress

from pydantic import ValidationError

from scenefold.core.files import write_atomically
from scenefold.core.summary import SUMMARY_FILE, Summary
from scenefold.release.versions import VERSION_PATTERN, is_newer_version
from scenefold.workspace import Workspace

RECORD_FILE = "build/.latest-release"


def read_latest_version(workspace: Workspace) -> tuple[str | None, str]:
    """Return the recorded version, if any, and its content hash, which is empty if unknown."""
    with suppress(FileNotFoundError):
        text = (workspace.root / RECORD_FILE).read_text("utf-8", "replace")
        if match := re.match(rf"({VERSION_PATTERN}) (\w*)", text):
            return match[1], match[2]
    return None, ""


def record_latest_version(
    workspace: Workspace, version: str | None, content_hash: str = ""
) -> None:
    """Record `version` and its `content_hash`, if it is newer than the recorded version."""
    with workspace.lock("latest-release"):
        if is_newer_version(version, read_latest_version(workspace)[0]):
            write_atomically(workspace.build / ".gitignore", b"*\n")  # Or git would roll it back.
            write_atomically(workspace.root / RECORD_FILE, f"{version} {content_hash}\n".encode())


def record_last_build(workspace: Workspace) -> None:
    """Record the newest release that the last build's summary names, before it is replaced."""
    with suppress(FileNotFoundError, ValidationError):
        summary = Summary.model_validate_json((workspace.build / SUMMARY_FILE).read_bytes())
        is_unpublished = summary.outcome in ("staged", "awaiting") or not summary.version
        record_latest_version(workspace, summary.previous if is_unpublished else summary.version)
