"""Create small test workspaces, and run commands on them through the CLI."""

import csv
import json
import os
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import tomli_w
from click.testing import CliRunner

from scenefold import open_release
from scenefold.cli import main

REPOSITORY = Path(__file__).parents[2]
HEADER = ("start_time", "end_time", "subject", "predicate", "object")
VIDEO_DURATIONS = {"V1": 10.4, "V2": 20, "V3": 30}


def skip_or_fail(reason):
    """Skip the current test for `reason`, or fail it if the `CI` variable is set."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_program(name, *extra_directories):
    """Return the path of the program `name` on PATH or in `extra_directories`, or skip or fail."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)])
    return shutil.which(name, path=path) or skip_or_fail(f"{name} is not installed")


def get_data_directory():
    """Return the directory named by `SCENEFOLD_DATA`, or skip or fail if it is unset."""
    directory = os.environ.get("SCENEFOLD_DATA") or skip_or_fail("SCENEFOLD_DATA is not set")
    return Path(directory).resolve()


def run_cli(*arguments):
    """Run `scenefold` in-process. An exception that users would see as a traceback propagates."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write_csv(path, rows):
    """Write `rows` to the CSV file `path`, creating its directory, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@dataclass
class Campaign:
    """A test workspace in the directory `root`."""

    root: Path

    @classmethod
    def create(cls, root, lengths=VIDEO_DURATIONS):
        """Initialise a workspace that selects the videos in `lengths`, a map from id to seconds."""
        videos = [(id, "Another person waves.", length) for id, length in lengths.items()]
        header = ("id", "descriptions", "length")
        catalog = write_csv(root / "catalog.csv", [header, *videos, ("OTHER", "A person.", 9)])
        assert run_cli("init", root, "--catalog", catalog).exit_code == 0
        return cls(root)

    @classmethod
    def create_from_paper(cls, root):
        """Initialise a workspace with the Charades catalog, and submit the paper's labels."""
        catalog = get_data_directory() / "charades/Charades_v1_test.csv"
        assert run_cli("init", root, "--catalog", catalog).exit_code == 0
        (root / "submissions/paper").mkdir()
        labels_path = get_data_directory() / "human-actions/annotation_data.json"
        shutil.copyfile(labels_path, root / "submissions/paper" / labels_path.name)
        return cls(root)

    def submit(self, name, *rows, header=HEADER):
        """Write `rows` to a submission such as "ann/V1.csv", and return its path.

        Each row is a tuple, or comma-separated text such as "0,4,d1,run,".
        """
        cells = [row.split(",") if isinstance(row, str) else row for row in rows]
        return write_csv(self.root / "submissions" / name, [header, *cells])

    def configure(self, **sections):
        """Replace the given top-level `sections` of scenefold.toml."""
        path = self.root / "scenefold.toml"
        path.write_text(tomli_w.dumps(tomllib.loads(path.read_text("utf-8")) | sections), "utf-8")

    def add_quarantine_rule(
        self, word, message, column="predicate", name="own", severity="critical"
    ):
        """Write a custom rule with id `name` that quarantines rows whose `column` is `word`."""
        rule = {
            "type": "expect_column_values_to_not_be_in_set",
            "kwargs": {"column": column, "value_set": [word]},
            "severity": severity,
            "meta": {"rule": name, "effect": "quarantine", "message": message, "remedy": "Fix."},
        }
        (self.root / "expectations").mkdir()
        (self.root / "expectations/rows.json").write_text(json.dumps({"expectations": [rule]}))

    def run(self, command, *arguments):
        """Run `scenefold COMMAND` on this workspace, and return Click's result."""
        return run_cli(command, self.root, *arguments)

    def build(self, expected_exit_code=0):
        """Build, check the exit code, and return the output with normalized whitespace."""
        result = self.run("build")
        assert result.exit_code == expected_exit_code, result.output
        return " ".join(result.output.split())

    def copy(self, directory):
        """Return a copy of this workspace in `directory`."""
        return Campaign(shutil.copytree(self.root, directory / "campaign"))

    def read_build_table(self, table):
        """Return `table` from build/ as a list of dicts."""
        return pq.read_table(self.root / "build" / f"{table}.parquet").to_pylist()

    def read_release_table(self, table, *columns):
        """Return `columns` (by default all) of the latest release's `table` as a list of tuples."""
        rows = open_release(self.root).arrow(table, list(columns) or None)
        return [tuple(row.values()) for row in rows.to_pylist()]

    def get_failed_rules(self):
        """Return the ids of the rules that have findings in the last build."""
        return {finding["rule"] for finding in self.read_build_table("findings")}

    def list_versions(self):
        """Return the published versions, sorted as text."""
        return sorted(path.name for path in self.root.glob("releases/[0-9]*"))

    def read_release_bytes(self):
        """Return the content of each Parquet file of the latest release, by file name."""
        directory = self.root / "releases" / open_release(self.root).version
        return {path.name: path.read_bytes() for path in directory.glob("*.parquet")}
