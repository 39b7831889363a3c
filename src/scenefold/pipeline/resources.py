"""The inputs of steps other than single tables, as annotations for the steps' parameters."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pyarrow as pa
from pydantic import JsonValue

from scenefold.core.errors import InterruptedBuildError
from scenefold.core.fingerprints import hash_file
from scenefold.core.rules import Rule
from scenefold.core.schemas import TableGroup, get_group_schemas
from scenefold.core.settings import quality, reading, release, videos
from scenefold.core.summary import Summary
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.failures import PublishMarker
from scenefold.pipeline.phases import Partitioning, Phase
from scenefold.pipeline.step import Resource
from scenefold.pipeline.tables import FINDING_TABLES, Table
from scenefold.release.history import ReleaseHistory
from scenefold.release.input_metadata import get_public_settings
from scenefold.stages.decisions.decision import Decision
from scenefold.stages.shards import DEFAULT_SHARD_ROWS, Shard
from scenefold.stages.validate.validator import Validator
from scenefold.workspace.approvals import ApprovalLog, edit_approvals
from scenefold.workspace.assignments import Assignments, load_assignments
from scenefold.workspace.catalog import load_catalog
from scenefold.workspace.decision_backup import back_up_decisions
from scenefold.workspace.decision_log import lock_unchanged_log, read_log, require_unchanged_log
from scenefold.workspace.expectations import load_custom_rules
from scenefold.workspace.pseudonyms import (
    PseudonymRegistry,
    assign_pseudonyms,
    load_pseudonym_registry,
)
from scenefold.workspace.reference_inputs import (
    REFERENCE_INPUTS_FILE,
    ReferenceInputs,
    load_reference_inputs,
)
from scenefold.workspace.submissions import Submission
from scenefold.workspace.videos.inventory import get_video_fingerprints
from scenefold.workspace.videos.library import VideoLibrary

if TYPE_CHECKING:
    from scenefold.pipeline.run import Run


@dataclass(frozen=True)
class StepContext:
    """The partition that is being executed, and the means that the executor provides for it."""

    run: "Run"
    phase: Phase
    partition: int = 0
    validator: Validator = field(default_factory=Validator)
    core_count: int = 1
    """The number of ffmpeg processes that the partition may run at once."""


def get_shard(context: StepContext) -> Shard:
    """Return the range of video ids of the partition in `context`."""
    if context.phase.partitioning is not Partitioning.SHARD:
        raise ValueError(f"{context.phase} is not partitioned by shard.")
    return Shard(**context.run.read_table(Table.SHARDS).slice(context.partition, 1).to_pylist()[0])


def _declare_value(load: Callable[[StepContext], object]) -> Resource:
    """Declare a small value, which is fingerprinted by its `repr`."""
    return Resource(load, lambda context: repr(load(context)))


def _declare_settings(section: str) -> Resource:
    return _declare_value(lambda c: getattr(c.run.plan.settings, section))


def _declare_copied_input(path: str, load: Callable[[Path], object]) -> Resource:
    """Declare the workspace's file or directory `path`, as planning copied it into the run."""
    return Resource(
        lambda context: load(context.run.input_directory / path),
        lambda context: {
            file: file_hash
            for file, file_hash in context.run.plan.copied_file_hashes.items()
            if Path(file).is_relative_to(path)
        },
    )


def _declare_operation(function: Callable[..., object]) -> Resource:
    """Declare `function` with the workspace as its first argument: one operation on its state."""
    return Resource(lambda context: partial(function, context.run.workspace))


def _list_tables(group: TableGroup) -> tuple[Table, ...]:
    return tuple(table for table in Table if table in get_group_schemas(group))


def _read_batch_file(context: StepContext) -> str:
    return (context.run.directory / "batches" / f"{context.partition}.json").read_text("utf-8")


def _load_file_batch(context: StepContext) -> tuple[Path, list[Submission]]:
    submissions = [Submission(*fields) for fields in json.loads(_read_batch_file(context))]
    return context.run.workspace.root, submissions


def _load_known_annotators(context: StepContext) -> list[str]:
    """Return the annotators that have a pseudonym, or none if the batch does not need them."""
    if not any(submission.may_have_users for submission in _load_file_batch(context)[1]):
        return []
    return _load_registered_annotators(context)


def _load_registered_annotators(context: StepContext) -> list[str]:
    return sorted(load_pseudonym_registry(context.run.workspace).annotators)


def _get_unchanged_catalog_path(context: StepContext) -> Path | None:
    path = context.run.workspace.catalog
    if path and hash_file(path) != context.run.plan.catalog_hash:
        raise InterruptedBuildError(
            f"{path} changed during the build. Run `scenefold build` again."
        )
    return path


def _load_catalog(context: StepContext) -> object:
    catalog = load_catalog(context.run.workspace, context.core_count)
    _get_unchanged_catalog_path(context)
    return catalog


def _open_video_library(context: StepContext) -> VideoLibrary:
    return VideoLibrary(context.run.workspace, context.core_count)


def _get_catalog_fingerprint(context: StepContext) -> object:
    plan = context.run.plan
    sections = plan.settings.model_dump_json(include={"select", "splits", "videos"})
    # Video files are not copied into the run, so they are fingerprinted now, not by the plan.
    return plan.catalog_hash, get_video_fingerprints(context.run.workspace), sections


Tables = Mapping[str, PartitionedTable]
BuildTables = Annotated[Tables, _list_tables("build")]
ReleaseTables = Annotated[Tables, _list_tables("release")]
FindingTables = Annotated[Tables, FINDING_TABLES]

AnalysisSettings = Annotated[quality.AnalysisSettings, _declare_settings("analysis")]
GateSettings = Annotated[quality.GateSettings, _declare_settings("gate")]
ReadingSettings = Annotated[reading.ReadingSettings, _declare_settings("reading")]
ReleaseSettings = Annotated[release.ReleaseSettings, _declare_settings("release")]
ReviewSettings = Annotated[quality.ReviewSettings, _declare_settings("review")]
SelectSettings = Annotated[videos.SelectSettings, _declare_settings("select")]
SplitsSettings = Annotated[videos.SplitSettings, _declare_settings("splits")]
TargetSettings = Annotated[quality.TargetSettings, _declare_settings("targets")]
VideosSettings = Annotated[videos.VideoSettings, _declare_settings("videos")]
PublicSettings = Annotated[
    dict[str, JsonValue],
    _declare_value(lambda c: get_public_settings(c.run.plan.settings, c.run.plan.limit)),
]
AnnotatorsPerVideo = Annotated[
    int, _declare_value(lambda c: c.run.plan.settings.kits.annotators_per_video)
]
SelectionLimit = Annotated[int | None, _declare_value(lambda c: c.run.plan.limit)]
MaxShardRows = Annotated[
    int, _declare_value(lambda _: int(os.environ.get("SCENEFOLD_SHARD_ROWS", DEFAULT_SHARD_ROWS)))
]
InputHash = Annotated[str, _declare_value(lambda c: c.run.plan.input_hash)]
WorkspaceName = Annotated[str, _declare_value(lambda c: c.run.workspace.root.name)]
Partition = Annotated[int, _declare_value(lambda c: c.partition)]
PartitionCount = Annotated[int, _declare_value(lambda c: c.run.count_partitions(c.phase))]
CurrentShard = Annotated[Shard, _declare_value(get_shard)]
DecisionLog = Annotated[list[Decision], _declare_copied_input("decisions", read_log)]
CustomRules = Annotated[tuple[Rule, ...], _declare_copied_input("expectations", load_custom_rules)]
AssignedVideos = Annotated[Assignments, _declare_copied_input("assignments.json", load_assignments)]
FileBatch = Annotated[tuple[Path, list[Submission]], Resource(_load_file_batch, _read_batch_file)]
RegisteredAnnotators = Annotated[list[str], _declare_value(_load_registered_annotators)]
KnownAnnotators = Annotated[list[str], _declare_value(_load_known_annotators)]
FullCatalog = Annotated[pa.Table, Resource(_load_catalog, _get_catalog_fingerprint)]
References = Annotated[
    ReferenceInputs,
    Resource(
        lambda c: load_reference_inputs(c.run.workspace.root, c.run.input_directory),
        lambda c: c.run.plan.copied_file_hashes[REFERENCE_INPUTS_FILE],
    ),
]
# These have a constant fingerprint, because a step's other inputs determine their results.
FrameExtractor = Annotated[VideoLibrary, Resource(_open_video_library, lambda _: "")]
RuleValidator = Annotated[Validator, Resource(lambda c: c.validator, lambda _: "")]

# These can change during a run and have no fingerprint, so their steps are never cached.
VideoFiles = Annotated[VideoLibrary, Resource(_open_video_library)]
CurrentSummary = Annotated[Summary, Resource(lambda c: c.run.load_summary())]
Releases = Annotated[ReleaseHistory, Resource(lambda c: ReleaseHistory(c.run.workspace))]
RunPublishMarker = Annotated[PublishMarker, Resource(lambda c: PublishMarker(c.run.directory))]
EditApprovals = Annotated[
    Callable[[], AbstractContextManager[ApprovalLog]], _declare_operation(edit_approvals)
]
AssignPseudonyms = Annotated[
    Callable[..., PseudonymRegistry], _declare_operation(assign_pseudonyms)
]
CatalogPath = Annotated[Path | None, Resource(_get_unchanged_catalog_path)]
InputDirectory = Annotated[Path, Resource(lambda c: c.run.input_directory)]
OutputDirectory = Annotated[Path, Resource(lambda c: c.run.output_directory)]
TableDirectory = Annotated[Path, Resource(lambda c: c.run.directory / "tables")]
StagingDirectory = Annotated[Path, Resource(lambda c: c.run.staging_directory)]
LockUnchangedLog = Annotated[
    Callable[[list[Decision]], AbstractContextManager[None]], _declare_operation(lock_unchanged_log)
]
RequireUnchangedLog = Annotated[Callable[..., None], _declare_operation(require_unchanged_log)]
BackUpDecisions = Annotated[Callable[..., None], _declare_operation(back_up_decisions)]
