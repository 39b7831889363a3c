"""Plot one video of a release with the dashboard's timeline chart, for a notebook or a file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import vl_convert

from scenefold.core.errors import UsageError
from scenefold.core.files import write_atomically
from scenefold.core.preview import format_display_text
from scenefold.core.text import format_count
from scenefold.core.triplets import TRIPLET
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release, open_release
from scenefold.release.storage import require_outside_releases
from scenefold.release.video_view import select_video
from scenefold.report.status import read_static_file, render_template
from scenefold.report.vega import load_timeline_spec, load_vega_bundle

MIN_WIDTH = 300
PNG_SCALE = 2

_LABEL_COLUMNS = ("start_time", "end_time", *TRIPLET, "support", "consensus")
"""In the order of `Label` in static/types.d.ts."""
_LEGEND = "Bar: label. Diamond: instant. Faded: no consensus. Band: scene."

_Spec = dict[str, Any]

_RENDERERS: dict[str, Callable[[_Spec], bytes]] = {
    ".svg": lambda spec: vl_convert.vega_to_svg(spec, allowed_base_urls=[]).encode(),
    ".png": lambda spec: vl_convert.vega_to_png(spec, PNG_SCALE, allowed_base_urls=[]),
    ".html": lambda spec: render_template(
        "timeline.html", {"spec": spec, "vega_bundle": load_vega_bundle()}
    ).encode(),
}


@dataclass(frozen=True, repr=False)
class TimelinePlot:
    """A video's timeline. A notebook displays it as an image."""

    spec: _Spec
    """The Vega specification, with its data."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plot to `path`, in the format of its extension: .svg, .png or .html."""
        path = Path(path)
        if not (render := _RENDERERS.get(path.suffix.lower())):
            raise UsageError(f"Cannot save {path}. Use an extension of {', '.join(_RENDERERS)}.")
        require_outside_releases(path, "Save the plot in another directory.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, render(self.spec))

    def __repr__(self) -> str:
        return f"<TimelinePlot: {self.spec['title']['text']}>"

    def _repr_svg_(self) -> str:
        return _RENDERERS[".svg"](self.spec).decode()

    def _repr_png_(self) -> bytes:
        """Return a small PNG, because Jupyter shows no SVG in an untrusted notebook."""
        return vl_convert.vega_to_png(self.spec, allowed_base_urls=[])


def plot_timeline(
    release: Release | str | os.PathLike[str],
    video_id: str,
    *,
    width: int = 800,
    theme: Literal["light", "dark"] = "light",
    max_labels: int = 500,
) -> TimelinePlot:
    """Plot the first `max_labels` labels of `video_id` over its scenes, `width` pixels wide.

    Raises UsageError if `release` has no such video, or if an option is invalid.
    """
    themes = _load_themes()
    if theme not in themes:
        raise UsageError(f"theme is {theme!r}; expected one of {', '.join(themes)}.")
    for name, value, minimum in (("width", width, MIN_WIDTH), ("max_labels", max_labels, 1)):
        if value < minimum:
            raise UsageError(f"{name} is {value}; expected at least {minimum}.")
    release = open_release(release)
    video = select_video(release, video_id)
    labels = read_current_table(video, "labels", _LABEL_COLUMNS).sort_by("start_time")
    scenes = video.arrow("scenes", ["start_time", "end_time"]).rename_columns(["start", "end"])
    duration = video.arrow("videos", ["duration"])["duration"][0].as_py()

    subtitle = [_LEGEND if len(labels) else "No action is labelled in this video."]
    if len(labels) > max_labels:
        # Later scenes would look empty. As on the dashboard, the first scene always stays.
        cutoff_time = labels["start_time"][max_labels].as_py()
        scenes = scenes[: max(scenes["start"].to_numpy().searchsorted(cutoff_time), 1)]
        subtitle.append(f"Only the first {max_labels:,} labels are shown. Increase max_labels.")
    timeline = {
        "labels": [
            [format_display_text(cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in labels[:max_labels].to_pylist()
        ],
        "scenes": scenes.to_pylist(),
        "firstScene": 0,
        "range": [0, max(scenes["end"][-1].as_py(), 0.001)],
        "duration": duration,
    }
    title = f"{format_display_text(video_id)}, {duration:g} s, {format_count(len(labels), 'label')}"
    return TimelinePlot(_build_spec(timeline, title, subtitle, width, themes[theme]))


def _build_spec(
    timeline: dict[str, Any], title: str, subtitle: list[str], width: int, theme: dict[str, str]
) -> _Spec:
    """Return the dashboard's specification with its input signals, a title and a background."""
    spec = load_timeline_spec()
    inputs = {"timeline": timeline, "theme": theme, "totalWidth": width}
    return spec | {
        "signals": [
            *({"name": name, "value": value} for name, value in inputs.items()),
            *spec["signals"],
        ],
        "width": width,
        "padding": 12,
        "autosize": {"type": spec["autosize"], "contains": "padding"},
        "background": theme["surface"],
        "title": {
            "text": title,
            "subtitle": subtitle,
            "anchor": "start",
            "offset": 12,
            "limit": width - 24,
            "color": theme["text"],
            "font": theme["font"],
            "fontSize": 15,
            "subtitleColor": theme["text-muted"],
            "subtitleFont": theme["font"],
            "subtitlePadding": 6,
        },
    }


def _load_themes() -> dict[str, dict[str, str]]:
    """Return the CSS variables of the dashboard's two `:root` rules, by theme and name."""
    light, dark = (
        dict(re.findall(r"--([\w-]+): ([^;]+);", declarations))
        for declarations in re.findall(r":root \{(.*?)\}", read_static_file("dashboard.css"), re.S)
    )
    return {"light": light, "dark": light | dark}
