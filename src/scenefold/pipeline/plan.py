"""Plan a build: fix its inputs, and detect that the previous build had the same ones.

This module imports neither Arrow nor pandas, so that an up-to-date build ends quickly.
"""

import json
import logging
import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import requires, version
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from uuid import uuid4

from packaging.requirements import Requirement
from pydantic import BaseModel, ValidationError
from xxhash import xxh3_128_hexdigest

from scenefold.core.files import write_atomically
from scenefold.core.fingerprints import hash_file, hash_json
from scenefold.core.partitioning import find_split_points
from scenefold.core.resources import EXPECTATIONS_DIRECTORY, PACKAGE_DIRECTORY, SCHEMAS_DIRECTORY
from scenefold.core.settings import Settings
from scenefold.core.summary import SUMMARY_FILE, Summary
from scenefold.release import latest_record, store
from scenefold.report.status import record_build_started, record_inputs_unchanged
from scenefold.workspace import Workspace
from scenefold.workspace.approvals import APPROVALS_FILE
from scenefold.workspace.file_listing import list_files_recursively
from scenefold.workspace.reference_inputs import REFERENCE_INPUTS_FILE, scan_reference_inputs
from scenefold.workspace.selection_limit import load_limit
from scenefold.workspace.submissions import Submission, list_submissions
from scenefold.workspace.videos.inventory import get_video_fingerprints

FILES_PER_BATCH = 1500
BYTES_PER_BATCH = 24 << 20

_BUILD_STATE_FILE = ".last-build.json"

logger = logging.getLogger(__name__)


class Plan(BaseModel):
    """The inputs of a run. If two runs have equal plans, they produce the same tables."""

    settings: Settings
    limit: int | None
    batch_count: int
    code_hash: str
    catalog_hash: str | None
    video_hash: str
    submission_hash: str
    copied_file_hashes: dict[str, str]

    @property
    def input_hash(self) -> str:
        """A hash of the workspace's inputs, which is independent of the installed code."""
        return hash_json(self.model_dump_json(exclude={"code_hash"}))


class _RunInputs(NamedTuple):
    plan: Plan
    batches: list[list[Submission]]
    copied_files: dict[str, bytes]


def plan_build(workspace: Workspace, owner: str) -> Path | Summary:
    """Return a new run directory for `owner`, or the previous summary if nothing has changed."""
    with workspace.lock("submissions"):  # Wait for a pull that is replacing or deleting files.
        submissions = list_submissions(workspace.root)
    inputs = _scan_inputs(workspace, submissions, load_limit(workspace))
    with workspace.lock("finish"):
        if summary := _load_up_to_date_summary(workspace, inputs.plan):
            logger.info("plan: the inputs are unchanged, so no step runs")
            record_inputs_unchanged(workspace.build)
            save_build_state(workspace, inputs.plan)
            return summary
        latest_record.record_last_build(workspace)
        record_build_started(workspace.build)
    file_count = sum(map(len, inputs.batches))
    logger.info("plan: %d files in %d batches", file_count, len(inputs.batches))
    return _create_run_directory(workspace, owner, inputs)


def plan_selection(workspace: Workspace, limit: int | None, with_submissions: bool) -> Path:
    """Return a new run directory for selecting at most `limit` videos."""
    # A limit keeps every video that has a submission, so it needs the submissions too.
    submissions = list_submissions(workspace.root) if with_submissions or limit is not None else []
    return _create_run_directory(workspace, "select", _scan_inputs(workspace, submissions, limit))


def compute_input_hash(workspace: Workspace) -> str:
    """Return the `Plan.input_hash` that a build of `workspace` would have now."""
    return _scan_plan(workspace).input_hash


def has_changed_inputs(workspace: Workspace, plan: Plan) -> bool:
    """Return whether a build of `workspace` would now have other inputs than `plan`."""
    return _scan_plan(workspace) != plan


def save_build_state(workspace: Workspace, plan: Plan) -> None:
    """Record that the present outputs of `workspace` were built from `plan`."""
    write_atomically(workspace.build / _BUILD_STATE_FILE, _encode_build_state(workspace, plan))


def discard_runs(workspace: Workspace, owner: str) -> None:
    """Delete the run directories of `owner`, none of whose runs may be in progress."""
    for directory in workspace.build.glob(f"runs/{owner}-*"):
        shutil.rmtree(directory, ignore_errors=True)


@cache
def compute_code_hash() -> str:
    """Return a hash of the source, schemas, built-in suites and library versions."""
    file_hashes = [
        hash_file(path)
        for directory in (PACKAGE_DIRECTORY, SCHEMAS_DIRECTORY, EXPECTATIONS_DIRECTORY)
        for path in sorted(directory.rglob("*.*"))
        if path.suffix != ".pyc"
    ]
    requirements = map(Requirement, requires("scenefold") or ())
    libraries = ["scenefold", *(library.name for library in requirements if not library.marker)]
    return hash_json(file_hashes, list(map(version, libraries)))


def _scan_plan(workspace: Workspace) -> Plan:
    return _scan_inputs(workspace, list_submissions(workspace.root), load_limit(workspace)).plan


def _scan_inputs(
    workspace: Workspace, submissions: list[Submission], limit: int | None
) -> _RunInputs:
    if workspace.removed_words.exists():
        from scenefold.workspace.redaction_migration import migrate_removed_words

        migrate_removed_words(workspace)
    directories = (workspace.root / "kept/decisions", workspace.decisions, workspace.expectations)
    with workspace.lock("decisions"):
        paths = [path for directory in directories for path in list_files_recursively(directory)]
        copied_files = {
            path.relative_to(workspace.root).as_posix(): path.read_bytes()
            for path in [*paths, workspace.assignments]
            if path.is_file()
        }
    copied_files[REFERENCE_INPUTS_FILE] = scan_reference_inputs(workspace)
    batches = _partition_submissions(submissions)
    plan = Plan(
        settings=workspace.settings,
        limit=limit,
        batch_count=len(batches),
        code_hash=compute_code_hash(),
        catalog_hash=workspace.catalog and hash_file(workspace.catalog),
        video_hash=hash_json(get_video_fingerprints(workspace)),
        submission_hash=hash_json(submissions),
        copied_file_hashes={
            quote(os.fsencode(name)): xxh3_128_hexdigest(content)
            for name, content in copied_files.items()
        },
    )
    return _RunInputs(plan, batches, copied_files)


def _partition_submissions(submissions: Sequence[Submission]) -> list[list[Submission]]:
    """Divide the files into batches that are ranges of file names.

    One edit then changes one batch. Files are usually named after their videos, so a shard also
    needs only a few batches, however many there are.
    """
    files_by_key = defaultdict(list)
    for submission in submissions:
        files_by_key[_get_batch_key(submission)].append(submission)
    keys = sorted(files_by_key)
    groups = [files_by_key[key] for key in keys]
    min_size = BYTES_PER_BATCH // FILES_PER_BATCH
    split_points = find_split_points(
        (sum(max(submission.size, min_size) for submission in group) for group in groups),
        [zlib.crc32(key.encode()) for key in keys],
        BYTES_PER_BATCH,
    )
    return [
        list(chain.from_iterable(groups[start:stop]))
        for start, stop in pairwise([0, *split_points, len(groups)])
    ]


def _get_batch_key(submission: Submission) -> str:
    """Return the file name and directory, or the annotator if their files must share a batch."""
    directory, _, name = submission.name.rpartition("/")
    return (submission.may_have_users and submission.annotator) or f"{name}/{directory}"


def _create_run_directory(workspace: Workspace, owner: str, inputs: _RunInputs) -> Path:
    """Create a unique run directory with the plan, batches and copied files of `inputs`."""
    directory = workspace.build / "runs" / f"{owner}-{uuid4().hex[:12]}"
    (directory / "outputs").mkdir(parents=True)
    contents = {
        "plan.json": inputs.plan.model_dump_json().encode(),
        **{f"batches/{i}.json": json.dumps(b).encode() for i, b in enumerate(inputs.batches)},
        **{f"inputs/{name}": content for name, content in inputs.copied_files.items()},
    }
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def _load_up_to_date_summary(workspace: Workspace, plan: Plan) -> Summary | None:
    """Return the previous summary if it was built from `plan` and its outputs are unmodified."""
    try:
        state = (workspace.build / _BUILD_STATE_FILE).read_bytes()
        summary = Summary.model_validate_json((workspace.build / SUMMARY_FILE).read_bytes())
    except (OSError, ValidationError):
        return None
    # The next build may have to request approval, for which it needs the staged release.
    if summary.outcome == "awaiting" or state != _encode_build_state(workspace, plan):
        return None
    if summary.outcome == "refused":
        return summary
    return summary.model_copy(update={"outcome": "unchanged", "changes": {}})


def _encode_build_state(workspace: Workspace, plan: Plan) -> bytes:
    output_paths = [
        workspace.pseudonyms,
        workspace.root / APPROVALS_FILE,
        workspace.root / latest_record.RECORD_FILE,
        *sorted(workspace.build.glob("[!.]*.*")),
    ]
    file_hashes = [(str(path), hash_file(path)) for path in output_paths]
    output_hash = hash_json(store.compute_store_fingerprint(workspace), file_hashes)
    state = {"inputs": hash_json(plan.model_dump_json()), "outputs": output_hash}
    return json.dumps(state).encode()
