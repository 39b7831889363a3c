"""Test `scenefold push` against a stand-in for the Hugging Face Hub on loopback."""

import shutil

import pytest
from huggingface_hub import snapshot_download

from campaigns import REPOSITORY, Campaign, run_cli
from hub_server import TOKEN, Repository, serve_hub
from releases import SAMPLE_ROWS, publish_rows, read_directory_files
from scenefold import open_release
from scenefold.connectors import hub as hub_connector
from scenefold.workspace import Workspace

NAME = "lab/actions"
MIRROR = f"hf://datasets/{NAME}"
VERSIONS = ["1.0.0", "2.0.0", "3.0.0"]


@pytest.fixture
def hub(monkeypatch):
    with serve_hub(monkeypatch) as server:
        yield server


@pytest.fixture
def released(tmp_path, hub):
    """Return a workspace with a mirror, three releases in format 2, and no redacted text."""
    campaign = copy_workspace("format-2-workspace", tmp_path)
    (campaign.root / "kept/removed-words.json").unlink()
    return campaign


def copy_workspace(name, directory):
    campaign = Campaign(REPOSITORY / "tests" / name).copy(directory)
    campaign.configure(release={"mirror": MIRROR})
    return campaign


def run_push(campaign, expected_exit_code=0):
    result = campaign.run("push")
    assert result.exit_code == expected_exit_code, result.output
    return result.output


def list_titles(hub):
    """Return the titles of the commits on main after the initial one, oldest first."""
    return [commit.title for commit in reversed(hub.repositories[NAME].list_commits()[:-1])]


def assert_mirrored(hub, campaign, versions, main_versions=None):
    """Assert a tag with its files for each of `versions`, and one commit per `main_versions`."""
    repository = hub.repositories[NAME]
    assert {tag: repository.read_files(tag) for tag in repository.tags} == {
        version: read_directory_files(campaign.root / "releases" / version) for version in versions
    }
    assert list_titles(hub) == [f"Release {version}" for version in main_versions or versions]
    assert len(repository.commits) == len(versions) + 1


def test_push_uploads_each_release_once_to_a_private_repository(released, hub, tmp_path):
    assert run_push(released).splitlines() == [f"Pushed {v} to {MIRROR}." for v in VERSIONS]
    assert_mirrored(hub, released, VERSIONS)
    assert hub.repositories[NAME].private
    assert not any(route.startswith("/") or "agent/" in agent for route, agent in hub.requests)

    hub.requests.clear()
    assert "Nothing to push" in run_push(released)
    assert [route for route, _ in hub.requests] == ["get_info", "list_refs", "list_commits"]

    options = {"repo_type": "dataset", "endpoint": hub.url, "local_dir": tmp_path / "download"}
    download = snapshot_download(NAME, revision="2.0.0", **options)
    assert "2.0.0 is valid" in run_cli("verify", download).output
    expected_labels = open_release(released.root / "releases/2.0.0").arrow("labels")
    assert open_release(download).arrow("labels") == expected_labels


def test_mirror_setting_makes_no_version_and_is_in_no_release(hub, tmp_path):
    campaign = copy_workspace("format-1-workspace", tmp_path)
    campaign.build()
    campaign.configure(release={"mirror": f"{MIRROR}/", "mirror_visibility": "public"})
    assert "Nothing changed" in campaign.build()
    run_push(campaign)
    assert len(campaign.list_versions()) == 2
    assert_mirrored(hub, campaign, campaign.list_versions())
    assert not hub.repositories[NAME].private
    content = b"".join(hub.repositories[NAME].read_files().values())
    assert NAME.encode() not in content
    assert TOKEN.encode() not in content


@pytest.mark.parametrize("route", ["upload_lfs", "create_commit", "create_tag"])
def test_next_push_completes_a_failed_one(released, hub, route):
    files = read_directory_files(released.root / "releases")
    hub.fail_next(route, 403)
    output = run_push(released, 1)
    assert "HTTP 403" in output
    assert "secret" not in output
    assert read_directory_files(released.root / "releases") == files
    run_push(released)
    assert_mirrored(hub, released, VERSIONS)


@pytest.mark.parametrize("route", ["create_repo", "create_commit", "create_tag"])
def test_concurrent_pushes_make_one_commit_per_version(released, hub, route):
    workspace, versions = Workspace.open(released.root), []
    hub.call_before(route, lambda: versions.extend(hub_connector.push_releases(workspace)))
    assert hub_connector.push_releases(workspace) == []
    assert versions == VERSIONS
    assert_mirrored(hub, released, VERSIONS)


def test_invalid_release_is_skipped_and_its_late_push_keeps_main(released, hub):
    path = released.root / "releases/1.0.0/labels.parquet"
    content = path.read_bytes()
    path.write_bytes(content[:-1])
    assert "1.0.0 is invalid: labels.parquet has changed" in run_push(released, 1)
    assert_mirrored(hub, released, VERSIONS[1:])

    path.write_bytes(content)
    hub.fail_next("create_tag")
    run_push(released, 1)
    run_push(released)
    assert_mirrored(hub, released, VERSIONS, main_versions=VERSIONS[1:])


@pytest.mark.parametrize("changed_file", ["labels.parquet", "README.md", "extra.txt"])
def test_tag_with_other_data_is_an_error(released, hub, changed_file):
    repository = hub.repositories[NAME] = Repository()
    files = read_directory_files(released.root / "releases/2.0.0")
    repository.tags["2.0.0"] = repository.add_commit("Upload", files | {changed_file: b"other"})
    assert f"The tag 2.0.0 of {MIRROR} has other data" in run_push(released, 1)
    assert list_titles(hub) == ["Upload"]


def test_release_that_was_uploaded_manually_is_accepted(released, hub):
    repository = hub.repositories[NAME] = Repository()
    files = read_directory_files(released.root / "releases/1.0.0")
    repository.tags["1.0.0"] = repository.add_commit("Release 1.0.0", files)
    run_push(released)
    assert_mirrored(hub, released, VERSIONS)


def test_public_repository_and_unrelated_files_are_refused(released, hub):
    repository = hub.repositories[NAME] = Repository(private=False)
    repository.tags["9.0.0"] = repository.add_commit("Other dataset", {"data/train.csv": b"1"})
    assert "is public, so nothing was uploaded" in run_push(released, 2)
    released.configure(release={"mirror": MIRROR, "mirror_visibility": "public"})
    assert "belong to no release, such as data/train.csv" in run_push(released, 2)
    assert len(repository.commits) == 2


def test_release_with_since_redacted_text_is_not_uploaded(campaign, hub, caplog):
    campaign.configure(release={"mirror": MIRROR})
    assert "There is no release" in run_push(campaign)
    publish_rows(campaign, *SAMPLE_ROWS, "1,2,d1,call,Tanaka")
    run_push(campaign)
    campaign.run("redact", "tanaka")
    publish_rows(campaign, *SAMPLE_ROWS)
    run_push(campaign)
    assert "The tag 1.0.0 and the history" in caplog.text

    hub.repositories.clear()
    run_push(campaign)
    assert "Skipped 1.0.0" in caplog.text
    assert_mirrored(hub, campaign, ["2.0.0"])

    hub.repositories.clear()
    for directory_name, expected_remedy in [("decisions", "kept/decisions"), ("kept", "write_off")]:
        shutil.rmtree(campaign.root / directory_name)
        assert expected_remedy in run_push(campaign, 1)
    assert not hub.repositories


def test_text_that_format_2_removed_is_not_uploaded_before_the_first_build(hub, tmp_path, caplog):
    campaign = copy_workspace("format-2-workspace", tmp_path)
    run_push(campaign)
    assert "Skipped 1.0.0" in caplog.text
    assert_mirrored(hub, campaign, VERSIONS[1:])


@pytest.mark.parametrize(("token", "exit_code"), [("hf_wrong", 1), ("hf_wrong token", 2)])
def test_invalid_token_is_reported_but_not_printed(released, monkeypatch, token, exit_code):
    monkeypatch.setenv("HF_TOKEN", token)
    output = run_push(released, exit_code)
    assert "HF_TOKEN" in output
    assert "hf_wrong" not in output


def test_missing_or_invalid_mirror_is_a_usage_error(released, hub):
    shutil.rmtree(released.root / "releases")
    for mirror in (NAME, "hf://datasets/actions", "hf://datasets/lab/a--b", f"{MIRROR}@main"):
        released.configure(release={"mirror": mirror})
        assert f"expected a value like {MIRROR}" in run_push(released, 2)
    released.configure(release={})
    assert "has no mirror" in run_push(released, 2)
    assert not hub.requests
