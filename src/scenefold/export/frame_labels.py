"""Write the classes of every frame: a Parquet table and a sparse multi-hot matrix per split."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from scenefold.core.arrays import IntArray, concatenate_ranges, set_columns, to_int_array
from scenefold.core.errors import UsageError
from scenefold.core.joins import left_join
from scenefold.export.card import CARD_FILE, render_card
from scenefold.export.classes import CLASSES_FILE, Classes, write_class_table
from scenefold.export.frame_sampling import SampledFrames
from scenefold.export.selection import Selection

MAX_ACTIVE_CELLS = np.iinfo(np.int32).max
"""The maximum number of ones in the matrices, whose indices are 32-bit integers."""
MAX_CHUNK_FRAMES = 1 << 18
MAX_CHUNK_CELLS = 1 << 22

_FRAME_SCHEMA = pa.schema(
    {
        "video_id": pa.dictionary(pa.int32(), pa.string()),
        "frame": pa.int32(),
        "time": pa.float64(),
        "classes": pa.list_(pa.int32()),
    }
)
_CARD_CONTENT = f"""\
`frames-<split>.parquet` has a row for each frame, with the indices of its classes in
`{CLASSES_FILE}`. `frames-<split>.npz` has the same rows as a multi-hot matrix, for
`scipy.sparse.load_npz`. `videos.parquet` has the rows of each video."""


def require_no_other_splits(frames: SampledFrames, output_directory: Path) -> None:
    """Raise `UsageError` if `output_directory` has the matrix of a split that `frames` lacks.

    It would not match the new class table and video table, and its videos may have changed split.
    """
    stems = {_format_file_stem(split) for split in frames.videos["split"].unique().to_pylist()}
    paths = sorted(output_directory.glob(f"{_format_file_stem('*')}.npz"))
    if other_stems := [path.stem for path in paths if path.stem not in stems]:
        raise UsageError(
            f"{output_directory} has splits that this export would leave outdated, so nothing was "
            f"written. Export to another directory, or delete {'.*, '.join(other_stems)}.* first."
        )


def write_frame_labels(
    frames: SampledFrames, classes: Classes, selection: Selection, output_directory: Path
) -> None:
    """Write the `classes` of each of `frames` into the empty `output_directory`.

    Raises `UsageError` if the matrices would have more than `MAX_ACTIVE_CELLS` ones.
    """
    label_indices, class_indices = classes.assign_classes(frames.labels)
    members = frames.labels.select(["video_id", "first_frame", "stop_frame"]).take(label_indices)
    members = set_columns(members, class_index=class_indices)
    cell_count = int(
        (to_int_array(members["stop_frame"]) - to_int_array(members["first_frame"])).sum()
    )
    if cell_count > MAX_ACTIVE_CELLS:
        raise UsageError(
            f"The labels cover {cell_count:,} frames in total, and the maximum is "
            f"{MAX_ACTIVE_CELLS:,}. Lower --fps, or export one --split at a time."
        )
    video_tables, patterns_by_split = [], {}
    for split in sorted(frames.videos["split"].unique().to_pylist()):
        videos = frames.videos.filter(pc.equal(frames.videos["split"], split))
        frame_counts = to_int_array(videos["frame_count"])
        videos = set_columns(videos, first_row=np.cumsum(frame_counts) - frame_counts)
        path = output_directory / f"{_format_file_stem(split)}.parquet"
        chunks = _iter_multi_hot_chunks(videos, members, len(classes.class_terms))
        _write_split(chunks, videos, frames.seconds, path)
        video_tables.append(videos.select(["video_id", "split", "first_row", "frame_count"]))
        patterns_by_split[split] = [path.name]
    pq.write_table(pa.concat_tables(video_tables), output_directory / "videos.parquet")
    write_class_table(classes, output_directory / CLASSES_FILE)
    card = render_card(selection, output_directory, patterns_by_split, _CARD_CONTENT)
    (output_directory / CARD_FILE).write_bytes(card.encode())


def _format_file_stem(split: str) -> str:
    return f"frames-{split}"


def _iter_multi_hot_chunks(
    videos: pa.Table, members: pa.Table, class_count: int
) -> Iterator[sparse.csr_array]:
    """Yield consecutive row ranges of the frame-by-class matrix of `videos`."""
    members = left_join(members, videos.select(["video_id", "first_row"]), ["video_id"]).drop_null()
    first_rows, stop_rows = (
        to_int_array(members["first_row"]) + to_int_array(members[name])
        for name in ("first_frame", "stop_frame")
    )
    class_indices = to_int_array(members["class_index"])
    row_count = pc.sum(videos["frame_count"]).as_py()
    rows_per_chunk = MAX_CHUNK_CELLS // _compute_max_overlap(first_rows, stop_rows)
    rows_per_chunk = min(max(rows_per_chunk, 1), MAX_CHUNK_FRAMES)
    for chunk_start in range(0, row_count, rows_per_chunk):
        chunk_stop = min(chunk_start + rows_per_chunk, row_count)
        in_chunk = np.flatnonzero((first_rows < chunk_stop) & (stop_rows > chunk_start))
        starts = np.maximum(first_rows[in_chunk], chunk_start)
        lengths = np.minimum(stop_rows[in_chunk], chunk_stop) - starts
        rows = concatenate_ranges(starts - chunk_start, lengths)
        # Duplicate cells are summed, which for booleans is a logical OR.
        yield sparse.csr_array(
            (np.ones(len(rows), np.bool_), (rows, class_indices[in_chunk].repeat(lengths))),
            shape=(chunk_stop - chunk_start, class_count),
        )


def _compute_max_overlap(starts: IntArray, stops: IntArray) -> int:
    """Return the maximum number of ranges [start, stop) that share a value, or 1 if none do."""
    ended_counts = np.searchsorted(np.sort(stops), np.sort(starts), side="right")
    return int((np.arange(1, len(starts) + 1) - ended_counts).max(initial=1))


def _write_split(
    chunks: Iterator[sparse.csr_array], videos: pa.Table, seconds: NDArray[np.float64], path: Path
) -> None:
    """Write `chunks` as a table to the Parquet file `path`, and as one matrix beside it."""
    with (
        pq.ParquetWriter(path, _FRAME_SCHEMA, compression="zstd", store_schema=False) as writer,
        TemporaryFile(dir=path.parent) as indices_file,
        TemporaryFile(dir=path.parent) as offsets_file,
    ):
        row_count = cell_count = 0
        offsets_file.write(np.int32(0).tobytes())
        for chunk in chunks:
            writer.write_table(_build_frame_table(chunk, row_count, videos, seconds))
            indices_file.write(chunk.indices.astype(np.int32).tobytes())
            offsets_file.write((chunk.indptr[1:] + cell_count).astype(np.int32).tobytes())
            row_count, cell_count = row_count + chunk.shape[0], cell_count + chunk.nnz
        ones = np.broadcast_to(np.True_, cell_count)
        matrix = sparse.csr_array(
            (ones, _map_int32_file(indices_file), _map_int32_file(offsets_file)),
            shape=(row_count, chunk.shape[1]),
        )
        sparse.save_npz(path.with_suffix(".npz"), matrix)


def _build_frame_table(
    chunk: sparse.csr_array, first_row: int, videos: pa.Table, seconds: NDArray[np.float64]
) -> pa.Table:
    """Return the table rows of `chunk`, which starts at row `first_row` of the split `videos`."""
    rows, video_starts = first_row + np.arange(chunk.shape[0]), to_int_array(videos["first_row"])
    video_indices = np.searchsorted(video_starts, rows, side="right") - 1
    frame_indices = rows - video_starts[video_indices]
    video_ids = videos["video_id"][video_indices[0] : video_indices[-1] + 1].combine_chunks()
    columns = [
        pa.DictionaryArray.from_arrays(video_indices - video_indices[0], video_ids),
        frame_indices,
        seconds[to_int_array(videos["seconds_offset"])[video_indices] + frame_indices],
        pa.ListArray.from_arrays(chunk.indptr, chunk.indices),
    ]
    return pa.table(columns, names=_FRAME_SCHEMA.names).cast(_FRAME_SCHEMA)


def _map_int32_file(file: IO[bytes]) -> NDArray[np.int32]:
    """Return the content of `file` without loading it, since it may be larger than the memory."""
    file.flush()
    return np.memmap(file, np.int32, "r") if file.tell() else np.zeros(0, np.int32)
