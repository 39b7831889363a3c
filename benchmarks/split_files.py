"""Measure the CPU time and size that the per-split files add to a release."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from benchmarks.campaign import generate_campaign, write_campaign
from benchmarks.measurement import measure_command, print_result
from scenefold import open_release
from scenefold.core.arrays import set_columns
from scenefold.core.schemas import get_schema
from scenefold.release.split_files import SplitAssignment
from scenefold.release.writer import write_release_table


def main(row_count: int) -> None:
    """Write the tables of `row_count` rows with one split and with three, against their build."""
    catalog, rows = generate_campaign(row_count)
    catalog["split"] = [("test", "validation", *["train"] * 8)[n % 10] for n in catalog.index]
    with TemporaryDirectory() as directory:
        write_campaign(campaign := Path(directory, "campaign"), catalog, rows)
        start_seconds = _get_child_cpu_seconds()
        measure_command("build", campaign, "--workers", 1)
        build_seconds = _get_child_cpu_seconds() - start_seconds
        release = open_release(campaign)
        tables = {
            name: release.arrow(name).cast(schema.dictionary_encoded)  # As a build passes them.
            for name, schema in release.schemas.items()
        }
        videos = release.arrow("videos")
    single_split_videos = set_columns(videos, split=pa.repeat("test", len(videos)))
    base_seconds, base_bytes = min(_write_tables(tables, single_split_videos) for _ in range(3))
    seconds, byte_count = min(_write_tables(tables, videos) for _ in range(3))
    print_result(
        "tables of one split, CPU time", f"{base_seconds:.2f} s, {base_bytes / 1e6:.1f} MB"
    )
    print_result(
        "tables of three splits",
        f"{seconds:.2f} s, {byte_count / 1e6:.1f} MB",
        f"adds {(seconds - base_seconds) / build_seconds:.1%} of a {build_seconds:.1f} s build",
    )


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _write_tables(tables: dict[str, pa.Table], videos: pa.Table) -> tuple[float, int]:
    """Write `tables` with the splits of `videos`, and return the CPU seconds and the bytes."""
    with TemporaryDirectory() as directory:
        start_seconds = time.process_time()
        assignment = SplitAssignment(videos)
        for name, table in tables.items():
            write_release_table(Path(directory), get_schema(name), [table], assignment)
        seconds = time.process_time() - start_seconds
        return seconds, sum(path.stat().st_size for path in Path(directory).iterdir())
