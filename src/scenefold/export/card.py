"""Render the dataset card through which `datasets` finds the splits of a training export."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from scenefold.export.selection import Selection
from scenefold.release.citation import to_yaml
from scenefold.release.manifest import compute_file_sha256

CARD_FILE = "README.md"


def render_card(
    selection: Selection,
    directory: Path,
    patterns_by_split: Mapping[str, list[str]],
    content: str,
    cache_key: str = "",
) -> str:
    """Return the card of the export in `directory`, which `content` describes in Markdown.

    `patterns_by_split` has the file patterns of each split. The first is its Parquet file.
    `cache_key` identifies whatever else the rows that `datasets` caches depend on.
    """
    file_hashes = "".join(
        compute_file_sha256(directory / patterns[0]) for patterns in patterns_by_split.values()
    )
    fingerprint = hashlib.sha256((file_hashes + cache_key).encode()).hexdigest()
    config = {
        "config_name": "default",
        "data_files": [{"split": name, "path": path} for name, path in patterns_by_split.items()],
        # This stops `datasets` from serving another export from its cache.
        "description": f"Fingerprint: {fingerprint}",
    }
    labels = "consensus labels" if selection.is_consensus_only else "labels"
    return (
        f"---\n{to_yaml({'configs': [config]})}---\n\n"
        f"Exported by scenefold from the {labels} of release {selection.release.version}.\n\n"
        f"{content}\n"
    )
