"""A workspace's sources, catalog, releases and mirror as Airflow assets.

Each asset's name is its URI, so `Asset("s3://bucket/releases")` in another DAG is the same asset.
"""

import logging
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.sdk import Asset, get_current_context

if TYPE_CHECKING:
    from scenefold.workspace import Workspace

_logger = logging.getLogger(__name__)


class WorkspaceAssets(NamedTuple):
    """The assets of a workspace. A list is empty if the workspace has no such asset."""

    sources: list[Asset]
    submissions: list[Asset]
    catalog: list[Asset]
    releases: list[Asset]
    mirror: list[Asset]


def load_configured_assets() -> WorkspaceAssets:
    """Return the assets of `SCENEFOLD_WORKSPACE`, reading only its settings.

    There are none if it is unset, missing or invalid: the DAG must still parse, so that its `plan`
    task can report the error.
    """
    from scenefold.workspace import Workspace

    try:
        if directory := os.environ.get("SCENEFOLD_WORKSPACE"):
            return list_assets(Workspace.open(directory))
    except Exception as error:
        _logger.warning("The DAG has no assets of SCENEFOLD_WORKSPACE: %s", error)
    return WorkspaceAssets([], [], [], [], [])


def list_assets(workspace: "Workspace") -> WorkspaceAssets:
    """Return the assets of `workspace`. Without a catalog file, the videos are the catalog."""
    settings = workspace.settings
    catalog = settings.catalog or settings.videos.folder
    return WorkspaceAssets(
        sources=_create_assets(
            "source", *(source.get_uri(workspace.root) for source in settings.sources)
        ),
        submissions=_create_assets("submissions", workspace.submissions.as_uri()),
        catalog=_create_assets(
            "catalog", catalog and workspace.resolve_path(catalog).resolve().as_uri()
        ),
        releases=_create_assets("release", settings.release.store or workspace.releases.as_uri()),
        mirror=_create_assets("mirror", settings.release.mirror),
    )


def emit_asset_events(updated_assets: list[Asset], metadata: dict[str, Any]) -> None:
    """Give `metadata` to the events of those outlets of the current task in `updated_assets`.

    Its other outlets get no event: they belong to `SCENEFOLD_WORKSPACE`, and the run's `workspace`
    param names another workspace.
    """
    context = get_current_context()
    task = context["task"]
    task.outlets = [asset for asset in task.outlets if asset in updated_assets]
    for asset in task.outlets:
        context["outlet_events"][asset].extra = metadata


def _create_assets(group: str, *uris: str | None) -> list[Asset]:
    return [
        Asset(uri, group=group) for uri in dict.fromkeys(uri.rstrip("/") for uri in uris if uri)
    ]
