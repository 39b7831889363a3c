"""Generate the reference pages of `docs/` from the schemas, rule suites and settings."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from scenefold.core.markdown import format_column_type, format_schema, format_schema_summary
from scenefold.core.rules import Effect, get_builtin_rules_by_id
from scenefold.core.schemas import ColumnSchema, TableSchema, get_group_schemas
from scenefold.core.settings import Settings

GENERATED_MARKER = "<!-- `make docs` writes everything below this line. -->"
_MIN_SHARED_COLUMNS = 3
_MAX_DISPLAYED_DEFAULTS = 5


def _render_data_dictionary() -> Iterator[str]:
    yield "## In a release"
    yield from map(format_schema, get_group_schemas("release").values())
    yield "## In `build/`"
    tables = list(get_group_schemas("build").values())
    for index, table in enumerate(tables):
        yield format_schema_summary(table)
        yield "\n".join(_render_columns(table, tables[:index]))


def _render_columns(table: TableSchema, previous_tables: list[TableSchema]) -> Iterator[str]:
    """Yield Markdown list items for the columns of `table`, without repeating a description.

    Identical columns share an item, or refer to one of `previous_tables` that has them.
    """
    remaining_columns = dict(table.columns)
    for previous_table in previous_tables:
        shared_names = [
            name
            for name, column in remaining_columns.items()
            if previous_table.columns.get(name) == column
        ]
        if len(shared_names) >= _MIN_SHARED_COLUMNS:
            yield f"- {_format_names(shared_names)}: as in `{previous_table.name}`."
            remaining_columns = {
                name: column
                for name, column in remaining_columns.items()
                if name not in shared_names
            }
    names_by_definition: dict[ColumnSchema, list[str]] = defaultdict(list)
    for name, column in remaining_columns.items():
        names_by_definition[column].append(name)
    for column, names in names_by_definition.items():
        yield f"- {_format_names(names)} ({format_column_type(column)}): {column.description}"


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _render_rules() -> Iterator[str]:
    """Yield a heading and a list of built-in rules for each severity and effect, errors first."""
    lines_by_group: dict[tuple[str, str], list[str]] = defaultdict(list)
    for rule in get_builtin_rules_by_id().values():
        lines_by_group[rule.effect, rule.severity].append(f"- `{rule.rule}`: {rule.description}")
    for severity, effect in product(("error", "warning", "info"), get_args(Effect)):
        if lines := lines_by_group[effect, severity]:
            yield f"### `{effect}` ({severity})"
            yield "\n".join(lines)


def _render_settings(
    section: type[BaseModel] = Settings, path: tuple[str, ...] = ()
) -> Iterator[str]:
    """Yield a heading and a list of keys for `section`, then recurse into its subsections."""
    lines, subsections = [], {}
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            subsections[name] = type(field.default)
        else:
            description = " ".join(str(field.description).split())
            lines.append(f"- `{_format_assignment(name, field.default)}`: {description}")
    yield f"## [{'.'.join(path)}]" if path else "## Top level"
    yield "\n".join(lines)
    for name, subsection in subsections.items():
        yield from _render_settings(subsection, (*path, name))


def _format_assignment(name: str, default: object) -> str:
    """Format `name = default`, or only `name` if `default` is unset or empty.

    The value is written as JSON, which is also valid TOML for these defaults.
    """
    value = to_jsonable_python(default)
    if value in (None, [], {}):
        return name
    if isinstance(value, list) and len(value) > _MAX_DISPLAYED_DEFAULTS:
        return f"{name} = {json.dumps(value[:_MAX_DISPLAYED_DEFAULTS]).removesuffix(']')}, …]"
    return f"{name} = {json.dumps(value)}"


def render_reference_pages(docs_directory: Path) -> dict[Path, str]:
    """Return the up-to-date text of each reference page in `docs_directory`, keyed by path.

    The text above `GENERATED_MARKER` is preserved, and the text below it is regenerated.
    """
    blocks_by_page = {
        "data-dictionary": _render_data_dictionary(),
        "rules": _render_rules(),
        "settings": _render_settings(),
    }
    pages = {}
    for name, blocks in blocks_by_page.items():
        path = docs_directory / f"{name}.md"
        introduction = path.read_text("utf-8").partition(GENERATED_MARKER)[0].rstrip()
        pages[path] = "\n\n".join([introduction, GENERATED_MARKER, *blocks]) + "\n"
    return pages


if __name__ == "__main__":
    for page, text in render_reference_pages(Path(sys.argv[1])).items():
        page.write_text(text, "utf-8")
