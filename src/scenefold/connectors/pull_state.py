"""`pulled.json`: the source and content hash of each file that a pull put in `submissions/`."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from scenefold.connectors.destination import Destination
from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.formats.regions import format_validation_error
from scenefold.workspace import Workspace

STATE_FILE = "pulled.json"


class PulledFile(BaseModel, extra="forbid", frozen=True):
    """One version of a source's file, and its path relative to `submissions/`."""

    path: str
    source: str
    """The source's `location`."""
    key: str
    version: str
    hash: str


class _State(BaseModel, extra="forbid"):
    format: Literal[1] = 1
    files: list[PulledFile] = []
    pending: list[PulledFile] = []
    """A write-ahead log: the files that a pull was about to move into `submissions/`."""


def load_pulled_files(workspace: Workspace, destination: Destination) -> dict[str, PulledFile]:
    """Return the pulled files by path, including those that an interrupted pull had written."""
    path = workspace.root / STATE_FILE
    try:
        state = _State.model_validate_json(path.read_bytes()) if path.exists() else _State()
    except ValidationError as error:
        raise UsageError(
            f"{path} cannot be read ({format_validation_error(error)}). Restore a backup, or "
            "delete it: the next pull then recognises the files that equal their source."
        ) from error
    files = {file.path: file for file in state.files}
    for file in state.pending:
        is_new_content = file.path not in files or files[file.path].hash != file.hash
        if is_new_content and destination.hash_file(file.path) == file.hash:
            files[file.path] = file
    return files


def save_pulled_files(
    workspace: Workspace, files: list[PulledFile], pending: list[PulledFile]
) -> None:
    """Write `files` and the write-ahead log `pending` atomically, unless they are already saved."""
    state = _State(files=sorted(files, key=lambda file: file.path), pending=pending)
    path, content = workspace.root / STATE_FILE, f"{state.model_dump_json(indent=1)}\n".encode()
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
