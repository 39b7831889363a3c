"""Tests of the Releases page's data, without Airflow."""

from scenefold.orchestration import release_list
from scenefold.release.store import open_release_store
from scenefold.workspace import Workspace


def test_releases_have_approver_diff_and_integrity_errors(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.run("build", "--ask")
    campaign.run("approve", "--yes", "--by", "Mika")
    campaign.submit("bob/V1.csv", "1,2,d1,nod,")
    campaign.build()
    workspace = Workspace.open(campaign.root)
    releases = open_release_store(workspace)
    (campaign.root / "releases/3.0.0").mkdir()  # An incomplete upload.
    versions = release_list.list_published_versions(releases)
    assert versions == ["2.0.0", "1.0.0"]
    assert "+ added     0–9  ⟨d1, run, φ⟩" in release_list.format_release_diff(workspace, "1.0.0")
    assert "~ lost consensus  0–9" in release_list.format_release_diff(workspace, "2.0.0")

    assert release_list.find_checksum_errors(releases / "1.0.0") == ""
    (campaign.root / "releases/1.0.0/labels.parquet").write_bytes(b"")
    assert "labels.parquet has changed" in release_list.find_checksum_errors(releases / "1.0.0")
    (campaign.root / "releases/1.0.0/facts.parquet").unlink()
    latest, first = release_list.inspect_releases(workspace, versions)
    assert (latest.integrity_error, latest.approval) == ("", None)
    assert (first.integrity_error, first.approval.by) == ("facts.parquet is missing.", "Mika")
