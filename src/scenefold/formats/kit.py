"""The inputs of an annotation kit, its localised messages and its HTML instructions."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from scenefold.core.settings.kits import KitFormat, KitSettings, Language
from scenefold.core.triplets import Role

KIT_MARKER = "Part of a scenefold kit. It holds no labels."
"""Marks a kit's instructions and config, so that readers skip them in a submitted directory."""
PLAYABLE_DIRECTORY = "playable-videos"
"""The directory in a kit that has copies of the videos that a browser cannot play."""

_PAGE_TEMPLATE = """<!doctype html>
<!--{marker}-->
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 1rem/1.6 system-ui, sans-serif; max-width: 46rem; margin: auto; padding: 1rem }}
h2 {{ font-size: 1.2rem; margin: 1.6em 0 .4em }}
h3 {{ font-size: 1rem; margin: 1em 0 .3em }}
li {{ margin: .3em 0 }}
p {{ white-space: pre-wrap; margin: .5em 0 }}
.words {{ columns: 10rem; list-style: none; margin: 0; padding: 0 }}
.words li {{ margin: 0; break-inside: avoid; overflow-wrap: anywhere }}
</style>
<h1>{title}</h1>
{body}
"""


class KitMessages(NamedTuple):
    """The user-facing text of a kit in one language, loaded from `kit_messages.toml`."""

    method: list[str]
    notation: list[str]
    steps: dict[str, list[str]]
    """The instructions for each tool. The step `notation` is a placeholder for `notation`."""
    strings: dict[str, str]
    headers: dict[str, str]
    hints: dict[str, str]
    """The input message that a workbook shows on the first cell of each column."""

    def get_steps(self, kit_format: KitFormat | Literal["label-studio-project"]) -> list[str]:
        """Return the steps for `kit_format`, with the `notation` placeholder expanded."""
        lines = []
        for step in self.steps[kit_format]:
            lines += self.notation if step == "notation" else [step]
        return lines


class KitVideo(NamedTuple):
    """A video that is assigned in a kit."""

    id: str
    duration_ms: int
    path: str
    """Relative to the video directory, or the expected file name if no directory is set."""
    file: Path | None


class Kit(NamedTuple):
    """The inputs from which one annotator's kit is rendered."""

    annotator: str
    videos: Sequence[KitVideo]
    video_directory_name: str
    """The last component of the video directory's path."""
    settings: KitSettings
    custom_instructions: Sequence[str]
    """The campaign's additional instructions, as lines of plain text."""
    suggested_terms: Mapping[Role, Sequence[str]]
    """The predicates and objects to suggest."""
    has_unit_in_headers: bool
    """Whether time headers state "(s)", because the campaign's default unit is not seconds."""
    playable_names: Mapping[str, str] = {}
    """By video id, the file in `PLAYABLE_DIRECTORY` that replaces the original."""

    @property
    def person_ids(self) -> list[str]:
        """The subject ids that the kit offers: d1, d2, …"""
        return [f"d{number}" for number in range(1, self.settings.people + 1)]

    @property
    def messages(self) -> KitMessages:
        """The kit's text in the configured language."""
        return _load_messages(self.settings.language)


class KitWriter(NamedTuple):
    """The functions that render a kit's files for one annotation tool."""

    suffix: str
    render_template: Callable[[Kit], bytes]
    """Renders the file that the annotator fills in."""
    render_companion_files: Callable[[Kit], dict[str, bytes]] = lambda kit: {}
    """Renders the other files, such as instructions, keyed by file name."""
    has_file_per_video: bool = False
    plays_in_browser: bool = False


def render_instructions(kit: Kit, kit_format: KitFormat) -> bytes:
    """Render the instructions of `kit` as an HTML page, for tools that cannot embed them."""
    strings, steps = kit.messages.strings, kit.messages.get_steps(kit_format)
    if any(video.id in kit.playable_names for video in kit.videos):
        steps.insert(0, strings["playable_url" if kit.settings.video_url else "playable_local"])
    return _PAGE_TEMPLATE.format(
        marker=KIT_MARKER,
        language=kit.settings.language,
        title=strings["title"],
        body=render_instructions_body(kit, steps),
    ).encode()


def render_instructions_body(kit: Kit, steps: Sequence[str]) -> str:
    """Render the instructions of `kit`, with the tool's `steps`, as an HTML fragment."""
    strings = kit.messages.strings

    def render_tags(tag: str, *lines: str) -> str:
        return "".join(f"<{tag}>{escape(line)}</{tag}>\n" for line in lines)

    body = (
        render_tags("h2", strings["method"]) + f"<ul>{render_tags('li', *kit.messages.method)}</ul>"
    )
    if kit.custom_instructions:
        body += render_tags("h2", strings["custom"])
        body += render_tags("p", *kit.custom_instructions)
    body += render_tags("h2", strings["steps"])
    body += f"<ol>{render_tags('li', *steps)}</ol>"
    if any(kit.suggested_terms.values()):
        body += render_tags("h2", strings["suggested"])
        body += render_tags("p", strings["suggestions_optional"])
    for role, terms in kit.suggested_terms.items():
        if terms:
            body += (
                render_tags("h3", strings[role])
                + f'<ul class="words">{render_tags("li", *terms)}</ul>'
            )
    return body


@cache
def _load_messages(language: Language) -> KitMessages:
    text = files("scenefold.formats").joinpath("kit_messages.toml").read_text("utf-8")
    return KitMessages(**tomllib.loads(text)[language])
