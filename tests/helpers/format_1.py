"""Convert a release to format 1, which has no vocabulary, consensus or splits."""

import json
import shutil

import pyarrow.parquet as pq

from campaigns import REPOSITORY
from scenefold import open_release
from scenefold.release.manifest import compute_file_sha256


def convert_to_format_1(release, output_directory):
    """Copy the format 1 fixture to `output_directory` with the rows of `release`, and open it."""
    shutil.copytree(REPOSITORY / "tests/format-1/1.0.0", output_directory)
    manifest = json.loads((output_directory / "manifest.json").read_text("utf-8"))
    for path in output_directory.glob("*.parquet"):
        pq.write_table(release.arrow(path.stem, pq.read_schema(path).names), path)
        manifest["files"][path.name] = compute_file_sha256(path)
    (output_directory / "manifest.json").write_text(json.dumps(manifest), "utf-8")
    return open_release(output_directory)
