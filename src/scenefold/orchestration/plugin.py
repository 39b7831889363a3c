"""The plugin that adds the quality dashboard and the list of releases to Airflow's menu."""

from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send


async def _serve_pages(scope: "Scope", receive: "Receive", send: "Send") -> None:
    """Forward an ASGI request to the pages' app.

    The import is lazy because every task loads the plugins, but only the API server needs it.
    """
    from scenefold.orchestration.pages import app

    await app(scope, receive, send)


class ScenefoldPlugin(AirflowPlugin):
    """Mounts the pages under `/scenefold` and adds the Quality and Releases menu entries."""

    name = "scenefold"
    fastapi_apps = [{"name": "scenefold", "app": _serve_pages, "url_prefix": "/scenefold"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": name, "href": f"scenefold/{page}", "url_route": route, "nav_top_level": True}
        for name, page, route in (
            ("Quality", "quality", "dashboard"),
            ("Releases", "releases", "releases"),
        )
    ]
