"""Summarise a release for display in Python, from its manifest alone."""

import re
from typing import TYPE_CHECKING

from scenefold.core.preview import Preview
from scenefold.core.text import format_count

if TYPE_CHECKING:
    from scenefold.release.reader import Release

_URL_CREDENTIALS_PATTERN = re.compile(r"(?<=://).*@")


def build_release_preview(release: "Release") -> Preview:
    """Return the version and size of `release`, with the row count and columns of each table."""
    manifest, schemas = release.manifest, release.schemas
    location = _URL_CREDENTIALS_PATTERN.sub("", str(release.location))
    title_suffix = f" ({manifest.about.title})" if manifest.about.title else ""
    return Preview(
        f"{manifest.version}, {format_count(manifest.counts.labels, 'label')} on "
        f"{format_count(manifest.counts.videos, 'video')}{title_suffix}",
        header=("table", "rows", "columns"),
        rows=[
            (name, f"{table.rows:,}", ", ".join(schemas[name].columns))
            for name, table in manifest.tables.items()
            if name in schemas
        ],
        numeric_columns=slice(1, 2),
        notes=[f"Published on {manifest.date} in format {manifest.format}: {location}"],
    )
