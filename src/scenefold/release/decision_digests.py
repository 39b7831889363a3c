"""Record which decisions a release was built from, and find those that a log has lost."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from scenefold.release.manifest import MANIFEST_FILE
from scenefold.release.reader import Release
from scenefold.stages.decisions.decision import Decision
from scenefold.stages.decisions.log_integrity import (
    check_log_against_backup,
    check_losses,
    compute_digests,
    count_possibly_active,
)

DIGESTS_FILE = "decision-digests.txt"


def write_digests(directory: Path, history: Sequence[Decision]) -> None:
    """Write the sorted digests of `history`, unless it is empty, to the release in `directory`."""
    if history:
        lines = (f"{digest}\n" for digest in sorted(compute_digests(history)))
        (directory / DIGESTS_FILE).write_bytes("".join(lines).encode())


def check_no_decision_lost(
    history: Sequence[Decision], backup: Sequence[Decision], latest: Release | None
) -> pa.Table:
    """Return a finding if `history` lacks a decision of `backup`, or else of release `latest`."""
    findings = check_log_against_backup(history, backup)
    if findings or latest is None:
        return findings
    losses = _find_losses(latest, history)
    return check_losses(history, losses, latest.version, latest.manifest.format)


def _find_losses(release: Release, history: Sequence[Decision]) -> set[str]:
    """Return an identifier for each decision of `release` that is not in `history`."""
    if release.manifest.format < 3:
        return _find_losses_by_count(release, history)
    content = release.location.read_file(DIGESTS_FILE) or b""
    if hashlib.sha256(content).hexdigest() != release.manifest.files.get(DIGESTS_FILE):
        return set()  # It has no decisions, or is corrupt, for which staging refuses the build.
    return set(content.decode().split()) - compute_digests(history)


def filter_released(release: Release, decisions: Sequence[Decision]) -> list[Decision]:
    """Return the log entries among `decisions` that `release` was built from.

    Formats 1 and 2 have no digests, so their format and date decide.
    """
    if (manifest := release.manifest).format < 3:
        return [d for d in decisions if d.format < 3 and d.at.date() <= manifest.date]
    digests = set(
        (release.location.read_file(DIGESTS_FILE) or b"").decode("ascii", "replace").split()
    )
    return [decision for decision in decisions if compute_digests([decision]) <= digests]


def _find_losses_by_count(release: Release, history: Sequence[Decision]) -> set[str]:
    """Check the decision count of format 1 or 2, and format 2's time of the last text removal."""
    manifest = release.manifest
    expected_count = manifest.counts.decisions + manifest.counts.stale_decisions
    actual_count = count_possibly_active(history, manifest.format, manifest.date)
    losses = set(map(str, range(actual_count, expected_count)))
    stored_counts = json.loads(release.location.read_file(MANIFEST_FILE) or b"")["counts"]
    timestamp = stored_counts.get("last_removal")
    if timestamp and datetime.fromisoformat(timestamp) not in {d.at for d in history}:
        losses.add(timestamp)
    return losses
