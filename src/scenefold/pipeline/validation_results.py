"""Write the validation results of a run's steps, computed or cached, to `build/validations/`."""

import shutil
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from scenefold.pipeline.cache import CacheEntry
from scenefold.pipeline.steps import STEP_GRAPH
from scenefold.pipeline.steps.submissions import validate_rows
from scenefold.stages.validate.results import RuleResult, deserialize_results, format_suite_results

EntryGetter = Callable[[str, int], CacheEntry]
"""Returns a run's entry for a step name and a partition."""


def write_validation_results(build_directory: Path, get_entry: EntryGetter) -> None:
    """Replace `validations/` in `build_directory` with one file per evaluated suite."""
    documents = format_suite_results(_iter_results(get_entry))
    directory = build_directory / "validations"
    shutil.rmtree(directory, ignore_errors=True)
    for suite, content in documents.items():
        path = directory / f"{suite}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _iter_results(get_entry: EntryGetter) -> Iterator[RuleResult]:
    for step in STEP_GRAPH.steps:
        for partition in count():
            if not (entry := get_entry(step.name, partition)).directory.exists():
                break
            results = deserialize_results(entry.read_metadata().validation_results)
            # Other steps apply the row suites to references and reviewer input, not submissions.
            if step is validate_rows or all(result.suite != "rows" for result in results):
                yield from results
