"""Benchmark the other commands at two campaign sizes, and builds of unusually shaped campaigns."""

import json
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from fastapi.testclient import TestClient

from benchmarks.campaign import generate_campaign, write_campaign
from benchmarks.measurement import measure_best_time, measure_command, print_result
from scenefold import judge, open_release
from scenefold.export import OPTIONS_BY_FORMAT
from scenefold.formats.elan.writer import write_eaf
from scenefold.review.server import create_app
from scenefold.workspace import Workspace

SMALL_ROW_COUNT = 5_000
RUN_COUNT = 3
_VIDEO_FORMATS = ("clips", "fiftyone")
"""The export formats that need video files. `benchmarks/training.py` times clips."""
_BASE_URL = "http://127.0.0.1"

Timings = Iterator[tuple[str, float]]


def main(row_count: int) -> None:
    """Time the commands on a small and a large input, as medians of `RUN_COUNT` runs.

    Builds and the review server's responses are timed once.
    """
    print_result("--help", f"{_measure_median('--help'):.2f} s", "(target: 0.3 s)")
    _compare_sizes(_time_readers, 28, row_count // 20)
    _compare_sizes(_time_commands, SMALL_ROW_COUNT, row_count)
    _compare_sizes(_time_video_commands, 10, 100, "videos")


def benchmark_campaign_shapes(row_count: int) -> None:
    """Time a build of each campaign shape at two sizes, a factor of four apart.

    The time should grow no faster than the number of facts.
    """
    one_video_options = {"video_count": 1, "annotators_per_video": 1, "mean_duration_s": 3 * 3600}
    for shape, max_row_count, options in (
        ("one CSV", row_count, {"annotators_per_video": 1}),
        ("one three-hour video", row_count // 20, one_video_options),
        ("thirty annotators on every video", row_count, {"annotators_per_video": 30}),
    ):
        for shape_row_count in (max_row_count // 4, max_row_count):
            catalog, table = generate_campaign(shape_row_count, **options)
            if options["annotators_per_video"] == 1:
                table["annotator"] = "annotator"
            with TemporaryDirectory() as temporary_directory:
                campaign = Path(temporary_directory, "campaign")
                write_campaign(campaign, catalog, table, as_workbooks=False)
                measurement = measure_command("build", campaign)
                fact_count = json.loads((campaign / "build/summary.json").read_bytes())["counts"][
                    "facts"
                ]
            print_result(
                f"build, {shape}, {len(table):,} rows", measurement, f"{fact_count:,} facts"
            )


def _compare_sizes(
    measure: Callable[[Path, int], Timings], small_size: int, large_size: int, unit: str = "rows"
) -> None:
    """Print the timings that `measure` yields at `small_size` and `large_size`, in two columns."""
    with TemporaryDirectory() as small_directory, TemporaryDirectory() as large_directory:
        print_result("", f"{small_size:,} {unit}", f"{large_size:,} {unit}")
        timing_pairs = zip(
            measure(Path(small_directory), small_size),
            measure(Path(large_directory), large_size),
            strict=True,
        )
        for (description, small_s), (_, large_s) in timing_pairs:
            print_result(description, f"{small_s:.2f} s", f"{large_s:.2f} s")


def _measure_median(*arguments: object, outputs: Sequence[Path] = ()) -> float:
    """Return the median seconds of `scenefold` with `arguments`. Delete `outputs` before a run."""
    durations_s = []
    for _ in range(RUN_COUNT):
        for path in outputs:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        durations_s.append(measure_command(*arguments).seconds)
    return statistics.median(durations_s)


def _measure_export(campaign: Path, format: str, *options: object) -> float:
    """Return the median seconds to export the release of `campaign` to an empty directory."""
    directory = campaign.with_name("export")
    arguments = ("export", campaign, "--format", format, "--out", directory, *options)
    return _measure_median(*arguments, outputs=[directory])


def _time_readers(temporary_directory: Path, row_count: int) -> Timings:
    """Yield the time of `scenefold read` on the same rows in each file format."""
    _, rows = generate_campaign(
        row_count, video_count=1, annotators_per_video=1, mean_duration_s=max(row_count // 5, 30)
    )
    rows = rows[rows["start_time"] <= rows["end_time"]].drop(columns=["annotator", "video_id"])
    rows.to_csv(temporary_directory / "V.csv", index=False)
    rows.to_excel(temporary_directory / "V.xlsx", index=False)
    rows.to_excel(temporary_directory / "V.ods", index=False)
    spans = {f"{edge}_ms": (rows[f"{edge}_time"] * 1000).astype(int) for edge in ("start", "end")}
    labels = pa.Table.from_pandas(rows.replace("", None).assign(**spans))
    (temporary_directory / "V.eaf").write_bytes(write_eaf("V", labels))
    (temporary_directory / "V.json").write_text(_to_label_studio_json(rows))
    for path in sorted(temporary_directory.iterdir()):
        yield f"read, {path.suffix}", _measure_median("read", path)


def _to_label_studio_json(rows: pd.DataFrame) -> str:
    regions = [
        {
            "id": f"r{row.Index}",
            "from_name": row.subject,
            "type": "labels",
            "value": {"start": row.start_time, "end": row.end_time, "labels": [row.predicate]},
        }
        for row in rows.itertuples()
    ]
    return json.dumps([{"id": 1, "data": {"video": "V.mp4"}, "annotations": [{"result": regions}]}])


def _time_commands(temporary_directory: Path, row_count: int) -> Timings:
    """Yield the time of each command on a synthetic campaign of `row_count` rows."""
    campaign = temporary_directory / "campaign"
    write_campaign(campaign, *generate_campaign(row_count))
    yield "select", _measure_median("select", campaign)
    yield "build", measure_command("build", campaign).seconds
    min(campaign.glob("submissions/*/*.xlsx")).unlink()
    yield "build, one file fewer", measure_command("build", campaign).seconds
    yield "diff", _measure_median("diff", *sorted(campaign.glob("releases/[0-9]*")))
    for command in ("verify", "status", "words", "fixes"):
        yield command, _measure_median(command, campaign)
    for format in OPTIONS_BY_FORMAT:
        if format not in _VIDEO_FORMATS:
            options = ("--fps", 5) if format == "frames" else ()
            yield f"export, {format}", _measure_export(campaign, format, *options)
    yield "query", _measure_median("query", campaign, "exists s x. (person(s,x) & x != d1)")
    yield "judge", _measure_median("judge", campaign, _compose_sentence(campaign))
    yield from _time_review_api(campaign)

    source = (campaign / "submissions").rename(temporary_directory / "source")
    outputs = [campaign / "kits", campaign / "assignments.json"]
    yield "kits", _measure_median("kits", campaign, "--annotators", "a,b,c,d,e,f", outputs=outputs)
    with (campaign / "scenefold.toml").open("a") as settings:
        settings.write(f'[[sources]]\nurl = "../{source.name}"\n')
    outputs = [campaign / "submissions", campaign / "pulled.json"]
    yield "pull, every file", _measure_median("pull", campaign, outputs=outputs)
    yield "pull, no change", _measure_median("pull", campaign)


def _compose_sentence(campaign: Path) -> str:
    """Return a sentence about the most frequent action. Exit unless it is true of a video with it.

    A sentence that is not understood would be judged without evaluating any formula.
    """
    labels = open_release(campaign).pandas("labels", ["video_id", "predicate", "object"])
    predicate, object_name = labels.value_counts(["predicate", "object"]).index[0]
    sentence = f"Someone {predicate}s the {object_name}."
    video_ids = labels.query("predicate == @predicate and object == @object_name")["video_id"]
    [judgement] = judge(campaign, sentence, [video_ids.iloc[0]])
    if judgement.verdict != "true":
        raise SystemExit(f"{sentence!r} is {judgement.verdict}: {judgement.reason}")
    return sentence


def _time_review_api(campaign: Path) -> Timings:
    """Yield the times to load the review queue and, on average, one video."""

    def load_queue() -> tuple[TestClient, list[dict[str, str]]]:
        app = create_app(Workspace.open(campaign), "reviewer", "token")
        client = TestClient(app, _BASE_URL, headers={"Authorization": "Bearer token"})
        return client, client.get("/api/queue").raise_for_status().json()["items"]

    seconds, (client, items) = measure_best_time(1, load_queue)
    yield "review, the first queue", seconds
    video_ids = [item["video_id"] for item in items if item["video_id"]][:20]
    seconds, _ = measure_best_time(
        1,
        lambda: [
            client.get("/api/video", params={"id": id}).raise_for_status() for id in video_ids
        ],
    )
    yield "review, the next item", seconds / len(video_ids)


def _time_video_commands(temporary_directory: Path, video_count: int) -> Timings:
    """Yield the times of the commands that read videos, on `video_count` copies of a sample."""
    measure_command("demo", "--no-build", temporary_directory / "demo")
    campaign, (catalog, rows) = (
        temporary_directory / "campaign",
        generate_campaign(50 * video_count, video_count=video_count),
    )
    write_campaign(campaign, catalog, rows)
    (campaign / "videos").mkdir()
    for video_id in catalog["id"]:
        shutil.copyfile(
            temporary_directory / "demo/videos/GAR06.mp4", campaign / f"videos/{video_id}.mp4"
        )
    with (campaign / "scenefold.toml").open("a") as settings:
        settings.write('[videos]\nfolder = "videos"\n[gate]\nmax_quarantined_percent = 100\n')
    yield "build, measuring each video", measure_command("build", campaign).seconds
    min(campaign.glob("submissions/*/*.xlsx")).unlink()
    yield "  again, with one file fewer", measure_command("build", campaign).seconds
    yield "export, fiftyone", _measure_export(campaign, "fiftyone")
    yield "export, frames of the files", _measure_export(campaign, "frames")
