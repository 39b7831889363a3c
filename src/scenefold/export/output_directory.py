"""Write an export into a directory completely or not at all, without overwriting user files."""

import filecmp
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from scenefold.core.errors import UsageError
from scenefold.export.selection import Selection
from scenefold.release.storage import require_outside_releases

Writer = Callable[[Selection, Path], None]
"""A function that writes a selection into an empty directory."""


def export_release(
    selection: Selection, writer: Writer, output_directory: Path, replace: bool = False
) -> list[Path]:
    """Export `selection` with `writer` into `output_directory`, and return the paths written.

    If a target file exists with different content and `replace` is false, raises `UsageError` and
    writes nothing. A subdirectory that `writer` creates must be empty.
    """
    require_outside_releases(output_directory, "Choose another --out.")
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=output_directory) as temporary_directory:
        writer(selection, Path(temporary_directory))
        source_by_target = {
            output_directory / path.name: path
            for path in sorted(Path(temporary_directory).iterdir())
        }
        for target, path in source_by_target.items():
            if path.is_dir() or replace or not target.exists():
                continue
            if not filecmp.cmp(target, path, shallow=False):
                raise UsageError(
                    f"{target} exists with different content, so nothing was written. "
                    "Export to another directory, or pass --replace."
                )
        for target, path in source_by_target.items():
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)
    return list(source_by_target)
