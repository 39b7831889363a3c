"""`selection.json`: the limit of the last `select` command, which builds and kits also apply."""

from pydantic import BaseModel, PositiveInt

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.workspace import Workspace
from scenefold.workspace.json_files import read_json_file

_LIMIT_FILE = "selection.json"
_LEGACY_LIMIT_FILE = "build/.limit"


class _StoredLimit(BaseModel):
    limit: PositiveInt


def save_limit(workspace: Workspace, limit: int | None) -> None:
    """Make later builds use `limit`, or the setting `select.limit` if it is None."""
    path = workspace.root / _LIMIT_FILE
    if limit:
        write_atomically(path, _StoredLimit(limit=limit).model_dump_json().encode() + b"\n")
    else:
        path.unlink(missing_ok=True)
    (workspace.root / _LEGACY_LIMIT_FILE).unlink(missing_ok=True)


def load_limit(workspace: Workspace) -> int | None:
    """Return the limit of the last `select` command, or else the setting `select.limit`."""
    path = workspace.root / _LIMIT_FILE
    corrupt_error = UsageError(
        f"{path} is corrupt. Run `scenefold select` again, with `--limit` if you need one."
    )
    if stored := read_json_file(path, _StoredLimit, corrupt_error):
        return stored.limit
    return _migrate_legacy_limit(workspace) or workspace.settings.select.limit


def _migrate_legacy_limit(workspace: Workspace) -> int | None:
    """Move the limit that earlier versions stored in `build/`, if any, and return it."""
    try:
        limit = int((workspace.root / _LEGACY_LIMIT_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    save_limit(workspace, limit)
    return limit
