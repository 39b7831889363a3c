"""Read and write a test set's pairs.parquet, whose metadata records its release and seed."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from scenefold.core.errors import DataError

PAIRS_FILE = "pairs.parquet"

_FORMAT_VERSION = 1
_METADATA_KEY = b"scenefold"


def serialize_pairs(pairs: pa.Table, release_version: str, seed: int) -> bytes:
    """Return `pairs` as Parquet bytes, with `release_version` and `seed` in the metadata."""
    metadata = json.dumps({"format": _FORMAT_VERSION, "release": release_version, "seed": seed})
    buffer = pa.BufferOutputStream()
    pairs = pairs.replace_schema_metadata({_METADATA_KEY: metadata}).combine_chunks()
    pq.write_table(pairs, buffer, compression="zstd")
    return bytes(buffer.getvalue())


def read_pairs(test_set_directory: Path) -> pa.Table:
    """Read the columns that scoring needs from the pairs file in `test_set_directory`.

    Raises `DataError` if the file is corrupt or has an unsupported format version.
    """
    path = test_set_directory / PAIRS_FILE
    try:
        pairs = pq.ParquetFile(path).read()
        metadata = dict(json.loads((pairs.schema.metadata or {}).get(_METADATA_KEY, "{}")))
        pairs = pairs.select(["pair_id", "video_id", "label", "phenomenon", "split"])
    except (pa.ArrowException, KeyError, OSError, TypeError, ValueError) as error:
        raise DataError(
            f"{path} is corrupt. Run `scenefold entailment` again, with --replace."
        ) from error
    if metadata.get("format", _FORMAT_VERSION) != _FORMAT_VERSION:
        raise DataError(f"{path} has unsupported format {metadata['format']!r}. Upgrade scenefold.")
    return pairs
