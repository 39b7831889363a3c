"""Test `scenefold verify`, and builds whose latest release is corrupt."""

import json
import shutil
import subprocess

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from campaigns import Campaign, run_cli
from releases import SAMPLE_ROWS, publish_rows, read_directory_files
from scenefold import DataError, open_release
from scenefold.core.arrays import set_columns
from scenefold.release import slices
from scenefold.release.content_hash import ContentHash
from scenefold.release.manifest import compute_file_sha256, format_checksums


@pytest.fixture(scope="module")
def published_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("verify") / "campaign")
    campaign.submit("ann/V2.csv", "1,2,d1,nod,")
    publish_rows(campaign, *SAMPLE_ROWS)
    return campaign


@pytest.fixture
def campaign(published_campaign, tmp_path):
    return Campaign(shutil.copytree(published_campaign.root, tmp_path / "campaign"))


@pytest.fixture
def release(campaign):
    return campaign.root / "releases/1.0.0"


def get_verify_errors(release):
    """Assert that `scenefold verify` fails on `release`, and return its output."""
    result = run_cli("verify", release)
    assert result.exit_code == 1
    return result.output


def edit_table_and_rehash(release, table_name, edit):
    """Apply `edit` to a table of `release`, and update all hashes and counts to match."""
    manifest, path = open_release(release).manifest, release / f"{table_name}.parquet"
    table = edit(pq.read_table(path))
    pq.write_table(table, path)
    content_hash = ContentHash(table.schema)
    content_hash.update(table)
    manifest.tables[table_name], manifest.files[path.name] = (
        content_hash.to_table_entry(),
        compute_file_sha256(path),
    )
    manifest.counts = manifest.counts.model_copy(update={table_name: len(table)})
    (release / "manifest.json").write_bytes(manifest.to_bytes())
    (release / "SHA256SUMS").write_bytes(format_checksums(manifest.files, manifest.to_bytes()))


def make_value_replacer(column, old_value, new_value):
    def replace_values(table):
        values = pc.if_else(pc.equal(table[column], old_value), new_value, table[column])
        return set_columns(table, **{column: values.cast(table[column].type)})

    return replace_values


def test_paper_release_verifies_with_any_slice_size(built_paper, monkeypatch):
    assert "4,245 scenes and 27,472 facts follow" in built_paper.run("verify").stdout
    monkeypatch.setattr(slices, "ROWS_PER_SLICE", 5000)
    assert built_paper.run("verify").exit_code == 0


def test_modified_missing_and_unexpected_files_are_reported(release):
    for name, content in read_directory_files(release).items():
        (release / name).write_bytes(content[:-9] + b"x" + content[-8:])
        assert name in get_verify_errors(release)
        (release / name).unlink()
        assert name in get_verify_errors(release)
        (release / name).write_bytes(content)
    (release / ".DS_Store").touch()
    assert run_cli("verify", release).exit_code == 0
    (release / "notes.txt").touch()
    assert "notes.txt is not part" in get_verify_errors(release)
    assert "named 3.0.0" in get_verify_errors(release.rename(release.with_name("3.0.0")))


@pytest.mark.parametrize(
    ("table", "edit", "message"),
    [
        ("facts", lambda t: t[1:], "V1 differ from those recomputed from its labels: 1 missing, 0"),
        ("facts", make_value_replacer("predicate", "nod", "fly"), "facts of video V2 differ"),
        (
            "facts",
            make_value_replacer("scene", 1, 99),
            "Row 1 of facts references a row that does not exist",
        ),
        ("entities", make_value_replacer("name", "pillow", "cat"), "entities of video V1 differ"),
        ("scenes", make_value_replacer("start_time", 8, 8.5), "of V1 does not start at the end of"),
        ("labels", make_value_replacer("predicate", "run", "jog"), "its id does not match"),
        ("labels", make_value_replacer("end_time", 4, float("nan")), "cannot be checked further"),
        ("labels", lambda t: pa.concat_tables([t[:1], t]), "has a duplicate key"),
        ("provenance", lambda t: t[1:], "has no provenance row"),
        ("videos", lambda t: t.drop_columns("duration"), "videos.parquet has the columns"),
    ],
)
def test_inconsistent_tables_fail_despite_valid_hashes(release, table, edit, message):
    edit_table_and_rehash(release, table, edit)
    assert message in get_verify_errors(release)
    assert "SHA" not in get_verify_errors(release)


def test_diff_and_export_reject_table_with_missing_column(published_campaign, release, tmp_path):
    edit_table_and_rehash(release, "labels", lambda table: table.drop_columns("object"))
    for command in (
        ["diff", published_campaign.root, release],
        ["export", release, "--format", "webvtt", "--out", tmp_path / "out"],
    ):
        result = run_cli(*command)
        assert result.exit_code == 1
        assert "labels.parquet has the columns" in result.stderr


def test_content_hash_depends_on_values_not_encoding(release):
    path = release / "provenance.parquet"
    pq.write_table(table := pq.read_table(path), path, compression="gzip", row_group_size=2)
    assert "The values in" not in get_verify_errors(release)
    pq.write_table(make_value_replacer("annotator", "a1", "a2")(table), path)
    assert "The values in provenance.parquet" in get_verify_errors(release)
    with pytest.raises(DataError, match=r"provenance\.parquet has changed"):
        open_release(release).arrow("provenance")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"format": 99}, "Upgrade"), ({"files": {"../LATEST": ""}}, "manifest.json is corrupt")],
)
def test_unsupported_or_corrupt_manifest_is_reported(release, overrides, message):
    path = release / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | overrides))
    assert message in get_verify_errors(release)


def test_crlf_conversion_by_git_is_prevented_or_reported(campaign, program, tmp_path):
    def commit_and_clone(name):
        git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "--all", ":!build"], ["commit", "-m", name]):
            subprocess.run([*git, *command], cwd=campaign.root, check=True, capture_output=True)
        autocrlf_clone_arguments = [
            "clone",
            "-q",
            "-c",
            "core.autocrlf=true",
            campaign.root,
            tmp_path / name,
        ]
        subprocess.run([*git, *autocrlf_clone_arguments], check=True)
        return tmp_path / name

    assert run_cli("verify", commit_and_clone("guarded")).exit_code == 0
    (campaign.root / ".gitattributes").unlink()
    assert "README.md has line endings converted to CRLF" in get_verify_errors(
        commit_and_clone("unguarded")
    )


def test_location_without_release_is_usage_error(tmp_path):
    assert run_cli("verify", tmp_path).exit_code == 2
    assert "Specify a release directory" in run_cli("verify", tmp_path / "LATEST").stderr
    assert run_cli("verify", "ftp://127.0.0.1/release").exit_code == 2


def test_build_fails_while_latest_release_is_corrupt(campaign, release):
    assert campaign.run("build").exit_code == 0
    content = (release / "facts.parquet").read_bytes()
    (release / "facts.parquet").write_bytes(content[::-1])
    for result in (campaign.run("build"), campaign.run("build")):
        assert result.exit_code == 1
        assert "facts.parquet has changed" in result.stderr
    (release / "facts.parquet").write_bytes(content)
    assert "Nothing changed" in campaign.run("build").stdout


def test_version_of_missing_release_is_reused_only_after_deleting_latest(campaign, release):
    (release / "manifest.json").unlink()
    assert "1.0.0, is missing or has no manifest.json" in campaign.run("build").stderr
    (campaign.root / "releases/LATEST").unlink()
    assert "Published 1.0.0" in campaign.run("build").stdout
    assert len(list(campaign.root.glob("releases/.unfinished-1.0.0-*/labels.parquet"))) == 1
