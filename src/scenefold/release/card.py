"""Render `README.md`, the dataset card, with the YAML front matter that Hugging Face reads."""

import hashlib

from scenefold.core.markdown import (
    escape_html_in_markdown,
    escape_markdown,
    format_markdown_table,
    format_schema,
)
from scenefold.core.schemas import TableSchema, get_group_schemas
from scenefold.release import method
from scenefold.release.citation import drop_empty_fields, format_citation, to_yaml
from scenefold.release.licences import format_licence_link, get_hugging_face_fields
from scenefold.release.manifest import Manifest

CHANGES_FILE = "changes.jsonl"

_LOADING_EXAMPLE = """\
Run this in the release's directory:

```python
import os

import datasets, duckdb, pandas

scenes = datasets.load_dataset(os.getcwd(), "scenes")  # one table, by split
labels = pandas.read_parquet("labels.parquet")  # all splits
duckdb.sql("SELECT predicate, count(*) FROM 'facts.parquet' GROUP BY ALL").show()
```

`datasets` also takes a Hub repository's id in place of the path. It has a config for each non-empty
table, with each split in which the table has rows. `split="all"` joins them. The vocabulary is the
same in every split."""

_METADATA_NOTE = """\
`<table>.parquet` is always a whole table, and each video's split is in `videos.parquet`.
`croissant.json` describes the same tables, and `sha256sum -c SHA256SUMS` verifies every file."""


def render_dataset_card(manifest: Manifest, statistics_markdown: str) -> str:
    """Return the dataset card for `manifest`, with `statistics_markdown` as its statistics."""
    about = manifest.about
    licence_link = format_licence_link(about.license)
    blocks = [
        f"---\n{to_yaml(_build_front_matter(manifest))}---",
        f"# {escape_markdown(method.get_title(manifest))}",
        f"Version {manifest.version}, {manifest.date}. Licence: {licence_link}.",
        escape_html_in_markdown(about.description),
        method.CONTENT,
        "## Loading",
        _LOADING_EXAMPLE,
        _format_split_table(manifest),
        _METADATA_NOTE,
        "## Statistics",
        statistics_markdown,
        "## Reliability",
        format_markdown_table(
            ["metric", "value"], method.format_reliability_metrics(manifest).items()
        ),
        "## Tables",
        *map(format_schema, get_group_schemas("release").values()),
        "## Method",
        escape_html_in_markdown(about.collection),
        method.ANNOTATION,
        f"{method.CLEANING} {method.VOCABULARY}",
        f"{method.MERGING} {method.CONSENSUS}",
        method.describe_row_counts(manifest),
        method.describe_shifts(manifest),
        f"Built with scenefold {manifest.scenefold_version}. `manifest.json` has the settings.",
        "## Limitations",
        escape_html_in_markdown(about.limits),
        "\n".join(f"- {limitation}" for limitation in method.list_limitations(manifest)),
        "## Privacy",
        method.PRIVACY,
        "## Changes",
        _describe_changes(manifest),
        method.VERSIONING,
        "## Citation",
        format_citation(manifest, as_markdown=True)
        or "The title or the authors are not specified.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_split_table(manifest: Manifest) -> str:
    rows = [
        (escape_markdown(split), f"`{entry.name}`", f"`{entry.files['videos']}`")
        for split, entry in manifest.splits.items()
    ]
    return format_markdown_table(["split", "name in `datasets`", "file of its videos"], rows)


def _build_config(manifest: Manifest, schema: TableSchema) -> dict[str, object]:
    """Return the Hugging Face config that loads the table `schema` by split."""
    split_files = manifest.get_split_files(schema.name)
    file_hashes = "".join(manifest.files[file_name] for file_name in split_files.values())
    # Including a hash of the files stops `datasets` from serving another version from its cache.
    fingerprint = hashlib.sha256(file_hashes.encode()).hexdigest()
    return {
        "config_name": schema.name,
        "data_files": [
            {"split": manifest.splits[split].name, "path": file_name}
            for split, file_name in split_files.items()
        ],
        "description": f"{schema.description} Fingerprint: {fingerprint}",
    } | ({"default": True} if schema.name == "labels" else {})


def _build_front_matter(manifest: Manifest) -> dict[str, object]:
    """Return the Hugging Face metadata for `manifest`, with one config per non-empty table."""
    configs = [
        _build_config(manifest, schema)
        for name, schema in get_group_schemas("release").items()
        if manifest.tables[name].rows  # `datasets` cannot load a table without rows.
    ]
    return drop_empty_fields(
        {
            "pretty_name": manifest.about.title,
            **get_hugging_face_fields(manifest.about.license),
            "language": list(manifest.about.languages),
            "tags": ["video", "action-labels", "logical-inference"],
            "configs": configs,
        }
    )


def _describe_changes(manifest: Manifest) -> str:
    if manifest.previous is None:
        return "This is the first release."
    if CHANGES_FILE not in manifest.files:
        return (
            f"Since {manifest.previous}: {str(manifest.changes) or 'the same labels and videos'}."
        )
    return (
        f"Labels since {manifest.previous}: {manifest.changes}. `{CHANGES_FILE}` lists each "
        "changed label's video, its zero-based row index in the previous release, and its new id."
    )
