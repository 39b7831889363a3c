"""Format Markdown for the docs, the dataset cards and Airflow's approval request."""

import re
from collections.abc import Iterable, Sequence

from scenefold.core.schemas import ColumnSchema, TableSchema

_MARKUP_PATTERN = re.compile(
    r"""[\\`*_\[\]<>&\#~|$@{}]  # Inline markup, HTML, headings, tables, maths and mentions
    | :(?=\S) | (?<=www)\.     # Bare URLs and emoji codes
    | ^[-+=] | (?<=\d)[.)](?!\S)  # List markers and underlines""",
    re.VERBOSE | re.IGNORECASE,
)


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with character references in place of possible markup."""
    return _MARKUP_PATTERN.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def escape_html_in_markdown(markdown: str | None) -> str:
    """Return `markdown` with its raw HTML, if it has any, turned into text. None becomes ""."""
    if not markdown or "<" not in markdown:
        return markdown or ""
    from markdown_it import MarkdownIt  # Imported lazily, because few settings contain "<".

    has_html = any(
        MarkdownIt(preset, {"html": True}).render(markdown)
        != MarkdownIt(preset, {"html": False}).render(markdown)
        for preset in ("commonmark", "js-default")  # Without and with tables.
    )
    return markdown.replace("<", "&lt;") if has_html else markdown


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format `header` and `rows` as a Markdown table, collapsing whitespace and escaping `|`."""

    def format_row(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join(
        [format_row(header), format_row(["---"] * len(header)), *map(format_row, rows)]
    )


def format_schema(schema: TableSchema) -> str:
    """Format `schema` as a Markdown section: its summary, then a table of its columns."""
    column_rows = [
        (f"`{name}`", format_column_type(column), column.description)
        for name, column in schema.columns.items()
    ]
    column_table = format_markdown_table(["column", "type", "meaning"], column_rows)
    return f"{format_schema_summary(schema)}\n\n{column_table}"


def format_schema_summary(schema: TableSchema) -> str:
    """Format the heading, description, primary key and foreign keys of `schema` as Markdown."""
    constraints = [f"Key: {', '.join(schema.key)}."] if schema.key else []
    constraints += [
        f"({', '.join(ref.columns)}) refers to `{ref.table}`." for ref in schema.references
    ]
    return f"### {schema.file_name}\n\n{' '.join([schema.description, *constraints])}"


def format_column_type(column: ColumnSchema) -> str:
    """Format the type, unit and nullability of `column` as a comma-separated list."""
    attributes = [column.type, column.unit, "nullable" if column.nullable else None]
    return ", ".join(filter(None, attributes))
