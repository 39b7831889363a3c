"""Benchmark in-memory merging and model building against DuckDB SQL and pyannote.core."""

from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from loky import cpu_count

from benchmarks.campaign import generate_campaign
from benchmarks.measurement import (
    format_speedup,
    measure_best_time,
    print_result,
    require_equal_rows,
)
from benchmarks.peers import with_duckdb, with_pyannote
from scenefold.core.arrays import encode_column, mark_group_starts, set_columns
from scenefold.core.joins import has_match
from scenefold.core.triplets import TRIPLET
from scenefold.stages.merge import merge_duplicates
from scenefold.stages.model import build_models
from scenefold.stages.shards import DEFAULT_SHARD_ROWS

COMPARED_COLUMNS = {
    "labels": ["video_id", "start_ms", "end_ms", *TRIPLET],
    "scenes": ["video_id", "scene", "start_ms", "end_ms"],
    "facts": ["video_id", "scene", *TRIPLET],
}


def main(row_count: int) -> None:
    """Time the three implementations on about `row_count` rows, and exit if they disagree."""
    rows, videos = _generate_valid_rows(row_count)
    scenefold_s, shards = measure_best_time(3, lambda: _merge_and_build_models(rows, videos))
    actual = {
        name: pa.concat_tables(_decode_dictionaries(shard[name]) for shard in shards)
        for name in shards[0]
    }
    actual["facts"] = add_object_names(actual["facts"], actual["entities"])
    print_result(f"merge, scenes and facts, {len(rows):,} rows in memory", f"{scenefold_s:.2f} s")

    database = duckdb.connect(config={"threads": cpu_count()})
    for name, table in (("submitted", rows), ("videos", videos)):
        database.from_arrow(table).create(name)
    sql_s, _ = measure_best_time(3, lambda: database.execute(with_duckdb.MERGE_AND_MODEL_SQL))
    for name, query in with_duckdb.RESULT_QUERIES.items():
        require_equal_rows(f"DuckDB's {name}", actual[name], database.sql(query).to_arrow_table())
    print_result(
        "  DuckDB SQL, the same threads",
        f"{sql_s:.2f} s",
        format_speedup(sql_s / scenefold_s, 2, "faster"),
    )

    columns = rows.select(["annotator", *COMPARED_COLUMNS["labels"]]).to_pydict()
    tuples = list(zip(*columns.values(), strict=True))
    durations = dict(zip(*videos.to_pydict().values(), strict=True))
    pyannote_s, tables = measure_best_time(
        1, lambda: with_pyannote.merge_and_build_models(tuples, durations)
    )
    for (name, column_names), table in zip(COMPARED_COLUMNS.items(), tables, strict=True):
        expected = pa.table([pa.array(column) for column in zip(*table, strict=True)], column_names)
        require_equal_rows(f"pyannote.core's {name}", actual[name], expected)
    print_result(
        "  pyannote.core",
        f"{pyannote_s:.2f} s",
        format_speedup(pyannote_s / scenefold_s, 30, "faster"),
    )


def add_object_names(facts: pa.Table, entities: pa.Table) -> pa.Table:
    """Replace the entity ids of objects in `facts` with their names, as the baselines have them."""
    joined = facts.join(entities, ["video_id", "object"], ["video_id", "entity"])
    return set_columns(joined, object=pc.coalesce(joined["name"], joined["object"]))


def _merge_and_build_models(rows: pa.Table, videos: pa.Table) -> list[dict[str, pa.Table]]:
    """Return the tables of each shard of whole videos, computed on one thread per core."""

    def process_shard(shard: pa.Table) -> dict[str, pa.Table]:
        labels = merge_duplicates(shard).labels
        shard_videos = videos.filter(has_match(videos, labels, ["video_id"]))
        return {"labels": labels, **build_models(labels, shard_videos)._asdict()}

    video_starts = np.flatnonzero(mark_group_starts(encode_column(rows["video_id"]).codes))
    boundaries = [
        *video_starts[mark_group_starts(video_starts // (DEFAULT_SHARD_ROWS * 2 // 3))],
        len(rows),
    ]
    with ThreadPoolExecutor(cpu_count()) as executor:
        return list(
            executor.map(
                process_shard,
                (rows[boundaries[n] : boundaries[n + 1]] for n in range(len(boundaries) - 1)),
            )
        )


def _decode_dictionaries(table: pa.Table) -> pa.Table:
    return table.cast(
        pa.schema(
            (field.name, getattr(field.type, "value_type", field.type)) for field in table.schema
        )
    )


def _generate_valid_rows(row_count: int) -> tuple[pa.Table, pa.Table]:
    """Return about `row_count` valid rows, clipped to their videos, and the videos table."""
    catalog, rows = generate_campaign(row_count, seed=1)
    durations_ms = (catalog.set_index("id")["length"] * 1000).round().astype(int)
    rows = rows[rows["start_time"] <= rows["end_time"]]
    max_times_ms = rows["video_id"].map(durations_ms)
    text_columns = rows[["annotator", "video_id", *TRIPLET]]
    columns = {name: pa.array(text_columns[name], pa.string()) for name in text_columns}
    for edge in ("start", "end"):
        columns[f"{edge}_ms"] = (rows[f"{edge}_time"] * 1000).clip(upper=max_times_ms).to_numpy(int)
    videos = {
        "video_id": pa.array(durations_ms.index, pa.string()),
        "duration_ms": durations_ms.to_numpy(),
    }
    return pa.table(columns), pa.table(videos)
