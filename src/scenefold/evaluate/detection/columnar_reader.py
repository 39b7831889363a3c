"""Read predictions that are already columnar: an in-memory table or a machine-written file.

The `try_read_*` fast paths return None for any input that needs the general readers.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable
from io import BytesIO
from itertools import count, islice

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scenefold.core.arrays import Column, encode_column, set_columns
from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.core.text import parse_object, parse_predicate, parse_subject
from scenefold.formats.registry import read_predictions
from scenefold.formats.sheet import Sheet
from scenefold.formats.spreadsheets.headers import get_header_matcher
from scenefold.stages.ingest.raw_rows import SheetInFile, build_raw_rows
from scenefold.stages.ingest.video_ids import resolve_video_ids

NUMERIC_COLUMNS = ("start_time", "end_time", "score")
DEFAULT_SUBJECT = "d1"
"""The subject of a prediction that specifies none."""
_TRIPLET_PARSERS: dict[str, Callable[[str], str | None]] = {
    "subject": lambda text: parse_subject(text) or DEFAULT_SUBJECT,
    "predicate": parse_predicate,
    "object": parse_object,
}
_DICTIONARY_STRING = pa.dictionary(pa.int32(), pa.string())
_COLUMN_TYPES = dict.fromkeys(["video_id", *_TRIPLET_PARSERS], _DICTIONARY_STRING) | dict.fromkeys(
    NUMERIC_COLUMNS, pa.float64()
)
_REQUIRED_COLUMNS = ("video_id", "predicate", *NUMERIC_COLUMNS)


class _Segment(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    start: float
    end: float


class _Detection(msgspec.Struct, gc=False):
    label: str
    segment: _Segment
    score: float
    # Typed as None, so that an entry with an explicit triplet falls back to the general reader.
    subject: None = None
    predicate: None = None
    object: None = None


class _Results(msgspec.Struct):
    results: dict[str, msgspec.Raw]


_DETECTIONS_DECODER = msgspec.json.Decoder(list[_Detection])


def try_read_activitynet_json(content: bytes) -> pa.Table | None:
    """Parse `content` as ActivityNet results, or return None if it needs the general reader.

    Decoding one video at a time is faster than decoding the entire document.
    """
    label_codes: defaultdict[str, int] = defaultdict(count().__next__)
    detection_counts, labels, starts, ends, scores = (
        [],
        array("i"),
        array("d"),
        array("d"),
        array("d"),
    )
    try:
        videos = msgspec.json.decode(content, type=_Results).results
        for detections in map(_DETECTIONS_DECODER.decode, videos.values()):
            detection_counts.append(len(detections))
            labels.fromlist([label_codes[detection.label] for detection in detections])
            starts.fromlist([detection.segment.start for detection in detections])
            ends.fromlist([detection.segment.end for detection in detections])
            scores.fromlist([detection.score for detection in detections])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if not label_codes:
        return None
    video_indices = np.repeat(np.arange(len(videos)), detection_counts)
    columns = {
        "video_id": pa.DictionaryArray.from_arrays(video_indices, list(videos)),
        "predicate": pa.DictionaryArray.from_arrays(np.asarray(labels), list(label_codes)),
        **dict(zip(NUMERIC_COLUMNS, map(np.asarray, (starts, ends, scores)), strict=True)),
    }
    return pa.table(columns)


def try_read_delimited_text(
    file_name: str, content: bytes, settings: ReadingSettings
) -> pa.Table | None:
    """Parse `content` as CSV or TSV, or return None if it needs the general reader.

    The fast path requires UTF-8, a header on the first line, and times in numeric seconds.
    """
    if b' "' in content:  # Arrow would keep a quotation mark that follows a space as text.
        return None
    first_lines = list(islice(BytesIO(content), 2))
    parse_options = csv.ParseOptions(delimiter="\t" if b"\t" in b"".join(first_lines[:1]) else ",")
    try:
        # The general reader detects whether this is a generic table or a tool's export.
        (sheet,) = read_predictions(file_name, b"".join(first_lines), settings)
        header = csv.read_csv(BytesIO(first_lines[0]), parse_options=parse_options).column_names
        column_indices, unit, _ = get_header_matcher(settings).parse_layout(tuple(header))
        is_in_seconds = sheet.time_unit == "written" and (unit or settings.time_unit) == "s"
        if not (
            is_in_seconds
            and list(sheet.row_numbers) == [2]
            and column_indices.keys() >= {*_REQUIRED_COLUMNS}
        ):
            return None
        field_by_index = {index: field for field, index in column_indices.items()}
        column_names = [field_by_index.get(index, "unused") for index in range(len(header))]
        return csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(content) + 1,
                column_names=column_names,
                skip_rows=1,
            ),
            parse_options,
            csv.ConvertOptions(column_types=_COLUMN_TYPES, include_columns=list(column_indices)),
        )
    except (DataError, ValueError):
        return None


def normalize_predictions(table: pa.Table, video_ids: Column) -> pa.Table:
    """Return `table` with its terms and video ids normalized as in a build.

    Raises `DataError` if a required column is missing, or a time or score is not numeric.
    """
    if missing_columns := [name for name in _REQUIRED_COLUMNS if name not in table.column_names]:
        raise DataError(f"The predictions have no {' or '.join(missing_columns)}. Add that column.")
    null_columns = {
        name: pa.nulls(len(table), _DICTIONARY_STRING)
        for name in _TRIPLET_PARSERS.keys() - table.column_names
    }
    table = set_columns(table, **null_columns)
    try:
        columns = {name: table[name].cast(pa.float64()) for name in NUMERIC_COLUMNS}
    except pa.ArrowException as error:
        raise DataError(f"A time or score in the predictions is not a number: {error}") from error
    for name in ("video_id", *_TRIPLET_PARSERS):
        encoded = encode_column(table[name])
        distinct_values = encoded.values.cast(pa.string()).to_pylist()
        if name == "video_id":
            parsed_values = _resolve_video_ids(distinct_values, video_ids)
        else:
            parsed_values = pa.array(
                [_TRIPLET_PARSERS[name](text or "") for text in distinct_values], pa.string()
            )
        columns[name] = pc.dictionary_encode(parsed_values).take(encoded.codes)
    return pa.table(columns)


def _resolve_video_ids(raw_ids: list[str | None], catalog_ids: Column) -> Column:
    """Resolve each of `raw_ids` against `catalog_ids` with the rules for submissions."""
    sheet = Sheet(None, range(len(raw_ids)), {"video_id": [raw_id or "" for raw_id in raw_ids]})
    return resolve_video_ids(build_raw_rows([SheetInFile("", None, sheet)]), catalog_ids)[
        0
    ].video_id
