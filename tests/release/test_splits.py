"""Test that `datasets`, mlcroissant and `verify` see each split of a release as it is."""

import re
import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from campaigns import HEADER, Campaign, run_cli, write_csv
from hub_server import serve_hub
from releases import read_directory_files
from scenefold import open_release
from scenefold.core import parquet
from scenefold.core.split_names import sanitize_split_names
from scenefold.release import slices
from scenefold.release.manifest import compute_file_sha256, format_checksums

SPLIT_BY_VIDEO = {
    "V1": "train",
    "V2": "held_out",
    "V3": "train",
    "V4": "held-out",
    "V5": "all",
    "V6": "../<b>評価",
    "V7": "test",
}
DATASETS_NAMES = {
    "train": "train",
    "held_out": "held_out",
    "held-out": "held_out.2",
    "all": "all.2",
    "../<b>評価": "____b_評価",
    "test": "test",
}
EMPTY_VIDEO = "V7"
TABLES = ("videos", "labels", "provenance", "scenes", "entities", "facts")


def write_catalog(campaign, split_by_video):
    rows = [(video_id, 9, split) for video_id, split in split_by_video.items()]
    write_csv(campaign.root / "catalog.csv", [("id", "length", "split"), *rows])


def create_campaign(root, split_by_video):
    """Return an unbuilt workspace whose videos, except `EMPTY_VIDEO`, have three labels each."""
    campaign = Campaign.create(root)
    write_catalog(campaign, split_by_video)
    actions = ["0,4,d1,hold,cup", "2,6,d2,hold,Cup", "7,7,d1,open,box of {}"]
    rows = [
        f"{video_id},{action.format(video_id)}"
        for video_id in split_by_video
        for action in ([",,,nothing happens,"] if video_id == EMPTY_VIDEO else actions)
    ]
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    return campaign


@pytest.fixture(scope="module")
def release_directory(tmp_path_factory):
    campaign = create_campaign(tmp_path_factory.mktemp("splits") / "campaign", SPLIT_BY_VIDEO)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(parquet, "ROW_GROUP_ROWS", 4)
        campaign.build()
    return campaign.root / "releases/1.0.0"


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    """Return the `datasets` module, offline and with an empty cache."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


def group_rows_by_split(release_directory, table):
    """Return the rows of the whole-table file of `table`, by the split of their video."""
    release = open_release(release_directory)
    splits = {row["video_id"]: row["split"] for row in release.arrow("videos").to_pylist()}
    labels = {row["label_id"]: row for row in release.arrow("labels").to_pylist()}
    rows_by_split = {}
    for row in release.arrow(table).to_pylist():
        video_id = row.get("video_id") or labels[row["label_id"]]["video_id"]
        rows_by_split.setdefault(splits[video_id], []).append(row)
    return rows_by_split


def load_rows_by_split(datasets, directory, table):
    dataset = datasets.load_dataset(str(directory), table)
    return {name: rows.to_list() for name, rows in dataset.items()}


@pytest.mark.parametrize("table", TABLES)
def test_datasets_loads_each_split_under_its_name(release_directory, datasets, table):
    expected = group_rows_by_split(release_directory, table)
    assert ("test" in expected) == (table in ("videos", "scenes"))
    assert load_rows_by_split(datasets, release_directory, table) == {
        DATASETS_NAMES[split]: rows for split, rows in expected.items()
    }
    joined_splits = datasets.load_dataset(str(release_directory), table, split="all")
    assert len(joined_splits) == sum(map(len, expected.values()))


def test_vocabulary_is_whole_in_every_split(release_directory, datasets):
    rows = open_release(release_directory).arrow("vocabulary").to_pylist()
    assert load_rows_by_split(datasets, release_directory, "vocabulary") == dict.fromkeys(
        DATASETS_NAMES.values(), rows
    )


def test_datasets_cache_is_not_reused_after_only_splits_change(datasets, tmp_path):
    campaign = create_campaign(tmp_path / "campaign", dict.fromkeys(["V1", "V2"], "test"))
    download_directory, label_hashes = tmp_path / "download", set()
    for major, splits in enumerate([("test", "test"), ("train", "test"), ("test", "train")], 1):
        write_catalog(campaign, dict(zip(["V1", "V2"], splits, strict=True)))
        campaign.build()
        campaign.configure(splits={"redraw_after": f"{major}.0.0"})
        directory = campaign.root / f"releases/{major}.0.0"
        shutil.copytree(directory, download_directory, dirs_exist_ok=True)
        label_hashes.add(compute_file_sha256(directory / "labels.parquet"))
        actual = load_rows_by_split(datasets, download_directory, "labels")
        assert actual == group_rows_by_split(directory, "labels")
        assert any(directory.glob("*-*.parquet")) == (len(set(splits)) > 1)
    assert len(label_hashes) == 1


def test_card_example_runs_as_printed(release_directory, built_paper, datasets, monkeypatch):
    for directory, expected_names in (
        (release_directory, set(DATASETS_NAMES.values())),
        (built_paper.root / "releases/1.0.0", {"test"}),
    ):
        card = (directory / "README.md").read_text("utf-8")
        (example,) = (token.content for token in MarkdownIt().parse(card) if token.info == "python")
        monkeypatch.chdir(directory)
        exec(example, variables := {})
        assert set(variables["scenes"]) == expected_names
        assert len(variables["labels"]) == open_release(directory).manifest.counts.labels
        assert "<b>" not in card


def read_croissant_records(dataset, record_set, filters=None):
    return [
        {
            field.partition("/")[2]: value.decode() if isinstance(value, bytes) else value
            for field, value in record.items()
        }
        for record in dataset.records(record_set, filters)
    ]


def test_mlcroissant_reads_every_record_set_and_filters_by_split(release_directory):
    import mlcroissant

    dataset = mlcroissant.Dataset(release_directory / "croissant.json")
    records = {
        record_set.id: read_croissant_records(dataset, record_set.id)
        for record_set in dataset.metadata.record_sets
    }
    assert all(records.values())
    splits = {record["name"]: record for record in records["splits"]}
    assert splits.keys() == DATASETS_NAMES.keys()
    assert (splits["train"]["url"], splits["test"]["url"]) == ("cr:TrainingSplit", "cr:TestSplit")
    for table in TABLES:
        assert records[table] == open_release(release_directory).arrow(table).to_pylist()
        assert len(records[f"{table}_by_split"]) == len(records[table])
    for split, rows in group_rows_by_split(release_directory, "labels").items():
        suffix = splits[split]["file_suffix"]
        filters = {"labels_by_split/split": suffix}
        assert read_croissant_records(dataset, "labels_by_split", filters) == [
            row | {"split": suffix} for row in rows
        ]


def test_split_files_have_portable_names_and_only_their_own_text(release_directory):
    assert all(re.fullmatch(r"[\w.-]+", p.name, re.ASCII) for p in release_directory.iterdir())
    labels = pq.read_table(release_directory / "labels-train.parquet", read_dictionary=["video_id"])
    stored_ids = {id for chunk in labels["video_id"].chunks for id in chunk.dictionary.to_pylist()}
    assert stored_ids == {"V1", "V3"}


def test_split_files_do_not_depend_on_sharding(release_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_ROWS", 4)
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "6")
    campaign = create_campaign(tmp_path, dict(reversed(SPLIT_BY_VIDEO.items())))
    campaign.build()
    assert len(list(campaign.root.glob("build/cache/merge_rows-*"))) > 1
    assert campaign.read_release_bytes() == {
        path.name: path.read_bytes() for path in release_directory.glob("*.parquet")
    }


def test_mirror_has_the_split_files(release_directory, tmp_path, monkeypatch):
    campaign = Campaign(release_directory.parents[1]).copy(tmp_path)
    campaign.configure(release={"mirror": "hf://datasets/lab/actions"})
    with serve_hub(monkeypatch) as hub:
        assert campaign.run("push").exit_code == 0
    files = hub.repositories["lab/actions"].read_files("1.0.0")
    assert files == read_directory_files(release_directory)


def test_verify_accepts_split_files_with_any_slice_size(release_directory, monkeypatch):
    for row_count in (slices.ROWS_PER_SLICE, 10):
        monkeypatch.setattr(slices, "ROWS_PER_SLICE", row_count)
        assert run_cli("verify", release_directory).exit_code == 0


def test_verify_rejects_wrong_split_files_despite_valid_hashes(release_directory, tmp_path):
    directory = shutil.copytree(release_directory, tmp_path / "1.0.0")
    manifest = open_release(directory).manifest
    shutil.copy(directory / "labels.parquet", directory / "labels-train.parquet")
    shutil.copy(directory / "scenes-train.parquet", directory / "facts-train.parquet")
    del manifest.splits["all"].files["entities"]
    manifest.files = {name: compute_file_sha256(directory / name) for name in manifest.files}
    (directory / "manifest.json").write_bytes(manifest.to_bytes())
    (directory / "SHA256SUMS").write_bytes(format_checksums(manifest.files, manifest.to_bytes()))
    result = run_cli("verify", directory)
    errors = [line for line in result.stdout.splitlines() if line.startswith("  ")]
    assert result.exit_code == 1
    assert {error.split()[0] for error in errors} == {
        "labels-train.parquet",
        "facts-train.parquet",
        "manifest.json",
    }


@given(st.sets(st.text("aAlL_-. 2評", min_size=1, max_size=4) | st.text(min_size=40), max_size=9))
def test_sanitized_names_are_valid_and_distinct(splits):
    names = sanitize_split_names(splits)
    assert names.keys() == splits
    assert len({"all", *map(str.casefold, names.values())}) == len(splits) + 1
    for name in names.values():
        assert re.fullmatch(r"\w+(\.\w+)*", name)
        assert len(name.encode()) < 128
