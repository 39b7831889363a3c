"""Test that publishing to disk is atomic under crashes, a full disk and concurrent builds."""

import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from campaigns import Campaign
from releases import (
    SAMPLE_ROWS,
    publish_rows,
    read_directory_files,
    run_publish_phase,
    run_stage_phase,
    run_until_phase,
)
from scenefold import open_release
from scenefold.core.errors import InterruptedBuildError
from scenefold.pipeline.run import Run

WRITE_AUDIT_EVENTS = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}

KILLED_PUBLISHER_SCRIPT = """
import os, signal, sys
from scenefold.pipeline.executor import execute_partition
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.resources import StepContext
from scenefold.pipeline.run import Run

def kill_before_rename(event, arguments):
    if event == "os.rename" and arguments[1].endswith(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_before_rename)
execute_partition(StepContext(Run(sys.argv[1]), Phase.PUBLISH))
"""


@pytest.fixture(scope="module")
def before_each_write():
    """Return a context manager that calls a callback before each file system write by Python."""
    active_callbacks = []

    def audit_hook(event, arguments):
        if active_callbacks and (
            event in WRITE_AUDIT_EVENTS or (event == "open" and arguments[2] & os.O_CREAT)
        ):
            callback = active_callbacks.pop()  # Popped so that its own writes do not trigger it.
            try:
                callback(event)
            finally:
                active_callbacks.append(callback)

    @contextmanager
    def intercept_writes(callback):
        active_callbacks.append(callback)
        try:
            yield
        finally:
            active_callbacks.clear()

    sys.addaudithook(audit_hook)
    return intercept_writes


@pytest.fixture
def campaign(campaign):
    """Return a campaign that has published 1.0.0 and whose next build publishes 1.1.0."""
    publish_rows(campaign, *SAMPLE_ROWS)
    campaign.submit("ann/V2.csv", "1,2,d1,nod,")
    return campaign


def assert_releases_valid(campaign):
    """Assert that LATEST names an existing release and that no release is corrupt."""
    assert (campaign.root / "releases/LATEST").read_text().strip() in campaign.list_versions()
    for version in campaign.list_versions():
        assert open_release(campaign.root / "releases" / version).find_integrity_errors() == []


def assert_published_versions(campaign, *versions):
    """Assert that `releases/` has only LATEST and valid `versions`, the last of them the latest."""
    assert_releases_valid(campaign)
    assert sorted(os.listdir(campaign.root / "releases")) == [*versions, "LATEST"]
    assert open_release(campaign.root).version == versions[-1]


def test_build_recovers_from_kill_before_any_write(campaign, before_each_write, tmp_path):
    """A snapshot taken before a write equals the state after a kill there: no cleanup has run."""
    first_release_files, snapshots = read_directory_files(campaign.root / "releases/1.0.0"), {}

    def take_snapshot(event):
        assert_releases_valid(campaign)
        assert read_directory_files(campaign.root / "releases/1.0.0") == first_release_files
        # To the next build, drafts that differ only in their file count are equivalent.
        state = (*os.listdir(campaign.root / "releases"), open_release(campaign.root).version)
        state += tuple(sorted(path.name for path in campaign.root.glob("build/runs/*/[rs]*")))
        if state not in snapshots:
            snapshots[state] = Campaign(
                shutil.copytree(campaign.root, tmp_path / str(len(snapshots)))
            )

    with before_each_write(take_snapshot):
        assert campaign.run("build", "--workers", 1).exit_code == 0
    assert len(snapshots) >= 8
    for snapshot in snapshots.values():
        assert snapshot.run("build").exit_code == 0
        assert_published_versions(snapshot, "1.0.0", "1.1.0")
        assert snapshot.read_release_bytes() == campaign.read_release_bytes()


def test_publish_can_be_retried_after_sigkill(campaign):
    run = run_until_phase("publish", campaign)
    for rename_target in ("1.1.0", "LATEST"):
        process = subprocess.run(
            [sys.executable, "-c", KILLED_PUBLISHER_SCRIPT, run.directory, rename_target]
        )
        assert process.returncode == -signal.SIGKILL
        assert_releases_valid(campaign)
    assert [run_publish_phase(run).outcome, run_publish_phase(run).outcome] == [
        "published",
        "published",
    ]
    assert_published_versions(campaign, "1.0.0", "1.1.0")
    assert read_directory_files(campaign.root / "releases/1.1.0") == read_directory_files(
        run.directory / "release"
    )


def simulate_full_disk(allowed_write_count):
    """Return a write callback that raises ENOSPC after `allowed_write_count` file creations."""
    write_counter = count()

    def raise_if_full(event):
        if event in ("open", "os.mkdir") and next(write_counter) >= allowed_write_count:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return raise_if_full


def test_publish_recovers_from_full_disk_at_any_write(campaign, before_each_write, tmp_path):
    run_directory = run_until_phase("publish", campaign).directory.relative_to(campaign.root)
    for allowed_write_count in count():
        campaign_copy = Campaign(
            shutil.copytree(campaign.root, tmp_path / str(allowed_write_count))
        )
        try:
            with before_each_write(simulate_full_disk(allowed_write_count)):
                run_publish_phase(Run(campaign_copy.root / run_directory))
            break
        except OSError:
            assert_releases_valid(campaign_copy)
        assert run_publish_phase(Run(campaign_copy.root / run_directory)).outcome == "published"
        assert_published_versions(campaign_copy, "1.0.0", "1.1.0")
    assert allowed_write_count > len(read_directory_files(campaign.root / "releases/1.0.0"))


def test_full_disk_is_reported_and_next_build_recovers(campaign, before_each_write):
    def fail_during_draft(event):
        if event == "open" and (campaign.root / "releases/.draft/labels.parquet").exists():
            simulate_full_disk(0)(event)

    with before_each_write(fail_during_draft):
        result = campaign.run("build")
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
    assert_published_versions(campaign, "1.0.0")
    assert "Published 1.1.0" in campaign.run("build").stdout


def test_concurrent_builds_publish_once(campaign):
    command = [sys.executable, "-m", "scenefold", "build", campaign.root]
    builds = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [build.communicate()[0] for build in builds]
    assert [build.returncode for build in builds] == [0, 0]
    assert sum("Published 1.1.0" in output for output in outputs) == 1
    assert_published_versions(campaign, "1.0.0", "1.1.0")


def test_only_one_of_two_releases_staged_on_same_base_is_published(campaign):
    minor_run = run_until_phase("publish", campaign)
    campaign.submit("ann/V1.csv", *SAMPLE_ROWS[1:])
    major_run = run_until_phase("publish", campaign)
    assert major_run.load_summary().changes == {"added": 1, "removed": 1, "videos added": 1}
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(run_publish_phase, run) for run in (minor_run, major_run)]
    succeeded, failed = sorted(futures, key=lambda future: bool(future.exception()))
    with pytest.raises(
        InterruptedBuildError, match=f"latest release is now {succeeded.result().version}"
    ):
        failed.result()
    assert_published_versions(campaign, "1.0.0", succeeded.result().version)


def test_publish_verifies_staged_release_and_ignores_later_input_changes(campaign):
    run = run_until_phase("publish", campaign)
    campaign.submit("ann/V2.csv", "1,2,d1,wave,")
    campaign.configure(release={"title": "Later"})
    card = run.directory / "release/README.md"
    card.write_bytes(b"x" + card.read_bytes())
    with pytest.raises(InterruptedBuildError, match=re.escape(str(card.parent))):
        run_publish_phase(run)
    card.write_bytes(card.read_bytes()[1:])
    run_publish_phase(run)
    assert ("nod",) in campaign.read_release_table("labels", "predicate")
    assert open_release(campaign.root).manifest.about.title is None


def test_staging_fails_if_another_release_was_published_during_build(campaign):
    run = run_until_phase("stage", campaign)
    publish_rows(campaign, *(f"{t},{t},d1,blink," for t in range(9)), name="ann/V3.csv")
    with pytest.raises(InterruptedBuildError, match=r"has published 1\.1\.0"):
        run_stage_phase(run)
