"""Command-line entry point: `python -m benchmarks [NAME...] [--rows N]`."""

import platform

import click
from loky import cpu_count

from benchmarks import (
    annotator_quality,
    build,
    dags,
    decisions,
    entailment_validity,
    evaluation,
    held_out,
    interfaces,
    merge_and_model,
    quality_cost,
    queries,
    sentences,
    split_files,
    tool_readers,
    training,
    vocabulary,
)

BENCHMARKS = {
    "build": build.benchmark_synthetic_build,
    "real": build.benchmark_tiled_paper_build,
    "fold": merge_and_model.main,
    "query": queries.main,
    "sentences": sentences.main,
    "interfaces": interfaces.main,
    "shapes": interfaces.benchmark_campaign_shapes,
    "tools": tool_readers.main,
    "decisions": decisions.main,
    "words": vocabulary.main,
    "evaluate": evaluation.main,
    "long-videos": evaluation.benchmark_long_videos,
    "entailment-validity": entailment_validity.main,
    "held-out": held_out.main,
    "quality": annotator_quality.main,
    "quality-cost": quality_cost.main,
    "splits": split_files.main,
    "clips": training.benchmark_clips,
    "frames": training.benchmark_frames,
    "airflow": dags.main,
    "growth": build.benchmark_scaling,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
@click.option(
    "--rows", "row_count", default=1_000_000, show_default=True, type=click.IntRange(20_000)
)
def main(names: tuple[str, ...], row_count: int) -> None:
    """Run the named benchmarks, or all. `growth` needs 20 GB of disk at the default size."""
    print(f"{cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name, benchmark in BENCHMARKS.items():
        if name in names or not names:
            print(f"\n{name}")
            benchmark(row_count)


main()
