"""The plugin's web pages, for users with read access to the `scenefold_build` DAG."""

import os
from pathlib import Path
from typing import Annotated, Literal

from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.configuration import conf
from fastapi import Depends, FastAPI, HTTPException, Query, Request, status
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from itsdangerous import BadData, URLSafeTimedSerializer
from jinja2 import Environment, FileSystemLoader

from scenefold.core.errors import DataError, ScenefoldError, UsageError
from scenefold.core.summary import SUMMARY_FILE
from scenefold.core.text import format_count
from scenefold.orchestration import BUILD_DAG_ID, release_list
from scenefold.release import store
from scenefold.release.change_summary import format_change_summary
from scenefold.release.manifest import Version
from scenefold.report.status import DASHBOARD_FILE, apply_theme
from scenefold.workspace import Workspace

FINDINGS_FILE = "findings.parquet"

_NO_CACHE_HEADERS = {"Cache-Control": "no-store"}
# The sandbox prevents a page that contains annotators' text from using the viewer's session.
_SANDBOX_HEADERS = _NO_CACHE_HEADERS | {
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads"
}
_PAGE_TEMPLATE = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True
).get_template("page.html")
_AUTH_DEPENDENCIES = [Depends(requires_access_dag("GET", param_dag_id=BUILD_DAG_ID))]

# Disable FastAPI's documentation routes, which would not require authentication.
app = FastAPI(openapi_url=None)


@app.get("/quality", dependencies=_AUTH_DEPENDENCIES)
def get_quality_page() -> HTMLResponse:
    """Serve the page that embeds the dashboard, which cannot read Airflow's theme or poll."""
    return _render_page(title="Quality", has_dashboard=True)


@app.get("/revision", dependencies=_AUTH_DEPENDENCIES)
def get_revision() -> PlainTextResponse:
    """Serve a string that changes whenever a build reports an outcome or fails."""
    paths = [_open_workspace().build / name for name in (SUMMARY_FILE, DASHBOARD_FILE)]
    revision = next((path.stat().st_mtime_ns for path in paths if path.exists()), 0)
    return PlainTextResponse(str(revision), headers=_NO_CACHE_HEADERS)


@app.get("/dashboard", dependencies=_AUTH_DEPENDENCIES)
def get_dashboard(theme: Literal["light", "dark"] | None = None) -> HTMLResponse:
    """Serve the last build's dashboard in a sandbox, or a notice if there is none."""
    try:
        html = (_open_workspace().build / DASHBOARD_FILE).read_text("utf-8")
    except FileNotFoundError:
        return _render_page(
            title="Quality", notice="No dashboard yet. The first build will write it."
        )
    # Browsers send no session cookie from a sandbox, so the only link carries a signed token.
    link = f'<a href="download/{_create_token_serializer().dumps(FINDINGS_FILE)}"'
    html = html.replace(f'<a href="{FINDINGS_FILE}"', link)
    return HTMLResponse(apply_theme(html, theme) if theme else html, headers=_SANDBOX_HEADERS)


@app.get("/download/{signed_token}")
def download_findings_with_token(signed_token: str) -> FileResponse:
    """Serve the findings file if `signed_token` is valid.

    A token grants access to this file only, and has the same lifetime as a login session.
    """
    try:
        _create_token_serializer().loads(
            signed_token, max_age=conf.getint("api_auth", "jwt_expiration_time")
        )
    except BadData:
        raise HTTPException(status.HTTP_401_UNAUTHORIZED) from None
    return download_findings()


@app.get(f"/{FINDINGS_FILE}", dependencies=_AUTH_DEPENDENCIES)
def download_findings() -> FileResponse:
    """Serve the findings file. The dashboard links to it if it cannot embed every finding."""
    path = _open_workspace().build / FINDINGS_FILE
    return FileResponse(
        path, filename=FINDINGS_FILE, headers=_SANDBOX_HEADERS, stat_result=path.stat()
    )


@app.get("/releases", dependencies=_AUTH_DEPENDENCIES)
def get_releases_page(page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    """Serve one page of the published releases, newest first."""
    workspace = _open_workspace()
    releases = store.open_release_store(workspace)
    versions = release_list.list_published_versions(releases)
    end_index = page * release_list.RELEASES_PER_PAGE
    page_versions = versions[end_index - release_list.RELEASES_PER_PAGE : end_index]
    return _render_page(
        title="Releases",
        notice=f"{format_count(len(versions), 'release')} in {releases}"
        if versions
        else "Nothing is published yet.",
        releases=release_list.inspect_releases(workspace, page_versions),
        page=page,
        has_older=end_index < len(versions),
        format_changes=format_change_summary,
    )


@app.get("/releases/{version}/errors", dependencies=_AUTH_DEPENDENCIES)
def get_release_errors(version: Version) -> PlainTextResponse:
    """Serve the checksum errors of release `version`, which are empty if it is intact."""
    errors = release_list.find_checksum_errors(
        store.open_release_store(_open_workspace()) / version
    )
    return PlainTextResponse(errors, headers=_SANDBOX_HEADERS)


@app.get("/releases/{version}/diff", dependencies=_AUTH_DEPENDENCIES)
def get_release_diff(version: Version) -> PlainTextResponse:
    """Serve the diff from the previous release to `version`, or why there is none."""
    try:
        text = release_list.format_release_diff(_open_workspace(), version)
    except DataError as error:
        text = str(error)
    return PlainTextResponse(text, headers=_SANDBOX_HEADERS)


@app.exception_handler(OSError)
@app.exception_handler(ScenefoldError)
def handle_workspace_error(request: Request, error: Exception) -> HTMLResponse:
    """Render `error` as a page with status 503."""
    return _render_page(status=503, title="The workspace cannot be read", notice=str(error))


@app.exception_handler(status.HTTP_401_UNAUTHORIZED)
@app.exception_handler(status.HTTP_403_FORBIDDEN)
def handle_auth_error(request: Request, error: HTTPException) -> HTMLResponse:
    """Render a page that links to Airflow's login form."""
    return _render_page(
        status=error.status_code,
        title="Log in again",
        notice="Your session or this link has expired, or you lack access to scenefold_build.",
        airflow_url=conf.get("api", "base_url", fallback="") or "/",
    )


def _create_token_serializer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(conf.get_mandatory_value("api", "secret_key"), "scenefold")


def _open_workspace() -> Workspace:
    if not (directory := os.environ.get("SCENEFOLD_WORKSPACE")):
        raise UsageError("Set SCENEFOLD_WORKSPACE for Airflow's API server.")
    return Workspace.open(directory)


def _render_page(status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_PAGE_TEMPLATE.render(values), status, _NO_CACHE_HEADERS)
