"""The `build` and `demo` commands."""

import os
import sys
from pathlib import Path

import click

from scenefold.cli.terminal import (
    report_build_outcome,
    show_progress_bar,
    show_step_log,
    workspace_argument,
)


@click.command()
@workspace_argument
@click.option(
    "--workers",
    type=click.IntRange(1),
    help="CPU cores to use; 1 runs in a single thread.  [default: all, up to 8]",
)
@click.option("--ask", is_flag=True, help="Publish only after `scenefold approve`.")
@click.option("-v", "--verbose", is_flag=True, help="Log each step to stderr.")
def build(directory: Path, workers: int | None, ask: bool, verbose: bool) -> None:
    """Validate the submissions and publish a release.

    Runs every stage on the workspace DIR. A release is published if the gate passes and the data
    has changed. The findings and the status of every row are always written to DIR/build/.
    """
    _build_and_report(directory, workers, ask, verbose)


@click.command()
@workspace_argument
@click.option("--no-build", is_flag=True, help="Only write the campaign, for Airflow to build.")
def demo(directory: Path, no_build: bool) -> None:
    """Write a sample campaign and build it.

    The sample is synthetic and model-labelled: twelve videos, three annotators, and common
    mistakes. If DIR already contains it, your edits are preserved.
    """
    from scenefold.demo import write_demo

    write_demo(directory)
    click.echo(f"The sample campaign, synthetic and model-labelled, is in {directory}.\n")
    if not no_build:
        _build_and_report(directory)


def _build_and_report(
    directory: Path, workers: int | None = None, ask: bool = False, verbose: bool = False
) -> None:
    from scenefold.pipeline.worker_pool import SINGLE_THREAD_BLAS_ENV, WorkerPool

    os.environ.update(SINGLE_THREAD_BLAS_ENV)
    if sys.platform == "linux":  # Arrow's default allocator uses a third more memory on Linux.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    with WorkerPool(workers) as pool:
        pool.preload_validator()
        with show_step_log() if verbose else show_progress_bar() as progress:
            from scenefold.pipeline.local import build_with_pool

            summary = build_with_pool(directory, pool, progress, ask)
    report_build_outcome(directory, summary)
