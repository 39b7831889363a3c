"""List and hash the files from which a build reads its references. Fast to import."""

import json
from pathlib import Path
from typing import NamedTuple

from scenefold.workspace import REFERENCES_DIRECTORY, Workspace, to_portable_path
from scenefold.workspace.submissions import Submission, hash_submission, list_submissions

REFERENCE_INPUTS_FILE = "references.json"
"""The file in a run's input directory that has the result of `scan_reference_inputs`."""


class ReferenceInputs(NamedTuple):
    """The reference files of the workspace in `root`, as a build's plan fixed them."""

    root: Path
    files: list[Submission]
    """The files under `references/`."""
    class_table: Submission | None
    catalog: Submission | None
    """None unless there is a `class_table`."""


def scan_reference_inputs(workspace: Workspace) -> bytes:
    """Hash the reference files of `workspace`, and return JSON for `load_reference_inputs`."""

    def hash_configured_file(setting: str) -> Submission:
        path = workspace.resolve_path(setting)
        name = to_portable_path(path, workspace.root)
        if not path.is_file():
            return Submission(name, 0, "", f"{name} is not a file. Correct the setting.")
        return hash_submission(str(path), name)

    class_table = catalog = None
    if classes_setting := workspace.settings.references.classes:
        class_table = hash_configured_file(classes_setting)
        if workspace.settings.catalog:
            catalog = hash_configured_file(workspace.settings.catalog)
    files = list_submissions(workspace.root, REFERENCES_DIRECTORY)
    return json.dumps([files, class_table, catalog]).encode()


def load_reference_inputs(workspace_root: Path, input_directory: Path) -> ReferenceInputs:
    """Read `REFERENCE_INPUTS_FILE` in a run's `input_directory`."""
    files, *other_files = json.loads((input_directory / REFERENCE_INPUTS_FILE).read_bytes())
    class_table, catalog = (fields and Submission(*fields) for fields in other_files)
    return ReferenceInputs(
        workspace_root, [Submission(*fields) for fields in files], class_table, catalog
    )
