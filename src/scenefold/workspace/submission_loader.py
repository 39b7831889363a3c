"""Reads batches of submission files into tables of raw rows."""

import hashlib
from collections.abc import Collection, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from more_itertools import constrained_batches

from scenefold.core.errors import DataError, InterruptedBuildError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.limits import check_row_count
from scenefold.formats.registry import read_sheets
from scenefold.formats.sheet import Sheet
from scenefold.formats.spreadsheets.workbooks import Worksheets, preload_simple_workbooks
from scenefold.formats.text_files import is_text_file, read_text_sheets
from scenefold.stages.ingest.annotators import assign_annotators
from scenefold.stages.ingest.files import ParsedFile, build_files_table, check_not_predictions
from scenefold.stages.ingest.raw_rows import SheetInFile, build_raw_rows
from scenefold.workspace.submissions import Submission, read_content

_MAX_GROUP_FILES = 128
_MAX_GROUP_BYTES = 4 << 20


class Batch(NamedTuple):
    """The file metadata and the raw rows of a batch of submissions."""

    files: pa.Table
    """One row per file, with `problem` set if the file could not be read."""
    raw_rows: pa.Table


def read_batch(
    workspace_root: Path,
    submissions: Sequence[Submission],
    settings: ReadingSettings,
    known_annotators: Collection[str] = (),
) -> Batch:
    """Read `submissions` into a `Batch`. A `DataError` is recorded as that file's `problem`."""
    files: list[ParsedFile] = []
    # Each pass handles a whole group, so that its code stays in the processor's caches. That takes
    # a quarter less time than all passes on one file after another.
    for group in constrained_batches(
        submissions, _MAX_GROUP_BYTES, _MAX_GROUP_FILES, attrgetter("size"), strict=False
    ):
        contents = [
            b"" if submission.problem else read_verified_content(workspace_root, submission)
            for submission in group
        ]
        workbooks = preload_simple_workbooks(contents)
        files += map(partial(_parse_submission, settings=settings), group, contents, workbooks)
    return build_batch(files, settings, known_annotators)


def _parse_submission(
    submission: Submission, content: bytes, worksheets: Worksheets | None, settings: ReadingSettings
) -> ParsedFile:
    name, annotator, problem = submission.name, submission.annotator, submission.problem
    if not annotator and not problem:
        directory = name.partition("/")[0]
        problem = f"it is not in an annotator's directory. Move it to {directory}/<annotator>/."
    try:
        sheets = [] if problem else read_file(name, content, settings, worksheets)
    except DataError as error:
        sheets, problem = [], str(error)
    return ParsedFile(name, annotator, submission.sha256, sheets, problem)


def build_batch(
    files: Sequence[ParsedFile], settings: ReadingSettings, known_annotators: Collection[str] = ()
) -> Batch:
    """Convert the sheets of `files` to a `Batch`. `known_annotators` already have a pseudonym."""
    files = assign_annotators(files, settings.tools.annotators, known_annotators)
    sheets = [
        SheetInFile(file.name, file.annotator, sheet) for file in files for sheet in file.sheets
    ]
    raw_rows = build_raw_rows(sheets)
    return Batch(build_files_table(files, raw_rows, settings), raw_rows)


def read_file(
    file_name: str, content: bytes, settings: ReadingSettings, worksheets: Worksheets | None = None
) -> list[Sheet]:
    """Parse `content` into sheets. `worksheets` is passed to `read_sheets`.

    Raises `DataError` if the file is unreadable, has too many rows, or has predictions.
    """
    if is_text_file(file_name, content):
        sheets = read_text_sheets(file_name, content, settings)
    else:
        sheets = read_sheets(file_name, content, settings, worksheets)
    check_row_count(sum(len(sheet.row_numbers) for sheet in sheets))
    check_not_predictions(sheets)
    return sheets


def read_verified_content(workspace_root: Path, submission: Submission) -> bytes:
    """Return the bytes of `submission`; raise `InterruptedBuildError` if its hash has changed."""
    if submission.problem:
        raise DataError(submission.problem)
    try:
        content = read_content(f"{workspace_root}/{submission.path}")
    except (FileNotFoundError, DataError):
        content = None
    if content is None or hashlib.sha256(content).hexdigest() != submission.sha256:
        raise InterruptedBuildError(f"{submission.name} changed during the build. Build again.")
    return content
