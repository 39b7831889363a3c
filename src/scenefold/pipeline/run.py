"""A run's directory: its plan, its steps' tables, and the files that it will move to `build/`."""

import shutil
from pathlib import Path

import pyarrow as pa
from pydantic import ValidationError

from scenefold.core.errors import InterruptedBuildError
from scenefold.core.files import write_atomically
from scenefold.core.summary import SUMMARY_FILE, Summary
from scenefold.pipeline.cache import CacheEntry, PartitionedTable
from scenefold.pipeline.failures import PublishMarker
from scenefold.pipeline.phases import Partitioning, Phase
from scenefold.pipeline.plan import Plan, save_build_state
from scenefold.pipeline.steps import STEP_GRAPH
from scenefold.pipeline.tables import Table
from scenefold.pipeline.validation_results import write_validation_results
from scenefold.workspace import Workspace

MAX_TABLE_GROUPS = 4
"""Four tables take most of the time of writing, so more groups would not finish sooner."""


class Run:
    """The state of one build, all of it on disk so that any process can execute a partition."""

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        try:
            self.plan = Plan.model_validate_json((self.directory / "plan.json").read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise InterruptedBuildError(
                f"The run in {directory} no longer exists, or belongs to another version of "
                "scenefold. Run `scenefold build` again."
            ) from error
        self.workspace = Workspace(self.directory.parents[2], self.plan.settings)
        self.input_directory = self.directory / "inputs"
        """The workspace's decisions, suites and assignments, as copied by planning."""
        self.output_directory = self.directory / "outputs"
        self.staging_directory = self.directory / "release"
        self._cache_directory = self.workspace.build / "cache"
        self._open_tables: dict[Table, PartitionedTable] = {}

    def load_summary(self) -> Summary:
        """Return the summary as the latest step or approval check left it."""
        return Summary.model_validate_json((self.output_directory / SUMMARY_FILE).read_bytes())

    def save_summary(self, summary: Summary) -> None:
        """Replace the summary, as a step does by returning `OutputFile.SUMMARY`."""
        (self.output_directory / SUMMARY_FILE).write_text(summary.to_json(), "utf-8")

    def count_partitions(self, phase: Phase) -> int:
        """Return the number of partitions of `phase`, whose preceding phases must have run."""
        match phase.partitioning:
            case None:
                return 1
            case Partitioning.FILE_BATCH:
                return self.plan.batch_count
            case Partitioning.VIDEO_BATCH:
                return self.open_table(Table.VIDEO_BATCHES).count_rows()
            case Partitioning.SHARD:
                return self.open_table(Table.SHARDS).count_rows()
            case Partitioning.TABLE_GROUP:
                return min(self.open_table(Table.SHARDS).count_rows(), MAX_TABLE_GROUPS)

    def get_cache_entry(self, step_name: str, partition: int) -> CacheEntry:
        """Return the storage of the outputs of the step `step_name` for `partition`."""
        name = f"{step_name}-{partition}"
        return CacheEntry(self.directory / "steps" / name, self._cache_directory / name)

    def open_table(self, table: Table) -> PartitionedTable:
        """Return `table` without reading its partitions yet."""
        if table not in self._open_tables:
            step = STEP_GRAPH.producers[table]
            partitions = range(self.count_partitions(step.phase))
            entries = [self.get_cache_entry(step.name, partition) for partition in partitions]
            self._open_tables[table] = PartitionedTable(table, entries)
        return self._open_tables[table]

    def read_table(self, table: Table) -> pa.Table:
        """Return all rows of `table`."""
        return self.open_table(table).read_all()

    def copy_outputs(self) -> None:
        """Copy the outputs to `build/`, for people to inspect while the run awaits approval."""
        with self.workspace.lock("finish"):
            write_validation_results(self.workspace.build, self.get_cache_entry)
            for path in self._list_outputs():
                write_atomically(self.workspace.build / path.name, path.read_bytes())

    def finish(self) -> Summary:
        """Move the outputs to `build/` and the steps' tables to the cache; return the summary."""
        summary = self.load_summary()
        with self.workspace.lock("finish"):
            write_validation_results(self.workspace.build, self.get_cache_entry)
            for path in self._list_outputs():
                path.replace(self.workspace.build / path.name)
            shutil.rmtree(self.workspace.requested_release, ignore_errors=True)
            if summary.outcome == "awaiting":
                self.staging_directory.rename(self.workspace.requested_release)
            self._move_steps_to_cache()
            save_build_state(self.workspace, self.plan)
            if summary.outcome == "published":
                PublishMarker(self.directory).clear()
        return summary

    def discard_keeping_cache(self) -> None:
        """Delete the run, but cache its steps' tables for the next attempt."""
        with self.workspace.lock("finish"):
            self._move_steps_to_cache()

    def _move_steps_to_cache(self) -> None:
        """Replace the cache with the steps' tables, and delete the rest of the run directory."""
        shutil.rmtree(self._cache_directory, ignore_errors=True)
        (self.directory / "steps").rename(self._cache_directory)
        shutil.rmtree(self.directory)

    def _list_outputs(self) -> list[Path]:
        """List the summary last, because readers take a new summary to mean new tables."""
        return sorted(self.output_directory.iterdir(), key=lambda path: path.name == SUMMARY_FILE)
