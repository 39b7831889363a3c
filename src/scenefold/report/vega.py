"""Load the Vega script that renders the charts, and the timeline's specification."""

import json
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from platformdirs import user_cache_path

from scenefold.core.files import write_atomically
from scenefold.report.status import read_static_file


def load_timeline_spec() -> dict[str, Any]:
    """Return the Vega specification that the dashboard and `plot_timeline` share.

    The caller adds three signals: `timeline` (`VisibleTimeline` in types.d.ts),
    `theme` (the CSS variables of dashboard.css) and `totalWidth` (pixels, including row labels).
    """
    return dict(json.loads(read_static_file("timeline.vg.json")))


def load_vega_bundle() -> str:
    """Return the JavaScript bundle. It is cached per user, as bundling dominates report time."""
    cache_path = user_cache_path("scenefold") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return cache_path.read_text("utf-8")
    from vl_convert import javascript_bundle

    script = javascript_bundle("window.vegaEmbed = vegaEmbed;")
    with suppress(OSError):  # A container may have no writable home directory.
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cache_path, script.encode())
    return script
