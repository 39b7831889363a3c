"""Display a result in Python: a one-line `repr`, and an HTML table for notebooks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

MAX_PREVIEW_ROWS = 20
MAX_PREVIEW_COLUMNS = 10
MAX_PREVIEW_TEXT_LENGTH = 200
MAX_PREVIEW_NOTE_LENGTH = 1_000

_UNDISPLAYABLE_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Preview:
    """The plain text that represents a result. Rendering escapes and truncates it."""

    summary: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """Rows after the first `MAX_PREVIEW_ROWS` are not rendered, so they need not be built."""
    total_row_count: int = 0
    """The number of rows in the full result, if `rows` has only some of them."""
    numeric_columns: slice | None = None
    """The columns to right-align."""
    notes: Sequence[str] = ()


class Previewable:
    """A mixin that renders `_build_preview()`. A dataclass must pass `repr=False` to use it."""

    def _build_preview(self) -> Preview:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {format_display_text(self._build_preview().summary)}>"

    def _repr_html_(self) -> str:
        return render_preview_html(type(self).__name__, self._build_preview())


def render_preview_html(title: str, preview: Preview) -> str:
    """Return `preview` as HTML of bounded size. It sets no colour, so it suits any theme."""
    rows, notes = preview.rows[:MAX_PREVIEW_ROWS], list(preview.notes[:MAX_PREVIEW_ROWS])
    if len(preview.notes) > len(notes):
        notes.append(f"Showing {len(notes):,} of {len(preview.notes):,} notes.")
    if (row_count := max(preview.total_row_count, len(preview.rows))) > len(rows):
        notes.insert(0, f"Showing {len(rows):,} of {row_count:,} rows.")
    if len(preview.header) > MAX_PREVIEW_COLUMNS:
        notes.insert(0, f"Showing {MAX_PREVIEW_COLUMNS} of {len(preview.header):,} columns.")
    alignments = ["left"] * min(len(preview.header), MAX_PREVIEW_COLUMNS)
    for index in range(len(alignments))[preview.numeric_columns or slice(0)]:
        alignments[index] = "right"

    def render_row(tag: str, cells: Iterable[str]) -> str:
        elements = (
            _render_element(tag, cell, f"text-align: {alignment}; white-space: pre-wrap")
            for cell, alignment in zip(cells, alignments, strict=False)
        )
        return f"<tr>{''.join(elements)}</tr>"

    table = (
        f'<table style="margin: 0.5em 0"><thead>{render_row("th", preview.header)}</thead>'
        f"<tbody>{''.join(render_row('td', row) for row in rows)}</tbody></table>"
    )
    blocks = [
        f"<div><b>{escape(title)}</b> {_render_element('span', preview.summary)}</div>",
        table if rows else "",
        *(
            _render_element(
                "div", note, "font-size: 0.9em; margin-top: 0.4em", MAX_PREVIEW_NOTE_LENGTH
            )
            for note in notes
        ),
    ]
    # These classes stop MathJax 2 and 3 from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _render_element(
    tag: str, text: str, style: str = "", max_length: int = MAX_PREVIEW_TEXT_LENGTH
) -> str:
    return f'<{tag} style="{style}">{escape(format_display_text(text, max_length))}</{tag}>'


def format_display_text(text: str, max_length: int = MAX_PREVIEW_TEXT_LENGTH) -> str:
    """Truncate `text` to `max_length`, and backslash-escape what a terminal or XML cannot show."""
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return _UNDISPLAYABLE_PATTERN.sub(lambda match: repr(match[0])[1:-1], text)
