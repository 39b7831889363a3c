"""Write and delete the workbooks in `build/fixes/`, where users may also store their own files."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scenefold.core.files import write_atomically
from scenefold.core.fingerprints import hash_file

_DIRECTORY_NAME = "fixes"
_CHECKSUMS_FILE = "fix_checksums.json"
"""Maps the name of each workbook that `save_workbooks` wrote to its `hash_file`."""


def save_workbooks(build_directory: Path, workbooks: Iterable[tuple[str, bytes]]) -> list[Path]:
    """Replace the previous workbooks with `workbooks`, as (file name, content); return paths."""
    delete_unedited_workbooks(build_directory)
    directory, checksums = build_directory / _DIRECTORY_NAME, {}
    directory.mkdir(exist_ok=True)
    try:
        for name, content in workbooks:
            write_atomically(directory / name, content)
            checksums[name] = hash_file(directory / name)
    finally:
        write_atomically(build_directory / _CHECKSUMS_FILE, json.dumps(checksums).encode())
    return [directory / name for name in checksums]


def delete_unedited_workbooks(build_directory: Path) -> None:
    """Delete the files that `save_workbooks` wrote, if their name and content are unchanged."""
    try:
        checksums = dict(json.loads((build_directory / _CHECKSUMS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return
    for path in (build_directory / _DIRECTORY_NAME).glob("*.xlsx"):
        if path.name in checksums and checksums[path.name] == hash_file(path):
            with suppress(OSError):  # A spreadsheet application may have locked the file.
                path.unlink()
