"""Probe video durations, caching each result until its file changes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, ValidationError
from xxhash import xxh3_128_hexdigest

from scenefold.core.files import write_atomically
from scenefold.workspace import Workspace
from scenefold.workspace.videos.inventory import get_failure_marker_path, get_file_fingerprint
from scenefold.workspace.videos.probe import ProbeResult, probe_duration


class _CachedDuration(BaseModel):
    format: Literal[1] = 1
    """Increment this when probing changes, to invalidate every cache entry."""
    stamp: str
    """The file's fingerprint at the time it was probed."""
    measured_ms: int


def probe_with_cache(workspace: Workspace, path: Path) -> ProbeResult:
    """Return the duration of the video file at `path`, probing it unless the result is cached.

    Only successes are cached, because a failure may be caused by the machine rather than the file.
    """
    # One cache file per video file, so that workers on different machines need no lock.
    cache_path = workspace.duration_cache / xxh3_128_hexdigest(os.fsencode(path))
    fingerprint = get_file_fingerprint(path)
    with suppress(OSError, ValidationError):
        cached = _CachedDuration.model_validate_json(cache_path.read_bytes())
        if cached.stamp == fingerprint:
            return ProbeResult(cached.measured_ms)
    result = probe_duration(path, workspace.settings.videos.timeout_seconds)
    workspace.duration_cache.mkdir(parents=True, exist_ok=True)
    if result.measured_ms is None:
        write_atomically(get_failure_marker_path(workspace), uuid4().hex.encode())
    else:
        cache_entry = _CachedDuration(stamp=fingerprint, measured_ms=result.measured_ms)
        write_atomically(cache_path, cache_entry.model_dump_json().encode())
    return result
