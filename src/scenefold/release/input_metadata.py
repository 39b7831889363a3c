"""Describe a release's inputs and settings for its manifest, without exposing paths or names."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Literal, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel, JsonValue
from pydantic_core import to_jsonable_python

from scenefold.core.settings import Settings
from scenefold.core.summary import Counts
from scenefold.formats.catalog import is_tool_export
from scenefold.release.manifest import InputEntry, compute_file_sha256

WITHHELD = "(withheld)"

_PUBLISHED_SECTIONS = ("select", "videos", "splits", "reading", "review", "analysis", "gate")
_PUBLIC_TEXT_SETTINGS = ("select.phrases", "select.evidence", "splits.shares")


def get_public_settings(settings: Settings, limit: int | None) -> dict[str, JsonValue]:
    """Return the sections of `settings` that affect the data, with `limit` as `select.limit`.

    Free text may name a person or a directory, so it is replaced with `WITHHELD`.
    """
    sections = dict(settings, select=settings.select.model_copy(update={"limit": limit}))
    return {name: _serialize_public_values(sections[name], name) for name in _PUBLISHED_SECTIONS}


def describe_inputs(
    catalog_path: Path | None, files: pa.Table, input_directory: Path, counts: Counts
) -> dict[str, InputEntry]:
    """Return the file count and hash of the catalog, submissions, decisions and custom rules.

    `files` lists the submissions, and `input_directory` has the decisions and the rules.

    A reader could reconstruct a file from the release plus a guess at its unpublished text, and
    confirm the guess against the hash. So the campaign's files get a hash only if every row and
    column is published and there are no decisions or custom rules, which could name a term.
    A catalog that contains labels gets no hash.
    """
    hashes_by_input = {"submissions": files["sha256"].to_pylist()}
    for name in ("decisions", "expectations"):
        paths = filter(Path.is_file, (input_directory / name).rglob("*"))
        hashes_by_input[name] = list(map(compute_file_sha256, paths))
    has_every_column = files["unused_columns"].null_count == len(files)
    is_fully_published = has_every_column and counts.published == counts.submitted
    is_safe_to_hash = is_fully_published and not (
        hashes_by_input["decisions"] or hashes_by_input["expectations"]
    )
    inputs = {
        name: InputEntry(
            files=len(hashes), sha256=_combine_hashes(hashes) if is_safe_to_hash else None
        )
        for name, hashes in hashes_by_input.items()
    }
    if catalog_path is None:
        return inputs
    content = catalog_path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    has_labels = sha256 in hashes_by_input["submissions"] or is_tool_export(
        catalog_path.name, content
    )
    return {"catalog": InputEntry(files=1, sha256=None if has_labels else sha256), **inputs}


def _combine_hashes(sha256s: Collection[str]) -> str:
    """Return one hash for `sha256s`, independent of file names. A single hash is returned as is."""
    if len(sha256s) == 1:
        return next(iter(sha256s))
    lines = "".join(f"{sha256}\n" for sha256 in sorted(sha256s))
    return hashlib.sha256(lines.encode()).hexdigest()


def _get_literal_values(annotation: object) -> list[object]:
    """Return the `Literal` values in `annotation`. They are predefined, so never user text."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [
        choice
        for type_argument in get_args(annotation)
        for choice in _get_literal_values(type_argument)
    ]


def _serialize_public_values(section: BaseModel, section_path: str) -> JsonValue:
    """Convert `section` to JSON values, replacing user-entered text with `WITHHELD`."""
    public_values: dict[str, JsonValue] = {}
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            public_values[name] = _serialize_public_values(value, f"{section_path}.{name}")
        elif (
            isinstance(value, int | float)
            or value == field.get_default(call_default_factory=True)
            or value in _get_literal_values(field.annotation)
            or f"{section_path}.{name}" in _PUBLIC_TEXT_SETTINGS
        ):
            public_values[name] = to_jsonable_python(value)
        else:
            public_values[name] = WITHHELD
    return public_values
