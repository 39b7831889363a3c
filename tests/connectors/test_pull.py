"""Test `scenefold pull` on local directories."""

import os
import shutil
import sys
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from pulls import read_tree, run_pull, write_tree
from scenefold.connectors import object_store
from scenefold.connectors.installer import Installer
from scenefold.connectors.pull import pull_sources
from scenefold.formats.limits import MAX_FILE_BYTES
from scenefold.pipeline.plan import plan_build
from scenefold.workspace import Workspace

LABELS = "start_time,end_time,subject,predicate,object\n0,4,d1,run,\n"


@pytest.fixture(autouse=True)
def inbox(campaign, tmp_path, monkeypatch):
    """Return the campaign's only source, whose files are read without a delay."""
    monkeypatch.setattr(object_store, "QUIET_SECONDS", 0)
    campaign.configure(sources=[{"url": "../inbox"}])
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def read_submissions(campaign):
    return read_tree(campaign.root / "submissions")


def test_pulled_files_are_built_and_unchanged_pull_keeps_build_up_to_date(campaign, inbox):
    write_tree(inbox, {"ann/V1.csv": LABELS, "bob/round 1/V2.csv": LABELS})
    assert "2 copied, 0 unchanged copied ann/V1.csv" in run_pull(campaign)
    assert "Published 1.0.0" in campaign.build()
    release_files = list(campaign.root.glob("releases/1.0.0/*"))
    assert release_files
    assert not any(b"inbox" in path.read_bytes() for path in release_files)

    status = (campaign.root / "submissions/ann/V1.csv").stat()
    (inbox / "ann/V1.csv").touch()
    assert run_pull(campaign) == f"{inbox.as_uri()}: 0 copied, 2 unchanged"
    assert (campaign.root / "submissions/ann/V1.csv").stat().st_ctime_ns == status.st_ctime_ns
    assert "the inputs are unchanged" in campaign.run("build", "--verbose").stderr


def test_edit_that_preserves_size_and_mtime_is_pulled_into_moved_workspace(campaign, inbox):
    write_tree(inbox, {"ann/V1.csv": "old"})
    run_pull(campaign)
    status = (inbox / "ann/V1.csv").stat()
    write_tree(inbox, {"ann/V1.csv": "new"})
    os.utime(inbox / "ann/V1.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    moved_campaign = campaign.copy(inbox.parent / "moved")
    inbox.rename(inbox.parent / "moved/inbox")
    run_pull(moved_campaign)
    assert read_submissions(moved_campaign) == {"ann/V1.csv": "new"}


def test_deletion_needs_flag_and_readable_nonempty_source(campaign, inbox):
    files = {"ann/V1.csv": "1", "ann/V2.csv": "2", "ann/V3.csv": "3"}
    write_tree(inbox, files)
    run_pull(campaign)
    unmounted = inbox.rename(inbox.with_name("unmounted"))
    assert "Mount the drive" in run_pull(campaign, "--delete", exit_code=1)
    write_tree(inbox, {".DS_Store": "", "README.txt": "Mount the drive here."})
    assert "empty, but submissions/ has 3 files" in run_pull(campaign, "--delete", exit_code=1)
    assert read_submissions(campaign) == files

    shutil.copytree(unmounted, inbox, dirs_exist_ok=True, ignore=lambda *_: ["V2.csv", "V3.csv"])
    write_tree(campaign.root / "submissions", edits := {"ann/V1.csv": "a", "ann/V3.csv": "b"})
    assert "missing ann/V2.csv missing ann/V3.csv" in run_pull(campaign)
    assert len(read_submissions(campaign)) == 3
    output = run_pull(campaign, "--delete")
    assert "deleted ann/V2.csv" in output
    assert "submissions/ann/V3.csv was edited, so it is kept" in output
    assert read_submissions(campaign) == edits


def test_unreadable_directory_is_refused_and_its_copies_are_kept(campaign, inbox, monkeypatch):
    write_tree(inbox, files := {"ann/V1.csv": "1", "bob/V1.csv": "2"})
    run_pull(campaign)

    def scan_or_deny(path, scandir=os.scandir):  # Permission bits do not apply to root.
        if path == inbox / "bob":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_or_deny)
    assert "refused bob: it cannot be read" in run_pull(campaign, "--delete", exit_code=1)
    assert read_submissions(campaign) == files


@pytest.mark.parametrize("remedy", ["delete", "rename", "copy"])
@pytest.mark.parametrize("cause", ["was edited", "was not pulled", "was pulled from ../old"])
def test_conflict_keeps_local_file_and_each_remedy_works(campaign, inbox, cause, remedy):
    local_path = campaign.root / "submissions/ann/V1.csv"
    if cause != "was not pulled":
        url = "../inbox" if cause == "was edited" else "../old"
        write_tree(campaign.root / url, {"ann/V1.csv": "first" if "edit" in cause else "local"})
        campaign.configure(sources=[{"url": url}])
        run_pull(campaign)
    write_tree(local_path.parent, {"V1.csv": "local"})
    write_tree(inbox, {"ann/V1.csv": "remote"})
    campaign.configure(sources=[{"url": "../inbox"}])
    assert cause in run_pull(campaign, "--delete", exit_code=1)
    assert read_submissions(campaign) == {"ann/V1.csv": "local"}

    if remedy == "copy":
        shutil.copy(local_path, inbox / "ann")
    else:
        local_path.rename(local_path.with_stem("mine") if remedy == "rename" else inbox / ".trash")
    run_pull(campaign)
    assert local_path.read_text() == ("local" if remedy == "copy" else "remote")
    write_tree(inbox, {"ann/V1.csv": "later"})
    run_pull(campaign)
    assert local_path.read_text() == "later"


def test_names_that_differ_in_case_or_unicode_form_collide(campaign, inbox):
    composed, decomposed = (unicodedata.normalize(form, "zoé") for form in ("NFC", "NFD"))
    write_tree(inbox, {"ann/V1.csv": "1", f"{composed}/{composed}.csv": "2"})
    write_tree(
        inbox.with_name("other"),
        {"ANN/v1.CSV": "3", "ANN/V2.csv": "4", f"{decomposed}/{decomposed}.csv": "5"},
    )
    campaign.configure(sources=[{"url": "../absent"}, {"url": "../inbox"}, {"url": "../other"}])
    output = run_pull(campaign, exit_code=1)
    assert "1 copied, 0 unchanged, 2 refused" in output
    assert "submissions/ann/V1.csv is a different file, ann/V1.csv of ../inbox" in output
    expected_files = {"ann/V1.csv": "1", "ann/V2.csv": "4", f"{composed}/{composed}.csv": "2"}
    assert read_submissions(campaign) == expected_files


def test_symlinks_invalid_names_and_large_files_are_refused(campaign, inbox, tmp_path):
    write_tree(outside := tmp_path / "outside", {"V1.csv": "private"})
    write_tree(inbox, {"ann/50% é#.csv": "ok", "bob/V1.csv": "1", "cho/V1.csv": "private"})
    invalid_names = ["a\\..\\b.csv", "a\x1b[2J.csv", "\udcff.csv", "V1#2"]
    write_tree(inbox / "ann", dict.fromkeys([*invalid_names, "large.csv", "d/" * 40 + "x"], "x"))
    os.truncate(inbox / "ann/large.csv", MAX_FILE_BYTES + 1)
    os.mkfifo(inbox / "ann/fifo.csv")
    (inbox / "ann/link.csv").symlink_to(outside / "V1.csv")
    (inbox / "link").symlink_to(outside)
    (campaign.root / "submissions/bob").symlink_to(outside)
    (campaign.root / "submissions/cho").mkdir()
    (campaign.root / "submissions/cho/V1.csv").symlink_to(outside / "V1.csv")
    output = run_pull(campaign, exit_code=1)
    assert "1 copied, 0 unchanged, 11 refused" in output
    assert "over 256 MiB" in output
    assert "\x1b" not in output
    assert read_tree(outside) == {"V1.csv": "private"}
    assert os.listdir(campaign.root / "submissions/ann") == ["50% é#.csv"]


def test_kit_workbook_at_top_level_is_filed_under_its_annotator(campaign, inbox):
    assert campaign.run("kits", "--annotators", "ann,ann-2").exit_code == 0
    for path in campaign.root.glob("kits/*/*.xlsx"):
        shutil.copy(path, inbox)
    write_tree(inbox, dict.fromkeys(["Ann-1 (2).ods", "joann-1.xlsx", "V1.csv", "ann/V1.mp4"], "x"))
    output = run_pull(campaign)
    assert "skipped V1.csv: it is not in an annotator's directory" in output
    assert "skipped ann/V1.mp4: it is a video" in output
    expected_paths = {"ann/ann-1.xlsx", "ann-2/ann-2-1.xlsx", "ann/Ann-1 (2).ods"}
    assert read_submissions(campaign).keys() == expected_paths

    write_tree(inbox, {"ann/ann-1.xlsx": "newer"})
    assert "is a different file, ann-1.xlsx of" in run_pull(campaign, exit_code=1)
    (inbox / "ann-1.xlsx").unlink()
    assert "missing" not in run_pull(campaign)
    assert read_submissions(campaign)["ann/ann-1.xlsx"] == "newer"


def test_incomplete_files_are_deferred_and_saved_files_arrive(campaign, inbox):
    old_files = {f"ann/{name}": "old" for name in ("empty.csv", "cut.xlsx", "a.csv", "b.csv")}
    write_tree(inbox, old_files)
    run_pull(campaign)
    (inbox / "ann/a.csv").rename(inbox / "ann/.a.csv.icloud")
    (inbox / "ann/b.csv").rename(inbox / "ann/b.csv.crdownload")
    write_tree(inbox / "ann", {"empty.csv": "", "cut.xlsx": "PK\3\4", "saved.xlsx": "saved"})
    write_tree(inbox / "ann", {"~$saved.xlsx": "lock", ".~lock.saved.xlsx#": "lock"})
    with (inbox / "ann/saved.xlsx").open("r+"):
        assert "1 copied, 0 unchanged, 4 deferred" in run_pull(campaign, "--delete")
    assert read_submissions(campaign) == old_files | {"ann/saved.xlsx": "saved"}

    write_tree(inbox / "ann", new_files := {"new.xlsx": "PK\3\4"})
    for name in ("cut.xlsx", "empty.csv", *new_files):
        os.utime(inbox / "ann" / name, (0, 0))
    output = run_pull(campaign, exit_code=1)
    assert "copied ann/new.xlsx" in output
    assert output.count("it is empty or truncated") == 2
    assert read_submissions(campaign).items() >= old_files.items()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports the mode of open files.")
def test_file_of_paused_writer_is_deferred(campaign, inbox):
    write_tree(inbox, {"ann/V1.csv": "half"})
    with (inbox / "ann/V1.csv").open("a"):
        assert "open for writing" in run_pull(campaign)
    assert "1 copied" in run_pull(campaign)


def test_file_that_changes_during_quiet_period_is_deferred(campaign, inbox, monkeypatch):
    write_tree(inbox, {"ann/growing.csv": "half", "ann/saved.csv": "saved", "ann/temporary": "x"})

    def write_instead_of_sleeping(seconds):
        write_tree(inbox, {"ann/growing.csv": "complete"})
        (inbox / "ann/temporary").unlink(missing_ok=True)

    with monkeypatch.context() as patch:
        patch.setattr(object_store, "QUIET_SECONDS", 60)
        patch.setattr(time, "sleep", write_instead_of_sleeping)
        assert "deferred ann/growing.csv: it changed during the pull" in run_pull(campaign)
    assert read_submissions(campaign) == {"ann/saved.csv": "saved"}
    run_pull(campaign)
    assert read_submissions(campaign)["ann/growing.csv"] == "complete"


def test_file_that_shrinks_during_its_read_is_deferred(campaign, inbox, monkeypatch):
    write_tree(inbox, {"ann/V1.csv": "long content"})

    def open_and_truncate(store, key, get=object_store.LocalStore.get):
        response = get(store, key)
        os.truncate(inbox / key, 1)
        return response

    monkeypatch.setattr(object_store.LocalStore, "get", open_and_truncate)
    assert "deferred ann/V1.csv: it changed during the pull" in run_pull(campaign)


def test_concurrent_pulls_copy_each_file_once(campaign, inbox):
    write_tree(inbox, files := {f"ann/{index}.csv": str(index) for index in range(50)})
    with ThreadPoolExecutor() as executor:
        reports = list(executor.map(pull_sources, [Workspace.open(campaign.root)] * 3))
    assert sorted(len(report.sources[0].copied) for report in reports) == [0, 0, 50]
    assert read_submissions(campaign) == files


def test_renamed_file_replaces_its_old_copy_without_a_flag(campaign, inbox):
    write_tree(inbox, {"ann/V1.csv": "1", "ann/V2.csv": "2", "bob/V1.csv": "3", "bob/V2.csv": "3"})
    run_pull(campaign)
    (inbox / "ann/V2.csv").rename(inbox / "ann/V3.csv")
    (inbox / "bob/V1.csv").unlink()  # bob/V2.csv has the same content, but is not new.
    output = run_pull(campaign)
    assert "renamed ann/V2.csv: it is now ann/V3.csv." in output
    assert "missing bob/V1.csv" in output
    assert sorted(read_submissions(campaign)) == [
        "ann/V1.csv",
        "ann/V3.csv",
        "bob/V1.csv",
        "bob/V2.csv",
    ]


def test_build_is_not_planned_from_a_half_applied_pull(campaign, inbox, monkeypatch):
    write_tree(inbox, {"ann/V1.csv": "1", "ann/old.csv": "2"})
    run_pull(campaign)
    (inbox / "ann/old.csv").rename(inbox / "ann/new.csv")
    futures = []

    def plan_and_install(installer, install_downloads=Installer.install_downloads):
        futures.append(executor.submit(plan_build, Workspace.open(campaign.root), "test"))
        wait(futures, timeout=0.5)
        install_downloads(installer)

    monkeypatch.setattr(Installer, "install_downloads", plan_and_install)
    with ThreadPoolExecutor() as executor:
        run_pull(campaign, "--delete")
    assert "ann/new.csv" in (futures[0].result() / "batches/0.json").read_text()


class SimulatedKill(BaseException):
    pass


def test_pull_recovers_from_kill_before_any_rename(campaign, inbox, monkeypatch):
    """The source changes again after the kill, so a half-applied pull must not look like edits."""
    write_tree(inbox, {"ann/V1.csv": "first"})
    run_pull(campaign)
    for allowed_rename_count in count():
        names = ["ann/V1.csv", f"ann/{allowed_rename_count}.csv"]
        write_tree(inbox, dict.fromkeys(names, "interrupted"))
        counter = count(-allowed_rename_count)

        def replace_or_kill(path, target, counter=counter, replace=Path.replace):
            if next(counter) >= 0:
                raise SimulatedKill
            return replace(path, target)

        with monkeypatch.context() as patch, suppress(SimulatedKill):
            patch.setattr(Path, "replace", replace_or_kill)
            run_pull(campaign)
            break
        write_tree(inbox, dict.fromkeys(names, f"after {allowed_rename_count}"))
        write_tree(campaign.root / "submissions", {".pull/leftover": "x"})
        run_pull(campaign)
        assert read_submissions(campaign) == read_tree(inbox)
    assert allowed_rename_count >= 5


def test_damaged_state_is_reported_and_can_be_deleted(campaign, inbox):
    write_tree(inbox, {"ann/V1.csv": "1"})
    run_pull(campaign)
    (campaign.root / "pulled.json").write_text("{")
    assert "or delete it" in run_pull(campaign, exit_code=2)
    (campaign.root / "pulled.json").unlink()
    assert "0 copied, 1 unchanged" in run_pull(campaign)


@pytest.mark.parametrize(
    ("sources", "exit_code", "message"),
    [
        ([], 2, "has no sources"),
        ([{}], 2, "either `url` or `label_studio`"),
        ([{"url": "s3://key:secret@lab/inbox"}], 2, "without credentials"),
        ([{"url": "gs://lab/inbox"}], 2, "s3://bucket/prefix"),
        ([{"label_studio": "http://127.0.0.1/?token=secret"}], 2, "LABEL_STUDIO_API_KEY"),
        ([{"label_studio": f"http://127.0.0.1:{port}"} for port in (1, 2)], 2, "at most one"),
        ([{"url": "."}], 1, "overlaps"),
    ],
)
def test_invalid_sources_are_reported(campaign, sources, exit_code, message):
    campaign.configure(sources=sources)
    output = run_pull(campaign, exit_code=exit_code)
    assert message in output
    assert "secret" not in output
