"""Publishing is a compare-and-swap, and neither decisions nor version numbers are lost silently."""

import json
import re
import resource
import shutil
import subprocess
import sys

import pytest

import scenefold
from campaigns import REPOSITORY, Campaign
from decision_log import append_decision, parse_triplet, read_release_text
from releases import read_directory_files
from scenefold.core.errors import DecisionsChangedError
from scenefold.pipeline import local
from scenefold.pipeline.phases import Phase
from scenefold.stages.decisions.log_integrity import compute_digests
from scenefold.workspace import Workspace, decision_log

ROWS = [f"{second},{second + 1},d1,act{second}," for second in range(6)]
PRIVATE_ROW = "7,8,d1,greet,Yamada"


@pytest.fixture(scope="module")
def published_campaign(tmp_path_factory):
    """Return a campaign whose 1.0.0 was built from a rejection of `PRIVATE_ROW` and a `confirm`."""
    campaign = Campaign.create(tmp_path_factory.mktemp("published"))
    campaign.submit("ann/V1.csv", *ROWS, PRIVATE_ROW)
    append_decision(campaign, "reject", "V1", f"ann:{PRIVATE_ROW}")
    append_decision(campaign, "confirm", "V1", f"ann:{ROWS[0]}", by="Noor")
    campaign.build()
    return campaign


@pytest.fixture
def campaign(published_campaign, tmp_path):
    return published_campaign.copy(tmp_path)


def delete_paths(campaign, *names):
    for path in (campaign.root / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def append_write_off(campaign):
    """Run a build that is refused, and append the `write_off` line that it prints."""
    (line,) = re.findall(r"\{.*\}", campaign.build(1))
    assert "decisions-lost-since-release" in campaign.get_failed_rules()
    with (campaign.root / "decisions/lead.jsonl").open("a") as file:
        file.write(f"{line}\n")


def build_while_rejecting(campaign, rows):
    """Build `campaign`, and reject one of `rows` after the planning of each attempt."""
    remaining_rows = list(rows)

    def reject_row(description, completed, total):
        if description == Phase.PUBLISH.description and remaining_rows:
            append_decision(campaign, "reject", "V1", f"ann:{remaining_rows.pop()}")

    return scenefold.build(campaign.root, progress=reject_row)


def test_build_includes_rejections_saved_while_it_runs(campaign):
    campaign.submit("ann/V2.csv", "0,1,d1,sit,")
    with pytest.raises(DecisionsChangedError, match="each of 3 attempts"):
        build_while_rejecting(campaign, ROWS[1:4])
    assert campaign.list_versions() == ["1.0.0"]
    assert build_while_rejecting(campaign, ROWS[4:]).outcome == "published"
    assert campaign.read_release_table("labels", "predicate") == [("act0",), ("sit",)]


def test_preview_is_published_only_if_the_active_decisions_are_unchanged(campaign):
    addition = append_decision(
        campaign, "add", "V2", spans=[[0, 1]], triplet=parse_triplet("d1,a,")
    )
    staged = local.stage_release(campaign.root)
    undo = append_decision(campaign, "undo", undoes=addition)
    with pytest.raises(DecisionsChangedError):
        local.publish_staged_release(campaign.root, staged.release)
    assert sorted(path.name for path in campaign.root.glob("releases/*")) == ["1.0.0", "LATEST"]
    append_decision(campaign, "undo", undoes=undo)
    assert local.publish_staged_release(campaign.root, staged.release).outcome == "published"


def test_waiting_for_the_log_times_out_with_a_message(campaign, monkeypatch):
    monkeypatch.setattr(decision_log, "LOCK_TIMEOUT_SECONDS", 0.01)
    workspace = Workspace.open(campaign.root)
    with (
        decision_log.lock_unchanged_log(workspace, decision_log.read_log(workspace.decisions)),
        pytest.raises(scenefold.ScenefoldError, match="is publishing a release"),
        decision_log.lock_log_with_timeout(workspace),
    ):
        pass


def test_edited_or_missing_log_blocks_until_restored_from_backup(campaign):
    log_path = campaign.root / "decisions/mika.jsonl"
    log_path.write_text(log_path.read_text().replace("reject", "confirm"))
    assert "kept/decisions" in campaign.build(1)
    delete_paths(campaign, "decisions")
    assert "missing from decisions/ or modified: 2" in campaign.build(1)
    shutil.copytree(campaign.root / "kept/decisions", campaign.root / "decisions/decisions")
    assert "Nothing changed" in campaign.build()


def test_unrelated_decisions_do_not_offset_lost_ones(campaign):
    delete_paths(campaign, "decisions", "kept")
    for row in ROWS[1:4]:
        append_decision(campaign, "confirm", "V1", f"ann:{row}")
    append_write_off(campaign)
    campaign.build()
    assert "yamada" in read_release_text(campaign)


def test_write_off_does_not_excuse_a_later_loss(campaign):
    delete_paths(campaign, "decisions/noor.jsonl", "kept")
    append_write_off(campaign)
    delete_paths(campaign, "decisions/mika.jsonl", "kept")
    assert "Release 1.0.0 was built with decisions that are missing" in campaign.build(1)


@pytest.mark.parametrize("name", ["format-1-workspace", "format-2-workspace"])
def test_new_decisions_do_not_offset_a_loss_from_an_older_format(tmp_path, name):
    campaign = Campaign(REPOSITORY / "tests" / name).copy(tmp_path)
    shutil.rmtree(campaign.root / "kept/decisions", ignore_errors=True)
    for path in campaign.root.glob("decisions/*.jsonl"):
        path.write_text(re.sub(r'.*"kind": ?"reject".*', "", path.read_text("utf-8")), "utf-8")
    for _ in range(5):
        append_decision(campaign, "watched", "V1", format=3)
    append_write_off(campaign)
    campaign.run("build")
    assert "decisions-lost-since-release" not in campaign.get_failed_rules()


def test_digests_of_stored_decisions_are_stable():
    """A change to how a decision is parsed would make every release report it as lost."""
    history = decision_log.read_log(REPOSITORY / "tests/format-1-workspace/decisions")
    history += decision_log.read_log(REPOSITORY / "tests/format-2-workspace/decisions")
    assert sum(int(digest, 16) for digest in compute_digests(history)) == 211394824789792726381


@pytest.mark.parametrize("directory_name", ["decisions", "expectations", "kept/decisions"])
def test_unreadable_directory_fails_build(campaign, directory_name):
    shutil.rmtree(campaign.root / directory_name, ignore_errors=True)
    (campaign.root / directory_name).symlink_to(campaign.root / "unplugged drive")
    assert str(campaign.root / directory_name) in campaign.build(1)


def test_decisions_are_read_through_symlinks_and_never_ignored(campaign, tmp_path):
    append_decision(Campaign(tmp_path), "reject", "V1", f"ann:{ROWS[1]}")
    directory = campaign.root / "decisions"
    (directory / "shared").symlink_to(tmp_path / "decisions")
    shutil.copy(directory / "mika.jsonl", directory / "a backup.old")
    (directory / "README.md").write_text("Ask Mika.")
    assert len(decision_log.read_log(directory)) == 3
    (directory / "noor.jsonl").rename(directory / "noor.jsonl.txt")
    assert "decisions/noor.jsonl.txt contains decisions" in campaign.build(1)


@pytest.mark.parametrize("full_directory", ["decisions", "kept/decisions"])
def test_failed_write_changes_neither_the_log_nor_its_backup(campaign, full_directory):
    max_file_size = 4096
    with (campaign.root / full_directory / "mika.jsonl").open("a") as file:
        file.write("\n" * (max_file_size - file.tell() - 20))
    original_files = read_directory_files(campaign.root)
    process = subprocess.run(
        [sys.executable, "-B", "-m", "scenefold", "redact", campaign.root, "Taro", "--by", "Mika"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size,) * 2),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert f"{full_directory}/mika.jsonl cannot be written: File too large" in process.stderr
    assert read_directory_files(campaign.root) == original_files


def test_version_is_not_reused_after_a_rollback(campaign, published_campaign):
    campaign.submit("ann/V2.csv", "0,1,d1,sit,", "2,3,d1,call,Taro")
    append_decision(campaign, "reject", "V2", "ann:2,3,d1,call,Taro")
    assert "Published 1.1.0" in campaign.build()
    for name in ("releases", "decisions", "kept"):
        delete_paths(campaign, name)
        shutil.copytree(published_campaign.root / name, campaign.root / name)
    # Either file is evidence. Earlier versions of scenefold wrote only the summary.
    for name in ("build/.latest-release", "build/summary.json"):
        delete_paths(campaign, name)
        assert "1.1.0 was published, but is missing" in campaign.build(1)
    assert campaign.list_versions() == ["1.0.0"]
    delete_paths(campaign, "releases/LATEST", "build")
    assert "Published 1.1.0" in campaign.build()


def test_deleted_release_can_be_rebuilt_with_the_same_content(campaign):
    delete_paths(campaign, "releases")
    assert "Published 1.0.0" in campaign.build()


def test_selection_limit_is_moved_out_of_build(campaign):
    (campaign.root / "build/.limit").write_text("2")
    for _ in range(2):
        campaign.build()
        assert len(campaign.read_build_table("selection")) == 2
        delete_paths(campaign, "build")
    assert json.loads((campaign.root / "selection.json").read_text()) == {"limit": 2}
    (campaign.root / "selection.json").write_text("{")
    assert "Run `scenefold select` again" in campaign.build(2)
    assert "Selected 3 of" in campaign.run("select").output
    assert not (campaign.root / "selection.json").exists()


def test_git_does_not_track_the_record_of_the_latest_version(campaign, program):
    subprocess.run([program("git"), "init", "-q"], cwd=campaign.root, check=True)
    command = [program("git"), "ls-files", "--others", "--exclude-standard"]
    paths = subprocess.check_output(command, cwd=campaign.root, text=True).split()
    assert {"releases", "build"} & {path.partition("/")[0] for path in paths} == {"releases"}
