"""Record the status of the last build attempt in the dashboard, even if it produced no report.

Avoids slow imports, because a build with unchanged inputs also uses this module.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic_core import from_json, to_json

from scenefold.core.files import write_atomically
from scenefold.core.summary import SUMMARY_FILE
from scenefold.report import formatting
from scenefold.report.fix_directory import delete_unedited_workbooks
from scenefold.report.terms import TERM_DEFINITIONS, TERM_IDS

if TYPE_CHECKING:
    from jinja2 import Environment

DASHBOARD_FILE = "dashboard.html"
METRICS_FILE = "figures.json"

_MARKED_REGION = re.compile(r"<!--(\w+)-->.*?<!--/\1-->", re.DOTALL)


def get_current_time() -> datetime:
    """Return the current UTC time, truncated to seconds."""
    return datetime.now(UTC).replace(microsecond=0)


def read_static_file(name: str) -> str:
    """Return the text of the packaged file `static/<name>`."""
    return (files(__package__) / "static" / name).read_text("utf-8")


def render_template(template_name: str, context: Mapping[str, object]) -> str:
    """Render the Jinja template `template_name` with `context` and the dashboard's stylesheet."""
    template = _create_environment().get_template(template_name)
    return template.render(context, stylesheet=read_static_file("dashboard.css"))


@cache  # The environment keeps the compiled templates.
def _create_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template is rendered once, so optimizing costs more than it saves.
    )
    environment.filters |= formatting.FILTERS
    environment.globals |= {"term_definitions": TERM_DEFINITIONS, "term_ids": TERM_IDS}
    return environment


def apply_theme(dashboard_html: str, theme: Literal["light", "dark"]) -> str:
    """Return `dashboard_html` in `theme`, whichever colour scheme the browser prefers."""
    stylesheet, end_tag, body = dashboard_html.partition("</style>")
    media_query = "all" if theme == "dark" else "not all"
    stylesheet = stylesheet.replace("(prefers-color-scheme: dark)", media_query)
    return f"{stylesheet}:root {{ color-scheme: {theme}; }}{end_tag}{body}"


def record_build_started(build_directory: Path) -> None:
    """Mark the dashboard and `figures.json` as unfinished, because a killed build cannot do so.

    Deletes the lists of fixes, which describe the previous build.
    """
    delete_unedited_workbooks(build_directory)
    _update_json_file(build_directory / METRICS_FILE, {"unfinished_build": True})
    if (build_directory / DASHBOARD_FILE).exists():
        _replace_marked_regions(
            build_directory / DASHBOARD_FILE,
            render_template(
                "build_started.html",
                {"workspace_name": build_directory.parent.name, "attempted_at": get_current_time()},
            ),
        )


def record_inputs_unchanged(build_directory: Path) -> None:
    """Record in the dashboard that a build attempt just found no changed input."""
    _replace_marked_regions(
        build_directory / DASHBOARD_FILE,
        render_template("inputs_unchanged.html", {"attempted_at": get_current_time()}),
    )


def record_build_failure(
    build_directory: Path, reasons: list[str], published_version: str | None = None
) -> None:
    """Mark the dashboard, `summary.json` and `figures.json` as failed, with `reasons`.

    The previous build's metrics and their timestamp are kept, and its lists of fixes deleted.
    `published_version` is the release that the attempt published before it failed, if any.
    """
    context = {
        "workspace_name": build_directory.parent.name,
        "attempted_at": get_current_time(),
        "reasons": reasons,
        "version": published_version,
    }
    build_directory.mkdir(exist_ok=True)
    _replace_marked_regions(
        build_directory / DASHBOARD_FILE, render_template("build_failed.html", context)
    )
    # A reason may quote a path that is not valid Unicode.
    reasons = [reason.encode("utf-8", "replace").decode() for reason in reasons]
    fields = {
        "outcome": "failed",
        "version": published_version,
        "release": None,
        "reasons": reasons,
    }
    _update_json_file(build_directory / SUMMARY_FILE, fields)
    _update_json_file(build_directory / METRICS_FILE, fields | {"unfinished_build": False})
    delete_unedited_workbooks(build_directory)


def _update_json_file(path: Path, fields: Mapping[str, object]) -> None:
    """Set `fields` in the JSON object at `path`, unless the file is missing or corrupt."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        write_atomically(path, to_json(from_json(path.read_bytes()) | fields, indent=2))


def _replace_marked_regions(path: Path, new_html: str) -> None:
    """Replace the marked regions of the page at `path` with those of `new_html`.

    If the page is missing or has no marked regions, `new_html` replaces it entirely.
    """
    new_regions = {match[1]: match[0] for match in _MARKED_REGION.finditer(new_html)}
    page = path.read_text("utf-8", "replace") if path.is_file() else ""
    page, region_count = _MARKED_REGION.subn(
        lambda match: new_regions.get(match[1], match[0]), page
    )
    write_atomically(path, (page if region_count else new_html).encode("utf-8", "replace"))
