"""Portable file names and atomic file writes."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".webm", ".mov", ".mkv", ".ogv", ".avi", ".mpg", ".mpeg", ".wmv",
    ".ts", ".mts", ".m2ts", ".3gp", ".flv", ".mxf",
)  # fmt: skip
"""Video file extensions in order of preference: browsers support the first ones best."""

# A build ignores names that start with `.` or `~$`, and Windows reserves the device names.
UNSAFE_FILE_NAME_PATTERN = re.compile(
    r'[\\/:*?"<>|\x00-\x1f\x7f\ud800-\udfff]|^[.~]|\.$'
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d|__macosx)(?:\.|$)).",
    re.IGNORECASE,
)
_MAX_STEM_BYTES = 240
"""File systems limit a name, including its extension, to 255 bytes."""


def get_file_name(location: str) -> str:
    """Return the last component of `location`, which is a URL or a POSIX or Windows path.

    Only a URL has its query string removed and its percent-escapes decoded.
    """
    if "://" in location:
        location = unquote(location.partition("?")[0])
    return location.replace("\\", "/").rpartition("/")[2]


def build_unique_file_stems(video_ids: Iterable[str]) -> dict[str, str]:
    """Map each of `video_ids` to a file stem that is unique on every file system.

    Windows and macOS treat `v1` and `V1` as the same name, so colliding stems get a hash suffix,
    as do stems that have to be truncated.
    """
    stems = {video_id: escape_file_stem(video_id) for video_id in video_ids}
    stem_counts = Counter(map(normalize_file_name, stems.values()))
    for video_id, stem in stems.items():
        if stem_counts[normalize_file_name(stem)] > 1 or len(stem.encode()) > _MAX_STEM_BYTES:
            prefix = stem.encode()[: _MAX_STEM_BYTES // 2].decode(errors="ignore")
            stems[video_id] = f"{prefix}+{hashlib.sha256(stem.encode()).hexdigest()[:12]}"
    return stems


def escape_file_stem(video_id: str) -> str:
    """Return `video_id` with the characters that are unsafe in a file name percent-encoded."""
    escaped = video_id.replace("%", "%25")
    return UNSAFE_FILE_NAME_PATTERN.sub(lambda match: f"%{ord(match[0]):02X}", escaped)


def normalize_file_name(name: str) -> str:
    """Return the key by which a case- and normalisation-insensitive file system compares `name`."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path` through a temporary file, so that no reader sees a partial file."""
    temporary_path = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
