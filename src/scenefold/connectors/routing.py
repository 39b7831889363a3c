"""Decide from a source file's name and size whether it is pulled, and to which path."""

import os
import re
from collections.abc import Collection
from posixpath import splitext

from scenefold.connectors.source import IncompleteFileError, SourceFile
from scenefold.core.errors import DataError, ScenefoldError
from scenefold.core.files import UNSAFE_FILE_NAME_PATTERN, VIDEO_SUFFIXES, normalize_file_name
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_DIRECTORY_DEPTH, MAX_FILE_BYTES
from scenefold.workspace.submissions import IGNORED_FILE_PATTERN

_UNSAFE_NAME_PATTERN = re.compile(r"\A\.{0,2}\Z|[\\\x00-\x1f\x7f\ud800-\udfff]")
_PLACEHOLDER_PATTERN = re.compile(
    r"""
    \.(.+)\.icloud | [.~]syncthing[.~](.+)\.tmp
    | ([^.~].*)\.(?:part|partial|filepart|crdownload|download|tmp|!sync)
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Matches the file that a sync client or a browser creates in place of the captured name."""
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".csv")


class SkippedFileError(ScenefoldError):
    """A file is not an annotator's submission."""


def get_final_key(key: str) -> str:
    """Return the key of the file that the placeholder `key` represents, or else `key`."""
    directory, separator, name = key.rpartition("/")
    match = _PLACEHOLDER_PATTERN.fullmatch(name)
    return directory + separator + "".join(match.groups("")) if match else key


def route_file(file: SourceFile, kit_annotators: Collection[str]) -> str | None:
    """Return the path of `file` relative to `submissions/`, or None if a build would ignore it.

    Raises `DataError`, `IncompleteFileError` or `SkippedFileError` if it must not be copied.
    """
    final_key = get_final_key(file.key)
    names = final_key.split("/")
    if any(IGNORED_FILE_PATTERN.fullmatch(name) for name in names) and ".." not in names:
        return None
    _check_names(names)
    if file.read_error:
        raise DataError(file.read_error)
    if final_key != file.key:
        raise IncompleteFileError("it is the placeholder of an unfinished transfer.")
    if file.key.lower().endswith(VIDEO_SUFFIXES):
        raise SkippedFileError("it is a video.")
    if len(names) == 1:
        names.insert(0, _find_kit_annotator(file.key, kit_annotators))
        _check_names(names)
    if file.size > MAX_FILE_BYTES:
        raise DataError(FILE_TOO_LARGE_MESSAGE)
    return "/".join(names)


def _check_names(names: list[str]) -> None:
    """Raise `DataError` unless the path components `names` are safe to create."""
    if len(names) > MAX_DIRECTORY_DEPTH:
        raise DataError(f"it is over {MAX_DIRECTORY_DEPTH} directories deep. Move it up.")
    for name in names:
        if _UNSAFE_NAME_PATTERN.search(name) or (
            os.name == "nt" and UNSAFE_FILE_NAME_PATTERN.search(name)
        ):
            raise DataError(f"{name!r} is not a valid file name. Rename it in the source.")


def _find_kit_annotator(file_name: str, kit_annotators: Collection[str]) -> str:
    """Return the annotator whose workbook is `file_name`, as in `ann-1.xlsx` or `ann-1 (2).ods`.

    Raises `SkippedFileError` if there is none.
    """
    stem, suffix = splitext(normalize_file_name(file_name))
    # `ann-2-1.xlsx` is the first workbook of `ann-2`, if that annotator exists.
    for annotator in sorted(kit_annotators, key=len, reverse=True):
        pattern = rf"(copy of )?{re.escape(normalize_file_name(annotator))}-\d"
        if suffix in _SPREADSHEET_SUFFIXES and re.match(pattern, stem):
            return annotator
    raise SkippedFileError(
        "it is not in an annotator's directory, and is not named like a kit's workbook. "
        "If it has labels, move it to <annotator>/ in the source."
    )
