"""After any change to a workspace, a rebuild produces the same tables as a cold build."""

import os
import random
import shutil
import subprocess
import sys
from collections import Counter

import scenefold
from campaigns import HEADER, REPOSITORY, Campaign, write_csv
from review_client import ReviewClient
from scenefold.pipeline import plan

DURATIONS = {f"V{n}": 20 for n in range(6)}
PERMISSIVE_GATE = {"max_quarantined_percent": 100, "max_lost_percent": 100}


class WorkspaceEditor:
    """Applies random changes to a workspace between builds."""

    def __init__(self, campaign, seed):
        self.campaign, self.root, self.random = campaign, campaign.root, random.Random(seed)

    def add_file(self):
        choose = self.random.choice
        rows = [
            (
                choose(list(DURATIONS)),
                start,
                start + choose([0, 3, 9, -1]),
                choose(["d1", "d2"]),
                verb,
                "",
            )
            for start in self.random.sample(range(1, 15), 4)
            for verb in [choose(["run", "sit", "wave"])]
        ]
        name = f"{choose('abc')}/{self.random.randrange(10**6)}.csv"
        self.campaign.submit(name, *rows, header=("video_id", *HEADER))

    def edit_file_keeping_size_and_time(self):
        path = self._choose_file()
        original_stat, swapped = (
            path.stat(),
            path.read_bytes().translate(bytes.maketrans(b"12", b"21")),
        )
        path.write_bytes(swapped)
        os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))

    def move_file_to_new_annotator(self):
        (directory := self.root / "submissions" / "newcomer").mkdir(exist_ok=True)
        self._choose_file().rename(directory / f"{self.random.randrange(10**6)}.csv")

    def copy_file(self):
        shutil.copyfile(self._choose_file(), self._choose_file().with_name("copy.tsv"))

    def delete_file(self):
        self._choose_file().unlink()

    def shorten_videos(self):
        videos = [
            (video_id, "Another person.", self.random.randint(8, 19)) for video_id in DURATIONS
        ]
        write_csv(self.root / "catalog.csv", [("id", "descriptions", "length"), *videos])

    def change_settings(self):
        self.campaign.configure(analysis={"utterance": ["wave"]}, review={"near_miss_seconds": 9})

    def change_reading_settings(self):
        self.campaign.configure(
            reading={"columns": {"predicate": ["object"], "object": ["predicate"]}}
        )

    def restore_reading_settings(self):
        self.campaign.configure(reading={})

    def reject_rows(self):
        row = self.random.choice(
            [r for r in self.campaign.read_build_table("rows") if r["label_id"]]
        )
        ReviewClient(self.campaign).record_decision(
            "reject", row["video_id"], {"annotator": row["annotator"]}
        )

    def add_suite(self):
        self.campaign.add_quarantine_rule("sit", "No.")

    def corrupt_build_directory(self):
        files = sorted(path for path in (self.root / "build").rglob("*.*") if path.is_file())
        # A higher version in these records is indistinguishable from a release that was deleted.
        files = [path for path in files if path.name not in (".latest-release", "summary.json")]
        for path in self.random.sample(files, len(files) // 3):
            content = path.read_bytes()
            corruptions = [
                b"",
                content[:-9],
                content.replace(b"run", b"fly"),
                content.replace(b"1", b"2"),
            ]
            path.write_bytes(self.random.choice(corruptions))

    def _choose_file(self):
        return self.random.choice(sorted(self.root.glob("submissions/*/*.csv")))


def build_tables(campaign):
    """Build `campaign`, and return the bytes of every table of `build/` and of the release."""
    outcome = scenefold.build(campaign.root).outcome
    tables = {path.name: path.read_bytes() for path in campaign.root.glob("build/*.parquet")}
    released = {} if outcome == "refused" else campaign.read_release_bytes()
    return tables | {f"release/{name}": content for name, content in released.items()}


def test_rebuild_equals_cold_build(tmp_path, monkeypatch):
    campaign = Campaign.create(tmp_path / "campaign", DURATIONS)
    campaign.configure(gate=PERMISSIVE_GATE)
    editor = WorkspaceEditor(campaign, seed=1)
    for _ in range(8):
        editor.add_file()
    change_sequences = [
        [editor.add_file],
        [editor.edit_file_keeping_size_and_time],
        [editor.move_file_to_new_annotator],
        [editor.copy_file],
        [editor.delete_file],
        [editor.shorten_videos],
        [editor.change_settings],
        [editor.change_reading_settings, editor.restore_reading_settings],
        [editor.reject_rows],
        [editor.add_suite],
        [editor.corrupt_build_directory],
    ]
    editor.random.shuffle(change_sequences)
    for number, change in enumerate(
        [None, *(step for steps in change_sequences for step in steps)]
    ):
        if change:
            change()
        cold_root = tmp_path / str(number)
        shutil.copytree(campaign.root, cold_root, ignore=shutil.ignore_patterns("build"))
        # The rebuild works in several batches and shards, and the cold build in one.
        with monkeypatch.context() as patch:
            patch.setenv("SCENEFOLD_SHARD_ROWS", "20")
            patch.setattr(plan, "FILES_PER_BATCH", 4)
            rebuilt = build_tables(campaign)
        cold = build_tables(Campaign(cold_root))
        assert [name for name in rebuilt | cold if rebuilt.get(name) != cold.get(name)] == [], (
            change
        )


def list_cache_misses(campaign):
    """Build `campaign` and return the logged name of each step that was not cached."""
    lines = campaign.run("build", "--verbose").stderr.splitlines()
    return [line.partition(":")[0] for line in lines if line.endswith("cache miss")]


def submit_one_video_per_partition(campaign, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_BATCH", 1)
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1")
    campaign.configure(gate=PERMISSIVE_GATE)
    for video_id in ("V1", "V2", "V3"):
        campaign.submit(f"ann/{video_id}.csv", "0,9,d1,run,")


def test_edit_recomputes_only_its_batch_and_shard(campaign, monkeypatch):
    submit_one_video_per_partition(campaign, monkeypatch)
    cold_counts = Counter(name.partition("[")[0] for name in list_cache_misses(campaign))
    assert (cold_counts["read_files"], cold_counts["merge_rows"]) == (3, 3)

    campaign.submit("ann/V2.csv", "0,8,d1,run,")
    misses = list_cache_misses(campaign)
    assert len([name for name in misses if name.startswith("read_files")]) == 1
    shard_misses = [name for name in misses if name.startswith(("validate_rows", "merge_rows"))]
    assert shard_misses == ["validate_rows[1]", "merge_rows[1]"]
    assert ("V2", 8) in campaign.read_release_table("labels", "video_id", "end_time")
    assert list_cache_misses(campaign) == []


def test_corrupt_video_range_in_the_cache_loses_no_rows(campaign, monkeypatch):
    submit_one_video_per_partition(campaign, monkeypatch)
    campaign.run("build", "--workers", "1")
    path = campaign.root / "build/cache/parse_raw_rows-1/metadata.json"
    assert '["V2","V2"]' in path.read_text()
    path.write_text(path.read_text().replace('["V2","V2"]', '["V2","V0"]'))

    campaign.submit("ann/V3.csv", "0,8,d1,run,")
    campaign.run("build", "--workers", "1")
    assert campaign.read_release_table("labels", "video_id", "end_time") == [
        ("V1", 9),
        ("V2", 9),
        ("V3", 8),
    ]


def test_code_change_invalidates_cache(campaign, tmp_path):
    campaign.submit("a/V1.csv", "0,9,d1,run,", "1,2,d1,sit,")
    campaign.run("build")
    checkout = tmp_path / "checkout"
    for directory in ("src", "schemas", "expectations"):
        shutil.copytree(REPOSITORY / directory, checkout / directory)
    with (checkout / "src/scenefold/stages/ingest/raw_rows.py").open("a") as source:
        source.write("\n_original = build_raw_rows\nbuild_raw_rows = lambda s: _original(s)[:1]\n")
    command = [sys.executable, "-m", "scenefold", "build", campaign.root]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(checkout / "src")}, check=False)
    assert len(campaign.read_build_table("rows")) == 1
