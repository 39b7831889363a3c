"""The fastest peer, from workbooks to Parquet: `python -m benchmarks.peers.tuned_script DIR OUT`.

It reads with python-calamine in one process per core, and merges in DuckDB. It drops invalid rows
silently, and produces no findings, provenance, audit, agreement, queue, manifest or dashboard.
"""

import sys
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
from python_calamine import CalamineWorkbook

from benchmarks.peers.with_duckdb import MERGE_AND_MODEL_SQL, RESULT_QUERIES

FILES_PER_TASK = 1000
COLUMNS = ["annotator", "video_id", "start_time", "end_time", "subject", "predicate", "object"]

PREPARE_SQL = r"""
CREATE TEMP TABLE videos AS
SELECT id AS video_id, round(length * 1000)::BIGINT AS duration_ms FROM catalog
WHERE regexp_matches(descriptions, '(?i)\b(another person|another people|they)\b');

CREATE TEMP TABLE submitted AS
SELECT annotator, video_id, trim(subject) AS subject, trim(predicate) AS predicate,
       replace(trim(object), 'φ', '') AS object,
       least(round(start_time * 1000)::BIGINT, duration_ms) AS start_ms,
       least(round(end_time * 1000)::BIGINT, duration_ms) AS end_ms
FROM cells JOIN videos USING (video_id)
WHERE start_time <= end_time AND start_time * 1000 <= duration_ms + 1000
      AND regexp_matches(subject, '^d[1-9]\d*$');
"""


def read_workbooks(paths: list[Path]) -> pa.Table:
    """Return the `COLUMNS` of the first sheet of each of `paths`, with times in seconds."""
    annotators, video_ids, rows = [], [], []
    for path in paths:
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        cells = sheet.to_python()[1:]
        annotators += [path.parent.name] * len(cells)
        video_ids += [path.stem] * len(cells)
        rows += cells
    starts, ends, *terms = zip(*rows, strict=True)
    times = map(convert_to_seconds, (starts, ends))
    columns = [*map(pa.array, (annotators, video_ids, *times)), *map(normalize_terms, terms)]
    return pa.table(columns, COLUMNS)


def normalize_terms(cells: Sequence[str]) -> pa.Array:
    """Return `cells` in NFKC, normalizing each distinct value once."""
    encoded = pa.array(cells).dictionary_encode()
    values = [unicodedata.normalize("NFKC", text) for text in encoded.dictionary.to_pylist()]
    return pa.array(values).take(encoded.indices)


def convert_to_seconds(cells: Sequence) -> Sequence[float]:
    """Return numeric `cells` unchanged. In a clock cell, a typed 0:10 was stored as ten minutes."""
    if isinstance(cells[0], float):
        return cells
    return [0.0 if type(cell) is date else 60.0 * cell.hour + cell.minute for cell in cells]


def main(campaign: Path, output_directory: Path) -> None:
    """Merge the workbooks of `campaign`, and write the labels, scenes and facts."""
    paths = list(campaign.glob("submissions/*/*.xlsx"))
    tasks = [paths[n : n + FILES_PER_TASK] for n in range(0, len(paths), FILES_PER_TASK)]
    with ProcessPoolExecutor() as executor:
        cells = pa.concat_tables(executor.map(read_workbooks, tasks))
    database = duckdb.connect()
    database.register("cells", cells)
    database.read_csv(str(campaign / "catalog.csv"), dtype={"id": "VARCHAR"}).to_view("catalog")
    database.execute(PREPARE_SQL + MERGE_AND_MODEL_SQL)
    for name, query in RESULT_QUERIES.items():
        database.sql(query).to_parquet(str(output_directory / f"{name}.parquet"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
