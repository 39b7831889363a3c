"""Read `references/` with the functions that read submissions, and the catalog's actions."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, sort_rows
from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.catalog import parse_actions_column
from scenefold.formats.class_table import parse_class_table
from scenefold.stages.ingest.annotator_columns import rename_annotators, resolve_annotators
from scenefold.stages.ingest.parse_rows import parse_rows
from scenefold.workspace import REFERENCES_DIRECTORY, Workspace
from scenefold.workspace.reference_inputs import ReferenceInputs
from scenefold.workspace.submission_loader import read_batch, read_verified_content
from scenefold.workspace.submissions import Submission, list_submissions


def read_reference_files(
    workspace_root: Path, files: Sequence[Submission], catalog: pa.Table, settings: ReadingSettings
) -> tuple[pa.Table, pa.Table]:
    """Return the `files` table and the parsed rows of `files`. `annotator` names the reference."""
    file_table, raw_rows = read_batch(workspace_root, files, settings)
    rows = sort_rows(parse_rows(raw_rows, catalog, settings), ["video_id", "file"])
    names = resolve_annotators(
        rows["annotator"].unique().to_pylist(), settings.tools.annotators, ()
    )
    return file_table, rename_annotators(rows, names)


def read_catalog_reference(
    inputs: ReferenceInputs, charades_split: str, encoding: str | None
) -> tuple[pa.Table, pa.Table]:
    """Return the class table, and the catalog's `actions` cells with their file, sheet and row.

    Raises `DataError` if either cannot be read.
    """
    if inputs.class_table is None or inputs.catalog is None:
        raise DataError("the workspace has no catalog file. Set `catalog`.")
    classes = parse_class_table(read_verified_content(inputs.root, inputs.class_table), encoding)
    content = read_verified_content(inputs.root, inputs.catalog)
    cells = parse_actions_column(inputs.catalog.name, content, charades_split)
    cells = cells.rename_columns({"archive_part": "sheet"})
    return classes, set_columns(cells, file=pa.repeat(inputs.catalog.name, len(cells)))


def list_reference_video_ids(
    workspace: Workspace, catalog: pa.Table, selection: pa.Table
) -> list[str]:
    """Return the videos of `selection` that kits assign to every annotator, in the same order.

    These are the first `references.max_kit_videos` videos with a row in `references/`. `catalog`
    has `video_id` and `duration_ms`.
    """
    if not (files := list_submissions(workspace.root, REFERENCES_DIRECTORY)):
        return []
    _, rows = read_reference_files(workspace.root, files, catalog, workspace.settings.reading)
    video_ids = selection["video_id"]
    has_reference = pc.is_in(video_ids, rows["video_id"].cast(pa.string()))
    return list(
        video_ids.filter(has_reference).to_pylist()[: workspace.settings.references.max_kit_videos]
    )
