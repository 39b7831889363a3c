"""Read predictions with the submission readers, but without rounding times or scores."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, FloatArray, get_group_ids, set_columns, to_bool_array
from scenefold.core.errors import DataError
from scenefold.core.intervals import MS_PER_SECOND, convert_to_milliseconds, to_seconds
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.text import normalize_text
from scenefold.core.triplets import TRIPLET
from scenefold.evaluate.detection.columnar_reader import (
    NUMERIC_COLUMNS,
    normalize_predictions,
    try_read_activitynet_json,
    try_read_delimited_text,
)
from scenefold.evaluate.row_errors import MAX_DISPLAYED_ERRORS, raise_row_errors
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from scenefold.formats.registry import read_predictions
from scenefold.formats.sheet import Sheet
from scenefold.stages.ingest.parse_rows import parse_rows
from scenefold.stages.ingest.raw_rows import SheetInFile, build_raw_rows
from scenefold.stages.ingest.triplets import parse_triplets
from scenefold.stages.ingest.video_ids import resolve_video_ids

_TIME_COLUMNS = ("start_time", "end_time")


def load_prediction_file(path: Path, videos: pa.Table, settings: ReadingSettings) -> pa.Table:
    """Read and validate the predictions at `path`, preserving their order.

    The result has the columns video_id, start_time, end_time, subject, predicate, object and score.
    Video ids are resolved against `videos`. Raises `DataError` if any row is invalid.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DataError(FILE_TOO_LARGE_MESSAGE)
        content = path.read_bytes()
        if table := _try_fast_path(path, content, settings):
            predictions = normalize_predictions(table, videos["video_id"])
            # If a row is invalid, fall back to the general reader, which reports row numbers.
            if not any(mask.any() for mask in _compute_error_masks(predictions).values()):
                return predictions
        sheets = read_predictions(path.name, content, settings)
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}") from error
    rows = _parse_sheets(path, [sheet for sheet in sheets if sheet.row_numbers], videos, settings)
    _validate_predictions(str(path), rows)
    encoded_columns = {name: pc.dictionary_encode(rows[name]) for name in ("video_id", *TRIPLET)}
    return set_columns(rows.select(NUMERIC_COLUMNS), **encoded_columns)


def load_prediction_table(table: pa.Table, videos: pa.Table) -> pa.Table:
    """Normalize and validate `table`, returning the same columns as `load_prediction_file`.

    The subject and object columns of `table` are optional.
    """
    if not len(table):
        raise DataError("The table contains no predictions.")
    predictions = normalize_predictions(table, videos["video_id"])
    location_columns = {"sheet": pa.nulls(len(table)), "row": np.arange(len(table))}
    _validate_predictions("The predictions", set_columns(predictions, **location_columns))
    return predictions


def _try_fast_path(path: Path, content: bytes, settings: ReadingSettings) -> pa.Table | None:
    """Parse `content` with a columnar reader, or return None if it needs the general reader."""
    match path.suffix.lower():
        case ".json":
            return try_read_activitynet_json(content)
        case ".csv" | ".tsv" | ".txt":
            return try_read_delimited_text(path.name, content, settings)
    return None


def _parse_sheets(
    path: Path, sheets: Sequence[Sheet], videos: pa.Table, settings: ReadingSettings
) -> pa.Table:
    """Parse `sheets` into prediction rows with times in seconds and their source locations."""
    if not sheets:
        raise DataError(f"{path} contains no predictions.")
    if not any("score" in sheet.cells for sheet in sheets):
        raise DataError(
            f"{path} has no scores. Give each prediction a `score` (higher is more confident). "
            "The ELAN, BORIS and WebVTT formats cannot store scores."
        )
    raise_row_errors(
        path,
        [
            f"row {row}: {reason}"
            for sheet in sheets
            for row, reason in sheet.quarantine_reasons.items()
        ],
    )
    start, end, score = (_parse_float_column(sheets, name) for name in NUMERIC_COLUMNS)
    units = {_get_time_unit(sheet, settings) for sheet in sheets}
    if "frames" in units and not settings.fps:
        raise DataError(f"{path} has times in frames. Pass the frame rate with --fps.")
    if units == {"s"} and np.isfinite(start + end).all():
        # Bypass the ingest time parser, which would round these times and check for ambiguity.
        raw_rows = _build_raw_rows(path, [_drop_columns(sheet, _TIME_COLUMNS) for sheet in sheets])
        video_id_columns, offset_ms = resolve_video_ids(raw_rows, videos["video_id"])
        triplets = parse_triplets(
            raw_rows, get_group_ids(to_bool_array(raw_rows["is_sheet_start"])), settings
        )
        rows = set_columns(raw_rows, **video_id_columns._asdict(), **triplets._asdict())
        start, end = (times + offset_ms / MS_PER_SECOND for times in (start, end))
    else:
        rows = parse_rows(_build_raw_rows(path, sheets), convert_to_milliseconds(videos), settings)
        start, end = (np.asarray(to_seconds(rows[name])) for name in ("start_ms", "end_ms"))
    return set_columns(rows, start_time=start, end_time=end, score=score)


def _get_time_unit(sheet: Sheet, settings: ReadingSettings) -> str | None:
    """Return the unit of the times in `sheet` that are bare numbers."""
    if sheet.time_unit == "written":
        return sheet.number_unit or settings.time_unit
    return "s" if sheet.time_unit == "seconds" else sheet.time_unit


def _build_raw_rows(path: Path, sheets: Sequence[Sheet]) -> pa.Table:
    return build_raw_rows([SheetInFile(path.name, None, sheet) for sheet in sheets])


def _drop_columns(sheet: Sheet, names: Sequence[str]) -> Sheet:
    return replace(
        sheet, cells={name: cells for name, cells in sheet.cells.items() if name not in names}
    )


def _parse_float_column(sheets: Sequence[Sheet], column: str) -> FloatArray:
    """Parse `column` of all `sheets` as floats, with NaN for each non-numeric cell."""
    cells_per_sheet = (
        sheet.cells.get(column) or [None] * len(sheet.row_numbers) for sheet in sheets
    )
    cells = list(chain.from_iterable(cells_per_sheet))
    try:
        return np.array(cells, np.float64)
    except (TypeError, ValueError):
        # A time such as 1,250 is ambiguous, so it is left to the ingest time parser.
        texts = (str(cell).replace(",", ".") if column == "score" else str(cell) for cell in cells)
        return np.array([_parse_float(text) for text in texts])


def _parse_float(text: str) -> float:
    try:
        return float(normalize_text(text))
    except ValueError:
        return np.nan


def _compute_error_masks(rows: pa.Table) -> dict[str, BoolArray]:
    """Map each error message to the mask of the `rows` to which it applies."""
    start, end, score = (rows[name].to_numpy() for name in NUMERIC_COLUMNS)
    return {
        "the predicate is missing.": to_bool_array(rows["predicate"].is_null()),
        "the video id is missing.": to_bool_array(rows["video_id"].is_null()),
        "the score is not a number.": ~np.isfinite(score),
        "a time is missing or ambiguous. Use numeric seconds.": ~np.isfinite(start + end),
        "the end time precedes the start time.": end < start,
    }


def _validate_predictions(source: str, rows: pa.Table) -> None:
    """Raise `DataError` if any of `rows` is invalid, listing their locations in `source`."""
    error_masks = _compute_error_masks(rows)
    invalid_indices = np.flatnonzero(np.logical_or.reduce(list(error_masks.values())))
    errors = []
    for index in invalid_indices[:MAX_DISPLAYED_ERRORS]:
        sheet, row = (rows[name][index].as_py() for name in ("sheet", "row"))
        reason = next(reason for reason, mask in error_masks.items() if mask[index])
        errors.append(f"{f'{sheet}, ' if sheet else ''}row {row}: {reason}")
    raise_row_errors(source, errors, len(invalid_indices))
