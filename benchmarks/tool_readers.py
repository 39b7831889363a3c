"""Benchmark `scenefold read` on each annotation tool's export, excluding startup."""

import csv
import io
import json
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from click.testing import CliRunner

from benchmarks.measurement import print_result
from scenefold.cli import main as command
from scenefold.formats.elan.writer import write_eaf
from scenefold.formats.webvtt import write_vtt

TARGET_ROWS, TARGET_SECONDS = 50_000, 2


def main(campaign_row_count: int) -> None:
    """Time each format at 1/20 and at 1/80 of `campaign_row_count` rows."""
    _time_read_command(*next(_generate_export_files(10)))  # Warm up, so that imports are not timed.
    row_counts = (campaign_row_count // 80, campaign_row_count // 20)
    small_times, large_times = (
        {name: _time_read_command(name, *rest) for name, *rest in _generate_export_files(n)}
        for n in row_counts
    )
    for name, seconds in large_times.items():
        is_met = seconds / row_counts[1] * TARGET_ROWS <= TARGET_SECONDS
        target = f"{TARGET_ROWS:,} in {TARGET_SECONDS} s: {'met' if is_met else 'MISSED'}"
        growth = f"{seconds / small_times[name]:.1f}× a quarter of them (target {target})"
        print_result(f"{name}, {row_counts[1]:,} rows", f"{seconds:.2f} s of CPU", growth)


def _time_read_command(name: str, content: bytes, row_count: int) -> float:
    """Return the CPU seconds to read `content`, and exit unless it gives `row_count` rows."""
    with TemporaryDirectory() as temporary_directory:
        (path := Path(temporary_directory, name)).write_bytes(content)
        start_time = time.process_time()
        result = CliRunner().invoke(command, ["read", str(path)], catch_exceptions=False)
        seconds = time.process_time() - start_time
    if result.exit_code or len(result.stdout.splitlines()) != row_count + 1:
        raise SystemExit(f"{name} did not parse to {row_count:,} rows: {result.stderr[:500]}")
    return seconds


def _generate_export_files(row_count: int) -> Iterator[tuple[str, bytes, int]]:
    """Yield a file name, its content and `row_count`, for each export format.

    All times are distinct, so that caching parsed values gives no advantage.
    """
    labels = [
        (f"{n * 0.731:.3f}", f"{n * 0.731 + 0.5:.3f}", f"d{n % 3 + 1}", f"word {n % 997}")
        for n in range(row_count)
    ]
    for name, content in (
        *_generate_builtin_exports(labels),
        *_generate_delimited_exports(labels),
        *_generate_json_exports(labels),
    ):
        yield name, content, row_count


def _generate_builtin_exports(labels: list[tuple[str, ...]]) -> Iterator[tuple[str, bytes]]:
    """Yield `labels` in the formats for which scenefold has a writer."""
    records = [
        {"label_id": f"V-{n:016x}", "subject": subject, "predicate": predicate, "object": "cup"}
        | {"start_ms": round(float(start) * 1000), "end_ms": round(float(end) * 1000)}
        for n, (start, end, subject, predicate) in enumerate(labels)
    ]
    yield "ELAN.eaf", write_eaf("V", pa.Table.from_pylist(records))
    yield "WebVTT.vtt", write_vtt("V", pa.Table.from_pylist(records))


def _generate_delimited_exports(labels: list[tuple[str, ...]]) -> Iterator[tuple[str, bytes]]:
    yield (
        "ELAN.txt",
        _encode_csv(
            (
                [actor, "", start_s, end_s, "0.5", predicate]
                for start_s, end_s, actor, predicate in labels
            ),
            "\t",
        ),
    )
    boris_header = [
        "Observation id",
        "Source",
        "Media duration (s)",
        "Subject",
        "Behavior",
        "Modifier #1",
    ]
    media_cells = ["o1", "player #1:/films/V.mp4", "99999.000"]
    state_rows = (
        [*media_cells, subject, predicate, "cup", "STATE", start_s, end_s]
        for start_s, end_s, subject, predicate in labels
    )
    yield (
        "BORIS aggregated.csv",
        _encode_csv([[*boris_header, "Behavior type", "Start (s)", "Stop (s)"], *state_rows]),
    )
    event_rows = (
        [*media_cells, subject, predicate, "cup", *edge]
        for start, end, subject, predicate in labels
        for edge in (("START", start), ("STOP", end))
    )
    yield "BORIS tabular.csv", _encode_csv([[*boris_header, "Behavior type", "Time"], *event_rows])
    header = ["metadata_id", "file_list", "temporal_segment_start", "temporal_segment_end"]
    segments = (
        ["1_a", '["V.mp4"]', start_s, end_s, json.dumps({actor: predicate})]
        for start_s, end_s, actor, predicate in labels
    )
    yield "VIA.csv", b"# CSV_HEADER = " + _encode_csv([[*header, "metadata"], *segments])


def _generate_json_exports(labels: list[tuple[str, ...]]) -> Iterator[tuple[str, bytes]]:
    spans = [
        ([float(start), float(end)], subject, predicate)
        for start, end, subject, predicate in labels
    ]
    results = [
        {
            "id": n,
            "from_name": subject,
            "value": {"start": start, "end": end, "labels": [predicate]},
        }
        for n, ((start, end), subject, predicate) in enumerate(spans)
    ]
    segments = [
        {"segment": segment, "subject": subject, "label": predicate}
        for segment, subject, predicate in spans
    ]
    documents: dict[str, Any] = {
        "Label Studio": [{"data": {"video": "V.mp4"}, "annotations": [{"result": results}]}],
        "ActivityNet": {"V": {"annotations": segments}},
        "VIA": {
            "attribute": {subject: {"aname": subject} for subject in ("d1", "d2", "d3")},
            "file": {"1": {"fname": "V.mp4"}},
            "view": {"1": {"fid_list": ["1"]}},
            "metadata": {
                f"1_{n}": {"vid": "1", "z": segment, "xy": [], "av": {subject: predicate}}
                for n, (segment, subject, predicate) in enumerate(spans)
            },
        },
    }
    for name, document in documents.items():
        yield f"{name}.json", json.dumps(document).encode()


def _encode_csv(rows: Iterable[list[str]], separator: str = ",") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode()
