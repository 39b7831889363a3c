"""Execute phases: a partition's steps sequentially, and partitions in parallel on one pool."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow as pa

from scenefold.core.fingerprints import hash_json
from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.pipeline.inputs import resolve_input
from scenefold.pipeline.phases import Phase, list_phases_through
from scenefold.pipeline.resources import StepContext
from scenefold.pipeline.run import Run
from scenefold.pipeline.step import Input, Step
from scenefold.pipeline.steps import STEP_GRAPH
from scenefold.pipeline.tables import OutputFile
from scenefold.pipeline.worker_pool import WorkerPool, wait_for_result
from scenefold.stages.validate.results import RuleResult, serialize_results
from scenefold.stages.validate.validator import Validator

logger = logging.getLogger(__name__)


class StepRecord(NamedTuple):
    """The log entry of one step for one partition."""

    name: str
    input_row_count: int
    output_row_count: int
    seconds: float
    is_cache_hit: bool

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.input_row_count:,} rows in, {self.output_row_count:,} rows out, "
            f"{self.seconds:.2f} s, cache {'hit' if self.is_cache_hit else 'miss'}"
        )


def execute_phases(
    run: Run, last_phase: Phase, pool: WorkerPool, progress: ProgressCallback = ignore_progress
) -> None:
    """Execute the phases of `run` up to and including `last_phase`."""
    for phase in list_phases_through(last_phase):
        partitions = restore_cached_partitions(run, phase)
        progress(phase.description, 0, len(partitions))
        if min(len(partitions), pool.worker_count) > 1:
            _execute_in_parallel(run, phase, partitions, pool, progress)
            continue
        # Validate in an idle worker process, to avoid importing Great Expectations here too.
        validator = Validator(pool.call) if pool.executors else Validator()
        for completed_count, partition in enumerate(partitions, 1):
            execute_partition(StepContext(run, phase, partition, validator, pool.worker_count))
            progress(phase.description, completed_count, len(partitions))


def execute_partition(
    context: StepContext, log: Callable[[StepRecord], None] = logger.info
) -> None:
    """Execute the steps of one partition in this thread, and pass each step's record to `log`."""
    tables: dict[Input, pa.Table] = {}  # Saves later steps from deserializing these outputs.
    for step in STEP_GRAPH.get_steps(context.phase):
        call = _StepCall(step, context)
        is_cache_hit = call.restore_outputs()
        if not is_cache_hit:
            tables |= call.compute_outputs(tables)
        log(call.create_record(is_cache_hit))


def restore_cached_partitions(run: Run, phase: Phase) -> list[int]:
    """Restore the fully cached partitions of `phase`, and return the remaining ones.

    This keeps a rebuild from starting worker processes, or Airflow tasks, that have nothing to do.
    """

    def restore_partition(partition: int) -> bool:
        records = []
        for step in STEP_GRAPH.get_steps(phase):
            if not run.get_cache_entry(step.name, partition).previous_directory.exists():
                return False
            call = _StepCall(step, StepContext(run, phase, partition))
            if not call.restore_outputs():
                return False
            records.append(call.create_record(is_cache_hit=True))
        for record in records:
            logger.info(record)
        return True

    partitions = list(range(run.count_partitions(phase)))
    if len(partitions) == 1:
        return partitions
    return [partition for partition in partitions if not restore_partition(partition)]


class _StepCall:
    """One step for one partition, with its resolved inputs and its cache key."""

    def __init__(self, step: Step, context: StepContext) -> None:
        self._results: list[RuleResult] = []
        context = replace(context, validator=replace(context.validator, results=self._results))
        self._step, self._context, self._start_time = step, context, time.perf_counter()
        self._name = f"{step.name}[{context.partition}]" if step.phase.partitioning else step.name
        self._inputs = {name: resolve_input(value, context) for name, value in step.inputs.items()}
        self._entry = context.run.get_cache_entry(step.name, context.partition)
        fingerprints = [resolved.fingerprint for resolved in self._inputs.values()]
        writes_files = any(isinstance(output, OutputFile) for output in step.outputs)
        is_cacheable = None not in fingerprints and not writes_files
        self._key = hash_json(context.run.plan.code_hash, fingerprints) if is_cacheable else None

    def restore_outputs(self) -> bool:
        """Reuse the previous build's outputs if the key is the same, and return whether it was."""
        return self._entry.restore(self._key)

    def compute_outputs(self, loaded_tables: Mapping[Input, pa.Table]) -> dict[Input, pa.Table]:
        """Call the step and store its outputs. Return its tables, keyed like `loaded_tables`."""
        step = self._step
        arguments = {
            name: loaded_tables[value] if value in loaded_tables else self._inputs[name].load()
            for name, value in step.inputs.items()
        }
        try:
            outputs = step.function(**arguments)
        except Exception as error:
            error.add_note(f"In step {self._name}.")
            raise
        if outputs.keys() != set(step.outputs):
            raise TypeError(f"Step {step.name} returned {[*outputs]}, not {step.outputs}.")
        for file in (output for output in outputs if isinstance(output, OutputFile)):
            (self._context.run.output_directory / file).write_text(outputs[file], "utf-8")
        tables = {
            name: table for name, table in outputs.items() if not isinstance(name, OutputFile)
        }
        results = serialize_results(self._results)
        self._entry.write(self._key, tables, STEP_GRAPH.sharded_tables, results)
        return {Input(pa.Table, name): table for name, table in tables.items()}

    def create_record(self, is_cache_hit: bool) -> StepRecord:
        """Return the log entry of the step, whose outputs must be restored or computed."""
        return StepRecord(
            self._name,
            sum(resolved.row_count for resolved in self._inputs.values()),
            sum(self._entry.read_metadata().row_counts.values()),
            time.perf_counter() - self._start_time,
            is_cache_hit,
        )


def _execute_in_parallel(
    run: Run, phase: Phase, partitions: Sequence[int], pool: WorkerPool, progress: ProgressCallback
) -> None:
    """Let this process and the worker processes each take the next unclaimed partition."""
    with TemporaryDirectory(dir=run.directory) as claim_directory:
        arguments = (run.directory, phase, partitions, Path(claim_directory))
        try:
            futures = pool.submit_to_processes(len(partitions) - 1, _execute_in_worker, *arguments)
            for partition in _claim_partitions(partitions, Path(claim_directory)):
                progress(phase.description, partitions.index(partition), len(partitions))
                execute_partition(StepContext(run, phase, partition))
                if any(future.done() and future.exception() for future in futures):
                    break
            for future in futures:
                for record in wait_for_result(future):
                    logger.info(record)
        except BaseException:
            pool.stop()  # Before the run directory is deleted, because workers write to it.
            raise


def _execute_in_worker(
    run_directory: Path, phase: Phase, partitions: Sequence[int], claim_directory: Path
) -> list[StepRecord]:
    run = Run(run_directory)
    records: list[StepRecord] = []
    for partition in _claim_partitions(partitions, claim_directory):
        execute_partition(StepContext(run, phase, partition), records.append)
    return records


def _claim_partitions(partitions: Sequence[int], claim_directory: Path) -> Iterator[int]:
    """Yield those of `partitions` for which this process is the first to create a directory."""
    for partition in partitions:
        try:
            (claim_directory / str(partition)).mkdir()
        except FileExistsError:
            continue
        yield partition
