"""Benchmark `scenefold query` against NLTK on the paper's data, and against SQL on copies of it."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
from nltk.sem import Assignment, Expression, Model, Valuation
from nltk.sem.evaluate import Error

from benchmarks.measurement import (
    create_paper_workspace,
    format_speedup,
    measure_best_time,
    measure_command,
    print_result,
)
from scenefold import Release, open_release
from scenefold.logic.checker import Checker, query
from scenefold.logic.export import write_nltk

HOLDS_A_CUP = "exists s x y. (持つ(s,x,y) & コップ(s,y))"
DEPTH_5 = "exists s t u x y. (s < t & t < u & 立つ(s,x) & 持つ(t,x,y) & 歩く(u,x))"
SQL_BY_FORMULA = {
    # The paper's labels also use コップ as a predicate, and a term holds in both senses.
    HOLDS_A_CUP: """
        SELECT f.video_id FROM facts f
        JOIN entities e ON e.video_id = f.video_id AND e.entity = f.object
        WHERE predicate = '持つ' AND name = 'コップ'
        UNION
        SELECT f.video_id FROM facts f
        JOIN facts c ON c.video_id = f.video_id AND c.scene = f.scene AND c.subject = f.object
        WHERE f.predicate = '持つ' AND c.predicate = 'コップ'""",
    "-exists s x. 歩く(s,x)": """
        SELECT video_id FROM videos
        ANTI JOIN (FROM facts WHERE predicate = '歩く') USING (video_id)""",
    "exists s. atleast 2 x. 笑う(s,x)": """
        SELECT DISTINCT video_id FROM facts WHERE predicate = '笑う'
        GROUP BY video_id, scene HAVING min(subject) < max(subject)""",
    "exists s t x. (s < t & 座る(s,x) & 歩く(t,x))": """
        SELECT DISTINCT video_id FROM facts WHERE predicate IN ('座る', '歩く')
        GROUP BY video_id, subject
        HAVING min(scene) FILTER (predicate = '座る') < max(scene) FILTER (predicate = '歩く')""",
    "exists x. all s. 立つ(s,x)": """
        SELECT DISTINCT video_id
        FROM (SELECT video_id, count(DISTINCT scene) n FROM facts WHERE predicate = '立つ'
              GROUP BY video_id, subject)
        JOIN (SELECT video_id, count(*) n FROM scenes GROUP BY video_id) USING (video_id, n)""",
    "all x. ((exists s. person(s,x)) -> (exists s. 歩く(s,x)))": """
        SELECT video_id FROM videos ANTI JOIN (
            FROM entities e ANTI JOIN (FROM facts WHERE predicate = '歩く') f
            ON e.video_id = f.video_id AND e.entity = f.subject WHERE kind = 'person'
        ) USING (video_id)""",
    DEPTH_5: """
        SELECT DISTINCT video_id FROM facts JOIN (
            SELECT video_id, subject, min(scene) FILTER (predicate = '立つ') stood,
                   max(scene) FILTER (predicate = '歩く') walked
            FROM facts WHERE predicate IN ('立つ', '歩く') GROUP BY ALL
        ) USING (video_id, subject)
        WHERE predicate = '持つ' AND object IS NOT NULL AND stood < scene AND scene < walked""",
}
# Each guard is placed as early as possible, which is the fastest form for NLTK.
NLTK_FORMULAS = {
    HOLDS_A_CUP: "exists s.(scene(s) & exists y.(コップ(s,y) & exists x.持つ(s,x,y)))",
    DEPTH_5: "exists s t u x y.(before(s,t) & before(t,u) & 立つ(s,x) & 持つ(t,x,y) & 歩く(u,x))",
}
TABLES = ("videos", "scenes", "entities", "facts")


def main(row_count: int = 1_000_000) -> None:
    """Run all query benchmarks. The default `row_count` gives 36,000 videos."""
    if not (data_directory := os.environ.get("SCENEFOLD_DATA")):
        print_result("query", "skipped", "set SCENEFOLD_DATA to the test data directory")
        return
    with TemporaryDirectory() as temporary_directory:
        workspace = Path(temporary_directory, "real")
        create_paper_workspace(Path(data_directory), workspace)
        measure_command("build", workspace)
        measurement = measure_command("query", workspace, HOLDS_A_CUP, run_count=3)
        print_result(
            "query, the paper's data, start-up included", measurement, "(target: about 1 s)"
        )
        compare_with_nltk(open_release(workspace), Path(temporary_directory, "nltk"))
        copy_count = max(1, row_count * 180 // 1_000_000)
        compare_with_sql(
            build_tiled_release(
                open_release(workspace), copy_count, Path(temporary_directory, "tiled")
            )
        )


def compare_with_nltk(release: Release, directory: Path) -> None:
    """Time the checker against NLTK, both with their models already in memory."""
    write_nltk(release, directory)
    models = {path.stem: _load_nltk_model(path) for path in sorted(directory.glob("*.val"))}
    evaluate = partial(Checker(release).query, explain=False)

    expression = Expression.fromstring(NLTK_FORMULAS[HOLDS_A_CUP])
    nltk_s, expected = measure_best_time(
        1,
        lambda: [
            video_id
            for video_id, model in models.items()
            if model.satisfy(expression, Assignment(model.domain))
        ],
    )
    scenefold_s, answer = measure_best_time(5, lambda: evaluate(HOLDS_A_CUP))
    _require_same_videos("NLTK", answer.videos, expected)
    print_result(f"  depth 3 on {len(models)} videos", f"{scenefold_s * 1000:.1f} ms")
    print_result("    NLTK", f"{nltk_s:.2f} s", format_speedup(nltk_s / scenefold_s, 100, "faster"))

    expression = Expression.fromstring(NLTK_FORMULAS[DEPTH_5])
    max_operations = Model.MAX_SATISFY_OPERATIONS
    refused_models = [
        model
        for model in models.values()
        if len(model.domain) ** 5 > max_operations and _exceeds_nltk_limit(model, expression)
    ]
    scenefold_s, answer = measure_best_time(5, lambda: evaluate(DEPTH_5))
    remark = (
        f"holds in {len(answer.videos)}; NLTK refuses {len(refused_models)} of {len(models)} videos"
    )
    print_result("  depth 5", f"{scenefold_s * 1000:.1f} ms", remark)


def compare_with_sql(release: Release) -> None:
    """Time the checker against SQL, first with the tables loaded and then reading the files."""
    connection, checker = duckdb.connect(), Checker(release)
    for table in TABLES:
        path = str(release.path(table))
        # The checker clusters facts by predicate, so the baseline gets the same advantage.
        connection.read_parquet(path).order("predicate" if table == "facts" else "1").create(table)
    print(f"query, {release.manifest.tables['videos'].rows:,} videos, against equivalent SQL")
    for formula, sql in SQL_BY_FORMULA.items():
        print(f"  {formula}")
        for mode, run_formula, run_sql in (
            ("loaded", checker.query, partial(_fetch_video_ids, connection)),
            (
                "from the files",
                partial(query, release),
                partial(_fetch_video_ids_from_files, release),
            ),
        ):
            scenefold_s, answer = measure_best_time(5, partial(run_formula, formula, explain=False))
            sql_s, expected = measure_best_time(5, partial(run_sql, sql))
            _require_same_videos(formula, answer.videos, expected.to_pylist())
            ratio = scenefold_s / sql_s
            comparison = f"{ratio:.1f}× SQL's time (target 2×: {'met' if ratio <= 2 else 'MISSED'})"
            print_result(f"    {mode}", f"{scenefold_s * 1000:.0f} ms", comparison)


def build_tiled_release(release: Release, copy_count: int, directory: Path) -> Release:
    """Build a release in `directory` from `copy_count` copies of each video of `release`."""

    def tile_table(table: str) -> pd.DataFrame:
        frame = release.pandas(table)
        return pd.concat(frame.assign(video_id=frame.video_id + f"-{n}") for n in range(copy_count))

    directory.mkdir()
    catalog = tile_table("videos").rename(columns={"video_id": "id", "duration": "length"})
    catalog.assign(descriptions="Another person.").to_csv(directory / "catalog.csv", index=False)
    measure_command("init", directory, "--catalog", directory / "catalog.csv")
    (directory / "submissions/copies").mkdir()
    labels = tile_table("labels").drop(columns=["label_id", "support"])
    labels.to_csv(directory / "submissions/copies/labels.csv", index=False)
    measure_command("build", directory)
    return open_release(directory)


def _load_nltk_model(path: Path) -> Model:
    """Load only the symbols that the formulas use, because NLTK sorts all symbols per lookup."""
    used_symbols = ("scene", "entity", "before", "持つ", "コップ", "立つ", "歩く")
    lines = [
        line for line in path.read_text("utf-8").splitlines() if line.split()[0] in used_symbols
    ]
    valuation = Valuation.fromstring("\n".join(lines))
    return Model(valuation.domain, valuation)


def _exceeds_nltk_limit(model: Model, expression: Expression) -> bool:
    try:
        model.satisfy(expression, Assignment(model.domain))
    except Error:
        return True
    return False


def _fetch_video_ids(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.ChunkedArray:
    return connection.sql(sql).to_arrow_table()["video_id"]


def _fetch_video_ids_from_files(release: Release, sql: str) -> pa.ChunkedArray:
    connection = duckdb.connect()
    for table in TABLES:
        if table in sql:
            connection.read_parquet(str(release.path(table))).create_view(table)
    return _fetch_video_ids(connection, sql)


def _require_same_videos(description: str, actual: list[str], expected: list[str]) -> None:
    if sorted(actual) != sorted(expected):
        raise SystemExit(f"The results differ: {description}")


if __name__ == "__main__":
    main()
