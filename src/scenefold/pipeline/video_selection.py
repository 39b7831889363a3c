"""Run the phases up to `select` on their own, for the `select` and `kits` commands."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from scenefold.core.parquet import write_table
from scenefold.core.progress import ProgressCallback, ignore_progress
from scenefold.core.schemas import get_schema
from scenefold.pipeline.executor import execute_phases
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.plan import plan_selection
from scenefold.pipeline.run import Run
from scenefold.pipeline.steps.annotator_metrics import find_submitted_pairs
from scenefold.pipeline.tables import Table
from scenefold.pipeline.worker_pool import WorkerPool
from scenefold.workspace import Workspace
from scenefold.workspace.kits.assign import AssignmentInputs
from scenefold.workspace.references import list_reference_video_ids
from scenefold.workspace.selection_limit import load_limit, save_limit


class Selection(NamedTuple):
    videos: pa.Table
    """video_id, rank, evidence, matches and duration_ms."""
    catalog_size: int
    qualified_count: int
    """The number of videos before the limit."""


def select_with_limit(
    workspace: Workspace, limit: int | None, progress: ProgressCallback = ignore_progress
) -> Selection:
    """Write `build/selection.parquet`. Builds and kits use `limit` until the next selection."""
    effective_limit = limit or workspace.settings.select.limit
    with _run_selection(workspace, effective_limit, progress, with_submissions=False) as run:
        schema = get_schema(Table.SELECTION)
        write_table(run.output_directory, schema, run.open_table(Table.SELECTION))
        (run.output_directory / schema.file_name).replace(workspace.build / schema.file_name)
        save_limit(workspace, limit)
        counts = (run.open_table(t).count_rows() for t in (Table.CATALOG, Table.RANKED_VIDEOS))
        return Selection(run.read_table(Table.SELECTED_VIDEOS), *counts)


def load_assignment_inputs(
    workspace: Workspace, progress: ProgressCallback = ignore_progress
) -> AssignmentInputs:
    """Return the selected videos, the annotator and video of each submission, and references."""
    with _run_selection(workspace, load_limit(workspace), progress, with_submissions=True) as run:
        submitted_pairs = find_submitted_pairs(
            run.open_table(Table.PARSED_ROWS), run.read_table(Table.ANNOTATOR_NAMES)
        )
        selection, catalog = run.read_table(Table.SELECTED_VIDEOS), run.read_table(Table.CATALOG)
        reference_ids = list_reference_video_ids(workspace, catalog, selection)
        return AssignmentInputs(selection, submitted_pairs, reference_ids)


@contextmanager
def _run_selection(
    workspace: Workspace, limit: int | None, progress: ProgressCallback, with_submissions: bool
) -> Iterator[Run]:
    """Yield a temporary run, executed through `select`. It reads the cache but never writes it."""
    run = Run(plan_selection(workspace, limit, with_submissions))
    try:
        with WorkerPool() as pool:
            execute_phases(run, Phase.SELECT, pool, progress)
        yield run
    finally:
        shutil.rmtree(run.directory, ignore_errors=True)
